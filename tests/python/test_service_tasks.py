"""The service's tasks, from their creation to the saved model, and across a crash."""

import io
import os
import shutil
import signal
import socket
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import burnish
from caffe_files import Net
from conftest import AMPLE, cores_taken
from servers import Server, wait_for

QUANTIZED = """quantized (float[2,8] x) => (float[2,4] y) <float scale = {0.05}, int8 zero = {0}> {
    q = QuantizeLinear (x, scale, zero)
    d = DequantizeLinear (q, scale, zero)
    y = MatMul (d, w)
}"""


def tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.fixture
def folder(service, convnet, root):
    """The folder of the registered model "net", under the root."""
    folder = root / "models/net"
    (folder / "docs").mkdir(parents=True)
    (folder / "docs/labels.txt").write_text("cat\ndog\n")
    shutil.copy(convnet.path, folder)
    service.post("models", {"name": "net", "path": str(folder)}).expect(201)
    return folder


def hold(service, **settings):
    task = service.start_task(engine_version="held", **settings)
    assert service.wait(task, ["accelerating"])["progress"] == 7
    return task


def test_a_task_passes_its_settings_on_and_reports(service, folder):
    settings = {"threads": 1, "disabled_passes": ["fold_constants"], "max_error": 1e-3}
    task = service.complete(tags=["a", "b", "a"], tensor_info="image:float(7*3*16*16)", **settings)

    assert (task["name"], task["tags"], task["progress"]) == ("job", ["a", "b"], 100)
    assert settings.items() <= task["report"]["user_config"].items()
    assert "7,3,16,16" in str(task["report"]["diagnosis"]).replace(" ", "")
    assert task["speedup"] == float(task["report"]["overall"]["speedup"])
    assert task["instance_type"] == task["report"]["hardware_context"]["microarchitecture"]
    assert b"<html" in service.request("GET", f"tasks/{task['id']}/report").body

    log = service.log(task["id"])
    assert "[Progress]" in log
    rest = service.request("GET", f"tasks/{task['id']}/log?offset={len(log.encode()) - 11}")
    assert (rest.body, rest.headers["Log-Size"]) == (b"Completed.\n", str(len(log.encode())))


def test_several_models_give_a_task_each_or_none(service, convnet, encoder):
    service.add_model(convnet.path, "cnn")
    service.add_model(convnet.path, "cnn")
    service.upload(
        "models", {"a.onnx": encoder.path, "b.onnx": convnet.path}, name="two", version="7"
    )
    models = [{"name": "cnn", "version": "v1"}, {"name": "cnn"}, {"name": "two", "version": 7}]

    service.create(models=models).expect(400, "a.onnx or b.onnx")
    assert service.get("tasks")["total"] == 0
    models[2]["file"] = "a.onnx"
    tasks = service.create(models=models).expect(201)["tasks"]
    assert [task["name"] for task in tasks] == ["job-cnn-v1#1", "job-cnn-v2#2", "job-two-7#3"]
    assert service.wait(tasks[2]["id"], ["completed"])["report"]["model_info"]["operators"][
        "Softmax"
    ]


def test_bad_settings_are_refused_by_their_key(service, folder):
    for key, value, words in [
        ("name", " ", "is empty"),
        ("name", "x" * 129, "the limit is 128"),
        ("name", "a\nb", "control character"),
        ("tags", "a", "must be a list"),
        ("models", [], "is empty"),
        ("level", "fp8", "lossless, fp16, int8"),
        ("budget", -1, "0 or more"),
        ("threads", 1.5, "whole number"),
        ("tensor_info", "image:float(1*", "column"),
        ("disabled_passes", ["nothing"], "fold_constants"),
        ("instance_type", "A100", "is not on offer"),
        ("resource_group", "cloud", "use local"),
        ("engine_version", "0.0", "held"),
        ("weights", "../w.caffemodel", "leads out"),
        ("levle", "int8", "is not known"),
    ]:
        assert service.create(**{key: value}).expect(400, words)["field"] == key
    assert service.create(disable_passes=["nothing"]).expect(400, "fold_constants")
    assert service.get("tasks")["total"] == 0


def test_the_output_path_may_not_overlap_the_models_folder(service, folder, root):
    (root / "link").symlink_to(folder)
    (root / "shared").mkdir()
    (folder / "shared").symlink_to(root / "shared")
    for path in ("models/net", "models/net/out", "models", "link/out", "no/../link", "shared/out"):
        service.create(output_path=str(root / path)).expect(400, "overlaps")
    service.create(output_path=str(root / "models/net2")).expect(201)


def test_qat_fails_a_model_without_scales(service, folder, make_case):
    service.add_model(make_case(QUANTIZED, w=(8, 4)).path, "quantized")
    assert (
        "no quantization scales" in service.wait(service.start_task(qat=True), ["failed"])["error"]
    )
    assert service.complete("quantized", qat=True)["settings"]["qat"]


def test_a_caffe_model_finds_its_weights(service, root):
    net = Net()
    net.input("x", (1, 4))
    weights = np.arange(8, dtype="f4").reshape(2, 4)
    net.add(
        "InnerProduct",
        "y",
        ["x"],
        "inner_product_param { num_output: 2 bias_term: false }",
        [weights],
    )
    net.save(root)
    service.post("models", {"name": "net", "path": str(root)}).expect(201)
    service.deploy(service.complete())
    x = np.ones((1, 4), "f4")
    assert np.array_equal(service.outputs("net", {"x": x})["y"], x @ weights.T)


def test_the_list_is_searched_filtered_and_paged(service, folder):
    first = hold(service, name="100% Done_", tags=["blue"])
    others = [service.start_task(name=f"job {n}", tags=["red"]) for n in range(4)]

    def ids(query):
        return [task["id"] for task in service.get(f"tasks?{query}")["tasks"]]

    assert ids("") == ids("search=NET") == [*reversed(others), first]
    assert ids("search=%25+done") == ids("search=_") == ids(f"search={first}") == [first]
    assert ids("status=accelerating") == ids("tag=blue") == [first]
    assert ids("tag=red&page_size=3&page=2") == others[:1]
    assert service.get("tasks?status=queued&page_size=1")["total"] == 4
    service.request("GET", "tasks?status=done").expect(400, "completed")

    service.request("PUT", f"tasks/{first}/tags", {"tags": ["green"]}).expect(200)
    assert (ids("tag=blue"), service.get("tags")["tags"]) == ([], ["green", "red"])


def test_a_task_is_stopped_at_once_edited_and_re_accelerated(service, folder, held, tmp_path):
    task = hold(service, max_error=0.5, tags=["kept"])
    for method, step in [("DELETE", ""), ("POST", "/restart"), ("POST", "/save")]:
        service.request(method, f"tasks/{task}{step}").expect(409, "accelerating")

    assert service.post(f"tasks/{task}/stop").expect(200)["status"] == "stopped"
    assert not is_alive(held.pid())
    service.post(f"tasks/{task}/stop").expect(409)

    edits = {"engine_version": None, "max_error": None, "level": "o1"}
    service.post(f"tasks/{task}/restart", edits).expect(200)
    done = service.wait(task, ["completed"])
    assert (done["attempt"], done["level"], done["tags"]) == (2, "fp16", ["kept"])
    assert "max_error" not in done["settings"]

    service.request("DELETE", f"tasks/{task}").expect(204)
    service.request("GET", f"tasks/{task}").expect(404)
    assert list((tmp_path / "home/tasks").iterdir()) == []


def test_a_crash_or_a_bad_model_fails_one_task_with_its_reason(service, folder, held):
    service.upload("models", {"m.onnx": b"version https://git-lfs.github.com/"}, name="pointer")
    crashed, bad, good = hold(service), service.start_task("pointer"), service.start_task()
    os.kill(held.pid(), signal.SIGSEGV)
    assert "Segmentation fault" in service.wait(crashed, ["failed"])["error"]
    assert "git lfs pull" in service.wait(bad, ["failed"])["error"]
    service.wait(good, ["completed"])


def test_tasks_keep_to_their_cpus_and_the_server_to_the_rest(command, tmp_path, held, convnet):
    *rest, last = sorted(os.sched_getaffinity(0))
    flags = ["--home", tmp_path / "home", "--engine", f"held={held.path}", "--tune-cpus", last]
    with Server(command, *flags) as server:
        server.add_model(convnet.path)
        hold(server)
        assert os.sched_getaffinity(held.pid()) == {last}
        assert os.sched_getaffinity(server.process.pid) == set(rest or [last])
        assert b"BURNISH_TOKEN" not in Path(f"/proc/{held.pid()}/environ").read_bytes()


def test_saving_copies_the_folder_once_and_outlives_the_task(service, folder, root, convnet):
    task = service.complete(output_path=str(root / "out"))
    with ThreadPoolExecutor() as pool:
        saved, *again = pool.map(service.save, [task] * 4)
    assert again == [saved] * 3
    (place,) = (root / "out").glob("m-*/mv-*")
    assert (saved["path"], saved["file"]) == (str(place), "model/convnet.burnish")
    assert tree(folder).items() < tree(place).items()

    service.request("DELETE", f"tasks/{task['id']}").expect(204)
    route = f"optimized-models/{saved['id']}"
    (root / "got.burnish").write_bytes(service.request("GET", f"{route}/download").body)
    convnet.check(burnish.load(root / "got.burnish").run(convnet.sample()), convnet.sample())
    whole = zipfile.ZipFile(io.BytesIO(service.request("GET", f"{route}/download?all=true").body))
    assert {name: whole.read(name) for name in whole.namelist()} == tree(place.parent)

    service.request("DELETE", route).expect(204)
    assert list((root / "out").iterdir()) == []


def test_an_original_in_the_results_way_is_kept_beside_it(service, folder):
    (folder / "model").mkdir()
    (folder / "model/report.json").write_text("mine")
    saved = tree(Path(service.save(service.complete())["path"]))
    assert saved["model/report.json.original"] == b"mine"
    assert b"optimizations" in saved["model/report.json"]


def test_a_save_that_fails_leaves_nothing_and_can_be_repeated(service, folder, root):
    task = service.complete(output_path=str(root / "out"))
    # Its copy's path is longer than the system allows, so the save fails halfway.
    deep = folder
    while (room := 4090 - len(str(deep))) > 1:
        deep /= "z" * min(room - 1, 200)
    deep.parent.mkdir(parents=True)
    deep.write_text("last")
    service.post(f"tasks/{task['id']}/save").expect(400, "too long")
    assert (
        list((root / "out").iterdir()) == service.get("optimized-models")["optimized_models"] == []
    )
    deep.unlink()
    assert Path(service.save(task)["path"]).is_dir()


def test_an_uploaded_model_stays_while_a_task_needs_it(service, convnet):
    entry = service.add_model(convnet.path)
    task = service.complete()
    service.request("DELETE", f"models/{entry['id']}").expect(409, "needs this model")
    service.save(task)
    service.request("DELETE", f"models/{entry['id']}").expect(204)


def test_kill_9_loses_nothing(service, folder, held, convnet):
    done = service.complete()
    service.deploy(done)
    saved = service.get("optimized-models")
    running, queued = hold(service), service.start_task()

    service.stop(signal.SIGKILL)
    wait_for(lambda: not is_alive(held.pid()))
    held.let_go()
    service.start()
    assert service.wait(running, ["completed"])["attempt"] == 1
    service.wait(queued, ["completed"])
    assert service.get("optimized-models") == saved
    convnet.check(service.outputs("net", convnet.sample()), convnet.sample())


def test_an_interrupted_task_resumes_from_its_workspace(service, folder, tmp_path):
    with cores_taken():
        task = service.start_task(budget=AMPLE, tensor_info="image:float(16*3*16*16)")
        state = wait_for(lambda: next((tmp_path / "home/tasks" / task).rglob("job.txt"), None))
        service.stop(signal.SIGKILL)
    assert state.exists()
    service.start()
    service.wait(task, ["completed"])
    assert "resuming, with" in service.log(task)
    assert any((tmp_path / "home/bank").rglob("*"))


def test_kill_9_during_a_save_leaves_no_part_of_it(service, folder, root):
    task = service.complete(output_path=str(root / "out"))
    for n in range(2000):
        (folder / f"{n}.txt").write_text("ballast")
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(service.save, task)
        wait_for(lambda: any((root / "out").glob("*")))
        service.stop(signal.SIGKILL)
        saving.exception()
    service.start()
    listed = [
        Path(each["path"]).parent for each in service.get("optimized-models")["optimized_models"]
    ]
    assert list((root / "out").iterdir()) == listed
    assert tree(folder).items() < tree(Path(service.save(task)["path"])).items()


@pytest.fixture
def deaf_url():
    """Its port is taken, so that no server can get it, but nothing listens there."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{deaf.getsockname()[1]}"


def test_a_cluster_that_is_down_is_named_and_refused(command, tmp_path, convnet, deaf_url):
    with Server(command, "--home", tmp_path / "home", "--ray", f"farm={deaf_url}") as server:
        local, farm = server.get("capabilities")["resource_groups"]
        assert (local["error"], farm["instance_types"]) == (None, [])
        assert "cannot be reached" in farm["error"]
        server.add_model(convnet.path)
        server.create(resource_group="farm").expect(503, "cannot be reached")


def test_a_signal_to_the_server_and_its_engine_together_fails_no_task(service, folder, held):
    task = hold(service)
    os.kill(held.pid(), signal.SIGTERM)
    assert service.stop() == 0
    held.let_go()
    service.start()
    service.wait(task, ["completed"])


def test_deleting_a_saved_model_takes_no_other_along(service, folder):
    outer = service.save(service.complete())
    inner = service.save(service.complete(output_path=outer["path"]))
    service.request("DELETE", f"optimized-models/{outer['id']}").expect(409, "lies in its folder")
    for saved in (inner, outer):
        service.request("DELETE", f"optimized-models/{saved['id']}").expect(204)


def test_saving_again_notices_that_the_copy_is_gone(service, folder):
    task = service.complete()
    shutil.rmtree(service.save(task)["path"])
    service.post(f"tasks/{task['id']}/save").expect(409, "is gone")


def test_a_task_never_gets_another_model_under_its_deleted_versions_name(service, convnet, encoder):
    service.add_model(convnet.path)
    task = service.wait(service.start_task(qat=True), ["failed"])["id"]
    service.request("DELETE", "models?name=net").expect(204)
    assert service.add_model(encoder.path)["version"] == "v2"
    service.post(f"tasks/{task}/restart").expect(404, "no version 'v1'")


def test_a_setting_or_a_file_may_be_spelt_as_elsewhere(service, folder):
    models = [{"name": "net", "file": "./convnet.onnx"}]
    (task,) = service.create(models=models, optimization_level="O2").expect(201)["tasks"]
    assert (task["level"], task["model"]["file"]) == ("int8", "convnet.onnx")

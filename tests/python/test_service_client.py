"""`burnish task`, `model`, `dataset`, `service` and `worker`, against a real server."""

import json
import sqlite3
import subprocess
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import burnish
from conftest import AMPLE


@pytest.fixture
def run(command, service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, *more, status=0, **variables):
        """Gives standard output, or standard error if it is to fail."""
        env = service.env | {"BURNISH_SERVER": service.url} | variables
        result = subprocess.run(
            [command, *line.split(), *more], env=env, capture_output=True, text=True, check=False
        )
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout

    return run


def test_from_upload_to_inference(run, service, convnet):
    np.savez("sample.npz", **convnet.sample())
    Path("shapes.txt").write_text("image:float([1*3*16*16,4*3*16*16])\r\n", "utf-16")
    assert "net v1 (onnx" in run("model add net --source trained", convnet.path)
    run("dataset add photos sample.npz")
    assert "convnet.onnx" in run("model list") and "sample.npz" in run("dataset list")
    assert "none" in run("model list --source imported")

    flags = "--name first --model net:v1 --output-path out --tag a,b --budget 0 --threads 1"
    more = "--test-data photos --tensor-info shapes.txt --disabled-passes fold_constants"
    (task,) = json.loads(run(f"task create {flags} {more} --wait --json"))["tasks"]
    assert (task["status"], task["tags"], task["settings"]["threads"]) == (
        "completed",
        ["a", "b"],
        1,
    )
    assert task["settings"]["tensor_info"] == "image:float32([1*3*16*16,4*3*16*16])"
    key = task["id"]
    run(f"task tag {key} c")
    assert key in run("task list --tag c") and key not in run("task list --tag a")
    assert "Speed-up" in run(f"task show {key}") and "Completed." in run(f"task show {key} --log")

    assert "task save" in run(f"model deploy {key} --name cnn", status=1)
    assert "/mv-" in run(f"task save {key}")
    assert f"{service.url}/v2/models/cnn/infer" in run(f"model deploy {key} --name cnn")
    convnet.check(service.outputs("cnn", convnet.sample()), convnet.sample())
    assert "ready" in run("service list") and "first" in run("model list --optimized")

    run(f"model download {key}")
    convnet.check(burnish.load("convnet.burnish").run(convnet.sample()), convnet.sample())
    run(f"model download {key} --all -o all.zip")
    assert len(zipfile.ZipFile("all.zip").namelist()) == 4

    for line in ("service delete cnn", f"model delete --optimized {key}", f"task delete {key}"):
        run(line)
    run("model delete net --version v1")
    run("dataset delete photos")
    for kind in ("services", "optimized-models", "tasks", "models", "datasets"):
        assert service.get(kind)[kind.replace("-", "_")] == []


def test_stop_restart_and_failure(run, service, convnet):
    Path("folder").mkdir()
    Path("elsewhere").mkdir()
    Path('elsewhere/a "b".onnx').write_bytes(convnet.path.read_bytes())
    Path("folder/link").symlink_to("../elsewhere")
    run("model add org:net folder")
    task = service.start_task("org:net", engine_version="held")
    run(f"task stop {task}")
    flags = f"--engine-version {burnish.__version__} --disable-pass fold_constants --device cpu"
    assert "no quantization scales" in run(f"task restart {task} {flags} --qat --wait", status=1)
    run(f"task restart {task} --model org:net:v1 --no-qat --wait")
    run(f"task tag {task} [wip] [a,b] --json")
    shown = service.get(f"tasks/{task}")
    assert (shown["model"]["file"], shown["tags"]) == ('a "b".onnx', ["[wip]", "[a,b]"])
    assert "--jsno" in run(f"task tag {task} a --jsno", status=2)


def test_faults_are_named(run, service):
    assert "no task has the id" in run("task show 123", status=1)
    assert "token is wrong" in run("task list", status=1, BURNISH_TOKEN="other")
    assert "BURNISH_TOKEN" in run("task list", status=1, BURNISH_TOKEN="")
    assert "use --path" in run("model add net missing.onnx", status=1)
    assert "--output-path" in run("task create --name a --model b", status=2)
    assert "takes a number" in run("task restart 1 --budget soon", status=2)
    service.stop()
    assert "cannot be reached" in run("task list", status=1)


def test_a_worker_needs_no_shared_disk(run, service, convnet, tmp_path):
    """It is called as Ray calls it, for a task that waits behind a held one."""
    service.add_model(convnet.path)
    np.savez("sample.npz", **convnet.sample(batch=5))
    run("dataset add photos sample.npz")
    service.start_task(engine_version="held")
    good, misplaced = service.start_task(test_data="photos", budget=AMPLE), service.start_task()
    with closing(sqlite3.connect("home/service.db")) as database:
        secrets = dict(database.execute("SELECT id, secret FROM tasks"))
    node = tmp_path / "node"
    node.mkdir()

    run(f"worker {good}", BURNISH_TOKEN=secrets[good], TMPDIR=str(node))
    task = service.wait(good, ["completed"])
    assert task["report"]["model_info"]["path"].startswith(str(node))
    assert "5,3,16,16" in str(task["report"]["diagnosis"]).replace(" ", "")
    assert any(Path("home/bank").rglob("*")) and not any(node.iterdir())
    service.deploy(task)
    convnet.check(service.outputs("net", convnet.sample()), convnet.sample())

    assert "was stopped" in run(f"worker {good}", status=1, BURNISH_TOKEN=secrets[good])
    run(f"worker {misplaced}", status=1, BURNISH_TOKEN=secrets[misplaced], BURNISH_ISA="baseline")
    assert "instance type" in service.wait(misplaced, ["failed"])["error"]

"""Tuning as a user meets it: shapes, the bank, stopping and resuming, and sharing a machine."""

import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import burnish
from conftest import AMPLE, cores_taken, finish, read_until, started

NET = """net (float[batch,8,48,48] x) => (float[batch,16,48,48] y) {
    a = Conv <pads=[1,1,1,1]> (x, w)
    b = Relu(a)
    y = Conv(b, v)
}"""
WORKSPACE = Path("burnish_workspace")
# Large enough that a search reports its progress several times.
SLOW = "--input_shape=x:32,8,48,48"

pytestmark = pytest.mark.filterwarnings("ignore:.*(assumed|busy)")


@pytest.fixture(autouse=True)
def net(tmp_path, monkeypatch, command, make_case):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(command.parent), prepend=os.pathsep)
    return make_case(NET, w=(16, 8, 3, 3), v=(16, 16, 1, 1))


def run(*arguments, status=0, **options):
    line = ["burnish", *map(str, arguments)]
    result = subprocess.run(
        line, capture_output=True, text=True, timeout=300, check=False, **options
    )
    assert result.returncode == status, result.stderr
    return result


def optimize(*arguments, model="net.onnx", **options):
    run("optimize", model, "--report=report.json", *arguments, **options)
    return json.loads(Path("report.json").read_text())


def fill_bank(*arguments, budget=AMPLE):
    """Tunes operators alone, so that no race decides which of them the bank is asked about."""
    flags = ["--job_type=2", f"--budget={budget}", "--report=report.json", "-o", "net.burnish"]
    run("tune", "net.onnx", *flags, *arguments)
    return json.loads(Path("report.json").read_text())


def step(report, name="tune_operators"):
    return next(entry for entry in report["optimizations"] if entry["name"] == name)


def timed_shapes(report):
    return [re.findall(r"\[(.*?)]", shape["inputs"]) for shape in report["overall"]["shapes"]]


def results_in(*bank):
    result = run("bank", "list", *bank)
    assert result.stderr == ""
    return int(re.search(r": (\d+) result", result.stdout)[1])


def assert_right(case, path="net.burnish", **sizes):
    sample = case.sample(**sizes)
    case.check(burnish.load(path).run(sample), sample)


def retrain(source, target):
    model = onnx.load(source)
    for weight in model.graph.initializer:
        weight.raw_data = (onnx.numpy_helper.to_array(weight) * np.float32(-0.5)).tobytes()
    onnx.save(model, target)


def limit(which, amount):
    return {"preexec_fn": lambda: resource.setrlimit(which, (amount, amount))}


def interrupt(*arguments):
    with cores_taken(), started("burnish", *arguments) as process:
        read_until(process, "waiting")
        status, rest = finish(process, signal.SIGINT)
    assert status == 130
    assert "--resume" in rest


def test_each_stated_shape_is_timed_and_others_still_run(encoder):
    Path("shapes.txt").write_text(
        "input_0 : INT64\uff081\xd74\uff0c1\xd712\uff09\r\n", encoding="utf-16"
    )
    report = optimize("--tensor-info=shapes.txt", "--budget=1", model=encoder.path)
    assert timed_shapes(report) == [["1,4"] * 2, ["1,8"] * 2, ["1,12"] * 2]
    assert "assumed" not in report["diagnosis"]["message"]
    assert_right(encoder, "encoder.burnish", batch=3, length=31)


def test_data_is_generated_only_for_stated_shapes_that_it_lacks(net):
    np.savez("two.npz", **net.sample(batch=2))
    flags = ["--input_shape=x:-1,8,48,48", "--dynamic_batch_size=5,2", "--test-data=two.npz"]
    report = optimize(*flags, "--budget=0")
    assert timed_shapes(report) == [["2,8,48,48"], ["5,8,48,48"]]
    assert "1 generated" in report["diagnosis"]["test_data_info"]
    assert "[7,16,48,48]" in run("run", "net.burnish", "--tensor-info=x:float(7*8*48*48)").stdout


def test_a_middle_that_the_model_refuses_is_rounded(make_case):
    text = "rows (float[n] x) => (float[m,32] y) <int64[2] s = {-1,32}> { y = Reshape(x, s) }"
    path = make_case(text).path
    report = burnish.optimize(path, tensor_info="x:float(224,512)", budget=0, progress=False)[2]
    assert timed_shapes(report.to_dict()) == [["224"], ["352"], ["512"]]
    with pytest.raises(burnish.Error, match=r"at the stated x \[33]"):
        burnish.optimize(path, tensor_info="x:float(33)", budget=0, progress=False)


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("tune", 2, "--job_type"),
        ("tune --job_type=4", 2, "1 for subgraphs"),
        ("tune --job_type=1 --framework=3", 1, "is an ONNX model, not a TensorFlow model"),
        ("convert --framework=0 --weight=w.caffemodel", 1, "is an ONNX model, not a Caffe model"),
        ("convert --framework=1", 2, "5 (ONNX)"),
        ("convert --input_shape=x:1;8", 2, "column 5"),
        ("convert --input_shape=z:1,8,48,48", 1, "inputs are: x"),
        ("convert --dynamic_batch_size=1,2", 2, "needs --input_shape"),
        ("convert --tensor-info=x:float(1,8,48,48)", 1, "line 1, column 13"),
        ("convert --tensor-info=missing.txt", 1, "no such file"),
        ("optimize --tensor-info=x:float(1*9*48*48)", 1, "only its open sizes"),
        ("optimize --input_shape=x:1000000000,8,48,48", 1, "memory is short"),
        ("optimize --resume", 1, "no interrupted job"),
    ],
)
def test_a_bad_request_is_refused_and_leaves_nothing(line, status, words):
    assert words in run(*line.split(), "--model=net.onnx", status=status).stderr
    assert [path.name for path in Path().iterdir()] == ["net.onnx"]


def test_the_workflow_of_aoe_and_atc(net, bank):
    tune = ["tune", "--model=net.onnx", "--framework=5", f"--budget={AMPLE}"]
    first = run(*tune, "--job_type=1")
    assert re.search(
        r"net process finished\.\n.*(improved by [\d.]+%|nothing improved)", first.stdout
    )
    (model,) = Path().glob("net_*_tune.burnish")
    assert_right(net, model)
    # That file is the baseline if the last race says so. This one has the stage's choices for sure.
    run("convert", "net.onnx", "-o", "decided.burnish")
    assert not list(Path().glob("*.json"))

    assert "should come first" not in run(*tune, "--job_type=2", "--output=net_v1.5").stderr
    assert {path.name for path in bank.iterdir()} == {"graph", "op"}
    (path,) = Path().glob("burnish_result_opat_*.json")
    (entry,) = json.loads(path.read_text())[path.stem.replace("burnish_result_opat", "report")]
    assert entry["basic"]["tuning_name"] == "net"
    summary = entry["OPAT"]["repo_summary"]
    assert summary["repo_add_num"] == summary["total_num"] > 0
    for operator in entry["OPAT"]["repo_modified_operators"]:
        schedule = operator["tune_performance"]["Schedule"]
        assert schedule["performance_after_tune(us)"] < schedule["performance_before_tune(us)"]
        assert schedule["update_mode"] == "add"
    assert_right(net, "net_v1.5.burnish")
    assert not WORKSPACE.exists()

    alone = ["tune", "--job_type=2", "--budget=0.2", "-o", "alone.burnish"]
    assert "should come first" in run(*alone, "net.onnx", "--bank=empty").stderr
    assert "should come first" not in run(*alone, "decided.burnish", "--bank=empty").stderr
    run("convert", "--model=net.onnx", "--out_nodes=b;", "--output=cut")
    assert [output.name for output in burnish.load("cut.burnish").outputs] == ["b"]


def test_the_bank_serves_later_jobs_and_retrained_weights(net):
    report = fill_bank()
    cold = step(report)["bank"]
    assert cold["added"] > 0
    retrain("net.onnx", "net.onnx")
    # What was timed on a busy machine counts as half the effort.
    effort = AMPLE / 2 if "too busy" in report["diagnosis"]["message"] else AMPLE
    warm = step(fill_bank(budget=effort))
    added, updated, hits = warm["bank"].values()
    assert (updated, hits) == (0, cold["added"])
    # Noise decides whether a light workload is worth a race, so one may have been left for now.
    assert added > 0 or "candidate" not in warm["why"]
    assert_right(net)
    assert list(step(optimize("--budget=0"))["bank"].values()) == [0, 0, hits + added]
    assert_right(net)
    assert "the bank has results" in run("convert", "net.onnx").stderr
    assert burnish.inspect("net.burnish").to_dict()["tuned_for"]
    assert_right(net, batch=1)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_convert_says_when_the_bank_is_for_other_threads():
    fill_bank("--threads=1")
    convert = ["convert", "net.onnx"]
    assert re.search(r"has results for .* at 1 thread\n", run(*convert, "--threads=1").stderr)
    assert "has nothing for this model at 2 threads" in run(*convert, "--threads=2").stderr


def test_banks_are_merged_and_pruned(bank):
    fill_bank("--bank=other")
    count = results_in("--bank=other")
    assert count > results_in() == 0
    assert f"{count} added" in run("bank", "merge", "other").stdout
    assert "0 added" in run("bank", "merge", "other").stdout
    assert "Conv" in run("bank", "list", "--entries").stdout
    assert "Removed 0 " in run("bank", "prune", "--older-than=1", "--other-machines").stdout
    (shelf,) = (bank / "op").iterdir()
    shutil.copytree(shelf, shelf.with_name("another-cpu"))
    assert results_in() > count
    run("bank", "prune", "--other-machines")
    assert results_in() == count
    assert "nowhere" in run("bank", "merge", "nowhere", status=1).stderr


def test_two_processes_write_one_bank_from_one_folder(net):
    def job(batch):
        flags = [f"--input_shape=x:{batch},8,48,48", f"--budget={AMPLE}", f"-o{batch}.burnish"]
        own_locks = {**os.environ, "BURNISH_LOCK_DIR": f"locks-{batch}"}
        run("tune", "net.onnx", "--job_type=2", *flags, env=own_locks)

    with ThreadPoolExecutor() as pool:
        list(pool.map(job, (1, 9)))
    assert not WORKSPACE.exists()
    for batch in (1, 9):
        assert_right(net, f"{batch}.burnish")
        assert step(optimize(f"--input_shape=x:{batch},8,48,48", "--budget=0"))["bank"]["hits"] > 0


def test_a_damaged_bank_only_brings_a_warning(net, bank):
    fill_bank()
    for path in bank.rglob("*.sqlite"):
        path.write_bytes(random.Random(0).randbytes(8192))
    with pytest.warns(UserWarning, match="bank"):
        burnish.convert("net.onnx", progress=False)
    assert "bank" in fill_bank()["diagnosis"]["message"]
    assert_right(net)


def test_a_full_disk_loses_no_model_and_spoils_no_bank(net):
    fill_bank()
    count = results_in()
    model = Path("net.burnish").read_bytes()
    stderr = run("optimize", "net.onnx", status=1, **limit(resource.RLIMIT_FSIZE, 1000)).stderr
    assert "disk space is short" in stderr
    assert Path("net.burnish").read_bytes() == model

    # Room for the model, but too little for a bank.
    tight = limit(resource.RLIMIT_FSIZE, len(model) + 2000)
    flags = ["--job_type=2", f"--budget={AMPLE}", "--input_shape=x:4,8,48,48", "-onet.burnish"]
    result = run("tune", "net.onnx", *flags, **tight)
    assert re.search(r"warning: .*bank", result.stderr)
    assert_right(net)
    assert results_in() >= count


@pytest.mark.parametrize("seed", range(3))
def test_a_job_that_is_killed_at_random_points_resumes(net, seed):
    chance = random.Random(seed)
    line = ["optimize", "net.onnx", SLOW]
    interrupt(*line, "--budget=2")
    # Operator tuning begins at 50%, and two more lines follow that one on any machine.
    for percent in [*sorted(chance.sample(range(5, 50), 2)), 50]:
        with started("burnish", *line, "--resume") as process:
            read_until(process, "of the 2 s budget")
            for text in process.stderr:
                if (shown := re.search(r"] (\d+)%", text)) and int(shown[1]) >= percent:
                    break
            time.sleep(chance.uniform(0, 0.15))  # So that the blow falls between two lines, too.
            finish(process, chance.choice([signal.SIGKILL, signal.SIGINT]))
    assert "resuming" in run(*line, "--reload", f"--budget={AMPLE}").stderr
    assert_right(net)
    assert results_in() > 0
    assert not WORKSPACE.exists()


def test_a_resumed_job_has_only_the_rest_of_its_budget():
    line = ["optimize", "net.onnx", "--input_shape=x:512,8,48,48"]
    with started("burnish", *line, "--budget=1000") as process:
        read_until(process, "tune_operators")
    with started("burnish", *line, "--resume") as process:
        spent = re.search(r"([\d.]+) s of the 1000 s", read_until(process, "resuming"))
    assert float(spent[1]) > 0


def test_a_workspace_belongs_to_one_model(net):
    interrupt("optimize", "net.onnx", "--budget=0.2")
    retrain("net.onnx", "other.onnx")
    assert "another model, net.onnx" in run("optimize", "other.onnx", "--resume", status=1).stderr
    assert (
        "'burnish optimize'" in run("tune", "net.onnx", "--job_type=1", "--reload", status=1).stderr
    )
    run("optimize", "other.onnx", "--budget=0.2")

    shutil.copy("net.onnx", "moved.onnx")
    with cores_taken(), started("burnish", "optimize", "net.onnx", "--resume") as process:
        read_until(process, "waiting")
        assert "still running" in run("optimize", "moved.onnx", "--resume", status=1).stderr
    run("optimize", "moved.onnx", "--resume")
    assert_right(net, "moved.burnish")
    assert not WORKSPACE.exists()


def test_a_job_resumes_only_with_its_own_settings(net):
    np.savez("three.npz", **net.sample(batch=3))
    line = ["optimize", "net.onnx", "--threads=1", "--input_shape=x:2,8,48,48"]
    interrupt(*line, "--budget=0.2")
    others = [
        "--outputs=b",
        "--inputs=a",
        "--layout=plain",
        "--max-error=1",
        "--test-data=three.npz",
    ]
    for other in [line[:-1], *([*line, flag] for flag in others)]:
        stderr = run(*other, "--reload", status=1).stderr
        assert "then: --threads=1; stated shapes x[2,8,48,48]\n" in stderr
    run(*line[:-1], "--budget=0.1")
    run(*line, "--reload")
    assert not WORKSPACE.exists()


def test_an_unwritable_working_folder_does_not_stop_a_job(net, tmp_path):
    # A folder that is gone cannot be written even by root.
    Path("gone").mkdir()
    flags = ["--job_type=2", "--budget=0.2", "-o", tmp_path / "net.burnish"]
    result = run("tune", net.path, *flags, cwd="gone", preexec_fn=(tmp_path / "gone").rmdir)
    assert "cannot be resumed" in result.stderr
    assert_right(net)


def test_a_second_tuner_waits_and_says_for_whom(net):
    with started("burnish", "optimize", "net.onnx", SLOW, "--budget=1000") as first:
        read_until(first, "baseline")
        first.send_signal(signal.SIGSTOP)
        run("convert", "net.onnx")
        run("optimize", "net.onnx", "--budget=0")
        with started("burnish", "optimize", "net.onnx", "--budget=0.2") as second:
            assert re.search(
                rf"user \S+, pid {first.pid}, model net.onnx", read_until(second, "waiting")
            )
            first.kill()
            assert finish(second)[0] == 0


def test_a_lock_file_that_is_a_link_is_left_alone():
    folder = Path(os.environ["BURNISH_LOCK_DIR"])
    folder.mkdir()
    Path("precious").write_text("data")
    lock = folder / f"core-{min(os.sched_getaffinity(0))}.lock"
    for make_link in (lock.symlink_to, lock.hardlink_to):
        make_link(Path("precious").resolve())
        assert "lock folder" in optimize("--budget=0.1")["diagnosis"]["message"]
        assert Path("precious").read_text() == "data"
        lock.unlink()


def test_too_many_threads_bring_a_warning():
    assert "cores are short" in optimize("--budget=0", "--threads=9999")["diagnosis"]["message"]


def test_python_threads_take_turns_and_leave_no_files():
    phases = []

    def job(name):
        burnish.optimize(
            "net.onnx", budget=0.2, progress=lambda _, phase: phases.append((name, phase))
        )

    threads = [threading.Thread(target=job, args=(name,)) for name in "ab"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    timing = "".join(name for name, phase in phases if phase not in ("import", "wait_for_cores"))
    assert re.fullmatch("a+b+|b+a+", timing)
    assert [path.name for path in Path().iterdir()] == ["net.onnx"]


def test_a_wait_in_python_can_be_stopped():
    def stop_soon(_, phase):
        if phase == "wait_for_cores":
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()

    with cores_taken(), pytest.raises(KeyboardInterrupt):
        burnish.optimize("net.onnx", progress=stop_soon)
    burnish.optimize("net.onnx", budget=0.1, progress=False)


FORKING = """
import os, sys, burnish

def fork(percent, phase):
    if phase != "measure":
        return
    if os.fork() == 0:
        burnish.optimize("net.onnx", budget=0.1, progress=False)
        print("the child is done", flush=True)
        sys.stdin.read()
    os._exit(0)

burnish.optimize("net.onnx", budget=0.1, progress=fork)
"""


def test_a_forked_child_neither_waits_for_its_parent_nor_keeps_its_locks():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", FORKING], text=True, **pipes) as parent:
        assert "done" in parent.stdout.readline()
        parent.wait()
        assert "waiting" not in run("optimize", "net.onnx", "--budget=0.1").stderr

"""`--device edge` on a desktop, and the memory that a report foretells."""

import json
import platform
import subprocess
import sys

import numpy as np
import pytest

import burnish

WIDE = """wide (float[1,128,48,48] x) => (float[1,128,48,48] y) {
    a = Conv <pads=[1,1,1,1]> (x, w1)
    b = Relu (a)
    c = Conv <pads=[1,1,1,1]> (b, w2)
    d = Conv (c, w3)
    e = Relu (d)
    f = Conv (e, w4)
    g = Relu (f)
    y = Conv (g, w5)
}"""
# Prints what loading and running a model adds to the resident memory. A small one goes first, to
# bring the code in.
MEASURE = """
import sys, numpy as np, burnish
def resident(): return int(open('/proc/self/statm').read().split()[1]) * 4096
burnish.load(sys.argv[1]).run({'image': np.ones((1, 3, 16, 16), 'f4')})
x = np.ones((1, 128, 48, 48), 'f4')
before = resident()
model = burnish.load(sys.argv[2])
y = model(x)
print(resident() - before)
"""

on_a_desktop = pytest.mark.skipif(platform.machine() != "x86_64", reason="this is the device")


@pytest.fixture
def wide(make_case):
    shapes = {"w1": (256, 128, 3, 3), "w2": (256, 256, 3, 3), "w3": (1024, 256, 1, 1)}
    return make_case(WIDE, **shapes, w4=(1024, 1024, 1, 1), w5=(128, 1024, 1, 1))


def optimize(case, **options):
    model, _, report = burnish.optimize(case.path, budget=0, progress=False, **options)
    return model, report.to_dict()


@on_a_desktop
def test_a_job_for_a_device_checks_its_answers_and_claims_no_times(command, convnet, tmp_path):
    flags = ["--device", "edge", "--threads", "6", "--report", "r.json", "--report", "r.html"]
    result = subprocess.run(
        [command, "optimize", convnet.path, *flags], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert "was not timed there" in result.stdout and "nothing was timed" in result.stderr
    assert "cores are short" not in result.stderr and "timed on image" not in result.stdout
    assert " ms" not in result.stdout + (tmp_path / "r.json").read_text()

    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["overall"]["speedup"], report["overall"]["baseline_ms"]) == ("na", None)
    target = {"device_type": "edge", "microarchitecture": "arm64", "isa": "neon", "threads": 6}
    assert report["compatibility_list"] == [target]
    assert {step["name"]: step["status"] for step in report["optimizations"]}[
        "fast_algorithms"
    ] == "skipped"
    model = burnish.load(tmp_path / "convnet.burnish")
    convnet.check(model.run(convnet.sample()), convnet.sample())


@on_a_desktop
@pytest.mark.parametrize("job", ["optimize", "convert"])
def test_a_desktops_tuning_does_not_go_to_the_device(command, convnet, tmp_path, job):
    def run(*line):
        return subprocess.check_output([command, *line], cwd=tmp_path, text=True)

    run("optimize", convnet.path, "--threads=1", "--budget=0.3", "-o", "tuned.burnish")
    assert "Tuned for" in run("inspect", "tuned.burnish")
    run(job, "tuned.burnish", "--device=edge", "-o", "sent.burnish")
    assert "Tuned for" not in run("inspect", "sent.burnish")
    sent, untuned = burnish.load(tmp_path / "sent.burnish"), burnish.convert(convnet.path)
    assert sent.threads == untuned.threads


@on_a_desktop
def test_tuning_for_a_device_is_refused_elsewhere(command, convnet, tmp_path):
    line = [command, "tune", convnet.path, "--job_type=2", "--device=edge"]
    result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1 and "on the device" in result.stderr


@pytest.mark.filterwarnings("ignore:precision was lowered")
def test_a_model_for_a_device_takes_less_memory(wide):
    usual = optimize(wide)[1]["memory"]
    model, report = optimize(wide, device_type="edge")
    wide.check(model.run(wide.sample()), wide.sample())
    weights = report["model_info"]["weight_bytes"]
    assert weights <= report["memory"]["weight_bytes"] < 1.05 * weights < usual["weight_bytes"]
    assert report["memory"]["working_bytes"] <= usual["working_bytes"]

    halved = optimize(wide, device_type="edge", optimization_level="fp16")[1]["memory"]
    assert halved["weight_bytes"] < 0.6 * weights


@pytest.mark.parametrize("device", ["cpu", "edge"])
def test_the_peak_memory_is_what_a_process_then_takes(wide, convnet, tmp_path, device):
    model, report = optimize(wide, device_type=device)
    model.save(tmp_path / "wide.burnish")
    burnish.convert(convnet.path, progress=False).save(tmp_path / "small.burnish")
    line = [sys.executable, "-c", MEASURE, tmp_path / "small.burnish", tmp_path / "wide.burnish"]
    measured = int(subprocess.check_output(line))
    assert np.isclose(measured, report["memory"]["peak_bytes"], rtol=0.15)

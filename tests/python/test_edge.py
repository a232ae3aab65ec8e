"""`--device edge` on a desktop, and the memory that a report foretells."""

import json
import platform
import subprocess
import sys

import numpy as np
import onnx
import pytest

import burnish
from conftest import parse_model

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
# Few weights, and a large image.
FILTER = """filter (float[1,32,128,128] x) => (float[1,32,128,128] y) {
    a = Conv <pads=[1,1,1,1]> (x, w1)
    b = Relu (a)
    c = Conv <pads=[1,1,1,1]> (b, w2)
    d = Relu (c)
    y = Conv <pads=[1,1,1,1]> (d, w3)
}"""
# Its first three layers run as one, unless they are narrow.
MOBILE = """mobile (float[1,16,96,96] x) => (float[1,512] y) {
    a = Conv (x, expand)
    b = Conv <group=96, pads=[1,1,1,1]> (a, depthwise)
    c = Conv (b, project)
    d = GlobalAveragePool (c)
    e = Flatten (d)
    y = MatMul (e, head)
}"""
READER = """reader (int64[20,1] ids) => (float[20,1,1,128] y) {
    x = Gather (table, ids)
    y = LSTM <hidden_size=128> (x, w, r)
}"""
QUANTIZED = """quantized (uint8[4,256] x) => (uint8[4,256] y)
    <float scale = {0.01}, uint8 zero = {128}> {
    h = QLinearMatMul (x, scale, zero, a, scale, a_zero, scale, zero)
    y = QLinearMatMul (h, scale, zero, b, scale, b_zero, scale, zero)
}"""
WEIGHTS = {
    FILTER: dict.fromkeys(["w1", "w2", "w3"], (32, 32, 3, 3)),
    MOBILE: {
        "expand": (96, 16, 1, 1),
        "depthwise": (96, 1, 3, 3),
        "project": (64, 96, 1, 1),
        "head": (64, 512),
    },
    READER: {"table": (1000, 64), "w": (1, 512, 64), "r": (1, 512, 128)},
}
# Prints what loading and running a model adds to the resident memory. A small one goes first, to
# bring the code in.
MEASURE = """
import mmap, sys, numpy as np, burnish
def resident(): return int(open('/proc/self/statm').read().split()[1]) * mmap.PAGESIZE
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


def memory_of(report):
    """A job for this machine ends in a race, and gives back the baseline if that wins."""
    if any("the model was slower" in step["why"] for step in report["optimizations"]):
        pytest.skip("the optimized model lost its race, so the report is of the baseline")
    return report["memory"]


@on_a_desktop
def test_a_job_for_a_device_checks_its_answers_and_claims_no_times(command, convnet, tmp_path):
    flags = ["--device", "edge", "--threads", "6", "--report", "r.json", "--report", "r.html"]
    result = subprocess.run(
        [command, "optimize", convnet.path, *flags], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert "was not timed there" in result.stdout and "nothing was timed" in result.stderr
    assert "cores are short" not in result.stderr and "checked on image" in result.stdout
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

    # The search ends long before its budget, and the bank has its answers whoever won.
    run("tune", convnet.path, "--job_type=1", "--threads=1", "--budget=600")
    run("convert", convnet.path, "--threads=1", "-o", "tuned.burnish")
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
    model, report = optimize(wide, device_type="edge")
    wide.check(model.run(wide.sample()), wide.sample())
    weights, memory = report["model_info"]["weight_bytes"], memory_of(report)
    assert weights <= memory["weight_bytes"] < 1.05 * weights

    halved = memory_of(optimize(wide, device_type="edge", optimization_level="fp16")[1])
    assert halved["weight_bytes"] < 0.6 * weights

    usual = memory_of(optimize(wide)[1])
    assert usual["weight_bytes"] > 1.05 * weights
    assert usual["working_bytes"] >= memory["working_bytes"]


def peak_of(path, sample, level, device):
    options = {"test_data": [sample], "budget": 0, "threads": 2, "progress": False}
    return memory_of(burnish.optimize(path, level, device, **options)[2].to_dict())["peak_bytes"]


def peaks_on_a_device(path, sample):
    return [peak_of(path, sample, level, "edge") for level in ("lossless", "fp16", "int8")]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("graph", WEIGHTS, ids=lambda graph: graph.split()[0])
def test_a_lower_level_takes_less_memory_on_a_device(make_case, graph):
    case = make_case(graph, **WEIGHTS[graph])
    lossless, *lower = peaks_on_a_device(case.path, case.sample())
    assert max(lower) < lossless
    assert lossless <= peak_of(case.path, case.sample(), "lossless", "cpu")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["espcn-superres", "silero-vad-v6"])
def test_real_models_take_no_more_memory_on_a_device(corpus, name):
    folder = corpus / "onnx" / name
    path = folder / json.loads((folder / "case.json").read_text())["model"]
    sample = dict(np.load(folder / "inputs.npz"))
    lossless, *lower = peaks_on_a_device(path, sample)
    assert max(lower) <= lossless
    assert lossless <= peak_of(path, sample, "lossless", "cpu")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_model_that_arrives_in_float16_takes_no_more_at_int8(tmp_path):
    random = np.random.default_rng(0)
    model = parse_model("m (float16[400,512] x) => (float16[400,512] y) { y = MatMul(x, w) }")
    weights = (random.standard_normal((512, 512)) / 23).astype("f2")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, tmp_path / "m.onnx")
    lossless, *lower = peaks_on_a_device(
        tmp_path / "m.onnx", {"x": random.random((400, 512)).astype("f2")}
    )
    assert max(lower) <= lossless


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_int8_weight_counts_as_one_byte_on_any_desktop(make_case):
    case = make_case("m (float[4,512] x) => (float[4,512] y) { y = MatMul(x, w) }", w=(512, 512))
    _, report = optimize(case, device_type="edge", optimization_level="int8")
    assert report["memory"]["weight_bytes"] == pytest.approx(512 * 512, rel=0.05)


@on_a_desktop
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_layers_of_one_shape_are_each_counted_as_they_are_packed():
    def weight_bytes(*zero_points):
        model = parse_model(QUANTIZED)
        random = np.random.default_rng(0)
        for name, zero_point in zip("ab", zero_points, strict=True):
            weights = random.integers(256, size=(256, 256), dtype="u1")
            model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
            zero = onnx.numpy_helper.from_array(np.uint8(zero_point), f"{name}_zero")
            model.graph.initializer.append(zero)
        report = burnish.optimize(model, device_type="edge", progress=False)[2]
        return report.to_dict()["memory"]["weight_bytes"]

    # Less a zero point of 100, some weights no longer fit in a signed byte.
    assert weight_bytes(128, 100) == pytest.approx(3 * 256 * 256, rel=0.05)
    assert weight_bytes(100, 128) == pytest.approx(3 * 256 * 256, rel=0.05)


def test_weights_are_not_packed_here_for_a_device(command, wide, tmp_path):
    line = [command, "convert", wide.path, "--device=edge", "--keep-packed"]
    result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "of no use on the device" in result.stderr


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_weights_that_would_be_widened_at_load_stay_float32(make_case):
    case = make_case(READER, **WEIGHTS[READER])
    model, report = optimize(case, device_type="edge", optimization_level="fp16")
    precision = report["accuracy"]["precision"]
    table, recurrent = precision["layers"]
    assert "in the kernel for 1 layer" in precision["widened"]
    assert (table["precision"], recurrent["precision"]) == ("float16 weights", "float32")
    assert "more memory" in recurrent["why"]
    got, want = model.run(case.sample())["y"], case.expected(case.sample())["y"]
    assert np.linalg.norm(got - want) < 2e-2 * np.linalg.norm(want)


def test_operators_may_be_tuned_first_where_no_subgraph_has_a_choice(command, make_case, tmp_path):
    def advice(*line):
        line = [command, "tune", "--job_type=2", "--budget=0", *line]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True).stderr

    case = make_case(FILTER, **WEIGHTS[FILTER])
    burnish.convert(case.path, device_type="edge", progress=False).save(tmp_path / "sent.burnish")
    assert "should come first" in advice(case.path)
    assert "should come first" not in advice("sent.burnish")


@pytest.mark.parametrize("device", ["cpu", "edge"])
def test_the_peak_memory_is_what_a_process_then_takes(wide, convnet, tmp_path, device):
    model, report = optimize(wide, device_type=device)
    model.save(tmp_path / "wide.burnish")
    burnish.convert(convnet.path, progress=False).save(tmp_path / "small.burnish")
    line = [sys.executable, "-c", MEASURE, tmp_path / "small.burnish", tmp_path / "wide.burnish"]
    measured = int(subprocess.check_output(line))
    assert np.isclose(measured, report["memory"]["peak_bytes"], rtol=0.15)

"""Profiles of ONNX and offline models, from Python and from the command."""

import json
import os
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import pytest

import burnish

pytestmark = pytest.mark.filterwarnings("ignore:.*assumed")

WASTEFUL = """waste (float[256,256] x, bool[256,1] mask) => (float[256,256] y)
    <int64[2] wide = {1, 256}> {
    leftover = Exp(x)
    full = Tile(mask, wide)
    y = Where(full, x, x)
}"""
LOOP = """loop (float[4,8] x) => (float[4,8] y) <int64 n = {7}> {
    y = Loop <body = step (int64 i, bool go, float[4,8] a) => (bool on, float[4,8] b) {
        on = Identity(go)
        b = MatMul(a, w)
    }> (n, , x)
}"""


def profile(source, **options):
    return burnish.profile(source, progress=False, **options).to_dict()


@pytest.fixture
def run(command, tmp_path):
    def call(*arguments, status=0):
        line = [command, "profile", *arguments]
        result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout

    return call


def test_a_fused_kernel_lists_its_nodes_and_counts_its_work(make_case):
    text = """net (float[1,8,16,16] x) => (float[1,4,14,14] y) {
        c = Conv(x, w)
        n = BatchNormalization(c, s, s, s, s)
        y = Relu(n)
    }"""
    found = profile(make_case(text, w=(4, 8, 3, 3), s=(4,)).path, threads=1)
    (conv,) = (each for each in found["operators"] if each["op"] == "Conv")
    assert conv["nodes"] == ["c", "n", "y"]
    assert (conv["file"], conv["line"], conv["threads"]) == (None, None, 1)
    assert conv["flops"] == 2 * 4 * 14 * 14 * 8 * 3 * 3
    assert conv["gflops"] == pytest.approx(conv["flops"] / conv["time_ms"] / 1e6)
    assert found["memory"]["weight_bytes"] == 4 * (4 * 8 * 3 * 3 + 4)
    assert found["memory"]["working_bytes"] >= 4 * (8 * 16 * 16 + 4 * 14 * 14)
    assert min(found["machine"]["peak_gflops"], found["machine"]["peak_gbps"]) > 0


def test_the_totals_agree(encoder):
    found = profile(encoder.path)
    for key in ("operators", "operator_types"):
        assert sum(each["time_ms"] for each in found[key]) == pytest.approx(found["kernel_ms"])
    assert 0 < found["kernel_ms"] <= found["profiled_ms"]
    times = [each["time_ms"] for each in found["operator_types"]]
    assert times == sorted(times, reverse=True)


def test_offline_and_loaded_models_have_the_sources_kernels(convnet, tmp_path):
    model = burnish.convert(convnet.path, threads=1, progress=False)
    model.save(tmp_path / "net.burnish")
    sources = (convnet.path, onnx.load(convnet.path), tmp_path / "net.burnish", model)
    kernels = [[each["nodes"] for each in profile(source)["operators"]] for source in sources]
    assert all(each == kernels[0] for each in kernels)
    assert profile(model)["machine"]["threads"] == 1
    plain = profile(model, disable_passes="propagate_layouts")
    assert len(plain["operators"]) > len(kernels[0])


def test_the_largest_shapes_are_profiled(encoder):
    samples = [encoder.sample(batch=1, length=length) for length in (3, 9, 5)]
    assert "[1,9]" in profile(encoder.path, test_data=samples)["inputs"]
    assert "[1,12]" in profile(encoder.path, tensor_info="input_0:int64(1*4,1*12)")["inputs"]


def test_a_loops_kernel_counts_every_call(make_case):
    (dense,) = (
        each
        for each in profile(make_case(LOOP, w=(8, 8)).path)["operators"]
        if each["op"] == "Dense"
    )
    assert (dense["calls"], dense["flops"]) == (7, 7 * 2 * 4 * 8 * 8)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_it_says_what_runs_on_one_thread_or_on_the_reference(make_case):
    text = """net (float[512,512] x) => (float[512,512] y) <int64 axis = {1}> {
        a = MatMul(x, w)
        y = CumSum(a, axis)
    }"""
    result = burnish.profile(make_case(text, w=(512, 512)).path, threads=2, progress=False)
    kernels = [(x["op"], x["threads"], x["reference"]) for x in result.to_dict()["operators"]]
    assert kernels == [("Dense", 2, False), ("CumSum", 1, True)]
    assert "One thread  1 kernel" in str(result)
    assert "Reference   1 kernel" in str(result)


def test_advice_on_a_graph_names_nodes_and_what_is_fixed(make_case):
    path = make_case(WASTEFUL).path
    advice = {each["rule"]: each for each in profile(path, threads=1)["advice"]}
    assert advice["unused_value"]["nodes"] == ["leftover"]
    assert advice["expanded_select"]["nodes"] == ["full", "y"]
    assert "NaN and infinity" in advice["expanded_select"]["message"]
    assert all(each["fixed"] and each["cost_ms"] > 0 for each in advice.values())
    kept = profile(path, threads=1, disable_passes="broadcast_masks")["advice"]
    assert [each["rule"] for each in kept if not each["fixed"]] == ["expanded_select"]


def test_the_fixes_keep_nan_and_infinity_masked(make_case):
    case = make_case(WASTEFUL.replace("full, x, x", "full, x, fill"), fill=(1,))
    x = np.full((256, 256), np.nan, "f4")
    x[::3] = np.inf
    sample = {"x": x, "mask": np.arange(256)[:, None] % 2 == 0}
    got = burnish.convert(case.path, progress=False).run(sample)["y"]
    np.testing.assert_array_equal(got, case.expected(sample)["y"])


def test_the_command_writes_each_form(run, convnet, tmp_path):
    shown = run(convnet.path, "--json=p.json", "--html", "p.html", "--trace=t.json")
    found = json.loads((tmp_path / "p.json").read_text())
    assert f"in {len(found['operators'])} kernels" in shown
    assert (tmp_path / "p.html").read_text().startswith("<!DOCTYPE html>")
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    calls = [each for each in events if each["ph"] == "X"]
    assert [each["name"] for each in calls] == [each["name"] for each in found["operators"]]
    # Viewers drop slices that overlap.
    assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-6 for a, b in pairwise(calls))


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--json=net.onnx", 1, "would replace the source model"),
        ("--json=a --trace=./a", 1, "would replace the profile's JSON"),
        ("--json=a --html=absent/p.html", 1, "does not exist"),
        ("--json=a --test-data=wrong.npy", 1, "wrong.npy"),
        ("--layout=odd", 2, "auto or plain"),
    ],
)
def test_a_bad_request_leaves_nothing(run, convnet, tmp_path, flags, status, words):
    convnet.path.rename(tmp_path / "net.onnx")
    np.save(tmp_path / "wrong.npy", np.zeros(3, "f4"))
    assert words in run("net.onnx", *flags.split(), status=status)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["net.onnx", "wrong.npy"]


def test_a_model_without_kernels_has_every_form(make_case):
    case = make_case("empty (float[0,3] x) => (float[0,3] y) { y = Relu(x) }")
    result = burnish.profile(case.path, progress=False)
    assert result.to_dict()["operators"] == []
    assert "nan" not in (str(result) + result.to_html() + result.to_trace()).lower()


def test_progress_rises_and_can_stop_it(convnet):
    seen = []
    burnish.profile(convnet.path, progress=lambda percent, _: seen.append(percent))
    assert seen == sorted(seen)
    assert seen[-1] == 100

    def stop(_, phase):
        if phase == "time_kernels":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        burnish.profile(convnet.path, progress=stop)


def test_code_that_is_newer_than_the_model_brings_a_warning(convnet, tmp_path):
    code = Path(tmp_path, "net.py")
    code.write_text("import torch\ny = net(x)\n")
    model = onnx.load(convnet.path)
    for node in model.graph.node:
        node.doc_string = f"{code}(2): forward\n"
    onnx.save(model, convnet.path)
    found = profile(convnet.path)
    assert (found["lines"][0]["line"], found["lines"][0]["text"]) == (2, "y = net(x)")
    assert not any("newer" in each for each in found["warnings"])
    os.utime(convnet.path, (0, 0))
    with pytest.warns(UserWarning, match="newer than the model"):
        profile(convnet.path)

"""Exported models pass the checker, and answer in ONNX Runtime as their sources do."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import burnish
from conftest import Case

AWKWARD = """
awkward (float[n,4] x)
    => (float[n,4] y, float[n,4] twin, float[n,4] x, int64 count, float[2] fixed) {
    gate = Sigmoid (x)
    y = Mul (x, gate)
    twin = Identity (y)
    count = Size (x)
    fixed = Constant <value = float[2] {1, 2}> ()
}"""

NESTED = """
nested (float[n,4] x, int64 trips) => (float[n,4] y, float[?,n,4] steps) <bool go = {1}> {
    bias = Neg (x)
    y, steps = Loop (trips, go, x) <body = step (int64 i, bool c, float[n,4] last)
        => (bool more, float[n,4] next, float[n,4] item) <int64 one = {1}> {
        more = Identity (c)
        early = Less (i, one)
        next = If (early) <
            then_branch = a () => (float[n,4] p) { s = Sigmoid (last) p = Mul (last, s) },
            else_branch = b () => (float[n,4] q) { q = Add (last, bias) }>
        item = Identity (last)
    }>
}"""


def assert_stands_for(path, source, sample):
    onnx.checker.check_model(path, full_check=True)
    source.check(Case(path).expected(sample), sample)
    source.check(burnish.convert(path, progress=False).run(sample), sample)


def export(case, path):
    burnish.convert(case.path, progress=False).export(path)
    return [node.op_type for node in onnx.load(path).graph.node]


def test_the_command_writes_the_simplified_graph(command, convnet, tmp_path):
    path = tmp_path / "simple.onnx"
    subprocess.run([command, "export", convnet.path, "-o", path], check=True)
    assert_stands_for(path, convnet, convnet.sample(batch=3))
    assert "BatchNormalization" not in [node.op_type for node in onnx.load(path).graph.node]


def test_attention_is_spelled_out_and_sizes_stay_open(encoder, tmp_path):
    assert "Softmax" in export(encoder, tmp_path / "simple.onnx")
    for length in (1, 7):
        assert_stands_for(tmp_path / "simple.onnx", encoder, encoder.sample(length=length))


def test_outputs_may_be_inputs_constants_or_each_other(make_case, tmp_path):
    case = make_case(AWKWARD)
    export(case, tmp_path / "simple.onnx")
    assert_stands_for(tmp_path / "simple.onnx", case, case.sample())


def test_bodies_reach_outer_values(make_case, tmp_path):
    case = make_case(NESTED)
    assert "Loop" in export(case, tmp_path / "simple.onnx")
    assert_stands_for(tmp_path / "simple.onnx", case, {**case.sample(), "trips": np.array(3)})


def test_a_recurrent_layer_states_its_hidden_size(make_case, tmp_path):
    text = "g (float[5,1,3] x) => (float[5,1,1,2] y) { y = LSTM <hidden_size=2> (x, w, r) }"
    case = make_case(text, w=(1, 8, 3), r=(1, 8, 2))
    model = onnx.load(case.path)
    model.graph.node[0].ClearField("attribute")
    burnish.convert(model, progress=False).export(tmp_path / "simple.onnx")
    assert_stands_for(tmp_path / "simple.onnx", case, case.sample())


def test_the_source_is_never_replaced(convnet):
    before = convnet.path.read_bytes()
    with pytest.raises(burnish.Error, match="never replaced"):
        export(convnet, convnet.path)
    assert convnet.path.read_bytes() == before


def corpus_models():
    corpus = os.environ.get("BURNISH_CORPUS")
    if not corpus:
        reason = "BURNISH_CORPUS does not name a folder of real models"
        return [pytest.param(None, marks=pytest.mark.skip(reason=reason))]
    paths = sorted(Path(corpus).glob("onnx/*/*.onnx"))
    return [pytest.param(path, id=path.parent.name) for path in paths]


@pytest.mark.parametrize("source", corpus_models())
def test_real_models_run_in_onnxruntime_as_their_sources_do(source, tmp_path):
    export(Case(source), tmp_path / "simple.onnx")
    onnx.checker.check_model(tmp_path / "simple.onnx", full_check=True)
    sample = dict(np.load(source.with_name("inputs.npz")))
    got, want = (Case(path).expected(sample) for path in (tmp_path / "simple.onnx", source))
    assert list(got) == list(want)
    # ONNX Runtime's rounding in 8 or 16 bits differs between its opsets' kernels.
    budget = json.loads(source.with_name("case.json").read_text()).get("tolerance", 1e-4)
    for name, values in want.items():
        error = np.linalg.norm(got[name] - values.astype("f8"))
        assert error <= budget * np.linalg.norm(values.astype("f8"))

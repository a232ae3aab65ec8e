"""The whole pipeline against ONNX Runtime, on the models of random_models.py.

BURNISH_SEEDS=FIRST:LAST tries other seeds than the usual ones.
"""

import os

import numpy as np
import onnx
import pytest

import burnish
from random_models import oracle, random_model

SEEDS = range(*map(int, os.environ.get("BURNISH_SEEDS", "0:150").split(":")))


def distance(got, want):
    """Relative, except among values that are small beside the inputs, as a difference can be."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    floor = 0.1 * want.size**0.5
    return np.linalg.norm(got - want.astype("f8")) / max(np.linalg.norm(want), floor, 1e-9)


def answers(model, samples):
    """Each sample that the model takes, and whose outputs do not hang on its last bits."""
    session = oracle(model)
    for index, sample in enumerate(samples):
        try:
            want = session.run(None, sample)
        except Exception:  # ONNX Runtime's errors share no narrower base.
            assert index > 0
            continue
        nudged = session.run(None, {name: x * np.float32(1 + 1e-6) for name, x in sample.items()})
        if all(
            a.shape == b.shape and np.isfinite(b).all() and distance(a, b) < 5e-5
            for a, b in zip(nudged, want, strict=True)
        ):
            yield sample, want


def assert_agree(outputs, expected):
    for got, want in zip(outputs, expected, strict=True):
        assert distance(got, want) < 1e-4


@pytest.mark.parametrize("seed", SEEDS)
def test_agrees_with_onnxruntime(seed, tmp_path):
    source, samples = random_model(seed)
    cases = list(answers(source, samples))
    if not cases:
        pytest.skip("the model is ill-conditioned")

    # Without data, convert() checks nothing, so no guard can hide a wrong step.
    burnish.convert(source, progress=False).save(tmp_path / "model.burnish")
    model = burnish.load(tmp_path / "model.burnish")
    model.export(tmp_path / "simple.onnx")
    exported = onnx.load(tmp_path / "simple.onnx")
    if all(port.type.tensor_type.HasField("shape") for port in exported.graph.output):
        onnx.checker.check_model(exported)
    for sample, want in cases:
        assert_agree(model.run(sample).values(), want)
        assert_agree(oracle(exported).run(None, sample), want)

    # Nor may the guard undo a step that is right.
    if seed % 3 == 0:
        data = [sample for sample, _ in cases]
        model, _, report = burnish.optimize(source, test_data=data, budget=0, progress=False)
        steps = report.to_dict()["optimizations"]
        reasons = [step["why"] for step in steps if step["status"] == "reverted"]
        assert [why for why in reasons if "slower" not in why] == []
        assert_agree(model.run(data[0]).values(), cases[0][1])


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_a_graph_can_be_cut_anywhere(seed):
    source, samples = random_model(seed)
    names = [node.output[0] for node in source.graph.node]
    middle = names[seed % len(names)]
    whole = onnx.ModelProto.FromString(source.SerializeToString())
    whole.graph.output.append(onnx.helper.make_empty_tensor_value_info(middle))
    for sample, (*want, between) in answers(whole, samples):
        head = burnish.convert(source, outputs=[middle], progress=False)
        tail = burnish.convert(source, inputs=[middle], progress=False)
        given = {**sample, middle: between}
        for part, expected in ((head, [between]), (tail, want)):
            outputs = part.run({port.name: given[port.name] for port in part.inputs})
            assert_agree(outputs.values(), expected)

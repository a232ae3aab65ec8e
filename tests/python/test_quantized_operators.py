"""What ONNX Runtime's quantizer writes, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import pytest

import burnish
from operands import FLAGS, MS, Weight, case_id, floats, ints, one_node, weights
from random_models import oracle


def codes(*shape, dtype=np.uint8, seed=0):
    limits = ml_dtypes.iinfo(dtype)
    numbers = np.random.default_rng([seed, *shape]).integers(limits.min, limits.max + 1, shape)
    return numbers.astype(dtype)


def small(*shape):
    """Weights of 7 bits, which ONNX Runtime multiplies without saturating on any CPU."""
    return Weight(codes(*shape, dtype=np.int8) // 2)


def scales(*shape):
    return Weight(np.abs(floats(*shape)) / 50 + np.float32(0.003))


def grid(scale, zero, dtype=np.uint8):
    return [Weight(np.float32(scale)), None if zero is None else Weight(dtype(zero))]


IMAGE = [codes(2, 3, 6, 5), *grid(0.03, 120)]
OTHER = [codes(2, 3, 6, 5, seed=1), *grid(0.05, 90)]
SIGNED = [codes(2, 3, 6, 5, dtype=np.int8), *grid(0.03, -5, np.int8)]
OUT = grid(0.047, 110)
UNIT = grid(1 / 256, 0)
ROWS = [codes(3, 8), *grid(0.02, 100)]
NO_ZEROS = Weight(np.zeros(5, np.int8))
BLOCKS = {"K": 40, "N": 3, "block_size": 16}

CASES = [
    (MS + "DequantizeLinear", IMAGE, {}),
    (MS + "DynamicQuantizeMatMul", [floats(2, 3, 8), small(8, 5), scales(5)], {}),
    (
        MS + "DynamicQuantizeMatMul",
        [floats(3, 8), Weight(codes(8, 5)), *grid(0.01, 130), weights(5)],
        {},
    ),
    (
        MS + "MatMulIntegerToFloat",
        [ROWS[0], small(8, 5), ROWS[1], scales(5), ROWS[2], NO_ZEROS, weights(5)],
        {},
    ),
    (MS + "MatMulNBits", [floats(2, 5, 40), Weight(codes(3, 3, 8)), scales(9)], BLOCKS),
    (
        MS + "MatMulNBits",
        [
            floats(5, 40),
            Weight(codes(3, 3, 8)),
            scales(3, 3),
            Weight(codes(3, 2)),
            None,
            weights(3),
        ],
        BLOCKS,
    ),
    (
        MS + "MatMulNBits",
        [floats(5, 40), Weight(codes(3, 3, 16)), scales(9)],
        {**BLOCKS, "bits": 8},
    ),
    (
        MS + "GatherBlockQuantized",
        [Weight(codes(6, 16)), ints([[5, 0, -2]]), scales(6, 2)],
        {"block_size": 16},
    ),
    (
        MS + "GatherBlockQuantized",
        [Weight(codes(6, 24)), ints([5, 0]), scales(6, 3), Weight(codes(6, 2))],
        {"block_size": 16},
    ),
    (
        MS + "GatherBlockQuantized",
        [Weight(codes(6, 32, dtype=ml_dtypes.uint4)), ints([1, 4]), scales(6, 2)],
        {"block_size": 16},
    ),
    (
        "DequantizeLinear",
        [
            Weight(codes(5, 3, dtype=ml_dtypes.int4)),
            scales(2, 3),
            Weight(codes(2, 3, dtype=ml_dtypes.int4)),
        ],
        {"axis": 0, "block_size": 4},
    ),
    (
        MS + "QAttention",
        [codes(2, 5, 12), small(12, 36), weights(36), ROWS[1], scales(36), FLAGS, ROWS[2]],
        {"num_heads": 3},
    ),
    (
        MS + "QGemm",
        [*ROWS, small(5, 8), scales(5), NO_ZEROS, Weight(ints([9, -900, 0, 5, 4000], np.int32))],
        {"transB": 1, "alpha": 0.5},
    ),
    (MS + "QGemm", [*ROWS, small(8, 5), scales(5), NO_ZEROS, None, *OUT], {}),
    (MS + "QLinearAdd", [*IMAGE, Weight(codes(3, 1, 1)), *grid(0.01, 7), *OUT], {}),
    (MS + "QLinearAdd", [*SIGNED, *SIGNED, *grid(0.07, 3, np.int8)], {}),
    (MS + "QLinearSigmoid", [IMAGE[0], *grid(0.01, None), *grid(1 / 256, None)], {}),
    (MS + "QLinearAveragePool", [*IMAGE, *OUT], {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1]}),
    (MS + "QLinearAveragePool", [*IMAGE, *OUT], {"kernel_shape": [2, 2], "channels_last": 1}),
    (MS + "QLinearConcat", [*OUT, *IMAGE, *OTHER], {"axis": -2}),
    (MS + "QLinearGlobalAveragePool", [*IMAGE, *grid(0.004, 128)], {}),
    (MS + "QLinearGlobalAveragePool", [*IMAGE, *grid(0.004, 128)], {"channels_last": 1}),
    (MS + "QLinearLeakyRelu", [*IMAGE, *OUT], {"alpha": 0.3}),
    (MS + "QLinearMul", [*IMAGE, *OTHER, *OUT], {}),
    (MS + "QLinearSigmoid", [*IMAGE, *UNIT], {}),
    (MS + "QLinearSoftmax", [*IMAGE, *UNIT], {"axis": 1, "opset": 13}),
    (MS + "QLinearSoftmax", [*IMAGE, *UNIT], {"axis": 2, "opset": 11}),
    (MS + "QLinearWhere", [floats(2, 3, 6, 5) > 0, *IMAGE, *OTHER, *OUT], {}),
    (MS + "QuantizeLinear", [floats(3, 8), *OUT], {}),
]


def both_answers(op, operands, attributes):
    model, feeds = one_node(op, operands, attributes, opset=21, open_axes=1)
    (got,) = burnish.convert(model, progress=False).run(feeds).values()
    (want,) = oracle(model).run(None, feeds)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    return got, want


@pytest.mark.parametrize(("op", "operands", "attributes"), CASES, ids=case_id)
def test_agrees_with_onnxruntime(op, operands, attributes):
    got, want = both_answers(op, operands, attributes)
    if want.dtype.kind == "f":
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4)
    else:
        # A value halfway between two steps may round either way.
        steps = np.abs(got.astype(int) - want)
        assert steps.max() <= 1
        assert steps.mean() < 0.05


@pytest.mark.parametrize("per_gate", [(), (20,)])
def test_an_lstm_differs_only_by_onnxruntimes_rounding_of_its_steps(per_gate):
    grids = [Weight(scales(2, *per_gate).value / 4), Weight(np.zeros((2, *per_gate), np.int8))] * 2
    operands = [floats(4, 2, 6), small(2, 6, 20), small(2, 5, 20), weights(2, 40), *[None] * 4]
    settings = {"hidden_size": 5, "direction": "bidirectional"}
    got, want = both_answers(MS + "DynamicQuantizeLSTM", [*operands, *grids], settings)
    assert np.linalg.norm(got - want) < 0.01 * np.linalg.norm(want)


def test_packed_weights_that_are_too_few_are_refused():
    operands = [floats(5, 40), Weight(codes(3, 2, 8)), scales(9)]
    with pytest.raises(burnish.Error, match="48 bytes do not hold"):
        burnish.convert(one_node(MS + "MatMulNBits", operands, BLOCKS)[0], progress=False)


def test_a_scale_that_is_a_scalar_is_refused_beside_packed_zero_points() -> None:
    operands = [Weight(codes(4, 8)), ints([1]), Weight(np.float32(1)), Weight(codes(1))]
    model, _ = one_node(MS + "GatherBlockQuantized", operands, {"block_size": 16})
    with pytest.raises(burnish.Error, match="axis 0"):
        burnish.convert(model, progress=False)

"""Models that ONNX Runtime's quantizer wrote, in each of its forms, keep their scales."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import numpy_helper
from onnxruntime import quantization as q

import burnish

NETWORK = """
<ir_version: 9, opset_import: ["": 17]>
network (float[1, 3, 20, 20] x) => (float[1, 12] y) {
    stem = Conv <pads = [1, 1, 1, 1]> (x, w0, b0)
    lit = Relu(stem)
    pooled = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (lit)
    wide = Conv(pooled, w1, b1)
    wide_lit = Relu(wide)
    filtered = Conv <group = 40, pads = [1, 1, 1, 1]> (wide_lit, w2, b2)
    narrow = Conv <group = 2, pads = [1, 1, 1, 1]> (filtered, w3, b3)
    both = Add(narrow, pooled)
    flat = Flatten(both)
    hidden = MatMul(flat, w4)
    hidden_lit = Relu(hidden)
    y = Gemm <transB = 1> (hidden_lit, w5, b5)
}
"""
SHAPES = [(16, 3, 3, 3), (40, 16, 1, 1), (40, 1, 3, 3), (16, 20, 3, 3), (1600, 32), (12, 32)]
U8, S8 = q.QuantType.QUInt8, q.QuantType.QInt8


def images(seed, count):
    random = np.random.default_rng(seed)
    return [{"x": random.standard_normal((1, 3, 20, 20), np.float32)} for _ in range(count)]


class Reader(q.CalibrationDataReader):
    def __init__(self):
        self.samples = iter(images(1, 4))

    def get_next(self):
        return next(self.samples, None)


@pytest.fixture
def source(tmp_path):
    random = np.random.default_rng(0)
    model = onnx.parser.parse_model(NETWORK)
    for index, shape in enumerate(SHAPES):
        depth = shape[0] if index == 4 else np.prod(shape[1:])
        arrays = {f"w{index}": random.standard_normal(shape) / np.sqrt(depth)}
        if index != 4:
            arrays[f"b{index}"] = random.standard_normal(shape[0]) / 4
        for name, array in arrays.items():
            model.graph.initializer.append(numpy_helper.from_array(np.float32(array), name))
    onnx.save(onnx.shape_inference.infer_shapes(model), tmp_path / "float.onnx")
    return tmp_path / "float.onnx"


def outputs_of(path, samples):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(path, options)
    return np.stack([session.run(None, sample)[0] for sample in samples])


def check(source, path):
    """Ties round either way, but we are far nearer the quantized model than the float one is."""
    samples = images(2, 16)
    model = burnish.convert(path)
    got = np.stack([model.run(sample)["y"] for sample in samples])
    want = outputs_of(path, samples)
    assert np.linalg.norm(got - want) < np.linalg.norm(outputs_of(source, samples) - want) / 4


@pytest.mark.parametrize("form", [q.QuantFormat.QDQ, q.QuantFormat.QOperator])
@pytest.mark.parametrize(("activations", "weights"), [(U8, S8), (U8, U8), (S8, S8)])
@pytest.mark.parametrize("per_channel", [False, True])
def test_static(source, form, activations, weights, per_channel):
    path = source.with_name("static.onnx")
    q.quantize_static(
        source,
        path,
        Reader(),
        quant_format=form,
        activation_type=activations,
        weight_type=weights,
        per_channel=per_channel,
        # Or the oracle's own integer kernels saturate on a CPU without VNNI.
        reduce_range=form == q.QuantFormat.QOperator,
    )
    check(source, path)


@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic(source, per_channel):
    path = source.with_name("dynamic.onnx")
    q.quantize_dynamic(source, path, weight_type=U8, per_channel=per_channel)
    check(source, path)

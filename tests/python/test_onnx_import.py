"""Models as the onnx package writes them, at old and new opsets, against other implementations."""

import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import burnish
from conftest import Case
from operands import floats


def one_node(op, opset, feeds, outputs=1, **attributes):
    names = [f"y{index}" for index in range(outputs)]
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    graph = helper.make_graph(
        [helper.make_node(op, list(feeds), names, **attributes)],
        op,
        inputs,
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)


def assert_gives(source, feeds, expected):
    results = burnish.convert(source, progress=False).run(feeds)
    for got, want in zip(results.values(), expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("op", "opset", "outputs", "attributes"),
    [
        ("Clip", 7, 1, {"max": 0.5}),
        ("Clip", 10, 1, {"min": -0.5, "max": 0.5}),
        ("Dropout", 7, 1, {"ratio": 0.9}),
        ("LogSoftmax", 11, 1, {"axis": -2}),
        ("LogSoftmax", 12, 1, {"axis": 0}),
        ("MaxPool", 8, 1, {"kernel_shape": [2, 2], "storage_order": 0}),
        ("Pad", 7, 1, {"pads": [0, 0, 1, 2, 0, 1, 0, -1], "value": 1.5}),
        ("Pad", 10, 1, {"pads": [0, 0, 1, 2, 0, 0, 2, 1], "mode": "reflect"}),
        ("ReduceL2", 17, 1, {"axes": [3, 1], "keepdims": 0}),
        ("ReduceMax", 11, 1, {"axes": [-1]}),
        ("ReduceMean", 7, 1, {}),
        ("ReduceSum", 12, 1, {"axes": [0, 2]}),
        ("Slice", 9, 1, {"starts": [1, -3], "ends": [1000, -1], "axes": [3, 2]}),
        ("Softmax", 7, 1, {}),
        ("Softmax", 11, 1, {"axis": 2}),
        ("Softmax", 12, 1, {"axis": 3}),
        ("Softmax", 13, 1, {"axis": 1}),
        ("Split", 11, 2, {"axis": -1, "split": [1, 5]}),
        ("Split", 13, 3, {"axis": 3}),
        ("Squeeze", 11, 1, {"axes": [1]}),
        ("Squeeze", 7, 1, {}),
        ("Unsqueeze", 12, 1, {"axes": [-1, 0]}),
    ],
)
def test_old_opsets_agree_with_onnxruntime(tmp_path, op, opset, outputs, attributes):
    feeds = {"x": floats(2, 1, 4, 6)}
    case = Case(tmp_path / "old.onnx")
    onnx.save(one_node(op, opset, feeds, outputs, **attributes), case.path)
    assert_gives(case.path, feeds, case.expected(feeds).values())


def mask_with_a_closed_row():
    mask = floats(3, 5) > -0.5
    mask[1] = False
    return mask


@pytest.mark.parametrize("merged_heads", [False, True])
@pytest.mark.parametrize(
    ("opset", "key_heads", "mask", "attributes"),
    [
        (23, 4, None, {}),
        (23, 2, None, {"is_causal": 1, "scale": 0.3}),
        (23, 1, mask_with_a_closed_row(), {}),
        (23, 4, floats(2, 1, 3, 5), {"is_causal": 1}),
        (24, 4, floats(3, 4), {}),
    ],
)
def test_attention_agrees_with_the_standard(merged_heads, opset, key_heads, mask, attributes):
    feeds = {
        "q": floats(2, 4, 3, 8),
        "k": floats(2, key_heads, 5, 8),
        "v": floats(2, key_heads, 5, 6),
    }
    if merged_heads:
        feeds = {name: x.swapaxes(1, 2).reshape(2, x.shape[2], -1) for name, x in feeds.items()}
        attributes = {**attributes, "q_num_heads": 4, "kv_num_heads": key_heads}
    if mask is not None:
        feeds["mask"] = mask
    model = one_node("Attention", opset, feeds, **attributes)
    assert_gives(model, feeds, ReferenceEvaluator(model).run(None, feeds))


def dense_layer(weights):
    model = one_node("MatMul", 17, {"x": floats(2, 16), "w": weights})
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    return model


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data(tmp_path, one_file):
    x, w = floats(2, 16), floats(16, 32)
    path = tmp_path / "dense.onnx"
    onnx.save(dense_layer(w), path, save_as_external_data=True, all_tensors_to_one_file=one_file)
    assert_gives(path, {"x": x}, [x @ w])

    (data,) = set(tmp_path.iterdir()) - {path}
    data.unlink()
    with pytest.raises(burnish.Error, match="copied along with the model"):
        burnish.convert(path, progress=False)


def test_sizes_without_a_real_name_are_independent():
    model = one_node("Concat", 17, {"a": floats(1, 2), "b": floats(1, 2)}, axis=0)
    for port in model.graph.input:
        port.type.tensor_type.shape.dim[0].dim_param = "?"
    feeds = {"a": floats(3, 2), "b": floats(5, 2)}
    assert_gives(model, feeds, [np.concatenate(list(feeds.values()))])


def test_all_that_is_unsupported_comes_in_one_error():
    model = one_node("First", 17, {"x": floats(2)}, domain="com.example")
    model.graph.node.append(helper.make_node("Second", ["y0"], ["z"], domain="com.example"))
    model.graph.output[0].name = "z"
    with pytest.raises(burnish.UnsupportedError, match=r"(?s)example\.First.*example\.Second"):
        burnish.convert(model, progress=False)


HALF_BLOCK = """<ir_version: 8, opset_import: ["" : 17]>
block (float16[2,5,8] x) => (float16[2,5,8] y) {
    mean = ReduceMean <axes=[-1]> (x)
    centred = Sub (x, mean)
    square = Pow (centred, two)
    variance = ReduceMean <axes=[-1]> (square)
    floored = Add (variance, epsilon)
    deviation = Sqrt (floored)
    normal = Div (centred, deviation)
    h = Mul (normal, gain)
    keys = Transpose <perm=[0,2,1]> (h)
    product = MatMul (h, keys)
    scores = Div (product, root)
    wide = Cast <to=1> (scores)
    exact = Softmax (wide)
    weights = Cast <to=10> (exact)
    a = MatMul (weights, h)
    argument = Div (a, root)
    erf = Erf (argument)
    gate = Add (erf, one)
    gated = Mul (a, gate)
    y = Div (gated, two)
}"""


@pytest.mark.parametrize(("root", "last"), [(2**0.5, "Gelu"), (1.42, "Div")])
def test_float16_patterns_are_recognised(command, tmp_path, root, last):
    model = onnx.parser.parse_model(HALF_BLOCK)
    numbers = {"one": 1, "two": 2, "root": root, "epsilon": 1e-3, "gain": floats(8) / 2}
    for name, value in numbers.items():
        model.graph.initializer.append(numpy_helper.from_array(np.array(value, "f2"), name))
    converted = burnish.convert(model, progress=False)
    converted.save(tmp_path / "m.burnish")
    text = subprocess.check_output(
        [command, "inspect", tmp_path / "m.burnish", "--graph"], text=True
    )
    operators = re.findall(r" = (\w+)\(", text)
    assert (*operators[:2], operators[-1]) == ("LayerNormalization", "ScaledAttention", last)
    x = floats(2, 5, 8).astype("f2")
    (want,) = ReferenceEvaluator(model).run(None, {"x": x})
    np.testing.assert_allclose(converted(x), want, atol=5e-3, strict=True)


def test_a_tensor_may_be_named_as_its_first_output():
    model = one_node("Neg", 17, {"x": floats(2)})
    assert list(burnish.convert(model, outputs=["y0:0"], progress=False).run({"x": floats(2)})) == [
        "y0"
    ]

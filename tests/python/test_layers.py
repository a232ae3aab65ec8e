"""Recurrent, resampling and quantized layers with seeded settings, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import burnish
from conftest import Case


class Dice:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def sizes(self, low, high, count):
        return self.random.integers(low, high + 1, count).tolist()

    def floats(self, *shape, low=-1, high=1):
        return self.random.uniform(low, high, shape).astype(np.float32)

    def bytes(self, dtype, *shape):
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min, limits.max + 1, shape).astype(dtype)


class Model:
    """Arrays become constants. The one input is x, whose sizes after the second are open."""

    def __init__(self, x, opset=19):
        self.x = x
        self.opset = opset
        self.nodes = []
        self.constants = []

    def add(self, op, *inputs, outputs=1, **attributes):
        names = [self.name(value) for value in inputs]
        results = [f"{op}{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(op, names, results, **attributes))
        return results[0]

    def name(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        self.constants.append(numpy_helper.from_array(np.array(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def channels_last(self):
        """The input, after a node that makes Burnish store it channels-last."""
        return self.add("MaxPool", "x", kernel_shape=[1] * (self.x.ndim - 2))

    def save(self, path):
        shape = [size if axis < 2 else f"n{axis}" for axis, size in enumerate(self.x.shape)]
        x = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(self.x.dtype), shape)
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.nodes[-1].output]
        graph = helper.make_graph(self.nodes, "layer", [x], outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
        return Case(path)


def recurrent(dice):
    op, gates, functions = dice.pick(("LSTM", 4, 3), ("GRU", 3, 2), ("RNN", 1, 1))
    steps, batch, features, hidden = dice.sizes(1, 6, 4)
    direction = dice.pick("forward", "reverse", "bidirectional")
    count = 2 if direction == "bidirectional" else 1
    rows = gates * hidden
    inputs = [
        dice.floats(count, rows, features),
        dice.floats(count, rows, hidden),
        dice.pick(None, dice.floats(count, 2 * rows)),
        dice.pick(None, np.int32(dice.sizes(1, steps, batch))),
        dice.pick(None, dice.floats(count, batch, hidden)),
    ]
    unusual = [{}, {}, {"clip": 0.7}, {"activations": ["Softsign"] * functions * count}]
    if op == "LSTM":
        inputs += [
            dice.floats(count, batch, hidden),
            dice.pick(None, dice.floats(count, 3 * hidden)),
        ]
        unusual.append({"input_forget": 1})
    attributes = {"direction": direction, "hidden_size": hidden, **dice.pick(*unusual)}
    if op == "GRU":
        attributes["linear_before_reset"] = dice.pick(0, 1)
    model = Model(dice.floats(steps, batch, features))
    model.add(op, "x", *inputs, outputs=3 if op == "LSTM" else 2, **attributes)
    return model


def conv_transpose(dice):
    rank = dice.pick(1, 2, 2, 3)
    groups, inputs, outputs = dice.sizes(1, 3, 3)
    strides = dice.sizes(1, 3, rank)
    model = Model(dice.floats(2, groups * inputs, *dice.sizes(7, 9, rank)))
    model.add(
        "ConvTranspose",
        "x",
        dice.floats(groups * inputs, outputs, *dice.sizes(1, 4, rank)),
        dice.floats(groups * outputs),
        group=groups,
        strides=strides,
        dilations=dice.sizes(1, 2, rank),
        pads=dice.sizes(0, 3, 2 * rank),
        output_padding=[dice.pick(0, stride - 1) for stride in strides],
    )
    return model


def resize(dice):
    model = Model(dice.floats(2, 3, *dice.sizes(4, 12, 2)), opset=18)
    scales = np.float32([1, 1, dice.pick(0.5, 0.7, 2), dice.pick(0.5, 1.5, 3)])
    target = dice.pick([scales], [None, [2, 3, *dice.sizes(2, 20, 2)]])
    model.add(
        "Resize",
        dice.pick("x", model.channels_last()),
        None,
        *target,
        mode=dice.pick("nearest", "linear", "cubic"),
        nearest_mode=dice.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        coordinate_transformation_mode=dice.pick(
            "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"
        ),
    )
    return model


def old_resize(dice):
    op, opset, scales = dice.pick(
        ("Upsample", 9, [2, 1.5]), ("Resize", 10, [3, 2.5]), ("Resize", 10, [0.6, 0.5])
    )
    model = Model(dice.floats(1, 2, *dice.sizes(4, 12, 2)), opset)
    model.add(op, "x", np.float32([1, 1, *scales]), mode=dice.pick("nearest", "linear"))
    return model


def grid_sample(dice):
    model = Model(dice.floats(2, 3, *dice.sizes(2, 7, 2)), opset=20)
    mode = dice.pick("nearest", "linear", "cubic")
    # ONNX Runtime pads a cubic sample's position as well as its pixels. PyTorch does not.
    paddings = ["zeros"] if mode == "cubic" else ["zeros", "border", "reflection"]
    grid = dice.floats(2, 4, 5, 2, low=-2, high=2)
    settings = {"padding_mode": dice.pick(*paddings), "align_corners": dice.pick(0, 1)}
    model.add("GridSample", "x", grid, mode=mode, **settings)
    return model


def roi_align(dice):
    model = Model(dice.floats(2, 3, 8, 9), opset=dice.pick(10, 16))
    corners = dice.floats(4, 2, low=-2, high=12)
    boxes = np.hstack([corners, corners + dice.floats(4, 2, low=0.5, high=9)])
    settings = {"mode": dice.pick("avg", "avg", "max"), "sampling_ratio": dice.pick(0, 1, 2)}
    model.add("RoiAlign", "x", boxes, [0, 1, 1, 0], output_height=2, spatial_scale=0.5, **settings)
    return model


def normalization(dice):
    model = Model(dice.floats(2, 6, *dice.sizes(3, 9, 2)), opset=21)
    op, attributes = dice.pick(
        ("InstanceNormalization", {}), ("GroupNormalization", {"num_groups": dice.pick(1, 2, 3)})
    )
    x = dice.pick("x", model.channels_last())
    model.add(op, x, dice.floats(6), dice.floats(6), **attributes)
    return model


def max_pool_indices(dice):
    model = Model(dice.floats(2, 3, *dice.sizes(4, 9, 2)))
    padded = model.add("Pad", "x", [0, 0, 1, 0, 0, 0, 0, 1], np.float32(-np.inf))
    settings = {"strides": dice.sizes(1, 2, 2), "storage_order": dice.pick(0, 1)}
    model.add("MaxPool", padded, outputs=2, kernel_shape=[2, 3], **settings)
    return model


def suppression(dice):
    model = Model(dice.floats(2, 3, 60).round(1))
    limits = [dice.pick(2, 100)], np.float32([dice.pick(0, 0.3)]), dice.pick(None, dice.floats(1))
    model.add("NonMaxSuppression", dice.floats(2, 60, 4), "x", *limits)
    return model


def quantization(dice):
    dtype = dice.pick(np.int8, np.uint8, np.int16, np.uint16)
    shape = dice.pick((), (3,))
    scale, zero = dice.floats(*shape, low=0.001, high=0.02), dice.bytes(dtype, *shape)
    model = Model(dice.floats(2, 3, 5, 7), opset=21)
    levels = model.add("QuantizeLinear", dice.pick("x", model.channels_last()), scale, zero)
    model.add("DequantizeLinear", levels, scale, zero)
    return model


def integer_matmul(dice):
    depth = dice.pick(5, 1000)
    # Large and of one sign, so that the sums outgrow float32.
    model = Model(dice.bytes(np.uint8, 3, depth) | 128)
    weights = dice.bytes(np.uint8, depth, 7) | 128
    model.add("MatMulInteger", "x", weights, np.uint8(3), np.uint8(dice.sizes(0, 9, 7)))
    return model


@pytest.mark.parametrize(
    "layer",
    [
        recurrent,
        conv_transpose,
        resize,
        old_resize,
        grid_sample,
        roi_align,
        normalization,
        max_pool_indices,
        suppression,
        quantization,
        integer_matmul,
    ],
)
def test_layer_agrees_with_onnxruntime(tmp_path, layer):
    for seed in range(60):
        model = layer(Dice(seed))
        case = model.save(tmp_path / "layer.onnx")
        feeds = {"x": model.x}
        results = burnish.convert(case.path, progress=False).run(feeds)
        for name, want in case.expected(feeds).items():
            tolerances = (1e-4, 2e-5) if want.dtype.kind == "f" else (0, 0)
            message = f"seed {seed}: {helper.printable_node(model.nodes[-1])}"
            np.testing.assert_allclose(
                results[name], want, *tolerances, err_msg=message, strict=True
            )


def test_float16_is_rounded_only_at_the_ends(tmp_path):
    dice = Dice(0)
    x, w = dice.floats(2, 40).astype("f2"), dice.floats(40, 8).astype("f2")
    model = Model(x)
    # Half precision could not hold the product in between.
    large = model.add("Mul", model.add("MatMul", "x", w), np.float16(60000))
    model.add("Div", model.add("Transpose", large), np.float16(60000))
    got = burnish.convert(model.save(tmp_path / "half.onnx").path, progress=False)(x)
    want = (x.astype("f8") @ w.astype("f8")).T.astype("f2")
    np.testing.assert_allclose(got, want, rtol=1e-3, strict=True)

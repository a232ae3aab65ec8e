"""Seeded ONNX models, grown motif by motif.

The motifs are what passes and lowering look for, and now and then slightly off: another axis, a
constant that enlarges by broadcasting, an inner value that is shared or exported. ONNX Runtime
evaluates each node as it is added, which gives the shapes and drops the motifs that do not fit.
"""

import math
import random
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

OPSET = 22
END = 2**63 - 1


class MisfitError(Exception):
    """The motif does not suit the value that it was given."""


def oracle(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


@dataclass(eq=False)
class Value:
    name: str
    data: np.ndarray

    @property
    def shape(self):
        return self.data.shape

    @property
    def rank(self):
        return self.data.ndim

    def info(self, shape):
        dtype = helper.np_dtype_to_tensor_dtype(self.data.dtype)
        return helper.make_tensor_value_info(self.name, dtype, shape)


def model_of(nodes, inputs, outputs, weights=()):
    graph = helper.make_graph(nodes, "random", inputs, outputs, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)


class Builder:
    """Inputs of a node may be values, None, numbers (float32), lists (int64) or arrays."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.nodes, self.weights, self.known, self.floats = [], [], {}, []

    def chance(self, probability):
        return self.dice.random() < probability

    def pick(self, *choices):
        return self.dice.choice(choices)

    def mostly(self, usual, *odd):
        return usual if self.chance(0.88) else self.pick(*odd)

    def axis(self, x):
        return self.dice.randrange(-x.rank, x.rank)

    def normal(self, *shape, deviation=1.0):
        return self.numbers.normal(0, deviation, shape).astype(np.float32)

    def matrix(self, *shape, fan_in):
        return self.normal(*shape, deviation=max(fan_in, 1) ** -0.5)

    def positive(self, *shape):
        return self.numbers.uniform(0.5, 1.5, shape).astype(np.float32)

    def number(self, value):
        """Now and then a little off, or of a rank that enlarges the result."""
        value = value * 1.1 if self.chance(0.03) else value
        return np.full([1] * self.mostly(0, 1, 2, 5), value, np.float32)

    def value(self, data):
        value = Value(f"v{len(self.known)}", data)
        self.known[value.name] = value
        return value

    def operand(self, given):
        if given is None or isinstance(given, Value):
            return given
        if not isinstance(given, np.ndarray | np.generic):
            given = np.array(given, np.int64 if isinstance(given, list | tuple) else np.float32)
        value = self.value(np.asarray(given))
        self.weights.append(numpy_helper.from_array(value.data, value.name))
        return value

    def __call__(self, op, *inputs, outputs=1, captured=(), **attributes):
        inputs = [self.operand(given) for given in inputs]
        names = [f"v{len(self.known) + index}" for index in range(outputs)]
        node = helper.make_node(op, [x.name if x else "" for x in inputs], names, **attributes)
        read = {x.name: x for x in [*inputs, *captured] if x}
        ports = [helper.make_empty_tensor_value_info(name) for name in names]
        alone = model_of([node], [x.info(x.shape) for x in read.values()], ports)
        try:
            results = oracle(alone).run(None, {name: x.data for name, x in read.items()})
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise MisfitError from error
        if any(y.size > 40_000 or y.ndim > 6 or not (np.abs(y) < 1e4).all() for y in results):
            raise MisfitError
        values = [self.value(result) for result in results]
        self.nodes.append(node)
        self.floats += [y for y in values if y.data.dtype == np.float32 and y.rank and y.data.size]
        return values[0] if outputs == 1 else values

    def either_way(self, op, a, b):
        return self(op, a, b) if self.chance(0.5) else self(op, b, a)

    def earlier(self, x):
        """An earlier value of the shape of `x`, which thereby gains a reader."""
        return self.pick(*[y for y in self.floats if y.shape == x.shape], x)


def need(condition):
    if not condition:
        raise MisfitError


def activation(g, x):
    match g.dice.randrange(10):
        case 0:
            return g("Clip", x, g.pick(0.0, -1.0, None), g.pick(6.0, 0.5, None))
        case 1:
            return g.either_way("Mul", x, g("Sigmoid", g.mostly(x, g.earlier(x))))
        case 2:
            return g.either_way("Mul", x, g("HardSigmoid", x, alpha=g.mostly(1 / 6, 0.2)))
        case 3:
            gate = g("Clip", g.either_way("Add", x, g.number(3)), 0.0, g.mostly(6.0, 5.0))
            return g("Div", g.either_way("Mul", x, gate), g.number(6))
        case 4:
            erf = g("Erf", g("Div", x, g.number(2**0.5)))
            product = g.either_way("Mul", x, g.either_way("Add", erf, g.number(1)))
            return g.either_way("Mul", product, g.number(0.5))
        case 5:
            cube = g("Mul", g("Pow", x, g.mostly(3.0, 2.0)), g.number(0.044715))
            tanh = g("Tanh", g("Mul", g("Add", x, cube), g.number((2 / math.pi) ** 0.5)))
            return g("Mul", g("Mul", x, g.number(0.5)), g("Add", tanh, g.number(1)))
        case 6:
            return g("PRelu", x, per_axis(g, x))
        case 7:
            return g("LeakyRelu", x, alpha=g.pick(0.1, 1.5, -0.5))
    return g(g.pick("Relu", "Relu", "Tanh", "Sigmoid", "HardSwish", "Gelu", "Elu", "Abs"), x)


def per_axis(g, x):
    """A constant along the channels, or else along other axes."""
    need(x.rank)
    axes = g.mostly([g.pick(min(1, x.rank - 1), x.rank - 1)], [], [0], [g.axis(x), g.axis(x)])
    shape = [1] * x.rank
    for axis in axes:
        shape[axis] = x.shape[axis]
    while shape and shape[0] == 1 and g.chance(0.6):
        shape.pop(0)
    return g.positive(*shape) * np.float32(g.pick(1, 1, -1))


def affine(g, x):
    if x.rank > 1 and g.chance(0.35):
        c = x.shape[1]
        return g("BatchNormalization", x, g.normal(c), g.normal(c), g.normal(c), g.positive(c))
    op = g.pick("Add", "Mul", "Sub", "Div")
    operand = np.asarray(per_axis(g, x))
    if g.chance(0.1):
        operand = g.positive(2, *[1] * x.rank)
    return g(op, x, operand) if op == "Div" else g.either_way(op, x, operand)


def combine(g, x):
    other = g.pick(g.earlier(x), g.pick(*g.floats))
    return g.either_way(g.pick("Add", "Add", "Mul", "Sub", "Max", "Min", "Sum"), x, other)


def epilogue(g, x):
    for _ in range(g.pick(0, 1, 2, 2, 3)):
        x = g.pick(affine, affine, activation, activation, combine)(g, x)
    return x


def window(g, x, dilates=True):
    """The attributes of a convolution or a pool."""
    need(3 <= x.rank <= 5)
    axes = range(x.rank - 2)
    size, stride = g.pick(1, 2, 3, 3, 3, 5), g.pick(1, 1, 2)
    kernel = [g.mostly(size, 1, 2, 4) for _ in axes]
    attributes = {"kernel_shape": kernel, "strides": [g.mostly(stride, 1, 3) for _ in axes]}
    if g.chance(0.15):
        return {**attributes, "auto_pad": g.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
    if dilates and g.chance(0.15):
        attributes["dilations"] = [g.pick(1, 2) for _ in axes]
    padded = g.chance(0.7)
    return {**attributes, "pads": [g.mostly(k // 2 * padded, 0, k - 1) for k in kernel * 2]}


def conv(g, x, channels=None, group=1, **attributes):
    channels = channels or group * g.pick(1, 2, 3, 8, 16)
    shape = (channels, x.shape[1] // group, *attributes["kernel_shape"])
    bias = [g.normal(channels)] if g.chance(0.6) else []
    weights = g.matrix(*shape, fan_in=math.prod(shape[1:]))
    return g("Conv", x, weights, *bias, group=group, **attributes)


def pointwise(g, x, channels):
    return conv(g, x, channels, kernel_shape=[1] * (x.rank - 2))


def any_group(g, x):
    return g.pick(*[n for n in (1, 1, 1, 2, 4, x.shape[1]) if x.shape[1] % n == 0])


def convolution(g, x):
    attributes = window(g, x)
    return epilogue(g, conv(g, x, group=any_group(g, x), **attributes))


def transposed_convolution(g, x):
    attributes = window(g, x)
    need("auto_pad" not in attributes)
    attributes["output_padding"] = [g.dice.randrange(step) for step in attributes["strides"]]
    group, width = any_group(g, x), g.pick(1, 3, 8)
    weights = g.matrix(x.shape[1], width, *attributes["kernel_shape"], fan_in=x.shape[1])
    bias = [g.normal(group * width)] if g.chance(0.5) else []
    return epilogue(g, g("ConvTranspose", x, weights, *bias, group=group, **attributes))


def mobile_block(g, x):
    attributes = window(g, x)
    y = activation(g, pointwise(g, x, g.pick(8, 16, 24, 35)))
    y = activation(g, conv(g, y, g.mostly(1, 2) * y.shape[1], y.shape[1], **attributes))
    if g.chance(0.5):
        mean = g("ReduceMean", y, g.mostly(list(range(2, y.rank)), [-1], [0, -1]))
        mean = g("GlobalAveragePool", y) if g.chance(0.5) else mean
        gate = pointwise(g, g("Relu", pointwise(g, mean, 4)), g.mostly(y.shape[1], 1))
        y = g.either_way("Mul", y, g(g.pick("Sigmoid", "HardSigmoid"), gate))
    y = pointwise(g, y, x.shape[1])
    return g.either_way("Add", x, y) if y.shape == x.shape else y


def pool(g, x):
    op = g.pick("MaxPool", "AveragePool")
    attributes = window(g, x, dilates=False)
    # ONNX Runtime pads by negative amounts where the standard does not pad at all.
    need("auto_pad" not in attributes or max(attributes["strides"]) == 1)
    # And it lets a window hang over the end, where the standard's output would be empty.
    need(all(k <= n for k, n in zip(attributes["kernel_shape"], x.shape[2:], strict=True)))
    if "pads" in attributes:
        attributes["ceil_mode"] = int(g.chance(0.3))
    if op == "AveragePool":
        attributes["count_include_pad"] = g.pick(0, 1)
    return g(op, x, **attributes)


def padded_window(g, x):
    need(x.rank >= 3)
    x = g("Relu", x) if g.chance(0.4) else x
    side = lambda: [0, g.mostly(0, 1), *(g.mostly(g.pick(0, 1, 2), -1) for _ in x.shape[2:])]  # noqa: E731
    pads = side() + side()
    mode = "constant" if min(pads) < 0 else g.mostly("constant", "edge", "reflect")
    need(mode != "reflect" or min(x.shape[1:]) > 2)
    return g.pick(pool, pool, convolution)(g, g("Pad", x, pads, g.mostly(0.0, 0.5), mode=mode))


def resize(g, x):
    need(x.rank == 4)
    scales = np.array([1, 1, *[g.pick(2, 2, 0.5, 1, 1.5, 3) for _ in range(2)]], np.float32)
    need(min(x.shape[2:]) >= 4)
    mode = g.pick("nearest", "linear", "linear", "cubic")
    # Rounding decides which of two equally near pixels is the nearest.
    coordinates = ["asymmetric"] if mode == "nearest" else ["half_pixel", "align_corners"]
    attributes = {"mode": mode, "coordinate_transformation_mode": g.pick(*coordinates)}
    if mode == "nearest":
        scales, attributes["nearest_mode"] = np.ceil(scales) ** 2 % 5, "floor"
    if g.chance(0.4):
        scaled = g("Mul", g("Cast", g("Shape", x), to=onnx.TensorProto.FLOAT), scales)
        return g(
            "Resize", x, None, None, g("Cast", scaled, to=onnx.TensorProto.INT64), **attributes
        )
    if g.chance(0.3):
        zero = g("Mul", g("ReduceMax", x, keepdims=0), 0.0)
        scales = g("Add", zero, scales)
        g.floats.pop()
    return g("Resize", x, None, scales, **attributes)


def transpose(g, x):
    order = g.dice.sample(range(x.rank), x.rank)
    y = g("Transpose", x, perm=order)
    if g.chance(0.4):
        return y
    y = g.pick(epilogue, epilogue, normalize, dense)(g, y)
    return g("Transpose", y, perm=g.mostly(np.argsort(order).tolist(), order))


def view(g, x):
    axis = g.axis(x) % x.rank
    match g.dice.randrange(7):
        case 0:
            return g("Unsqueeze", x, [g.axis(x)])
        case 1:
            return g("Squeeze", x, [axis])
        case 2:
            return g("Flatten", x, axis=axis)
        case 3:
            return g("Reshape", x, [0] * axis + [g.pick(1, 2, 3), -1])
        case 4:
            order = g.dice.sample(range(x.rank), x.rank)
            return g("Reshape", x, g("Gather", g("Shape", x), order))
        case 5:
            split = g("Concat", g("Shape", x, end=1), [2, -1], g("Shape", x, start=2), axis=0)
            order = [0, 2, 1, *range(3, x.rank + 1)]
            return g("Reshape", g("Transpose", g("Reshape", x, split), perm=order), g("Shape", x))
    if g.chance(0.5):
        return g("SpaceToDepth", x, blocksize=2)
    return g("DepthToSpace", x, blocksize=2, mode=g.pick("DCR", "CRD"))


def move(g, x):
    axis = g.axis(x)
    size = x.shape[axis]
    match g.dice.randrange(7):
        case 0:
            bounds = g.pick((0, END, 1), (1, END, 1), (0, -1, 2), (-1, -END, -1), (0, size, 1))
            return g("Slice", x, [bounds[0]], [bounds[1]], [axis], [bounds[2]])
        case 1:
            need(size > 1)
            a, b = g("Split", x, axis=axis, num_outputs=2, outputs=2)
            return g("Concat", *g.pick((a, b), (activation(g, b), a)), axis=g.mostly(axis, 0))
        case 2:
            return epilogue(g, g("Concat", x, g.earlier(x), axis=g.pick(axis, min(1, x.rank - 1))))
        case 3:
            indices = g.pick(
                np.arange(size), g.numbers.integers(-size, size, g.pick((), 3, (2, 2)))
            )
            return g("Gather", x, np.asarray(indices), axis=axis)
        case 4:
            return g("Tile", x, [g.pick(1, 1, 2) for _ in x.shape])
        case 5:
            return g("Expand", x, [g.pick(1, n, 2 if n == 1 else 1) for n in (1, *x.shape)])
    return g("CumSum", x, np.int64(axis), reverse=g.pick(0, 1), exclusive=g.pick(0, 1))


def nothing(g, x):
    match g.dice.randrange(4):
        case 0:
            return g(g.pick("Identity", "Dropout"), x)
        case 1:
            return g("Cast", g("Cast", x, to=onnx.TensorProto.DOUBLE), to=onnx.TensorProto.FLOAT)
        case 2:
            return g.either_way(g.pick("Add", "Sub"), x, np.asarray(per_axis(g, x) * 0))
    return g.either_way("Mul", x, np.ones(g.mostly((), (2, *[1] * x.rank)), np.float32))


def reduce(g, x):
    axes = g.dice.sample(range(x.rank), g.pick(1, min(2, x.rank)))
    op = g.pick("ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum", "ReduceL2", "ReduceLogSumExp")
    if g.chance(0.5):
        return g.either_way("Sub", x, g(op, x, axes))
    return g(op, x, axes, keepdims=g.pick(0, 1))


def normalize(g, x):
    axis = g.mostly(g.pick(-1, -1, min(1, x.rank - 1)), g.axis(x))
    match g.dice.randrange(6):
        case 0:
            return g(g.pick("Softmax", "LogSoftmax"), x, axis=axis)
        case 1:
            scale = g.positive(*x.shape[axis:])
            return epilogue(g, g("LayerNormalization", x, scale, axis=axis, epsilon=0.1))
        case 2:
            need(x.rank > 2 and x.shape[1] > 1)
            scale, bias = g.positive(x.shape[1]), g.normal(x.shape[1])
            if g.chance(0.5):
                return epilogue(g, g("InstanceNormalization", x, scale, bias, epsilon=0.1))
            groups = any_group(g, x)
            return g("GroupNormalization", x, scale, bias, num_groups=groups, epsilon=0.1)
    axes = g.mostly([axis], [-2, -1])
    centred = g("Sub", x, g("ReduceMean", g.mostly(x, g.earlier(x)), axes))
    square = g("Mul", centred, centred) if g.chance(0.5) else g("Pow", centred, g.mostly(2.0, 4.0))
    variance = g("ReduceMean", square, g.mostly(axes, [g.axis(x)]), keepdims=g.mostly(1, 0))
    root = g("Sqrt", g.either_way("Add", variance, g.number(0.1)))
    return affine(g, affine(g, g("Div", g.mostly(centred, x), root)))


def dense(g, x):
    depth, width = x.shape[-1], g.pick(1, 5, 16, 33, x.shape[-1])
    if x.rank == 2 and g.chance(0.7):
        flip = g.pick(0, 1)
        weights = g.matrix(*(depth, width)[:: 1 - 2 * flip], fan_in=depth)
        bias = g.normal(*g.mostly((width,), (), (x.shape[0], 1), (x.shape[0], width)))
        factors = {"alpha": g.mostly(1.0, 0.5), "beta": g.mostly(1.0, 0.0, 2.0)}
        a, turned = (g("Transpose", x), 1) if g.chance(0.2) else (x, 0)
        return epilogue(g, g("Gemm", a, weights, bias, transA=turned, transB=flip, **factors))
    if x.rank > 1 and g.chance(0.2):
        return epilogue(g, g("MatMul", g.matrix(width, x.shape[-2], fan_in=x.shape[-2]), x))
    shape = g.mostly((depth, width), (depth,), (1, depth, width), (*x.shape[-3:-2], depth, width))
    return epilogue(g, g("MatMul", x, g.matrix(*shape, fan_in=depth)))


def as_steps(g, x):
    need(x.rank >= 3)
    x = x if x.rank == 3 else g("Reshape", x, [0, 0, -1])
    need(x.shape[1] < 70)
    return x


def attention(g, x):
    x = as_steps(g, x)
    heads, width, depth = g.pick(1, 2, 3), g.pick(3, 8, 16), x.shape[-1]
    project = lambda n: g("MatMul", x, g.matrix(depth, n * heads * width, fan_in=depth))  # noqa: E731
    if g.chance(0.4):
        parts = g("Split", project(3), axis=-1, num_outputs=3, outputs=3)
    else:
        parts = [g("Add", project(1), g.normal(heads * width)) for _ in range(3)]
    q, k, v = (g("Reshape", part, [0, 0, heads, width]) for part in parts)
    q, v = (g("Transpose", part, perm=[0, 2, 1, 3]) for part in (q, v))
    k = g("Transpose", k, perm=[0, 2, 3, 1])
    if g.chance(0.1):
        k = g("Slice", k, [0], [1], [g.pick(0, 1)])
    q = g("Mul", q, g.number(g.mostly(0.5, -0.5))) if g.chance(0.4) else q
    scores = g("Div", g("MatMul", q, k), g.number(width**0.5))
    if g.chance(0.6):
        mask = g.normal(*[g.pick(1, n) for n in scores.shape][g.pick(0, 0, 2, 3) :])
        scores = g.either_way(g.mostly("Add", "Sub", "Mul"), scores, mask)
    y = g("MatMul", g("Softmax", scores, axis=g.mostly(-1, -2, 1)), v)
    return g("Reshape", g("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, -1])


def recurrent(g, x):
    x = g("Transpose", as_steps(g, x), perm=[1, 0, 2])
    steps, batch, depth = x.shape
    op, gates = g.pick(("LSTM", 4), ("GRU", 3), ("RNN", 1))
    lengths = g.operand(g.numbers.integers(1, steps + 1, batch).astype(np.int32))
    given = lengths if g.chance(0.5) else None
    settings = {"linear_before_reset": g.pick(0, 1)} if op == "GRU" else {}

    def layer(sequence, **more):
        need(sequence.data.size)  # ONNX Runtime would abort.
        size = g.mostly(5, 4)
        w, r = (g.matrix(1, gates * size, n, fan_in=n) for n in (depth, size))
        inputs = (sequence, w, r, g.normal(1, 2 * gates * size), g.mostly(given, None, lengths))
        return g(op, *inputs, hidden_size=size, outputs=2, **settings, **more)

    def reverse(sequence):
        if given is None and g.chance(0.6):
            return g("Slice", sequence, [-1], [g.mostly(-END, -steps)], [g.mostly(0, 1)], [-1])
        whole = g("Expand", g("Shape", sequence, end=1), g("Shape", sequence, start=1, end=2))
        some = g("Cast", lengths, to=onnx.TensorProto.INT64)
        used = g.mostly(some if given else whole, some, whole)
        return g("ReverseSequence", sequence, used, time_axis=0, batch_axis=1)

    forward = layer(x)
    spelled = g.chance(0.7)
    backward = layer(reverse(x)) if spelled else layer(x, direction="reverse")
    if g.chance(0.2):
        return g("Concat", forward[1], backward[1], axis=-1)
    first, second = (g("Squeeze", half[0], [1]) for half in (forward, backward))
    return g("Concat", first, reverse(second) if spelled else second, axis=-1)


def body(g, motif, x, inputs=(), nodes=(), outputs=()):
    """The graph of a motif that keeps the shape of `x`. Its weights stay outside."""
    first_node, first_float = len(g.nodes), len(g.floats)
    try:
        y = g("Identity", motif(g, x))
        need(y.shape == x.shape)
        inner = g.nodes[first_node:]
    finally:
        del g.nodes[first_node:], g.floats[first_float:]
    results = [*outputs, y.info([None] * y.rank)]
    graph = helper.make_graph([*nodes, *inner], "body", list(inputs), results)
    made = {name for node in inner for name in node.output} | {port.name for port in inputs}
    return graph, [g.known[n] for node in inner for n in node.input if n and n not in made]


def control(g, x):
    motifs = (activation, epilogue, normalize, mobile_block)
    if g.chance(0.5):
        (yes, some), (no, others) = (body(g, g.pick(*motifs), x) for _ in range(2))
        size = g("Gather", g("Shape", x), np.int64(g.axis(x)))
        total = g("ReduceSum", g.floats[0], keepdims=0)
        go = g("Greater", size, np.int64(2)) if g.chance(0.5) else g("Greater", total, 0.0)
        return g("If", go, then_branch=yes, else_branch=no, captured=some + others)
    turn, go, more, last = (g.value(v) for v in (np.int64(0), np.True_, np.True_, x.data))
    inputs = [turn.info([]), go.info([]), last.info([None] * x.rank)]
    goes_on = [helper.make_node("Identity", [go.name], [more.name])]
    step, read = body(g, g.pick(*motifs), last, inputs, goes_on, [more.info([])])
    return g("Loop", np.int64(g.pick(0, 1, 3)), np.True_, x, body=step, captured=read)


def choose(g, x):
    # The noise breaks exact ties, which rounding would break in its own way.
    scores, axis = g("Add", x, g.normal(*x.shape)), g.axis(x)
    match g.dice.randrange(5):
        case 0:
            _, best = g("TopK", scores, [min(2, x.shape[axis])], axis=axis, outputs=2)
            return g("GatherElements", x, best, axis=axis)
        case 1:
            return g("GatherElements", x, g("ArgMax", scores, axis=axis), axis=axis)
        case 2:
            return g.either_way("Sub", g("Where", g("Less", scores, 0.0), x, g.earlier(x)), x)
        case 3:
            return g("GatherND", x, g("Transpose", g("NonZero", g("Greater", scores, 0.0))))
    flat = g("Reshape", scores, [-1])
    boxes, kept = g.operand(g.normal(1, x.data.size, 4)), []
    for _ in range(3):
        ranked = g("Reshape", g("Mul", flat, g.normal(x.data.size)), [1, 1, -1])
        rows = g(
            "NonMaxSuppression", boxes, ranked, [5], [0.3] * np.ones(1, "f4"), g.pick(0.5, None)
        )
        kept.append(g("Gather", flat, g("Gather", rows, np.int64(2), axis=1)))
    return g("Concat", *kept, axis=0)


def sizes(g, x):
    """Arithmetic on sizes, as exporters write it, with the results that are negative or odd."""
    axis = g.axis(x)
    size = g("Gather", g("Shape", x), [g.mostly(axis, g.axis(x))])
    for _ in range(g.pick(1, 2, 3)):
        op, other = g.pick("Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"), [g.pick(1, 2, 3, -2)]
        size = g(op, size, other) if op in ("Div", "Mod") else g.either_way(op, size, other)
    if g.chance(0.2):
        half = g(g.pick("Ceil", "Floor"), g("Div", g("Cast", size, to=onnx.TensorProto.FLOAT), 2.0))
        size = g("Cast", half, to=onnx.TensorProto.INT64)
    match g.dice.randrange(5):
        case 0:
            bounds = g.pick(([0], size), (size, [END]), (g("Neg", size), [-1]))
            return g("Slice", x, *bounds, [axis], [g.mostly(1, 2, -1)])
        case 1:
            pads = g("Concat", g("Abs", size), [1], axis=0)
            return g("Pad", x, pads, None, [axis])
        case 2:
            steps = g("Range", np.int64(0), g("Squeeze", size), np.int64(g.pick(1, 1, 2)))
            return g("Gather", x, steps, axis=axis)
        case 3:
            return g("Where", g(g.pick("Less", "Equal"), size, [g.pick(0, 1, 4)]), x, g("Neg", x))
    return g("Add", x, g("Cast", size, to=onnx.TensorProto.FLOAT))


def indexed(g, x):
    axis = g.axis(x)
    match g.dice.randrange(5):
        case 0:
            return g("Trilu", x, np.int64(g.pick(0, 1, -1)), upper=g.pick(0, 1))
        case 1:
            row = g("Neg", g("Slice", x, [0], [1], [0]))
            return g("ScatterND", x, np.array([[g.pick(0, -1)]]), row)
        case 2:
            letters = "abcdef"[: x.rank]
            result = "".join(g.dice.sample(letters.replace(letters[axis], "z"), x.rank))
            weights = g.matrix(x.shape[axis], 6, fan_in=x.shape[axis])
            return g("Einsum", x, weights, equation=f"{letters},{letters[axis]}z->{result}")
        case 3:
            need(x.rank == 4)
            grid = g.normal(x.shape[0], 3, 5, 2, deviation=0.7)
            padding = g.pick("zeros", "border", "reflection")
            return g("GridSample", x, grid, padding_mode=padding, align_corners=g.pick(0, 1))
    return g("Sub", x, g("MatMul", g("Softmax", g("MatMul", x, g("Transpose", x))), x))


MOTIFS = (
    *(convolution, convolution, transposed_convolution, mobile_block, padded_window, pool, resize),
    *(activation, affine, combine, transpose, transpose, view, move, move, nothing, reduce),
    *(normalize, normalize, dense, attention, recurrent, control, choose),
    *(sizes, sizes, indexed),
)


def random_model(seed):
    """A model and samples for it. The second, if any, has other sizes and may not fit."""
    g = Builder(seed)
    spatial = [g.pick(1, 4, 5, 8, 13) for _ in range(g.pick(0, 1, 1, 2, 2, 2, 2, 2, 3))]
    shape = [g.pick(1, 1, 2, 3), g.pick(1, 3, 4, 8, 16, 20), *spatial]
    x = source = g.value(g.normal(*shape))
    g.floats.append(x)
    applied = 0
    while applied < 5:
        nodes, floats = len(g.nodes), len(g.floats)
        try:
            y = g.pick(*MOTIFS)(g, g.mostly(x, g.pick(*g.floats)))
            need(y.rank and y.data.size)
            x, applied = y, applied + 1
        except MisfitError:
            del g.nodes[nodes:], g.floats[floats:]

    open_axes = g.pick([], [0], [0], [0, *range(2, len(shape))], range(len(shape)))
    declared = [f"size{axis}" if axis in open_axes else n for axis, n in enumerate(shape)]
    outputs = dict.fromkeys([x, *g.dice.choices(g.floats, k=g.pick(0, 0, 1, 3))])
    ports = [y.info(None) for y in outputs]
    model = model_of(g.nodes, [source.info(declared)], ports, g.weights)
    other = [
        n + g.pick(1, 3) if axis in open_axes and axis != 1 else n for axis, n in enumerate(shape)
    ]
    arrays = [source.data, g.normal(*other)][: 1 + (other != shape)]
    return model, [{source.name: array} for array in arrays]

"""Models built with TensorFlow, against TensorFlow itself. Skipped where it is not installed."""

import collections
import os

import numpy as np
import onnx
import pytest

import burnish
from manual import Reader

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
tf = pytest.importorskip("tensorflow", reason="TensorFlow is not installed")
keras = pytest.importorskip("keras")
v1 = tf.compat.v1
raw = tf.raw_ops

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype("f4")


def assert_close(got, want):
    want = np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind != "f":
        np.testing.assert_array_equal(got, want)
    else:
        assert np.linalg.norm(got - want) <= 1e-4 * np.linalg.norm(want)


def exported_operators(source, folder, **options):
    """The top-level operators of the simplified graph."""
    burnish.convert(source, progress=False, **options).export(folder / "model.onnx")
    return collections.Counter(node.op_type for node in onnx.load(folder / "model.onnx").graph.node)


def check_graph(build, *samples, open_axes=0):
    """Builds a TF1 graph on placeholders like the first sample, and compares on every sample."""
    with tf.Graph().as_default() as graph:
        v1.disable_control_flow_v2()
        try:
            inputs = [
                v1.placeholder(
                    a.dtype, [None if i < open_axes else n for i, n in enumerate(a.shape)]
                )
                for a in samples[0]
            ]
            outputs = [tf.identity(y) for y in tf.nest.flatten(build(*inputs))]
        finally:
            v1.enable_control_flow_v2()
    names = {"inputs": [x.name for x in inputs], "outputs": [y.name for y in outputs]}
    model = burnish.convert(graph.as_graph_def(), progress=False, **names)
    with v1.Session(graph=graph) as session:
        for sample in samples:
            feed = dict(zip(names["inputs"], sample, strict=True))
            for got, want in zip(model.run(feed).values(), session.run(outputs, feed), strict=True):
                assert_close(got, want)
    return graph.as_graph_def(), names


def check_function(function, folder, *samples, open_axes=0):
    """The same for a tf.function, through a SavedModel."""
    specs = [
        tf.TensorSpec(
            [None if i < open_axes else n for i, n in enumerate(a.shape)], a.dtype, f"x{k}"
        )
        for k, a in enumerate(samples[0])
    ]
    module = tf.Module()
    module.f = tf.function(lambda *xs: tf.nest.flatten(function(*xs)), input_signature=specs)
    tf.saved_model.save(module, str(folder), signatures=module.f)
    model = burnish.convert(folder, progress=False)
    for sample in samples:
        got = model.run({f"x{k}": a for k, a in enumerate(sample)})
        for k, want in enumerate(module.f(*sample)):
            assert_close(got[f"output_{k}"], want)


IMAGE = normal(2, 9, 11, 4)
IDS = np.array([[2, 0, 1], [3, 3, 0]], "i4")
BOXES = np.array(
    [[0, 0, 1, 1], [0.1, 0.3, 0.9, 0.7], [-0.2, 0.5, 0.6, 1.3], [0.8, 1, 0.2, 0]], "f4"
)
PADDED = {
    "paddings": [[0, 0], [2, 1], [0, 3], [0, 0]],
    "filter": normal(3, 2, 4, 5),
    "padding": "SAME",
}
POOL = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}


def resized(op, size, mode):
    return lambda x: op(images=x, size=size, **({mode: True} if mode else {}))


def as_ints(x):
    return tf.cast(x * 7, tf.int32)


# Each takes IMAGE.
OPERATORS = {
    "slices": lambda x: [
        x[1, ..., None, ::-1],
        x[None, :, -1, 7:2:-2],
        x[..., 2, None, 1],
        x[:, None, 3:, ..., None],
        x[-1, -2, -3, -4],
        x[:, tf.shape(x)[1] - 2 :, 5:5],
        tf.slice(x, [0, 2, 1, 0], [-1, 3, -1, 2]),
    ],
    "splits": lambda x: [
        tf.split(x, [2, -1, 3], 1),
        tf.split(x, 2, -1),
        tf.split(tf.shape(x), [1, 3]),
        tf.unstack(x, 4, 3),
        tf.stack([x, -x], -2),
    ],
    "pads": lambda x: [
        *(tf.pad(x, [[0, 0], [2, 1], [0, 3], [1, 0]], m) for m in ("REFLECT", "SYMMETRIC")),
        tf.pad(x, [[0, 0], [0, 20 - tf.shape(x)[1]], [1, 0], [0, 0]], constant_values=2),
    ],
    "blocks": lambda x: [
        tf.space_to_batch(x, [2, 3], [[1, 0], [0, 1]]),
        tf.batch_to_space(x, [2], [[1, 2]]),
        tf.nn.depth_to_space(x, 2),
        tf.nn.space_to_depth(x[:, :8, :10], 2),
        tf.image.extract_patches(x, [1, 3, 2, 1], [1, 2, 3, 1], [1, 2, 1, 1], "SAME"),
    ],
    "integers": lambda x: [
        f(as_ints(x), d)
        for f in (tf.math.floordiv, tf.math.floormod, tf.truncatediv)
        for d in (3, -3)
    ],
    "floats": lambda x: [
        x // -0.3,
        x % -0.3,
        tf.atan2(tf.round(x), tf.round(x[::-1])),
        tf.math.divide_no_nan(x, tf.round(x)),
        tf.math.xlogy(tf.nn.relu(x), tf.nn.relu(x)),
        tf.math.erfc(x),
        tf.nn.gelu(x),
        tf.nn.selu(x),
        tf.nn.l2_loss(x),
        tf.math.reduce_euclidean_norm(x, 1),
        tf.reduce_sum(x, []),
        tf.einsum("bhwc,bhvc->bwv", x, x),
        tf.linspace(x[0, 0, 0, 0], 3.0, 5),
    ],
    "gathers": lambda x: [
        *(tf.gather(x, IDS, axis=axis, batch_dims=1) for axis in (1, 2, -1)),
        tf.gather_nd(x, IDS[:, 1:] % 2),
        tf.one_hot(as_ints(x), 5, axis=1),
        tf.roll(x, [2, -13], [1, 2]),
        tf.reverse_sequence(x, [3, 11], seq_axis=2),
        tf.linalg.band_part(x, 1, -1),
        tf.linalg.diag(x),
        tf.searchsorted(tf.sort(x), x * 2, side="right"),
        tf.argsort(x, 1),
    ],
    "scatters": lambda x: [
        tf.tensor_scatter_nd_sub(x, [[1, 2], [0, 8], [1, 2]], x[0, :3]),
        tf.math.unsorted_segment_max(x[0, :4], [2, -1, 0, 2], 3)[::2],
        tf.math.segment_mean(x[0, :4], [0, 0, 2, 2]),
        tf.math.segment_min(x[0, :4], [0, 0, 2, 2]),
        raw.SparseToDense(
            sparse_indices=[1, 4], output_shape=[6], sparse_values=x[0, 0, 0, :2], default_value=7
        ),
        tf.dynamic_partition(x, as_ints(x[..., 0]) % 3, 3),
        tf.unique_with_counts(tf.reshape(as_ints(x), [-1])),
    ],
    "unsorted_top_k": lambda x: [
        tf.nn.top_k(tf.reshape(x, [2, -1]), k, False) for k in (1, 6, 37, 396)
    ],
    "convolutions": lambda x: [
        tf.nn.conv2d(x, normal(3, 2, 4, 5), 2, "SAME"),
        tf.nn.conv2d(x, normal(3, 3, 4, 5), 1, [[0, 0], [1, 2], [0, 3], [0, 0]], dilations=2),
        tf.nn.conv2d(x, normal(3, 3, 2, 6), 1, "VALID"),
        tf.nn.depthwise_conv2d(x, normal(3, 2, 4, 2), [1, 2, 2, 1], "SAME"),
        tf.nn.conv2d_transpose(x, normal(3, 3, 5, 4), [2, 17, 22, 5], 2, "SAME"),
        tf.nn.conv2d_transpose(x, normal(1, 2, 5, 4), [2, 27, 33, 5], 3, "SAME"),
        tf.nn.conv2d_transpose(x, normal(3, 3, 5, 4), [2, 20, 23, 5], 2, "VALID"),
    ],
    "pools": lambda x: [
        tf.nn.avg_pool(x, 3, 2, "SAME"),
        tf.nn.max_pool(x, [2, 4], 3, "SAME"),
        tf.nn.max_pool_with_argmax(x, 3, 2, "SAME", include_batch_in_index=True),
        v1.nn.fused_batch_norm(x, normal(4), normal(4, seed=1)),
        tf.nn.pool(x, [2, 2], "MAX", dilations=[2, 3]),
    ],
    "fake_quantization": lambda x: [
        tf.quantization.fake_quant_with_min_max_args(x, -1.3, 2),
        tf.quantization.fake_quant_with_min_max_args(x, 0.2, 2, 4, True),
        tf.quantization.fake_quant_with_min_max_vars(x, tf.reduce_min(x), 1.0, 12),
        tf.quantization.fake_quant_with_min_max_vars(x, 0.0, 0.0),
        tf.quantization.fake_quant_with_min_max_vars_per_channel(
            x, [-1, -2, 0, -3], [1, 1, 2, 0], 8, True
        ),
        *(
            tf.quantization.dequantize(tf.constant(np.arange(256), tf.quint8), -1.1, 2.3, mode)
            for mode in ("MIN_FIRST", "MIN_COMBINED")
        ),
    ],
    # TensorFlow's kernel is right only for the first image of a batch.
    "fused_pads": lambda x: [
        raw.FusedPadConv2D(input=x[:1], mode="REFLECT", strides=[1, 2, 1, 1], **PADDED),
        *(
            raw.FusedResizeAndPadConv2D(
                input=x[:1],
                size=[14, 7],
                mode="SYMMETRIC",
                strides=[1] * 4,
                resize_align_corners=aligns,
                **PADDED,
            )
            for aligns in (False, True)
        ),
    ],
    "decoders": lambda x: [
        *(
            raw.MaxPoolGrad(orig_input=y, orig_output=pooled, grad=pooled + 1, **POOL)
            for y in (x, tf.round(x))
            for pooled in [raw.MaxPool(input=y, **POOL)]
        ),
        tf.nn.depthwise_conv2d_backprop_input(
            [2, 18, 21, 2], normal(3, 4, 2, 2), x, [1, 2, 2, 1], "SAME"
        ),
        tf.nn.max_pool(x, [1, 1, 1, 2], [1, 1, 1, 2], "VALID"),
    ],
    "symmetric_quantization": lambda x: [
        tf.quantization.quantize_and_dequantize_v2(x, -1.0, 2.0, range_given=True),
        tf.quantization.quantize_and_dequantize_v2(x, -2.0, 1.0, True, 4, True, narrow_range=True),
        raw.QuantizeAndDequantizeV2(input=x, input_min=0, input_max=0),
        raw.QuantizeAndDequantizeV3(
            input=x, input_min=0, input_max=2, num_bits=8, signed_input=False
        ),
        raw.QuantizeAndDequantizeV3(input=x, input_min=-1, input_max=1, num_bits=6),
        raw.QuantizeAndDequantizeV4(input=x, input_min=[0] * 4, input_max=[0] * 4, axis=3),
    ],
    "losses": lambda x: [
        tf.nn.softmax_cross_entropy_with_logits(tf.sigmoid(x), x),
        tf.nn.sparse_softmax_cross_entropy_with_logits(as_ints(x[..., 0]) % 4, x),
        tf.math.in_top_k(as_ints(x[0, 0, :, 0]) % 4, tf.round(x[1, 1]), 2),
    ],
    "matrices": lambda x: [
        *(tf.linalg.diag_part(y) for y in (x, x[:, :, :2])),
        *(tf.linalg.set_diag(y, -tf.linalg.diag_part(y)) for y in (x, x[:, :, :2])),
        raw.BatchMatMulV3(x=x, y=x, Tout=tf.float32, adj_x=True),
    ],
    "early_forms": lambda x: [
        raw.Reverse(tensor=x, dims=[False, True, False, True]),
        tuple(raw.ListDiff(x=tf.reshape(as_ints(x), [-1]), y=[0, 3, -1])),
        tf.transpose(x, tf.concat([[2], raw.ListDiff(x=tf.range(tf.rank(x)), y=[2])[0]], 0)),
    ],
    "resizes": lambda x: [
        resized(op, size, mode)(x)
        for op in (raw.ResizeBilinear, raw.ResizeNearestNeighbor, raw.ResizeBicubic, raw.ResizeArea)
        for size in ([18, 33], [4, 1], [41, 7])
        for mode in ("", "align_corners", "half_pixel_centers")
        if op is not raw.ResizeArea or mode != "half_pixel_centers"
    ],
    "crops": lambda x: [
        tf.image.crop_and_resize(x, BOXES[:count], [0, 1, 1, 0][:count], size, method, outside)
        for count, size in ((4, [7, 14]), (4, [1, 3]))
        for method, outside in (("bilinear", 0), ("bilinear", 3), ("nearest", 0))
    ],
}


@pytest.mark.parametrize("open_axes", [0, 3])
@pytest.mark.parametrize("name", OPERATORS)
def test_operators(name, open_axes):
    check_graph(OPERATORS[name], [IMAGE], open_axes=open_axes)


def random_boxes(*shape):
    corners = np.random.default_rng(0).random((*shape, 2), "f4")
    return np.concatenate([corners, corners + 0.2 + normal(*shape, 2) * 0.05], -1)


def test_suppression():
    def build(boxes, scores):
        return [
            raw.NonMaxSuppressionV2(
                boxes=boxes, scores=scores, max_output_size=50, iou_threshold=0.3
            ),
            tf.image.non_max_suppression(boxes, scores, 10, 0.1, 0.5),
            raw.NonMaxSuppressionV4(
                boxes=boxes,
                scores=scores,
                max_output_size=70,
                iou_threshold=0.2,
                score_threshold=0.0,
                pad_to_max_output_size=True,
            ),
            tf.image.non_max_suppression_with_scores(boxes, scores, 20, 0.4),
            tf.image.crop_and_resize(IMAGE, boxes[:, :], tf.zeros_like(scores, tf.int32), [3, 3]),
        ]

    samples = [[random_boxes(count), normal(count)] for count in (80, 1, 0)]
    check_graph(build, *samples, open_axes=1)


@pytest.mark.parametrize("boxes_per_anchor", [1, 3])
def test_combined_suppression(boxes_per_anchor):
    def build(*inputs):
        return [
            tuple(tf.image.combined_non_max_suppression(*inputs, 8, total, 0.3, 0.1, pad, not pad))
            for total, pad in ((10, False), (99, False), (99, True))
        ]

    check_graph(build, [random_boxes(2, 30, boxes_per_anchor), normal(2, 30, 3)], open_axes=2)


def test_audio_front_ends():
    def build(sound):
        squares = raw.AudioSpectrogram(
            input=sound, window_size=200, stride=77, magnitude_squared=True
        )
        spectra = tf.signal.stft(sound[:, 0], 100, 30)
        return [
            raw.AudioSpectrogram(input=sound, window_size=64, stride=64),
            raw.Mfcc(spectrogram=squares, sample_rate=11025, filterbank_channel_count=20),
            [part(spectra) for part in (tf.abs, tf.math.real, tf.math.imag)],
        ]

    check_graph(build, [normal(900, 2)], [normal(200, 2)], open_axes=1)


def mapped_choices(x):
    """Shaped like the Object Detection API: loops that hold conds, which hold loops and checks."""

    def one(row):
        kept = tf.boolean_mask(row, row > 0)
        count = tf.shape(kept)[0]
        with tf.control_dependencies([v1.assert_less_equal(count, 99)]):
            fitted = tf.cond(
                count > 3,
                lambda: tf.map_fn(lambda v: tf.cond(v > 1, lambda: v * 2, lambda: -v), kept[:3]),
                lambda: tf.pad(kept, [[0, 3 - count]]),
            )
        return fitted, count

    return tf.map_fn(one, x, fn_output_signature=(tf.float32, tf.int32))


def growing_values(x):
    def step(i, seen, items):
        return i + 1, tf.concat([seen, x[i : i + 1] * 2], 0), items.write(i, seen[:, 0])

    _, seen, items = tf.while_loop(
        lambda i, seen, _: (i < tf.shape(x)[0]) & (tf.reduce_max(seen) < 3),
        step,
        [
            0,
            x[:1] * 0,
            tf.TensorArray(tf.float32, 0, True, infer_shape=False, element_shape=[None]),
        ],
        [tf.TensorShape([]), tf.TensorShape([None, None]), tf.TensorShape(None)],
    )
    return seen, items.concat()


def rereading(x):
    def step(i, items):
        return i + 1, items.write(i, items.read(i - 1) @ normal(2, 2) + x[i, :2])

    items = tf.TensorArray(tf.float32, tf.shape(x)[0], clear_after_read=False).write(0, x[:1, :2])
    return tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, [1, items])[1].stack()


def chained_choices(x):
    test = x[0, 0] > 0
    first, second = tf.cond(test, lambda: (x + 1, x * 2), lambda: (x - 1, x))
    third = tf.cond(
        test, lambda: tf.cond(test, lambda: first * 3, lambda: x), lambda: second * first
    )
    index = tf.cast(tf.abs(x[0, 1]) * 3, tf.int32)
    return third, tf.switch_case(index, [lambda: x, lambda: x * x, lambda: -x])


def scans(x):
    return tf.scan(lambda a, b: a * 0.5 + b, x, reverse=True), tf.foldl(tf.maximum, x)


CONTROL_FLOW = [mapped_choices, growing_values, rereading, chained_choices, scans]
ROWS = [[normal(rows, 7, seed=seed)] for seed, rows in enumerate([5, 1, 9, 3, 4])]


@pytest.mark.parametrize("build", CONTROL_FLOW)
def test_frames(build):
    check_graph(build, *ROWS, open_axes=2)


@pytest.mark.parametrize("build", CONTROL_FLOW)
def test_functional_control_flow(build, tmp_path):
    check_function(build, tmp_path, *ROWS, open_axes=2)


@pytest.mark.parametrize("open_axes", [0, 3])
def test_atrous_convolutions_become_dilated(open_axes, tmp_path):
    def build(x):
        x = tf.nn.relu(tf.nn.atrous_conv2d(x, normal(3, 3, 4, 4), 2, "SAME"))
        x = v1.nn.convolution(x, normal(3, 2, 4, 4), "VALID", dilation_rate=[2, 3])
        x = tf.nn.separable_conv2d(
            x, normal(3, 3, 4, 1), normal(1, 1, 4, 5), [1] * 4, "SAME", dilations=[4, 4]
        )
        return v1.nn.convolution(x[:, 0], normal(3, 5, 2), "SAME", dilation_rate=[3])

    graph, names = check_graph(build, [IMAGE], open_axes=open_axes)
    assert sum(node.op == "SpaceToBatchND" for node in graph.node) == 4
    operators = exported_operators(graph, tmp_path, **names)
    assert operators["Conv"] == 5 and operators["Pad"] == operators["Mod"] == 0


def test_a_dynamic_rnn_with_lengths_is_fused(tmp_path):
    """The steps of tf.nn.dynamic_rnn over two LSTMCells, which Keras 3 no longer has."""

    def cell(x, c, h, seed):
        weights = normal(x.shape[1] + 5, 20, seed=seed) * 0.3
        i, j, f, o = tf.split(tf.nn.bias_add(tf.concat([x, h], 1) @ weights, normal(20)), 4, 1)
        c = tf.sigmoid(f + 1) * c + tf.sigmoid(i) * tf.tanh(j)
        return c, tf.sigmoid(o) * tf.tanh(c)

    def build(x, lengths, start):
        steps = tf.shape(x)[1]
        rows = tf.TensorArray(tf.float32, steps).unstack(tf.transpose(x, [1, 0, 2]))
        zeros = tf.zeros([tf.shape(x)[0], 5])

        def step(time, items, *old):
            row = tf.ensure_shape(rows.read(time), [None, 3])
            first = cell(row, *old[:2], seed=1)
            new = [*first, *cell(first[1], *old[2:], seed=2)]
            ended = time >= lengths
            items = items.write(time, v1.where(ended, zeros, new[-1]))
            return time + 1, items, *(v1.where(ended, a, b) for a, b in zip(old, new, strict=True))

        limit = tf.minimum(steps, tf.maximum(1, tf.reduce_max(lengths)))
        start = tf.ensure_shape(start, [None, 5])
        initial = (0, tf.TensorArray(tf.float32, steps), start, zeros, zeros, start)
        _, items, *states = tf.while_loop(lambda time, *_: time < limit, step, initial)
        return items.stack(), states

    samples = [[normal(3, 6, 3), np.array(n, "i4"), normal(3, 5)] for n in ([6, 0, 2], [1, 4, 3])]
    graph, names = check_graph(build, *samples, open_axes=1)
    operators = exported_operators(graph, tmp_path, **names)
    assert operators["LSTM"] == 2 and operators["Loop"] == 0


def check_keras(model, folder, *samples):
    model(samples[0])
    model.export(str(folder / "saved"), verbose=False)
    optimized, _, _ = burnish.optimize(
        folder / "saved", test_data=samples[0], budget=0, progress=False
    )
    for sample in samples:
        assert_close(optimized(sample), model(sample, training=False))
    return exported_operators(folder / "saved", folder)


@pytest.mark.parametrize("name", ["ResNet50", "MobileNetV2"])
def test_keras_applications(name, tmp_path):
    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, name)(weights=None, classifier_activation=None)
    # With the statistics of real activations, every layer shows in the result.
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.gamma.assign(layer.gamma * 0.5)
            layer.beta.assign(normal(*layer.beta.shape) * 0.1 + 0.5)
    model(normal(4, 224, 224, 3), training=True)
    operators = check_keras(model, tmp_path, normal(1, 224, 224, 3), normal(2, 224, 224, 3))
    assert operators["Transpose"] == 1, "only the image is transposed"
    assert operators["Pad"] == operators["Mul"] == 0


def recurrent_layers(kind, **options):
    layer = getattr(keras.layers, kind)
    options["bias_initializer"] = "random_normal"
    return [
        keras.layers.Bidirectional(layer(24, return_sequences=True, **options)),
        keras.layers.Bidirectional(layer(16, **options)),
    ]


@pytest.mark.parametrize(
    ("kind", "options", "fused"),
    [
        ("LSTM", {}, "LSTM"),
        ("GRU", {}, "GRU"),
        ("GRU", {"reset_after": False}, "GRU"),
        ("SimpleRNN", {}, "RNN"),
        ("LSTM", {"activation": "relu"}, None),
    ],
)
def test_keras_recurrent_layers(kind, options, fused, tmp_path):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((None, 8)), *recurrent_layers(kind, **options)])
    operators = check_keras(model, tmp_path, normal(2, 11, 8), normal(3, 1, 8))
    assert (operators[fused], operators["Loop"]) == ((2, 0) if fused else (0, 4))


def test_a_keras_object_with_masks_and_attention():
    keras.utils.set_random_seed(0)
    layers = keras.layers
    ids = keras.Input((6,), dtype="int32")
    x = layers.Embedding(9, 8, mask_zero=True)(ids)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x))
    model = keras.Model(
        ids, layers.Dense(3)(layers.Bidirectional(layers.LSTM(5))(layers.Dropout(0.5)(x)))
    )
    sample = np.array([[3, 1, 8, 0, 0, 0], [2, 2, 4, 5, 6, 7]], "i4")
    assert_close(burnish.convert(model, progress=False)(sample), model(sample))


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_keras_object_does_not_augment(is_nested):
    layers = keras.layers
    x = keras.Input(IMAGE.shape[1:])
    model = keras.Sequential([x, layers.RandomFlip(), layers.RandomZoom(0.1), layers.Dense(3)])
    if is_nested:
        model = keras.Model(x, model(x))
    assert_close(burnish.convert(model, progress=False)(IMAGE), model(IMAGE, training=False))


def test_a_model_that_keeps_state_is_refused_by_name(tmp_path):
    module = tf.Module()
    module.total = tf.Variable(0.0, name="running_total")

    @tf.function(input_signature=[tf.TensorSpec([])])
    def add(x):
        module.total.assign_add(x)
        return x * 2

    tf.saved_model.save(module, str(tmp_path), signatures=add)
    with pytest.raises(burnish.UnsupportedError, match=r"keeps state.*running_total"):
        burnish.convert(tmp_path, progress=False)


class OnePerShard(tf.train.experimental.ShardingCallback):
    description = "one tensor in each shard"

    def __call__(self, tensors):
        return [{one.checkpoint_key: {one.slice_spec: one.tensor}} for one in tensors]


def test_variables_in_several_shards(tmp_path):
    module = tf.Module()
    module.weights = [tf.Variable(normal(4, 4, seed=seed)) for seed in range(5)]
    function = tf.function(
        lambda x: x @ sum(module.weights), input_signature=[tf.TensorSpec([2, 4])]
    )
    options = tf.saved_model.SaveOptions(experimental_sharding_callback=OnePerShard())
    tf.saved_model.save(module, str(tmp_path), signatures=function, options=options)
    assert len(list(tmp_path.glob("variables/*.data-*"))) > 2
    assert_close(burnish.convert(tmp_path, progress=False)(normal(2, 4)), function(normal(2, 4)))


def test_the_manuals_example(monkeypatch):
    model, x = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3)]), normal(2, 4)
    with Reader(monkeypatch, keras_model=model) as reader:
        assert_close(reader.run_all("needs TensorFlow")["model"](x), model(x))

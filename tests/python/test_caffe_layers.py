"""Each of Caffe's layers, alone in a net, against NumPy."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

import burnish
import caffe_layers as ref
from caffe_files import Net
from caffe_layers import channels

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*zero state")

IMAGE = (2, 4, 9, 10)


@dataclass
class Case:
    """`oracle` takes the bottoms and then the blobs. Those are arrays, or shapes of random ones."""

    kind: str
    settings: str
    oracle: object
    blobs: list = field(default_factory=list)
    bottoms: list = field(default_factory=lambda: [IMAGE])


def convolution(kind, settings, blobs, bottoms=(IMAGE,), **geometry):
    run = ref.deconvolve if kind == "Deconvolution" else ref.convolve
    block = f"convolution_param {{ {settings} }}"
    return Case(kind, block, lambda *arrays: run(*arrays, **geometry), blobs, bottoms)


def pooling(settings, *arguments, bottom=IMAGE):
    block = f"pooling_param {{ {settings} }}"
    return Case("Pooling", block, lambda x: ref.pool(x, *arguments), bottoms=[bottom])


def unit(x, axes):
    return x / np.sqrt((x**2).sum(axes, keepdims=True) + 1e-10)


POSITIVE = np.random.default_rng(1).uniform(0.5, 2, IMAGE)
TIES = np.random.default_rng(2).integers(0, 3, IMAGE)
FLAGS = np.array([[0, 0], [1, 1], [1, 0], [1, 1]])
STATISTICS = [(4,), np.array([3.0, 1, 2, 5]), np.array([4.0])]

# fmt: off
CASES = [
    convolution("Convolution", "num_output: 6 kernel_size: 3", [(6, 4, 3, 3), (6,)]),
    convolution("Convolution",
                "num_output: 6 kernel_size: 3 stride: 2 pad: 2 dilation: 2 group: 2",
                [(6, 2, 3, 3), (6,)], stride=2, pad=2, dilation=2, group=2),
    convolution("Convolution",
                "num_output: 2 kernel_h: 1 kernel_w: 3 pad_w: 1 stride_h: 2 stride_w: 1",
                [(2, 4, 1, 3), (2,)], pad=(0, 1), stride=(2, 1)),
    convolution("Convolution", "num_output: 2 kernel_size: [1, 2, 3] pad: 0 pad: 1 pad: 1 hole: 2",
                [(2, 3, 1, 2, 3), (2,)], [(1, 3, 4, 5, 6)], pad=(0, 1, 1), dilation=2),
    convolution("ConvolutionDepthwise", "num_output: 4 kernel_size: 3", [(4, 1, 3, 3), (4,)],
                group=4),
    convolution("DepthwiseConvolution", "num_output: 8 kernel_size: 3 group: 4",
                [(8, 1, 3, 3), (8,)], group=4),
    convolution("Deconvolution", "num_output: 6 kernel_size: 4 stride: 2 pad: 1 group: 2",
                [(4, 3, 4, 4), (6,)], stride=2, pad=1, group=2),
    Case("Convolution", "convolution_param { num_output: 2 kernel_size: 1 bias_term: false }",
         lambda a, b, w: (ref.convolve(a, w), ref.convolve(b, w)), [(2, 4, 1, 1)], [IMAGE, IMAGE]),
    pooling("kernel_size: 3 stride: 2", "MAX", 3, 2),
    pooling("pool: AVE kernel_size: 3 stride: 2", "AVE", 3, 2),
    pooling("pool: 1 kernel_size: 3 stride: 2 pad: 1", "AVE", 3, 2, 1),
    pooling("kernel_size: 2 stride: 2 pad: 1", "MAX", 2, 2, 1),
    pooling("kernel_size: 1 stride: 2", "MAX", 1, 2),
    pooling("pool: AVE kernel_size: 3 stride: 2", "AVE", 3, 2, bottom=(1, 2, 2, 2)),
    pooling("kernel_h: 2 kernel_w: 3 stride_h: 2 stride_w: 1 pad_h: 0 pad_w: 1",
            "MAX", (2, 3), (2, 1), (0, 1)),
    pooling("kernel_size: 3 stride: 2 round_mode: FLOOR", "MAX", 3, 2, 0, math.floor),
    pooling("kernel_size: 3 stride: 2 ceil_mode: false", "MAX", 3, 2, 0, math.floor),
    pooling("global_pooling: true", "MAX", IMAGE[2:]),
    pooling("global_pooling: true pool: AVE", "AVE", IMAGE[2:]),
    Case("SPP", "spp_param { pyramid_height: 3 }", lambda x: ref.pyramid(x, 3)),

    Case("InnerProduct", "inner_product_param { num_output: 5 }",
         lambda x, w, b: x.reshape(2, -1) @ w.T + b, [(5, 360), (5,)]),
    Case("InnerProduct",
         "inner_product_param { num_output: 5 axis: 2 transpose: true bias_term: false }",
         lambda x, w: x.reshape(2, 4, -1) @ w, [(90, 5)]),
    Case("Embed", "embed_param { num_output: 5 input_dim: 3 }",
         lambda x, w, b: w[x.astype(int)] + b, [(3, 5), (5,)], [TIES]),
    Case("Eltwise", "", lambda a, b: a + b, [], [IMAGE] * 2),
    Case("Eltwise", "eltwise_param { coeff: [2, -1, 0.5] }",
         lambda a, b, c: 2 * a - b + c / 2, [], [IMAGE] * 3),
    Case("Eltwise", "eltwise_param { operation: PROD }", lambda a, b: a * b, [], [IMAGE] * 2),
    Case("Eltwise", "eltwise_param { operation: MAX }", np.maximum, [], [IMAGE] * 2),
    Case("Scale", "scale_param { bias_term: true }",
         lambda x, s, b: x * channels(s) + channels(b), [(4,), (4,)]),
    Case("Scale", "scale_param { axis: -2 num_axes: -1 }", lambda x, s: x * s, [(9, 10)]),
    Case("Scale", "scale_param { num_axes: 0 }", lambda x, s: x * s, [()]),
    Case("Scale", "scale_param { axis: 0 }", lambda x, s: x * s[..., None, None], [],
         [IMAGE, (2, 4)]),
    Case("Scale", "scale_param { bias_term: true }",
         lambda x, s, b: x * channels(s) + channels(b), [(4,)], [IMAGE, (4,)]),
    Case("Bias", "", lambda x, b: x + channels(b), [(4,)]),
    Case("Bias", "bias_param { axis: 2 }", lambda x, b: x + b[:, None], [], [IMAGE, (9,)]),
    Case("Axpy", "", lambda a, x, y: a * x + y, [], [(2, 4, 1, 1), IMAGE, IMAGE]),
    Case("Reduction", "", lambda x: x.sum(), [], [POSITIVE]),
    Case("Reduction", "reduction_param { operation: ASUM axis: 1 coeff: 2 }",
         lambda x: 2 * abs(x).sum((1, 2, 3))),
    Case("Reduction", "reduction_param { operation: SUMSQ axis: -1 }", lambda x: (x**2).sum(3)),
    Case("Reduction", "reduction_param { operation: 4 axis: 2 }", lambda x: x.mean((2, 3))),
    Case("ArgMax", "argmax_param { axis: 1 }", lambda x: ref.greatest(x, 1, 1)[0], [], [TIES]),
    Case("ArgMax", "argmax_param { axis: -1 top_k: 3 out_max_val: true }",
         lambda x: ref.greatest(x, 3, 3)[1]),
    Case("ArgMax", "argmax_param { top_k: 3 out_max_val: true }",
         lambda x: ref.greatest(x.reshape(2, -1), 1, 3).swapaxes(0, 1)[..., None], [], [TIES]),
    Case("ArgMax", "", lambda x: x.argmax(1).reshape(3, 1, 1), [], [(3, 7)]),

    Case("ReLU", "", lambda x: x.clip(0)),
    Case("ReLU", "relu_param { negative_slope: 0.1 engine: CUDNN }",
         lambda x: np.maximum(x, x / 10)),
    Case("ReLU6", "", lambda x: x.clip(0, 6), [], [POSITIVE * 8 - 6]),
    Case("PReLU", "", lambda x, a: np.where(x > 0, x, x * channels(a)), [(4,)]),
    Case("PReLU", "", lambda x, a: np.where(x > 0, x, x * a), [(7,)], [(3, 7)]),
    Case("PReLU", "prelu_param { channel_shared: true }",
         lambda x, a: np.where(x > 0, x, x * a), [()]),
    Case("ELU", "elu_param { alpha: 0.5 }", lambda x: np.where(x > 0, x, np.expm1(x) / 2)),
    Case("Sigmoid", "", ref.sigmoid),
    Case("TanH", "", np.tanh),
    Case("AbsVal", "", abs),
    Case("BNLL", "", lambda x: np.logaddexp(0, x), [], [POSITIVE * 200 - 250]),
    Case("Swish", "swish_param { beta: 2 }", lambda x: x * ref.sigmoid(2 * x)),
    Case("Clip", "clip_param { min: -0.5 max: 1 }", lambda x: x.clip(-0.5, 1)),
    Case("Threshold", "threshold_param { threshold: 1 }", lambda x: x > 1, [], [TIES]),
    Case("Power", "power_param { power: 2 scale: 3 shift: -1 }", lambda x: (3 * x - 1) ** 2),
    Case("Power", "power_param { power: -0.3 }", lambda x: x**-0.3, [], [POSITIVE]),
    Case("Exp", "", np.exp),
    Case("Exp", "exp_param { base: 2 scale: 3 shift: 1 }", lambda x: 2 ** (3 * x + 1)),
    Case("Log", "log_param { base: 10 scale: 3 shift: 1 }", lambda x: np.log10(3 * x + 1), [],
         [POSITIVE]),
    Case("Dropout", "dropout_param { dropout_ratio: 0.3 }", lambda x: x),
    Case("Dropout", "dropout_param { dropout_ratio: 0.3 scale_train: false }", lambda x: 0.7 * x),

    Case("BatchNorm", "batch_norm_param { eps: 0.1 }",
         lambda *arrays: ref.batch_norm(*arrays, eps=0.1), STATISTICS),
    Case("BatchNorm", "", lambda x, *_: x / math.sqrt(1e-5), [(4,), (4,), np.zeros(1)], [(3, 4)]),
    Case("BatchNorm", "batch_norm_param { use_global_stats: false }",
         lambda x, *_: ref.standardize(x, (0, 2, 3), inner=1e-5), STATISTICS),
    Case("LRN", "lrn_param { local_size: 3 alpha: 0.7 k: 2 }",
         lambda x: ref.across_channels(x, 3, 0.7, 0.75, 2)),
    Case("LRN", "lrn_param { beta: 0.6 }", lambda x: ref.across_channels(x, 5, 1, 0.6, 1)),
    Case("LRN", "lrn_param { local_size: 3 alpha: 2 k: 9 norm_region: WITHIN_CHANNEL }",
         lambda x: ref.within_channel(x, 3, 2, 0.75)),
    Case("LRN", "lrn_param { beta: 0.6 norm_region: 1 }",
         lambda x: ref.within_channel(x, 5, 1, 0.6)),
    Case("MVN", "mvn_param { eps: 0.1 }", lambda x: ref.standardize(x, (2, 3), outer=0.1)),
    Case("MVN", "mvn_param { across_channels: true normalize_variance: false }",
         lambda x: x - x.mean((1, 2, 3), keepdims=True)),
    Case("Normalize", "", lambda x, s: unit(x, (1, 2, 3)) * s, [()]),
    Case("Normalize", "norm_param { across_spatial: false channel_shared: false }",
         lambda x, s: unit(x, 1) * channels(s), [(4,)]),
    Case("Softmax", "", ref.softmax),
    Case("Softmax", "softmax_param { axis: -2 }", lambda x: ref.softmax(x, 2)),

    Case("Concat", "", lambda *parts: np.concatenate(parts, 1), [], [IMAGE, (2, 1, 9, 10)]),
    Case("Concat", "concat_param { concat_dim: 0 }", lambda *parts: np.concatenate(parts), [],
         [IMAGE, IMAGE]),
    Case("Slice", "", lambda x: tuple(np.split(x, 2, 1))),
    Case("Slice", "slice_param { axis: -1 slice_point: [1, 4] }",
         lambda x: tuple(np.split(x, [1, 4], 3))),
    Case("Slice", "slice_param { slice_dim: 2 }", lambda x: tuple(np.split(x, 3, 2))),
    Case("Split", "", lambda x: (x, x, x)),
    Case("Flatten", "", lambda x: x.reshape(2, -1)),
    Case("Flatten", "flatten_param { axis: 1 end_axis: -2 }", lambda x: x.reshape(2, 36, 10)),
    Case("Reshape", "reshape_param { shape { dim: [0, -1, 5] } }", lambda x: x.reshape(2, -1, 5)),
    Case("Reshape", "reshape_param { shape { dim: [0, 3, 3] } axis: 1 num_axes: 2 }",
         lambda x: x.reshape(2, 4, 3, 3, 10)),
    Case("Reshape", "reshape_param { shape { dim: 1 } axis: -1 }", lambda x: x[..., None]),
    Case("Tile", "tile_param { axis: 2 tiles: 3 }", lambda x: np.tile(x, (3, 1))),
    Case("Crop", "crop_param { offset: 2 }", lambda x, _: x[..., 2:7, 2:8], [],
         [IMAGE, (1, 1, 5, 6)]),
    Case("Crop", "crop_param { axis: 1 offset: [1, 0, 4] }", lambda x, _: x[:, 1:3, :5, 4:], [],
         [IMAGE, (1, 2, 5, 6)]),
    Case("Permute", "permute_param { order: [0, 3] }", lambda x: x.transpose(0, 3, 1, 2)),
    Case("ShuffleChannel", "shuffle_channel_param { group: 2 }",
         lambda x: x[:, [0, 3, 1, 4, 2, 5]], [], [(2, 6, 3, 4)]),
    Case("Upsample", "upsample_param { scale: 3 }", lambda x: x.repeat(3, 2).repeat(3, 3)),
    Case("Interp", "interp_param { zoom_factor: 4 }", lambda x: ref.interpolate(x, 33, 37)),
    Case("Interp", "interp_param { shrink_factor: 2 }", lambda x: ref.interpolate(x, 5, 5)),
    Case("Interp", "interp_param { height: 1 width: 13 }", lambda x: ref.interpolate(x, 1, 13)),
    Case("Interp", "", lambda x, _: ref.interpolate(x, 5, 6), [], [(2, 3, 1, 2), (1, 1, 5, 6)]),
    Case("BatchReindex", "", lambda x, _: x[[1, 1, 0]], [], [IMAGE, np.array([1, 1, 0])]),
    Case("Parameter", "parameter_param { shape { dim: [2, 3] } }", lambda w: w, [(2, 3)], []),

    Case("LSTM", "recurrent_param { num_output: 3 }",
         lambda x, *rest: ref.lstm(x.reshape(4, 2, 6), *rest)[0], [(12, 6), (12,), (12, 3)],
         [(4, 2, 2, 3), FLAGS]),
    Case("LSTM", "recurrent_param { num_output: 3 expose_hidden: true }",
         lambda x, flags, s, h, c, w, b, ws, r: ref.lstm(x, flags, w, b + s @ ws.T, r, h[0], c[0]),
         [(12, 5), (12,), (12, 7), (12, 3)],
         [(4, 2, 5), FLAGS[::-1], (2, 7), (1, 2, 3), (1, 2, 3)]),
    Case("RNN", "recurrent_param { num_output: 3 }", ref.rnn, [(3, 5), (3,), (3, 3), (3, 3), (3,)],
         [(4, 2, 5), FLAGS]),

    Case("PriorBox",
         "prior_box_param { min_size: [8, 20.9] max_size: [18, 30.5] "
         "aspect_ratio: [2, 1, 0.5, 3] }",
         lambda *_: ref.prior_boxes((3, 4), (30, 50), [(8, 18), (20, 30)], [2, 0.5, 3, 1 / 3], 0.1),
         [], [(2, 1, 3, 4), (2, 1, 30, 50)]),
    Case("PriorBox",
         "prior_box_param { min_size: 16 aspect_ratio: 2 flip: false clip: true offset: 0.25 "
         "variance: [0.1, 0.2, 0.3, 0.4] step_h: 8 step_w: 12 img_size: 40 }",
         lambda *_: ref.prior_boxes((3, 4), (40, 40), [(16, None)], [2], [0.1, 0.2, 0.3, 0.4],
                                    (8, 12), 0.25, clip=True),
         [], [(1, 1, 3, 4), (1, 1, 30, 50)]),
]
# fmt: on


def check(case, folder):
    random = np.random.default_rng(0)

    def arrays(items):
        items = (random.normal(size=item) if isinstance(item, tuple) else item for item in items)
        return [np.asarray(item, "f4") for item in items]

    bottoms, blobs = arrays(case.bottoms), arrays(case.blobs)
    wanted = case.oracle(*(array.astype("f8") for array in bottoms + blobs))
    wanted = wanted if isinstance(wanted, tuple) else (wanted,)
    net = Net()
    names = [net.input(f"x{i}", bottom.shape) for i, bottom in enumerate(bottoms)]
    tops = [f"y{i}" for i in range(len(wanted))]
    net.add(case.kind, "layer", names, case.settings, blobs, tops)
    path, weights = net.save(folder)
    outputs = burnish.convert(path, weights=weights, progress=False).run(tuple(bottoms))
    assert list(outputs) == tops
    for got, want in zip(outputs.values(), wanted, strict=True):
        np.testing.assert_allclose(got, np.asarray(want, "f4"), 2e-5, 2e-5, strict=True)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.kind)
def test_layer(case, tmp_path):
    check(case, tmp_path)


@pytest.mark.parametrize("seed", range(24))
def test_detection_output(seed, tmp_path):
    random = np.random.default_rng(seed)

    def pick(*options):
        return options[random.integers(len(options))]

    nms = {"nms_threshold": pick(0.2, 0.45), "top_k": pick(-1, 7, 500)}
    settings = {
        "num_classes": pick(2, 4),
        "share_location": pick(True, False),
        "background_label_id": pick(-1, 0, 1),
        "code_type": ["CORNER", "CENTER_SIZE", "CORNER_SIZE"][seed % 3],
        "variance_encoded_in_target": pick(True, False),
        "keep_top_k": pick(-1, 5, 900),
        "confidence_threshold": pick(0.01, 0.6, 0.99, 2),
    }
    priors = ref.prior_boxes((3, 4), (30, 40), [(10, 20)], [2], [0.1, 0.1, 0.2, 0.2])
    images, count, classes = pick(1, 3), priors.shape[2] // 4, settings["num_classes"]
    sets = 1 if settings["share_location"] else classes
    locations = random.normal(0, 0.3, (images, count * sets * 4))

    def text(fields):
        return " ".join(f"{name}: {value}" for name, value in fields.items())

    block = f"detection_output_param {{ {text(settings)} nms_param {{ {text(nms)} }} }}"
    bottoms = [locations, random.random((images, count * classes)), priors]
    case = Case(
        "DetectionOutput", block, lambda *x: ref.detections(*x, settings | nms), [], bottoms
    )
    check(case, tmp_path)


def test_the_manual_lists_the_layers_that_are_tested():
    page = (Path(__file__).parents[2] / "docs" / "caffe.md").read_text()
    table = page.partition("## Layers")[2].strip().partition("\n\n")[0]
    rows = [line.split("|")[2] for line in table.splitlines() if line.startswith("| ")]
    listed = set(re.findall(r"`(\w+)`", " ".join(rows)))
    assert listed == {case.kind for case in CASES} | {"DetectionOutput", "DummyData", "Silence"}

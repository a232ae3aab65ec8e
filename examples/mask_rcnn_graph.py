"""A stand-in for `mask_rcnn_resnet50_atrous_coco`, of TensorFlow's Object Detection API.

It is a frozen TF1 graph of the same build: an atrous ResNet-50, `map_fn` loops that hold conds and
asserts, NMS for each class, and CropAndResize. Its weights are seeded, so it detects nothing real.
Boxes are (top, left, bottom, right).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

Tensor: TypeAlias = Any

INPUT = "image_tensor"
OUTPUTS = [
    "detection_boxes",
    "detection_scores",
    "detection_classes",
    "num_detections",
    "detection_masks",
]
CHANNEL_MEANS = [123.68, 116.779, 103.939]
STRIDE = 8
ANCHOR_SHAPES = [(scale, ratio) for ratio in (0.5, 1, 2) for scale in (0.25, 0.5, 1, 2)]
CROP_SIZE = 14
MASK_SIZE = 15

v1 = tf.compat.v1


@dataclass(frozen=True)
class Config:
    width: int = 64  # Of the first convolution. All other layers scale with it.
    classes: int = 90
    proposals: int = 100
    detections: int = 100
    short_side: int = 800
    long_side: int = 1365
    anchor_size: int = 256


def sample_image(height: int, width: int, seed: int = 0) -> NDArray[np.float64]:
    """Noisy rectangles, from 0 to 255, so that no two places look alike."""
    random = np.random.default_rng(seed)
    image = np.zeros((1, height, width, 3))
    for _ in range(60):
        top, left = random.integers(height), random.integers(width)
        rows, columns = random.integers(8, height // 2), random.integers(8, width // 2)
        image[0, top : top + rows, left : left + columns] = random.uniform(0, 200, 3)
    return image + random.uniform(0, 55, image.shape)


class Layers:
    """Seeded layers. Each takes its statistics from the first tensor that it sees, which must be an
    eager one: otherwise all boxes would get nearly the same scores."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._weights: dict[str, Any] = {}

    def _constant(self, name: str, make: Callable[[], Any]) -> Tensor:
        if name not in self._weights:
            self._weights[name] = np.asarray(make(), np.float32)
        return tf.identity(tf.constant(self._weights[name], name=name), f"{name}/read")

    def _kernel(self, name: str, *shape: int) -> Tensor:
        return self._constant(f"{name}/weights", lambda: self._random.standard_normal(shape, "f4"))

    def _convolve(self, x: Tensor, w: Tensor, stride: int, rate: int) -> Tensor:
        if stride > 1:
            reach = [w.shape[0] // 2] * 2
            return tf.nn.conv2d(tf.pad(x, [[0, 0], reach, reach, [0, 0]]), w, stride, "VALID")
        if rate == 1:
            return tf.nn.conv2d(x, w, 1, "SAME")
        # TF1 had no dilated kernel for CPUs, and wrapped a plain one in SpaceToBatchND.
        plain = lambda part, _, padding: tf.nn.conv2d(part, w, 1, padding)  # noqa: E731
        return tf.nn.with_space_to_batch(x, [rate] * 2, "SAME", plain, list(w.shape[:2]))

    def normalized(
        self,
        name: str,
        x: Tensor,
        depth: int,
        size: int = 1,
        stride: int = 1,
        rate: int = 1,
        gain: float = 1,
    ) -> Tensor:
        """A convolution and its batch norm."""
        y = self._convolve(x, self._kernel(name, size, size, x.shape[-1], depth), stride, rate)
        makers: dict[str, Callable[[], Any]] = {
            "gamma": lambda: gain * self._random.uniform(0.8, 1.2, depth),
            "beta": lambda: gain * self._random.normal(0.5, 0.2, depth),
            "moving_mean": lambda: np.mean(y, (0, 1, 2)),
            "moving_variance": lambda: np.var(y, (0, 1, 2)),
        }
        norm = [self._constant(f"{name}/BatchNorm/{key}", make) for key, make in makers.items()]
        return v1.nn.fused_batch_norm(y, *norm, 1e-5, is_training=False, name=f"{name}/BatchNorm")[
            0
        ]

    def biased(
        self, name: str, x: Tensor, depth: int, size: int = 1, rate: int = 1, spread: float = 1
    ) -> Tensor:
        """A convolution, or for rows a product, whose results have the deviation `spread`."""
        is_dense = len(x.shape) == 2
        shape = (*(() if is_dense else (size, size)), x.shape[-1], depth)

        def product(w: Tensor) -> Tensor:
            return tf.matmul(x, w) if is_dense else self._convolve(x, w, 1, rate)

        def scaled() -> Any:
            w = self._random.standard_normal(shape, "f4")
            return w * spread / np.reshape(product(w), (-1, depth)).std(0)

        y = product(self._constant(f"{name}/weights", scaled))
        bias = self._constant(f"{name}/biases", lambda: -np.reshape(y, (-1, depth)).mean(0))
        return tf.nn.bias_add(y, bias, name=f"{name}/BiasAdd")

    def block(
        self, name: str, x: Tensor, width: int, units: int, stride: int = 1, rate: int = 1
    ) -> Tensor:
        """Bottlenecks as in TF-Slim, where the last unit of a block has its stride."""
        for index in range(units):
            unit = f"{name}/unit_{index + 1}/bottleneck_v1"
            step = stride if index == units - 1 else 1
            if index == 0:
                shortcut = self.normalized(f"{unit}/shortcut", x, 4 * width)
            else:
                shortcut = x if step == 1 else tf.nn.max_pool2d(x, 1, step, "VALID")
            y = tf.nn.relu(self.normalized(f"{unit}/conv1", x, width))
            y = tf.nn.relu(self.normalized(f"{unit}/conv2", y, width, 3, step, rate))
            x = tf.nn.relu(shortcut + self.normalized(f"{unit}/conv3", y, 4 * width, gain=0.3))
        return x


def resize_to_range(image: Tensor, config: Config) -> Tensor:
    size = tf.cast(tf.shape(image)[:2], tf.float32)

    def resized(height: int, width: int) -> Tensor:
        scale = tf.reduce_min([height, width] / size)
        wanted = tf.cast(tf.round(size * scale), tf.int32)
        return v1.image.resize_bilinear(image[None], wanted, align_corners=True)[0]

    return tf.cond(
        size[0] < size[1],
        lambda: resized(config.short_side, config.long_side),
        lambda: resized(config.long_side, config.short_side),
    )


def grid_anchors(features: Tensor, config: Config) -> Tensor:
    rows, columns = (tf.cast(tf.range(n), tf.float32) for n in tf.unstack(tf.shape(features)[1:3]))
    x, y = tf.meshgrid(columns * STRIDE, rows * STRIDE)
    centers = tf.reshape(tf.stack([y, x], 2), [-1, 1, 2])
    sides = [[scale / ratio**0.5, scale * ratio**0.5] for scale, ratio in ANCHOR_SHAPES]
    reach = tf.constant(sides) * (config.anchor_size / 2)
    return tf.reshape(tf.concat([centers - reach, centers + reach], 2), [-1, 4])


def decode(codes: Tensor, anchors: Tensor) -> Tensor:
    """Both are lists of boxes."""
    top, left, bottom, right = tf.unstack(tf.transpose(anchors))
    ty, tx, th, tw = tf.unstack(tf.transpose(codes))
    height, width = bottom - top, right - left
    y, x = ty / 10 * height + top + height / 2, tx / 10 * width + left + width / 2
    h, w = tf.exp(th / 5) * height, tf.exp(tw / 5) * width
    return tf.transpose(tf.stack([y - h / 2, x - w / 2, y + h / 2, x + w / 2]))


def clip(boxes: Tensor, window: Tensor) -> Tensor:
    sides = zip(tf.split(boxes, 4, 1), tf.unstack(window) * 2, strict=True)
    return tf.concat([tf.maximum(tf.minimum(side, limit), 0.0) for side, limit in sides], 1)


def keep_where(condition: Tensor, *fields: Tensor) -> list[Tensor]:
    places = tf.cast(tf.reshape(tf.where(condition), [-1]), tf.int32)
    return [tf.gather(field, places) for field in fields]


def pad_or_clip(x: Tensor, length: int) -> Tensor:
    def padded() -> Tensor:
        missing = tf.concat([[length - tf.shape(x)[0]], tf.shape(x)[1:]], 0)
        return tf.concat([x, tf.zeros(missing)], 0)

    y = tf.cond(tf.shape(x)[0] > length, lambda: tf.gather(x, tf.range(length)), padded)
    y.set_shape([length, *x.shape[1:]])
    return y


@dataclass(frozen=True)
class Suppression:
    min_score: float
    max_overlap: float
    count: int

    def of_class(self, boxes: Tensor, scores: Tensor, window: Tensor) -> tuple[Tensor, Tensor]:
        boxes, scores = keep_where(scores > self.min_score, boxes, scores)
        boxes = clip(boxes, window)
        top, left, bottom, right = tf.split(boxes, 4, 1)
        boxes, scores = keep_where(
            tf.squeeze((bottom - top) * (right - left), 1) > 0, boxes, scores
        )
        count = tf.minimum(self.count, tf.shape(boxes)[0])
        kept = tf.raw_ops.NonMaxSuppressionV2(
            boxes=boxes, scores=scores, max_output_size=count, iou_threshold=self.max_overlap
        )
        return tf.gather(boxes, kept), tf.gather(scores, kept)

    def of_image(self, boxes: Tensor, scores: Tensor, window: Tensor) -> list[Tensor]:
        """Gives the best boxes, scores and classes, padded, and their number."""
        found = []
        for label, pair in enumerate(
            zip(tf.unstack(boxes, axis=1), tf.unstack(scores, axis=1), strict=True)
        ):
            kept_boxes, kept_scores = self.of_class(pair[0], pair[1], window)
            found.append((kept_boxes, kept_scores, tf.zeros_like(kept_scores) + label))
        fields = [tf.concat(parts, 0) for parts in zip(*found, strict=True)]
        total = tf.shape(fields[0])[0]
        with tf.control_dependencies([tf.Assert(tf.equal(total, tf.size(fields[1])), [total])]):
            order = tf.nn.top_k(fields[1], total).indices
        count = tf.minimum(self.count, total)
        best = tf.gather(order, tf.range(count))
        return [*(pad_or_clip(tf.gather(field, best), self.count) for field in fields), count]

    def of_batch(self, boxes: Tensor, scores: Tensor, window: Tensor) -> Any:
        """Takes [image, box, class, 4] and [image, box, class]. Gives fractions of the window."""
        with v1.name_scope("BatchMultiClassNonMaxSuppression"):
            boxes, *rest = tf.map_fn(
                lambda pair: self.of_image(pair[0], pair[1], window),
                [boxes, scores],
                fn_output_signature=[tf.float32] * 3 + [tf.int32],
            )
        return boxes / tf.tile(window, [2]), *rest


class MaskRcnn:
    def __init__(self, config: Config, layers: Layers) -> None:
        self.config = config
        self.layers = layers

    def __call__(self, images: Tensor) -> list[Tensor]:
        config = self.config
        with v1.name_scope("Preprocessor"):
            x = tf.map_fn(lambda one: resize_to_range(one, config), tf.cast(images, tf.float32))
            x.set_shape([None, None, None, 3])
            x -= CHANNEL_MEANS
        size = tf.shape(x)[1:3]
        with tf.control_dependencies([tf.Assert(tf.reduce_all(size >= 33), ["a small image"])]):
            features = self.features(x)
        window = tf.cast(size, tf.float32)
        proposals = self.propose(features, window)
        boxes, scores, classes, count = self.classify(features, proposals, window)
        masks = self.masks(features, boxes, classes)
        return [boxes, scores, classes + 1, tf.cast(count, tf.float32), masks]

    def features(self, x: Tensor) -> Tensor:
        """At a stride of 8: the second block keeps its size, and the third is dilated instead."""
        layers, width, name = self.layers, self.config.width, "FirstStageFeatureExtractor"
        x = tf.nn.relu(layers.normalized(f"{name}/conv1", x, width, 7, 2))
        x = layers.block(f"{name}/block1", tf.nn.max_pool2d(x, 3, 2, "SAME"), width, 3, stride=2)
        x = layers.block(f"{name}/block2", x, 2 * width, 4)
        return layers.block(f"{name}/block3", x, 4 * width, 6, rate=2)

    def propose(self, features: Tensor, window: Tensor) -> Tensor:
        layers, name, images = self.layers, "FirstStageBoxPredictor", tf.shape(features)[0]
        x = tf.nn.relu6(layers.biased("Conv", features, 8 * self.config.width, 3, rate=2))
        codes = layers.biased(f"{name}/BoxEncodingPredictor", x, 4 * len(ANCHOR_SHAPES))
        logits = layers.biased(f"{name}/ClassPredictor", x, 2 * len(ANCHOR_SHAPES), spread=0.3)
        anchors = tf.tile(clip(grid_anchors(features, self.config), window), [images, 1])
        boxes = tf.reshape(decode(tf.reshape(codes, [-1, 4]), anchors), [images, -1, 1, 4])
        scores = tf.nn.softmax(tf.reshape(logits, [images, -1, 2]))[:, :, 1:]
        suppression = Suppression(0.0, 0.7, self.config.proposals)
        return tf.stop_gradient(suppression.of_batch(boxes, scores, window)[0])

    def box_features(self, features: Tensor, boxes: Tensor) -> Tensor:
        images = tf.reshape(
            tf.tile(tf.range(tf.shape(boxes)[0])[:, None], [1, boxes.shape[1]]), [-1]
        )
        x = tf.image.crop_and_resize(features, tf.reshape(boxes, [-1, 4]), images, [CROP_SIZE] * 2)
        x = tf.nn.max_pool2d(x, 2, 2, "VALID")
        return self.layers.block("SecondStageFeatureExtractor/block4", x, 8 * self.config.width, 3)

    def classify(self, features: Tensor, proposals: Tensor, window: Tensor) -> Any:
        config, name = self.config, "SecondStageBoxPredictor"
        x = tf.reduce_mean(self.box_features(features, proposals), [1, 2])
        codes = self.layers.biased(f"{name}/BoxEncodingPredictor", x, 4 * config.classes)
        logits = self.layers.biased(f"{name}/ClassPredictor", x, config.classes + 1)
        anchors = tf.tile(proposals[:, :, None] * tf.tile(window, [2]), [1, 1, config.classes, 1])
        boxes = decode(tf.reshape(codes, [-1, 4]), tf.reshape(anchors, [-1, 4]))
        shape = [-1, config.proposals, config.classes]
        scores = tf.reshape(tf.nn.softmax(logits)[:, 1:], shape)
        suppression = Suppression(0.0, 0.6, config.detections)
        return suppression.of_batch(tf.reshape(boxes, [*shape, 4]), scores, window)

    def masks(self, features: Tensor, boxes: Tensor, classes: Tensor) -> Tensor:
        config, name = self.config, "SecondStageBoxPredictor_1"
        x = self.box_features(features, boxes)
        x = v1.image.resize_bilinear(x, [MASK_SIZE] * 2, align_corners=True)
        x = tf.nn.relu(self.layers.biased(f"{name}/Conv", x, 4 * config.width, 3))
        x = tf.transpose(self.layers.biased(f"{name}/Conv_1", x, config.classes, 3), [0, 3, 1, 2])
        labels = tf.cast(tf.reshape(classes, [-1]), tf.int32)
        places = tf.range(tf.shape(labels)[0]) * config.classes + labels
        masks = tf.gather(tf.reshape(x, [-1, MASK_SIZE, MASK_SIZE]), places)
        return tf.sigmoid(tf.reshape(masks, [-1, config.detections, MASK_SIZE, MASK_SIZE]))


def build(config: Config | None = None) -> Any:
    """Returns the `tf.GraphDef`."""
    config, layers = config or Config(), Layers()
    small = replace(config, short_side=256, proposals=24, detections=8, anchor_size=96)
    MaskRcnn(small, layers)(sample_image(256, 320, seed=1).astype(np.uint8))

    had_v2 = v1.control_flow_v2_enabled()
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            images = v1.placeholder(tf.uint8, [None, None, None, 3], INPUT)
            for name, output in zip(OUTPUTS, MaskRcnn(config, layers)(images), strict=True):
                tf.identity(output, name)
    finally:
        if had_v2:
            v1.enable_control_flow_v2()
    return graph.as_graph_def()

"""Builds a small residual network with seeded weights, for when no real model is at hand.

python examples/generated_model.py net.onnx
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

IMAGE_SIZE = 96
WIDTHS = (32, 64, 128)
FEATURES = 64


class Builder:
    """Collects nodes and weights. Each method returns the name of the value that it adds."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.random = np.random.default_rng(0)

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def weight(self, values: NDArray[np.float64]) -> str:
        name = f"weight_{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(values.astype(np.float32), name))
        return name

    def filters(self, *shape: int) -> str:
        return self.weight(self.random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape))

    def conv_norm(self, x: str, channels: int, width: int, stride: int = 1) -> str:
        filters = self.filters(width, channels, 3, 3)
        x = self.node("Conv", x, filters, pads=[1] * 4, strides=[stride] * 2)
        scale, variance = map(self.weight, self.random.uniform(0.5, 1.5, (2, width)))
        bias, mean = map(self.weight, self.random.normal(0, 0.1, (2, width)))
        return self.node("BatchNormalization", x, scale, bias, mean, variance)

    def silu(self, x: str) -> str:
        return self.node("Mul", x, self.node("Sigmoid", x))

    def stage(self, x: str, channels: int, width: int) -> str:
        shortcut = self.silu(self.conv_norm(x, channels, width, stride=2))
        x = self.silu(self.conv_norm(shortcut, width, width))
        return self.node("Relu", self.node("Add", self.conv_norm(x, width, width), shortcut))


def write_model(path: Path) -> None:
    """The model maps a batch of images to a feature vector for each."""
    net = Builder()
    x, channels = "image", 3
    for width in WIDTHS:
        x, channels = net.stage(x, channels, width), width
    x = net.node("Flatten", net.node("GlobalAveragePool", x))
    head = net.filters(FEATURES, channels)
    net.nodes.append(helper.make_node("Gemm", [x, head], ["features"], "head", transB=1))

    image_shape: list[int | str] = ["batch", 3, IMAGE_SIZE, IMAGE_SIZE]
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, image_shape)
    features = helper.make_tensor_value_info("features", TensorProto.FLOAT, ["batch", FEATURES])
    graph = helper.make_graph(net.nodes, "generated", [image], [features], net.weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, path)


if __name__ == "__main__":
    write_model(Path(sys.argv[1]))

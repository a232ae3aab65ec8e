"""Writes Caffe models without Caffe or protobuf."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def wire(number, value):
    """One field of a binary message: an integer, a string or bytes."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    payload = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def blob(array, old=False):
    array = np.asarray(array)
    if old:
        sizes = (1,) * (4 - array.ndim) + array.shape
        shape = b"".join(wire(number, size) for number, size in enumerate(sizes, 1))
    else:
        shape = wire(7, wire(1, b"".join(map(varint, array.shape))))
    return shape + wire(5, array.astype("<f4").tobytes())


def caffemodel(layers, old=False):
    """`layers` maps names to lists of arrays. An old file has V1 layers and four-number shapes."""
    layer, name, blobs = (2, 4, 6) if old else (100, 1, 7)
    return wire(1, "net") + b"".join(
        wire(layer, wire(name, key) + b"".join(wire(blobs, blob(array, old)) for array in arrays))
        for key, arrays in layers.items()
    )


@dataclass
class Net:
    """A prototxt and its weights, built a layer at a time."""

    text: str = ""
    blobs: dict = field(default_factory=dict)

    def input(self, name, shape):
        sizes = " ".join(f"dim: {size}" for size in shape)
        return self.add("Input", name, [], f"input_param {{ shape {{ {sizes} }} }}")

    def add(self, kind, name, bottoms, settings="", blobs=(), tops=None):
        """Returns the first top, which is named after the layer unless `tops` are given."""
        bottoms, tops = [bottoms] if isinstance(bottoms, str) else bottoms, tops or [name]
        ports = [f'bottom: "{bottom}"' for bottom in bottoms] + [f'top: "{top}"' for top in tops]
        self.text += f'layer {{ name: "{name}" type: "{kind}" {" ".join(ports)} {settings} }}\n'
        if len(blobs):
            self.blobs[name] = blobs
        return tops[0]

    def save(self, folder, name="net"):
        """Returns the paths of the prototxt and of the weights."""
        model, weights = Path(folder, f"{name}.prototxt"), Path(folder, f"{name}.caffemodel")
        model.write_text(self.text)
        weights.write_bytes(caffemodel(self.blobs))
        return model, weights

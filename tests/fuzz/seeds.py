"""Writes the fuzzers' first inputs: `python tests/fuzz/seeds.py FOLDER`.

Most are the models that the Python tests give to `burnish.convert`, and the offline models that
come of them, so a new operator's test is its seed too. Each target's source describes its input.
"""

import hashlib
import io
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TESTS = Path(__file__).resolve().parents[1] / "python"
sys.path.insert(0, str(TESTS))

import numpy as np  # noqa: E402
import onnx  # noqa: E402
import pytest  # noqa: E402
import tensorflow_seeds  # noqa: E402

import burnish  # noqa: E402
from caffe_files import wire  # noqa: E402
from random_models import random_model  # noqa: E402

# Larger inputs only slow the search.
MOST_BYTES = 24_000
SUITES = [
    "caffe",
    "caffe_layers",
    "control_flow",
    "layers",
    "onnx_import",
    "operators",
    "quantized_operators",
    "tensorflow",
]
SHAPES = [
    "image:float(1*3*224*224)\nids:int64(1*4,1*384)",
    "input_0[0][image]:array.half([1*3*8*8,2*3*9*9])\r\ninput_1(0):long(2x3)\nany:0:bool()",
    "\ufeffany\uff1afloat32\uff08\u30101\u00d72\uff0c3\uff0a4\u3011\uff09",
    "S\nimage:1,3,224,224;ids:1~8,4",
    "B\nimage:-1,3,8,8;ids:-1,4\n1,2,4",
    "I\nimage:1,3,-1,-1\n224,224;448,448",
    "D\nids:-1,-1\n1,128;8,256",
    "O\nconv:0;pool:1",
]


def names_of(names: object) -> list[str]:
    return [names] if isinstance(names, str) else list(names) if isinstance(names, list) else []


def parcel_of(source: object, options: dict[str, Any]) -> tuple[str, bytes] | None:
    """The target that reads `source`, and its input."""
    weights = options.get("weights")
    if isinstance(source, onnx.ModelProto):
        model = source.SerializeToString()
    elif isinstance(source, str | Path) and Path(source).is_file():
        model = Path(source).read_bytes()
    elif isinstance(source, bytes):
        model = source
    else:
        return None
    parcel = wire(1, model)
    if weights and Path(weights).is_file():
        parcel += wire(2, Path(weights).read_bytes())
    for number, key in (3, "inputs"), (4, "outputs"):
        parcel += b"".join(wire(number, name) for name in names_of(options.get(key)))
    if weights or str(source).endswith(".prototxt"):
        return "caffe", parcel
    return "onnx" if model.startswith(b"\x08") else "tensorflow", parcel


def tensor_files() -> Iterator[bytes]:
    base = np.arange(6).reshape(2, 3)
    for code in ["f2", "f4", ">f8", "i1", ">i2", "i4", "i8", "u1", "u4", "u8", "?", "c8", "U2"]:
        for array in base.astype(code), np.asfortranarray(base.astype(code)), np.ones((), code):
            np.lib.format.write_array(file := io.BytesIO(), array, version=(1 + array.ndim // 2, 0))
            yield file.getvalue()
            np.save(file := io.BytesIO(), array)
            yield file.getvalue()
    for save in np.savez, np.savez_compressed:
        save(file := io.BytesIO(), x=base, y=np.zeros(40, "f4"))
        yield file.getvalue()
    for kind in [*range(1, 8), *range(9, 14), 16, 17, 21, 22]:
        array = base.astype(onnx.helper.tensor_dtype_to_np_dtype(kind))
        yield onnx.numpy_helper.from_array(array, "x").SerializeToString()
        yield onnx.helper.make_tensor("x", kind, [2, 3], array).SerializeToString()


def with_external_data(model: onnx.ModelProto) -> bytes:
    weights = b""
    for tensor in model.graph.initializer:
        if tensor.HasField("raw_data"):
            onnx.external_data_helper.set_external_data(
                tensor, "weights", len(weights), len(tensor.raw_data)
            )
            weights += tensor.raw_data
            tensor.ClearField("raw_data")
    return wire(1, model.SerializeToString()) + wire(2, weights)


def main(folder: Path) -> None:
    def keep(target: str, seed: bytes) -> None:
        if len(seed) <= MOST_BYTES:
            (folder / target).mkdir(parents=True, exist_ok=True)
            (folder / target / hashlib.sha1(seed).hexdigest()).write_bytes(seed)

    convert = burnish.convert

    def convert_and_keep(source: Any, *arguments: Any, **options: Any) -> burnish.Model:
        if found := parcel_of(source, options):
            keep(*found)
        model = convert(source, *arguments, **options)
        with tempfile.TemporaryDirectory() as scratch:
            model.save(path := Path(scratch, "model.burnish"))
            keep("offline", path.read_bytes())
        return model

    burnish.convert = convert_and_keep
    burnish.optimize = lambda *_, **__: pytest.skip("tuning takes long, and gives no seed")
    os.environ.pop("BURNISH_CORPUS", None)
    suites = [str(TESTS / f"test_{name}.py") for name in SUITES]
    # A test that fails has given its seeds all the same.
    if pytest.main([*suites, "--quiet", "-m", "not hub and not slow", "-k", "not command"]) > 1:
        sys.exit("the tests that make the seeds cannot run")
    for seed in range(60):
        model = random_model(seed)[0]
        convert_and_keep(model, progress=False)
        if seed < 10:
            keep("onnx", with_external_data(model))
    for parcel in tensorflow_seeds.parcels():
        keep("tensorflow", parcel)
    for file in tensor_files():
        keep("tensors", file)
    for text in SHAPES:
        keep("shapes", text.encode())
    keep("shapes", SHAPES[0].encode("utf-16"))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())

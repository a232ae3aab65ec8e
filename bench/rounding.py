"""Tells whose rounding sets Burnish and ONNX Runtime apart on the Piper voice.

`python -m bench.rounding` evaluates the model in float64 too, and prints how far each engine is
from that, at the output and where the text encoder ends.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

import burnish
from bench.models import MAX_ERROR, Array, load_case

ENCODED = "/enc_p/Mul_2_output_0"
LENGTHS = (5, 9, 15, 21, 28, 33, 39, 45, 51, 55, 59, 63)
SLOWNESSES = (0.8, 1.0, 1.4)


def utterance(sample: dict[str, Array], length: int, slowness: float) -> dict[str, Array]:
    """The start of the sample's phonemes, without noise."""
    return {
        "input": sample["input"][:, :length],
        "input_lengths": np.array([length]),
        "scales": np.array([0, slowness, 0], np.float32),
    }


# ONNX's own forms of these four are too slow, round to float32 or refuse the model's shapes.
def conv(x: Array, w: Array, b: Array | None = None, **settings: Any) -> Array:
    rows, rate, taps = (
        np.pad(x[0], [(0, 0), settings["pads"]]),
        settings["dilations"][0],
        w.shape[2],
    )
    width = rows.shape[1] - rate * (taps - 1)
    product = np.matmul if settings["group"] == 1 else np.multiply  # Or it is depthwise.
    y = sum(product(w[..., k].copy(), rows[:, k * rate :][:, :width]) for k in range(taps))
    return np.asarray(y if b is None else y + b[:, None])[None]


def conv_transpose(x: Array, w: Array, b: Array, **settings: Any) -> Array:
    stride, (left, right), taps = settings["strides"][0], settings["pads"], w.shape[2]
    span = (x.shape[2] - 1) * stride + 1
    y = np.tile(b[:, None], span + taps - 1)
    for k in range(taps):
        y[:, k : k + span : stride] += w[..., k].T.copy() @ x[0]
    return y[None, :, left : y.shape[1] - right]


OPERATORS: dict[str, Any] = {
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "Erf": np.vectorize(math.erf),
    "GatherElements": np.take_along_axis,
}


def in_float64(path: Path) -> ReferenceEvaluator:
    model = onnx.load(path)
    attributes = [attribute for node in model.graph.node for attribute in node.attribute]
    for tensor in [*model.graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            wide = onnx.numpy_helper.to_array(tensor).astype(np.float64)
            tensor.CopyFrom(onnx.numpy_helper.from_array(wide, tensor.name))
    for attribute in attributes:
        if attribute.name in ("to", "dtype") and attribute.i == onnx.TensorProto.FLOAT:
            attribute.i = onnx.TensorProto.DOUBLE

    def operator(name: str) -> type:
        def run(_: OpRun, *inputs: Array, **settings: Any) -> tuple[Array]:
            return (OPERATORS[name](*inputs, **settings),)

        return type(name, (OpRun,), {"_run": run})

    return ReferenceEvaluator(model, new_ops=[operator(name) for name in OPERATORS])


def unoptimized(path: Path) -> Any:
    """ONNX Runtime, with the encoder's result as one more output."""
    model = onnx.load(path)
    model.graph.output.add(name=ENCODED)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def distances(results: Sequence[Array], wanted: Sequence[Array]) -> list[float]:
    pairs = zip(results, wanted, strict=True)
    return [float(np.linalg.norm(got - want) / np.linalg.norm(want)) for got, want in pairs]


def main() -> None:
    case, names = load_case("piper"), [ENCODED, "output"]
    model = burnish.convert(case.path, outputs=names, threads=1, progress=False)
    rival, exact = unoptimized(case.path), in_float64(case.path)

    errors: dict[tuple[int, float], list[list[float]]] = {}
    for length in LENGTHS:
        for slowness in SLOWNESSES:
            inputs = utterance(case.inputs, length, slowness)
            ours, theirs = list(model.run(inputs).values()), rival.run(names, inputs)
            truth: Any = exact.run(names, inputs | {"scales": inputs["scales"].astype("f8")})
            pairs = [(ours, theirs), (ours, truth), (theirs, truth)]
            errors[length, slowness] = [distances(*pair) for pair in pairs]

    titles = ["Burnish from ONNX Runtime", "Burnish from float64", "ONNX Runtime from float64"]
    print("| Distance | Encoder, median | Output, median | Largest | Over 1e-4: length, slowness |")
    print("|---|--:|--:|--:|---|")
    for row, title in enumerate(titles):
        encoded, output = np.array([found[row] for found in errors.values()]).T
        over = "; ".join(f"{n}, {s}" for (n, s), e in errors.items() if e[row][1] > MAX_ERROR)
        figures = f"{np.median(encoded):.1e} | {np.median(output):.1e} | {output.max():.1e}"
        print(f"| {title} | {figures} | {over} |")


if __name__ == "__main__":
    main()

"""Counts a model's floating-point operations from its ONNX file, without Burnish's help.

Only convolutions, matrix products and LSTMs count, by the direct algorithm, at two operations for
each multiply-add. Those inside subgraphs or other operators are left out. A SavedModel has no ONNX
file, so it is counted from the one that Burnish exports.
"""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from math import prod
from pathlib import Path

import onnx
import onnxruntime as ort

import burnish
from bench.models import Case

Shape = list[int]

# Multiply-adds, from the shapes of the first two inputs and of the output.
MULTIPLY_ADDS: dict[str, Callable[[Shape, Shape, Shape], int]] = {
    "Conv": lambda _, weight, output: prod(output) * prod(weight[1:]),
    "ConvTranspose": lambda image, weight, _: prod(image) * prod(weight[1:]),
    "Gemm": lambda left, _, output: prod(left) * output[1],
    # Its outputs are all optional, so the size of the state is taken from the weights.
    "LSTM": lambda x, w, _: prod(x[:2]) * prod(w[:2]) * (w[2] + w[1] // 4),
    "MatMul": lambda left, _, output: prod(output) * left[-1],
}


def count_flops(case: Case) -> int:
    if case.path.is_dir():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            burnish.convert(case.path, bank=folder, progress=False).export(path)
            return count_flops(replace(case, path=path))
    model = onnx.load(case.path, load_external_data=False)
    products = [
        (
            MULTIPLY_ADDS[node.op_type],
            (node.input[0], node.input[1], next(filter(None, node.output))),
        )
        for node in model.graph.node
        if node.op_type in MULTIPLY_ADDS
    ]
    shapes = observe_shapes(model, sorted({name for _, names in products for name in names}), case)
    return 2 * sum(count(*(shapes[name] for name in names)) for count, names in products)


def observe_shapes(model: onnx.ModelProto, values: list[str], case: Case) -> dict[str, Shape]:
    """Adds outputs to the model and runs it, since static inference gives up on many exports."""
    if not values:
        return {}
    probes = [f"shape of {value}" for value in values]
    for value, probe in zip(values, probes, strict=True):
        model.graph.node.append(onnx.helper.make_node("Shape", [value], [probe]))
        model.graph.output.append(onnx.helper.make_empty_tensor_value_info(probe))

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(case.path.parent)
    )
    session = ort.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    shapes = session.run(probes, case.inputs)
    return {value: shape.tolist() for value, shape in zip(values, shapes, strict=True)}

"""The contestants, in fp32 unless told otherwise.

No one setting is a rival's best on every model: fixing MiniLM's shapes, for one, slows ONNX Runtime
down. So each rival comes in a few variants, of which the fastest takes part.

An engine's library is imported only inside its loader, and so only in its own process.
"""

import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from bench.models import Array, Case

BURNISH = "Burnish"
ONNX_RUNTIME = "ONNX Runtime"
OPENVINO = "OpenVINO"

# Of a stream. The other shapes are new to the model.
TUNED_SHAPES = 2

# Runs the model once on the case's inputs, and returns the outputs in the model's order.
Run = Callable[[], list[Array]]


@dataclass(frozen=True)
class Engine:
    name: str
    load: Callable[[Case, int], Run]  # Takes the number of threads. Must survive pickling.
    packages: Path | None = None  # A folder that its process imports from before any other.
    python: Path | None = None  # Its interpreter, if not this one.


def on_samples(case: Case, infer: Callable[[dict[str, Array]], Iterable[Array]]) -> Run:
    samples = case.samples
    return lambda: [output for sample in samples for output in infer(sample)]


def load_burnish(case: Case, threads: int, budget: float | None) -> Run:
    """Optimizes the model and runs the offline file, as a deployment would."""
    import burnish

    with tempfile.TemporaryDirectory() as folder:
        # An empty bank: the user's own would make the untuned model a tuned one.
        start = time.perf_counter()
        optimized, _, report = burnish.optimize(
            case.path,
            test_data=[case.inputs, *case.stream[:TUNED_SHAPES]],
            threads=threads,
            budget=budget,
            bank=Path(folder, "bank"),
            progress=False,
        )
        if budget != 0:
            show_tuning(report.to_dict()["optimizations"], time.perf_counter() - start)
        path = Path(folder, "model.burnish")
        optimized.save(path)
        return load_offline(case, threads, path)


def load_offline(case: Case, threads: int, path: Path) -> Run:
    import burnish

    model = burnish.load(path, threads=threads)
    return on_samples(case, lambda sample: model.run(sample).values())


def show_tuning(steps: list[dict[str, Any]], seconds: float) -> None:
    stages = [step for step in steps if step["name"].startswith("tune_")]
    gains = ", ".join(f"{step['name']} {step['status']} ({step['speedup']})" for step in stages)
    print(f"  Optimized in {seconds:.0f} s: {gains}", file=sys.stderr)


def onnxruntime_options(threads: int) -> Any:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    options.log_severity_level = 3
    return options


def load_onnxruntime(
    case: Case, threads: int, sizes: dict[str, int], small_blocks: bool, teams: int = 1
) -> Run:
    import onnxruntime as ort

    options = onnxruntime_options(max(1, threads // teams))
    if small_blocks:
        options.add_session_config_entry("session.dynamic_block_base", "4")
    for name, size in sizes.items():
        options.add_free_dimension_override_by_name(name, size)
    session = ort.InferenceSession(case.path, options, providers=["CPUExecutionProvider"])
    return on_samples(case, partial(session.run, None))


def onnxruntime_variants(case: Case) -> list[Engine]:
    shapes: dict[str, dict[str, int]] = {"shapes as saved": {}}
    if not case.stream and (fixed := open_dimensions(case)):
        shapes["shapes fixed"] = fixed
    splits = {"default blocks": (False, 1), "dynamic blocks": (True, 1)}
    if case.callers > 1:
        splits["threads shared out"] = (False, case.callers)
    return [
        Engine(
            f"{shape}, {split}",
            partial(load_onnxruntime, sizes=sizes, small_blocks=small, teams=teams),
        )
        for shape, sizes in shapes.items()
        for split, (small, teams) in splits.items()
    ]


def open_dimensions(case: Case) -> dict[str, int]:
    """The sizes that the case's inputs give to the model's named dimensions."""
    import onnx  # Not at the top, since it cannot share a process with TensorFlow's protobuf.

    graph = onnx.load(case.path, load_external_data=False).graph
    return {
        dim.dim_param: size
        for value in graph.input
        if value.name in case.inputs
        for dim, size in zip(
            value.type.tensor_type.shape.dim, case.inputs[value.name].shape, strict=False
        )
        if dim.dim_param
    }


@cache
def openvino_core() -> Any:
    import openvino as ov

    core = ov.Core()
    core.get_versions("CPU")  # Loads the plugin.
    return core


def read_for_openvino(case: Case) -> Any:
    import openvino as ov

    def span(name: str) -> Any:
        shapes = zip(*(sample[name].shape for sample in case.samples), strict=True)
        return ov.PartialShape([ov.Dimension(min(sizes), max(sizes)) for sizes in shapes])

    model = openvino_core().read_model(case.path)
    model.reshape({name: span(name) for name in case.inputs})
    return model


def openvino_settings(
    case: Case, threads: int, partitioner: str = "STATIC", precision: str = "f32"
) -> dict[str, Any]:
    return {
        "INFERENCE_PRECISION_HINT": precision,  # The default is bf16 wherever the CPU has it.
        "PERFORMANCE_HINT": "LATENCY" if case.callers == 1 else "THROUGHPUT",
        "NUM_STREAMS": str(case.callers),
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,  # Or it may take fewer threads than the others.
        "CPU_DENORMALS_OPTIMIZATION": True,
        "TBB_PARTITIONER": partitioner,
    }


def run_openvino(case: Case, compiled: Any) -> Run:
    caller = threading.local()

    def infer(sample: dict[str, Array]) -> Any:
        if not hasattr(caller, "request"):
            caller.request = compiled.create_infer_request()
        # The next sample of a stream would overwrite shared outputs.
        shares = {"share_inputs": True, "share_outputs": not case.stream}
        return caller.request.infer(sample, **shares).values()

    return on_samples(case, infer)


def load_openvino(case: Case, threads: int, partitioner: str, precision: str = "f32") -> Run:
    settings = openvino_settings(case, threads, partitioner, precision)
    return run_openvino(
        case, openvino_core().compile_model(read_for_openvino(case), "CPU", settings)
    )


def openvino_variants() -> list[Engine]:
    return [
        Engine(
            f"{partitioner.lower()} partitioner", partial(load_openvino, partitioner=partitioner)
        )
        for partitioner in ("STATIC", "AUTO")
    ]

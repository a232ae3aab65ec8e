"""Measures what a deployment pays to open a model, and the memory that it holds while serving.

Each reading is from a new process, with the engine's library already imported and the page cache
warm. A rival opens both the ONNX file and the optimized form that it saved itself.
"""

import argparse
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from bench import BenchError
from bench.engines import (
    Run,
    load_offline,
    load_onnxruntime,
    load_openvino,
    on_samples,
    onnxruntime_options,
    openvino_core,
    openvino_settings,
    read_for_openvino,
    run_openvino,
)
from bench.models import STANDARD, Case, load_cases
from bench.scoreboard import markdown_table, milliseconds, ratio

STEADY_RUNS = 3

T = TypeVar("T")


@dataclass(frozen=True)
class Way:
    """One way to open a model."""

    title: str
    load_library: Callable[[], object]
    load: Callable[[Case, int], Run]


@dataclass(frozen=True)
class Reading:
    seconds: float  # Opening and the first run, less a steady run.
    bytes: float  # The most that is resident during steady runs, beyond the imported library.


def save_burnish(case: Case, threads: int, path: Path) -> None:
    import burnish

    settings: dict[str, Any] = {"threads": threads, "bank": path.parent, "progress": False}
    model = burnish.convert(case.path, test_data=[case.inputs], **settings)
    model.save(path)
    model.save(path.with_stem("packed"), keep_packed=True)


def save_onnxruntime(case: Case, threads: int, path: Path) -> None:
    import onnxruntime as ort

    options = onnxruntime_options(threads)
    options.optimized_model_filepath = str(path)
    # Weights in a file of their own are mapped.
    key = "session.optimized_model_external_initializers_file_name"
    options.add_session_config_entry(key, f"{path.name}.data")
    ort.InferenceSession(case.path, options, providers=["CPUExecutionProvider"])


def load_saved_onnxruntime(case: Case, threads: int, path: Path) -> Run:
    import onnxruntime as ort

    options = onnxruntime_options(threads)
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return on_samples(case, partial(session.run, None))


def save_openvino(case: Case, threads: int, path: Path) -> None:
    import openvino as ov

    ov.save_model(read_for_openvino(case), path, compress_to_fp16=False)
    load_cached_openvino(case, threads, path)


def load_cached_openvino(case: Case, threads: int, path: Path) -> Run:
    settings = openvino_settings(case, threads) | {"CACHE_DIR": str(path.with_name("cache"))}
    return run_openvino(case, openvino_core().compile_model(path, "CPU", settings))


def in_new_process(function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def prepare(case: Case, threads: int, folder: Path) -> list[Way]:
    """Two for each engine, Burnish first: from the plain file, and from its quickest form."""
    ours, ort, openvino = (folder / name for name in ("m.burnish", "m.onnx", "m.xml"))
    for save, path in ((save_burnish, ours), (save_onnxruntime, ort), (save_openvino, openvino)):
        in_new_process(save, case, threads, path)
    burnish, onnxruntime = (partial(import_module, name) for name in ("burnish", "onnxruntime"))
    return [
        Way("Burnish", burnish, partial(load_offline, path=ours)),
        Way("packed", burnish, partial(load_offline, path=ours.with_stem("packed"))),
        Way("ONNX Runtime", onnxruntime, partial(load_onnxruntime, sizes={}, small_blocks=False)),
        Way("saved", onnxruntime, partial(load_saved_onnxruntime, path=ort)),
        Way("OpenVINO", openvino_core, partial(load_openvino, partitioner="STATIC")),
        Way("cached", openvino_core, partial(load_cached_openvino, path=openvino)),
    ]


def resident_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def take_reading(way: Way, case: Case, threads: int) -> Reading:
    way.load_library()
    before = resident_bytes("VmRSS")
    start = time.perf_counter()
    run = way.load(case, threads)
    run()
    opening = time.perf_counter() - start

    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    steady = []
    for _ in range(STEADY_RUNS):
        start = time.perf_counter()
        run()
        steady.append(time.perf_counter() - start)
    return Reading(opening - statistics.median(steady), resident_bytes("VmHWM") - before)


def measure(case: Case, threads: int, rounds: int) -> list[tuple[Way, Reading]]:
    """The median of each way's readings, which are taken in turns."""
    with tempfile.TemporaryDirectory() as folder:
        ways = prepare(case, threads, Path(folder))
        turns = [
            [in_new_process(take_reading, way, case, threads) for way in ways]
            for _ in range(rounds)
        ]
    return [
        (
            way,
            Reading(
                statistics.median(reading.seconds for reading in readings),
                statistics.median(reading.bytes for reading in readings),
            ),
        )
        for way, *readings in zip(ways, *turns, strict=True)
    ]


def table(
    rows: list[tuple[Case, list[tuple[Way, Reading]]]], field: str, spell: Callable[[float], str]
) -> str:
    """Ends in Burnish's shares of what the better rival needs."""
    titles = ["Plain / ONNX", "Packed / ONNX", "Packed / any"]
    cells = [["Model", *(way.title for way, _ in rows[0][1]), *titles]]
    shares = []
    for case, readings in rows:
        plain, packed, *theirs = (getattr(reading, field) for _, reading in readings)
        from_onnx = min(theirs[::2])
        shares.append((plain / from_onnx, packed / from_onnx, packed / min(theirs)))
        cells.append([case.title, *map(spell, [plain, packed, *theirs]), *map(ratio, shares[-1])])
    means = [ratio(statistics.geometric_mean(column)) for column in zip(*shares, strict=True)]
    return markdown_table([*cells, ["Geometric mean", *[""] * len(rows[0][1]), *means]])


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="./dev bench startup", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", default=[STANDARD])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args(arguments)
    try:
        cases = load_cases(options.models)
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    rows = [(case, measure(case, options.threads, options.rounds)) for case in cases]
    print(table(rows, "seconds", milliseconds), end="\n\n")
    print(table(rows, "bytes", lambda count: f"{count / 1e6:.0f} MB"))
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""Races Burnish against other engines: same file, same threads, outputs compared."""

import argparse
import json
import os
import platform
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import distributions, version
from pathlib import Path

import burnish
from bench import BenchError
from bench.chart import draw
from bench.engines import (
    BURNISH,
    ONNX_RUNTIME,
    OPENVINO,
    Engine,
    load_burnish,
    onnxruntime_variants,
    openvino_variants,
)
from bench.environments import packages_of
from bench.flops import count_flops
from bench.levels import LevelBoard, measure_level, rivals_at
from bench.models import (
    KERAS,
    KERAS_TITLES,
    LENGTHS,
    STANDARD,
    TABLES,
    TITLES,
    TORCH,
    TORCH_TITLES,
    VARIED,
    Case,
    load_cases,
)
from bench.pytorch_engine import PYTORCH, burnish_on_module, pytorch_variants
from bench.race import qualify, race
from bench.scoreboard import Row, Scoreboard, milliseconds
from bench.tensorflow_engine import TENSORFLOW, tensorflow_variants
from burnish._core import peak_gflops


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        metavar="MODEL",
        help=f"a table ({', '.join(TABLES)}, {LENGTHS}), one of {', '.join(TITLES)}, a model of "
        "the corpus, or an ONNX file with its inputs beside it in an .npz of the same name or in "
        f"inputs.npz (default: {STANDARD} {VARIED} {KERAS})",
    )
    threads = min(2, len(os.sched_getaffinity(0)))
    add("--threads", type=positive, default=threads, help="for each engine (default: %(default)s)")
    add("--callers", type=positive, default=1, help="threads that run each model at once")
    add("--rounds", type=positive, default=31, help="turns of each engine (default: %(default)s)")
    add("--budget", type=float, metavar="SECONDS", help="of tuning for each model")
    add("--level", choices=["fp16", "int8"], help="race at this precision (default: fp32)")
    add("--alone", action="store_true", help="with --level: race only Burnish's own fp32")
    add("--untuned", action="store_true", help="also race Burnish with no tuning")
    add("--json", type=Path, metavar="FILE", help="also write every measurement here")
    add("--chart", type=Path, metavar="FILE", help="also draw the speed-ups here, as SVG")
    options = parser.parse_args(arguments)
    for file in (options.json, options.chart):
        if file and not file.parent.is_dir():
            parser.error(f"there is no folder {file.parent}")
    if options.alone and not options.level:
        parser.error("--alone races a level against fp32; give --level too")
    if options.level and options.untuned:
        parser.error("--untuned is for fp32; give --budget 0 instead")
    if options.level and any(
        model in (KERAS, TORCH, *KERAS_TITLES, *TORCH_TITLES) for model in options.models
    ):
        parser.error("the Keras and PyTorch models race only in fp32; leave out --level")
    if options.level and (options.callers > 1 or options.chart or LENGTHS in options.models):
        parser.error(f"--callers, --chart and {LENGTHS} are only for fp32; leave out --level")
    options.models = options.models or ([STANDARD] if options.level else [STANDARD, VARIED, KERAS])
    return options


def describe_cpu() -> str:
    """Names the family and model too, since a virtual machine's brand may be just "AMD EPYC"."""
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    info = {key.strip(): value.strip() for key, _, value in lines}
    if "model name" not in info or "cpu family" not in info:
        return platform.machine()
    flags = info.get("flags", "").split()
    vectors = "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else "no AVX2"
    return f"{info['model name']} (family {info['cpu family']}, model {info['model']}, {vectors})"


def rivals_for(case: Case) -> dict[str, list[Engine]]:
    """The variants of each. The first rival's outputs are taken as right."""
    if case.table == KERAS:
        return {TENSORFLOW: tensorflow_variants()}
    rivals = {ONNX_RUNTIME: onnxruntime_variants(case)}
    if case.table == TORCH:
        return {PYTORCH: pytorch_variants(), **rivals}
    if case.table not in (VARIED, TORCH):
        rivals[OPENVINO] = openvino_variants()
    return rivals


def measure_model(case: Case, options: argparse.Namespace) -> Row:
    rivals = rivals_for(case)
    qualified = qualify(case, rivals, options.threads, options.rounds)
    engines = [Engine(BURNISH, partial(load_burnish, budget=options.budget))]
    if case.table == TORCH:
        engines = [burnish_on_module(options.budget)]
    if options.untuned:
        engines.append(Engine("Untuned", partial(load_burnish, budget=0)))
    engines += [replace(variant, name=name) for name, variant in qualified.items()]

    results = race(case, engines, next(iter(rivals)), options.threads, options.rounds)
    chosen = {name: variant.name for name, variant in qualified.items()}
    # Counting loads the model whole, which one of over 2 GB cannot be.
    flops = (
        0
        if case.table == TORCH
        else sum(count_flops(replace(case, inputs=x)) for x in case.samples)
    )
    return Row(case.title, flops, results, chosen, case.table, case.max_error)


def version_in(environment: str, package: str) -> str:
    return next(iter(distributions(name=package, path=[str(packages_of(environment))]))).version


def measure(options: argparse.Namespace) -> Scoreboard:
    cases = [replace(case, callers=options.callers) for case in load_cases(options.models)]
    rows, peak = [], 0.0
    for number, case in enumerate(cases, start=1):
        print(f"[{number}/{len(cases)}] {case.title}", file=sys.stderr)
        row = measure_model(case, options)
        rows.append(row)
        for name, result in row.results.items():
            print(f"  {name:<14}{milliseconds(result.median_seconds):>9}", file=sys.stderr)
        # The best of several readings: one taken in a slow spell would flatter every share.
        peak = max(peak, peak_gflops(options.threads))

    versions = {
        BURNISH: burnish.__version__,
        ONNX_RUNTIME: version("onnxruntime"),
        OPENVINO: version("openvino"),
    }
    if any(case.table == KERAS for case in cases):
        versions[TENSORFLOW] = version_in("tensorflow", "tensorflow-cpu")
    if any(case.table == TORCH for case in cases):
        versions[PYTORCH] = version_in("pytorch", "torch")
    return Scoreboard(
        describe_cpu(), versions, options.threads, options.rounds, options.budget, peak, rows
    )


def measure_at_level(options: argparse.Namespace) -> LevelBoard:
    cases = load_cases(options.models)
    rows = []
    for number, case in enumerate(cases, start=1):
        print(f"[{number}/{len(cases)}] {case.title}", file=sys.stderr)
        rivals = {} if options.alone else rivals_at(options.level)
        timing = options.threads, options.rounds, options.budget
        rows.append(measure_level(case, options.level, rivals, *timing))
    return LevelBoard(describe_cpu(), options.level, options.threads, options.rounds, rows)


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(arguments)
    try:
        scoreboard = measure_at_level(options) if options.level else measure(options)
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130

    print(scoreboard.to_markdown())
    if options.json:
        options.json.write_text(json.dumps(scoreboard.to_dict(), indent=2) + "\n")
    if options.chart and isinstance(scoreboard, Scoreboard):
        options.chart.write_text(draw(scoreboard))
    disagreements = scoreboard.disagreements()
    for disagreement in disagreements:
        print(f"error: {disagreement}", file=sys.stderr)
    return 1 if disagreements else 0

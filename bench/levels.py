"""The race at a lower precision: each engine runs the model that its own tools make.

Speed and error come from the same saved model. The error is measured from Burnish's lossless
outputs, which the fp32 race checks against ONNX Runtime's.
"""

import statistics
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import burnish
from bench import quantizers
from bench.engines import (
    BURNISH,
    ONNX_RUNTIME,
    OPENVINO,
    Engine,
    Run,
    load_burnish,
    load_offline,
    load_onnxruntime,
    load_openvino,
)
from bench.models import Case
from bench.race import Result, qualify, race
from bench.scoreboard import markdown_table, milliseconds, ratio

LOSSLESS = "lossless"


@dataclass(frozen=True)
class LevelRow:
    title: str
    results: dict[str, Result]  # By engine name.
    variants: dict[str, str]  # The one that each rival ran.
    narrow_share: float  # Of Burnish's multiply-adds.
    budget: float  # For Burnish's error.

    def speedups(self) -> dict[str, float]:
        ours = self.results[BURNISH]
        speedups = {LOSSLESS: ours.speedup_over(self.results[LOSSLESS])}
        if self.variants:
            speedups["the faster"] = min(ours.speedup_over(self.results[r]) for r in self.variants)
        return speedups


def load_made(
    case: Case, threads: int, make: Callable[[Case], Path], load: Callable[[Case, int], Run]
) -> Run:
    return load(replace(case, path=make(case)), threads)


def rivals_at(level: str) -> dict[str, list[Engine]]:
    """Leaves out those that this CPU would run in fp32 anyway."""
    if level == "fp16":
        bf16 = Engine("bf16", partial(load_openvino, partitioner="STATIC", precision="bf16"))
        return {OPENVINO: [bf16]} if quantizers.has_bf16() else {}
    ort = [
        Engine(
            f"{name}, {blocks} blocks",
            partial(
                load_made,
                make=partial(quantizers.by_onnxruntime, static=name == "static"),
                load=partial(load_onnxruntime, sizes={}, small_blocks=blocks == "dynamic"),
            ),
        )
        for name in ("static", "dynamic")
        for blocks in ("default", "dynamic")
    ]
    # What NNCF leaves unquantized may run in bf16.
    precision = "bf16" if quantizers.has_bf16() else "f32"
    openvino = [
        Engine(
            f"{preset} preset",
            partial(
                load_made,
                make=partial(quantizers.by_nncf, transformer=preset == "transformer"),
                load=partial(load_openvino, partitioner="STATIC", precision=precision),
            ),
        )
        for preset in ("default", "transformer")
    ]
    return {ONNX_RUNTIME: ort, OPENVINO: openvino}


def measure_level(
    case: Case,
    level: str,
    rivals: dict[str, list[Engine]],
    threads: int,
    rounds: int,
    budget: float | None,
) -> LevelRow:
    qualified = qualify(case, rivals, threads, rounds)
    with tempfile.TemporaryDirectory() as folder:
        model, _, report = burnish.optimize(
            case.path,
            level,
            test_data=[case.inputs],
            calib_data=quantizers.calibration_samples(case) if level == "int8" else None,
            threads=threads,
            budget=budget,
            bank=Path(folder, "bank"),
            progress=False,
        )
        path = Path(folder, "model.burnish")
        model.save(path)
        engines = [
            Engine(BURNISH, partial(load_offline, path=path)),
            Engine(LOSSLESS, partial(load_burnish, budget=budget)),
            *(Engine(name, variant.load) for name, variant in qualified.items()),
        ]
        results = race(case, engines, LOSSLESS, threads, rounds)
    accuracy = report.to_dict()["accuracy"]
    share = accuracy["precision"]["int8_share" if level == "int8" else "bfloat16_share"]
    variants = {name: variant.name for name, variant in qualified.items()}
    return LevelRow(case.title, results, variants, share, accuracy["budget"])


@dataclass(frozen=True)
class LevelBoard:
    cpu: str
    level: str
    threads: int
    rounds: int
    rows: list[LevelRow]

    def mean_speedups(self) -> dict[str, float]:
        by_row = [row.speedups() for row in self.rows]
        return {name: statistics.geometric_mean(row[name] for row in by_row) for name in by_row[0]}

    def disagreements(self) -> list[str]:
        """Burnish's alone: the rivals promise no budget."""
        return [
            f"{row.title}: the outputs are off by {error:.1e}, where {row.budget:.0e} is allowed"
            for row in self.rows
            if (error := row.results[BURNISH].error) > row.budget
        ]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"mean_speedups": self.mean_speedups()}

    def to_markdown(self) -> str:
        engines = list(self.rows[0].results)
        judged = [name for name in engines if name != LOSSLESS]
        means = self.mean_speedups()
        header = ["Model", *engines, *(f"vs {name}" for name in means), "Narrow work"]
        header += [f"Error, {name}" for name in judged]
        body = [
            [
                row.title,
                *(milliseconds(result.median_seconds) for result in row.results.values()),
                *map(ratio, row.speedups().values()),
                f"{row.narrow_share:.0%}",
                *(f"{row.results[name].error:.2g}" for name in judged),
            ]
            for row in self.rows
        ]
        footer = ["Geometric mean", *[""] * len(engines), *map(ratio, means.values())]
        footer += [""] * (len(header) - len(footer))
        caption = f"{self.cpu}. {self.level}; threads: {self.threads}; rounds: {self.rounds}."
        return f"{markdown_table([header, *body, footer])}\n\n{caption}"

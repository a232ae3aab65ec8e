"""The benchmark's results, as Markdown tables and as JSON."""

import statistics
from dataclasses import asdict, dataclass
from typing import Any

from bench.engines import BURNISH
from bench.models import MAX_ERROR, STANDARD
from bench.race import Result


@dataclass(frozen=True)
class Row:
    title: str
    flops: int
    results: dict[str, Result]  # By engine name.
    variants: dict[str, str]  # The one that each rival ran.
    table: str = STANDARD
    max_error: float = MAX_ERROR

    def speedups(self) -> dict[str, float]:
        """How many times faster Burnish is than each other engine, and than the faster rival."""
        ours = self.results[BURNISH]
        speedups = {
            name: ours.speedup_over(theirs)
            for name, theirs in self.results.items()
            if name != BURNISH
        }
        if len(self.variants) > 1:
            speedups["the faster"] = min(speedups[rival] for rival in self.variants)
        return speedups


@dataclass(frozen=True)
class Scoreboard:
    cpu: str
    versions: dict[str, str]
    threads: int
    rounds: int
    budget: float | None
    peak_gflops: float
    rows: list[Row]

    def share_of_peak(self, row: Row, engine: str) -> float:
        return row.flops / row.results[engine].median_seconds / (self.peak_gflops * 1e9)

    def tables(self) -> dict[str, list[Row]]:
        return {row.table: [r for r in self.rows if r.table == row.table] for row in self.rows}

    def mean_speedups(self, table: str) -> dict[str, float]:
        by_row = [row.speedups() for row in self.tables()[table]]
        return {name: statistics.geometric_mean(row[name] for row in by_row) for name in by_row[0]}

    def disagreements(self) -> list[str]:
        return [
            f"{row.title}: the outputs of {name} are off by {result.error:.1e}, "
            f"where {row.max_error:.0e} is allowed"
            for row in self.rows
            for name, result in row.results.items()
            if result.error > row.max_error
        ]

    def to_dict(self) -> dict[str, Any]:
        document = asdict(self)
        document["mean_speedups"] = self.mean_speedups(self.rows[0].table)
        document["tables"] = {table: self.mean_speedups(table) for table in self.tables()}
        for row, entry in zip(self.rows, document["rows"], strict=True):
            entry["speedups"] = row.speedups()
            for name, result in row.results.items():
                entry["results"][name] |= {
                    "median_seconds": result.median_seconds,
                    "share_of_peak": self.share_of_peak(row, name),
                }
        return document

    def to_markdown(self) -> str:
        return "\n\n".join([*map(self.table_to_markdown, self.tables()), self.caption()])

    def table_to_markdown(self, table: str) -> str:
        rows = self.tables()[table]
        engines = rows[0].results
        means = self.mean_speedups(table)
        header = ["Model", *engines, *(f"vs {name}" for name in means), "Share of peak", "Error"]
        footer = ["Geometric mean", *[""] * len(engines), *map(ratio, means.values()), "", ""]
        return markdown_table([header, *map(self.cells, rows), footer])

    def cells(self, row: Row) -> list[str]:
        return [
            row.title,
            *(milliseconds(result.median_seconds) for result in row.results.values()),
            *map(ratio, row.speedups().values()),
            f"{self.share_of_peak(row, BURNISH):.0%}" if row.flops else "-",
            f"{row.results[BURNISH].error:.0e}",
        ]

    def caption(self) -> str:
        versions = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        budget = "default" if self.budget is None else f"{self.budget:g} s"
        return (
            f"{self.cpu}; FMA peak {self.peak_gflops:.0f} GFLOP/s. {versions}.\n"
            f"fp32; threads: {self.threads}; rounds: {self.rounds}; tuning budget: {budget}. "
            "Above 1x, Burnish is the faster."
        )


def milliseconds(seconds: float) -> str:
    value = seconds * 1e3
    decimals = sum(value < limit for limit in (100, 10, 1))
    return f"{value:.{decimals}f} ms"


def ratio(value: float) -> str:
    return f"{value:.2f}x"


def markdown_table(rows: list[list[str]]) -> str:
    """Pads the cells so that the table also reads well as text: names left, numbers right."""
    name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    rule = ["-" * name_width, *(":".rjust(width, "-") for width in widths)]
    return "\n".join(
        f"| {' | '.join([name.ljust(name_width), *map(str.rjust, numbers, widths)])} |"
        for name, *numbers in [rows[0], rule, *rows[1:]]
    )

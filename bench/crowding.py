"""Measures how Burnish slows down when it has more threads than cores, a neighbour, or a quota.

Each figure is a run's mean time over a second, against that on idle cores in the same round.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from bench import BenchError
from bench.engines import load_offline
from bench.models import Case, load_cases
from bench.scoreboard import markdown_table, milliseconds, ratio
from bench.startup import in_new_process, save_burnish

MODELS = ["resnet50", "mobilenet_v2", "minilm"]
# Ten periods of a quota, which lets a process run freely at the start of each.
SECONDS = 1.0


@dataclass(frozen=True)
class Setting:
    title: str
    threads: int | None = None  # By default, as many as Burnish finds cores.
    has_neighbour: bool = False
    group: Path | None = None


def mean_seconds(case: Case, path: Path, setting: Setting) -> float:
    if setting.threads:
        os.environ["BURNISH_CORES"] = str(setting.threads)
    if setting.group:
        (setting.group / "cgroup.procs").write_text(str(os.getpid()))
    run = load_offline(case, setting.threads or len(os.sched_getaffinity(0)), path)
    run()
    runs, start = 0, time.perf_counter()
    while time.perf_counter() < start + SECONDS:
        run()
        runs += 1
    return (time.perf_counter() - start) / runs


def take_turn(case: Case, path: Path, setting: Setting) -> float:
    with ExitStack() as stack:
        if setting.has_neighbour:
            neighbour = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: 0"]))
            stack.callback(neighbour.kill)
        return in_new_process(mean_seconds, case, path, setting)


def measure(case: Case, settings: list[Setting], rounds: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.burnish")
        in_new_process(save_burnish, case, 0, path)
        turns = [[take_turn(case, path, setting) for setting in settings] for _ in range(rounds)]
    shares = zip(*([seconds / idle for seconds in others] for idle, *others in turns), strict=True)
    idle = statistics.median(turn[0] for turn in turns)
    return [case.title, milliseconds(idle), *(ratio(statistics.median(each)) for each in shares)]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="./dev bench crowding", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", default=MODELS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--group",
        type=Path,
        action="append",
        default=[],
        help="the folder of a cgroup with a CPU quota, to run in too",
    )
    options = parser.parse_args(arguments)
    cores = len(os.sched_getaffinity(0))
    settings = [
        Setting("Idle"),
        *(Setting(f"{cores * times} threads", cores * times) for times in (4, 32)),
        Setting("A busy neighbour", has_neighbour=True),
    ]
    for group in options.group:
        if not os.access(group / "cgroup.procs", os.W_OK):
            parser.error(f"{group} is not a cgroup that you may join")
        settings.append(Setting(group.name, group=group))
        settings.append(Setting(f"{group.name}, {cores} threads", cores, group=group))
    try:
        cases = load_cases(options.models)
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    rows = [measure(case, settings, options.rounds) for case in cases]
    print(markdown_table([["Model", *(setting.title for setting in settings)], *rows]))
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""Times engines against each other on a machine whose speed drifts.

Engines take short turns, and only turns of the same round are compared. Their threads spin after
a run, so each engine has a process of its own, which is suspended while another has its turn.
"""

import ctypes
import faulthandler
import math
import multiprocessing
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal

import numpy as np

from bench import BenchError
from bench.engines import Engine, Run
from bench.models import Array, Case

# A process wakes to caches full of its rival's weights, so a turn starts with untimed runs.
WARM_UP_SECONDS = 0.03
TURN_SECONDS = 0.06
QUALIFYING_ROUNDS = 9

PR_SET_PDEATHSIG = 1

Request = Literal["outputs", "turn"]


@dataclass(frozen=True)
class Result:
    """How one engine did on one model."""

    seconds: list[float]  # Per run, in each round.
    error: float  # Against the reference engine's outputs.

    @property
    def median_seconds(self) -> float:
        return statistics.median(self.seconds)

    def speedup_over(self, other: "Result") -> float:
        pairs = zip(self.seconds, other.seconds, strict=True)
        return statistics.median(theirs / ours for ours, theirs in pairs)


def race(
    case: Case, engines: Sequence[Engine], reference: str, threads: int, rounds: int
) -> dict[str, Result]:
    """Returns the results by engine name. `reference` names the engine taken as right."""
    seconds: dict[str, list[float]] = {engine.name: [] for engine in engines}
    with ExitStack() as stack:
        lanes = [stack.enter_context(open_lane(engine, case, threads)) for engine in engines]
        first = {lane.name: lane.ask("outputs") for lane in lanes}
        for index in range(rounds):
            start = index % len(lanes)
            for lane in lanes[start:] + lanes[:start]:
                seconds[lane.name].append(lane.ask("turn"))
        last = {lane.name: lane.ask("outputs") for lane in lanes}

    expected = first[reference]
    return {
        name: Result(times, max(worst_error(run[name], expected) for run in (first, last)))
        for name, times in seconds.items()
    }


def fastest(case: Case, engines: Sequence[Engine], threads: int, rounds: int) -> Engine:
    """Leaves out a variant that cannot run the model, unless it is the last."""
    try:
        results = race(case, engines, engines[0].name, threads, rounds)
    except BenchError as error:
        others = [engine for engine in engines if not str(error).startswith(f"{engine.name} ")]
        if len(others) in (0, len(engines)):
            raise
        print(f"  note: {error}", file=sys.stderr)
        return fastest(case, others, threads, rounds)
    yardstick = results[engines[0].name]
    return max(engines, key=lambda engine: results[engine.name].speedup_over(yardstick))


def qualify(
    case: Case, rivals: dict[str, list[Engine]], threads: int, rounds: int
) -> dict[str, Engine]:
    """Each rival's fastest variant, by a short race."""
    return {
        name: fastest(case, variants, threads, min(rounds, QUALIFYING_ROUNDS))
        if variants[1:]
        else variants[0]
        for name, variants in rivals.items()
    }


def worst_error(outputs: list[Array], expected: list[Array]) -> float:
    """The largest relative L2 distance among the outputs; infinite if they are not comparable."""
    if [output.shape for output in outputs] != [output.shape for output in expected]:
        return math.inf
    return max(relative_error(got, want) for got, want in zip(outputs, expected, strict=True))


def relative_error(got: Array, want: Array) -> float:
    if np.array_equal(got, want):
        return 0.0
    exact = want.astype(np.float64)
    with np.errstate(all="ignore"):
        error = math.sqrt(np.square(got - exact).sum() / np.square(exact).sum())
    return math.inf if math.isnan(error) else error


@dataclass(frozen=True)
class Lane:
    """The parent's end of an engine's process, which runs only while it answers a request."""

    name: str
    pid: int
    connection: Connection

    def ask(self, request: Request) -> Any:
        try:
            self.connection.send(request)
            os.kill(self.pid, signal.SIGCONT)
        except OSError:
            raise self.crash() from None
        return self.answer()

    def answer(self) -> Any:
        try:
            answer = self.connection.recv()
        except (EOFError, OSError):
            raise self.crash() from None
        if isinstance(answer, BenchError):
            raise answer
        os.kill(self.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return answer

    def crash(self) -> BenchError:
        os.kill(self.pid, signal.SIGCONT)
        end = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
        assert end is not None
        exited = end.si_code == os.CLD_EXITED
        how = f"status {end.si_status}" if exited else signal.Signals(end.si_status).name
        return BenchError(f"{self.name} crashed with {how}")


@contextmanager
def open_lane(engine: Engine, case: Case, threads: int) -> Iterator[Lane]:
    """Loads the model in a new process, and suspends it."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(theirs, engine, case, threads))
    # The new process takes over this one's search path, before it imports anything.
    search_path = sys.path
    sys.path = [str(engine.packages), *search_path] if engine.packages else search_path
    if engine.python:
        sys.path = [*search_path_of(engine.python), *search_path]
        context.set_executable(str(engine.python))
    try:
        process.start()
    finally:
        sys.path = search_path
        context.set_executable(sys.executable)
    try:
        theirs.close()
        assert process.pid is not None
        lane = Lane(engine.name, process.pid, ours)
        lane.answer()
        yield lane
    finally:
        process.kill()
        process.join()
        ours.close()


def search_path_of(python: Path) -> list[str]:
    code = "import sys; print(*sys.path, sep='\\n')"
    return subprocess.check_output([python, "-I", "-c", code], text=True).splitlines()


def serve(connection: Connection, engine: Engine, case: Case, threads: int) -> None:
    """The whole life of an engine's process."""
    # A suspended process cannot notice that its parent is gone, so the kernel must end it.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    faulthandler.enable()  # A crash then shows in which call it was.
    try:
        run = engine.load(case, threads)
        turn = partial(take_turn, run)
        if case.callers > 1:
            turn = partial(take_turn_together, run, ThreadPoolExecutor(case.callers), case.callers)
        connection.send(None)
        while True:
            connection.send(run() if connection.recv() == "outputs" else turn())
    except Exception as error:
        connection.send(BenchError(f"{engine.name} failed on {case.title}: {error}"))


def take_turn(run: Run) -> float:
    time_runs(run, WARM_UP_SECONDS)
    return statistics.median(time_runs(run, TURN_SECONDS))


def take_turn_together(run: Run, threads: ThreadPoolExecutor, callers: int) -> float:
    """The time for each answer, whichever caller gets it."""

    def seconds_each(seconds: float) -> float:
        start = time.perf_counter()
        runs = sum(map(len, threads.map(time_runs, [run] * callers, [seconds] * callers)))
        return (time.perf_counter() - start) / runs

    seconds_each(WARM_UP_SECONDS)
    return seconds_each(TURN_SECONDS)


def time_runs(run: Run, seconds: float) -> list[float]:
    """Runs at least once, and until `seconds` have passed."""
    times = []
    now = time.perf_counter()
    deadline = now + seconds
    while now < deadline:
        start = now
        run()
        now = time.perf_counter()
        times.append(now - start)
    return times

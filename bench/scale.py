"""What ten times the size costs, and whether memory holds. Run it with `./dev bench scale`.

Times are CPU seconds, so that a busy machine can measure them. Name parts to run only those.
"""

import ctypes
import ctypes.util
import os
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper

import burnish
from bench.cli import describe_cpu
from bench.service import TOKEN, Client, write_model
from bench.startup import in_new_process, resident_bytes

# Caches alone make a large job half as dear again, for each node, as a small one.
WORST_RATIO = 25
SOAK_RUNS = 100_000
MOST_GROWTH_MB = 2

Costs = dict[str, float]
T = TypeVar("T")


def own_seconds() -> float:
    """Of this process, and of the commands that it has run."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


@contextmanager
def timed(costs: Costs, name: str, clock: Callable[[], float] = own_seconds) -> Iterator[None]:
    start = clock()
    yield
    costs[name] = clock() - start


class Builder:
    """A graph whose input is "x", and whose output is that of its last node."""

    def __init__(self, *shape: int | str) -> None:
        self.graph = helper.make_graph(
            [], "net", [helper.make_tensor_value_info("x", 1, shape)], []
        )
        self.random = np.random.default_rng(0)

    def weights(self, *shape: int) -> str:
        values = self.random.standard_normal(shape, np.float32) / np.float32(2 * shape[0] ** 0.5)
        name = f"w{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def add(self, op: str, *inputs: str, **attributes: int) -> str:
        name = f"v{len(self.graph.node)}"
        node = self.graph.node.add(op_type=op, name=name, input=inputs, output=[name])
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        return name

    def save(self, path: Path) -> Path:
        self.graph.output.append(helper.make_empty_tensor_value_info(self.graph.node[-1].name))
        opsets = [helper.make_opsetid("", 17)]
        onnx.save(helper.make_model(self.graph, opset_imports=opsets, ir_version=8), path)
        return path


def time_model(builder: Builder, shape: tuple[int, ...], folder: Path) -> Costs:
    source, x = builder.save(folder / "net.onnx"), np.ones(shape, np.float32)
    costs: Costs = {}
    with timed(costs, "convert"):
        burnish.convert(source, threads=1, progress=False).save(folder / "net.burnish")
    with timed(costs, "load"):
        model = burnish.load(folder / "net.burnish", threads=1)
    with timed(costs, "first run"):
        model(x)
    return costs


def deep_nodes(count: int, folder: Path) -> Costs:
    """Residual blocks, one after another."""
    net, x = Builder("batch", 8, 4, 4), "x"
    for _ in range(count // 5):
        y = net.add("Conv", x, net.weights(8, 8, 1, 1))
        y = net.add("Mul", y, net.add("Sigmoid", y))
        x = net.add("Tanh", net.add("Add", x, y))
    return time_model(net, (1, 8, 4, 4), folder)


def wide_nodes(count: int, folder: Path) -> Costs:
    """Branches that all read one value, and meet in one node."""
    net = Builder("batch", 8)
    products = (net.add("MatMul", "x", net.weights(8, 8)) for _ in range(count // 3))
    ends = [net.add("Tanh", net.add("Add", each, net.weights(8))) for each in products]
    net.add("Concat", *ends, axis=1)
    return time_model(net, (1, 8), folder)


def weights(megabytes: int, folder: Path) -> Costs:
    net, x = Builder("batch", 1000), "x"
    for _ in range(megabytes // 4):
        x = net.add("Tanh", net.add("MatMul", x, net.weights(1000, 1000)))
    return time_model(net, (1, 1000), folder)


def grow_bank(path: Path, count: int) -> None:
    """Repeats the entries at other sizes: the worst case, as a look-up is by all else."""
    digest = ctypes.CDLL(ctypes.util.find_library("xxhash")).XXH3_64bits
    digest.argtypes, digest.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64
    with closing(sqlite3.connect(path)) as database, database:
        rows = database.execute("SELECT * FROM entries").fetchall()
        for n in range(count - len(rows)):
            *cells, _ = rows[n % len(rows)]
            cells[2] = f"{n + 1000},{cells[2].partition(',')[2]}"
            text = "\n".join(cells).encode()
            cells.append(f"{digest(text, len(text)):016x}")
            database.execute(f"INSERT INTO entries VALUES ({','.join('?' * len(cells))})", cells)


def bank_entries(count: int, folder: Path) -> Costs:
    def run(*arguments: str) -> str:
        command = ["burnish", *arguments]
        return subprocess.run(
            command, cwd=folder, check=True, capture_output=True, text=True
        ).stdout

    write_model(folder / "model/small.onnx")
    run(
        "optimize", "model/small.onnx", "--bank=one", "--budget=3", "--threads=1", "-o", "a.burnish"
    )
    grow_bank(next(folder.glob("one/op/*/bank.sqlite")), count)
    costs: Costs = {}
    with timed(costs, "merge"):
        run("bank", "merge", "one", "--bank=two")
    with timed(costs, "list"):
        listing = run("bank", "list", "--entries", "--bank=two")
    assert listing.count("\n") > count, "the entries were taken for damaged"
    with timed(costs, "convert with it"):
        run("convert", "model/small.onnx", "--bank=two", "--threads=1", "-o", "b.burnish")
    with timed(costs, "prune"):
        run("bank", "prune", "--older-than=0", "--bank=two")
    return costs


def tasks(count: int, folder: Path) -> Costs:
    """The server's own time. Its engine waits until the queue is full, and then fails at once."""
    write_model(folder / "model/small.onnx")
    engine, gate = folder / "engine", folder / "gate"
    wait = f"while [ ! -e '{gate}' ]; do sleep 0.2; done; exit 1"
    engine.write_text(f'#!/bin/sh\nif [ "$1" = optimize ]; then {wait}; fi\nexec burnish "$@"\n')
    engine.chmod(0o755)
    command = ["burnish", "serve", "--port=0", f"--home={folder}/home", f"--root={folder}/model"]
    command.append(f"--engine=quick={engine}")
    environment = os.environ | {"BURNISH_TOKEN": TOKEN}
    batch = {"models": [{"name": "small"}] * 100, "output_path": "out", "engine_version": "quick"}
    costs: Costs = {}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:

        def clock() -> float:
            fields = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()
            return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

        try:
            assert server.stdout
            client = Client(server.stdout.readline().split("/")[2])
            client.api("models", {"name": "small", "path": "small.onnx"})
            with timed(costs, "create", clock):
                for n in range(count // 100):
                    last = client.api("tasks", batch | {"name": f"sweep {n}"})["tasks"][-1]["id"]
            with timed(costs, "search 100 times", clock):
                for _ in range(100):
                    client.api("tasks?search=sweep+3")
            with timed(costs, "work off the queue", clock):
                gate.touch()
                while not client.api(f"tasks/{last}")["finished"]:
                    time.sleep(0.5)
        finally:
            server.terminate()
    return costs


def soak(runs: int, folder: Path) -> list[float]:
    """Resident megabytes after each tenth of the runs. Most of them meet a shape with no plan."""
    net = Builder("batch", "length", 16)
    q, k = (net.add("MatMul", "x", net.weights(16, 16)) for _ in range(2))
    scores = net.add("Einsum", q, k)
    net.graph.node[-1].attribute.append(helper.make_attribute("equation", "bqd,bkd->bqk"))
    mixed = net.add("MatMul", net.add("Softmax", scores), "x")
    normal = net.add("LayerNormalization", net.add("Add", mixed, "x"), net.weights(16))
    # A size that comes from the data, so that a second region has new shapes too.
    net.add("Transpose", net.add("NonZero", net.add("Greater", normal, net.weights(16))))
    model = burnish.convert(net.save(folder / "net.onnx"), progress=False)
    data = net.random.standard_normal((16, 64, 16), np.float32)
    readings = []
    for _ in range(10):
        for batch, length in net.random.integers(1, [17, 65], (runs // 10, 2)):
            model(np.ascontiguousarray(data[:batch, :length]))
        readings.append(resident_bytes("VmRSS") / 1e6)
    return readings


PARTS: dict[str, tuple[Callable[[int, Path], Costs], int, str]] = {
    "deep": (deep_nodes, 10_000, "nodes in a chain"),
    "wide": (wide_nodes, 10_000, "nodes side by side"),
    "weights": (weights, 100, "MB of weights"),
    "bank": (bank_entries, 10_000, "bank entries"),
    "tasks": (tasks, 1000, "tasks"),
}


def from_nothing(measure: Callable[[int, Path], T], size: int) -> T:
    """With an empty folder and bank. Call it in a new process, whose heap no other part shaped."""
    with tempfile.TemporaryDirectory() as name:
        os.environ["TUNE_BANK_PATH"] = f"{name}/bank"
        return measure(size, Path(name))


def compare(name: str) -> bool:
    measure, usual, noun = PARTS[name]
    costs: list[Costs] = [
        in_new_process(from_nothing, measure, size) for size in (usual, 10 * usual)
    ]
    ratios = {step: costs[1][step] / seconds for step, seconds in costs[0].items()}
    for step, ratio in ratios.items():
        print(
            f"| {usual:,} {noun} | {step} | {costs[0][step]:.3g} s | {costs[1][step]:.3g} s "
            f"| {ratio:.1f}x |",
            flush=True,
        )
    return max(ratios.values()) <= WORST_RATIO


def main(names: list[str]) -> int:
    known = [*PARTS, "soak"]
    if not set(names) <= set(known):
        sys.exit(f"usage: ./dev bench scale [PART...], where the parts are {', '.join(known)}")
    names = names or known
    print(f"{describe_cpu()}\n\n| Usual size | Step | At that size | At ten times | Ratio |")
    print("|---|---|---|---|---|")
    verdicts = [compare(name) for name in PARTS if name in names]
    if "soak" in names:
        readings = in_new_process(from_nothing, soak, SOAK_RUNS)
        figures = ", ".join(f"{megabytes:.1f}" for megabytes in readings)
        print(f"\nResident after each {SOAK_RUNS // 10:,} runs: {figures} MB")
        verdicts.append(readings[-1] - readings[0] <= MOST_GROWTH_MB)
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

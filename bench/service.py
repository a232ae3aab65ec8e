"""The service's speed, on loopback. Run it with `./dev bench service`."""

import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

import burnish
from bench.cli import describe_cpu
from bench.models import Array

TOKEN = "for-the-benchmark"
TASKS = 10_000
CLIENTS = 64
LOAD_SECONDS = 60
SAMPLES = 1000
SMALL_MODEL = """<ir_version: 8, opset_import: ["" : 17]>
small (float[1,3,32,32] x) => (float[1,10] y) {
    a = Conv <pads=[1,1,1,1]> (x, w1)
    b = Relu (a)
    c = Conv <pads=[1,1,1,1], strides=[2,2]> (b, w2)
    d = Relu (c)
    e = Flatten (d)
    y = Gemm (e, w3)
}"""
# It stays in its first task, so that the others wait and no tuning disturbs the timings.
IDLE_ENGINE = '#!/bin/sh\n[ "$1" = optimize ] && exec sleep 3600\nexec burnish "$@"\n'


class Client:
    """One connection, kept open."""

    def __init__(self, address: str) -> None:
        self.connection = http.client.HTTPConnection(address, timeout=120)

    def send(self, method: str, path: str, body: bytes | None, **headers: str) -> bytes:
        self.connection.request(method, path, body, {"Authorization": f"Bearer {TOKEN}"} | headers)
        reply = self.connection.getresponse()
        answer = reply.read()
        if reply.status >= 300:
            raise RuntimeError(f"{method} {path}: {reply.status} {answer!r}")
        return answer

    def api(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        return json.loads(self.send("GET" if body is None else "POST", f"/api/v1/{path}", data))

    def infer(self, x: Array) -> Array:
        size = {"binary_data_size": x.nbytes}
        tensor = {"name": "x", "shape": x.shape, "datatype": "FP32", "parameters": size}
        head = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}).encode()
        length = {"Inference-Header-Content-Length": str(len(head))}
        answer = self.send("POST", "/v2/models/small/infer", head + x.tobytes(), **length)
        return np.frombuffer(answer[-40:], np.float32)

    def resident_mb(self) -> float:
        return int(self.send("GET", "/metrics", None).split()[-1]) / 1e6


def write_model(path: Path) -> None:
    model, random = onnx.parser.parse_model(SMALL_MODEL), np.random.default_rng(0)
    for name, shape in {"w1": (16, 3, 3, 3), "w2": (32, 16, 3, 3), "w3": (8192, 10)}.items():
        values = random.normal(0, 0.1, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    path.parent.mkdir()
    onnx.save(model, path)


@contextmanager
def serve(folder: Path) -> Iterator[str]:
    """Gives the server's address."""
    engine = folder / "idle"
    engine.write_text(IDLE_ENGINE)
    engine.chmod(0o755)
    command = ["burnish", "serve", "--port=0", f"--home={folder}/home", f"--engine=idle={engine}"]
    command.append(f"--root={folder}/model")
    environment = os.environ | {"BURNISH_TOKEN": TOKEN}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().split("/")[2]
        finally:
            server.terminate()


def deploy(client: Client) -> Path:
    """Gives the offline model that is served."""
    client.api("models", {"name": "small", "path": "small.onnx"})
    settings = {"name": "small", "models": [{"name": "small"}], "output_path": "out", "budget": 2}
    task = client.api("tasks", settings)["tasks"][0]["id"]
    while not client.api(f"tasks/{task}")["finished"]:
        time.sleep(0.2)
    saved = client.api(f"tasks/{task}/save", {})
    client.api("services", {"name": "small", "task": task})
    return Path(saved["path"], saved["file"])


def spread(seconds: list[float]) -> str:
    middle, high = np.percentile(seconds, [50, 99]) * 1e3
    return f"{middle:.3g} ms (99th percentile {high:.3g} ms)"


def time_overhead(client: Client, path: Path, x: Array) -> None:
    model = burnish.load(path)
    direct: list[float] = []
    served: list[float] = []
    for _ in range(20):
        for run, seconds in ((model, direct), (client.infer, served)):
            time.sleep(0.05)  # The other's threads spin for a while.
            for _ in range(200):
                start = time.perf_counter()
                run(x)
                seconds.append(time.perf_counter() - start)
    added = statistics.median(served) - statistics.median(direct)
    print(f"| A run in the caller's process | {spread(direct)} |")
    print(f"| The same, served | {spread(served)} |")
    print(f"| Added by serving, the client's share included | {added * 1e3:.3g} ms |")


def apply_load(address: str, source: Path, samples: Array) -> int:
    """Gives the number of wrong answers. ONNX Runtime knows the right ones."""
    oracle = onnxruntime.InferenceSession(source)
    wanted = [oracle.run(None, {"x": x})[0][0] for x in samples]
    deadline = time.monotonic() + LOAD_SECONDS

    def keep_asking(seed: int) -> list[bool]:
        client, random, verdicts = Client(address), np.random.default_rng(seed), []
        while time.monotonic() < deadline:
            index = random.integers(len(samples))
            error = np.linalg.norm(client.infer(samples[index]) - wanted[index])
            verdicts.append(bool(error <= 1e-4 * np.linalg.norm(wanted[index])))
        return verdicts

    watcher, memory = Client(address), []
    with ThreadPoolExecutor(CLIENTS) as pool:
        answers = pool.map(keep_asking, range(CLIENTS))
        for _ in range(6):
            time.sleep(LOAD_SECONDS / 6 - 0.2)
            memory.append(f"{watcher.resident_mb():.1f}")
        verdicts = [verdict for each in answers for verdict in each]
    wrong = verdicts.count(False)
    print(f"| {CLIENTS} clients for {LOAD_SECONDS} s | {len(verdicts):,} answers, {wrong} wrong |")
    print(f"| The server's memory meanwhile, every 10 s | {', '.join(memory)} MB |")
    return wrong


def time_lists(client: Client) -> None:
    batch = {"models": [{"name": "small"}] * 100, "output_path": "out", "engine_version": "idle"}
    for n in range(TASKS // 100):
        client.api("tasks", batch | {"name": f"sweep {n}", "tags": [f"team-{n % 7}", "nightly"]})
    for query in ("", "page=200", "search=sweep+3", "tag=team-0", "status=completed"):
        seconds = []
        for _ in range(100):
            start = time.perf_counter()
            client.api(f"tasks?{query}")
            seconds.append(time.perf_counter() - start)
        print(f"| The list of {TASKS:,} tasks{query and f', `{query}`'} | {spread(seconds)} |")


def main() -> int:
    samples = np.random.default_rng(1).normal(size=(SAMPLES, 1, 3, 32, 32)).astype(np.float32)
    print(f"{describe_cpu()}\n\n| What | Measured |\n|---|---|")
    with tempfile.TemporaryDirectory() as name:
        source = Path(name, "model/small.onnx")
        write_model(source)
        with serve(Path(name)) as address:
            client = Client(address)
            time_overhead(client, deploy(client), samples[0])
            wrong = apply_load(address, source, samples)
            time_lists(Client(address))
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())

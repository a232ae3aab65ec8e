"""What the profiler costs, and what its advice gains. Run it with `./dev bench profiler`."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

import burnish
from bench.pytorch_models import build
from bench.slow_models import PAIRS

THREADS = 2
SETTINGS: dict[str, Any] = {"threads": THREADS, "progress": False}
ROUNDS = 31
PROFILES = 9
TURN_SECONDS = 0.02


def take_turn(run: Callable[[], object]) -> float:
    start, count = time.perf_counter(), 0
    while (spent := time.perf_counter() - start) < TURN_SECONDS:
        run()
        count += 1
    return spent / count


def race(runs: Sequence[Callable[[], object]]) -> str:
    """The slow model against its twin. Both are of one engine, so no other's threads spin."""
    rounds = [[take_turn(run) for run in runs] for _ in range(ROUNDS + 1)][1:]
    before = statistics.median(slow for slow, _ in rounds)
    gain = statistics.median(slow / repaired for slow, repaired in rounds)
    return f"{before * 1e3:.3g} ms | {gain:.2f}x"


def repairs() -> None:
    print(
        "| Rule | PyTorch | Gain | Burnish | Gain | Fixed by Burnish |\n|---|--:|--:|--:|--:|---|"
    )
    for rule, pair in PAIRS.items():
        cases = pair.build()
        found = burnish.profile(
            cases[0].model, test_data=[cases[0].arguments], **SETTINGS
        ).to_dict()
        fixed = next(each["fixed"] for each in found["advice"] if each["rule"] == rule)
        eager = race([partial(model, *given) for model, given in cases])
        ours = race(
            [
                partial(burnish.convert(model, test_data=[given], **SETTINGS), *given)
                for model, given in cases
            ]
        )
        print(f"| `{rule}` | {eager} | {ours} | {'yes' if fixed else 'no'} |")


def costs() -> None:
    print(
        "\n| Model | Kernels | A run | Timed | Sum of kernels | Advice |\n|---|--:|--:|--:|--:|--:|"
    )
    for title, name in (("ResNet-50", "torch_resnet50"), ("BERT-base", "torch_bert")):
        module, inputs = build(name)
        data = [tuple(inputs.values())]
        advice = burnish.profile(module, test_data=data, **SETTINGS).to_dict()["advice"]
        model = burnish.convert(module, test_data=data, **SETTINGS)
        found = [
            burnish.profile(model, test_data=data, **SETTINGS).to_dict() for _ in range(PROFILES)
        ]
        run = statistics.median(each["run_ms"] for each in found)
        timed, kernels = (
            statistics.median([each[key] / each["run_ms"] - 1 for each in found])
            for key in ("profiled_ms", "kernel_ms")
        )
        print(
            f"| {title} | {len(found[0]['operators'])} | {run:.1f} ms | {timed:+.1%} | "
            f"{kernels:+.1%} | {len(advice)} |"
        )


if __name__ == "__main__":
    torch.set_num_threads(THREADS)
    with torch.no_grad():
        repairs()
        costs()

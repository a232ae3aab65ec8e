"""Eager PyTorch as a rival, and Burnish on the same module. Both run in PyTorch's environment."""

import resource
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.engines import BURNISH, Engine, Run, load_offline, show_tuning
from bench.environments import python_of
from bench.models import Array, Case

PYTORCH = "PyTorch"


def load_pytorch(case: Case, threads: int) -> Run:
    import torch

    from bench.pytorch_models import build

    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    module, inputs = build(case.path.parent.name)

    def run() -> list[Array]:
        with torch.inference_mode():
            return [output.numpy() for output in module(*inputs.values())]

    return run


def load_from_module(case: Case, threads: int, budget: float | None) -> Run:
    import burnish
    from bench.pytorch_models import build

    module, inputs = build(case.path.parent.name)
    size = sum(weight.nbytes for weight in module.parameters())
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        model, _, report = burnish.optimize(
            module,
            test_data=[tuple(inputs.values())],
            threads=threads,
            budget=budget,
            bank=Path(folder, "bank"),
            progress=False,
        )
        show_tuning(report.to_dict()["optimizations"], time.perf_counter() - start)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        print(f"  Peak memory {peak / 1e9:.1f} GB, for {size / 1e9:.2f} GB", file=sys.stderr)
        path = Path(folder, "model.burnish")
        model.save(path)
        del model, module
        in_order = {f"input_{index}": array for index, array in enumerate(case.inputs.values())}
        return load_offline(replace(case, inputs=in_order), threads, path)


def pytorch_variants() -> list[Engine]:
    return [Engine("eager", load_pytorch, python=python_of("pytorch"))]


def burnish_on_module(budget: float | None) -> Engine:
    return Engine(BURNISH, partial(load_from_module, budget=budget), python=python_of("pytorch"))

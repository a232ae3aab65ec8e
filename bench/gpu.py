"""Optimizes models for this machine's GPU at each level, and prints what that gained.

Both times come from the job's last race, against the unchanged graph on the CUDA provider. The
error is from Burnish's CPU kernels, which share no code with ONNX Runtime.
"""

import argparse
import sys
import tempfile

import numpy as np

import burnish
from bench import BenchError
from bench.models import Case, load_cases

BUDGETS = {"lossless": 1e-4, "fp16": 2e-2, "int8": 1e-1}


def measure(case: Case, level: str, budget: float) -> tuple[str, bool]:
    """A row of the table, and whether the answers held."""
    expected = burnish.convert(case.path, progress=False).run(case.inputs)
    with tempfile.TemporaryDirectory() as folder:
        model, _, report = burnish.optimize(
            case.path, level, "gpu", test_data=[case.inputs], budget=budget, bank=folder
        )
        model.save(f"{folder}/model.burnish")
        outputs = burnish.load(f"{folder}/model.burnish").run(case.inputs)
    errors = [
        np.linalg.norm(outputs[name] - want.astype("f8")) / np.linalg.norm(want.astype("f8"))
        for name, want in expected.items()
    ]
    error = float(np.max(errors))
    facts = report.to_dict()
    times = [facts["overall"][key] for key in ("baseline", "optimized", "speedup")]
    where = [facts["hardware_context"][key] for key in ("gpu", "gpu_runtime")]
    row = " | ".join([case.title, level, *times, f"{error:.1e}", *where])
    return row, error <= max(BUDGETS[level], case.max_error)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument("models", nargs="*", default=["resnet50", "mobilenet_v2", "minilm"])
    parser.add_argument("--budget", type=float, default=300, help="seconds for each job")
    arguments = parser.parse_args()
    cases = load_cases(arguments.models)
    print("| Model | Level | Baseline | Burnish | Gain | Error | GPU | Settings |")
    print("|---|---|--:|--:|--:|--:|---|---|")
    all_held = True
    for case in cases:
        for level in BUDGETS:
            row, held = measure(case, level, arguments.budget)
            print(f"| {row} |", flush=True)
            all_held &= held
    return 0 if all_held else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchError, burnish.Error) as failure:
        sys.exit(f"error: {failure}")

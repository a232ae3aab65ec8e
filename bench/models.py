"""Finds the models to race, and exports the standard ones on first use."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import BenchError

# The two tables. The varied one also holds the corpus, where there is one.
STANDARD = "standard"
VARIED = "varied"

STANDARD_TITLES = {
    "resnet18": "ResNet-18",
    "resnet50": "ResNet-50",
    "mobilenet_v2": "MobileNetV2",
    "efficientnet_b0": "EfficientNet-B0",
    "convnext_tiny": "ConvNeXt-T",
    "vit_b16": "ViT-B/16",
    "minilm": "MiniLM-L6",
    "bert_base": "BERT-base",
}
VARIED_TITLES = {
    "piper": "Piper voice",
    "whisper_encoder": "Whisper-tiny encoder",
    "whisper_decoder": "Whisper-tiny, one token",
    "gpt2": "GPT-2, one token",
    "detr": "DETR",
}
TITLES = STANDARD_TITLES | VARIED_TITLES

MAX_ERROR = 1e-4

EXPORT_SCRIPT = Path(__file__).with_name("export.py")
EXPORT_REQUIREMENTS = Path(__file__).parents[1] / "requirements" / "export.txt"

Array = NDArray[Any]


@dataclass(frozen=True)
class Case:
    """An ONNX file and the one sample that every engine runs."""

    title: str
    path: Path
    inputs: dict[str, Array]
    table: str = STANDARD
    max_error: float = MAX_ERROR


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "burnish"


def corpus() -> dict[str, Path]:
    """The folders of the real ONNX models under BURNISH_CORPUS, by name."""
    root = os.environ.get("BURNISH_CORPUS")
    found = sorted(Path(root).glob("onnx/*/case.json")) if root else []
    return {file.parent.name: file.parent for file in found}


def load_cases(models: Sequence[str]) -> list[Case]:
    """Takes what load_case does, and the names of whole tables."""
    tables = {STANDARD: [*STANDARD_TITLES], VARIED: [*VARIED_TITLES, *corpus()]}
    if VARIED in models and not corpus():
        print("note: BURNISH_CORPUS names no corpus, so its models are left out", file=sys.stderr)
    return [load_case(name) for model in models for name in tables.get(model, [model])]


def corpus_case(folder: Path) -> Case:
    notes = json.loads((folder / "case.json").read_text())
    # Engines round int8 and float16 models differently, so the corpus states what each may differ.
    return replace(
        load_case(str(folder / notes["model"])),
        title=folder.name,
        table=VARIED,
        max_error=notes.get("tolerance", MAX_ERROR),
    )


def load_case(model: str) -> Case:
    """Takes the name of a model, or the path of an ONNX file."""
    if folder := corpus().get(model):
        return corpus_case(folder)
    path = standard_model(model) if model in TITLES else Path(model)
    if not path.is_file():
        names = ", ".join([*TITLES, *corpus(), STANDARD, VARIED])
        raise BenchError(f"{model} is neither a file nor one of {names}")
    table = VARIED if model in VARIED_TITLES else STANDARD
    for sample in (path.with_suffix(".npz"), path.with_name("inputs.npz")):
        if sample.is_file():
            with np.load(sample) as arrays:
                return Case(TITLES.get(model, path.stem), path, dict(arrays), table)
    raise BenchError(f"{path} has no inputs: save them by name in {path.with_suffix('.npz')}")


def standard_model(name: str) -> Path:
    path = cache_folder() / "models" / f"{name}.onnx"
    if not path.is_file():
        # Tracing warns about every shape that it fixes, which is just what is wanted here.
        call([exporter_python(), "-W", "ignore", EXPORT_SCRIPT, path.parent, name])
    return path


def exporter_python() -> Path:
    """Returns the interpreter of an environment with PyTorch, installing it if need be."""
    prefix = cache_folder() / "exporter"
    stamp = prefix / "requirements.txt"
    wanted = EXPORT_REQUIREMENTS.read_text()
    if not stamp.is_file() or stamp.read_text() != wanted:
        print(f"Installing PyTorch in {prefix} to export the models", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        install_exporter(prefix, [line for line in wanted.splitlines() if line[:1].isalpha()])
        stamp.write_text(wanted)
    return prefix / "bin" / "python"


def install_exporter(prefix: Path, packages: list[str]) -> None:
    # conda-forge has a build for CPUs alone, where PyPI's brings gigabytes of CUDA along.
    if shutil.which("micromamba"):
        specs = [package.replace("torch==", "pytorch-cpu==") for package in packages]
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(prefix)]
        call([*create, "--override-channels", "--channel", "conda-forge", "python=3.11", *specs])
    else:
        call([sys.executable, "-m", "venv", prefix])
        call([prefix / "bin" / "python", "-m", "pip", "install", "--quiet", *packages])


def call(command: Sequence[str | Path]) -> None:
    # Standard output is kept for the table.
    if subprocess.run(command, stdout=sys.__stderr__, check=False).returncode != 0:
        raise BenchError(f"this command failed: {' '.join(map(str, command))}")

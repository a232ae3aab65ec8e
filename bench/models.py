"""Finds the models to race, and exports the standard ones on first use."""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import BenchError
from bench.environments import cache_folder, call, python_of

# The tables. The varied one also holds the corpus, where there is one.
STANDARD = "standard"
OTHERS = "others"
BATCHED = "batch8"
VARIED = "varied"
KERAS = "keras"
TORCH = "pytorch"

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
OTHER_TITLES = {
    "unet": "U-Net",
    "yolo": "YOLO-style detector",
    "densenet121": "DenseNet-121",
    "shufflenet_v2": "ShuffleNetV2",
    "swin_t": "Swin-T",
    "wav2vec2": "wav2vec2 encoder",
}
BATCHED_TITLES = {f"{name}_{BATCHED}": title for name, title in STANDARD_TITLES.items()}
VARIED_TITLES = {
    "piper": "Piper voice",
    "whisper_encoder": "Whisper-tiny encoder",
    "whisper_decoder": "Whisper-tiny, one token",
    "gpt2": "GPT-2, one token",
    "detr": "DETR",
}
KERAS_TITLES = {
    "keras_resnet50": "Keras ResNet-50",
    "keras_mobilenet_v2": "Keras MobileNetV2",
    "keras_bilstm": "Keras bidirectional LSTM",
}
TORCH_TITLES = {
    "torch_resnet50": "ResNet-50",
    "torch_bert": "BERT-base",
    "torch_mask_rcnn": "Mask R-CNN",
    "torch_unet": "Stable Diffusion UNet",
}
TABLES = {
    STANDARD: STANDARD_TITLES,
    OTHERS: OTHER_TITLES,
    BATCHED: BATCHED_TITLES,
    VARIED: VARIED_TITLES,
    KERAS: KERAS_TITLES,
    TORCH: TORCH_TITLES,
}
TITLES = {name: title for titles in TABLES.values() for name, title in titles.items()}

# MiniLM on texts of many lengths.
LENGTHS = "lengths"
TEXTS = 32
SHORTEST_TEXT = 8

MAX_ERROR = 1e-4

KERAS_SCRIPT = Path(__file__).with_name("export_keras.py")

Array = NDArray[Any]


@dataclass(frozen=True)
class Case:
    """An ONNX file or a SavedModel, and the sample that every engine runs."""

    title: str
    path: Path
    inputs: dict[str, Array]
    table: str = STANDARD
    max_error: float = MAX_ERROR
    # If there are any, a run takes each of these in turn, and `inputs` is the largest.
    stream: tuple[dict[str, Array], ...] = ()
    callers: int = 1  # Threads that run the model at once.

    @property
    def samples(self) -> Sequence[dict[str, Array]]:
        return self.stream or [self.inputs]


def corpus() -> dict[str, Path]:
    """The folders of the real ONNX models under BURNISH_CORPUS, by name."""
    root = os.environ.get("BURNISH_CORPUS")
    found = sorted(Path(root).glob("onnx/*/case.json")) if root else []
    return {file.parent.name: file.parent for file in found}


def load_cases(models: Sequence[str]) -> list[Case]:
    """Takes what load_case does, and the names of whole tables."""
    tables = {table: [*titles] for table, titles in TABLES.items()}
    tables[VARIED] += corpus()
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
    if model == LENGTHS:
        return lengths_case()
    if model in KERAS_TITLES:
        return keras_case(model)
    if model in TORCH_TITLES:
        return torch_case(model)
    path = standard_model(model) if model in TITLES else Path(model)
    if not path.is_file():
        names = ", ".join([*TITLES, *corpus(), *TABLES, LENGTHS])
        raise BenchError(f"{model} is neither a file nor one of {names}")
    table = next((table for table, titles in TABLES.items() if model in titles), STANDARD)
    for sample in (path.with_suffix(".npz"), path.with_name("inputs.npz")):
        if sample.is_file():
            with np.load(sample) as arrays:
                return Case(TITLES.get(model, path.stem), path, dict(arrays), table)
    raise BenchError(f"{path} has no inputs: save them by name in {path.with_suffix('.npz')}")


def lengths_case() -> Case:
    case = load_case("minilm")
    longest = case.inputs["input_ids"].shape[1]
    lengths = np.random.default_rng(0).integers(SHORTEST_TEXT, longest, TEXTS, endpoint=True)
    stream = tuple({name: ids[:, :n].copy() for name, ids in case.inputs.items()} for n in lengths)
    return replace(case, title=f"{case.title}, {TEXTS} lengths", table=LENGTHS, stream=stream)


def keras_case(name: str) -> Case:
    path = cache_folder() / "models" / name
    if not path.is_dir():
        call([python_of("tensorflow"), KERAS_SCRIPT, path.parent, name])
    with np.load(path.with_suffix(".npz")) as arrays:
        return Case(KERAS_TITLES[name], path, dict(arrays), KERAS)


def torch_case(name: str) -> Case:
    path = cache_folder() / "models" / name
    if not path.is_dir():
        script = ["-W", "ignore", "-m", "bench.pytorch_models"]
        call([python_of("pytorch"), *script, path.parent, name])
    with np.load(path / "inputs.npz") as arrays:
        return Case(TORCH_TITLES[name], path / "model.onnx", dict(arrays), TORCH)


def standard_model(name: str) -> Path:
    path = cache_folder() / "models" / f"{name}.onnx"
    if not path.is_file():
        # Tracing warns about every shape that it fixes, which is just what is wanted here.
        call([python_of("pytorch"), "-W", "ignore", "-m", "bench.export", path.parent, name])
    return path

"""Writes the benchmark's models as ONNX files, each with seeded inputs beside it.

This script runs in an environment of its own, the only one that needs PyTorch:

    python bench/export.py FOLDER NAME...
"""

import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from torch import Tensor, nn

OPSET = 17
IMAGE_SIZE = 224
TOKENS = 128
VOCABULARY = 30522

Inputs = dict[str, Tensor]


def images(batch: int = 1) -> Inputs:
    return {"image": torch.randn(batch, 3, IMAGE_SIZE, IMAGE_SIZE)}


def tokens() -> Inputs:
    ids = torch.randint(VOCABULARY, (1, TOKENS))
    return {
        "input_ids": ids,
        "attention_mask": torch.ones_like(ids),
        "token_type_ids": torch.zeros_like(ids),
    }


def make_lifelike(model: nn.Module) -> None:
    """Gives fresh weights the properties of trained ones that matter to a benchmark.

    Weights that start as zeros would hide whole layers from the comparison of outputs, and so
    would ConvNeXt's layer scales of 1e-6. Untrained batch norms make rounding errors grow far
    more than they do in a trained net.
    """
    for name, parameter in model.named_parameters():
        if name.endswith("layer_scale"):
            parameter.uniform_(0.1, 0.5)
        elif not parameter.any():
            parameter.normal_(std=0.02)

    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        norm.bias += 1
        norm.momentum = 1.0  # The statistics become those of the one batch below.
    if norms:
        model.train()(*images(batch=8).values())


def export(model: nn.Module, inputs: Inputs, output: str, path: Path) -> None:
    torch.onnx.export(
        model.eval(),
        tuple(inputs.values()),
        str(path),
        input_names=list(inputs),
        output_names=[output],
        opset_version=OPSET,
        dynamo=False,
    )


def seeded_classifier(architecture: str, path: Path) -> Inputs:
    model = torchvision.models.get_model(architecture)
    make_lifelike(model)
    inputs = images()
    export(model, inputs, "logits", path)
    return inputs


def trained_resnet50(path: Path) -> Inputs:
    inputs = images()
    export(timm.create_model("resnet50.a1_in1k", pretrained=True), inputs, "logits", path)
    return inputs


def trained_minilm(path: Path) -> Inputs:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)
    return tokens()


class Bert(nn.Module):
    """BERT-base with positional arguments and a plain tensor as its result."""

    def __init__(self) -> None:
        super().__init__()
        config = transformers.BertConfig(attn_implementation="eager")
        self.bert = transformers.BertModel(config, add_pooling_layer=False)

    def forward(self, ids: Tensor, mask: Tensor, types: Tensor) -> Tensor:
        return self.bert(input_ids=ids, attention_mask=mask, token_type_ids=types)[0]


def seeded_bert(path: Path) -> Inputs:
    model = Bert()
    make_lifelike(model)
    inputs = tokens()
    export(model, inputs, "last_hidden_state", path)
    return inputs


# Each recipe writes its model to the path and returns the inputs.
RECIPES: dict[str, Callable[[Path], Inputs]] = {
    "resnet18": partial(seeded_classifier, "resnet18"),
    "resnet50": trained_resnet50,
    "mobilenet_v2": partial(seeded_classifier, "mobilenet_v2"),
    "efficientnet_b0": partial(seeded_classifier, "efficientnet_b0"),
    "convnext_tiny": partial(seeded_classifier, "convnext_tiny"),
    "vit_b16": partial(seeded_classifier, "vit_b_16"),
    "minilm": trained_minilm,
    "bert_base": seeded_bert,
}


def write_model(name: str, folder: Path) -> None:
    """Writes NAME.npz and then NAME.onnx, so that a model is never seen without its inputs."""
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".export-") as scratch:
        model, sample = Path(scratch, f"{name}.onnx"), Path(scratch, f"{name}.npz")
        inputs = RECIPES[name](model)
        np.savez(sample, **{key: value.numpy() for key, value in inputs.items()})
        for file in (sample, model):
            file.replace(folder / file.name)


def main(folder: Path, names: list[str]) -> None:
    # The fused attention kernel that inference would pick has no ONNX form.
    torch.backends.mha.set_fastpath_enabled(False)
    folder.mkdir(parents=True, exist_ok=True)
    with torch.no_grad():
        for name in names:
            print(f"Exporting {name}", file=sys.stderr)
            write_model(name, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])

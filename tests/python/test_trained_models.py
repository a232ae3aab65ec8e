"""Trained weights, from an offline model, against ONNX Runtime."""

import numpy as np
import pytest

import burnish
from bench.models import standard_model
from conftest import Case

pytestmark = pytest.mark.hub


def offline_model(case, sample, folder):
    model, _, _ = burnish.optimize(
        case.path, test_data=[sample], budget=5, bank=folder / "bank", progress=False
    )
    model.save(folder / "model.burnish")
    return burnish.load(folder / "model.burnish")


@pytest.mark.slow  # The first run installs PyTorch to export it.
def test_resnet50(tmp_path):
    case = Case(standard_model("resnet50"))
    model = offline_model(case, case.sample(), tmp_path)
    for seed in (1, 2, 3):
        case.check(model.run(case.sample(seed)), case.sample(seed))


def sentences(batch, length):
    random = np.random.default_rng(length)
    mask = np.arange(length) < random.integers(1, length + 1, (batch, 1))
    return {
        "input_ids": random.integers(1000, 30000, (batch, length)) * mask,
        "attention_mask": mask.astype(np.int64),
        "token_type_ids": np.zeros((batch, length), np.int64),
    }


def test_minilm_at_many_shapes(tmp_path):
    from huggingface_hub import hf_hub_download

    case = Case(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    model = offline_model(case, sentences(1, 128), tmp_path)
    for shape in [(1, 128), (1, 1), (1, 7), (2, 100), (3, 33), (8, 64), (32, 12), (1, 512)]:
        case.check(model.run(sentences(*shape)), sentences(*shape))

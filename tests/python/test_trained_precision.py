"""Trained weights at lower precision, against ONNX Runtime in float32.

`pytest -s` prints the figures of docs/precision.md.
"""

from functools import cache

import numpy as np
import onnxruntime
import pytest

import burnish
from bench.models import standard_model
from real_inputs import crops, sentences, tokenized

# The first run installs PyTorch to export the models.
pytestmark = [pytest.mark.hub, pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

# With 400 images, chance alone would move the share that is kept by half a percent.
JUDGED = {"resnet50": 2000, "distilbert_sst2": 400, "minilm": 400}
CALIBRATING = 72
TOKEN_INPUTS = {
    "distilbert_sst2": ["input_ids", "attention_mask"],
    "minilm": ["input_ids", "attention_mask", "token_type_ids"],
}


def inputs(name, *, calibrating):
    count = CALIBRATING if calibrating else JUDGED[name]
    if name in TOKEN_INPUTS:
        return tokenized(sentences(count, calibrating=calibrating), TOKEN_INPUTS[name])
    for package in ("skimage", "sklearn"):
        pytest.importorskip(package, reason="install requirements/photos.txt")
    return ({"image": crop} for crop in crops(count, seed=0 if calibrating else 1))


@cache
def expected(name):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(standard_model(name), options)
    return [session.run(None, sample)[0] for sample in inputs(name, calibrating=False)]


def answers(name, level, calibrated):
    """From a job that has seen none of the judged inputs."""
    data = inputs(name, calibrating=True) if calibrated else None
    model = burnish.convert(standard_model(name), level, calib_data=data, threads=1, progress=False)
    return [model(*sample.values()) for sample in inputs(name, calibrating=False)]


@pytest.mark.parametrize(
    ("name", "level", "calibrated", "goal"),
    [
        ("resnet50", "fp16", False, 0.99),
        ("resnet50", "int8", True, 0.97),
        ("distilbert_sst2", "fp16", False, 0.99),
        ("distilbert_sst2", "int8", True, 0.97),
        ("distilbert_sst2", "int8", False, 0.97),
    ],
)
def test_classifiers_keep_their_top_answer(name, level, calibrated, goal):
    pairs = zip(answers(name, level, calibrated), expected(name), strict=True)
    kept = np.mean([got.argmax() == want.argmax() for got, want in pairs])
    print(f"{name} at {level}, {calibrated=}: keeps {kept:.2%}")
    assert kept >= goal


@pytest.mark.parametrize(
    ("level", "calibrated"), [("fp16", False), ("int8", True), ("int8", False)]
)
def test_embeddings_keep_their_direction(level, calibrated):
    def embedding(states):
        mean = states[0].mean(axis=0)
        return mean / np.linalg.norm(mean)

    pairs = zip(answers("minilm", level, calibrated), expected("minilm"), strict=True)
    cosines = [embedding(got) @ embedding(want) for got, want in pairs]
    print(
        f"minilm at {level}, {calibrated=}: mean {np.mean(cosines):.6f}, least {min(cosines):.6f}"
    )
    assert min(cosines) >= 0.99

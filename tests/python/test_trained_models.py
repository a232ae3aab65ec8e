"""Trained weights, from an offline model, against ONNX Runtime."""

from functools import cache
from itertools import product

import numpy as np
import onnx
import pytest

import burnish
from bench.models import load_case, standard_model
from bench.rounding import ENCODED, LENGTHS, SLOWNESSES, utterance
from conftest import Case

pytestmark = pytest.mark.hub


def offline_model(case, sample, folder, budget=5):
    model, _, _ = burnish.optimize(
        case.path, test_data=[sample], budget=budget, bank=folder / "bank", progress=False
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


def exported(name, folder):
    """The benchmark's model as a case, as an offline model, and its sample."""
    bench_case = load_case(name)
    case = Case(bench_case.path)
    case.oracle = cache(case.oracle)  # These are slow to load.
    return case, offline_model(case, bench_case.inputs, folder, budget=0), bench_case.inputs


def decode(case, model, inputs, steps, more_inputs=lambda inputs: {}):
    """Feeds a decoder its own likeliest token and its own cache, and checks each step."""
    for _ in range(steps):
        outputs = model.run(inputs)
        case.check(outputs, inputs)
        token = outputs.pop("logits")[:, -1:].argmax(-1)
        past = {name.replace("present", "past_key_values"): x for name, x in outputs.items()}
        inputs = inputs | past | more_inputs(inputs) | {"input_ids": token}
    return inputs


@pytest.mark.slow
def test_gpt2_decodes_from_an_empty_cache(tmp_path):
    case, model, sample = exported("gpt2", tmp_path)
    # "Hello, my dog is cute", and a shorter prompt that is padded on the left.
    ids = np.array([[15496, 11, 616, 3290, 318, 13779], [0, 0, 464, 3139, 286, 4881]])
    mask = (ids > 0).astype(np.int64)
    empty = np.zeros((2, 12, 0, 64), np.float32)
    prompt = dict.fromkeys(sample, empty) | {
        "input_ids": ids,
        "attention_mask": mask,
        "position_ids": np.maximum(mask.cumsum(1) - 1, 0),
    }

    def advance(inputs):
        return {
            "attention_mask": np.pad(inputs["attention_mask"], [(0, 0), (0, 1)], constant_values=1),
            "position_ids": inputs["position_ids"][:, -1:] + 1,
        }

    assert decode(case, model, prompt, 8, advance)["past_key_values.0.key"].shape[2] == 13
    decode(case, model, sample, 4, advance)


@pytest.mark.slow
def test_whisper_encodes(tmp_path):
    case, model, sample = exported("whisper_encoder", tmp_path)
    features = sample["input_features"]
    for inputs in (sample, {"input_features": np.concatenate([features * 0.5, features**2])}):
        case.check(model.run(inputs), inputs)


@pytest.mark.slow
def test_whisper_decodes_with_a_growing_cache(tmp_path):
    case, model, sample = exported("whisper_decoder", tmp_path)
    assert decode(case, model, sample, 12)["past_key_values.0.decoder.key"].shape[2] == 43
    beams = {name: np.repeat(x, 3, axis=0) for name, x in sample.items()}
    decode(case, model, beams | {"input_ids": np.array([[50258], [400], [13]])}, 3)


@pytest.mark.slow
def test_detr_at_several_sizes(tmp_path):
    case, model, _ = exported("detr", tmp_path)
    for batch, height, width in [(1, 480, 640), (2, 97, 131), (1, 333, 250)]:
        inputs = case.sample(batch=batch, height=height, width=width)
        case.check(model.run(inputs), inputs)


def piper_halves(path, folder):
    """The voice with its encoder's result as a second output, and with that as an input."""
    tapped, rest = onnx.load(path), onnx.load(path)
    encoded = onnx.helper.make_tensor_value_info(ENCODED, onnx.TensorProto.FLOAT, [None] * 3)
    tapped.graph.output.append(encoded)
    rest.graph.input.append(encoded)
    rest.graph.node.remove(next(node for node in rest.graph.node if ENCODED in node.output))
    onnx.save(tapped, folder / "tapped.onnx")
    onnx.save(rest, folder / "rest.onnx")
    return Case(folder / "tapped.onnx"), Case(folder / "rest.onnx")


# On this input the oracle is itself 1.1e-4 from float64, so the exact answer would fail too.
ORACLE_IS_OFF = pytest.mark.xfail(reason="ONNX Runtime's own rounding exceeds the tolerance")


@pytest.fixture(scope="module")
def piper(tmp_path_factory):
    return exported("piper", tmp_path_factory.mktemp("piper"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("length", "slowness"), [(63, 1.0), (15, 1.0), pytest.param(28, 1.4, marks=ORACLE_IS_OFF)]
)
def test_piper_speaks_at_several_lengths_and_speeds(piper, length, slowness):
    case, model, sample = piper
    inputs = utterance(sample, length, slowness)
    case.check(model.run(inputs), inputs)


@pytest.mark.slow
def test_piper_agrees_on_both_sides_of_its_encoder(tmp_path):
    # What follows the encoder magnifies the last bits of its result up to 400 times. Given the same
    # bits, the engines agree on every input.
    voice = load_case("piper")
    tapped, rest = piper_halves(voice.path, tmp_path)
    tapped.oracle, rest.oracle = cache(tapped.oracle), cache(rest.oracle)
    model = offline_model(tapped, voice.inputs, tmp_path, budget=0)
    for length, slowness in product(LENGTHS, SLOWNESSES):
        inputs = utterance(voice.inputs, length, slowness)
        outputs = model.run(inputs)
        encoded, wanted = outputs.pop(ENCODED), tapped.expected(inputs)[ENCODED]
        assert np.linalg.norm(encoded - wanted) <= 2e-6 * np.linalg.norm(wanted)
        rest.check(outputs, inputs | {ENCODED: encoded})

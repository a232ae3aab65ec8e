"""Writes the benchmark's models as ONNX files, each with seeded inputs beside it.

This script runs in an environment of its own, the only one that needs PyTorch:

    python -m bench.export FOLDER NAME...

A standard model's name may end in a batch size, as resnet18_batch8 does.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from torch import Tensor, nn

from bench import networks

OPSET = 17
IMAGE_SIZE = 224
TOKENS = 128
VOCABULARY = 30522
PHONEMES = 30
TRANSCRIBED_TOKENS = 32
SOUND_SAMPLES = 3 * 16000

Inputs = dict[str, Tensor]
Axes = dict[str, dict[int, str]]  # The names of each input's open sizes.


def images(batch: int = 1, size: int = IMAGE_SIZE) -> Inputs:
    return {"image": torch.randn(batch, 3, size, size)}


def tokens(batch: int = 1) -> Inputs:
    ids = torch.randint(VOCABULARY, (batch, TOKENS))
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


def export(
    model: nn.Module, inputs: Inputs, outputs: list[str], path: Path, open_axes: Axes | None = None
) -> None:
    torch.onnx.export(
        model.eval(),
        tuple(inputs.values()),
        str(path),
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes=open_axes,
        opset_version=OPSET,
        dynamo=False,
    )


def seeded_classifier(architecture: str, path: Path, batch: int = 1) -> Inputs:
    model = torchvision.models.get_model(architecture)
    make_lifelike(model)
    inputs = images(batch)
    export(model, inputs, ["logits"], path)
    return inputs


def seeded_network(
    build: Callable[[], nn.Module], size: int, outputs: list[str], path: Path
) -> Inputs:
    model = build()
    make_lifelike(model)
    inputs = images(size=size)
    export(model, inputs, outputs, path)
    return inputs


def trained_resnet50(path: Path, batch: int = 1) -> Inputs:
    inputs = images(batch)
    export(timm.create_model("resnet50.a1_in1k", pretrained=True), inputs, ["logits"], path)
    return inputs


def trained_minilm(path: Path, batch: int = 1) -> Inputs:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)
    return tokens(batch)


class Bert(nn.Module):
    """BERT-base with positional arguments and a plain tensor as its result."""

    def __init__(self) -> None:
        super().__init__()
        config = transformers.BertConfig(attn_implementation="eager")
        self.bert = transformers.BertModel(config, add_pooling_layer=False)

    def forward(self, ids: Tensor, mask: Tensor, types: Tensor) -> Tensor:
        return self.bert(input_ids=ids, attention_mask=mask, token_type_ids=types)[0]


def seeded_bert(path: Path, batch: int = 1) -> Inputs:
    model = Bert()
    make_lifelike(model)
    inputs = tokens(batch)
    export(model, inputs, ["last_hidden_state"], path)
    return inputs


def piper_voice(path: Path) -> Inputs:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copyfile(hf_hub_download("rhasspy/piper-voices", voice), path)
    # Piper puts a blank after each phoneme, between marks for the start and the end.
    ids = torch.zeros(1, 2 * PHONEMES + 3, dtype=torch.int64)
    ids[0, ::2] = torch.cat(
        [torch.tensor([1]), torch.randint(14, 39, (PHONEMES,)), torch.tensor([2])]
    )
    # Without its two kinds of noise, every engine gives the same sound.
    scales = torch.tensor([0.0, 1.0, 0.0])
    return {"input": ids, "input_lengths": torch.tensor([ids.shape[1]]), "scales": scales}


class Call(nn.Module):
    """A function of a model and of plain tensors, as a module that can be traced."""

    def __init__(self, model: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model
        self.function = function

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


def cache_tensors(cache: transformers.DynamicCache, name: str) -> Inputs:
    """The keys and values by name, where `name` has a place for the layer's number."""
    return {
        f"{name.format(number)}.{kind}": tensor
        for number, layer in enumerate(cache.layers)
        for kind, tensor in (("key", layer.keys), ("value", layer.values))
    }


def as_cache(tensors: Sequence[Tensor]) -> transformers.DynamicCache:
    """The way back. It sets the layers directly, since an update would leave a Concat behind."""
    cache = transformers.DynamicCache(list(zip(tensors[::2], tensors[1::2], strict=True)))
    for layer, keys, values in zip(cache.layers, tensors[::2], tensors[1::2], strict=True):
        layer.keys, layer.values = keys, values
    return cache


def distilbert_sst2(path: Path) -> Inputs:
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    inputs = tokens()
    del inputs["token_type_ids"]
    module = Call(model, lambda ids, mask: model(input_ids=ids, attention_mask=mask).logits)
    export(module, inputs, ["logits"], path, {key: {0: "batch", 1: "length"} for key in inputs})
    return inputs


def gpt2_step(path: Path) -> Inputs:
    model = transformers.GPT2LMHeadModel.from_pretrained("openai-community/gpt2")

    def step(ids: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> list[Tensor]:
        cache = as_cache(past)
        result = model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return [result.logits, *cache_tensors(cache, "{}").values()]

    ids = torch.randint(model.config.vocab_size, (1, TOKENS))

    def after(count: int) -> Inputs:
        return {
            "input_ids": ids[:, count:],
            "attention_mask": torch.ones_like(ids),
            "position_ids": torch.arange(count, TOKENS)[None],
            **cache_tensors(model(ids[:, :count]).past_key_values, "past_key_values.{}"),
        }

    # Tracing a single token would leave out the causal mask, which a prompt needs.
    inputs = after(TOKENS - 2)
    past = [name for name in inputs if name.startswith("past")]
    axes = {name: {0: "batch", 2: "past"} for name in past} | {
        "input_ids": {0: "batch", 1: "length"},
        "attention_mask": {0: "batch", 1: "total"},
        "position_ids": {0: "batch", 1: "length"},
    }
    outputs = ["logits", *(name.replace("past_key_values", "present") for name in past)]
    export(Call(model, step), inputs, outputs, path, axes)
    return after(TOKENS - 1)


def whisper() -> tuple[nn.Module, Tensor]:
    """The model, and a spectrogram of 30 seconds."""
    model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    return model, torch.rand(1, model.config.num_mel_bins, 3000) * 2 - 1


def whisper_encoder(path: Path) -> Inputs:
    model, features = whisper()
    encoder = model.get_encoder()
    inputs = {"input_features": features}
    module = Call(encoder, lambda features: encoder(features).last_hidden_state)
    export(module, inputs, ["last_hidden_state"], path, {"input_features": {0: "batch"}})
    return inputs


def whisper_step(path: Path) -> Inputs:
    model, features = whisper()
    ids = torch.randint(model.config.vocab_size, (1, TRANSCRIBED_TOKENS))
    prompt = model(features, decoder_input_ids=ids[:, :-1], use_cache=True)
    own = cache_tensors(prompt.past_key_values.self_attention_cache, "past_key_values.{}.decoder")
    heard = cache_tensors(
        prompt.past_key_values.cross_attention_cache, "past_key_values.{}.encoder"
    )

    def step(token: Tensor, *past: Tensor) -> list[Tensor]:
        cache = as_cache(past[: len(own)])
        result = model(
            decoder_input_ids=token,
            encoder_outputs=(prompt.encoder_last_hidden_state,),  # The cache stands in for it.
            past_key_values=transformers.EncoderDecoderCache(cache, as_cache(past[len(own) :])),
        )
        return [result.logits, *cache_tensors(cache, "{}").values()]

    inputs = {"input_ids": ids[:, -1:], **own, **heard}
    axes = {name: {0: "batch", 2: "past"} if name in own else {0: "batch"} for name in inputs}
    outputs = ["logits", *(name.replace("past_key_values", "present") for name in own)]
    export(Call(model, step), inputs, outputs, path, axes)
    return inputs


def detr(path: Path) -> Inputs:
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    inputs = {"pixel_values": torch.randn(1, 3, 480, 640)}
    outputs = ["logits", "pred_boxes"]
    module = Call(model, lambda image: itemgetter(*outputs)(model(image)))
    export(module, inputs, outputs, path, {"pixel_values": {0: "batch", 2: "height", 3: "width"}})
    return inputs


def wav2vec2_encoder(path: Path) -> Inputs:
    model = transformers.Wav2Vec2Model.from_pretrained("facebook/wav2vec2-base-960h")
    inputs = {"input_values": torch.randn(1, SOUND_SAMPLES)}
    module = Call(model, lambda sound: model(sound).last_hidden_state)
    export(module, inputs, ["last_hidden_state"], path)
    return inputs


# Each recipe writes its model to the path and returns the inputs.
RECIPES: dict[str, Callable[..., Inputs]] = {
    "resnet18": partial(seeded_classifier, "resnet18"),
    "resnet50": trained_resnet50,
    "mobilenet_v2": partial(seeded_classifier, "mobilenet_v2"),
    "efficientnet_b0": partial(seeded_classifier, "efficientnet_b0"),
    "convnext_tiny": partial(seeded_classifier, "convnext_tiny"),
    "vit_b16": partial(seeded_classifier, "vit_b_16"),
    "minilm": trained_minilm,
    "bert_base": seeded_bert,
    "unet": partial(seeded_network, networks.segmenter, 256, ["mask"]),
    "yolo": partial(seeded_network, networks.Detector, 640, ["sides", "scores"]),
    "densenet121": partial(seeded_classifier, "densenet121"),
    "shufflenet_v2": partial(seeded_classifier, "shufflenet_v2_x1_0"),
    "swin_t": partial(seeded_classifier, "swin_t"),
    "wav2vec2": wav2vec2_encoder,
    "piper": piper_voice,
    "whisper_encoder": whisper_encoder,
    "whisper_decoder": whisper_step,
    "gpt2": gpt2_step,
    "detr": detr,
    "distilbert_sst2": distilbert_sst2,
}


def write_model(name: str, folder: Path) -> None:
    """Writes NAME.npz and then NAME.onnx, so that a model is never seen without its inputs."""
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".export-") as scratch:
        model, sample = Path(scratch, f"{name}.onnx"), Path(scratch, f"{name}.npz")
        recipe, _, batch = name.partition("_batch")
        inputs = RECIPES[recipe](model, int(batch)) if batch else RECIPES[recipe](model)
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

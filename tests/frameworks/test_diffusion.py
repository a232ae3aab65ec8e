"""Stable Diffusion, against diffusers itself."""

import json
from pathlib import Path

import diffusers
import numpy as np
import pytest
import torch
from checks import error_of, optimize
from pipelines import small_pipeline

import burnish


@pytest.fixture(scope="module")
def pipeline():
    return small_pipeline()


@pytest.fixture(scope="module")
def optimized(pipeline, tmp_path_factory):
    return optimize(pipeline, bank=tmp_path_factory.mktemp("bank"))


def paint(pipeline, prompt="a dog", **options):
    pipeline.set_progress_bar_config(disable=True)
    seeded = torch.Generator().manual_seed(1)
    return pipeline(
        prompt, num_inference_steps=3, generator=seeded, output_type="np", **options
    ).images


@pytest.mark.parametrize(
    "options",
    [{}, {"height": 24, "width": 40}, {"prompt": ["sun", "moon"], "guidance_scale": 1}],
)
def test_the_pipeline_is_called_as_before(pipeline, optimized, options):
    fast, _ = optimized
    assert isinstance(fast, diffusers.StableDiffusionPipeline)
    assert error_of(paint(fast, **options), paint(pipeline, **options)) < 1e-4


def test_the_report_has_each_part_and_what_stays(optimized):
    fast, report = optimized
    names = [part["name"] for part in report["framework"]["parts"]]
    assert names == list(fast.parts) == ["text_encoder", "unet", "vae_decoder"]
    assert report["framework"]["stays"] == ["tokenizer", "scheduler"]
    assert all(weight.isnan().all() for weight in fast.unet.parameters())


def test_what_was_not_exported_is_refused(optimized):
    fast, _ = optimized
    with pytest.raises(burnish.Error, match="output_hidden_states"):
        paint(fast, clip_skip=1)
    with pytest.raises(burnish.UnsupportedError, match="'encoder' is called in a way"):
        fast.vae.encode(torch.zeros(1, 3, 16, 16))
    with pytest.raises(burnish.UnsupportedError, match="'enable_freeu' would change"):
        fast.enable_freeu(0.9, 0.2, 1.2, 1.4)


def test_it_saves_and_loads_as_a_folder(pipeline, optimized):
    fast, _ = optimized
    fast.save("painter")
    Path("painter/notes.txt").write_text("mine")
    burnish.load("painter").save("painter/")
    assert Path("painter/notes.txt").read_text() == "mine"
    assert [path.name for path in Path().iterdir()] == ["painter"]

    loaded, original = burnish.load("painter"), type(pipeline)(**pipeline.components)
    for each in (loaded, original):
        each.scheduler = diffusers.EulerDiscreteScheduler.from_config(pipeline.scheduler.config)
    assert error_of(paint(loaded), paint(original)) < 1e-4

    z = torch.randn(1, 4, 8, 8)
    (image,) = burnish.load("painter/vae_decoder.burnish").run({"z": z.numpy()}).values()
    assert error_of(image, pipeline.vae.decode(z).sample) < 1e-4


def test_a_folder_of_other_files_is_never_replaced(optimized):
    Path("photos").mkdir()
    Path("photos/cat.jpg").write_text("")
    with pytest.raises(burnish.Error, match="holds other files"):
        optimized[0].save("photos")


def test_a_pipeline_that_starts_from_an_image_gets_the_encoder_too(pipeline):
    original = diffusers.StableDiffusionImg2ImgPipeline(**pipeline.components)
    image = np.random.default_rng(0).uniform(size=(16, 16, 3)).astype("f4")
    fast = burnish.convert(original, test_data=[{"prompt": "a", "image": image}], progress=False)
    assert "vae_encoder" in fast.parts
    assert error_of(paint(fast, image=image), paint(original, image=image)) < 1e-4


def test_the_command_takes_its_folder(pipeline, command):
    pipeline.save_pretrained("tiny")
    assert "In PyTorch" in command("optimize", "tiny", "--budget=0")
    assert error_of(paint(burnish.load("tiny.burnish")), paint(pipeline)) < 1e-4

    index = json.loads(Path("tiny/model_index.json").read_text())
    Path("tiny/model_index.json").write_text(json.dumps(index | {"unet": ["mine", "UNet"]}))
    Path("tiny/unet/mine.py").write_text("import os; os.mkdir('sprung')")
    with pytest.raises(burnish.Error, match="--trust-code"):
        burnish.convert("tiny", progress=False)
    assert not Path("sprung").exists()

"""The manual's examples that need PyTorch. tests/python/test_docs.py runs the others."""

import sys
from pathlib import Path

import torch
from checks import assert_same
from pipelines import small_pipeline

import burnish
from manual import BUDGET, Reader


class Classifier(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.patches = torch.nn.Conv2d(3, 4, 3, stride=16)

    def forward(self, image, lengths=1):
        return self.patches(image).mean((2, 3)) / lengths


def test_the_examples_run(monkeypatch):
    module, image, lengths = Classifier().eval(), torch.rand(1, 3, 224, 224), torch.tensor([2.0])
    torch.jit.trace(module, image).save("net.pt")
    # Three halvings, as in the real one, keep a large image cheap.
    small_pipeline(halvings=3).save_pretrained("stable-diffusion-v1-5")
    Path("venv").symlink_to(sys.prefix)

    with Reader(monkeypatch, torch=torch, module=module, image=image, lengths=lengths) as reader:
        reader.changes['"budget": 30'] = f'"budget": {BUDGET}'
        reader.changes["width=768"] = "width=768, num_inference_steps=2"
        reader.run_all("needs PyTorch")

    with torch.no_grad():
        want = module(image, lengths)
        assert_same(reader.variables["result"], want)
        # Nothing is compiled until the first call.
        assert_same(reader.variables["compiled"](image, lengths), want)
        assert_same(torch.from_numpy(burnish.load("net.burnish")(image.numpy())), module(image))
    assert reader.variables["image"].size == (768, 512)

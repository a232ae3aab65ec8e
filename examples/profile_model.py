"""Profiles a small PyTorch model with two habits that cost time, and writes profile.html."""

from pathlib import Path

import torch
from torch import Tensor, nn

import burnish


def stage(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.Conv2d(outputs, outputs, 3, padding=1),
        nn.ReLU(),
    )


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = nn.Sequential(stage(3, 32), stage(32, 64), stage(64, 128))
        self.heads = nn.ModuleList(nn.Linear(128, 48) for _ in range(4))

    def forward(self, images: Tensor) -> Tensor:
        tokens = self.backbone(images).flatten(2).transpose(1, 2)
        scores = torch.cat([head(tokens) for head in self.heads], 2)
        chances = scores.double().softmax(2)
        return chances.float().amax(1)


if __name__ == "__main__":
    profile = burnish.profile(Tagger().eval(), test_data=[torch.randn(2, 3, 192, 192)])
    print(profile)
    Path("profile.html").write_text(profile.to_html())

"""For each rule of the profiler, a small model that breaks it and a repaired twin.

A comment marks the line that the advice must name. Only PyTorch's environment can import this.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn


class Centring(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv2d(16, 16, 1) for _ in range(6))

    def centre(self, x: Tensor) -> Tensor:
        flat = x.reshape(1, -1)  # layout_conversion
        return (flat - flat.mean(1, keepdim=True)).view(x.shape)

    def forward(self, pixels: Tensor) -> Tensor:
        x = pixels.permute(0, 3, 1, 2)
        for layer in self.layers:
            x = self.centre(layer(x))
        return x.amax((2, 3))


class CentringRepaired(Centring):
    def centre(self, x: Tensor) -> Tensor:
        return x - x.mean((1, 2, 3), keepdim=True)


class Heads(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.heads = nn.ModuleList(nn.Linear(256, 16) for _ in range(4))

    def forward(self, x: Tensor) -> Tensor:
        tokens = x.transpose(1, 2)  # repeated_transpose
        return torch.cat([head(tokens) for head in self.heads], 2)


class HeadsRepaired(Heads):
    def forward(self, x: Tensor) -> Tensor:
        tokens = x.transpose(1, 2).contiguous()
        return torch.cat([head(tokens) for head in self.heads], 2)


class Leftover(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(256, 64)

    def forward(self, x: Tensor) -> Tensor:
        _weights = torch.ones(x.shape, dtype=torch.float64).to(x.dtype)  # unused_value
        return self.layer(x)


class LeftoverRepaired(Leftover):
    def forward(self, x: Tensor) -> Tensor:
        return self.layer(x)


class Boxes(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(4, 32)

    def forward(self, boxes: list[Tensor]) -> Tensor:
        moved = [each.to(torch.float32) for each in boxes]  # many_small_copies
        return self.layer(torch.cat(moved))


class BoxesRepaired(Boxes):
    def forward(self, boxes: list[Tensor]) -> Tensor:
        return self.layer(torch.cat(boxes).to(torch.float32))


class Masked(nn.Module):
    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        full = mask.unsqueeze(2).repeat(1, 1, x.shape[2])  # expanded_select
        return torch.where(full, x, 0.0).sum(1)


class MaskedRepaired(nn.Module):
    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return (x * mask.unsqueeze(2)).sum(1)


class Precise(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(128, 128)

    def forward(self, x: Tensor) -> Tensor:
        scores = self.layer(x).double()
        weights = scores.softmax(1)  # cpu_fallback
        return weights.float() * x


class PreciseRepaired(Precise):
    def forward(self, x: Tensor) -> Tensor:
        return self.layer(x).softmax(1) * x


class Votes(nn.Module):
    def forward(self, scores: Tensor) -> Tensor:
        return scores.softmax(1)[:, 0]  # slow_operator


class VotesRepaired(nn.Module):
    """Takes the scores with the long axis last."""

    def forward(self, scores: Tensor) -> Tensor:
        return scores.softmax(0)[0]


class Case(NamedTuple):
    model: nn.Module
    arguments: tuple[Any, ...]


class Pair(NamedTuple):
    slow: type[nn.Module]
    repaired: type[nn.Module]
    arguments: Callable[[], tuple[Any, ...]]
    # Of each argument, where the repair changes how it is stored.
    adapt: Callable[[Any], Any] = lambda argument: argument

    def build(self) -> tuple[Case, Case]:
        """Both models, with the same weights and the same data."""
        torch.manual_seed(0)
        slow, repaired = self.slow().eval(), self.repaired().eval()
        repaired.load_state_dict(slow.state_dict())
        arguments = self.arguments()
        return Case(slow, arguments), Case(repaired, tuple(map(self.adapt, arguments)))


PAIRS = {
    "layout_conversion": Pair(Centring, CentringRepaired, lambda: (torch.randn(1, 96, 96, 16),)),
    "repeated_transpose": Pair(Heads, HeadsRepaired, lambda: (torch.randn(4, 256, 400),)),
    "unused_value": Pair(Leftover, LeftoverRepaired, lambda: (torch.randn(1024, 256),)),
    "many_small_copies": Pair(
        Boxes, BoxesRepaired, lambda: ([torch.randint(640, (5, 4)) for _ in range(64)],)
    ),
    "expanded_select": Pair(
        Masked, MaskedRepaired, lambda: (torch.randn(8, 256, 256), torch.rand(8, 256) < 0.8)
    ),
    "cpu_fallback": Pair(Precise, PreciseRepaired, lambda: (torch.randn(512, 128),)),
    "slow_operator": Pair(
        Votes, VotesRepaired, lambda: (torch.randn(200_000, 3),), lambda x: x.t().contiguous()
    ),
}

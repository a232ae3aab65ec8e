"""Two architectures that torchvision lacks, in their usual forms."""

import torch
from torch import Tensor, nn


def unit(
    inputs: int, outputs: int, size: int = 1, stride: int = 1, activation: type[nn.Module] = nn.SiLU
) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


def pair(inputs: int, outputs: int, activation: type[nn.Module] = nn.SiLU) -> nn.Module:
    return nn.Sequential(
        unit(inputs, outputs, 3, activation=activation),
        unit(outputs, outputs, 3, activation=activation),
    )


class UNet(nn.Module):
    """One level, with all the coarser ones inside it."""

    def __init__(self, inputs: int, width: int, depth: int) -> None:
        super().__init__()
        self.before = pair(inputs, width, nn.ReLU)
        self.depth = depth
        if depth:
            self.coarser = nn.Sequential(
                nn.MaxPool2d(2),
                UNet(width, 2 * width, depth - 1),
                nn.ConvTranspose2d(2 * width, width, 2, stride=2),
            )
            self.after = pair(2 * width, width, nn.ReLU)

    def forward(self, x: Tensor) -> Tensor:
        x = self.before(x)
        return self.after(torch.cat([self.coarser(x), x], 1)) if self.depth else x


def segmenter() -> nn.Module:
    return nn.Sequential(UNet(3, 32, depth=4), nn.Conv2d(32, 2, 1))


class PartialStage(nn.Module):
    """Half of the channels pass through a chain of blocks, and every step's result is kept."""

    def __init__(self, inputs: int, outputs: int, blocks: int = 1, residual: bool = False) -> None:
        super().__init__()
        half = outputs // 2
        self.split = unit(inputs, outputs)
        self.blocks = nn.ModuleList(pair(half, half) for _ in range(blocks))
        self.join = unit((2 + blocks) * half, outputs)
        self.residual = residual

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.split(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]) if self.residual else block(parts[-1]))
        return self.join(torch.cat(parts, 1))


class PoolingPyramid(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow = unit(width, width // 2)
        self.join = unit(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.narrow(x)]
        for _ in range(3):
            parts.append(nn.functional.max_pool2d(parts[-1], 5, 1, 2))
        return self.join(torch.cat(parts, 1))


class Detector(nn.Module):
    """A one-stage detector with the widths and depths of the smallest YOLOs, less the NMS."""

    BINS = 16  # Each side of a box is a distribution over as many distances.
    CLASSES = 80

    def __init__(self) -> None:
        super().__init__()

        def stage(width: int, blocks: int) -> nn.Module:
            shrink = unit(width // 2, width, 3, stride=2)
            return nn.Sequential(shrink, PartialStage(width, width, blocks, residual=True))

        def heads(width: int) -> nn.Module:
            return nn.ModuleList(
                nn.Sequential(pair(inputs, width), nn.Conv2d(width, width, 1))
                for inputs in (64, 128, 256)
            )

        self.fine = nn.Sequential(unit(3, 16, 3, stride=2), stage(32, 1), stage(64, 2))
        self.middle = stage(128, 2)
        self.coarse = nn.Sequential(stage(256, 1), PoolingPyramid(256))
        self.up = nn.ModuleList([PartialStage(384, 128), PartialStage(192, 64)])
        self.shrink = nn.ModuleList([unit(64, 64, 3, stride=2), unit(128, 128, 3, stride=2)])
        self.down = nn.ModuleList([PartialStage(192, 128), PartialStage(384, 256)])
        self.sides = heads(4 * self.BINS)
        self.classes = heads(self.CLASSES)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        def doubled(x: Tensor) -> Tensor:
            return nn.functional.interpolate(x, scale_factor=2.0)

        def per_anchor(heads: nn.ModuleList) -> Tensor:
            levels = zip(heads, (fine, middle, coarse), strict=True)
            return torch.cat([head(x).flatten(2) for head, x in levels], 2)

        fine = self.fine(image)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        middle = self.up[0](torch.cat([doubled(coarse), middle], 1))
        fine = self.up[1](torch.cat([doubled(middle), fine], 1))
        middle = self.down[0](torch.cat([self.shrink[0](fine), middle], 1))
        coarse = self.down[1](torch.cat([self.shrink[1](middle), coarse], 1))

        odds = per_anchor(self.sides).view(len(image), 4, self.BINS, -1).transpose(1, 2).softmax(1)
        distances = torch.arange(self.BINS, dtype=torch.float32).view(1, self.BINS, 1, 1)
        return nn.functional.conv2d(odds, distances)[:, 0], per_anchor(self.classes).sigmoid()

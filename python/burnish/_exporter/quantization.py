"""Makes a model that is prepared for quantization-aware training export its trained scales."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch.ao.nn.intrinsic import qat

from .errors import UnsupportedExportError
from .inference import patched

_NORMALIZED_CONVOLUTIONS = (qat.ConvBn1d, qat.ConvBn2d, qat.ConvBn3d)


class _Grid:
    """The integers that one fake quantizer rounds to."""

    def __init__(self, name: str, quantizer: Any) -> None:
        self.low, self.high = quantizer.quant_min, quantizer.quant_max
        self.dtype = torch.int8 if self.low < 0 else torch.uint8
        limits = torch.iinfo(self.dtype)
        if self.low < limits.min or self.high > limits.max:
            raise UnsupportedExportError(f"'{name}' quantizes to more than 8 bits")
        self.is_narrow = (self.low, self.high) != (limits.min, limits.max)
        self.axis = getattr(quantizer, "ch_axis", -1) if quantizer.scale.numel() > 1 else None
        shape = () if self.axis is None else (-1,)
        self._scale = quantizer.scale.reshape(shape).tolist()
        self._zero = quantizer.zero_point.float().round().reshape(shape).tolist()

    def tensors(self) -> tuple[Any, Any]:
        """The scale and the zero point. The tracer fails if two of its functions share a tensor."""
        return torch.tensor(self._scale), torch.tensor(self._zero)


class _Rounding(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, x: Any, grid: _Grid, rank: int) -> Any:
        scale, zero = (_spread(grid, each, rank) for each in grid.tensors())
        return (((x / scale).round() + zero).clamp(grid.low, grid.high) - zero) * scale

    @staticmethod
    def symbolic(graph: Any, x: Any, grid: _Grid, rank: int) -> Any:
        def constant(value: Any) -> Any:
            return graph.op("Constant", value_t=value)

        kind = x.type()
        scale, zero = grid.tensors()
        if grid.is_narrow:
            low, high = (
                constant(_spread(grid, (end - zero) * scale, rank)) for end in (grid.low, grid.high)
            )
            if grid.axis is None:
                x = graph.op("Clip", x, low, high)
            else:
                x = graph.op("Min", graph.op("Max", x, low), high)
        scales = constant(scale), constant(zero.to(grid.dtype))
        axis = {} if grid.axis is None else {"axis_i": grid.axis}
        x = graph.op("QuantizeLinear", x, *scales, **axis)
        return graph.op("DequantizeLinear", x, *scales, **axis).setType(kind)


def _spread(grid: _Grid, values: Any, rank: int) -> Any:
    return values if grid.axis is None else values.reshape(-1, *[1] * (rank - 1 - grid.axis % rank))


def _round(grid: _Grid, x: Any) -> Any:
    return _Rounding.apply(x, grid, x.dim())


def _folded(layer: Any) -> Any:
    """Training scales the weights by the norm, and undoes that before the norm. This just folds."""
    norm = layer.bn
    gain = norm.weight / torch.sqrt(norm.running_var + norm.eps)
    weight = layer.weight * gain.reshape(-1, *[1] * (layer.weight.dim() - 1))
    bias = ((0 if layer.bias is None else layer.bias) - norm.running_mean) * gain + norm.bias
    return lambda x: layer._conv_forward(x, layer.weight_fake_quant(weight), bias)


@contextlib.contextmanager
def explicit_scales(module: Any) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for name, each in module.named_modules():
            if isinstance(each, torch.ao.quantization.FakeQuantizeBase):
                is_on = bool(each.fake_quant_enabled[0])
                forward = partial(_round, _Grid(name, each)) if is_on else lambda x: x
                stack.enter_context(patched(each, "forward", forward))
            elif isinstance(each, _NORMALIZED_CONVOLUTIONS):
                stack.enter_context(patched(each, "_forward", _folded(each)))
        yield

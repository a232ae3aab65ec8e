"""Common layers that PyTorch's exporter refuses or gets wrong, in forms that it takes."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch

from .inference import patched

_END = 2**62


def _unflatten(graph: Any, x: Any, dim: Any, sizes: Any) -> Any:
    """The exporter's own form loses the rank or fixes the sizes, and so breaks attention."""

    def constant(value: int) -> Any:
        return graph.op("Constant", value_t=torch.tensor([value]))

    axis, shape = int(dim.node().t("value")), graph.op("Shape", x)
    before = graph.op("Slice", shape, constant(0), constant(axis))
    after = graph.op("Slice", shape, constant(axis + 1 or _END), constant(_END))
    return graph.op("Reshape", x, graph.op("Concat", before, sizes, after, axis_i=0))


def _dot(graph: Any, a: Any, b: Any) -> Any:
    return graph.op("MatMul", a, b)


@contextlib.contextmanager
def better_symbolics(opset: int) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for name, symbolic in (("aten::unflatten", _unflatten), ("aten::vdot", _dot)):
            torch.onnx.register_custom_op_symbolic(name, symbolic, opset)
            stack.callback(torch.onnx.unregister_custom_op_symbolic, name, opset)
        yield


def _rms_norm(layer: Any, x: Any) -> Any:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    mean = (wide * wide).mean(list(range(-len(layer.normalized_shape), 0)), keepdim=True)
    epsilon = torch.finfo(wide.dtype).eps if layer.eps is None else layer.eps
    normal = (wide * torch.rsqrt(mean + epsilon)).to(x.dtype)
    return normal if layer.weight is None else normal * layer.weight


def _windows(size: Any, count: Any) -> Any:
    """A row for each window of adaptive pooling, which averages the places that it covers."""
    places, rows = torch.arange(size)[None], torch.arange(count)[:, None]
    covers = (((places + 1) * count > rows * size) & (places * count < (rows + 1) * size)).float()
    return covers / covers.sum(1, keepdim=True)


def _adaptive_average(layer: Any, is_open: bool, x: Any) -> Any:
    """The exporter takes only windows that are all alike, on an image of a fixed size."""
    sizes, wanted = x.shape[-2:], layer.output_size
    counts = wanted if isinstance(wanted, Sequence) else [wanted] * 2
    if None not in counts:
        is_even = not is_open and not any(int(a) % b for a, b in zip(sizes, counts, strict=True))
        if is_even or max(counts) == 1:
            return type(layer).forward(layer, x)
    down, across = (
        _windows(size, size if count is None else count).to(x.dtype)
        for size, count in zip(sizes, counts, strict=True)
    )
    return down @ x @ across.t()


@contextlib.contextmanager
def standing_in(module: Any, *, is_open: bool) -> Iterator[None]:
    """`is_open` says whether any size but the batch's may vary.

    Only layers are changed. Scripts that compile during a trace need PyTorch's own functions.
    """
    with contextlib.ExitStack() as stack:
        for each in module.modules():
            if type(each) is torch.nn.AdaptiveAvgPool2d:
                forward = partial(_adaptive_average, each, is_open)
            elif type(each) is getattr(torch.nn, "RMSNorm", None):
                forward = partial(_rms_norm, each)
            else:
                continue
            stack.enter_context(patched(each, "forward", forward))
        yield

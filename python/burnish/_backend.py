"""`torch.compile(model, backend="burnish")`, for inference.

PyTorch hands over graphs whose weights are arguments like any other. Burnish needs them constant,
so a graph is converted when it is first called, and again if its weights or shapes change.
"""

import ctypes
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

import burnish

# For each graph. A model holds a copy of the weights, and a conversion takes seconds.
_MOST_MODELS = 8
_GLIMPSE_BYTES = 64


def _is_weight(value: object) -> bool:
    return isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")


def _is_input(value: object) -> bool:
    return isinstance(value, torch.Tensor) and not _is_weight(value)


def _version(tensor: Any) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


def _glimpse(tensor: Any) -> bytes:
    """A few bytes from its middle. A write through `.data` leaves the version as it was."""
    if not (tensor.is_cpu and tensor.is_contiguous()):
        return b""
    size = tensor.numel() * tensor.element_size()
    count = min(size, _GLIMPSE_BYTES)
    return ctypes.string_at(tensor.data_ptr() + (size - count) // 2, count)


class _Bound(torch.nn.Module):
    """The graph with all but its inputs filled in."""

    def __init__(self, graph: Any, args: Sequence[Any]) -> None:
        super().__init__()
        self.graph = graph
        self._fixed = {i: each for i, each in enumerate(args) if not isinstance(each, torch.Tensor)}
        self._count = len(args)
        for i, each in enumerate(args):
            if _is_weight(each):
                self.register_buffer(f"weight_{i}", each.detach())

    def forward(self, *inputs: Any) -> Any:
        rest = iter(inputs)
        known = {f"weight_{i}": each for i, each in self._fixed.items()} | self._buffers
        names = [f"weight_{i}" for i in range(self._count)]
        return self.graph(*[known[name] if name in known else next(rest) for name in names])


class _NoGradient(torch.autograd.Function):
    """Otherwise training would go on in silence, without the gradients of this graph."""

    @staticmethod
    def forward(_: Any, output: Any, *__: Any) -> Any:
        return output.clone()

    @staticmethod
    def backward(*_: Any) -> None:
        raise burnish.UnsupportedError('backend="burnish" is for inference, and has no gradients')


class _Compiled:
    def __init__(self, graph: Any, options: Mapping[str, Any]) -> None:
        self._graph = graph
        self._options = {"progress": False, **options}
        # By the shapes and numbers that each was made for. None where PyTorch runs the graph.
        self._models: dict[object, burnish.Model | None] = {}
        self._weights: list[Any] = []

    def __call__(self, *args: Any) -> Any:
        model = self._model_for(args)
        if model is None:
            return self._graph(*args)
        outputs = model(*filter(_is_input, args))
        learning = [
            x for x in args if torch.is_grad_enabled() and getattr(x, "requires_grad", False)
        ]
        if not learning:
            return outputs
        return tuple(
            _NoGradient.apply(x, learning[0]) if isinstance(x, torch.Tensor) else x for x in outputs
        )

    def _model_for(self, args: Sequence[Any]) -> burnish.Model | None:
        # Holding the weights keeps their addresses from being used again.
        weights = list(filter(_is_weight, args))
        versions = [(each.data_ptr(), _version(each), _glimpse(each)) for each in weights]
        key = (
            *versions,
            *[(x.shape, x.dtype) if isinstance(x, torch.Tensor) else x for x in args],
        )
        if key not in self._models:
            if len(self._models) == _MOST_MODELS:
                _give_up(f"it has met {_MOST_MODELS} shapes or sets of weights already")
                return None
            self._weights += [each.detach() for each in weights]
            self._models[key] = self._convert(args)
        return self._models[key]

    def _convert(self, args: Sequence[Any]) -> burnish.Model | None:
        inputs = tuple(filter(_is_input, args))
        if not inputs or any(each.device.type != "cpu" for each in inputs):
            return None
        if self._has_effects(args):
            _give_up("it writes to its inputs or buffers")
            return None
        settings: dict[str, Any] = {"test_data": [inputs], **self._options}
        try:
            if settings.get("budget"):
                return burnish.optimize(_Bound(self._graph, args), **settings)[0]
            return burnish.convert(_Bound(self._graph, args), **settings)
        except burnish.Error as error:
            _give_up(str(error))
            return None

    def _has_effects(self, args: Sequence[Any]) -> bool:
        with torch.inference_mode(False), torch.no_grad(), torch.random.fork_rng(devices=[]):
            copies = [x.clone() if isinstance(x, torch.Tensor) else x for x in args]
            self._graph(*copies)
        return any(
            x._version > 0 or not torch.allclose(x, old, 0, 0, equal_nan=True)
            for x, old in zip(copies, args, strict=True)
            if isinstance(x, torch.Tensor)
        )


def _give_up(why: str) -> None:
    warnings.warn(f"Burnish leaves a graph to PyTorch: {why}", stacklevel=2)


def compile_graph(
    graph: Any, _: Sequence[Any], *, options: Mapping[str, Any] | None = None, **__: Any
) -> Callable[..., Any]:
    """`options` are arguments of `burnish.optimize`. Without a `budget`, nothing is timed."""
    return _Compiled(graph, options or {})

"""Running the user's module for inference, and leaving it as it was found."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from .state import Snapshot

_ABSENT = object()


@contextlib.contextmanager
def patched(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Sets an attribute of one object or module, without the object's own `__setattr__`."""
    attributes = vars(owner)
    old = attributes.get(name, _ABSENT)
    attributes[name] = value
    try:
        yield
    finally:
        if old is _ABSENT:
            del attributes[name]
        else:
            attributes[name] = old


@contextlib.contextmanager
def plain_attention() -> Iterator[None]:
    """The fused kernels of `nn.Transformer` have no ONNX form, and zero the padded places.

    It also looks whether a mask is causal, and if so drops it, which tracing would freeze.
    """

    def is_said_causal(mask: Any, is_causal: bool | None = None, size: Any = None) -> bool:
        return is_causal is True

    switch = getattr(torch.backends, "mha", None)
    with (
        patched(torch.nn.modules.transformer, "_detect_is_causal_mask", is_said_causal),
        contextlib.ExitStack() as stack,
    ):
        if switch:
            stack.callback(switch.set_fastpath_enabled, switch.get_fastpath_enabled())
            switch.set_fastpath_enabled(False)
        yield


def _from_array(array: Any, convert: Any = torch.from_numpy) -> Any:
    return array if isinstance(array, torch.Tensor) else convert(array)


@contextlib.contextmanager
def inferring(module: Any, *, restoring: bool = False) -> Iterator[None]:
    """As after `eval()`, with no gradients, and with the observers of quantization switched off."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.no_grad())
        stack.enter_context(torch.random.fork_rng(devices=[]))
        # Where the module takes a NumPy array, it is given a tensor, which the tracer can follow.
        stack.enter_context(patched(torch, "from_numpy", _from_array))
        for each in module.modules():
            # Not through eval(), which an ExportedProgram refuses and some models extend.
            if getattr(each, "training", False):
                stack.callback(setattr, each, "training", True)
                each.training = False
            if isinstance(switch := getattr(each, "observer_enabled", None), torch.Tensor):
                stack.callback(switch.copy_, switch.clone())
                switch.zero_()
        if restoring:
            stack.callback(Snapshot(module).restore)
        yield

"""Finds the lines where a module reads an input's values in Python. Tracing freezes those.

The tracer warns of them too, but cannot tell them from the many harmless readings of sizes.
"""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from .errors import is_users_file
from .nesting import walk

_READS = {"__bool__", "__int__", "__float__", "__index__", "__array__", "item", "tolist", "numpy"}
_TAKE_ONLY_SHAPES = ("new_", "zeros_like", "ones_like", "full_like", "empty_like")


def users_line() -> str | None:
    """The innermost line on the stack that is the model's own, as "file:line"."""
    frame: FrameType | None = sys._getframe(1)
    while frame and not (
        is_users_file(frame.f_code.co_filename)
        and frame.f_globals is not vars(sys.modules["warnings"])
    ):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else None


class ValueReads(torch.overrides.TorchFunctionMode):
    def __init__(self, module: Any) -> None:
        super().__init__()
        self.lines: set[str | None] = set()
        # What is known not to depend on the inputs' values.
        self._constants = torch.utils.weak.WeakIdKeyDictionary()
        for each in module.modules():
            for value in (
                *vars(each).values(),
                *each._buffers.values(),
                *each._parameters.values(),
            ):
                if isinstance(value, torch.Tensor):
                    self._constants[value] = True

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        given = (args[1:] if name.startswith(_TAKE_ONLY_SHAPES) else args, kwargs)
        is_constant = all(each in self._constants for each in _tensors(given))
        if name in _READS and not is_constant:
            self.lines.add(users_line())
        result = function(*args, **(kwargs or {}))
        for each in _tensors(args[0] if name == "__setitem__" else result):
            if is_constant:
                self._constants[each] = True
            else:
                self._constants.pop(each, None)
        return result


def _tensors(value: object) -> list[Any]:
    return [item for _, _, item in walk(value) if isinstance(item, torch.Tensor)]

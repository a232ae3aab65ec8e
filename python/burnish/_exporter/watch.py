"""Finds the lines where a module reads an input's values in Python. Tracing freezes those.

The tracer warns of them too, but cannot tell them from the many harmless readings of sizes.
"""

import ast
import linecache
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from .errors import is_users_file
from .nesting import walk

_READS = {"__bool__", "__int__", "__float__", "__index__", "__array__", "item", "tolist", "numpy"}
# The tracer does not warn of these.
_COMPARISONS = {"equal", "allclose"}
# The sizes of their results depend on values.
_SELECTIONS = ("nonzero", "argwhere", "masked_select", "unique", "nms")
_TAKE_ONLY_SHAPES = ("new_", "zeros_like", "ones_like", "full_like", "empty_like")


def users_line() -> str | None:
    """The innermost line on the stack that is the model's own, as "file:line"."""
    frame: FrameType | None = sys._getframe(1)
    while frame and not (
        is_users_file(frame.f_code.co_filename)
        and frame.f_globals is not vars(sys.modules["warnings"])
    ):
        # Further out is only what called Burnish.
        if frame.f_globals.get("__name__") == f"{__package__}.exported":
            return "one of PyTorch's layers"
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else None


def only_checks(line: str) -> bool:
    """Whether "file:line" is an assertion, or a condition that guards only a `raise`."""
    file, _, number = line.rpartition(":")
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except SyntaxError:
        return False
    for node in ast.walk(tree):
        if isinstance(node, ast.If) and isinstance(node.body[0], ast.Raise):
            check: ast.expr | ast.stmt = node.test
        elif isinstance(node, ast.Assert) or (
            isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("_assert", "_check")
        ):
            check = node
        else:
            continue
        if node.lineno <= int(number) <= (check.end_lineno or 0):
            return True
    return False


class ValueReads(torch.overrides.TorchFunctionMode):
    def __init__(self, module: Any) -> None:
        super().__init__()
        self.lines: set[str | None] = set()
        self.comparisons: list[str] = []
        # Whether any size depends on the inputs' values.
        self.selects = False
        # Whether packed sequences are padded to the longest of them.
        self.unpacks = False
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
        is_constant = all(each in self._constants for each in tensors_in(given))
        if name in _READS and not is_constant:
            self.lines.add(users_line())
        if name in _COMPARISONS and not is_constant and (line := users_line()):
            self.comparisons.append(line)
        self.selects |= not is_constant and _selects(name, args)
        self.unpacks |= name == "_pad_packed_sequence"
        result = function(*args, **(kwargs or {}))
        for each in tensors_in(args[0] if name == "__setitem__" else result):
            if is_constant:
                self._constants[each] = True
            else:
                self._constants.pop(each, None)
        if name == "_pack_padded_sequence":
            # Recurrent layers read its batch sizes, and the exporter deals with that.
            self._constants[result[1]] = True
        return result


def _selects(name: str, args: Any) -> bool:
    if name == "__getitem__":
        return any(each.dtype == torch.bool for each in tensors_in(args[1]))
    return name.startswith(_SELECTIONS) or (name == "where" and len(args) == 1)


def tensors_in(value: object) -> list[Any]:
    return [item for _, _, item in walk(value) if isinstance(item, torch.Tensor)]

"""Finds what a module changes in itself as it runs. An export would freeze that in silence."""

import copy
from typing import Any

import torch

from .nesting import CONSTANTS, walk

_BOOKKEEPING = frozenset(vars(torch.nn.Module()))


def _attributes(module: Any) -> dict[str, Any]:
    if isinstance(module, torch.jit.ScriptModule):
        kind = torch._C.ConcreteModuleType.from_jit_type(module._c._type())
        found = {name: module._c.getattr(name) for name in kind.get_attributes()}
    else:
        found = {**vars(module), **module._buffers, **module._parameters}
    return {name: value for name, value in found.items() if name not in _BOOKKEEPING}


def same(a: Any, b: Any) -> bool:
    if isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor):
        if a is b or a.is_quantized:
            return True
        return a.shape == b.shape and bool(((a == b) | ((a != a) & (b != b))).all())
    return a is b or (type(a) is type(b) and (not isinstance(a, CONSTANTS) or a == b))


def _copy(value: Any) -> Any:
    """Deep in containers and buffers. Weights are too large, and other objects too various."""
    if isinstance(value, torch.Tensor):
        return value if isinstance(value, torch.nn.Parameter) else value.clone()
    if type(value) in (list, tuple):
        return type(value)(map(_copy, value))
    if type(value) is dict:
        return {key: _copy(item) for key, item in value.items()}
    return copy.copy(value) if isinstance(value, set) else value


class Snapshot:
    def __init__(self, module: Any) -> None:
        self._saved = []
        for path, each in module.named_modules():
            values = _attributes(each)
            weights = {id(weight) for weight in each.parameters(recurse=False)}
            copies = {k: v if id(v) in weights else _copy(v) for k, v in values.items()}
            self._saved.append((f"{path}." if path else "", each, values, copies))

    def changed(self) -> list[str]:
        """Such as "encoder.hidden"."""
        return [
            prefix + name
            for prefix, module, _, copies in self._saved
            for name in self._changed_in(module, copies)
        ]

    def restore(self) -> None:
        for _, module, values, copies in self._saved:
            for name in self._changed_in(module, copies):
                if name not in copies:
                    delattr(module, name)
                elif isinstance(values[name], torch.Tensor):
                    # Others may hold the same tensor.
                    values[name].data = copies[name].clone()
                    setattr(module, name, values[name])
                else:
                    setattr(module, name, _copy(copies[name]))

    @staticmethod
    def _changed_in(module: Any, copies: dict[str, Any]) -> list[str]:
        def differs(old: Any, new: Any) -> bool:
            before, after = ([item for _, _, item in walk(each)] for each in (old, new))
            return len(before) != len(after) or not all(map(same, before, after))

        now = _attributes(module)
        return [name for name in now if name not in copies or differs(copies[name], now[name])]

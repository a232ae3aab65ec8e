"""Example tensors: of stated shapes, and unlike the ones that a model is traced on."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from .errors import ExportError
from .nesting import Path, describe, is_tensor, rebuild, walk
from .route import Stated

_STEP = re.compile(r"\[([^\[\]]*)\]|\((\d+)\)")
_POSITION = re.compile(r"(?:input|arr)_(\d+)")


def as_tensor(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.detach().cpu()
    array = np.asarray(value)
    return torch.from_numpy(array.astype(array.dtype.newbyteorder("="), order="C"))


def mapped(value: Any, change: Callable[[Path, Any], Any]) -> Any:
    """A copy of a nest, with each innermost item changed."""
    items = {repr(path): (path, item) for path, _, item in walk(value)}
    names = {path: name for name, (path, _) in items.items()}
    return rebuild(describe(value, names), lambda name: change(*items[name]))


def copied(value: Any) -> Any:
    """Models may write to their inputs, and to their last outputs."""
    return mapped(value, lambda _, item: as_tensor(item).clone() if is_tensor(item) else item)


def position_in(name: str) -> int | None:
    match = _POSITION.fullmatch(name)
    return int(match[1]) if match else None


def split_element(name: str) -> tuple[str, list[tuple[type, Any]]]:
    """ "input_0[1][key]" gives "input_0" and [(list, 1), (dict, "key")]."""
    head = re.split(r"[\[(]", name)[0]
    if _STEP.sub("", name) != head:
        return name, []
    steps: list[tuple[type, Any]] = []
    for key, index in _STEP.findall(name):
        if index or key.isdecimal():
            steps.append((tuple if index else list, int(index or key)))
        else:
            steps.append((dict, key))
    return head, steps


def nest(elements: Mapping[str, Any]) -> dict[str, Any]:
    """Items by their elements' names become nests, by the first level of those."""
    groups: dict[str, list[tuple[list[tuple[type, Any]], Any]]] = {}
    for name, item in elements.items():
        head, steps = split_element(name)
        groups.setdefault(head, []).append((steps, item))
    return {head: _assemble(head, entries) for head, entries in groups.items()}


def _assemble(name: str, entries: list[tuple[list[tuple[type, Any]], Any]]) -> Any:
    if len(entries) == 1 and not entries[0][0]:
        return entries[0][1]
    kinds = {steps[0][0] if steps else None for steps, _ in entries}
    kind = kinds.pop()
    if kinds or kind is None:
        raise ExportError(f"{name} is named as more than one of a tensor, list, tuple and dict")
    groups: dict[Any, list[tuple[list[tuple[type, Any]], Any]]] = {}
    for steps, item in entries:
        groups.setdefault(steps[0][1], []).append((steps[1:], item))
    items = {key: _assemble(f"{name}[{key}]", group) for key, group in groups.items()}
    return items if kind is dict else kind(in_order(items, f"{name}[{{}}]"))


def in_order(items: Mapping[int, Any], spelling: str) -> list[Any]:
    for index in range(len(items)):
        if index not in items:
            raise ExportError(f"{spelling.format(index)} is missing, though later items are named")
    return [items[index] for index in range(len(items))]


def stated_points(stated: Sequence[Stated]) -> list[list[list[int]]]:
    """For each step, the shape of each input: a set's members, or a range's ends and middle."""
    lengths = {len(each.shapes) for each in stated if not each.is_range and len(each.shapes) > 1}
    if len(lengths) > 1:
        raise ExportError("the stated sets of shapes advance together, so must be equally long")
    steps = lengths.pop() if lengths else 3 if any(each.is_range for each in stated) else 1

    def shape_at(each: Stated, step: int) -> list[int]:
        if not each.is_range:
            return each.shapes[step % len(each.shapes)]
        # A multiple of what divides both ends suits a model that halves its input some times.
        return [
            low + (high - low) // unit * step // (steps - 1) * unit
            for low, high in zip(*each.shapes, strict=True)
            for unit in [math.gcd(low, high) or 1]
        ]

    return [[shape_at(each, step) for each in stated] for step in range(steps)] if stated else []


def generated(name: str, shape: Sequence[int], dtype: Any, integers: int, seed: int) -> Any:
    """Masks are ones, bools alternate, and other integers are below `integers`."""
    random = torch.Generator().manual_seed(seed)
    if dtype == torch.bool and shape:
        # True means "keep" to some layers and "hide" to others, and none takes all hidden.
        return (torch.arange(shape[-1]) % 2 == 0).expand(*shape).clone()
    if "mask" in name.lower() or dtype == torch.bool:
        return torch.ones(shape, dtype=dtype)
    if dtype.is_floating_point:
        return torch.randn(shape, generator=random).to(dtype)
    high = 256 if dtype == torch.uint8 else integers
    return torch.randint(high, tuple(shape), generator=random, dtype=dtype)


def resized(tensor: Any, shape: Sequence[int]) -> Any:
    """Repeats or crops along each axis, so the values stay of the kind that the model takes."""
    for axis, size in enumerate(shape):
        tensor = tensor.index_select(axis, torch.arange(size) % tensor.shape[axis])
    return tensor


def varied(tensor: Any, seed: int) -> Any:
    """Other values within the same bounds."""
    if tensor.numel() < 2:
        return tensor * 0.75 if tensor.is_floating_point() else tensor
    if not tensor.is_floating_point():
        # The first place stays, since it may hold a start token or a mask's only 1.
        rest = tensor.flatten()
        return torch.cat([rest[:1], rest[1:].roll(1 + seed)]).reshape(tensor.shape)
    other = tensor.flatten().roll(tensor.numel() // 3 + 1 + seed).reshape(tensor.shape)
    is_discrete = not tensor.isfinite().all() or (tensor == tensor.round()).all()
    return other if is_discrete else 0.7 * other + 0.3 * tensor.flip(-1)

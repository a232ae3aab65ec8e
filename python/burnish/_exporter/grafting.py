"""For a model that is exported by parts: watching how they are called, and standing in for them."""

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import torch

from .examples import copied
from .inference import patched
from .route import Call, Part, parameters_of


@contextlib.contextmanager
def recording(parts: Mapping[Part, str], label: str, *, tuned: bool) -> Iterator[None]:
    """Adds to each part the first call of its module's method of the given name."""
    called: set[Part] = set()

    def record(part: Part, *args: Any, **kwargs: Any) -> Any:
        if part not in called:
            called.add(part)
            part.calls.append(Call(copied(part.parameters.bind(args, kwargs)), label, tuned))
        return part.function(*args, **kwargs)

    with contextlib.ExitStack() as stack:
        for part, method in parts.items():
            stack.enter_context(patched(part.module, method, partial(record, part)))
        yield


def part_for(name: str, module: Any, method: str) -> Part:
    function = getattr(module, method)
    return Part(name, module, function, [], parameters_of(function))


def hollow_copy(
    module: Any,
    replaced: Iterable[Any],
    refuse: Callable[[str], Exception],
    shared: Iterable[Any] = (),
) -> Any:
    """A copy in which the `replaced` submodules keep their attributes, but hold no memory.

    The code around them reads their configs, types and sizes. Calling one raises `refuse(name)`.
    """
    memo = {id(each): each for each in shared}
    emptied = {id(inner) for each in replaced for inner in each.modules()}
    for each in module.modules():
        for weight in each.parameters(recurse=False) if id(each) in emptied else ():
            blank = torch.full(
                (), float("nan") if weight.is_floating_point() else 0, dtype=weight.dtype
            )
            memo[id(weight)] = torch.nn.Parameter(blank.expand(weight.shape), requires_grad=False)
    result = copy.deepcopy(module, memo)

    def fail(name: str, *_: Any, **__: Any) -> None:
        raise refuse(name)

    for (name, old), new in zip(module.named_modules(), result.modules(), strict=True):
        if id(old) in emptied:
            vars(new)["forward"] = partial(fail, name or type(module).__name__)
            for key, buffer in new._buffers.items():
                if buffer is not None and buffer.is_meta:
                    new._buffers[key] = torch.zeros((), dtype=buffer.dtype).expand(buffer.shape)
    return result.eval()

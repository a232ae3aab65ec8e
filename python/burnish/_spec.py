"""The settings that a result was measured with."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Spec:
    """The settings that a result was measured with.

    Inside `with spec:` they are the defaults of `load`, `optimize` and `convert`, for this thread
    or task. The model that came with the spec has them already.
    """

    threads: int | None = None
    bank: str | None = None
    disable_passes: tuple[str, ...] = ()

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])


_entered: ContextVar[tuple[Spec, ...]] = ContextVar("burnish_specs", default=())


def current_spec() -> Spec:
    entered = _entered.get()
    return entered[-1] if entered else Spec()

"""Checks plain arguments, so that a mistake is named rather than met as a binding's TypeError."""

import os
from collections.abc import Iterable
from numbers import Integral, Real
from typing import TypeAlias

from burnish._core import Error

PathLike: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Iterable[str]

_INT_MAX = 2**31 - 1


def as_path(value: object, what: str) -> bytes:
    if not isinstance(value, str | os.PathLike):
        raise Error(f"{what} must be a path, not {type(value).__name__}")
    path = os.fsencode(value)
    if b"\0" in path:
        raise Error(f"{what} holds a NUL character, which no path can")
    return path


def as_text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise Error(f"{what} must be a string, not {type(value).__name__}")
    return value


def as_names(value: Names | None, what: str) -> list[str]:
    if value is None:
        return []
    names = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return [as_text(name, f"each name in {what}") for name in names]


def as_number(value: object, what: str) -> float:
    if not isinstance(value, Real):
        raise Error(f"{what} must be a number, not {type(value).__name__}")
    return float(value)


def as_threads(value: object) -> int:
    """The count for the C++ API, where 0 asks for the default."""
    if value is None:
        return 0
    if not isinstance(value, Integral) or int(value) < 0:
        raise Error(f"threads is {value!r}; give a whole number from 1 up, or None for the default")
    return min(int(value), _INT_MAX)

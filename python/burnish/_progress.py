"""Passes a job's progress on to the caller's callback, or shows it on `sys.stderr`."""

import sys
from collections.abc import Callable
from typing import Self, TypeAlias

ProgressCallback: TypeAlias = Callable[[int, str], object]

_BAR_WIDTH = 30
_CLEAR_LINE = "\r\x1b[K"


class Progress:
    """The callback for one job. Leaving its `with` block takes the bar off the terminal."""

    def __init__(self, wanted: bool | ProgressCallback) -> None:
        self._wanted = wanted
        self._last = (-1, "")
        self._drawn = False
        self.warnings: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._drawn:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)

    def __call__(self, percent: int, phase: str) -> None:
        # A job repeats itself, to give signals their chance.
        if (percent, phase) == self._last:
            return
        self._last = (percent, phase)
        if callable(self._wanted):
            self._wanted(percent, phase)
        elif self._wanted and sys.stderr:
            self._show(percent, phase)

    def note(self, message: str) -> None:
        """Shows what cannot wait for the job's end, such as whom it is waiting for."""
        if self._wanted and sys.stderr:
            print(
                f"{_CLEAR_LINE if self._drawn else ''}note: {message}", file=sys.stderr, flush=True
            )

    def warn(self, message: str) -> None:
        self.warnings.append(message)

    def _show(self, percent: int, phase: str) -> None:
        if sys.stderr.isatty():
            self._drawn = True
            bar = ("#" * (percent * _BAR_WIDTH // 100)).ljust(_BAR_WIDTH, "-")
            print(f"{_CLEAR_LINE}[{bar}] {percent:3}% {phase}", end="", file=sys.stderr, flush=True)
        else:
            print(f"[Progress] {percent}%, phase: {phase}.", file=sys.stderr, flush=True)

"""Results to read: as text for people, and as JSON or a dict for programs."""

import json
from typing import Any, Generic, TypeVar

from burnish import _core

_Native = TypeVar("_Native", _core.Report, _core.Profile, _core.ModelInfo)


class _Document(Generic[_Native]):
    def __init__(self, native: _Native) -> None:
        self._native: _Native = native

    def to_json(self) -> str:
        return self._native.to_json()

    def to_dict(self) -> dict[str, Any]:
        """The JSON form as a new dict."""
        document: dict[str, Any] = json.loads(self.to_json())
        return document

    def __repr__(self) -> str:
        return self._native.to_text().rstrip("\n")


class Report(_Document[_core.Report]):
    """What `optimize` did, what each step gained, and how well the answers held. Print it."""

    def to_html(self) -> str:
        """A page that needs no other file."""
        return self._native.to_html()


class Profile(_Document[_core.Profile]):
    """Where a model's time goes, and which lines of its code to change. Print it."""

    def to_html(self) -> str:
        """A page that needs no other file, with a timeline, a roofline and annotated source."""
        return self._native.to_html()

    def to_trace(self) -> str:
        """One run in Chrome's Trace Event format, which Perfetto opens."""
        return self._native.to_trace()


class ModelInfo(_Document[_core.ModelInfo]):
    """A model's inputs, outputs, operators and size, and all that Burnish cannot run. Print it."""

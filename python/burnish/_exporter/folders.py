"""A result in several parts as a folder: `burnish.json`, their offline models, and the rest."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import sources
from .errors import ExportError, UnsupportedExportError, explained

MANIFEST = "burnish.json"
VERSION = 1

_PACKAGES = {"diffusers": "diffusers", "mmdetection": "mmdet"}


def family_of(kind: str) -> Any:
    """A module with `write_rest`, `read_rest` and `graft`."""
    return sources.family(_PACKAGES[kind])


def write_rest(kind: str, whole: Any, parts: Sequence[str], folder: Path) -> None:
    """All but the offline models, which are `<part>.burnish`."""
    with explained("what stays in PyTorch cannot be saved", "check the disk and the model"):
        family_of(kind).write_rest(whole, parts, folder)
        manifest = {"version": VERSION, "kind": kind, "parts": list(parts)}
        (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")


def read_manifest(folder: Path) -> tuple[str, list[str]]:
    """The kind, and the parts' names."""
    if not (folder / MANIFEST).is_file():
        raise ExportError(f"{folder}: is a folder without {MANIFEST}, so Burnish did not save it")
    with explained(f"{folder / MANIFEST}: is damaged", "save the model again"):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["version"] > VERSION or manifest["kind"] not in _PACKAGES:
            raise UnsupportedExportError(f"{folder}: a later release wrote it; upgrade Burnish")
        parts = [Path(name).name for name in manifest["parts"]]
        return manifest["kind"], parts

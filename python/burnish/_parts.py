"""Results in several parts: the framework's own object, with offline models inside it."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from burnish import _core
from burnish._arguments import PathLike, as_path
from burnish._core import UnsupportedError
from burnish._exporter import folders
from burnish._exporter.errors import explained
from burnish._model import Model
from burnish._torch_model import public_errors

_UNSEEN = (
    "is called in a way that the test data did not show, and its weights are now in an offline "
    "model; optimize again with such a call as test data"
)


def _refuse(name: str, why: str = _UNSEEN) -> Exception:
    return UnsupportedError(f"'{name}' {why}")


def assemble(kind: str, whole: Any, models: Mapping[str, Model]) -> Any:
    """A copy of `whole` that runs on `models`. It has them as `parts`, and can `save` itself."""
    result = folders.family_of(kind).graft(whole, models, _refuse)

    def fill(staging: bytes, keep_packed: bool) -> None:
        folder = Path(os.fsdecode(staging))
        with public_errors():
            folders.write_rest(kind, result, list(models), folder)
        for name, model in models.items():
            model.save(folder / f"{name}.burnish", keep_packed=keep_packed)

    def save(path: PathLike, *, keep_packed: bool = False) -> None:
        """Writes a folder for `burnish.load`, whole or not at all."""
        _core.write_result_folder(as_path(path, "path"), lambda staging: fill(staging, keep_packed))

    # The pipeline's own way to save would write weights that are no longer there.
    vars(result).update(parts=dict(models), save=save, save_pretrained=save)
    return result


def is_saved(path: Path) -> bool:
    return os.path.isfile(path / folders.MANIFEST)  # noqa: PTH113


def load(folder: Path, open_file: Callable[[Path], Model], trust_code: bool) -> Any:
    with public_errors():
        kind, names = folders.read_manifest(folder)
        family = folders.family_of(kind)
        models = {name: open_file(folder / f"{name}.burnish") for name in names}
        with explained(f"{folder}: what stays in PyTorch cannot be opened", "save the model again"):
            return assemble(kind, family.read_rest(folder, names, trust_code), models)

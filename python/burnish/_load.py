"""Opening what was saved, as the class that suits it."""

import os
import warnings
from pathlib import Path

from burnish import _core, _parts, _torch_model
from burnish._arguments import PathLike, as_path, as_threads
from burnish._model import Model
from burnish._spec import current_spec


def wrap(native: _core.Model) -> Model:
    notes = native.metadata("pytorch")
    return _torch_model.wrap(native, notes) if notes else Model(native)


def load(path: PathLike, threads: int | None = None, *, trust_code: bool = False) -> Model:
    """Opens an offline model, or the folder of a pipeline or an MMDetection detector.

    `threads` is the most that one run uses. It defaults to the count that the model was tuned with,
    and is capped by the cores that this process may use. `trust_code` lets a folder's configs name
    classes from outside their frameworks.
    """
    count = as_threads(current_spec().threads if threads is None else threads)
    place = Path(os.fsdecode(as_path(path, "path")))
    messages: dict[str, None] = {}

    def open_file(file: PathLike) -> Model:
        native = _core.Model.load(os.fsencode(file), count)
        messages.update(dict.fromkeys(native.warnings))
        return wrap(native)

    model = _parts.load(place, open_file, trust_code) if _parts.is_saved(place) else open_file(path)
    warn_caller(list(messages))
    return model


def warn_caller(messages: list[str]) -> None:
    """Warns at the line that called the public function that called this."""
    for message in messages:
        warnings.warn(message, stacklevel=3)

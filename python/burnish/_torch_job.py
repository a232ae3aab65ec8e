"""A job on a model of PyTorch or its families, with the exporter in this very process."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Mapping
from typing import Any

from burnish import _core, _parts, _torch_model
from burnish._arguments import as_path
from burnish._core import Error
from burnish._exporter.session import Session
from burnish._job import set_calib_data, set_metric, to_options
from burnish._load import wrap
from burnish._model import Model
from burnish._progress import Progress
from burnish._source import needs_export
from burnish._spec import Spec


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def takes(arguments: Mapping[str, Any]) -> bool:
    source = arguments["source"]
    return needs_export(source) and not (_is_path(source) and arguments["python"] is not None)


def _iterate(data: Any, what: str) -> Iterator[Any]:
    """Nothing for a path, whose samples the C++ API reads."""
    if data is None or _is_path(data):
        return iter(())
    try:
        return iter([data] if isinstance(data, Mapping) or hasattr(data, "__array__") else data)
    except TypeError:
        raise Error(f"{what} must be a list of samples, not {type(data).__name__}") from None


@contextlib.contextmanager
def _exported(
    source: object, samples: list[Any], options: _core.Options, progress: Progress
) -> Iterator[tuple[Session, _core.Export]]:
    path = as_path(source, "source") if _is_path(source) else b""
    with contextlib.closing(Session(None if path else source, samples)) as session:
        yield session, _core.Export.make(path, options, session.answer, progress)


def _calibration(session: Session, samples: Iterator[Any]) -> Iterator[Any]:
    exported = session.parts[0]
    for sample in samples:
        assert exported.part.read is not None
        with _torch_model.public_errors():
            yield exported.sample(exported.part.read(sample))


@contextlib.contextmanager
def _job(
    arguments: Mapping[str, Any], spec: Spec, progress: Progress
) -> Iterator[tuple[Session, _core.Export, _core.Options]]:
    objects = {name for name in ("test_data", "calib_data") if not _is_path(arguments[name])}
    options = to_options({**arguments, **dict.fromkeys(objects)}, spec)
    samples = list(_iterate(arguments["test_data"], "test_data"))
    calibration = _iterate(arguments["calib_data"], "calib_data")
    first = list(itertools.islice(calibration, 1))
    if arguments["test_data"] is None:
        samples = first

    with _exported(arguments["source"], samples, options, progress) as (session, export):
        if "calib_data" in objects and arguments["calib_data"] is not None:
            set_calib_data(options, _calibration(session, itertools.chain(first, calibration)))
        if arguments["metric"] is not None:
            notes = session.parts[0].notes()
            set_metric(options, arguments["metric"], lambda model: _torch_model.wrap(model, notes))
        yield session, export, options


def run(
    arguments: Mapping[str, Any], spec: Spec, progress: Progress, *, tunes: bool
) -> tuple[Model, _core.Model, _core.Report | None]:
    """Gives the result, one of its offline models, and the report if it `tunes`."""
    with _job(arguments, spec, progress) as (session, export, options):
        natives, report = export.run(options, tunes, progress)

    route = session.route
    assert route is not None
    models = {part.name: wrap(native) for part, native in zip(route.parts, natives, strict=True)}
    if route.whole is None:
        return models["model"], natives[0], report
    return _parts.assemble(route.kind, route.whole, models), natives[0], report


def profile(arguments: Mapping[str, Any], spec: Spec, progress: Progress) -> _core.Profile:
    with _job(arguments, spec, progress) as (_, export, options):
        return export.profile(options, progress)


def inspect(source: object, options: _core.Options) -> _core.ModelInfo:
    with _exported(source, [], options, Progress(False)) as (_, export):
        return export.inspect()

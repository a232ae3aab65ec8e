"""Turns the arguments of `optimize` and `convert` into those of the C++ API."""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, SupportsFloat

from burnish import _core
from burnish._arguments import as_names, as_number, as_path, as_text, as_threads
from burnish._arrays import to_tensors
from burnish._core import Error
from burnish._model import Model
from burnish._spec import Spec, current_spec


def to_spec(arguments: Mapping[str, Any]) -> Spec:
    """The job's settings, with the enclosing `with spec:` filling those that were not given."""
    outer = current_spec()
    threads, bank, disabled = arguments["threads"], arguments["bank"], arguments["disable_passes"]
    return Spec(
        outer.threads if threads is None else threads,
        outer.bank if bank is None else os.fsdecode(as_path(bank, "bank")),
        outer.disable_passes if disabled is None else tuple(as_names(disabled, "disable_passes")),
    )


def to_options(arguments: Mapping[str, Any], spec: Spec) -> _core.Options:
    options = _core.Options(
        as_text(arguments["optimization_level"], "optimization_level"),
        as_text(arguments["device_type"], "device_type"),
        os.fsencode(spec.bank or ""),
    )
    options.threads = as_threads(spec.threads)
    options.disabled_passes = list(spec.disable_passes)
    options.inputs = as_names(arguments["inputs"], "inputs")
    options.outputs = as_names(arguments["outputs"], "outputs")
    set_source_options(options, arguments)
    if arguments["test_data"] is not None:
        options.test_data = _to_samples(arguments["test_data"])
    options.set_calibration(as_text(arguments["calibration"], "calibration"))
    if arguments["calib_data"] is not None:
        set_calib_data(options, arguments["calib_data"])
    if arguments["metric"] is not None:
        set_metric(options, arguments["metric"])
    for name in ("max_error", "max_drop", "budget"):
        if arguments[name] is not None:
            setattr(options, name, as_number(arguments[name], name))
    return options


def set_source_options(options: _core.Options, arguments: Mapping[str, Any]) -> None:
    if arguments["weights"] is not None:
        options.set_weights(as_path(arguments["weights"], "weights"))
    if arguments["signature"] is not None:
        options.signature = as_text(arguments["signature"], "signature")
    options.tags = as_names(arguments["tags"], "tags")
    if arguments["tensor_info"] is not None:
        options.shapes = _to_shapes(arguments["tensor_info"])
    if arguments["python"] is not None:
        options.set_python(as_path(arguments["python"], "python"))
    options.trust_code = bool(arguments["trust_code"])


def _to_shapes(info: object) -> list[_core.InputShapes]:
    if not isinstance(info, os.PathLike):
        text = as_text(info, "tensor_info").encode(errors="replace")
        if not _core.names_tensor_info_file(text):
            return _core.parse_tensor_info(text)
    return _core.read_tensor_info(as_path(info, "tensor_info"))


def _to_samples(data: object) -> list[_core.Sample]:
    if isinstance(data, str | os.PathLike):
        return _core.read_samples(as_path(data, "test_data"))
    return list(_iterate_samples(data, "test_data"))


def set_calib_data(options: _core.Options, data: object) -> None:
    if isinstance(data, str | os.PathLike):
        options.set_calib_path(as_path(data, "calib_data"))
    else:
        samples = _iterate_samples(data, "calib_data")
        options.set_calib_data(lambda: next(samples, None))


def set_metric(
    options: _core.Options, metric: object, wrap: Callable[[_core.Model], Model] = Model
) -> None:
    if not callable(metric):
        raise Error(f"metric must be a function of a model, not {type(metric).__name__}")

    def score(model: _core.Model) -> float:
        result = metric(wrap(model))
        # Frameworks give their scalars as tensors.
        if not isinstance(result, SupportsFloat) or getattr(result, "ndim", 0) > 0:
            raise Error(f"metric must return one number, not {type(result).__name__}")
        return float(result)

    options.set_metric(score)


def _iterate_samples(data: Any, what: str) -> Iterator[_core.Sample]:
    if isinstance(data, Mapping) or hasattr(data, "__array__"):
        data = [data]
    try:
        samples = iter(data)
    except TypeError:
        raise Error(f"{what} must be a list of samples, not {type(data).__name__}") from None
    return (_to_sample(sample, f"{what}[{index}]") for index, sample in enumerate(samples))


def _to_sample(sample: object, label: str) -> _core.Sample:
    try:
        tensors = to_tensors(sample)
    except Error as error:
        raise Error(f"{label}: {error}") from None
    if isinstance(tensors, dict):
        return _core.Sample(list(tensors.values()), list(tensors))
    return _core.Sample(tensors, [])

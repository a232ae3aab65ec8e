"""Turns what a caller gives as a model into a source for the C++ API, importing no framework."""

import contextlib
import inspect
import io
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

from burnish import _core
from burnish._arguments import PathLike, as_path
from burnish._core import Error, UnsupportedError


@runtime_checkable
class Message(Protocol):
    """A protobuf message, such as an `onnx.ModelProto` or a `tf.GraphDef`."""

    def SerializeToString(self) -> bytes: ...  # noqa: N802


class KerasModel(Protocol):
    @property
    def layers(self) -> Any: ...


class TorchModel(Protocol):
    """A module, a predictor or a pipeline."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...


Source: TypeAlias = PathLike | bytes | bytearray | memoryview | Message | KerasModel | TorchModel

_KERAS = {"keras", "tf_keras"}


@contextlib.contextmanager
def opened(source: object) -> Iterator[_core.Source]:
    """The source, which lasts as long as the block."""
    if _packages_of(source) & _KERAS and hasattr(source, "layers"):
        with tempfile.TemporaryDirectory(prefix="burnish-") as scratch:
            # Reports call a model by its folder.
            folder = Path(scratch, re.sub(r"\W", "_", getattr(source, "name", "") or "model"))
            _export_keras(source, folder)
            yield _core.Source.file(os.fsencode(folder))
    else:
        yield _to_source(source)


def needs_export(source: object) -> bool:
    """Whether it is of PyTorch or its families."""
    if isinstance(source, str | os.PathLike):
        return _core.needs_export(as_path(source, "source"))
    # A state_dict, for which the exporter has the advice.
    if isinstance(source, dict):
        return "torch" in sys.modules
    packages = _packages_of(source)
    return not packages & _KERAS and bool(packages & {"detectron2", "diffusers", "torch"})


def _packages_of(source: object) -> set[str]:
    return {base.__module__.partition(".")[0] for base in type(source).__mro__}


def _to_source(source: object) -> _core.Source:
    if isinstance(source, str | os.PathLike):
        return _core.Source.file(as_path(source, "source"))
    if isinstance(source, bytes | bytearray | memoryview):
        return _core.Source.memory(bytes(source))
    kind = type(source).__name__
    if kind == "ModelProto" and isinstance(source, Message):
        return _core.Source.onnx(_serialize(source, "save it with external data"))
    if hasattr(source, "as_graph_def"):
        return _to_source(source.as_graph_def())
    if kind == "GraphDef" and isinstance(source, Message):
        return _core.Source.graph_def(_serialize(source, "write a SavedModel"))
    if "tensorflow" in _packages_of(source):
        raise UnsupportedError(
            f"a {kind} cannot be imported; write it with tf.saved_model.save and pass the folder"
        )
    raise Error(
        "source must be a path, an onnx.ModelProto, a tf.GraphDef, the bytes of either, "
        f"or a model of Keras, PyTorch or its families, not {kind}"
    )


def _serialize(model: Message, cure: str) -> bytes:
    try:
        return model.SerializeToString()
    except Exception as error:  # Each implementation of protobuf has its own class.
        raise Error(
            f"the {type(model).__name__} cannot be serialized ({error}); if it is over 2 GB, "
            f"{cure} and pass the path"
        ) from error


def _trains_by_default(layer: Any) -> bool:
    training = inspect.signature(layer.call).parameters.get("training")
    if training is not None and training.default is True:
        return True
    return any(map(_trains_by_default, getattr(layer, "layers", ())))


def _for_inference(model: Any) -> Any:
    """Keras 3 exports with `training` unset, which its augmentation layers take for true."""
    is_keras = "keras" in _packages_of(model)
    if not (is_keras and getattr(model, "inputs", None) and _trains_by_default(model)):
        return model
    keras = sys.modules["keras"]
    inputs = model.inputs[0] if isinstance(model, keras.Sequential) else model.input
    return keras.Model(inputs, model(inputs, training=False))


def _export_keras(model: Any, folder: Path) -> None:
    try:
        # Keras describes the temporary files on standard output.
        with contextlib.redirect_stdout(io.StringIO()):
            if hasattr(model, "export"):
                _for_inference(model).export(str(folder))
            else:
                sys.modules["tensorflow"].saved_model.save(model, str(folder))
    except Exception as error:
        raise Error(
            f"Keras could not write the model as a SavedModel ({error}); it must run on the "
            "TensorFlow backend, and have been built or called once"
        ) from error

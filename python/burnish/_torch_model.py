"""Models that came from PyTorch, which are called as the originals were."""

import contextlib
import json
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from burnish import _core
from burnish._arrays import Array
from burnish._core import Error, UnsupportedError
from burnish._exporter import nesting, sources
from burnish._exporter.errors import ExportError, UnsupportedExportError
from burnish._model import Model


@contextlib.contextmanager
def public_errors() -> Iterator[None]:
    try:
        yield
    except ExportError as error:
        kind = UnsupportedError if isinstance(error, UnsupportedExportError) else Error
        raise kind(str(error)) from None


def _is_torch(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _to_array(value: Any) -> Any:
    if not _is_torch(value):
        return value
    value = value.detach().cpu()
    return (value.float() if value.dtype == sys.modules["torch"].bfloat16 else value).numpy()


def _to_torch(array: Array) -> Any:
    torch = sys.modules["torch"]
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


class TorchModel(Model):
    def __init__(self, native: _core.Model, notes: Mapping[str, Any]) -> None:
        super().__init__(native)
        self._nesting = nesting.Nesting.from_json(notes)
        self._given = nesting.tensor_names(self._nesting.arguments)
        # The export drops an input that nothing reads.
        self._unread = set(self._given) - {port.name for port in self.inputs}
        if nesting.tensor_names(self._nesting.result) != self._names:
            raise ValueError("other outputs")

    def run(self, inputs: Any) -> dict[str, Array]:
        if isinstance(inputs, Mapping):
            inputs = {name: _to_array(x) for name, x in inputs.items() if name not in self._unread}
        elif isinstance(inputs, tuple | list) and len(inputs) == len(self._given):
            return self.run(dict(zip(self._given, inputs, strict=True)))
        return super().run(_to_array(inputs))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Takes and gives what the module did, as torch tensors if it is given any."""
        with public_errors():
            tensors = self._tensors_of(args, kwargs)
        outputs = self.run(tensors)
        convert = _to_torch if any(map(_is_torch, tensors.values())) else np.asarray
        return nesting.rebuild(
            self._nesting.result, lambda name: convert(outputs[name]), numbers=True
        )

    def eval(self) -> "TorchModel":
        """Does nothing, for code that was written for the module."""
        return self

    def _tensors_of(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        try:
            return self._nesting.inputs(self._nesting.parameters.bind(args, kwargs))
        except ExportError:
            # As any model is called: with the inputs in order. Or with the keywords as a dict.
            if not kwargs and len(args) == len(self._given) and all(map(nesting.is_tensor, args)):
                return dict(zip(self._given, args, strict=True))
            if not kwargs and len(args) == 1 and isinstance(args[0], Mapping):
                with contextlib.suppress(ExportError):
                    return self._nesting.inputs(self._nesting.parameters.bind((), args[0]))
            raise


class Predictor(TorchModel):
    """A Detectron2 model. Only calling it needs Detectron2: `run` does not."""

    def __init__(self, native: _core.Model, notes: Mapping[str, Any]) -> None:
        super().__init__(native, notes)
        self._resize = notes["resize"]

    def __call__(self, inputs: Any) -> Any:  # type: ignore[override]
        """Takes a list of dicts as the model did, or a BGR image as DefaultPredictor does."""
        with public_errors():
            return sources.family("detectron2").predict(super().__call__, self._resize, inputs)


def wrap(native: _core.Model, text: str) -> Model:
    try:
        notes = json.loads(text)
        if notes["version"] > nesting.VERSION:
            raise UnsupportedError("a later release wrote how this model nests; upgrade Burnish")
        return (Predictor if notes.get("family") == "detectron2" else TorchModel)(native, notes)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Error(f"the model's record of how its tensors nest is damaged ({error})") from None

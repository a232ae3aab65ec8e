"""Running models."""

import warnings
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from burnish import _core
from burnish._arguments import PathLike, as_path
from burnish._arrays import Array, Sample, to_array, to_tensor, to_tensors


@dataclass(frozen=True)
class TensorInfo:
    """One of a model's inputs or outputs.

    An open size in `shape` is its name, such as "batch", or None if it has none. The shape itself
    is None if even the rank is open.
    """

    name: str
    dtype: str
    shape: tuple[int | str | None, ...] | None


class _Outputs(dict[str, Array]):
    """Outputs with TensorFlow's names, where plain `name` finds `name:0`."""

    def __missing__(self, name: str) -> Array:
        if not super().__contains__(f"{name}:0"):
            raise KeyError(name)
        return self[f"{name}:0"]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or super().__contains__(f"{name}:0")

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


class Model:
    """A model that is ready to run, from `optimize`, `convert` or `load`.

    Threads may share one. Runs release the GIL, and the arrays that they return are the caller's.
    """

    def __init__(self, native: _core.Model) -> None:
        self._native = native
        self._inputs = tuple(TensorInfo(*port) for port in native.inputs)
        self._outputs = tuple(TensorInfo(*port) for port in native.outputs)
        self._named = _Outputs if any(port.name.endswith(":0") for port in self._outputs) else dict
        self._names = [port.name for port in self._outputs]
        # By position and by each spelling of the name.
        self._byte_inputs = {
            key
            for index, port in enumerate(self._inputs)
            if port.dtype == "uint8"
            for key in (index, port.name, port.name.removesuffix(":0"), f"{port.name}:0")
        }
        # Each run borrows one. Both pop and append are atomic, so no lock can be held at a fork.
        self._idle: list[_core.Context] = []

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return self._inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return self._outputs

    @property
    def threads(self) -> int:
        """The most threads that one run uses."""
        return self._native.threads

    def run(self, inputs: Sample) -> dict[str, Array]:
        """Takes a dict by name, a tuple in order or one array. Gives the outputs by name."""
        return self._named(zip(self._names, self._run(inputs), strict=True))

    def __call__(self, *inputs: ArrayLike) -> Any:
        """Takes the inputs in order. Gives the only output, or a tuple of them."""
        arrays = self._run(inputs)
        return arrays[0] if len(arrays) == 1 else tuple(arrays)

    def save(self, path: PathLike, *, keep_packed: bool = False) -> None:
        """Writes an offline model, whole or not at all. Never replaces the source model.

        With `keep_packed` the file is two or three times as large, and opens sooner on this CPU.
        """
        self._native.save(as_path(path, "path"), bool(keep_packed))

    def export(self, path: PathLike) -> None:
        """Writes the simplified graph as standard ONNX, with `<path>.data` if it nears 2 GB."""
        self._native.export(as_path(path, "path"))

    def reset(self) -> None:
        """Starts afresh, and frees the working memory."""
        self._idle = []

    def __repr__(self) -> str:
        inputs = ", ".join(port.name for port in self._inputs)
        outputs = ", ".join(port.name for port in self._outputs)
        return f"<burnish.Model ({inputs}) -> ({outputs}), threads={self.threads}>"

    def _cast_to_bytes(self, tensors: Any) -> None:
        """Casts floats for a uint8 input as `optimize` does, so that its test data runs too."""
        for key in tensors if isinstance(tensors, dict) else range(len(tensors)):
            if key not in self._byte_inputs or not tensors[key].dtype.startswith("float"):
                continue
            array = to_array(tensors[key])
            if array.size > 0 and array.min() >= 0 and array.max() < 256:
                message = f"input {key!r} takes uint8, so its data was cast, which drops fractions"
                warnings.warn(message, stacklevel=4)
                tensors[key] = to_tensor(array.astype("uint8"), f"input {key!r}")

    def _run(self, inputs: object) -> list[Array]:
        tensors = to_tensors(inputs)
        if self._byte_inputs:
            self._cast_to_bytes(tensors)
        idle = self._idle  # A context that is out during a reset goes back to the old list.
        try:
            context = idle.pop()
        except IndexError:
            context = _core.Context(self._native)
        try:
            if isinstance(tensors, dict):
                outputs = context.run_named(tensors)
            else:
                outputs = context.run(tensors)
        finally:
            idle.append(context)
        return [to_array(output) for output in outputs]

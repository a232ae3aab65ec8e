"""Between NumPy's arrays and Burnish's tensors, copying only where the layout demands it."""

import importlib
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from burnish._arguments import as_text
from burnish._core import Error, Tensor

Array: TypeAlias = NDArray[Any]
# A value for each input of a model: by name, in order, or alone.
Sample: TypeAlias = Mapping[str, ArrayLike] | Sequence[ArrayLike] | ArrayLike


def to_tensor(value: object, what: str) -> Tensor:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise Error(f"{what} cannot be read as an array: {error}") from error
    if array.dtype.hasobject:
        raise Error(f"{what} is a {type(value).__name__} of Python objects; pass a numeric array")
    if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    try:
        return Tensor(_dtype_name(array.dtype), array.shape, array.reshape(-1).view(np.uint8))
    except Error as error:
        raise Error(f"{what}: {error}") from None


def to_tensors(sample: object) -> dict[str, Tensor] | list[Tensor]:
    if isinstance(sample, Mapping):
        return {
            as_text(name, "an input's name"): to_tensor(value, f"input {name!r}")
            for name, value in sample.items()
        }
    # A list of arrays holds several inputs, whereas a list of numbers or of lists is one.
    if isinstance(sample, tuple) or (isinstance(sample, list) and any(map(_is_array, sample))):
        return [to_tensor(value, f"input {index}") for index, value in enumerate(sample)]
    return [to_tensor(sample, "the input")]


def to_array(tensor: Tensor) -> Array:
    return np.ndarray(tensor.shape, _numpy_dtype(tensor.dtype), tensor.elements())


def _is_array(value: object) -> bool:
    return hasattr(value, "__array__") and not isinstance(value, np.generic)


@cache
def _dtype_name(dtype: np.dtype[Any]) -> str:
    return dtype.name  # NumPy takes microseconds to spell it.


@cache
def _numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        try:
            importlib.import_module("ml_dtypes")  # Teaches NumPy the name.
        except ImportError:
            raise Error("NumPy needs help with bfloat16; run `pip install ml_dtypes`") from None
    return np.dtype(name)

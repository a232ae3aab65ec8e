"""What PyTorch's operations mean to the rules of advice.

`name` is that of a kernel's operator. `calling` is the function that the model's own code called
for it: what one of PyTorch's layers does inside is not the user's to change, and gets no role.
"""

from typing import Any

import torch

_TRANSPOSES = {
    "transpose",
    "permute",
    "t",
    "T",
    "mT",
    "swapaxes",
    "swapdims",
    "movedim",
    "moveaxis",
}
_CONVERSIONS = {"to", "type", "type_as", "cpu", "float", "double", "half", "bfloat16"}
_CONVERSIONS |= {"long", "int", "short", "byte", "char", "bool", "as_tensor", "tensor"}
_SELECTIONS = {"where": 0, "masked_fill": 1, "masked_fill_": 1}  # With the place of the mask.
_POINTWISE = {"logical_not", "bitwise_not", "eq", "ne", "lt", "le", "gt", "ge"}
_POINTWISE |= {"add", "sub", "rsub", "mul", "div"}
# These read either order as it is.
_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm", "mv", "addmv"}


def operands(name: str, tensors: list[Any]) -> list[Any]:
    """With a selection's mask first."""
    place = _SELECTIONS.get(name, 0)
    return tensors[place : place + 1] + tensors[:place] + tensors[place + 1 :]


def role_of(
    name: str, calling: str, inputs: list[Any], results: list[Any], *, is_view: bool
) -> str:
    if is_view:
        return "transpose" if calling in _TRANSPOSES and _is_transposed(results[0]) else "view"
    if not calling or not inputs:
        return "other"
    if name in _SELECTIONS:
        return "select"
    if name in ("cat", "stack"):
        return "concat"
    converts = name == "_to_copy" and calling in _CONVERSIONS
    is_pointwise = name in _POINTWISE and all(each.numel() == 1 for each in inputs[1:])
    # Whatever is done to an expanded view writes it out.
    if (
        (converts or is_pointwise or name in ("repeat", "clone"))
        and results
        and _broadcasts(inputs[0], results[0])
    ):
        return "repeat"
    return "convert" if converts else "pointwise" if is_pointwise else "other"


def rearranges(name: str, tensor: Any, results: list[Any]) -> bool:
    """Whether an operation has to put all of a transposed `tensor` in order."""
    if (
        name in _PRODUCTS
        or "attention" in name
        or name.endswith("_like")
        or name.startswith("new_")
    ):
        return False
    return _is_transposed(tensor) and any(
        each.is_contiguous() and (name == "convolution" or each.numel() >= tensor.numel())
        for each in results
    )


def names_device(name: str, args: Any, kwargs: Any) -> bool:
    given = (*args[1:], kwargs.get("device"))
    return name == "cpu" or (name == "to" and any(isinstance(x, str | torch.device) for x in given))


def _is_transposed(tensor: Any) -> bool:
    axes = zip(tensor.shape, tensor.stride(), strict=True)
    strides = [stride for size, stride in axes if size > 1 and stride > 0]
    return strides != sorted(strides, reverse=True)


def _broadcasts(source: Any, result: Any) -> bool:
    """Whether `result` is larger than what `source` stores, and only along axes of size 1."""
    stored = [
        1 if stride == 0 else size
        for size, stride in zip(source.shape, source.stride(), strict=True)
    ]
    stored = [1] * (result.ndim - len(stored)) + stored
    pairs = list(zip(stored, result.shape, strict=True))
    return all(own in (1, size) for own, size in pairs) and any(own < size for own, size in pairs)

"""Writes one part as ONNX, through PyTorch's TorchScript exporter."""

import contextlib
import inspect
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from .errors import ExportError, UnsupportedExportError, is_users_file, summary, wants_tracebacks
from .examples import copied
from .nesting import Nesting, Tree, children_of, flatten, is_number, rebuild, tensor_names
from .quantization import explicit_scales
from .stand_ins import better_symbolics, standing_in
from .watch import users_line

_OPSET = 17
_HEAVY_BYTES = 2e9


class _Flat(torch.nn.Module):
    """Takes and gives plain tensors, as the exporter wants."""

    def __init__(self, module: Any, function: Callable[..., Any], nesting: Nesting) -> None:
        super().__init__()
        # A name would lead every node's module path. TorchScript cannot do without one, and
        # the exporter makes TorchScript of a quantized model.
        is_quantized = any(hasattr(each, "_packed_params") for each in module.modules())
        self._modules["model" if is_quantized or _holds_script(module) else ""] = module
        self.training = False
        self._parts = (function, nesting)

    def train(self, mode: bool = True) -> "_Flat":
        return self

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        function, nesting = self._parts
        named = dict(zip(tensor_names(nesting.arguments), tensors, strict=True))
        args, kwargs = nesting.parameters.unbind(rebuild(nesting.arguments, named.__getitem__))
        result = function(*args, **kwargs)
        outputs = flatten(nesting.result, result, "the result", exact=False).values()
        return tuple(torch.tensor(each) if is_number(each) else each for each in outputs)


def _holds_script(module: Any) -> bool:
    return any(isinstance(each, torch.jit.ScriptModule) for each in module.modules())


def _is_heavy(module: Any) -> bool:
    sizes = (weight.numel() * weight.element_size() for weight in module.parameters())
    return bool(sum(sizes) >= _HEAVY_BYTES)


def _flat_script(script: Any, nesting: Nesting, inputs: Mapping[str, Any]) -> Any:
    """The same for TorchScript. Tracing would freeze its numbers, and its dicts inside lists."""
    variables = {name: f"x{index}" for index, name in enumerate(inputs)}

    def expression(tree: Tree) -> str:
        if "tensor" in tree or "value" in tree:
            return variables[tree["tensor"]] if "tensor" in tree else repr(tree["value"])
        if "dict" in tree:
            return f"{{{', '.join(f'{key!r}: {expression(x)}' for key, x in children_of(tree))}}}"
        items = [expression(child) for _, child in children_of(tree)]
        return f"[{', '.join(items)}]" if "list" in tree else f"({', '.join(items)},)"

    def results(tree: Tree, whole: str) -> list[str]:
        if "tensor" in tree:
            return [f"torch.tensor({whole})" if tree.get("number") else whole]
        return [each for key, x in children_of(tree) for each in results(x, f"{whole}[{key!r}]")]

    # The name of each value's class is also its type in TorchScript.
    declared = ", ".join(f"{variables[name]}: {type(x).__name__}" for name, x in inputs.items())
    passed = ", ".join(f"{key}={expression(x)}" for key, x in children_of(nesting.arguments))

    class Flat(torch.jit.ScriptModule):
        def __init__(self) -> None:
            super().__init__()
            self.training = False
            self.model = script
            self.define(
                f"def forward(self, {declared}):\n"
                f"    y = self.model.forward({passed})\n"
                f"    return ({', '.join(results(nesting.result, 'y'))},)\n"
            )

        def train(self, mode: bool = True) -> "Flat":
            return self

    return Flat()


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    """The exporter's C++ prints the whole graph, when it keeps source lines and when it fails."""
    with contextlib.ExitStack() as stack:
        sink = stack.enter_context(Path(os.devnull).open("w"))
        stack.enter_context(contextlib.redirect_stdout(sink))
        if sys.__stdout__:
            sys.__stdout__.flush()
            saved = os.dup(1)
            stack.callback(os.close, saved)
            stack.callback(os.dup2, saved, 1)
            os.dup2(sink.fileno(), 1)
        yield


@contextlib.contextmanager
def _frozen_lines() -> Iterator[dict[str, bool]]:
    """Collects the lines where the tracer met a tensor that became a Python value.

    With each goes whether the line did that itself, rather than one of PyTorch's layers.
    """
    lines: dict[str, bool] = {}

    def note(message: Any, category: type, filename: str, *_: Any, **__: Any) -> None:
        freezes = re.match("Converting|Iterating|Using len", str(message))
        if category is torch.jit.TracerWarning and freezes and (line := users_line()):
            lines[line] = lines.get(line, False) or is_users_file(filename)

    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = note
        yield lines


def _refusal(error: Exception) -> ExportError:
    operator = re.search(r"\w+::\w+", str(error))
    if operator and type(error).__name__ == "UnsupportedOperatorError":
        return UnsupportedExportError(
            f"PyTorch cannot export the operator {operator[0]}; write it with other operators, or "
            "give it an ONNX form with torch.onnx.register_custom_op_symbolic"
        )
    more = "" if wants_tracebacks() else "; BURNISH_TRACEBACK=1 shows its whole account"
    return ExportError(
        f"PyTorch could not export the model ({summary(error)}); change that part, or export the "
        f"rest alone{more}"
    )


def export(
    module: Any,
    function: Callable[..., Any],
    nesting: Nesting,
    inputs: Mapping[str, Any],
    open_axes: Mapping[str, Mapping[int, str]],
    path: Path,
) -> dict[str, bool]:
    """Gives the lines at which tracing froze a size or a value."""
    values = copied(tuple(inputs.values()))
    legacy = (
        {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
    )
    try:
        with (
            _silence(),
            _frozen_lines() as lines,
            explicit_scales(module),
            better_symbolics(_OPSET),
            contextlib.ExitStack() as stack,
        ):
            if isinstance(function, torch.jit.ScriptModule):
                model = _flat_script(function, nesting, inputs)
            else:
                model = _Flat(module, function, nesting)
                values = tuple(map(torch.as_tensor, values))
                is_open = any(axis > 0 for name in inputs for axis in open_axes[name])
                stack.enter_context(standing_in(module, is_open=is_open))
                if _holds_script(module):
                    model = torch.jit.trace(model, values, check_trace=False)
            torch.onnx.export(
                model,
                values,
                str(path),
                input_names=list(inputs),
                output_names=tensor_names(nesting.result),
                dynamic_axes=open_axes,
                opset_version=_OPSET,
                # Burnish folds constants itself, but in memory, which a heavy model cannot spare.
                do_constant_folding=_is_heavy(module),
                verbose=True,
                **legacy,
            )
    except (ExportError, MemoryError):
        raise
    except Exception as error:
        raise _refusal(error) from error
    return lines


def export_as_script(
    module: Any,
    nesting: Nesting,
    inputs: Mapping[str, Any],
    open_axes: Mapping[str, Mapping[int, str]],
    path: Path,
) -> bool:
    """Replaces the export at `path`. A script keeps its branches, but many modules are not one."""
    other = path.parent / "script" / path.name
    other.parent.mkdir()
    try:
        script = torch.jit.script(module)
        export(script, script, nesting, inputs, open_axes, other)
    except Exception:
        return False
    for file in other.parent.iterdir():
        file.replace(path.with_name(file.name))
    return True

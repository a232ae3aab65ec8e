"""One part from its example calls to its ONNX file, with the answers that it must then give."""

import contextlib
import itertools
import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from . import tracing
from .compare import Array, Distance, distance, distances
from .errors import ExportError, UnsupportedExportError, explained
from .examples import as_tensor, copied
from .inference import inferring
from .nesting import CONSTANTS, VERSION, Nesting, describe, flatten, is_tensor, walk
from .route import Call, Part
from .state import Snapshot
from .watch import ValueReads

# Threads may sum in another order from one run to the next.
_REPEATS_WITHIN = 1e-5
_SHORTEST_TURN = 2e-3
_MOST_LINES = 4


def to_array(value: Any) -> Array:
    if not isinstance(value, torch.Tensor):
        return np.asarray(value, np.float32 if isinstance(value, float) else None)
    value = value.dequantize() if value.is_quantized else value.detach()
    array: Array = (value.float() if value.dtype == torch.bfloat16 else value).numpy()
    return array


def _listed(items: Sequence[str]) -> str:
    more = len(items) - _MOST_LINES
    return ", ".join(items[:_MOST_LINES]) + (f" and {more} more" if more > 0 else "")


class Exported:
    def __init__(self, part: Part, path: Path) -> None:
        self.part = part
        self.warnings: list[str] = []
        self._frozen: list[str] = []
        with inferring(part.module, restoring=part.is_suspect):
            fresh = Snapshot(part.module) if part.is_suspect else None
            self.nesting = self._describe(self._run(part.calls[0]))
            self.inputs = [self._inputs_of(call) for call in part.calls]
            self._answers = [self._answer(call, fresh) for call in part.calls]
            if fresh:
                self._refuse_state(fresh)
            self._export(path)

    def judge(
        self, results: Sequence[Sequence[Array] | str], *, chooses: bool
    ) -> dict[str, Distance]:
        """The largest error of each output. A result is the outputs, or why the run failed."""
        worst: dict[str, Distance] = {}
        for call, got, want in zip(self.part.calls, results, self._answers, strict=True):
            if isinstance(got, str):
                found = [Distance(np.inf, got)] * len(want)
            else:
                found = distances(got, list(want.values()), chooses=chooses)
            for name, (error, where) in zip(want, found, strict=True):
                if name not in worst or error > worst[name].error:
                    worst[name] = Distance(error, call.label + (where and f": {where}"))
        return worst

    def notes(self) -> str:
        """What the offline model stores for the Python class that wraps it."""
        return json.dumps({"version": VERSION, **self.nesting.to_json(), **self.part.notes})

    def blame(self) -> str:
        """Why the export may differ from the framework, and what to do."""
        if self._frozen:
            return (
                f"tracing froze a size or a branch at {_listed(self._frozen)}; compute that with "
                "tensors, pass the result of torch.jit.script, or keep to one shape"
            )
        return (
            "PyTorch's exporter got an operator wrong or froze a size, or the model magnifies "
            "rounding; if such an error is acceptable, raise max_error"
        )

    def seconds_per_run(self, call: Call) -> float:
        args, kwargs = self.part.parameters.unbind(copied(call.arguments))
        with inferring(self.part.module):
            start = time.perf_counter()
            for runs in itertools.count(1):  # noqa: B007
                self.part.function(*args, **kwargs)
                if (spent := time.perf_counter() - start) > _SHORTEST_TURN:
                    break
        return spent / runs

    def _run(self, call: Call) -> Any:
        args, kwargs = self.part.parameters.unbind(copied(call.arguments))
        with explained(f"the model itself fails on {call.label}", "give inputs that it takes"):
            return self.part.function(*args, **kwargs)

    def _answer(self, call: Call, fresh: Snapshot | None = None) -> dict[str, Array]:
        if fresh:
            fresh.restore()
        tensors = flatten(self.nesting.result, self._run(call), "the result", exact=False)
        return {name: to_array(tensor).copy() for name, tensor in tensors.items()}

    def _inputs_of(self, call: Call) -> dict[str, Any]:
        try:
            return self.nesting.inputs(call.arguments)
        except ExportError as error:
            raise ExportError(f"{call.label} is unlike the others: {error}") from None

    def _describe(self, result: Any) -> Nesting:
        outputs: dict[tuple[Any, ...], str] = {}
        for path, spelling, item in walk(result):
            if isinstance(item, torch.Tensor):
                outputs[path] = f"output_{len(outputs)}"
            elif not isinstance(item, CONSTANTS):
                self.warnings.append(
                    f"result{spelling} is a {type(item).__name__}, which an export cannot give; "
                    "it will be None"
                )
        if not outputs:
            raise UnsupportedExportError(
                f"the model returns a {type(result).__name__} with no tensor in it; wrap it in a "
                "module that returns tensors, or lists, tuples and dicts of them"
            )
        arguments = describe(self.part.calls[0].arguments, self._input_names())
        return Nesting(self.part.parameters, arguments, describe(result, outputs))

    def _input_names(self) -> dict[tuple[Any, ...], str]:
        """Tensors are inputs. So are numbers, if they are a script's or differ among the calls."""
        is_script = isinstance(self.part.function, torch.jit.ScriptModule)
        calls = [{path: item for path, _, item in walk(call.arguments)} for call in self.part.calls]
        names = {}
        for key, argument in self.part.calls[0].arguments.items():
            stem = self.part.stems.get(key, key)
            for path, suffix, item in walk(argument, (key,)):
                is_number = isinstance(item, int | float)
                varies = is_number and any(call.get(path) != item for call in calls)
                if is_tensor(item) or varies or (is_number and is_script):
                    names[path] = stem + suffix if stem else suffix[1:].replace("]", "", 1)
        return names

    def _refuse_state(self, fresh: Snapshot) -> None:
        """Each call must give after the others what it gave first. A mere cache passes that."""
        fresh.restore()
        pairs = list(zip(self.part.calls, self._answers, strict=True))
        for call, first in (pairs[0], pairs[0], pairs[-1]):
            again = self._answer(call)
            if all(distance(again[name], first[name]).error <= _REPEATS_WITHIN for name in first):
                continue
            if changed := fresh.changed():
                raise UnsupportedExportError(
                    f"the module keeps state between calls, in {_listed(changed)}, which an export "
                    "would freeze; make the state an argument and a result of forward"
                )
            raise UnsupportedExportError(
                "the module answers the same input differently from call to call, so it draws "
                "random numbers or keeps state elsewhere; make those arguments of forward"
            )
        fresh.restore()

    def _open_axes(self) -> dict[str, dict[int, str]]:
        """Inputs whose sizes on an axis always agree share its name, which lets more be fused."""
        axes = {}
        symbols: dict[tuple[int, tuple[int, ...]], str] = {}
        for name in self.inputs[0]:
            shapes = [np.shape(inputs[name]) for inputs in self.inputs]
            if len({len(shape) for shape in shapes}) > 1:
                raise ExportError(f"the samples differ in how many axes '{name}' has")
            stem = "".join(c if c.isalnum() else "_" for c in name)
            sizes = enumerate(zip(*shapes, strict=True))
            axes[name] = {
                axis: symbols.setdefault((axis, each), f"{stem}_{axis}")
                for axis, each in sizes
                if len(set(each)) > 1
            }
        # The exporter would otherwise declare the traced sizes, which it cannot know to be fixed.
        for name, answer in self._answers[0].items():
            axes[name] = {axis: f"{name}_{axis}" for axis in range(answer.ndim)}
        return axes

    def _export(self, path: Path) -> None:
        part = self.part
        settings = (self.nesting, self.inputs[0], self._open_axes(), path)
        self._frozen = tracing.export(part.module, part.traceable or part.function, *settings)
        if not (part.is_suspect and self._frozen):
            return
        with ValueReads(part.module) as reads:
            self._run(part.calls[0])
        values = [line for line in self._frozen if line in reads.lines]
        if not values:
            return
        # A script keeps its branches, but many modules cannot be made one.
        with contextlib.suppress(Exception):
            script = torch.jit.script(part.module)
            other = path.parent / "script" / path.name
            other.parent.mkdir()
            tracing.export(script, script, *settings[:-1], other)
            for file in other.parent.iterdir():
                file.replace(path.with_name(file.name))
            self._frozen = []
            return
        self._frozen = values
        self.warnings.append(
            f"tracing froze a value that the model reads from its input, at {_listed(values)}; "
            "the result is wrong for inputs that would go another way there"
        )

    def sample(self, arguments: Mapping[str, Any]) -> dict[str, Array]:
        inputs = self.nesting.inputs(arguments).items()
        return {name: to_array(as_tensor(x) if is_tensor(x) else x) for name, x in inputs}

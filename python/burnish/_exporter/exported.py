"""One part from its example calls to its ONNX file, with the answers that it must then give."""

import itertools
import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from . import tracing
from .compare import Array, Distance, distance, distances
from .errors import ExportError, UnsupportedExportError, explained
from .examples import as_tensor, copied
from .inference import inferring, plain_attention
from .nesting import (
    CONSTANTS,
    VERSION,
    Nesting,
    describe,
    has_fixed_numbers,
    is_number,
    is_tensor,
    walk,
)
from .route import Call, Part
from .state import Snapshot, same
from .watch import ValueReads, only_checks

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


class _Result(NamedTuple):
    value: Any
    # Its innermost items, by their paths.
    items: dict[tuple[Any, ...], Any]
    label: str


class Exported:
    def __init__(self, part: Part, path: Path) -> None:
        self.part = part
        self.warnings: list[str] = []
        self._frozen: list[str] = []
        with inferring(part.module, restoring=part.is_suspect), plain_attention():
            fresh = Snapshot(part.module) if part.is_suspect else None
            results = [self._result(call, fresh) for call in part.calls]
            self.nesting = self._describe(results)
            self.inputs = [self._inputs_of(call) for call in part.calls]
            self._answers = [self._answer(result) for result in results]
            if fresh:
                self._refuse_state(fresh)
                self._warn_of_writes(fresh)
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
        cure = "give inputs that it takes"
        if "" in self.part.stems.values():
            cure += f" (it got one dict; to pass a tensor, name that {next(iter(call.arguments))})"
        with explained(f"the model itself fails on {call.label}", cure):
            return self.part.function(*args, **kwargs)

    def _result(self, call: Call, fresh: Snapshot | None = None) -> _Result:
        if fresh:
            fresh.restore()
        value = self._run(call)
        # A later call may write to the same memory.
        items = {
            path: item.clone() if isinstance(item, torch.Tensor) else item
            for path, _, item in walk(value)
        }
        return _Result(value, items, call.label)

    def _answer(self, result: _Result) -> dict[str, Array]:
        if result.items.keys() != self._result_paths:
            raise UnsupportedExportError(
                f"the result for {result.label} nests otherwise, or has a list of another length, "
                "which an export cannot follow; return tensors, stacked if their number varies"
            )
        return {name: to_array(result.items[path]) for path, name in self._outputs.items()}

    def _inputs_of(self, call: Call) -> dict[str, Any]:
        try:
            return self.nesting.inputs(call.arguments)
        except ExportError as error:
            raise ExportError(f"{call.label} is unlike the others: {error}") from None

    def _describe(self, results: Sequence[_Result]) -> Nesting:
        """Tensors are outputs. So are numbers, if they are a script's or differ among the calls."""
        is_script = isinstance(self.part.function, torch.jit.ScriptModule)
        result, self._result_paths = results[0].value, results[0].items.keys()
        self._outputs = outputs = dict[tuple[Any, ...], str]()
        for path, spelling, item in walk(result):
            others = [each.items.get(path, item) for each in results]
            varies = isinstance(item, CONSTANTS) and any(
                not isinstance(other, CONSTANTS) or other != item for other in others
            )
            if isinstance(item, torch.Tensor) or (is_number(item) and (varies or is_script)):
                outputs[path] = f"output_{len(outputs)}"
            elif varies:
                raise UnsupportedExportError(
                    f"result{spelling} depends on the input, but an export would fix it at "
                    f"{item!r}; return a tensor there"
                )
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
                varies = is_number(item) and any(call.get(path) != item for call in calls)
                if is_tensor(item) or varies or (is_number(item) and is_script):
                    names[path] = stem + suffix if stem else suffix[1:].replace("]", "", 1)
        return names

    def _refuse_state(self, fresh: Snapshot) -> None:
        """Each call must give after the others what it gave first. A mere cache passes that."""
        fresh.restore()
        pairs = list(zip(self.part.calls, self._answers, strict=True))
        for call, first in (pairs[0], pairs[0], pairs[-1]):
            again = self._answer(self._result(call))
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

    def _warn_of_writes(self, fresh: Snapshot) -> None:
        """The caller may rely on them, as on a cache that is filled in place."""
        arguments = copied(self.part.calls[0].arguments)
        args, kwargs = self.part.parameters.unbind(arguments)
        tensors = self.nesting.inputs(arguments)
        self.part.function(*args, **kwargs)
        fresh.restore()
        before = self.inputs[0]
        if names := [name for name, x in tensors.items() if not same(before[name], x)]:
            self.warnings.append(
                f"the module writes to {_listed(names)} in place, and the result does not; if the "
                "caller reads those writes, return them from forward"
            )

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
            for axis in set(self.part.open_axes) & set(range(len(shapes[0]))):
                axes[name].setdefault(axis, f"{stem}_{axis}")
        # The exporter would otherwise declare the traced sizes, which it cannot know to be fixed.
        for name, answer in self._answers[0].items():
            axes[name] = {axis: f"{name}_{axis}" for axis in range(answer.ndim)}
        return axes

    def _export(self, path: Path) -> None:
        part, axes = self.part, self._open_axes()
        settings = (self.nesting, self.inputs[0], axes)
        frozen = tracing.export(part.module, part.traceable or part.function, *settings, path)
        self._frozen = list(frozen)
        if not part.is_suspect or isinstance(part.function, torch.jit.ScriptModule):
            return
        with ValueReads(part.module) as reads:
            self._run(part.calls[0])
        if reads.unpacks:
            self.warnings.append(
                "pad_packed_sequence will pad to the length of the input, as with total_length, "
                "even if every sequence is shorter"
            )
        lines = [line for line in frozen if line in reads.lines] + reads.comparisons
        values = [line for line in dict.fromkeys(lines) if not only_checks(line)]
        # A number that was taken for a constant may be one of those values.
        is_cured_by_script = values and not has_fixed_numbers(self.nesting.result)
        if is_cured_by_script and tracing.export_as_script(part.module, *settings, path):
            self._frozen = []
            return
        if values:
            self._frozen = values
            self.warnings.append(
                f"tracing froze a value that the model reads from its input, at {_listed(values)}; "
                "the result is wrong for inputs that would go another way there"
            )
        sizes = [
            line
            for line, is_own in frozen.items()
            if is_own and line not in values and not only_checks(line)
        ]
        if sizes and (reads.selects or any(axes[name] for name in self.inputs[0])):
            self.warnings.append(
                f"tracing froze a size, or a branch on one, at {_listed(sizes)}; the result is "
                "right at the sizes that were checked, and may be wrong at others"
            )

    def sample(self, arguments: Mapping[str, Any]) -> dict[str, Array]:
        inputs = self.nesting.inputs(arguments).items()
        return {name: to_array(as_tensor(x) if is_tensor(x) else x) for name, x in inputs}

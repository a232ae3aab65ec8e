"""Watches an eager run, since exporters erase dead code, `.to()` and `.contiguous()`.

The result lists each operation that reaches PyTorch's kernels, with its time, its stack, and its
role as src/profile/listing.h defines those. The rules of advice are there too.
"""

import linecache
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from . import roles
from .dataflow import Dataflow, memory_of
from .errors import is_users_file
from .examples import copied
from .inference import inferring, plain_attention
from .route import Call, Part
from .watch import tensors_in

_RUNS = 3
_MOST_OPERATIONS = 200_000
_MODULE_CALL = torch.nn.Module._call_impl.__code__
# These hand the elements to Python, or to other code that cannot be watched.
_SHOWS = {"__repr__", "__format__", "tolist", "__reduce_ex__", "__deepcopy__"}
_SHARES = {"numpy", "__array__", "__dlpack__", "data_ptr", "untyped_storage", "storage"}
# A tensor is not worth building for these.
_TRIFLES = {"device", "dtype", "is_cuda", "requires_grad", "__setitem__"}
_FROM_PYTHON = {"tensor", "as_tensor", "asarray"}


@dataclass
class Operation:
    name: str
    role: str
    inputs: list[int]
    outputs: list[int]
    seconds: float
    order: str = ""
    module: str = ""
    stack: str = ""


@dataclass
class _Run:
    modules: dict[int, str]
    flow: Dataflow = field(default_factory=Dataflow)
    operations: list[Operation] = field(default_factory=list)
    files: set[str] = field(default_factory=set)
    # The function of PyTorch's that the model's own code is calling, if it is.
    calling: str = ""
    # Tensors that other code shares, and so may read at any time.
    shared: list[Any] = field(default_factory=list)

    def add(self, operation: Operation) -> None:
        if len(self.operations) == _MOST_OPERATIONS:
            raise OverflowError(f"it has over {_MOST_OPERATIONS} operations")
        modules = []
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_code is not _watch.__code__:
            code = frame.f_code
            if code is _MODULE_CALL:
                modules.append(self.modules.get(id(frame.f_locals["self"])))
            elif is_users_file(code.co_filename):
                self.files.add(code.co_filename)
                operation.stack += f"{code.co_filename}({frame.f_lineno}): {code.co_name}\n"
            frame = frame.f_back
        operation.module = next(filter(None, modules), "")
        self.operations.append(operation)


class _Kernels(TorchDispatchMode):
    """Sees what each of PyTorch's functions comes down to."""

    def __init__(self, run: _Run) -> None:
        super().__init__()
        self._run = run

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        run, kwargs = self._run, kwargs or {}
        name = function.overloadpacket.__name__
        with torch._C.DisableTorchFunction():
            inputs = roles.operands(name, tensors_in((args, kwargs)))
            values = run.flow.read(inputs)
            start = time.perf_counter()
            result = function(*args, **kwargs)
            seconds = time.perf_counter() - start

            written = _written(function, args, kwargs)
            results = [each for each in tensors_in(result) if not any(each is x for x in written)]
            memories = set(map(memory_of, inputs))
            is_view = not written and bool(results) and {*map(memory_of, results)} <= memories
            role = roles.role_of(name, run.calling, inputs, results, is_view=is_view)
            operation = Operation(str(function.overloadpacket), role, values, [], seconds)
            if role == "transpose":
                operation.order = f"{results[0].shape}{results[0].stride()}"
            if not is_view:
                self._charge_rearranging(operation, name, inputs, written + results)
            operation.outputs = [run.flow.define(each, writes=True) for each in written]
            operation.outputs += [run.flow.define(each, writes=False) for each in results]
            run.add(operation)
        return result

    def _charge_rearranging(
        self, operation: Operation, name: str, inputs: list[Any], results: list[Any]
    ) -> None:
        """Lists apart the share of an operation's time that goes to putting an input in order."""
        for index, tensor in enumerate(inputs):
            if not roles.rearranges(name, tensor, results):
                continue
            start = time.perf_counter()
            tensor.contiguous()
            seconds = min(time.perf_counter() - start, operation.seconds)
            operation.seconds -= seconds
            copy = self._run.flow.fresh(tensor)
            self._run.add(
                Operation(operation.name, "rearrange", [operation.inputs[index]], [copy], seconds)
            )
            operation.inputs[index] = copy


class _Calls(torch.overrides.TorchFunctionMode):
    """Sees the calls as they are written, of which some never reach a kernel."""

    def __init__(self, run: _Run) -> None:
        super().__init__()
        self._run = run

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        run, kwargs = self._run, kwargs or {}
        name = getattr(function, "__name__", "")
        if name == "__get__":
            name = getattr(getattr(function, "__self__", None), "__name__", "")
        is_direct = is_users_file(_caller().f_code.co_filename)
        run.calling, count = name if is_direct else "", len(run.operations)
        start = time.perf_counter()
        result = function(*args, **kwargs)
        seconds = time.perf_counter() - start
        run.calling = ""

        given = tensors_in((args, kwargs))
        is_query = is_direct and name not in _TRIFLES and not tensors_in(result)
        if is_query or name in _SHOWS or name in _SHARES:
            run.flow.keep(given)
        if name in _SHARES:
            run.shared += given
        if is_direct and count == len(run.operations) and roles.names_device(name, args, kwargs):
            # It is there already, but would not be on a GPU.
            inputs = run.flow.read(given[:1])
            moved = run.flow.define(result, writes=False)
            run.add(Operation(f"Tensor.{name}", "convert", inputs, [moved], seconds))
        elif is_direct and name in _FROM_PYTHON and not given and count < len(run.operations):
            # The kernels see it only once it is filled.
            made = run.operations[-1]
            made.role, made.inputs, made.seconds = "convert", [], _time(function, args, kwargs)
        return result


def _caller() -> FrameType:
    """Of the function that is being watched. Some of a tensor's methods are Python."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__") in ("torch._tensor", "torch.overrides"):
        frame = frame.f_back
    return frame


def _time(function: Callable[..., Any], args: Any, kwargs: Any) -> float:
    with torch._C._DisableTorchDispatch():
        start = time.perf_counter()
        function(*args, **kwargs)
        return time.perf_counter() - start


def _written(function: Any, args: Any, kwargs: Any) -> list[Any]:
    parameters = function._schema.arguments
    given = dict(zip((each.name for each in parameters), args, strict=False)) | kwargs
    names = [each.name for each in parameters if each.alias_info and each.alias_info.is_write]
    return tensors_in([given.get(name) for name in names])


def _watch(part: Part, call: Call) -> _Run:
    run = _Run({id(module): name for name, module in part.module.named_modules()})
    args, kwargs = part.parameters.unbind(copied(call.arguments))
    with inferring(part.module, restoring=part.is_suspect), plain_attention():
        with _Calls(run), _Kernels(run):
            result = part.function(*args, **kwargs)
        run.flow.keep(tensors_in(result))
        run.flow.keep_survivors()
    return run


def observe(part: Part, call: Call) -> dict[str, Any]:
    """Each operation has the least of its times in several runs, if those agree on what they do."""
    *others, run = (_watch(part, call) for _ in range(_RUNS))
    for other in others:
        if [each.name for each in other.operations] == [each.name for each in run.operations]:
            for operation, again in zip(run.operations, other.operations, strict=True):
                operation.seconds = min(operation.seconds, again.seconds)
    return {
        "values": [vars(value) for value in run.flow.values],
        "operations": [vars(operation) for operation in run.operations],
        "sources": {file: "".join(linecache.getlines(file)) for file in run.files},
    }

"""The route of an `nn.Module`, a TorchScript module or an ExportedProgram: one part, as it is."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from . import examples, program
from .errors import ExportError
from .inference import inferring, plain_attention
from .nesting import CONSTANTS, Parameters, Path, is_number, is_tensor, walk
from .route import Call, Part, Request, Route, Stated, parameters_of

# Generated integers are below the first of these that the model takes.
_INTEGER_BOUNDS = (100, 2, 1)
_SCRIPT_NUMBERS = {"int": int, "float": float, "bool": bool}


class Binder:
    """Reads a sample, in any of the forms that users give, as the arguments of a module."""

    def __init__(self, module: Any, parameters: Parameters) -> None:
        self._parameters = parameters
        self._module = module
        weights = (each.dtype for each in module.parameters() if each.is_floating_point())
        self._takes_doubles = torch.float64 in set(weights)
        # What to name the tensors of each argument after, as the first sample spelled it.
        self.stems: dict[str, str] = {}

    def bind(self, sample: Any) -> dict[str, Any]:
        arguments, stems = self.arrange(sample)
        self.stems = stems | self.stems
        arguments = examples.mapped(arguments, lambda _, item: self._as_tensor(item))
        schema = getattr(self._module.forward, "schema", None)
        numbers = {}
        for each in schema.arguments if schema else ():
            kind = _SCRIPT_NUMBERS.get(str(each.type).removeprefix("Optional[").removesuffix("]"))
            if kind and arguments.get(each.name) is not None:
                numbers[each.name] = kind(arguments[each.name])
        # A script's number is an input even where it is given its default.
        kept = self._parameters.bind((), arguments) | numbers
        return {key: kept[key] for key in arguments if key in kept}

    def arrange(self, sample: Any) -> tuple[dict[str, Any], dict[str, str]]:
        """The arguments by name, and the stem of each."""
        if not isinstance(sample, Mapping):
            return self._by_position(dict(enumerate(self._as_arguments(sample))), {})
        if not all(isinstance(key, str) for key in sample):
            return {self._parameters.key(0): sample}, {self._parameters.key(0): ""}
        nests = examples.nest(sample)
        places = {head: examples.position_in(head) for head in nests}
        named = {head: nests[head] for head, place in places.items() if place is None}
        if len(named) == len(nests) and not self._takes_keywords(named):
            return {self._parameters.key(0): named}, {self._parameters.key(0): ""}
        placed = {place: nests[head] for head, place in places.items() if place is not None}
        return self._by_position(placed, named)

    def _by_position(
        self, placed: Mapping[int, Any], named: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, str]]:
        stems = {self._parameters.key(place): f"input_{place}" for place in placed}
        arguments = {self._parameters.key(place): placed[place] for place in sorted(placed)}
        if not named and len(placed) == 1 and isinstance(placed.get(0), Mapping):
            stems = dict.fromkeys(stems, "")
        return arguments | dict(named), stems | {key: key for key in named}

    def _as_arguments(self, sample: Any) -> Sequence[Any]:
        """A tuple holds the arguments. So does a list, unless the module takes only one."""
        if isinstance(sample, tuple):
            return sample
        required = set(self._parameters.positional) - self._parameters.defaults.keys()
        return sample if isinstance(sample, list) and len(required) != 1 else [sample]

    def _takes_keywords(self, named: Mapping[str, Any]) -> bool:
        parameters = self._parameters
        known = {*parameters.positional, *parameters.defaults}
        is_script = hasattr(self._module.forward, "schema")
        found = () if is_script else inspect.signature(self._module.forward).parameters.values()
        takes_others = any(each.kind >= each.KEYWORD_ONLY for each in found)
        if named.keys() & known:
            # A dict that is the only argument may have a key of that argument's name.
            return named.keys() <= known or takes_others or len(known) > 1
        return takes_others and not parameters.positional

    def _as_tensor(self, item: Any) -> Any:
        if isinstance(item, CONSTANTS):
            return item
        if not is_tensor(item):
            raise ExportError(
                f"the test data holds a {type(item).__name__}; a model's arguments can be tensors, "
                "numbers and strings, nested in lists, tuples and dicts"
            )
        tensor = examples.as_tensor(item)
        # NumPy's default type is seldom meant.
        is_accident = tensor.dtype == torch.float64 and not isinstance(item, torch.Tensor)
        return tensor.float() if is_accident and not self._takes_doubles else tensor


def _takes(part: Part, arguments: Mapping[str, Any]) -> bool:
    args, kwargs = part.parameters.unbind(examples.copied(arguments))
    try:
        with inferring(part.module, restoring=True), plain_attention():
            part.function(*args, **kwargs)
    except Exception:
        return False
    return True


def _generate(part: Part, binder: Binder, stated: Sequence[Stated]) -> dict[str, Any]:
    """Arguments of the first stated shapes, with integers as varied as the model allows."""
    for each in stated:
        if -1 in each.shapes[0]:
            raise ExportError(f"'{each.name}' has an open size; state a range, or give test data")

    def arguments(bounds: Sequence[int]) -> dict[str, Any]:
        tensors = {
            each.name: examples.generated(
                each.name, each.shapes[0], getattr(torch, each.dtype or "float32"), bound, seed
            )
            for seed, (each, bound) in enumerate(zip(stated, bounds, strict=True))
        }
        return binder.bind(tensors)

    def runs(bounds: Sequence[int]) -> bool:
        return _takes(part, arguments(bounds))

    integers = [index for index, each in enumerate(stated) if "int" in (each.dtype or "")]
    bounds = [_INTEGER_BOUNDS[-1]] * len(stated)
    for index in integers:
        trials = ([*bounds[:index], bound, *bounds[index + 1 :]] for bound in _INTEGER_BOUNDS[:-1])
        bounds = next(filter(runs, trials), bounds)
    return arguments(bounds)


def _stated_calls(first: dict[str, Any], binder: Binder, stated: Sequence[Stated]) -> list[Call]:
    """`first`, resized to each of the stated shapes."""
    tensors = {path: item for path, _, item in walk(first)}
    paths: list[Path] = []
    for each in stated:
        head, steps = examples.split_element(each.name)
        argument, value = next(iter(binder.arrange({head: None})[0].items()))
        path = (argument, *(value or ()), *(key for _, key in steps))
        rank = getattr(tensors.get(path), "ndim", 0)
        if path not in tensors or rank != len(each.shapes[0]):
            raise ExportError(
                f"shapes are stated for '{each.name}', but the test data has no such tensor of "
                f"{len(each.shapes[0])} axes"
            )
        paths.append(path)

    def at(point: list[list[int]]) -> Call:
        shapes = dict(zip(paths, point, strict=True))

        def resize(path: Path, item: Any) -> Any:
            if not shapes.get(path):
                return item
            sizes = zip(shapes[path], item.shape, strict=True)
            return examples.resized(item, [own if size < 0 else size for size, own in sizes])

        words = ", ".join("x".join(map(str, shape)) for shape in point if shape)
        return Call(examples.mapped(first, resize), f"the stated size {words}")

    return [at(point) for point in examples.stated_points(stated)]


def _varied(part: Part, call: Call, label: str) -> Call:
    """Other values in each tensor where the model takes them: lengths and indices have rules."""
    tensors = [(path, item) for path, _, item in walk(call.arguments) if is_tensor(item)]
    others = {path: examples.varied(item, seed) for seed, (path, item) in enumerate(tensors)}

    def arguments(changed: Mapping[Path, Any]) -> dict[str, Any]:
        return dict(examples.mapped(call.arguments, changed.get))

    if _takes(part, arguments(others)):
        return Call(arguments(others), label, tuned=False)
    taken: dict[Path, Any] = {}
    for path, item in tensors:
        # A table's columns may each have their own bounds, and its rows do not.
        for other in (others[path], item.roll(1, 0) if item.ndim else item):
            if _takes(part, arguments(taken | {path: other})):
                taken[path] = other
                break
    return Call(arguments(taken), label, tuned=False)


def _shapes(call: Call) -> list[tuple[int, ...]]:
    return [tuple(item.shape) for _, _, item in walk(call.arguments) if is_tensor(item)]


def _calls(part: Part, binder: Binder, request: Request) -> list[Call]:
    calls = [
        Call(binder.bind(sample), f"test sample {number}")
        for number, sample in enumerate(request.samples, 1)
    ]
    if not calls and not request.stated:
        raise ExportError(
            "PyTorch exports a model by running it, so example inputs are needed; give test data, "
            "or Tensor Information such as 'input_0:float(1*3*224*224)'"
        )
    # A number that one sample states is an argument of those that leave it at its default too.
    given = {key for call in calls for key, item in call.arguments.items() if is_number(item)}
    for call in calls:
        for key, default in part.parameters.defaults.items():
            if key in given and is_number(default):
                call.arguments.setdefault(key, default)
    first = calls[0].arguments if calls else _generate(part, binder, request.stated)
    for call in _stated_calls(first, binder, request.stated):
        if _shapes(call) not in map(_shapes, calls):
            calls.append(
                call if request.samples else replace(_varied(part, call, call.label), tuned=True)
            )
    # Code often treats a size of 1 apart, so the trace is of a call that has the fewest.
    calls.sort(key=lambda call: sum(shape.count(1) for shape in _shapes(call)))
    return [*calls, _varied(part, calls[0], "a second input")]


def route(source: Any, request: Request) -> Route:
    kind = "torchscript" if isinstance(source, torch.jit.ScriptModule) else "pytorch"
    title = getattr(source, "original_name", type(source).__name__)
    traceable = None
    if program.is_program(source):
        kind, module = "exported_program", source.module()
        parameters = program.parameters(source)
        traceable = program.traceable(module)
        if not request.samples and source.example_inputs:
            own = parameters.bind(*source.example_inputs)
            args, kwargs = parameters.unbind(own)
            sample = {f"input_{index}": item for index, item in enumerate(args)} | kwargs
            request = replace(request, samples=[sample])
    else:
        module, parameters = source, parameters_of(source)

    for name, weight in module.named_parameters():
        if weight.device.type != "cpu":
            raise ExportError(f"the weight '{name}' is on {weight.device}; call model.cpu() first")
    binder = Binder(module, parameters)
    part = Part("model", module, module, [], parameters, traceable=traceable, is_suspect=True)
    part.calls = _calls(part, binder, request)
    if program.is_program(source) and not request.stated:
        part.calls += program.second_size(source, parameters, part.calls[0])
    part.stems = binder.stems
    part.read = binder.bind

    warnings = []
    changes = (torch.nn.modules.batchnorm._BatchNorm, torch.nn.modules.dropout._DropoutNd)
    if any(isinstance(each, changes) and each.training for each in module.modules()):
        warnings.append("the module is in training mode; the result computes as after eval()")
    return Route(kind, title, "torch", [part], not request.samples, warnings)

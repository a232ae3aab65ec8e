"""What a job asks of a framework's route, and what the route answers: the parts to export."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .nesting import CONSTANTS, Parameters


@dataclass(frozen=True)
class Stated:
    """A line of Tensor Information. A size of -1 is open."""

    name: str
    dtype: str | None
    shapes: list[list[int]]
    is_range: bool


@dataclass(frozen=True)
class Request:
    samples: Sequence[Any] = ()
    stated: Sequence[Stated] = ()
    weights: str = ""
    trust_code: bool = False


@dataclass(frozen=True)
class Call:
    # By the names that the part's Parameters bind.
    arguments: dict[str, Any]
    # Completes "the export differs on ...".
    label: str
    # If not, it serves only to check the export.
    tuned: bool = True


@dataclass(eq=False)
class Part:
    """What becomes one offline model."""

    name: str
    # Holds the weights.
    module: Any
    # Gives the framework's own answers, and is timed.
    function: Callable[..., Any]
    # The first is traced. Axes whose sizes differ among them are open.
    calls: list[Call]
    parameters: Parameters
    # What each argument's tensors are named after. Where it is empty, they are named by their keys.
    stems: dict[str, str] = field(default_factory=dict)
    # Traced in place of `function`, which would not export as it is.
    traceable: Callable[..., Any] | None = None
    # Turns one of the user's samples into arguments.
    read: Callable[[Any], dict[str, Any]] | None = None
    # The user's own code, which may keep state or branch on values.
    is_suspect: bool = False
    # Axes that are open in every input, even if the calls happen to agree on them.
    open_axes: tuple[int, ...] = ()
    # Stored in the offline model, for the class that wraps it.
    notes: dict[str, Any] = field(default_factory=dict)


@dataclass
class Route:
    # The report's input_format.
    kind: str
    title: str
    # The package whose run the result is raced against.
    framework: str
    parts: list[Part]
    is_generated: bool
    warnings: list[str] = field(default_factory=list)
    # A line for each thing that the framework still does.
    stays: list[str] = field(default_factory=list)
    # Only of a result that is saved as a folder: the object into which the parts are grafted.
    whole: Any = None


def parameters_of(function: Any) -> Parameters:
    """Takes a module, a TorchScript module, or any callable."""
    function = getattr(function, "forward", function)
    defaults: Mapping[str, Any]
    if schema := getattr(function, "schema", None):
        arguments = schema.arguments[1:]
        names = [each.name for each in arguments]
        defaults = {each.name: each.default_value for each in arguments if each.has_default_value()}
    else:
        found = inspect.signature(function).parameters.values()
        names = [each.name for each in found if each.kind <= each.POSITIONAL_OR_KEYWORD]
        defaults = {each.name: each.default for each in found}
    return Parameters(names, {k: v for k, v in defaults.items() if isinstance(v, CONSTANTS)})

"""How tensors nest in a module's arguments and results, in a form that an offline model stores.

A tree is one of these, and the last three may have a "class":

    {"tensor": name}  {"value": constant}  {"list": trees}  {"tuple": trees}  {"dict": [key, tree]s}

A named tuple also has its "fields". A tensor that stands for a Python number has "number": true.
"""

import dataclasses
import sys
from collections import OrderedDict, namedtuple
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

from .errors import ExportError

Tree: TypeAlias = dict[str, Any]
# The keys and indices that lead to an item.
Path: TypeAlias = tuple[Any, ...]

VERSION = 1
CONSTANTS = (type(None), bool, int, float, str)


def is_tensor(value: object) -> bool:
    return hasattr(value, "__array__") and not isinstance(value, Mapping | Sequence | float)


def is_number(value: object) -> bool:
    return isinstance(value, int | float)


def items_of(value: Any) -> list[tuple[Any, Any]] | None:
    """None for what holds nothing."""
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple):
        return list(enumerate(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    return None


def walk(value: object, path: Path = (), suffix: str = "") -> Iterator[tuple[Path, str, Any]]:
    """Each innermost item, with its path and the way that Tensor Information spells that."""
    items = items_of(value)
    if items is None:
        yield path, suffix, value
    for key, item in items or ():
        step = f"({key})" if isinstance(value, tuple) else f"[{key}]"
        yield from walk(item, (*path, key), suffix + step)


def describe(value: object, names: Mapping[Path, str], path: Path = ()) -> Tree:
    """`names` has the tensors. What is neither one nor a constant is described as None."""
    if path in names:
        return {"tensor": names[path]} | ({"number": True} if is_number(value) else {})
    items = items_of(value)
    if items is None:
        return {"value": value if isinstance(value, CONSTANTS) else None}
    trees = [[key, describe(item, names, (*path, key))] for key, item in items]
    tree: Tree = {"dict": trees}
    if isinstance(value, list | tuple):
        tree = {"list" if isinstance(value, list) else "tuple": [item for _, item in trees]}
    if type(value) not in (list, tuple, dict):
        tree["class"] = [type(value).__module__, type(value).__qualname__]
        if "tuple" in tree and (fields := getattr(value, "__match_args__", None)):
            tree["fields"] = list(fields)
    return tree


def children_of(tree: Tree) -> list[tuple[Any, Tree]]:
    if "dict" in tree:
        return [(key, child) for key, child in tree["dict"]]
    return list(enumerate(tree.get("list") or tree.get("tuple") or ()))


def tensor_names(tree: Tree) -> list[str]:
    if "tensor" in tree:
        return [tree["tensor"]]
    return [name for _, child in children_of(tree) for name in tensor_names(child)]


def has_fixed_numbers(tree: Tree) -> bool:
    return is_number(tree.get("value")) or any(has_fixed_numbers(x) for _, x in children_of(tree))


def flatten(tree: Tree, value: Any, where: str, *, exact: bool = True) -> dict[str, Any]:
    """The tensors by name. Unless `exact`, the constants need not be the tree's."""
    if "tensor" in tree:
        return {tree["tensor"]: value}
    if "value" in tree:
        if exact and not (isinstance(value, CONSTANTS) and value == tree["value"]):
            found = repr(value) if isinstance(value, CONSTANTS) else f"a {type(value).__name__}"
            raise ExportError(f"{where} is {found}, but the export fixed it at {tree['value']!r}")
        return {}
    children = children_of(tree)
    items = dict(items_of(value) or ())
    if items.keys() != {key for key, _ in children}:
        keys = ", ".join(str(key) for key, _ in children)
        wanted = f"a dict of {keys}" if "dict" in tree else f"a list or tuple of {len(children)}"
        raise ExportError(f"{where} must be {wanted}, as it was in the export")
    tensors = {}
    for key, child in children:
        tensors.update(flatten(child, items[key], f"{where}[{key!r}]", exact=exact))
    return tensors


@cache
def _named_tuple(*fields: str) -> Any:
    """Stands for a class that is not at hand, or that only its own constructor can make."""
    return namedtuple("Tuple", fields, rename=True)


def rebuild(tree: Tree, tensor: Callable[[str], Any], *, numbers: bool = False) -> Any:
    """With `numbers`, a tensor that stands for a Python number becomes that again."""
    if "tensor" in tree:
        found = tensor(tree["tensor"])
        return found.item() if numbers and tree.get("number") else found
    if "value" in tree:
        return tree["value"]
    items = {key: rebuild(child, tensor, numbers=numbers) for key, child in children_of(tree)}
    if "list" in tree:
        return list(items.values())
    # The name comes from a file. So nothing is imported for it, and no constructor of its own runs.
    module, name = tree.get("class", ("", ""))
    kind: Any = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    if "tuple" in tree:
        is_named = isinstance(kind, type) and issubclass(kind, tuple) and hasattr(kind, "_fields")
        if not is_named:
            kind = _named_tuple(*tree["fields"]) if "fields" in tree else tuple
        return tuple.__new__(kind, items.values())
    if kind is OrderedDict:
        return OrderedDict(items)
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
        return items
    result: Any = (dict if issubclass(kind, dict) else object).__new__(kind)
    for key, item in items.items():
        object.__setattr__(result, key, item)
        if isinstance(result, dict):
            result[key] = item
    return result


@dataclass(frozen=True)
class Parameters:
    """What of a function's signature it takes to tell that two calls are the same."""

    positional: list[str]
    defaults: dict[str, Any]

    def key(self, index: int) -> str:
        return self.positional[index] if index < len(self.positional) else f"input_{index}"

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments by name, less those that are as good as left out."""
        named = {self.key(index): value for index, value in enumerate(args)}
        if twice := named.keys() & kwargs.keys():
            raise ExportError(f"the argument {twice.pop()!r} is given twice")
        return {
            key: value
            for key, value in {**named, **kwargs}.items()
            if not (isinstance(value, CONSTANTS) and self.defaults.get(key, ...) == value)
        }

    def unbind(self, named: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        args: list[Any] = []
        kwargs = dict(named)
        while self.key(len(args)) in kwargs:
            args.append(kwargs.pop(self.key(len(args))))
        return args, kwargs


@dataclass(frozen=True)
class Nesting:
    parameters: Parameters
    # A dict by the names that `parameters` binds.
    arguments: Tree
    result: Tree

    def inputs(self, named: Mapping[str, Any]) -> dict[str, Any]:
        """The tensors of a call, by the names of the model's inputs."""
        trees = dict(children_of(self.arguments))
        tensors = {}
        for key in {**trees, **named}:
            if key not in trees:
                raise ExportError(
                    f"the argument {key!r} was not in the export, which took {', '.join(trees)}"
                )
            value = named.get(key, self.parameters.defaults.get(key, ...))
            if value is ... or ("tensor" in trees[key] and value is None):
                raise ExportError(f"the argument {key!r} is missing")
            tensors.update(flatten(trees[key], value, f"the argument {key}"))
        return tensors

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Nesting":
        return Nesting(Parameters(**stored["parameters"]), stored["arguments"], stored["result"])

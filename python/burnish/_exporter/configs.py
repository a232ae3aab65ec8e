"""Configs that are written in Python may be read unasked, if they do no more than state data."""

import ast
import builtins
from collections.abc import Mapping
from pathlib import Path

from .errors import ExportError, explained
from .nesting import walk

_FUNCTIONS = {"dict", "list", "tuple", "range", "len", "int", "float", "str", "min", "max", "round"}
_METHODS = {"append", "copy", "extend", "insert", "pop", "update"}
_DATA = (
    *(ast.Module, ast.Expression, ast.Expr, ast.Assign, ast.AugAssign, ast.If, ast.Delete),
    *(ast.Constant, ast.List, ast.Tuple, ast.Dict, ast.Set, ast.JoinedStr, ast.FormattedValue),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Subscript, ast.Slice),
    *(ast.ListComp, ast.DictComp, ast.comprehension, ast.keyword, ast.Starred),
    *(ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.expr_context),
)


def untrusted(what: str) -> ExportError:
    return ExportError(f"{what}, which could run any code; if you trust it, give --trust-code")


def _is_data(node: ast.AST) -> bool:
    if isinstance(node, ast.Name):
        return node.id in _FUNCTIONS or not (hasattr(builtins, node.id) or "__" in node.id)
    if isinstance(node, ast.Attribute):
        return not node.attr.startswith("_")
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", None) in _FUNCTIONS or (
            getattr(node.func, "attr", None) in _METHODS
        )
    return isinstance(node, _DATA)


def expect_data(tree: ast.AST, where: str) -> None:
    for node in ast.walk(tree):
        if not _is_data(node):
            line = ast.unparse(node).splitlines()[0]
            raise untrusted(f"{where}:{getattr(node, 'lineno', 1)} has `{line}`")


def expect_data_file(path: Path, seen: frozenset[Path] = frozenset()) -> None:
    """Checks the files that it names in `_base_` too."""
    if path.resolve() in seen:
        raise ExportError(f"{path} is among its own bases")
    with explained(f"{path} cannot be read as a config", "mend it"):
        tree = ast.parse(path.read_bytes())
        expect_data(tree, str(path))
        for node in tree.body:
            if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") == "_base_":
                for _, _, base in walk(ast.literal_eval(node.value)):
                    # "mmdet::..." is a file of that installed package.
                    if not base.startswith("mmdet::") or ".." in base:
                        expect_data_file(path.parent / base, seen | {path.resolve()})


def expect_registered(config: Mapping[str, object], where: str) -> None:
    """MMEngine imports what `custom_imports` names, and any `type` that is a dotted path."""
    if config.get("custom_imports"):
        raise untrusted(f"{where} has custom_imports")
    for path, _, value in walk(config):
        if path[-1] == "type" and isinstance(value, str):
            scope, _, _ = value.rpartition(".")
            if scope not in ("", "mmdet", "mmcv", "mmengine"):
                raise untrusted(f"{where} names the type {value}")

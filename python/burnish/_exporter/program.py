"""What an ExportedProgram needs beyond a module: it has no signature, scopes or Python frames."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import torch

from . import examples
from .nesting import Parameters, walk
from .route import Call, parameters_of

_FRAME = re.compile(r'File "(.+)", line (\d+)')


def is_program(source: object) -> bool:
    return type(source).__name__ == "ExportedProgram"


def parameters(program: Any) -> Parameters:
    """Its module's signature lists the keywords after the others, whatever their first order."""
    names = parameters_of(program.module()).positional
    count = len(program.call_spec.in_spec.children()[0].children())
    return Parameters(names[:count], {})


def second_size(program: Any, parameters: Parameters, call: Call) -> list[Call]:
    """A call that differs on every axis that the program was exported to leave open."""
    inputs = set(program.graph_signature.user_inputs)
    values = [node.meta.get("val") for node in program.graph.nodes if node.name in inputs]
    shapes = [value.shape for value in values if isinstance(value, torch.Tensor)]
    args, kwargs = parameters.unbind(call.arguments)
    keywords = program.call_spec.in_spec.children()[1].context
    ordered = parameters.bind(args, {key: kwargs[key] for key in keywords if key in kwargs})
    tensors = {path: item for path, _, item in walk(ordered) if isinstance(item, torch.Tensor)}

    others: dict[Any, int] = {}
    for shape, tensor in zip(shapes, tensors.values(), strict=False):
        for size, now in zip(shape, tensor.shape, strict=False):
            if isinstance(size, torch.SymInt):
                for symbol in size.node.expr.free_symbols:
                    bounds = program.range_constraints[symbol]
                    own = now if size.node.expr == symbol else max(2, int(bounds.lower))
                    others.setdefault(symbol, own + 1 if own < bounds.upper else own - 1)
    if not others or len(shapes) != len(tensors):
        return []
    sizes = {
        path: [
            each if isinstance(each, int) else int(each.node.expr.subs(others)) for each in shape
        ]
        for path, shape in zip(tensors, shapes, strict=True)
    }
    arguments = examples.mapped(
        ordered, lambda path, item: examples.resized(item, sizes[path]) if path in sizes else item
    )
    return [Call(arguments, "a second size", tuned=False)]


@contextlib.contextmanager
def _scope_of(node: Any) -> Iterator[None]:
    state = torch._C._get_tracing_state()
    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values() if path]
    if state and paths:
        state.push_scope(f"Module::{paths[-1]}")
    try:
        yield
    finally:
        if state and paths:
            state.pop_scope()


class _Interpreter(torch.fx.Interpreter):
    """Runs each node in its module's scope and from its source line, which the tracer records."""

    def run_node(self, node: Any) -> Any:
        # The program's checks of its inputs would fix the sizes.
        if node.op == "call_module" and node.target == "_guards_fn":
            return None
        frames = _FRAME.findall(node.meta.get("stack_trace") or "")
        run = super().run_node
        with _scope_of(node):
            for file, line in reversed(frames):
                run = _called_from(file, int(line), run)
            return run(node)


def _called_from(file: str, line: int, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def forward(node: Any) -> Any:
        return function(node)

    forward.__code__ = forward.__code__.replace(co_filename=file, co_firstlineno=max(1, line - 1))
    return forward


def traceable(module: Any) -> Callable[..., Any]:
    def run(*args: Any, **kwargs: Any) -> Any:
        flat = torch.fx._pytree.tree_flatten_spec((args, kwargs), module._in_spec)
        outputs = _Interpreter(module).run(*flat, enable_io_processing=False)
        return torch.utils._pytree.tree_unflatten(outputs, module._out_spec)

    return run

"""Which operation's result each tensor of an eager run is, through views and writes in place."""

from dataclasses import dataclass
from typing import Any

from torch.multiprocessing.reductions import StorageWeakRef


@dataclass
class Value:
    dtype: str
    shape: list[int]
    # Whether it outlives the run, or Python code looked at it.
    is_kept: bool = False


@dataclass
class _Memory:
    # Also keeps its address from being used again, though not its elements.
    reference: Any
    # The value that last filled it, or a part of it.
    writer: int
    is_rewritten: bool = False


def memory_of(tensor: Any) -> int:
    return int(tensor.untyped_storage()._cdata)


def _view_of(tensor: Any) -> tuple[Any, ...]:
    return memory_of(tensor), tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype


class Dataflow:
    def __init__(self) -> None:
        self.values: list[Value] = []
        self._views: dict[tuple[Any, ...], int] = {}
        self._memories: dict[int, _Memory] = {}

    def fresh(self, tensor: Any) -> int:
        """A value like `tensor`, which no tensor is."""
        self.values.append(Value(str(tensor.dtype).removeprefix("torch."), list(tensor.shape)))
        return len(self.values) - 1

    def define(self, tensor: Any, *, writes: bool) -> int:
        """Makes `tensor` a new value. Unless an operation `writes` it, it may be only a view."""
        value = self._views[_view_of(tensor)] = self.fresh(tensor)
        memory = self._memories.get(memory_of(tensor))
        if memory is None:
            reference = StorageWeakRef(tensor.untyped_storage())
            self._memories[memory_of(tensor)] = _Memory(reference, value)
        elif writes:
            memory.writer, memory.is_rewritten = value, True
        return value

    def value_of(self, tensor: Any) -> int:
        known = self._views.get(_view_of(tensor))
        if known is not None:
            return known
        # A view that was made unseen depends on whatever is in its memory.
        if memory := self._memories.get(memory_of(tensor)):
            memory.is_rewritten = True
        return self.define(tensor, writes=False)

    def read(self, tensors: list[Any]) -> list[int]:
        """The value of each, and then the writes through other views that they may show."""
        values = [self.value_of(tensor) for tensor in tensors]
        memories = (self._memories[memory_of(tensor)] for tensor in tensors)
        writers = dict.fromkeys(memory.writer for memory in memories if memory.is_rewritten)
        return values + [writer for writer in writers if writer not in values]

    def keep(self, tensors: list[Any]) -> None:
        for value in self.read(tensors):
            self.values[value].is_kept = True

    def keep_survivors(self) -> None:
        """What is still in memory may be read later: from an attribute, say, or by a hook."""
        for memory in self._memories.values():
            if not memory.reference.expired():
                self.values[memory.writer].is_kept = True

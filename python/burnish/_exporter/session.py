"""Answers the requests of one job. docs/architecture.md lists them.

A message is a list of byte strings: JSON, and then the `.npy` tensors that it refers to by index.
"""

import contextlib
import io
import json
import math
import os
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from . import folders, sources
from .compare import Array
from .errors import ExportError, UnsupportedExportError, summary, wants_tracebacks
from .route import Request, Route, Stated

if TYPE_CHECKING:
    from .exported import Exported

Json = dict[str, Any]

_LONGEST_SPIN = 0.5


class Session:
    """`source` and `samples` stand for those of the request, when they are objects at hand."""

    def __init__(
        self, source: object = None, samples: Sequence[Any] = (), folder: str | None = None
    ) -> None:
        self._source = source
        self._samples = samples
        self._scratch = tempfile.TemporaryDirectory(prefix="burnish-", dir=folder)
        self._received: list[Array] = []
        self._sent: list[Array] = []
        self.route: Route | None = None
        self.parts: list[Exported] = []

    def close(self) -> None:
        self._scratch.cleanup()

    def answer(self, message: Sequence[bytes]) -> list[bytes]:
        request = json.loads(message[0])
        self._received = [np.load(io.BytesIO(each)) for each in message[1:]]
        self._sent = []
        try:
            with warnings.catch_warnings():
                # The frameworks warn of much that is not the user's doing.
                warnings.simplefilter("default" if wants_tracebacks() else "ignore")
                reply = getattr(self, f"_{request['do']}")(request)
        except Exception as error:
            text = str(error) if isinstance(error, ExportError) else summary(error)
            if wants_tracebacks():
                text += "\n" + "".join(traceback.format_exception(error))
            reply = {"error": text, "unsupported": isinstance(error, UnsupportedExportError)}
        encoded = json.dumps(reply, ensure_ascii=False).encode(errors="replace")
        return [encoded, *map(_to_npy, self._sent)]

    def _send(self, arrays: Mapping[str, Array]) -> Json:
        start = len(self._sent)
        self._sent += arrays.values()
        return {"names": list(arrays), "tensors": list(range(start, len(self._sent)))}

    def _read_sample(self, sample: Json) -> Any:
        arrays = [self._received[index] for index in sample["tensors"]]
        if sample["names"]:
            return dict(zip(sample["names"], arrays, strict=True))
        return arrays[0] if len(arrays) == 1 else tuple(arrays)

    def _export(self, request: Json) -> Json:
        asked = Request(
            self._samples or [self._read_sample(sample) for sample in request["samples"]],
            [Stated(**each) for each in request["stated"]],
            _path_in(request["weights"]),
            request["trust_code"],
        )
        source = self._source
        files: list[Path] = []
        if source is None:
            source, files = sources.load(Path(_path_in(request["path"])), asked)
        self.route = route = sources.route_of(source, asked)

        from .exported import Exported  # Only now is PyTorch known to be there.

        parts = []
        for index, part in enumerate(route.parts):
            # A large model's weights become a file each, beside it.
            path = Path(self._scratch.name, str(index), "model.onnx")
            path.parent.mkdir()
            self.parts.append(exported := Exported(part, path))
            route.warnings += exported.warnings
            samples = [
                self._send(exported.sample(call.arguments)) | {"tuned": call.tuned}
                for call in part.calls
            ]
            notes = exported.notes()
            parts.append(
                {"name": part.name, "path": list(bytes(path)), "samples": samples, "notes": notes}
            )
        return {
            "kind": route.kind,
            "title": route.title,
            "framework": sources.describe(route.framework),
            "files": [list(bytes(file)) for file in files],
            "generated": route.is_generated,
            "warnings": route.warnings,
            "stays": route.stays,
            "folder": route.whole is not None,
            "parts": parts,
        }

    def _judge(self, request: Json) -> Json:
        part = self.parts[request["part"]]
        results = [
            each if isinstance(each, str) else [self._received[index] for index in each]
            for each in request["results"]
        ]
        errors = [
            {"name": name, "error": error if math.isfinite(error) else None, "where": where}
            for name, (error, where) in part.judge(results, chooses=request["chooses"]).items()
        ]
        return {"outputs": errors, "blame": part.blame()}

    def _time(self, request: Json) -> Json:
        part = self.parts[request["part"]]
        with _on_threads(request["threads"]):
            times = [part.seconds_per_run(part.part.calls[each]) for each in request["samples"]]
        return {"seconds": sum(times) / len(times)}

    def _observe(self, request: Json) -> Json:
        assert self.route is not None
        if self.route.kind in ("torchscript", "exported_program"):
            return {}
        from .observe import observe

        part = self.parts[request["part"]]
        call = part.part.calls[request["sample"]]
        with _on_threads(request["threads"]):
            seen = observe(part.part, call)
            return seen | {"seconds": min(part.seconds_per_run(call) for _ in range(3))}

    def _write_rest(self, request: Json) -> Json:
        assert self.route is not None
        names = [part.name for part in self.route.parts]
        folders.write_rest(
            self.route.kind, self.route.whole, names, Path(_path_in(request["folder"]))
        )
        return {}


def _path_in(numbers: Sequence[int]) -> str:
    return os.fsdecode(bytes(numbers))


def _to_npy(array: Array) -> bytes:
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@contextlib.contextmanager
def _on_threads(count: int) -> Iterator[None]:
    torch = sys.modules["torch"]
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
    _wait_for_idle_threads()


def _wait_for_idle_threads() -> None:
    """OpenMP's threads spin for a while after a run, which would slow the rival's turn."""
    deadline, nap = time.monotonic() + _LONGEST_SPIN, 0.005
    while time.monotonic() < deadline:
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 4:
            return

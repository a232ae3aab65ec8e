"""Opens a file or folder of PyTorch or its families, and finds the route of an object."""

import importlib
import io
import os
import re
import sys
from pathlib import Path
from typing import Any

from . import checkpoints
from .errors import ExportError, explained, require
from .route import Request, Route

# The package that a class comes from, and the module here that knows it.
_FAMILIES = {"detectron2": "detectron", "mmdet": "mmdetection", "diffusers": "diffusion"}
_TITLES = {
    "torch": "PyTorch",
    "detectron2": "Detectron2",
    "mmdet": "MMDetection",
    "diffusers": "Diffusers",
}


def family(package: str) -> Any:
    require("torch")
    require(package)
    return importlib.import_module(f".{_FAMILIES[package]}", __package__)


def describe(package: str) -> str:
    """Such as "Detectron2 0.6 on PyTorch 2.10.0"."""
    own = f"{_TITLES[package]} {sys.modules[package].__version__}"
    return own if package == "torch" else f"{own} on {describe('torch')}"


def route_of(source: Any, request: Request) -> Route:
    source = getattr(source, "_orig_mod", source)  # Inside what torch.compile returned.
    classes = type(getattr(source, "model", None)).__mro__ + type(source).__mro__
    for package in {base.__module__.partition(".")[0] for base in classes}:
        if package in _FAMILIES and family(package).takes(source):
            found: Route = family(package).route(source, request)
            return found
    if isinstance(source, dict):
        raise checkpoints.weights_alone("the model")
    torch = require("torch")
    is_frozen = isinstance(source, torch.jit.ScriptModule) and not hasattr(source, "training")
    if is_frozen or isinstance(source, torch.jit.ScriptFunction):
        # Each comes back as a module that another can hold.
        source = torch.jit.load(io.BytesIO(source.save_to_buffer()))
    if not isinstance(source, torch.nn.Module) and type(source).__name__ != "ExportedProgram":
        raise ExportError(
            f"a {type(source).__name__} is not a model; pass an nn.Module, a TorchScript module, "
            "an ExportedProgram, a detector or a pipeline"
        )
    from . import module  # Only now is PyTorch known to be there.

    return module.route(source, request)


def load(path: Path, request: Request) -> tuple[Any, list[Path]]:
    """The model, and the files that it came from."""
    if request.trust_code:
        sys.path += [
            str(path.absolute() if path.is_dir() else path.absolute().parent),
            str(Path.cwd()),
        ]
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        return family("diffusers").load(path, request), files
    if path.suffix in (".yaml", ".yml", ".py"):
        if not request.weights:
            raise ExportError("a config holds no weights; name its checkpoint with --weights")
        if not Path(request.weights).is_file():
            raise ExportError(f"{request.weights}: there is no such file of weights")
        package = "mmdet" if path.suffix == ".py" else "detectron2"
        return family(package).load(path, request), [path, Path(request.weights)]
    if request.weights:
        raise ExportError("this model holds its own weights, so name no others")
    return _load_file(path, request.trust_code), [path]


def _load_file(path: Path, trust_code: bool) -> Any:
    kind = checkpoints.kind_of(path)
    if kind == "weights":
        raise checkpoints.weights_alone("the file")
    if kind == "objects" and not trust_code:
        raise ExportError(
            "the file holds pickled Python objects, and opening those runs code; if it is a whole "
            "module and you trust it, give --trust-code"
        )
    torch = require("torch")
    if kind == "script":
        return _load_script(torch, path)
    with explained("PyTorch cannot open the file", "use the PyTorch and code that saved it"):
        if kind == "objects":
            return torch.load(path, map_location="cpu", weights_only=False)
        switch = "TORCH_FORCE_WEIGHTS_ONLY_LOAD"
        is_forced = not trust_code and switch not in os.environ
        try:
            if is_forced:
                os.environ[switch] = "1"
            with path.open("rb") as file:
                return torch.export.load(file)
        finally:
            if is_forced:
                del os.environ[switch]


def _load_script(torch: Any, path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return torch.jit.load(file, map_location="cpu")
    except RuntimeError as error:
        unknown = re.search(r"Unknown (?:builtin )?op: ((\w+)::\w+)", str(error))
        if not unknown:
            with explained("PyTorch cannot open the file", "save it again with torch.jit.save"):
                raise
        # torchvision's operators are there once it is imported.
        if unknown[2] == "torchvision" and "torchvision" not in sys.modules:
            require("torchvision")
            return _load_script(torch, path)
        raise ExportError(
            f"the model uses the custom operator {unknown[1]}, which PyTorch does not have; in "
            "Python, import the library that defines it, and then call burnish.optimize"
        ) from error

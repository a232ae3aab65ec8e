"""Telling PyTorch's files apart, and reading weights, without running any code of theirs."""

import importlib
import pickle
import pickletools
import re
import zipfile
from pathlib import Path
from typing import IO, Any, Literal

from .errors import ExportError, explained, require, summary

# All that a pickle of tensors or arrays refers to.
_DATA = re.compile(
    r"collections\.OrderedDict|_codecs\.encode|torch\.(\w+Storage|Size|_utils\._rebuild_\w+)"
    r"|numpy\.(ndarray|dtype|_?core\.(multiarray\.(_reconstruct|scalar)|numeric\._frombuffer))"
)
# A file of the format before zip starts with three pickles about itself.
_LEADING_PICKLES = 4


def weights_alone(subject: str) -> ExportError:
    return ExportError(
        f"{subject} is a state_dict or checkpoint, which holds weights but no graph; build the "
        "module, load the weights into it, and pass it or its TorchScript. For Detectron2 and "
        "MMDetection, name the config as the model and this as --weights"
    )


def _holds_only_data(stream: IO[bytes], pickles: int) -> bool:
    for _ in range(pickles):
        for operation, argument, _ in pickletools.genops(stream):
            is_other = operation.name == "GLOBAL" and not _DATA.fullmatch(
                str(argument).replace(" ", ".")
            )
            if is_other or operation.name in ("STACK_GLOBAL", "INST"):
                return False
    return True


def kind_of(path: Path) -> Literal["script", "program", "weights", "objects"]:
    with explained("the file is damaged or is not PyTorch's", "download or save it again"):
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                file.seek(0)
                is_torch = next(pickletools.genops(file.read(32)[2:]))[0].name == "LONG1"
                file.seek(0)
                pickles = _LEADING_PICKLES if is_torch else 1
                return "weights" if _holds_only_data(file, pickles) else "objects"
        with zipfile.ZipFile(path) as archive:
            names = {name.partition("/")[2] or name: name for name in archive.namelist()}
            if "constants.pkl" in names:
                return "script"
            if "data.pkl" not in names:
                return "program"
            with archive.open(names["data.pkl"]) as stream:
                return "weights" if _holds_only_data(stream, 1) else "objects"


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("torch") or not _DATA.fullmatch(f"{module}.{name}"):
            raise pickle.UnpicklingError(f"it refers to {module}.{name}")
        return getattr(importlib.import_module(module), name)


def read_weights(path: Path, *, trust_code: bool) -> Any:
    """What `torch.save` wrote, or a pickle of NumPy arrays as in Detectron2's model zoo."""
    torch = require("torch")
    try:
        if path.suffix != ".pkl":
            return torch.load(path, map_location="cpu", weights_only=not trust_code)
        with path.open("rb") as file:
            return (pickle.Unpickler if trust_code else _ArraysOnly)(file, encoding="latin1").load()
    except Exception as error:
        named = re.search(r"(?:GLOBAL|Unsupported class|refers to) ([\w.]+)", str(error))
        if named:
            raise ExportError(
                f"{path} holds {named[1]} beside its weights, and opening that runs code; if you "
                "trust the file, give --trust-code"
            ) from error
        raise ExportError(f"{path} cannot be read as weights ({summary(error)})") from error


def load_into(module: Any, weights: Any, path: Path) -> None:
    """The frameworks only log a weight that is missing, and go on with a random one."""
    torch = require("torch")
    own = module.state_dict()
    tensors = {name.removeprefix("module."): torch.as_tensor(x) for name, x in weights.items()}
    needed = [name for name, _ in module.named_parameters()]
    faults = [f"'{name}' is missing" for name in needed if name not in tensors]
    faults += [
        f"'{name}' is {list(tensor.shape)} rather than {list(own[name].shape)}"
        for name, tensor in tensors.items()
        if name in own and tensor.shape != own[name].shape
    ]
    # A head too many does no harm, but a block too many means a deeper network.
    modules = {name for name, _ in module.named_modules()}
    for name in tensors:
        for block in re.finditer(r"(\.\d+)(?=\..*weight$)", name):
            if name[: block.start()] in modules and name[: block.end()] not in modules:
                faults.append(f"'{name}' has no place")
    if faults:
        more = f", and {len(faults) - 1} more" if len(faults) > 1 else ""
        raise ExportError(f"{path} does not fit the config: {faults[0]}{more}")
    # The versions in it tell each layer that these are not the weights of an older release.
    fitted = type(own)(tensors)
    fitted._metadata = own._metadata
    module.load_state_dict(fitted, strict=False)

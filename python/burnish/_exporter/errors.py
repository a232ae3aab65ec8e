"""Failures in a few words each, since the frameworks' own run to pages."""

import contextlib
import importlib
import os
import re
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_LONGEST_SUMMARY = 400
_OWN_FOLDER = str(Path(__file__).parent)


class ExportError(Exception):
    """Becomes `burnish.Error`."""


class UnsupportedExportError(ExportError):
    """Becomes `burnish.UnsupportedError`."""


def wants_tracebacks() -> bool:
    return os.environ.get("BURNISH_TRACEBACK", "") not in ("", "0")


def is_users_file(path: str) -> bool:
    """Whether a frame in it can tell the user anything about their model."""
    torch = getattr(sys.modules.get("torch"), "__path__", ())
    folders = (f"{folder}{os.sep}" for folder in (_OWN_FOLDER, *torch))
    return not path.startswith((*folders, contextlib.__file__, "<frozen ", "<eval_with_key>"))


def summary(error: BaseException) -> str:
    """The line of an exception that names the cause, and where in the model it arose."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
    # TorchScript puts its own traceback first.
    line = lines[-1] if "TorchScript interpreter" in lines[0] else lines[0]
    line = re.split(r"\s*(?:Please feel free|\[Caused by)", line)[0][:_LONGEST_SUMMARY].rstrip(".")
    text = line if "Error" in line.partition(":")[0] else f"{type(error).__name__}: {line}"
    frames = [at for at in traceback.extract_tb(error.__traceback__) if is_users_file(at.filename)]
    return f"{text}, at {frames[-1].filename}:{frames[-1].lineno}" if frames else text


@contextlib.contextmanager
def explained(what: str, cure: str) -> Iterator[None]:
    """Turns whatever a framework raises into "<what> (<cause>); <cure>"."""
    try:
        yield
    except (ExportError, MemoryError):
        raise
    except Exception as error:
        raise ExportError(f"{what} ({summary(error)}); {cure}") from error


def require(package: str) -> Any:
    try:
        return importlib.import_module(package)
    except Exception as error:
        name = package.partition(".")[0]
        is_absent = isinstance(error, ModuleNotFoundError) and error.name == name
        state = "lacks it" if is_absent else f"cannot import it ({summary(error)})"
        raise ExportError(
            f"this model needs {name}, and {sys.executable} {state}; install it there, or name "
            "another interpreter with --python"
        ) from error

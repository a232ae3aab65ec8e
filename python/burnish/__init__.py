"""Burnish makes a trained model run as fast as this machine allows.

model, spec, report = burnish.optimize("resnet50.onnx")
print(report)
model.save("resnet50.burnish")
logits = burnish.load("resnet50.burnish")(image)
"""

from pathlib import Path

from burnish._core import Error, UnsupportedError, __version__
from burnish._load import load
from burnish._model import Model, TensorInfo
from burnish._optimize import convert, inspect, optimize, profile
from burnish._report import ModelInfo, Profile, Report
from burnish._spec import Spec

__all__ = [
    "Error",
    "Model",
    "ModelInfo",
    "Profile",
    "Report",
    "Spec",
    "TensorInfo",
    "UnsupportedError",
    "__version__",
    "cmake_dir",
    "convert",
    "inspect",
    "load",
    "optimize",
    "profile",
]


def cmake_dir() -> Path:
    """The folder to give CMake as `burnish_DIR`, so that `find_package(burnish)` succeeds."""
    folder = Path(__file__).parent / "lib" / "cmake" / "burnish"
    if not folder.is_dir():
        raise Error("this copy of Burnish has no CMake package; install it with `pip install .`")
    return folder

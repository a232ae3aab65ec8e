"""The frameworks' environments, each installed on first use in the user's cache folder.

`python -m bench.environments NAME` prints the interpreter for requirements/NAME.txt.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from bench import BenchError

ROOT = Path(__file__).parents[1]
REQUIREMENTS = ROOT / "requirements"
# What follows it in a list is not taken from conda-forge.
PYPI_HEADING = "# From PyPI:"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "burnish"


def python_of(name: str) -> Path:
    """Its version is this Python's, unless the list names another."""
    prefix = cache_folder() / f"{name}-{sysconfig.get_python_version()}"
    stamp = prefix / "requirements.txt"
    wanted = (REQUIREMENTS / f"{name}.txt").read_text()
    if not stamp.is_file() or stamp.read_text() != wanted:
        print(f"Installing requirements/{name}.txt in {prefix}", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        install(prefix, wanted)
        stamp.write_text(wanted)
    return prefix / "bin" / "python"


def packages_of(name: str) -> Path:
    """The folder from which this Python's processes can import them."""
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(python_of(name).parents[1])}))


def install(prefix: Path, listing: str) -> None:
    first, later = (
        [line for line in text.splitlines() if line[:1].isalpha()]
        for text in listing.partition(PYPI_HEADING)[::2]
    )
    names_python = any(package.startswith("python=") for package in first)
    # conda-forge has a PyTorch for CPUs alone, where PyPI's brings gigabytes of CUDA along.
    if shutil.which("micromamba") and any(package.startswith("torch==") for package in first):
        specs = [package.replace("torch==", "pytorch-cpu==") for package in first]
        specs += [] if names_python else [f"python={sysconfig.get_python_version()}"]
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(prefix)]
        call([*create, "--override-channels", "--channel", "conda-forge", "pip", *specs])
    elif names_python:
        raise BenchError("these packages come from conda-forge: install micromamba first")
    else:
        call([sys.executable, "-m", "venv", prefix])
        later = first + later
    if later:
        call([prefix / "bin" / "python", "-m", "pip", "install", "--quiet", *later])


def call(command: Sequence[str | Path]) -> None:
    # Standard output is kept for results.
    if subprocess.run(command, stdout=sys.__stderr__, cwd=ROOT, check=False).returncode != 0:
        raise BenchError(f"this command failed: {' '.join(map(str, command))}")


if __name__ == "__main__":
    try:
        print(python_of(sys.argv[1]))
    except BenchError as error:
        sys.exit(f"error: {error}")

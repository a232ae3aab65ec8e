#!/usr/bin/env python3
"""Runs clang-tidy on the sources of a build, skipping those that have passed before.

A pass is remembered in the user's cache folder under a hash of the source, the project headers
that it includes, its flags, the configuration, this script and clang-tidy's version. The
checkout's own path is left out, so all clones share their passes. Sources that the build
compiles as one batch are checked as one.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "burnish" / "tidy"
INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">\n]+)[">]', re.MULTILINE)

# Ours, and not generated ones. The compiler reaches those of src/ through links in the build tree.
HEADERS = "/(build/[^/]+/layers|examples|include|python|src|tests)/"
CLANG_TIDY = [
    "clang-tidy",
    "--quiet",
    "--extra-arg=-w",  # Compiler warnings are the build's business.
    f"--header-filter=^{re.escape(str(ROOT))}{HEADERS}",
]


@dataclass(frozen=True)
class Source:
    path: Path
    command: str
    files: frozenset[Path]  # Itself and the project headers that it includes, however deeply.

    def key(self, version: bytes) -> str:
        digest = hashlib.sha256(version)
        digest.update(Path(__file__).read_bytes())
        digest.update(self.command.encode())
        configs = [folder / ".clang-tidy" for folder in self.path.parents if in_project(folder)]
        for file in sorted([*self.files, *filter(Path.is_file, configs)]):
            digest.update(bytes(file.relative_to(ROOT)))
            digest.update(hashlib.sha256(file.read_bytes().replace(bytes(ROOT), b"")).digest())
        return digest.hexdigest()


def in_project(path: Path) -> bool:
    return path.is_relative_to(ROOT)


@cache
def direct_includes(file: Path, folders: tuple[Path, ...]) -> list[Path]:
    """Ignores conditions and search order: a header too many only costs a needless check."""
    names = map(os.fsdecode, INCLUDE.findall(file.read_bytes()))
    candidates = (folder / name for name in names for folder in (file.parent, *folders))
    return [
        path for path in map(Path.resolve, filter(Path.is_file, candidates)) if in_project(path)
    ]


def include_closure(source: Path, folders: tuple[Path, ...]) -> frozenset[Path]:
    seen, pending = {source}, [source]
    while pending:
        found = set(direct_includes(pending.pop(), folders)) - seen
        seen |= found
        pending += found
    return frozenset(seen)


def include_folders(command: str, directory: Path) -> tuple[Path, ...]:
    words = shlex.split(command.replace(" -isystem ", " -I"))
    folders = (directory / word[2:] for word in words if word.startswith("-I"))
    return tuple(filter(in_project, folders))


def read_sources(build: Path) -> list[Source]:
    """The project's own sources: not generated ones, nor those of a package in `.venv`."""
    database = build / "compile_commands.json"
    if not database.is_file():
        sys.exit(f"{database} is missing: run ./dev build first")
    sources = {}
    for entry in json.loads(database.read_text()):
        directory, command = Path(entry["directory"]), entry["command"]
        path = (directory / entry["file"]).resolve()
        if not in_project(path):
            continue
        members = direct_includes(path, ()) if path.parent.name == "Unity" else [path]
        if any(each.relative_to(ROOT).parts[0] not in ("build", ".venv") for each in members):
            files = include_closure(path, include_folders(command, directory))
            sources[path] = Source(path, command.replace(str(ROOT), ""), files)
    return list(sources.values())


def source_for(file: Path, sources: list[Source]) -> Source:
    """A header is checked through the simplest source that includes it."""
    users = [source for source in sources if file.resolve() in source.files]
    if not users:
        sys.exit(f"{file} is not part of the build")
    return min(users, key=lambda source: len(source.files))


def check(source: Source, key: str, build: Path) -> bool:
    start = time.monotonic()
    result = subprocess.run(
        [*CLANG_TIDY, "-p", build, source.path], capture_output=True, text=True, check=False
    )
    passed = result.returncode == 0
    if passed:
        (PASSES / key).touch()
    heading = f"{time.monotonic() - start:5.1f} s  {source.path.relative_to(ROOT)}"
    print(heading if passed else f"{heading}\n{result.stdout}{result.stderr}", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="sources or headers (default: all)")
    parser.add_argument("--build", type=Path, default=ROOT / "build" / "release")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    sources = read_sources(options.build.resolve())
    if options.files:
        sources = list(dict.fromkeys(source_for(file, sources) for file in options.files))
    # The other lines name the host's CPU.
    version = subprocess.check_output(["clang-tidy", "--version"]).partition(b"Default target")[0]
    keys = {source: source.key(version) for source in sources}
    changed = [source for source in sources if not (PASSES / keys[source]).exists()]

    PASSES.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(lambda source: check(source, keys[source], options.build), changed))
    print(
        f"clang-tidy: {len(sources) - len(changed)} unchanged, {passed.count(True)} clean, "
        f"{passed.count(False)} with findings"
    )
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

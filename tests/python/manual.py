"""Finds the examples in the manual, and runs them as a reader would.

A comment on the line before a block, which readers do not see, can mark it:

    <!-- not run: REASON -->
    <!-- needs FRAMEWORK -->     that framework's own tests run it
    <!-- excerpt of PATH -->     that file must hold its lines
"""

import functools
import os
import re
import shlex
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import burnish
from servers import TOKEN, Server

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BUILD = Path(burnish.__file__).parents[2]

FENCE = re.compile(r"^(?: *<!-- (.*) -->\n)?( *)```(.*)\n((?:.*\n)*?)\2```$", re.MULTILINE)
MARK = re.compile(r"|not run: .+|needs (PyTorch|Detectron2|MMDetection|TensorFlow)|excerpt of \S+")
NOT_PROGRAMS = {"", "text", "json", "cmake"}
# The tests would start themselves.
DEVELOPERS_OWN = re.compile(r"\./dev\b|-m pytest\b")

# The default is half a minute for each job.
BUDGET = 0.1
SHELL_PRELUDE = f"""burnish() {{
  case "$*" in
    *--budget*) ;;
    "optimize "* | "tune "* | "task create "*) set -- "$@" --budget={BUDGET} ;;
  esac
  command burnish "$@"
}}
"""
# What the fragments of C and C++ take for granted.
C_PRELUDE = """#include <stdio.h>
#include <stdlib.h>
float pixels[3 * 224 * 224];
void use(const void* data) { if (!data) abort(); }
"""
COMPILERS = {
    "c": (["cc", "-std=c99"], C_PRELUDE),
    "cpp": (["c++", "-std=c++20"], f"#include <algorithm>\n#include <iostream>\n{C_PRELUDE}"),
}


@dataclass
class Block:
    place: str
    language: str
    code: str
    mark: str

    @property
    def is_program(self):
        return self.language not in NOT_PROGRAMS and not DEVELOPERS_OWN.search(self.code)


def blocks_of(page):
    text = page.read_text()
    blocks = []
    for found in FENCE.finditer(text):
        line = text.count("\n", 0, found.start(4))
        mark, indent, language, code = found.groups("")
        code = re.sub(f"(?m)^{indent}", "", code)
        blocks.append(Block(f"{page.name}:{line}", language.strip(), code, mark))
        assert MARK.fullmatch(mark), f"{blocks[-1].place}: no such mark: {mark}"
    assert 2 * len(blocks) == len(re.findall(r"(?m)^ *(```|~~~)", text)), f"{page}: a stray fence"
    return blocks


def examples_of(page, mark=""):
    return [block for block in blocks_of(page) if block.is_program and block.mark == mark]


def call(arguments):
    result = subprocess.run(arguments, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


class Reader(ExitStack):
    """Works through a page in the working folder. Files, variables and a server carry over."""

    def __init__(self, monkeypatch, **variables):
        super().__init__()
        self.variables = {"burnish": burnish, "token": TOKEN, **variables}
        # What a reader would change to suit their own machine.
        self.changes = {"BURNISH_TOKEN=...": f"BURNISH_TOKEN={TOKEN}", "0.0.0.0": "127.0.0.1"}
        monkeypatch.setenv("PATH", str(BUILD / "bin"), prepend=os.pathsep)
        monkeypatch.setenv("HOME", str(Path.cwd()))
        monkeypatch.setattr(burnish, "optimize", functools.partial(burnish.optimize, budget=BUDGET))

    def run(self, block):
        code = block.code
        for old, new in self.changes.items():
            code = code.replace(old, new)
        try:
            if block.language == "python":
                exec(compile(code, block.place, "exec"), self.variables)
            elif block.language == "sh":
                self.run_shell(code)
            else:
                assert block.language in COMPILERS, f"no way to run {block.language}"
                self.run_fragment(code, block.language)
        except Exception as error:
            error.add_note(f"in the example at {block.place}")
            raise

    def run_all(self, mark):
        """Every page's examples with that mark. Gives the variables that they leave."""
        for page in PAGES:
            for block in examples_of(page, mark):
                self.run(block)
        return self.variables

    def serve(self, *flags):
        """On a free port, which stands for 8000 from then on."""
        server = self.enter_context(Server(BUILD / "bin/burnish", *flags))
        self.changes["127.0.0.1:8000"] = f"127.0.0.1:{server.port}"
        return server

    def run_shell(self, code):
        if found := re.fullmatch(r"(?:BURNISH_TOKEN=\S+ )?burnish serve (.*)\n", code):
            flags = shlex.split(found[1], comments=True)
            self.serve(*(Path(flag).expanduser() for flag in flags)).get("/v2")
        else:
            call(["bash", "-euo", "pipefail", "-c", SHELL_PRELUDE + code])

    def run_fragment(self, code, language):
        compiler, prelude = COMPILERS[language]
        includes, body = re.fullmatch(r"((?:#include .*\n)*)((?s:.*))", code).groups()
        Path(f"main.{language}").write_text(f"{prelude}{includes}int main(void) {{{body}}}\n")
        library = "burnish" if "burnish/burnish.h" in includes else "burnish_runtime"
        paths = [f"-I{ROOT}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib"]
        call([*compiler, "-Werror", f"main.{language}", *paths, f"-l{library}", "-o", "main"])
        # The libraries print nothing, so this is the example's own report of a failure.
        assert call(["./main"]).stderr == ""

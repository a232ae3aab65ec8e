"""The ONNX standard's own backend tests, scored by the tool beside the corpus."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

AT_LEAST = 1550


def test_the_standards_cases_pass_and_none_is_wrong():
    corpus = os.environ.get("BURNISH_CORPUS")
    tool = Path(corpus).parent / "tools" / "check-onnx-suite" if corpus else None
    if not tool or not tool.is_file():
        pytest.skip("needs BURNISH_CORPUS, with tools/check-onnx-suite beside it")
    result = subprocess.run(
        [sys.executable, tool, "--at-least", str(AT_LEAST)],
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr

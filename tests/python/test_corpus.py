"""Real models, through optimize, save, load and run, against their recorded answers."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("folder", "level"),
    [("onnx", "lossless"), ("onnx", "fp16"), ("onnx", "int8"), ("caffe", "lossless")],
)
def test_corpus(folder, level):
    if not os.environ.get("BURNISH_CORPUS"):
        pytest.skip("BURNISH_CORPUS does not name a folder of real models")
    corpus = Path(os.environ["BURNISH_CORPUS"])
    checker = corpus.parent / "tools" / "check-corpus"
    result = subprocess.run(
        [sys.executable, checker, corpus / folder, "--level", level, "--budget", "0.5"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr

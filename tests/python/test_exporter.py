"""What PyTorch's files meet before any framework is imported. tests/frameworks has the rest."""

import importlib.util
import pickle
import random
import subprocess
import sys
import zipfile
from collections import OrderedDict

import numpy as np
import pytest

import burnish
from burnish._exporter import compare, nesting


@pytest.fixture
def script(tmp_path):
    """Enough of a TorchScript archive to be taken for one."""
    path = tmp_path / "net.pt"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("net/data.pkl", "")
        archive.writestr("net/constants.pkl", "")
    return path


def refusal(command, path, python):
    line = [command, "convert", path, "--no-progress", f"--python={python}"]
    result = subprocess.run(line, capture_output=True, text=True, check=False, cwd=path.parent)
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1
    return result.stderr


@pytest.mark.skipif(importlib.util.find_spec("torch"), reason="PyTorch is installed here")
def test_a_missing_framework_is_named(command, script):
    message = f"needs torch, and {sys.executable} lacks it"
    assert message in refusal(command, script, sys.executable)
    with pytest.raises(burnish.Error, match="needs torch"):
        burnish.convert(script, progress=False)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (None, "cannot be run: No such file"),
        ("echo first; echo last words >&2", "could not run the exporter (last words)"),
        ("kill -9 $$", "memory may have run out"),
    ],
)
def test_an_interpreter_that_fails_is_explained(command, script, body, message):
    python = script.with_name("python")
    if body:
        python.write_text(f"#!/bin/sh\n{body}\n")
        python.chmod(0o755)
    assert message in refusal(command, script, python)


def test_an_interpreter_that_is_killed_leaves_no_files(command, script, monkeypatch):
    scratch, python = script.with_name("scratch"), script.with_name("python")
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    python.write_text('#!/bin/sh\nmkdir -p "${3:-$TMPDIR}/0" && kill -9 $$\n')
    python.chmod(0o755)
    assert "died" in refusal(command, script, python)
    assert not list(scratch.iterdir())


def test_weights_and_damaged_files_are_told_apart_without_a_framework(command, script):
    script.write_bytes(script.read_bytes()[:60])
    assert "damaged" in refusal(command, script, sys.executable)
    script.write_bytes(pickle.dumps(OrderedDict(weight=np.ones(3)), protocol=2))
    assert "state_dict" in refusal(command, script, sys.executable)


def random_nest(rng, depth):
    kind = rng.choice([list, tuple, dict, "tensor", "value"] if depth else ["tensor", "value"])
    if kind == "tensor":
        return np.array(rng.random())
    if kind == "value":
        return rng.choice([None, 3, 0.5, "text", True])
    items = [random_nest(rng, depth - 1) for _ in range(rng.randrange(4))]
    return {f"key {i}": item for i, item in enumerate(items)} if kind is dict else kind(items)


@pytest.mark.parametrize("seed", range(40))
def test_a_nest_is_rebuilt_from_its_tensors(seed):
    nest = [random_nest(random.Random(seed), 4)]
    names = {path: name for path, name, item in nesting.walk(nest) if nesting.is_tensor(item)}
    tree = nesting.describe(nest, names)
    tensors = nesting.flatten(tree, nest, "it")
    assert list(tensors) == nesting.tensor_names(tree) == list(names.values())
    assert nesting.rebuild(tree, tensors.__getitem__) == nest


def test_a_stored_class_is_never_called():
    tree = {"dict": [["args", {"value": "true"}]], "class": ["subprocess", "Popen"]}
    assert nesting.rebuild(tree, None) == {"args": "true"}


def test_detections_are_paired_in_any_order_but_wrong_ones_are_seen():
    rng = np.random.default_rng(0)
    want = [rng.uniform(0, 500, (100, 4)), rng.uniform(size=100), rng.integers(0, 9, 100)]

    def worst(got, chooses=True):
        return max(each.error for each in compare.distances(got, want, chooses=chooses))

    order = rng.permutation(100)
    assert worst([each[order] for each in want]) == 0
    assert worst([each[order] for each in want], chooses=False) > 0.1
    assert worst([each[:97] for each in want]) == 0
    assert worst([each[:96] for each in want]) == np.inf
    assert worst([want[0], want[1] * 1.01, want[2]]) == pytest.approx(0.01)
    assert worst([want[0], want[1], want[2] + 1]) == 1

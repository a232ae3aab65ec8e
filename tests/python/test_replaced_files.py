"""A model's file changes while the model is in use, as when a new version is rolled out."""

import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import burnish
from conftest import parse_model

LOOKUP = "lookup (int64[3] ids) => (float[3,64] y) { y = Gather (table, ids) }"
# Rows of a table that is used where it is mapped, and of one whose file is read.
LARGE, SMALL = 8192, 256
IDS = np.array([0, 100, -1])


def lookup(rows, factor=1):
    """A model, and its answer."""
    table = factor * np.random.default_rng(0).normal(size=(rows, 64)).astype("f4")
    model = parse_model(LOOKUP)
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    return model, table[IDS]


def save(path, rows, factor=1):
    source, answer = lookup(rows, factor)
    burnish.convert(source, progress=False).save(path)
    # As on a real roll-out, the first version is not from this very tick of the clock.
    os.utime(path, (0, 0))
    return answer


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("rows", [LARGE, SMALL], ids=["as long", "shorter"])
def test_a_copy_over_a_mapped_model_is_an_error_and_never_an_answer(rows):
    answer = save("m.burnish", LARGE)
    shutil.copy("m.burnish", "old.burnish")
    save("new.burnish", rows, factor=2)
    model = burnish.load("m.burnish")
    shutil.copy("new.burnish", "m.burnish")
    for use in (lambda: model(IDS), lambda: model.save("x.burnish"), lambda: model.export("x")):
        with pytest.raises(burnish.Error, match=r"m\.burnish: was written into"):
            use()
    assert not list(Path().glob("x*"))

    shutil.copy("old.burnish", "m.burnish")
    np.testing.assert_array_equal(model(IDS), answer)


@pytest.mark.parametrize(
    ("rows", "change"),
    [
        (LARGE, lambda: Path("m.burnish").touch()),
        (LARGE, lambda: Path("m.burnish").unlink()),
        (LARGE, lambda: Path("new.burnish").rename("m.burnish")),
        (SMALL, lambda: shutil.copy("new.burnish", "m.burnish")),
    ],
    ids=["touch", "rm", "mv", "cp over a small one"],
)
def test_other_changes_leave_a_loaded_model_as_it_was(rows, change):
    answer = save("m.burnish", rows)
    save("new.burnish", rows, factor=2)
    model = burnish.load("m.burnish")
    change()
    np.testing.assert_array_equal(model(IDS), answer)


def test_a_model_outlasts_its_source_files():
    source, answer = lookup(LARGE)
    onnx.save(source, "m.onnx", save_as_external_data=True, location="weights")
    model = burnish.convert("m.onnx", progress=False)
    Path("weights").write_bytes(b"")
    np.testing.assert_array_equal(model(IDS), answer)

"""What earlier releases stored still opens, whole. Run as a script, it stores today's formats."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import pytest

import burnish
from conftest import CONVNET, Case, parse_model
from servers import HeldEngine, Server

STORED = Path(__file__).parents[1] / "data"
LISTS = ["models", "datasets", "optimized-models"]
# A home is bound to its place and its machine, so these stand for them in the archive.
PLACE, MACHINE = "/the-home", "the-instance-type"


def this_machine(command):
    return json.loads(subprocess.check_output([command, "worker", "--describe"]))["instance_type"]


def replace_in(home, old, new):
    with closing(sqlite3.connect(home / "service.db")) as database, database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        for (table,) in tables:
            for _, column, kind, *_ in database.execute(f"PRAGMA table_info({table})").fetchall():
                if "TEXT" in kind:
                    sql = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                    database.execute(sql, (old, new))
    with closing(sqlite3.connect(home / "service.db")) as database:
        database.execute("VACUUM")
    for path in [*home.rglob("*.json"), *home.rglob("*.html"), *home.rglob("log.txt")]:
        path.write_text(path.read_text().replace(old, new))


def bank_entries(command, home):
    listing = subprocess.run(
        [command, "bank", "list", "--entries", "--bank", home / "bank"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert listing.stderr == ""
    return listing.stdout.count("Conv")


def store(command, folder, name):
    norm = dict.fromkeys(["scale", "bias", "mean", "variance"], (8,))
    shapes = {"w_stem": (8, 3, 3, 3), "w_depthwise": (8, 1, 3, 3), "w_mix": (8, 8, 1, 1)}
    case, home = Case(folder / "convnet.onnx"), folder / "home"
    onnx.save(parse_model(CONVNET, **shapes, **norm, w_head=(8, 10)), case.path)
    np.savez_compressed(folder / "sample.npz", **case.sample())
    held = HeldEngine(command, folder / "held")
    with Server(command, "--home", home, "--engine", f"held={held.path}") as server:
        server.add_model(case.path, source="trained")
        server.upload("datasets", {"a.npz": folder / "sample.npz"}, name="photos").expect(201)
        server.deploy(server.complete(budget=3, tags=["a", "b"], test_data="photos"))
        server.wait(server.start_task(qat=True), ["failed"])
        server.wait(server.start_task(engine_version="held", threads=1), ["accelerating"])
        known = {kind: server.get(kind) for kind in LISTS} | {"tasks": server.get("tasks")["tasks"]}
        server.stop(signal.SIGKILL)
    (home / "known.json").write_text(json.dumps(known | {"bank": bank_entries(command, home)}))
    replace_in(home, str(home), PLACE)
    replace_in(home, this_machine(command), MACHINE)
    shutil.make_archive(STORED / name, "zip", home)


@pytest.fixture(params=sorted(STORED.glob("*.zip")), ids=lambda path: path.stem)
def home(request, command, tmp_path):
    home = tmp_path / "home"
    with zipfile.ZipFile(request.param) as archive:
        archive.extractall(home)
    replace_in(home, PLACE, str(home))
    replace_in(home, MACHINE, this_machine(command))
    return home


def holds(now, then):
    """Whether `now` is `then`, perhaps with more keys."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_a_model_that_was_tuned_elsewhere_keeps_its_threads_and_answers():
    with pytest.warns(UserWarning, match=r"tuned for another CPU \(an imaginary CPU"):
        model = burnish.load(STORED / "version1.burnish")
    assert model.threads == 1
    with np.load(STORED / "version1.npz") as known:
        np.testing.assert_allclose(model(known["image"]), known["logits"], rtol=1e-4, atol=1e-5)


@pytest.mark.filterwarnings("ignore:this model")
@pytest.mark.parametrize("path", sorted(STORED.glob("*.burnish")), ids=lambda path: path.stem)
def test_an_offline_model_gives_its_answers(path):
    # The answers are ONNX Runtime's, or PyTorch's. Another CPU may round a quantized value apart.
    tolerance = 1e-2 if "int8" in path.stem else 1e-5
    model = burnish.load(path)
    with np.load(path.with_suffix(".npz")) as stored:
        known = dict(stored)
    outputs = model.run({port.name: known.pop(port.name) for port in model.inputs})
    assert list(outputs) == list(known)
    for name, want in known.items():
        assert (outputs[name].dtype, outputs[name].shape) == (want.dtype, want.shape)
        assert np.linalg.norm(outputs[name] - want) <= tolerance * np.linalg.norm(want)


def test_a_model_from_pytorch_keeps_its_way_of_calling():
    model = burnish.load(STORED / "version1-pytorch.burnish")
    with np.load(STORED / "version1-pytorch.npz") as known:
        result = model({"features": known["input_0[features]"]}, shift=known["input_1"])
        assert list(result) == ["scores", "parts"]
        _, [doubled] = result["parts"]
        np.testing.assert_allclose(doubled, known["output_2"], rtol=1e-4)


def test_a_bank_keeps_its_entries(command, home):
    assert bank_entries(command, home) == json.loads((home / "known.json").read_text())["bank"] > 0


def test_a_home_keeps_all_it_had_and_goes_on(command, home, held):
    known = json.loads((home / "known.json").read_text())
    interrupted, *ended = known["tasks"]
    held.let_go()
    with Server(command, "--home", home, "--engine", f"held={held.path}") as server:
        for kind in LISTS:
            assert holds(server.get(kind), known[kind])
        for task in ended:
            assert holds(server.get(f"tasks/{task['id']}"), task)
            assert "Attempt 1" in server.log(task["id"])
        assert (
            server.wait(interrupted["id"], ["completed"])["report"]["user_config"]["threads"] == 1
        )
        case = Case(next(home.glob("uploads/*/*.onnx")))
        case.check(server.outputs("net", case.sample()), case.sample())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        store(shutil.which("burnish"), Path(scratch), sys.argv[1])

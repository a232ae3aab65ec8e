"""The benchmark must be fair, and must notice wrong answers."""

import json
import math
import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from bench import BenchError, startup
from bench.chart import draw
from bench.cli import main
from bench.engines import Engine, load_burnish, onnxruntime_variants, openvino_variants
from bench.flops import count_flops
from bench.models import load_case
from bench.quantizers import calibration_samples
from bench.race import Result, fastest, race, take_turn_together, worst_error
from bench.scoreboard import Row, Scoreboard

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
net (float[batch, 4, 6, 6] x) => (float[batch, 5] y) {
    grouped = Conv<group = 2, strides = [2, 2], pads = [1, 1, 1, 1]>(x, filters)
    mixed = MatMul(grouped, mix)
    flat = Flatten(mixed)
    y = Gemm<transB = 1>(flat, head)
}
"""
WEIGHTS = {"filters": (8, 2, 3, 3), "mix": (3, 7), "head": (5, 168)}


@pytest.fixture
def case(tmp_path):
    random = np.random.default_rng(0)
    model = onnx.parser.parse_model(MODEL)
    for name, shape in WEIGHTS.items():
        weight = random.standard_normal(shape, dtype=np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    onnx.save(model, tmp_path / "net.onnx", save_as_external_data=True)
    np.savez(tmp_path / "net.npz", x=random.standard_normal((2, 4, 6, 6), dtype=np.float32))
    return load_case(str(tmp_path / "net.onnx"))


def test_flops_match_a_count_by_formula(case):
    conv, matmul, gemm = (8 * 3 * 3) * (2 * 3 * 3), (8 * 3 * 7) * 3, 5 * 168
    assert count_flops(case) == 2 * 2 * (conv + matmul + gemm)


def test_every_variant_of_the_rivals_computes_the_model(case):
    expected = ReferenceEvaluator(onnx.load(case.path)).run(None, case.inputs)
    engines = onnxruntime_variants(case) + openvino_variants()
    assert len({engine.name for engine in engines}) == 6
    for engine in engines:
        assert worst_error(engine.load(case, 1)(), expected) < 1e-5, engine.name


def test_every_variant_computes_a_stream_of_shapes_for_two_callers(case):
    x = case.inputs["x"]
    case = replace(case, stream=({"x": x[:1]}, {"x": x}, {"x": -x}), callers=2)
    oracle = ReferenceEvaluator(onnx.load(case.path))
    expected = [oracle.run(None, sample)[0] for sample in case.stream]
    ours = Engine("Burnish", partial(load_burnish, budget=0))
    for engine in [ours, *onnxruntime_variants(case), *openvino_variants()]:
        assert worst_error(engine.load(case, 2)(), expected) < 1e-5, engine.name


def test_callers_run_at_once():
    meeting = threading.Barrier(2, timeout=60)
    waited = threading.local()

    def run():
        if not hasattr(waited, "seat"):
            waited.seat = meeting.wait()
            seats.append(waited.seat)

    seats = []
    with ThreadPoolExecutor(2) as threads:
        take_turn_together(run, threads, 2)
    assert sorted(seats) == [0, 1]


def test_the_command_races_burnish_on_a_file(case, tmp_path, capsys):
    output = tmp_path / "results.json"
    options = ["--rounds=2", "--threads=1", "--budget=0.1", "--untuned", f"--json={output}"]
    assert main([str(case.path), *options]) == 0
    assert "vs OpenVINO" in capsys.readouterr().out
    (row,) = json.loads(output.read_text())["rows"]
    assert list(row["results"]) == ["Burnish", "Untuned", "ONNX Runtime", "OpenVINO"]
    assert all(len(result["seconds"]) == 2 for result in row["results"].values())


def load_spy(case, threads, name):
    """Logs its turns, and fails if it finds another engine's process awake."""
    folder = case.path.parent
    (folder / f"{os.getpid()}.pid").touch()

    def run():
        for other in {int(file.stem) for file in folder.glob("*.pid")} - {os.getpid()}:
            assert "(stopped)" in Path(f"/proc/{other}/status").read_text()
        log = folder / "log"
        if not log.read_text().endswith(name):
            log.write_text(log.read_text() + name)
        return [np.ones(1)]

    return run


def test_engines_take_turns_alone_and_in_rotating_order(case):
    log = case.path.with_name("log")
    log.touch()
    race(case, [Engine(name, partial(load_spy, name=name)) for name in "abc"], "a", 1, rounds=3)
    assert log.read_text() == "abc" + "abc" + "bca" + "cab" + "abc"
    assert multiprocessing.active_children() == []


def load_drifting(case, threads, drift):
    """Is right on its first run only."""
    answers = iter([1.0])
    return lambda: [np.array([next(answers, 1.0 + drift)])]


def test_an_answer_that_goes_wrong_during_the_race_is_caught(case):
    engines = [Engine(str(drift), partial(load_drifting, drift=drift)) for drift in (0, 0.25)]
    results = race(case, engines, "0", threads=1, rounds=1)
    assert (results["0"].error, results["0.25"].error) == (0, 0.25)


def load_refusing(case, threads):
    raise ValueError("no such operator")


def load_crashing(case, threads):
    return partial(os._exit, 1)


@pytest.mark.parametrize(
    ("load", "message"),
    [
        (load_refusing, "bad failed on net: no such operator"),
        (load_crashing, "bad crashed with status 1"),
    ],
)
def test_a_failing_engine_is_named_and_leaves_no_process(case, load, message):
    engines = [Engine("good", partial(load_drifting, drift=0)), Engine("bad", load)]
    with pytest.raises(BenchError, match=message):
        race(case, engines, "good", threads=1, rounds=1)
    assert multiprocessing.active_children() == []


@pytest.mark.parametrize(
    ("outputs", "expected", "error"),
    [
        ([[3, 4]], [[3, 4]], 0),
        ([[0, 0]], [[0, 0]], 0),
        ([[1], [3, 5]], [[1], [3, 4]], 0.2),
        ([[1], [3, math.nan]], [[1], [3, 4]], math.inf),
        ([[1, 0]], [[0, 0]], math.inf),
        ([[1]], [[1, 1]], math.inf),
        ([[1]], [[1], [1]], math.inf),
    ],
)
def test_worst_error(outputs, expected, error):
    assert worst_error([*map(np.array, outputs)], [*map(np.array, expected)]) == pytest.approx(
        error
    )


def test_a_variant_that_cannot_run_does_not_qualify(case):
    refusing = Engine("refusing", load_refusing)
    working = onnxruntime_variants(case)[0]
    assert fastest(case, [refusing, working], 1, 1) == working
    with pytest.raises(BenchError, match="refusing"):
        fastest(case, [refusing], 1, 1)


def test_the_faster_rival_is_never_our_own_untuned_model():
    times = {"Burnish": 2, "Untuned": 1, "A": 6, "B": 4}
    results = {name: Result([seconds], error=0) for name, seconds in times.items()}
    assert Row("a", 1, results, {"A": "", "B": ""}).speedups()["the faster"] == 2


def test_speedups_compare_within_a_round():
    ours, theirs = Result([1, 1, 3, 3, 3], error=0), Result([2, 2, 2, 6, 6], error=0)
    assert ours.median_seconds > theirs.median_seconds
    assert ours.speedup_over(theirs) == 2


def test_the_scoreboard_shows_ratios_shares_and_disagreements():
    rows = [
        Row("a", 10**9, {"Burnish": Result([0.02], 1e-6), "Rival": Result([0.04], 0)}, {}),
        Row("b", 10**8, {"Burnish": Result([0.004], 2e-4), "Rival": Result([0.032], 0)}, {}),
    ]
    scoreboard = Scoreboard("CPU", {}, threads=2, rounds=1, budget=None, peak_gflops=100, rows=rows)
    assert scoreboard.to_markdown().splitlines()[:5] == [
        "| Model          | Burnish |   Rival | vs Rival | Share of peak | Error |",
        "| -------------- | ------: | ------: | -------: | ------------: | ----: |",
        "| a              | 20.0 ms | 40.0 ms |    2.00x |           50% | 1e-06 |",
        "| b              | 4.00 ms | 32.0 ms |    8.00x |           25% | 2e-04 |",
        "| Geometric mean |         |         |    4.00x |               |       |",
    ]
    (disagreement,) = scoreboard.disagreements()
    assert disagreement.startswith("b: the outputs of Burnish are off by 2.0e-04")


def test_the_chart_draws_bars_to_scale_and_names_as_text():
    times = {"Burnish": 1, "ONNX Runtime": 3, "OpenVINO": 1.5}
    results = {name: Result([seconds], error=0) for name, seconds in times.items()}
    board = Scoreboard(
        "CPU", dict.fromkeys(times, "1"), 2, 1, None, 1, [Row("<a>", 1, results, {})]
    )
    chart = ElementTree.fromstring(draw(board))
    first, second = (float(bar.get("width")) for bar in chart.findall("{*}rect"))
    assert first == pytest.approx(2 * second, abs=1)
    assert {"<a>", "3.00x", "1.50x"} <= {label.text for label in chart.findall("{*}text")}


def test_every_way_to_open_a_model_computes_it(case, tmp_path, monkeypatch):
    monkeypatch.setattr(startup, "in_new_process", lambda function, *args: function(*args))
    expected = ReferenceEvaluator(onnx.load(case.path)).run(None, case.inputs)
    for way in startup.prepare(case, 1, tmp_path):
        assert worst_error(way.load(case, 1)(), expected) < 1e-5, way.title
    assert list((tmp_path / "cache").glob("*.blob"))


def test_a_wrong_name_or_missing_inputs_are_explained(case, capsys):
    assert main(["resnet-18"]) == 1
    assert "neither a file nor one of resnet18" in capsys.readouterr().err
    case.path.with_suffix(".npz").unlink()
    assert main([str(case.path)]) == 1
    assert "has no inputs" in capsys.readouterr().err


def test_the_corpus_makes_a_second_table_with_its_own_tolerances(case, monkeypatch, capsys):
    folder = case.path.parent / "onnx" / "small"
    folder.mkdir(parents=True)
    onnx.save(onnx.load(case.path), folder / "model.onnx")
    np.savez(folder / "inputs.npz", **case.inputs)
    (folder / "case.json").write_text('{"model": "model.onnx", "tolerance": 1e-12}')
    monkeypatch.setenv("BURNISH_CORPUS", str(case.path.parent))
    assert main([str(case.path), "small", "--rounds=1", "--threads=1", "--budget=0"]) == 1
    printed = capsys.readouterr()
    first, second, _ = printed.out.split("\n\n")
    assert "| net " in first and "OpenVINO" in first
    assert "| small " in second and "OpenVINO" not in second
    assert "small: the outputs of Burnish are off" in printed.err
    assert "net: the outputs" not in printed.err


def test_the_command_races_at_a_level(case, tmp_path, capsys):
    arguments = ["--level", "fp16", "--rounds", "2", "--budget", "0", "--json", str(tmp_path / "r")]
    assert main([str(case.path), *arguments]) == 0
    assert "vs lossless" in capsys.readouterr().out
    (row,) = json.loads((tmp_path / "r").read_text())["rows"]
    assert row["results"]["lossless"]["error"] == 0
    assert row["results"]["Burnish"]["error"] <= row["budget"] == 2e-2


def test_calibration_samples_are_like_the_input_but_not_it(case):
    for sample in calibration_samples(case):
        assert not np.array_equal(sample["x"], case.inputs["x"])
        assert np.array_equal(np.sort(sample["x"], None), np.sort(case.inputs["x"], None))

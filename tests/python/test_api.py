"""The Python package as a user meets it, with ONNX Runtime as the oracle."""

import gc
import inspect
import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import burnish


def convert(source, **arguments):
    return burnish.convert(source, progress=False, **arguments)


def optimize(case, **arguments):
    defaults = {"test_data": [case.sample()], "budget": 0, "progress": False}
    return burnish.optimize(case.path, **defaults | arguments)


def test_packed_weights_are_kept_on_request(encoder, tmp_path):
    plain, packed = tmp_path / "plain.burnish", tmp_path / "packed.burnish"
    model = burnish.convert(encoder.path, bank=tmp_path, progress=False)
    model.save(plain)
    model.save(packed, keep_packed=True)
    assert packed.stat().st_size > plain.stat().st_size
    sample = encoder.sample(batch=2, length=5)
    encoder.check(burnish.load(packed).run(sample), sample)


def test_a_tuned_model_is_saved_and_runs_at_other_sizes(encoder, tmp_path):
    model, spec, report = optimize(encoder, budget=0.2, threads=1, bank=tmp_path / "bank")
    model.save(tmp_path / "encoder.burnish")
    loaded = burnish.load(tmp_path / "encoder.burnish")

    assert model.threads == loaded.threads == spec.threads == 1
    assert loaded.inputs[0] == burnish.TensorInfo("input_ids", "int64", ("batch", "length"))
    assert [output.name for output in loaded.outputs] == ["states", "pooled"]
    for batch, length in [(1, 1), (3, 17), (1, 40)]:
        sample = encoder.sample(batch=batch, length=length)
        encoder.check(loaded.run(sample), sample)
        loaded.reset()
        encoder.check(
            dict(zip(["states", "pooled"], loaded(*sample.values()), strict=True)), sample
        )

    document = report.to_dict()
    assert document["overall"]["optimized_ms"] > 0
    assert "fold_constants" in [step["name"] for step in document["optimizations"]]
    assert document["overall"]["optimized"] in str(report)


@pytest.mark.parametrize("form", [str, Path, Path.read_bytes, onnx.load])
def test_each_form_of_source(convnet, form):
    model = convert(form(convnet.path))
    assert burnish.inspect(form(convnet.path)).to_dict()["operators"]["Conv"] == 3
    sample = convnet.sample()
    convnet.check(model.run(sample), sample)


def misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        misaligned,
        lambda x: x[..., ::-1].copy()[..., ::-1],
        lambda x: np.broadcast_to(x, x.shape),
        lambda x: x.astype(">f4"),
        lambda x: x.astype("f8"),
    ],
)
def test_each_form_of_array_reads_like_the_plain_one(convnet, form):
    model, image = convert(convnet.path), convnet.sample()["image"]
    np.testing.assert_array_equal(model(form(image)), model(image))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("bool", bool), ("uint64", "u8"), ("float16", "f2"), ("bfloat16", ml_dtypes.bfloat16)],
)
def test_element_types_scalars_and_empty_arrays_cross_unchanged(make_case, name, dtype):
    case = make_case(f"""
        g ({name}[n] a, {name} b) => ({name}[n] c, {name} d) {{
            c = Identity (a)
            d = Identity (b)
        }}""")
    model = convert(case.path)
    for values in ([], [1, 0, 1]):
        inputs = np.array(values, dtype), np.array(1, dtype)
        for got, want in zip(model(*inputs), inputs, strict=True):
            np.testing.assert_array_equal(got, want, strict=True)


def test_outputs_belong_to_the_caller(make_case, tmp_path):
    case = make_case(
        """
        g (float[4] x) => (float[4] same, float[4] constant, float[4] sum, float[4] again) {
            same = Identity (x)
            constant = Identity (w)
            sum = Add (x, w)
            again = Identity (sum)
        }""",
        w=(4,),
    )
    convert(case.path).save(tmp_path / "g.burnish")
    model = burnish.load(tmp_path / "g.burnish")
    sample = case.sample()
    kept, scribbled = model.run(sample), model.run(sample)
    for value, output in enumerate(scribbled.values()):
        output[:] = value
    assert [output[0] for output in scribbled.values()] == [0, 1, 2, 3]
    case.check(model.run(sample), case.sample())

    model.run(case.sample(seed=1))
    sample["x"][:] = 0
    del model
    gc.collect()
    case.check(kept, case.sample())


def test_threads_share_a_model(encoder):
    model = convert(encoder.path)
    samples = [encoder.sample(seed, length=5 + seed % 3) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.run, samples * 25))
    for sample, outputs in zip(samples, results, strict=False):
        encoder.check(outputs, sample)
    for earlier, later in zip(results, results[len(samples) :], strict=False):
        np.testing.assert_array_equal(earlier["states"], later["states"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ids": [[1]]}, "no input 'ids'.*'input_ids'"),
        ({"input_ids": [[0.5, 1], [1, 1]]}, "'input_ids'.*0.5.*pass int64"),
        ({"input_ids": [1, 1]}, "input_ids"),
        ({"input_ids": [[1, 1], [1]]}, "'input_ids' cannot be read as an array"),
        ({"input_ids": "hello"}, "'input_ids'.*floats, integers or bools"),
        ({"input_ids": None}, "'input_ids'.*numeric array"),
        ({"input_ids": [[1, 50], [1, 1]]}, "50"),
    ],
)
def test_bad_data_is_named_and_leaves_the_model_usable(encoder, change, message):
    model, sample = convert(encoder.path), encoder.sample()
    with pytest.raises(burnish.Error, match=message):
        model.run(sample | change)
    encoder.check(model.run(sample), sample)


def test_each_form_of_test_data(encoder, tmp_path):
    sample = encoder.sample(length=7)
    arrays = list(sample.values())
    np.savez(tmp_path / "sample.npz", **sample)
    for data in (sample, [tuple(arrays)], [arrays], iter([sample]), tmp_path / "sample.npz"):
        diagnosis = optimize(encoder, test_data=data)[2].to_dict()["diagnosis"]
        assert diagnosis["test_data_source"] == "user provided"
        assert "[2,7]" in diagnosis["test_data_info"]


def test_assumed_sizes_are_a_warning_at_the_callers_line(encoder):
    with pytest.warns(UserWarning, match="length") as caught:
        optimize(encoder, test_data=None)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("optimization_level", "fastest", "fastest"),
        ("optimization_level", 1, "optimization_level must be a string"),
        ("threads", -1, "threads is -1"),
        ("threads", 1.5, "threads is 1.5"),
        ("budget", "long", "budget must be a number"),
        ("budget", float("nan"), "budget"),
        ("outputs", [1], "each name in outputs"),
        ("disable_passes", "no_such_pass", "no_such_pass"),
        ("signature", "serving_default", "SavedModel only"),
        ("tags", ["serve"], "SavedModel only"),
        ("weights", "net.caffemodel", "an ONNX model holds its own"),
        ("weights", 3, "weights must be a path"),
        ("test_data", 3, "test_data must be a list"),
        ("test_data", [{"image": None}], r"test_data\[0\]: input 'image'"),
    ],
)
def test_a_wrong_argument_is_named(convnet, name, value, message):
    with pytest.raises(burnish.Error, match=message):
        optimize(convnet, **{name: value})


def test_convert_takes_the_arguments_of_optimize():
    signatures = inspect.signature(burnish.convert), inspect.signature(burnish.optimize)
    assert signatures[0].parameters == signatures[1].parameters


def test_files_are_named_and_the_source_is_kept(convnet, tmp_path, monkeypatch):
    with pytest.raises(burnish.Error, match="not a Burnish offline model") as caught:
        burnish.load(convnet.path)
    assert type(pickle.loads(pickle.dumps(caught.value))) is burnish.Error
    with pytest.raises(burnish.Error, match=r"caf\\xe9: no such file"):
        burnish.load(os.fsdecode(b"caf\xe9"))

    original = convnet.path.read_bytes()
    monkeypatch.chdir(tmp_path)
    model = convert(convnet.path.name)
    monkeypatch.chdir(tmp_path.parent)
    with pytest.raises(burnish.Error, match="never replaced"):
        model.save(convnet.path)
    with pytest.raises(burnish.Error, match="NUL"):
        model.save(f"{tmp_path}/a\0b")
    assert convnet.path.read_bytes() == original
    assert list(tmp_path.iterdir()) == [convnet.path]


def test_a_spec_gives_the_defaults_inside_its_block(convnet, tmp_path):
    _, spec, _ = optimize(convnet, threads=1, disable_passes="fold_batch_norm")
    convert(convnet.path).save(tmp_path / "plain.burnish")
    usual = burnish.load(tmp_path / "plain.burnish").threads
    with spec:
        assert burnish.load(tmp_path / "plain.burnish").threads == 1
        assert burnish.load(tmp_path / "plain.burnish", threads=usual).threads == usual
        steps = optimize(convnet)[2].to_dict()["optimizations"]
    assert {step["name"]: step["status"] for step in steps}["fold_batch_norm"] == "skipped"
    assert burnish.load(tmp_path / "plain.burnish").threads == usual


def test_progress_goes_to_the_callback_or_to_stderr(convnet, capsys):
    calls = []
    optimize(convnet, progress=lambda percent, _: calls.append(percent))
    assert calls == sorted(calls) and calls[-1] == 100
    assert capsys.readouterr() == ("", "")
    optimize(convnet, progress=True)
    out, err = capsys.readouterr()
    assert out == "" and "%, phase: fold_constants.\n" in err


@pytest.mark.parametrize("percent", [0, 20, 60, 100])
def test_the_callbacks_exception_stops_the_job(convnet, percent):
    def stop(now, _):
        if now >= percent:
            raise ZeroDivisionError("stop here")

    with pytest.raises(ZeroDivisionError, match="stop here"):
        optimize(convnet, budget=0.2, progress=stop)


def test_ctrl_c_stops_a_job_while_other_threads_run(convnet):
    started, sent, percents = threading.Event(), threading.Event(), []

    def interrupt():
        if started.wait(60):
            os.kill(os.getpid(), signal.SIGINT)
            sent.set()

    def note(percent, _):
        percents.append(percent)
        started.set()
        if percent >= 50:  # The job must not outrun the signal.
            sent.wait(60)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            optimize(convnet, budget=30, test_data=[convnet.sample(batch=64)], progress=note)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert percents[-1] < 100


def test_a_spec_names_the_bank_that_was_used_by_default(convnet, bank):
    assert optimize(convnet, budget=0)[1].bank == str(bank)


def test_a_missing_file_of_shapes_is_called_that(convnet):
    with pytest.raises(burnish.Error, match=r"shapes\.txt: no such file"):
        convert(convnet.path, tensor_info="shapes.txt")

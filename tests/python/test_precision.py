"""The levels fp16 and int8 as a user meets them. ONNX Runtime is the oracle."""

import json
import subprocess
import weakref

import numpy as np
import onnx
import pytest

import burnish
from conftest import Case

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BLOCKS = """
blocks (float[batch,3,16,16] image) => (float[batch,64] y) {
    stem = Conv <pads=[1,1,1,1]> (image, w_stem, b_stem)
    a = Relu (stem)
    window = Conv <pads=[1,1,1,1]> (a, w_window, b_window)
    b = Relu (window)
    depthwise = Conv <group=64, pads=[1,1,1,1]> (b, w_depthwise)
    c = Relu (depthwise)
    mixed = Conv (c, w_mix)
    sum = Add (mixed, b)
    d = Relu (sum)
    wide = Conv (d, w_wide)
    pooled = GlobalAveragePool (wide)
    flat = Flatten (pooled)
    y = Gemm <transB=1> (flat, w_head)
}"""

# Both ways, the work is inside a body.
BRANCHES = """
branches (float[64,128] x, bool flag) => (float[64,128] y) {
    y = If (flag) <
        then_branch = a () => (float[64,128] p) { p = MatMul (x, w_then) },
        else_branch = b () => (float[64,128] q) { q = MatMul (x, w_else) }>
}"""


@pytest.fixture
def blocks(make_case):
    return make_case(
        BLOCKS,
        w_stem=(64, 3, 3, 3),
        b_stem=(64,),
        w_window=(64, 64, 3, 3),
        b_window=(64,),
        w_depthwise=(64, 1, 3, 3),
        w_mix=(64, 64, 1, 1),
        w_wide=(256, 64, 1, 1),
        w_head=(64, 256),
    )


def samples(case, count, first=1):
    return [case.sample(seed) for seed in range(first, first + count)]


def error(model, case, sample=None):
    """On a sample that no job has seen."""
    sample = sample or case.sample(1000)
    (got,), (want,) = model.run(sample).values(), case.expected(sample).values()
    return np.linalg.norm(got - want.astype("f8")) / np.linalg.norm(want.astype("f8"))


def convert(case, level, **arguments):
    """Untimed, so that a busy machine cannot undo the step."""
    return burnish.convert(case.path, level, progress=False, **arguments)


def report_of(case, level, **arguments):
    return burnish.optimize(case.path, level, budget=0, progress=False, **arguments)[2].to_dict()


def exported(model, folder):
    model.export(folder / "lowered.onnx")
    return Case(folder / "lowered.onnx")


def operators(case):
    return [node.op_type for node in onnx.load(case.path).graph.node]


def test_fp16_halves_the_file(blocks, tmp_path):
    convert(blocks, "lossless").save(tmp_path / "whole.burnish")
    convert(blocks, "O1").save(tmp_path / "half.burnish")
    sizes = [(tmp_path / name).stat().st_size for name in ("half.burnish", "whole.burnish")]
    assert sizes[0] < 0.55 * sizes[1]
    assert 1e-5 < error(burnish.load(tmp_path / "half.burnish"), blocks) < 2e-2


@pytest.mark.parametrize("method", ["mse", "Min-Max", "percentile"])
def test_static_int8_is_standard_onnx(blocks, tmp_path, method):
    model = convert(blocks, "int8", calib_data=samples(blocks, 10), calibration=method)
    assert 1e-4 < error(model, blocks) < 3e-2
    lowered = exported(model, tmp_path)
    onnx.checker.check_model(lowered.path, full_check=True)
    assert operators(lowered).count("QuantizeLinear") == 5
    assert error(model, lowered) < 2e-3  # Only ties may round differently.


def test_without_data_int8_is_dynamic_and_says_what_it_lacks(blocks, tmp_path):
    with pytest.warns(UserWarning, match="generated|calibration") as caught:
        model = convert(blocks, "int8")
    messages = "\n".join(str(warning.message) for warning in caught)
    assert "weak check" in messages
    assert "calibration data for 3 convolutions" in messages
    lowered = exported(model, tmp_path)
    assert "QuantizeLinear" not in operators(lowered)
    assert error(model, lowered) < 2e-3 < 10 * error(model, blocks) < 0.3


def test_layers_inside_bodies_are_lowered(make_case):
    case = make_case(BRANCHES, w_then=(128, 128), w_else=(128, 128))
    data = [{**case.sample(), "flag": np.array(flag)} for flag in (True, False)]
    model = convert(case, "int8", calib_data=data)
    assert all(2e-3 < error(model, case, sample) < 5e-2 for sample in data)


def test_a_model_in_16_bits_can_go_to_8(blocks, tmp_path):
    model = onnx.load(blocks.path)
    for weights in model.graph.initializer:
        half = onnx.numpy_helper.to_array(weights).astype("f2")
        weights.CopyFrom(onnx.numpy_helper.from_array(half * 0.25, weights.name))
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    onnx.save(model, blocks.path)
    assert report_of(blocks, "lossless")["accuracy"]["budget"] == 2e-2
    lowered = convert(blocks, "int8", calib_data=samples(blocks, 4))
    assert "QuantizeLinear" in operators(exported(lowered, tmp_path))
    assert error(lowered, blocks) < 5e-2


def test_a_quantized_model_keeps_its_scales_at_every_level(blocks, tmp_path):
    trained = exported(convert(blocks, "int8", calib_data=samples(blocks, 4)), tmp_path)
    accuracy = report_of(trained, "lossless")["accuracy"]
    assert accuracy["budget"] == 1e-1
    assert accuracy["precision"]["int8_share"] > 0.95
    for level in ("lossless", "fp16", "int8"):
        assert error(convert(trained, level), trained) < 2e-3


def test_an_offline_model_is_not_lowered_twice(blocks, tmp_path):
    once = convert(blocks, "int8", calib_data=samples(blocks, 4))
    once.save(tmp_path / "once.burnish")
    with pytest.warns(UserWarning, match="start from the original"):
        twice = convert(Case(tmp_path / "once.burnish"), "int8")
    assert np.array_equal(once.run(blocks.sample())["y"], twice.run(blocks.sample())["y"])


def test_calibration_data_is_streamed(blocks):
    alive, counts = weakref.WeakValueDictionary(), []

    def stream():
        for seed in range(50):
            image = alive[seed] = blocks.sample(seed, batch=1 + seed % 2)["image"]
            counts.append(len(alive))
            yield image

    convert(blocks, "int8", calib_data=stream())
    assert len(counts) == 50
    assert max(counts) <= 3


def spoiled(case, position, image):
    data = samples(case, 12)
    data[position] = {"image": image}
    return data


@pytest.mark.parametrize("position", [0, 10])
@pytest.mark.parametrize(
    ("image", "hint"),
    [
        (np.full((1, 3, 16, 16), np.nan), "input 'image' holds NaN"),
        (np.zeros((1, 16, 16, 3)), r"input 'image'.*\[1,16,16,3]"),
        (np.zeros((0, 3, 16, 16)), "is empty"),
        ("text", "input 'image'"),
    ],
)
def test_bad_calibration_data_is_refused_by_name(blocks, position, image, hint):
    with pytest.raises(burnish.Error, match=rf"calib_data\[{position}]: .*{hint}"):
        report_of(blocks, "int8", calib_data=spoiled(blocks, position, image))


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ({"calib_data": iter([])}, "calib_data is empty"),
        ({"calib_data": 3}, "calib_data must be"),
        ({"calibration": "entropy"}, "mse, min-max, percentile"),
        ({"max_drop": 0.1}, "needs a metric"),
        ({"metric": len, "max_drop": -1}, "max_drop is -1"),
        ({"metric": "top1"}, "metric must be a function"),
        ({"metric": lambda model: None}, "must return one number"),
        ({"metric": lambda model: np.nan}, "finite score"),
    ],
)
def test_bad_arguments_are_named(blocks, arguments, hint):
    with pytest.raises(burnish.Error, match=hint):
        convert(blocks, "int8", **arguments)


def test_the_users_exceptions_reach_them(blocks):
    def stream():
        yield from samples(blocks, 9)
        raise KeyError("from the loader")

    scores = iter([1.0])
    with pytest.raises(KeyError, match="from the loader"):
        convert(blocks, "int8", calib_data=stream())
    with pytest.raises(ZeroDivisionError):
        convert(blocks, "int8", metric=lambda model: 1 / next(scores, 0))


def test_a_metric_decides_in_place_of_the_error(blocks):
    def metric(model):
        return -error(model, blocks)

    data = samples(blocks, 4)
    free = error(convert(blocks, "int8", calib_data=data, metric=metric, max_drop=1), blocks)
    held = convert(blocks, "int8", calib_data=data, metric=metric, max_drop=free / 2)
    assert 1e-5 < error(held, blocks) <= free / 2 + 1e-5
    scores = report_of(blocks, "fp16", metric=metric)["accuracy"]["metric"]
    assert scores["max_drop"] == 0.01
    assert scores["lossless"] >= scores["result"] >= -0.01


def test_a_budget_that_cannot_be_met_gives_the_lossless_model(blocks):
    with pytest.warns(UserWarning, match="left lossless.*max_error"):
        model = convert(blocks, "int8", calib_data=samples(blocks, 2), max_error=5e-6)
    assert error(model, blocks) < 1e-5


def test_int8_says_so_if_it_gives_only_16_bits(blocks):
    with pytest.warns(UserWarning, match="no layer went to int8.*'window'.*overflows"):
        convert(blocks, "int8", calib_data=spoiled(blocks, 10, np.full((1, 3, 16, 16), 1e30)))


def test_blank_data_is_called_a_weak_check(blocks):
    with pytest.warns(UserWarning, match="blank samples"):
        convert(blocks, "int8", calib_data=[np.zeros((1, 3, 16, 16), "f4")])


def test_a_choice_does_not_hide_ruined_logits(make_case):
    # The features lie far from zero and vary little, so bytes lose them.
    case = make_case(
        """ruined (float[16,32] x) => (int64[16,1] y) <float offset={500}, float bias={-900}> {
            features = Add (x, offset)
            negated = Neg (half)
            w = Concat <axis=0> (half, negated)
            scores = MatMul (features, w)
            logits = Add (scores, bias)
            y = ArgMax <axis=1> (logits)
        }""",
        half=(16, 64),
    )
    sample = case.sample()

    def agreement(**arguments):
        got = convert(case, "int8", test_data=[sample], **arguments).run(sample)["y"]
        return np.mean(got == case.expected(sample)["y"])

    assert agreement(max_error=0.1) < 0.8 < 0.9 < agreement()


def test_the_command_calibrates_on_a_folder(command, blocks, tmp_path):
    (tmp_path / "data").mkdir()
    for index, sample in enumerate(samples(blocks, 3)):
        np.savez(tmp_path / "data" / f"{index}.npz", **sample)

    def run(*words):
        line = [command, *words, blocks.path, "--level=int8", "--calib-data=data"]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert "of 6 layers at int8" in run("convert", "--calibration=percentile").stderr
    assert 1e-4 < error(burnish.load(tmp_path / "blocks.burnish"), blocks) < 5e-2
    assert run("run").returncode == 0
    # A job for another device holds no race, which could undo the step.
    assert run("optimize", "--device=edge", "--budget=0", "--report=r.json").returncode == 0
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["accuracy"]["precision"]["calibration_samples"] == 3
    assert "stem" not in report["accuracy"]["kept_at_higher_precision"]
    assert report["accuracy"]["budget"] == 1e-1

    assert "calibration data" in run("convert", "-o", "data/0.npz").stderr
    np.save(tmp_path / "data" / "9.npy", np.full((1, 3, 16, 16), np.nan))
    refusal = run("convert")
    assert refusal.returncode == 1
    assert "9.npy: input 'image' holds NaN" in refusal.stderr

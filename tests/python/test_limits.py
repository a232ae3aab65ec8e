"""Bad data, absurd sizes and very large models, as a user meets them. See docs/limits.md."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper

import burnish
from conftest import parse_model
from operands import Weight, case_id, floats, ints, one_node, weights
from random_models import oracle

TABLE = floats(4, 8)


@pytest.mark.parametrize("wild", [9, -9, 2**31 - 1, -(2**31)])
@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        ("Gather", [Weight(TABLE), ints([[1, 3]])], {}),
        ("Gather", [TABLE, ints([1, 3], np.int32)], {"axis": 1}),
        ("GatherElements", [TABLE, ints([[1] * 8])], {}),
        ("GatherND", [TABLE, ints([[1, 3]])], {}),
        ("ScatterElements", [Weight(TABLE), ints([[1, 3]]), Weight(floats(1, 2))], {}),
        ("ScatterND", [Weight(TABLE), ints([[1, 3]]), Weight(floats(1))], {}),
        ("ReverseSequence", [TABLE, ints([2] * 8)], {}),
        ("RoiAlign", [floats(2, 8, 4, 4), floats(1, 4), ints([1])], {}),
        ("TopK", [TABLE, ints([2])], {"outputs": ["y", "at"]}),
        (
            "GRU",
            [floats(3, 1, 2), weights(1, 6, 2), weights(1, 6, 2), None, ints([2], np.int32)],
            {"hidden_size": 2},
        ),
    ],
    ids=case_id,
)
def test_an_index_out_of_range_is_named_and_the_model_lives_on(op, operands, attributes, wild):
    source, feeds = one_node(op, operands, attributes, opset=21)
    model = burnish.convert(source, progress=False)
    name = list(feeds)[-1]
    bad = feeds[name].copy()
    bad.flat[-1] = wild
    with pytest.raises(burnish.Error, match=f"{op} 'y'.*{wild}"):
        model.run({**feeds, name: bad})
    np.testing.assert_allclose(model.run(feeds)["y"], oracle(source).run(None, feeds)[0], atol=1e-5)


@pytest.mark.parametrize("fed", [False, True])
@pytest.mark.parametrize("size", [2**22, 2**62])
@pytest.mark.parametrize(
    "node",
    [
        "c = ConstantOfShape (n) y = Add (x, c)",
        "y = Expand (x, n)",
        "y = Tile (x, n)",
        "p = Concat <axis=0> (n, n) y = Pad (x, p)",
        'y = Resize <mode="linear"> (x, , , n)',
    ],
)
def test_a_tensor_that_no_memory_holds_is_refused(node, size, fed):
    ports = "float[1,1] x, int64[2] n" if fed else "float[1,1] x"
    constants = "" if fed else f"<int64[2] n = {{{size}, {size}}}>"
    source = parse_model(f"huge ({ports}) => (float[?,?] y) {constants} {{ {node} }}")
    feeds = {"x": floats(1, 1)} | ({"n": ints([size, size])} if fed else {})
    with pytest.raises(burnish.Error, match=r"memory|too many|too large|limit|beyond"):
        burnish.convert(source, progress=False).run(feeds)


def test_a_size_that_overflows_beside_an_open_one_is_refused() -> None:
    node = f"y = ConvTranspose <strides=[{2**20}]> (x, w)"
    source = parse_model(f"huge (float[n,1,{2**47}] x) => (float[] y) {{ {node} }}", w=(1, 1, 3))
    with pytest.raises(burnish.Error, match="too many elements"):
        burnish.convert(source, progress=False)


def test_a_rank_beyond_the_limit_is_refused():
    source, _ = one_node("Unsqueeze", [floats(2), Weight(np.arange(16))], {})
    with pytest.raises(burnish.Error, match="16"):
        burnish.convert(source, progress=False)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda x: x.astype(x.dtype.newbyteorder(">")),
        lambda x: np.asfortranarray(x.astype({"f": ">f8", "i": ">i4"}[x.dtype.kind])),
    ],
)
def test_tensor_files_load_as_people_save_them(command, make_case, tmp_path, save, form):
    case = make_case(
        "pick (float[3,4] x, int64[2,2] at) => (float[2,2,4] y) { y = Gather (x, at) }"
    )
    x, at = floats(3, 4), ints([[0, 2], [1, -3]])
    save(tmp_path / "data.npz", x=form(x), at=form(at))
    for line in (
        ["optimize", case.path, "--test-data=data.npz", "--budget=0", "-o", "m.burnish"],
        ["run", "m.burnish", "--input=data.npz", "--output=out"],
    ):
        subprocess.run([command, *line], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "out/y.npy"), x[at], strict=True)


STREAM = """
import sys
from pathlib import Path

import numpy as np

import burnish

model = burnish.convert(sys.argv[1], progress=False)
shapes = [(batch, length) for batch in range(1, 41) for length in range(1, 101)]
np.random.default_rng(0).shuffle(shapes)
for part in ([(40, 100), *shapes[:1000]], shapes[1000:]):
    for shape in part:
        model(np.zeros(shape, np.int64), np.ones(shape, np.int64))
    print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def test_a_stream_of_new_shapes_does_not_grow_memory(encoder):
    """A plan of this model takes several kB, so keeping 3,000 more would show."""
    output = subprocess.check_output([sys.executable, "-c", STREAM, encoder.path])
    early, late = map(int, output.split())
    assert late - early < 2000


@pytest.mark.slow
def test_a_model_of_over_two_gigabytes(command, tmp_path):
    """A stack of layers whose last weights lie beyond 2 GiB, through every kind of file."""
    width, layers = 4096, 34
    source = parse_model(f"large (float[n,{width}] h0) => (float[n,{width}] h{layers}) {{}}")
    random = np.random.default_rng(0)
    x = want = floats(2, width)
    base = random.standard_normal((width, width), np.float32) / np.float32(width**0.5)
    with (tmp_path / "weights").open("wb") as file:
        for layer in range(layers):
            w = np.roll(base, layer, axis=1)
            tensor = source.graph.initializer.add(name=f"w{layer}", data_type=1, dims=w.shape)
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {"location": "weights", "offset": file.tell()}.items():
                tensor.external_data.add(key=key, value=str(value))
            w.tofile(file)
            source.graph.node.extend(
                [
                    helper.make_node("MatMul", [f"h{layer}", f"w{layer}"], [f"p{layer}"]),
                    helper.make_node("Tanh", [f"p{layer}"], [f"h{layer + 1}"]),
                ]
            )
            want = np.tanh(want @ w)
        assert file.tell() > 2**31
    (tmp_path / "large.onnx").write_bytes(source.SerializeToString())
    np.save(tmp_path / "x.npy", x)

    def run(*line):
        subprocess.run([command, *line], cwd=tmp_path, check=True)

    try:
        run("convert", "large.onnx", "-o", "large.burnish")
        run("export", "large.burnish", "-o", "again.onnx")
        onnx.checker.check_model(tmp_path / "again.onnx")
        for model in ("large.burnish", "again.onnx"):
            run("run", model, "--input=x.npy", "--output=out")
            got = np.load(tmp_path / f"out/h{layers}.npy")
            assert np.linalg.norm(got - want) < 1e-4 * np.linalg.norm(want)
    finally:
        for name in ("weights", "large.burnish", "again.onnx.data"):
            (tmp_path / name).unlink(missing_ok=True)

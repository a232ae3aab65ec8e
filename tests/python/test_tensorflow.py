"""The TensorFlow importer, without TensorFlow: graphs written as text, and real models."""

import collections
import itertools
import shutil

import numpy as np
import onnx
import pytest

import burnish
from tensorflow_files import Text, const, graph, node, placeholder, shape_text


def convert(source, **options):
    return burnish.convert(source, progress=False, **options)


def operators_of(model, folder):
    model.export(folder / "model.onnx")
    return collections.Counter(n.op_type for n in onnx.load(folder / "model.onnx").graph.node)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype("f4")


def random_index(random):
    """For a tensor of rank 4 whose sizes are all 3 or more."""

    def bound():
        return None if random.random() < 0.3 else int(random.integers(-3, 6))

    index = [
        int(random.integers(-3, 3))
        if random.random() < 0.3
        else slice(bound(), bound(), int(random.choice([1, 1, 2, -1, -2])))
        for _ in range(random.integers(1, 5))
    ]
    for extra in (None, None, ...):
        if random.random() < 0.5:
            index.insert(random.integers(len(index) + 1), extra)
    return tuple(index)


def strided_slice(name, x, index):
    def mask(test):
        return sum(1 << k for k, item in enumerate(index) if test(item))

    slices = [i if isinstance(i, slice) else slice(i if type(i) is int else 0, 0) for i in index]
    lists = {
        f"{name}/begin": [s.start or 0 for s in slices],
        f"{name}/end": [s.stop or 0 for s in slices],
        f"{name}/strides": [s.step or 1 for s in slices],
    }
    return "".join(itertools.starmap(const, lists.items())) + node(
        name,
        "StridedSlice",
        x,
        *lists,
        begin_mask=mask(lambda i: isinstance(i, slice) and i.start is None),
        end_mask=mask(lambda i: isinstance(i, slice) and i.stop is None),
        ellipsis_mask=mask(lambda i: i is ...),
        new_axis_mask=mask(lambda i: i is None),
        shrink_axis_mask=mask(lambda i: type(i) is int),
    )


@pytest.mark.parametrize("shape", [(3, 4, 5, 3), (-1, -1, -1, -1)])
def test_strided_slices_are_those_of_numpy(shape):
    random = np.random.default_rng(0)
    indices = [random_index(random) for _ in range(150)]
    nodes = [strided_slice(f"y{k}", "x", index) for k, index in enumerate(indices)]
    x = normal(3, 4, 5, 3)
    results = convert(graph(placeholder("x", *shape), *nodes))(x)
    for index, got in zip(indices, results, strict=True):
        np.testing.assert_array_equal(got, x[index], err_msg=str(index), strict=True)


def loop(name, variables, fixed, condition):
    """A frame. Its nodes read `name/key` in the condition and `name/key/now` in the body."""
    nodes = [node(f"{name}/go", "LoopCond", condition)]
    nodes += [
        node(f"{name}/{key}", "Enter", key, frame_name=name, is_constant=True) for key in fixed
    ]
    for key, (initial, following) in variables.items():
        own = f"{name}/{key}"
        nodes += [
            node(f"{own}/enter", "Enter", initial, frame_name=name),
            node(own, "Merge", f"{own}/enter", f"{own}/next"),
            node(f"{own}/switch", "Switch", own, f"{name}/go"),
            node(f"{own}/now", "Identity", f"{own}/switch:1"),
            node(f"{own}/next", "NextIteration", following),
            node(f"{own}/exit", "Exit", f"{own}/switch"),
        ]
    return "".join(nodes)


def test_frames_nest_and_hold_branches():
    """Counts the steps that each number takes to reach 1 in the Collatz sequence."""
    integers = Text("type: DT_INT32")
    source = graph(
        placeholder("numbers", -1, dtype="DT_INT32"),
        const("zero", 0),
        node("count", "Size", "numbers"),
        node("list", "TensorArrayV3", "count", dtype=integers),
        loop(
            "each",
            {"i": ("zero", "i+1"), "flow": ("list:1", "write")},
            ["numbers", "count", "list"],
            "i<count",
        ),
        node("i<count", "Less", "each/i", "each/count"),
        const("none", 0, "^each/i/now"),
        const("one", 1, "^each/i/now"),
        node("i+1", "Add", "each/i/now", "one"),
        node("start", "Gather", "each/numbers", "each/i/now"),
        loop("walk", {"n": ("start", "chosen"), "steps": ("none", "steps+1")}, ["one"], "n>1"),
        node("n>1", "Greater", "walk/n", "walk/one"),
        node("steps+1", "Add", "walk/steps/now", "walk/one"),
        const("two", 2, "^walk/n/now"),
        node("rest", "FloorMod", "walk/n/now", "two"),
        node("is_odd", "Equal", "rest", "walk/one"),
        node("n", "Switch", "walk/n/now", "is_odd"),
        node("divisor", "Switch", "two", "is_odd"),
        node("halved", "FloorDiv", "n", "divisor"),
        node("odd", "Identity", "n:1"),
        const("more", 1, "^odd"),
        node("tripled", "AddN", "odd", "odd", "odd", "more"),
        node("chosen", "Merge", "halved", "tripled"),
        node(
            "write",
            "TensorArrayWriteV3",
            *("each/list", "each/i/now", "walk/steps/exit", "each/flow/now"),
        ),
        const("step", 1),
        node("all", "Range", "zero", "count", "step"),
        node("result", "TensorArrayGatherV3", "list", "all", "each/flow/exit"),
    )
    model = convert(source)
    assert model.run({"numbers": np.array([1, 6, 27], "i4")})["result"].tolist() == [0, 8, 111]
    assert model(np.zeros(0, "i4")).shape == (0,)


def test_the_free_axes_of_an_old_tensordot_are_known():
    source = graph(
        placeholder("x", -1, -1, 4),
        const("zero", 0),
        const("one", 1),
        const("axes", [1]),
        node("rank", "Rank", "x"),
        node("all", "Range", "zero", "rank", "one"),
        node("free", "ListDiff", "all", "axes"),
        node("order", "ConcatV2", "free", "axes", "zero"),
        node("y", "Transpose", "x", "order"),
    )
    x = normal(2, 3, 4)
    np.testing.assert_array_equal(convert(source)(x), x.transpose(0, 2, 1), strict=True)


def test_space_to_batch_becomes_dilation(tmp_path):
    x, w = normal(2, 7, 8, 3), normal(3, 3, 3, 4)
    model = convert(
        graph(
            placeholder("x", -1, 7, 8, 3),
            const("w", w),
            const("block", [2, 3]),
            const("pads", [[2, 3], [3, 4]]),
            const("crops", [[0, 1], [0, 1]]),
            node("batched", "SpaceToBatchND", "x", "block", "pads"),
            node("conv", "Conv2D", "batched", "w", strides=[1, 1, 1, 1], padding="VALID"),
            node("y", "BatchToSpaceND", "conv", "block", "crops"),
        )
    )
    padded = np.pad(x, [(0, 0), (2, 2), (3, 3), (0, 0)])
    taps = itertools.product(range(3), range(3))
    want = sum(padded[:, 2 * i : 2 * i + 7, 3 * j : 3 * j + 8] @ w[i, j] for i, j in taps)
    np.testing.assert_allclose(model(x), want, atol=1e-4)
    assert operators_of(model, tmp_path) == {"Conv": 1, "Transpose": 2}


def test_quantized_layers_keep_their_scales_and_lose_their_transposes(tmp_path):
    def layer(name, x, *residual):
        return (
            node(f"{name}/x", "FakeQuantWithMinMaxArgs", x, min=0.0, max=25.5)
            + node(f"{name}/conv", "Conv2D", f"{name}/x", "wq", strides=[1] * 4, padding="SAME")
            + node(name, "AddN", f"{name}/conv", *residual)
        )

    x, w = normal(1, 4, 4, 2) * 3, normal(1, 1, 2, 2)
    model = convert(
        graph(
            placeholder("x", 1, 4, 4, 2),
            const("w", w),
            node("wq", "FakeQuantWithMinMaxArgs", "w", min=-2.54, max=2.54, narrow_range=True),
            layer("a", "x"),
            layer("b", "a", "a"),
            layer("c", "b"),
        )
    )

    def product(x):
        return np.round(x.clip(0, 25.5) / 0.1) * 0.1 @ (np.round(w[0, 0] / 0.02) * 0.02)

    np.testing.assert_allclose(model(x), product(product(product(x)) + product(x)), atol=1e-4)
    operators = operators_of(model, tmp_path)
    assert (operators["QuantizeLinear"], operators["Transpose"]) == (3, 2)


def test_debug_and_training_nodes_are_stripped_and_reported():
    source = graph(
        placeholder("x", 2),
        placeholder("limit"),
        node("training", "PlaceholderWithDefault", "no"),
        const("no", False),
        node("fine", "Less", "x", "limit"),
        node("assert", "Assert", "fine"),
        node("checked", "CheckNumerics", "x", "^assert"),
        node("mode", "Switch", "checked", "training"),
        node("noisy", "SomeAugmentation", "mode:1"),
        node("negated", "Neg", "mode"),
        node("y", "Merge", "negated", "noisy"),
        node("summary", "HistogramSummary", "y"),
    )
    model, _, report = burnish.optimize(source, budget=0, progress=False)
    assert model.run({"x:0": np.array([1, -2], "f4")})["y:0"].tolist() == [-1, 2]
    step = report.to_dict()["optimizations"][0]
    assert (step["name"], step["status"]) == ("strip_debug_nodes", "effective")
    assert "1 Assert, 1 CheckNumerics" in str(report)


def test_an_input_of_unknown_rank_takes_that_of_the_data():
    source = graph(
        node("x", "Placeholder", dtype=Text("type: DT_FLOAT")),
        const("bias", [1.0, 2.0]),
        node("y", "BiasAdd", "x", "bias", data_format="NCHW"),
    )
    with pytest.raises(burnish.UnsupportedError, match="unknown rank"):
        convert(source)
    model = convert(source, test_data=np.zeros((1, 2, 1), "f4"))
    assert model(np.zeros((1, 2, 2), "f4")).tolist() == [[[1, 1], [2, 2]]]


def test_all_that_is_unsupported_is_listed_and_can_be_cut_off():
    source = graph(
        placeholder("file", dtype="DT_STRING"),
        node("image", "DecodeJpeg", "file"),
        node("floats", "Cast", "image", SrcT=Text("type: DT_UINT8"), DstT=Text("type: DT_FLOAT")),
        node("root", "Sqrt", "floats"),
        node("first", "Qr", "root"),
        node("second", "Qr", "first:1"),
    )
    with pytest.raises(burnish.UnsupportedError) as caught:
        convert(source)
    for line in ("string values (1 node, 'file')", "DecodeJpeg (1", "Qr (2 nodes, first 'first')"):
        assert line in str(caught.value)
    model = convert(source, inputs="image", outputs="root")
    assert model(np.array([9], "u1")).tolist() == [3]


X = placeholder("x", 2)


def repeated(name: str, dtype: str, values: str, size: int) -> str:
    tensor = f"dtype: {dtype} {values} tensor_shape {{ {shape_text([size])} }}"
    return node(name, "Const", value=Text(f"tensor {{ {tensor} }}"))


@pytest.mark.parametrize("given", [[], [3, 0], [0, 256], [1, 2, 3, 4]])
def test_a_constant_repeats_its_last_element(given: list[int]) -> None:
    table = repeated("c", "DT_INT32", f"int_val: {given}", 4)
    model = convert(graph(placeholder("x", 4, dtype="DT_INT32"), table, node("y", "Add", "x", "c")))
    assert model(np.zeros(4, "i4")).tolist() == (given + (given[-1:] or [0]) * 4)[:4]


def test_pads_that_are_joined_from_shared_parts_take_no_time() -> None:
    """Following each part of these would take 2**60 steps."""
    nodes = [X, const("axis", 0), placeholder("p0", 0, 2, dtype="DT_INT32"), const("c", [[1, 2]])]
    nodes += [node(f"p{k + 1}", "ConcatV2", f"p{k}", f"p{k}", "axis") for k in range(60)]
    nodes += [node("pads", "ConcatV2", "p60", "c", "axis"), node("y", "Pad", "x", "pads")]
    outputs = convert(graph(*nodes)).run({"x": np.ones(2, "f4"), "p0": np.zeros((0, 2), "i4")})
    assert outputs["y"].tolist() == [0, 1, 1, 0, 0]


def test_a_small_file_cannot_ask_for_millions_of_outputs():
    splits = [node(f"s{k}", "Unpack", "x", num=2**16) for k in range(200)]
    total = node("y", "AddN", *(f"s{k}" for k in range(200)))
    with pytest.raises(burnish.UnsupportedError, match="expand to over 2000000 nodes"):
        convert(graph(placeholder("x", 2**16), *splits, total))


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (graph(X, node("w", "VariableV2"), node("y", "Mul", "x", "w")), {}, "'w'.*not frozen"),
        (
            graph(
                X, const("w", 1.0), node("a", "AssignAdd", "w", "x"), node("y", "Neg", "x", "^a")
            ),
            {},
            "keeps state in its variable 'w'",
        ),
        (graph(X, node("y", "Neg", "z")), {}, "'y' reads 'z', which is missing"),
        (graph(X, X), {}, "two nodes are named 'x'"),
        (graph(node("y", "Neg", "y")), {"outputs": "y"}, "'y' depends on itself"),
        (graph(X, node("net/y", "Neg", "x")), {"outputs": "y"}, "did you mean 'net/y'"),
        (graph(X, node("y", "Neg", "x")), {"outputs": "y:1"}, "output 1"),
        (graph(X, node("y", "Neg", "x")), {"signature": "a"}, "SavedModel only"),
        (graph(X, const("c", [1.0] * 3), node("y", "Add", "x", "c")), {}, "Add 'y'.*broadcast"),
        (graph(X)[:-30], {}, r"line \d+, column \d+"),
        (
            graph(
                X, placeholder("p", 2**30, -1), node("y", "MirrorPad", "x", "p", mode="SYMMETRIC")
            ),
            {},
            "16 dimensions at most",
        ),
        (
            graph(
                const("c", [5, 6]),
                repeated("sizes", "DT_INT64", f"int64_val: {2**63 - 1}", 2),
                const("axis", 0),
                node("y", "SplitV", "c", "sizes", "axis", num_split=2),
            ),
            {},
            f"2 elements have no part of {2**63 - 1}",
        ),
        (
            graph(
                X, repeated("c", "DT_INT32", "int_val: 0", 10**6), node("y", "Roll", "x", "c", "c")
            ),
            {},
            "lists 1000000 numbers",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_graph_is_explained(source, options, message):
    with pytest.raises(burnish.Error, match=message):
        convert(source, **options)


@pytest.mark.parametrize("name", ["", "model.ckpt", "model.ckpt.index", "model.ckpt.meta"])
def test_a_checkpoint_is_no_model(tmp_path, name):
    for suffix in ("index", "meta", "data-00000-of-00001"):
        (tmp_path / f"model.ckpt.{suffix}").write_bytes(b"\x00\x01\x02")
    with pytest.raises(burnish.Error, match=r"is a checkpoint.*write a SavedModel"):
        convert(tmp_path / name)


@pytest.fixture(params=["half-plus-two-tf1", "half-plus-two-tf2"])
def saved_model(request, corpus, tmp_path):
    folder = tmp_path / "versions" / "10"
    source = corpus / "tf-savedmodel" / request.param / "saved_model"
    shutil.copytree(source, folder, copy_function=shutil.copyfile)
    for part in (folder, *folder.iterdir()):
        part.chmod(0o700)
    return folder


def test_signatures_tags_and_versions_are_chosen(saved_model):
    rank = burnish.inspect(saved_model).to_dict()["inputs"][0]["type"].count(",") + 1
    x = np.full([1] * rank, 4, "f4")
    (saved_model.parent / "9").mkdir()
    (saved_model.parent / "9" / "saved_model.pb").touch()
    for path in (saved_model, saved_model / "saved_model.pb", saved_model.parent):
        assert convert(path, tags="serve").run({"x": x})["y"].item() == 4
    assert convert(saved_model, signature="regress_x2_to_y3")(x).item() == 5
    with pytest.raises(burnish.Error, match=r"no signature 'other'.*'serving_default'"):
        convert(saved_model, signature="other")
    with pytest.raises(burnish.Error, match=r"tags \[train\]; choose \[serve\]"):
        convert(saved_model, tags="train")
    with pytest.raises(burnish.Error, match="no output 'z'; the signature has 'y'"):
        convert(saved_model, outputs="z")
    with pytest.raises(burnish.Error, match="part of a SavedModel"):
        convert(saved_model / "variables")


@pytest.mark.parametrize(
    ("pattern", "change", "message"),
    [
        ("variables/*", None, "variables are missing.*variables.index; copy the whole folder"),
        ("variables/*.data-*", None, "variables are missing.*data-00000-of-00001"),
        ("variables/*.data-*", lambda data: bytes(len(data)), "00001 is truncated or damaged"),
        ("variables/*.index", lambda data: data[:-1], "index is truncated or damaged"),
        ("variables/*.index", lambda data: b"?" + data[1:], "checksum is wrong"),
        ("saved_model.pb", lambda data: data[:5000], "truncated or damaged"),
    ],
)
def test_a_damaged_saved_model_is_explained(saved_model, pattern, change, message):
    for file in saved_model.glob(pattern):
        file.write_bytes(change(file.read_bytes())) if change else file.unlink()
    with pytest.raises(burnish.Error, match=message):
        convert(saved_model)


@pytest.mark.parametrize(
    ("case", "ends", "fused"),
    [
        ("tf-frozen/kws-gru", {"inputs": "Mfcc"}, "GRU"),
        ("tf-ops/rnn-grublockcellv2-dynamic-b1-n5-3-ts4-nois-notm", {"inputs": "in_0"}, "GRU"),
        (
            "tf-ops/rnn-lstmblockcell-dynamic-b1-n5-3-ts4-noph-noclip-fb1-nois-withtm",
            {"inputs": "in_0"},
            "LSTM",
        ),
    ],
)
def test_real_recurrent_loops_are_fused(corpus, case, ends, fused, tmp_path):
    operators = operators_of(convert(next((corpus / case).glob("*.pb")), **ends), tmp_path)
    assert (operators[fused], operators["Loop"]) == (1, 0)


def test_real_dilated_layers_of_open_size_leave_no_batching(corpus, tmp_path):
    folder = corpus / "tf-frozen" / "hey-snips"
    model = convert(folder / "hey_snips_3.pb", outputs="logits", test_data=normal(200, 40))
    operators = operators_of(model, tmp_path)
    assert (operators["Conv"], operators["Mod"], operators["Pad"]) == (6, 0, 0)

"""What the standard's own cases leave out: open sizes, rarer forms, and Microsoft's operators."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import burnish
from conftest import Case, parse_model
from operands import FLAGS, MS, Weight, case_id, floats, ints, one_node, weights


def assert_gives(model, feeds, expected):
    results = burnish.convert(model, progress=False).run(feeds)
    for got, want in zip(results.values(), expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=2e-5, strict=True)


HIDDEN = floats(2, 5, 12)
PROJECTIONS = [HIDDEN, weights(12, 36), weights(36)]

TOKENS = ints([[1, 7, 3], [0, 2, 9]], np.int32)
PAST = [floats(2, 3, 4, 4, seed=1), floats(2, 3, 4, 4, seed=2)]
QKV = [floats(2, 5, 12, seed=seed) for seed in range(3)]
ANGLES = [weights(9, 2), Weight(floats(9, 2))]
THREE = {"num_heads": 3}
ALL_FOUR = {"outputs": ["y", "first", "inverse", "counts"]}
GROUPS = {"num_heads": 4, "kv_num_heads": 2, "outputs": ["y", "keys", "values"]}
WIDE_ANGLES = [weights(9, 8), Weight(floats(9, 8))]


def grouped(tokens, capacity, last_positions, total):
    """The operands of a GroupQueryAttention, whose cache holds zeros where it is unused."""
    batch = len(last_positions)
    used = np.arange(capacity)[:, None] <= ints(last_positions)[:, None, None, None] - tokens
    new = [floats(batch, tokens, width, seed=seed) for seed, width in enumerate((64, 32, 32))]
    past = [floats(batch, 2, capacity, 16, seed=seed) * used for seed in range(2)]
    return [*new, *past, ints(last_positions, np.int32), ints(total, np.int32)]


AGAINST_ONNXRUNTIME = [
    ("CenterCropPad", [floats(4, 7, 2), Weight([7, 4])], {"axes": [0, -2]}),
    ("Compress", [floats(3, 4), np.zeros(3, bool)], {"axis": 0}),
    ("Compress", [floats(3, 4), floats(7) > 0], {}),
    ("DFT", [floats(3, 14, 2), Weight(11), Weight(1)], {"inverse": 1}),
    ("DFT", [floats(3, 2, 5, 1), Weight(8)], {"onesided": 1}),
    ("DepthToSpace", [floats(2, 18, 2, 3)], {"blocksize": 3, "mode": "CRD"}),
    ("Det", [floats(3, 5, 5)], {}),
    ("Elu", [floats(3, 40) * 50], {"alpha": -0.5}),
    ("EyeLike", [floats(3, 5)], {"k": -1, "dtype": 7}),
    ("Hardmax", [floats(3, 4, 5).round()], {"axis": 1}),
    ("NonZero", [floats(3, 4, 2) > 0], {}),
    ("NonZero", [np.zeros((2, 3), np.float32)], {}),
    ("OneHot", [ints([[0, -1], [7, -9]]), Weight(3), Weight(floats(2))], {"axis": 0}),
    ("ReduceLogSumExp", [floats(3, 4, 5) * 200, Weight([0, -1])], {"keepdims": 0}),
    ("ReverseSequence", [floats(4, 3, 2), ints([4, 1, 2])], {}),
    ("RMSNormalization", [HIDDEN, weights(5, 12)], {"axis": 1}),
    ("RotaryEmbedding", [HIDDEN, *ANGLES, ints([range(5)] * 2)], {**THREE, "interleaved": 1}),
    ("STFT", [floats(2, 50, 1), Weight(7), weights(12), Weight(12)], {}),
    ("STFT", [floats(2, 50, 1), Weight(7), None, ints(16)], {"onesided": 0}),
    (
        "ScatterElements",
        [floats(3, 4), ints([[-1, 3]]), floats(1, 2)],
        {"axis": 1, "reduction": "add"},
    ),
    ("ScatterND", [floats(3, 4, 2), ints([[[0, -1]], [[2, 1]]]), floats(2, 1, 2)], {}),
    ("SpaceToDepth", [floats(2, 2, 6, 3)], {"blocksize": 3}),
    ("TopK", [floats(3, 900).round(1), Weight([40])], {"outputs": ["y", "at"]}),
    ("TopK", [floats(90, 3).round(), ints([7])], {"axis": 0, "largest": 0, "outputs": ["y", "at"]}),
    ("Unique", [ints([[2, 1, 2, 0], [1, 1, 1, 5]], np.int8)], {"axis": 1, "sorted": 0, **ALL_FOUR}),
    (MS + "Attention", PROJECTIONS, THREE),
    (MS + "Attention", [*PROJECTIONS, FLAGS], {**THREE, "scale": 0.1, "mask_filter_value": -2.0}),
    (MS + "Attention", [*PROJECTIONS, ints([3, 5], np.int32)], THREE),
    (MS + "Attention", [*PROJECTIONS, ints([3, 5, 0, 2], np.int32)], THREE),
    (MS + "Attention", [*PROJECTIONS, (floats(2, 5, 5) > -0.5).astype(np.int32)], THREE),
    (MS + "Attention", [*PROJECTIONS, None, None, floats(1, 3, 5, 5)], THREE),
    (MS + "Attention", PROJECTIONS, {**THREE, "qkv_hidden_sizes": [9, 9, 18]}),
    (
        MS + "Attention",
        [*PROJECTIONS, None, np.stack(PAST)],
        {**THREE, "unidirectional": 1, "outputs": ["y", "present"]},
    ),
    (MS + "BiasGelu", [HIDDEN, weights(12)], {}),
    (
        MS + "EmbedLayerNormalization",
        [
            TOKENS,
            TOKENS % 2,
            *(weights(n, 8) for n in (10, 6, 2)),
            weights(8),
            weights(8),
            FLAGS[:1, 1:4].repeat(2, 0),
        ],
        {"outputs": ["y", "lengths", "sum"]},
    ),
    (
        MS + "EmbedLayerNormalization",
        [
            TOKENS,
            None,
            weights(10, 8),
            weights(6, 8),
            None,
            weights(8),
            weights(8),
            None,
            TOKENS % 6,
        ],
        {"outputs": ["y", "lengths"]},
    ),
    (MS + "FastGelu", [HIDDEN, weights(12)], {}),
    (
        MS + "FusedConv",
        [floats(2, 3, 5, 5), weights(4, 3, 3, 3), weights(4), floats(2, 4, 5, 5)],
        {"activation": "Clip", "activation_params": [-0.5, 1.0], "pads": [1, 1, 1, 1]},
    ),
    (
        MS + "FusedConv",
        [floats(2, 3, 5), weights(4, 3, 3)],
        {"activation": "HardSigmoid", "activation_params": [0.3, 0.4]},
    ),
    (
        MS + "FusedGemm",
        [floats(2, 3), weights(4, 3), weights(4)],
        {"activation": "LeakyRelu", "activation_alpha": 0.3, "transB": 1},
    ),
    (MS + "FusedMatMul", [floats(2, 4, 3), floats(5, 4)], {"transA": 1, "transB": 1, "alpha": 0.5}),
    (
        MS + "FusedMatMul",
        [floats(4, 2, 3), floats(4, 2, 5)],
        {"transA": 1, "transBatchA": 1, "transBatchB": 1},
    ),
    (MS + "Gelu", [HIDDEN], {}),
    (MS + "GroupQueryAttention", grouped(3, 0, [2, 2], 3), GROUPS),
    (MS + "GroupQueryAttention", grouped(1, 5, [5, 2], 6), {**GROUPS, "local_window_size": 2}),
    (MS + "GroupQueryAttention", grouped(1, 8, [3, 4], 5), {**GROUPS, "softcap": 0.5}),
    (
        MS + "GroupQueryAttention",
        [*grouped(3, 2, [4], 5), *WIDE_ANGLES],
        {**GROUPS, "do_rotary": 1},
    ),
    (
        MS + "GroupQueryAttention",
        [floats(1, 3, 128), None, None, *grouped(3, 2, [4], 5)[3:], *WIDE_ANGLES],
        {**GROUPS, "do_rotary": 1, "rotary_interleaved": 1, "scale": 0.1},
    ),
    (
        MS + "GroupQueryAttention",
        [*grouped(3, 2, [4], 5), None, None, None, floats(1, 4, 3, 5), weights(4)],
        GROUPS,
    ),
    (MS + "MultiHeadAttention", [*QKV, weights(36), FLAGS, floats(2, 1, 5, 5)], THREE),
    (MS + "MultiHeadAttention", [HIDDEN, *PAST], THREE),
    (
        MS + "MultiHeadAttention",
        [*QKV, None, None, None, *PAST],
        {**THREE, "unidirectional": 1, "outputs": ["y", "keys", "values"]},
    ),
    (MS + "QuickGelu", [HIDDEN], {}),
    (MS + "RotaryEmbedding", [HIDDEN, ints([3]), *ANGLES], {}),
    (
        MS + "SkipLayerNormalization",
        [*QKV[:2], weights(12), Weight(floats(12)), weights(12)],
        {"epsilon": 0.1, "outputs": ["y", "", "", "sum"]},
    ),
    (MS + "SkipSimplifiedLayerNormalization", [*QKV[:2], weights(12)], {"epsilon": 1e-6}),
]


@pytest.mark.parametrize("open_axes", [0, 2])
@pytest.mark.parametrize(("op", "operands", "attributes"), AGAINST_ONNXRUNTIME, ids=case_id)
def test_agrees_with_onnxruntime(tmp_path, op, operands, attributes, open_axes):
    model, feeds = one_node(op, operands, attributes, open_axes=open_axes)
    case = Case(tmp_path / "one.onnx")
    onnx.save(model, case.path)
    assert_gives(model, feeds, case.expected(feeds).values())


HEADS = [floats(2, 4, 3, 8), floats(2, 2, 5, 8), floats(2, 2, 5, 6)]


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        ("Attention", HEADS, {"left_window_size": 1, "right_window_size": 1}),
        ("Attention", [*HEADS, None, None, None, ints([2, 5])], {"is_causal": 1}),
        ("Attention", [*HEADS, None, *HEADS[1:]], {"is_causal": 1, "left_window_size": 2}),
        (
            "BitShift",
            [ints([-128, -3, 5, 5], np.int8), ints([1, 9, -1, 2], np.int8)],
            {"direction": "RIGHT"},
        ),
        (
            "CausalConvWithState",
            [floats(2, 3, 4), weights(3, 1, 3)],
            {"dilation": 2, "outputs": ["y", "state"]},
        ),
        ("DFT", [floats(2, 6, 2), Weight(9)], {"inverse": 1, "onesided": 1}),
        ("Expm1", [HIDDEN], {}),
        ("GeGLU", QKV[:2], {"approximate": "tanh"}),
        ("HammingWindow", [ints(9)], {"periodic": 0, "alpha": 0.6}),
        ("Log1p", [HIDDEN**2], {}),
        ("SpaceToDepth", [floats(2, 2, 6, 3)], {"blocksize": 3, "mode": "CRD"}),
        ("SwiGLU", QKV[:2], {"alpha": 0.5}),
        ("TensorScatter", [HEADS[1], floats(2, 2, 3, 8), ints([4, 1])], {"mode": "circular"}),
    ],
    ids=case_id,
)
def test_the_newest_opset_agrees_with_the_standard(op, operands, attributes):
    model, feeds = one_node(op, operands, attributes, opset=29, open_axes=1)
    assert_gives(model, feeds, ReferenceEvaluator(model).run(None, feeds))


def random_einsum(random):
    """An equation and its operands, with diagonals, ellipses and broadcast sizes of 1."""
    sizes = dict(zip("abcDe", random.integers(1, 5, 5), strict=True))
    hidden = random.integers(2, 4, random.integers(0, 3)).tolist()
    terms, operands = [], []
    for index in range(random.integers(1, 4)):
        letters = "".join(random.choice(list(sizes), random.integers(0, 4)))
        own = {letter: 1 if random.random() < 0.1 else size for letter, size in sizes.items()}
        shape = [own[letter] for letter in letters]
        if hidden and random.random() < 0.7:
            at = random.integers(0, len(letters) + 1)
            letters = letters[:at] + "..." + letters[at:]
            shape[at:at] = hidden[random.integers(0, 2) :]
        terms.append(letters)
        operands.append(floats(*shape, seed=index))
    equation = ",".join(terms)
    if random.random() < 0.7:
        kept = [letter for letter in sizes if letter in equation and random.random() < 0.5]
        equation += " -> " + "".join(random.permutation([*kept, "..."]))
    return equation, operands


def test_einsum_agrees_with_numpy():
    random = np.random.default_rng(0)
    for _ in range(150):
        equation, operands = random_einsum(random)
        model, feeds = one_node("Einsum", operands, {"equation": equation})
        assert_gives(model, feeds, [np.einsum(equation, *operands)])


def test_einsum_takes_open_sizes():
    operands = [floats(2, 3, 4, 5), floats(2, 6, 5, 4)]
    model, feeds = one_node("Einsum", operands, {"equation": "bqhd,bkdh->kbq"}, open_axes=4)
    assert_gives(model, feeds, [np.einsum("bqhd,bkdh->kbq", *operands)])


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "message"),
    [
        ("DepthToSpace", [floats(1, 6, 2, 2)], {"blocksize": 2}, "cannot be reshaped"),
        ("Einsum", [floats(2, 3)], {"equation": "ijk->i"}, "does not fit rank 2"),
        ("Einsum", [floats(2, 3)], {"equation": "ij->k"}, "in an input"),
        ("Einsum", [floats(2, 3)] * 2, {"equation": "ij,jk"}, "cannot be multiplied"),
        ("ScatterND", [floats(3), ints([[3]]), floats(1)], {}, "index 3 is out of range"),
        ("TopK", [floats(3), ints([4])], {}, "only 3 elements"),
        (MS + "Attention", PROJECTIONS, {**THREE, "do_rotary": 1}, "do_rotary"),
    ],
    ids=case_id,
)
def test_bad_operands_are_named(op, operands, attributes, message):
    model, feeds = one_node(op, operands, attributes)
    with pytest.raises(burnish.Error, match=message):
        burnish.convert(model, progress=False).run(feeds)


NOISE = """
noise (float[n] x) => (float[n] a, float[n] b, float[8] small, float[n] coins, int32[1,4000] picks)
    <float[1,3] logits = {{0, -100, 1.0986123}}> {{
    a = RandomNormalLike <mean=2.0, scale=3.0{seed}> (x)
    b = RandomNormalLike <mean=2.0, scale=3.0> (x)
    small = RandomUniform <shape=[8], low=-2.0, high=-1.0> ()
    coins = Bernoulli (x)
    picks = Multinomial <sample_size=4000> (logits)
}}"""
CHANCES = {"x": np.full(20000, 0.25, np.float32)}


def test_random_numbers_have_their_distribution_and_are_fresh_in_each_run():
    source = parse_model(NOISE.format(seed=""))
    model = burnish.optimize(source, test_data=[CHANCES], budget=1, progress=False)[0]
    first, second = model.run(CHANCES), model.run(CHANCES)
    # Each margin is seven standard errors or more.
    assert first["a"].mean() == pytest.approx(2, abs=0.15)
    assert first["a"].std() == pytest.approx(3, abs=0.15)
    assert abs(np.corrcoef(first["a"], first["b"])[0, 1]) < 0.05
    assert ((first["small"] >= -2) & (first["small"] <= -1)).all()
    assert first["coins"].mean() == pytest.approx(0.25, abs=0.025)
    assert np.bincount(first["picks"][0]) / 4000 == pytest.approx([0.25, 0, 0.75], abs=0.05)
    for name in first:
        assert not np.array_equal(first[name], second[name]), name


def test_a_seed_repeats_the_sequence_of_runs():
    source = parse_model(NOISE.format(seed=", seed=5.0"))
    one, other = (burnish.convert(source, progress=False) for _ in range(2))
    runs = [(one.run(CHANCES), other.run(CHANCES)) for _ in range(2)]
    for mine, theirs in runs:
        assert np.array_equal(mine["a"], theirs["a"])
        assert not np.array_equal(mine["b"], theirs["b"])
    assert not np.array_equal(runs[0][0]["a"], runs[1][0]["a"])


def test_each_iteration_draws_afresh():
    source = parse_model("""
        lucky (float x) => (float y) <bool go = {1}, int64 most = {100000}> {
            y = Loop (most, go, x) <body = step (int64 i, bool c, float last)
                => (bool more, float draw) <float bar = {0.99}> {
                draw = RandomUniformLike (last)
                more = Less (draw, bar)
            }>
        }""")
    sample = {"x": np.array(0, np.float32)}
    assert burnish.convert(source, test_data=[sample], progress=False)(sample["x"]) >= 0.99

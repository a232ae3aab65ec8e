"""If, Loop, Scan, sequences and local functions, against ONNX Runtime."""

import itertools
import sqlite3
from contextlib import closing

import numpy as np
import onnx
import pytest
from onnx import helper

import burnish
from conftest import AMPLE, Case, parse_model

HEAD = """model (float[batch,4] x, int64 n, bool flag) => (float[] y)
    <int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] second = {1}>"""

BODIES = {
    "captures through two levels": """
        m = Neg (x)
        y = If (flag) <
            then_branch = a () => (float[] r) {
                big = Greater (n, one)
                r = If (big) <
                    then_branch = b () => (float[] s) { s = MatMul (m, w) },
                    else_branch = c () => (float[] t) { t = Add (x, m) }>
            },
            else_branch = d () => (float[] u) { u = Unsqueeze (x, first) }>""",
    "two Ifs that differ only in their bodies": """
        p = If (flag) <then_branch = a () => (float[] r) { r = Neg (x) },
                       else_branch = b () => (float[] s) { s = Exp (x) }>
        q = If (flag) <then_branch = c () => (float[] t) { t = Abs (x) },
                       else_branch = d () => (float[] u) { u = Sin (x) }>
        y = Sub (p, q)""",
    "a squeeze only where it fits": """
        shape = Shape (x)
        rows = Gather (shape, zero)
        single = Equal (rows, one)
        y = If (single) <then_branch = a () => (float[] r) { r = Squeeze (x, first) },
                         else_branch = b () => (float[] s) { s = Identity (x) }>""",
    "a recurrence on weights that are folded outside it": """
        t = Transpose (w)
        y = Loop (n, flag, x) <body = a (int64 i, bool go, float[] h) => (bool on, float[] next) {
            on = Identity (go)
            p = MatMul (h, t)
            s = Sigmoid (p)
            next = Mul (p, s)
        }>""",
    "a while loop that stacks": """
        last, y = Loop (, flag, x) <body = a (int64 i, bool go, float[batch,4] h)
                => (bool on, float[batch,4] next, float[2] item) {
            on = Less (i, n)
            next = MatMul (h, w)
            row = Gather (next, zero)
            ends = Constant <value_ints = [2]> ()
            item = Slice (row, first, ends)
        }>""",
    "a shape that grows and is read": """
        y = Loop (n, , x) <body = a (int64 i, bool go, float[] h) => (bool on, float[] next) {
            on = Identity (go)
            size = Size (h)
            scale = Cast <to = 1> (size)
            scaled = Div (x, scale)
            next = Concat <axis = 1> (h, scaled)
        }>""",
    "a scan backwards along another axis": """
        start = ReduceMax <axes = [1], keepdims = 0> (x)
        last, y = Scan (start, x, x) <
            num_scan_inputs = 2, scan_input_axes = [1, -1], scan_input_directions = [1, 0],
            scan_output_axes = [1], scan_output_directions = [1],
            body = a (float[] h, float[] p, float[] q) => (float[] next, float[] item) {
                m = Mul (h, p)
                next = Add (m, q)
                item = Tanh (next)
            }>""",
    "a list that a loop appends to": """
        empty = SequenceEmpty ()
        begun = SequenceInsert (empty, x)
        all = Loop (n, flag, begun) <body = a (int64 i, bool go, seq(float[]) s)
                => (bool on, seq(float[]) longer) {
            on = Identity (go)
            last = SequenceAt (s, i)
            next = MatMul (last, w)
            longer = SequenceInsert (s, next)
        }>
        y = ConcatFromSequence <axis = -1, new_axis = 1> (all)""",
    "unbind, erase and insert": """
        columns = SplitToSequence <axis = 1, keepdims = 0> (x)
        picked = SequenceAt (columns, n)
        fewer = SequenceErase (columns, one)
        moved = SequenceInsert (fewer, picked, zero)
        y = ConcatFromSequence <axis = 0> (moved)""",
    "pieces of an open size": """
        two = Add (one, one)
        pieces = SplitToSequence (x, two)
        count = SequenceLength (pieces)
        last = Sub (count, one)
        y = SequenceAt (pieces, last)""",
}


def samples():
    for batch, n, flag in itertools.product([1, 3], [0, 1, 3], [True, False]):
        x = np.random.default_rng(batch).normal(size=(batch, 4)).astype("f4")
        yield {"x": x, "n": np.array(n, np.int64), "flag": np.array(flag)}


def check(case, model):
    for sample in samples():
        case.check(model.run(sample), sample)


@pytest.mark.parametrize("title", BODIES)
def test_agrees_with_onnx_runtime(title, make_case, tmp_path):
    case = make_case(f"{HEAD} {{ {BODIES[title]} }}", w=(4, 4))
    burnish.convert(case.path).save(tmp_path / "model.burnish")
    check(case, burnish.load(tmp_path / "model.burnish"))


@pytest.mark.filterwarnings("ignore:the machine was too busy")
def test_rewrites_and_tunes_inside_a_loop(make_case, bank):
    case = make_case(
        """model (float[64,256] x) => (float[] y) <int64 n = {4}> {
            y = Loop (n, , x) <body = a (int64 i, bool go, float[] h) => (bool on, float[] next) {
                on = Identity (go)
                p = MatMul (h, w)
                s = Sigmoid (p)
                next = Mul (p, s)
            }>
        }""",
        w=(256, 256),
    )
    model, _, report = burnish.optimize(case.path, budget=AMPLE)
    sample = case.sample()
    case.check(model.run(sample), sample)
    steps = {step["name"]: step for step in report.to_dict()["optimizations"]}
    assert steps["fuse_silu"]["changes"] == 1
    # The activation is a workload too if a race has undone its fusion. The product always is.
    (shelf,) = bank.glob("op/*/bank.sqlite")
    with closing(sqlite3.connect(shelf)) as database:
        works = [work.partition("(")[0] for (work,) in database.execute("SELECT work FROM entries")]
    assert works.count("cpu.Dense") == 1
    assert steps["tune_operators"]["bank"]["added"] == len(works)


def test_stores_a_weight_once_for_all_the_bodies_that_read_it(make_case, tmp_path):
    case = make_case(
        """model (float[1,256] x, bool flag) => (float[] y) {
            p = MatMul (x, w)
            y = If (flag) <then_branch = a () => (float[] r) { r = MatMul (p, w) },
                           else_branch = b () => (float[] s) { s = MatMul (x, w) }>
        }""",
        w=(256, 256),
    )
    burnish.convert(case.path).save(tmp_path / "model.burnish")
    assert (tmp_path / "model.burnish").stat().st_size < 1.5 * 256 * 256 * 4


def with_functions(graph, *functions):
    opsets = '["" : 17, "local" : 1]'
    text = "".join(f'<domain: "local", opset_import: {opsets}> {f}' for f in functions)
    return onnx.parser.parse_model(f"<ir_version: 9, opset_import: {opsets}> {graph} {text}")


def test_spells_out_local_functions(tmp_path):
    model = with_functions(
        HEAD + "{ p = local.Twice <slope = 0.5> (x, flag)  y = local.Twice (p, flag) }",
        """Leak <a> (x) => (y) { y = LeakyRelu <alpha : float = @a> (x) }""",
        """Twice <slope : float = 0.25> (x, flag) => (y) {
            p = local.Leak <a : float = @slope> (x)
            y = If (flag) <
                then_branch = a () => (float[] r) { r = local.Leak <a : float = @slope> (p) },
                else_branch = b () => (float[] s) { s = local.Leak (p) }>
        }""",
    )
    onnx.save(model, tmp_path / "model.onnx")
    check(Case(tmp_path / "model.onnx"), burnish.convert(tmp_path / "model.onnx"))


def calling(count, body):
    """Functions F0 to F`count`, each of which but the last is `body`, with F for the next."""
    links = [f"F{i} (x) => (y) {{ {body.replace('F', f'local.F{i + 1}')} }}" for i in range(count)]
    return [*links, f"F{count} (x) => (y) {{ y = Neg (x) }}"]


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        (["F0 (x) => (y) { y = local.G (x) }", "G (x) => (y) { y = local.F0 (x) }"], "itself"),
        (calling(100, "y = F (x)"), "nested more than 64"),
        (calling(40, "t = F (x)  y = F (t)"), "more than 1000000 nodes"),
    ],
)
def test_refuses_functions_without_an_end(functions, message, tmp_path):
    onnx.save(with_functions(HEAD + "{ y = local.F0 (x) }", *functions), tmp_path / "model.onnx")
    with pytest.raises(burnish.Error, match=message):
        burnish.convert(tmp_path / "model.onnx")


def test_takes_a_chain_of_a_hundred_thousand_nodes(tmp_path):
    """Anything quadratic would not finish."""
    steps = [("Neg", []), ("Identity", []), ("Transpose", []), ("Add", ["one"]), ("Mul", ["one"])]
    model = parse_model("chain (float[n,2] v0) => (float[] v100000) <float one = {1}> {}")
    model.graph.node.extend(
        helper.make_node(op, [f"v{i}", *operands], [f"v{i + 1}"])
        for i, (op, operands) in zip(range(100_000), itertools.cycle(steps))
    )
    onnx.save(model, tmp_path / "chain.onnx")
    # Each round of five gives the transpose of 1 - x, and there is an even number of rounds.
    x = np.arange(6, dtype="f4").reshape(3, 2)
    np.testing.assert_array_equal(burnish.convert(tmp_path / "chain.onnx")(x), x)

"""The `burnish` command, run as a user runs it. ONNX Runtime is the oracle."""

import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from conftest import AMPLE, finish, read_until, started

REPORT_KEYS = {
    "optimizations",
    "overall",
    "accuracy",
    "diagnosis",
    "software_context",
    "hardware_context",
    "user_config",
    "model_info",
    "compatibility_list",
    "memory",
}
NET = """net (float[batch,3,16,16] x) => (float[batch,8,14,14] y) {
    c = Conv(x, w)
    n = BatchNormalization(c, s, s, s, s)
    y = Relu(n)
}"""
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"


def burnish(*arguments, status=0):
    result = subprocess.run(
        ["burnish", *arguments], capture_output=True, text=True, timeout=120, check=False
    )
    assert result.returncode == status, result.stderr
    return result


def noise(*shape):
    return np.random.default_rng(shape).uniform(0.5, 1.5, shape).astype(np.float32)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refused(*arguments):
    """The message of a command that must fail and leave every file as it was."""
    before = files()
    result = burnish(*arguments, status=1)
    assert files() == before
    assert result.stdout == ""
    return result.stderr


def optimize(*arguments):
    burnish("optimize", "--report", "report.json", *arguments)
    return json.loads(Path("report.json").read_text())


def steps(report):
    return {step["name"]: step for step in report["optimizations"]}


def assert_runs_like(source, model, batch):
    sample = source.sample(batch=batch)
    np.savez("sample.npz", **sample)
    burnish("run", model, "--input", "sample.npz", "--output", "out")
    source.check({"y": np.load("out/y.npy")}, sample)


@pytest.fixture(autouse=True)
def net(tmp_path, monkeypatch, command, make_case):
    """Every test works in a folder that holds net.onnx and sub.onnx."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(command.parent), prepend=os.pathsep)
    make_case("sub (float[n,3] a, float[n,3] b) => (float[n,3] d) { d = Sub(a, b) }")
    return make_case(NET, w=(8, 3, 3, 3), s=(8,))


def test_packed_weights_serve_this_cpu_and_are_passed_over_on_another(net, monkeypatch):
    monkeypatch.delenv("BURNISH_ISA", raising=False)
    burnish("convert", "net.onnx", "--keep-packed")
    assert "packed" not in burnish("run", "net.burnish").stderr
    assert_runs_like(net, "net.burnish", batch=2)
    monkeypatch.setenv("BURNISH_ISA", "baseline")
    assert "packed weights are for another CPU" in burnish("run", "net.burnish").stderr
    assert_runs_like(net, "net.burnish", batch=2)


def test_optimize_writes_a_model_a_report_and_progress(net):
    flags = [f"--budget={AMPLE}", "--report=r.json", "--report=r.html"]
    result = burnish("optimize", "net.onnx", *flags)
    assert "Wrote net.burnish\n" in result.stdout
    assert "\x1b" not in result.stdout + result.stderr
    lines = [
        re.fullmatch(r"\[Progress] (\d+)%, phase: \w+\.", s)
        for s in result.stderr.splitlines()
        if "too busy" not in s
    ]
    percents = [int(line[1]) for line in lines]
    assert percents == sorted(percents)
    assert percents[-1] == 100

    report = json.loads(Path("r.json").read_text())
    assert set(report) == REPORT_KEYS
    folding = steps(report)["fold_batch_norm"]
    assert folding["changes"] > 0
    assert re.fullmatch(r"\d+\.\d\d", folding["speedup"])
    assert re.fullmatch(r"\d+\.\d+ ms", folding["pre_run"])
    assert steps(report)["fuse_attention"]["pre_run"] == "na"
    overall = report["overall"]
    assert overall["speedup"] == f"{overall['baseline_ms'] / overall['optimized_ms']:.2f}"
    assert report["accuracy"]["outputs"][0]["error"] <= report["accuracy"]["budget"] == 1e-4
    assert report["diagnosis"]["test_data_source"] == "generated"
    assert "batch=1" in report["diagnosis"]["message"]
    page = Path("r.html").read_text()
    assert "fold_batch_norm" in page
    assert not re.search(r"<script|src=|href=|url\(", page)

    assert_runs_like(net, "net.burnish", batch=3)


def test_a_folder_of_samples_is_timed_at_each_shape():
    Path("data").mkdir()
    np.savez("data/a.npz", x=noise(2, 3, 16, 16))
    np.savez("data/b.npz", noise(2, 3, 16, 16))
    np.save("data/c.npy", noise(1, 3, 16, 16).astype(np.float64))
    Path("data/README.md").write_text("Three samples.")
    report = optimize("--test_data", "data", "--model", "net.onnx", "--budget", "0")
    assert report["diagnosis"]["shape_variation"] == "dynamic"
    assert report["diagnosis"]["test_data_info"].startswith("3 samples")
    assert len(report["overall"]["shapes"]) == 2
    assert {step["speedup"] for step in report["optimizations"]} == {"na"}


def test_token_ids_are_generated_and_other_lengths_still_run(encoder):
    assert "length=128" in optimize(encoder.path, "--budget=0")["diagnosis"]["message"]
    sample = encoder.sample(batch=3, length=7)
    np.savez("sample.npz", **sample)
    burnish("run", "encoder.burnish", "--input=sample.npz", "--output=out")
    encoder.check({name: np.load(f"out/{name}.npy") for name in ("states", "pooled")}, sample)


def test_a_step_beyond_the_error_budget_is_undone():
    report = optimize("net.onnx", "--budget=0", "--max-error=0")
    assert steps(report)["fold_batch_norm"]["status"] == "reverted"
    assert report["accuracy"]["outputs"][0]["error"] == 0
    # Converting the result must not bring the step back.
    burnish("convert", "net.burnish", "-o", "again.burnish")
    assert "BatchNormalization" in burnish("inspect", "again.burnish").stdout

    np.save("x.npy", noise(1, 3, 16, 16))
    burnish("convert", "net.onnx", "--max-error=0", "--test-data=x.npy")
    assert "BatchNormalization" in burnish("inspect", "net.burnish").stdout


def test_convert_keeps_to_an_error_budget_without_data():
    stderr = burnish("convert", "net.onnx", "--max-error=0").stderr
    assert "undid fold_batch_norm" in stderr
    assert "assumed batch=1" in stderr
    assert "BatchNormalization" in burnish("inspect", "net.burnish").stdout
    again = burnish("convert", "net.burnish", "--max-error=1", "-o", "again.burnish")
    assert "phase: baseline" in again.stderr
    assert "BatchNormalization" in burnish("inspect", "again.burnish").stdout


@pytest.mark.parametrize("verb", ["optimize", "tune --job_type=2"])
def test_what_an_offline_source_left_out_stays_out(net, verb):
    burnish("convert", "net.onnx", "--disable-pass=fold_batch_norm,fuse_epilogues")
    for source, target in [("net", "once"), ("once", "twice")]:
        paths = [f"{source}.burnish", f"-o{target}.burnish", "--report=r.json"]
        burnish(*verb.split(), *paths, "--budget=0")
        found = steps(json.loads(Path("r.json").read_text()))
        assert found["fuse_epilogues"]["why"] == "disabled in the offline source"
        if source == "net":  # The first job may revert it as slower.
            assert found["fuse_blocks"]["status"] != "skipped"
    assert "BatchNormalization" in burnish("inspect", "twice.burnish").stdout
    assert_runs_like(net, "twice.burnish", batch=2)


def test_steps_can_be_disabled(net):
    flags = ["--disable-pass", "fold_batch_norm,fuse_epilogues", "--layout", "plain"]
    report = optimize(*flags, "net.onnx", "--budget=0")
    assert steps(report)["fold_batch_norm"]["status"] == "skipped"
    assert steps(report)["fuse_epilogues"]["status"] == "skipped"
    assert "propagate_layouts" in report["user_config"]["disabled_passes"]
    assert "BatchNormalization" in burnish("inspect", "net.burnish").stdout
    assert_runs_like(net, "net.burnish", batch=1)


def test_convert_cuts_and_an_offline_model_can_be_optimized(net):
    burnish("convert", "net.onnx", "--outputs", "c", "-o", "cut.burnish")
    assert json.loads(burnish("inspect", "cut.burnish", "--json").stdout)["operators"] == {
        "Conv": 1
    }

    burnish("convert", "net.onnx", "--threads=1")
    assert "BatchNormalization" not in burnish("inspect", "--graph", "net.burnish").stdout
    report = optimize("net.burnish", "-o", "tuned.burnish", "--budget=0")
    assert report["model_info"]["input_format"] == "burnish"
    assert "on 1 thread:" in burnish("run", "tuned.burnish").stdout
    assert_runs_like(net, "tuned.burnish", batch=2)


@pytest.mark.parametrize(
    "inputs",
    [
        ["first.npy,second.npy"],
        ["first.npy", "second.npy"],
        ["b=second.npy,a=first.npy"],
        ["b.npy", "first.npy"],
        ["both.npz"],
        ["unnamed.npz"],
        ["second.pb", "first.npy"],
        ["first.bin,second.npy"],
        ["one,x=1.npy", "second.npy"],
    ],
)
def test_run_matches_files_to_inputs(inputs):
    a, b = noise(2, 3), noise(2, 3) ** 2
    for name, array in {"first": a, "second": b, "b": b, "one,x=1": a}.items():
        np.save(name + ".npy", array)
    np.savez("both.npz", b=b, a=a)
    np.savez("unnamed.npz", a, b)
    onnx.save_tensor(numpy_helper.from_array(b, "b"), "second.pb")
    a.tofile("first.bin")
    burnish("run", "sub.onnx", "--output=out", *(f"--input={item}" for item in inputs))
    np.testing.assert_array_equal(np.load("out/d.npy"), a - b, strict=True)


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--input_shape=x:2,4", 0, "float32[2,4]"),
        ("--tensor-info=x:float(4*2)", 0, "float32[4,2]"),
        ("--input_shape=x:-1,2", 0, "float32[4,2]"),
        ("--input_shape=x:1~9,4", 0, "float32[2,4]"),
        ("--input_shape=x:-1,-1 --dynamic_dims=1,4;4,2;4,4", 0, "float32[4,2]"),
        ("--input_shape=x:-1,-1 --dynamic_dims=2,4;4,2", 1, "could be [2,4] or [4,2]"),
        ("--input_shape=x:3,4", 1, "cannot fill [3,4]"),
        ("--input_shape=x:3~9,4", 1, "cannot fill [3,4] to [9,4]"),
        ("--input_shape=x:1~4,2~8", 1, "cannot tell"),
        ("--loop=1", 1, "cannot tell"),
    ],
)
def test_a_raw_file_takes_the_stated_shape_and_no_guess(make_case, flags, status, words):
    make_case("rows (float[n,m] x) => (float[n,m] y) { y = Softmax(x) }")
    noise(8).tofile("x.bin")
    result = burnish("run", "rows.onnx", "--input=x.bin", *flags.split(), status=status)
    assert words in result.stdout + result.stderr


def test_convert_and_run_take_the_flags_of_optimize_that_apply():
    assert "Wrote" in burnish("convert", "net.onnx", "--reload").stdout
    np.save("x.npy", noise(1, 3, 16, 16))
    line = ["run", "net.burnish", "--level=int8", "--calib-data=x.npy"]
    assert "left lossless" in burnish(*line, "--max_error=5e-6").stderr
    assert "left lossless" not in burnish(*line, "--max_error=0.5").stderr


def test_run_names_the_flag_for_the_sizes_that_it_assumed():
    flag = re.search(r"assumed n=1.* (--input_shape=\S+)", burnish("run", "sub.onnx").stderr)[1]
    assert flag == "--input_shape='a:1,3;b:1,3'"
    assert "assumed" not in burnish("run", "sub.onnx", flag.replace("'", "")).stderr


def test_run_writes_each_format_and_its_statistics():
    a, b = noise(2, 3), noise(2, 3) ** 2
    np.savez("in.npz", a=a, b=b)
    for outfmt in ("BIN", "txt"):
        flags = ["--input=in.npz", "--output=deep/out", "--outfmt", outfmt, "--loop=7"]
        last = burnish("run", "sub.onnx", *flags).stdout.splitlines()[-1]
    assert Path("deep/out/d.bin").read_bytes() == (a - b).tobytes()
    np.testing.assert_array_equal(np.loadtxt("deep/out/d.txt", np.float32), a - b)
    assert re.match(r"7 runs on .*min .*median .*mean .*p99 .*throughput", last)
    low, median, mean, p99 = map(float, re.findall(r"([\d.]+) ms", last))
    assert 0 < low <= min(median, mean) <= max(median, mean) <= p99


def test_odd_output_names_stay_in_their_folder_and_off_the_terminal(make_case):
    names = ["../up", "a/b", "a_b", "A:B", "\x1b[2J", "n" * 300]
    model = onnx.load(make_case("odd (float[2] x) => (float[2] y) { y = Relu(x) }").path)
    for name in names:
        model.graph.node.append(onnx.helper.make_node("Neg", ["x"], [name]))
        model.graph.output.append(onnx.helper.make_tensor_value_info(name, 1, [2]))
    onnx.save(model, "odd.onnx")
    before = files()
    shown = burnish("run", "odd.onnx", "--output", "out").stdout
    written = files().keys() - before.keys()
    assert {path.parent for path in written} == {Path("out")}
    assert len({path.name.lower() for path in written}) == len(names) + 1
    assert "\x1b" not in shown + burnish("inspect", "odd.onnx").stdout


@pytest.mark.parametrize("verb", ["optimize", "convert", "run", "inspect"])
@pytest.mark.parametrize(
    ("contents", "cause", "cure"),
    [
        (None, "no such file", "check the path"),
        (b"", "empty", "again"),
        (slice(500), "truncated", "again"),
        (b"\x89PNG\r\n\x1a\n" + bytes(50), "not an ONNX model", ".onnx"),
        (LFS_POINTER, "Git LFS pointer", "git lfs pull"),
    ],
    ids=["missing", "empty", "truncated", "image", "lfs"],
)
def test_a_bad_model_is_refused_with_cause_and_cure(verb, contents, cause, cure):
    if isinstance(contents, slice):
        contents = Path("net.onnx").read_bytes()[contents]
    if contents is not None:
        Path("bad.onnx").write_bytes(contents)
    message = refused(verb, "bad.onnx")
    assert "bad.onnx" in message
    assert cause in message
    assert cure in message


def test_a_truncated_offline_model_is_refused():
    burnish("convert", "net.onnx")
    os.truncate("net.burnish", Path("net.burnish").stat().st_size // 2)
    assert "net.burnish" in refused("run", "net.burnish")


@pytest.mark.parametrize(
    "line", ["optimize --test-data", "convert --test-data", "run --output=out --input"]
)
@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"image": noise(1, 3, 16, 16)}, ["'image'", "x"]),
        ({"x": np.full((1, 3, 16, 16), "text")}, ["data.npz"]),
        ({"x": np.full((1, 3, 16, 16), 2**24 + 1)}, ["'x'", "float32", "int64"]),
        ({"x": noise(1, 16, 16, 3)}, ["'x'", "[1,16,16,3]", "[batch,3,16,16]"]),
        ({"x": noise(3, 16, 16)}, ["'x'", "[3,16,16]", "[batch,3,16,16]"]),
    ],
    ids=["name", "strings", "type", "shape", "rank"],
)
def test_data_that_does_not_fit_is_refused(line, data, words):
    np.savez("data.npz", **data)
    message = refused(*line.split(), "data.npz", "net.onnx")
    assert [word for word in words if word not in message] == [], message


def test_missing_or_surplus_data_is_refused():
    Path("nothing").mkdir()
    np.save("x.npy", noise(2, 3))
    Path("short.bin").write_bytes(bytes(13))
    assert "no such file" in refused("optimize", "net.onnx", "--test-data=absent.npz")
    assert "no .npz or .npy" in refused("optimize", "net.onnx", "--test-data=nothing")
    assert "'b'" in refused("run", "sub.onnx", "--input=x.npy")
    assert "too many" in refused("run", "sub.onnx", "--input=x.npy,x.npy,x.npy")
    assert "twice" in refused("run", "sub.onnx", "--input=a=x.npy,a=x.npy")
    assert "13 bytes" in refused("run", "sub.onnx", "--input=short.bin,x.npy")


def test_unsupported_operators_are_listed_all_at_once(make_case):
    text = "odd (float[2] x) => (float[2] y) { t = acme.Frob(x) y = acme.Twiddle(t) }"
    make_case(text)
    listed = json.loads(burnish("inspect", "odd.onnx", "--json").stdout)["unsupported"]
    shown = burnish("inspect", "odd.onnx").stdout.partition("Unsupported")[2]
    for message in (
        refused("optimize", "odd.onnx"),
        refused("run", "odd.onnx"),
        shown,
        str(listed),
    ):
        assert "Frob" in message
        assert "Twiddle" in message


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-o net.onnx", "replace the source model"),
        ("-o link.onnx", "replace the source model"),
        ("-o weights.data", "external data"),
        ("--test-data data -o data/x.npy", "replace the test data"),
        ("-o r.json --report data/../r.json", "replace the offline model"),
        ("--report r.json --report r.json", "replace a report"),
        ("-o absent/m.burnish", "does not exist"),
        ("--report absent/r.html", "does not exist"),
        ("-o data", "a folder"),
        ("-o sub.onnx", "burnish export"),
        ("-o frozen.PB", "end the name in .burnish"),
        ("-o " + "n" * 300, "too long"),
    ],
)
def test_destinations_are_checked_before_the_work(flags, cause):
    external = {"save_as_external_data": True, "location": "weights.data", "size_threshold": 0}
    onnx.save(onnx.load("net.onnx"), "net.onnx", **external)
    Path("link.onnx").symlink_to("net.onnx")
    Path("data").mkdir()
    np.save("data/x.npy", noise(1, 3, 16, 16))
    message = refused("optimize", "net.onnx", *flags.split())
    assert cause in message
    assert "[Progress]" not in message


def test_an_export_does_not_take_an_offline_models_name():
    burnish("convert", "net.onnx")
    assert "end the name in .onnx" in refused("export", "net.onnx", "-o", "net.burnish")


@pytest.mark.parametrize("name", ["a.pb", "a.CaffeModel", "a.meta", "a.ckpt", "a.pt2"])
def test_a_result_does_not_take_another_formats_name(name):
    assert "end the name in .burnish" in refused("convert", "net.onnx", "-o", name)


def test_default_paths_replace_nothing_that_is_read():
    burnish("convert", "net.onnx")
    assert "replace the source model" in refused("convert", "net.burnish")
    np.save("y.npy", noise(1, 3, 16, 16))
    assert "replace an input" in refused("run", "net.onnx", "--input=y.npy", "--output=.")


@pytest.mark.parametrize(
    "line", ["optimize -o y.txt", "convert -o y.txt", "run --outfmt=TXT --output=."]
)
def test_no_output_replaces_the_file_of_shapes(line):
    Path("y.txt").write_text("x:float(2*3*16*16)")
    assert "replace the file of shapes" in refused(*line.split(), "net.onnx", "--tensor-info=y.txt")


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("", "optimize"),
        ("polish net.onnx", "polish"),
        ("optimise net.onnx", "command 'optimise'; did you mean 'optimize'?"),
        ("bank lst", "did you mean 'list'?"),
        ("optimize --budjet 1 net.onnx", "flag '--budjet'; did you mean '--budget'?"),
        ("optimize net.onnx --metric=top1", "Python"),
        ("optimize net.onnx --max-drop 1", "--max-error"),
        ("optimize", "no model"),
        ("optimize net.onnx sub.onnx", "sub.onnx"),
        ("optimize net.onnx --model sub.onnx", "once"),
        ("optimize net.onnx --level o7", "lossless"),
        ("optimize net.onnx --budget -1", "budget"),
        ("optimize net.onnx --max-error nan", "max_error"),
        ("optimize net.onnx --threads many", "threads"),
        ("optimize net.onnx --disable-pass fold", "fold_constants"),
        ("optimize net.onnx --report r.pdf", ".json"),
        ("run sub.onnx --input a.npy b.npy", "commas"),
        ("run --input a.npy b.npy", "commas"),
        ("run --model sub.onnx --input a.bin b.bin", "commas"),
        ("run sub.onnx --input a.npy --lop=2", "--lop"),
        ("run net.onnx --loop 0", "--loop"),
        ("run net.onnx --outfmt csv", "NPY"),
    ],
)
def test_usage_errors_give_status_2(line, hint):
    assert hint in burnish(*line.split(), status=2).stderr


def test_a_tilde_after_an_equals_sign_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    Path("home").mkdir()
    burnish("convert", "net.onnx", "--output=~/net", "--keep_packed")
    assert Path("home/net.burnish").is_file()


def test_run_takes_the_folder_of_samples_that_a_job_took(net):
    Path("samples").mkdir()
    for batch in (2, 3):
        np.savez(f"samples/{batch}.npz", **net.sample(batch=batch))
    result = burnish("run", "net.onnx", "--test-data=samples", "--no-progress")
    assert "samples/2.npz" in result.stderr
    assert "y: float32[2,8,14,14]" in result.stdout


@pytest.mark.parametrize(
    ("verb", "bank"),
    [("convert net.onnx", "typo"), ("convert net.onnx", "sub.onnx"), ("bank list", "typo")],
)
def test_a_named_bank_that_is_not_there_draws_a_warning(verb, bank):
    assert f"no bank at '{bank}'" in burnish(*verb.split(), "--bank", bank).stderr
    assert "no bank at" not in burnish(*verb.split()).stderr


def test_version_and_help():
    assert burnish("help", "run").stdout == burnish("run", "--help").stdout
    assert re.fullmatch(r"burnish \d+\.\d+\.\d+\n", burnish("--version").stdout)
    assert "--budget" in burnish("optimize", "--help").stdout


def test_ctrl_c_leaves_the_old_output_alone():
    Path("net.burnish").write_text("an earlier result")
    before = files()
    with started("burnish", "optimize", "net.onnx", "--report=r.json") as process:
        read_until(process, "baseline")
        assert finish(process, signal.SIGINT)[0] == 130
    assert {path: data for path, data in files().items() if len(path.parts) == 1} == before


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_bar_and_colour(no_color):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    command = ["burnish", "optimize", "net.onnx", "--budget=0"]
    shown = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        while b"Wrote" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert process.returncode == 0
    assert b"#] 100%" in shown
    assert bool(re.search(rb"\x1b\[\d+m", shown)) == (not no_color)

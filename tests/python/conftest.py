"""Small generated models, ONNX Runtime as the oracle, the command, a server and a browser."""

import fcntl
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
import pytest

import burnish
from servers import HeldEngine, Server

# A shell starts background jobs with SIGINT ignored, which would hang the tests of Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)

# A small model's search ends long before this budget does, so on any machine it gets as far.
AMPLE = 600

CONVNET = """
convnet (float[batch,3,16,16] image) => (float[batch,10] logits) {
    stem = Conv <pads=[1,1,1,1]> (image, w_stem)
    normal = BatchNormalization (stem, scale, bias, mean, variance)
    active = Relu (normal)
    depthwise = Conv <group=8, pads=[1,1,1,1]> (active, w_depthwise)
    mixed = Conv (depthwise, w_mix)
    block = Add (mixed, active)
    pooled = GlobalAveragePool (block)
    flat = Flatten (pooled)
    logits = Gemm (flat, w_head)
}"""

ENCODER = """
encoder (int64[batch,length] input_ids, int64[batch,length] attention_mask)
    => (float[batch,length,16] states, float[batch,16] pooled)
    <int64[1] second = {1}, float one = {1}, float minus = {-10000}, float scale = {0.25}> {
    embedded = Gather (table, input_ids)
    q = MatMul (embedded, w_q)
    k = MatMul (embedded, w_k)
    kt = Transpose <perm=[0,2,1]> (k)
    raw = MatMul (q, kt)
    scaled = Mul (raw, scale)
    kept = Cast <to=1> (attention_mask)
    dropped = Sub (one, kept)
    penalty = Mul (dropped, minus)
    mask = Unsqueeze (penalty, second)
    scores = Add (scaled, mask)
    attention = Softmax (scores)
    attended = MatMul (attention, embedded)
    summed = Add (attended, embedded)
    states = LayerNormalization (summed, gain)
    pooled = ReduceMean <axes=[1], keepdims=0> (states)
}"""


def parse_model(graph, **weights):
    """A model from a graph in ONNX's text form, with seeded weights of the given shapes."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]>{graph}')
    random = np.random.default_rng(0)
    for name, shape in weights.items():
        # Vectors are positive, since one may be a variance.
        values = (
            random.uniform(0.5, 1.5, shape) if len(shape) == 1 else random.normal(0, 0.3, shape)
        )
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype("f4"), name))
    return model


@dataclass
class Case:
    """An ONNX file, and the means to feed it and to judge answers."""

    path: Path

    def sample(self, seed=0, **sizes):
        """Inputs by name. Open sizes are 2 unless given; masks are 1, other integers 0 or 1."""
        random = np.random.default_rng(seed)
        sample = {}
        for value in onnx.load(self.path).graph.input:
            tensor = value.type.tensor_type
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            shape = [dim.dim_value or sizes.get(dim.dim_param, 2) for dim in tensor.shape.dim]
            if dtype.kind == "f":
                sample[value.name] = random.normal(size=shape).astype(dtype)
            elif "mask" in value.name:
                sample[value.name] = np.ones(shape, dtype)
            else:
                sample[value.name] = random.integers(0, 2, shape).astype(dtype)
        return sample

    def oracle(self):
        """ONNX Runtime, with its own optimizations off."""
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(self.path, options)

    def expected(self, sample):
        """The oracle's outputs by name."""
        session = self.oracle()
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, session.run(None, sample), strict=True))

    def check(self, outputs, sample):
        """Asserts that `outputs`, by name, are the model's answers to `sample`."""
        expected = self.expected(sample)
        assert list(outputs) == list(expected)
        for name, want in expected.items():
            got = outputs[name]
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            assert np.linalg.norm(got - want.astype("f8")) <= 1e-4 * np.linalg.norm(want)


@contextmanager
def cores_taken():
    """Stands in for another tuner, so that a job stays at its start for as long as a test needs."""
    folder = Path(os.environ["BURNISH_LOCK_DIR"])
    folder.mkdir(exist_ok=True)
    with (folder / f"core-{min(os.sched_getaffinity(0))}.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def started(*line):
    """A command that waits for its standard error to be read, so that it cannot outrun a signal.

    The pipe holds one write: the command gets at most one line beyond the last that was read.
    """
    ours, theirs = os.pipe2(os.O_DIRECT | os.O_CLOEXEC)
    fcntl.fcntl(theirs, fcntl.F_SETPIPE_SZ, 1)
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        process.stderr = os.fdopen(ours)
        try:
            yield process
        finally:
            process.kill()


def read_until(process, words):
    """The next line of its standard error that has `words`."""
    line = next((line for line in process.stderr if words in line), None)
    assert line, f"the job ended without saying {words!r}"
    return line


def finish(process, how=None):
    """Sends any signal, and gives the status and the rest of standard error."""
    if how:
        process.send_signal(how)
    rest = process.stderr.read()
    return process.wait(), rest


@pytest.fixture(autouse=True)
def bank(tmp_path_factory, monkeypatch):
    """An empty bank and core locks for each test, so that none meets the user's or another's."""
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("TUNE_BANK_PATH", str(folder / "bank"))
    monkeypatch.setenv("BURNISH_LOCK_DIR", str(folder / "locks"))
    return folder / "bank"


@pytest.fixture
def corpus():
    if not os.environ.get("BURNISH_CORPUS"):
        pytest.skip("BURNISH_CORPUS does not name a folder of real models")
    return Path(os.environ["BURNISH_CORPUS"])


@pytest.fixture
def make_case(tmp_path):
    """Takes parse_model's arguments, and saves the model under its graph's name."""

    def make(graph, **weights):
        model = parse_model(graph, **weights)
        path = tmp_path / f"{model.graph.name}.onnx"
        onnx.save(model, path)
        return Case(path)

    return make


@pytest.fixture
def convnet(make_case):
    norm = dict.fromkeys(["scale", "bias", "mean", "variance"], (8,))
    return make_case(
        CONVNET,
        w_stem=(8, 3, 3, 3),
        w_depthwise=(8, 1, 3, 3),
        w_mix=(8, 8, 1, 1),
        w_head=(8, 10),
        **norm,
    )


@pytest.fixture
def encoder(make_case):
    return make_case(ENCODER, table=(50, 16), w_q=(16, 16), w_k=(16, 16), gain=(16,))


@pytest.fixture(scope="session")
def command():
    """BURNISH_COMMAND, the `burnish` built with the package under test, or the installed one."""
    if "BURNISH_COMMAND" in os.environ:
        return Path(os.environ["BURNISH_COMMAND"])
    built = Path(burnish.__file__).parents[2] / "bin" / "burnish"
    path = built if built.is_file() else shutil.which("burnish")
    assert path, "the burnish command is not built"
    return Path(path)


@pytest.fixture
def root(tmp_path):
    """The folder that `service` may read and write in."""
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def held(command, tmp_path):
    return HeldEngine(command, tmp_path / "held")


@pytest.fixture
def service(command, tmp_path, root, held):
    """A server whose home is tmp_path/home. Its second engine version is "held"."""
    flags = ["--home", tmp_path / "home", "--root", root, "--engine", f"held={held.path}"]
    with Server(command, *flags) as server:
        yield server


# For a module only: while Playwright is open, no other event loop can run in this thread.
@pytest.fixture(scope="module")
def browser():
    # Imported here, since environments without Playwright use this file too.
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium")
    if not path:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        # No name resolves, so the browser's own services reach nothing.
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=path, args=flags)

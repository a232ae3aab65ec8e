"""The same models on other CPUs, under QEMU. `./dev test --arm64` builds what they need."""

import json
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

# The first has no dot product, the second no bf16, and the third has both.
ARM_CORES = ["cortex-a53", "cortex-a76", "max"]
CORPUS_MODELS = [
    "onnx/mnist-cntk",
    "onnx/micro-kws-qdq",
    "onnx/squeezenet-fp16",
    "onnx/silero-vad-v6",
    "onnx/ultraface-rfb-320",
    "caffe/mtcnn-pnet",
    "tf-savedmodel/cifar-cnn-tf1",
]
BLOCKS = """blocks (float[1,16,12,12] x) => (float[1,40] y) {
    a = Conv <pads=[1,1,1,1]> (x, w1)
    b = Relu (a)
    c = Conv <group=48, pads=[1,1,1,1]> (b, w2)
    d = Conv (c, w3)
    e = Flatten (d)
    y = MatMul (e, w4)
}"""


class Machine:
    def __init__(self, *command, **variables):
        self.command, self.variables = command, variables

    def __call__(self, *arguments):
        result = subprocess.run(
            [*self.command, *map(str, arguments)],
            env=os.environ | self.variables,
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        return result.stderr

    def run(self, model, inputs, *flags):
        """The outputs, by the names of their files."""
        shutil.rmtree("outputs", ignore_errors=True)
        self("run", model, "--input", inputs, "--output", "outputs", *flags)
        return {path.stem: np.load(path) for path in Path("outputs").iterdir()}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def arm_build():
    if not os.environ.get("BURNISH_ARM64_BUILD"):
        pytest.skip("BURNISH_ARM64_BUILD does not name a build for Arm64")
    return Path(os.environ["BURNISH_ARM64_BUILD"])


@pytest.fixture
def arm(arm_build):
    return lambda core: Machine("qemu-aarch64", "-cpu", core, arm_build / "bin/burnish")


@pytest.fixture
def blocks(make_case):
    case = make_case(BLOCKS, w1=(48, 16, 3, 3), w2=(48, 1, 3, 3), w3=(32, 48, 1, 1), w4=(4608, 40))
    np.savez("x.npz", **case.sample())
    return case


def test_the_x86_build_runs_without_avx(command, blocks):
    if platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"):
        pytest.skip("there is no qemu-x86_64, or this is no x86 build")
    # Nor has this CPU anything later than SSE3.
    old = Machine("qemu-x86_64", "-cpu", "qemu64", command)
    old("optimize", blocks.path, "--budget=0", "--report=report.json")
    assert json.loads(Path("report.json").read_text())["hardware_context"]["isa"] == "baseline"
    blocks.check(old.run("blocks.burnish", "x.npz"), blocks.sample())


def test_a_model_tuned_on_one_cpu_gives_the_same_answers_on_the_others(command, arm, blocks):
    machines = [Machine(command, BURNISH_ISA=isa) for isa in ("avx2", "baseline")]
    machines.append(arm("cortex-a76"))
    for tuner in machines:
        tuner("optimize", blocks.path, "--budget=2")
        for runner in machines:
            blocks.check(runner.run("blocks.burnish", "x.npz"), blocks.sample())


@pytest.mark.parametrize("level", ["fp16", "int8"])
def test_lower_precision_gives_the_desktops_answers_on_every_core(command, arm, blocks, level):
    desktop = Machine(command)
    desktop("convert", blocks.path, "--device=edge", "--level", level, "--calib-data=x.npz")
    exact, here = blocks.expected(blocks.sample())["y"], desktop.run("blocks.burnish", "x.npz")["y"]
    loss = np.linalg.norm(here - exact)
    assert loss > 1e-4 * np.linalg.norm(exact)
    for core in ARM_CORES:
        assert np.linalg.norm(arm(core).run("blocks.burnish", "x.npz")["y"] - here) < 0.1 * loss


def test_a_bank_from_the_device_gives_the_desktop_the_devices_own_choices(command, arm, blocks):
    desktop, device = Machine(command), arm("cortex-a76")
    assert "the defaults" in desktop("optimize", blocks.path, "--device=edge", "-o", "sent.burnish")
    for stage in (1, 2):
        device("tune", "sent.burnish", "--job_type", stage, "--budget=6", "--bank=brought")
    flags = [blocks.path, "--device=edge", "--bank=brought"]
    device("convert", *flags, "-o", "there.burnish")
    assert "from the bank of arm-65-3339" in desktop("convert", *flags, "-o", "here.burnish")
    assert Path("here.burnish").read_bytes() == Path("there.burnish").read_bytes()
    assert "keeps the tuning" in desktop(
        "optimize", "there.burnish", "--device=edge", "-o", "again"
    )
    assert "another CPU" not in device("run", "here.burnish")
    blocks.check(device.run("here.burnish", "x.npz"), blocks.sample())


@pytest.mark.parametrize("core", ARM_CORES[:2])
@pytest.mark.parametrize("name", CORPUS_MODELS)
def test_real_models_give_their_answers(arm, corpus, name, core):
    folder = corpus / name
    case = json.loads((folder / "case.json").read_text())
    weights = ["--weights", folder / case["weights"]] if case.get("weights") else []
    outputs = arm(core).run(folder / case["model"], folder / "inputs.npz", *weights)
    with np.load(folder / "expected.npz") as expected:
        for key, want in expected.items():
            error = np.linalg.norm(outputs[re.sub(r"[^\w.-]", "_", key)] - want.astype("f8"))
            assert error <= case.get("tolerance", 1e-4) * np.linalg.norm(want.astype("f8"))


def test_the_runtime_is_small_and_needs_only_the_c_and_cpp_runtimes(arm_build):
    def binutils(tool, *arguments):
        return subprocess.check_output([f"aarch64-linux-gnu-{tool}", *arguments], text=True)

    binutils("strip", arm_build / "lib/libburnish_runtime.so", "-o", "stripped.so")
    assert Path("stripped.so").stat().st_size <= 5_000_000
    needed = set(re.findall(r"NEEDED\s+([^.]+)", binutils("objdump", "-p", "stripped.so")))
    assert "libc" in needed and needed <= {
        "libc",
        "libm",
        "libstdc++",
        "libgcc_s",
        "ld-linux-aarch64",
    }
    # The kernels are compiled as if these were there, and a Raspberry Pi 4 lacks them.
    assert not re.search(r"\t(aes|sha\d|pmull)", binutils("objdump", "-d", "stripped.so"))

"""The same models on other CPUs, under QEMU.

`./dev test` cross-builds the runtime alone, and leaves out what is marked `arm_command`.
`./dev test --arm64` runs them all.
"""

import json
import math
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import burnish
from conftest import AMPLE

# The first has no dot product, the second no bf16, and the third has both.
ARM_CORES = ["cortex-a53", "cortex-a76", "max"]
DESKTOP_ISAS = ["avx2", "baseline"]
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


class Application(Machine):
    """The runtime library inside tests/deployed/run_offline.cpp, which describes its files."""

    def run(self, model, inputs):
        """The outputs, by name."""
        with np.load(inputs) as arrays, Path("inputs.bin").open("wb") as file:
            for name, array in arrays.items():
                sizes = " ".join(map(str, array.shape))
                file.write(f"{name}\n{array.dtype} {sizes}\n".encode() + array.tobytes())
        self(model, "inputs.bin", "outputs.bin")
        outputs = {}
        with Path("outputs.bin").open("rb") as file:
            while name := file.readline().decode().removesuffix("\n"):
                dtype, *sizes = file.readline().decode().split()
                shape = [int(size) for size in sizes]
                data = file.read(math.prod(shape) * np.dtype(dtype).itemsize)
                outputs[name] = np.frombuffer(data, dtype).reshape(shape)
        return outputs


class RealModel:
    def __init__(self, folder):
        self.folder = folder
        self.case = json.loads((self.folder / "case.json").read_text())
        self.path, self.inputs = self.folder / self.case["model"], self.folder / "inputs.npz"
        weights = self.case.get("weights")
        self.flags = ["--weights", self.folder / weights] if weights else []

    def check(self, outputs, key=str):
        tolerance = self.case.get("tolerance", 1e-4)
        with np.load(self.folder / "expected.npz") as expected:
            for name, want in expected.items():
                assert relative_error(outputs[key(name)], want) <= tolerance, name


def relative_error(got, want):
    assert got.shape == want.shape
    return np.linalg.norm(got - want.astype("f8")) / np.linalg.norm(want.astype("f8"))


def tune(machine, source):
    """Into blocks.burnish. The bank has its answers whoever won, as a job's result may not."""
    machine("tune", source, "--job_type=2", "--budget", AMPLE, "-o", "raced.burnish")
    machine("convert", source, "-o", "blocks.burnish")
    assert burnish.inspect("blocks.burnish").to_dict()["tuned_for"]


def file_name(output):
    """Under which `burnish run` writes an output."""
    return re.sub(r"[^\w.-]", "_", output)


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
def deployed(arm_build):
    return lambda core: Application("qemu-aarch64", "-cpu", core, arm_build / "bin/run_offline")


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


@pytest.mark.parametrize("isa", DESKTOP_ISAS)
def test_a_model_tuned_on_a_desktop_gives_the_same_answers_elsewhere(
    command, deployed, blocks, isa
):
    tune(Machine(command, BURNISH_ISA=isa), blocks.path)
    desktops = [Machine(command, BURNISH_ISA=other) for other in DESKTOP_ISAS]
    for runner in [*desktops, *map(deployed, ARM_CORES)]:
        blocks.check(runner.run("blocks.burnish", "x.npz"), blocks.sample())


@pytest.mark.arm_command
def test_a_model_tuned_on_a_device_gives_the_same_answers_on_a_desktop(command, arm, blocks):
    tune(arm("cortex-a76"), blocks.path)
    for isa in DESKTOP_ISAS:
        outputs = Machine(command, BURNISH_ISA=isa).run("blocks.burnish", "x.npz")
        blocks.check(outputs, blocks.sample())


@pytest.mark.parametrize("level", ["fp16", "int8"])
def test_lower_precision_gives_the_desktops_answers_on_every_core(command, deployed, blocks, level):
    desktop = Machine(command)
    desktop("convert", blocks.path, "--device=edge", "--level", level, "--calib-data=x.npz")
    exact, here = blocks.expected(blocks.sample())["y"], desktop.run("blocks.burnish", "x.npz")["y"]
    loss = np.linalg.norm(here - exact)
    assert loss > 1e-4 * np.linalg.norm(exact)
    for core in ARM_CORES:
        there = deployed(core).run("blocks.burnish", "x.npz")["y"]
        assert np.linalg.norm(there - here) < 0.1 * loss


@pytest.mark.parametrize("name", CORPUS_MODELS)
def test_real_models_sent_from_the_desktop_give_their_answers(command, deployed, corpus, name):
    real = RealModel(corpus / name)
    flags = [*real.flags, "--device=edge", "--test-data", real.inputs]
    Machine(command)("convert", real.path, *flags, "-o", "sent.burnish")
    for core in ARM_CORES[:2]:
        real.check(deployed(core).run("sent.burnish", real.inputs))


@pytest.mark.parametrize(("level", "budget"), [("fp16", 0.01), ("int8", 0.05)])
def test_a_real_model_keeps_to_its_error_budget_there(command, deployed, corpus, level, budget):
    real = RealModel(corpus / "onnx/ultraface-rfb-320")
    flags = ["--device=edge", "--level", level, "--max-error", budget, "--calib-data", real.inputs]
    Machine(command)("convert", real.path, *flags, "-o", "sent.burnish")
    with np.load(real.folder / "expected.npz") as expected:
        for core in ARM_CORES[:2]:
            outputs = deployed(core).run("sent.burnish", real.inputs)
            worst = max(relative_error(outputs[name], want) for name, want in expected.items())
            assert 1e-5 < worst <= budget


@pytest.mark.arm_command
def test_a_bank_from_the_device_gives_the_desktop_the_devices_own_choices(command, arm, blocks):
    desktop, device = Machine(command), arm("cortex-a76")
    assert "the defaults" in desktop("optimize", blocks.path, "--device=edge", "-o", "sent.burnish")
    flags = [blocks.path, "--device=edge", "--bank=brought"]
    # What a budget reaches depends on the machine's speed.
    for budget in (6, 60, 600):
        for stage in (1, 2):
            device(
                "tune", "sent.burnish", "--job_type", stage, "--budget", budget, "--bank=brought"
            )
        if "the defaults" not in desktop("convert", *flags, "-o", "here.burnish"):
            break
    device("convert", *flags, "-o", "there.burnish")
    assert "from the bank of arm-65-3339" in desktop("convert", *flags, "-o", "here.burnish")
    assert Path("here.burnish").read_bytes() == Path("there.burnish").read_bytes()
    assert "keeps the tuning" in desktop(
        "optimize", "there.burnish", "--device=edge", "-o", "again"
    )
    assert "another CPU" not in device("run", "here.burnish")
    blocks.check(device.run("here.burnish", "x.npz"), blocks.sample())


@pytest.mark.arm_command
@pytest.mark.parametrize("core", ARM_CORES[:2])
@pytest.mark.parametrize("name", CORPUS_MODELS)
def test_real_models_imported_there_give_their_answers(arm, corpus, name, core):
    real = RealModel(corpus / name)
    real.check(arm(core).run(real.path, real.inputs, *real.flags), file_name)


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

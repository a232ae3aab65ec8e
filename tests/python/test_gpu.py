"""The device `gpu`, as a user meets it.

ONNX Runtime's CPU provider stands in for the card, unless BURNISH_TEST_CARD is set, as
`./dev test --gpu` does. Since ONNX Runtime is under test, onnx's own evaluator is the oracle.
"""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator

import burnish
from servers import Server

ON_CARD = bool(os.environ.get("BURNISH_TEST_CARD"))
STAND_IN = "BURNISH_GPU_STAND_IN"

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# It passes for a card, or for a driver without one, as far as Burnish's own calls go.
DRIVER = """
#include <stdlib.h>
#include <string.h>
int cuInit(unsigned flags) { return getenv("NO_CARD") ? 100 : 0; }
int cuGetErrorString(int status, const char** text) { *text = "no device is detected"; return 0; }
int cuDeviceGet(int* device, int ordinal) { return *device = 0; }
int cuDeviceGetName(char* name, int size, int device) { strcpy(name, "Tesla T4"); return 0; }
int cuDeviceGetAttribute(int* value, int which, int device) { *value = 7; return 0; }
"""


@pytest.fixture(autouse=True)
def card(monkeypatch, tmp_path, convnet):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")
    if ON_CARD:
        return
    monkeypatch.setenv(STAND_IN, "a")
    try:
        convert(convnet)
    except burnish.UnsupportedError as error:
        if "built without" not in str(error):
            raise
        pytest.skip(str(error))


@pytest.fixture
def cli(command):
    def run(*arguments, status=0, **variables):
        result = subprocess.run(
            [command, *map(str, arguments)],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=1800,
            check=False,
        )
        assert result.returncode == status, result.stderr
        return result.stdout + result.stderr

    return run


def convert(case, level="lossless", **options):
    return burnish.convert(case.path, level, "gpu", progress=False, **options)


def optimize(case, level="lossless", **options):
    options = {"budget": 600, "threads": 1, "progress": False} | options
    model, _, report = burnish.optimize(case.path, level, "gpu", **options)
    report = report.to_dict()
    return model, report, {step["name"]: step for step in report["optimizations"]}


def error_of(case, outputs, sample):
    expected = ReferenceEvaluator(str(case.path)).run(None, sample)
    pairs = list(zip(outputs.values(), expected, strict=True))
    assert all((got.dtype, got.shape) == (want.dtype, want.shape) for got, want in pairs)
    return max(np.linalg.norm(got - want) / np.linalg.norm(want) for got, want in pairs)


def was_raced(step):
    return step["post_run"] != "na"


def has_tensorrt(steps):
    return "cannot be loaded" not in steps["tensorrt"]["why"]


def exported(model, cli):
    """The graph, and each tensor's element type."""
    model.save("lowered.burnish")
    cli("export", "lowered.burnish", "-o", "lowered.onnx")
    graph = onnx.shape_inference.infer_shapes(onnx.load("lowered.onnx"), strict_mode=True).graph
    values = [*graph.input, *graph.value_info, *graph.output]
    types = {value.name: value.type.tensor_type.elem_type for value in values}
    return graph, types | {tensor.name: tensor.data_type for tensor in graph.initializer}


def test_optimize_races_the_options_once_and_the_result_runs_at_any_shape(convnet, cli):
    model, report, steps = optimize(convnet, test_data=[convnet.sample()])
    raced = ["heuristic_search", "channels_last", "cuda_graph"]
    raced += ["tensorrt"] if has_tensorrt(steps) else []
    assert [name for name in raced if not was_raced(steps[name])] == []
    assert not {"tf32", "tensorrt_float16", "tensorrt_largest", "tune_operators"} & set(steps)
    assert was_raced(steps["fold_batch_norm"])
    hardware = report["hardware_context"]
    assert hardware["device_type"] == "gpu" and "ONNX Runtime" in hardware["gpu_runtime"]
    assert ("no GPU is used" in report["diagnosis"]["message"]) != ON_CARD
    assert ("to the CPU" in report["diagnosis"]["message"]) != ON_CARD

    model.save("net.burnish")
    assert burnish.inspect("net.burnish").to_dict()["tuned_for"] == hardware["microarchitecture"]
    loaded = burnish.load("net.burnish")
    for seed, batch in enumerate([2, 2, 3, 2]):
        sample = convnet.sample(seed, batch=batch)
        assert error_of(convnet, loaded.run(sample), sample) < 1e-4

    assert hardware["microarchitecture"] in cli("bank", "list")
    _, _, again = optimize(convnet, test_data=[convnet.sample()], budget=0)
    # A winner is not listed again.
    assert {again[name]["why"] for name in raced if name in again} <= {"the bank has raced it"}
    assert "read_bank" in again or set(raced) <= set(again)


def test_a_range_of_shapes_suits_tensorrt_but_no_cuda_graph(encoder):
    info = "input_ids:int64(1*4,2*12)\nattention_mask:int64(1*4,2*12)"
    model, report, steps = optimize(encoder, tensor_info=info)
    for name in ("tensorrt", "tensorrt_largest"):
        assert was_raced(steps[name]) or not has_tensorrt(steps)
    assert "one set of shapes" in steps["cuda_graph"]["why"]
    assert "channels_last" not in steps and report["diagnosis"]["shape_variation"] == "dynamic"
    for length in (4, 7, 20):
        sample = encoder.sample(length=length)
        assert error_of(encoder, model.run(sample), sample) < 1e-4


@pytest.mark.skipif(ON_CARD, reason="the variable counts only if it is set from the start")
def test_lossless_tensorrt_waits_for_tf32_to_be_turned_off(convnet, monkeypatch):
    monkeypatch.delenv("NVIDIA_TF32_OVERRIDE")
    _, _, steps = optimize(convnet, budget=0)
    assert "set NVIDIA_TF32_OVERRIDE=0" in steps["tensorrt"]["why"]
    _, _, steps = optimize(convnet, "fp16", budget=0)
    assert {steps[name]["why"] for name in ("tf32", "tensorrt")} == {"the budget leaves no time"}


def test_fp16_computes_from_layer_to_layer_in_float16(convnet, encoder, cli):
    half, single = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT
    for case, operators in (
        (convnet, {"Conv": half, "Relu": half, "Gemm": half}),
        (encoder, {"Softmax": single, "LayerNormalization": single}),
    ):
        model = convert(case, "fp16", test_data=[case.sample(seed) for seed in range(3)])
        sample = case.sample(9)
        assert 1e-6 < error_of(case, model.run(sample), sample) < 2e-2
        graph, types = exported(model, cli)
        found = {(node.op_type, types[node.input[0]]) for node in graph.node}
        assert {pair for pair in found if pair[0] in operators} == set(operators.items())
        if case is convnet:
            assert Counter(node.op_type for node in graph.node)["Cast"] == 2


def test_a_layer_that_float16_spoils_stays_float32(make_case, cli):
    case = make_case(
        """net (int64[4] ids) => (float[4,16] y) {
            embedded = Gather (table, ids)
            sound = MatMul (embedded, first)
            fragile = MatMul (sound, second)
            mean = ReduceMean <axes=[1]> (fragile)
            y = Sub (fragile, mean)
        }""",
        table=(64, 16),
        first=(16, 16),
        second=(16, 16),
    )
    # Only the differences between these weights reach the output, and float16 loses them.
    proto = onnx.load(case.path)
    second = proto.graph.initializer[2]
    second.CopyFrom(
        onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(second) + 300, "second")
    )
    onnx.save(proto, case.path)

    model = convert(case, "fp16", test_data=[case.sample()])
    sample = case.sample(1)
    assert error_of(case, model.run(sample), sample) < 2e-2
    _, types = exported(model, cli)
    half, single = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT
    assert [types[name] for name in ("table", "first", "second")] == [half, half, single]


def test_int8_has_the_symmetric_fixed_ranges_that_tensorrt_needs(convnet, cli):
    _, _, steps = optimize(convnet, "int8", budget=0)
    assert steps["lower_to_int8"]["why"] == "it needs calibration data"
    if not has_tensorrt(steps):
        pytest.skip("TensorRT is not installed")
    model = convert(convnet, "int8", calib_data=[convnet.sample(seed) for seed in range(12)])
    sample = convnet.sample(99)
    assert 1e-4 < error_of(convnet, model.run(sample), sample) < 1e-1
    graph, types = exported(model, cli)
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    quantizers = [node for node in graph.node if node.op_type == "QuantizeLinear"]
    assert len(quantizers) >= 3
    for node in quantizers:
        assert (types[node.output[0]], constants[node.input[2]]) == (onnx.TensorProto.INT8, 0)


def test_int8_layers_may_have_a_batch_of_rows_and_a_bias(make_case, cli):
    # ONNX Runtime wraps these in reshapes and quantizers of its own.
    case = make_case(
        """net (float[2,9,64] x) => (float[2,9,64] y) {
            a = MatMul (x, first)
            b = Add (a, bias)
            y = MatMul (b, second)
        }""",
        first=(64, 64),
        bias=(64,),
        second=(64, 64),
    )
    if not has_tensorrt(optimize(case, budget=0)[2]):
        pytest.skip("TensorRT is not installed")
    model = convert(case, "int8", calib_data=[case.sample(seed) for seed in range(8)])
    graph, _ = exported(model, cli)
    assert Counter(node.op_type for node in graph.node)["QuantizeLinear"] == 2


@pytest.mark.skipif(ON_CARD, reason="it needs two types of card")
def test_pruning_other_machines_keeps_this_card(convnet, cli, monkeypatch):
    for name in ("b", "a"):
        monkeypatch.setenv(STAND_IN, name)
        optimize(convnet)
    assert "gpu-stand-in-b" in cli("bank", "list")
    cli("bank", "prune", "--other-machines")
    shelves = cli("bank", "list").splitlines()[1:]
    assert shelves and all("stand-in-a" in line and "this machine" in line for line in shelves)


def test_the_commands_keep_a_model_on_the_gpu(convnet, cli):
    sample = convnet.sample()
    np.save("image.npy", sample["image"])
    cli("convert", convnet.path, "--device=gpu", "-o", "gpu.burnish")
    assert "on the GPU" in cli("run", "gpu.burnish", "--input=image.npy", "--output=out")
    assert error_of(convnet, {"logits": np.load("out/logits.npy")}, sample) < 1e-4

    text = cli("profile", "gpu.burnish", "--json=p.json", "--html=p.html", "--trace=t.json")
    assert "ExecutionProvider" in text and "nan" not in text
    profile = json.loads(Path("p.json").read_text())
    assert "Gemm" in {total["name"] for total in profile["operator_types"]}
    assert 0 < profile["kernel_ms"] < profile["profiled_ms"] and profile["machine"]["gpu"]

    assert "is for a GPU" in cli("convert", "gpu.burnish", "-o", "cpu.burnish")
    assert "on the GPU" not in cli("run", "cpu.burnish")
    assert "on the GPU" in cli("run", "cpu.burnish", "--device=gpu")
    # These need no card.
    for command in ("run", "profile"):
        text = cli(command, "gpu.burnish", "--device=cpu", **{STAND_IN: ""})
        assert "is for a GPU" in text and "on the GPU" not in text
        assert "ExecutionProvider" not in text
    assert "use 'burnish optimize'" in cli(
        "tune", f"--model={convnet.path}", "--job_type=1", "--device=gpu", status=1
    )


@pytest.mark.skipif(ON_CARD, reason="it needs the ONNX Runtime that has no CUDA provider")
def test_whatever_is_missing_is_named_at_once(convnet, cli, tmp_path):
    convert(convnet).save("gpu.burnish")
    subprocess.run(
        ["cc", "-shared", "-xc", "-", "-olibcuda.so.1"], input=DRIVER.encode(), check=True
    )
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/libcuda.so.1").touch()
    driver = {STAND_IN: "", "LD_LIBRARY_PATH": str(tmp_path)}
    for variables, words in (
        (driver | {"LD_LIBRARY_PATH": str(tmp_path / "broken")}, "driver is not installed"),
        (driver | {"NO_CARD": "1"}, "no device is detected"),
        (driver | {"BURNISH_ONNXRUNTIME": "/absent.so"}, "ONNX Runtime cannot be loaded"),
        (driver | {"BURNISH_ONNXRUNTIME": "libm.so.6"}, "is not ONNX Runtime"),
        (driver, "uninstall the package onnxruntime"),
    ):
        # The file is not even looked for.
        assert words in cli("optimize", "absent.onnx", "--device=gpu", status=1, **variables)
        assert words in cli("run", "gpu.burnish", status=1, **variables)
        assert "gpu-" not in cli("worker", "--resources", **variables)


def test_the_command_of_a_repaired_wheel_finds_its_neighbour(convnet, command, tmp_path):
    packages = tmp_path / "site-packages"
    (packages / "burnish.scripts").mkdir(parents=True)
    (packages / "onnxruntime").symlink_to(Path(onnxruntime.__file__).parent)
    moved = shutil.copy(command, packages / "burnish.scripts")
    # As from auditwheel's script, which keeps its own name.
    line = ["burnish", "convert", convnet.path, "--device=gpu"]
    elsewhere = dict.fromkeys(["VIRTUAL_ENV", "CONDA_PREFIX"], "/absent")
    subprocess.run(line, executable=moved, env=os.environ | elsewhere, check=True)


def test_the_runtime_library_refuses_a_gpu_model(convnet, command):
    library = command.parents[1] / "lib/libburnish_runtime.so"
    if not library.is_file():
        pytest.skip("the runtime library is not built")
    convert(convnet).save("gpu.burnish")
    runtime = ctypes.CDLL(library)
    runtime.burnish_last_error.restype = ctypes.c_char_p
    assert runtime.burnish_model_load(b"gpu.burnish", 0, ctypes.byref(ctypes.c_void_p())) != 0
    assert b"link libburnish instead" in runtime.burnish_last_error()


def test_the_service_offers_the_card_as_an_instance_type(command, convnet, cli, tmp_path):
    with Server(command, "--home", tmp_path / "home") as service:
        offered = service.get("capabilities")["instance_types"]
        types = {each["device"]: each["name"] for each in offered}
        resources = {f"burnish:{types[device]}": 1 for device in ("cpu", "gpu")}
        assert json.loads(cli("worker", "--resources")) == resources
        service.add_model(convnet.path)
        service.create(device_type="gpu", instance_type=types["cpu"]).expect(400, "does not suit")

        for settings, device in (
            ({}, "cpu"),
            ({"device_type": "GPU"}, "gpu"),
            ({"instance_type": types["gpu"]}, "gpu"),
        ):
            task = service.complete(**settings)
            hardware = task["report"]["hardware_context"]
            assert task["instance_type"] == hardware["microarchitecture"] == types[device]

        # Of the two settings, the one that is edited decides.
        failing = service.start_task(outputs=["absent"])
        for edit, device in (
            ({"device_type": "gpu"}, "gpu"),
            ({"instance_type": types["cpu"]}, "cpu"),
        ):
            service.wait(failing, ["failed"])
            again = service.post(f"tasks/{failing}/restart", edit).expect(200)
            assert again["instance_type"] == types[device]

        service.deploy(task)
        sample = convnet.sample()
        assert error_of(convnet, service.outputs("net", sample), sample) < 1e-4
        if ON_CARD:
            return
        service.stop()
        service.env[STAND_IN] = "b"
        service.start()
        assert service.get("services")["services"][0]["status"] == "failed"
        offer = service.post("services", {"name": "net", "task": task["id"]}).expect(409)
        assert offer["reoptimize"]["instance_type"] == "gpu-stand-in-b-sm80"

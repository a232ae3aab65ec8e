"""Modules, TorchScript and ExportedPrograms, as objects and as files."""

import json
import os
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
import transformers
from checks import (
    assert_same,
    assert_same_detections,
    calibrate,
    convert,
    module,
    optimize,
    picture,
)
from torch import nn

import burnish

Pair = namedtuple("Pair", "low high")


class Convnet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU())
        self.head = nn.Linear(8, 5)
        self.eval()

    def forward(self, image):
        return self.head(self.stem(image).mean((2, 3)))


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)

    def forward(
        self, batch: list[dict[str, torch.Tensor]], pair: tuple[torch.Tensor, torch.Tensor]
    ):
        y = self.layer(batch[0]["image"]) * pair[0] - pair[1]
        return {"sum": y + batch[1]["image"], "half": y / 2}


def nested_inputs():
    return [{"image": torch.randn(2, 4)} for _ in "ab"], (torch.randn(4), torch.randn(2, 1))


def traced(net, *inputs):
    return torch.jit.trace(net, inputs)


def scripted(net, *_):
    return torch.jit.script(net)


def exported(net, *inputs):
    return torch.export.export(net, inputs)


FORMS = {
    "pytorch": lambda net, *_: net,
    "torchscript traced": traced,
    "torchscript scripted": scripted,
    "exported_program": exported,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_frameworks_answers_and_speed(form):
    net, x, other = Convnet(), torch.randn(2, 3, 8, 8), torch.randn(2, 3, 8, 8)
    model, report = optimize(FORMS[form](net, x), test_data=[x])
    assert_same(model(other), net(other))
    assert list(model.run({"input_0": other.numpy()})) == ["output_0"]
    assert isinstance(model(other.numpy()), np.ndarray)
    assert report["model_info"]["input_format"] == form.split()[0]
    framework = report["framework"]
    assert framework["name"] == f"PyTorch {torch.__version__}"
    assert framework["baseline_ms"] > 0
    assert framework["parts"][0]["outputs"][0]["error"] < 1e-5


@pytest.mark.parametrize("form", ["pytorch", "torchscript scripted", "exported_program"])
def test_nesting_survives_saving(form):
    net = Nested()
    convert(FORMS[form](net, *nested_inputs()), test_data=[nested_inputs()]).save("net.burnish")
    model, inputs = burnish.load("net.burnish"), nested_inputs()
    names = ["input_0[0][image]", "input_0[1][image]", "input_1(0)", "input_1(1)"]
    assert [port.name for port in model.inputs] == names
    assert_same(model(*inputs), net(*inputs))
    with pytest.raises(burnish.Error, match="batch must be a list or tuple of 2"):
        model(inputs[0][:1], inputs[1])


def test_an_offline_model_needs_no_framework_and_keeps_its_nesting_when_optimized_again():
    net = module(lambda self, x: {"pair": Pair(x - 1, x + 1), "none": None, "list": [x * 2, 3]})
    x = torch.randn(3)
    convert(net, test_data=[x]).save("net.burnish")
    assert_same(optimize("net.burnish")[0](x), net(x))
    code = (
        "import sys, numpy, burnish; y = burnish.load('net.burnish')(numpy.ones(3, 'f4'));"
        "print(y['pair'][1], 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[2. 2. 2.] False\n"


def test_tensor_information_builds_nested_inputs_and_opens_their_axes():
    net = Nested()
    info = """input_0[1][image]:float(2*4,8*4)
        input_0[0][image]:float(2*4,8*4)
        input_1(0):float(4)
        input_1(1):float(1*1)"""
    model, report = optimize(net, tensor_info=info)
    inputs = [{"image": torch.randn(11, 4)} for _ in "ab"], (torch.randn(4), torch.randn(1, 1))
    assert_same(model(*inputs), net(*inputs))
    assert len(report["overall"]["shapes"]) == 3
    assert report["diagnosis"]["test_data_source"] == "generated"


def test_a_dict_is_one_argument_or_keywords_as_the_module_takes_it():
    a, b = torch.randn(3), torch.randn(3)
    whole = module(lambda self, batch: batch["a"] - batch["b"])
    model = convert(whole, test_data=[{"a": a, "b": b}])
    assert [port.name for port in model.inputs] == ["a", "b"]
    assert_same(model({"b": a, "a": b}), b - a)

    keywords = module(lambda self, a, unread, gain=1.0, b=None: (a - b) * gain)
    model = convert(keywords, test_data=[{"b": b, "a": a, "unread": a, "gain": 2.0}])
    assert_same(model(b, a, 2.0, b=a), (b - a) * 2)
    with pytest.raises(burnish.Error, match=r"gain is 3\.0, but the export fixed it at 2\.0"):
        model(a, a, 3.0, b)
    with pytest.raises(burnish.Error, match=r"gain is 1\.0, but the export fixed it at 2\.0"):
        model(a, a, b=b)


def test_a_module_may_take_an_array():
    net, x = module(lambda self, x: torch.from_numpy(x).float() / 4), np.arange(3, dtype="u1")
    model = convert(net, tensor_info="input_0:array.uint8(3)")
    assert np.array_equal(model(x), net(x))


def test_a_scripts_numbers_stay_variable():
    class Repeat(nn.Module):
        def forward(self, x, times: int):
            for _ in range(times):
                x = x * 2 + 1
            return x

    x = torch.randn(3)
    model = convert(torch.jit.script(Repeat()), test_data=[(x, 2)])
    assert_same(model(x, 5), Repeat()(x, 5))


def test_a_transformer_takes_keywords_and_returns_its_own_class():
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    net = transformers.BertModel(transformers.BertConfig(intermediate_size=64, **sizes)).eval()
    info = "input_ids:int64(1*4,2*32)\nattention_mask:int64(1*4,2*32)"
    model, report = optimize(net, tensor_info=info)
    inputs = {"input_ids": torch.randint(1000, (3, 9)), "attention_mask": torch.ones(3, 9).long()}
    inputs["attention_mask"][1, 5:] = 0
    got = model(**inputs)
    assert_same(got, net(**inputs))
    assert got.pooler_output is got[1]
    steps = {step["name"]: step for step in report["optimizations"]}
    assert steps["fuse_attention"]["changes"] >= 2


def test_a_programs_open_axes_stay_open():
    net, batch = Convnet(), torch.export.Dim("batch", max=64)
    program = torch.export.export(net, (torch.randn(2, 3, 8, 8),), dynamic_shapes=({0: batch},))
    x = torch.randn(5, 3, 8, 8)
    assert_same(convert(program)(x), net(x))


def test_torchvisions_mask_rcnn():
    backbone = torchvision.models.detection.backbone_utils.resnet_fpn_backbone(
        backbone_name="resnet18", weights=None
    )
    settings = {"min_size": 96, "max_size": 160, "rpn_post_nms_top_n_test": 30}
    net = torchvision.models.detection.MaskRCNN(backbone, 4, box_detections_per_img=8, **settings)
    first, second = (torch.tensor(picture(96, 128, i)).permute(2, 0, 1) / 255 for i in (1, 2))
    calibrate(net.eval(), lambda: net([first]))
    model = convert(net, test_data=[[first]])
    fields = ("boxes", "scores", "labels", "masks")
    got, want = ([run([second])[0][field] for field in fields] for run in (model, net))
    assert_same_detections(got, want)


@pytest.mark.parametrize("form", ["pytorch", "exported_program"])
def test_nodes_keep_their_module_and_line(form):
    x = torch.randn(1, 3, 8, 8)
    convert(FORMS[form](Convnet(), x), test_data=[x]).save("net.burnish")
    stored = Path("net.burnish").read_bytes()
    line = Convnet.forward.__code__.co_firstlineno + 1
    assert b"\x06\0\0\0stem.0\0" in stored
    assert f"{__file__}({line})".encode() in stored
    assert b"_exporter" not in stored


def test_the_users_module_is_left_as_it_was():
    net, x = Convnet().train(), torch.randn(2, 3, 8, 8)
    before = {name: tensor.clone() for name, tensor in net.state_dict().items()}
    with pytest.warns(UserWarning, match="training mode"):
        model = convert(net, test_data=[x])
    assert all(each.training for each in net.modules())
    assert_same(dict(net.state_dict()), before, 0)
    assert_same(model(x), net.eval()(x))


def test_calibration_data_and_a_metric_take_torch_tensors():
    net = nn.Sequential(nn.Conv2d(64, 64, 3), nn.ReLU(), nn.Conv2d(64, 64, 3), nn.Conv2d(64, 8, 1))
    samples = [torch.randn(1, 64, 32, 32) for _ in range(4)]

    def metric(model):
        return -(model(samples[0]) - net(samples[0])).abs().max().detach()

    # A job for another device holds no race, which could undo the step.
    _, report = optimize(net, "int8", "edge", calib_data=iter(samples), metric=metric, max_drop=0.5)
    assert report["accuracy"]["precision"]["calibration_samples"] == 4
    assert report["accuracy"]["metric"]["lossless"] > -1e-5


# Exports that would be wrong in silence.


class Smoother(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("average", torch.zeros(3))

    def forward(self, x):
        self.average.copy_(0.5 * self.average + x)
        return self.average + 1


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        return x * self.calls


@pytest.mark.parametrize("wrap", [lambda net: net, torch.jit.script])
@pytest.mark.parametrize(("kind", "name"), [(Smoother, "average"), (Counter, "calls")])
def test_state_is_refused_by_name(wrap, kind, name):
    net, x = wrap(nn.Sequential(kind())), torch.randn(3)
    with pytest.raises(burnish.UnsupportedError, match=rf"keeps state between calls, in 0\.{name}"):
        convert(net, test_data=[x])
    assert_same(net(x), kind()(x))


def test_a_cache_is_not_state():
    class Cached(nn.Module):
        def forward(self, x):
            if not hasattr(self, "table"):
                self.table = torch.arange(3.0)
            return x + self.table

    x = torch.randn(3)
    assert_same(convert(Cached(), test_data=[x])(x), x + torch.arange(3.0))


def test_randomness_is_refused():
    with pytest.raises(burnish.UnsupportedError, match="draws random numbers"):
        convert(module(lambda self, x: x + torch.randn_like(x)), test_data=[torch.ones(3)])


def test_a_branch_is_kept_by_scripting():
    class Branch(nn.Module):
        def forward(self, x):
            if x.sum() > 0:
                return x * 2
            return x - 1

    model = convert(Branch(), test_data=[torch.ones(3)])
    assert_same(model(-2 * torch.ones(3)), torch.full((3,), -3.0))


def line_of(function, offset):
    return f"{Path(__file__).name}:{function.__code__.co_firstlineno + offset}"


def test_a_frozen_branch_is_reported_with_its_line():
    def forward(self, x, **unscriptable):
        assert x.shape[0] == 3
        return x * 2 if x.sum() > 0 else x - 1

    with pytest.warns(UserWarning, match=f"froze a value .* at [^,]*{line_of(forward, 2)};"):
        convert(module(forward), test_data=[torch.ones(3)])
    with pytest.raises(burnish.Error, match=f"on test sample 2.*{line_of(forward, 2)}"):
        convert(module(forward), test_data=[torch.ones(3), -2 * torch.ones(3)])


def test_a_frozen_size_is_caught_at_a_second_size():
    def forward(self, x):
        return x / int(x.shape[0])

    with pytest.raises(burnish.Error, match=f"differs .* stated size .*{line_of(forward, 1)}"):
        convert(module(forward), tensor_info="input_0:float(2*3,6*3)")
    model = convert(module(forward), tensor_info="input_0:float(2*3)")
    with pytest.raises(burnish.Error, match="input_0"):
        model(torch.ones(4, 3))


def test_a_value_that_left_pytorch_is_caught_on_a_second_input():
    net = torch.jit.trace(module(lambda self, x: x + torch.tensor(x.numpy())), torch.randn(9))
    x = torch.randn(9)
    assert_same(convert(net, test_data=[x])(x), net(x))
    with pytest.raises(burnish.Error, match="on a second input"):
        convert(module(lambda self, x: x + torch.tensor(x.numpy())), test_data=[x])


# Bad input.


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (Convnet().state_dict(), {}, "state_dict.*no graph"),
        (Convnet(), {}, "give test data, or Tensor Information"),
        (Convnet(), {"test_data": [torch.ones(1, 4, 8, 8)]}, "itself fails on test sample 1"),
        (Convnet(), {"test_data": [object()]}, "holds a object"),
        (Nested(), {"tensor_info": "input_0[1]:float(2)"}, r"input_0\[0\] is missing"),
        (Convnet().to("meta"), {}, "is on meta"),
        (torch.ones(3), {}, "Tensor is not a model"),
        (
            module(lambda self, x: torch.linalg.qr(x)[1]),
            {"test_data": [torch.eye(3)]},
            "cannot export the operator aten::linalg_qr",
        ),
    ],
)
def test_bad_input_is_named_in_one_line(source, options, message, capfd):
    with pytest.raises(burnish.Error, match=message) as caught:
        convert(source, **options)
    assert "\n" not in str(caught.value)
    assert capfd.readouterr() == ("", "")


def test_a_traceback_is_shown_on_request(monkeypatch):
    monkeypatch.setenv("BURNISH_TRACEBACK", "1")
    with pytest.raises(burnish.Error, match="Traceback"):
        convert(Convnet(), test_data=[torch.ones(2)])


# Files and the command line.


def test_the_command_takes_torchscript(command):
    net, x = Convnet(), torch.randn(4, 3, 8, 8)
    torch.jit.script(net).save("net.pt")
    shapes = "--tensor-info=input_0:float([1*3*8*8,2*3*8*8])"
    text = command("optimize", "net.pt", shapes, "--budget=0.2", "--report=report.json")
    assert "the speed of PyTorch" in text
    assert json.loads(Path("report.json").read_text())["model_info"]["path"] == "net.pt"
    assert_same(burnish.load("net.burnish")(x), net(x))

    np.save("x.npy", x.numpy())
    command("run", "net.pt", "--input=x.npy", "--output=out")
    (file,) = Path("out").iterdir()
    assert_same(torch.from_numpy(np.load(file)), net(x))
    assert "would replace" in command("convert", "net.pt", shapes, "-o", "net.pt", status=1)


def test_files_open_in_this_process_or_in_another():
    net, x = Convnet(), torch.randn(2, 3, 8, 8)
    torch.export.save(exported(net, x), "net.pt2")
    assert_same(convert("net.pt2")(x), net(x))
    assert_same(convert("net.pt2", test_data=[x.numpy()], python=sys.executable)(x), net(x))
    assert burnish.inspect("net.pt2").to_dict()["operators"]["Conv"] == 1


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


@pytest.mark.parametrize("zipped", [True, False])
def test_no_code_runs_unasked(command, zipped):
    Path("torch.py").write_text("import os; os.mkdir('sprung')")
    torch.save(Trap(), "trap.pt", _use_new_zipfile_serialization=zipped)
    torch.save(Convnet().state_dict(), "weights.pt", _use_new_zipfile_serialization=zipped)
    assert "--trust-code" in command("convert", "trap.pt", status=1)
    assert "state_dict" in command("convert", "weights.pt", status=1)
    assert not Path("sprung").exists()


def test_a_pickled_module_opens_on_request():
    net, x = nn.Linear(3, 2), torch.randn(3)
    torch.save(net, "net.pt")
    assert_same(convert("net.pt", test_data=[x], trust_code=True)(x), net(x))


def test_a_missing_custom_operator_is_named(command):
    torch.library.define("mine::twice", "(Tensor x) -> Tensor")
    torch.library.impl("mine::twice", "cpu", lambda x: x * 2)
    traced(module(lambda self, x: torch.ops.mine.twice(x)), torch.ones(1)).save("net.pt")
    assert "custom operator mine::twice" in command("convert", "net.pt", status=1)
    with pytest.raises(burnish.UnsupportedError, match="mine::twice"):
        convert("net.pt", test_data=[torch.ones(1)])


# torch.compile.


def test_compile_runs_on_burnish_and_follows_the_weights(monkeypatch):
    runs = []
    run = burnish.Model.run
    monkeypatch.setattr(burnish.Model, "run", lambda *given: runs.append(1) or run(*given))
    net = Convnet()
    compiled = torch.compile(net, backend="burnish")
    with torch.no_grad():
        for batch in (1, 2, 3):
            x = torch.randn(batch, 3, 8, 8)
            assert_same(compiled(x), net(x))
        net.head.weight.mul_(2)
        net.stem[1].running_mean.add_(0.5)
        assert_same(compiled(x), net(x))
    assert len(runs) == 4
    with pytest.raises(burnish.UnsupportedError, match="no gradients"):
        compiled(x).sum().backward()


def test_compile_leaves_to_pytorch_what_it_cannot_run():
    compiled, twin, x = torch.compile(Smoother(), backend="burnish"), Smoother(), torch.ones(3)
    with pytest.warns(UserWarning, match="writes to its inputs or buffers"):
        assert_same(compiled(x), twin(x))
    assert_same(compiled(x), twin(x))

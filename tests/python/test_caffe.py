"""Caffe models as their users meet them: files of every age, other sizes, mistakes, and AOE."""

import json
import os
import random
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

import burnish
import caffe_layers as ref
from caffe_files import Net, caffemodel, wire
from conftest import finish, read_until, started

pytestmark = pytest.mark.filterwarnings("error")

RANDOM = np.random.default_rng(0)
BLOBS = {
    "conv": [RANDOM.normal(size=(4, 3, 3, 3)), RANDOM.normal(size=4)],
    "fc": [RANDOM.normal(0, 0.1, (5, 36)), RANDOM.normal(size=5)],
}
X = RANDOM.normal(size=(1, 3, 8, 8)).astype("f4")
INPUT = 'input: "data" input_shape { dim: 1 dim: 3 dim: 8 dim: 8 }'
LAYERS = """
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 4 kernel_size: 3 } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "pool" type: "Pooling" bottom: "conv" top: "pool"
        pooling_param { kernel_size: 2 stride: 2 } }
layer { name: "fc" type: "InnerProduct" bottom: "pool" top: "fc"
        inner_product_param { num_output: 5 } }
"""
TEXT = INPUT + LAYERS


def features(x):
    return ref.pool(ref.convolve(x, *BLOBS["conv"]).clip(0), "MAX", 2, 2)


def scores(x):
    return features(x).reshape(len(x), -1) @ BLOBS["fc"][0].T + BLOBS["fc"][1]


def assert_close(got, want):
    assert got.shape == want.shape
    assert np.linalg.norm(got - want) <= 1e-4 * np.linalg.norm(want)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(command.parent), prepend=os.pathsep)
    Net(TEXT, BLOBS).save(tmp_path)


def convert(text=TEXT, weights="net.caffemodel", **options):
    Path("net.prototxt").write_bytes(text.encode() if isinstance(text, str) else text)
    if isinstance(weights, bytes):
        Path("net.caffemodel").write_bytes(weights)
        weights = "net.caffemodel"
    return burnish.convert("net.prototxt", weights=weights, progress=False, **options)


def test_a_batch_of_minus_one_is_no_size_to_the_layers() -> None:
    net = Net()
    net.add("ReLU", "active", net.input("x", (-1, 4)))
    net.add("Slice", "cut", "active", "slice_param { slice_point: 1 }", tops=["a", "b"])
    model = convert(net.text, weights=None, inputs="active")
    assert model(np.ones((3, 4), "f4"))[1].shape == (3, 3)

    net.add("Slice", "bad", "x", "slice_param { axis: 0 slice_point: 2 }", tops=["c", "d"])
    with pytest.raises(burnish.Error, match=r"'bad'.*stay below 1"):
        convert(net.text, weights=None)


def run(line, status=0):
    result = subprocess.run(["burnish", *line.split()], capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return result


OLD = TEXT.replace("layer {", "layers { blobs_lr: 1")
for new, old in [
    ('"Convolution"', "CONVOLUTION"),
    ('"ReLU"', "RELU"),
    ('"Pooling"', "17"),
    ('"InnerProduct"', "INNER_PRODUCT"),
]:
    OLD = OLD.replace(new, old)


@pytest.mark.parametrize(
    "text",
    [
        OLD,
        'input: "data" input_dim: 1 input_dim: 3 input_dim: 8 input_dim: 8' + LAYERS,
        'layer { type: "Input" top: "data" input_param { shape { dim: [1, 3, 8, 8] } } }' + LAYERS,
        'layer { type: "DummyData" top: "data" dummy_data_param { shape { dim: [1, 3, 8, 8] } } }'
        + LAYERS,
        'layer { type: "MemoryData" top: "data" top: "label" memory_data_param { batch_size: 1 '
        "channels: 3 height: 8 width: 8 } }" + LAYERS,
        TEXT.replace("\n", " # für später\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", " # 卷积\r").encode("gbk"),
        TEXT.encode("utf-16"),
        "#" * 5000 + "\n" + TEXT.replace(" {", ":<").replace("}", ">;").replace('"', "'"),
    ],
    ids=range(9),
)
@pytest.mark.parametrize("old", [False, True])
def test_each_way_to_write_a_net(text, old):
    assert_close(convert(text, caffemodel(BLOBS, old))(X), scores(X))


def test_each_way_to_store_a_blob():
    def layer(name, *blobs):
        return wire(100, wire(1, name) + b"".join(wire(7, blob) for blob in blobs))

    def shape(array):
        return wire(7, b"".join(wire(1, size) for size in array.shape))

    (w, b), (fc, fc_bias) = BLOBS.values()
    doubles = shape(w) + wire(8, w.tobytes())
    unpacked = shape(b) + b"".join(b"\x2d" + value.tobytes() for value in b.astype("f4"))
    raw = shape(fc) + wire(10, 1) + wire(12, fc.astype("f4").tobytes())
    padded = shape(fc_bias.reshape(1, 5, 1, 1)) + wire(5, fc_bias.astype("f4").tobytes())
    weights = layer("conv", doubles, unpacked) + layer("loss") + layer("fc", raw, padded)
    assert_close(convert(weights=weights)(X), scores(X))


def test_weights_from_the_prototxt_from_a_twin_and_from_a_filler():
    net = Net()
    x = net.input("x", (1, 1, 3, 3))
    one = 'param { name: "w" } convolution_param { num_output: 1 kernel_size: 1 bias_term: false }'
    x = net.add("Convolution", "a", x, one + " blobs { shape { dim: [1, 1, 1, 1] } data: 3 }")
    x = net.add("Convolution", "b", x, one)
    constant = "dummy_data_param { shape { dim: [1, 1, 3, 3] } data_filler { value: 2 } }"
    x = net.add("Eltwise", "sum", [x, net.add("DummyData", "two", [], constant)])
    up = 'num_output: 1 kernel_size: 4 stride: 2 weight_filler { type: "bilinear" }'
    net.add("Deconvolution", "up", x, f"convolution_param {{ {up} }}")
    with pytest.warns(UserWarning, match="'up' has no stored weights, so its weight_filler made"):
        model = convert(net.text, None)
    taps = np.array([1, 3, 3, 1]) / 4
    x = X[:, :1, :3, :3]
    assert_close(model(x), ref.deconvolve(9 * x + 2, np.outer(taps, taps)[None, None], stride=2))


def test_layers_in_place_and_the_order_of_outputs():
    net = Net()
    net.input("x", (2,))
    net.add("Power", "before", "x", "power_param { shift: 1 }", tops=["z"])
    net.add("Power", "double", "x", "power_param { scale: 2 }", tops=["x"])
    net.add("Split", "split", "x", tops=["b", "a", "unwanted"])
    net.text += 'layer { type: "Silence" bottom: "unwanted" }'
    x = np.array([1, 5], "f4")
    outputs = convert(net.text, None).run({"x": x})
    assert [(name, y.tolist()) for name, y in outputs.items()] == [
        ("a", [2, 10]),
        ("b", [2, 10]),
        ("z", [2, 6]),
    ]
    assert x.tolist() == [1, 5]


def test_sizes_stay_open_where_the_layers_allow():
    x = RANDOM.normal(size=(3, 3, 11, 6)).astype("f4")
    model = convert(outputs="pool")
    assert model.inputs[0].shape == ("batch", 3, "height", "width")
    assert_close(model(x), features(x))
    model = convert()
    assert model.inputs[0].shape == ("batch", 3, 8, 8)
    assert_close(model(X.repeat(3, 0)), scores(X.repeat(3, 0)))


@pytest.mark.filterwarnings("ignore:.*(busy|fast kernel)")
def test_the_users_shapes_win_and_the_declared_ones_serve_otherwise():
    x = X[:, :, :7]  # Pooling rounds up, so the InnerProduct still fits.
    for options in (
        {"test_data": x},
        {"test_data": {"data": x}},
        {"tensor_info": "data:float(1*3*7*8)"},
    ):
        assert_close(convert(**options)(x), scores(x))
    _, _, report = burnish.optimize(
        "net.prototxt", weights="net.caffemodel", outputs="pool", budget=0, progress=False
    )
    assert "data float32[1,3,8,8]" in report.to_dict()["diagnosis"]["test_data_info"]
    X.tofile("x.bin")
    run("run net.prototxt --weights net.caffemodel --outputs pool --input x.bin --output out")
    assert_close(np.load("out/pool.npy"), features(X))
    with pytest.raises(burnish.Error, match=r"cannot take 'data' as \[1,8,8,3], where it declares"):
        convert(test_data=X.transpose(0, 2, 3, 1))


def test_cutting_by_blob_and_by_layer():
    raw = ref.convolve(X, *BLOBS["conv"])
    assert_close(convert(outputs="conv")(X), raw.clip(0))
    assert_close(convert(outputs="relu")(X), raw.clip(0))
    assert_close(convert(outputs="conv:0")(X), raw)
    assert_close(convert(inputs="pool").run({"pool": features(X)})["fc"], scores(X))
    with pytest.raises(burnish.Error, match=r"'prob' is no blob or layer.*outputs are: fc"):
        convert(outputs="prob")


@pytest.mark.filterwarnings("ignore:.*(busy|fast kernel)")
def test_a_training_prototxt_is_stripped_and_says_so():
    data = 'layer { name: "d" type: "Data" top: "data" top: "label" transform_param { scale: 2 } '
    text = (
        data + "include { phase: TRAIN } }" + data + "exclude { phase: TRAIN } }" + LAYERS
        + 'layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "l" }'
        + 'layer { type: "Accuracy" bottom: "fc" bottom: "label" top: "a" }'
        + 'layer { type: "Odd" bottom: "fc" top: "b" include { stage: "debug" } }'
    )  # fmt: skip
    with pytest.raises(burnish.Error, match=r"shape of the input 'data'.*--input_shape"):
        convert(text)
    with pytest.warns(UserWarning, match="holds scores|transform_param") as caught:
        model, _, report = burnish.optimize(
            "net.prototxt", weights="net.caffemodel", test_data=X, budget=0, progress=False
        )
    said = " ".join(str(warning.message) for warning in caught)
    assert "'fc' holds scores" in said and "'data', without its transform_param" in said
    assert_close(model(X), scores(X))
    step = report.to_dict()["optimizations"][0]
    assert (step["name"], step["status"]) == ("strip_training_layers", "effective")
    assert "1 Accuracy, 1 Data, 1 Odd, 1 SoftmaxWithLoss" in str(report)


def test_a_forks_field_is_a_warning():
    with pytest.warns(UserWarning, match=r"'bits' of convolution_param \(layer 'conv' on line 2\)"):
        model = convert(TEXT.replace("num_output: 4", "num_output: 4 bits: 8"))
    assert_close(model(X), scores(X))


def test_all_that_is_unsupported_is_listed_at_once():
    net = Net(TEXT)
    net.add("Python", "b", net.add("Python", "a", "fc"))
    net.add("ROIPooling", "c", ["conv", "b"])
    net.add("Pooling", "d", "conv", "pooling_param { pool: STOCHASTIC }")
    lines = [
        "Pooling with stochastic pooling (layer 'd' on line 12)",
        "Python (2 layers, first 'a' on line 9)",
        "ROIPooling (layer 'c' on line 11)",
    ]
    with pytest.raises(burnish.UnsupportedError) as caught:
        convert(net.text)
    assert "\n  ".join(lines) in str(caught.value)
    assert burnish.inspect("net.prototxt").to_dict()["unsupported"] == lines
    assert_close(convert(net.text, outputs="fc")(X), scores(X))


def test_inspect_needs_no_weights():
    assert "net.prototxt: Caffe" in run("inspect net.prototxt").stdout
    info = json.loads(run("inspect net.prototxt --weights net.caffemodel --json").stdout)
    assert info["input_format"] == "caffe"
    assert info["weight_bytes"] == 4 * (108 + 4 + 180 + 5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("num_output: 4", "num_output: 6", r"line 2: Convolution 'conv'.*\[4,3,3,3].*\[6,3,3,3]"),
        ("num_output: 4", "num_output: 4 bias_term: false", "2 blobs for it.*check bias_term"),
        ('name: "fc"', 'name: "fc8"', "'fc8'.*no weights for a layer of that name.*some for fc"),
        ("num_output: 4", "", "'num_output' is missing"),
        ("num_output: 4", "num_output: 4.5", "line 3, column 29: 'num_output' is 4.5.*whole"),
        ("stride: 2", "stride: 0", "line 6, column 40: 'stride' is 0"),
        ("stride: 2", "pool: MEAN", "one of MAX, AVE"),
        ("kernel_size: 3", "kernel_size: 3 kernel_h: 3", "keep one form"),
        ("kernel_size: 2", "kernel_size: 20", "line 5: Pooling 'pool'.*does not fit"),
        ('bottom: "pool"', 'bottom: "poll"', "line 7, column 41.*reads 'poll'"),
        ('top: "pool"', 'top: "data"', "writes 'data', as Input 'data' did"),
        ('bottom: "pool"', "", "0 bottoms"),
        ('type: "ReLU"', "", "line 4, column 1: the layer has no type"),
        ("5 } }", "5 }", "line 7, column 1: 'layer' has no closing"),
        ("dim: 3", "dim: 0", "positive sizes"),
        (TEXT, 'net: "train.prototxt" base_lr: 0.1', "describes a solver"),
        (TEXT, 'layers { layer { name: "a" type: "conv" } }', "V0.*upgrade_net_proto_text"),
        (TEXT, "404: Not Found", "line 1, column 1"),
    ],
    ids=range(18),
)
def test_a_faulty_prototxt_is_explained(old, new, message):
    with pytest.raises(burnish.Error, match=f"^net.prototxt: .*{message}"):
        convert(TEXT.replace(old, new))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (None, "needs weights.*--weights"),
        ("missing.caffemodel", "missing.caffemodel: no such file"),
        ("net.prototxt", "is a prototxt, which holds no weights"),
        (b"", "net.caffemodel: the file is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (caffemodel(BLOBS)[:-9], "net.caffemodel: the file is truncated"),
        (wire(1, 5000) + wire(2, "net_iter_5000.caffemodel"), "solver's state"),
        (b"\x89HDF\r\n\x1a\n", "HDF5.*net.save"),
        (caffemodel({**BLOBS, "conv": BLOBS["conv"][:1]}), "more blobs than the 1"),
    ],
    ids=range(9),
)
def test_faulty_weights_are_explained(weights, message):
    with pytest.raises(burnish.Error, match=message):
        convert(weights=weights)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("net.caffemodel", "name the .prototxt as the model"),
        ("net.caffemodel --weights=net.prototxt", "swap the two files"),
        ("net.prototxt --framework=5", "is a Caffe model, not an ONNX model"),
        ("net.prototxt --weights=net.caffemodel -o net.caffemodel", "would replace the weights"),
    ],
)
def test_the_wrong_file_of_the_pair(line, words):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert words in run(f"convert {line}", status=1).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.filterwarnings("ignore")
def test_damaged_files_give_errors_and_never_bugs():
    chance = random.Random(0)
    words = ["", "-1", "0", "2147483647", "9" * 30, "{", "}", '"', "axis: 7", 'top: "t"']
    messages = []
    for _ in range(300):
        text, weights = TEXT.split(" "), bytearray(caffemodel(BLOBS))
        if chance.random() < 0.7:
            text[chance.randrange(len(text))] = chance.choice(words + text)
        else:
            weights[chance.randrange(40)] = chance.randrange(256)
        try:
            convert(" ".join(text), bytes(weights))
        except burnish.Error as error:
            messages.append(str(error))
    assert len(messages) > 150
    assert [message for message in messages if not message.startswith("net.")] == []
    assert [message for message in messages if "bug" in message] == []


class ResNet18:
    """The net as Caffe's model zoos spell it, with seeded weights, and its answer to `image`."""

    def __init__(self, image):
        self.net, self.random = Net('name: "ResNet-18"\n'), np.random.default_rng(0)
        self.values = {self.net.input("data", image.shape): image}
        x = self.relu(self.convolution("conv1", "data", 64, 7, 2))
        x = self.pool("pool1", x, "MAX", 3, 2)
        for stage, width in enumerate([64, 128, 256, 512], 2):
            x = self.block(f"res{stage}a", x, width, 1 if stage == 2 else 2)
            x = self.block(f"res{stage}b", x, width, 1)
        x = self.pool("pool5", x, "AVE", 7, 1)
        blobs = [self.random.normal(0, 0.03, (1000, 512)), self.random.normal(size=1000)]
        self.net.add("InnerProduct", "fc1000", x, "inner_product_param { num_output: 1000 }", blobs)
        self.net.add("Softmax", "prob", "fc1000")
        self.answer = ref.softmax(self.values[x].reshape(1, -1) @ blobs[0].T + blobs[1])

    def block(self, name, x, width, stride):
        y = self.relu(self.convolution(f"{name}_branch2a", x, width, 3, stride))
        y = self.convolution(f"{name}_branch2b", y, width, 3, 1)
        if name.endswith("a"):
            x = self.convolution(f"{name}_branch1", x, width, 1, stride)
        self.values[name] = self.values[x] + self.values[y]
        return self.relu(self.net.add("Eltwise", name, [x, y]))

    def convolution(self, name, x, width, kernel, stride):
        w = self.random.standard_normal((width, self.values[x].shape[1], kernel, kernel), "f4")
        geometry = f"kernel_size: {kernel} stride: {stride} pad: {kernel // 2} bias_term: false"
        settings = f"convolution_param {{ num_output: {width} {geometry} }}"
        self.net.add("Convolution", name, x, settings, [w])
        y = ref.convolve(self.values[x], w, stride=stride, pad=kernel // 2)
        sums = [999 * y.mean((0, 2, 3)), 999 * y.var((0, 2, 3)), np.float32([999])]
        self.net.add("BatchNorm", f"bn_{name}", name, "", sums, [name])
        gain, bias = self.random.uniform(0.3, 1, (2, width)).astype("f4")
        settings = "scale_param { bias_term: true }"
        self.net.add("Scale", f"scale_{name}", name, settings, [gain, bias - 0.6], [name])
        self.values[name] = ref.batch_norm(y, *sums) * ref.channels(gain) + ref.channels(bias - 0.6)
        return name

    def relu(self, x):
        self.values[x] = self.values[x].clip(0)
        return self.net.add("ReLU", f"{x}_relu", x, tops=[x])

    def pool(self, name, x, method, kernel, stride):
        self.values[name] = ref.pool(self.values[x], method, kernel, stride)
        settings = f"pooling_param {{ pool: {method} kernel_size: {kernel} stride: {stride} }}"
        return self.net.add("Pooling", name, x, settings)


def test_the_commands_of_aoe_on_resnet18():
    image = RANDOM.normal(size=(1, 3, 224, 224)).astype("f4")
    resnet = ResNet18(image)
    resnet.net.save(".", "resnet18")
    tune = "tune --framework=0 --model=./resnet18.prototxt --weight=./resnet18.caffemodel"

    # A stage records nothing unless it has time for some twenty runs.
    timed = run("run resnet18.prototxt --weights=resnet18.caffemodel --loop=5").stdout
    budget = max(2, round(0.1 * float(re.search(r"mean ([\d.]+) ms", timed)[1])))

    with started("burnish", *tune.split(), "--job_type=1", f"--budget={budget}") as process:
        read_until(process, "phase: tune_subgraphs")
        status, rest = finish(process, signal.SIGINT)
    assert status == 130
    assert "--resume" in rest
    assert not list(Path().glob("*.burnish"))

    first = run(f"{tune} --job_type=1 --reload")
    assert f"of the {budget} s budget spent" in first.stderr
    assert "resnet18 process finished." in first.stdout
    second = run(f"{tune} --job_type=2 --budget={budget} --output=tuned")
    assert "resnet18 process finished." in second.stdout
    assert len(list(Path().glob("burnish_result_opat_*.json"))) == 1
    assert not Path("burnish_workspace").exists()

    run(f"{tune.replace('tune', 'convert')} --output=built")
    (stage,) = Path().glob("resnet18_*_tune.burnish")
    for path in (stage, "tuned.burnish", "built.burnish"):
        assert_close(burnish.load(path).run({"data": image})["prob"], resnet.answer)

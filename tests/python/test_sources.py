"""What all formats share: telling them apart, TensorFlow's names, and objects as sources."""

import subprocess
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest

import burnish
from conftest import parse_model


@pytest.fixture
def imaging(tmp_path):
    """Doubles the uint8 input `image:0` into `twice:0`."""
    model = parse_model("g (uint8[n] a) => (float[n] b) { c = Cast <to=1> (a) b = Add (c, c) }")
    graph = model.graph
    graph.input[0].name = graph.node[0].input[0] = "image:0"
    graph.output[0].name = graph.node[1].output[0] = "twice:0"
    onnx.save(model, tmp_path / "imaging.onnx")
    return tmp_path / "imaging.onnx"


def test_a_plain_name_stands_for_the_first_output(imaging, command, tmp_path):
    image = np.array([1, 200], "u1")
    model = burnish.convert(
        imaging, inputs="image", outputs="twice", test_data={"image": image}, progress=False
    )
    outputs = model.run({"image": image})
    assert list(outputs) == ["twice:0"] and "twice" in outputs and "thrice" not in outputs
    assert outputs["twice"].tolist() == outputs.get("twice").tolist() == [2, 400]
    with pytest.raises(burnish.Error, match="'image:0' is given twice"):
        model.run({"image": image, "image:0": image})
    np.savez(tmp_path / "x.npz", image=image)
    subprocess.run([command, "run", imaging, "--input", tmp_path / "x.npz"], check=True)


def test_floats_for_a_uint8_input_are_cast_with_a_warning(imaging):
    sample = {"image:0": np.array([0.9, 200.5])}
    with pytest.warns(UserWarning, match="takes uint8, so its float64 test data was cast"):
        model, _, report = burnish.optimize(imaging, test_data=[sample], budget=0, progress=False)
    assert "was cast" in str(report)
    with pytest.warns(UserWarning, match="was cast") as caught:
        assert model.run(sample)["twice"].tolist() == [0, 400]
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        for value in (-1.0, 256.0, np.nan):
            with pytest.raises(burnish.Error, match="cannot hold the value"):
                model(np.array([value]))
            with pytest.raises(burnish.Error, match="cannot hold the value"):
                burnish.convert(imaging, test_data=np.array([value]), progress=False)


@pytest.mark.parametrize("name", ["net.pb", "net.prototxt", "net"])
def test_contents_count_for_more_than_the_suffix(convnet, name):
    path = convnet.path.rename(convnet.path.with_name(name))
    assert burnish.inspect(path).to_dict()["input_format"] == "onnx"


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("net.prototxt", b"version https://git-lfs.github.com/spec/v1\n", "not a Caffe.*git lfs"),
        ("net.pb", b"", "empty, not a TensorFlow model"),
        ("net.h5", b"\x89HDF\r\n\x1a\n", "load_model.*model.export"),
    ],
)
def test_a_file_of_another_kind_is_named(tmp_path, name, contents, message):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(burnish.Error, match=message):
        burnish.inspect(tmp_path / name)


def test_a_keras_model_that_cannot_be_written_leaves_nothing():
    folders = []

    class Sequential:
        __module__ = "keras.src.models"
        layers = ()

        def export(self, folder):
            folders.append(Path(folder))
            Path(folder).mkdir()
            raise ValueError("it was never built")

    with pytest.raises(burnish.Error, match=r"Keras could not write.*never built"):
        burnish.inspect(Sequential())
    assert not folders[0].parent.exists()

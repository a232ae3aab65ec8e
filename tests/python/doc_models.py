"""Small stand-ins for the files and the variables that the manual's examples name."""

import shutil
from pathlib import Path

import numpy as np
import onnx

from caffe_files import Net
from conftest import parse_model
from tensorflow_files import Text, const, graph, node, placeholder

CLASSIFIER = """classifier (float[batch,3,224,224] image) => (float[batch,4] logits) {
    patches = Conv <strides=[16,16]> (image, filters)
    pooled = GlobalAveragePool (patches)
    logits = Flatten (pooled)
}"""
EMBEDDER = """embedder (int64[batch,length] input_ids) => (float[batch,length,8] states) {
    embedded = Gather (table, input_ids)
    states = MatMul (embedded, weights)
}"""
SAVED_MODEL = """saved_model_schema_version: 1
meta_graphs {
  meta_info_def { tags: "serve" }
  graph_def { %s }
  signature_def { key: "classify" value {
    inputs { key: "image" value { name: "image:0" dtype: DT_FLOAT } }
    outputs { key: "scores" value { name: "scores:0" dtype: DT_FLOAT } }
  } }
}"""

IMAGES = list(np.random.default_rng(0).uniform(size=(4, 1, 3, 224, 224)).astype("f4"))


def scorer():
    return graph(placeholder("image", 1, 8), node("scores", "Softmax", "image"))


def detector():
    """It has only the names and the input type of Mask R-CNN."""
    outputs = ["boxes", "scores", "classes", "masks"]
    types = {"SrcT": Text("type: DT_UINT8"), "DstT": Text("type: DT_FLOAT")}
    return graph(
        placeholder("image_tensor", 1, -1, -1, 3, dtype="DT_UINT8"),
        node("floats", "Cast", "image_tensor", **types),
        const("axes", [1, 2]),
        node("num_detections", "Max", "floats", "axes"),
        *(node(f"detection_{name}", "Sigmoid", "num_detections") for name in outputs),
    )


def write_onnx(folder):
    classifier = parse_model(CLASSIFIER, filters=(4, 3, 3, 3))
    for name in ("resnet50", "model", "net", "other", "unet"):
        onnx.save(classifier, folder / f"{name}.onnx")
    (folder / "shapes.txt").write_text("image:float([1*3*224*224,2*3*224*224])\n")
    (folder / "samples").mkdir()
    for index, image in enumerate(IMAGES):
        np.savez(folder / f"samples/{index}.npz", image=image)
    shutil.copytree(folder / "samples", folder / "tests")

    onnx.save(parse_model(EMBEDDER, table=(50, 8), weights=(8, 8)), folder / "minilm.onnx")
    np.savez(folder / "sentence.npz", input_ids=[[3, 1, 4, 1, 5]])


def write_caffe(folder):
    net = Net()
    settings = "convolution_param { num_output: 4 kernel_size: 3 stride: 16 bias_term: false }"
    filters = np.random.default_rng(0).normal(size=(4, 3, 3, 3))
    data = net.input("data", IMAGES[0].shape)
    net.add("Softmax", "prob", net.add("Convolution", "conv", data, settings, [filters]))
    net.save(folder, "resnet18")
    net.save(folder, "net")[0].rename(folder / "deploy.prototxt")


def write_tensorflow(folder):
    nodes = [placeholder("wav", 1, 8), node("Mfcc", "Abs", "wav")]
    (folder / "frozen.pb").write_bytes(graph(*nodes, node("labels_softmax", "Softmax", "Mfcc")))
    np.savez(folder / "sample.npz", Mfcc=np.arange(8, dtype="f4")[None])
    (folder / "saved_model").mkdir()
    (folder / "saved_model/saved_model.pbtxt").write_text(SAVED_MODEL % scorer().decode())


def write_files(folder):
    for write in (write_onnx, write_caffe, write_tensorflow):
        write(folder)


def variables():
    return {
        "np": np,
        "Path": Path,
        "image": IMAGES[0],
        "net": "net.onnx",
        "loader": IMAGES,
        "tests": IMAGES[:2],
        "validation": [(image, 0) for image in IMAGES],
        "graph_def": scorer(),
    }

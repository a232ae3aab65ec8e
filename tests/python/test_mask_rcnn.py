"""PAI-Blade's example, on a graph built like the Object Detection API's, against TensorFlow."""

import importlib
from pathlib import Path

import numpy as np
import pytest

import burnish

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


@pytest.fixture
def rcnn(monkeypatch):
    pytest.importorskip("tensorflow", reason="TensorFlow is not installed")
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    return importlib.import_module("mask_rcnn_graph")


def small_graph(rcnn):
    sizes = {"short_side": 160, "long_side": 240, "anchor_size": 64}
    return rcnn.build(rcnn.Config(width=8, classes=12, proposals=20, detections=12, **sizes))


def answers_of_tensorflow(rcnn, graph_def, images):
    names = [f"{name}:0" for name in rcnn.OUTPUTS]
    with rcnn.tf.Graph().as_default(), rcnn.v1.Session() as session:
        rcnn.tf.import_graph_def(graph_def, name="")
        return dict(zip(names, session.run(names, {"image_tensor:0": images}), strict=True))


def error(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def assert_agrees(rcnn, graph_def, images):
    model = burnish.convert(graph_def, inputs=[rcnn.INPUT], outputs=rcnn.OUTPUTS, progress=False)
    outputs, wanted = model.run(images), answers_of_tensorflow(rcnn, graph_def, images)
    assert list(outputs) == list(wanted)
    assert len(np.unique(wanted["detection_classes:0"])) > 3
    for name, want in wanted.items():
        assert error(outputs[name], want) <= 1e-4, name
    return wanted


def steps_of(report):
    return {step["name"]: step for step in report.to_dict()["optimizations"]}


def test_both_orientations_and_a_batch_agree_with_tensorflow(rcnn):
    graph_def = small_graph(rcnn)
    assert {"Enter", "Switch", "SpaceToBatchND", "CropAndResize", "Assert"} <= {
        node.op for node in graph_def.node
    }
    assert_agrees(rcnn, graph_def, rcnn.sample_image(160, 200).astype("u1"))
    portraits = np.concatenate([rcnn.sample_image(130, 90, seed) for seed in (2, 3)])
    assert_agrees(rcnn, graph_def, portraits.astype("u1"))


def test_the_report_times_the_nms_pass_and_mixed_precision(rcnn):
    # Blade's own data is all zeros once it is cast, so every score has many equals.
    data = np.random.default_rng(0).random((1, 160, 200, 3))
    _, _, report = burnish.optimize(
        small_graph(rcnn), "o1", inputs=[rcnn.INPUT], outputs=rcnn.OUTPUTS, test_data=data,
        budget=60, progress=False,
    )  # fmt: skip
    steps = steps_of(report)
    for name in ("merge_suppressions", "lower_precision"):
        assert steps[name]["changes"] > 0
        assert float(steps[name]["speedup"]) > 0


def test_the_call_of_blade_at_full_size(rcnn):
    graph_def = rcnn.build()
    image = rcnn.sample_image(800, 1000)
    wanted = assert_agrees(rcnn, graph_def, image.astype("u1"))

    test_data = {"image_tensor:0": image}
    with pytest.warns(UserWarning, match="takes uint8, so its float64 test data was cast"):
        model, spec, report = burnish.optimize(
            graph_def,
            "o1",
            device_type="cpu",
            inputs=["image_tensor"],
            outputs=[
                "detection_boxes",
                "detection_scores",
                "detection_classes",
                "num_detections",
                "detection_masks",
            ],
            test_data=[test_data],
        )
    print(report)
    steps = steps_of(report)
    assert steps["strip_debug_nodes"]["changes"] > 0
    assert steps["merge_suppressions"]["changes"] == 90
    assert steps["lower_precision"]["status"] != "reverted"
    for name in ("merge_suppressions", "lower_precision"):
        assert float(steps[name]["speedup"]) > 0
    with spec:
        outputs = model.run(test_data)
    # In 16 bits, detections with close scores may trade places.
    assert outputs["num_detections"] == wanted["num_detections:0"]
    assert error(outputs["detection_scores"], wanted["detection_scores:0"]) <= 2e-2

"""The package's own configs, made small, with seeded weights."""

from pathlib import Path

import mmcv
import pytest
import torch
from checks import assert_same_detections, calibrate, convert, optimize, picture
from mmdet.apis import inference_detector, init_detector

import burnish
from manual import Reader

SMALL = """
_base_ = ['mmdet::{}.py']
model = dict(backbone=dict(depth=18), neck=dict(in_channels=[64, 128, 256, 512]), test_cfg={})
steps = [dict(type='LoadImageFromFile'), dict(type='Resize', scale=(224, 160), keep_ratio=True)]
test_dataloader = dict(dataset=dict(pipeline=[*steps, dict(type='PackDetInputs')]))
"""
DENSE = "dict(nms_pre=50, score_thr=0.9, max_per_img=12)"
STAGED = "dict(rpn=dict(max_per_img=40), rcnn=dict(max_per_img=8, score_thr=0.02))"
DETECTORS = {
    "retinanet": ("retinanet/retinanet_r50_fpn_1x_coco", DENSE),
    "fcos": ("fcos/fcos_r50-caffe_fpn_gn-head_1x_coco", DENSE),
    "fovea": ("foveabox/fovea_r50_fpn_4xb4-1x_coco", DENSE),
    "mask_rcnn": ("mask_rcnn/mask-rcnn_r50_fpn_1x_coco", STAGED),
    "cascade": ("cascade_rcnn/cascade-rcnn_r50_fpn_1x_coco", STAGED),
}

pytestmark = pytest.mark.filterwarnings("ignore:checkpoint is None")


def detector_of(name):
    """Also leaves its config in small.py."""
    Path("small.py").write_text(SMALL.format(*DETECTORS[name]))
    detector = init_detector("small.py", device="cpu", palette="random")
    calibrate(detector, lambda: inference_detector(detector, picture(120, 160, 0)))
    return detector


def assert_same_results(fast, detector, image):
    got, want = (inference_detector(each, image).pred_instances for each in (fast, detector))
    assert set(got.keys()) == set(want.keys())
    fields = [field for field in ("bboxes", "scores", "labels", "masks") if field in want]
    assert_same_detections(*([each[field] for field in fields] for each in (got, want)))


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("retinanet", ["detector"]),
        ("fcos", ["detector"]),
        ("fovea", ["features", "bbox_head"]),
        ("mask_rcnn", ["features", "rpn_head", "roi_head.bbox_head", "roi_head.mask_head"]),
        ("cascade", ["features", "rpn_head", *(f"roi_head.bbox_head.{i}" for i in range(3))]),
    ],
)
def test_inference_detector_works_as_before(name, parts):
    detector = detector_of(name)
    fast, report = optimize(detector, test_data=[picture(120, 160, 1)])
    assert [part["name"] for part in report["framework"]["parts"]] == parts
    assert any("suppression" in line for line in report["framework"]["stays"]) == (len(parts) > 1)
    assert_same_results(fast, detector, picture(100, 230, 2))
    fast.save("saved")
    assert_same_results(burnish.load("saved"), detector, picture(150, 90, 3))


def test_suppression_is_kept_when_the_test_image_has_no_detections():
    detector = detector_of("retinanet")
    blank = picture(120, 160, 1) * 0 + [104, 116, 124]
    with pytest.warns(UserWarning, match="finds nothing"):
        fast = convert(detector, test_data=[blank.astype("u1")])
    assert_same_results(fast, detector, picture(120, 160, 2))


def test_a_square_test_image_leaves_both_axes_open():
    detector = detector_of("retinanet")
    fast = convert(detector, test_data=[picture(120, 120, 1)])
    assert_same_results(fast, detector, picture(100, 230, 2))


def test_a_batch_runs_image_by_image():
    detector = detector_of("mask_rcnn")
    fast, batch = convert(detector), torch.randn(2, 3, 64, 96)
    for got, want in zip(fast.extract_feat(batch), detector.extract_feat(batch), strict=True):
        torch.testing.assert_close(got, want, rtol=1e-3, atol=1e-4)


def test_the_manuals_example(monkeypatch):
    detector, image = detector_of("retinanet"), picture(120, 160, 1)
    meta = {"dataset_meta": detector.dataset_meta}
    torch.save({"state_dict": detector.state_dict(), "meta": meta}, "epoch.pth")
    mmcv.imwrite(image, "street.jpg")
    given = {"config": "small.py", "checkpoint": "epoch.pth", "bgr": image}
    given |= {"init_detector": init_detector, "inference_detector": inference_detector}
    with Reader(monkeypatch, **given) as reader:
        left = reader.run_all("needs MMDetection")
    got = left["result"].pred_instances
    want = inference_detector(detector, mmcv.imread("street.jpg")).pred_instances
    assert_same_detections(*([each.bboxes, each.scores, each.labels] for each in (got, want)))


def test_the_command_takes_a_config_and_a_checkpoint(command):
    detector = detector_of("mask_rcnn")
    meta = {"dataset_meta": {"classes": tuple(f"class {i}" for i in range(80))}}
    torch.save({"state_dict": detector.state_dict(), "meta": meta}, "epoch.pth")
    command("convert", "small.py", "--weights=epoch.pth")
    fast = burnish.load("small.burnish")
    assert fast.dataset_meta["classes"][3] == "class 3"
    assert_same_results(fast, detector, picture(120, 160, 2))


@pytest.mark.parametrize(
    "line",
    ["import os", "x = open('sprung', 'w')", "x = dict(type='os.mkdir')", "custom_imports = ['a']"],
)
def test_a_config_that_is_more_than_data_needs_trust(line):
    Path("base.py").write_text(line)
    Path("config.py").write_text("_base_ = 'base.py'")
    Path("epoch.pth").touch()
    with pytest.raises(burnish.Error, match="--trust-code"):
        convert("config.py", weights="epoch.pth")
    assert not Path("sprung").exists()

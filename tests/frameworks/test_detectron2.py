"""The model zoo's architectures, made small, with seeded weights."""

import pickle
from pathlib import Path

import pytest
import torch
from checks import assert_same_detections, calibrate, convert, optimize, picture
from detectron2 import model_zoo, modeling
from detectron2.config import get_cfg
from detectron2.engine import DefaultPredictor
from detectron2.structures import Instances

import burnish
from manual import Reader

MASK_RCNN = "COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_1x.yaml"
RETINANET = "COCO-Detection/retinanet_R_50_FPN_1x.yaml"
SMALL = """
MODEL:
  DEVICE: cpu
  WEIGHTS: ""
  RESNETS: {DEPTH: 18, RES2_OUT_CHANNELS: 64}
  FPN: {OUT_CHANNELS: 32}
  RPN: {POST_NMS_TOPK_TEST: 60}
  ROI_HEADS: {NUM_CLASSES: 5}
  ROI_BOX_HEAD: {FC_DIM: 64}
  ROI_KEYPOINT_HEAD: {CONV_DIMS: [8, 8]}
  ROI_MASK_HEAD: {CONV_DIM: 16}
  RETINANET: {NUM_CLASSES: 5, SCORE_THRESH_TEST: 0.9, TOPK_CANDIDATES_TEST: 50}
INPUT: {MIN_SIZE_TEST: 160, MAX_SIZE_TEST: 256}
TEST: {DETECTIONS_PER_IMAGE: 12}
"""


def as_batch(image):
    return [{"image": torch.tensor(image).permute(2, 0, 1), "height": 90, "width": 70}]


def predictor_of(name):
    """Also leaves its config in small.yaml."""
    Path("small.yaml").write_text(f"_BASE_: {model_zoo.get_config_file(name)}{SMALL}")
    cfg = get_cfg()
    cfg.merge_from_file("small.yaml")
    predictor = DefaultPredictor(cfg)
    calibrate(predictor.model, lambda: predictor(picture(120, 160, 0)))
    return predictor


def assert_same_instances(got, want):
    got, want = got["instances"], want["instances"]
    assert isinstance(got, Instances)
    assert got.image_size == want.image_size
    assert got.get_fields().keys() == want.get_fields().keys()
    assert_same_detections(
        *(
            [getattr(field, "tensor", field) for field in each.get_fields().values()]
            for each in (got, want)
        )
    )


@pytest.mark.parametrize("name", [MASK_RCNN, RETINANET])
def test_a_model_becomes_one_offline_model_that_returns_instances(name):
    net = predictor_of(name).model
    model, report = optimize(net, test_data=[as_batch(picture(120, 160, 1))])
    assert report["framework"]["name"].startswith("Detectron2")
    model.save("detector.burnish")
    batch = as_batch(picture(200, 136, 2)) + as_batch(picture(64, 64, 3))
    for got, sample in zip(burnish.load("detector.burnish")(batch), batch, strict=True):
        with torch.no_grad():
            assert_same_instances(got, net([sample])[0])


@pytest.mark.parametrize("name", [MASK_RCNN, RETINANET])
def test_a_config_and_weights_give_a_predictor(name, command):
    predictor = predictor_of(name)
    weights = {key: tensor.numpy() for key, tensor in predictor.model.state_dict().items()}
    Path("zoo.pkl").write_bytes(pickle.dumps({"model": weights}))
    command("convert", "small.yaml", "--weights=zoo.pkl")
    image = picture(90, 130, 4)
    assert_same_instances(burnish.load("small.burnish")(image), predictor(image))


def test_the_manuals_example(monkeypatch):
    predictor, image = predictor_of(MASK_RCNN), picture(120, 160, 1)
    Path("small.yaml").rename("mask_rcnn.yaml")
    weights = {key: tensor.numpy() for key, tensor in predictor.model.state_dict().items()}
    Path("model_final.pkl").write_bytes(pickle.dumps({"model": weights}))
    with Reader(monkeypatch, bgr=image, chw=as_batch(image)[0]["image"]) as reader:
        left = reader.run_all("needs Detectron2")
    assert_same_instances(left, predictor(image))
    assert left["outputs"][0]["instances"].image_size == (480, 640)


def test_keypoints_are_found_in_the_models_heatmaps():
    predictor = predictor_of("COCO-Keypoints/keypoint_rcnn_R_50_FPN_1x.yaml")
    model, image = convert(predictor, test_data=[picture(120, 160, 1)]), picture(130, 100, 2)
    assert_same_instances(model(image), predictor(image))


def test_an_image_without_detections_gives_none():
    predictor = predictor_of(MASK_RCNN)
    image, blank = picture(120, 160, 1), picture(120, 160, 1) * 0 + 115
    predictor.model.roi_heads.box_predictor.test_score_thresh = 0.5
    model = convert(predictor, test_data=[image])
    assert len(model(blank)["instances"]) == len(predictor(blank)["instances"]) == 0
    assert_same_instances(model(image), predictor(image))


def test_weights_that_do_not_fit_or_hold_code_are_refused():
    torch.save({"model": predictor_of(RETINANET).model.state_dict()}, "other.pth")
    Path("code.pkl").write_bytes(pickle.dumps(modeling.build_model))
    own = predictor_of(MASK_RCNN).model.state_dict()
    torch.save(own | {"backbone.bottom_up.res4.2.conv1.weight": torch.ones(1)}, "deeper.pth")
    refusals = {"other.pth": "is missing", "deeper.pth": "has no place", "code.pkl": "--trust-code"}
    for weights, message in refusals.items():
        with pytest.raises(burnish.Error, match=message):
            convert("small.yaml", weights=weights)
    Path("small.yaml").write_text("""SEED: !!python/object/apply:eval ["open('sprung', 'w')"]""")
    with pytest.raises(burnish.Error, match="--trust-code"):
        convert("small.yaml", weights="other.pth")
    assert not Path("sprung").exists()

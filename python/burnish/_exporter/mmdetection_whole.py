"""A one-stage detector of MMDetection as one graph, with its decoding and NMS.

The framework's own code branches on how many boxes there are, which tracing would freeze. So two of
its steps are traced in forms without branches, and the result is held to its own answers.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from mmcv import ops
from mmdet.models import SingleStageDetector
from mmdet.models.dense_heads.base_dense_head import BaseDenseHead
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData

from .compare import distances
from .inference import inferring, patched
from .route import Call, Part, parameters_of

_FIELDS = ("bboxes", "scores", "labels")
_AGREES_WITHIN = 1e-4


def suits(detector: Any) -> bool:
    head: Any = type(getattr(detector, "bbox_head", None))
    common = ("predict", "predict_by_feat", "_bbox_post_process")
    if not (
        type(detector).predict is SingleStageDetector.predict
        and all(getattr(head, name, None) is getattr(BaseDenseHead, name) for name in common)
        and hasattr(sys.modules[head._predict_by_feat_single.__module__], "filter_scores_and_topk")
    ):
        return False
    nms: Mapping[str, Any] = detector.bbox_head.test_cfg["nms"]
    return bool(nms.get("type", "nms") == "nms") and nms.keys() <= {"type", "iou_threshold"}


class _Suppression(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, boxes: Any, scores: Any, overlap: float, most: int) -> Any:
        return ops.nms(boxes, scores, overlap)[1][:most]

    @staticmethod
    def symbolic(graph: Any, boxes: Any, scores: Any, overlap: float, most: int) -> Any:
        def constant(value: Any) -> Any:
            return graph.op("Constant", value_t=torch.tensor(value))

        boxes = graph.op("Unsqueeze", boxes, constant([0]))
        scores = graph.op("Unsqueeze", scores, constant([0, 1]))
        kept = graph.op("NonMaxSuppression", boxes, scores, constant([most]), constant([overlap]))
        return graph.op("Gather", kept, constant(2), axis_i=1)


def _best_scores(scores: Any, threshold: float, most: int, results: Any = None) -> tuple[Any, ...]:
    """Stands in for `filter_scores_and_topk`."""
    places = torch.nonzero(scores.flatten() > threshold)[:, 0]
    count = torch.as_tensor(places.shape[0])
    count = count.clamp(max=most) if most > 0 else count + most
    best, order = scores.flatten()[places].topk(count)
    places = places[order]
    rows = torch.div(places, scores.shape[1], rounding_mode="trunc")
    kept = results and {key: item[rows] for key, item in results.items()}
    return best, places - rows * scores.shape[1], rows, kept


def _finish(size: Any, scale: Any, clips: bool, results: Any, cfg: Any, **_: Any) -> dict[str, Any]:
    """Stands in for `_bbox_post_process`, and clips the boxes, which decoding does in place."""
    boxes, scores, labels = get_box_tensor(results.bboxes), results.scores, results.labels
    if clips:
        boxes = torch.minimum(boxes.clamp(min=0), size.repeat(2))
    boxes = boxes * (1 / scale).repeat(2)
    if "score_factors" in results:
        scores = scores * results.score_factors
    if (least := cfg.get("min_bbox_size", -1)) >= 0:
        sides = boxes[:, 2:] - boxes[:, :2]
        large = torch.nonzero((sides[:, 0] > least) & (sides[:, 1] > least))[:, 0]
        boxes, scores, labels = boxes[large], scores[large], labels[large]
    # Classes are moved apart so that they cannot suppress each other. There may be no boxes.
    span = torch.cat([boxes.flatten(), boxes.new_zeros(1)]).max() + 1
    apart = boxes + (labels.to(boxes) * span)[:, None]
    kept = _Suppression.apply(apart, scores, float(cfg.nms.iou_threshold), cfg.max_per_img)
    return dict(zip(_FIELDS, (boxes[kept], scores[kept], labels[kept]), strict=True))


def _arguments(image: Any, meta: Mapping[str, Any], *, rescale: bool) -> dict[str, Any]:
    """Sizes and scales are by width, then height."""
    size = torch.tensor(meta["img_shape"][1::-1], dtype=torch.float32)
    scale = torch.tensor(meta["scale_factor"] if rescale else (1, 1), dtype=torch.float32)
    return {"image": image, "size": size, "scale": scale}


def part(name: str, detector: Any, predictions: Sequence[Call]) -> Part:
    """Takes the recorded calls of the detector's `predict`."""
    head = detector.bbox_head

    def decode(image: Any, meta: Mapping[str, Any]) -> Any:
        maps = head(detector.extract_feat(image))
        return head.predict_by_feat(*maps, batch_img_metas=[meta], rescale=True)[0]

    def detect(image: Any, size: Any, scale: Any) -> dict[str, Any]:
        meta = {"img_shape": tuple(size.long().tolist()[::-1]), "scale_factor": scale.tolist()}
        instances = decode(image, meta)
        return {field: get_box_tensor(instances[field]) for field in _FIELDS}

    def traceable(image: Any, size: Any, scale: Any) -> Any:
        home = sys.modules[head._predict_by_feat_single.__module__]
        finish = partial(_finish, size, scale, getattr(head.bbox_coder, "clip_border", True))
        with (
            patched(home, "filter_scores_and_topk", _best_scores),
            patched(head, "_bbox_post_process", finish),
        ):
            return decode(image, {"img_shape": None})

    calls = []
    for call in predictions:
        image, (sample,) = call.arguments["batch_inputs"], call.arguments["batch_data_samples"]
        calls.append(Call(_arguments(image, sample.metainfo, rescale=True), call.label, call.tuned))
    return Part(name, detector, detect, calls, parameters_of(detect), traceable=traceable)


def agrees(part: Part) -> bool:
    """Whether the forms without branches give the head's own boxes. Some decode otherwise."""
    assert part.traceable is not None
    with inferring(part.module):
        arguments = part.calls[0].arguments
        want = [each.numpy() for each in part.function(**arguments).values()]
        try:
            got = [each.numpy() for each in part.traceable(**arguments).values()]
        except Exception:
            return False
    return all(each.error <= _AGREES_WITHIN for each in distances(got, want, chooses=True))


def predict(
    detector: Any,
    model: Callable[..., Any],
    batch_inputs: Any,
    batch_data_samples: Any,
    rescale: bool = True,
) -> Any:
    results = [
        InstanceData(**model(**_arguments(image[None], sample.metainfo, rescale=rescale)))
        for image, sample in zip(batch_inputs, batch_data_samples, strict=True)
    ]
    return detector.add_pred_to_datasample(batch_data_samples, results)

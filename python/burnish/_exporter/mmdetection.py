"""MMDetection's detectors: whole where the head decodes in the common way, and else by parts."""

import ast
import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from mmdet import apis
from mmdet.models import BaseDetector
from mmengine import Config
from mmengine.utils import import_modules_from_strings

from . import checkpoints, configs, grafting, images, mmdetection_whole
from .compare import Array
from .errors import ExportError, explained
from .examples import mapped
from .inference import inferring, patched
from .nesting import is_tensor
from .route import Call, Request, Route

_WHOLE = "detector"
_FEATURES = "features"
_SETTINGS = "config.txt"
_WEIGHTS = "rest.pt"


def takes(source: Any) -> bool:
    return isinstance(source, BaseDetector)


def _build(cfg: Any) -> Any:
    with explained("MMDetection cannot build a detector from the config", "mend it"):
        return apis.init_detector(cfg, device="cpu", palette="random")


def load(path: Path, request: Request) -> Any:
    if not request.trust_code:
        configs.expect_data_file(path)
    with explained("MMDetection cannot read the config", "mend it"):
        cfg = Config.fromfile(path, import_custom_modules=request.trust_code)
    if not request.trust_code:
        configs.expect_registered(cfg._cfg_dict.to_dict(), str(path))
    detector = _build(cfg)
    stored = checkpoints.read_weights(Path(request.weights), trust_code=request.trust_code)
    checkpoints.load_into(detector, stored.get("state_dict", stored), Path(request.weights))
    meta = stored.get("meta", {})
    if "dataset_meta" in meta:
        detector.dataset_meta |= {key.lower(): item for key, item in meta["dataset_meta"].items()}
    elif "CLASSES" in meta:
        detector.dataset_meta["classes"] = meta["CLASSES"]
    return detector


def _heads(detector: Any) -> dict[str, Any]:
    """The innermost modules that are called heads, such as "roi_head.bbox_head.0"."""
    names = [
        name
        for name, module in detector.named_modules()
        if name.rstrip(".0123456789").endswith("head")
        and not isinstance(module, torch.nn.ModuleList)
    ]
    innermost = [name for name in names if not any(o.startswith(f"{name}.") for o in names)]
    return {name: detector.get_submodule(name) for name in innermost}


def _with_fewer_rois(call: Call) -> Call:
    arguments = mapped(call.arguments, lambda _, x: x[: len(x) // 2 + 1] if is_tensor(x) else x)
    return replace(call, arguments=arguments, label="fewer regions", tuned=False)


def route(detector: Any, request: Request) -> Route:
    if not hasattr(detector, "cfg"):
        raise ExportError("the detector has no `cfg`; make it with mmdet.apis.init_detector")
    if (device := next(detector.parameters()).device).type != "cpu":
        raise ExportError(f"the detector is on {device}; call detector.cpu() first")
    whole = mmdetection_whole.suits(detector) and _route(detector, request, is_whole=True)
    if whole and mmdetection_whole.agrees(whole.parts[0]):
        return whole
    return _route(detector, request, is_whole=False)


def _route(detector: Any, request: Request, *, is_whole: bool) -> Route:
    if is_whole:
        methods = {grafting.part_for(_WHOLE, detector, "predict"): "predict"}
    else:
        methods = {grafting.part_for(_FEATURES, detector, "extract_feat"): "extract_feat"}
        for name, head in _heads(detector).items():
            methods[grafting.part_for(name, head, "forward")] = "forward"

    warnings = []

    def detect(image: Array, label: str, *, tuned: bool) -> None:
        watching = grafting.recording(methods, label, tuned=tuned)
        failure = explained(f"the detector itself fails on {label}", "give images that it takes")
        # Given an array, MMDetection alters the config so that it no longer takes a path.
        spared = patched(detector, "cfg", copy.deepcopy(detector.cfg))
        with inferring(detector), spared, watching, failure:
            if len(apis.inference_detector(detector, image).pred_instances) == 0:
                warnings.append(images.NO_DETECTIONS.format(label))

    given = images.tuned(request)
    for image, _, label in given:
        detect(image.copy(), label, tuned=True)
    # Resizing fixes the shorter side, so an axis differs only between a tall and a wide image.
    for image, label in images.tall_and_wide(given[0][0]):
        detect(image, label, tuned=False)

    parts = [part for part in methods if part.calls]
    stays = ["reading, resizing and normalizing the image"]
    if is_whole:
        parts = [mmdetection_whole.part(_WHOLE, detector, parts[0].calls)]
    else:
        stays.append("decoding boxes, non-maximum suppression, and any pooling of regions")
        stays += [f"{part.name}, which no test image reached" for part in methods if not part.calls]
        sizes = {
            x.shape for call in parts[0].calls for x in call.arguments.values() if is_tensor(x)
        }
        for part in parts[1:]:
            if part.name.startswith("roi_head"):
                part.calls.append(_with_fewer_rois(part.calls[0]))
            elif len(sizes) > 1:
                # The coarsest maps can be of one size for all the test images.
                part.open_axes = (2, 3)
    title = type(detector).__name__
    return Route(
        "mmdetection", title, "mmdet", parts, not request.samples, warnings, stays, detector
    )


def _replaced(detector: Any, parts: Sequence[str]) -> list[Any]:
    names = {name for name in parts if name not in (_WHOLE, _FEATURES)} | {"backbone", "neck"}
    names |= {"bbox_head"} if _WHOLE in parts else set()
    return [module for name, module in detector.named_modules() if name in names]


def _image_by_image(model: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """The networks over whole images were exported for one at a time."""
    first = [*args, *kwargs.values()][0]
    count = len(first if is_tensor(first) else first[0])
    if count == 1:
        return model(*args, **kwargs)
    results = []
    for i in range(count):
        one, named = mapped((args, kwargs), lambda _, x, i=i: x[i : i + 1] if is_tensor(x) else x)  # type: ignore[misc]
        results.append(model(*one, **named))

    def joined(path: Sequence[Any], item: Any) -> Any:
        items = results
        for key in path:
            items = [each[key] for each in items]
        return torch.cat(items) if is_tensor(item) else item

    return mapped(results[0], joined)


def graft(
    detector: Any, models: Mapping[str, Callable[..., Any]], refuse: Callable[[str], Exception]
) -> Any:
    result = grafting.hollow_copy(detector, _replaced(detector, list(models)), refuse)
    for name, model in models.items():
        if name == _WHOLE:
            vars(result)["predict"] = partial(mmdetection_whole.predict, result, model)
        elif name == _FEATURES:
            vars(result)["extract_feat"] = partial(_image_by_image, model)
        else:
            is_dense = not name.startswith("roi_head")
            forward = partial(_image_by_image, model) if is_dense else model
            vars(result.get_submodule(name))["forward"] = forward
    return result


def write_rest(detector: Any, parts: Sequence[str], folder: Path) -> None:
    settings = {
        "cfg": detector.cfg._cfg_dict.to_dict(),
        "meta": getattr(detector, "dataset_meta", {}),
    }
    # Not JSON, since transforms tell tuples from lists.
    text = repr(settings)
    ast.literal_eval(text)
    (folder / _SETTINGS).write_text(text, encoding="utf-8")
    gone = {id(weight) for each in _replaced(detector, parts) for weight in each.parameters()}
    weights = detector.state_dict(keep_vars=True).items()
    torch.save({name: x.detach() for name, x in weights if id(x) not in gone}, folder / _WEIGHTS)


def read_rest(folder: Path, parts: Sequence[str], trust_code: bool) -> Any:
    settings = ast.literal_eval((folder / _SETTINGS).read_text(encoding="utf-8"))
    if not trust_code:
        configs.expect_registered(settings["cfg"], str(folder / _SETTINGS))
    elif imports := settings["cfg"].get("custom_imports"):
        import_modules_from_strings(**imports)
    detector = _build(Config(copy.deepcopy(settings["cfg"])))
    detector.dataset_meta = settings["meta"]
    weights = checkpoints.read_weights(folder / _WEIGHTS, trust_code=False)
    detector.load_state_dict(detector.state_dict() | weights)
    return detector

"""Detectron2's detectors: one offline model, from the resized image to the final boxes."""

import ast
import contextlib
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from detectron2 import config, modeling, structures
from detectron2.data.transforms import ResizeShortestEdge
from detectron2.modeling.roi_heads import keypoint_head

from . import checkpoints, configs, images
from .compare import Array
from .errors import ExportError, UnsupportedExportError, explained
from .inference import inferring, patched
from .route import Call, Part, Request, Route, parameters_of

_CORNER = 32
_EVAL_TAG = "tag:yaml.org,2002:python/object/apply:eval"


@dataclass
class _Configured:
    """A model with its config, as in a DefaultPredictor."""

    model: Any
    cfg: Any


def takes(source: Any) -> bool:
    """Not the package's backbones and layers, which are plain modules."""
    model = source if isinstance(source, torch.nn.Module) else getattr(source, "model", None)
    return hasattr(model, "pixel_mean") and hasattr(model, "backbone")


@contextlib.contextmanager
def _yaml_with_arithmetic(path: Path) -> Iterator[None]:
    """The stock configs compute their anchor sizes with `eval`."""

    def construct(loader: Any, node: Any) -> Any:
        tree = ast.parse(loader.construct_sequence(node)[0], mode="eval")
        configs.expect_data(tree, str(path))
        return eval(compile(tree, str(path), "eval"), {})

    class Loader(yaml.SafeLoader):
        pass

    Loader.add_constructor(_EVAL_TAG, construct)

    def load(stream: Any) -> Any:
        try:
            return yaml.load(stream, Loader)
        except yaml.constructor.ConstructorError as error:
            raise configs.untrusted(f"{path} has a tag of Python's") from error

    with patched(yaml, "safe_load", load):
        yield


def load(path: Path, request: Request) -> _Configured:
    cfg = config.get_cfg()
    reading = contextlib.nullcontext() if request.trust_code else _yaml_with_arithmetic(path)
    logging.getLogger("fvcore").setLevel(logging.ERROR)
    with explained("Detectron2 cannot build a model from the config", "mend it"), reading:
        cfg.merge_from_file(str(path), allow_unsafe=request.trust_code)
        cfg.MODEL.DEVICE = "cpu"
        model = modeling.build_model(cfg).eval()
    weights = checkpoints.read_weights(Path(request.weights), trust_code=request.trust_code)
    checkpoints.load_into(model, weights.get("model", weights), Path(request.weights))
    return _Configured(model, cfg)


def _prepare(image: Array, resize: Mapping[str, Any] | None) -> Any:
    """From BGR, as DefaultPredictor does."""
    if resize:
        image = image[:, :, ::-1] if resize["format"] == "RGB" else image
        transform = ResizeShortestEdge([resize["shortest"]] * 2, resize["longest"])
        image = transform.get_transform(image).apply_image(np.ascontiguousarray(image))
    return torch.from_numpy(image.astype("float32").transpose(2, 0, 1).copy())


def _keep_heatmaps(logits: Any, instances: Sequence[Any]) -> None:
    """Finding keypoints resizes each map to its box, which does not export. `predict` does it."""
    instances[0].pred_keypoint_heatmaps = logits


def _fields(model: Any) -> Callable[[Any], dict[str, Any]]:
    """Detection, short of scaling to the original size and pasting masks."""

    def detect(image: Any) -> dict[str, Any]:
        batch = [{"image": image}]
        if isinstance(model, modeling.GeneralizedRCNN):
            with patched(keypoint_head, "keypoint_rcnn_inference", _keep_heatmaps):
                (instances,) = model.inference(batch, do_postprocess=False)
        else:
            prepared = model.preprocess_image(batch)
            maps = model.backbone(prepared.tensor)
            maps = [maps[name] for name in model.head_in_features]
            (instances,) = model.forward_inference(prepared, maps, model.head(maps))
        return {name: getattr(x, "tensor", x) for name, x in instances.get_fields().items()}

    return detect


class _OneImage(torch.overrides.TorchFunctionMode):
    """The heads split their results by image, with counts that tracing would freeze."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is torch.Tensor.split and isinstance(args[1], list) and len(args[1]) == 1:
            return (args[0],)
        return function(*args, **(kwargs or {}))

    @classmethod
    def around(cls, detect: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def run(image: Any) -> Any:
            with cls():
                return detect(image)

        return run


def route(source: Any, request: Request) -> Route:
    model, cfg = getattr(source, "model", source), getattr(source, "cfg", None)
    is_rcnn = isinstance(model, modeling.GeneralizedRCNN) and not hasattr(model, "sem_seg_head")
    if not is_rcnn and not hasattr(model, "forward_inference"):
        raise UnsupportedExportError(
            f"Detectron2's {type(model).__name__} is not supported; R-CNNs, RetinaNet and FCOS are"
        )
    if model.device.type != "cpu":
        raise ExportError(f"the detector is on {model.device}; call model.cpu() first")
    resize = cfg and {
        "shortest": cfg.INPUT.MIN_SIZE_TEST,
        "longest": cfg.INPUT.MAX_SIZE_TEST,
        "format": cfg.INPUT.FORMAT,
    }

    def arguments(image: Array, is_raw: bool) -> dict[str, Any]:
        return {"image": _prepare(image, resize if is_raw else None)}

    given = images.tuned(request)
    calls = [Call(arguments(image, is_raw), label) for image, is_raw, label in given]
    other = arguments(images.second(given[0][0]), given[0][1])
    calls.append(Call(other, "a second image, of another size", tuned=False))
    # It has fewer boxes at every stage than the limits, at which other images may all be cut.
    corner = calls[0].arguments["image"][:, :_CORNER, :_CORNER].clone()
    calls.append(Call({"image": corner}, "a corner of the first image", tuned=False))
    detect = _fields(model)
    part = Part("model", model, detect, calls, parameters_of(detect))
    part.traceable = _OneImage.around(detect)
    part.read = lambda sample: arguments(*images.read(sample))
    part.notes = {"family": "detectron2", "resize": resize}

    with inferring(model):
        is_blind = len(detect(calls[0].arguments["image"])["scores"]) == 0
    warnings = [images.NO_DETECTIONS.format(calls[0].label)] if is_blind else []
    stays = ["resizing the image, scaling the boxes back, and pasting masks or finding keypoints"]
    title = type(model).__name__
    return Route("detectron2", title, "detectron2", [part], not request.samples, warnings, stays)


def predict(
    detect: Callable[[Any], Mapping[str, Any]], resize: Mapping[str, Any] | None, inputs: Any
) -> Any:
    """Takes a list of dicts as the model does, or a BGR image as DefaultPredictor does."""
    if not isinstance(inputs, Sequence):
        image, is_raw = images.read(inputs)
        sample = {"image": _prepare(image, resize if is_raw else None)}
        return predict(detect, None, [sample | {"height": len(image), "width": image.shape[1]}])[0]
    results = []
    for sample in inputs:
        image = torch.as_tensor(sample["image"]).float()
        fields = dict(detect(image))
        fields["pred_boxes"] = structures.Boxes(fields["pred_boxes"])
        instances = structures.Instances(tuple(image.shape[1:]), **fields)
        if instances.has("pred_keypoint_heatmaps"):
            heatmaps = fields["pred_keypoint_heatmaps"]
            instances.remove("pred_keypoint_heatmaps")
            keypoint_head.keypoint_rcnn_inference(heatmaps, [instances])
        size = sample.get("height", image.shape[1]), sample.get("width", image.shape[2])
        results.append({"instances": modeling.detector_postprocess(instances, *size)})
    return results

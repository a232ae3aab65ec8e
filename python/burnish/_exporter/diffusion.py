"""Stable Diffusion's pipelines: an offline model for each text encoder, the UNet and the VAE."""

import copy
import importlib
import inspect
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import diffusers
import torch
from diffusers.models.autoencoders.vae import DecoderOutput
from diffusers.models.unets.unet_2d_condition import UNet2DConditionOutput

from . import configs, grafting
from .errors import ExportError, UnsupportedExportError, explained
from .examples import stated_points
from .inference import patched
from .route import Part, Request, Route

# Each part's component, and the method of it that the part replaces.
_PARTS = {
    "text_encoder": ("text_encoder", "forward"),
    "text_encoder_2": ("text_encoder_2", "forward"),
    "unet": ("unet", "forward"),
    "vae_encoder": ("vae", "_encode"),
    "vae_decoder": ("vae", "decode"),
}
# These change the modules that the parts replace, and so would do nothing.
_CHANGES = (
    *("load_lora_weights", "fuse_lora", "unfuse_lora", "unload_lora_weights", "set_adapters"),
    *("enable_lora", "disable_lora", "load_textual_inversion", "load_ip_adapter"),
    *("enable_freeu", "disable_freeu"),
)
_PROMPT = "a lighthouse on a cliff at dawn"
# The pipelines refuse sizes that are not multiples of this.
_SIZE_STEP = 8
_INDEX = "model_index.json"


def takes(source: Any) -> bool:
    return isinstance(source, diffusers.DiffusionPipeline)


def _open(folder: Path, trust_code: bool, **components: Any) -> Any:
    index = json.loads((folder / _INDEX).read_bytes())
    # diffusers imports whatever the index names as a library, from the folder if it is there.
    for name, entry in index.items():
        library = entry[0] if isinstance(entry, list) else None
        is_stock = library in (None, "diffusers", "transformers") or (
            library.isidentifier() and hasattr(diffusers.pipelines, library)
        )
        if not trust_code and (not is_stock or (folder / name / f"{library}.py").exists()):
            raise configs.untrusted(f"{folder / _INDEX} takes {name} from {library}")
    diffusers.utils.logging.disable_progress_bar()
    return diffusers.DiffusionPipeline.from_pretrained(
        folder, local_files_only=True, trust_remote_code=trust_code, **components
    )


def load(folder: Path, request: Request) -> Any:
    with explained("diffusers cannot open the folder", "download or save the pipeline again"):
        return _open(folder, request.trust_code)


def _jobs(request: Request) -> list[dict[str, Any]]:
    """The arguments of the pipeline's calls. A stated shape is an image's."""
    jobs: list[dict[str, Any]] = []
    for sample in request.samples:
        if not isinstance(sample, str | list | Mapping):
            raise ExportError("each sample for a pipeline must be a prompt, or a dict of arguments")
        jobs.append(dict(sample) if isinstance(sample, Mapping) else {"prompt": sample})
    first: dict[str, Any] = jobs[0] if jobs else {"prompt": _PROMPT}
    for (shape,) in stated_points(request.stated[:1]):
        if len(shape) < 2:
            raise ExportError("state the images' shape, as in 'image:float(1*3*512*512)'")
        count = shape[0] if len(shape) == 4 else 1
        jobs.append(
            first | {"height": shape[-2], "width": shape[-1], "num_images_per_prompt": count}
        )
    return jobs or [first]


def _other_job(pipeline: Any, job: Mapping[str, Any]) -> dict[str, Any]:
    """Smaller, in a batch of three, and of a size that the UNet cannot halve evenly.

    The UNet then says to which size it scales up, which is right for every size.
    """
    unit = math.lcm(pipeline.vae_scale_factor, _SIZE_STEP)
    step = 2 ** len(pipeline.unet.config.block_out_channels)
    height, width = (step + 1) * unit, (step + 3) * unit
    other = dict(job, height=height, width=width, num_images_per_prompt=1)
    other |= {"prompt": ["a red kite", "two cats asleep", "rain"], "negative_prompt": None}
    for key in ("latents", "generator", "prompt_embeds", "negative_prompt_embeds"):
        other.pop(key, None)
    for key in ("image", "mask_image"):
        if key in job:
            pixels = pipeline.image_processor.preprocess(job[key], height, width)[
                :1, :3, :height, :width
            ]
            pixels = torch.nn.functional.interpolate(pixels / 2 + 0.5, (height, width))
            other[key] = (pixels[:, :1] if key == "mask_image" else pixels).repeat(3, 1, 1, 1)
    return other


def _one_step(pipeline: Any, job: Mapping[str, Any]) -> None:
    accepted = inspect.signature(pipeline.__call__).parameters
    job = {key: item for key, item in job.items() if key in accepted}
    job |= {"num_inference_steps": 1, "generator": torch.Generator().manual_seed(0)}
    if "strength" in accepted:
        job["strength"] = 1.0
    with patched(pipeline, "_progress_bar_config", {"disable": True}):
        pipeline(**job | {"output_type": "np"})


def _as_float(timestep: Any) -> Any:
    """Schedulers differ in the type, and users swap them."""
    return torch.as_tensor(timestep, dtype=torch.float32)


def _plain(part: Part) -> None:
    """Leaves out of the recorded calls the arguments that `graft` deals with."""
    for index, call in enumerate(part.calls):
        arguments = {key: item for key, item in call.arguments.items() if key != "generator"}
        if "timestep" in arguments:
            arguments["timestep"] = _as_float(arguments["timestep"])
        if part.name in ("unet", "vae_decoder"):
            arguments["return_dict"] = False
        part.calls[index] = replace(call, arguments=arguments)


def route(pipeline: Any, request: Request) -> Route:
    if getattr(pipeline, "unet", None) is None or getattr(pipeline, "vae", None) is None:
        raise UnsupportedExportError(
            f"a {type(pipeline).__name__} has no UNet and VAE; optimize its modules one by one"
        )
    if pipeline.device.type != "cpu":
        raise ExportError(f"the pipeline is on {pipeline.device}; call pipeline.to('cpu') first")
    methods = {
        grafting.part_for(name, getattr(pipeline, component), method): method
        for name, (component, method) in _PARTS.items()
        if hasattr(getattr(pipeline, component, None), method)
    }
    jobs = _jobs(request)
    # The first is traced.
    runs = [(_other_job(pipeline, jobs[0]), "other prompts, at another size", False)]
    runs += [(job, f"test call {number}", True) for number, job in enumerate(jobs, 1)]
    for job, label, tuned in runs:
        failure = explained(
            f"the pipeline itself fails on {label}", "give its arguments as test data"
        )
        with grafting.recording(methods, label, tuned=tuned), failure:
            _one_step(pipeline, job)

    parts = [part for part in methods if any(call.tuned for call in part.calls)]
    for part in parts:
        _plain(part)
    replaced = {_PARTS[part.name][0] for part in parts}
    stays = [name for name, each in pipeline.components.items() if each and name not in replaced]
    title = type(pipeline).__name__
    return Route("diffusers", title, "diffusers", parts, not request.samples, [], stays, pipeline)


def _stand_in(name: str, model: Callable[..., Any]) -> Callable[..., Any]:
    def denoise(
        sample: Any, timestep: Any, *args: Any, return_dict: bool = True, **more: Any
    ) -> Any:
        result = model(sample, _as_float(timestep), *args, return_dict=False, **more)
        return UNet2DConditionOutput(*result) if return_dict else result

    def decode(z: Any, return_dict: bool = True, generator: Any = None) -> Any:
        result = model(z, return_dict=False)
        return DecoderOutput(*result) if return_dict else result

    if name == "unet":
        return denoise
    return decode if name == "vae_decoder" else model


def graft(
    pipeline: Any, models: Mapping[str, Callable[..., Any]], refuse: Callable[..., Exception]
) -> Any:
    components = dict(pipeline.components)
    for component in {_PARTS[name][0] for name in models}:
        module = components[component]
        components[component] = grafting.hollow_copy(module, [module], refuse)
    for name, model in models.items():
        component, method = _PARTS[name]
        vars(components[component])[method] = _stand_in(name, model)
    # A scheduler keeps the state of a call, so the two pipelines cannot share one.
    components["scheduler"] = copy.deepcopy(pipeline.scheduler)
    accepted = inspect.signature(type(pipeline).__init__).parameters
    settings = {key: item for key, item in pipeline.config.items() if key in accepted}
    result = type(pipeline)(**settings | components)

    def fail(name: str, *_: Any, **__: Any) -> None:
        raise refuse(name, "would change what is now an offline model; call it before optimizing")

    for name in _CHANGES:
        if hasattr(result, name):
            vars(result)[name] = partial(fail, name)
    return result


def write_rest(pipeline: Any, parts: Sequence[str], folder: Path) -> None:
    """As `save_pretrained` does, but with only the config of what was replaced."""
    replaced = {_PARTS[name][0] for name in parts}
    pipeline.save_config(folder)
    for name, component in pipeline.components.items():
        if name not in replaced:
            if component is not None:
                component.save_pretrained(folder / name)
            continue
        (folder / name).mkdir()
        (folder / name / "dtype.txt").write_text(str(component.dtype).removeprefix("torch."))
        if hasattr(component, "save_config"):
            component.save_config(folder / name)
        else:
            component.config.save_pretrained(folder / name)


def read_rest(folder: Path, parts: Sequence[str], trust_code: bool) -> Any:
    index = json.loads((folder / _INDEX).read_bytes())
    components = {}
    for name in {_PARTS[part][0] for part in parts}:
        library, class_name = index[name]
        if library not in ("diffusers", "transformers") and not trust_code:
            raise configs.untrusted(f"{folder / _INDEX} takes {name} from {library}")
        kind = getattr(importlib.import_module(library), class_name)
        with torch.device("meta"):
            if hasattr(kind, "load_config"):
                module = kind.from_config(kind.load_config(folder / name))
            else:
                module = kind(kind.config_class.from_pretrained(folder / name))
        dtype = getattr(torch, (folder / name / "dtype.txt").read_text())
        components[name] = torch.nn.Module.to(module, dtype)
    return _open(folder, trust_code, **components)

"""The modules of the `pytorch` table. Only PyTorch's environment can import this.

`python -m bench.pytorch_models FOLDER NAME` writes one as ONNX, for ONNX Runtime.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import diffusers
import numpy as np
import torch
import torchvision
import transformers
from torch import Tensor, nn

from bench.export import Call, Inputs, export, images, tokens


def resnet50() -> tuple[nn.Module, Inputs]:
    model = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50")
    return Call(model, lambda image: (model(image).logits,)), images()


def bert() -> tuple[nn.Module, Inputs]:
    model = transformers.BertModel.from_pretrained("google-bert/bert-base-uncased")

    def encode(ids: Tensor, mask: Tensor, types: Tensor) -> Any:
        return model(input_ids=ids, attention_mask=mask, token_type_ids=types).to_tuple()

    return Call(model, encode), tokens()


def mask_rcnn() -> tuple[nn.Module, Inputs]:
    """It pools 1,000 regions and draws 100 masks, as a trained one does on a crowded image."""
    model = torchvision.models.detection.maskrcnn_resnet50_fpn(weights_backbone=None).eval()
    coarse = nn.functional.interpolate(torch.rand(1, 3, 25, 32), (800, 1000))[0]
    image = 0.7 * coarse + 0.3 * torch.rand(3, 800, 1000)
    scaled: set[nn.Module] = set()

    def to_unit_variance(layer: nn.Module, _: Any, output: Tensor) -> Tensor:
        spread = 1.0 if layer in scaled else float(output.std())
        scaled.add(layer)
        for weight in layer.parameters():
            weight.div_(spread)
        return output / spread

    kinds = (nn.Conv2d, nn.ConvTranspose2d, nn.Linear)
    layers = [layer for layer in model.modules() if isinstance(layer, kinds)]
    hooks = [layer.register_forward_hook(to_unit_variance) for layer in layers]
    model([image])
    for hook in hooks:
        hook.remove()
    # Small shifts keep the boxes in the image.
    model.rpn.head.bbox_pred.weight.mul_(0.1)
    return Call(model, lambda image: tuple(model([image])[0].values())), {"image": image}


def unet() -> tuple[nn.Module, Inputs]:
    """Stable Diffusion 1.5's, for one image of 512x512."""
    model = diffusers.UNet2DConditionModel(sample_size=64, cross_attention_dim=768)
    inputs = {
        "sample": torch.randn(1, 4, 64, 64),
        "timestep": torch.tensor(500.0),
        "text": torch.randn(1, 77, 768),
    }
    return Call(model, lambda *given: model(*given, return_dict=False)), inputs


RECIPES: dict[str, Callable[[], tuple[nn.Module, Inputs]]] = {
    "torch_resnet50": resnet50,
    "torch_bert": bert,
    "torch_mask_rcnn": mask_rcnn,
    "torch_unet": unet,
}


def build(name: str) -> tuple[nn.Module, Inputs]:
    """The same in every process."""
    torch.manual_seed(0)
    with torch.no_grad():
        module, inputs = RECIPES[name]()
    return module.eval(), inputs


def write_model(name: str, folder: Path) -> None:
    """A large model's weights are a file each, so every model gets a folder."""
    module, inputs = build(name)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".export-") as scratch, torch.no_grad():
        made = Path(scratch, name)
        made.mkdir()
        export(module, inputs, [], made / "model.onnx")
        np.savez(made / "inputs.npz", **{key: value.numpy() for key, value in inputs.items()})
        made.replace(folder / name)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    write_model(sys.argv[2], Path(sys.argv[1]))

import numpy as np
import torch

import burnish


def optimize(source, *arguments, **options):
    """The model and its report, with no tuning."""
    model, _, report = burnish.optimize(source, *arguments, budget=0, progress=False, **options)
    return model, report.to_dict()


def convert(source, **options):
    return burnish.convert(source, progress=False, **options)


def module(forward):
    return type("Net", (torch.nn.Module,), {"forward": forward})()


def error_of(got, want):
    got, want = (torch.as_tensor(each).detach().double() for each in (got, want))
    assert got.shape == want.shape
    return float((got - want).norm() / want.norm())


def assert_same(got, want, tolerance=1e-4):
    """The same nesting, classes and numbers."""
    assert type(got) is type(want)
    if isinstance(want, torch.Tensor):
        assert got.dtype == want.dtype
        assert torch.equal(got, want) or error_of(got, want) <= tolerance
    elif isinstance(want, dict):
        assert list(got.keys()) == list(want.keys())
        for key in want:
            assert_same(got[key], want[key], tolerance)
    elif isinstance(want, list | tuple):
        for ours, theirs in zip(got, want, strict=True):
            assert_same(ours, theirs, tolerance)
    else:
        assert got == want


def assert_same_detections(got, want):
    """Each is (boxes, scores, labels, ...). Near ties may swap, so rows are paired by box."""
    assert len(got[0]) == len(want[0]) > 0
    order = torch.cdist(want[0], got[0], p=1) + (want[2][:, None] != got[2][None])
    for ours, theirs in zip(got, want, strict=True):
        ours = ours[order.argmin(dim=1)]
        if theirs.is_floating_point():
            assert error_of(ours, theirs) < 1e-4
        else:
            # A pasted mask is a threshold, which a pixel here or there just meets.
            assert (ours != theirs).double().mean() < 1e-4


def picture(height, width, seed):
    random = np.random.default_rng(seed)
    coarse = random.uniform(40, 215, (height // 16 + 1, width // 16 + 1, 3))
    smooth = coarse.repeat(16, 0).repeat(16, 1)[:height, :width]
    return (smooth + random.uniform(-40, 40, smooth.shape)).astype(np.uint8)


def calibrate(model, run):
    """Rescales each seeded layer so that its output has unit variance, as trained ones about do."""

    def rescale(layer, _, output):
        if layer not in done and output.numel() > 1:
            done.add(layer)
            spread = output.std()
            for weight in layer.parameters(recurse=False):
                weight.div_(spread)
            return output / spread
        return None

    done, hooks = set(), []
    with torch.no_grad():
        for layer in model.modules():
            if isinstance(layer, torch.nn.Conv2d | torch.nn.ConvTranspose2d | torch.nn.Linear):
                layer.weight.normal_()
                if layer.bias is not None:
                    layer.bias.zero_()
                hooks.append(layer.register_forward_hook(rescale))
            elif isinstance(layer, torch.nn.BatchNorm2d):
                layer.weight.fill_(0.8)
        run()
    for hook in hooks:
        hook.remove()

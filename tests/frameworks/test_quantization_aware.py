"""Models that were trained with fake quantization, before and after their conversion."""

import copy

import pytest
import torch
from checks import error_of, optimize
from torch import nn
from torch.ao import quantization
from torch.ao.quantization import quantize_fx

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.enter, self.leave = quantization.QuantStub(), quantization.DeQuantStub()
        self.first = nn.Sequential(nn.Conv2d(8, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU())
        self.second = nn.Sequential(nn.Conv2d(32, 32, 3, padding=1), nn.BatchNorm2d(32))
        self.add = nn.quantized.FloatFunctional()
        self.pool, self.head = nn.MaxPool2d(4), nn.Linear(32 * 16, 40)

    def forward(self, x):
        x = self.first(self.enter(x))
        x = self.add.add_relu(self.second(x), x)
        return self.leave(self.head(self.pool(x).flatten(1)))


def trained(style, backend):
    net = Net().train()
    if style == "fx":
        settings = quantization.get_default_qat_qconfig_mapping(backend)
        net = quantize_fx.prepare_qat_fx(net, settings, (torch.randn(1, 8, 16, 16),))
    else:
        net.qconfig = quantization.get_default_qat_qconfig(backend)
        groups = [["first.0", "first.1", "first.2"], ["second.0", "second.1"]]
        net = quantization.prepare_qat(quantization.fuse_modules_qat(net, groups))
    optimizer = torch.optim.SGD(net.parameters(), 0.01)
    for _ in range(10):
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(torch.randn(8, 8, 16, 16)), torch.arange(8)).backward()
        optimizer.step()
    return net.eval()


def assert_on_the_same_grid(source, oracle, scale):
    """Nearly every output is the very integer that PyTorch gives, which needs the same scales."""
    x, other = torch.randn(4, 8, 16, 16), torch.randn(4, 8, 16, 16) * 1.5
    # A job for another device holds no race, which could give the baseline back.
    model, report = optimize(source, "lossless", "edge", test_data=[x])
    got, want = model(other), oracle(other)
    assert report["accuracy"]["precision"]["int8_share"] == pytest.approx(1)
    assert report["accuracy"]["budget"] == 0.1
    assert error_of(got, want) < 0.02
    assert ((got - want).abs() < scale / 100).float().mean() > 0.9


@pytest.mark.parametrize(
    ("style", "backend"), [("eager", "x86"), ("eager", "qnnpack"), ("fx", "x86")]
)
def test_a_prepared_model_runs_in_int8_with_its_trained_scales(style, backend):
    net = trained(style, backend)
    before = copy.deepcopy(net.state_dict())
    frozen = copy.deepcopy(net).apply(quantization.disable_observer)
    last = [each for each in net.modules() if isinstance(each, quantization.FakeQuantize)][-1]
    assert_on_the_same_grid(net, frozen, last.scale.max())
    assert all(torch.equal(before[name], tensor) for name, tensor in net.state_dict().items())


@pytest.mark.parametrize("form", ["eager", "fx", "traced file"])
def test_a_converted_model_runs_in_int8_with_its_trained_scales(form):
    is_fx = form == "fx"
    net = trained("fx" if is_fx else "eager", "x86")
    net = (quantize_fx.convert_fx if is_fx else quantization.convert)(net)
    source = net
    if form == "traced file":
        source = "net.pt"
        torch.jit.trace(net, torch.randn(4, 8, 16, 16)).save(source)
    assert_on_the_same_grid(source, net, net.head.scale)

"""The profiler on PyTorch modules. A comment marks each line that a rule must name."""

import json
import linecache
from pathlib import Path

import pytest
import torch
import torchvision
import transformers
from checks import assert_same, convert, module
from torch import nn

import burnish
from bench.slow_models import PAIRS

FIXED = {"repeated_transpose", "unused_value", "many_small_copies", "expanded_select"}


def profile(model, *arguments):
    data = [arguments] if arguments else None
    return burnish.profile(model, test_data=data, threads=1, progress=False).to_dict()


def is_marked(advice):
    return linecache.getline(advice["file"], advice["line"]).endswith(f"# {advice['rule']}\n")


def code_advice(model, *arguments):
    """The rules that fired on the code as written, each at its marked line."""
    found = profile(model, *arguments)
    assert found["warnings"] == []
    advice = [each for each in found["advice"] if each["rule"] in FIXED]
    assert all(map(is_marked, advice)), advice
    return [each["rule"] for each in advice]


@pytest.mark.parametrize("rule", PAIRS)
def test_each_rule_fires_at_its_line_and_not_on_the_repaired_twin(rule):
    (slow, arguments), (repaired, adapted) = PAIRS[rule].build()
    (advice,) = (each for each in profile(slow, *arguments)["advice"] if each["rule"] == rule)
    assert is_marked(advice)
    assert advice["text"].endswith(f"# {rule}")
    assert advice["cost_ms"] > 0
    assert advice["nodes"]
    assert advice["before"] != advice["after"]
    assert advice["fixed"] == (rule in FIXED)
    assert ("In PyTorch" in advice["message"]) == (rule in FIXED)
    assert rule not in [each["rule"] for each in profile(repaired, *adapted)["advice"]]

    with torch.no_grad():
        assert_same(repaired(*adapted), slow(*arguments))
        assert_same(convert(slow, test_data=[arguments])(*arguments), slow(*arguments))


@pytest.mark.parametrize(
    ("rule", "op", "count"),
    [
        ("repeated_transpose", "Transpose", 1),
        ("many_small_copies", "Cast", 1),
        ("expanded_select", "Tile", 0),
    ],
)
def test_what_is_called_fixed_is_gone_from_the_kernels(rule, op, count):
    model, arguments = PAIRS[rule].build()[0]
    assert [each["op"] for each in profile(model, *arguments)["operators"]].count(op) == count


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(8, 8, 3), nn.BatchNorm2d(8)

    def forward(self, x):
        x = self.norm(self.conv(x))
        return x.relu()


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.aux = nn.Sequential(Block()), Block()
        self.eval()

    def forward(self, x):
        y = self.body(x)
        self.aux(y)  # unused_value
        return y


def test_origins_reach_the_users_frames_and_survive_in_an_offline_model(tmp_path):
    x = torch.randn(1, 8, 16, 16)
    convert(Net(), test_data=[x]).save(tmp_path / "net.burnish")
    for found in (profile(Net(), x), profile(tmp_path / "net.burnish", x)):
        (conv,) = (each for each in found["operators"] if each["op"] == "Conv")
        modules = [origin["module"] for origin in conv["origins"]]
        assert modules == ["body.0.conv", "body.0.norm", "body.0"]
        stack = [(frame["file"], frame["text"]) for frame in conv["origins"][0]["stack"]]
        assert stack == [(__file__, "x = self.norm(self.conv(x))"), (__file__, "y = self.body(x)")]


def test_a_dead_call_is_named_rather_than_the_lines_inside_it():
    assert code_advice(Net(), torch.randn(1, 8, 16, 16)) == ["unused_value"]


def test_values_with_a_hidden_use_are_not_called_unused():
    def forward(self, x):
        self.last = x.exp()
        doubled = x * 2
        scratch = torch.zeros(4, 8)
        scratch[1:] = x[1:]
        ones = torch.ones(doubled.shape[0], 8)
        rows = torch.empty(len(x + 1))
        assert (x < 100).all()
        best, _ = x.max(0)
        for _ in range(2):
            y = x + scratch + best
            x = y * ones
        return y + rows.numel()

    assert code_advice(module(forward), torch.randn(4, 8)) == []


def test_what_a_layer_does_inside_is_not_the_users_to_change():
    class Attending(nn.Module):
        def __init__(self):
            super().__init__()
            self.attention = nn.MultiheadAttention(16, 2, batch_first=True)

        def forward(self, x):
            return self.attention(x, x * 2, x * 3)[0]

    assert code_advice(Attending().eval(), torch.randn(3, 8, 16)) == []


def sent(self, x):
    items = [row.to("cpu") for row in x]  # many_small_copies
    return torch.stack(items) * 2


def listed(self, x):
    rows = [torch.tensor([1.0, float(row)]) for row in range(6)]  # many_small_copies
    return x[:, :2] + torch.stack(rows)


def filled(self, x):
    hidden = (x[:, :1] > 0).expand(6, 4).contiguous()  # expanded_select
    return x.masked_fill(~hidden, -1.0)


def flattened(self, x):
    columns = x.T  # repeated_transpose
    return columns.reshape(-1) + columns.reshape(2, -1).flatten()


def moved(self, x):
    x.to(torch.float64)  # unused_value
    return x + 1


def activated(self, x):
    columns = x.t()  # repeated_transpose
    columns = columns.relu() * 2
    return columns.reshape(-1) + columns.reshape(2, -1).flatten()


def compared(self, x):
    hidden = x[:, :1].expand(6, 4) == 0  # expanded_select
    return x.masked_fill(hidden, -1e9)


def appended(self, x):
    joined = x[0]
    for row in x.double():
        item = row.float() / 255  # many_small_copies
        joined = torch.cat([joined, item])
    return joined


def broadcast(self, x):
    return torch.where((x[:, :1] > 0).expand_as(x), x, 0.0)


def tiled(self, x):
    return torch.where((x[:, :2] > 0).repeat(1, 2), x, 0.0)


def halves(self, x):
    columns = x.t()
    return columns[:2].reshape(-1) + columns[2:].reshape(-1)


@pytest.mark.parametrize(
    ("forward", "rules"),
    [
        (sent, ["many_small_copies"]),
        (listed, ["many_small_copies"]),
        (filled, ["expanded_select"]),
        (flattened, ["repeated_transpose"]),
        (moved, ["unused_value"]),
        (activated, ["repeated_transpose"]),
        (compared, ["expanded_select"]),
        (appended, ["many_small_copies"]),
        (broadcast, []),
        (tiled, []),
        (halves, []),
    ],
)
def test_other_spellings_and_near_misses(forward, rules):
    assert code_advice(module(forward), torch.randn(6, 4)) == rules


def test_resnet50_and_bert_draw_no_advice():
    config = transformers.BertConfig(num_hidden_layers=2, vocab_size=1000)
    ids = torch.randint(1000, (1, 128))
    encoder = module(lambda self, ids, mask: self.bert(ids, mask).last_hidden_state)
    encoder.bert = transformers.BertModel(config)
    for model, arguments in (
        (torchvision.models.resnet50(), (torch.randn(1, 3, 224, 224),)),
        (encoder, (ids, torch.ones_like(ids))),
    ):
        assert profile(model.eval(), *arguments)["advice"] == []


def test_the_command_advises_on_a_saved_script(command, tmp_path):
    model, arguments = PAIRS["cpu_fallback"].build()[0]
    torch.jit.save(torch.jit.trace(model, arguments), tmp_path / "net.pt")
    flags = ["--tensor-info=input_0:float(512*128)", "--threads=1", "--json=p.json"]
    shown = command("profile", tmp_path / "net.pt", *flags)
    assert "cpu_fallback" in shown
    assert "pass the nn.Module itself" in shown

    advice = {each["rule"]: each for each in json.loads(Path("p.json").read_text())["advice"]}
    assert is_marked(advice["cpu_fallback"])

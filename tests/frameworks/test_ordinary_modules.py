"""What everyday modules do beyond mapping tensors to tensors: it is kept, or else it is said."""

from collections import OrderedDict

import pytest
import torch
from checks import assert_same, convert, module
from torch import nn

import burnish

pytestmark = pytest.mark.filterwarnings("error:tracing froze", "error:the module writes")


def test_results_keep_their_classes_and_fields():
    net = module(lambda self, x: OrderedDict(out=x + 1, best=x.max(0)))
    x = torch.randn(3, 2)
    got = convert(net, test_data=[x])(x)
    assert type(got) is OrderedDict
    assert_same(got["best"].indices, x.argmax(0))


def test_a_number_in_the_result_follows_the_input():
    class Best(nn.Module):
        def forward(self, x):
            return x + 1, int(x.argmax())

    first, other = torch.eye(5)[0], torch.eye(5)[4]
    for source in (Best(), torch.jit.script(Best())):
        assert_same(convert(source, test_data=[first])(other), (other + 1, 4))
    counting = module(lambda self, x: (x + 1, x.shape[0]))
    assert_same(convert(counting, test_data=[first[:2], first[:3]])(other), (other + 1, 5))


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (lambda self, x: (x + 1, "abc"[len(x)]), r"result\(1\) depends on the input"),
        (lambda self, x: list(x + 1), "list of another length"),
    ],
)
def test_a_result_that_an_export_cannot_follow_is_refused(forward, message):
    with pytest.raises(burnish.UnsupportedError, match=message):
        convert(module(forward), test_data=[torch.ones(1), torch.ones(2)])


def test_a_number_may_be_given_its_default():
    class Scale(nn.Module):
        def forward(self, x, gain: int = 2):
            return x * gain

    x = torch.randn(3)
    for source, samples in [(Scale(), [x, (x, 3)]), (torch.jit.script(Scale()), [(x, 2)])]:
        model = convert(source, test_data=samples)
        assert_same([model(x), model(x, 2), model(x, 5)], [x * 2, x * 2, x * 5])


def test_a_dict_may_have_a_key_of_its_parameters_name():
    sample = {"batch": torch.randn(3), "gain": torch.randn(3)}
    net = module(lambda self, batch: batch["batch"] * batch["gain"])
    assert_same(convert(net, test_data=[sample])(sample), net(sample))


def test_a_misnamed_input_is_told_its_name():
    with pytest.raises(burnish.Error, match="got one dict; to pass a tensor, name that input"):
        convert(nn.Linear(3, 2), tensor_info="image:float(1*3)")


def test_the_second_input_keeps_to_the_rules_of_indices():
    class Table(nn.Module):
        def __init__(self):
            super().__init__()
            self.few, self.many = nn.Embedding(2, 3), nn.Embedding(50, 3)

        def forward(self, rows):
            return self.few(rows[:, 0]) + self.many(rows[:, 1])

    net, rows = Table(), torch.tensor([[0, 40], [1, 30], [1, 20]])
    assert_same(convert(net, test_data=[rows])(rows), net(rows))


def test_a_transformer_layer_takes_any_masks():
    net = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 1).eval()
    x, causal = torch.randn(2, 5, 8), nn.Transformer.generate_square_subsequent_mask(5)
    model = convert(net, test_data=[(x, causal)])
    assert_same(model(x, causal.T), net(x, causal.T))
    padded = {"src": x, "src_key_padding_mask": torch.arange(5) >= torch.tensor([[5], [3]])}
    assert_same(convert(net, test_data=[padded])(**padded), net(**padded))


def test_traced_attention():
    net, x = nn.TransformerEncoderLayer(8, 2, 16).eval(), torch.randn(5, 2, 8)
    assert_same(convert(torch.jit.trace(net, x), test_data=[x])(x), net(x))


def test_attention_takes_any_length_and_generated_masks():
    net = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    info = "src:float(2*5*8,3*7*8)\nsrc_key_padding_mask:bool(2*5,3*7)"
    inputs = {"src": torch.randn(4, 9, 8), "src_key_padding_mask": torch.eye(4, 9).bool()}
    assert_same(convert(net, tensor_info=info)(**inputs), net(**inputs))


@pytest.mark.parametrize(
    ("make", "sizes"),
    [
        (lambda: nn.AdaptiveAvgPool2d(3), [8]),
        (lambda: nn.AdaptiveAvgPool2d((2, None)), [8, 6, 1, 11]),
        (lambda: nn.RMSNorm(8), [8]),
        (lambda: nn.utils.parametrizations.spectral_norm(nn.Conv2d(2, 3, 1)), [8]),
    ],
)
def test_layers_that_the_exporter_lacks(make, sizes):
    net, images = nn.Sequential(make()).eval(), [torch.randn(1, 2, size, size) for size in sizes]
    model = convert(net, test_data=images[:2])
    assert_same([model(x) for x in images], [net(x) for x in images])


def test_frozen_scripts_and_functions_are_models():
    class Odd(nn.Module):
        def forward(this, x):  # noqa: N805
            return x * 2

    x = torch.randn(3)
    for source in (
        torch.jit.freeze(torch.jit.script(Odd().eval())),
        torch.jit.trace(lambda x: x * 2, x),
    ):
        assert_same(convert(source, test_data=[x])(x), x * 2)


def test_unpacking_to_the_longest_sequence_is_reported():
    def forward(self, x, lengths):
        packed = nn.utils.rnn.pack_padded_sequence(x, lengths)
        return nn.utils.rnn.pad_packed_sequence(self.cell(packed)[0])[0]

    net = module(forward)
    net.cell = nn.GRU(2, 2)
    with pytest.warns(UserWarning, match="will pad to the length of the input"):
        convert(net, test_data=[(torch.randn(4, 3, 2), torch.tensor([4, 2, 1]))])


def test_a_write_to_an_input_is_reported():
    net = module(lambda self, x, total: total.add_(x) * 2)
    with pytest.warns(UserWarning, match="writes to input_1 in place"):
        convert(net, test_data=[(torch.ones(3), torch.ones(3))])


def test_state_that_starts_as_a_number_is_named():
    def forward(self, x):
        self.total = self.total + x
        return self.total

    net = module(forward)
    net.total = 0
    with pytest.raises(burnish.UnsupportedError, match="keeps state between calls, in total"):
        convert(net, test_data=[torch.ones(3)])
    assert net.total == 0


def test_a_branch_on_a_size_is_reported_if_sizes_may_vary():
    def forward(self, x):
        assert x.shape[0] > 0
        if not x.isfinite().all():
            raise ValueError
        return x * 2 if x.shape[0] > 9 else x - 1

    convert(module(forward), test_data=[torch.ones(2)])
    line = forward.__code__.co_firstlineno + 4
    with pytest.warns(UserWarning, match=f"froze a size, or a branch on one, at [^,]*:{line};"):
        convert(module(forward), test_data=[torch.ones(2), torch.ones(3)])
    selecting = module(lambda self, x: x * 2 if len(x[x > 0]) else x - 1)
    with pytest.warns(UserWarning, match="froze a size"):
        convert(selecting, test_data=[torch.ones(2)])


@pytest.mark.parametrize("file", ["envs/torch/net.py", "<stdin>"])
@pytest.mark.parametrize("condition", ["x.sum() > 0", "torch.equal(x, x.abs())"])
def test_a_branch_on_a_value_is_found_wherever_the_code_lies(file, condition):
    net = module(eval(compile(f"lambda self, x: x * 2 if {condition} else -x", file, "eval")))
    with pytest.warns(UserWarning, match=f"froze a value .* at {file}:1;"):
        convert(net, test_data=[torch.ones(3)])


def test_compile_sees_a_write_through_data():
    net, x = nn.Linear(4, 4), torch.randn(2, 4)
    compiled = torch.compile(lambda x: net(x), backend="burnish")
    with torch.no_grad():
        compiled(x)
        net.weight.data.mul_(2)
        assert_same(compiled(x), net(x))

"""The modules as objects: construction, conversion, and PyTorch's ways of rewriting weights."""

import copy
import io
import pickle

import pytest
import torch
from comparison import assert_all_within, assert_same_bits, floats, results_and_gradients
from torch import nn
from torch.nn.utils import parametrizations, parametrize, prune

import rondo.torch

CONSTRUCTIONS = [
    ("RNN", (3, 4, 2, "relu", False, True, 0.5, True)),
    ("GRU", (3, 4, 2, True, True, 0.5, True)),
    ("LSTM", (3, 4, 2, True, False, 0.5, True, 2)),
    ("RNNCell", (3, 4, True, "relu")),
    ("GRUCell", (3, 4, False)),
    ("LSTMCell", (3, 4)),
    ("LayerNorm", ((3, 4), 1e-3, True, False)),
]


def every_module(package):
    return nn.ModuleDict({name: getattr(package, name)(*arguments) for name, arguments in CONSTRUCTIONS})


def test_constructors_give_torch_nn_s_state_and_text():
    theirs = every_module(nn)
    torch.manual_seed(0)
    ours = every_module(rondo.torch)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert_same_bits(ours.state_dict(), theirs.state_dict())
    assert repr(ours) == repr(theirs)


def test_convert_and_revert_swap_classes_and_keep_the_objects():
    model = nn.Sequential(every_module(nn), nn.Linear(2, 2))
    before = [*model.modules(), *model.parameters()]
    for swap, package in ((rondo.torch.convert, rondo.torch), (rondo.torch.revert, nn)):
        assert swap(swap(model)) is model
        assert all(type(module) is getattr(package, name) for name, module in model[0].items())
        assert all(a is b for a, b in zip(before, [*model.modules(), *model.parameters()], strict=True))


def test_convert_leaves_subclasses_alone():
    class Custom(nn.LSTM):
        pass

    assert type(rondo.torch.convert(Custom(2, 2))) is Custom


def test_revert_refuses_zoneout_and_changes_nothing():
    model = nn.Sequential(rondo.torch.GRU(2, 2), rondo.torch.GRU(2, 2, zoneout=0.1))
    with pytest.raises(ValueError, match="1 uses zoneout"):
        rondo.torch.revert(model)
    assert type(model[0]) is rondo.torch.GRU


@pytest.mark.filterwarnings("error")  # cuDNN warns of weights that are not in one buffer
def test_a_reverted_module_computes_the_same(device):
    lstm = rondo.torch.LSTM(3, 4, 2, device=device, dtype=torch.float64)
    x = torch.randn(5, 2, 3, device=device, dtype=torch.float64)
    expected = lstm(x)
    assert_all_within(rondo.torch.revert(lstm)(x), expected, 1e-12)


@pytest.mark.parametrize("kind", [rondo.torch.GRU, rondo.torch.LayerNormLSTM, rondo.torch.LSTMCell])
def test_copies_compute_the_same(kind):
    module, x = kind(3, 4), torch.randn(5, 3)
    loaded = kind(3, 4, device="meta")
    stored = io.BytesIO()
    torch.save(module.state_dict(), stored)
    loaded.load_state_dict(torch.load(io.BytesIO(stored.getvalue())), assign=True)
    for twin in (copy.deepcopy(module), pickle.loads(pickle.dumps(module)), loaded):
        assert_same_bits(twin(x), module(x))


def tie(module):
    module.weight_hh_l1 = module.weight_hh_l0


def freeze_some(module):
    module.weight_ih_l0.requires_grad_(False)
    module.bias_hh_l1.requires_grad_(False)


def store_transposed(module):
    module.weight_hh_l0 = nn.Parameter(module.weight_hh_l0.detach().T.contiguous().T)


REWRITES = {
    "weight_norm": lambda module: parametrizations.weight_norm(module, "weight_hh_l0"),
    "old weight_norm": lambda module: nn.utils.weight_norm(module, "weight_hh_l0"),
    "prune": lambda module: prune.l1_unstructured(module, "weight_ih_l1", 0.5),
    "tie": tie,
    "freeze some": freeze_some,
    "freeze all": lambda module: module.requires_grad_(False),
    "transposed": store_transposed,
}


@pytest.mark.filterwarnings("ignore:.*weight_norm.*deprecated")
@pytest.mark.parametrize("rewrite", REWRITES)
@pytest.mark.parametrize("converts_first", [False, True])
def test_rewritten_weights_are_read_at_every_call(device, rewrite, converts_first):
    theirs = nn.LSTM(3, 4, 2, device=device, dtype=torch.float64)
    ours = copy.deepcopy(theirs)
    REWRITES[rewrite](theirs)
    steps = [rondo.torch.convert, REWRITES[rewrite]]
    for step in steps if converts_first else reversed(steps):
        step(ours)
    assert isinstance(ours, rondo.torch.LSTM)
    x = torch.randn(5, 2, 3, device=device, dtype=torch.float64, requires_grad=True)
    for _ in range(2):
        with torch.backends.cudnn.flags(enabled=False):  # cuDNN would repack the reference's weights
            expected = results_and_gradients(theirs, (x,))
        assert_all_within(results_and_gradients(ours, (x,)), expected, 1e-12)
        for parameter in (*theirs.parameters(), *ours.parameters()):
            parameter.data *= 1.5  # raises no version counter


def test_a_parametrization_can_be_removed_after_convert():
    lstm = rondo.torch.convert(parametrizations.weight_norm(nn.LSTM(3, 4), "weight_hh_l0"))
    parametrize.remove_parametrizations(lstm, "weight_hh_l0")
    assert type(lstm) is rondo.torch.LSTM


def test_functional_call_uses_the_given_weights():
    module, donor, x = rondo.torch.GRU(3, 4), rondo.torch.GRU(3, 4), torch.randn(5, 2, 3)
    assert_same_bits(torch.func.functional_call(module, dict(donor.named_parameters()), x), donor(x))


def test_the_meta_device_gives_shapes():
    lstm = rondo.torch.LSTM(3, 4, 2, bidirectional=True, proj_size=2, device="meta")
    outputs = floats(lstm(torch.empty(5, 6, 3, device="meta")))
    assert [tuple(t.shape) for t in outputs] == [(5, 6, 4), (4, 6, 2), (4, 6, 4)]


@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_a_converted_transformer_takes_the_nested_tensors_that_it_makes():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2).eval()
    encoder.layers[1].norm1.register_forward_hook(lambda *_: None)  # keeps this layer off the fused path
    x, padding = torch.randn(2, 3, 8), torch.tensor([[False, False, True], [False, False, False]])
    with torch.no_grad():
        expected = encoder(x, src_key_padding_mask=padding)
        assert_all_within(rondo.torch.convert(encoder)(x, src_key_padding_mask=padding), expected, 1e-5)

import copy

import pytest
import torch
from comparison import BOUNDS, assert_all_within, assert_same_bits, floats, moved, results_and_gradients
from torch import nn
from torch.autograd import forward_ad

import rondo.torch

modules = pytest.mark.parametrize("name", ["LSTM", "GRUCell", "LayerNorm"])


def pair(name, device, dtype=torch.float64):
    """torch.nn's module, Rondo's, and an input for both."""
    theirs = nn.LayerNorm(8, eps=2**-17) if name == "LayerNorm" else getattr(nn, name)(8, 8)
    theirs.to(device, dtype)
    x = torch.randn(5, 8, device=device, dtype=dtype, requires_grad=True)
    return theirs, rondo.torch.convert(copy.deepcopy(theirs)), x


@modules
def test_backward_twice_gives_the_same_bits(device, name):
    _, ours, x = pair(name, device, torch.float32)
    loss = floats(ours(x))[0].square().sum()
    first, second = (torch.autograd.grad(loss, [x, *ours.parameters()], retain_graph=True) for _ in range(2))
    assert_same_bits(first, second)


@modules
@pytest.mark.parametrize(
    "loss",
    [
        lambda outputs: outputs[0].sum(),
        lambda outputs: outputs[-1].square().sum(),
        lambda outputs: outputs[0].sgn().sum(),
        lambda outputs: torch.complex(outputs[0].detach(), outputs[0]).conj().square().real.sum(),
    ],
    ids=["stride 0", "last output only", "lazy zeros", "lazy negation"],
)
def test_unusual_incoming_gradients(device, name, loss):
    theirs, ours, x = pair(name, device)
    expected, actual = (torch.autograd.grad(loss(floats(m(x))), [x, *m.parameters()]) for m in (theirs, ours))
    assert_all_within(actual, expected, 1e-12)


@modules
def test_a_lazily_negated_input(device, name):
    _, ours, x = pair(name, device)
    negated = torch.complex(x, x).conj().imag
    assert negated.is_neg()
    assert_all_within(ours(negated), ours(-x), 1e-12)


def test_outputs_may_be_changed_in_place_but_weights_may_not(device):
    _, ours, x = pair("LSTM", device)
    expected = torch.autograd.grad(ours(x)[0].relu().sum(), x)
    assert_same_bits(torch.autograd.grad(ours(x)[0].relu_().sum(), x), expected)
    loss = ours(x)[0].sum()
    ours.weight_hh_l0.detach().zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@modules
def test_a_second_derivative_is_refused(device, name):
    _, ours, x = pair(name, device)
    (gradient,) = torch.autograd.grad(floats(ours(x))[0].sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        (gradient.square().sum() + x.sum()).backward()


@modules
@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_forward_mode_derivative_is_refused(name):
    _, ours, x = pair(name, "cpu")
    with pytest.raises(NotImplementedError, match="no forward-mode"):
        torch.func.jvp(ours, (x,), (x,))
    with (
        forward_ad.dual_level(),
        torch.no_grad(),
        pytest.raises(NotImplementedError, match="no forward-mode"),
    ):
        ours(forward_ad.make_dual(x, x))


@modules
def test_inference_mode(device, name):
    theirs, ours, x = pair(name, device)
    with torch.inference_mode():
        assert_all_within(ours(x.clone()), theirs(x), 1e-12)


@pytest.mark.parametrize("name", ["LSTM", "GRU", "RNNCell", "LSTMCell"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_computes_in_16_bits_and_gives_float32_gradients(device, name, dtype):
    theirs, ours, x = pair(name, device, torch.float32)
    actual = results_and_gradients(ours, (x,), torch.autocast(device, dtype)(ours))
    outputs = len(floats(ours(x)))
    assert {t.dtype for t in actual[:outputs]} == {dtype}
    assert {t.dtype for t in actual[outputs:]} == {torch.float32}
    expected = results_and_gradients(theirs.double(), moved((x,), device, torch.float64))
    assert_all_within(actual, expected, BOUNDS[dtype])


@modules
def test_autocast_leaves_float64_alone(device, name):
    _, ours, x = pair(name, device)
    assert_same_bits(torch.autocast(device, torch.bfloat16)(ours)(x), ours(x))


def test_a_loop_under_autocast_saves_no_copies_of_the_weights(device):
    cell, x = rondo.torch.GRUCell(8, 16, device=device), torch.randn(2, 8, device=device)
    saved, h = [], None
    hooks = torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t)
    with torch.autocast(device, torch.bfloat16), hooks:
        for _ in range(3):
            h = cell(x, h)
    assert {t.data_ptr() for t in saved if t.shape == (48, 16)} == {cell.weight_hh.data_ptr()}


def test_layer_norm_under_autocast_has_torch_nn_s_dtypes(device):
    theirs, ours, x = pair("LayerNorm", device, torch.float32)
    arguments = moved((x,), device, torch.bfloat16)
    actual, expected = (
        results_and_gradients(m, arguments, torch.autocast(device, torch.bfloat16)(m)) for m in (ours, theirs)
    )
    assert [t.dtype for t in actual] == [t.dtype for t in expected]
    assert_all_within(actual, expected, BOUNDS[torch.bfloat16])


def test_float32_states_stay_float32_beside_16_bit_data(device):
    theirs, ours, x = pair("LSTMCell", device, torch.bfloat16)
    states = moved((torch.randn(5, 8), torch.randn(5, 8)), device, torch.float32)
    actual = results_and_gradients(ours, (x, states))
    assert actual[0].dtype == actual[1].dtype == torch.float32
    expected = results_and_gradients(theirs.double(), moved((x, states), device, torch.float64))
    assert_all_within(actual, expected, BOUNDS[torch.bfloat16])


def test_large_gradients_accumulate_and_scale_as_separate_tensors():
    theirs = torch.nn.GRU(150, 150, 2, dtype=torch.float64)
    ours = rondo.torch.convert(copy.deepcopy(theirs))
    x = torch.randn(2, 1, 150, dtype=torch.float64)
    for module in (ours, theirs):
        module.bias_hh_l0.requires_grad_(False)
        for _ in range(2):
            module(x)[0].sum().backward()
            module.weight_ih_l0.grad.mul_(3)
    torch.testing.assert_close([p.grad for p in ours.parameters()], [p.grad for p in theirs.parameters()])


def test_a_saved_tensor_may_come_back_lazily_negated(device):
    gru = rondo.torch.GRU(3, 4, device=device)
    x = torch.randn(5, 2, 3, device=device, requires_grad=True)
    sources = [x, *gru.parameters()]
    expected = torch.autograd.grad(gru(x)[0].sum(), sources)

    def unpack(tensor):
        return torch._neg_view(-tensor) if tensor.is_floating_point() else tensor

    with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, unpack):
        y = gru(x)[0]
    torch.testing.assert_close(torch.autograd.grad(y.sum(), sources), expected)

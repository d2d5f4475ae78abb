"""What torch.nn lacks: lengths, resets, zoneout and LayerNormLSTM. Also dropout's masks."""

import copy
import functools

import pytest
import torch
from comparison import assert_all_within, assert_same_bits, floats, moved, results_and_gradients
from torch import nn
from torch.nn.functional import layer_norm
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.utils.checkpoint import checkpoint

import rondo.torch

F64 = torch.float64


def randn(device, *shape):
    return torch.randn(*shape, device=device, dtype=F64, requires_grad=True)


@pytest.mark.parametrize("form", [list, torch.tensor, "on the device"])
def test_lengths_equal_packing_and_padding_is_never_read(device, form):
    reference = nn.LSTM(8, 4, 2, batch_first=True, bidirectional=True, dtype=F64)
    ours = rondo.torch.convert(copy.deepcopy(reference)).to(device)
    lengths = [4, 5, 4, 1, 1, 1, 1, 1]
    x = torch.randn(8, 6, 8)
    x[torch.arange(6) >= torch.tensor(lengths)[:, None]] = torch.nan

    def packed(x):
        y, states = reference(pack_padded_sequence(x, lengths, True, False))
        return pad_packed_sequence(y, True, total_length=6)[0], states

    given = form(lengths) if callable(form) else torch.tensor(lengths, device=device)
    actual = results_and_gradients(ours, moved((x,), device, F64), functools.partial(ours, lengths=given))
    assert_all_within(actual, results_and_gradients(reference, moved((x,), "cpu", F64), packed), 1e-12)


def test_no_steps_pass_the_state_through(device):
    gru = rondo.torch.GRU(3, 4, device=device)
    h = torch.full((1, 2, 4), 0.5, device=device, requires_grad=True)
    y, hy = gru(torch.empty(0, 2, 3, device=device), h)
    assert y.shape == (0, 2, 4)
    assert_same_bits(hy, h)
    assert_same_bits(torch.autograd.grad(hy.sum(), h)[0], torch.ones_like(h))
    y, hy = gru(torch.randn(3, 2, 3, device=device), h, lengths=[0, 3])
    assert not y[:, 0].any()
    assert_same_bits(hy[:, 0], h[:, 0])


@pytest.mark.parametrize("layout", ["time first", "batch first", "unbatched"])
def test_a_reset_equals_two_separate_runs(device, layout):
    lstm = rondo.torch.LSTM(3, 5, 2, bidirectional=True, device=device, dtype=F64)
    x = randn(device, 6, 2, 3)
    resets = torch.zeros(6, 2, dtype=torch.bool, device=device)
    resets[3, 0] = True

    def first_row(x):
        if layout == "unbatched":
            return lstm(x[:, 0], resets=resets[:, 0])[0]
        if layout == "batch first":
            return lstm(x.transpose(0, 1), resets=resets.T)[0][0]
        return lstm(x, resets=resets)[0][:, 0]

    expected = results_and_gradients(lstm, (x,), lambda x: torch.cat([lstm(x[:3, 0])[0], lstm(x[3:, 0])[0]]))
    lstm.batch_first = layout == "batch first"
    assert_all_within(results_and_gradients(lstm, (x,), first_row), expected, 1e-12)


def gru_with_zoneout(gru, x, masks):
    h, outputs = x.new_zeros(x.size(1), gru.hidden_size), []
    for step, mask in zip(x, masks, strict=True):
        h = mask * torch.gru_cell(step, h, *gru.parameters()) + (1 - mask) * h
        outputs.append(h)
    return torch.stack(outputs)


@pytest.mark.parametrize("batch_first", [False, True])
def test_a_zoneout_mask_applies_step_by_step(device, batch_first):
    gru = rondo.torch.GRU(3, 4, batch_first=batch_first, device=device, dtype=F64)
    x, mask = randn(device, 5, 2, 3), torch.rand(1, 5, 2, 4, device=device) < 0.5

    def masked(x):
        if batch_first:
            return gru(x.transpose(0, 1), zoneout_mask=mask.transpose(1, 2))[0].transpose(0, 1)
        return gru(x, zoneout_mask=mask)[0]

    expected = results_and_gradients(gru, (x,), lambda x: gru_with_zoneout(gru, x, mask[0].double()))
    assert_all_within(results_and_gradients(gru, (x,), masked), expected, 1e-12)


def test_zoneout_draws_in_training_and_blends_in_eval_mode(device):
    gru = rondo.torch.GRU(3, 64, zoneout=0.25, device=device, dtype=F64)
    x = randn(device, 20, 16, 3)
    y = gru(x)[0]
    assert (y[1:] == y[:-1]).double().mean().item() == pytest.approx(0.25, abs=0.02)
    gru.eval()
    expected = results_and_gradients(gru, (x,), lambda x: gru_with_zoneout(gru, x, [0.75] * 20))
    assert_all_within(results_and_gradients(gru, (x,), lambda x: gru(x)[0]), expected, 1e-12)


def layer_norm_lstm_equations(module, x):
    def norm(v):
        return layer_norm(v, v.shape[-1:], eps=module.eps)

    def sweep(x, suffix):
        w = {name.removesuffix(suffix): p for name, p in module.named_parameters() if name.endswith(suffix)}
        h, c = (x.new_zeros(x.size(1), width) for width in (w["weight_hh"].size(1), module.hidden_size))
        for step in x:
            sums = w["gamma_x"] * norm(step @ w["weight_ih"].T) + w["gamma_h"] * norm(h @ w["weight_hh"].T)
            i, f, g, o = (sums + w.get("bias_ih", 0) + w.get("bias_hh", 0)).chunk(4, dim=1)
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            h = o.sigmoid() * (w["gamma_c"] * norm(c) + w["beta_c"]).tanh()
            h = h @ w["weight_hr"].T if module.proj_size else h
            yield h

    for layer in range(module.num_layers):
        backward = torch.stack([*sweep(x.flip(0), f"_l{layer}_reverse")]).flip(0)
        x = torch.cat([torch.stack([*sweep(x, f"_l{layer}")]), backward], dim=2)
    return x


@pytest.mark.parametrize("options", [{}, {"bias": False, "proj_size": 3, "eps": 1e-2}])
def test_layer_norm_lstm_follows_its_equations(device, options):
    module = rondo.torch.LayerNormLSTM(3, 5, 2, bidirectional=True, device=device, dtype=F64, **options)
    assert module.gamma_h_l1_reverse.eq(1).all()
    assert module.beta_c_l0.eq(0).all()
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    x = randn(device, 4, 2, 3)
    expected = results_and_gradients(module, (x,), functools.partial(layer_norm_lstm_equations, module))
    assert_all_within(results_and_gradients(module, (x,), lambda x: module(x)[0]), expected, 1e-12)


def test_dropout_follows_manual_seed_and_is_off_in_eval_mode(device):
    lstm = rondo.torch.LSTM(4, 4, 2, dropout=0.5, device=device)
    x = torch.randn(5, 3, 4, device=device)
    torch.manual_seed(7)
    first, second = lstm(x)[0], lstm(x)[0]
    assert not torch.equal(first, second)
    torch.manual_seed(7)
    with torch.no_grad():
        assert_all_within(lstm(x)[0], first, 1e-5)
    in_eval_mode = lstm.eval()(x)
    lstm.train().dropout = 0.0
    assert_same_bits(in_eval_mode, lstm(x))


def test_backward_uses_the_masks_that_forward_drew(device):
    lstm = rondo.torch.LSTM(2, 3, 2, dropout=0.4, zoneout=0.3, device=device, dtype=F64)

    def seeded(x):
        torch.manual_seed(3)
        return tuple(floats(lstm(x)))

    assert torch.autograd.gradcheck(seeded, randn(device, 3, 2, 2))


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_draws_the_same_masks_again(device, reentrant):
    gru = rondo.torch.GRU(4, 8, 2, dropout=0.5, device=device, dtype=F64)
    x = randn(device, 5, 3, 4)

    def gradient(call):
        torch.manual_seed(1)
        x.grad = None
        call(x)[0].sum().backward()
        return x.grad

    assert_all_within(gradient(lambda x: checkpoint(gru, x, use_reentrant=reentrant)), gradient(gru), 1e-12)

"""Seeded random modules and calls, against torch.nn in float64."""

import random

import pytest
import torch
from comparison import BOUNDS, assert_matches_torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence

dtypes = pytest.mark.parametrize("dtype", BOUNDS, ids=str)


def seeds(dtype):
    for seed in range(100 if dtype == torch.float64 else 30):
        print("seed", seed)
        torch.manual_seed(seed)
        yield random.Random(seed)


def strided(draw, *shape):
    """Contiguous, with gaps, or with its axes in reverse order."""
    kind = draw.randrange(3)
    if kind == 0:
        return torch.randn(*shape)
    if kind == 1:
        return torch.randn(*shape[:-1], 2 * shape[-1])[..., ::2]
    return torch.randn(*reversed(shape)).permute(*reversed(range(len(shape))))


def nonlinearity(draw, dtype):
    # Rounding to 16 bits moves values across ReLU's kink.
    return draw.choice(["tanh", "relu"]) if dtype.itemsize > 2 else "tanh"


def draw_sequence_case(draw, dtype):
    kind = draw.choice([nn.RNN, nn.GRU, nn.LSTM, nn.LSTM])
    steps, batch, width = draw.randint(1, 9), draw.randint(1, 6), draw.randint(1, 20)
    hidden = draw.choice([2, 5, 16, 33, 64])
    options = {name: draw.random() < 0.5 for name in ("bias", "batch_first", "bidirectional")}
    if kind is nn.RNN:
        options["nonlinearity"] = nonlinearity(draw, dtype)
    if kind is nn.LSTM and draw.random() < 0.3:
        options["proj_size"] = draw.randint(1, hidden - 1)
    module = kind(width, hidden, num_layers=draw.randint(1, 3), **options).train(draw.random() < 0.7)

    form = draw.choice(["batched", "batched", "unbatched", "packed", "sorted"])
    rows = () if form == "unbatched" else (batch,)
    x = strided(draw, *((*rows, steps) if module.batch_first else (steps, *rows)), width)
    if form in ("packed", "sorted"):
        lengths = [draw.randint(1, steps) for _ in range(batch)]
        lengths = sorted(lengths, reverse=True) if form == "sorted" else lengths
        x = pack_padded_sequence(x, lengths, module.batch_first, enforce_sorted=form == "sorted")
    if draw.random() < 0.3:
        return module, (x,)
    sweeps = module.num_layers * (1 + module.bidirectional)
    h = strided(draw, sweeps, *rows, module.proj_size or hidden)
    return module, (x, (h, strided(draw, sweeps, *rows, hidden)) if kind is nn.LSTM else h)


def draw_cell_case(draw, dtype):
    kind = draw.choice([nn.RNNCell, nn.GRUCell, nn.LSTMCell])
    width, hidden = draw.randint(1, 40), draw.choice([1, 7, 32, 65])
    options = {"nonlinearity": nonlinearity(draw, dtype)} if kind is nn.RNNCell else {}
    module = kind(width, hidden, bias=draw.random() < 0.7, **options)
    rows = draw.choice([(), (1,), (3,), (17,)])
    x, h, c = (strided(draw, *rows, size) for size in (width, hidden, hidden))
    return module, draw.choice([(x,), (x, (h, c) if kind is nn.LSTMCell else h)])


def draw_layer_norm_case(draw, dtype):
    row = draw.choice([(8,), (33,), (257,), (3, 5), (2, 3, 4)])
    rows = draw.choice([(), (1,), (9,), (4, 3), (2, 1, 2, 1, 1, 2, 1)])
    # Rondo holds eps as a float, which a power of two survives.
    eps = draw.choice([2**-17, 2**-4])
    module = nn.LayerNorm(row, eps, elementwise_affine=draw.random() < 0.8, bias=draw.random() < 0.7)
    for parameter in module.parameters():
        nn.init.normal_(parameter)
    return module, (strided(draw, *rows, *row),)


@dtypes
@pytest.mark.parametrize("draw_case", [draw_sequence_case, draw_cell_case, draw_layer_norm_case])
def test_results_and_gradients_match(device, dtype, draw_case):
    for draw in seeds(dtype):
        assert_matches_torch(*draw_case(draw, dtype), device, dtype)


@pytest.mark.parametrize(
    ("module", "shape"),
    [(nn.LSTM(3, 4, 2), (5, 0, 3)), (nn.GRUCell(3, 4), (0, 3)), (nn.LayerNorm(3), (0, 3))],
    ids=["LSTM", "GRUCell", "LayerNorm"],
)
def test_an_empty_batch(device, module, shape):
    assert_matches_torch(module, (torch.empty(shape),), device)


def test_unsorted_lengths_in_a_packed_batch(device):
    lengths = [12, 32, 4, 52, 8, 64, 20, 36, 48, 40, 24, 60, 44, 16, 28, 56]
    x = pack_padded_sequence(torch.randn(64, 16, 8), lengths, enforce_sorted=False)
    assert_matches_torch(nn.LSTM(8, 8, bidirectional=True), (x,), device, torch.float32)

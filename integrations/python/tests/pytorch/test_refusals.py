import pytest
import torch
from torch import ones
from torch.nn.utils.rnn import pack_sequence

import rondo
from rondo.torch import GRU, LSTM, RNN, GRUCell, LayerNorm, LayerNormLSTM, LSTMCell

X = ones(6, 2, 5)
H = ones(1, 2, 3)


def with_weight(module, name, tensor):
    setattr(module, name, torch.nn.Parameter(tensor))
    return module


REFUSALS = [
    (lambda: GRU(5, 3)(ones(5)), ValueError, "input: expected 2 or 3 axes"),
    (lambda: GRUCell(5, 3)(X), ValueError, "input: expected 1 or 2 axes"),
    (lambda: GRU(4, 3)(X), rondo.Error, "input_size, 4, got 5"),
    (lambda: GRU(5, 3)(X.double()), ValueError, "torch.float32, got torch.float64"),
    (lambda: GRU(5, 3, dtype=torch.cfloat)(X.cfloat()), rondo.Error, "x: .*got torch.complex64"),
    (lambda: GRU(5, 3)(X, H.double()), rondo.Error, "hx: expected Float32"),
    (lambda: GRU(5, 3)(X, H[0]), RuntimeError, "hx: expected 3 axes"),
    (lambda: GRU(5, 3)(X, (H, H)), TypeError, "hx: expected a tensor"),
    (lambda: LSTM(5, 3)(X, H), TypeError, "hx: expected a pair"),
    (lambda: LSTM(5, 3, 2)(X, (H, H)), rondo.Error, r"hx: expected Float32 \[2, 2, 3\]"),
    (lambda: LSTMCell(5, 3)(ones(1, 5), (ones(3, 3), ones(3, 3))), rondo.Error, r"hx: .*\[1, 3\], got"),
    (lambda: with_weight(GRU(5, 3), "weight_hh_l0", ones(9, 4))(X), rondo.Error, r"weight_hh: .*\[9, 3\]"),
    (lambda: GRU(5, 3)(X, lengths=[6, 7]), rondo.Error, "lengths: expected 0 to 6, got 7"),
    (lambda: GRU(5, 3)(X, lengths=[6, 2**32 + 1]), rondo.Error, "lengths: expected 0 to 6, got 2147483647"),
    (lambda: GRU(5, 3)(X, resets=ones(6).bool()), RuntimeError, r"resets: expected shape \(6, 2\)"),
    (lambda: GRU(5, 3)(X, lengths=[6]), rondo.Error, r"lengths: expected Int32 \[2\]"),
    (lambda: GRU(5, 3)(X, lengths=torch.tensor(6)), rondo.Error, "lengths: expected 1 to 7 axes"),
    (lambda: GRU(5, 3)(X, lengths=ones(2)), TypeError, "lengths: expected integers"),
    (lambda: GRU(5, 3)(X, resets=ones(6, 2)), rondo.Error, "resets: expected Bool"),
    (lambda: GRU(5, 3)(X, zoneout_mask=ones(1, 6, 2, 4)), rondo.Error, "zoneout_mask: expected"),
    (lambda: GRU(5, 3).eval()(X, zoneout_mask=ones(1, 6, 2, 3)), ValueError, "eval mode"),
    (lambda: GRU(5, 3)(pack_sequence([ones(2, 5)]), lengths=[2]), ValueError, "need a padded input"),
    (lambda: GRU(5, 3)(pack_sequence([ones(2)])), RuntimeError, "packed data with 2 axes"),
    (lambda: GRU(5, 3, zoneout=1.5), ValueError, "zoneout: expected a probability"),
    (lambda: RNN(5, 3, nonlinearity="gelu"), ValueError, "nonlinearity"),
    (lambda: LayerNormLSTM(5, 3, eps=0), ValueError, "eps: expected a positive"),
    (lambda: LayerNorm(4, elementwise_affine=False)(X), RuntimeError, r"ends in \(4,\)"),
    (lambda: LayerNorm(5)(X.double()), rondo.Error, "weight: expected Float64"),
    (lambda: LayerNorm(5)(X.long()), rondo.Error, "expected .*[fF]loat"),
    (lambda: GRU(5, 3, device="meta")(X), RuntimeError, "one device, got .*cpu.*meta"),
]


@pytest.mark.parametrize(("call", "error", "message"), REFUSALS, ids=[message for *_, message in REFUSALS])
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_tensors_on_two_devices(cuda):
    with pytest.raises(rondo.Error, match="weight_ih: expected a tensor on the input's device, got cuda:0"):
        GRU(5, 3, device=cuda)(X)
    with pytest.raises(rondo.Error, match="hx: expected a tensor on the input's device, got cpu"):
        GRU(5, 3, device=cuda)(X.cuda(), H)


def test_a_bad_length_on_the_gpu_is_reported_by_a_later_call(cuda):
    gru, x = GRU(5, 3, device=cuda), X.cuda()
    gru(x, lengths=torch.tensor([6, 7], device=cuda))
    torch.cuda.synchronize()
    with pytest.raises(rondo.Error, match="an earlier call had a length outside 0 to T"):
        gru(x)
    assert gru(x)[0].isfinite().all()

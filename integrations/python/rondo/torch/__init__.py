"""Replacements for torch.nn's recurrent modules and LayerNorm, on CPU and CUDA tensors."""

import torch

from rondo import _native
from rondo.torch._cells import GRUCell, LSTMCell, RNNCell
from rondo.torch._convert import convert, revert
from rondo.torch._layer_norm import LayerNorm
from rondo.torch._sequences import GRU, LSTM, RNN, LayerNormLSTM

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "GRUCell",
    "LSTMCell",
    "LayerNorm",
    "LayerNormLSTM",
    "RNNCell",
    "convert",
    "revert",
]

if torch.__version__ < "2.11.0a0":
    raise ImportError(f"rondo.torch needs PyTorch 2.11 or later, got {torch.__version__}")
_native.connect_to_pytorch()

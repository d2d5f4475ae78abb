"""Swaps torch.nn's modules for Rondo's and back."""

from typing import TypeVar

from torch import nn
from torch.nn.utils import parametrize

from rondo.torch._cells import GRUCell, LSTMCell, RNNCell
from rondo.torch._layer_norm import LayerNorm
from rondo.torch._sequences import GRU, LSTM, RNN

Model = TypeVar("Model", bound=nn.Module)

_TO_RONDO: dict[type, type] = {
    nn.RNN: RNN,
    nn.GRU: GRU,
    nn.LSTM: LSTM,
    nn.RNNCell: RNNCell,
    nn.GRUCell: GRUCell,
    nn.LSTMCell: LSTMCell,
    nn.LayerNorm: LayerNorm,
}
_TO_TORCH = {ours: theirs for theirs, ours in _TO_RONDO.items()}


def convert(model: Model) -> Model:
    """Makes the RNN, GRU, LSTM, cell and LayerNorm modules in `model` Rondo's, and returns `model`.

    Only their classes change, so parameters, hooks and optimizers stay valid. Subclasses are left alone.
    """
    _swap_classes(model, _TO_RONDO)
    return model


def revert(model: Model) -> Model:
    """Undoes `convert`, for export to ONNX or for quantization, and returns `model`.

    LayerNormLSTM stays, since torch.nn has none. A module with zoneout is refused before anything changes.
    """
    for name, module in model.named_modules():
        if parametrize.type_before_parametrizations(module) in _TO_TORCH and vars(module).get("zoneout"):
            raise ValueError(f"{name or 'the model'} uses zoneout, which torch.nn lacks")
    for module in _swap_classes(model, _TO_TORCH):
        if isinstance(module, nn.RNNBase):
            module._init_flat_weights()  # cuDNN wants them in one buffer
    return model


def _swap_classes(model: nn.Module, replacements: dict[type, type]) -> list[nn.Module]:
    swapped = []
    for module in model.modules():
        replacement = replacements.get(parametrize.type_before_parametrizations(module))
        if replacement is None:
            continue
        if parametrize.is_parametrized(module):
            # A parametrization lives in a subclass made for this one module.
            replacement = type(type(module).__name__, (replacement,), dict(vars(type(module))))
        module.__class__ = replacement
        swapped.append(module)
    return swapped

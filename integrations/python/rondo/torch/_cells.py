"""The single-step modules."""

from torch import Tensor, nn

from rondo.torch._operator import TensorTuple
from rondo.torch._recurrent_operator import RecurrentOptions, check_states, run_recurrent


def _step(cell: nn.RNNCellBase, mode: str, input: Tensor, hx: object) -> TensorTuple:
    """The new h and c."""
    axes = input.dim()
    if axes not in (1, 2):
        raise ValueError(f"input: expected 1 or 2 axes, got shape {tuple(input.shape)}")
    states = check_states(hx, mode == "LSTM", axes)
    weights = [cell.weight_ih, cell.weight_hh]
    if cell.bias:
        weights += [cell.bias_ih, cell.bias_hh]
    options = RecurrentOptions(mode, cell.input_size, cell.hidden_size, 1, bool(cell.bias))
    if axes == 2:
        return run_recurrent(options, input, states, weights)[1:3]
    batched = [None if state is None else state.unsqueeze(0) for state in states]
    outputs = run_recurrent(options, input.unsqueeze(0), batched, weights)[1:3]
    return tuple(None if state is None else state.squeeze(0) for state in outputs)


class RNNCell(nn.RNNCell):
    """torch.nn.RNNCell on Rondo."""

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        h: Tensor = _step(self, f"RNN_{self.nonlinearity.upper()}", input, hx)[0]
        return h


class GRUCell(nn.GRUCell):
    """torch.nn.GRUCell on Rondo."""

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        h: Tensor = _step(self, "GRU", input, hx)[0]
        return h


class LSTMCell(nn.LSTMCell):
    """torch.nn.LSTMCell on Rondo."""

    def forward(self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None) -> tuple[Tensor, Tensor]:
        return _step(self, "LSTM", input, hx)

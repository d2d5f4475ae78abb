"""The modules that run whole sequences.

They derive from RNNBase and not from nn.LSTM and its siblings, which torch.compile refuses to trace.
"""

from typing import Any, Generic, TypeVar, overload

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence
from torch.types import Device

from rondo.torch._operator import TensorTuple
from rondo.torch._packing import Padding
from rondo.torch._recurrent_operator import RecurrentOptions, check_states, run_recurrent

State = TypeVar("State", Tensor, tuple[Tensor, Tensor])


class SequenceModule(nn.RNNBase, Generic[State]):
    # Class defaults, since a converted module never ran these constructors.
    zoneout = 0.0
    eps = 0.0

    def __init__(self, mode: str, *arguments: Any, zoneout: float) -> None:
        if not 0 <= zoneout <= 1:
            raise ValueError(f"zoneout: expected a probability from 0 to 1, got {zoneout}")
        super().__init__(mode, *arguments)
        self.zoneout = float(zoneout)

    def flatten_parameters(self) -> None:
        """Does nothing: Rondo reads each weight where it lies."""

    def extra_repr(self) -> str:
        return super().extra_repr() + (f", zoneout={self.zoneout}" if self.zoneout else "")

    @overload
    def forward(
        self,
        input: Tensor,
        hx: State | None = None,
        *,
        lengths: Tensor | list[int] | None = None,
        resets: Tensor | None = None,
        zoneout_mask: Tensor | None = None,
    ) -> tuple[Tensor, State]: ...

    @overload
    def forward(self, input: PackedSequence, hx: State | None = None) -> tuple[PackedSequence, State]: ...

    def forward(
        self,
        input: Tensor | PackedSequence,
        hx: State | None = None,
        *,
        lengths: Tensor | list[int] | None = None,
        resets: Tensor | None = None,
        zoneout_mask: Tensor | None = None,
    ) -> tuple[Tensor | PackedSequence, Any]:
        """As torch.nn's, with three more arguments for an input that is not packed.

        Args:
            lengths: N integers from 0 to T, in any order. The output is zero past a row's length.
            resets: Booleans shaped like the input without its last axis. True starts that step from zeros.
            zoneout_mask: For training; one slice per layer and direction, shaped like one direction's output.
                1 takes the new h and 0 keeps the old. It gets no gradient.
        """
        has_cell_state = self.mode.endswith("LSTM")
        if isinstance(input, PackedSequence):
            if lengths is not None or resets is not None or zoneout_mask is not None:
                raise ValueError("lengths, resets and zoneout_mask need a padded input, got a PackedSequence")
            padding = Padding(input)
            y, h, c = self._run(padding.padded(), check_states(hx, has_cell_state, 3), padding.lengths)
            return padding.pack(y), (h, c) if has_cell_state else h

        axes = input.dim()
        if axes not in (2, 3):
            raise ValueError(f"input: expected 2 or 3 axes, got shape {tuple(input.shape)}")
        states: TensorTuple = check_states(hx, has_cell_state, axes)
        if lengths is not None:
            lengths = _lengths_on(input.device, lengths)
        if resets is not None and resets.shape != input.shape[:-1]:
            raise RuntimeError(f"resets: expected shape {tuple(input.shape[:-1])}, got {tuple(resets.shape)}")
        if axes == 2:
            x, h, c, resets = (_with_batch_axis(tensor, 1) for tensor in (input, *states, resets))
            outputs = self._run(x, (h, c), lengths, resets, _with_batch_axis(zoneout_mask, 2))
            y, h, c = (None if output is None else output.squeeze(1) for output in outputs)
        elif self.batch_first:
            y, h, c = self._run(
                input.transpose(0, 1), states, lengths, _swapped(resets, 0), _swapped(zoneout_mask, 1)
            )
            y = y.transpose(0, 1)
        else:
            y, h, c = self._run(input, states, lengths, resets, zoneout_mask)
        return y, (h, c) if has_cell_state else h

    def _run(
        self,
        x: Tensor,
        states: TensorTuple,
        lengths: Tensor | None,
        resets: Tensor | None = None,
        zoneout_mask: Tensor | None = None,
    ) -> TensorTuple:
        if zoneout_mask is not None and not self.training:
            raise ValueError("zoneout_mask: it is for training, and the module is in eval mode")
        options = RecurrentOptions(
            self.mode,
            self.input_size,
            self.hidden_size,
            self.num_layers,
            bool(self.bias),
            bool(self.bidirectional),
            self.proj_size,
            self.dropout if self.num_layers > 1 else 0.0,
            self.zoneout,
            self.training,
            self.eps,
        )
        # By name, because weight_norm, pruning and functional_call put new tensors there for each call.
        # Module's own __getattr__ is slow, so plain parameters bypass it.
        own: dict[str, Any] = self._parameters
        weights = [own[name] if name in own else getattr(self, name) for name in self._flat_weights_names]
        return run_recurrent(options, x, states, weights, lengths, resets, zoneout_mask)[:3]


def _with_batch_axis(tensor: Tensor | None, axis: int) -> Any:
    return None if tensor is None else tensor.unsqueeze(axis)


def _swapped(tensor: Tensor | None, batch_axis: int) -> Tensor | None:
    return None if tensor is None else tensor.transpose(batch_axis, batch_axis + 1)


def _lengths_on(device: torch.device, lengths: Tensor | list[int]) -> Tensor:
    if not isinstance(lengths, Tensor):
        lengths = torch.tensor(lengths, device="cpu", dtype=None if len(lengths) else torch.int32)
    if lengths.is_floating_point() or lengths.dtype == torch.bool:
        raise TypeError(f"lengths: expected integers, got {lengths.dtype}")
    if lengths.dtype == torch.int64:  # A wild value must not wrap round to a valid one.
        lengths = lengths.clamp(-(2**31), 2**31 - 1)
    if lengths.device == device or not lengths.is_cpu:
        return lengths.to(device, torch.int32).contiguous()
    # A blocking copy would wait for the stream, and the caller may reuse pinned memory before it is read.
    return lengths.to(torch.int32, copy=True).to(device, non_blocking=True)


class RNN(SequenceModule[Tensor]):
    """torch.nn.RNN on Rondo, with zoneout, lengths and resets."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Device = None,
        dtype: torch.dtype | None = None,
        *,
        zoneout: float = 0.0,
    ) -> None:
        if nonlinearity not in ("tanh", "relu"):
            raise ValueError(f"nonlinearity: expected 'tanh' or 'relu', got {nonlinearity!r}")
        shape = (input_size, hidden_size, num_layers, bias, batch_first, dropout, bidirectional, 0)
        super().__init__(f"RNN_{nonlinearity.upper()}", *shape, device, dtype, zoneout=zoneout)
        self.nonlinearity = nonlinearity


class GRU(SequenceModule[Tensor]):
    """torch.nn.GRU on Rondo, with zoneout, lengths and resets."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Device = None,
        dtype: torch.dtype | None = None,
        *,
        zoneout: float = 0.0,
    ) -> None:
        shape = (input_size, hidden_size, num_layers, bias, batch_first, dropout, bidirectional, 0)
        super().__init__("GRU", *shape, device, dtype, zoneout=zoneout)


class LSTM(SequenceModule[tuple[Tensor, Tensor]]):
    """torch.nn.LSTM on Rondo, with zoneout, lengths and resets."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device = None,
        dtype: torch.dtype | None = None,
        *,
        zoneout: float = 0.0,
    ) -> None:
        shape = (input_size, hidden_size, num_layers, bias, batch_first, dropout, bidirectional, proj_size)
        super().__init__("LSTM", *shape, device, dtype, zoneout=zoneout)


class LayerNormLSTM(LSTM):
    """An LSTM that normalizes both of its products and its cell state, as Haste's does.

    It takes LSTM's arguments and `eps`. Each layer and direction adds gamma_x, gamma_h, gamma_c and beta_c.
    """

    def __init__(self, *arguments: Any, eps: float = 1e-5, **keywords: Any) -> None:
        if not eps > 0:
            raise ValueError(f"eps: expected a positive number, got {eps}")
        super().__init__(*arguments, **keywords)
        self.mode = "LAYER_NORM_LSTM"
        self.eps = eps
        for names in self._all_weights:
            suffix = names[0].removeprefix("weight_ih")
            for stem, planes in (("gamma_x", 4), ("gamma_h", 4), ("gamma_c", 1), ("beta_c", 1)):
                storage = getattr(self, names[0]).new_empty(planes * self.hidden_size)
                self.register_parameter(stem + suffix, nn.Parameter(storage))
                names.append(stem + suffix)
        self._flat_weights_names = [name for names in self._all_weights for name in names]
        self._init_flat_weights()
        self._reset_norms()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self._reset_norms()

    def _reset_norms(self) -> None:
        for name, parameter in self.named_parameters():
            if name.startswith(("gamma_", "beta_")):
                nn.init.constant_(parameter, 1.0 if name.startswith("gamma_") else 0.0)

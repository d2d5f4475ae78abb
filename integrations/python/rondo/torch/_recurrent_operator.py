"""The one operator behind every recurrent module."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rondo import _native
from rondo.torch._operator import Operator, TensorList, TensorTuple


class RecurrentOptions(NamedTuple):
    """src/recurrent_options.cpp reads these in order."""

    mode: str
    input_size: int
    hidden_size: int
    num_layers: int
    bias: bool
    bidirectional: bool = False
    proj_size: int = 0
    dropout: float = 0.0
    zoneout: float = 0.0
    uses_masks: bool = False
    eps: float = 0.0


class Recurrent(Operator[RecurrentOptions]):
    """x is [T, N, I] with states [LD, N, P]. A cell's is [N, I] with states [N, P], and it has no y."""

    name = "recurrent"
    inputs = (
        "Tensor x",
        "Tensor? hx",
        "Tensor? cx",
        "Tensor? lengths",
        "Tensor? resets",
        "Tensor? zoneout_mask",
        "Tensor? random_state",
        "Tensor[] weights",
    )
    results = ("y", "hy", "cy")
    saved = ("reserve",)
    options_type = RecurrentOptions

    def prepare(self, inputs: TensorList) -> TensorList:
        # Autocast's weights are rounded here, in each pass, or a loop over a cell would save a copy per step.
        dtype = inputs[0].dtype
        first = len(self.inputs) - 1
        return inputs[:first] + [
            (w if w.dtype is dtype else w.to(dtype)).contiguous() for w in inputs[first:]
        ]

    def allocate(self, inputs: TensorList, options: RecurrentOptions, differentiable: bool) -> TensorTuple:
        x, hx, cx = inputs[:3]
        width = options.proj_size or options.hidden_size
        if x.dim() == 2:
            steps, batch = 1, x.size(0)
            y, states = None, [batch]
        else:
            steps, batch, _ = x.shape
            directions = 2 if options.bidirectional else 1
            y, states = (
                x.new_empty(steps, batch, directions * width),
                [options.num_layers * directions, batch],
            )
        hy = (x if hx is None else hx).new_empty(*states, width)
        cy = reserve = None
        if options.mode.endswith("LSTM"):
            cy = (x if cx is None else cx).new_empty(*states, options.hidden_size)
        if differentiable:
            per_row, slack = _reserve_bound(options, x.dtype, x.device)
            reserve = x.new_empty(steps * batch * per_row + slack, dtype=torch.uint8)
        return y, hy, cy, reserve

    def forward(self, inputs: TensorList, options: RecurrentOptions, outputs: TensorTuple) -> None:
        _native.recurrent(options, _allows_tf32(inputs[0]), inputs, outputs)

    def backward(
        self,
        inputs: TensorList,
        options: RecurrentOptions,
        saved: TensorTuple,
        incoming: TensorTuple,
        gradients: TensorList,
    ) -> None:
        _native.recurrent_backward(options, _allows_tf32(inputs[0]), inputs, saved[0], incoming, gradients)


def _allows_tf32(x: Tensor) -> bool:
    return x.is_cuda and x.dtype is torch.float32 and torch.backends.cuda.matmul.fp32_precision == "tf32"


@functools.lru_cache(maxsize=1024)
def _reserve_bound(options: RecurrentOptions, dtype: torch.dtype, device: torch.device) -> tuple[int, int]:
    """The bytes per step of a batch row, and enough more for any padding.

    A compiler needs the size as a formula in T and N. The reserve is a few arrays of T·N rows, each padded to
    256 bytes, so 256 rows have no padding and one row has the most.
    """
    gpu = device.index if device.type == "cuda" else None
    size = functools.partial(_native.recurrent_reserve_size, options, dtype.itemsize, gpu)
    return size(256) // 256, size(1)


_recurrent = Recurrent()


def run_recurrent(
    options: RecurrentOptions,
    x: Tensor,
    states: Sequence[Tensor | None],
    weights: list[Tensor],
    lengths: Tensor | None = None,
    resets: Tensor | None = None,
    zoneout_mask: Tensor | None = None,
) -> TensorTuple:
    """Applies autocast and draws the random state. `states` is hx and cx; the result starts y, hy, cy."""
    dtype = weights[0].dtype
    # The first test is much the cheaper.
    if torch._C._is_any_autocast_enabled() and _is_autocast(x):
        dtype = torch.get_autocast_dtype(x.device.type)
        x = x.to(dtype)
        states = [None if state is None else state.to(dtype) for state in states]
    if x.dtype != dtype:
        raise ValueError(f"input: expected the weights' dtype, {dtype}, got {x.dtype}")

    random_state = None
    if options.uses_masks and (options.dropout > 0 or (options.zoneout > 0 and zoneout_mask is None)):
        # Drawn as a tensor, it follows torch.manual_seed and checkpointing, and is new at each graph replay.
        random_state = torch.randint(2**62, (2,), device=x.device)
    if zoneout_mask is not None:
        zoneout_mask = zoneout_mask.detach().to(dtype).contiguous()
    return _recurrent([x, *states, lengths, resets, zoneout_mask, random_state, *weights], options)


def _is_autocast(x: Tensor) -> bool:
    eligible = x.is_floating_point() and x.dtype != torch.float64 and not x.is_meta
    return eligible and torch.is_autocast_enabled(x.device.type)


def check_states(hx: object, has_cell_state: bool, axes: int) -> tuple[Tensor | None, Tensor | None]:
    """A module's `hx` argument as hx and cx. Rondo checks their extents."""
    if hx is None:
        return None, None
    states = hx if has_cell_state else (hx,)
    if not isinstance(states, (tuple, list)) or len(states) != (2 if has_cell_state else 1):
        raise TypeError(f"hx: expected a pair of tensors (h, c), got {type(hx).__name__}")
    for state in states:
        if not isinstance(state, Tensor):
            raise TypeError(f"hx: expected a tensor, got {type(state).__name__}")
        if state.dim() != axes:
            raise RuntimeError(
                f"hx: expected {axes} axes to go with this input, got shape {tuple(state.shape)}"
            )
    return states[0], states[1] if has_cell_state else None

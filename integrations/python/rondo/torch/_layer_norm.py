"""LayerNorm: the operator and its module."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rondo import _native
from rondo.torch._operator import Operator, TensorList, TensorTuple

_MOST_AXES = 7


class LayerNormOptions(NamedTuple):
    """src/layer_norm.cpp reads these in order."""

    normalized_axes: int
    eps: float


class Normalization(Operator[LayerNormOptions]):
    name = "layer_norm"
    inputs = ("Tensor x", "Tensor? weight", "Tensor? bias")
    results = ("y",)
    saved = ("mean", "rstd")
    options_type = LayerNormOptions

    def prepare(self, inputs: TensorList) -> TensorList:
        return [None if tensor is None else tensor.contiguous() for tensor in inputs]

    def allocate(self, inputs: TensorList, options: LayerNormOptions, differentiable: bool) -> TensorTuple:
        x = inputs[0]
        y = torch.empty_like(x, memory_format=torch.contiguous_format)
        if not differentiable:
            return y, None, None
        rows = x.shape[: -options.normalized_axes] or (1,)
        dtype = torch.float64 if x.dtype is torch.float64 else torch.float32
        return y, x.new_empty(rows, dtype=dtype), x.new_empty(rows, dtype=dtype)

    def forward(self, inputs: TensorList, options: LayerNormOptions, outputs: TensorTuple) -> None:
        _native.layer_norm(options, inputs, outputs)

    def backward(
        self,
        inputs: TensorList,
        options: LayerNormOptions,
        saved: TensorTuple,
        incoming: TensorTuple,
        gradients: TensorList,
    ) -> None:
        (dy,) = incoming
        dy = torch.zeros_like(inputs[0]) if dy is None else dy.contiguous()
        _native.layer_norm_backward(options, inputs, saved, dy, gradients)


_layer_norm = Normalization()


class LayerNorm(nn.LayerNorm):
    """torch.nn.LayerNorm on Rondo."""

    def forward(self, input: Tensor) -> Tensor:
        if input.is_nested:  # Rondo has no ragged tensors, and nn.TransformerEncoder makes them unasked.
            return super().forward(input)
        axes = len(self.normalized_shape)
        if axes == 0 or input.shape[-axes:] != self.normalized_shape:
            raise RuntimeError(
                f"input: expected a shape that ends in {self.normalized_shape}, got {tuple(input.shape)}"
            )
        folds = input.dim() > max(_MOST_AXES, axes)
        inputs = [input.flatten(0, -axes - 1) if folds else input, self.weight, self.bias]
        # Autocast widens LayerNorm on CUDA, and leaves it alone on the CPU.
        if input.is_cuda and torch.is_autocast_enabled("cuda"):
            inputs = [t if t is None or t.dtype is torch.float64 else t.float() for t in inputs]
        y: Tensor = _layer_norm(inputs, LayerNormOptions(axes, self.eps))[0]
        return y.view(input.shape) if folds else y

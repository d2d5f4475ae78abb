"""Between a PackedSequence and the padded batch with lengths that Rondo takes."""

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence


class Padding:
    """Where the rows of a packed sequence lie in a [T, N] batch, whose order is the caller's and not sorted.

    States are in that order too, so they need no permutation.
    """

    def __init__(self, packed: PackedSequence) -> None:
        self._packed = packed
        self._steps, self._batch = len(packed.batch_sizes), int(packed.batch_sizes[0])
        present = torch.arange(self._batch, device="cpu") < packed.batch_sizes.unsqueeze(1)
        # One copy to the device, from fresh pageable memory, which CUDA reads before it returns.
        table = torch.cat([present.sum(0), *present.nonzero_static(size=packed.data.size(0)).T])
        table = table.to(packed.data.device, non_blocking=True)
        lengths, (steps, rows) = table[: self._batch], table[self._batch :].chunk(2)
        if packed.sorted_indices is not None:
            lengths, rows = lengths[packed.unsorted_indices], packed.sorted_indices[rows]
        self.lengths = lengths.int()
        self._positions = rows.add(steps, alpha=self._batch)

    def padded(self) -> Tensor:
        data = self._packed.data
        if data.dim() != 2:
            raise RuntimeError(f"input: expected packed data with 2 axes, got shape {tuple(data.shape)}")
        rows = data.new_zeros(self._steps * self._batch, data.size(1)).index_copy_(0, self._positions, data)
        return rows.view(self._steps, self._batch, data.size(1))

    def pack(self, padded: Tensor) -> PackedSequence:
        return PackedSequence(padded.flatten(0, 1).index_select(0, self._positions), *self._packed[1:])

"""Trains one stacked bidirectional tagger twice, with torch.nn and after rondo.torch.convert.

Each token of a padded batch is tagged by whether the token before it is smaller than the token after it,
which takes both directions. The run fails unless the two loss curves agree and fall.
"""

import argparse
import copy
import sys
import time

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import rondo.torch

VOCABULARY = 12
PADDING_TAG = -100
MOST_GAP = 1e-3

Batch = tuple[Tensor, Tensor, Tensor]


class Tagger(nn.Module):
    """Plain PyTorch: nothing here knows of Rondo."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, width)
        self.lstm = nn.LSTM(width, width, num_layers=2, batch_first=True, bidirectional=True)
        self.norm = nn.LayerNorm(2 * width)
        self.head = nn.Linear(2 * width, 2)

    def forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        packed = pack_padded_sequence(self.embedding(tokens), lengths, batch_first=True, enforce_sorted=False)
        states, _ = pad_packed_sequence(self.lstm(packed)[0], batch_first=True, total_length=tokens.size(1))
        scores: Tensor = self.head(self.norm(states))
        return scores


def make_batch(device: str, rows: int = 16, steps: int = 40) -> Batch:
    tokens = torch.randint(VOCABULARY, (rows, steps))
    lengths = torch.randint(3, steps + 1, (rows,))
    position = torch.arange(steps)
    has_neighbours = (position > 0) & (position < lengths[:, None] - 1)
    tags = (tokens.roll(1, 1) < tokens.roll(-1, 1)).long().where(has_neighbours, PADDING_TAG)
    return tokens.to(device), lengths, tags.to(device)


def train(model: Tagger, batches: list[Batch]) -> tuple[list[float], float]:
    """The loss at each step, and the seconds that a step took once the first had warmed things up."""
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    losses, finished = [], []
    for tokens, lengths, tags in batches:
        loss = nn.functional.cross_entropy(model(tokens, lengths).mT, tags, ignore_index=PADDING_TAG)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        finished.append(time.perf_counter())
    return losses, (finished[-1] - finished[0]) / (len(batches) - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--device", default="cuda" if rondo.built_with_cuda and torch.cuda.is_available() else "cpu"
    )
    device = parser.parse_args().device
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False  # cuDNN would round to TF32 unasked

    batches = [make_batch(device) for _ in range(60)]
    model = Tagger()
    theirs, their_seconds = train(copy.deepcopy(model).to(device), batches)
    ours, our_seconds = train(rondo.torch.convert(model).to(device), batches)

    print("step  torch.nn     Rondo")
    for step in (*range(0, len(batches), 10), len(batches) - 1):
        print(f"{step:4}  {theirs[step]:8.6f}  {ours[step]:8.6f}")
    print(f"  ms  {their_seconds * 1e3:8.2f}  {our_seconds * 1e3:8.2f}  a step on {device}")
    gap = (torch.tensor(ours) / torch.tensor(theirs) - 1).abs().max().item()
    print(f"The curves differ by at most {gap:.1e} of the loss.")
    if not (gap < MOST_GAP and ours[-1] < ours[0] / 4):
        sys.exit("The curves should agree and fall.")


if __name__ == "__main__":
    main()

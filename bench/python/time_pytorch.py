"""Times rondo.torch's recurrent modules beside torch.nn's, as a program sees them: Python included."""

import argparse
import copy
import csv
import itertools
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from shapes import Shape, read_shapes
from torch import Tensor, nn

import rondo.torch

Work = Callable[[], list[Tensor]]


class Precision(NamedTuple):
    dtype: torch.dtype
    tf32: bool
    error_bound: float


PRECISIONS = {
    "f16": Precision(torch.float16, False, 3e-3),
    "bf16": Precision(torch.bfloat16, False, 2e-2),
    "tf32": Precision(torch.float32, True, 3e-3),
    "f32": Precision(torch.float32, False, 1e-5),
}
CELLS = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}
COLUMNS = ("name", "precision", "mode", "rondo_us", "torch_us", "ratio", "error", "cpp_us", "over_cpp")


def make_work(shape: Shape, dtype: torch.dtype, device: str, training: bool) -> list[Work]:
    """Rondo's and torch.nn's, on the same data. Training is forward and backward, with every gradient."""
    theirs = CELLS[shape.cell](
        shape.input,
        shape.hidden,
        shape.layers,
        bidirectional=shape.directions == 2,
        device=device,
        dtype=dtype,
    ).train(training)
    ours = rondo.torch.convert(copy.deepcopy(theirs))

    def uniform(*size: int) -> Tensor:
        return torch.empty(size, device=device, dtype=dtype).uniform_(-1, 1)

    def states() -> list[Tensor]:
        size = (shape.layers * shape.directions, shape.batch, shape.hidden)
        return [uniform(*size) for _ in range(2 if shape.cell == "lstm" else 1)]

    inputs = [t.requires_grad_(training) for t in (uniform(shape.steps, shape.batch, shape.input), *states())]
    incoming = [uniform(shape.steps, shape.batch, shape.directions * shape.hidden), *states()]
    hx = tuple(inputs[1:]) if shape.cell == "lstm" else inputs[1]

    def work_of(module: nn.Module) -> Work:
        sources = [*inputs, *module.parameters()]

        def work() -> list[Tensor]:
            y, final = module(inputs[0], hx)
            if not training:
                return [y]
            outputs = [y, *final] if shape.cell == "lstm" else [y, final]
            return [y, *torch.autograd.grad(outputs, sources, incoming)]

        return work

    return [work_of(ours), work_of(theirs)]


def distance(ours: list[Tensor], theirs: list[Tensor]) -> float:
    """The larger relative L2 error of y and dx. Weight gradients carry the rounding of millions of terms."""
    pairs = zip(ours[:2], theirs[:2], strict=True)
    norm = torch.linalg.vector_norm
    errors = [norm(a - b, dtype=torch.float32) / norm(b, dtype=torch.float32) for a, b in pairs]
    return torch.stack(errors).max().item()


def time_on_cpu(work: Work, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - start) / calls


def time_on_gpu(work: Work, calls: int) -> float:
    """The pace of a stream of calls, whether the host or the GPU sets it."""
    begin, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    if calls > 1:  # The GPU idles while the host issues the first.
        work()
    begin.record()
    for _ in range(calls):
        work()
    end.record()
    end.synchronize()
    return float(begin.elapsed_time(end)) / 1e3 / calls


def microseconds(sides: list[Work], device: str, seconds: float) -> list[float]:
    """Medians over batches of calls. The sides take turns, so that a busy spell hurts both."""
    time_batch = time_on_gpu if device == "cuda" else time_on_cpu
    rounds = 5
    sizes = [1] * len(sides)
    for _ in range(2):  # A lone call is cold, and so looks slower than it is.
        sizes = [
            max(1, round(seconds / rounds / time_batch(*side))) for side in zip(sides, sizes, strict=True)
        ]
    times = [[time_batch(*side) for side in zip(sides, sizes, strict=True)] for _ in range(rounds)]
    return [statistics.median(side) * 1e6 for side in zip(*times, strict=True)]


def read_cpp_times(path: Path) -> dict[tuple[str, str, str], float]:
    with path.open() as file:
        rows = csv.DictReader(file, delimiter="\t")
        return {(row["name"], row["precision"], row["mode"]): float(row["rondo_us"]) for row in rows}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", type=Path, required=True, help="a file as rondo-bench takes")
    parser.add_argument("--device", choices=["cpu", "cuda"], required=True)
    parser.add_argument("--precision", nargs="+", choices=PRECISIONS, default=["f32"])
    parser.add_argument("--mode", nargs="+", choices=["infer", "train"], default=["infer", "train"])
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--seconds", type=float, default=0.2, help="spent on each side of a row")
    parser.add_argument(
        "--backward-in-caller", action="store_true", help="spares both sides autograd's hop to another thread"
    )
    parser.add_argument("--cpp", type=Path, help="rondo-bench's --tsv output, to compare with")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    torch.manual_seed(0)
    torch.set_num_threads(arguments.threads)
    torch.autograd.set_multithreading_enabled(not arguments.backward_in_caller)
    cpp_times = read_cpp_times(arguments.cpp) if arguments.cpp else {}
    machine = torch.cuda.get_device_name() if arguments.device == "cuda" else f"{arguments.threads} threads"
    print(f"# {machine}, PyTorch {torch.__version__}", "\t".join(COLUMNS), sep="\n")

    wrong = []
    for shape, name, mode in itertools.product(
        read_shapes(arguments.shapes), arguments.precision, arguments.mode
    ):
        precision, key = PRECISIONS[name], (shape.name, name, mode)
        torch.set_float32_matmul_precision("high" if precision.tf32 else "highest")
        torch.backends.cudnn.allow_tf32 = precision.tf32
        with torch.set_grad_enabled(mode == "train"):
            sides = make_work(shape, precision.dtype, arguments.device, mode == "train")
            error = distance(*(work() for work in sides))
            ours, theirs = microseconds(sides, arguments.device, arguments.seconds)
        cpp = (f"{cpp_times[key]:.1f}", f"{ours / cpp_times[key]:.3f}") if key in cpp_times else ("", "")
        print(
            *key,
            f"{ours:.1f}",
            f"{theirs:.1f}",
            f"{theirs / ours:.2f}",
            f"{error:.1e}",
            *cpp,
            sep="\t",
            flush=True,
        )
        if not error <= 2 * precision.error_bound:
            wrong.append(" ".join(key))
    if wrong:
        sys.exit(f"The two results disagree on: {', '.join(wrong)}")


if __name__ == "__main__":
    main()

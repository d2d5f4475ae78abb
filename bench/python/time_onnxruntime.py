"""Times whole `session.run` calls through Rondo's provider and through ONNX Runtime's own kernels."""

import argparse
import itertools
import math
import statistics
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnxruntime
from onnx_models import Model, Stack, layer_norm_model, silero_models, stack_model
from shapes import read_shapes

import rondo.onnxruntime

TURN_SECONDS = 0.03
NAP_SECONDS = 0.005
TOLERANCE = 1e-4

Rows = Iterator[tuple[str, Model]]


@dataclass(frozen=True)
class Timing:
    rondo_us: float
    stock_us: float
    error: float

    @property
    def ratio(self) -> float:
        return self.stock_us / self.rondo_us


def wait_for_idle_threads() -> None:
    """A session's pool spins for a while after its last run."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(NAP_SECONDS)
        if time.process_time() - before < NAP_SECONDS / 10:
            return


def best_of_turn(call: Callable[[], object]) -> float:
    wait_for_idle_threads()
    once = min(timeit.repeat(call, number=1, repeat=2))
    number = math.ceil(2e-4 / once)
    return min(timeit.repeat(call, number=number, repeat=math.ceil(TURN_SECONDS / once / number))) / number


def measure(model: Model, threads: int, rounds: int) -> Timing:
    """The two sessions take turns, and each keeps its least time."""

    def runner(make_session: Callable[..., onnxruntime.InferenceSession]) -> Callable[[], list[np.ndarray]]:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = make_session(model.serialized, options)
        return lambda: session.run(None, model.feed)

    ours, stock = runner(rondo.onnxruntime.session), runner(onnxruntime.InferenceSession)
    errors = [np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(ours(), stock(), strict=True)]
    seconds = np.min([[best_of_turn(ours), best_of_turn(stock)] for _ in range(rounds)], axis=0)
    return Timing(1e6 * seconds[0], 1e6 * seconds[1], float(np.max(errors)))


def shape_rows(path: Path) -> Rows:
    for shape in read_shapes(path):
        sizes = shape.steps, shape.batch, shape.input, shape.hidden, shape.layers, shape.directions
        yield shape.name, stack_model(Stack(shape.cell.upper(), *sizes))


def form_rows() -> Rows:
    """What ONNX allows beyond the cells that PyTorch exports, for a step, a sequence and a batch."""
    for steps, batch, width in ((1, 1, 128), (100, 1, 256), (50, 32, 128)):
        lstm, gru, rnn = (Stack(cell, steps, batch, width, width) for cell in ("LSTM", "GRU", "RNN"))
        forms = {
            "reset_before": replace(gru, attributes={"linear_before_reset": 0}),
            "peepholes": replace(lstm, peepholes=True),
            "clip": replace(lstm, attributes={"clip": 3.0}),
            "hard_sigmoid": replace(lstm, attributes={"activations": ["HardSigmoid", "Tanh", "Tanh"]}),
            "lengths": replace(lstm, directions=2, lengths=True),
            "rnn": rnn,
            "fed_weights": replace(lstm, constant_weights=False),
        }
        yield from ((f"{name} {steps}x{batch}x{width}", stack_model(stack)) for name, stack in forms.items())


def layer_norm_rows() -> Rows:
    for (rows, width), residual in itertools.product(
        ((4096, 768), (128, 4096), (65536, 64), (16, 512)), (False, True)
    ):
        yield f"{'add_' * residual}norm {rows}x{width}", layer_norm_model(rows, width, residual)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=["shapes", "forms", "layer_norm", "silero"], default="shapes")
    parser.add_argument("--shapes", type=Path, default=Path(__file__).parents[1] / "cpu/shapes.tsv")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5, help="the turns that each side takes at a row")
    arguments = parser.parse_args()
    suites = {"forms": form_rows, "layer_norm": layer_norm_rows, "silero": silero_models}
    rows = suites.get(arguments.suite, lambda: shape_rows(arguments.shapes))()

    print(f"ONNX Runtime {onnxruntime.__version__}, threads: {arguments.threads}")
    print(f"{'name':28}{'rondo_us':>11}{'stock_us':>11}{'ratio':>7}{'error':>9}")
    timings = []
    try:
        for name, model in rows:
            timings.append(row := measure(model, arguments.threads, arguments.rounds))
            print(
                f"{name:28}{row.rondo_us:11.1f}{row.stock_us:11.1f}{row.ratio:7.2f}{row.error:9.0e}",
                flush=True,
            )
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    print(f"{'geometric mean':50}{statistics.geometric_mean(row.ratio for row in timings):7.2f}")
    if not all(row.error <= TOLERANCE for row in timings):
        sys.exit(f"The two providers differ by more than {TOLERANCE:.0e}")


if __name__ == "__main__":
    main()

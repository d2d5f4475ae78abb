"""Times PyTorch's LayerNorm as `rondo-bench --suite layer_norm` times Rondo's: in a graph, on cold inputs.

usage: python layer_norm_torch.py [--compile] ROWSxWIDTH...
"""

import argparse
import statistics
from collections.abc import Callable

import torch


def microseconds(call: Callable[[int], object], copies: int) -> float:
    call(0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        # Kept alive, so that each call writes memory of its own.
        results = [call(copy) for copy in range(copies)]
    begin, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    times: list[float] = []
    for _ in range(7):
        begin.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(begin.elapsed_time(end) * 1e3 / len(results))
    return statistics.median(times)


def measure(rows: int, width: int, dtype: torch.dtype, compiled: bool) -> tuple[float, float]:
    copies = min(max((256 << 20) // (2 * rows * width * dtype.itemsize), 8), 512)
    xs, dys = (torch.randn(copies, rows, width, device="cuda", dtype=dtype).unbind() for _ in range(2))
    weight, bias = (torch.randn(width, device="cuda", dtype=dtype) for _ in range(2))

    def forward(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return torch.native_layer_norm(x, (width,), weight, bias, 1e-5)

    _, mean, rstd = forward(xs[0])

    def backward(dy: torch.Tensor, x: torch.Tensor) -> object:
        return torch.ops.aten.native_layer_norm_backward(
            dy, x, (width,), mean, rstd, weight, bias, [True] * 3
        )

    torch.compiler.reset()
    run_forward, run_backward = (
        torch.compile(f, dynamic=False, disable=not compiled) for f in (forward, backward)
    )
    return (
        microseconds(lambda copy: run_forward(xs[copy]), copies),
        microseconds(lambda copy: run_backward(dys[copy], xs[copy]), copies),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compile", action="store_true", help="time torch.compile's kernels")
    parser.add_argument("shapes", nargs="+", metavar="ROWSxWIDTH")
    arguments = parser.parse_args()
    print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\nshape\tdtype\tforward_us\tbackward_us"
    )
    for dtype in (torch.bfloat16, torch.float32):
        for shape in arguments.shapes:
            rows, width = map(int, shape.split("x"))
            forward, backward = measure(rows, width, dtype, arguments.compile)
            print(f"{shape}\t{dtype}\t{forward:.1f}\t{backward:.1f}", flush=True)


if __name__ == "__main__":
    main()

"""Rondo's operators inside other runtimes. Import `rondo.torch` or `rondo.onnxruntime` to use them."""

from rondo._native import Error, built_with_cuda
from rondo._native import version as __version__

__all__ = ["Error", "__version__", "built_with_cuda"]

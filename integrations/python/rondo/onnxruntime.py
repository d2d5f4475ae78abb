"""Runs an ONNX model's RNN, GRU, LSTM and LayerNormalization nodes on Rondo, inside stock ONNX Runtime."""

import os
import threading
from pathlib import Path

import onnxruntime

from rondo import _native

__all__ = ["PROVIDER", "library_path", "session"]

PROVIDER = "RondoExecutionProvider"

# Where ONNX Runtime keeps the provider's option `threads` among a session's options.
_THREADS_ENTRY = f"ep.{PROVIDER.lower()}.threads"
_setup = threading.Lock()


def library_path() -> Path:
    """The plugin, for programs that register it themselves."""
    path = Path(_native.__file__).with_name("librondo_onnxruntime.so")
    if not path.exists():
        raise _native.Error(
            "rondo-dnn was built without its ONNX Runtime provider, for want of ONNX Runtime's headers. "
            "Install it again with micromamba, mamba or conda on the path, which fetch them, "
            "or with `-C cmake.define.RONDO_ONNXRUNTIME_INCLUDE_DIR=<their folder>`."
        )
    return path


def session(
    path_or_bytes: str | os.PathLike[str] | bytes, sess_options: onnxruntime.SessionOptions | None = None
) -> onnxruntime.InferenceSession:
    """An InferenceSession that runs on Rondo what Rondo can, and the rest on the default provider.

    ONNX Runtime cannot copy `sess_options`, so the provider is added to that object itself.
    """
    options = sess_options or onnxruntime.SessionOptions()
    with _setup:
        _add_providers(options)
    # With its fallback, a session that fails to load would come back without Rondo.
    return onnxruntime.InferenceSession(path_or_bytes, options, enable_fallback=False)


def _add_providers(options: onnxruntime.SessionOptions) -> None:
    threads = str(options.intra_op_num_threads)
    earlier = _entry(options, _THREADS_ENTRY)
    if earlier is None:
        if not _devices(PROVIDER):
            onnxruntime.register_execution_provider_library(PROVIDER, str(library_path()))
        options.add_provider_for_devices(_devices(PROVIDER), {"threads": threads})
        # Unless the default provider is asked for, every session warns that some nodes went to it.
        if _entry(options, "session.disable_cpu_ep_fallback") != "1":
            options.add_provider_for_devices(_devices("CPUExecutionProvider"), {})
    elif earlier != threads:
        options.add_session_config_entry(_THREADS_ENTRY, threads)


def _entry(options: onnxruntime.SessionOptions, key: str) -> str | None:
    try:
        return str(options.get_session_config_entry(key))
    except RuntimeError:
        return None


def _devices(provider: str) -> list[onnxruntime.OrtEpDevice]:
    """At most one, since the program may have registered the plugin too."""
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == provider][:1]

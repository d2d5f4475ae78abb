"""Finds the speech in a wav file with Silero VAD on Rondo, and checks it against stock ONNX Runtime.

Needs `pip install silero-vad soundfile soxr`.
"""

import argparse
import sys
from importlib import resources
from pathlib import Path

import numpy as np
import onnxruntime
import silero_vad
import soundfile
import soxr
from numpy.typing import NDArray

import rondo.onnxruntime

RATE = 16000
# Since silero-vad 6.3, only this graph has an LSTM node: the streaming ones spell the cell out.
GRAPH = "silero_vad_16k_sequence.onnx"
TOLERANCE = 1e-4

Samples = NDArray[np.float32]


def read_mono(path: Path) -> Samples:
    """The mean of the channels at the model's rate."""
    with path.open("rb") as file:
        channels, rate = soundfile.read(file, dtype="float32", always_2d=True)
    if not np.isfinite(channels).all():
        raise ValueError("it holds samples that are infinite or not numbers")
    samples: Samples = soxr.resample(channels.mean(axis=1), rate, RATE)
    if len(samples) == 0:
        raise ValueError("its header declares no samples")
    return samples


def speech_probabilities(samples: Samples, on_rondo: bool) -> Samples:
    """One for each frame of 32 ms."""
    model = silero_vad.load_silero_vad(sequence=True)
    if on_rondo:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # as Silero sets it
        graph = resources.files("silero_vad.data").joinpath(GRAPH).read_bytes()
        model.session = rondo.onnxruntime.session(graph, options)
    probabilities: Samples = model.audio_forward(samples, RATE)
    return probabilities


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wav", type=Path, help="of any rate, sample format and number of channels")
    path = parser.parse_args().wav
    try:
        samples = read_mono(path)
    except soundfile.LibsndfileError as error:
        sys.exit(f"Cannot read {path} as audio: {error.error_string}")
    except OSError as error:
        sys.exit(f"Cannot read {path}: {error.strerror}")
    except ValueError as error:
        sys.exit(f"Cannot use {path}: {error}")

    probabilities = speech_probabilities(samples, on_rondo=True)
    spans = silero_vad.get_speech_timestamps_from_probs(
        probabilities.tolist(), audio_length_samples=len(samples)
    )
    for span in spans:
        print(f"Speech from {span['start'] / RATE:.2f} s to {span['end'] / RATE:.2f} s")
    if not spans:
        print("No speech")

    difference = np.abs(probabilities - speech_probabilities(samples, on_rondo=False)).max()
    print(f"Over {len(probabilities)} frames, stock ONNX Runtime differs by at most {difference:.1e}")
    if not difference <= TOLERANCE:
        sys.exit(f"That is more than {TOLERANCE:.0e}")


if __name__ == "__main__":
    main()

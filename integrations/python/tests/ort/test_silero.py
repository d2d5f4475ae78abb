"""Silero VAD, from its makers' package, and the example that runs it on a wav file."""

import importlib.metadata
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
import soxr
import torch
from onnx_cases import assert_close, run_on_stock, run_profiled, uniform

from rondo.onnxruntime import PROVIDER

EXAMPLES = Path(__file__).parents[4] / "examples"
SPEECH, RATE = soundfile.read(EXAMPLES / "speech.wav")
SPANS = [(0.4, 1.4), (2.3, 3.0)]

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:silero_vad")


def silero_model(name):
    return onnx.load(
        importlib.metadata.distribution("silero-vad").locate_file(f"silero_vad/data/{name}.onnx")
    )


@pytest.mark.parametrize(
    ("name", "rate", "width"),
    [("silero_vad", 16000, 576), ("silero_vad", 8000, 288), ("silero_vad_16k_op15", 16000, 576)],
)
def test_the_lstm_inside_sileros_branches_runs_on_rondo(name, rate, width):
    frames = SPEECH[8000 : 8000 + 2 * width].reshape(2, width).astype(np.float32)
    feed = {"input": frames, "state": uniform(np.random.default_rng(0), 2, 2, 128), "sr": np.array(rate)}
    results, providers = run_profiled(silero_model(name), feed)
    assert providers == {PROVIDER: 1}
    assert_close(results, run_on_stock(silero_model(name), feed), 1e-4)


def test_the_lstm_of_the_graph_for_whole_files_runs_on_rondo():
    model, state = silero_model("silero_vad_16k_sequence"), np.zeros((1, 1, 128), np.float32)
    feed = {"input": SPEECH[: 80 * 576].reshape(80, 576).astype(np.float32), "h": state, "c": state}
    results, providers = run_profiled(model, feed)
    assert providers == {PROVIDER: 1}
    assert_close(results, run_on_stock(model, feed), 1e-4)


@pytest.fixture
def detect(monkeypatch, capsys):
    def run_example(path):
        monkeypatch.setattr(sys, "argv", ["detect_speech.py", str(path)])
        runpy.run_path(str(EXAMPLES / "detect_speech.py"), run_name="__main__")
        return capsys.readouterr().out

    threads = torch.get_num_threads()
    yield run_example
    torch.set_num_threads(threads)  # importing silero_vad changes it


@pytest.mark.parametrize(
    ("rate", "gains", "container", "subtype"),
    [
        (16000, [1], "WAV", "PCM_16"),
        (44100, [1, 1], "WAV", "PCM_24"),
        (48000, [0, 1], "WAV", "FLOAT"),
        (96000, [1] * 6, "WAVEX", "PCM_32"),
        (22050, [1], "WAV", "PCM_U8"),
        (8000, [1], "WAV", "ULAW"),
        (16000, [1], "RF64", "DOUBLE"),
    ],
)
def test_the_example_finds_both_sentences_however_they_were_saved(
    detect, tmp_path, rate, gains, container, subtype
):
    path = tmp_path / "voice memo é.wav"
    soundfile.write(path, np.outer(soxr.resample(SPEECH, RATE, rate), gains), rate, subtype, format=container)
    printed = detect(path)
    spans = np.array(re.findall(r"Speech from (\S+) s to (\S+) s", printed), float)
    np.testing.assert_allclose(spans, SPANS, atol=0.15)
    assert float(printed.split()[-1]) <= 1e-4


def test_the_example_finds_no_speech_in_silence(detect, tmp_path):
    soundfile.write(tmp_path / "silence.wav", np.zeros(RATE), RATE)
    assert detect(tmp_path / "silence.wav").startswith("No speech")


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "Is a directory"),
        (lambda path: path.write_text("not a recording"), "as audio: Format not recognised"),
        (lambda path: soundfile.write(path, np.zeros(0), 44100), "its header declares no samples"),
        (lambda path: soundfile.write(path, np.full(RATE, np.nan), RATE, "FLOAT"), "not numbers"),
    ],
)
def test_the_example_names_what_is_wrong_with_a_file(detect, tmp_path, write, message):
    write(tmp_path / "bad.wav")
    with pytest.raises(SystemExit, match=f"bad.wav.*{message}"):
        detect(tmp_path / "bad.wav")

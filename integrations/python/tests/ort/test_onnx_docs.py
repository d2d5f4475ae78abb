import re
import subprocess
import sys
from pathlib import Path

import onnx
from onnx_cases import recurrent_case

PAGE = Path(__file__).parents[4] / "docs/onnxruntime.md"


def test_the_samples_of_the_manual_run_on_rondo(tmp_path):
    onnx.save(recurrent_case("LSTM", width=128, optional=["B"]).model(), tmp_path / "model.onnx")
    samples = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    script = "".join([*samples, "print(session.get_providers()[0])"])
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.splitlines() == ["[('LSTM', 'RondoExecutionProvider')]", "RondoExecutionProvider"]

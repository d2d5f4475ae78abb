"""The docs' samples, the example and the benchmark."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[4]


def run(*arguments):
    # OpenMP's threads spin, which is slow on a busy machine.
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    return subprocess.check_output([sys.executable, *arguments], cwd=ROOT, env=environment, text=True)


@pytest.mark.parametrize("page", ["README.md", "docs/pytorch.md"])
def test_samples_run(page):
    samples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    names = {}
    exec("\n".join(sample for sample in samples if "onnxruntime" not in sample), names)
    assert any(type(module).__module__.startswith("rondo.torch") for module in names["model"].modules())


def test_the_example_follows_torch_nn_s_loss_curve(device):
    report = run("examples/train_tagger.py", "--device", device)
    assert float(re.search(r"differ by at most (\S+)", report)[1]) < 1e-3


def test_the_benchmark_reports_each_row(tmp_path):
    shapes, cpp = tmp_path / "shapes.tsv", tmp_path / "cpp.tsv"
    shapes.write_text("# name cell T N I H layers directions\ntiny\tlstm\t3\t2\t4\t5\t2\t2\n")
    cpp.write_text("name\tprecision\tmode\trondo_us\ntiny\tf32\ttrain\t10\n")
    options = ["--device", "cpu", "--shapes", shapes, "--cpp", cpp, "--seconds", "0.01"]
    rows = csv.DictReader(run("bench/python/time_pytorch.py", *options).splitlines()[1:], delimiter="\t")
    assert [(row["mode"], row["cpp_us"]) for row in rows] == [("infer", ""), ("train", "10.0")]

import importlib.metadata
import subprocess
import sys

import rondo


def run_python(code, folder):
    return subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True).strip()


def test_the_library_and_the_distribution_agree_on_the_version():
    assert rondo.__version__ == importlib.metadata.version("rondo-dnn")


def test_importing_rondo_imports_no_runtime(tmp_path):
    code = "import sys, rondo; print({'torch', 'onnxruntime'} & set(sys.modules))"
    assert run_python(code, tmp_path) == "set()"


def test_torch_loads_after_rondo_has_chosen_their_cublas(tmp_path):
    assert run_python("import rondo, torch; print(torch.ones(2).sum().item())", tmp_path) == "2.0"


def test_the_distribution_is_typed_and_holds_the_library_once():
    names = [file.name for file in importlib.metadata.files("rondo-dnn")]
    assert {"py.typed", "_native.pyi"} <= set(names)
    assert sum(name.startswith("librondo.so") for name in names) == 1

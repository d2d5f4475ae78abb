import os

import pytest

import rondo.onnxruntime


@pytest.fixture(autouse=True, scope="session")
def _needs_the_provider():
    try:
        rondo.onnxruntime.library_path()
    except rondo.Error as missing:
        (pytest.fail if os.environ.get("RONDO_REQUIRE_ONNXRUNTIME") == "1" else pytest.skip)(str(missing))

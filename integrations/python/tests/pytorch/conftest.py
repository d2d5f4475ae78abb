import os

import pytest
import torch

import rondo


@pytest.fixture
def cuda():
    if rondo.built_with_cuda and torch.cuda.is_available():
        return "cuda"
    if os.environ.get("RONDO_REQUIRE_GPU") == "1":
        pytest.fail("RONDO_REQUIRE_GPU is set, and there is no GPU or no CUDA backend")
    pytest.skip("needs a GPU")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)

"""The manual's conversion of Haste's weights."""

import json
import os
import re
from pathlib import Path

import pytest
import torch

PAGE = Path(__file__).parents[4] / "docs/migrating.md"
CASE = Path(os.environ.get("RONDO_CASES", "")) / "haste_layer_norm_lstm/case.json"


@pytest.fixture
def from_haste():
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[1], names)
    return names["layer_norm_lstm_from_haste"]


def test_a_converted_layer_follows_haste_s_equations(from_haste):
    shapes = [(3, 20), (5, 20), (20,), (2, 20), (5,), (5,), (2, 3), (2, 5), (2, 5)]
    *weights, x, h, c = (torch.randn(shape, dtype=torch.float64) for shape in shapes)
    kernel, recurrent_kernel, bias, gamma, gamma_h, beta_h = weights

    def norm(values):
        return torch.nn.functional.layer_norm(values, values.shape[-1:])

    i, g, f, o = (gamma[0] * norm(x @ kernel) + gamma[1] * norm(h @ recurrent_kernel) + bias).chunk(4, 1)
    expected = o.sigmoid() * (gamma_h * norm(f.sigmoid() * c + i.sigmoid() * g.tanh()) + beta_h).tanh()
    torch.testing.assert_close(from_haste(*weights)(x[None], (h[None], c[None]))[0][0], expected)


@pytest.mark.skipif(not CASE.is_file(), reason="RONDO_CASES is not set")
def test_a_converted_layer_gives_haste_s_own_results(from_haste):
    case = json.loads(CASE.read_text())

    def tensor(name, *shape):
        return torch.tensor(case[name], dtype=torch.float64).reshape(shape or -1)

    gamma = torch.stack([tensor("gamma_x"), tensor("gamma_h")])
    matrices = tensor("W", case["I"], -1), tensor("R", case["H"], -1)
    lstm = from_haste(*matrices, tensor("bias"), gamma, tensor("gamma_c"), tensor("beta_c"), case["zoneout"])
    states = tuple(tensor(name, 1, case["N"], -1) for name in ("h0", "c0"))
    y, _ = lstm.eval()(tensor("x", case["T"], case["N"], -1), states)
    torch.testing.assert_close(y.flatten(), tensor("y_inference"), rtol=0, atol=1e-7)

"""The torch.library operators, under PyTorch's checks, compiler and exporter."""

import io

import pytest
import torch
from comparison import assert_all_within, assert_same_bits, floats, moved, results_and_gradients
from torch import nn
from torch.nn.utils.rnn import pack_sequence
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

import rondo.torch


class RecordedCalls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "rondo":
            self.calls.append((op, args))
        return op(*args, **kwargs or {})


def lstm_call(device):
    lstm = rondo.torch.LSTM(3, 4, 2, bidirectional=True, proj_size=2, dropout=0.3, zoneout=0.2, device=device)
    states = tuple(torch.randn(4, 2, width, device=device) for width in (2, 4))
    resets = torch.rand(5, 2, device=device) < 0.3
    return lstm(torch.randn(5, 2, 3, device=device), states, lengths=[5, 2], resets=resets)


CALLS = {
    "LSTM": lstm_call,
    "GRU": lambda device: rondo.torch.GRU(3, 4, batch_first=True).to(device)(torch.randn(2, 5, 3).to(device)),
    "LayerNormLSTM": lambda device: rondo.torch.LayerNormLSTM(3, 4).to(device)(torch.randn(3, 3).to(device)),
    "RNNCell": lambda device: rondo.torch.RNNCell(3, 4).to(device)(torch.randn(2, 3).to(device)),
    "LayerNorm": lambda device: rondo.torch.LayerNorm(4, bias=False).to(device)(torch.randn(3, 4).to(device)),
}


@pytest.fixture
def _filled_allocations():
    """opcheck compares every output, and a reserve has padding that nothing writes. This mode fills it."""
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.mark.usefixtures("_filled_allocations")
@pytest.mark.parametrize("name", CALLS)
def test_opcheck_passes_on_the_calls_that_modules_make(device, name):
    with RecordedCalls() as recorded:
        floats(CALLS[name](device))[0].sum().backward()
        with torch.no_grad():
            CALLS[name](device)
    for (op, arguments), differentiable in zip(recorded.calls, (True, False, False), strict=True):

        def leaf(tensor, differentiable=differentiable):
            return tensor.detach().requires_grad_(differentiable and tensor.is_floating_point())

        results = torch.library.opcheck(op, tree_map_only(torch.Tensor, leaf, arguments))
        assert set(results.values()) == {"SUCCESS"}


class Model(nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.encoder = nn.LSTM(3, 4, 2, batch_first=True, dropout=dropout, bidirectional=True)
        self.norm = nn.LayerNorm(8)
        self.cell = nn.GRUCell(8, 4)
        rondo.torch.convert(self)

    def forward(self, x, lengths):
        y, (h, _) = self.encoder(x, lengths=lengths)
        return self.cell(self.norm(y).mean(1), h[-1])


def batch(device, rows, steps):
    x = torch.randn(rows, steps, 3, device=device, requires_grad=True)
    return x, torch.randint(1, steps + 1, (rows,), device=device)


@pytest.fixture(autouse=True)
def _fresh_compiler(monkeypatch, tmp_path):
    # Inductor's cache knows nothing of an operator's fake kernel, and would hide a change to it.
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    torch.compiler.reset()


def test_inductor_compiles_one_graph_for_every_size(device):
    model = Model().to(device)
    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for stance, rows, steps in (("default", 5, 7), ("fail_on_recompile", 9, 40)):
        arguments = batch(device, rows, steps)
        with torch.compiler.set_stance(stance):
            actual = results_and_gradients(model, arguments, compiled)
        assert_all_within(actual, results_and_gradients(model, arguments), 1e-5)


def test_a_compiled_model_keeps_autocast_dropout_and_eval_mode(device):
    model = Model(dropout=0.5).to(device)
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    arguments = batch(device, 5, 7)

    def seeded(call):
        torch.manual_seed(5)
        return results_and_gradients(model, arguments, torch.autocast(device, torch.bfloat16)(call))

    assert_same_bits(seeded(compiled), seeded(model))
    with torch.no_grad():
        assert_same_bits(compiled.eval()(*arguments), model(*arguments))


@pytest.mark.parametrize("fullgraph", [False, True])
@pytest.mark.parametrize("enforce_sorted", [False, True])
def test_a_compiled_module_takes_a_packed_sequence(device, fullgraph, enforce_sorted):
    gru = rondo.torch.GRU(3, 4, bidirectional=True, device=device)
    compiled = torch.compile(gru, fullgraph=fullgraph, backend="aot_eager")
    for lengths in ([4, 2], [6, 5, 1]):
        packed = pack_sequence([torch.randn(length, 3) for length in lengths], enforce_sorted)
        arguments = moved((packed,), device, torch.float32)
        assert_same_bits(
            results_and_gradients(gru, arguments, compiled), results_and_gradients(gru, arguments)
        )


def test_export_with_dynamic_sizes_can_be_stored_and_trained(device):
    model = Model().to(device)
    rows, steps = torch.export.Dim("rows", min=2), torch.export.Dim("steps", min=2)
    program = torch.export.export(model, batch(device, 5, 7), dynamic_shapes=[{0: rows, 1: steps}, {0: rows}])
    stored = io.BytesIO()
    torch.export.save(program, stored)
    loaded = torch.export.load(io.BytesIO(stored.getvalue())).module()
    arguments = batch(device, 3, 11)
    assert_all_within(results_and_gradients(loaded, arguments), results_and_gradients(model, arguments), 1e-5)


def test_a_program_exported_without_gradients_says_so_in_backward():
    x = torch.randn(5, 2, 3)
    with torch.no_grad():
        program = torch.export.export(rondo.torch.GRU(3, 4), (x,))
    with pytest.raises(RuntimeError, match="traced with gradients off"):
        program.module()(x)[0].sum().backward()


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this PyTorch has no TorchScript")
@pytest.mark.filterwarnings("ignore:.*torch.jit.trace", "ignore::torch.jit.TracerWarning")
def test_tracing_records_the_operator_and_not_its_result():
    cell, x = rondo.torch.GRUCell(3, 4), torch.randn(2, 3)
    with torch.no_grad():
        assert_same_bits(torch.jit.trace(cell, torch.randn(2, 3))(x), cell(x))


def test_the_profiler_sees_the_operators():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        Model()(*batch("cpu", 2, 3)).sum().backward()
    names = {f"rondo::{name}{part}" for name in ("recurrent", "layer_norm") for part in ("", "_backward")}
    assert names <= {event.name for event in profile.events()}

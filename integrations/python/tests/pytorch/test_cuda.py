"""Streams, graphs, memory and precision on the GPU."""

import copy
import functools
import subprocess
import sys

import pytest
import torch
from comparison import assert_all_within, assert_same_bits, floats, relative_error, results_and_gradients
from torch.nn.utils.rnn import pack_padded_sequence

import rondo.torch

pytestmark = pytest.mark.usefixtures("cuda")


def test_work_is_ordered_on_the_current_stream():
    lstm, norm = rondo.torch.LSTM(16, 32, 2, bidirectional=True).cuda(), rondo.torch.LayerNorm(64).cuda()
    source = torch.randn(9, 4, 16, device="cuda")
    x, stream = torch.zeros_like(source), torch.cuda.Stream()
    expected = norm(lstm(source)[0])
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        norm(lstm(x)[0])  # makes the stream's handle, which may wait for the device
        torch.cuda._sleep(50_000_000)
        actual = norm(lstm(x.copy_(source))[0])
        assert not stream.query()
    stream.synchronize()
    assert_same_bits(actual, expected)


def test_calls_do_not_wait_and_lengths_may_be_reused_at_once():
    gru, x = rondo.torch.GRU(8, 64).cuda(), torch.randn(20, 32, 8, device="cuda")
    every, staging = torch.randint(1, 21, (50, 32)), torch.empty(32, dtype=torch.int32, pin_memory=True)
    packed = pack_padded_sequence(x, every[0], enforce_sorted=False)
    torch.cuda._sleep(50_000_000)
    torch.cuda.set_sync_debug_mode("error")
    try:
        actual = [gru(x, lengths=staging.copy_(lengths))[1] for lengths in every]
        from_packed = gru(packed)[1]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_same_bits(actual, [gru(x, lengths=lengths.cuda())[1] for lengths in every])
    assert_all_within(from_packed, actual[0], 1e-5)


def test_a_graph_replays_training_with_new_data_and_masks():
    lstm = rondo.torch.LSTM(512, 512, 2, dropout=0.5).cuda()
    x = torch.randn(6, 4, 512, device="cuda", requires_grad=True)

    def step():
        y = lstm(x)[0]
        return [y.detach(), *torch.autograd.grad(y.square().sum(), [x, *lstm.parameters()])]

    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = step()
    x.detach().normal_()
    torch.manual_seed(1)
    expected = [step(), step()]
    torch.manual_seed(1)
    for results in expected:
        graph.replay()
        assert_same_bits(captured, results)
    assert not torch.equal(expected[0][0], expected[1][0])


def test_the_first_call_of_a_process_can_be_captured():
    code = """
import torch, rondo.torch
lstm, x = rondo.torch.LSTM(64, 64, 2, bidirectional=True).cuda(), torch.randn(6, 4, 64, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = lstm(x)[0]
graph.replay()
print(torch.equal(y, lstm(x)[0]))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True"


def test_the_compiler_s_own_graphs():
    gru, x = rondo.torch.GRU(16, 32, 2).cuda(), torch.randn(9, 4, 16, device="cuda", requires_grad=True)
    compiled = torch.compile(gru, fullgraph=True, mode="reduce-overhead")
    for _ in range(4):
        x.detach().normal_()
        torch.compiler.cudagraph_mark_step_begin()
        assert_all_within(results_and_gradients(gru, (x,), compiled), results_and_gradients(gru, (x,)), 1e-5)


def test_memory_comes_from_pytorch_s_allocator_and_goes_back():
    lstm, x = rondo.torch.LSTM(64, 256).cuda(), torch.randn(100, 32, 64, device="cuda")
    before = torch.cuda.memory_allocated()
    outputs = floats(lstm(x))
    gates = 100 * 32 * 4 * 256 * x.element_size()
    assert torch.cuda.memory_allocated() > before + gates
    del outputs
    assert torch.cuda.memory_allocated() == before


def test_float32_is_exact_until_tf32_is_allowed():
    lstm, x = rondo.torch.LSTM(256, 256).cuda(), torch.randn(20, 32, 256, device="cuda")
    error = functools.partial(relative_error, expected=copy.deepcopy(lstm).double()(x.double())[0])
    assert error(lstm(x)[0]) < 1e-5
    torch.set_float32_matmul_precision("high")
    try:
        assert 1e-5 < error(lstm(x)[0]) < 3e-3
    finally:
        torch.set_float32_matmul_precision("highest")


def test_a_sequence_past_cudnn_s_limit_equals_its_halves():
    lstm, x = rondo.torch.LSTM(4, 128, 3).cuda(), torch.randn(65536, 2, 4, device="cuda")
    with torch.no_grad():
        first, states = lstm(x[:32768])
        assert_all_within(lstm(x)[0], torch.cat([first, lstm(x[32768:], states)[0]]), 1e-5)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_gpu_that_is_not_the_current_one():
    lstm, x = rondo.torch.LSTM(8, 16).cuda(0), torch.randn(5, 2, 8, device="cuda:0", requires_grad=True)
    other = copy.deepcopy(lstm).cuda(1)
    actual = results_and_gradients(other, (x,), lambda x: other(x.cuda(1)))
    assert torch.cuda.current_device() == 0
    assert_all_within(actual, results_and_gradients(lstm, (x,)), 1e-5)

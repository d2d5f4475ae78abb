"""Threads and processes."""

import copy
import datetime
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from comparison import assert_all_within, assert_same_bits, results_and_gradients
from torch import distributed, nn

import rondo.torch


def test_threads_that_share_a_module_get_the_serial_bits(device):
    lstm = rondo.torch.LSTM(32, 256, device=device)
    inputs = [torch.randn(32, 1 + index % 3, 32, device=device, requires_grad=True) for index in range(32)]

    def run(x):
        return results_and_gradients(lstm, (x,))

    def run_on_own_stream(x):
        with torch.cuda.stream(torch.cuda.Stream() if device == "cuda" else None):
            return [result.cpu() for result in run(x)]

    expected = [[result.cpu() for result in run(x)] for x in inputs]
    with ThreadPoolExecutor(8) as pool:
        assert_same_bits(list(pool.map(run_on_own_stream, inputs)), expected)


@pytest.mark.parametrize("threads", [1, 3])
def test_any_thread_count_gives_torch_nn_s_results(threads):
    theirs = nn.LSTM(64, 128, 2, bidirectional=True, dtype=torch.float64)
    ours = rondo.torch.convert(copy.deepcopy(theirs)).float()
    x = torch.randn(20, 16, 64, requires_grad=True)
    expected = results_and_gradients(theirs, (x,), lambda x: theirs(x.double()))
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        assert_all_within(results_and_gradients(ours, (x,)), expected, 1e-5)
    finally:
        torch.set_num_threads(before)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.norm = nn.LSTM(3, 4, 2, bidirectional=True), nn.LayerNorm(8, eps=2**-17)

    def forward(self, x):
        return self.norm(self.lstm(x)[0])[..., 0].square().mean()


def trained(model, batches):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for x in batches:
        optimizer.zero_grad()
        model(x).backward()
        optimizer.step()
    return list(model.parameters())


def train_as_rank(rank, folder):
    timeout = datetime.timedelta(minutes=2)
    distributed.init_process_group("gloo", f"file://{folder}/store", timeout, world_size=2, rank=rank)
    torch.manual_seed(0)
    whole, batches = Tagger().double(), torch.randn(3, 5, 4, 3, dtype=torch.float64)
    shared = nn.parallel.DistributedDataParallel(rondo.torch.convert(copy.deepcopy(whole)))
    assert_all_within(trained(shared, batches.chunk(2, dim=2)[rank]), trained(whole, batches), 1e-12)
    distributed.destroy_process_group()


def test_two_gloo_ranks_train_as_torch_nn_does_on_the_whole_batch(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.spawn(train_as_rank, (tmp_path,), nprocs=2)

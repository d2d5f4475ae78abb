"""Runs a module forward and backward, and compares it with another in float64."""

import copy

import torch
from torch.nn.utils.rnn import PackedSequence
from torch.utils._pytree import tree_leaves, tree_map_only

import rondo.torch

BOUNDS = {torch.float64: 1e-12, torch.float32: 1e-5, torch.float16: 3e-3, torch.bfloat16: 2e-2}


def floats(tree):
    return [leaf for leaf in tree_leaves(tree) if torch.is_tensor(leaf) and leaf.is_floating_point()]


def moved(tree, device, dtype):
    """Copies whose floats are new leaves with the same strides."""
    if isinstance(tree, PackedSequence):
        return tree.to(device)._replace(data=moved(tree.data, device, dtype))
    if isinstance(tree, tuple):
        return tuple(moved(item, device, dtype) for item in tree)
    if not torch.is_tensor(tree):
        return tree
    if not tree.is_floating_point():
        return tree.to(device)
    return (
        torch.empty_strided(tree.shape, tree.stride(), device=device, dtype=dtype)
        .copy_(tree.detach())
        .requires_grad_()
    )


def results_and_gradients(module, arguments, call=None):
    """Every output, then the gradient of every argument and parameter under seeded incoming gradients."""
    outputs = floats((module if call is None else call)(*arguments))
    generator = torch.Generator().manual_seed(1)
    # Rounded so that every dtype gets the same values.
    incoming = [torch.randint(-64, 65, o.shape, generator=generator).div(32).to(o) for o in outputs]
    sources = floats(arguments) + [p for p in module.parameters() if p.requires_grad]
    return [*outputs, *torch.autograd.grad(outputs, sources, incoming)]


def relative_error(actual, expected):
    """In L2, with a floor for tensors that nearly vanish."""
    actual, expected = tree_map_only(torch.Tensor, lambda t: t.detach().cpu().double(), (actual, expected))
    floor = 0.05 * max(expected.numel(), 1) ** 0.5
    return ((actual - expected).norm() / expected.norm().clamp(min=floor)).item()


def assert_all_within(actual, expected, bound):
    actual, expected = floats(actual), floats(expected)
    assert [t.shape for t in actual] == [t.shape for t in expected]
    errors = [relative_error(*pair) for pair in zip(actual, expected, strict=True)]
    assert all(error <= bound for error in errors), errors


def assert_same_bits(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def assert_matches_torch(reference, arguments, device, dtype=torch.float64):
    """Converts a copy of the torch.nn module `reference`. Both sides get values rounded to `dtype`."""
    reference = reference.to(dtype).double()
    ours = rondo.torch.convert(copy.deepcopy(reference)).to(device, dtype)
    assert type(ours) is not type(reference)
    arguments = moved(arguments, device, dtype)
    expected = results_and_gradients(reference, moved(arguments, "cpu", torch.float64))
    actual = results_and_gradients(ours, arguments)
    assert {(t.dtype, t.device.type) for t in actual} == {(dtype, device)}
    assert_all_within(actual, expected, BOUNDS[dtype])
    with torch.no_grad():
        inferred = floats(ours(*arguments))
    assert_all_within(inferred, expected[: len(inferred)], BOUNDS[dtype])

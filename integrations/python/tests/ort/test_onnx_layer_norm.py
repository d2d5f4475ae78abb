from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto
from onnx_cases import assert_close, assert_matches_stock, norm_case, ours, with_threads
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument


def formula(case):
    x, scale, *bias = case.cast(np.float64).inputs.values()
    axes = tuple(range(case.attributes.get("axis", -1) % x.ndim, x.ndim))
    mean = x.mean(axes, keepdims=True)
    inverse = (x.var(axes, keepdims=True) + case.attributes.get("epsilon", float(np.float32(1e-5)))) ** -0.5
    results = {"Y": (x - mean) * inverse * scale + sum(bias), "Mean": mean, "InvStdDev": inverse}
    return {name: results[name] for name in case.outputs if name}


@pytest.mark.parametrize("seed", range(60))
def test_any_axis_and_any_broadcast_follow_the_formula(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(1, 7, random.integers(1, 5)).tolist()
    axis = int(random.integers(-len(shape), len(shape)))

    def parameter():
        if random.random() < 0.4:
            return shape[axis:]
        return [extent if random.random() < 0.6 else 1 for extent in shape[random.integers(len(shape) + 1) :]]

    case = norm_case(
        shape, parameter(), parameter() if seed % 3 else None, seed=seed, axis=axis, epsilon=0.25
    )
    outputs = ("Y", "Mean" if seed & 1 else "", "InvStdDev" if seed & 2 else "")
    case = replace(case, outputs=outputs, constants=("Scale", "B") if seed & 4 else ())
    assert_close(ours(case), formula(case), note=case)


def test_a_scale_per_row_is_not_mistaken_for_one_per_column():
    case = norm_case((4, 4), (4, 1), (4,))
    assert_close(ours(case), formula(case))


@pytest.mark.parametrize("scale", [(3,), (2, 1, 1, 1, 1, 1, 1, 1, 3)])
def test_the_rank_may_exceed_a_rondo_tensors(scale):
    case = norm_case((2, 1, 2, 1, 2, 1, 2, 2, 3), scale)
    assert_close(ours(case), formula(case))


@pytest.mark.parametrize("threads", [1, 3])
def test_many_rows_match_the_default_provider(threads):
    assert_matches_stock(norm_case((3, 211, 384), (384,), (384,)), with_threads(threads))


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(np.float16, 3e-3), (ml_dtypes.bfloat16, 2e-2), (np.float64, 1e-12)]
)
def test_other_dtypes_keep_float32_statistics(dtype, tolerance):
    case = norm_case((5, 40), (40,), (40,)).cast(dtype)
    actual, expected = ours(case), formula(case)
    assert [array.dtype for array in actual.values()] == [dtype, np.float32, np.float32]
    assert_close({"Y": actual.pop("Y")}, {"Y": expected.pop("Y")}, tolerance)
    assert_close(actual, expected)


def test_stash_type_may_be_bfloat16():
    case = norm_case((5, 40), (40,), stash_type=TensorProto.BFLOAT16)
    actual = ours(case)
    assert actual["Mean"].dtype == actual["InvStdDev"].dtype == ml_dtypes.bfloat16
    assert_close(actual, formula(case), 2**-8)


def test_no_rows_give_empty_outputs():
    shapes = [array.shape for array in ours(norm_case((0, 3, 8), (3, 8))).values()]
    assert shapes == [(0, 3, 8), (0, 3, 1), (0, 3, 1)]


def test_a_large_mean_keeps_a_small_spread():
    case = norm_case((1, 4), (4,)).given(X=np.arange(40000, 40004)[None], Scale=np.ones(4)).cast(np.float32)
    np.testing.assert_allclose(ours(case)["Y"][0], [-1.341635, -0.447212, 0.447212, 1.341635], atol=1e-6)


def test_a_constant_row_gives_the_bias():
    case = norm_case((1, 256), (256,), (256,)).given(X=np.full((1, 256), 1234, np.float32))
    np.testing.assert_array_equal(ours(case)["Y"][0], case.inputs["B"])


def test_float16_squares_do_not_overflow():
    signs = np.resize([1, -1], (1, 1024))
    case = norm_case((1, 1024), (1024,)).given(X=20000 * signs, Scale=np.ones(1024)).cast(np.float16)
    np.testing.assert_array_equal(ours(case)["Y"], signs)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (norm_case((2, 8), (7,)), r"Scale: expected a shape that broadcasts to X's \[2, 8\], got \[7\]"),
        (norm_case((2, 8), (8,), (1, 2, 8)), r"B: expected a shape that broadcasts to X's \[2, 8\]"),
        (norm_case((2, 8), (8,), axis=2), r"axis: X of shape \[2, 8\] has no axis 2"),
    ],
)
def test_a_bad_input_is_named(case, message):
    with pytest.raises(InvalidArgument, match=message):
        ours(case)

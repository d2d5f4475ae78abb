from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_cases import (
    GATES,
    RECURRENT_INPUTS,
    WEIGHTS,
    Case,
    assert_close,
    assert_matches_stock,
    ours,
    recurrent_case,
    run,
    stock,
    with_threads,
)
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

import rondo.onnxruntime

DIRECTIONS = ("forward", "reverse", "bidirectional")
ROLES = {"RNN": 1, "GRU": 2, "LSTM": 3}
# The coefficients that each takes, and ONNX's definition with its defaults.
ACTIVATIONS = {
    "Relu": (0, lambda x: np.maximum(x, 0)),
    "Tanh": (0, np.tanh),
    "Sigmoid": (0, lambda x: 1 / (1 + np.exp(-x))),
    "Affine": (2, lambda x, alpha=1, beta=0: alpha * x + beta),
    "LeakyRelu": (1, lambda x, alpha=0.01: np.where(x < 0, alpha * x, x)),
    "ThresholdedRelu": (1, lambda x, alpha=1: np.where(x > alpha, x, 0)),
    "ScaledTanh": (2, lambda x, alpha, beta: alpha * np.tanh(beta * x)),
    "HardSigmoid": (2, lambda x, alpha=0.2, beta=0.5: np.clip(alpha * x + beta, 0, 1)),
    "Elu": (1, lambda x, alpha=1: np.where(x < 0, alpha * np.expm1(x), x)),
    "Softsign": (0, lambda x: x / (1 + abs(x))),
    "Softplus": (0, lambda x: np.log1p(np.exp(x))),
}


def subset(random, items):
    return tuple(item for item in items if random.random() < 0.5)


def draw_activations(random, operator, direction):
    # Bounded functions keep the comparison well-conditioned. ONNX Runtime's RNN pairs coefficients otherwise.
    choices = ["Tanh", "Sigmoid", "Softsign"] + (
        ["Relu"] if operator == "RNN" else ["HardSigmoid", "ScaledTanh"]
    )
    names = random.choice(choices, ROLES[operator] * (2 if direction == "bidirectional" else 1)).tolist()
    attributes = {"activations": names}
    if count := sum(ACTIVATIONS[name][0] == 2 for name in names):
        attributes["activation_alpha"] = random.uniform(0.2, 0.9, count).tolist()
        attributes["activation_beta"] = random.uniform(0.2, 0.9, count).tolist()
    return attributes


def draw_case(seed):
    random = np.random.default_rng(seed)
    operator, direction = list(GATES)[seed % 3], DIRECTIONS[seed // 3 % 3]
    attributes = {"direction": direction}
    if random.random() < 0.3:
        attributes["clip"] = 0.6
    if random.random() < 0.3:
        attributes |= draw_activations(random, operator, direction)
    if operator != "RNN":
        attributes["input_forget" if operator == "LSTM" else "linear_before_reset"] = int(random.integers(2))
    sizes = (
        int(random.integers(1, most)) for most in (30, 6 if seed % 4 else 40, 40, 40 if seed % 5 else 200)
    )
    case = recurrent_case(
        operator, *sizes, optional=subset(random, RECURRENT_INPUTS), seed=seed, **attributes
    )
    wanted = subset(random, case.outputs) or case.outputs
    return replace(
        case,
        outputs=tuple(name if name in wanted else "" for name in case.outputs),
        constants=WEIGHTS if seed % 2 else subset(random, RECURRENT_INPUTS[1:]),
        opset=int(random.choice([7, 13, 14, 20, 22])),
    )


@pytest.mark.parametrize("seed", range(180))
def test_random_nodes_match_the_default_provider(seed):
    assert_matches_stock(draw_case(seed), with_threads(1 + seed % 4))


def batch_first(tensors):
    def turn(name, array):
        if name == "Y":
            return array.transpose(2, 0, 1, 3)
        return (
            np.ascontiguousarray(array.swapaxes(0, 1)) if name.startswith(("X", "initial_", "Y_")) else array
        )

    return {name: turn(name, array) for name, array in tensors.items()}


@pytest.mark.parametrize("seed", range(27))
def test_layout_1_is_the_transposed_problem(seed):
    case = replace(draw_case(seed), opset=14)
    assert_close(ours(case.given(**batch_first(case.inputs)).having(layout=1)), batch_first(stock(case)))


def test_layout_1_is_not_mistaken_when_steps_equal_rows():
    case = recurrent_case("LSTM", steps=2, batch=2, direction="bidirectional")
    assert_close(ours(case.given(**batch_first(case.inputs)).having(layout=1)), batch_first(stock(case)))


@pytest.mark.parametrize("operator", GATES)
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(np.float16, 3e-3), (ml_dtypes.bfloat16, 2e-2), (np.float64, 1e-12)]
)
def test_other_dtypes_match_onnxs_reference(operator, dtype, tolerance):
    case = recurrent_case(operator, direction="bidirectional").cast(dtype)
    exact = case.cast(np.float64)
    expected = dict(zip(case.outputs, ReferenceEvaluator(exact.model()).run(None, exact.feed), strict=True))
    actual = ours(case)
    assert actual["Y"].dtype == dtype
    assert_close(actual, expected, tolerance)


def one_unit(operator, x, **attributes):
    """Every gate's pre-activation is x."""
    gates = GATES[operator]
    inputs = {"X": np.reshape(x, (1, -1, 1)), "W": np.ones((1, gates, 1)), "R": np.zeros((1, gates, 1))}
    return ours(Case(operator, inputs, ("Y",), attributes, WEIGHTS).cast(np.float32))["Y"].ravel()


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_each_activation_follows_its_definition(name):
    count, function = ACTIVATIONS[name]
    x = np.linspace(-3.05, 3.05, 41)
    given = dict(zip(("activation_alpha", "activation_beta"), ([0.7], [0.3])[:count], strict=False))
    expected = function(x, *(0.7, 0.3)[:count])
    np.testing.assert_allclose(one_unit("RNN", x, activations=[name], **given), expected, atol=1e-6)
    if name != "ScaledTanh":
        np.testing.assert_allclose(one_unit("RNN", x, activations=[name.lower()]), function(x), atol=1e-6)


def test_coefficients_go_to_the_activations_that_take_them():
    names = ["Tanh", "LeakyRelu", "Affine"]
    actual = one_unit("LSTM", [-2], activations=names, activation_alpha=[0.5, 3.0], activation_beta=[0.25])
    np.testing.assert_allclose(actual, np.tanh(-2) * (3 * np.tanh(-2) * -1 + 0.25), 1e-6)


def test_clip_is_applied():
    np.testing.assert_allclose(one_unit("LSTM", [10]), 0.761541, atol=1e-6)
    np.testing.assert_allclose(one_unit("LSTM", [10], clip=0.5), 0.174270, atol=1e-6)


@pytest.mark.parametrize("operator", GATES)
@pytest.mark.parametrize("direction", DIRECTIONS)
def test_unsorted_lengths_give_each_row_as_if_alone(operator, direction):
    lengths = np.array([12, 32, 4, 52, 8, 60, 20, 36, 48, 40, 24, 1], np.int32)
    case = recurrent_case(operator, 64, len(lengths), 8, 8, optional=["B"], direction=direction)
    x = np.where(np.arange(64)[:, None, None] < lengths[:, None], case.inputs["X"], np.nan)
    together = ours(case.given(X=x, sequence_lens=lengths))
    session = rondo.onnxruntime.session(case.model().SerializeToString())
    for row, length in enumerate(lengths):
        alone = run(session, {"X": x[:length, row : row + 1].copy()})
        alone["Y"] = np.pad(alone["Y"], [(0, 64 - length), (0, 0), (0, 0), (0, 0)])
        assert_close({name: all_rows[..., row : row + 1, :] for name, all_rows in together.items()}, alone)


@pytest.mark.parametrize("operator", GATES)
@pytest.mark.parametrize("lengths", [[3, 0, 1], [0, 0, 0]])
def test_a_row_of_no_steps_ends_in_zeros(operator, lengths):
    case = recurrent_case(operator, direction="bidirectional").given(
        sequence_lens=np.array(lengths, np.int32)
    )
    assert not any(output[..., 1, :].any() for output in ours(case).values())
    if operator != "RNN":  # whose kernel in ONNX Runtime 1.24 leaves such a row unwritten
        assert_matches_stock(case)


@pytest.mark.parametrize(("steps", "batch"), [(0, 2), (2, 0)])
def test_empty_inputs_give_outputs_of_the_right_shapes(steps, batch):
    state = np.zeros((2, batch, 6))
    expected = {"Y": np.zeros((steps, 2, batch, 6)), "Y_h": state, "Y_c": state}
    assert_close(ours(recurrent_case("LSTM", steps, batch, direction="bidirectional")), expected)


def test_hidden_size_may_be_left_to_the_weights():
    case = recurrent_case("GRU")
    assert_close(ours(replace(case, attributes={})), stock(case))


def test_both_states_may_be_one_tensor():
    case = recurrent_case("LSTM")
    model = case.model()
    model.graph.node[0].input[6] = "initial_h"
    actual = run(rondo.onnxruntime.session(model.SerializeToString()), case.feed)
    assert_close(actual, stock(case.given(initial_c=case.inputs["initial_h"])))


@pytest.mark.parametrize("constants", [(), ("R",), ("W", "R", "P")])
def test_weights_that_are_inputs_may_change_between_runs(constants):
    first = replace(recurrent_case("LSTM", optional=["B", "P"]), constants=constants)
    second = first.given(**{name: -array for name, array in first.feed.items()})
    session = rondo.onnxruntime.session(first.model().SerializeToString())
    for case in (first, second, first):
        assert_close(run(session, case.feed), stock(case))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("X", np.zeros((5, 3), np.float32), r"X: expected 3 axes, got shape \[5, 3\]"),
        ("X", np.zeros((5, 3, 9), np.float32), r"X: expected shape \[5, 3, 4\], got \[5, 3, 9\]"),
        ("W", np.zeros((2, 24, 4), np.float32), r"W: expected shape \[1, 24, 4\], got \[2, 24, 4\]"),
        ("R", np.zeros((1, 24, 5), np.float32), r"R: expected a last extent of hidden_size, 6"),
        ("B", np.zeros((1, 24), np.float32), r"B: expected shape \[1, 48\], got \[1, 24\]"),
        ("P", np.zeros((3, 6), np.float32), r"P: expected shape \[1, 18\], got \[3, 6\]"),
        ("initial_c", np.zeros((1, 1, 6), np.float32), r"initial_c: expected shape \[1, 3, 6\]"),
        ("sequence_lens", np.zeros(2, np.int32), r"sequence_lens: expected shape \[3\], got \[2\]"),
        ("sequence_lens", np.array([1, 6, 1], np.int32), r"lengths: expected 0 to 5, got 6 in row 1"),
    ],
)
def test_a_bad_input_is_named_and_the_session_lives_on(name, value, message):
    case = replace(recurrent_case("LSTM", optional=RECURRENT_INPUTS), constants=())
    session = rondo.onnxruntime.session(case.model().SerializeToString())
    with pytest.raises(InvalidArgument, match=message):
        session.run(None, case.feed | {name: value})
    assert_close(run(session, case.feed), stock(case))


def test_a_bad_constant_is_named_when_the_model_loads():
    case = recurrent_case("GRU").given(B=np.zeros((1, 18), np.float32))
    with pytest.raises(InvalidArgument, match=r"GRU node 'layer': B: expected shape \[1, 36\]"):
        rondo.onnxruntime.session(case.model().SerializeToString())

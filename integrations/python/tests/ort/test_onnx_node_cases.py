"""ONNX's own node tests, which its package generates."""

import importlib

import numpy as np
import pytest
from onnx import numpy_helper
from onnx.backend.test.case import node as node_tests
from onnx_cases import OPERATORS, make_model, run_on_rondo


def collect():
    # Each module makes its cases when imported. collect_testcases() would import those of every operator.
    for operator in OPERATORS:
        importlib.import_module(f"{node_tests.__name__}.{operator.lower()}")
    return [case for case in node_tests._NodeTestCases if "_expanded" not in case.name]


CASES = collect()


def test_every_operator_has_cases():
    assert {case.model.graph.node[0].op_type for case in CASES} == set(OPERATORS)


@pytest.mark.parametrize("constant_weights", [False, True])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node_case_passes_on_rondo(case, constant_weights):
    model = make_model(case.model.graph, case.model.opset_import[0].version)
    ((inputs, outputs),) = case.data_sets
    feed = dict(zip((given.name for given in model.graph.input), inputs, strict=True))
    if constant_weights:
        for given in model.graph.input[1:]:
            model.graph.initializer.append(numpy_helper.from_array(feed.pop(given.name), given.name))
        del model.graph.input[1:]

    for actual, expected in zip(run_on_rondo(model, feed).values(), outputs, strict=True):
        np.testing.assert_allclose(actual, expected, case.rtol, case.atol, strict=True)

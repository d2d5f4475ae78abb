"""One-node models with their inputs, and the means to run them on either provider."""

import ctypes
import json
import tempfile
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

import rondo.onnxruntime

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
OPERATORS = (*GATES, "LayerNormalization")
RECURRENT_INPUTS = ("X", "W", "R", "B", "sequence_lens", "initial_h", "initial_c", "P")
WEIGHTS = ("W", "R", "B", "P")


def element_type(array):
    return helper.np_dtype_to_tensor_dtype(array.dtype)


def declare(name, array):
    return helper.make_tensor_value_info(name, element_type(array), None)


def make_model(graph, opset=22):
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


@dataclass(frozen=True)
class Case:
    operator: str
    inputs: dict
    outputs: tuple
    attributes: dict = field(default_factory=dict)
    constants: tuple = ()
    opset: int = 22

    def __repr__(self):
        shapes = {name: array.shape for name, array in self.inputs.items()}
        return f"{self.operator} {self.attributes} {shapes} -> {self.outputs}, constant {self.constants}"

    def having(self, **attributes):
        return replace(self, attributes=self.attributes | attributes)

    def given(self, **inputs):
        return replace(self, inputs=self.inputs | inputs)

    def cast(self, dtype):
        floats = {name: array.astype(dtype) for name, array in self.inputs.items() if name != "sequence_lens"}
        return self.given(**floats)

    @property
    def feed(self):
        return {name: array for name, array in self.inputs.items() if name not in self.constants}

    @property
    def initializers(self):
        held = (name for name in self.constants if name in self.inputs)
        return [numpy_helper.from_array(self.inputs[name], name) for name in held]

    def node(self, name="layer"):
        order = RECURRENT_INPUTS if self.operator in GATES else ("X", "Scale", "B")
        inputs = [role if role in self.inputs else "" for role in order]
        while not inputs[-1]:
            inputs.pop()
        return helper.make_node(self.operator, inputs, self.outputs, name, **self.attributes)

    def declared_outputs(self):
        stash = self.attributes.get("stash_type", TensorProto.FLOAT)
        types = {"Mean": stash, "InvStdDev": stash}
        data = element_type(self.inputs["X"])
        return [
            helper.make_tensor_value_info(name, types.get(name, data), None) for name in self.outputs if name
        ]

    def model(self):
        inputs = [declare(*item) for item in self.feed.items()]
        graph = helper.make_graph([self.node()], "case", inputs, self.declared_outputs(), self.initializers)
        return make_model(graph, self.opset)


def uniform(random, *shape, bound=1.0):
    return random.uniform(-bound, bound, shape).astype(np.float32)


def recurrent_case(operator, steps=5, batch=3, width=4, hidden=6, *, optional=None, seed=0, **attributes):
    """A time-major case with the `optional` inputs, by default a bias and states, and constant weights."""
    random = np.random.default_rng(seed)
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    rows, bound = GATES[operator] * hidden, hidden**-0.5
    inputs = {
        "X": uniform(random, steps, batch, width),
        "W": uniform(random, directions, rows, width, bound=bound),
        "R": uniform(random, directions, rows, hidden, bound=bound),
        "B": uniform(random, directions, 2 * rows, bound=bound),
        "sequence_lens": random.integers(1, max(steps, 1) + 1, batch, np.int32),
        "initial_h": uniform(random, directions, batch, hidden),
    }
    outputs = ("Y", "Y_h")
    if operator == "LSTM":
        inputs["initial_c"] = uniform(random, directions, batch, hidden)
        inputs["P"] = uniform(random, directions, 3 * hidden, bound=bound)
        outputs += ("Y_c",)
    wanted = ("X", "W", "R", *(("B", "initial_h", "initial_c") if optional is None else optional))
    inputs = {name: array for name, array in inputs.items() if name in wanted}
    return Case(operator, inputs, outputs, {"hidden_size": hidden} | attributes, WEIGHTS)


def norm_case(shape, scale, bias=None, *, seed=0, **attributes):
    random = np.random.default_rng(seed)
    inputs = {"X": uniform(random, *shape), "Scale": uniform(random, *scale)}
    if bias is not None:
        inputs["B"] = uniform(random, *bias)
    return Case("LayerNormalization", inputs, ("Y", "Mean", "InvStdDev"), attributes, opset=17)


def run(session, feed):
    """session.run for any dtype: its own conversions lack bfloat16."""
    values = {
        name: onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(array, element_type(array))
        for name, array in feed.items()
    }
    results = {}
    for output, value in zip(session.get_outputs(), session.run_with_ort_values(None, values), strict=True):
        dtype = helper.tensor_dtype_to_np_dtype(value.element_type())
        data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
        results[output.name] = np.frombuffer(data, dtype).reshape(value.shape())
    return results


def run_profiled(model, feed, options=None):
    """The outputs by name, and how often each provider ran one of the four operators."""
    options = options or onnxruntime.SessionOptions()
    with tempfile.TemporaryDirectory() as folder:
        options.enable_profiling = True
        options.profile_file_prefix = f"{folder}/profile"
        session = rondo.onnxruntime.session(model.SerializeToString(), options)
        results = run(session, feed)
        events = [event.get("args", {}) for event in json.loads(Path(session.end_profiling()).read_text())]
    return results, Counter(event["provider"] for event in events if event.get("op_name") in OPERATORS)


def run_on_rondo(model, feed, options=None):
    results, providers = run_profiled(model, feed, options)
    assert set(providers) == {rondo.onnxruntime.PROVIDER}
    return results


def run_on_stock(model, feed):
    return run(
        onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"]), feed
    )


def ours(case, options=None):
    return run_on_rondo(case.model(), case.feed, options)


def stock(case):
    return run_on_stock(case.model(), case.feed)


def assert_close(actual, expected, tolerance=1e-5, note=""):
    assert actual.keys() == expected.keys()
    for name, wanted in expected.items():
        assert actual[name].shape == wanted.shape, f"{name} of {note}"
        given = actual[name].astype(np.float64)
        np.testing.assert_allclose(given, wanted, tolerance, tolerance, False, f"{name} of {note}")


def assert_matches_stock(case, options=None):
    assert_close(ours(case, options), stock(case), note=case)


def with_threads(threads):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return options

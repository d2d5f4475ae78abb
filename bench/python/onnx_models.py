"""The models that time_onnxruntime.py times."""

import importlib.metadata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


@dataclass(frozen=True)
class Model:
    serialized: bytes
    feed: dict[str, np.ndarray]


@dataclass(frozen=True)
class Stack:
    cell: str
    steps: int
    batch: int
    width: int
    hidden: int
    layers: int = 1
    directions: int = 1
    attributes: dict[str, Any] = field(default_factory=dict)
    peepholes: bool = False
    lengths: bool = False
    constant_weights: bool = True


class Graph:
    """Collects nodes and tensors, and names each tensor itself."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._feed: dict[str, np.ndarray] = {}

    def tensor(self, array: np.ndarray, constant: bool = False) -> str:
        name = f"tensor{len(self._constants) + len(self._feed)}"
        if constant:
            self._constants.append(numpy_helper.from_array(array, name))
        else:
            self._feed[name] = array
        return name

    def uniform(self, *shape: int, bound: float = 1, constant: bool = False) -> str:
        return self.tensor(self._random.uniform(-bound, bound, shape).astype(np.float32), constant)

    def node(self, operator: str, inputs: list[str], outputs: int = 1, **attributes: Any) -> list[str]:
        names = [f"node{len(self._nodes)}_{index}" for index in range(outputs)]
        self._nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names

    def model(self, outputs: list[str]) -> Model:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in self._feed.items()
        ]
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self._nodes, "bench", inputs, results, self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return Model(model.SerializeToString(), self._feed)


def add_layer(graph: Graph, stack: Stack, x: str, width: int) -> list[str]:
    def weight(*shape: int) -> str:
        return graph.uniform(
            stack.directions, *shape, bound=stack.hidden**-0.5, constant=stack.constant_weights
        )

    rows = GATES[stack.cell] * stack.hidden
    lengths = np.linspace(stack.steps, (stack.steps + 1) // 2, stack.batch, dtype=np.int32)
    states = [
        graph.uniform(stack.directions, stack.batch, stack.hidden) for _ in range(1 + (stack.cell == "LSTM"))
    ]
    inputs = [x, weight(rows, width), weight(rows, stack.hidden), weight(2 * rows)]
    inputs += [graph.tensor(lengths) if stack.lengths else "", *states]
    if stack.peepholes:
        inputs.append(weight(3 * stack.hidden))
    attributes = {
        "hidden_size": stack.hidden,
        "direction": "bidirectional" if stack.directions == 2 else "forward",
    }
    if stack.cell == "GRU":
        attributes["linear_before_reset"] = 1
    return graph.node(stack.cell, inputs, 1 + len(states), **attributes | stack.attributes)


def stack_model(stack: Stack) -> Model:
    """A node for each layer, as torch.onnx exports it."""
    graph = Graph()
    y, *states = add_layer(graph, stack, graph.uniform(stack.steps, stack.batch, stack.width), stack.width)
    for _ in range(1, stack.layers):
        if stack.directions == 2:
            (y,) = graph.node("Transpose", [y], perm=[0, 2, 1, 3])
        (x,) = graph.node(
            "Reshape", [y, graph.tensor(np.array([stack.steps, stack.batch, -1]), constant=True)]
        )
        y, *more = add_layer(graph, stack, x, stack.directions * stack.hidden)
        states += more
    return graph.model([y, *states])


def layer_norm_model(rows: int, width: int, residual: bool) -> Model:
    """The default provider fuses a residual's Add with the norm, which it cannot do for Rondo."""
    graph = Graph()
    x = graph.uniform(1, rows, width)
    if residual:
        (x,) = graph.node("Add", [x, graph.uniform(1, rows, width)])
    parameters = [graph.uniform(width, constant=True) for _ in range(2)]
    return graph.model(graph.node("LayerNormalization", [x, *parameters]))


def silero_models() -> Iterator[tuple[str, Model]]:
    """One frame of the streaming model, and a block of 512 frames of the one for whole files."""
    folder = Path(str(importlib.metadata.distribution("silero-vad").locate_file("silero_vad/data")))
    frames = np.random.default_rng(0).uniform(-0.1, 0.1, (512, 576)).astype(np.float32)
    state = np.zeros((2, 1, 128), np.float32)
    feeds: dict[str, dict[str, np.ndarray]] = {
        "silero_vad": {"input": frames[:1], "state": state, "sr": np.array(16000)},
        "silero_vad_16k_sequence": {"input": frames, "h": state[:1], "c": state[1:]},
    }
    return ((name, Model((folder / f"{name}.onnx").read_bytes(), feed)) for name, feed in feeds.items())

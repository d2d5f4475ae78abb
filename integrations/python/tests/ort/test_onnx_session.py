"""How the provider sits in a session: subgraphs, refusals, options and threads."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_cases import (
    assert_close,
    assert_matches_stock,
    declare,
    make_model,
    norm_case,
    recurrent_case,
    run,
    run_on_rondo,
    run_on_stock,
    run_profiled,
    stock,
    with_threads,
)

import rondo.onnxruntime
from rondo.onnxruntime import PROVIDER

DEFAULT_PROVIDER = "CPUExecutionProvider"


def branching_model(first, second, names):
    """An If over two cases that share their inputs, with the weights in the outer scope."""
    then_branch, else_branch = (
        helper.make_graph([case.node(name)], "branch", [], case.declared_outputs()[:1])
        for case, name in zip((first, second), names, strict=True)
    )
    choice = helper.make_node("If", ["first"], ["chosen"], then_branch=then_branch, else_branch=else_branch)
    inputs = [declare(*item) for item in (first.feed | {"first": np.array(True)}).items()]
    outputs = [declare("chosen", first.inputs["X"])]
    return make_model(helper.make_graph([choice], "branches", inputs, outputs, first.initializers))


@pytest.mark.parametrize(
    ("names", "change"),
    [
        (("a", "b"), {"activations": ["HardSigmoid", "Tanh", "Softsign"]}),
        (("same", "same"), {"direction": "reverse"}),
        (("", ""), {"clip": 0.3}),
    ],
)
def test_both_branches_of_an_if_run_on_rondo_without_a_warning(names, change, capfd):
    case = recurrent_case("LSTM")
    model = branching_model(case, case.having(**change), names)
    for first in (True, False):
        feed = case.feed | {"first": np.array(first)}
        assert_close(run_on_rondo(model, feed), run_on_stock(model, feed))
    assert capfd.readouterr() == ("", "")


def test_namesakes_in_two_branches_keep_their_own_activations(capfd):
    case = recurrent_case("GRU")
    model = branching_model(case, case.having(activations=["HardSigmoid", "Softsign"]), ("", ""))
    providers = set()
    for first in (True, False):
        feed = case.feed | {"first": np.array(first)}
        results, ran = run_profiled(model, feed)
        assert_close(results, run_on_stock(model, feed))
        providers |= set(ran)
    assert providers == {PROVIDER, DEFAULT_PROVIDER}
    assert "give each a name of its own" in capfd.readouterr().err


def test_a_loop_body_runs_on_rondo():
    case = recurrent_case("GRU", steps=2, optional=["B", "initial_h"])
    x, state, truth, count = case.inputs["X"], case.inputs["initial_h"], np.array(True), np.array(4)
    body = helper.make_graph(
        [case.node(), helper.make_node("Identity", ["going"], ["still_going"])],
        "body",
        [
            helper.make_value_info(name, helper.make_tensor_type_proto(kind, []))
            for name, kind in (("index", TensorProto.INT64), ("going", TensorProto.BOOL))
        ]
        + [declare("initial_h", state)],
        [declare("still_going", truth), declare("Y_h", state)],
    )
    loop = helper.make_node("Loop", ["count", "truth", "start"], ["end"], body=body)
    constants = [numpy_helper.from_array(count, "count"), numpy_helper.from_array(truth, "truth")]
    feed = {"X": x, "start": state}
    inputs = [declare(*item) for item in feed.items()]
    model = make_model(
        helper.make_graph([loop], "loop", inputs, [declare("end", state)], case.initializers + constants)
    )

    results, providers = run_profiled(model, feed)
    assert providers == {PROVIDER: 4}
    assert_close(results, run_on_stock(model, feed))


def test_a_scan_body_runs_on_rondo():
    case = replace(norm_case((3, 8), (8,), (8,)), outputs=("Y",), constants=("Scale", "B"))
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [8]) for name in ("X", "Y"))
    body = helper.make_graph([case.node()], "body", [x], [y])
    scan = helper.make_node("Scan", ["rows"], ["all"], body=body, num_scan_inputs=1)
    feed = {"rows": case.inputs["X"]}
    ends = ([declare(name, feed["rows"])] for name in ("rows", "all"))
    results, providers = run_profiled(
        make_model(helper.make_graph([scan], "scan", *ends, case.initializers)), feed
    )
    assert providers == {PROVIDER: 3}
    assert_close(results, {"all": stock(case)["Y"]})


def test_a_weight_that_another_node_reads_is_still_there():
    case = recurrent_case("LSTM")
    model = case.model()
    model.graph.node.append(helper.make_node("Mul", ["R", "initial_h"], ["product"]))
    model.graph.output.append(declare("product", case.inputs["X"]))
    feed = {name: array[:, :1].copy() for name, array in case.feed.items()}
    assert_close(run_on_rondo(model, feed), run_on_stock(model, feed))


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        (
            recurrent_case("GRU", activations=["Sigmoid", "ScaledTanh"]),
            "activation_alpha: ScaledTanh needs one",
        ),
        (
            recurrent_case(
                "LSTM", activations=["Sigmoid", "Tanh", "ThresholdedRelu"], activation_alpha=[np.inf]
            ),
            "LSTM: cell_activation: expected finite coefficients",
        ),
        (
            replace(norm_case((3, 8), (8,), stash_type=TensorProto.DOUBLE), outputs=("Y",)),
            "stash_type: Rondo computes the statistics of Float32 data in Float32",
        ),
    ],
)
def test_a_node_that_rondo_cannot_run_goes_to_the_default_provider(case, reason, capfd):
    results, providers = run_profiled(case.model(), case.feed)
    assert providers == {DEFAULT_PROVIDER: 1}
    assert_close(results, stock(case))
    assert f"{case.operator} node 'layer' to the default provider: {reason}" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"direction": "sideways"}, "direction: expected forward, reverse or bidirectional, got 'sideways'"),
        ({"activations": ["Sigmoid", "Gelu"]}, "activations: ONNX defines no 'Gelu'"),
        ({"activations": ["Sigmoid"]}, "activations: expected 2, got 1"),
        ({"layout": 2}, "layout: expected 0 or 1, got 2"),
        ({"clip": -1.0}, "clip: expected a positive bound"),
    ],
)
def test_an_attribute_outside_the_specification_is_named(attributes, reason, capfd):
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        rondo.onnxruntime.session(recurrent_case("GRU", **attributes).model().SerializeToString())
    assert reason in capfd.readouterr().err


def test_the_default_provider_may_be_forbidden():
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    assert_matches_stock(recurrent_case("LSTM"), options)


def test_prepacking_and_the_arena_may_be_off():
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.enable_cpu_mem_arena = False
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    assert_matches_stock(recurrent_case("LSTM", direction="bidirectional"), options)


def test_one_options_object_serves_many_sessions():
    options = with_threads(1)
    for threads in (1, 1, 3):
        options.intra_op_num_threads = threads
        assert_matches_stock(recurrent_case("GRU"), options)
        assert options.get_session_config_entry("ep.rondoexecutionprovider.threads") == str(threads)


def test_a_bad_thread_count_is_named():
    rondo.onnxruntime.session(recurrent_case("RNN").model().SerializeToString())
    options = onnxruntime.SessionOptions()
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]
    options.add_provider_for_devices(devices, {"threads": "two"})
    with pytest.raises(Exception, match="threads: expected a whole number from 0 up, got 'two'"):
        onnxruntime.InferenceSession(
            recurrent_case("RNN").model().SerializeToString(), options, enable_fallback=False
        )


def test_a_model_loads_from_a_path_and_its_optimized_form_runs_without_rondo(tmp_path):
    case = recurrent_case("LSTM")
    onnx.save(case.model(), tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    assert_close(run(rondo.onnxruntime.session(tmp_path / "model.onnx", options), case.feed), stock(case))
    assert_close(run_on_stock(onnx.load(tmp_path / "optimized.onnx"), case.feed), stock(case))


@pytest.mark.parametrize("threads", [1, 4])
def test_many_threads_may_run_one_session_on_changing_shapes(threads):
    case = recurrent_case("LSTM", 40, 4, 32, 272, optional=["B"])
    session = rondo.onnxruntime.session(case.model().SerializeToString(), with_threads(threads))
    feeds = [{"X": case.inputs["X"][: 1 + 5 * index, : 1 + index % 4].copy()} for index in range(8)]
    expected = [session.run(["Y"], feed)[0] for feed in feeds]
    assert_close({"Y": expected[-1]}, {"Y": stock(case.given(**feeds[-1]))["Y"]})
    with ThreadPoolExecutor(8) as pool:
        for index, (actual,) in enumerate(pool.map(lambda feed: session.run(["Y"], feed), feeds * 10)):
            np.testing.assert_array_equal(actual, expected[index % 8])


def test_the_provider_starts_no_threads_of_its_own():
    def threads_of(make_session):
        before = set(os.listdir("/proc/self/task"))
        session = make_session(case.model().SerializeToString(), with_threads(3))
        run(session, case.feed)
        return len(set(os.listdir("/proc/self/task")) - before)

    case = recurrent_case("LSTM", 40, 1, 32, 272)
    assert threads_of(rondo.onnxruntime.session) == threads_of(onnxruntime.InferenceSession)


def test_a_build_without_the_provider_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setattr(rondo._native, "__file__", str(tmp_path / "_native.so"))
    with pytest.raises(rondo.Error, match="RONDO_ONNXRUNTIME_INCLUDE_DIR"):
        rondo.onnxruntime.library_path()


def test_a_process_that_holds_a_session_exits_cleanly(tmp_path):
    onnx.save(recurrent_case("GRU").model(), tmp_path / "model.onnx")
    code = "import rondo.onnxruntime as ort; kept = ort.session('model.onnx'); print(kept.get_providers())"
    ended = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert (ended.returncode, ended.stdout.strip()) == (0, str([PROVIDER, DEFAULT_PROVIDER]))

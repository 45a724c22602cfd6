"""The delegate inside LiteRT. test_tflite_*.py run operators and real models through it too."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, load_delegate

import ulna
from test_tflite_control import X, counts, looping, signed
from test_tflite_recurrent import Network
from tflite_writer import (
    OPTIMISED_KERNELS,
    XNNPACK,
    LiteRT,
    Model,
    assert_runs_give,
    delegate,
    delegated,
    options,
)


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def dense(model, x, weights):
    return model.apply("FULLY_CONNECTED", [x, weights, -1], shape=[3, 8])


def halves(model):
    weights = model.constant(noise(8, 8).astype(np.float16))
    return model.apply("DEQUANTIZE", [weights], shape=[8, 8])


def reordered(model, rows):
    """Rows 2, 0 and 1, by an operator that LiteRT has and Ulna lacks."""
    results = [model.tensor(shape=[3, 8]), model.tensor(np.uint8, [3])]
    keys = model.integers(range(model.table.tensors[rows].shape[0]))
    model.operator("HASHTABLE_LOOKUP", [model.integers([2, 0, 1]), keys, rows], results)
    return results[0]


def one_layer(size=8):
    model = Model()
    model.returns(dense(model, model.input(shape=[3, size]), model.constant(noise(size, size))))
    return model


def split_model():
    model = Model()
    before = dense(model, model.input(shape=[3, 8], name="x"), halves(model))
    after = dense(model, reordered(model, before), halves(model))
    model.returns(model.apply("ADD", [after, before]))
    return model


def assert_same_as_alone(model, feeds, whole=False, **settings):
    """Returns the interpreter. XNNPACK is offered what the delegate leaves."""
    oracle, hosted = LiteRT(model, OPTIMISED_KERNELS), delegated(model, whole, **settings)
    assert_runs_give(hosted.run, feeds, [oracle.run(feed) for feed in feeds], 1e-5)
    return hosted.interpreter


def test_an_unknown_operator_in_the_middle_stays_with_litert(capfd):
    assert_same_as_alone(split_model(), [[noise(3, 8)], [-noise(3, 8)]], logging_severity="info")
    log = capfd.readouterr().err
    assert "node 2 (HASHTABLE_LOOKUP) stays with LiteRT" in log
    assert "takes 5 of a subgraph's 6 nodes" in log
    assert len(re.findall("the part that ends at .*: planned", log)) == 2


def test_weights_behind_dequantize_are_constant_in_a_later_part(tmp_path):
    delegated(split_model(), whole=False, serialize_to_dot=tmp_path / "part.dot")
    last_part = (tmp_path / "part.dot").read_text()
    assert "FULLY_CONNECTED on cpu" in last_part
    assert "float32[8, 8]" not in last_part


def test_weights_behind_dequantize_reach_litert_and_the_caller_too():
    model = Model()
    read, returned = halves(model), halves(model)
    y = dense(model, dense(model, model.input(shape=[3, 8]), read), returned)
    model.returns(model.apply("ADD", [y, reordered(model, read)]), returned)
    assert_same_as_alone(model, [[noise(3, 8)]] * 2)


def test_what_only_lowering_refuses_stays_with_litert(capfd):
    model = Model()
    negative = model.apply("NEG", [model.input(shape=[1] * 8)])
    model.returns(model.apply("EXPAND_DIMS", [negative, model.integers(0)]))
    assert_same_as_alone(model, [[noise(*[1] * 8)]], logging_severity="info")
    log = capfd.readouterr().err
    assert "node 1 (EXPAND_DIMS) stays with LiteRT: a tensor has rank above 8" in log
    assert "takes 1 of a subgraph's 2 nodes" in log


def test_strings_stay_with_litert():
    model = Model()
    operands = [model.input(shape=[3]), model.integers(0)]
    index = model.apply("ARG_MAX", operands, options("ArgMax", outputType=2), np.int32)
    words = model.input("STRING", [3])
    model.returns(model.apply("GATHER", [words, index], options("Gather"), "STRING"))
    (word,) = delegated(model, whole=False).run([X, np.array([b"a", b"b", b"c"])])
    assert word == b"c"


def test_complex_numbers_cross_the_edge():
    model = Model()
    pairs = model.input(np.complex64, [2, 3])
    model.returns(model.apply("RESHAPE", [pairs, model.integers([6])], dtype=np.complex64))
    assert_same_as_alone(model, [[(noise(2, 3) * (1 + 2j)).astype(np.complex64)]], whole=True)


def test_an_early_reshape_with_a_shape_that_has_no_data():
    model = Model()
    operands = [model.input(shape=[2, 3]), model.tensor(np.int32)]
    model.returns(model.apply("RESHAPE", operands, options("Reshape", newShape=[3, 2])))
    assert_same_as_alone(model, [[noise(2, 3)]])


@pytest.mark.parametrize("signature", [None, [-1, -1, -1, 3]])
def test_resized_inputs_are_followed(signature):
    model = Model()
    image = model.input(shape=[1, 5, 5, 3], shapeSignature=signature)
    operands = [image, model.constant(noise(4, 3, 3, 3)), model.constant(noise(4))]
    features = model.apply("CONV_2D", operands, options("Conv2D", padding=1, strideW=1, strideH=2))
    model.returns(features, model.apply("SHAPE", [features], options("Shape", outType=2), np.int32))
    shapes = [(1, 5, 5, 3), (2, 40, 31, 3), (1, 3, 3, 3), (1, 5, 5, 3)]
    assert_same_as_alone(model, [[noise(*shape)] for shape in shapes], whole=True)


def test_a_size_that_only_a_run_can_tell():
    model = Model()
    x = model.input(shape=[3, 8])
    positive = model.apply("GREATER", [reordered(model, x), model.constant(X[:1])], dtype=bool)
    places = model.apply("WHERE", [positive], dtype=np.int64)
    model.returns(model.apply("GATHER_ND", [x, places]), places)
    assert_same_as_alone(model, [[noise(3, 8) * scale] for scale in (1, 9, 0, 2)])


def test_a_shape_that_grows_in_a_loop():
    def double(body, x, _):
        return body.apply("CONCATENATION", [x, x], options("Concatenation"))

    expected = [[limit, limit, np.tile(X, 2**limit)] for limit in (3, 0, 5)]
    assert_runs_give(delegated(looping(double, [3]), False).run, counts(3, 0, 5), expected, 0)


def test_each_signature_runs():
    interpreter = Interpreter(model_content=signed(), experimental_delegates=[delegate()])
    negate, subtract = map(interpreter.get_signature_runner, ("negate", "subtract"))
    np.testing.assert_array_equal(negate(value=X)["negative"], -X)
    np.testing.assert_array_equal(subtract(taken=X, **{"from": X * 3})["rest"], X * 2)


def test_variables_stay_in_literts_tensors():
    net = Network("float32")
    x, operands = net.sequence(None), net.rnn_operands()
    net.returns(net.apply("RNN", [x, *operands], options("RNN")))
    hosted, feed, state = delegated(net), [net.draw(x)], operands[-1]
    (first,), (second,) = hosted.run(feed), hosted.run(feed)
    assert not np.allclose(first, second)
    np.testing.assert_array_equal(hosted.interpreter.get_tensor(state), second)
    hosted.interpreter.set_tensor(state, first)
    np.testing.assert_array_equal(hosted.run(feed)[0], second)
    hosted.interpreter.reset_all_variables()
    np.testing.assert_array_equal(hosted.run(feed)[0], first)


def test_every_tensor_can_be_preserved():
    def tensors(delegates):
        interpreter = Interpreter(
            model_content=bytes(split_model()),
            experimental_delegates=delegates,
            experimental_op_resolver_type=OPTIMISED_KERNELS,
            experimental_preserve_all_tensors=True,
        )
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, noise(3, 8))
        interpreter.invoke()
        return [interpreter.get_tensor(node.outputs[0]) for node in split_model().table.operators]

    for result, wanted in zip(tensors([delegate()]), tensors([]), strict=True):
        np.testing.assert_allclose(result, wanted, atol=1e-5)


def test_interpreters_on_several_threads_share_a_delegate():
    shared, x = delegate(number_of_threads=2), noise(3, 8)
    (expected,) = LiteRT(split_model()).run([x])

    def work(_):
        hosted = LiteRT(split_model(), XNNPACK, [shared])
        return [hosted.run([x])[0] for _ in range(50)]

    with ThreadPoolExecutor(3) as pool:
        results = np.concatenate(list(pool.map(work, range(6))))
    np.testing.assert_allclose(results, np.broadcast_to(expected, results.shape), atol=1e-5)


def test_a_failed_run_is_literts_error_and_the_next_one_works():
    model = Model()
    model.returns(model.apply("GATHER", [model.constant(X), model.input(np.int32, [1])]))
    hosted = delegated(model)
    with pytest.raises(RuntimeError, match=r"Ulna: .*GATHER.*7"):
        hosted.run([np.int32([7])])
    assert hosted.run([np.int32([1])]) == X[1]


def test_a_shape_that_does_not_fit_is_literts_error_and_the_next_one_works():
    hosted = delegated(one_layer())
    with pytest.raises(RuntimeError, match=r"Ulna: .*FULLY_CONNECTED"):
        hosted.run([noise(3, 7)])
    assert hosted.run([noise(5, 8)])[0].shape == (5, 8)


def test_a_first_shape_that_does_not_fit():
    interpreter = Interpreter(model_content=bytes(one_layer()), experimental_delegates=[delegate()])
    interpreter.resize_tensor_input(0, [3, 7])
    with pytest.raises(RuntimeError, match=r"Ulna: the part that ends at node 0 \S+: layer"):
        interpreter.allocate_tensors()
    interpreter.resize_tensor_input(0, [5, 8])
    interpreter.allocate_tensors()
    interpreter.invoke()
    assert list(interpreter.get_output_details()[0]["shape"]) == [5, 8]


def test_without_fallback_a_left_node_is_an_error():
    with pytest.raises(RuntimeError, match=r"node 2 \(HASHTABLE_LOOKUP\) cannot run"):
        delegated(split_model())


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("backend", "CpuAcc", "there is no option 'backend'"),
        ("backends", "CpuAcc,Npu", "'backends' is 'CpuAcc,Npu'; it takes a list of cpu"),
        ("backends", "", "'backends' is ''"),
        ("number-of-threads", "-1", "it takes a whole number"),
        ("number-of-threads", "2x", "it takes a whole number"),
        ("reduce-fp32-to-fp16", "maybe", "it takes false, true"),
        ("logging-severity", "loud", "it takes trace, debug"),
    ],
)
def test_a_bad_option_is_refused_at_once(key, value, message):
    with pytest.raises(ValueError, match=message):
        load_delegate(ulna.litert_delegate_path(), {key: value})


def test_all_of_arm_nns_keys_are_taken(tmp_path, capfd):
    flags = """gpu-enable-profiling gpu-kernel-profiling-enabled save-cached-network
        reduce-fp32-to-fp16 debug-data infer-output-shape allow-expanded-dims memory-import
        enable-internal-profiling enable-external-profiling timeline-profiling gpu-tuning-level
        file-only-external-profiling internal-profiling-detail counter-capture-period
        enable-fast-math"""
    files = """gpu-tuning-file gpu-mlgo-tuning-file cached-network-filepath outgoing-capture-file
        incoming-capture-file serialize-to-dot"""
    settings = dict.fromkeys(flags.split(), 0) | {key: tmp_path / key for key in files.split()}
    settings |= {"dynamic-backends-path": tmp_path, "profiling-file-format": "binary"}
    settings |= {"backends": "CpuAcc,CpuRef", "number-of-threads": 2, "debug-data": True}
    assert_same_as_alone(one_layer(), [[noise(3, 8)]], True, logging_severity="warning", **settings)
    (warning,) = re.findall("ulna: .*", capfd.readouterr().err)
    assert "makes no report for 'debug-data'" in warning


@pytest.mark.parametrize(
    ("backends", "backend"),
    [("CpuRef", "reference"), ("CpuAcc, CpuRef", "cpu"), ("GpuAcc,CpuAcc", "opencl")],
)
def test_backends_go_by_arm_nns_names(backends, backend, tmp_path):
    settings = {"backends": backends, "serialize_to_dot": tmp_path / "part.dot", "cache_dir": ""}
    assert_same_as_alone(one_layer(), [[noise(3, 8)]], whole=True, **settings)
    assert set(re.findall(r" on (\w+)", (tmp_path / "part.dot").read_text())) == {backend}


@pytest.mark.parametrize(
    ("settings", "of_interpreter", "expected"),
    [
        ({}, 3, 3),
        ({"number_of_threads": 4, "backends": "CpuAcc"}, 3, 4),
        ({"backends": "cpu"}, 1, 1),
    ],
)
def test_threads_follow_the_option_or_else_the_interpreter(settings, of_interpreter, expected):
    before = set(Path("/proc/self/task").iterdir())
    interpreter = Interpreter(
        model_content=bytes(one_layer(512)),
        experimental_delegates=[delegate(**settings)],
        experimental_op_resolver_type=OPTIMISED_KERNELS,
        num_threads=of_interpreter,
    )
    interpreter.allocate_tensors()
    interpreter.invoke()
    assert 1 + len(set(Path("/proc/self/task").iterdir()) - before) == expected


LOADS = """
import gc, os, sys
from pathlib import Path
from ai_edge_litert.interpreter import Interpreter, load_delegate

library, model = sys.argv[1], Path(sys.argv[2]).read_bytes()
for count in (100, 1000):
    for _ in range(count):
        delegate = load_delegate(library, {"number-of-threads": 2})
        interpreter = Interpreter(model_content=model, experimental_delegates=[delegate])
        interpreter.allocate_tensors()
        interpreter.invoke()
        del interpreter, delegate
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    print(pages * os.sysconf("SC_PAGE_SIZE"), len(os.listdir("/proc/self/task")))
"""


def test_a_thousand_loads_leave_memory_flat(tmp_path):
    (tmp_path / "model").write_bytes(bytes(split_model()))
    arguments = [sys.executable, "-c", LOADS, ulna.litert_delegate_path(), tmp_path / "model"]
    output = subprocess.run(arguments, check=True, capture_output=True, text=True).stdout
    bytes_before, threads_before, bytes_after, threads_after = map(int, output.split())
    assert threads_after == threads_before
    assert bytes_after - bytes_before < 500_000

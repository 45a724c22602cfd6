"""The Python package beyond plain runs: interruption, DLPack, futures, processes and callbacks."""

import asyncio
import dataclasses
import json
import logging
import multiprocessing
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper

import ulna
from folders import BUILD, ROOT
from tiny_models import DIGITS, counting_loop, identity, onnx_bytes
from ulna._future import RunFuture

IMAGE = np.random.default_rng(0).random((1, 1, 28, 28), np.float32)
FOREVER = np.int64(2**60)


@pytest.fixture
def digits():
    return ulna.Session(DIGITS / "digits.onnx", threads=2)


@pytest.fixture
def loop():
    return ulna.Session(counting_loop(), limits=ulna.Limits(loop_iterations=2**62, run_work=2**62))


def test_ctrl_c_ends_a_run_and_the_session_goes_on(loop):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    # The timer's thread can only fire if the run has let go of the GIL.
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        loop.run(FOREVER)
    assert loop.run(np.int64(4))["y"] == 4 + 6


CTRL_C_BESIDE_DRIVERS = """
import os, signal, sys, threading, numpy, ulna
signal.signal(signal.SIGINT, signal.default_int_handler)
ulna.devices()  # An OpenCL driver may put in a handler of its own, for one signal.
session = ulna.Session(sys.argv[1], limits=ulna.Limits(loop_iterations=2**62, run_work=2**62))
for _ in range(2):
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        session.run(numpy.int64(2**60))
    except KeyboardInterrupt:
        print("stopped")
"""


def test_ctrl_c_keeps_working_beside_drivers(tmp_path):
    (tmp_path / "loop").write_bytes(counting_loop())
    command = [sys.executable, "-c", CTRL_C_BESIDE_DRIVERS, tmp_path / "loop"]
    said = subprocess.check_output(command, text=True, timeout=60)
    assert said.split() == ["stopped", "stopped"]


def test_ctrl_c_is_not_lost_in_logging(caplog, monkeypatch):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    session = ulna.Session(identity(["n"]))
    caplog.set_level(logging.INFO, "ulna")
    monkeypatch.setattr(caplog.handler, "emit", lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        session.run(np.zeros(3, np.float32))


EXIT_DURING_RUNS = """
import sys, threading, time, numpy, ulna
callbacks = {"none": None, "native": id, "sleeping": lambda output: time.sleep(0.001)}
session = ulna.Session(sys.argv[1], threads=1, on_layer_output=callbacks[sys.argv[2]])
image = numpy.zeros((1, 1, 28, 28), numpy.float32)
def serve():
    while True:
        session.run(image)
threading.Thread(target=serve, daemon=True).start()
time.sleep(0.1)
"""


@pytest.mark.parametrize("callback", ["none", "native", "sleeping"])
def test_python_exits_while_a_daemon_thread_runs(callback):
    command = [sys.executable, "-c", EXIT_DURING_RUNS, DIGITS / "digits.onnx", callback]
    subprocess.run(command, check=True, timeout=60)


class Foreign:
    """A tensor of another library, which speaks nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def test_dlpack_tensors_go_in_without_a_copy(digits):
    profile = ulna.Profile()
    result = digits.run(Foreign(IMAGE), profile=profile)["probabilities"]
    assert_array_equal(result, digits.run(IMAGE)["probabilities"])
    assert profile.copies == []
    digits.run(Foreign(IMAGE.swapaxes(2, 3)), profile=profile)
    assert [copy.name for copy in profile.copies] == ["image"]


class OldForeign(Foreign):
    """One from before DLPack 1.0, which cannot say whether it may be written."""

    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__()


@pytest.mark.parametrize("producer", [Foreign, OldForeign])
@pytest.mark.parametrize("step", [1, 2])
def test_dlpack_tensors_take_outputs(digits, producer, step):
    result = np.zeros((1, 10 * step), np.float32)[:, ::step]
    digits.run(producer(IMAGE), producer(result))
    assert_array_equal(result, digits.run(IMAGE)["probabilities"])


def test_a_read_only_dlpack_tensor_takes_no_output(digits):
    result = np.zeros((1, 10), np.float32)
    result.flags.writeable = False
    with pytest.raises(ulna.Error, match="is read-only"):
        digits.run(IMAGE, Foreign(result))
    assert not result.any()


def test_a_swapped_layout_is_pointed_out():
    session = ulna.Session(identity([1, 8, 8, 3]))
    with pytest.raises(ulna.Error, match=r"\[1, 8, 8, 3\].*channels-first"):
        session.run(np.zeros((1, 3, 8, 8), np.float32))


def test_futures_give_results_and_errors(digits):
    expected = digits.run(IMAGE)["probabilities"]
    futures = [digits.run_async(IMAGE, priority=priority) for priority in ("low", "high") * 50]
    for future in futures:
        assert_array_equal(future.result()["probabilities"], expected)
    with pytest.raises(ulna.Error, match="image"):
        digits.run_async(IMAGE[0]).result()

    async def awaited():
        return await asyncio.wrap_future(digits.run_async(IMAGE))

    assert_array_equal(asyncio.run(awaited())["probabilities"], expected)


def test_cancelling_a_future_ends_its_run(loop):
    endless = loop.run_async(FOREVER)
    behind_it = loop.run_async(np.int64(4))
    assert endless.cancel()
    assert behind_it.result(timeout=60)["y"] == 10


def test_cancel_wins_against_the_error_of_the_run_that_it_stops():
    stopped = threading.Event()

    class QuickToStop:
        def stop(self):
            stopped.set()
            time.sleep(0.1)

        def wait_for(self, run):
            stopped.wait(60)
            raise ulna.Error("the run was cancelled", "cancelled")

    future = RunFuture(QuickToStop(), QuickToStop())
    assert future.cancel()
    assert stopped.is_set()


def test_a_pickle_holds_the_model_and_the_options(tmp_path):
    path = tmp_path / "net.onnx"
    path.write_bytes((DIGITS / "digits.onnx").read_bytes())
    session = ulna.Session(path, backends=["reference"])
    pickled = pickle.dumps(session)
    path.unlink()
    twin = pickle.loads(pickled)
    assert {placement.backend for placement in twin.placement()} == {"reference"}
    assert_array_equal(twin.run(IMAGE)["probabilities"], session.run(IMAGE)["probabilities"])


def in_forked_child(action):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def report():
        try:
            sender.send(action())
        except ulna.Error as error:
            sender.send(error)

    child = context.Process(target=report, daemon=True)
    child.start()
    assert receiver.poll(30)
    return receiver.recv()


def test_a_forked_child_runs_its_parents_session():
    graph = ulna.GraphBuilder()
    x = graph.input("x", "float32", [512, 512])
    graph.output("y", graph.op("MatMul", x, x))
    threaded = ulna.Session(graph.build(), threads=2)
    ones = np.ones((512, 512), np.float32)
    threaded.run(ones)
    threaded.run_async(ones).result()
    assert in_forked_child(lambda: threaded.run(ones)["y"].min()) == 512
    assert in_forked_child(lambda: threaded.run_async(ones).result()["y"].min()) == 512


def test_a_forked_child_is_told_why_it_cannot_use_the_gpu():
    softmax = [helper.make_node("Softmax", ["x"], ["y"])]
    session = ulna.Session(
        onnx_bytes(softmax, ["x"], ["y"], (3, 32), "float32"), backends=["opencl"]
    )
    assert "fork" in str(in_forked_child(lambda: session.run(np.ones((3, 32), np.float32))))


def test_a_profile_has_the_layers_and_makes_a_trace():
    name = 'say "hi"\\</script>\n'
    graph = ulna.GraphBuilder()
    graph.set_layer_name(name)
    graph.output("y", graph.softmax(graph.input("x", "float32", [3, 32])))
    for backend in ("cpu", "opencl"):
        profile = ulna.Profile()
        session = ulna.Session(graph.build(), backends=[backend])
        session.run(np.ones((3, 32), np.float32), profile=profile)
        assert {(event.layer, event.backend) for event in profile.events} == {(name, backend)}
        assert any(event.kernel for event in profile.events) == (backend == "opencl")
        assert all(0 < event.seconds < 10 for event in profile.events)
        events = json.loads(profile.chrome_trace())["traceEvents"]
        assert {event["name"] for event in events if event["ph"] == "X"} == {name}


def test_each_layers_output_can_be_watched():
    seen = []
    session = ulna.Session(DIGITS / "digits.onnx", on_layer_output=seen.append)
    result = session.run(IMAGE)["probabilities"]
    assert [output.op for output in seen[:3]] == ["Conv", "Relu", "MaxPool"]
    assert seen[0].array.shape == (1, 16, 28, 28)
    assert_array_equal(seen[1].array, seen[0].array.clip(0))
    assert_array_equal(seen[-1].array, result)


class Scale:
    def infer(self, inputs, attributes):
        return inputs

    def run(self, inputs, attributes):
        return [inputs[0] * np.float32(1 / int(attributes["divisor"]))]


def test_custom_operators_run_and_their_exceptions_come_through():
    def load(divisor, **options):
        node = helper.make_node("Scale", ["x"], ["y"], domain="mine", divisor=divisor)
        return ulna.Session(onnx_bytes([node], ["x"], ["y"], [2], "float32"), **options)

    x = np.float32([2, 8])
    operators = {"mine.Scale": Scale()}
    assert_array_equal(load(4, custom_operators=operators).run(x)["y"], x / 4)
    with pytest.raises(ZeroDivisionError):
        load(0, custom_operators=operators).run(x)
    with pytest.raises(ulna.Error, match="Scale"):
        load(4)


def test_plugins_load_and_warnings_go_to_the_logger(digits, caplog):
    plugins = [BUILD / "examples/plugin", "absent.so"]
    with caplog.at_level(logging.WARNING, "ulna"):
        session = ulna.Session(DIGITS / "digits.onnx", backends=["dense", "cpu"], plugins=plugins)
    assert "absent.so" in caplog.text
    assert {placement.backend for placement in session.placement()} == {"dense", "cpu"}
    expected = digits.run(IMAGE)["probabilities"]
    assert_allclose(session.run(IMAGE)["probabilities"], expected, atol=1e-6)


def test_a_pickle_finds_its_plugins_from_another_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(BUILD / "examples")
    session = ulna.Session(DIGITS / "digits.onnx", backends=["dense"], plugins=["plugin"])
    monkeypatch.chdir(tmp_path)
    twin = pickle.loads(pickle.dumps(session))
    assert "dense" in {placement.backend for placement in twin.placement()}


def test_a_budget_and_a_shared_arena():
    with pytest.raises(ulna.Error, match="budget"):
        ulna.Session(DIGITS / "digits.onnx", memory_budget=1000)
    first, second = (ulna.Session(DIGITS / "digits.onnx", shared_arena="one") for _ in range(2))
    assert_array_equal(first.run(IMAGE)["probabilities"], second.run(IMAGE)["probabilities"])


def test_the_default_limits_are_those_of_the_library():
    header = (ROOT / "include/ulna/limits.hpp").read_text().replace("'", "")
    fields = re.findall(r"(\w+) = (?:int64_t\{)?(\d+)(?:\} << (\d+))?;", header)
    expected = {name: int(value) << int(shift or 0) for name, value, shift in fields}
    assert dataclasses.asdict(ulna.Limits()) == expected


def test_metadata_gives_labels_and_normalisation(test_data):
    metadata = ulna.Session(test_data / "models/mobilenet_v1_025_128_uint8.tflite").metadata
    assert metadata.normalization == {"input": ((127.5,), (127.5,))}
    (labels,) = metadata.labels.values()
    assert (len(labels), labels[286]) == (1001, "Egyptian cat")

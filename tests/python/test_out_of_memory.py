"""When the system refuses memory or a thread, the call fails with an Error, and the next works."""

import json
import os
import subprocess
import sys

import pytest
from onnx import helper

from onnx_case import floats, make_model

# Each cap gets a forked process, in which nothing has been thrown yet. A cap is the room that is
# left above what the process has by then.
SWEEP = """
import ctypes, json, os, resource, signal, sys, threading
import numpy, ulna

path, call, where, caps = sys.argv[1], sys.argv[2], sys.argv[3], json.loads(sys.argv[4])
x = numpy.ones((512, 256), numpy.float32)
malloc = ctypes.CDLL(None).malloc
threading.stack_size(256 << 10)

def cap(room):
    with open("/proc/self/statm") as sizes:
        size = int(sizes.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + max(room, 0), resource.RLIM_INFINITY))
    while room < 0 and malloc(16):
        pass

def try_with(room):
    session = None if call.startswith("load") else ulna.Session(path, threads=2)
    if call == "run_async_again":
        session.run_async(x[:1]).result()
    action = {
        "load": lambda: ulna.Session(path, threads=2).run(x),
        "load_with_many_threads": lambda: ulna.Session(path, threads=64).run(x),
        "run": lambda: session.run(x),
    }.get(call, lambda: session.run_async(x).result())
    outcome = [None]
    uncapped = (resource.RLIM_INFINITY, resource.RLIM_INFINITY)

    def attempt():
        cap(room)
        try:
            action()
            outcome[0] = "ran"
        except ulna.Error as error:
            outcome[0] = error.kind
        finally:
            resource.setrlimit(resource.RLIMIT_AS, uncapped)

    if where == "new thread":
        thread = threading.Thread(target=attempt)
        thread.start()
        thread.join()
    else:
        attempt()
    assert action()["y"].shape == (512, 256)
    print(outcome[0], flush=True)

for room in caps:
    if os.fork() == 0:
        signal.alarm(30)
        try_with(room)
        os._exit(0)
    if os.wait()[1] != 0:
        sys.exit(f"the process ended with {room} bytes of room")
"""

MB = 1 << 20
# Uses up the heap's free blocks too.
NOTHING = -1


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    nodes = [helper.make_node("MatMul", ["x", "w"], ["v0"])]
    nodes += [
        helper.make_node("Neg" if i % 2 else "Abs", [f"v{i}"], [f"v{i + 1}"]) for i in range(60)
    ]
    nodes += [helper.make_node("Relu", ["v60"], ["y"])]
    model = make_model(nodes, {"x": floats(1, 256)}, ["y"], {"w": floats(256, 256)})
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    path = tmp_path_factory.mktemp("capped") / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path


def sweep(*arguments, caps):
    # With one heap, a new thread has no reserve of address space that would hide the cap.
    environment = os.environ | {"MALLOC_ARENA_MAX": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", SWEEP, *arguments, json.dumps(caps)]
    return subprocess.check_output(command, env=environment, text=True, timeout=120).split()


@pytest.mark.parametrize(
    ("call", "where"),
    [
        ("load", "main thread"),
        ("load", "new thread"),
        ("run", "main thread"),
        ("run", "new thread"),
        ("run_async", "main thread"),
        ("run_async_again", "main thread"),
    ],
)
def test_every_cap_on_the_address_space_gives_a_result_or_an_error(model_file, call, where):
    caps = [0, *(MB * 2**power // 16 for power in range(13))]
    outcomes = sweep(model_file, call, where, caps=caps)
    assert set(outcomes) == {"limit", "ran"}
    assert outcomes[-1] == "ran"


@pytest.mark.parametrize("where", ["main thread", "new thread"])
def test_a_run_with_no_memory_at_all_is_an_error(model_file, where):
    assert sweep(model_file, "run", where, caps=[NOTHING]) == ["limit"]


def test_a_thread_that_cannot_be_started_is_an_error(model_file):
    # There is room for the model, but not for all the stacks.
    assert sweep(model_file, "load", "main thread", caps=[32 * MB]) == ["ran"]
    assert sweep(model_file, "load_with_many_threads", "main thread", caps=[32 * MB]) == ["limit"]

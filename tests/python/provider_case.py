"""Runs models in ONNX Runtime with Ulna's provider."""

import contextlib
import functools
import json
import os
import tempfile
from pathlib import Path

import onnx
import onnxruntime

import ulna

NAME = "UlnaExecutionProvider"
TAKES_OVER = "ONNX Runtime takes over the runs that Ulna refuses"
HOST_VERSION = tuple(map(int, onnxruntime.__version__.split(".")[:3]))


@functools.cache
def device():
    onnxruntime.register_execution_provider_library(NAME, ulna.onnxruntime_provider_path())
    (found,) = [device for device in onnxruntime.get_ep_devices() if device.ep_name == NAME]
    return found


def host_options(optimize=True):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 2
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return options


def provider_session(model, options=None, **settings):
    """A failure is raised. ONNX Runtime would otherwise try again without the provider."""
    options = options or host_options()
    settings = {key: str(value) for key, value in ({"threads": 1} | settings).items()}
    options.add_provider_for_devices([device()], settings)
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = onnxruntime.InferenceSession(source, options, enable_fallback=False)
    session.disable_fallback()
    assert NAME in session.get_providers()
    return session


@contextlib.contextmanager
def no_takeover():
    """The host would hide a failure of Ulna's, but for a warning."""
    stderr = os.dup(2)
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        os.dup2(log.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
        log.seek(0)
        assert TAKES_OVER not in (text := log.read()), text


def run_traced(model, inputs, optimize=False):
    """The results, and for each node that ran "Ulna", or its operator if ONNX Runtime ran it."""
    with tempfile.TemporaryDirectory() as folder:
        options = host_options(optimize)
        options.enable_profiling = True
        options.profile_file_prefix = f"{folder}/profile"
        session = provider_session(model, options)
        with no_takeover():
            results = session.run(None, inputs)
        events = json.loads(Path(session.end_profiling()).read_text())
    nodes = [event["args"] for event in events if event["name"].endswith("_kernel_time")]
    return results, ["Ulna" if node["provider"] == NAME else node["op_name"] for node in nodes]

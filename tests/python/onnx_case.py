"""Builds small ONNX models, and compares Ulna's results with those of an oracle."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import ulna
from provider_case import host_options, no_takeover, provider_session

BACKENDS = ["cpu", "reference"]
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
# Of a model in ONNX's text form.
HEADER = '<ir_version: 10, opset_import: ["": 21, "local": 1]>'

# The levels at which ONNX Runtime's optimiser writes nothing for one kind of processor.
BASIC = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
EXTENDED = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def declare(name, array):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
    )


def make_model(nodes, inputs, outputs, constants=None, opset=21, functions=()):
    """`inputs` maps names to example arrays. `outputs` are names, whose types are not declared."""
    graph = helper.make_graph(
        nodes,
        "test",
        [declare(name, x) for name, x in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(x), name) for name, x in (constants or {}).items()],
    )
    domains = {"": opset, "com.microsoft": 1, "local": 1}
    opsets = [helper.make_opsetid(*entry) for entry in domains.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10, functions=functions)


def node_model(op, x, *operands, opset=21, outputs=1, **attributes):
    """One node and its input. The other operands are constants, and None leaves one out."""
    names = ["" if operand is None else f"c{i}" for i, operand in enumerate(operands)]
    constants = {name: operand for name, operand in zip(names, operands, strict=True) if name}
    results = [f"y{i}" for i in range(outputs)]
    domain, _, op = op.rpartition(".")
    node = helper.make_node(op, ["x", *names], results, domain=domain, **attributes)
    return make_model([node], {"x": x}, results, constants, opset), {"x": x}


def source_of(model):
    """Bytes and paths stay as they are."""
    return model.SerializeToString() if isinstance(model, onnx.ModelProto) else model


def load(model, backend="cpu", **options):
    return ulna.Session(source_of(model), backends=[backend], **options)


def refusal(model):
    """Why the model does not load. Empty if it does."""
    try:
        load(model, threads=1)
    except ulna.Error as error:
        return str(error)
    return ""


def runtime_session(model, optimize=False):
    """ONNX Runtime, by default with each node run as it is written."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    # Its uint8-by-int8 kernels saturate without VNNI. This prevents it, but only if it optimises.
    options.add_session_config_entry("session.x64quantprecision", "1")
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(source_of(model), options)


def optimized(model, level=EXTENDED):
    """The model as ONNX Runtime's optimiser saves it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = level
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder) / "model.onnx")
        onnxruntime.InferenceSession(source_of(model), options)
        return onnx.load(options.optimized_model_filepath)


def onnx_runtime(model, inputs):
    return runtime_session(model).run(None, inputs)


def onnx_reference(model, inputs):
    return ReferenceEvaluator(model).run(None, inputs)


def through_provider(model, inputs, optimize=False):
    """The results of ONNX Runtime with Ulna's provider, by name."""
    session = provider_session(model, host_options(optimize))
    names = [output.name for output in session.get_outputs()]
    with no_takeover():
        return dict(zip(names, session.run(None, inputs), strict=True))


def relative_error(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    expected = expected.astype(np.float64)
    return np.linalg.norm(actual - expected) / max(np.linalg.norm(expected), 1e-30)


def assert_same(results, expected, steps=0):
    """Floats must agree but for rounding, and integers to within `steps`."""
    for actual, wanted in zip(results.values(), expected, strict=True):
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
        if actual.dtype.kind == "f":
            np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=2e-5)
        else:
            assert np.abs(actual.astype(np.int64) - wanted).max(initial=0) <= steps


def check(model, inputs, oracle=onnx_runtime, steps=0):
    """A model that ONNX Runtime takes is also run as it optimises it, and with the provider."""
    expected = oracle(model, inputs)
    for backend in BACKENDS:
        assert_same(load(model, backend).run(inputs), expected, steps)
    if oracle is onnx_runtime:
        assert_same(load(optimized(model)).run(inputs), expected, steps)
        assert_same(through_provider(model, inputs), expected, steps)


def check_node(*arguments, oracle=onnx_runtime, steps=0, **attributes):
    check(*node_model(*arguments, **attributes), oracle, steps)

"""The smallest models that exercise the Python package and the command."""

import numpy as np
from onnx import TensorProto, helper

from folders import ROOT

DIGITS = ROOT / "examples/digits"
DTYPES = [
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("float16", "float32", "float64", "bfloat16"),
]


def onnx_bytes(nodes, inputs, outputs, shape, dtype):
    """A model whose inputs and outputs all have one shape and type."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def declare(names):
        return [helper.make_tensor_value_info(name, element, shape) for name in names]

    graph = helper.make_graph(nodes, "tiny", declare(inputs), declare(outputs))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def identity(shape, dtype="float32", outputs=("y",)):
    nodes = [helper.make_node("Identity", ["x"], [name]) for name in outputs]
    return onnx_bytes(nodes, ["x"], outputs, shape, dtype)


def sum_and_difference(shape=(2,)):
    nodes = [
        helper.make_node("Sub", ["a", "b"], ["difference"], name="subtract"),
        helper.make_node("Add", ["a", "b"], ["sum"], name="add"),
    ]
    return onnx_bytes(nodes, ["a", "b"], ["sum", "difference"], shape, "float32")


def samples_for(session):
    """Seeded inputs, with an open batch of 1 and other open dimensions of 32."""
    random = np.random.default_rng(0)
    samples = {}
    for info in session.inputs:
        shape = [dim or (32 if axis else 1) for axis, dim in enumerate(info.shape or ())]
        scale = 1 if info.dtype.kind == "f" else 100
        samples[info.name] = np.asarray(random.random(shape) * scale).astype(info.dtype)
    return samples


def counting_loop():
    """From the int64 "x" to "y", in x iterations."""

    def scalar(name, element):
        return helper.make_tensor_value_info(name, element, [])

    count, flag = TensorProto.INT64, TensorProto.BOOL
    body = helper.make_graph(
        [helper.make_node("Identity", ["go"], ["on"]), helper.make_node("Add", ["a", "i"], ["b"])],
        "body",
        [scalar("i", count), scalar("go", flag), scalar("a", count)],
        [scalar("on", flag), scalar("b", count)],
    )
    loop = helper.make_node("Loop", ["x", "", "x"], ["y"], body=body)
    return onnx_bytes([loop], ["x"], ["y"], [], "int64")

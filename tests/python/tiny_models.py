"""The smallest models that exercise the Python package and the command."""

from pathlib import Path

import numpy as np
from onnx import helper

DIGITS = Path(__file__).parents[2] / "examples/digits"
DTYPES = [
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("float16", "float32", "float64"),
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

"""Normalisations of values whose mean is far larger than their spread, against float64."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import ulna

SHAPE = (1, 3, 50, 71)
BY_CHANNEL = [np.ones(3, np.float32), np.zeros(3, np.float32)]


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize(
    ("operator", "constants", "attributes", "axes"),
    [
        ("InstanceNormalization", BY_CHANNEL, {}, (2, 3)),
        ("GroupNormalization", BY_CHANNEL, {"num_groups": 1}, (1, 2, 3)),
        ("LayerNormalization", [np.ones(SHAPE[3], np.float32)], {}, (3,)),
        ("MeanVarianceNormalization", [], {}, (0, 2, 3)),
    ],
)
def test_a_far_mean_is_taken_off_exactly(operator, constants, attributes, axes, backend):
    names = [f"c{i}" for i in range(len(constants))]
    graph = helper.make_graph(
        [helper.make_node(operator, ["x", *names], ["y"], **attributes)],
        "norm",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, SHAPE)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, SHAPE)],
        list(map(numpy_helper.from_array, constants, names)),
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
    x = np.random.default_rng(0).normal(1e5, 1, SHAPE).astype(np.float32)
    y = ulna.Session(model.SerializeToString(), backends=[backend]).run({"x": x})["y"]
    exact = x.astype(np.float64)
    expected = (exact - exact.mean(axes, keepdims=True)) / exact.std(axes, keepdims=True)
    np.testing.assert_allclose(y, expected, rtol=0, atol=1e-4)

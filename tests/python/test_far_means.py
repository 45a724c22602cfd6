"""Normalisations of values whose mean is far larger than their spread, against float64."""

import numpy as np
import pytest

from onnx_case import BACKENDS, load, node_model

SHAPE = (1, 3, 50, 71)
BY_CHANNEL = [np.ones(3, np.float32), np.zeros(3, np.float32)]


@pytest.mark.parametrize("backend", BACKENDS)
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
    x = np.random.default_rng(0).normal(1e5, 1, SHAPE).astype(np.float32)
    model, inputs = node_model(operator, x, *constants, **attributes)
    y = load(model, backend).run(inputs)["y0"]
    exact = x.astype(np.float64)
    expected = (exact - exact.mean(axes, keepdims=True)) / exact.std(axes, keepdims=True)
    np.testing.assert_allclose(y, expected, rtol=0, atol=1e-4)

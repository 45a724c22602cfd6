"""What the graph's rewrites make of zeros, NaN and infinities, on every backend."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from onnx_case import assert_same, floats, load, make_model, node_model, onnx_runtime

BACKENDS = ["cpu", "reference", "opencl"]


def atan2_nodes(cast_to=None, guarded=False):
    """As PyTorch's exporters write it. A conversion to float16 may keep Atan in float32."""
    angle = [helper.make_node("Atan", ["slope"], ["angle"])]
    if cast_to:
        angle = [
            helper.make_node("Cast", ["slope"], ["wide_slope"], to=TensorProto.FLOAT),
            helper.make_node("Atan", ["wide_slope"], ["wide_angle"]),
            helper.make_node("Cast", ["wide_angle"], ["angle"], to=cast_to),
        ]
    return [
        helper.make_node("CastLike", ["integer_zero", "x"], ["zero"]),
        helper.make_node("Div", ["y", "x"], ["slope"]),
        *angle,
        helper.make_node("Greater", ["y", "zero"], ["above"]),
        helper.make_node("Add", ["angle", "pi"], ["second"]),
        helper.make_node("Sub", ["angle", "pi"], ["third"]),
        helper.make_node("Where", ["above", "second", "third"], ["turned"]),
        helper.make_node("Less", ["x", "zero"], ["left"]),
        helper.make_node("Where", ["left", "turned", "angle"], ["raw"]),
        helper.make_node("IsNaN", ["raw"], ["undefined"]),
        helper.make_node("Where", ["undefined", "zero", "raw"], ["guarded"]),
        helper.make_node("Identity", ["guarded" if guarded else "raw"], ["phase"]),
    ]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("dtype", "form", "constant"),
    [
        (np.float32, {}, None),
        (np.float32, {"guarded": True}, None),
        (np.float32, {}, "x"),
        (np.float32, {}, "y"),
        (np.float16, {}, None),
        (np.float16, {"cast_to": TensorProto.FLOAT16}, None),
    ],
)
def test_an_exported_atan2_is_atan2(backend, dtype, form, constant):
    values = np.array([0.0, -0.0, 0.5, -2, np.inf, -np.inf], dtype)
    inputs = dict(zip("yx", np.meshgrid(values, values), strict=True))
    expected = np.arctan2(inputs["y"], inputs["x"])
    constants = {"integer_zero": np.int64(0), "pi": dtype(np.pi)}
    if constant:
        constants[constant] = inputs.pop(constant)
    model = make_model(atan2_nodes(**form), inputs, ["phase"], constants)
    result = load(model, backend, cache_dir="").run(inputs)["phase"]
    np.testing.assert_allclose(result, expected, atol=1e-6 if dtype == np.float32 else 2e-3)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("weights", "attributes"),
    [
        ((4, 8, 3, 3), {"strides": [2, 2], "pads": [1, 1, 1, 1], "output_padding": [1, 1]}),
        ((4, 1, 3, 2), {"strides": [2, 3], "dilations": [1, 2], "group": 4}),
    ],
)
def test_an_odd_pixel_stays_in_its_window_of_a_transposed_convolution(backend, weights, attributes):
    x, w = floats(1, 4, 8, 8), floats(*weights)
    x[0, 0, 1, 1], x[0, 1, 5, 2], x[0, 2, 3, 6] = np.nan, np.inf, 1e30
    model, inputs = node_model("ConvTranspose", x, w, **attributes)
    assert_same(load(model, backend, cache_dir="").run(inputs), onnx_runtime(model, inputs))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_a_resize_that_lands_on_a_pixel_gives_that_pixel(backend, mode):
    x = floats(1, 1, 5, 6)
    x[0, 0, 1, 1], x[0, 0, 3, 4] = np.nan, np.inf
    attributes = {"mode": mode, "coordinate_transformation_mode": "align_corners"}
    model, inputs = node_model("Resize", x, None, None, np.array([1, 1, 9, 11]), **attributes)
    result = load(model, backend, cache_dir="").run(inputs)["y0"]
    np.testing.assert_array_equal(result[..., ::2, ::2], x)

"""A NaN or an infinity reaches only what depends on it, and large integers keep their low bits."""

import numpy as np
import pytest
from onnx import helper

from onnx_case import BACKENDS, check_node, floats, ints, load, make_model, node_model

ODD = [np.nan, np.inf]


def assert_stays_put(model, x, place):
    """Results that a large change of x[place] does not move, an odd value there must not either."""
    for backend in BACKENDS:
        session = load(model, backend)

        def results(value, session=session):
            changed = x.copy()
            changed[place] = value
            return np.concatenate([y.ravel() for y in session.run({"x": changed}).values()])

        plain = results(0)
        is_apart = (results(1e15) == plain) & (results(-1e15) == plain)
        assert is_apart.any()
        for value in ODD:
            np.testing.assert_array_equal(results(value)[is_apart], plain[is_apart])


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("rank", [2, 3])
def test_grid_sample_outside_the_image(mode, rank):
    x, grid = floats(1, 2, *[5] * rank), floats(1, *[6] * rank, rank) * 1.5
    assert_stays_put(node_model("GridSample", x, grid, mode=mode)[0], x, np.s_[:, :, 0])


def test_deformed_taps_outside_the_image():
    x, offsets = floats(1, 2, 5, 5), floats(1, 8, 6, 6) * 3
    model, _ = node_model("DeformConv", x, floats(3, 2, 2, 2), offsets, pads=[1] * 4)
    assert_stays_put(model, x, np.s_[:, :, 0])


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize(
    ("scale", "attributes"),
    [
        (2, {"coordinate_transformation_mode": "asymmetric"}),
        (0.5, {"coordinate_transformation_mode": "asymmetric"}),
        (0.7, {"antialias": 1}),
        (0.7, {"antialias": 1, "exclude_outside": 1}),
    ],
)
def test_resize_has_no_taps_of_weight_zero(mode, scale, attributes):
    x, scales = floats(1, 2, 12, 12), np.float32([1, 1, scale, scale])
    model, _ = node_model("Resize", x, None, scales, mode=mode, **attributes)
    assert_stays_put(model, x, np.s_[:, :, 5, 5])


def test_resize_keeps_an_infinity_that_it_lands_on():
    x = np.float32([[[[1, np.inf, 3]]]])
    rule = {"coordinate_transformation_mode": "asymmetric"}
    model, inputs = node_model("Resize", x, None, np.float32([1, 1, 1, 2]), mode="linear", **rule)
    assert load(model).run(inputs)["y0"].ravel().tolist() == [1, np.inf, np.inf, np.inf, 3, 3]


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers_past_their_lengths(op, gates):
    x, weights = floats(4, 2, 3), (floats(2, gates * 5, 3), floats(2, gates * 5, 5))
    attributes = {"direction": "bidirectional", "hidden_size": 5, "outputs": 2}
    model, _ = node_model(op, x, *weights, None, np.int32([4, 2]), **attributes)
    assert_stays_put(model, x, np.s_[2:, 1])


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        ("Trilu", [], {}),
        ("Trilu", [ints(-2)[0]], {"upper": 0}),
        ("Dropout", [], {}),
        ("CumSum", [ints(2)[0]], {"exclusive": 1}),
        ("Einsum", [], {"equation": "abii->abi"}),
        ("LRN", [], {"size": 3}),
        ("LpPool", [], {"kernel_shape": [2, 2], "strides": [3, 3], "ceil_mode": 1}),
        ("AveragePool", [], {"kernel_shape": [2, 2], "dilations": [2, 2], "pads": [1] * 4}),
        ("ConvTranspose", [floats(6, 2, 2, 2)], {"strides": [3, 3], "dilations": [2, 1]}),
        ("Conv", [floats(6, 2, 2, 2)], {"group": 3, "dilations": [2, 2]}),
        ("ReverseSequence", [ints(2)], {"batch_axis": 0, "time_axis": 1}),
        ("NegativeLogLikelihoodLoss", [np.tile(ints(9, 1, 2, 3), (1, 4, 1))], {"ignore_index": 9}),
    ],
)
def test_operators_that_mask_or_skip(op, operands, attributes):
    x = floats(1, 6, 4, 4)
    assert_stays_put(node_model(op, x, *operands, **attributes)[0], x, (0, 0, 1, 0))


def test_one_hot_and_columns_in_the_padding():
    model, _ = node_model("OneHot", ints(0, 2), ints(3), np.float32([1, np.nan]))
    assert np.isnan(load(model).run(ints(0, 2))["y0"]).sum() == 2
    x = floats(1, 4, 16)
    assert_stays_put(node_model("Col2Im", x, ints(3, 3), ints(2, 2), pads=[1] * 4)[0], x, (0, 0, 0))


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize(
    ("dtype", "odd"), [(np.float16, 2**11 + 1), (np.float32, 2**24 + 1), (np.float64, 2**53 + 1)]
)
def test_a_large_odd_exponent_keeps_the_sign(dtype, odd, is_constant):
    x = np.array([[-1], [1], [-2], [-0.0], [-np.inf]], dtype)
    exponents = {"n": ints(odd, odd + 1, -odd, 3, 0)}
    inputs, constants = ({"x": x}, exponents) if is_constant else ({"x": x} | exponents, {})
    model = make_model([helper.make_node("Pow", ["x", "n"], ["y"])], inputs, ["y"], constants)
    inf = np.inf
    expected = [
        [-1, 1, -1, -1, 1],
        [1, 1, 1, 1, 1],
        [-inf, inf, -0.0, -8, 1],
        [-0.0, 0, -inf, -0.0, 1],
        [-inf, inf, -0.0, -inf, 1],
    ]
    for backend in BACKENDS:
        y = load(model, backend).run(inputs)["y"]
        np.testing.assert_array_equal(y, np.array(expected, dtype), strict=True)
        np.testing.assert_array_equal(np.signbit(y), np.signbit(expected))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_large_integers_keep_their_low_bits(dtype):
    x = (2**27 + np.arange(1, 13).reshape(3, 4) * 3).astype(dtype)
    for op in ("Add", "Sub", "Mul", "Div", "Mod"):
        check_node(op, x, dtype(7))
    for op in ("Max", "Min", "Less", "Equal", "Clip"):
        check_node(op, x, x[1, 1])
    for op in ("Abs", "Neg", "ArgMax", "ReduceMax", "ReduceSum", "ReduceMean", "ReduceL1"):
        check_node(op, x)
    check_node("Pow", x - 2**27 + 300, dtype(3))
    check_node("CumSum", x, ints(1)[0])
    check_node("MatMul", x, np.ones((4, 2), dtype))
    check_node("Pad", x, ints(1, 0, 0, 1), x[0, 0])
    check_node("Range", np.array(x[0, 0]), x[2, 2], dtype(5))
    check_node("TopK", x, ints(2), outputs=2)

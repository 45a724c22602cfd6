"""bfloat16, whose arithmetic is done in float32. ml_dtypes is the oracle for its rounding."""

import sys

import numpy as np
import pytest
from ml_dtypes import bfloat16
from onnx import TensorProto, helper

import ulna
from onnx_case import BACKENDS, floats, load, make_model, node_model
from provider_case import run_traced
from tflite_writer import Model

EVERY_VALUE = np.arange(1 << 16, dtype=np.uint16).view(bfloat16)


def cast(x, to, backend):
    model, inputs = node_model("Cast", x, to=to)
    return load(model, backend).run(inputs)["y0"]


def assert_same_values(actual, expected):
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual.astype(np.float32), expected.astype(np.float32))


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_value_widens_exactly(backend):
    wide = cast(EVERY_VALUE, TensorProto.FLOAT, backend)
    assert_same_values(wide, EVERY_VALUE.astype(np.float32))


@pytest.mark.parametrize("backend", BACKENDS)
def test_floats_round_to_nearest_even(backend):
    lower_halves = np.uint32([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF])
    x = (np.arange(1 << 16, dtype=np.uint32)[:, None] << 16 | lower_halves).view(np.float32)
    with np.errstate(invalid="ignore"):
        assert_same_values(cast(x, TensorProto.BFLOAT16, backend), x.astype(bfloat16))


def test_a_double_is_rounded_once():
    just_over_a_tie = np.float64([1 + 2**-8 + 2**-40])
    assert cast(just_over_a_tie, TensorProto.BFLOAT16, "cpu")[0] == 1 + 2**-7


@pytest.mark.parametrize("backend", BACKENDS)
def test_layers_compute_in_float32_and_round_once(backend):
    table, weights = floats(9, 64).astype(bfloat16), floats(64, 5).astype(bfloat16)
    nodes = [
        helper.make_node("Gather", ["table", "rows"], ["x"]),
        helper.make_node("MatMul", ["x", "weights"], ["product"]),
        helper.make_node("Tanh", ["product"], ["y"]),
    ]
    inputs = {"rows": np.int64([3, 8, 0])}
    model = make_model(nodes, inputs, ["y"], {"table": table, "weights": weights})
    exact = np.tanh(table[inputs["rows"]].astype(np.float64) @ weights.astype(np.float64))
    assert_same_values(load(model, backend).run(inputs)["y"], exact.astype(bfloat16))


def test_the_provider_takes_a_product_in_bfloat16():
    inputs, weights = {"x": floats(8, 64)}, floats(64, 5).astype(bfloat16)
    nodes = [
        helper.make_node("Cast", ["x"], ["narrow"], to=TensorProto.BFLOAT16),
        helper.make_node("MatMul", ["narrow", "weights"], ["product"]),
        helper.make_node("Cast", ["product"], ["y"], to=TensorProto.FLOAT),
    ]
    (y,), ran = run_traced(make_model(nodes, inputs, ["y"], {"weights": weights}), inputs)
    assert ran == ["Ulna"]
    exact = inputs["x"].astype(bfloat16).astype(np.float64) @ weights.astype(np.float64)
    np.testing.assert_allclose(y, exact, atol=1e-4)


def test_a_float32_exponent_is_not_narrowed():
    model, inputs = node_model("Pow", np.array([2**100], bfloat16), np.float32([1.003]))
    assert_same_values(load(model).run(inputs)["y0"], np.array([2**100.3], bfloat16))


def doubling_in_tflite():
    model = Model()
    x = model.input("BFLOAT16", [6], name="x")
    model.returns(model.apply("ADD", [x, x], dtype="BFLOAT16", shape=[6], name="y"))
    return bytes(model)


def test_tflite_and_arrays_of_any_layout():
    session, x = ulna.Session(doubling_in_tflite()), floats(12).astype(bfloat16)[::2]
    assert session.inputs[0].dtype == bfloat16
    assert_same_values(session.run(x)["y"], x + x)
    out = np.zeros(12, bfloat16)[::2]
    session.run(x, out)
    assert_same_values(out, x + x)


def test_without_ml_dtypes_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(ulna.Error, match="install the package ml_dtypes"):
        cast(floats(2), TensorProto.BFLOAT16, "cpu")

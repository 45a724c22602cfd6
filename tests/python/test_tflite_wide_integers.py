"""Integers of more than 24 bits, which lose their low bits if they go through float32."""

import numpy as np
import pytest

from tflite_writer import LiteRT, Model, options, quantization, run, sessions

RANDOM = np.random.default_rng(0)
LARGE = (RANDOM.integers(2**26, 2**28, (4, 6)) * RANDOM.choice([-1, 1], (4, 6))).astype(np.int32)
SMALL = RANDOM.integers(1, 6, LARGE.shape, np.int32)


def assert_within(steps, model, inputs, expected=None):
    expected = LiteRT(model).run(inputs)[0] if expected is None else expected
    for session in sessions(model):
        (result,) = run(session, inputs)
        assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
        assert np.abs(result.astype(np.int64) - expected).max() <= steps


def requantization(x, source, dtype, target):
    model = Model()
    stored = model.input(x.dtype, x.shape, quantization=source)
    model.returns(model.apply("QUANTIZE", [stored], dtype=dtype, quantization=target))
    return model


@pytest.mark.parametrize("ratio", [0.37, 1, 700.3, 3317.26, 65000.1])
@pytest.mark.parametrize(("zero", "new_zero"), [(0, 0), (-7, 1234567)])
def test_requantising_int16_to_int32(ratio, zero, new_zero):
    x = np.arange(-32700, 32700, 37, np.int16)
    source, target = quantization(3e-4, zero), quantization(3e-4 / ratio, new_zero)
    assert_within(1, requantization(x, source, np.int32, target), [x])


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
def test_requantising_int32_round_a_large_zero_point(dtype):
    x = 2**30 + np.arange(-64, 64, dtype=np.int32)
    assert_within(1, requantization(x, quantization(1, 2**30 + 3), dtype, quantization(1.1)), [x])


def test_requantising_to_int32_saturates():
    """LiteRT overflows here."""
    x = np.array([-32768, -3, 3, 32767], np.int16)
    model = requantization(x, quantization(1), np.int32, quantization(2**-20, 1))
    expected = (x * 2.0**20 + 1).clip(-(2**31), 2**31 - 1).astype(np.int32)
    assert_within(0, model, [x], expected)


@pytest.mark.parametrize("scale", [None, quantization(1e-5)])
@pytest.mark.parametrize("zeros", [(0, 0), (-9, 4)])
@pytest.mark.parametrize("adjoint", [False, True])
def test_a_product_of_int8_gives_its_int32_sums(scale, zeros, adjoint):
    a, b = np.random.default_rng(0).integers(100, 128, (2, 2, 3, 2048), np.int8)
    a, b = (a.swapaxes(1, 2).copy(), b) if adjoint else (a, b.swapaxes(1, 2).copy())
    model = Model()
    operands = [
        model.input(np.int8, x.shape, quantization=quantization(0.01, zero))
        for x, zero in zip((a, b), zeros, strict=True)
    ]
    settings = options("BatchMatMul", adjX=adjoint, adjY=adjoint)
    model.returns(model.apply("BATCH_MATMUL", operands, settings, np.int32, quantization=scale))
    assert_within(0, model, [a, b])


@pytest.mark.parametrize(
    ("op", "operand", "settings"),
    [
        *((op, SMALL, None) for op in ("SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "ADD_N")),
        *((op, LARGE + SMALL - 3, None) for op in ("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE")),
        *((op, np.int32([1]), options("Reducer")) for op in ("SUM", "MEAN", "REDUCE_MAX")),
        ("ADD", SMALL, options("Add", fusedActivationFunction=1)),
    ],
)
def test_arithmetic_on_int32_is_exact(op, operand, settings):
    model = Model()
    operands = [model.input(np.int32, LARGE.shape), model.constant(operand)]
    model.returns(model.apply(op, operands, settings, np.int32))
    assert_within(0, model, [LARGE])

"""MediaPipe's pooling with indices and its inverse.

LiteRT has them only in XNNPACK, for windows that tile. NumPy is the oracle for the rest.
"""

import struct

import numpy as np
import pytest

import ulna
from tflite_writer import XNNPACK, Model, assert_agrees, assert_gives

SAME, VALID = 1, 2
WINDOWS = [((2, 2), (2, 2)), ((3, 2), (3, 2)), ((3, 3), (2, 2)), ((2, 4), (1, 3)), ((2, 1), (3, 4))]


def settings(padding, size, strides, activation=0):
    """The struct ends with four fields that the kernels work out for themselves."""
    return struct.pack("<6i16x", padding, *strides[::-1], *size[::-1], activation)


def add_pool(model, x, options, shape=()):
    results = [model.tensor(shape=shape), model.tensor(shape=shape)]
    model.operator("MaxPoolingWithArgmax2D", [x], results, options)
    return results


def pooled(x, padding, size, strides):
    sides, size, strides = np.array(x.shape[1:3]), np.array(size), np.array(strides)
    counts = -(-sides // strides) if padding == SAME else (sides - size) // strides + 1
    before = np.maximum((counts - 1) * strides + size - sides, 0) // 2
    floor = np.finfo(np.float32).min
    padded = np.full((len(x), *(sides + 2 * size), x.shape[3]), floor)
    padded[:, before[0] :, before[1] :][:, : sides[0], : sides[1]] = np.fmax(x, floor)
    windows = np.lib.stride_tricks.sliding_window_view(padded, size, (1, 2))
    windows = windows[:, :: strides[0], :: strides[1]][:, : counts[0], : counts[1]]
    taps = windows.reshape(*windows.shape[:4], -1)
    return taps.max(-1), taps.argmax(-1) + 0.1


def unpooled(x, taps, size, strides):
    sides = np.multiply(x.shape[1:3], size)
    before = np.maximum(np.subtract(x.shape[1:3], 1) * strides + size - sides, 0) // 2
    y = np.zeros((len(x), *sides, x.shape[3]))
    for at in np.ndindex(x.shape):
        place = np.multiply(at[1:3], strides) - before + divmod(int(taps[at]), size[1])
        if ((place >= 0) & (place < sides)).all():
            y[at[0], *place, at[3]] = x[at]
    return y


@pytest.mark.parametrize("padding", [SAME, VALID])
@pytest.mark.parametrize(("size", "strides"), WINDOWS)
@pytest.mark.parametrize("activation", [0, 3])
def test_pooling_with_indices(padding, size, strides, activation):
    # Few distinct values, so that there are ties.
    x = np.random.default_rng(0).integers(-6, 3, (2, 7, 9, 3)).astype(np.float32) * 4
    x[0, 2, 3], x[1, :3, :4, 0] = np.nan, -np.inf
    model = Model()
    options = settings(padding, size, strides, activation)
    model.returns(*add_pool(model, model.input(shape=x.shape), options))
    largest, taps = pooled(x, padding, size, strides)
    assert_gives(model, [[x]], [[largest.clip(0, 6) if activation else largest, taps]])


@pytest.mark.parametrize("padding", [SAME, VALID])
@pytest.mark.parametrize(("size", "strides"), WINDOWS)
def test_unpooling(padding, size, strides):
    random = np.random.default_rng(0)
    x = random.normal(size=(2, 3, 4, 3)).astype(np.float32)
    x[0, 1, 1] = np.nan, np.inf, -np.inf
    taps = (random.integers(0, np.prod(size), x.shape) + 0.1).astype(np.float32)
    model = Model()
    operands = [model.input(shape=x.shape), model.input(shape=x.shape)]
    model.returns(model.apply("MaxUnpooling2D", operands, settings(padding, size, strides)))
    assert_gives(model, [[x, taps]], [[unpooled(x, taps, size, strides)]])


@pytest.mark.parametrize("size", [(2, 2), (3, 2)])
def test_the_pair_agrees_with_xnnpack(size):
    x = np.random.default_rng(0).normal(size=(1, 6, 8, 5)).astype(np.float32)
    model, options = Model(), settings(VALID, size, size)
    small = [1, 6 // size[0], 8 // size[1], 5]
    operands = add_pool(model, model.input(shape=x.shape), options, small)
    model.returns(model.apply("MaxUnpooling2D", operands, options, shape=x.shape))
    assert_agrees(model, [[x]], kernels=XNNPACK)


@pytest.mark.parametrize(
    ("options", "dtype", "reason"),
    [
        (settings(SAME, (2, 2), (2, 2))[:20], np.float32, "have 20 bytes"),
        (settings(0, (2, 2), (2, 2)), np.float32, "the padding is 0"),
        (settings(SAME, (0, 2), (2, 2)), np.float32, "positive size"),
        (settings(SAME, (2, 2), (2, 0)), np.float32, "must be positive"),
        (settings(SAME, (2, 2), (2, 2)), np.int32, "only MediaPipe's form"),
    ],
)
def test_bad_options_are_refused(options, dtype, reason):
    model = Model()
    operands = [model.input(shape=[1, 2, 2, 1]), model.input(dtype, [1, 2, 2, 1])]
    model.returns(model.apply("MaxUnpooling2D", operands, options))
    with pytest.raises(ulna.Error, match=reason):
        ulna.Session(bytes(model))

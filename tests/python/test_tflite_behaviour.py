"""TFLite models of a few operators: forms of weights, quantisation, shapes and custom operators."""

import struct

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from numpy.lib.stride_tricks import sliding_window_view

import ulna
from tflite_writer import (
    OPTIMISED_KERNELS,
    XNNPACK,
    Model,
    assert_agrees,
    assert_gives,
    options,
    quantization,
    run,
    sparsity,
)

UNIT_STRIDES = {"strideH": 1, "strideW": 1}


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def dense_layer(model, weights, shape, settings=None):
    model.returns(model.apply("FULLY_CONNECTED", [model.input(shape=shape), weights, -1], settings))
    return model


def test_dilation_with_same_padding_spreads_an_impulse():
    model, kernel = Model(), np.arange(1, 10, dtype=np.float32).reshape(1, 3, 3, 1)
    settings = options("Conv2D", dilationHFactor=2, dilationWFactor=2, **UNIT_STRIDES)
    operands = [model.input(shape=[1, 5, 5, 1]), model.constant(kernel), -1]
    model.returns(model.apply("CONV_2D", operands, settings))
    impulse, expected = np.zeros((2, 1, 5, 5, 1), np.float32)
    impulse[0, 2, 2] = 1
    expected[:, ::2, ::2] = kernel[:, ::-1, ::-1]
    assert_gives(model, [[impulse]], [[expected]])


def test_tanh_is_fused():
    model, weights, x = Model(), noise(3, 4), noise(2, 4)
    settings = options("FullyConnected", fusedActivationFunction=4)
    dense_layer(model, model.constant(weights), x.shape, settings)
    assert_gives(model, [[x]], [[np.tanh(x @ weights.T)]])


def test_float16_weights_behind_dequantize():
    model = Model()
    weights = model.apply("DEQUANTIZE", [model.constant(noise(9, 20).astype(np.float16))])
    assert_agrees(dense_layer(model, weights, [2, 20]), [[noise(2, 20)]])


@pytest.mark.parametrize(
    ("dtype", "order", "blocks", "compressed", "index_type"),
    [
        (np.float32, [0, 1], {}, [False, True], np.int32),
        (np.float32, [1, 0], {}, [True, True], np.uint16),
        (np.float16, [0, 1, 2], {1: 4}, [False, True, False], np.uint8),
        (np.int8, [0, 1, 2, 3], {0: 2, 1: 3}, [False, True, False, False], np.uint8),
    ],
)
def test_sparse_weights_behind_densify(dtype, order, blocks, compressed, index_type):
    dense = (noise(8, 12) * 20 * (noise(12, 8).T > 1)).astype(dtype)
    values, layout = sparsity(dense, order, blocks, compressed, index_type)
    assert values.size < dense.size
    model = Model()
    weights = model.constant(values, shape=dense.shape, sparsity=layout)
    model.returns(model.apply("DENSIFY", [weights], dtype=dtype, shape=dense.shape))
    assert_gives(model, [[]], [[dense]], tolerance=0)
    assert_agrees(model, [[]], tolerance=0)


def packed(values, bits):
    fields = np.resize(values.astype(np.uint8) % 2**bits, (-(-values.size * bits // 8), 8 // bits))
    return (fields << np.arange(0, 8, bits)).sum(axis=1).astype(np.uint8)


@pytest.mark.parametrize(("bits", "shape"), [(4, (5, 7)), (4, (16, 32)), (2, (6, 8))])
def test_weights_of_fewer_than_8_bits(bits, shape):
    random = np.random.default_rng(0)
    values = random.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), shape)
    scales = quantization(random.uniform(0.05, 0.1, shape[0]))
    model = Model()
    weights = model.constant(packed(values, bits), f"INT{bits}", shape, quantization=scales)
    x = model.input(np.int8, [2, shape[1]], quantization=quantization(0.02, 3))
    result = {"dtype": np.int8, "quantization": quantization(0.03, -5)}
    model.returns(model.apply("FULLY_CONNECTED", [x, weights, -1], **result))
    assert_agrees(model, [[random.integers(-128, 128, (2, shape[1]), np.int8)]], tolerance=1)


def block_quantised_layer(model, x, values, scales, zero_points):
    """`scales` and `zero_points` are what the fields of those names hold."""
    blocks = schema.QuantizationParametersT(
        detailsType=schema.QuantizationDetails.BlockwiseQuantization,
        details=schema.BlockwiseQuantizationT(scales, zero_points, blockSize=32),
    )
    weights = model.constant(packed(values, 4), "INT4", values.shape, quantization=blocks)
    model.returns(model.apply("FULLY_CONNECTED", [x, weights, -1]))


BLOCK_VALUES = np.random.default_rng(0).integers(-8, 8, (4, 64))
BLOCK_SCALES = (np.abs(noise(4, 2)) / 50).astype(np.float16)


@pytest.mark.parametrize(("field", "first"), [(-1, "x"), (0, "x"), (0, "scales"), (0, "other")])
def test_int4_weights_with_a_scale_for_each_block(field, first):
    """A field that is left at 0 does not make zero points of whichever tensor comes first."""
    model, x = Model(), noise(2, 64)
    makers = {
        "x": lambda: model.input(shape=x.shape),
        "scales": lambda: model.constant(BLOCK_SCALES),
        "other": lambda: model.constant(BLOCK_SCALES * 3),
    }
    tensors = {name: makers[name]() for name in dict.fromkeys([first, *makers])}
    block_quantised_layer(model, tensors["x"], BLOCK_VALUES, tensors["scales"], field)
    assert_gives(model, [[x]], [[x @ (BLOCK_VALUES * BLOCK_SCALES.repeat(32, axis=1)).T]])
    if field == -1:
        assert_agrees(model, [[x]], tolerance=0.05, kernels=OPTIMISED_KERNELS)


@pytest.mark.parametrize("tensors_before", [0, 1])
def test_int4_weights_with_a_zero_point_for_each_block(tensors_before):
    """LiteRT takes only zero points that are 0, so NumPy is the oracle."""
    model, x, zeros = Model(), noise(2, 64), np.arange(-4, 4, dtype=np.int8).reshape(4, 2)
    for _ in range(tensors_before):
        model.integers([0])
    zero_points, scales = model.constant(zeros), model.constant(BLOCK_SCALES)
    block_quantised_layer(model, model.input(shape=x.shape), BLOCK_VALUES, scales, zero_points)
    weights = (BLOCK_VALUES - zeros.repeat(32, axis=1)) * BLOCK_SCALES.repeat(32, axis=1)
    assert_gives(model, [[x]], [[x @ weights.T]])


def test_early_hybrid_weights_are_signed_though_labelled_uint8():
    model, values, x = Model(), (noise(4, 8) * 40).astype(np.int8), noise(2, 8)
    dense_layer(model, model.constant(values, np.uint8, quantization=quantization(0.01)), x.shape)
    assert_gives(model, [[x]], [[x @ values.T * 0.01]])
    assert_agrees(model, [[x]], tolerance=0.05)


def test_buffers_after_the_flatbuffer():
    model, weights, x, offset = Model(), noise(9, 20), noise(2, 20), 4096
    dense_layer(model, model.constant(weights), x.shape)
    model.model.buffers[-1] = schema.BufferT(offset=offset, size=weights.nbytes)
    content = bytes(model).ljust(offset, b"\0") + weights.tobytes()
    assert_agrees(content, [[x]])
    with pytest.raises(ulna.Error, match=f"cut off: it has {len(content) - 1} bytes"):
        ulna.Session(content[:-1])


def quantised_dense_layer(weights, bias, bias_quantization, output_scale):
    model = Model()
    operands = [
        model.input(np.int8, [1, weights.shape[1]], quantization=quantization(0.5)),
        model.constant(weights, quantization=quantization(0.25)),
        model.constant(bias, quantization=bias_quantization),
    ]
    result = {"dtype": np.int8, "quantization": quantization(output_scale)}
    model.returns(model.apply("FULLY_CONNECTED", operands, **result))
    return model


@pytest.mark.parametrize("own", [quantization(0.1275), quantization([0.2, 0.3], axis=3), None])
def test_a_bias_is_in_steps_of_input_times_weight_whatever_it_declares(own):
    model = quantised_dense_layer(np.int8([[1], [2]]), np.int32([100, -90]), own, 0.125)
    assert_gives(model, [[np.int8([[5]])]], [[[[105, -80]]]], tolerance=0)


def test_halves_round_to_even():
    weights = np.int8([[1], [3], [-1], [5]])
    model = quantised_dense_layer(weights, np.int32([0] * 4), quantization(0.125), 0.25)
    assert_gives(model, [[np.int8([[1]])]], [[[[0, 2, 0, 2]]]], tolerance=0)
    assert_agrees(model, [[np.int8([[1]])]], tolerance=1)


def test_extreme_values_neither_saturate_the_sum_nor_wrap_the_result():
    weights = np.repeat(np.int8([[127], [-127], [1]]), 512, axis=1)
    feeds = [[np.full((1, 512), value, np.int8)] for value in (-128, 127)]
    for output_scale in (0.125, 9000):
        model = quantised_dense_layer(weights, np.int32([0] * 3), quantization(0.125), output_scale)
        assert_agrees(model, feeds, tolerance=1)


@pytest.mark.parametrize(("signature", "batches"), [(None, [1]), ([-1, 3, 4], [1, 2, 1, 0])])
def test_a_reshape_that_is_computed_from_the_shape(signature, batches):
    model, int32 = Model(), {"dtype": np.int32}
    x = model.input(shape=[1, 3, 4], shapeSignature=signature)
    bounds = [model.integers([0]), model.integers([1]), model.integers([1])]
    shape = model.apply("SHAPE", [x], options("Shape", outType=2), **int32)
    first = options("StridedSlice", shrinkAxisMask=1)
    batch = model.apply("STRIDED_SLICE", [shape, *bounds], first, **int32)
    flat = model.apply("PACK", [batch, model.integers(12)], options("Pack", valuesCount=2), **int32)
    model.returns(model.apply("RESHAPE", [x, flat]))
    assert ulna.Session(bytes(model)).inputs[0].shape == (None if signature else 1, 3, 4)
    feeds = [[noise(batch, 3, 4)] for batch in batches]
    assert_gives(model, feeds, [[x.reshape(-1, 12)] for (x,) in feeds])


def test_ports_have_the_files_types_and_distinct_names():
    model = Model()
    x = model.input(np.uint8, [1, 2], name="x", quantization=quantization(0.5, 128))
    y = model.apply("DEQUANTIZE", [x], shape=[1, 2], name="")
    model.returns(y, y, x)
    session = ulna.Session(bytes(model))
    assert session.inputs == [
        ulna.TensorInfo("x", (1, 2), np.dtype(np.uint8), ulna.Quantization((0.5,), (128,), 0))
    ]
    results = session.run(np.uint8([[0, 130]]))
    assert {name: result.tolist() for name, result in results.items()} == {
        "tensor_1": [[-64, 1]],
        "tensor_1_1": [[-64, 1]],
        "x": [[0, 130]],
    }


def test_an_index_out_of_range_is_an_error():
    model = Model()
    model.returns(model.apply("GATHER", [model.constant(noise(4, 3)), model.input(np.int32, [2])]))
    with pytest.raises(ulna.Error, match="index 4"):
        ulna.Session(bytes(model)).run(np.int32([0, 4]))


@pytest.mark.parametrize("lengths", [(1, 16), (4, 8), (8, 4)])
@pytest.mark.parametrize("part", ["REAL", "IMAG", "COMPLEX_ABS"])
def test_parts_of_a_reshaped_spectrum(lengths, part):
    model, x = Model(), noise(2, 3, 11)
    operands = [model.input(shape=x.shape), model.integers(lengths)]
    spectrum = model.apply("RFFT2D", operands, dtype=np.complex64)
    spectrum = model.apply("RESHAPE", [spectrum, model.integers([2, -1])], dtype=np.complex64)
    model.returns(model.apply(part, [spectrum]))
    take = {"REAL": np.real, "IMAG": np.imag, "COMPLEX_ABS": np.abs}[part]
    assert_gives(model, [[x]], [[take(np.fft.rfft2(x, lengths).reshape(2, -1))]])
    assert_agrees(model, [[x]], kernels=OPTIMISED_KERNELS)


@pytest.mark.parametrize(("padding", "kernel", "size"), [(1, 2, (8, 12)), (2, 3, (9, 13))])
def test_mediapipe_transposed_convolution(padding, kernel, size):
    model, x = Model(), noise(1, 4, 6, 3)
    weights, bias = model.constant(noise(5, kernel, kernel, 3)), model.constant(noise(5))
    operands, settings = (
        [model.input(shape=x.shape), weights, bias],
        struct.pack("<3i", padding, 2, 2),
    )
    model.returns(
        model.apply("Convolution2DTransposeBias", operands, settings, shape=[1, *size, 5])
    )
    assert_agrees(model, [[x]], kernels=XNNPACK)


@pytest.mark.parametrize(
    ("op", "reduce"), [("AveragePool3D", np.nanmean), ("MaxPool3D", np.nanmax)]
)
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_pooling_in_3d(op, reduce, padding):
    """LiteRT's package lacks these two, so NumPy is the oracle."""
    model, x = Model(), noise(2, 4, 5, 6, 3)
    fields = {"ksize": [1, 2, 3, 2, 1], "strides": [1, 1, 2, 2, 1]}
    settings = flexbuffers.Dumps(fields | {"data_format": "NDHWC", "padding": padding})
    model.returns(model.apply(op, [model.input(shape=x.shape)], settings))
    margins = [(0, 0), (0, 1), (1, 1), (0, 0), (0, 0)] if padding == "SAME" else 0
    windows = sliding_window_view(np.pad(x, margins, constant_values=np.nan), (2, 3, 2), (1, 2, 3))
    assert_gives(model, [[x]], [[reduce(windows[:, :, ::2, ::2], axis=(5, 6, 7))]])


@pytest.mark.parametrize("regular", [False, True])
@pytest.mark.parametrize("classes", [1, 2])
def test_detection_drops_overlapping_boxes_and_pads_with_zeros(regular, classes):
    # The second box overlaps the first, and the last scores too low.
    anchors = np.float32([[1, 1, 2, 2], [1, 1.1, 2, 2], [5, 5, 2, 2], [9, 9, 2, 2]])
    scores = np.float32([[[0.9, 0.1], [0.2, 0.8], [0.25, 0.5], [0.4, 0.3]]])
    fields = {"num_classes": 2, "max_classes_per_detection": classes, "max_detections": 4}
    fields |= {"nms_score_threshold": 0.5, "nms_iou_threshold": 0.5, "use_regular_nms": regular}
    fields |= {f"{name}_scale": 1.0 for name in "yxhw"}
    model = Model()
    operands = [model.input(shape=[1, 4, 4]), model.input(shape=[1, 4, 2]), model.constant(anchors)]
    model.returns(*[model.tensor() for _ in range(4)])
    settings = flexbuffers.Dumps(fields)
    model.operator("TFLite_Detection_PostProcess", operands, model.table.outputs, settings)

    if regular:
        found, count = [(0, 0), (1, 1), (2, 1)], 3
    else:
        found, count = [(0, 0), (2, 1)] if classes == 1 else [(0, 0), (0, 1), (2, 1), (2, 0)], 2
    boxes = np.zeros((1, 4 * classes, 4))
    labels, confidences = np.zeros((2, 1, 4 * classes))
    for row, (anchor, label) in enumerate(found):
        boxes[0, row] = [*anchors[anchor, :2] - 1, *anchors[anchor, :2] + 1]
        labels[0, row], confidences[0, row] = label, scores[0, anchor, label]
    feed = [np.zeros((1, 4, 4), np.float32), scores]
    assert_gives(model, [feed], [[boxes, labels, confidences, [count]]])


@pytest.mark.parametrize(
    ("op", "mean", "variance"), [("RANDOM_UNIFORM", 0.5, 1 / 12), ("RANDOM_STANDARD_NORMAL", 0, 1)]
)
def test_noise_is_fresh_for_each_run_and_repeats_by_its_seeds(op, mean, variance):
    def draws(**seeds):
        model = Model()
        settings = options("Random", **seeds)
        model.returns(model.apply(op, [model.integers([100, 100])], settings, shape=[100, 100]))
        session = ulna.Session(bytes(model))
        return np.array([run(session, [])[0].ravel() for _ in range(2)])

    seeded = draws(seed=1, seed2=2)
    np.testing.assert_allclose(seeded.mean(1), mean, atol=0.04)
    np.testing.assert_allclose(np.cov(seeded) / variance, np.eye(2), atol=0.06)
    np.testing.assert_array_equal(seeded, draws(seed=1, seed2=2))
    assert not np.array_equal(seeded, draws(seed=1, seed2=3))
    assert not np.array_equal(draws(), draws())


def test_multinomial_follows_the_probabilities():
    chances = np.float32([[0.1, 0.6, 0.3]])
    model = Model()
    operands = [model.input(shape=[1, 3]), model.integers(10000)]
    settings = options("Random", seed=1)
    model.returns(model.apply("MULTINOMIAL", operands, settings, np.int64, [1, 10000]))
    (classes,) = run(ulna.Session(bytes(model)), [np.log(chances)])
    np.testing.assert_allclose(np.bincount(classes[0]) / 10000, chances[0], atol=0.02)


@pytest.mark.parametrize("align_corners", [False, True])
def test_a_nan_stays_out_of_resized_pixels_that_land_on_its_neighbours(align_corners):
    model, x = Model(), noise(1, 5, 5, 2)
    x[0, 2, 2] = np.nan
    operands = [model.input(shape=x.shape), model.integers([10 - align_corners] * 2)]
    settings = options("ResizeBilinear", alignCorners=align_corners)
    model.returns(model.apply("RESIZE_BILINEAR", operands, settings))
    assert_agrees(model, [[x]])


@pytest.mark.parametrize("op", ["SEGMENT_SUM", "UNSORTED_SEGMENT_SUM", "UNSORTED_SEGMENT_PROD"])
def test_odd_values_stay_in_their_segments(op):
    model, x = Model(), noise(5, 2)
    x[0] = np.nan, np.inf
    operands = [model.input(shape=x.shape), model.integers([0, 0, 1, 2, 2])]
    operands += [model.integers([4])] if op.startswith("UNSORTED") else []
    model.returns(model.apply(op, operands))
    assert_agrees(model, [[x]])

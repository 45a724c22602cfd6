"""GraphBuilder: each of Arm NN's computing layer types, against values worked out with NumPy."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import ulna
from ulna import Quantization

RANDOM = np.random.default_rng(0)


def floats(*shape, low=-1.0):
    return RANDOM.uniform(low, 1, shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def run(write, x, quantization=None):
    graph = ulna.GraphBuilder()
    graph.output("y", write(graph, graph.input("x", x.dtype, x.shape, quantization)))
    return ulna.Session(graph.build()).run(x)["y"]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


X = floats(2, 4, 6, 4)
OTHER = floats(6, 4, low=0.5)
ONE = np.float32(1)


def onnx_op(name, *operands, **attributes):
    return lambda g, x: g.op(name, x, *operands, **attributes)


def of_magnitude(name):
    return lambda g, x: g.op(name, g.add(g.op("Abs", x), ONE))


def logical(name):
    return lambda g, x: g.op(name, g.op("Less", x, 0 * ONE), OTHER > 0.7)


def rearranged(split, order, joined):
    return lambda g, x: g.reshape(g.transpose(g.reshape(x, split), order), joined)


def scattered(combine):
    def expected(x):
        return np.stack([x[0], combine(x[1], X[0])])

    return expected


def pad_case(mode):
    amounts = [(0, 0), (1, 2), (0, 0), (0, 0)]
    return (
        onnx_op("Pad", ints(0, 1, 0, 0, 0, 2, 0, 0), mode=mode),
        lambda x: np.pad(x, amounts, mode),
    )


LAYERS = {
    "Activation/Sigmoid": (onnx_op("Sigmoid"), sigmoid),
    "Activation/TanH": (onnx_op("Tanh"), np.tanh),
    "Activation/Linear": (lambda g, x: g.add(g.multiply(x, 2 * ONE), ONE), lambda x: 2 * x + 1),
    "Activation/ReLu": (lambda g, x: g.clamp(x, 0, math.inf), lambda x: x.clip(0)),
    "Activation/BoundedReLu": (lambda g, x: g.clamp(x, -0.5, 0.25), lambda x: x.clip(-0.5, 0.25)),
    "Activation/SoftReLu": (onnx_op("Softplus"), lambda x: np.log1p(np.exp(x))),
    "Activation/LeakyReLu": (onnx_op("LeakyRelu", alpha=0.2), lambda x: np.maximum(x, x / 5)),
    "Activation/Square": (lambda g, x: g.multiply(x, x), np.square),
    "Activation/Elu": (onnx_op("Elu"), lambda x: np.where(x < 0, np.expm1(x), x)),
    "Activation/HardSwish": (onnx_op("HardSwish"), lambda x: x * (x + 3) / 6),
    "Activation/Gelu": (
        onnx_op("Gelu"),
        lambda x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2,
    ),
    "Addition": (lambda g, x: g.add(x, OTHER), lambda x: x + OTHER),
    "ArgMinMax/Max": (onnx_op("ArgMax", axis=3, keepdims=0), lambda x: x.argmax(3)),
    "ArgMinMax/Min": (onnx_op("ArgMin", axis=1, keepdims=0), lambda x: x.argmin(1)),
    "BatchMatMul": (onnx_op("MatMul", OTHER.T / 4), lambda x: x @ (OTHER.T / 4)),
    "BatchToSpaceNd": (
        rearranged([2, 1, 4, 6, 4], [1, 2, 0, 3, 4], [1, 8, 6, 4]),
        lambda x: np.stack([x[row % 2, row // 2] for row in range(8)])[None],
    ),
    "BroadcastTo": (onnx_op("Expand", ints(2, 1, 1, 1, 1)), lambda x: np.stack([x, x])),
    "Cast": (
        lambda g, x: g.op("Cast", g.multiply(x, 8 * ONE), to=6),
        lambda x: (8 * x).astype(np.int32),
    ),
    "ChannelShuffle": (
        rearranged([-1, 2, 2], [0, 2, 1], X.shape),
        lambda x: x[..., [0, 2, 1, 3]],
    ),
    "Comparison/Equal": (onnx_op("Equal", X[0]), lambda x: x == X[0]),
    "Comparison/NotEqual": (lambda g, x: g.op("Not", g.op("Equal", x, X[0])), lambda x: x != X[0]),
    "Comparison/Greater": (onnx_op("Greater", X[0]), lambda x: x > X[0]),
    "Comparison/GreaterOrEqual": (onnx_op("GreaterOrEqual", X[0]), lambda x: x >= X[0]),
    "Comparison/Less": (onnx_op("Less", X[0]), lambda x: x < X[0]),
    "Comparison/LessOrEqual": (onnx_op("LessOrEqual", X[0]), lambda x: x <= X[0]),
    "Concat": (lambda g, x: g.concat([x, X], 2), lambda x: np.concatenate([x, X], 2)),
    "Constant": (lambda g, x: g.constant(OTHER), lambda x: OTHER),
    "ConvertFp32ToFp16, and back": (
        lambda g, x: g.op("Cast", g.op("Cast", x, to=10), to=1),
        lambda x: x.astype(np.float16).astype(np.float32),
    ),
    "DepthToSpace": (
        rearranged([2, 4, 6, 2, 2], [0, 1, 3, 2, 4], [2, 8, 12, 1]),
        lambda x: np.block([[x[:, h, w].reshape(2, 2, 2) for w in range(6)] for h in range(4)])[
            ..., None
        ],
    ),
    "Division": (onnx_op("Div", OTHER), lambda x: x / OTHER),
    "ElementwiseBinary/SqDiff": (
        lambda g, x: g.op("Pow", g.op("Sub", x, OTHER), 2 * ONE),
        lambda x: (x - OTHER) ** 2,
    ),
    "ElementwiseBinary/Power": (lambda g, x: g.op("Pow", OTHER, x), lambda x: OTHER**x),
    "ElementwiseUnary/Abs": (onnx_op("Abs"), np.abs),
    "ElementwiseUnary/Ceil": (onnx_op("Ceil"), np.ceil),
    "ElementwiseUnary/Exp": (onnx_op("Exp"), np.exp),
    "ElementwiseUnary/Log": (of_magnitude("Log"), lambda x: np.log1p(abs(x))),
    "ElementwiseUnary/Neg": (onnx_op("Neg"), np.negative),
    "ElementwiseUnary/Rsqrt": (
        lambda g, x: g.op("Reciprocal", of_magnitude("Sqrt")(g, x)),
        lambda x: (1 + abs(x)) ** -0.5,
    ),
    "ElementwiseUnary/Sin": (onnx_op("Sin"), np.sin),
    "Fill": (
        lambda g, x: g.op("ConstantOfShape", g.op("Shape", x), value=np.float32([0.5])),
        lambda x: np.full_like(x, 0.5),
    ),
    "Floor": (onnx_op("Floor"), np.floor),
    "FullyConnected": (
        lambda g, x: g.fully_connected(x, OTHER / 4, -OTHER[:, 0]),
        lambda x: x @ OTHER.T / 4 - OTHER[:, 0],
    ),
    "Gather": (onnx_op("Gather", ints(3, 0), axis=2), lambda x: x[:, :, [3, 0]]),
    "GatherNd": (onnx_op("GatherND", ints([1, 2], [0, 3])), lambda x: x[[1, 0], [2, 3]]),
    "L2Normalization": (
        onnx_op("LpNormalization", axis=3),
        lambda x: x / np.linalg.norm(x, axis=3, keepdims=True),
    ),
    "LogicalBinary/And": (logical("And"), lambda x: (x < 0) & (OTHER > 0.7)),
    "LogicalBinary/Or": (logical("Or"), lambda x: (x < 0) | (OTHER > 0.7)),
    "LogSoftmax": (onnx_op("LogSoftmax"), lambda x: np.log(softmax(x))),
    "Maximum": (onnx_op("Max", OTHER), lambda x: np.maximum(x, OTHER)),
    "Mean": (onnx_op("ReduceMean", ints(1, 2), keepdims=0), lambda x: x.mean((1, 2))),
    "Minimum": (onnx_op("Min", OTHER), lambda x: np.minimum(x, OTHER)),
    "Multiplication": (lambda g, x: g.multiply(x, OTHER), lambda x: x * OTHER),
    "Pad/Constant": pad_case("constant"),
    "Pad/Reflect": pad_case("reflect"),
    "Pad/Symmetric": (
        onnx_op("Gather", ints(0, 0, 1, 2, 3, 3, 2), axis=1),
        pad_case("symmetric")[1],
    ),
    "Prelu": (onnx_op("PRelu", OTHER), lambda x: np.where(x < 0, x * OTHER, x)),
    "Rank": (lambda g, x: g.op("Size", g.op("Shape", x)), lambda x: np.int64(4)),
    "Reduce/Max": (onnx_op("ReduceMax", ints(1)), lambda x: x.max(1, keepdims=True)),
    "Reduce/Min": (onnx_op("ReduceMin", ints(1)), lambda x: x.min(1, keepdims=True)),
    "Reduce/Prod": (onnx_op("ReduceProd", ints(0)), lambda x: x.prod(0, keepdims=True)),
    "Reduce/Sum": (onnx_op("ReduceSum", ints(0)), lambda x: x.sum(0, keepdims=True)),
    "Reshape": (lambda g, x: g.reshape(x, [-1, 8]), lambda x: x.reshape(-1, 8)),
    "ReverseV2": (onnx_op("Slice", ints(-1), ints(-9), ints(1), ints(-1)), lambda x: x[:, ::-1]),
    "ScatterNd/Update": (onnx_op("ScatterND", ints([1]), X[:1]), scattered(lambda a, b: b)),
    "ScatterNd/Add": (onnx_op("ScatterND", ints([1]), X[:1], reduction="add"), scattered(np.add)),
    "ScatterNd/Max": (
        onnx_op("ScatterND", ints([1]), X[:1], reduction="max"),
        scattered(np.maximum),
    ),
    "Shape": (onnx_op("Shape"), lambda x: ints(*x.shape)),
    "Slice": (onnx_op("Slice", ints(1, 1), ints(2, 3)), lambda x: x[1:2, 1:3]),
    "Softmax": (lambda g, x: g.softmax(x), softmax),
    "SpaceToBatchNd": (
        rearranged([2, 2, 2, 6, 4], [2, 0, 1, 3, 4], [4, 2, 6, 4]),
        lambda x: np.concatenate([x[:, ::2], x[:, 1::2]]),
    ),
    "SpaceToDepth": (
        rearranged([2, 2, 2, 3, 2, 4], [0, 1, 3, 2, 4, 5], [2, 2, 3, 16]),
        lambda x: np.concatenate([x[:, h::2, w::2] for h in (0, 1) for w in (0, 1)], 3),
    ),
    "Splitter": (
        lambda g, x: g.op_with_outputs("Split", 2, x, ints(1, 5), axis=2)[1],
        lambda x: x[:, :, 1:],
    ),
    "Stack": (
        lambda g, x: g.concat([g.op("Unsqueeze", x, ints(1)), X[:, None]], 1),
        lambda x: np.stack([x, X], 1),
    ),
    "StridedSlice": (onnx_op("Slice", ints(1), ints(6), ints(2), ints(2)), lambda x: x[:, :, 1::2]),
    "Subtraction": (onnx_op("Sub", OTHER), lambda x: x - OTHER),
    "Tile": (onnx_op("Tile", ints(1, 2, 1, 3)), lambda x: np.tile(x, (1, 2, 1, 3))),
    "Transpose": (lambda g, x: g.transpose(x, [0, 3, 1, 2]), lambda x: x.transpose(0, 3, 1, 2)),
}

STEP = 1 / 32
COARSE = Quantization((STEP,), (3,))


def check(write, expected, x, dtype):
    """An 8-bit layer must be within a step of the real one on the same inputs."""
    if dtype == "float32":
        result, wanted = run(write, x), np.asarray(expected(x))
        assert result.shape == wanted.shape
        assert_allclose(result.astype(float), wanted, rtol=1e-5, atol=1e-5)
        return
    zero = 3 if dtype == "int8" else 131
    quantization = Quantization((STEP,), (zero,))
    steps = np.round(x / STEP)

    def write_quantised(g, value):
        return g.quantize(write(g, g.dequantize(value)), dtype, quantization)

    result = run(write_quantised, (steps + zero).astype(dtype), quantization)
    wanted = expected(steps * np.float32(STEP)) / STEP + zero
    assert_allclose(result, wanted.clip(np.iinfo(dtype).min, np.iinfo(dtype).max), atol=0.51)


@pytest.mark.parametrize("layer", LAYERS)
def test_layers_without_a_layout(layer):
    write, expected = LAYERS[layer]
    check(write, expected, X, "float32")
    if np.asarray(expected(X)).dtype.kind == "f":
        check(write, expected, X, "int8")


def windows(x, size, strides=1, pad=0, fill=0.0):
    """[batch, positions..., channels, taps...]"""
    axes = tuple(range(1, x.ndim - 1))
    padded = np.pad(x, [(0, 0), *[(pad, pad)] * len(axes), (0, 0)], constant_values=fill)
    every = (slice(None), *[slice(None, None, strides)] * len(axes))
    return sliding_window_view(padded, size, axes)[every]


FILTER = floats(5, 3, 3, 4) / 4
DEPTHWISE = floats(8, 3, 3, 1) / 2
CUBE = floats(3, 2, 2, 2, 1)
BIAS = floats(5)
MEAN, VARIANCE, SCALE, OFFSET = floats(4), floats(4, low=0.5), floats(4), floats(4)
ROUND_ONE = {"pad_before": [1, 1], "pad_after": [1, 1]}
TAPS = (-2, -1)


def transposed_convolution(x):
    y = np.zeros((2, 9, 13, 5), np.float32)
    for h, w in np.ndindex(4, 6):
        y[:, 2 * h : 2 * h + 3, 2 * w : 2 * w + 3] += np.einsum("nc,ohwc->nhwo", x[:, h, w], FILTER)
    return y + BIAS


def bilinear(x):
    return np.stack([x[:, row // 2] / 2 + x[:, (row + 1) // 2] / 2 for row in range(7)], 1)


class Images:
    """Writes layers in one layout. The expected values are always channels-last."""

    def __init__(self, layout):
        self.layout = layout
        self.is_first = layout == "channels_first"

    def laid_out(self, array):
        return np.moveaxis(array, -1, 1) if self.is_first else array

    def conv(self, weights, bias=None, **options):
        return lambda g, x: g.conv(x, self.laid_out(weights), bias, layout=self.layout, **options)

    def pool(self, kind, size, **options):
        return lambda g, x: g.pool(x, kind, size, layout=self.layout, **options)

    def resize(self, size, **options):
        return lambda g, x: g.resize(x, size, layout=self.layout, **options)

    def batch_normalization(self):
        return lambda g, x: g.batch_normalization(
            x, MEAN, VARIANCE, SCALE, OFFSET, epsilon=0.1, layout=self.layout
        )

    def onnx_op(self, *arguments, **attributes):
        write = onnx_op(*arguments, **attributes)
        if self.is_first:
            return write
        return lambda g, x: g.transpose(write(g, g.transpose(x, [0, 3, 1, 2])), [0, 2, 3, 1])

    def normalization_within(self):
        mean_square = self.pool("average", [3, 3], counts_padding=True, **ROUND_ONE)
        return lambda g, x: g.op("Div", x, g.add(mean_square(g, g.multiply(x, x)), ONE))


IMAGE_LAYERS = {
    "BatchNormalization": (
        Images.batch_normalization,
        lambda x: (x - MEAN) / np.sqrt(VARIANCE + 0.1) * SCALE + OFFSET,
    ),
    "Convolution2d": (
        lambda images: images.conv(FILTER, BIAS, strides=[2, 2], **ROUND_ONE),
        lambda x: np.einsum("nyxchw,ohwc->nyxo", windows(x, (3, 3), 2, 1), FILTER) + BIAS,
    ),
    "Convolution2d/dilated": (
        lambda images: images.conv(FILTER, dilations=[1, 2]),
        lambda x: np.einsum("nyxchw,ohwc->nyxo", windows(x, (3, 5))[..., ::2], FILTER),
    ),
    "Convolution3d": (
        lambda images: images.conv(CUBE),
        lambda x: np.einsum("nzyxcdhw,odhwc->nzyxo", windows(x, (2, 2, 2)), CUBE),
    ),
    "DepthwiseConvolution2d": (
        lambda images: images.conv(DEPTHWISE, groups=4),
        lambda x: (windows(x, (3, 3)).repeat(2, axis=3) * DEPTHWISE[..., 0]).sum(TAPS),
    ),
    "TransposeConvolution2d": (
        lambda images: images.conv(FILTER.swapaxes(0, 3), BIAS, strides=[2, 2], transposed=True),
        transposed_convolution,
    ),
    "InstanceNormalization": (
        lambda images: images.onnx_op("InstanceNormalization", SCALE, OFFSET, epsilon=0.0),
        lambda x: (
            (x - x.mean((1, 2), keepdims=True)) / x.std((1, 2), keepdims=True) * SCALE + OFFSET
        ),
    ),
    "Normalization/Across": (
        lambda images: images.onnx_op("LRN", size=7, alpha=7.0, beta=0.5),
        lambda x: x / np.sqrt(1 + (x * x).sum(3, keepdims=True)),
    ),
    "Normalization/Within": (
        Images.normalization_within,
        lambda x: x / (1 + windows(x * x, (3, 3), pad=1).mean(TAPS)),
    ),
    "Pooling2d/Max": (
        lambda images: images.pool("max", [3, 3], strides=[2, 2], round_up=True),
        lambda x: windows(np.pad(x, [(0, 0), (0, 1), (0, 1), (0, 0)], "edge"), (3, 3), 2).max(TAPS),
    ),
    "Pooling2d/Average": (
        lambda images: images.pool("average", [3, 3], **ROUND_ONE),
        lambda x: np.nanmean(windows(x, (3, 3), pad=1, fill=np.nan), TAPS),
    ),
    "Pooling2d/L2": (
        lambda images: images.pool("l2", []),
        lambda x: np.sqrt((x * x).mean((1, 2), keepdims=True)),
    ),
    "Pooling3d": (
        lambda images: images.pool("max", [2, 2, 2]),
        lambda x: windows(x, (2, 2, 2)).max((-3, -2, -1)),
    ),
    "Resize/Bilinear": (lambda images: images.resize([7, 6], align_corners=True), bilinear),
    "Resize/NearestNeighbor": (
        lambda images: images.resize([8, 3], linear=False),
        lambda x: x.repeat(2, axis=1)[:, :, ::2],
    ),
}


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
@pytest.mark.parametrize("layout", ["channels_last", "channels_first"])
@pytest.mark.parametrize("layer", IMAGE_LAYERS)
def test_layers_in_either_layout(layer, layout, dtype):
    images = Images(layout)
    writer, expected = IMAGE_LAYERS[layer]

    def expected_in_layout(x):
        return images.laid_out(expected(np.moveaxis(x, 1, -1) if images.is_first else x))

    x = X[..., None] if layer.endswith("3d") else X
    check(writer(images), expected_in_layout, images.laid_out(x), dtype)


def test_a_convolution_with_scales_for_each_channel_is_exact_in_integers():
    x = RANDOM.integers(-128, 128, X.shape, np.int8)
    weights = RANDOM.integers(-127, 128, FILTER.shape, np.int8)
    bias = RANDOM.integers(-999, 999, 5, np.int32)
    scales = 2.0 ** -np.arange(8, 13)

    def write(g, value):
        filters = g.constant(weights, Quantization(tuple(scales), (0,) * 5))
        offsets = g.constant(bias, Quantization(tuple(scales * STEP), (0,) * 5))
        return g.quantize(g.conv(value, filters, offsets), "int8", COARSE)

    sums = np.einsum("nyxchw,ohwc->nyxo", windows(x.astype(int) - 3, (3, 3)), weights) + bias
    assert_array_equal(run(write, x, COARSE), (np.round(sums * scales) + 3).clip(-128, 127))


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_lstm(dtype):
    """Lstm, UnidirectionalSequenceLstm, and with 8-bit edges QLstm and QuantizedLstm."""
    weights, recurrence = floats(1, 12, 4), floats(1, 12, 3)

    def expected(x):
        hidden = cell = np.zeros((6, 3))
        for step in x:
            i, o, f, c = np.split(step @ weights[0].T + hidden @ recurrence[0].T, 4, axis=1)
            cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(c)
            hidden = sigmoid(o) * np.tanh(cell)
        return hidden[None]

    def write(g, x):
        return g.op_with_outputs("LSTM", 2, x, weights, recurrence, hidden_size=3)[1]

    check(write, expected, X[0], dtype)


def test_detection_post_process():
    anchors = np.float32([[0, 0, 2, 2], [0, 0, 2, 2], [5, 5, 6, 6]])
    scores = np.float32([[[0.8, 0.9, 0.7]]])

    def write(g, offsets):
        boxes = g.add(offsets, anchors)
        kept = g.op("NonMaxSuppression", boxes, scores, ints(10), np.float32([0.5]))
        return g.op("Gather", boxes, g.op("Gather", kept, np.int64(2), axis=1), axis=1)

    offsets = floats(1, 3, 4) / 10
    assert_array_equal(run(write, offsets), (offsets + anchors)[:, 1:])


def test_a_wrong_call_is_refused_at_once_and_the_builder_goes_on():
    graph = ulna.GraphBuilder()
    x = graph.input("x", "float32", X.shape, open_axes=[0])
    with pytest.raises(ulna.Error, match="Conv"):
        graph.conv(x, floats(5, 3, 3, 7))
    with pytest.raises(ulna.Error, match="Frobnicate"):
        graph.op("Frobnicate", x)
    with pytest.raises(ulna.Error, match="another"):
        ulna.GraphBuilder().softmax(x)
    with pytest.raises(ulna.Error, match=r"list of integers, not \[1.5\]"):
        graph.input("half", "float32", [3 / 2])
    with pytest.raises(ulna.Error, match="zero_points must be"):
        graph.quantize(x, "int8", ulna.Quantization((1.0,), (0.5,)))
    y = graph.conv(x, FILTER)
    assert y.type == ulna.TensorType(np.dtype("float32"), (2, 2, 4, 5))
    graph.output("y", y)
    assert ulna.Session(graph.build()).run(X[:1])["y"].shape == (1, 2, 4, 5)
    with pytest.raises(ulna.Error, match=r"takes no input_shapes$"):
        ulna.Session(graph.build(), input_shapes={"x": X.shape})

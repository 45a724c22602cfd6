"""The cases for TFLite operators that have no state and call no subgraph."""

import itertools

import numpy as np
from flatbuffers import flexbuffers

from tflite_case import BYTES, FLOAT, INT8, QUANTISED, Bias, Case, Fed, W, X
from tflite_writer import OPTIMISED_KERNELS, options

SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)
CLAMPS = (NONE, RELU, RELU_N1_TO_1, RELU6)
INTS = ("int32", "int64")
SIGNED = (*INT8, "int16")
RANDOM = np.random.default_rng(0)
IMAGE = X((2, 7, 8, 4))
CUBE = X((3, 4, 6))


def flags(*shape):
    return Fed(RANDOM.random(shape) < 0.5)


def moves(op, operands, settings=None, forms=QUANTISED, **more):
    return Case(op, operands, settings, forms, output_range="same", **more)


def unary_cases():
    positive = X((5, 9), 0.2, 6)
    for op, forms in {
        "ABS": (*SIGNED, "int32"),
        "CEIL": FLOAT,
        "COS": FLOAT,
        "ELU": INT8,
        "EXP": INT8,
        "FLOOR": FLOAT,
        "HARD_SWISH": BYTES,
        "NEG": (*FLOAT, *INTS),
        "RELU": QUANTISED,
        "RELU6": QUANTISED,
        "RELU_0_TO_1": BYTES,
        "RELU_N1_TO_1": BYTES,
        "ROUND": FLOAT,
        "SIGN": (*FLOAT, "int32"),
        "SIN": FLOAT,
        "SQUARE": FLOAT,
    }.items():
        yield Case(op, [X((5, 9), -4, 7)], forms=forms)
    for op in ("LOG", "RSQRT", "SQRT"):
        yield Case(op, [positive], forms=INT8)
    yield Case("ROUND", [Fed([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5])])
    yield Case("NEG", [Fed(np.int8([-127, 0, 5]))], outputs=(np.int8,))
    yield Case("LOGISTIC", [CUBE], forms=QUANTISED, output_range=(0, 1))
    yield Case("TANH", [CUBE], forms=QUANTISED, output_range=(-1, 1))
    yield Case("LEAKY_RELU", [CUBE], options("LeakyRelu", alpha=0.3), QUANTISED)
    for approximate in (False, True):
        yield Case("GELU", [CUBE], options("Gelu", approximate=approximate), BYTES)
    yield Case("LOGICAL_NOT", [flags(3, 4)], outputs=(bool,))
    yield Case("FAKE_QUANT", [CUBE], options("FakeQuant", min=-1.3, max=2.9, numBits=5))
    boundaries = options("Bucketize", boundaries=[-1, 0, 2.5])
    yield Case("BUCKETIZE", [CUBE], boundaries, (*FLOAT, *INTS), outputs=(np.int32,))


def conversion_cases():
    for dtype in (np.int32, np.int64, np.int16, bool, np.float16):
        yield Case("CAST", [CUBE], forms=(*BYTES, "int32"), outputs=(dtype,))
    yield Case("CAST", [flags(5)], outputs=(np.float32,))
    yield Case("BITCAST", [CUBE], outputs=(np.int32,))
    yield Case("BITCAST", [CUBE], outputs=(np.uint8,))
    yield Case("BITCAST", [X((3, 2))], forms=("int32",), outputs=(np.int64,))
    yield Case("DEQUANTIZE", [CUBE], None, (*QUANTISED[1:], "float16"), outputs=(np.float32,))
    yield Case("DEQUANTIZE", [W((3, 4, 5), 1)], forms=("int8",), outputs=(np.float32,))
    for operand in (CUBE, Fed(RANDOM.uniform(-3, 3, 50).astype(np.float32))):
        yield Case("QUANTIZE", [operand], forms=QUANTISED[1:], output_range=(-2, 2))


def binary_cases():
    shapes = [((2, 3, 4), (2, 3, 4)), ((3, 1), (2, 1, 4)), ((2, 3, 4), ()), ((0, 4), (4,))]
    for op in ("Add", "Sub", "Mul"):
        for (a, b), activation in zip(shapes[:3] + shapes[:1], CLAMPS, strict=True):
            settings = options(op, fusedActivationFunction=activation)
            yield Case(op.upper(), [X(a), X(b, -2, 5)], settings, (*QUANTISED, *INTS))
        yield Case(op.upper(), [X(shape) for shape in shapes[3]], options(op))
    divisor = X((4, 1), 1, 5)
    for activation in CLAMPS:
        settings = options("Div", fusedActivationFunction=activation)
        yield Case("DIV", [X((3, 4, 6), -20, 20), divisor], settings, (*BYTES, "int32"))
    for op, by in itertools.product(("FLOOR_DIV", "FLOOR_MOD"), (divisor, X((6,), -5, -1))):
        yield Case(op, [X((3, 4, 6), -20, 20), by], forms=(*FLOAT, "int32"))
        # LiteRT has these in 8 bits only for plain integers.
        yield Case(
            op, [Fed(np.int8([-7, 7, -100, 99])), np.int8([2, -2, -7, 3])], outputs=(np.int8,)
        )
    yield Case("POW", [X((4, 6), 0.5, 4), X((6,), 0, 4)], forms=(*FLOAT, "int32"))
    yield Case("ATAN2", [CUBE, CUBE])
    yield Case("ADD_N", [CUBE] * 3, forms=(*FLOAT, "int32"))
    yield Case("PRELU", [IMAGE, X((1, 1, 4), -0.5, 1)], forms=BYTES)
    yield Case("PRELU", [IMAGE, W((1, 1, 4), None)], forms=QUANTISED)
    yield Case("SQUARED_DIFFERENCE", [CUBE, X((6,), -1, 1)], forms=(*INT8, "int32"))
    for op in ("MAXIMUM", "MINIMUM"):
        yield moves(op, [CUBE, X((4, 1))], forms=(*QUANTISED, *INTS))
    for op in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"):
        yield Case(f"STABLEHLO_{op}", [CUBE, CUBE], kernels=OPTIMISED_KERNELS)
    yield Case("STABLEHLO_AND", [CUBE, CUBE], forms=("int32",), kernels=OPTIMISED_KERNELS)
    shifted = [X((4, 6), -99, 99), X((4, 6), 0, 20)]
    yield Case("STABLEHLO_SHIFT_LEFT", shifted, forms=("int32",), kernels=OPTIMISED_KERNELS)
    yield Case("BITWISE_XOR", [X((4, 6), -99, 99), X((6,), -99, 99)], forms=("int32",))
    yield Case("RIGHT_SHIFT", [X((4, 6), -999, 999), [-1, 0, 1, 5, 31, 40]], forms=("int32",))


def logic_cases():
    for op in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        yield Case(op, [X((9, 30)), X((30,))], forms=(*QUANTISED, *INTS), outputs=(bool,))
    for op in ("LOGICAL_AND", "LOGICAL_OR"):
        yield Case(op, [flags(3, 4), flags(4)], outputs=(bool,))
    yield moves("SELECT", [flags(3, 4, 6), CUBE, CUBE])
    yield moves("SELECT", [Fed([True, False, True]), X((3, 3)), X((3, 3))])
    yield moves("SELECT_V2", [flags(4, 1), CUBE, X((6,))])


def convolution_cases():
    steps = [(1, 1, 1, 1), (2, 3, 1, 1), (1, 1, 2, 3), (2, 1, 2, 1)]
    for padding, (step, activation) in itertools.product(
        (SAME, VALID), zip(steps, CLAMPS, strict=True)
    ):
        names = ("strideH", "strideW", "dilationHFactor", "dilationWFactor")
        fields = dict(zip(names, step, strict=True))
        fields |= {"padding": padding, "fusedActivationFunction": activation}
        forms = (*QUANTISED, "hybrid")
        yield Case("CONV_2D", [IMAGE, W((5, 3, 2, 4)), Bias(5)], options("Conv2D", **fields), forms)
        for multiplier in (1, 3):
            operands = [IMAGE, W((1, 3, 2, 4 * multiplier), 3), Bias(4 * multiplier)]
            settings = options("DepthwiseConv2D", depthMultiplier=multiplier, **fields)
            yield Case("DEPTHWISE_CONV_2D", operands, settings, forms)
        operands = [X((1, 5, 6, 7, 3)), W((2, 3, 2, 3, 4), 4), Bias(4)]
        yield Case("CONV_3D", operands, options("Conv3D", strideD=2, **fields))
    unit = {"strideH": 1, "strideW": 1}
    yield Case("CONV_2D", [IMAGE, W((6, 3, 3, 2)), Bias(6)], options("Conv2D", **unit), INT8)
    settings = options("DepthwiseConv2D", depthMultiplier=1, **unit)
    yield Case("DEPTHWISE_CONV_2D", [IMAGE, W((1, 3, 3, 4), 3)], settings)
    yield Case("CONV_2D", [IMAGE, X((3, 2, 2, 4)), Bias(3)], options("Conv2D", **unit))


def transposed_convolution_cases():
    x = X((2, 3, 4, 3))
    for padding, size, activation in [
        (SAME, (6, 12), NONE),
        (SAME, (5, 10), RELU),
        (VALID, (7, 13), RELU6),
        (VALID, (8, 15), NONE),
    ]:
        fields = {"padding": padding, "strideH": 2, "strideW": 3}
        settings = options("TransposeConv", fusedActivationFunction=activation, **fields)
        operands = [[2, *size, 5], W((5, 3, 4, 3)), x, Bias(5)]
        yield Case("TRANSPOSE_CONV", operands, settings, QUANTISED)
        yield Case("TRANSPOSE_CONV", operands[:3], settings, INT8)
        operands = [[1, 4, *size, 5], W((2, 3, 4, 5, 3), 3), X((1, 2, 3, 4, 3)), Bias(5)]
        yield Case("CONV_3D_TRANSPOSE", operands, options("Conv3D", strideD=2, **fields))


def pool_cases():
    for op, forms in [("AVERAGE", QUANTISED), ("MAX", QUANTISED), ("L2", FLOAT)]:
        for padding, activation in [(SAME, NONE), (VALID, RELU), (SAME, RELU_N1_TO_1)]:
            window = {"filterHeight": 2, "filterWidth": 3, "strideH": 2, "strideW": 1 + activation}
            settings = options(
                "Pool2D", padding=padding, fusedActivationFunction=activation, **window
            )
            yield moves(f"{op}_POOL_2D", [IMAGE], settings, forms)


def product_cases():
    for activation, keep in zip(CLAMPS, (False, True) * 2, strict=True):
        settings = options("FullyConnected", fusedActivationFunction=activation, keepNumDims=keep)
        operands = [CUBE, W((5, 6), None if keep else 0), Bias(5)]
        yield Case("FULLY_CONNECTED", operands, settings, (*QUANTISED, "hybrid"))
    yield Case("FULLY_CONNECTED", [CUBE, W((5, 24), None), None], options("FullyConnected"), BYTES)
    for adj_x, adj_y in itertools.product((False, True), repeat=2):
        a, b = (2, 1, 5, 4) if adj_x else (2, 1, 4, 5), (3, 6, 5) if adj_y else (3, 5, 6)
        settings = options("BatchMatMul", adjX=adj_x, adjY=adj_y)
        yield Case("BATCH_MATMUL", [X(a), X(b)], settings, SIGNED)
        yield Case("BATCH_MATMUL", [X(a), W(b[1:], None)], settings, (*INT8, "hybrid"))


def reduction_cases():
    for axes, keep in [([1], False), ([-1, 0, 2], True), (np.int32([]), False), (-2, True)]:
        settings = options("Reducer", keepDims=keep)
        for op in ("MEAN", "SUM"):
            yield Case(op, [CUBE, axes], settings, (*BYTES, *INTS))
        for op in ("REDUCE_MAX", "REDUCE_MIN"):
            yield moves(op, [CUBE, axes], settings, (*QUANTISED, "int32"))
        for op in ("REDUCE_ALL", "REDUCE_ANY"):
            yield Case(op, [flags(2, 3, 2), axes], settings, outputs=(bool,))
        yield Case("REDUCE_PROD", [X((2, 3, 2), 1, 3), axes], settings, (*FLOAT, "int32"))
    yield Case("REDUCE_PROD", [X((5, 2), 0, 2), [1]], options("Reducer"), ("int8",))
    yield Case("MEAN", [IMAGE, Fed([1, 2])], options("Reducer", keepDims=True), QUANTISED)
    for op, (dtype, code) in itertools.product(("Max", "Min"), [(np.int32, 2), (np.int64, 4)]):
        settings = options(f"Arg{op}", outputType=code)
        yield Case(f"ARG_{op.upper()}", [CUBE, [1 - code]], settings, (*BYTES, "int32"), (dtype,))
    yield moves("TOPK_V2", [CUBE, 4], forms=(*BYTES, "int32"), outputs=(None, np.int32))
    for exclusive, reverse in itertools.product((False, True), repeat=2):
        settings = options("Cumsum", exclusive=exclusive, reverse=reverse)
        yield Case("CUMSUM", [CUBE, -2], settings, (*FLOAT, *INTS))


def normalisation_cases():
    for beta in (1, 0.4):
        yield Case("SOFTMAX", [CUBE], options("Softmax", beta=beta), QUANTISED, output_range=(0, 1))
    yield Case("LOG_SOFTMAX", [CUBE], forms=BYTES, output_range=(-16, 0))
    yield Case("L2_NORMALIZATION", [CUBE], options("L2Norm"), BYTES, output_range=(-1, 1))
    yield Case("L2_NORMALIZATION", [Fed([[0.0, 0.0], [3e-8, 4e-8]])], options("L2Norm"))
    for radius in (1, 20):
        settings = options("LocalResponseNormalization", radius=radius, bias=2, alpha=0.3, beta=0.7)
        # The reference kernel leaves out the window's last channel, against the specification.
        yield Case("LOCAL_RESPONSE_NORMALIZATION", [IMAGE], settings, kernels=OPTIMISED_KERNELS)


def shape_cases():
    for shape in ([4, -1, 3], Fed([-1]), [1, 72, 1]):
        yield moves("RESHAPE", [CUBE, shape])
    yield moves("RESHAPE", [CUBE], options("Reshape", newShape=[9, -1]))
    yield moves("RESHAPE", [X((1, 1))], options("Reshape", newShape=[0]))
    yield moves("RESHAPE", [X((1, 1)), np.int32([])])
    for dims in ([], [-1], [0, 2]):
        yield moves("SQUEEZE", [X((1, 3, 1, 1))], options("Squeeze", squeezeDims=dims))
    for axis in (0, [-1], Fed(2)):
        yield moves("EXPAND_DIMS", [CUBE, axis])
    yield moves("TRANSPOSE", [IMAGE, [2, 0, -1, 1]])
    yield Case("SHAPE", [CUBE], options("Shape", outType=4), BYTES, (np.int64,))
    yield Case("RANK", [CUBE], None, BYTES, (np.int32,))
    yield Case("BROADCAST_ARGS", [[3, 1], Fed([2, 1, 4])], outputs=(np.int32,))
    yield moves("BROADCAST_TO", [X((4, 1)), [2, 4, 3]])
    yield moves("FILL", [[2, 3], X(())], forms=(*INT8, "int32"))
    yield Case("ZEROS_LIKE", [CUBE], forms=(*FLOAT, *INTS))
    yield Case("RANGE", [2, Fed(11), 3], outputs=(np.int32,))
    yield Case("RANGE", [1.0, -0.2, -0.3])
    yield moves("TILE", [CUBE, [2, 1, 3]])
    yield moves("REVERSE_V2", [CUBE, [1, 2]])


def joining_cases():
    for axis in (1, -2):
        settings = options("Concatenation", axis=axis)
        yield moves("CONCATENATION", [CUBE, X((3, 0, 6)), X((3, 1, 6))], settings, QUANTISED)
        yield moves("PACK", [CUBE] * 3, options("Pack", valuesCount=3, axis=axis))
    settings = options("Concatenation", axis=0)
    yield Case("CONCATENATION", [CUBE, X((2, 4, 6), -1, 9)], settings, ("uint8",))
    amounts = [[0, 1], [2, 0], [1, 3]]
    yield moves("PAD", [CUBE, amounts], forms=(*QUANTISED, "int32"))
    yield moves("PADV2", [CUBE, np.int64(amounts), X((1,))])
    for mode in (0, 1):
        yield moves("MIRROR_PAD", [CUBE, amounts], options("MirrorPad", mode=mode))
    yield moves("DILATE", [CUBE, [2, 1, 3], X(())], kernels=OPTIMISED_KERNELS)
    edges = {"edgePaddingLow": [1, -1, 0], "edgePaddingHigh": [0, 2, -2]}
    settings = options("StablehloPad", interiorPadding=[1, 0, 2], **edges)
    yield Case("STABLEHLO_PAD", [CUBE, X((1,))], settings, kernels=OPTIMISED_KERNELS)


def slicing_cases():
    for begin, size in [
        ([1, 0, 2], [2, -1, 3]),
        (Fed([1, 0, 2]), [2, 4, 3]),
        (Fed([1, 2, 2]), [1, -1, 0]),
    ]:
        yield moves("SLICE", [CUBE, begin, size])
    for begin, end, strides, masks in [
        ([0, 1, -5], [9, -1, 6], [1, 1, 2], {}),
        ([-1, 9, 4], [-9, 0, 1], [-1, -2, -1], {}),
        ([1, 1, 1], [2, 2, 2], [1, -1, -2], {"beginMask": 0b011, "endMask": 0b110}),
        ([-1, 2], [0, 3], [1, 1], {"shrinkAxisMask": 0b11}),
        ([0, 1], [0, 4], [1, 2], {"ellipsisMask": 0b01}),
        ([1, 0, 0, 2], [3, 0, 0, 5], [1, 1, 1, 1], {"ellipsisMask": 0b10, "newAxisMask": 0b100}),
        ([1, -3, 2], [2, 2, 3], [1, 1, 1], {"offset": True}),
        ([2, -9, 0], [1, 4, 6], [1, 1, 1], {}),
        (Fed([0, 1, 2]), Fed([2, 3, 5]), [1, 1, 1], {}),
        (Fed([0, -2]), Fed([0, -1]), [1, 1], {"shrinkAxisMask": 2, "beginMask": 1, "endMask": 1}),
    ]:
        yield moves("STRIDED_SLICE", [CUBE, begin, end, strides], options("StridedSlice", **masks))
    three = (None,) * 3
    yield moves("SPLIT", [-1, CUBE], options("Split", numSplits=3), outputs=three)
    yield moves("SPLIT_V", [CUBE, [1, -1, 2], 2], options("SplitV", numSplits=3), outputs=three)
    yield moves("UNPACK", [CUBE], options("Unpack", num=3, axis=-3), outputs=three)


def spatial_cases():
    for corners, centres in [(False, False), (True, False), (False, True)]:
        rule = {"alignCorners": corners, "halfPixelCenters": centres}
        for size in ([14, 16], [3, 5], [10, 19], [1, 1]):
            # LiteRT's 8-bit interpolation holds positions in 10 bits, which suits only some sizes.
            forms = BYTES if size == [14, 16] and not corners else (*FLOAT, "uint8")
            yield moves("RESIZE_BILINEAR", [IMAGE, size], options("ResizeBilinear", **rule), forms)
            settings = options("ResizeNearestNeighbor", **rule)
            yield moves("RESIZE_NEAREST_NEIGHBOR", [IMAGE, size], settings)
    yield moves("SPACE_TO_DEPTH", [X((2, 4, 6, 3))], options("SpaceToDepth", blockSize=2), BYTES)
    yield moves("DEPTH_TO_SPACE", [X((2, 3, 2, 18))], options("DepthToSpace", blockSize=3), BYTES)
    yield moves("SPACE_TO_BATCH_ND", [IMAGE, [3, 2], [[0, 2], [1, 1]]])
    yield moves("SPACE_TO_BATCH_ND", [CUBE, [3], [[1, 1]]])
    yield moves("BATCH_TO_SPACE_ND", [X((12, 3, 4, 2)), [3, 2], [[0, 2], [1, 1]]])
    yield moves("BATCH_TO_SPACE_ND", [X((6, 3, 2)), [3], [[1, 0]]])


def indexing_cases():
    ids = Fed([[2, 0], [1, 1], [0, 2]])
    for axis, batch_dims in [(0, 0), (-1, 0), (2, 1), (1, -1)]:
        yield moves("GATHER", [CUBE, ids], options("Gather", axis=axis, batchDims=batch_dims))
    yield moves("GATHER", [CUBE, np.int64(1)], options("Gather", axis=1))
    yield moves("GATHER_ND", [CUBE, ids])
    yield moves("EMBEDDING_LOOKUP", [Fed([2, 0, 2]), CUBE])
    for axis in (None, 0):
        yield Case("EMBEDDING_LOOKUP", [Fed([4, 0, 2]), W((5, 8), axis)], forms=("hybrid",))
    for axis in (-1, 0):
        operands = [Fed([[0, 3], [-1, 7]]), 4, X(()), X(())]
        yield moves("ONE_HOT", operands, options("OneHot", axis=axis), (*BYTES, "int32"))
    settings = options("ReverseSequence", seqDim=2, batchDim=0)
    yield moves("REVERSE_SEQUENCE", [CUBE, Fed([0, 6, 3])], settings, (*FLOAT, "uint8"))
    yield Case("SCATTER_ND", [Fed([[1], [3], [1]]), CUBE, [5, 4, 6]], forms=(*FLOAT, "int32"))
    # LiteRT fills the rest of these with 0 and not the zero point, so the ranges make the two one.
    for form, low in [("uint8", 0), ("int8", -4)]:
        yield moves("SCATTER_ND", [ids, X((3, 2), low, 4), [3, 3, 2]], forms=(form,))
        yield moves("MATRIX_DIAG", [X((2, 3), low, 4)], forms=(*FLOAT, form))
    for values in (X((3,)), X(())):
        yield moves(
            "SPARSE_TO_DENSE", [ids, [3, 4], values, X(())], options("SparseToDense"), BYTES
        )
    for shape, start in [((2, 2, 3), [1, -4, 5]), ((1, 4, 6), [1, 0, 0]), ((3, 4, 6), [0, 0, 0])]:
        yield moves("DYNAMIC_UPDATE_SLICE", [CUBE, X(shape), Fed(start)])
    for shape in ((2, 3, 5), (2, 5, 3)):
        yield moves("MATRIX_SET_DIAG", [X(shape), X((2, 3))])
    yield Case("SEGMENT_SUM", [X((4, 3)), Fed([0, 0, 1, 2])], forms=(*FLOAT, "int32"))
    for op in ("MAX", "MIN", "PROD", "SUM"):
        operands = [X((2, 3, 4)), Fed([[3, 0, -1], [0, 3, 1]]), 5]
        yield Case(f"UNSORTED_SEGMENT_{op}", operands, forms=(*FLOAT, "int32"))
    for mask in (flags(3, 4, 2), Fed([0.0, 0.0]), Fed([0, 3, -1])):
        yield Case("WHERE", [mask], outputs=(np.int64,))
    yield moves(
        "UNIQUE", [X((40,))], options("Unique"), (*BYTES, "int32"), outputs=(None, np.int32)
    )


def detection_cases():
    corners = RANDOM.uniform(0, 1, (30, 2))
    boxes = np.hstack([corners, corners + RANDOM.uniform(0.3, 0.6, (30, 2))]).astype(np.float32)
    operands = [Fed(boxes), X((30,), 0, 1), 20, 0.3, Fed(0.2)]
    yield Case("NON_MAX_SUPPRESSION_V4", operands, outputs=(np.int32, np.int32))
    for sigma in (0.0, 0.5):
        yield Case("NON_MAX_SUPPRESSION_V5", [*operands, sigma], outputs=(np.int32, None, np.int32))

    fields = {"num_classes": 3, "max_classes_per_detection": 1, "max_detections": 6}
    fields |= {"nms_score_threshold": 0.3, "nms_iou_threshold": 0.25, "detections_per_class": 4}
    fields |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    for regular, columns in itertools.product((False, True), (3, 4)):
        settings = flexbuffers.Dumps(fields | {"use_regular_nms": regular})
        operands = [X((1, 30, 4)), X((1, 30, columns), 0, 1), X((30, 4), 0.3, 0.9)]
        forms = (*FLOAT, "uint8")
        yield Case("TFLite_Detection_PostProcess", operands, settings, forms, (np.float32,) * 4)


def all_cases():
    cases = [
        *unary_cases(),
        *conversion_cases(),
        *binary_cases(),
        *logic_cases(),
        *convolution_cases(),
        *transposed_convolution_cases(),
        *pool_cases(),
        *product_cases(),
        *reduction_cases(),
        *normalisation_cases(),
        *shape_cases(),
        *joining_cases(),
        *slicing_cases(),
        *spatial_cases(),
        *indexing_cases(),
        *detection_cases(),
    ]
    for number, case in enumerate(cases):
        case.label = f"{case.op}-{sum(other.op == case.op for other in cases[:number])}"
    return cases

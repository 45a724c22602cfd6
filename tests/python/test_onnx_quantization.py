"""Quantised operators, one layer at a time, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import helper

import ulna
from onnx_case import (
    BACKENDS,
    check,
    check_node,
    floats,
    load,
    make_model,
    node_model,
    onnx_reference,
    onnx_runtime,
)

f32 = np.float32
EIGHT_BIT = [np.uint8, np.int8]


def levels(dtype, *shape, seed=0, bound=None):
    """Random integers, over the type's whole range unless there is a bound."""
    low, high = (-bound, bound) if bound else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.random.default_rng([seed, *shape]).integers(low, high, shape, dtype, endpoint=True)


def weights(*shape):
    """Of 7 bits, with which none of ONNX Runtime's kernels saturates."""
    return levels(np.int8, *shape, bound=63)


def parameters(dtype, scale, offset=0):
    return f32(scale), dtype(offset + (128 if dtype == np.uint8 else 0))


@pytest.mark.parametrize("dtype", [*EIGHT_BIT, np.int16, np.uint16])
def test_quantize_rounds_ties_to_even_and_saturates(dtype):
    x = np.array([-1e9, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 1e9], f32) / 4
    check_node("QuantizeLinear", x, f32(0.25), dtype(3))


@pytest.mark.parametrize("dtype", EIGHT_BIT)
@pytest.mark.parametrize("group", [1, 4])
def test_qlinear_conv_with_scales_far_apart(dtype, group):
    scales = np.array([1e-4, 1e-2, 1e-3, 5e-3], f32)
    filters = weights(4, 4 // group, 3, 3), scales, np.zeros(4, np.int8)
    operands = *parameters(dtype, 0.02, -7), *filters, *parameters(dtype, 0.03, 5)
    bias = levels(np.int32, 4, bound=3000)
    x = levels(dtype, 2, 4, 6, 5)
    check_node("QLinearConv", x, *operands, bias, group=group, pads=[1, 0, 1, 2], steps=1)


def test_qdq_conv_with_a_bias_scale_of_its_own():
    constants = {
        "w": weights(3, 2, 1, 1),
        "ws": np.array([1e-4, 1e-2, 1e-3], f32),
        "b": levels(np.int32, 3, bound=100),
        "bs": f32(0.013),
        "s": f32(0.02),
        "z": np.uint8(120),
    }
    nodes = [
        helper.make_node("DequantizeLinear", ["x", "s", "z"], ["xr"]),
        helper.make_node("DequantizeLinear", ["w", "ws"], ["wr"], axis=0),
        helper.make_node("DequantizeLinear", ["b", "bs"], ["br"]),
        helper.make_node("Conv", ["xr", "wr", "br"], ["yr"]),
        helper.make_node("QuantizeLinear", ["yr", "s", "z"], ["y"]),
    ]
    inputs = {"x": levels(np.uint8, 1, 2, 5, 5)}
    check(make_model(nodes, inputs, ["y"], constants), inputs, steps=1)


def test_integer_products_are_exact():
    x, zero = levels(np.uint8, 2, 3, 5, 8), np.uint8(131)
    columns = levels(np.uint8, 8, 4), zero, levels(np.uint8, 4)
    check_node("MatMulInteger", x, *columns)
    check_node("ConvInteger", x, levels(np.uint8, 4, 3, 2, 2), zero, np.uint8(9), pads=[1] * 4)


@pytest.mark.parametrize("rows", [1, 13])
@pytest.mark.parametrize("largest", [64, -64, 65, -65, 127])
@pytest.mark.parametrize("dtype", EIGHT_BIT)
def test_the_largest_products_do_not_saturate(dtype, largest, rows, tmp_path):
    x = np.full((rows, 70), 255, np.uint8)
    zero = dtype(128 if dtype == np.uint8 else 0)
    centred = np.full((70, 40), 64 * np.sign(largest))
    centred[-2:, -1] = largest
    model, inputs = node_model("MatMulInteger", x, (centred + zero).astype(dtype), None, zero)
    load(model).save(tmp_path / "saved.ulna")
    for session in (load(model), load(tmp_path / "saved.ulna")):
        assert np.array_equal(session.run(inputs)["y0"], x.astype(int) @ centred)


@pytest.mark.parametrize(
    "x", [floats(3, 7), abs(floats(9)), -abs(floats(9)), np.zeros(4, f32), floats(5, 3001)]
)
def test_dynamic_quantize(x):
    check_node("DynamicQuantizeLinear", x, outputs=3)


@pytest.mark.parametrize("odd", [0, np.nan, np.inf, -np.inf, 1e-44, -3e38])
def test_dynamic_quantize_is_one_op_that_does_what_its_formula_does(odd):
    x = floats(9000) * (odd != 1e-44)
    x[5000] = odd
    model, inputs = node_model("DynamicQuantizeLinear", x, outputs=3)
    with np.errstate(all="ignore"):
        low, high = np.minimum(x.min(), f32(0)), np.maximum(x.max(), f32(0))
        scale = (high - low) / f32(255) if low < high else f32(1)
        zero_point = np.clip(np.nan_to_num(np.rint(-low / scale)), 0, 255)
    for backend in BACKENDS:
        results = load(model, backend).run(inputs)
        assert (results["y1"], results["y2"]) == (scale, zero_point)


@pytest.mark.parametrize(
    ("code", "low", "count"),
    [
        (onnx.TensorProto.INT4, -8, 16),
        (onnx.TensorProto.UINT4, 0, 16),
        (onnx.TensorProto.INT2, -2, 4),
        (onnx.TensorProto.UINT2, 0, 4),
    ],
)
@pytest.mark.parametrize("raw", [False, True])
def test_blocked_weights_of_fewer_than_8_bits(code, low, count, raw):
    def tensor(name, *shape):
        values = levels(np.uint8, *shape).astype(int) % count + low
        if raw:
            return onnx.numpy_helper.from_array(
                values.astype(helper.tensor_dtype_to_np_dtype(code)), name
            )
        return helper.make_tensor(name, code, shape, values.ravel())

    nodes = [
        helper.make_node("DequantizeLinear", ["w", "s", "z"], ["wr"], axis=0, block_size=16),
        helper.make_node("MatMul", ["x", "wr"], ["y"]),
    ]
    inputs = {"x": floats(2, 41)}
    model = make_model(nodes, inputs, ["y"], {"s": floats(3, 7) / 8}, opset=25)
    model.graph.initializer.extend([tensor("w", 41, 7), tensor("z", 3, 7)])
    check(model, inputs, onnx_reference)


def test_quantizing_to_4_bits_is_refused():
    node = helper.make_node("QuantizeLinear", ["x", "s", "z"], ["y"])
    model = make_model([node], {"x": floats(4)}, ["y"], {"s": f32(1)})
    model.graph.initializer.append(helper.make_tensor("z", onnx.TensorProto.INT4, [], [0]))
    with pytest.raises(ulna.Error, match="4-bit"):
        load(model)


@pytest.mark.parametrize("dtype", EIGHT_BIT)
@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("QLinearSigmoid", {}),
        ("QLinearLeakyRelu", {"alpha": 0.2}),
        ("QLinearGlobalAveragePool", {}),
        ("QLinearGlobalAveragePool", {"channels_last": 1}),
        ("QLinearAveragePool", {"kernel_shape": [2, 3], "pads": [1, 1, 0, 1]}),
        ("QLinearAveragePool", {"kernel_shape": [2, 2], "strides": [2, 1], "channels_last": 1}),
    ],
)
def test_qlinear_unary(op, attributes, dtype):
    operands = *parameters(dtype, 0.03, 9), *parameters(dtype, 0.01, -20)
    check_node(f"com.microsoft.{op}", levels(dtype, 2, 3, 4, 5), *operands, steps=1, **attributes)


@pytest.mark.parametrize("opset", [11, 13])
def test_qlinear_softmax(opset):
    model, inputs = node_model(
        "com.microsoft.QLinearSoftmax",
        levels(np.uint8, 2, 3, 4),
        f32(0.03),
        np.uint8(9),
        f32(1 / 256),
        np.uint8(0),
        axis=1,
    )
    model.graph.node[0].attribute.append(helper.make_attribute("opset", opset))
    check(model, inputs, steps=1)


@pytest.mark.parametrize("dtype", EIGHT_BIT)
def test_qlinear_operators_with_two_tensors(dtype):
    a = levels(dtype, 2, 3, 4), *parameters(dtype, 0.03, 9)
    b = levels(dtype, 2, 1, 4), *parameters(dtype, 0.02, -3)
    y = parameters(dtype, 0.05, 11)
    check_node("com.microsoft.QLinearAdd", *a, *b, *y, steps=1)
    check_node("com.microsoft.QLinearMul", *a, *b, *y, steps=1)
    check_node("com.microsoft.QLinearWhere", floats(2, 3, 4) > 0, *a, *b, *y, steps=1)
    check_node("com.microsoft.QLinearConcat", np.asarray(y[0]), y[1], *a, *b, axis=1, steps=1)


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("output", [(), parameters(np.uint8, 0.1)])
def test_qgemm(transposed, output):
    a = levels(np.uint8, 3, 8), *parameters(np.uint8, 0.03, 9)
    b = weights(5, 8) if transposed else weights(8, 5), abs(floats(5)) / 50, np.zeros(5, np.int8)
    bias = levels(np.int32, 5, bound=3000)
    check_node("com.microsoft.QGemm", *a, *b, bias, *output, transB=transposed, alpha=0.5, steps=1)


def test_products_of_dynamically_quantized_inputs():
    b, scale, zero, bias = (
        weights(8, 5),
        abs(floats(5)) / 50,
        levels(np.int8, 5, bound=3),
        floats(5),
    )
    check_node("com.microsoft.DynamicQuantizeMatMul", floats(2, 3, 8), b, scale, zero, bias)
    a = levels(np.uint8, 2, 3, 8)
    check_node(
        "com.microsoft.MatMulIntegerToFloat", a, b, f32(0.02), scale, np.uint8(99), zero, bias
    )


@pytest.mark.parametrize("per_gate", [False, True])
def test_dynamic_quantize_lstm_is_lstm_on_the_real_weights(per_gate):
    x, w, r = floats(5, 2, 4), weights(2, 4, 12), weights(2, 3, 12)
    shape = (2, 12) if per_gate else (2,)
    scale, zero = abs(floats(*shape)) / 50, levels(np.int8, *shape, bound=3)
    real = [
        (q.transpose(0, 2, 1) - zero.reshape(2, -1, 1)) * scale.reshape(2, -1, 1) for q in (w, r)
    ]
    attributes = {"hidden_size": 3, "direction": "bidirectional", "outputs": 3}
    expected = list(load(node_model("LSTM", x, *real, **attributes)[0]).run(x).values())
    operands = w, r, *[None] * 5, scale, zero, scale, zero
    check_node(
        "com.microsoft.DynamicQuantizeLSTM", x, *operands, oracle=lambda *_: expected, **attributes
    )


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("has_zero_points", [False, True])
def test_matmul_nbits(bits, has_zero_points):
    packed = levels(np.uint8, 5, 3, 2 * bits)
    zero_points = levels(np.uint8, 5, -(-3 * bits // 8)) if has_zero_points else None
    operands = packed, floats(5, 3) / 2**bits, zero_points, None, floats(5)
    check_node(
        "com.microsoft.MatMulNBits", floats(2, 40), *operands, K=40, N=5, bits=bits, block_size=16
    )


@pytest.mark.parametrize(
    ("mask", "past"),
    [
        (None, None),
        (np.array([4, 2], np.int32), None),
        (np.array([[1, 0, 1, 1], [1, 1, 0, 0]], np.int32), None),
        (None, floats(2, 2, 2, 3, 4)),
    ],
)
@pytest.mark.parametrize("unidirectional", [0, 1])
def test_qattention(mask, past, unidirectional):
    operands = (
        weights(8, 24),
        floats(24),
        f32(0.01),
        f32(0.01),
        mask,
        np.uint8(125),
        np.int8(0),
        past,
    )
    attributes = {
        "num_heads": 2,
        "unidirectional": unidirectional,
        "outputs": 1 + (past is not None),
    }
    check_node("com.microsoft.QAttention", levels(np.uint8, 2, 4, 8), *operands, **attributes)


def test_qembed_layer_normalization():
    tokens = np.array([[1, 4, 2], [0, 3, 3]], np.int32)
    tables = [
        levels(np.uint8, *shape, seed=i)
        for i, shape in enumerate([(5, 8), (6, 8), (2, 8), (8,), (8,)])
    ]
    scales = [f32(0.01 * (i + 1)) for i in range(5)]
    zeros = [np.uint8(120 + i) for i in range(5)]
    mask = np.array([[1, 1, 0], [1, 0, 0]], np.int32)
    check_node(
        "com.microsoft.QEmbedLayerNormalization",
        tokens,
        tokens % 2,
        *tables,
        mask,
        *scales,
        *zeros,
        outputs=2,
    )


@pytest.mark.parametrize("dtype", [np.int16, np.uint16])
def test_16_bit_activations_with_a_zero_point_stay_on_cpu(dtype):
    constants = {"w": weights(3, 2, 3, 3), "ws": f32(0.003), "s": f32(2e-4), "z": dtype(20000)}
    nodes = [
        helper.make_node("QuantizeLinear", ["x", "s", "z"], ["xq"]),
        helper.make_node("DequantizeLinear", ["xq", "s", "z"], ["xr"]),
        helper.make_node("DequantizeLinear", ["w", "ws"], ["wr"]),
        helper.make_node("Conv", ["xr", "wr"], ["yr"]),
        helper.make_node("QuantizeLinear", ["yr", "s", "z"], ["yq"]),
        helper.make_node("DequantizeLinear", ["yq", "s", "z"], ["y"]),
    ]
    inputs = {"x": floats(1, 2, 6, 6)}
    model = make_model(nodes, inputs, ["y"], constants)
    (result,) = load(model, fallback=False).run(inputs).values()
    np.testing.assert_allclose(result, onnx_runtime(model, inputs)[0], atol=2.1e-4)


@pytest.mark.parametrize("channels", [4, 8])
def test_depthwise_sums_with_a_run_time_zero_point_are_exact(channels):
    nodes = [helper.make_node("ConvInteger", ["x", "w", "z", "wz"], ["y"], group=4, pads=[2] * 4)]
    inputs = {"x": levels(np.uint8, 2, 4, 7, 6), "z": np.array(255, np.uint8)}
    constants = {"w": levels(np.uint8, channels, 1, 5, 5), "wz": np.uint8(3)}
    check(make_model(nodes, inputs, ["y"], constants), inputs)


def test_unrolled_steps_share_their_weights_but_not_their_scales():
    rng = np.random.default_rng(0)
    constants = {"w": rng.integers(-127, 128, (256, 256), dtype=np.int8), "w_zero": np.int8(0)}
    constants |= {"w_scale": np.float32(1e-3), "zero0": np.int8(0), "scale0": np.float32(0.1)}
    nodes = []
    for step in range(1, 9):
        constants |= {f"scale{step}": np.float32(0.1 + step / 50), f"zero{step}": np.int8(step)}
        before, after = ([f"scale{i}", f"zero{i}"] for i in (step - 1, step))
        operands = [f"h{step - 1}", *before, "w", "w_scale", "w_zero", *after]
        nodes.append(helper.make_node("QLinearMatMul", operands, [f"h{step}"]))
    inputs = {"h0": rng.integers(-128, 128, (1, 256), dtype=np.int8)}
    model = make_model(nodes, inputs, ["h8"], constants)

    session = load(model)
    expected = load(model, "reference").run(inputs)["h8"]
    assert expected.std() > 10
    np.testing.assert_array_equal(session.run(inputs)["h8"], expected)
    assert session.memory().weight_bytes < 2 * constants["w"].nbytes

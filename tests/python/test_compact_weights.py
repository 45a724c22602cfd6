"""Weights that stay in their storage type, in layers that are large enough for that."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import ulna
from onnx_case import (
    BACKENDS,
    assert_same,
    check,
    floats,
    load,
    make_model,
    node_model,
    onnx_runtime,
    relative_error,
)
from tflite_writer import Model, assert_agrees, options, quantization

N, K = 200, 352
FLOAT_BYTES = 4 * N * K


def integers(low, high, *shape, dtype=np.uint8):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def nbits_model(x, bits=4, block=32, zero_points=None, groups=None, **attributes):
    blocks = -(-K // block)
    zeros = {
        None: None,
        "packed": integers(0, 256, N, -(-blocks * bits // 8)),
        "float": (floats(N, blocks) + 2 ** (bits - 1)).astype(x.dtype),
    }[zero_points]
    scales = (floats(N, blocks) / 2**bits / 8).astype(x.dtype)
    operands = integers(0, 256, N, blocks, block * bits // 8), scales, zeros, groups
    attributes |= {"K": K, "N": N, "bits": bits, "block_size": block}
    bias = floats(N).astype(x.dtype)
    return node_model("com.microsoft.MatMulNBits", x, *operands, bias, **attributes)


def held_bytes(model):
    return load(model).memory().weight_bytes


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize(
    ("bits", "block", "zero_points"),
    [
        (2, 32, "packed"),
        (2, 64, None),
        (4, 16, "float"),
        (4, 32, None),
        (4, 128, "packed"),
        (8, 32, "packed"),
        (8, 256, None),
    ],
)
def test_matmul_nbits(bits, block, zero_points, rows):
    model, inputs = nbits_model(floats(rows, K), bits, block, zero_points)
    check(model, inputs)
    assert held_bytes(model) < FLOAT_BYTES * (bits + 5) / 32

    rounding, _ = nbits_model(inputs["x"], bits, block, zero_points, accuracy_level=4)
    # Rounding a normal row to 8 bits costs about 0.5%.
    assert relative_error(load(rounding).run(inputs)["y0"], onnx_runtime(model, inputs)[0]) < 0.008


@pytest.mark.parametrize("rows", [1, 9])
def test_accuracy_level_4_rounds_as_onnx_runtime_does(rows):
    model, inputs = nbits_model(floats(rows, K), accuracy_level=4)
    exact = load(model, "reference").run(inputs)["y0"]
    theirs = relative_error(onnx_runtime(model, inputs)[0], exact)
    assert relative_error(load(model).run(inputs)["y0"], exact) < max(1.1 * theirs, 1e-5)


@pytest.mark.parametrize("odd", [np.nan, np.inf])
@pytest.mark.parametrize("rows", [2, 9])
def test_an_odd_value_stays_in_its_rounded_row(rows, odd):
    x = floats(rows, K)
    x[0], x[1, 40] = 0, odd
    y = load(nbits_model(x, accuracy_level=4)[0]).run(x)["y0"]
    np.testing.assert_array_equal(y[0], floats(N))
    assert not np.isfinite(y[1]).any()
    assert np.isfinite(y[2:]).all()


def test_matmul_nbits_in_float16():
    model, inputs = nbits_model(floats(3, K).astype(np.float16))
    assert relative_error(load(model).run(inputs)["y0"], onnx_runtime(model, inputs)[0]) < 1e-3
    assert held_bytes(model) < FLOAT_BYTES / 6


def test_matmul_nbits_with_reordered_groups():
    x, groups = floats(2, K), np.arange(K, dtype=np.int32) // 32
    check(*nbits_model(x, groups=np.random.default_rng(0).permutation(groups)))
    # ONNX Runtime loses packed zero points beside g_idx, even one that reorders nothing.
    plain = onnx_runtime(*nbits_model(x, zero_points="packed"))
    check(*nbits_model(x, zero_points="packed", groups=groups), oracle=lambda *_: plain)


def test_levels_of_the_wrong_size_are_refused():
    operands = integers(0, 256, 4, 2, 8), floats(4, 2)
    model, _ = node_model(
        "com.microsoft.MatMulNBits", floats(1, 64), *operands, K=64, N=4, block_size=32
    )
    with pytest.raises(ulna.Error, match="must have 2 blocks of 32 levels"):
        load(model)


@pytest.mark.parametrize("quant_type", [0, 1])
@pytest.mark.parametrize(("n", "k", "block"), [(N, K, 32), (7, 37, 16)])
def test_matmul_bnb4(n, k, block, quant_type):
    operands = integers(0, 256, (n * k + 1) // 2), abs(floats(-(-n * k // block))) / 8
    attributes = {"K": k, "N": n, "block_size": block, "quant_type": quant_type}
    model, inputs = node_model("com.microsoft.MatMulBnb4", floats(3, k), *operands, **attributes)
    check(model, inputs)
    assert held_bytes(model) < FLOAT_BYTES / 5


def lookup_model(indices, constants, **attributes):
    names = ["table", "x", *list(constants)[1:]]
    node = helper.make_node(
        "GatherBlockQuantized", names, ["y"], domain="com.microsoft", **attributes
    )
    return make_model([node], {"x": indices}, ["y"], constants), {"x": indices}


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_gather_block_quantized_from_bytes(bits, has_zero_points):
    constants = {"table": integers(0, 256, N, K * bits // 8), "scales": floats(N, K // 32)}
    if has_zero_points:
        constants["zeros"] = integers(0, 256, N, -(-K // 32 * bits // 8))
    indices = np.array([[0, N - 1, 17], [-1, N, -N - 1]])
    model, inputs = lookup_model(indices, constants, bits=bits, block_size=32)
    check(model, inputs)
    assert held_bytes(model) < FLOAT_BYTES * (bits + 2) / 32


@pytest.mark.parametrize("code", ["INT4", "UINT4"])
@pytest.mark.parametrize(("gather_axis", "quantize_axis"), [(0, 1), (0, 0), (1, 0), (-1, -1)])
@pytest.mark.parametrize("has_zero_points", [False, True])
def test_gather_block_quantized_from_4_bit_types(code, gather_axis, quantize_axis, has_zero_points):
    dtype = helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, code))
    low, blocks = -8 if code == "INT4" else 0, [N, K]
    blocks[quantize_axis] = -(-blocks[quantize_axis] // 16)
    constants = {"table": integers(low, low + 16, N, K, dtype=dtype), "scales": floats(*blocks)}
    if has_zero_points:
        constants["zeros"] = integers(low, low + 16, *blocks, dtype=dtype)
    axes = {"gather_axis": gather_axis, "quantize_axis": quantize_axis}
    model, inputs = lookup_model(np.array([3, -2], np.int32), constants, block_size=16, **axes)
    for backend in BACKENDS:
        assert_same(load(model, backend).run(inputs), onnx_runtime(model, inputs))


def test_a_tied_embedding_is_held_once(tmp_path):
    shared = {"domain": "com.microsoft", "block_size": 32}
    nodes = [
        helper.make_node("Reshape", ["levels", "shape"], ["table"]),
        helper.make_node("GatherBlockQuantized", ["table", "x", "scales"], ["rows"], **shared),
        helper.make_node("MatMulNBits", ["rows", "levels", "scales"], ["y"], K=K, N=N, **shared),
    ]
    constants = {
        "levels": integers(0, 256, N, K // 32, 16),
        "scales": floats(N, K // 32) / 32,
        "shape": np.array([N, K // 2]),
    }
    inputs = {"x": np.array([[5, 0, 199]])}
    model = make_model(nodes, inputs, ["y"], constants)
    check(model, inputs)
    assert held_bytes(model) < 1.1 * (constants["levels"].nbytes + constants["scales"].nbytes)

    session = load(model)
    session.save(tmp_path / "tied.ulna")
    np.testing.assert_array_equal(
        load(tmp_path / "tied.ulna").run(inputs)["y"], session.run(inputs)["y"]
    )


def dequantizing_model(product, block, code):
    dtype = helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, code))
    low = 0 if code.startswith("U") else -8
    shape, along = ((K, N), 0) if product == "MatMul" else ((N, K), 1)
    blocks = [K // 32 if size == K else N for size in shape] if block else [N]
    attributes = {"axis": along, "block_size": block} if block else {"axis": 1 - along}
    nodes = [
        helper.make_node("DequantizeLinear", ["w", "s", "z"], ["r"], **attributes),
        helper.make_node(product, ["x", "r"], ["y"], **({"transB": 1} if along else {})),
    ]
    inputs = {"x": floats(5, K)}
    model = make_model(nodes, inputs, ["y"], {"s": floats(*blocks) / 64})
    for name, size in (("w", shape), ("z", blocks)):
        values = integers(low, low + 16, *size, dtype=dtype)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    return model, inputs


@pytest.mark.parametrize("code", ["INT4", "UINT4", "INT8", "UINT8"])
@pytest.mark.parametrize("block", [0, 32])
@pytest.mark.parametrize("product", ["MatMul", "Gemm"])
def test_dequantized_weights_stay_as_they_are_stored(product, block, code):
    model, inputs = dequantizing_model(product, block, code)
    assert_same(load(model).run(inputs), onnx_runtime(model, inputs))
    assert held_bytes(model) < FLOAT_BYTES * (int(code[-1]) + 2) / 32


def test_float16_weights_that_are_cast_stay_halves():
    nodes = [
        helper.make_node("Cast", ["w"], ["r"], to=onnx.TensorProto.FLOAT),
        helper.make_node("MatMul", ["x", "r"], ["y"]),
    ]
    inputs = {"x": floats(5, K)}
    model = make_model(nodes, inputs, ["y"], {"w": floats(K, N).astype(np.float16) / 16})
    check(model, inputs)
    assert held_bytes(model) < 0.55 * FLOAT_BYTES


@pytest.mark.parametrize("narrow", ["FLOAT16", "BFLOAT16"])
@pytest.mark.parametrize("all_fit", [True, False])
def test_floats_that_fit_16_bits_are_held_so(narrow, all_fit, tmp_path):
    dtype = helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, narrow))
    weights = (floats(K, N) / 16).astype(dtype).astype(np.float32)
    weights[-1, -1] += 0 if all_fit else 1e-7
    model, inputs = node_model("MatMul", np.eye(K, dtype=np.float32), weights)
    load(model).save(tmp_path / "saved.ulna")
    for session in (load(model), load(tmp_path / "saved.ulna")):
        np.testing.assert_array_equal(session.run(inputs)["y0"], weights)
        assert (session.memory().weight_bytes < 0.55 * FLOAT_BYTES) == all_fit


def hybrid_weights(model, rows, depth, scales=1):
    steps = np.random.default_rng(rows).uniform(2e-4, 4e-4, scales)
    levels = np.random.default_rng(len(model.model.buffers)).integers(-127, 128, (rows, depth))
    return model.constant(levels.astype(np.int8), quantization=quantization(steps))


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize("scales", [1, N])
def test_a_hybrid_fully_connected_layer(scales, rows):
    model, x = Model(), floats(rows, K)
    operands = [model.input(shape=x.shape), hybrid_weights(model, N, K, scales), -1]
    model.returns(model.apply("FULLY_CONNECTED", operands))
    assert_agrees(model, [[x]], tolerance=0.05)  # Most of that is LiteRT's own rounding.
    assert held_bytes(bytes(model)) < 0.3 * FLOAT_BYTES


@pytest.mark.parametrize("batch", [1, 4])
def test_a_hybrid_lstm(batch):
    model, x, units = Model(), floats(batch, 6, 70), 96
    operands = [model.input(shape=x.shape)]
    operands += [hybrid_weights(model, units, depth) for depth in (70, units) for _ in range(4)]
    operands += (
        [-1] * 3 + [model.constant(floats(units, seed=gate)) for gate in range(4)] + [-1] * 2
    )
    operands += [model.tensor(shape=(batch, units), isVariable=True) for _ in range(2)] + [-1] * 4
    settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=4)
    model.returns(model.apply("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, settings))
    assert_agrees(model, [[x], [-x]], tolerance=0.005)
    assert held_bytes(bytes(model)) < 1.3 * 4 * units * (70 + units)

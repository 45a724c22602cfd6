"""Models as ONNX Runtime's optimiser saves them, and the defaults that it writes into each node.

`onnx_case.check` and the tests of real models and random networks run their models through it too.
The graphs here are those that it fuses into operators of its own.
"""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper, parser
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

from onnx_case import (
    BACKENDS,
    BASIC,
    EXTENDED,
    assert_same,
    floats,
    ints,
    load,
    make_model,
    node_model,
    onnx_runtime,
    optimized,
    refusal,
)

f32 = np.float32


def graph(nodes, inputs, constants, opset=21):
    """A model from lines in ONNX's text form, whose output is y."""
    parsed = parser.parse_graph(f"g () => () {{ {nodes} }}")
    return make_model(parsed.node, inputs, ["y"], constants, opset)


def check_fusion(fused, model, inputs, steps=0):
    """The optimiser must write the operator `fused`, or the test would show nothing."""
    expected = onnx_runtime(model, inputs)
    for level in (BASIC, EXTENDED):
        saved = optimized(model, level)
        for backend in BACKENDS:
            assert_same(load(saved, backend).run(inputs), expected, steps)
    assert fused is None or fused in {node.op_type for node in saved.graph.node}


@pytest.mark.parametrize(
    "activation",
    [
        *("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "Elu", "Selu", "LeakyRelu"),
        *("HardSigmoid", "ThresholdedRelu", "Elu<alpha = 0.4>", "LeakyRelu<alpha = 0.3>"),
        *("Selu<alpha = 1.2, gamma = 0.7>", "HardSigmoid<alpha = 0.3, beta = 0.4>"),
        "ThresholdedRelu<alpha = 0.5>",
    ],
)
def test_gemm_with_an_activation(activation):
    inputs, constants = {"x": floats(3, 4)}, {"w": floats(4, 5), "b": floats(5)}
    model = graph(f"t = Gemm(x, w, b) y = {activation}(t)", inputs, constants)
    check_fusion("FusedGemm", model, inputs)


@pytest.mark.parametrize(
    "activation",
    [
        *("Relu(t)", "Sigmoid(t)", "Tanh(t)", "LeakyRelu(t)", "HardSigmoid(t)"),
        *("Clip(t, low)", 'Clip(t, "", high)', "Clip(t, low, high)"),
    ],
)
def test_convolution_with_an_activation(activation):
    inputs = {"x": floats(1, 2, 5, 5)}
    constants = {"w": floats(3, 2, 2, 2), "low": f32(-0.5), "high": f32(1)}
    model = graph(f"t = Conv<pads = [1, 0, 0, 1]>(x, w) y = {activation}", inputs, constants)
    check_fusion("FusedConv", model, inputs)


NUMBERS = {"half": 0.5, "one": 1, "two": 2, "three": 3, "root_two": 2**0.5, "epsilon": 1e-5}
NUMBERS |= {"cubic": 0.044715, "root_two_by_pi": (2 / np.pi) ** 0.5, "slope": 1.702}
GELU = "q = Div(t, root_two) e = Erf(q) s = Add(e, one) p = Mul(t, s) y = Mul(p, half)"
NORMALIZED = """m = ReduceMean<axes = [-1]>(t) d = Sub(t, m) q = Pow(d, two)
    v = ReduceMean<axes = [-1]>(q) e = Add(v, epsilon) s = Sqrt(e) n = Div(d, s)
    p = Mul(n, gain) y = Add(p, bias)"""
FLOAT_FUSIONS = {
    "Gelu": f"t = Neg(x) {GELU}",
    "BiasGelu": f"t = Add(x, bias) {GELU}",
    "FastGelu": """n = Neg(x) c = Pow(n, three) k = Mul(c, cubic) s = Add(n, k)
        a = Mul(s, root_two_by_pi) t = Tanh(a) u = Add(t, one) h = Mul(n, half) g = Mul(h, u)
        y = Neg(g)""",
    "QuickGelu": "a = Mul(x, slope) s = Sigmoid(a) g = Mul(x, s) y = Mul(g, other)",
    "LayerNormalization": f"t = Neg(x) {NORMALIZED}",
    "SkipLayerNormalization": f"t = Add(x, other) {NORMALIZED}",
    "SimplifiedLayerNormalization": """q = Pow(x, two) v = ReduceMean<axes = [-1]>(q)
        e = Add(v, epsilon) s = Sqrt(e) n = Div(x, s) y = Mul(n, gain)""",
    "FusedMatMul": "t = Transpose<perm = [0, 2, 1]>(other) p = MatMul(x, t) y = Div(p, three)",
}


@pytest.mark.parametrize("opset", [12, 17])
@pytest.mark.parametrize("fused", FLOAT_FUSIONS)
def test_the_parts_of_a_transformer(fused, opset):
    inputs = {"x": floats(2, 3, 8), "other": floats(2, 3, 8, seed=1)}
    constants = {name: f32(number) for name, number in NUMBERS.items()}
    constants |= {"gain": floats(8), "bias": floats(8, seed=1)}
    check_fusion(fused, graph(FLOAT_FUSIONS[fused], inputs, constants, opset), inputs)


def test_a_layer_of_bert():
    nodes = """
        words = Gather(word_table, tokens) segments = Gather(segment_table, kinds)
        places = Gather(place_table, positions) some = Add(words, places) all = Add(some, segments)
        x = LayerNormalization(all, gain, bias)
        m1 = Unsqueeze<axes = [1]>(mask) m2 = Unsqueeze<axes = [2]>(m1) m3 = Cast<to = 1>(m2)
        m4 = Sub(one, m3) penalty = Mul(m4, low)"""
    for part, order in {"q": "1, 3", "k": "3, 1", "v": "1, 3"}.items():
        nodes += f"""
            {part}1 = MatMul(x, {part}w) {part}2 = Add({part}1, {part}b)
            {part}3 = Reshape({part}2, heads) {part} = Transpose<perm = [0, 2, {order}]>({part}3)"""
    nodes += """
        s1 = MatMul(q, k) s2 = Div(s1, two) s3 = Add(s2, penalty) s = Softmax<axis = 3>(s3)
        a1 = MatMul(s, v) a2 = Transpose<perm = [0, 2, 1, 3]>(a1) a = Reshape(a2, joined)
        o1 = MatMul(a, ow) o = Add(o1, ob) sum = Add(o, x)
        y = LayerNormalization(sum, gain, bias)"""
    inputs = {"tokens": ints([1, 4, 2]), "kinds": ints([0, 0, 1]), "mask": ints([1, 1, 0])}
    constants = {"word_table": floats(5, 8), "segment_table": floats(2, 8)}
    constants |= {"place_table": floats(3, 8), "positions": ints([0, 1, 2])}
    constants |= {"gain": floats(8), "bias": floats(8, seed=1)}
    constants |= {"one": f32(1), "two": f32(2), "low": f32(-10000)}
    constants |= {"heads": ints(0, 0, 2, 4), "joined": ints(0, 0, 8)}
    for seed, part in enumerate("qkvo", 2):
        constants |= {f"{part}w": floats(8, 8, seed=seed) / 3, f"{part}b": floats(8, seed=seed)}
    model = graph(nodes, inputs, constants, 12)
    # With a fixed batch, the products become Gemms before attention is looked for.
    for value in model.graph.input:
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    check_fusion("Attention", model, inputs)


def levels(*shape):
    """Of 7 bits, with which none of ONNX Runtime's kernels saturates."""
    return np.random.default_rng(shape).integers(-63, 64, shape, np.int8)


@pytest.mark.parametrize(
    ("fused", "product"),
    [
        ("DynamicQuantizeMatMul", "y = Add(r, bias)"),
        ("MatMulIntegerToFloat", "u = Cast<to = 1>(q) v = ReduceMax(u) y = Div(r, v)"),
    ],
)
def test_dynamically_quantised_products(fused, product):
    nodes = f"""q, s, z = DynamicQuantizeLinear(x) p = MatMulInteger(q, w, z, wz)
        f = Cast<to = 1>(p) scale = Mul(s, ws) r = Mul(f, scale) {product}"""
    inputs = {"x": floats(2, 3, 8)}
    constants = {"w": levels(8, 5), "wz": np.int8(0), "ws": f32(0.01), "bias": floats(5)}
    check_fusion(fused, graph(nodes, inputs, constants), inputs)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(
    ("fused", "layer"),
    [
        ("QLinearAdd", "t = Add(a, b)"),
        ("QLinearMul", "t = Mul(a, b)"),
        ("QLinearConcat", "t = Concat<axis = 1>(a, b)"),
        ("QLinearWhere", "t = Where(which, a, b)"),
        ("QLinearSigmoid", "t = Sigmoid(a)"),
        ("QLinearLeakyRelu", "t = LeakyRelu(a)"),
        ("QLinearSoftmax", "t = Softmax(a)"),
        ("QLinearAveragePool", "t = AveragePool<kernel_shape = [2, 2]>(a)"),
        ("QLinearGlobalAveragePool", "t = GlobalAveragePool(a)"),
        ("QLinearConv", "w = DequantizeLinear(filters, ws, wz) t = Conv(a, w)"),
        ("QLinearMatMul", "w = DequantizeLinear(matrix, ws, wz) t = MatMul(a, w)"),
        ("QGemm", "w = DequantizeLinear(matrix, ws, wz) t = Gemm(a, w)"),
    ],
)
def test_layers_between_dequantize_and_quantize(fused, layer, dtype):
    zero = dtype(120 if dtype == np.uint8 else -8)
    shape = (3, 4) if fused == "QGemm" else (1, 2, 3, 4)
    inputs = {"x": (floats(*shape) * 20 + zero).astype(dtype), "which": floats(*shape, seed=2) > 0}
    inputs["other"] = np.flip(inputs["x"]).copy()
    constants = {"s": f32(0.03), "z": zero, "ws": f32(0.01), "wz": np.int8(0)}
    constants |= {"filters": levels(3, 2, 2, 2), "matrix": levels(4, 5), "ys": f32(0.02)}
    if fused == "QLinearSoftmax":
        constants |= {"ys": f32(1 / 256), "z": dtype(np.iinfo(dtype).min)}
    nodes = f"""a = DequantizeLinear(x, s, z) b = DequantizeLinear(other, s, z) {layer}
        y = QuantizeLinear(t, ys, z)"""
    # On x86, the optimiser leaves a product of two signed operands as it is.
    is_left = dtype == np.int8 and fused in ("QLinearConv", "QLinearMatMul")
    check_fusion(None if is_left else fused, graph(nodes, inputs, constants), inputs, steps=1)


@pytest.mark.parametrize("code", ["INT4", "UINT4", "INT8", "UINT8"])
@pytest.mark.parametrize("zero_points", ["", ", z"])
@pytest.mark.parametrize("depth", [64, 41])
def test_a_product_with_weights_in_blocks(code, zero_points, depth):
    inputs, blocks = {"x": floats(2, depth)}, -(-depth // 16)
    nodes = f"r = DequantizeLinear<axis = 0, block_size = 16>(w, s{zero_points}) y = MatMul(x, r)"
    model = graph(nodes, inputs, {"s": floats(blocks, 7) / 8})
    dtype = helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, code))
    for name, rows in (("w", depth), ("z", blocks)):
        values = levels(rows, 7) % 16 - (0 if code.startswith("U") else 8)
        model.graph.initializer.append(numpy_helper.from_array(values.astype(dtype), name))
    saved = optimized(model)
    assert [node.op_type for node in saved.graph.node] == ["MatMulNBits"]
    real = graph(nodes.replace("MatMul(x, r)", "Identity(r)"), {}, {})
    real.graph.initializer.extend(model.graph.initializer)
    # The optimiser permits 8-bit arithmetic here, so ONNX Runtime gives only the weights.
    assert_same(load(saved).run(inputs), [inputs["x"] @ onnx_runtime(real, {})[0]])


def schema_defaults():
    """(domain, operator, opset, attributes) of ONNX's schemas and ONNX Runtime's."""
    for schema in onnx.defs.get_all_schemas_with_history():
        defaults = {name: item.default_value for name, item in schema.attributes.items()}
        yield schema.domain, schema.name, schema.since_version, defaults
    for schema in get_all_operator_schema():
        defaults = {
            name: onnx.AttributeProto.FromString(item._default_value)
            for name, item in schema.attributes.items()
        }
        yield schema.domain, schema.name, schema.since_version, defaults


def test_no_default_of_any_schema_is_a_reason_to_refuse():
    """The nodes lack operands, so most are refused, but none may be for an attribute."""
    page = (Path(__file__).parents[2] / "docs/operators.md").read_text()
    supported = set(re.findall(r"^\| `([\w.]+)`", page.partition("## ONNX")[2], re.MULTILINE))
    supported = {name for name in supported if not name.startswith("ulna.")}
    checked, faults = set(), {}
    for domain, op, opset, defaults in schema_defaults():
        name = f"{domain}.{op}".lstrip(".")
        if name in supported and (domain or opset <= onnx.defs.onnx_opset_version()):
            node = helper.make_node(op, ["x"], ["y"], domain=domain)
            node.attribute.extend(value for value in defaults.values() if value.type)
            message = refusal(make_model([node], {"x": floats(1)}, ["y"], opset=opset))
            # An old form that means something else is refused whatever its attributes are.
            if "its form in opset" not in message and re.search("attribute.*supported", message):
                faults[name, opset] = message
            checked.add(name)
    assert faults == {}
    assert checked == supported


@pytest.mark.parametrize(
    ("op", "attributes", "reason"),
    [
        ("com.microsoft.Attention", {"do_rotary": 1}, "do_rotary = '1'"),
        ("com.microsoft.Attention", {"do_rotary": 0.5}, "do_rotary = '0.5'"),
        ("com.microsoft.RotaryEmbedding", {"scale": 2.0}, "scale = '2'"),
        ("com.microsoft.GroupQueryAttention", {"k_quant_type": "PER_TENSOR"}, "k_quant_type"),
        ("Add", {"broadcast": 1, "axis": 0, "opset": 6}, "'axis' is not supported"),
    ],
)
def test_what_is_neither_honoured_nor_a_default_is_refused(op, attributes, reason):
    assert reason in refusal(node_model(op, floats(1, 1, 4), **attributes)[0])

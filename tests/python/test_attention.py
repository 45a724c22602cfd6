"""Attention's masks and sums, written out and as one operator, on every backend."""

import numpy as np
import pytest
from onnx import helper

from onnx_case import assert_same, check_node, floats, load, make_model, node_model, onnx_runtime

LOWEST = np.finfo(np.float32).min


@pytest.fixture(params=["cpu", "reference", "opencl"])
def run(request):
    """Runs a model wholly on one backend."""

    def run(model, inputs):
        return load(model, request.param, fallback=False, cache_dir="").run(inputs)

    return run


def written_out(inputs, fill, guarded):
    """softmax(where(mask, q @ k, fill) + bias) @ v, perhaps with PyTorch's guard against NaN."""
    nodes = [
        helper.make_node("MatMul", ["q", "k"], ["products"]),
        helper.make_node("Where", ["mask", "products", "fill"], ["kept"]),
        helper.make_node("Add", ["kept", "bias"], ["scores"]),
        helper.make_node("Softmax", ["scores"], ["weights"]),
        helper.make_node("IsNaN", ["weights"], ["undefined"]),
        helper.make_node("Where", ["undefined", "zero", "weights"], ["guarded"]),
        helper.make_node("MatMul", ["guarded" if guarded else "weights", "v"], ["y"]),
    ]
    return make_model(nodes, inputs, ["y"], {"fill": np.float32(fill), "zero": np.float32(0)})


@pytest.mark.parametrize("guarded", [False, True])
@pytest.mark.parametrize("fill", [-np.inf, LOWEST, -1e9])
def test_a_selecting_mask_gives_what_the_model_says(run, fill, guarded):
    q, k, v, bias = floats(2, 6, 4), floats(2, 4, 21), floats(2, 21, 4, seed=1), floats(21)
    k[:, 0, [2, 7, 20]] = np.nan, np.inf, 1e37
    q[:, :, 0] = 1
    v[1, 3, 1] = np.nan
    mask = np.ones((6, 21), bool)
    mask[:, [2, 7, 20]] = False
    mask[0] = False
    mask[1, 2] = mask[2, 7] = mask[3, 20] = True
    inputs = {"q": q, "k": k, "v": v, "mask": mask, "bias": bias}

    with np.errstate(invalid="ignore", over="ignore"):
        scores = np.where(mask, q @ k, np.float32(fill)) + bias
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        weights /= weights.sum(-1, keepdims=True)
        expected = (np.nan_to_num(weights) if guarded else weights) @ v
    assert np.isfinite(expected[0, 3:]).all()
    assert_same(run(written_out(inputs, fill, guarded), inputs), [expected])


def test_onnx_attention_ignores_what_hidden_keys_hold(run):
    q, k, v = floats(3, 2, 2, 6, 4)
    mask = np.ones((6, 6), bool)
    mask[0] = mask[:, 1] = False

    def model(k):
        return node_model("Attention", q, k, v, mask, None, None, np.array([6, 5]), opset=24)

    expected = onnx_runtime(*model(k))
    k[:, :, 1], k[1, :, 5] = np.nan, np.inf
    assert_same(run(*model(k)), expected)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Attention", {"is_causal": 1, "q_num_heads": 2, "kv_num_heads": 2}),
        ("Attention", {"is_causal": 1, "q_num_heads": 2, "kv_num_heads": 2, "softcap": 2.0}),
        ("com.microsoft.MultiHeadAttention", {"unidirectional": 1, "num_heads": 2}),
        ("com.microsoft.GroupQueryAttention", {"num_heads": 2, "kv_num_heads": 2}),
    ],
)
def test_a_later_key_does_not_reach_an_earlier_query(op, attributes):
    q, k, v = floats(3, 1, 4, 16)
    rest = [None, None, np.int32([3]), np.int32(4)] if "Group" in op else []
    options = {"opset": 23, "outputs": 3 if rest else 1, **attributes}
    expected = onnx_runtime(*node_model(op, q, k, v, *rest, **options))[0]
    k[0, 3], expected[0, 3] = np.nan, np.nan
    model, inputs = node_model(op, q, k, v, *rest, **options)
    for backend in ["cpu", "reference"]:
        assert_same({"y": load(model, backend).run(inputs)["y0"]}, [expected])


LENGTHS = [(1, 5), (2, 5), (3, 3), (4, 2), (2, 1)]


@pytest.mark.parametrize(("queries", "keys"), LENGTHS)
@pytest.mark.parametrize("past", [0, 3])
def test_multi_head_attention_aligns_its_causal_mask(queries, keys, past):
    cache = list(floats(2, 2, 2, past, 4)) if past else []
    padding = np.ones((2, past + keys), np.int32)
    padding[1, 0] = 0
    for mask, attributes in [(None, {}), (padding, {"mask_filter_value": float(LOWEST)})]:
        operands = floats(2, queries, 8), *floats(2, 2, keys, 8), None, mask, None, *cache
        attributes |= {"num_heads": 2, "unidirectional": 1, "outputs": 3 if past else 1}
        check_node("com.microsoft.MultiHeadAttention", *operands, **attributes)


@pytest.mark.parametrize(("queries", "keys"), LENGTHS)
def test_onnx_attention_aligns_its_causal_mask(queries, keys):
    qkv = floats(2, 2, queries, 4), *floats(2, 2, 2, keys, 4)
    check_node("Attention", *qkv, is_causal=1, opset=23)
    check_node("Attention", *qkv, floats(queries, keys), is_causal=1, opset=23)
    lengths = np.array([keys, max(keys - 2, 1)])
    check_node("Attention", *qkv, None, None, None, lengths, is_causal=1, opset=24)


@pytest.mark.parametrize("attributes", [{}, {"causal": 0}])
def test_group_query_attention_ignores_the_padding_of_a_prompt(attributes):
    q, k, v = floats(3, 2, 5, 16)
    k[1, 3:] = v[1, 3:] = np.nan
    operands = q, k, v, None, None, np.int32([4, 2]), np.int32(5)
    heads = {"num_heads": 2, "kv_num_heads": 2, "outputs": 3}
    check_node("com.microsoft.GroupQueryAttention", *operands, **heads, **attributes)


def test_group_query_attention_takes_its_defaults_written_out():
    defaults = {"causal": 1, "k_quant_type": "NONE", "v_quant_type": "NONE", "qk_output": 0}
    defaults |= {"qk_norm_epsilon": 1e-6, "sliding_window_cache": 0, "smooth_softmax": -1}
    defaults |= {"softcap": 0.0, "scale": 0.0, "local_window_size": -1, "do_rotary": 0}
    operands = *floats(3, 1, 3, 16), None, None, np.int32([2]), np.int32(3)
    heads = {"num_heads": 2, "kv_num_heads": 2, "outputs": 3}
    check_node("com.microsoft.GroupQueryAttention", *operands, **heads, **defaults)


@pytest.mark.parametrize("rise", [0, 3], ids=["level", "rising"])
def test_sums_over_many_keys_stay_exact(run, rise):
    """Like terms round the same way every time, and rising scores keep moving the maximum."""
    keys = 1_000_003
    k = np.linspace(0, rise, keys, dtype=np.float32)
    k[0] = 0.4
    v = np.float32(0.7) + k / 8
    inputs = {"q": np.ones((1, 1, 2, 1), np.float32)}
    inputs |= {"k": k.reshape(1, 1, -1, 1), "v": v.reshape(1, 1, -1, 1)}
    model = make_model(
        [helper.make_node("Attention", list(inputs), ["y"])], inputs, ["y"], opset=23
    )
    expected = np.average(v, weights=np.exp(k.astype(np.float64)))
    np.testing.assert_allclose(run(model, inputs)["y"], expected, rtol=5e-5)

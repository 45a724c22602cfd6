"""The operators that ONNX Runtime's optimisers write, against ONNX Runtime."""

import numpy as np
import pytest

from onnx_case import check_node, floats, ints

ANGLES = floats(16, 8)
ROTATIONS = np.cos(ANGLES), np.sin(ANGLES)


def int32(*values):
    return np.array(values, np.int32)


def test_activations():
    x = floats(2, 3, 8)
    check_node("com.microsoft.Gelu", x)
    check_node("com.microsoft.BiasGelu", x, floats(8))
    check_node("com.microsoft.FastGelu", x, floats(8))
    check_node("com.microsoft.QuickGelu", x)
    check_node("com.microsoft.QuickGelu", x, alpha=1.0)


def test_normalizations():
    x, skip = floats(2, 3, 8), floats(2, 3, 8, seed=1)
    check_node("com.microsoft.SkipLayerNormalization", x, skip, *floats(3, 8))
    check_node("com.microsoft.SkipSimplifiedLayerNormalization", x, skip, *floats(2, 8))
    check_node("SimplifiedLayerNormalization", x, floats(8), epsilon=0.1)
    tokens = int32([1, 4, 2], [0, 3, 3])
    tables = floats(5, 8), floats(6, 8), floats(2, 8), *floats(2, 8, seed=1)
    mask = int32([1, 1, 0], [1, 0, 0])
    check_node(
        "com.microsoft.EmbedLayerNormalization", tokens, tokens % 2, *tables, mask, outputs=3
    )


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        ("Relu", []),
        ("Sigmoid", []),
        ("Tanh", []),
        ("LeakyRelu", [0.3]),
        ("HardSigmoid", [0.3, 0.4]),
    ],
)
def test_products_with_an_activation(activation, parameters):
    listed = {"activation_params": parameters} if parameters else {}
    operands = floats(1, 2, 5, 5), floats(3, 2, 2, 2), floats(3), floats(1, 3, 4, 4)
    check_node("com.microsoft.FusedConv", *operands, activation=activation, **listed)
    named = dict(zip(["activation_alpha", "activation_beta"], parameters, strict=False))
    operands = floats(3, 4), floats(5, 4), floats(5)
    check_node(
        "com.microsoft.FusedGemm", *operands, transB=1, beta=0.5, activation=activation, **named
    )


@pytest.mark.parametrize("flags", range(16))
def test_fused_matmul(flags):
    names = ["transA", "transB", "transBatchA", "transBatchB"]
    attributes = {name: flags >> bit & 1 for bit, name in enumerate(names)}
    a, b = floats(3, 3, 3, 3), floats(3, 3, 3, 3, seed=1)
    check_node("com.microsoft.FusedMatMul", a, b, alpha=0.3, **attributes)
    if flags < 4:
        check_node("com.microsoft.TransposeMatMul", a, b, transA=flags & 1, transB=flags >> 1)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("positions", [ints(4), ints([0, 1, 2], [7, 3, 9])])
def test_rotary_embedding(positions, interleaved):
    op, operands = "com.microsoft.RotaryEmbedding", (positions, *ROTATIONS)
    check_node(op, floats(2, 3, 32), *operands, interleaved=interleaved)
    partial = {"rotary_embedding_dim": 16, "num_heads": 2, "interleaved": interleaved}
    check_node(op, floats(2, 2, 3, 24), *operands, **partial)


@pytest.mark.parametrize("unidirectional", [0, 1])
def test_attention(unidirectional):
    x, mask, bias = floats(2, 4, 8), int32([1, 1, 1, 1], [1, 1, 0, 0]), floats(1, 2, 4, 4)
    attributes = {"num_heads": 2, "unidirectional": unidirectional}
    operands = floats(8, 20) / 3, floats(20), mask, None, bias
    check_node("com.microsoft.Attention", x, *operands, qkv_hidden_sizes=[8, 8, 4], **attributes)

    op, kv = "com.microsoft.MultiHeadAttention", floats(2, 2, 4, 8)
    check_node(op, x, *kv, floats(24), mask, bias, **attributes)
    check_node(op, x, *kv, None, None, None, *floats(2, 2, 2, 3, 4), outputs=3, **attributes)
    check_node(op, x, *floats(2, 2, 2, 5, 4), num_heads=2)


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("past", [0, 2])
def test_attention_masked_by_ends_and_starts(unidirectional, past):
    ends, starts = [4 + past, 3, 4], [1, 0, 2]
    cache = floats(2, 3, 2, past, 4) if past else None
    operands = floats(3, 4, 8), floats(8, 24) / 3, floats(24), int32(*ends, *starts), cache
    attributes = {"num_heads": 2, "unidirectional": unidirectional, "mask_filter_value": -50.0}
    check_node("com.microsoft.Attention", *operands, outputs=2, **attributes)


@pytest.mark.parametrize("length", [1, 7])
@pytest.mark.parametrize("dilation", [1, 3])
@pytest.mark.parametrize("channels", [None, (6,), (2, 3)], ids=["first", "last", "on-two-axes"])
def test_causal_conv_with_state(length, dilation, channels):
    def sequence(steps):
        return floats(2, steps, *channels) if channels else floats(2, 6, steps)

    op, x, weights = "com.microsoft.CausalConvWithState", sequence(length), floats(6, 1, 4)
    attributes = {"dilation": dilation, "channels_last": int(bool(channels)), "outputs": 2}
    check_node(op, x, weights, **attributes)
    check_node(op, x, weights, floats(6), sequence(3 * dilation), activation="silu", **attributes)


@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
@pytest.mark.parametrize("heads", [(2, 2, 2), (4, 2, 2), (2, 2, 4), (4, 1, 2), (2, 3, 6)], ids=str)
def test_linear_attention(rule, heads):
    queries, keys, values = heads
    qkv = floats(2, 5, queries * 4), floats(2, 5, keys * 4, seed=1) / 3, floats(2, 5, values * 3)
    attributes = {"q_num_heads": queries, "kv_num_heads": values, "update_rule": rule}
    for past, decays, rates in [(None, values, 1), (floats(2, values, 4, 3), values * 4, values)]:
        decay = -abs(floats(2, 5, decays)) if "gated" in rule else None
        beta = abs(floats(2, 5, rates)) / 2 if "delta" in rule else None
        check_node(
            "com.microsoft.LinearAttention", *qkv, past, decay, beta, outputs=2, **attributes
        )


@pytest.mark.parametrize(
    ("fresh", "cache", "lengths"),
    [(5, 0, [5, 5]), (1, 6, [7, 7]), (1, 6, [7, 4]), (3, 4, [7]), (1, 12, [5])],
    ids=["prompt", "step", "ragged", "continued", "fixed-size"],
)
@pytest.mark.parametrize(
    "attributes",
    [{}, {"do_rotary": 1}, {"do_rotary": 1, "rotary_interleaved": 1}, {"local_window_size": 3}],
)
@pytest.mark.parametrize("packed", [False, True])
def test_group_query_attention(fresh, cache, lengths, attributes, packed):
    batch = len(lengths)
    qkv = floats(batch, fresh, 128)
    operands = [qkv, None, None] if packed else [part.copy() for part in np.split(qkv, [64, 96], 2)]
    operands += [*floats(2, batch, 2, cache, 16), int32(*lengths) - 1, np.int32(max(lengths))]
    operands += ROTATIONS if "do_rotary" in attributes else []
    heads = {"num_heads": 4, "kv_num_heads": 2}
    check_node("com.microsoft.GroupQueryAttention", *operands, outputs=3, **heads, **attributes)

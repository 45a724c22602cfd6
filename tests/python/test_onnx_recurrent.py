"""Recurrent layers at lengths and in forms that the tests of single operators leave out."""

import numpy as np
import pytest

from onnx_case import (
    GATES,
    check_node,
    floats,
    load,
    node_model,
    onnx_reference,
    onnx_runtime,
    relative_error,
)


def layer(op, steps, dtype=np.float32):
    width = GATES[op] * 5
    operands = [floats(steps, 1, 3), floats(2, width, 3) / 2, floats(2, width, 5) / 4]
    operands = [operand.astype(dtype) for operand in operands]
    return node_model(op, *operands, direction="bidirectional", hidden_size=5, outputs=2)


@pytest.mark.parametrize("op", GATES)
def test_a_long_sequence_has_the_plan_of_a_short_one(op):
    model, inputs = layer(op, 70_000)
    session = load(model)
    assert len(session.placement()) == len(load(layer(op, 3)[0]).placement())
    assert {item.backend for item in session.placement()} == {"cpu"}
    results = session.run(inputs).values()
    for actual, expected in zip(results, onnx_runtime(model, inputs), strict=True):
        assert relative_error(actual, expected) < 1e-5


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 2e-3), (np.float64, 1e-6)])
def test_other_float_types(op, dtype, tolerance):
    model, inputs = layer(op, 4, dtype)
    actual = load(model, "reference" if dtype == np.float64 else "cpu").run(inputs)["y0"]
    assert actual.dtype == dtype
    assert relative_error(actual, onnx_runtime(*layer(op, 4))[0].astype(dtype)) < tolerance


def test_no_steps_leave_the_state_as_it_was():
    state = floats(1, 2, 5)
    operands = [floats(0, 2, 3), floats(1, 15, 3), floats(1, 15, 5), None, None, state]
    model, inputs = node_model("GRU", *operands, hidden_size=5, outputs=2)
    outputs, last = load(model).run(inputs).values()
    assert outputs.shape == (0, 1, 2, 5)
    np.testing.assert_array_equal(last, state)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("Affine", {"activation_alpha": [0.5], "activation_beta": [0.1]}),
        ("Elu", {"activation_alpha": [0.7]}),
        ("Softplus", {}),
        ("ThresholdedRelu", {"activation_alpha": [0.3]}),
    ],
)
def test_rare_activations(name, parameters):
    operands = [floats(5, 3, 4), floats(1, 6, 4) / 2, floats(1, 6, 6) / 4]
    check_node("RNN", *operands, hidden_size=6, activations=[name], **parameters)


@pytest.mark.parametrize(
    ("rule", "decays", "rates"),
    [("linear", 0, 0), ("gated", 2, 0), ("delta", 0, 1), ("gated_delta", 8, 2)],
)
def test_linear_attention(rule, decays, rates):
    q, k, v = floats(2, 6, 16), floats(2, 6, 8) / 3, floats(2, 6, 10)
    operands = [floats(2, 2, 4, 5), -abs(floats(2, 6, decays)) if decays else None]
    operands.append(abs(floats(2, 6, rates)) / 2 if rates else None)
    attributes = {"q_num_heads": 4, "kv_num_heads": 2, "update_rule": rule, "opset": 27}
    check_node(
        "LinearAttention", q, k, v, *operands, outputs=2, oracle=onnx_reference, **attributes
    )


def test_linear_attention_over_a_long_sequence():
    steps = 70_000
    q, ones = floats(1, steps, 1), np.ones((1, steps, 1), np.float32)
    attributes = {"q_num_heads": 1, "kv_num_heads": 1, "update_rule": "linear", "opset": 27}
    model, inputs = node_model("LinearAttention", q, ones, ones, outputs=2, **attributes)
    y, memory = load(model).run(inputs).values()
    np.testing.assert_allclose(y, q * np.cumsum(ones, axis=1), rtol=1e-6)
    assert memory.item() == steps

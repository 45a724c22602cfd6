"""Runs of small operators that are simplified once, and then reused for other shapes."""

import numpy as np
import pytest

import ulna
from decoders import parsed
from onnx_case import assert_same, floats, load, runtime_session

RMS = """
    squares = Pow(x, two) mean = ReduceMean(squares, last) padded = Add(mean, tiny)
    root = Sqrt(padded) inverse = Reciprocal(root)"""
LAYER_NORM = """
    mean = ReduceMean(x, {0}) centred = Sub(x, mean) squares = Pow(centred, two)
    variance = ReduceMean(squares, {0}) padded = Add(variance, tiny) root = Sqrt(padded)"""
GELU = "a = Div(x, root_two) b = Erf(a) c = Add(b, one) d = Mul(x, c) y = Mul(d, half)"
PHRASES = {
    "gelu": GELU,
    "rms": RMS + " y = Mul(x, inverse)",
    "layer norm": LAYER_NORM.format("last") + " y = Div(centred, root)",
    "over the first axis": LAYER_NORM.format("first") + " y = Div(centred, root)",
    "over the second axis": LAYER_NORM.format("second") + " y = Div(centred, root)",
    "axis dropped": """
        a = ReduceMean<keepdims = 0>(x, second) b = Mul(a, two) c = Mul(b, half)
        d = Mul(c, root_two) y = Add(d, one)""",
    "mean of all": "a = ReduceMean(x) b = Mul(a, two) c = Mul(b, root_two) y = Sub(x, c)",
    "inner result read later": GELU.replace("y =", "e =") + " f = Neg(b) y = Add(e, f)",
}
NUMBERS = {"one": 1, "two": 2, "half": 0.5, "tiny": 1e-5, "root_two": 2**0.5}


def phrase(body):
    constants = {name: np.float32(number) for name, number in NUMBERS.items()}
    constants |= {"last": [-1], "first": [0], "second": [1], "gain": floats(6)}
    constants["ones"] = np.ones(6, np.float32)
    return parsed(f"phrase (float[] x) => (float[] y) {{ {body} }}", **constants)


@pytest.mark.parametrize("first", [(3, 2), (2, 4, 6), (1, 1, 1, 5)])
@pytest.mark.parametrize("name", PHRASES)
def test_it_holds_for_other_ranks_and_widths(name, first):
    model = phrase(PHRASES[name])
    session, oracle = load(model), runtime_session(model)
    for shape in (first, (4, 7), (1, 2), (5, 1), (3, 3, 9), (1, 5, 2), (2, 1, 6), (2, 3, 4, 8)):
        x = {"x": floats(*shape) * 3}
        assert_same(session.run(x), oracle.run(None, x))


@pytest.mark.parametrize("gain", ["gain", "ones"])
def test_a_gain_fixes_the_width(gain):
    model = phrase(RMS + f" normal = Mul(x, inverse) y = Mul(normal, {gain})")
    session, oracle = load(model), runtime_session(model)
    for shape in ((2, 6), (5, 6), (4, 1), (1, 3, 6), (6,)):
        x = {"x": floats(*shape)}
        assert_same(session.run(x), oracle.run(None, x))
    with pytest.raises(ulna.Error, match="broadcast"):
        session.run(floats(2, 5))


def test_on_layer_output_still_sees_each_layer():
    seen = []
    session = load(phrase(GELU), on_layer_output=seen.append)
    for rows in (2, 3):
        session.run(floats(rows, 6))
    assert [output.op for output in seen] == ["Div", "Erf", "Add", "Mul", "Mul"] * 2

"""Each TFLite operator against LiteRT's reference kernels, on small generated models."""

import re
from pathlib import Path

import numpy as np
import pytest

from tflite_case import is_quantised
from tflite_cases import all_cases
from tflite_writer import LiteRT, delegated, run, sessions

TESTS = Path(__file__).resolve().parent
CASES = all_cases()
# The host's struct does not say how long its lists are.
LEFT_TO_LITERT = {"STABLEHLO_PAD"}

each_case = pytest.mark.parametrize(
    ("case", "form"),
    [pytest.param(case, form, id=f"{case.label}-{form}") for case in CASES for form in case.forms],
)


def assert_near(results, expected, case, form):
    for result, wanted, dtype in zip(results, expected, case.outputs, strict=True):
        assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape)
        if form == "hybrid":
            # LiteRT rounds the input to 8 bits, and Ulna does not in so small a layer.
            np.testing.assert_allclose(result, wanted, atol=0.05)
        elif wanted.dtype.kind == "f":
            np.testing.assert_allclose(result, wanted, rtol=1e-5, atol=1e-5)
        elif is_quantised(form) and dtype is None:
            np.testing.assert_allclose(result.astype(int), wanted.astype(int), atol=1, rtol=0)
        else:
            np.testing.assert_array_equal(result, wanted)


@each_case
def test_operator_agrees_with_litert(case, form):
    model, inputs = case.build(form)
    expected = LiteRT(model, case.kernels).run(inputs)
    for session in sessions(model):
        assert_near(run(session, inputs), expected, case, form)


@each_case
def test_operator_agrees_as_a_delegate(case, form):
    model, inputs = case.build(form)
    expected = LiteRT(model, case.kernels).run(inputs)
    hosted = delegated(model, whole=case.op not in LEFT_TO_LITERT)
    assert_near(hosted.run(inputs), expected, case, form)


def test_every_operator_has_a_test():
    """It has a case here, or else a test that needs more than one operator or run names it."""
    rows = r'(?:\{|\.name = |control\()"(\w+)",'
    table = {
        name
        for path in (TESTS.parents[1] / "src/formats/tflite/operators").glob("*.cpp")
        for name in re.findall(rows, path.read_text())
    }
    with_cases = {case.op for case in CASES}
    assert with_cases <= table
    others = "".join(
        (TESTS / f"test_tflite_{topic}.py").read_text()
        for topic in ("behaviour", "control", "mediapipe", "recurrent", "stablehlo")
    )
    assert {name for name in table - with_cases if f'"{name}"' not in others} == set()

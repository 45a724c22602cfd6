"""The tests that come with the `onnx` package, and its operator definitions."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test import loader

import ulna
from onnx_case import BACKENDS, floats, node_model, refusal
from ulna import onnx_backend

# bool, whole-byte integers, and bfloat16, float16, float32 and float64.
SUPPORTED_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16}

# Every test whose inputs and outputs have those types must pass, or else be in this list.
REFUSED = (Path(__file__).parent / "data/refused_onnx_tests.txt").read_text().splitlines()
# Their results depend on the generator, so only their types are compared.
RANDOM = re.compile("test_bernoulli")

# These expect 1.9e-7, a rounding error of the FFT that made them, where the exact result is 0.
INEXACT_INVERSE_DFTS = {"test_dft_inverse", "test_dft_inverse_opset19"}


def has_supported_types(model):
    values = [*model.graph.input, *model.graph.output]
    return all(value.type.tensor_type.elem_type in SUPPORTED_TYPES for value in values)


def read_tensors(folder, role):
    count = len(list(folder.glob(f"{role}_*.pb")))
    return [
        numpy_helper.to_array(onnx.load_tensor(folder / f"{role}_{i}.pb")) for i in range(count)
    ]


def expected_outputs(case, folder):
    if case.name not in INEXACT_INVERSE_DFTS:
        return read_tensors(folder, "output")
    signal = read_tensors(folder, "input")[0].astype(np.float64).view(np.complex128)
    return [np.fft.ifft(signal, axis=1).view(np.float64).astype(np.float32)]


def run_case(case, model, backend):
    prepared = onnx_backend.prepare(model, backends=[backend], threads=1)
    for folder in Path(case.model_dir).glob("test_data_set_*"):
        results = prepared.run(read_tensors(folder, "input"))
        for actual, expected in zip(results, expected_outputs(case, folder), strict=True):
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            if not RANDOM.match(case.name):
                np.testing.assert_allclose(actual, expected, case.rtol, case.atol)


def run_suite(kind, backend):
    """The names of the tests that pass, and the reasons why others are refused or wrong."""
    passed, refused, wrong = [], {}, {}
    for case in loader.load_model_tests(kind=kind):
        model = onnx.load(Path(case.model_dir) / "model.onnx")
        if not has_supported_types(model):
            assert not onnx_backend.is_compatible(model), case.name
        else:
            try:
                run_case(case, model, backend)
                passed.append(case.name)
            except ulna.Error as error:
                refused[case.name] = str(error)
            except AssertionError as error:
                wrong[case.name] = str(error)
    return passed, refused, wrong


@pytest.mark.parametrize(
    ("kind", "backend"),
    [
        *(("node", backend) for backend in BACKENDS),
        *((kind, "cpu") for kind in ("simple", "pytorch-converted", "pytorch-operator")),
    ],
)
def test_all_pass_but_those_listed_as_refused(kind, backend):
    passed, refused, wrong = run_suite(kind, backend)
    print(f"{len(passed)} pass, {len(refused)} are refused, {len(wrong)} are wrong")
    assert passed
    assert wrong == {}
    listed = {line.removeprefix(f"{kind}/") for line in REFUSED if line.startswith(f"{kind}/")}
    assert {name: why for name, why in refused.items() if name not in listed} == {}
    assert listed - set(refused) == set(), "these are no longer refused: take them off the list"


def test_every_attribute_of_every_version_is_known():
    checked = 0
    for opset in range(7, onnx.defs.onnx_opset_version() + 1):
        for op in {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}:
            schema = onnx.defs.get_schema(op, opset) if onnx.defs.has(op, opset) else None
            if schema is None or (opset > 7 and schema.since_version != opset):
                continue
            # Strings are refused, so these are.
            names = set(schema.attributes) - {"pool_strings", "value_string", "value_strings"}
            message = refusal(node_model(op, floats(1), opset=opset, **dict.fromkeys(names, 1))[0])
            assert not re.search(r"attribute '\w+' is not supported|its form in opset", message)
            checked += "operator is not supported" not in message
    assert checked > 450


def test_backend_runs_a_node():
    x = floats(2, 3)
    results = onnx_backend.run_node(helper.make_node("ArgMax", ["x"], ["y"], axis=1), [x])
    np.testing.assert_array_equal(results["y"], x.argmax(1, keepdims=True), strict=True)


def test_backend_takes_inputs_in_each_form():
    model, inputs = node_model("Neg", floats(3))
    for given in (inputs, [inputs["x"]], inputs["x"]):
        np.testing.assert_array_equal(onnx_backend.run_model(model, given)[0], -inputs["x"])
    with pytest.raises(ulna.Error, match="2 arrays"):
        onnx_backend.run_model(model, [inputs["x"]] * 2)
    with pytest.raises(ulna.Error, match="CUDA"):
        onnx_backend.prepare(model, "CUDA")

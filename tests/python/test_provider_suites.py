"""ONNX's own tests and the random networks, through the provider.

The generated operator cases go through it in `onnx_case.check`. ULNA_TEST_PROVIDER=all takes every
case here, and not a sample.
"""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test import loader

from onnx_case import assert_same, onnx_runtime, runtime_session, through_provider
from provider_case import HOST_VERSION, host_options, no_takeover, provider_session
from test_onnx_random import Network, QuantizedNetwork, grown

RUNS_ALL = os.environ.get("ULNA_TEST_PROVIDER") == "all"
SEEDS = range(200 if RUNS_ALL else 20)

READERS = {
    "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
}


def read_values(folder, role, declarations):
    values = {}
    for i, declared in enumerate(declarations):
        message, convert = READERS[declared.type.WhichOneof("value")]
        values[declared.name] = convert(
            message.FromString((folder / f"{role}_{i}.pb").read_bytes())
        )
    return values


def assert_agrees(actual, expected, case):
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_agrees(*pair, case)
    elif expected is None or expected.dtype == object:
        np.testing.assert_array_equal(actual, expected, strict=True)
    else:
        np.testing.assert_allclose(actual, expected, case.rtol, case.atol, strict=True)


def find_fault(case, model, make_session):
    constants = {tensor.name for tensor in model.graph.initializer}
    fed = [value for value in model.graph.input if value.name not in constants]
    try:
        session = make_session(model)
        for folder in Path(case.model_dir).glob("test_data_set_*"):
            expected = read_values(folder, "output", model.graph.output)
            # In ONNX Runtime 1.24, a sequence among the results can point into the inputs.
            inputs = read_values(folder, "input", fed)
            with no_takeover():
                results = session.run(list(expected), inputs)
            assert_agrees(results, list(expected.values()), case)
    except Exception as error:  # ONNX Runtime's errors have no other common base.
        return str(error) or repr(error)
    return None


def as_written(model):
    return model


def with_open_dimensions(model):
    for value in [*model.graph.input, *model.graph.output]:
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            dim.dim_param = f"{value.name}_{axis}"
    return model


def without_ranks(model):
    for value in [*model.graph.input, *model.graph.output]:
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")
    return model


@pytest.mark.parametrize("form", [as_written, with_open_dimensions, without_ranks])
@pytest.mark.parametrize("kind", ["node", "simple", "pytorch-converted", "pytorch-operator"])
def test_no_case_is_lost_that_onnx_runtime_passes_alone(kind, form):
    cases = sorted(loader.load_model_tests(kind=kind), key=lambda case: case.name)
    is_whole = RUNS_ALL or form is as_written or kind != "node"
    passed, lost = 0, {}
    for case in cases[:: 1 if is_whole else 7]:
        model = form(onnx.load(Path(case.model_dir) / "model.onnx"))
        fault = find_fault(case, model, lambda model: provider_session(model, host_options(False)))
        if fault is None:
            passed += 1
        elif find_fault(case, model, runtime_session) is None:
            lost[case.name] = fault
    print(f"{passed} pass with the provider")
    if HOST_VERSION < (1, 24):
        # It does not say that a graph is a body of this operator; see docs/from-onnx-runtime.md.
        lost = {name: why for name, why in lost.items() if "SequenceMap" not in why}
    assert lost == {}
    assert passed > 0


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_network(seed):
    net = grown(Network(seed))
    model = net.model(*dict.fromkeys([net.last, net.pick(*net.shapes)]))
    results = through_provider(model, net.inputs, optimize=seed % 2)
    for actual, wanted in zip(results.values(), onnx_runtime(model, net.inputs), strict=True):
        tolerance = 1e-4 * max(np.abs(wanted).max(initial=0), 1)
        np.testing.assert_allclose(actual, wanted, rtol=0, atol=tolerance, strict=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_layer_of_a_quantised_network_is_within_a_step(seed):
    net = grown(QuantizedNetwork(seed))
    results = through_provider(net.model(*net.stored), net.inputs, optimize=seed % 2)
    assert_same(results, net.each_layer_from(results), steps=1)

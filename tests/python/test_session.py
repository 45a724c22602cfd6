import gc
import pickle
import re
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import helper

import ulna
from tiny_models import DIGITS, DTYPES, identity, onnx_bytes, sum_and_difference

A = np.array([5, 7], np.float32)
B = np.array([1, 2], np.float32)


def refusal(kind, call, *arguments, **options):
    with pytest.raises(ulna.Error) as caught:
        call(*arguments, **options)
    assert caught.value.kind == kind
    return str(caught.value)


def unaligned(array):
    memory = np.zeros(array.nbytes + 1, np.uint8)
    view = memory[1:].view(array.dtype).reshape(array.shape)
    view[...] = array
    return view


AWKWARD_COPIES = {
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=1)[:, ::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "big-endian": lambda array: array.astype(">f4"),
    "unaligned": unaligned,
}


@pytest.mark.parametrize("form", [str, lambda path: path, bytes, bytearray, memoryview])
def test_model_comes_from_a_path_or_bytes(tmp_path, form):
    path = tmp_path / "modèle 1.bin"
    path.write_bytes(identity([2]))
    source = path.read_bytes() if form in (bytes, bytearray, memoryview) else path
    assert_array_equal(ulna.Session(form(source)).run(A)["y"], A)


def test_a_large_result_that_is_kept_is_not_reused():
    size = 1 << 20
    session = ulna.Session(identity([size]))
    kept = {}
    for value in range(9):
        y = session.run(np.full(size, value, np.float32))["y"]
        if value % 3 == 0:
            kept[value] = y[1:]
    del session
    for value, y in kept.items():
        assert_array_equal(y, value)


def test_inputs_and_outputs_are_described():
    session = ulna.Session(identity(["batch", 3], "int16"))
    assert session.inputs == [ulna.TensorInfo("x", (None, 3), np.dtype("int16"), None)]
    assert [info.name for info in session.outputs] == ["y"]
    assert repr(session) == "<ulna.Session (x: int16[batch, 3]) -> (y: int16[batch, 3])>"
    assert ulna.Session(identity(None)).inputs[0].shape is None


@pytest.mark.parametrize(
    ("shape", "input_names", "output_names"),
    [
        (None, {0: "batch", 3: "steps"}, {0: "batch", 3: "steps"}),
        ((2, None, 3, None), {3: "steps"}, {0: "batch", 3: "steps"}),
        ((2, 5, 3, 7), {}, {}),
        ((None, None), {}, {}),
    ],
)
def test_dimensions_have_names_while_they_are_open(shape, input_names, output_names):
    model = identity(["batch", None, 3, "steps"])
    session = ulna.Session(model, input_shapes=shape and {"x": shape})
    assert session.inputs[0].dimension_names == input_names
    assert session.outputs[0].dimension_names == output_names


def test_quantization_is_described(test_data):
    session = ulna.Session(test_data / "models/mobilenet_v1_025_128_uint8.tflite")
    assert session.inputs[0].quantization == ulna.Quantization((1 / 128,), (128,), 0)


@pytest.mark.parametrize("mapping", [dict, types.MappingProxyType])
def test_results_are_in_the_models_order(mapping):
    results = ulna.Session(sum_and_difference()).run(mapping({"b": B, "a": A}))
    assert [(name, array.tolist()) for name, array in results.items()] == [
        ("sum", [6, 9]),
        ("difference", [4, 5]),
    ]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_every_type_passes_through(dtype, shape):
    array = np.random.default_rng(0).integers(0, 3, shape).astype(dtype)
    assert_array_equal(ulna.Session(identity(shape, dtype)).run(array)["y"], array, strict=True)


@pytest.mark.parametrize("rearrange", AWKWARD_COPIES.values(), ids=AWKWARD_COPIES)
def test_any_layout_works_for_inputs_and_outputs(rearrange):
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    output = rearrange(np.zeros_like(array))
    results = ulna.Session(identity([2, 3])).run(rearrange(array), outputs=output)
    assert results["y"] is output
    assert_array_equal(output, array)


def test_read_only_and_broadcast_inputs_work():
    array = np.broadcast_to(np.float32(4), (2, 3))
    assert_array_equal(ulna.Session(identity([2, 3])).run(array)["y"], array)


def test_callers_outputs_come_back_in_the_models_order():
    outputs = {"difference": np.empty_like(A), "sum": np.empty_like(A)}
    results = ulna.Session(sum_and_difference()).run({"a": A, "b": B}, outputs=outputs)
    assert list(results) == ["sum", "difference"]
    assert outputs["sum"].tolist() == [6, 9]


def test_an_output_that_is_listed_twice_takes_one_array():
    nodes = [helper.make_node("Neg", ["x"], ["y"]), helper.make_node("Abs", ["x"], ["z"])]
    session = ulna.Session(onnx_bytes(nodes, ["x"], ["y", "z", "z", "y", "y"], [2], "float32"))
    y, z = np.zeros_like(A), np.zeros_like(A)
    assert list(session.run(A, {"z": z, "y": y})) == ["y", "z"]
    assert_array_equal([y, z], [-A, A])
    assert "output 'z' is missing" in refusal("invalid_input", session.run, A, {"y": y})

    ulna.Session(onnx_bytes(nodes, ["x"], ["y", "y"], [2], "float32")).run(B, y)
    assert_array_equal(y, -B)


def test_results_outlive_the_session_and_later_runs():
    session = ulna.Session(identity([2]))
    first = session.run(A)["y"]
    session.run(B)["y"][:] = 0
    del session
    gc.collect()
    assert_array_equal(first, A)


def test_runs_leak_no_references():
    session = ulna.Session(identity([2]))
    array, output = A.copy(), A.copy()

    def counts():
        return [sys.getrefcount(item) for item in (array, output)]

    before = counts()
    for _ in range(10):
        session.run(array)
        session.run({"x": array}, outputs=output)
        refusal("invalid_input", session.run, {"x": array, "z": array})
    gc.collect()
    assert counts() == before


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        (A, r"2 inputs.*\['a', 'b'\]"),
        ({"a": A}, "'b'"),
        ({"a": A, "b": B, "c": B}, "'c'"),
        ({"a": A, "\udcff": B}, "udcff"),
        ({"a": A, 1: B}, "name is a str, not 1"),
        ({"a": A, "b": B.astype(np.float64)}, "float64"),
        ({"a": A, "b": [1.0, 2.0]}, "float64"),
        ({"a": A, "b": B.view(np.int32)}, "int32"),
        ({"a": A, "b": B.astype(np.complex64)}, "complex64"),
        ({"a": A, "b": None}, "object"),
        ({"a": A, "b": [[1], [2, 3]]}, "not an array"),
        ({"a": A, "b": B[None]}, r"\[1, 2\]"),
        ({"a": A, "b": np.zeros([1] * 9, np.float32)}, "9 dimensions"),
    ],
)
def test_wrong_inputs_are_refused(inputs, cause):
    session = ulna.Session(sum_and_difference())
    assert re.search(cause, refusal("invalid_input", session.run, inputs))


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        ([0.0, 0.0], "writable"),
        (np.broadcast_to(np.float32(0), (2,)), "writable"),
        (np.zeros(2), "float64"),
        (np.zeros(3, np.float32), r"\[3\]"),
        ({}, "'y'"),
        (A, "overlap"),
    ],
)
def test_wrong_outputs_are_refused(outputs, cause):
    session = ulna.Session(identity([2]))
    assert re.search(cause, refusal("invalid_input", session.run, A, outputs=outputs))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("backends", ["abacus"]),
        ("backends", []),
        ("backends", [1]),
        ("threads", -1),
        ("threads", 2**40),
        ("threads", "2"),
        ("precision", "fp8"),
        ("fallback", "no"),
        ("signature", 3),
        ("external_data_dir", 3),
        ("limits", 1.5),
        ("memory_budget", -1),
        ("plugins", [""]),
        ("custom_operators", {"Op": print}),
        ("on_layer_output", 3),
    ],
)
def test_wrong_options_are_refused(name, value):
    assert name.rstrip("s") in refusal(
        "invalid_option", ulna.Session, identity([2]), **{name: value}
    )


def test_wrong_models_are_refused(tmp_path):
    assert "absent" in refusal("file", ulna.Session, tmp_path / "absent")
    assert "empty" in refusal("invalid_model", ulna.Session, b"")
    assert "a path or bytes" in refusal("invalid_option", ulna.Session, None)
    assert "a path or bytes" in refusal("invalid_option", ulna.Session, "a\0b")


def test_text_that_is_not_utf8_is_escaped():
    model = identity([2], outputs=["caf?"]).replace(b"caf?", b"caf\xe9")
    session = ulna.Session(model.replace(b"\x01x", b"\x01\xff"))
    assert [info.name for info in session.inputs + session.outputs] == [r"\xff", r"caf\xe9"]
    assert_array_equal(session.run({r"\xff": A})[r"caf\xe9"], A)
    assert r"\xff" in refusal("invalid_input", session.run, {})


def test_errors_cross_processes():
    error = pickle.loads(pickle.dumps(ulna.Error("too big", "limit")))
    assert (str(error), error.kind) == ("too big", "limit")


def test_clone_works_without_the_original():
    clone = ulna.Session(identity([2])).clone()
    gc.collect()
    assert_array_equal(clone.run(A)["y"], A)


def test_session_runs_again_after_release():
    session = ulna.Session(DIGITS / "digits.onnx")
    image = np.eye(28, dtype=np.float32)[None, None]
    session.acquire()
    before = session.run(image)["probabilities"]
    session.release()
    assert_array_equal(session.run(image)["probabilities"], before)


def test_placement_and_memory_are_reported():
    placement = ulna.Session(sum_and_difference(), backends="reference").placement()
    assert {(item.layer, item.op, item.backend) for item in placement} == {
        ("subtract", "Sub", "reference"),
        ("add", "Add", "reference"),
    }
    memory = ulna.Session(DIGITS / "digits.onnx").memory()
    assert memory.arena_bytes >= memory.lower_bound_bytes > 0
    assert memory.weight_bytes > 0


def test_threads_share_a_session():
    session = ulna.Session(sum_and_difference(["n"]))

    def double(length):
        array = np.arange(length, dtype=np.float32)
        return session.run({"a": array, "b": array})["sum"].tolist()

    lengths = list(range(20)) * 10
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(double, lengths)) == [list(range(0, 2 * n, 2)) for n in lengths]


def test_bf16_changes_results_only_where_it_is_offered():
    image = np.random.default_rng(0).random((1, 1, 28, 28), np.float32)
    exact, rounded = (
        next(iter(ulna.Session(DIGITS / "digits.onnx", precision=precision).run(image).values()))
        for precision in ("fp32", "bf16")
    )
    error = np.linalg.norm(rounded - exact) / np.linalg.norm(exact)
    is_offered = any("bf16" in device.precisions for device in ulna.devices())
    assert 0 < error < 8e-2 if is_offered else error == 0


def test_devices_and_version():
    devices = {device.name: device for device in ulna.devices()}
    assert {"cpu", "reference"} <= set(devices)
    assert "fp32" in devices["cpu"].precisions
    assert re.fullmatch(r"\d+\.\d+\.\d+", ulna.__version__)

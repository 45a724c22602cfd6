"""The symbols, options and examples of the C API. tests/c has lifetimes and bad tensors."""

import ctypes
import re
import shutil
import subprocess
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tflite_writer
import ulna
from c_api import (
    CONSTANTS,
    FUNCTIONS,
    LIBRARY,
    SCALARS,
    Failure,
    Info,
    View,
    array_of,
    call,
    dims,
    get,
    library,
    model_of,
    options,
    run,
    session_of,
    views,
)
from folders import BUILD, ROOT
from test_signatures import storing
from test_tflite_control import X, accumulate, handle, initialise, signed
from tiny_models import DIGITS, DTYPES, counting_loop, identity, onnx_bytes, sum_and_difference

DIGITS_MODEL = (DIGITS / "digits.onnx").read_bytes()
IMAGE = {"image": np.zeros((1, 1, 28, 28), np.float32)}


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def names(*items):
    return (ctypes.c_char_p * len(items))(*items), len(items)


def test_the_library_exports_the_listed_symbols_and_the_header_declares_them():
    """A symbol may be added to the list, but never taken from it."""
    listed = (ROOT / "c/symbols.txt").read_text().split()
    assert sorted(output_of("nm", "-D", "--defined-only", "-j", LIBRARY).split()) == listed
    assert sorted(FUNCTIONS) == listed
    assert "libulna-c.so.1]" in output_of("readelf", "--dynamic", LIBRARY)


def test_the_constants_keep_their_numbers():
    kinds = "file invalid_model unsupported invalid_input invalid_option device limit internal"
    limits = "tensor_bytes total_bytes nodes nesting loop_iterations folding_work run_work"
    families = [
        ("ERROR", 1, [*kinds.split(), "cancelled", "invalid_argument"]),
        ("TYPE", 0, DTYPES),
        ("LOG", 0, ["info", "warning"]),
        ("LIMIT", 0, limits.split()),
        ("PRECISION", 0, ["fp32", "fp16", "bf16"]),
    ]
    for family, first, names in families:
        for number, name in enumerate(names, first):
            assert CONSTANTS[f"ULNA_{family}_{name.upper()}"] == number


@pytest.fixture(scope="module")
def handles():
    """One of each kind, by its type's name."""
    model = model_of(DIGITS_MODEL)
    session = session_of(model)
    made = {f"Ulna{kind}Options": options(kind.lower()) for kind in ("Runtime", "Model", "Session")}
    return made | {
        "UlnaRunOptions": options("run"),
        "UlnaRuntime": get("runtime_create", None),
        "UlnaModel": model,
        "UlnaSession": session,
        "UlnaCancellation": get("cancellation_create"),
        "UlnaProfile": get("profile_create"),
        "UlnaResults": get("session_run", session, *views(IMAGE), None),
    }


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if FUNCTIONS[name][0] == "UlnaError*"])
def test_a_null_pointer_or_the_wrong_handle_is_an_error(name, handles):
    kinds = {
        argument: kind.removeprefix("const ").removesuffix("*")
        for argument, kind in FUNCTIONS[name][1].items()
    }
    numbers = {argument for argument, kind in FUNCTIONS[name][1].items() if kind in SCALARS}
    good = {
        argument: 1 if argument in numbers else handles.get(kind) or ctypes.create_string_buffer(64)
        for argument, kind in kinds.items()
    }
    lists = {"inputs": views(IMAGE)[0], "outputs": views(IMAGE)[0], "names": names(b"cpu")[0]}
    good |= {argument: lists[argument] for argument in lists if argument in good}
    for argument in good.keys() - numbers - {"context"}:
        faults = {}
        if argument != "options" or "_options_" in name:
            faults["is null"] = None
        if kinds[argument] in handles:
            other = "UlnaProfile" if kinds[argument] != "UlnaProfile" else "UlnaSession"
            faults["is not a handle of that kind"] = handles[other]
        for fault, value in faults.items():
            with pytest.raises(Failure, match=f"INVALID_ARGUMENT: '{argument}' {fault}"):
                call(name.removeprefix("ulna_"), *(good | {argument: value}).values())


def test_freeing_null_or_the_wrong_handle_does_nothing(handles):
    for name in FUNCTIONS:
        if name.endswith("_free"):
            getattr(library, name)(None)
    library.ulna_model_free(handles["UlnaSession"])
    assert run(handles["UlnaSession"], IMAGE)["probabilities"].shape == (1, 10)


def test_the_version_is_the_packages():
    assert library.ulna_version().decode() == ulna.__version__


@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_passes_through(dtype, shape):
    x = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    y = run(session_of(model_of(identity(shape, dtype))), {"x": x})["y"]
    np.testing.assert_array_equal(y, x, strict=True)


def test_many_tensors_are_matched_by_name():
    numbers = range(40)
    nodes = [helper.make_node("Neg", [f"x{i}"], [f"y{i}"]) for i in numbers]
    ports = ([f"{side}{i}" for i in numbers] for side in "xy")
    session = session_of(model_of(onnx_bytes(nodes, *ports, [2], "float32")))
    inputs = {f"x{i}": np.full(2, i, np.float32) for i in reversed(numbers)}
    outputs = {f"y{i}": np.zeros(2, np.float32) for i in numbers}
    call("session_run_into", session, *views(inputs), *views(outputs), None)
    assert [y[1] for y in outputs.values()] == [-i for i in numbers]
    results = get("session_run", session, *views(inputs), None)
    assert array_of(get("results_find", results, b"y7", result=View)).tolist() == [-7, -7]


def first(model, side):
    return get(f"model_{side}", model, 0, result=ctypes.POINTER(Info)).contents


def test_open_shapes_and_quantisation_are_described():
    assert first(model_of(identity(["n", 3])), "input").shape[:2] == [-1, 3]
    assert first(model_of(identity(None)), "output").rank == -1
    fixed = model_of(identity(["n", 3]), input_shape=(b"x", 2, dims([5, 4])))
    assert first(fixed, "output").shape[:2] == [5, 4]
    two = model_of(onnx_bytes([helper.make_node("Add", "ab", "c")], "ab", "c", [1], "float32"))
    counts = [
        get(f"model_{side}_count", two, result=ctypes.c_size_t) for side in ("input", "output")
    ]
    assert [count.value for count in counts] == [2, 1]

    model = tflite_writer.Model()
    x = model.input(np.int8, [2], quantization=tflite_writer.quantization(0.5, 3))
    model.returns(model.apply("DEQUANTIZE", [x], shape=[2]))
    info = first(model_of(bytes(model)), "input")
    assert (info.scale_count, info.scales[0], info.zero_points[0]) == (1, 0.5, 3)


def test_state_lasts_until_a_reset_and_a_clone_has_its_own():
    model = tflite_writer.Model()
    initialise(model, total=X * 0)
    model.returns(accumulate(model, handle(model, "total"), model.input(shape=[3], name="x")))
    session = session_of(model_of(bytes(model)))

    def multiple(session):
        (total,) = run(session, {"x": X}).values()
        return total[-1] / X[-1]

    assert [multiple(session), multiple(session)] == [1, 2]
    assert [multiple(get("session_clone", session)), multiple(session)] == [1, 3]
    call("session_reset_state", session)
    assert multiple(session) == 1


def test_another_thread_cancels_a_run():
    endless = 2**40
    limit = (CONSTANTS["ULNA_LIMIT_LOOP_ITERATIONS"], endless)
    session = session_of(model_of(counting_loop(), limit=limit))
    cancellation = get("cancellation_create")
    threading.Timer(0.05, call, ("cancellation_request", cancellation)).start()
    with pytest.raises(Failure, match="CANCELLED"):
        run(session, {"x": np.array(endless)}, options("run", cancellation=cancellation))


@pytest.mark.parametrize("name", [name for name in CONSTANTS if name.startswith("ULNA_LIMIT_")])
def test_each_limit_is_the_one_that_it_names(name):
    limit = name.removeprefix("ULNA_LIMIT_").lower()
    with pytest.raises(Failure, match=f"INVALID_OPTION: the limit {limit} is -1"):
        model_of(DIGITS_MODEL, limit=(CONSTANTS[name], -1))


def test_signatures_share_their_variables():
    add = session_of(model_of(storing(first=X), signature=b"add"))
    read = get("session_for_signature", add, b"read")
    run(add, {"x": X})
    np.testing.assert_array_equal(run(read, {"x": X * 0})["y"], X * 2)
    subtract = get("session_for_signature", session_of(model_of(signed())), b"subtract")
    assert get("model_input_count", get("session_model", subtract)).value == 2


def test_the_models_options_are_used(tmp_path):
    assert list(run(session_of(model_of(signed(), signature=b"negate")), {"value": X})) == [
        "negative"
    ]

    model = onnx.load_from_string(sum_and_difference([3]))
    del model.graph.input[1]
    model.graph.initializer.append(numpy_helper.from_array(X, "b"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    loaded = model_of((tmp_path / "m.onnx").read_bytes(), external_data_dir=bytes(tmp_path))
    np.testing.assert_array_equal(run(session_of(loaded), {"a": X})["sum"], X * 2)

    path = shutil.copy(DIGITS / "digits.onnx", tmp_path / "mapped.onnx")
    for map_file in (False, True):
        get("model_from_file", bytes(path), options("model", map_file=map_file))
        assert (str(path) in Path("/proc/self/maps").read_text()) == map_file


@pytest.mark.parametrize(("offset", "is_in_place"), [(0, True), (1, False)])
def test_borrowed_bytes_are_read_in_place_if_they_are_aligned(offset, is_in_place):
    weights = np.arange(1000, dtype=np.float32)  # A small constant is copied all the same.
    model = tflite_writer.Model()
    x = model.input(shape=[1000], name="x")
    model.returns(model.apply("ADD", [x, model.constant(weights)], shape=[1000], name="y"))
    contents = bytes(model)
    memory = ctypes.create_string_buffer(bytes(offset) + contents)
    start = ctypes.addressof(memory) + offset
    borrowed = get("model_from_borrowed_bytes", start, len(contents), None)
    # No caller may do this, but it shows where the weights are read from.
    ctypes.memset(start + contents.index(weights.tobytes()), 0, weights.nbytes)
    y = run(session_of(borrowed), {"x": weights})["y"]
    np.testing.assert_array_equal(y, weights if is_in_place else weights * 2)


def test_the_backends_are_used():
    profile, trace = get("profile_create"), ctypes.c_char_p
    session = session_of(model_of(DIGITS_MODEL), backends=names(b"reference"), fallback=False)
    run(session, IMAGE, options("run", profile=profile))
    text = get("profile_chrome_trace", profile, result=trace).value
    assert b"reference" in text and b"cpu" not in text


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda _: get("model_from_file", b"absent.onnx", None), "FILE: .*absent.onnx"),
        (lambda _: model_of(b"nothing like a model"), "INVALID_MODEL"),
        (
            lambda _: session_of(model_of(signed(), signature=b"broken")),
            "UNSUPPORTED: .*\n?.*Mystery",
        ),
        (lambda _: options("model", limit=(7, 1)), "INVALID_ARGUMENT: 'limit' is 7"),
        (lambda _: options("model", limit=(3, 2**32)), "INVALID_ARGUMENT: .* nesting"),
        (lambda _: options("session", precision=3), "INVALID_ARGUMENT: 'precision' is 3"),
        (lambda model: session_of(model, threads=-1), "INVALID_OPTION: .*threads"),
        (lambda model: session_of(model, backends=names(b"npu")), "INVALID_OPTION: .*npu"),
        (lambda model: session_of(model, memory_budget=1), "LIMIT: .*budget"),
    ],
)
def test_errors_have_their_kind_and_cause(action, message):
    with pytest.raises(Failure, match=message):
        action(model_of(DIGITS_MODEL))


def test_the_c_example():
    program = BUILD / "examples/c/read_digit_in_c"
    assert output_of(program, DIGITS / "digits.onnx").startswith("7 ")


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs Rust: scripts/setup.sh release")
def test_the_rust_example(tmp_path):
    flags = ["--edition=2021", "-Dwarnings", f"-Clink-arg=-Wl,-rpath,{LIBRARY.parent}"]
    source = ROOT / "examples/rust/read_digit.rs"
    output_of("rustc", source, *flags, "-L", LIBRARY.parent, "--out-dir", tmp_path)
    assert output_of(tmp_path / "read_digit", DIGITS / "digits.onnx").startswith("7 ")
    failed = subprocess.run([tmp_path / "read_digit", "absent"], capture_output=True, text=True)
    assert failed.returncode == 1 and "absent" in failed.stderr


def test_the_manuals_snippets_run(tmp_path):
    snippets = re.findall(r"```c\n(.*?)```", (ROOT / "docs/c.md").read_text(), re.DOTALL)
    preamble, *statements = snippets
    (tmp_path / "page.c").write_text("\n".join([preamble, "int main(void) {", *statements, "}"]))
    shutil.copy(DIGITS / "digits.onnx", tmp_path / "net.onnx")
    flags = ["-std=c99", "-Wall", "-Werror", f"-I{ROOT}/include", f"-Wl,-rpath,{LIBRARY.parent}"]
    subprocess.run(["cc", "page.c", *flags, LIBRARY], cwd=tmp_path, check=True)
    subprocess.run(["./a.out"], cwd=tmp_path, check=True)

"""Feedback through the C API, the command, and Python's lone array."""

import json
from ctypes import POINTER, c_size_t

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto, helper

import ulna
from c_api import Failure, Info, View, array_of, call, get, library, model_of, options, run, views
from tiny_models import onnx_bytes

X = np.float32([1, 2])
CACHES = ("--feedback", "present.*=past.*")


def accumulator(shape=(2,)):
    """The state comes first on both sides, so that an index which counts it is wrong."""
    nodes = [
        helper.make_node("Add", ["total", "x"], ["next"]),
        helper.make_node("Neg", ["next"], ["y"]),
    ]
    return onnx_bytes(nodes, ["total", "x"], ["next", "y"], shape, "float32")


def decoder(length="past_length"):
    """Appends "x" to two caches. "y" is the first of them."""

    def declare(names, rows):
        return [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", rows, 2])
            for name in names
        ]

    nodes = [helper.make_node("Concat", [f"past.{k}", "x"], [f"present.{k}"], axis=1) for k in "ab"]
    nodes.append(helper.make_node("Identity", ["present.a"], ["y"]))
    inputs = declare(["past.a", "past.b"], length) + declare(["x"], 1)
    graph = helper.make_graph(nodes, "tiny", inputs, declare(["present.a", "present.b", "y"], "n"))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def test_python_gives_a_lone_array_to_the_input_that_is_not_fed_back():
    session = ulna.Session(accumulator(), feedback={"next": "total"})
    assert session.run(X)["y"].tolist() == [-1, -2]
    assert session.run_async(X).result()["y"].tolist() == [-2, -4]
    assert session.clone().run(X)["y"].tolist() == [-1, -2]
    with pytest.raises(ulna.Error, match="give a dict"):
        ulna.Session(decoder(), feedback={"present.a": "past.a"}).run(X)


def c_session(output=b"next"):
    settings = options("session")
    call("session_options_add_feedback", settings, output, b"total")
    return get("session_create", get("runtime_create", None), model_of(accumulator()), settings)


def test_c_has_the_outputs_of_the_session():
    session = get("session_clone", c_session())
    assert get("session_output_count", session, result=c_size_t).value == 1
    assert get("session_output", session, 0, result=POINTER(Info)).contents.name == b"y"
    with pytest.raises(Failure, match="INVALID_ARGUMENT: 'index' is 1"):
        get("session_output", session, 1)
    assert {name: y.tolist() for name, y in run(session, {"x": X}).items()} == {"y": [-1, -2]}
    y = np.empty_like(X)
    call("session_run_into", session, *views({"x": X}), *views({"y": y}), None)
    assert y.tolist() == [-2, -4]

    results = get("session_run", session, *views({"x": X}), None)
    library.ulna_session_free(session)
    found = get("results_find", results, b"y", result=View)
    assert (found.name, array_of(found).tolist()) == (b"y", [-3, -6])
    with pytest.raises(Failure, match="INVALID_INPUT: there is no output 'next'"):
        get("results_find", results, b"next", result=View)


def test_c_reads_and_sets_the_state():
    session = c_session()
    run(session, {"x": X, "total": 10 * X})
    state = get("session_state", session)
    call("session_reset_state", session)
    assert get("results_count", state, result=c_size_t).value == 1
    total = get("results_get", state, 0, result=View)
    assert (total.name, array_of(total).tolist()) == (b"total", [11, 22])
    assert run(session, {"x": X})["y"].tolist() == [-1, -2]


def test_c_refuses_bad_pairs():
    with pytest.raises(Failure, match=r"INVALID_OPTION: .*no output 'other'"):
        c_session(b"other")
    settings = options("session")
    call("session_options_add_feedback", settings, b"next", b"total")
    with pytest.raises(Failure, match=r"INVALID_OPTION: .*already becomes the input 'total'"):
        call("session_options_add_feedback", settings, b"next", b"x")


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "sum").write_bytes(accumulator())
    (tmp_path / "decoder").write_bytes(decoder())
    (tmp_path / "unnamed").write_bytes(decoder(length=None))
    np.save(tmp_path / "start.npy", 10 * X)
    for folder, shape in (("frames", [2]), ("tokens", [1, 1, 2])):
        (tmp_path / folder).mkdir()
        for i in (1, 2, 3):
            np.save(tmp_path / folder / f"{i}.npy", i * X.reshape(shape))


def values_by_file(result):
    files = json.loads(result.stdout)["files"]
    return [{y["name"]: y["values"] for y in file.get("outputs", [])} for file in files]


def test_a_folder_carries_the_state(command, tmp_path):
    result = command("run", "sum", "frames", "--feedback", "next=total", "--json", "--output", "o")
    assert values_by_file(result) == [{"y": [-n, -2 * n]} for n in (1, 3, 6)]
    assert [path.name for path in (tmp_path / "o/3.npy").iterdir()] == ["y.npy"]


def test_a_file_sets_the_first_state_and_a_failed_frame_leaves_it(command, tmp_path):
    np.save(tmp_path / "frames/1.npy", np.float32([1, 2, 3]))
    arguments = ("sum", "frames", "total=start.npy", "--feedback", "next=total", "--json")
    result = command("run", *arguments, status=1)
    assert values_by_file(result) == [{}, {"y": [-12, -24]}, {"y": [-15, -30]}]


def test_caches_start_empty_and_grow(command):
    result = command("run", "decoder", "tokens", *CACHES, "--json")
    assert values_by_file(result)[2] == {"y": [1, 2, 2, 4, 3, 6]}
    assert result.stderr.count("'past.a' starts as an empty float32[1, 0, 2], and 1 more") == 1


def test_shape_gives_caches_their_first_shape(command):
    result = command("run", "unnamed", "tokens", *CACHES, "--shape", "past.*=1x1x2", "--json")
    assert values_by_file(result)[1] == {"y": [0, 0, 1, 2, 2, 4]}


@pytest.mark.parametrize("inputs", [[], ["frames"]])
def test_bench_carries_a_state_of_one_shape(command, inputs):
    result = command("bench", "sum", *inputs, "--feedback", "next=total", "--runs", 3, "--json")
    assert [x["name"] for x in json.loads(result.stdout)["inputs"]] == ["x"]


@pytest.mark.parametrize("inputs", [[], ["tokens"]])
def test_bench_starts_a_growing_state_afresh(command, inputs):
    result = command("bench", "decoder", *inputs, *CACHES, "--runs", 3, "--profile", "--json")
    assert json.loads(result.stdout)["inputs"][0]["shape"] == [1, 0, 2]
    assert result.stderr.count("each run is given the first state again") == 1


def test_bench_decodes_with_a_mask_that_grows(command, tmp_path):
    """The model fails unless the mask is as long as the cache."""
    model = onnx.load_from_string(decoder())
    model.graph.input.append(
        helper.make_tensor_value_info("mask", TensorProto.FLOAT, ["batch", "n", 2])
    )
    model.graph.node[-1].CopyFrom(helper.make_node("Concat", ["present.a", "mask"], ["y"], axis=0))
    onnx.save(model, tmp_path / "masked")
    arguments = ("masked", *CACHES, "--shape", "x=1x1x2", "--runs", 4, "--json")
    inputs = json.loads(command("bench", *arguments).stdout)["inputs"]
    assert {x["name"]: x["shape"] for x in inputs} == {"x": [1, 1, 2], "mask": [1, 5, 2]}


def test_check_names_the_outputs_that_are_left(command):
    report = json.loads(command("check", "decoder", *CACHES, "--json").stdout)
    assert [(y["name"], y["shape"]) for y in report["outputs"]] == [("y", [1, 1, 2])]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("check sum --feedback next", 2, "is not OUTPUT=INPUT"),
        ("check sum --feedback n*=total", 2, "one * on each side"),
        ("check sum --feedback z*=t*", 1, "no output is named 'z*'"),
        ("check sum --feedback n*=t*", 1, "no input 'text' for the output 'next'"),
        ("check sum --feedback next=total --feedback next=x", 1, "given twice"),
        ("check sum --feedback next=total --feedback y=total", 1, "two outputs"),
        ("check unnamed --feedback present.*=past.*", 1, "--shape past.a=DIMxDIMx..."),
        ("run sum --feedback next=total", 1, "no file was given for input 'x'"),
        ("run sum start.npy total=frames --feedback next=total", 1, "not a folder"),
        ("bench sum total=frames --feedback next=total", 1, "not a folder"),
        ("run sum frames --feedback next=total --output o --layers", 1, "cannot take a folder"),
        ("bench sum --feedback next=total --shape total=1..2", 1, "is fed back"),
        ("compare sum --feedback next=total", 2, "--feedback: only run, bench and check"),
        ("convert sum --feedback next=total", 2, "--feedback: only run, bench and check"),
        ("inspect sum --feedback next=total", 2, "--feedback: only run, bench and check"),
    ],
)
def test_the_command_refuses(command, line, status, message):
    assert message in command(*line.split(), status=status).stderr


def test_silero_hears_a_folder_as_one_stream(command, tmp_path, test_data):
    model = test_data / "models/silero_vad_float.onnx"
    session = ulna.Session(model)
    rate, state, expected = np.int64(16000), np.zeros((2, 1, 128), np.float32), []
    np.save(tmp_path / "rate.npy", rate)
    for i, frame in enumerate(np.sin(np.arange(3 * 576, dtype="f") / 9).reshape(3, 1, 576), 1):
        np.save(tmp_path / f"frames/{i}.npy", frame)
        speech, state = session.run({"input": frame, "state": state, "sr": rate}).values()
        expected.append(speech.ravel())
    result = command("run", model, "frames", "rate.npy", "--feedback", "stateN=state", "--json")
    assert_allclose([file["output"] for file in values_by_file(result)], expected, rtol=1e-4)

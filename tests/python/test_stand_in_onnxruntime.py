"""ulna.compat.onnxruntime. A test that takes `ort` also runs on the real package."""

import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from tiny_models import DIGITS, DTYPES, identity, onnx_bytes, samples_for, sum_and_difference
from ulna import Session
from ulna.compat import NotCovered
from ulna.compat import onnxruntime as stand_in

MODEL = sum_and_difference([None, 2])
A = np.array([[3, 5]], np.float32)
FEED = {"a": A, "b": A * 2}


@pytest.fixture(params=[onnxruntime, stand_in], ids=["real", "stand_in"])
def ort(request):
    return request.param


def error_of(ort, name):
    return getattr(ort.capi.onnxruntime_pybind11_state, name)


def described(arguments):
    return [(each.name, each.type, each.shape) for each in arguments]


@pytest.mark.parametrize("shape", [[], [2, None], ["batch", 3], None])
@pytest.mark.parametrize("dtype", DTYPES)
def test_inputs_and_outputs_are_described_alike(dtype, shape):
    real, own = (ort.InferenceSession(identity(shape, dtype)) for ort in (onnxruntime, stand_in))
    assert described(own.get_inputs()) == described(real.get_inputs())
    assert described(own.get_outputs()) == described(real.get_outputs())


@pytest.mark.parametrize("name", ["mnist_cnn_float", "dtln_stage1_float", "basic_pitch_float"])
def test_real_models_give_the_same(test_data, name):
    path = test_data / f"models/{name}.onnx"
    real, own = (ort.InferenceSession(path) for ort in (onnxruntime, stand_in))
    assert described(own.get_inputs()) == described(real.get_inputs())
    assert own.get_modelmeta().producer_name == real.get_modelmeta().producer_name
    feed = samples_for(Session(path))
    for result, wanted in zip(own.run(None, feed), real.run(None, feed), strict=True):
        assert np.linalg.norm(result - wanted) <= 1e-4 * np.linalg.norm(wanted)


def test_an_output_that_is_listed_twice_comes_twice(ort):
    nodes = [helper.make_node("Neg", ["x"], ["y"])]
    session = ort.InferenceSession(onnx_bytes(nodes, ["x"], ["y", "y"], A.shape, "float32"))
    assert [output.name for output in session.get_outputs()] == ["y", "y"]
    np.testing.assert_array_equal(session.run(None, {"x": A}), [-A, -A], strict=True)


def test_outputs_come_as_they_are_asked_for(ort):
    session = ort.InferenceSession(MODEL)
    for names in (None, []):
        np.testing.assert_array_equal(session.run(names, FEED), [A * 3, -A], strict=True)
    chosen = session.run(output_names=["difference", "sum", "sum"], input_feed=FEED)
    np.testing.assert_array_equal(chosen, [-A, A * 3, A * 3])


def test_lists_take_the_inputs_type(ort):
    (total,) = ort.InferenceSession(MODEL).run(["sum"], {"a": [[1, 2]], "b": [np.ones(2)]})
    np.testing.assert_array_equal(total, np.array([[2, 3]], np.float32), strict=True)


def test_bad_runs_raise_the_same_exceptions(ort):
    session = ort.InferenceSession(MODEL)
    with pytest.raises(ValueError, match="'b'"):
        session.run(None, {"a": A})
    for change in ({"c": A}, {"b": A.astype(np.float64)}, {"b": A[0]}):
        with pytest.raises(error_of(ort, "InvalidArgument")):
            session.run(None, FEED | change)
    with pytest.raises(error_of(ort, "InvalidArgument"), match="product"):
        session.run(["product"], FEED)
    options = ort.RunOptions()
    options.terminate = True
    with pytest.raises(error_of(ort, "Fail"), match="terminate"):
        session.run(None, FEED, options)


def test_bad_models_raise_the_same_exceptions(ort, tmp_path):
    with pytest.raises(error_of(ort, "NoSuchFile"), match="absent"):
        ort.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(error_of(ort, "InvalidProtobuf")):
        ort.InferenceSession(b"nothing like a model")
    with pytest.raises(TypeError):
        ort.InferenceSession(3)


def test_an_operator_that_ulna_lacks_is_named():
    model = onnx_bytes([helper.make_node("Mystery", ["x"], ["y"])], ["x"], ["y"], [1], "float32")
    with pytest.raises(error_of(stand_in, "NotImplemented"), match="Mystery"):
        stand_in.InferenceSession(model)


def test_metadata(ort):
    model = onnx.load_from_string(MODEL)
    model.producer_name, model.doc_string = "a pen", "It adds."
    helper.set_model_props(model, {"character": "a\nb", "stride": "32"})
    metadata = ort.InferenceSession(model.SerializeToString()).get_modelmeta()
    assert metadata.custom_metadata_map == {"character": "a\nb", "stride": "32"}
    assert (metadata.producer_name, metadata.description) == ("a pen", "It adds.")


def test_an_unavailable_provider_is_a_warning(ort):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        providers = [("CUDAExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
        session = ort.InferenceSession(DIGITS / "digits.onnx", providers=providers)
    session.set_providers(["CPUExecutionProvider"])
    session.disable_fallback()
    assert session.get_providers() == ["CPUExecutionProvider"]
    assert session.get_provider_options() == {"CPUExecutionProvider": {}}
    assert "CPUExecutionProvider" in ort.get_available_providers()
    assert ort.get_device() == "CPU"


def test_options(ort, tmp_path):
    model = onnx.load_from_string(MODEL)
    del model.graph.input[1]
    model.graph.initializer.append(numpy_helper.from_array(A, "b"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    options, run_options = ort.SessionOptions(), ort.RunOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry(stand_in.EXTERNAL_DATA_KEY, str(tmp_path))
    run_options.add_run_config_entry(stand_in.SHRINK_KEY, "cpu:0")
    session = ort.InferenceSession((tmp_path / "m.onnx").read_bytes(), options)
    for _ in range(2):
        np.testing.assert_array_equal(session.run(["sum"], {"a": A}, run_options), [A * 2])
    assert session.get_session_options().intra_op_num_threads == 1
    assert run_options.get_run_config_entry(stand_in.SHRINK_KEY) == "cpu:0"
    with pytest.raises(RuntimeError, match="absent"):
        options.get_session_config_entry("absent")
    with pytest.raises(AttributeError):
        options.misspelt = 1


def test_options_and_enumerations_have_the_real_defaults_and_numbers():
    for name in ("SessionOptions", "RunOptions"):
        real, own = getattr(onnxruntime, name)(), getattr(stand_in, name)()
        for field in (field for field in dir(real) if not field.startswith("_")):
            if not callable(value := getattr(real, field)):
                assert getattr(own, field) == getattr(value, "value", value)
    for name in ("GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"):
        numbers = {key: int(value) for key, value in getattr(onnxruntime, name).__members__.items()}
        assert getattr(stand_in, name).__members__ == numbers
    assert stand_in.__version__ == onnxruntime.__version__


def test_what_is_not_covered_says_so():
    session, options = stand_in.InferenceSession(MODEL), stand_in.SessionOptions()
    options.enable_profiling = True
    for name, action in {
        "InferenceSession.io_binding": lambda: session.io_binding(),
        "onnxruntime.OrtValue": lambda: stand_in.OrtValue,
        "SessionOptions.add_initializer": lambda: options.add_initializer("a", A),
        "SessionOptions.enable_profiling": lambda: stand_in.InferenceSession(MODEL, options),
        "ModelMetadata.graph_name": lambda: session.get_modelmeta().graph_name,
    }.items():
        with pytest.raises(NotCovered, match=f"{name} is not covered"):
            action()
    assert not hasattr(stand_in, "preload_dlls")


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_install_gives_the_usual_names():
    result = python("""
import importlib.util, sys
from ulna import compat
assert "onnxruntime" not in sys.modules
compat.install()
compat.install()
import onnxruntime
import tflite_runtime.interpreter as tflite
from ai_edge_litert.interpreter import Interpreter
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
assert onnxruntime is compat.onnxruntime and tflite is compat.litert
assert Interpreter is tflite.Interpreter and InvalidArgument.__module__.startswith("ulna")
assert importlib.util.find_spec("onnxruntime") and importlib.util.find_spec("tflite_runtime")
import onnxruntime.quantization
""")
    assert "No module named 'onnxruntime.quantization'" in result.stderr


def test_install_after_the_real_import_is_refused():
    result = python("import onnxruntime, ulna.compat; ulna.compat.onnxruntime.install()")
    assert "onnxruntime has been imported already" in result.stderr

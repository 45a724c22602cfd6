"""The opencl backend from Python and the command. Its kernels are tested in tests/opencl."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import ulna
from test_onnx_models import speech
from tiny_models import onnx_bytes, sum_and_difference

RUNS_ALL = os.environ.get("ULNA_TEST_OPENCL") == "all"

QUICK_MODELS = ["micro_kws_m_qdq.onnx"]
WHOLLY_ON_THE_DEVICE = [
    *QUICK_MODELS,
    "blazeface_short_range_fp16.tflite",
    "fastestdet_coco_float.onnx",
    "mlperf_tiny_anomaly_toycar_float.tflite",
    "mlperf_tiny_anomaly_toycar_int8.tflite",
    "mlperf_tiny_kws_dscnn_int8.tflite",
    "mlperf_tiny_resnet8_cifar10_float.tflite",
    "mlperf_tiny_resnet8_cifar10_int8.tflite",
    "mlperf_tiny_vww_96_float.tflite",
    "mlperf_tiny_vww_96_int8.tflite",
    "mnist_cnn_float.onnx",
    "mobilenet_v1_025_128_uint8.tflite",
    "mobilenet_v1_025_224_float.tflite",
    "mobilenet_v2_100_224_int8.tflite",
    "mobilenet_v2_100_224_uint8.tflite",
    "yunet_n_dynamic_float.onnx",
]
# The shapes of inputs with open dimensions, where ones will not do.
SHAPES = {
    "yunet_n_dynamic_float.onnx": [{"input": (1, 3, 96, 128)}, {"input": (1, 3, 160, 64)}],
    "silero_vad_float.onnx": [{"input": (1, 576), "state": (2, 1, 128), "sr": ()}] * 2,
}


def pytest_generate_tests(metafunc):
    if "model_name" in metafunc.fixturenames:
        folder = Path(os.environ.get("ULNA_TEST_DATA", ".")) / "models"
        found = [path.name for path in folder.glob("*") if path.suffix in (".onnx", ".tflite")]
        metafunc.parametrize("model_name", sorted(found) if RUNS_ALL and found else QUICK_MODELS)


def on_device(model, **options):
    return ulna.Session(model, backends=["opencl"], cache_dir="", **options)


def sample(info, shape, random, photo):
    if info.dtype.kind == "f" and len(shape) == 4 and shape[3] == 3:
        return (np.asarray(photo.resize((shape[2], shape[1])))[None] / 255).astype(info.dtype)
    if info.name == "sr":
        return np.array(16000, info.dtype)
    if info.dtype.kind == "f":
        return random.random(shape).astype(info.dtype)
    limits = np.iinfo(info.dtype)
    low, high = (limits.min, limits.max) if info.dtype.itemsize <= 2 else (0, 999)
    return random.integers(low, high, shape, info.dtype, endpoint=True)


def test_a_real_model_agrees_with_cpu(test_data, model_name):
    """Two runs, so that a model with state has to carry it."""
    path = test_data / "models" / model_name
    session = on_device(path, fallback=model_name not in WHOLLY_ON_THE_DEVICE)
    # `cpu` rounds a hybrid layer's input to 8 bits, which `opencl` and `reference` never do.
    oracle = ulna.Session(path, backends=["reference" if "hybrid" in model_name else "cpu"])
    random = np.random.default_rng(0)
    photo = Image.open(test_data / "inputs/photos/grace_hopper.bmp").convert("RGB")
    for shapes in SHAPES.get(model_name, [{}, {}]):
        feed = {}
        for info in session.inputs:
            shape = shapes.get(info.name, [dim or 1 for dim in info.shape])
            feed[info.name] = sample(info, shape, random, photo)
            if model_name == "basic_pitch_float.onnx":
                # It takes logarithms of a spectrum. Noise has bins so near zero that float32
                # itself is 4e-4 from the exact result, in ONNX Runtime too.
                feed[info.name] = speech(test_data)[: shape[1]].reshape(shape)
        results = session.run(feed)
        for name, expected in oracle.run(feed).items():
            if expected.dtype.kind == "f":
                tolerance = 1e-3 if expected.dtype == np.float16 else 1e-4
                error = np.linalg.norm(results[name].astype(float) - expected)
                assert error <= tolerance * np.linalg.norm(expected.astype(float)), name
            else:
                np.testing.assert_array_equal(results[name], expected)
    assert any(item.backend == "opencl" for item in session.placement())
    assert not [item.reason for item in session.placement() if "error" in item.reason]


def test_the_mean_of_a_4k_photo_is_exact():
    shape = (1, 3, 2160, 3840)
    mean = helper.make_node("ReduceMean", ["x"], ["y"])
    session = on_device(onnx_bytes([mean], ["x"], ["y"], shape, "float32"), fallback=False)
    photo = np.random.default_rng(0).random(shape, np.float32)
    np.testing.assert_allclose(session.run(photo)["y"], photo.mean(dtype=float), rtol=1e-6)


def test_a_resize_keeps_a_nan_from_the_pixels_that_give_it_no_weight():
    scales = helper.make_node("Constant", [], ["scales"], value_floats=[1.0, 1.0, 1.0, 2.0])
    resize = helper.make_node(
        "Resize",
        ["x", "", "scales"],
        ["y"],
        mode="linear",
        coordinate_transformation_mode="asymmetric",
    )
    model = onnx_bytes([scales, resize], ["x"], ["y"], (1, 1, 1, 4), "float32")
    y = on_device(model, fallback=False).run(np.float32([[[[0, 2, np.nan, 6]]]]))["y"]
    np.testing.assert_array_equal(y.ravel(), [0, 1, 2, np.nan, np.nan, np.nan, 6, 6])


def test_a_small_island_stays_on_cpu():
    nodes = [
        helper.make_node("Neg", ["x"], ["a"], name="first"),
        helper.make_node("Det", ["a"], ["b"], name="det"),
        helper.make_node("Add", ["b", "a"], ["c"], name="island"),
        helper.make_node("Det", ["c"], ["d"], name="second det"),
        helper.make_node("Add", ["d", "x"], ["y"], name="last"),
    ]
    model = onnx_bytes(nodes, ["x"], ["y", "a"], (2, 2), "float32")
    session = on_device(model)
    x = np.float32([[1, 2], [3, 5]])
    expected = np.linalg.det(np.linalg.det(-x) - x) + x
    np.testing.assert_allclose(session.run(x)["y"], expected, atol=1e-5)
    placed = {item.layer: item for item in session.placement()}
    assert [name for name, item in placed.items() if item.backend == "opencl"] == ["first", "last"]
    assert "opencl: it has no kernel for Determinant" in placed["det"].reason
    assert "would cost more than it saves" in placed["island"].reason
    with pytest.raises(ulna.Error, match=r"'det', 'second det'.*no kernel"):
        on_device(model, fallback=False)


def test_an_index_out_of_range_is_an_error_and_the_next_run_works():
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "x"], ["y"], name="look up")],
        "gather",
        [helper.make_tensor_value_info("x", TensorProto.INT64, [2])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [2])],
        [numpy_helper.from_array(np.float32([5, 6, 7]), "table")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    session = on_device(model.SerializeToString(), fallback=False)
    with pytest.raises(ulna.Error, match=f"'look up'.* {-(2**40)}") as raised:
        session.run(np.array([0, -(2**40)]))
    assert raised.value.kind == "invalid_input"
    np.testing.assert_array_equal(session.run(np.array([-1, 0]))["y"], [7, 5])


def test_a_scatter_reports_an_index_out_of_range():
    graph = helper.make_graph(
        [helper.make_node("ScatterND", ["table", "x", "new"], ["y"], name="put")],
        "scatter",
        [helper.make_tensor_value_info("x", TensorProto.INT64, [2, 1])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [3])],
        [
            numpy_helper.from_array(np.float32([5, 6, 7]), "table"),
            numpy_helper.from_array(np.float32([1, 2]), "new"),
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    session = on_device(model.SerializeToString(), fallback=False)
    with pytest.raises(ulna.Error, match=r"'put'.* 3"):
        session.run(np.array([[0], [3]]))
    np.testing.assert_array_equal(session.run(np.array([[-1], [2]]))["y"], [5, 6, 2])


@pytest.mark.skipif(not RUNS_ALL, reason="it compiles some twenty programs")
def test_the_command_tests_a_device(command):
    report = json.loads(command("devices", "--test", "--json").stdout)
    assert {test["arithmetic"] for test in report["tests"]} == {"fp32", "fp16", "int8"}
    for test in report["tests"]:
        assert test["failure"] is None
        assert test["ms"] > 0
        assert test["error"] <= {"fp32": 1e-4, "fp16": 1e-2, "int8": 0}[test["arithmetic"]]


def test_the_test_of_a_device_reports_kernels_that_do_not_build(command, monkeypatch):
    (info,) = (device for device in ulna.devices() if device.name == "opencl")
    if not info.device.startswith(("pthread-", "cpu-")):
        pytest.skip("only PoCL takes compiler flags from the environment")
    monkeypatch.setenv("POCL_EXTRA_BUILD_FLAGS", "-no-such-flag")
    result = command("devices", "--test", status=1)
    assert result.stdout.count("FAILED") == 6
    assert "6 of 6 tests failed" in result.stderr


def test_a_device_is_picked_by_number_or_by_name():
    (info,) = (device for device in ulna.devices() if device.name == "opencl")
    assert info.precisions == ("fp32", "fp16")
    for device in (info.device_choices.index(info.device), info.device[1:].upper()):
        session = on_device(sum_and_difference(), device=device)
        assert {item.backend for item in session.placement()} == {"opencl"}
    with pytest.raises(ulna.Error, match=r"no OpenCL device 'abacus'; there are: 0 \("):
        on_device(sum_and_difference(), device="abacus")


def test_without_a_driver_it_falls_back_and_says_why(tmp_path):
    (tmp_path / "model.onnx").write_bytes(sum_and_difference())
    script = """if True:
        import ulna
        print([device.name for device in ulna.devices()])
        print(ulna.Session("model.onnx", backends=["opencl"]).placement()[0])
        ulna.Session("model.onnx", backends=["opencl"], fallback=False)
    """
    no_driver = os.environ | {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=no_driver, capture_output=True, text=True
    )
    assert "['cpu', 'reference']" in result.stdout
    assert "backend='cpu', reason='opencl: no OpenCL driver offers a device'" in result.stdout
    assert "the backend 'opencl' does not start: no OpenCL driver" in result.stderr


def build_driver(path, *more_flags, devices=2):
    """It can only describe its two GPUs, and refers to a function that no library has."""
    header = (Path(__file__).parents[2] / "src/backends/opencl/api.hpp").read_text()
    others = set(re.findall(r"X\((cl\w+)\)", header))
    others -= {"clGetPlatformIDs", "clGetDeviceIDs", "clGetDeviceInfo", "clCreateContext"}
    source = """
        #include <string.h>
        #include <CL/cl.h>
        void absent_window_system(void);
        void never_called(void) { absent_window_system(); }
        cl_int clGetPlatformIDs(cl_uint, cl_platform_id* ids, cl_uint* count) {
          if (ids) ids[0] = 0;
          if (count) *count = 1;
          return CL_SUCCESS;
        }
        cl_int clGetDeviceIDs(cl_platform_id, cl_device_type, cl_uint, cl_device_id* ids,
                              cl_uint* count) {
          if (ids) ids[0] = (cl_device_id)1, ids[1] = (cl_device_id)2;
          if (count) *count = DEVICES;
          return CL_SUCCESS;
        }
        cl_int clGetDeviceInfo(cl_device_id id, cl_device_info what, size_t room, void* to,
                               size_t* size) {
          const int is_old = id == (cl_device_id)1;
          const char* text = what == CL_DEVICE_NAME      ? (is_old ? "Old GPU" : "New GPU")
                             : what == CL_DEVICE_VERSION ? (is_old ? "OpenCL 1.1 " : "OpenCL 1.2 ")
                                                         : "";
          const cl_ulong number = CL_DEVICE_TYPE_GPU;
          if (size) *size = strlen(text) + 1;
          if (to) memcpy(to, *text || room < 4 ? (const void*)text : &number, room);
          return CL_SUCCESS;
        }
        cl_context clCreateContext(const cl_context_properties*, cl_uint, const cl_device_id*,
                                   void (*)(const char*, const void*, size_t, void*), void*,
                                   cl_int* status) {
          *status = CL_DEVICE_NOT_AVAILABLE;
          return 0;
        }
    """
    aliases = [f"-Wl,--defsym={name}=never_called" for name in others]
    flags = ["-shared", "-fPIC", "-w", "-DCL_TARGET_OPENCL_VERSION=120", "-Wl,-z,lazy", *aliases]
    flags += [f"-DDEVICES={devices}", *more_flags]
    subprocess.run(["cc", "-xc", "-", "-o", path, *flags], input=source, text=True, check=True)


def test_a_boards_own_library_is_found_and_devices_says_why_it_does_not_start(
    command, tmp_path, monkeypatch
):
    build_driver(tmp_path / "libmali.so")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    monkeypatch.setenv("OCL_ICD_FILENAMES", "")
    assert "no OpenCL driver offers a device" in command("devices").stderr
    assert "no OpenCL driver offers a device" in command("devices", "--test", status=1).stderr

    # The first device, which is too old, would be refused sooner than that.
    reason = "the backend 'opencl' does not start: clCreateContext failed with error -2"
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert reason in command("devices").stderr
    assert reason in command("devices", "--test", "--device", "GPU", status=1).stderr

    # A loader whose platform has no device, as Mesa's are on such a board.
    build_driver(tmp_path / "libOpenCL.so.1", devices=0)
    assert reason in command("devices").stderr

    (tmp_path / "libmali.so").rename(tmp_path / "other.so")
    monkeypatch.setenv("ULNA_OPENCL_LIBRARY", str(tmp_path / "other.so"))
    assert reason in command("devices").stderr
    monkeypatch.setenv("ULNA_OPENCL_LIBRARY", str(tmp_path / "missing.so"))
    assert "missing.so: cannot open shared object file" in command("devices").stderr


def test_devices_says_what_a_boards_library_lacks(command, tmp_path, monkeypatch):
    build_driver(tmp_path / "libwindows.so")
    build_driver(tmp_path / "libmali.so", f"-L{tmp_path}", "-Wl,--no-as-needed", "-lwindows")
    (tmp_path / "libwindows.so").unlink()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    monkeypatch.setenv("OCL_ICD_FILENAMES", "")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert "a device; libmali.so: libwindows.so: cannot open" in command("devices").stderr


def test_programs_and_tuning_are_cached(command, tmp_path):
    softmax = [helper.make_node("Softmax", ["x"], ["y"])]
    (tmp_path / "model.onnx").write_bytes(onnx_bytes(softmax, ["x"], ["y"], (3, 32), "float32"))

    def bench(cache="cache"):
        flags = ("--backend", "opencl", "--tune", "--cache", cache, "--runs", 1, "--json")
        controller, terminal = os.openpty()
        result = command("bench", "model.onnx", *flags, stderr=terminal)
        assert json.loads(result.stdout)["layers"] == {"opencl": 1}
        os.write(terminal, b"end")
        shown = os.read(controller, 4096).decode()
        os.close(terminal)
        os.close(controller)
        return shown

    def listing():
        return {path: path.stat().st_ino for path in (tmp_path / "cache").iterdir()}

    with ThreadPoolExecutor() as pool:
        side_by_side = [pool.submit(bench) for _ in range(2)]
    assert "tuning [" in "".join(job.result() for job in side_by_side)
    files = listing()
    assert len(files) > 1
    assert "tuning" not in bench()
    assert listing() == files

    for path in files:
        path.write_bytes(path.read_bytes()[:-1] + b"?")
    assert "tuning" in bench()
    assert listing().keys() == files.keys()
    assert "tuning" in bench(cache="model.onnx/no folder can be here")

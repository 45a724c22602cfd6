"""A model's file may change, shrink or go away under a session."""

import os
import pickle
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import ulna

WIDTH = 192
FORMS = ["raw", "listed", "constant", "external", "saved", "portable"]


def network(seed, form="raw", batch=1):
    """An embedding and a sum that are used as they are, and two products that are packed."""
    random = np.random.default_rng(seed)
    shapes = {"table": (500, WIDTH), "a": (WIDTH, WIDTH), "b": (WIDTH, 8192), "shift": (8192,)}
    arrays = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    nodes = [
        helper.make_node("Gather", ["table", "x"], ["rows"]),
        helper.make_node("MatMul", ["rows", "a"], ["hidden"]),
        helper.make_node("Tanh", ["hidden"], ["bent"]),
        helper.make_node("MatMul", ["bent", "b"], ["wide"]),
        helper.make_node("Max", ["wide", "shift"], ["y"]),
    ]
    tensors = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    if form == "listed":
        halves = arrays["a"].astype(np.float16)
        tensors[0] = helper.make_tensor("table", TensorProto.FLOAT, (500, WIDTH), arrays["table"])
        tensors[1] = helper.make_tensor("halves", TensorProto.FLOAT16, halves.shape, halves)
        nodes.insert(0, helper.make_node("Cast", ["halves"], ["a"], to=TensorProto.FLOAT))
    if form == "constant":
        nodes = [helper.make_node("Constant", [], [t.name], value=t) for t in tensors] + nodes
        tensors = []
    x = helper.make_tensor_value_info("x", TensorProto.INT64, [batch])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [batch, 8192])
    graph = helper.make_graph(nodes, "g", [x], [y], tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def write(folder, seed, form, batch=1):
    folder.mkdir()
    path = folder / "model"
    external = form == "external"
    onnx.save(network(seed, form, batch), path, save_as_external_data=external, location="data")
    if form in ("saved", "portable"):
        ulna.Session(path.read_bytes(), use_prepared=False).save(path)
    if form == "portable":
        path.write_bytes(ulna.Session(path).__getstate__()[0])
    return path


def overwrite(live, other):
    """In place, and with the old times put back, as `cp -p` can."""
    for path in live.iterdir():
        before = path.stat()
        shutil.copyfile(other / path.name, path)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def truncate(live, _):
    for path in live.iterdir():
        os.truncate(path, 100)


def answer(session, *rows):
    return session.run(np.array(rows, np.int64))["y"]


def same_or_file_error(compute, expected):
    try:
        np.testing.assert_array_equal(compute(), expected)
    except ulna.Error as error:
        assert error.kind == "file"
        assert "has changed" in str(error)


@pytest.mark.parametrize("change", [overwrite, truncate])
@pytest.mark.parametrize("batch", [1, "N"])
@pytest.mark.parametrize("form", FORMS)
def test_a_session_keeps_its_answers_when_the_file_changes(tmp_path, form, batch, change):
    path = write(tmp_path / "live", 1, form, batch)
    other = write(tmp_path / "other", 2, form, batch)
    truth = ulna.Session(network(1, form, batch).SerializeToString())
    session = ulna.Session(path)
    change(path.parent, other.parent)

    for row in (3, 499):
        np.testing.assert_array_equal(answer(session, row), answer(truth, row))
    np.testing.assert_array_equal(answer(session.clone(), 7), answer(truth, 7))
    assert session.metadata == truth.metadata
    if batch == "N":
        np.testing.assert_array_equal(answer(session, 1, 2, 3), answer(truth, 1, 2, 3))

    def saved():
        session.save(tmp_path / "saved.ulna")
        return answer(ulna.Session(tmp_path / "saved.ulna"), 5)

    same_or_file_error(saved, answer(truth, 5))
    same_or_file_error(lambda: answer(pickle.loads(pickle.dumps(session)), 5), answer(truth, 5))


@pytest.mark.parametrize("batch", [1, "N"])
def test_integer_weights_that_are_packed_in_pieces(tmp_path, batch):
    random = np.random.default_rng(0)
    constants = {"w": random.integers(-127, 128, (701, 1003), np.int8), "zero": np.int8(0)}
    constants |= {"step": np.float32(0.01), "wide_step": np.float32(0.5)}
    nodes = [
        helper.make_node("DequantizeLinear", ["x", "step", "zero"], ["real_x"]),
        helper.make_node("DequantizeLinear", ["w", "step", "zero"], ["real_w"]),
        helper.make_node("Gemm", ["real_x", "real_w"], ["real_y"], transB=1),
        helper.make_node("QuantizeLinear", ["real_y", "wide_step", "zero"], ["y"]),
    ]
    x = helper.make_tensor_value_info("x", TensorProto.INT8, [batch, 1003])
    y = helper.make_tensor_value_info("y", TensorProto.INT8, [batch, 701])
    tensors = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "g", [x], [y], tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, tmp_path / "model")
    session = ulna.Session(tmp_path / "model")
    truncate(tmp_path, None)

    truth = ulna.Session(model.SerializeToString(), backends=["reference"])
    for rows in (1, 5) if batch == "N" else (1,):
        given = random.integers(-128, 128, (rows, 1003), np.int8)
        np.testing.assert_array_equal(session.run(given)["y"], truth.run(given)["y"])


@pytest.mark.parametrize("form", FORMS)
def test_a_file_that_is_replaced_or_removed_can_still_be_saved(tmp_path, form):
    path = write(tmp_path / "live", 1, form)
    session = ulna.Session(path)
    write(tmp_path / "other", 2, form).rename(path)
    shutil.rmtree(path.parent)
    np.testing.assert_array_equal(
        answer(pickle.loads(pickle.dumps(session)), 9), answer(session, 9)
    )


@pytest.mark.parametrize("form", FORMS)
def test_a_mapped_file_gives_the_same_answers(tmp_path, form):
    path = write(tmp_path / "live", 1, form)
    mapped = ulna.Session(path, map_file=True)
    assert str(path) in Path("/proc/self/maps").read_text()
    np.testing.assert_array_equal(answer(mapped, 4), answer(ulna.Session(path), 4))


def test_real_models_keep_their_answers_when_the_file_is_zeroed(test_data, tmp_path):
    names = ["blazeface_full_range_sparse_fp16.tflite", "mobilenet_v2_100_224_int8.tflite"]
    for name in [*names, "yamnet_audio_classifier.tflite", "squeezenet_fp16.onnx"]:
        contents = (test_data / "models" / name).read_bytes()
        (tmp_path / name).write_bytes(contents)
        session, truth = ulna.Session(tmp_path / name), ulna.Session(contents)
        (tmp_path / name).write_bytes(bytes(len(contents) // 2))
        info = session.inputs[0]
        x = np.random.default_rng(0).uniform(0, 100, info.shape).astype(info.dtype)
        np.testing.assert_equal(session.run(x), truth.run(x))
        assert session.metadata == truth.metadata


def test_many_sessions_leave_descriptors_to_the_application(tmp_path):
    path = write(tmp_path / "live", 1, "raw")
    script = f"""
import ulna
sessions = [ulna.Session({str(path)!r}, threads=1) for _ in range(40)]
files = [open("/dev/null") for _ in range(12)]
"""

    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    subprocess.run([sys.executable, "-c", script], preexec_fn=few_descriptors, check=True)


def test_saving_never_replaces_the_model_or_its_data(tmp_path):
    path = write(tmp_path / "live", 1, "external")
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    (tmp_path / "link").symlink_to(path)
    session = ulna.Session(tmp_path / "link", external_data_dir=path.parent)
    for target in (path, path.parent / "data", tmp_path / "live/../link"):
        with pytest.raises(ulna.Error, match="the model was read from it"):
            session.save(target)
    assert before == {file: file.read_bytes() for file in path.parent.iterdir()}

    session.save(tmp_path / "saved.ulna")
    ulna.Session(tmp_path / "saved.ulna").save(tmp_path / "saved.ulna")
    again = ulna.Session(tmp_path / "saved.ulna")
    np.testing.assert_array_equal(answer(again, 2), answer(session, 2))


def test_a_hub_cache_links_model_and_data_into_one_folder(tmp_path):
    path = write(tmp_path / "blobs", 1, "external")
    expected = answer(ulna.Session(path), 2)
    (tmp_path / "blobs/data").rename(tmp_path / "blobs/0a1b")
    snapshot = tmp_path / "snapshots/main"
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../blobs/model")
    (snapshot / "data").symlink_to("../../blobs/0a1b")
    np.testing.assert_array_equal(answer(ulna.Session(snapshot / "model.onnx"), 2), expected)

    (tmp_path / "blobs/0a1b").rename(tmp_path / "secret")
    (tmp_path / "blobs/0a1b").symlink_to("../secret")
    with pytest.raises(ulna.Error, match="not inside"):
        ulna.Session(snapshot / "model.onnx")


@pytest.mark.parametrize(
    ("contents", "name"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (b"\xef\xbb\xbf\r\n<!DOCTYPE html>\n<html>" + b" " * 200_000, "HTML page"),
        (b"<html><body>Not found</body></html>", "HTML page"),
    ],
    ids=["pointer", "large page", "small page"],
)
def test_a_failed_download_is_named(tmp_path, contents, name):
    (tmp_path / "model.onnx").write_bytes(contents)
    for source in (tmp_path / "model.onnx", contents):
        with pytest.raises(ulna.Error, match=name):
            ulna.Session(source)


def test_input_shapes_override_a_fixed_batch_and_are_saved(tmp_path):
    contents = network(1).SerializeToString()
    expected = np.concatenate([answer(ulna.Session(contents), row) for row in (4, 5, 6)])
    session = ulna.Session(contents, input_shapes={"x": (3,)})
    session.save(tmp_path / "three.ulna")
    for three in (
        session,
        ulna.Session(tmp_path / "three.ulna"),
        pickle.loads(pickle.dumps(session)),
    ):
        assert (three.inputs[0].shape, three.outputs[0].shape) == ((3,), (3, 8192))
        np.testing.assert_allclose(answer(three, 4, 5, 6), expected, atol=1e-4)

    opened = ulna.Session(tmp_path / "three.ulna", input_shapes={"x": (None,)})
    assert answer(opened, 1, 2).shape == (2, 8192)
    with pytest.raises(ulna.Error, match="no input 'z'; the model has: x"):
        ulna.Session(contents, input_shapes={"z": (3,)})
    with pytest.raises(ulna.Error, match="a size must be"):
        ulna.Session(contents, input_shapes={"x": (-3,)})


@pytest.mark.parametrize(
    "name", ["mlperf_tiny_anomaly_toycar_float", "mlperf_tiny_resnet8_cifar10_float"]
)
def test_input_shapes_resize_a_tflite_model_as_litert_does(test_data, name):
    from ai_edge_litert.interpreter import Interpreter

    path = test_data / "models" / f"{name}.tflite"
    litert = Interpreter(str(path))
    (given,), (result,) = litert.get_input_details(), litert.get_output_details()
    x = np.random.default_rng(0).random((3, *given["shape"][1:]), np.float32)
    litert.resize_tensor_input(given["index"], x.shape)
    litert.allocate_tensors()
    litert.set_tensor(given["index"], x)
    litert.invoke()
    session = ulna.Session(path, input_shapes={given["name"]: x.shape})
    expected = litert.get_tensor(result["index"])
    assert session.outputs[0].shape == expected.shape
    np.testing.assert_allclose(session.run(x)[result["name"]], expected, rtol=1e-4, atol=1e-4)

"""How tensors are stored, and what becomes of files that are damaged or ask for too much."""

import contextlib

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import ulna
from onnx_case import assert_same, declare, floats, ints, load, make_model, node_model

X = floats(2, 50)
WEIGHTS = floats(50, 3)


def constant_model():
    """It gives the initializer "w", which the caller adds."""
    return make_model([helper.make_node("Identity", ["w"], ["y"])], {}, ["y"])


@pytest.mark.parametrize("code", [1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13])
@pytest.mark.parametrize("count", [0, 3, 200])
def test_elements_in_typed_fields(code, count):
    values = (np.arange(count) * 37 - 50).astype(helper.tensor_dtype_to_np_dtype(code))
    model = constant_model()
    model.graph.initializer.append(helper.make_tensor("w", code, [count], values))
    np.testing.assert_array_equal(load(model).run({})["y"], values, strict=True)


@pytest.mark.parametrize("indices", [ints(1, 77), ints(0, 1, 1, 37).reshape(2, 2)])
def test_sparse_initializer(indices):
    values = numpy_helper.from_array(np.array([5, 7], np.float32), "w")
    model = constant_model()
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(indices), [2, 40])
    model.graph.sparse_initializer.append(sparse)
    expected = np.zeros((2, 40), np.float32)
    expected[0, 1], expected[1, 37] = 5, 7
    assert_same(load(model).run({}), [expected])

    model.graph.sparse_initializer[0].dims[1] = 30
    with pytest.raises(ulna.Error, match="sparse index"):
        load(model)


def test_initializers_are_not_inputs():
    model, inputs = node_model("MatMul", X, WEIGHTS)
    model.graph.input.insert(0, declare("c0", WEIGHTS))
    session = load(model)
    assert [info.name for info in session.inputs] == ["x"]
    assert_same(session.run(inputs), [X @ WEIGHTS])


def test_an_output_type_that_is_not_declared_is_worked_out():
    assert load(node_model("ArgMax", X)[0]).outputs[0].dtype == np.int64


def test_wrong_value_info_is_not_relied_on():
    nodes = [helper.make_node("Neg", ["x"], ["t"]), helper.make_node("Shape", ["t"], ["y"])]
    model = make_model(nodes, {"x": X}, ["y"])
    model.graph.value_info.append(declare("t", floats(7)))
    assert_same(load(model).run(X), [ints(2, 50)])


def save_external(folder, location, **entries):
    """A model in folder/model/, whose weights are said to lie 3 bytes into a file."""
    (folder / "model").mkdir()
    for name in ("model/weights.bin", "outside.bin"):
        (folder / name).write_bytes(b"pad" + WEIGHTS.tobytes())
    model, _ = node_model("MatMul", X, WEIGHTS)
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, "offset": 3, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    path = folder / "model/net.onnx"
    path.write_bytes(model.SerializeToString())
    return path


def test_external_data(tmp_path, monkeypatch):
    path = save_external(tmp_path, "./weights.bin")
    monkeypatch.chdir(path.parent)
    for session in (
        load(path),
        load(path.name),
        load(path.read_bytes(), external_data_dir=path.parent),
    ):
        assert_same(session.run(X), [X @ WEIGHTS])
    with pytest.raises(ulna.Error, match="external_data_dir"):
        load(path.read_bytes())


@pytest.mark.parametrize(
    "location",
    ["../outside.bin", "a/../../outside.bin", "{}/outside.bin", "link", "up/outside.bin"],
)
def test_external_data_stays_inside_the_folder(tmp_path, location):
    path = save_external(tmp_path, location.format(tmp_path))
    (path.parent / "link").symlink_to("../outside.bin")
    (path.parent / "up").symlink_to("..")
    with pytest.raises(ulna.Error, match="inside"):
        load(path)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "missing.bin"}, "missing.bin"),
        ({"location": "."}, "directory"),
        ({"offset": 4}, "cut off"),
        ({"offset": 2**64 - 1}, "cut off"),
        ({"offset": -1}, "whole number"),
        ({"length": 8}, "needs 600 bytes"),
    ],
)
def test_bad_external_data(tmp_path, entries, message):
    with pytest.raises(ulna.Error, match=message):
        load(save_external(tmp_path, **{"location": "weights.bin", **entries}))


def test_every_blocker_is_listed_at_once():
    nodes = [
        helper.make_node("Frobnicate", ["x"], ["a"], name="first"),
        helper.make_node("Relu", ["a"], ["b"], flavour=1),
        helper.make_node("Pad", ["b", "pads"], ["c"], name="third", mode="mirror"),
        helper.make_node("Cast", ["c"], ["d"], name="fourth", to=TensorProto.FLOAT8E5M2),
        helper.make_node("Relu", ["d"], ["y"], name="fifth", domain="example.org"),
    ]
    model = make_model(nodes, {"x": X}, ["y"], {"pads": ints(0, 0, 0, 0)})
    model.graph.input.append(helper.make_tensor_sequence_value_info("list", 1, None))
    with pytest.raises(ulna.Error) as caught:
        load(model)
    for parts in [
        ("first", "Frobnicate"),
        ("'b'", "flavour"),
        ("third", "mirror", "reflect"),
        ("fourth", "float8e5m2"),
        ("fifth", "example.org.Relu"),
        ("list", "sequence"),
    ]:
        assert any(all(part in line for part in parts) for line in str(caught.value).splitlines())


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([("Neg", ["ghost"], ["y"])], "reads 'ghost'"),
        ([("Neg", ["y"], ["t"]), ("Neg", ["t"], ["y"])], "cycle"),
        ([("Neg", ["x"], ["y"]), ("Abs", ["x"], ["y"])], "defined twice"),
        ([("Add", ["x"], ["y"])], "missing"),
        ([("Concat", ["x"], ["y"])], "'axis' is missing"),
    ],
)
def test_graphs_that_break_the_rules(nodes, message):
    with pytest.raises(ulna.Error, match=message):
        load(make_model([helper.make_node(*node) for node in nodes], {"x": X}, ["y"]))


def test_an_attribute_of_the_wrong_type():
    with pytest.raises(ulna.Error, match="'axis' must be of type int"):
        load(node_model("Softmax", X, axis=1.0)[0])


def test_a_newer_opset_is_refused_by_its_number():
    opset = onnx.defs.onnx_opset_version() + 1
    with pytest.raises(ulna.Error, match=f"opset {opset}"):
        load(node_model("Relu", X, opset=opset)[0])


def test_deep_nesting_is_refused():
    def field(number, content):
        size = len(content)
        return (
            bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + content
        )

    graph = b""
    for _ in range(5000):
        graph = field(1, field(5, field(6, graph)))
    with pytest.raises(ulna.Error, match="nested"):
        load(b"\x08\x08" + field(7, graph) + field(8, b"\x10\x15"))


def test_cut_off_damaged_and_foreign_files_are_told_apart():
    data = node_model("MatMul", X, WEIGHTS)[0].SerializeToString()
    for length in range(1, data.index(b"com.microsoft") - 8, 7):
        with pytest.raises(ulna.Error, match="cut off"):
            load(data[:length])
    with pytest.raises(ulna.Error, match="damaged"):
        load(data.replace(b"\x22\x06MatMul", b"\x22\x7fMatMul"))
    for foreign in (
        b"\x89PNG\r\n\x1a\n",
        b"PK\x03\x04",
        b"\xff\xd8\xff\xe0",
        b"text\n",
        b"\x08\x00",
    ):
        with pytest.raises(ulna.Error) as caught:
            load(foreign + bytes(64))
        assert "cut off" not in str(caught.value)


def structure_of(data):
    """The offsets of the bytes that are not weights."""
    is_structure = np.ones(len(data), bool)
    for tensor in onnx.load_from_string(data).graph.initializer:
        elements = numpy_helper.to_array(tensor).tobytes()
        if len(elements) > 64 and (start := data.find(elements)) >= 0:
            is_structure[start : start + len(elements)] = False
    return np.flatnonzero(is_structure)


@pytest.mark.parametrize("name", ["mnist_cnn_float", "micro_kws_m_qdq", "micro_kws_m_qoperator"])
def test_flipped_bits_give_a_result_or_an_error(test_data, name):
    data = (test_data / "models" / f"{name}.onnx").read_bytes()
    shape = [dim or 1 for dim in load(data).inputs[0].shape]
    offsets = structure_of(data)
    random = np.random.default_rng(0)
    results = 0
    for _ in range(200):
        damaged = bytearray(data)
        damaged[random.choice(offsets)] ^= 1 << random.integers(8)
        with contextlib.suppress(ulna.Error):
            results += bool(load(damaged, threads=1).run(floats(*shape)))
    assert 0 < results < 200

"""What GraphBuilder gives: who owns its weights, and that it is the same model once it is saved."""

import gc
import pickle
import struct
import subprocess
import sys
import weakref

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ulna

MODEL, PREPARED = 1, 5
WIDTH = 64


def noise(seed, *shape):
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype(np.float32)


X = noise(0, 3, WIDTH)


def sections(path, kind):
    """Their contents by their keys."""
    contents = path.read_bytes()
    (count,) = struct.unpack_from("<I", contents, 12)
    rows = struct.iter_unpack("<QQQ16s", contents[32 : 32 + 40 * count])
    return {key: contents[at : at + size] for found, at, size, key in rows if found == kind}


def with_input():
    graph = ulna.GraphBuilder()
    return graph, graph.input("x", "float32", X.shape)


def answer(model):
    return ulna.Session(model).run(X)["y"]


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("rows", [1, WIDTH])
def test_a_constant_is_copied(order, rows):
    weights = np.array(noise(1, rows, WIDTH), order=order)
    expected = X @ weights.T
    graph, x = with_input()
    graph.output("y", graph.fully_connected(x, weights))
    weights[:] = 0
    assert_allclose(answer(graph.build()), expected, atol=1e-5)


def test_a_borrowed_array_lives_as_long_as_a_session():
    weights = noise(1, WIDTH, WIDTH)
    expected, watched = X @ weights.T, weakref.ref(weights)
    graph, x = with_input()
    graph.output("y", graph.fully_connected(x, graph.constant(weights, copy=False)))
    session = ulna.Session(graph.build())
    del graph, x, weights
    gc.collect()
    assert watched() is not None
    assert_allclose(session.run(X)["y"], expected, atol=1e-5)
    del session
    gc.collect()
    assert watched() is None


MEASURE_COPIES = """
import re, sys, numpy as np, ulna
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
weights = np.ones((4096, 4096), np.float32)
before = peak()
graph = ulna.GraphBuilder()
graph.output("y", graph.fully_connected(graph.input("x", "float32", [1, 4096]), eval(sys.argv[1])))
graph.build().save(sys.argv[2])
print((peak() - before) / weights.nbytes)
"""


@pytest.mark.parametrize(
    ("operand", "copies"),
    [("weights", 1), ("weights[::-1]", 1), ("graph.constant(weights, copy=False)", 0)],
)
def test_building_and_saving_make_one_copy_at_most(tmp_path, operand, copies):
    command = [sys.executable, "-c", MEASURE_COPIES, operand, tmp_path / "net.ulna"]
    assert float(subprocess.check_output(command)) == pytest.approx(copies, abs=0.25)


def test_packed_weights_are_found_again_and_told_apart(tmp_path):
    """The weights have one type, and lie among constants that are small, unused or refused."""
    graph, y = with_input()
    expected = X
    for seed in range(3):
        weights, bias = noise(seed, WIDTH, WIDTH) / 4, noise(seed, WIDTH)
        graph.constant(noise(9, WIDTH, WIDTH))
        with pytest.raises(ulna.Error, match="Relu"):
            graph.op("Relu", y, odd=weights)
        held = graph.op("Constant", value=weights) if seed == 1 else weights
        y = graph.clamp(graph.fully_connected(y, held, bias), -1, 1)
        expected = (expected @ weights.T + bias).clip(-1, 1)
    graph.output("y", y)
    built = ulna.Session(graph.build())
    assert_allclose(built.run(X)["y"], expected, atol=1e-5)
    built.save(tmp_path / "built.ulna")

    assert_array_equal(answer(tmp_path / "built.ulna"), built.run(X)["y"])
    ulna.Session(tmp_path / "built.ulna", use_prepared=False).save(tmp_path / "again.ulna")
    parts = sections(tmp_path / "built.ulna", PREPARED)
    assert len(parts) >= 3
    assert parts.keys() == sections(tmp_path / "again.ulna", PREPARED).keys()


def test_a_model_is_not_changed_by_what_is_built_later(tmp_path):
    graph, x = with_input()
    graph.output("y", graph.fully_connected(x, noise(1, WIDTH, WIDTH)))
    first = graph.build()
    first.save(tmp_path / "before.ulna")
    graph.output("z", graph.fully_connected(x, noise(2, WIDTH, WIDTH)))
    second = graph.build()
    del graph, x
    first.save(tmp_path / "after.ulna")
    assert (tmp_path / "before.ulna").read_bytes() == (tmp_path / "after.ulna").read_bytes()
    assert_array_equal(answer(first), answer(second))
    assert_allclose(ulna.Session(second).run(X)["z"], X @ noise(2, WIDTH, WIDTH).T, atol=1e-5)


def test_all_that_was_built_is_saved(tmp_path):
    graph = ulna.GraphBuilder()
    steps = graph.input("x", "int8", [2, WIDTH], ulna.Quantization((0.5,), (3,)), open_axes=[0])
    graph.set_layer_name("named")
    x = graph.op("ai.onnx.LeakyRelu", graph.dequantize(steps), alpha=0.1)
    graph.set_layer_name("")
    x = graph.op("com.microsoft.QuickGelu", graph.add(x, noise(1, WIDTH)))
    x = graph.concat([x, np.zeros((0, WIDTH), np.float32)], 0)
    graph.output("y", graph.quantize(x, "uint8", ulna.Quantization((0.25,), (9,))))
    graph.output("places", graph.op("NonZero", x))
    graph.output("last", graph.op("SequenceAt", graph.op("SplitToSequence", x), np.int64(-1)))
    built = ulna.Session(graph.build())
    built.save(tmp_path / "net.ulna")

    given = (X * 99).astype(np.int8)
    expected = built.run(given)
    assert built.metadata.properties == {
        "format": "ONNX",
        "opsets": "ai.onnx 23, com.microsoft 1",
        "producer": "ulna::GraphBuilder",
    }
    assert built.outputs[0].quantization == ulna.Quantization((0.25,), (9,))
    for loaded in ulna.Session(tmp_path / "net.ulna"), pickle.loads(pickle.dumps(built)):
        assert (loaded.inputs, loaded.outputs) == (built.inputs, built.outputs)
        assert loaded.metadata == built.metadata
        for name, result in loaded.run(given).items():
            assert_array_equal(result, expected[name], strict=True)
        assert loaded.placement() == built.placement()
    (model,) = sections(tmp_path / "net.ulna", MODEL).values()
    assert "SplitToSequence" in [node.op_type for node in onnx.load_from_string(model).graph.node]


def test_every_kind_of_attribute_is_the_same_when_saved():
    seen = []

    class Spy:
        def infer(self, inputs, attributes):
            seen.append({name: np.asarray(value).tolist() for name, value in attributes.items()})
            return inputs

        def run(self, inputs, attributes):
            return inputs

    given = {"i": -3, "f": 0.1, "s": "", "ints": [0], "reals": [0.1, 2.0], "texts": ["a", ""]}
    given |= {"few": np.arange(3), "many": np.arange(300)}
    graph = ulna.GraphBuilder(custom_operators={"test.Spy": Spy()})
    graph.output("y", graph.op("test.Spy", graph.input("x", "float32", [1]), **given))
    session = ulna.Session(graph.build())
    session.__setstate__(session.__getstate__())
    tenth = float(np.float32(0.1))
    expected = given | {"f": tenth, "s": b"", "reals": [tenth, 2], "texts": [b"a", b""]}
    expected |= {"few": [0, 1, 2], "many": list(range(300))}
    assert len(seen) >= 3
    assert all(attributes == expected for attributes in seen)


def test_types_are_followed_through_a_sequence():
    graph, x = with_input()
    sequence = graph.op("SequenceInsert", graph.op("SequenceConstruct", x), noise(1, 2, WIDTH))
    last = graph.op("SequenceAt", sequence, np.int64(1))
    assert (sequence.type, last.type.shape) == (None, (2, WIDTH))
    with pytest.raises(ulna.Error, match="sequence"):
        graph.op("Relu", sequence)
    graph.output("y", graph.op("ConcatFromSequence", sequence, axis=0))
    assert_array_equal(answer(graph.build()), np.concatenate([X, noise(1, 2, WIDTH)]))


def test_a_detector_is_saved_with_its_post_processing(tmp_path):
    anchors = np.float32([[9, 9, 2, 2], [1, 1, 2, 2], [1, 1, 2, 2]])
    options = {"num_classes": 1, "max_detections": 3, "max_classes_per_detection": 1}
    options |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.5}
    options |= {f"{side}_scale": 1.0 for side in "yxhw"}
    graph = ulna.GraphBuilder()
    operands = np.zeros((1, 3, 4), np.float32), graph.input("x", "float32", [1, 3, 1]), anchors
    results = graph.op_with_outputs("ulna.DetectionPostProcess", 4, *operands, **options)
    for name, value in zip(["boxes", "classes", "scores", "count"], results, strict=True):
        graph.output(name, value)
    graph.build().save(tmp_path / "net.ulna")
    found = ulna.Session(tmp_path / "net.ulna").run(np.float32([[[0.25], [0.5], [1]]]))
    assert {name: array.tolist() for name, array in found.items()} == {
        "boxes": [[[0, 0, 2, 2], [8, 8, 10, 10], [0, 0, 0, 0]]],
        "classes": [[0, 0, 0]],
        "scores": [[1, 0.25, 0]],
        "count": [2],
    }

"""Lengths that depend on the data, and what is decided once for a model."""

import ctypes

import numpy as np
import pytest
from onnx.helper import make_node

import ulna
from onnx_case import assert_same, check, floats, ints, load, make_model, onnx_runtime

CLASSES = 20


def detector():
    """As exporters write it: each class's scores and boxes get a NonZero of their own."""
    nodes, constants = [], {"least": np.float32(0.5)}
    for c in range(CLASSES):
        constants[f"class{c}"] = np.int64(c)
        nodes.append(make_node("Gather", ["scores", f"class{c}"], [f"row{c}"]))
        nodes.append(make_node("Greater", [f"row{c}", "least"], [f"keep{c}"]))
        for source, name in [(f"row{c}", f"score{c}"), ("boxes", f"box{c}")]:
            nodes.append(make_node("NonZero", [f"keep{c}"], [f"{name}.at"]))
            nodes.append(make_node("Transpose", [f"{name}.at"], [f"{name}.rows"]))
            nodes.append(make_node("GatherND", [source, f"{name}.rows"], [name]))
    for name in ("score", "box"):
        nodes.append(make_node("Concat", [f"{name}{c}" for c in range(CLASSES)], [name], axis=0))
    return make_model(nodes, picture(0), ["score", "box"], constants)


def picture(seed):
    return {"scores": floats(CLASSES, 300, seed=seed), "boxes": floats(300, 4)}


def plans_made(session, inputs):
    profile = ulna.Profile()
    session.run(inputs, profile=profile)
    return sum(event.op == "planning" for event in profile.events)


def test_a_repeated_nonzero_asks_for_one_length():
    session = load(detector())
    assert plans_made(session, picture(0)) == CLASSES
    assert plans_made(session, picture(0)) == 0
    for seed in range(3):
        assert_same(session.run(picture(seed)), onnx_runtime(detector(), picture(seed)))


class HeapInfo(ctypes.Structure):
    _fields_ = (
        ("before", ctypes.c_size_t * 7),
        ("used", ctypes.c_size_t),
        ("_", ctypes.c_size_t * 2),
    )


def heap_bytes():
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = HeapInfo
    return mallinfo().used


def test_counts_leave_few_plans_behind_and_those_are_reported():
    session = load(detector(), threads=1)
    session.run(picture(0))
    heap, plans = heap_bytes(), session.memory().plan_bytes
    for seed in range(1, 200):
        session.run(picture(seed))
    memory = session.memory()
    assert memory.plan_bytes < 2.2 * 2**20
    assert memory.plan_bytes - plans == pytest.approx(heap_bytes() - heap, rel=0.15)
    assert memory.held_bytes >= memory.plan_bytes + memory.arena_bytes


def test_nodes_that_only_look_alike_are_not_merged():
    x = floats(4, 4)
    nodes = [
        make_node("Softmax", ["x"], ["a"], axis=0),
        make_node("Softmax", ["x"], ["b"], axis=1),
        make_node("Gather", ["x", "zero"], ["c"]),
        make_node("Gather", ["x", "one"], ["d"]),
        make_node("MaxPool", ["image"], ["e"], kernel_shape=[2]),
        make_node("MaxPool", ["image"], ["f", "g"], kernel_shape=[2]),
        make_node("LeakyRelu", ["w"], ["h"], alpha=0.5),
        make_node("LeakyRelu", ["w"], ["i"], alpha=0.25),
    ]
    constants = {"zero": ints(0), "one": ints(1), "w": -abs(floats(3))}
    inputs = {"x": x, "image": floats(1, 2, 5)}
    check(make_model(nodes, inputs, list("abcdefghi"), constants), inputs)


def test_equal_random_nodes_draw_apart():
    x = {"x": floats(50)}
    nodes = [make_node("RandomUniformLike", ["x"], [name]) for name in "ab"]
    results = load(make_model(nodes, x, ["a", "b"])).run(x)
    assert not np.array_equal(results["a"], results["b"])


def test_every_layer_is_seen_though_it_repeats_another():
    x = {"x": floats(5)}
    nodes = [make_node("Relu", ["x"], [name], name=name) for name in "ab"]
    seen = []
    load(make_model(nodes, x, ["a", "b"]), on_layer_output=lambda y: seen.append(y.layer)).run(x)
    assert seen == ["a", "b"]

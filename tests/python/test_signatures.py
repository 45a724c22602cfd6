"""Session.for_signature: sessions on one TFLite model that share its weights and variables."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ulna
from onnx_case import floats
from test_tflite_control import X, accumulate, handle, signed
from tflite_writer import Model, options
from tiny_models import identity

WEIGHTS = floats(512, 256)


def storing(first=None):
    """`add` adds to a variable, `write` replaces it, and `read` gives it less x. Each meets the
    variable after a different number of others."""
    model = Model()
    graphs = {"add": model, "read": model.subgraph(), "write": model.subgraph()}
    if first is not None:
        setup = model.subgraph()
        setup.operator("ASSIGN_VARIABLE", [handle(setup, "total"), setup.constant(first)], [])
    for position, (key, graph) in enumerate(graphs.items()):
        x = graph.input(shape=[3])
        for other in range(position):
            graph.operator("ASSIGN_VARIABLE", [handle(graph, f"{key} {other}"), x], [])
        if first is not None:
            graph.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=setup.index))
        total = handle(graph, "total")
        if key == "add":
            y = accumulate(graph, total, x)
        elif key == "read":
            y = graph.apply("SUB", [graph.apply("READ_VARIABLE", [total], shape=[3]), x], shape=[3])
        else:
            graph.operator("ASSIGN_VARIABLE", [total, x], [])
            y = graph.apply("NEG", [x], shape=[3])
        graph.returns(y)
        model.signature(key, graph, {"x": x}, {"y": y})
    return bytes(model)


def value(session):
    return session.run(X * 0)["y"].tolist()


def projecting():
    """`prefill` and `decode` multiply 64 rows and one by the same buffer of weights."""
    model = Model()
    weights = model.table.tensors[model.constant(WEIGHTS)]
    for key, graph, rows in (("prefill", model, 64), ("decode", model.subgraph(), 1)):
        x = graph.input(shape=[rows, 256])
        shared = graph.tensor(shape=WEIGHTS.shape, buffer=weights.buffer)
        y = graph.apply("FULLY_CONNECTED", [x, shared, -1], options("FullyConnected"))
        graph.returns(y)
        model.signature(key, graph, {"x": x}, {"y": y})
    return bytes(model)


def assert_projects(session):
    x = floats(*session.inputs[0].shape)
    np.testing.assert_allclose(session.run(x)["y"], x @ WEIGHTS.T, atol=1e-4)


def test_it_has_the_ports_of_its_signature():
    subtract = ulna.Session(signed()).for_signature("subtract")
    assert [info.name for info in subtract.inputs] == ["taken", "from"]
    np.testing.assert_equal(subtract.run({"taken": X, "from": X * 3}), {"rest": X * 2})
    np.testing.assert_equal(subtract.for_signature("").run({"x": X}), {"y": -X})
    wider = subtract.for_signature("negate", input_shapes={"value": (None, 2)})
    assert wider.run(floats(5, 2))["negative"].shape == (5, 2)


@pytest.mark.parametrize(
    ("model", "key", "message"),
    [
        (signed(), "x", "no signature 'x'; it has 'negate', 'subtract', 'broken'"),
        (signed(), "broken", "Mystery"),
        (signed(), 3, "signature"),
        (identity([3], "float32"), "decode", "the model has none"),
    ],
    ids=["unknown", "unsupported", "not text", "ONNX"],
)
def test_a_refusal_leaves_the_session_working(model, key, message):
    session = ulna.Session(model)
    with pytest.raises(ulna.Error, match=message):
        session.for_signature(key)
    assert len(session.run(X)) == 1


def test_one_reads_what_another_assigned():
    add = ulna.Session(storing(first=X), signature="add")
    add.run(X)
    # Its own initializer must not undo that.
    read = add.for_signature("read")
    assert value(read) == (X * 2).tolist()
    read.for_signature("write").run(X * 5)
    assert value(read) == value(add) == (X * 5).tolist()
    del add
    assert value(read) == (X * 5).tolist()


def test_a_signature_waits_for_a_variable_that_only_another_assigns():
    read = ulna.Session(storing(), signature="read")
    with pytest.raises(ulna.Error, match="read before it is written"):
        read.run(X)
    write = read.for_signature("write", input_shapes={"x": (None,)})
    for x in (X, X[:1]):
        write.run(x)
        assert value(read) == np.broadcast_to(x, 3).tolist()


def test_a_reset_reaches_all_that_share_the_variable():
    add = ulna.Session(storing(first=X), signature="add")
    read = add.for_signature("read")
    for session in (add, read):
        add.run(X)
        session.reset_state()
        assert value(add) == value(read) == X.tolist()


def test_a_clone_and_a_pickle_have_variables_of_their_own():
    add = ulna.Session(storing(first=X), signature="add")
    read = add.for_signature("read")
    add.run(X)
    for apart in (read.clone(), pickle.loads(pickle.dumps(read))):
        assert value(apart) == X.tolist()
        apart.for_signature("write").run(X * 7)
        assert value(apart) == (X * 7).tolist()
    assert value(read) == (X * 2).tolist()


def test_runs_on_many_threads_take_turns():
    first = ulna.Session(storing(first=X * 0), signature="add")

    def add(_):
        session = first.for_signature("add")
        for _ in range(200):
            session.run(X)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(8)))
    assert value(first) == (X * 1600).tolist()


@pytest.mark.parametrize("keys", [("prefill", "decode"), ("decode", "prefill")])
def test_the_weights_are_held_once(keys):
    first = ulna.Session(projecting(), signature=keys[0])
    second = first.for_signature(keys[1])
    assert_projects(first)
    assert_projects(second)
    assert WEIGHTS.nbytes <= second.memory().weight_bytes < WEIGHTS.nbytes * 1.1


def test_a_saved_model_opens_at_its_signature_and_has_the_others(tmp_path):
    ulna.Session(projecting(), signature="prefill").for_signature("decode").save(tmp_path / "saved")
    decode = ulna.Session(tmp_path / "saved")
    assert decode.inputs[0].shape == (1, 256)
    assert_projects(decode)
    assert_projects(decode.for_signature("prefill"))

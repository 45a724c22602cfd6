"""TFLite's subgraphs, resource variables and signatures."""

import numpy as np
import pytest

import ulna
from tflite_writer import OPTIMISED_KERNELS, Model, assert_agrees, assert_gives, options

X = np.float32([1.5, -2, 3])


def combining(model, op):
    """A subgraph that gives op(a, b)."""
    graph = model.subgraph()
    graph.returns(graph.apply(op, [graph.input(shape=[3]), graph.input(shape=[3])], shape=[3]))
    return graph


def branching(otherwise):
    model = Model()
    condition, x = model.input(bool, [1]), model.input(shape=[3])
    then_index, else_index = combining(model, "ADD").index, combining(model, otherwise).index
    settings = options("If", thenSubgraphIndex=then_index, elseSubgraphIndex=else_index)
    model.returns(model.apply("IF", [condition, x, model.constant(X * 2)], settings, shape=[3]))
    return model


def test_if_takes_either_branch():
    feeds = [[np.array([condition]), X] for condition in (True, False, True)]
    assert_agrees(branching("MUL"), feeds, kernels=OPTIMISED_KERNELS)


def test_an_unsupported_operator_in_a_branch_is_named():
    with pytest.raises(ulna.Error, match="Mystery"):
        ulna.Session(bytes(branching("Mystery"))).run({"t0": np.array([False]), "t1": X})


def looping(step, shape):
    """while (i < limit) { x = step(body, x, i); ++i; }"""
    model = Model()
    condition, body = model.subgraph(), model.subgraph()

    def variables(graph):
        return graph.input(np.int32), graph.input(np.int32), graph.input(shape=shape)

    condition.returns(condition.apply("LESS", variables(condition)[:2], dtype=bool))
    i, limit, x = variables(body)
    body.returns(body.apply("ADD", [i, body.integers(1)], dtype=np.int32), limit, step(body, x, i))
    results = [model.tensor(np.int32), model.tensor(np.int32), model.tensor(shape=shape)]
    settings = options("While", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    model.operator("WHILE", variables(model), results, settings)
    model.returns(*results)
    return model


def counts(*limits):
    return [[np.array(0, np.int32), np.array(limit, np.int32), X] for limit in limits]


def test_while_slices_at_its_counter():
    def add_row(body, x, i):
        table = body.constant(np.arange(12, dtype=np.float32).reshape(4, 3))
        begin = body.apply("PACK", [i, body.integers(0)], options("Pack", valuesCount=2), np.int32)
        masks = options("StridedSlice", shrinkAxisMask=1, beginMask=2, endMask=2)
        row = body.apply("STRIDED_SLICE", [table, begin, begin, body.integers([1, 1])], masks)
        return body.apply("ADD", [x, row], shape=[3])

    model = looping(add_row, [3])
    assert_agrees(model, counts(4, 0, 1), kernels=OPTIMISED_KERNELS)
    with pytest.raises(ulna.Error, match="out of range"):
        ulna.Session(bytes(model)).run(dict(zip(["t3", "t4", "t5"], counts(5)[0], strict=True)))


def test_while_lets_a_shape_grow():
    def double(body, x, _):
        return body.apply("CONCATENATION", [x, x], options("Concatenation"))

    expected = [[limit, limit, np.tile(X, 2**limit)] for limit in (3, 0)]
    assert_gives(looping(double, [3]), counts(3, 0), expected)


def test_composite_runs_its_decomposition():
    model = Model()
    index = combining(model, "SUB").index
    settings = options("StableHLOComposite", name="test.sub", decompositionSubgraphIndex=index)
    operands = [model.input(shape=[3]), model.input(shape=[3])]
    model.returns(model.apply("STABLEHLO_COMPOSITE", operands, settings, shape=[3]))
    assert_gives(model, [[X, X * 3]], [[X * -2]])


def handle(graph, name):
    return graph.apply("VAR_HANDLE", [], options("VarHandle", sharedName=name), "RESOURCE")


def initialise(model, **values):
    setup = model.subgraph()
    for name, value in values.items():
        setup.operator("ASSIGN_VARIABLE", [handle(setup, name), setup.constant(value)], [])
    model.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=setup.index))


def accumulate(graph, variable, x):
    total = graph.apply("ADD", [graph.apply("READ_VARIABLE", [variable], shape=[3]), x], shape=[3])
    graph.operator("ASSIGN_VARIABLE", [variable, total], [])
    return total


def test_resource_variables_persist_until_a_reset():
    model = Model()
    initialise(model, first=X, second=X * 10)
    x = model.input(shape=[3])
    inner = accumulate(model, handle(model, "first"), x)
    outer = accumulate(model, handle(model, "second"), inner)
    model.returns(outer, model.apply("READ_VARIABLE", [handle(model, "first")], shape=[3]))
    assert_agrees(model, [[X], [X * 2], [-X]], kernels=OPTIMISED_KERNELS)


def test_a_reset_keeps_an_arena_that_was_acquired():
    model = Model()
    initialise(model, total=X)
    x = model.input(shape=[3])
    rows = model.apply("TILE", [x, model.constant(np.int32([1000]))], shape=[3000])
    sums = model.apply("SUM", [rows, model.constant(np.int32([0]))], options("Reducer"), shape=[])
    model.returns(sums, accumulate(model, handle(model, "total"), x))
    session = ulna.Session(bytes(model))
    session.acquire()
    held = session.memory().held_bytes
    session.reset_state()
    assert session.memory().held_bytes == held


def test_a_loop_updates_a_resource_variable():
    def step(body, x, _):
        accumulate(body, handle(body, "total"), x)
        return x

    model = looping(step, [3])
    initialise(model, total=X * 0)
    model.returns(model.apply("READ_VARIABLE", [handle(model, "total")], shape=[3]))
    assert_gives(model, counts(3, 0, 2), [[X * 3], [X * 3], [X * 5]])


def test_a_variable_that_was_never_assigned_is_an_error():
    model = Model()
    model.returns(accumulate(model, handle(model, "total"), model.input(shape=[3])))
    with pytest.raises(ulna.Error, match="read before it is written"):
        ulna.Session(bytes(model)).run(X)


def test_a_number_passed_as_a_resource_is_an_error():
    model = Model()
    callee = model.subgraph()
    callee.returns(callee.apply("READ_VARIABLE", [callee.input("RESOURCE")]))
    settings = options("StableHLOComposite", decompositionSubgraphIndex=callee.index)
    model.returns(model.apply("STABLEHLO_COMPOSITE", [model.integers(7)], settings))
    with pytest.raises(ulna.Error, match="variable 7 does not exist"):
        ulna.Session(bytes(model))


def test_a_subgraph_that_calls_itself_is_refused():
    model = Model()
    settings = options("StableHLOComposite", decompositionSubgraphIndex=0)
    model.returns(model.apply("STABLEHLO_COMPOSITE", [model.input()], settings))
    with pytest.raises(ulna.Error, match="subgraph 0 calls itself"):
        ulna.Session(bytes(model))


def signed():
    model = Model()
    model.returns(model.apply("NEG", [model.input(shape=[3], name="x")], name="y"))
    model.signature("negate", model, {"value": 0}, {"negative": 1})
    model.signature("subtract", combining(model, "SUB"), {"taken": 1, "from": 0}, {"rest": 2})
    model.signature("broken", combining(model, "Mystery"), {"a": 0, "b": 1}, {"c": 2})
    return bytes(model)


@pytest.mark.parametrize(
    ("signature", "feed", "output", "expected"),
    [
        (None, {"x": X}, "y", -X),
        ("negate", {"value": X}, "negative", -X),
        ("subtract", {"taken": X, "from": X * 3}, "rest", X * 2),
    ],
)
def test_a_signature_chooses_the_subgraph_and_the_names(signature, feed, output, expected):
    session = ulna.Session(signed(), signature=signature)
    assert [info.name for info in session.inputs] == list(feed)
    np.testing.assert_array_equal(session.run(feed)[output], expected)


def test_an_unknown_signature_lists_those_there_are():
    with pytest.raises(ulna.Error, match="no signature 'x'; it has 'negate', 'subtract', 'broken'"):
        ulna.Session(signed(), signature="x")

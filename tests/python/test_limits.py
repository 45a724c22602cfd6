"""Small models that ask for a great deal are refused before they have taken it."""

import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import helper, numpy_helper

import ulna
from onnx_case import declare, ints, load, make_model

MB = 1 << 20
LIMIT = 16 * MB
# The pages of code that a run touches, and the rounding of large blocks to huge pages.
UNMETERED = 14 * MB
X = np.ones(1, np.float32)

node = helper.make_node


def spread(name, *shape, source="x"):
    """The nodes that repeat a value of one element to this shape."""
    dims = node("Constant", [], [f"{name}_shape"], value=numpy_helper.from_array(ints(*shape)))
    return [dims, node("Expand", [source, f"{name}_shape"], [name])]


def loop(count, nodes, results, outputs, carried=(), name="loop"):
    """The nodes of a Loop. In its body, the iteration is `{name}_i` and a carried c is `c_in`."""
    inputs = [declare(f"{name}_i", np.int64(0)), declare(f"{name}_go", np.bool_(True))]
    inputs += [helper.make_empty_tensor_value_info(f"{value}_in") for value in carried]
    gives = [helper.make_empty_tensor_value_info(value) for value in [f"{name}_go", *results]]
    body = helper.make_graph(nodes, name, inputs, gives)
    trips = node("Constant", [], [f"{name}_n"], value=numpy_helper.from_array(np.int64(count)))
    return [trips, node("Loop", [f"{name}_n", "", *carried], outputs, body=body)]


def names(prefix, count):
    return [f"{prefix}{i}" for i in range(count)]


def model_of(nodes, outputs=("y",), **constants):
    return make_model(nodes, {"x": X}, outputs, constants)


def many_scans():
    body = spread("slice", 4096) + [node("Neg", ["slice"], [name]) for name in names("s", 100)]
    return model_of(loop(200, body, names("s", 100), names("y", 100)), names("y", 100))


def many_carried_values_that_double():
    values = names("c", 40)
    body = [node("Concat", [f"{c}_in"] * 2, [f"{c}_out"], axis=0) for c in values]
    start = [node("Neg", ["x"], [c]) for c in values]
    return model_of(
        start + loop(30, body, [f"{c}_out" for c in values], names("y", 40), values), names("y", 40)
    )


def nested_loops_that_each_hold_a_tensor():
    nodes = [node("Neg", ["x"], ["y0"])]
    for depth in range(1, 30):
        held, inner, y = f"held{depth}", f"inner{depth}", f"y{depth}"
        nodes = [
            *spread(held, MB),
            *loop(1, nodes, [f"y{depth - 1}"], [inner], name=f"loop{depth}"),
            node("Add", [held, inner], [f"sum{depth}"]),
            node("ReduceMax", [f"sum{depth}"], [y], keepdims=0),
        ]
    return model_of(nodes, ["y29"])


def segments_that_each_leave_a_tensor():
    nodes = [node("Cast", ["x"], ["one"], to=7)]
    for i in range(50):
        nodes += [
            node("Constant", [], [f"size{i}"], value_ints=[MB + i]),
            node("Mul", ["one", f"size{i}"], [f"length{i}"]),
            node("Expand", ["x", f"length{i}"], [f"part{i}"]),
        ]
    nodes += [node("ReduceMax", [f"part{i}"], [f"top{i}"]) for i in range(50)]
    return model_of([*nodes, node("Sum", names("top", 50), ["y"])])


def segments_that_each_fold_a_weight():
    nodes = [node("Identity", ["x"], ["y0"])]
    for i in range(50):
        nodes += [
            node("Sign", [f"y{i}"], [f"sign{i}"]),
            node("Cast", [f"sign{i}"], [f"one{i}"], to=7),
            node("Reshape", [f"y{i}", f"one{i}"], [f"z{i}"]),
            node("Constant", [], [f"fill{i}"], value_float=i + 2.0),
            *spread(f"w{i}", MB // 2, source=f"fill{i}"),
            node("Concat", [f"w{i}", f"z{i}"], [f"joined{i}"], axis=0),
            node("ReduceMax", [f"joined{i}"], [f"y{i + 1}"]),
        ]
    return model_of(nodes, ["y50"])


def a_large_constant_on_the_way_to_a_small_one():
    nodes = [*spread("big", 64 * MB, source="c"), node("ReduceSum", ["big"], ["small"])]
    return model_of([*nodes, node("Add", ["x", "small"], ["y"])], c=X)


def a_sparse_constant():
    model = model_of([node("ReduceSum", ["w"], ["small"]), node("Add", ["x", "small"], ["y"])])
    values, indices = numpy_helper.from_array(X, "w"), numpy_helper.from_array(ints(5))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [64 * MB]))
    return model


def weights_that_grow_when_packed():
    # Each group's one column is padded to a whole panel.
    groups, depth = 1024, 1024
    nodes = [
        *spread("w", groups, depth, 1, 1, source="c"),
        *spread("image", 1, groups * depth, 1, 1),
    ]
    return model_of([*nodes, node("Conv", ["image", "w"], ["y"], group=groups)], c=X)


def integers_that_are_evaluated_as_wider_ones():
    nodes = [node("Cast", ["x"], ["byte"], to=2), *spread("a", 2, 3 * MB, source="byte")]
    nodes += [*spread("b", 3 * MB, 2, source="byte"), node("MatMulInteger", ["a", "b"], ["y"])]
    return model_of(nodes)


def a_long_recurrence():
    nodes = [
        *spread("steps", 2 * MB, 1, 1),
        node("LSTM", ["steps", "w", "w"], ["y"], hidden_size=1),
    ]
    return model_of(nodes, w=np.ones((1, 4, 1), np.float32))


def functions_that_each_call_the_last_twice():
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    nodes, functions = [node("Sin", ["x"], ["y"])], []
    for name in names("f", 18):
        functions.append(helper.make_function("local", name, ["x"], ["y"], nodes, opsets))
        nodes = [node(name, [a], [b], domain="local") for a, b in ["xt", "ty"]]
    return make_model(nodes, {"x": X}, ["y"], functions=functions)


def a_sort_of_bytes():
    nodes = [node("Cast", ["x"], ["byte"], to=2), *spread("all", 6 * MB, source="byte")]
    return model_of([*nodes, node("TopK", ["all", "k"], ["y", "where"])], k=ints(1))


def the_tables_of_a_resize():
    nodes = [
        *spread("line", 1, 1, 2),
        node("Resize", ["line", "", "", "to"], ["wide"], mode="cubic"),
    ]
    return model_of([*nodes, node("ReduceMax", ["wide"], ["y"])], to=ints(1, 1, 3 * MB))


GREEDY_MODELS = [
    many_scans,
    many_carried_values_that_double,
    nested_loops_that_each_hold_a_tensor,
    segments_that_each_leave_a_tensor,
    segments_that_each_fold_a_weight,
    a_large_constant_on_the_way_to_a_small_one,
    a_sparse_constant,
    weights_that_grow_when_packed,
    integers_that_are_evaluated_as_wider_ones,
    a_long_recurrence,
    functions_that_each_call_the_last_twice,
    a_sort_of_bytes,
    the_tables_of_a_resize,
]

# Each model gets a forked process, whose peak is its own.
MEASURE = """
import json, os, pathlib, re, sys
import numpy, ulna

def resident(field):
    status = pathlib.Path("/proc/self/status").read_text()
    return int(re.search(field + r":\\s*(\\d+)", status)[1]) * 1024

for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    if os.fork() == 0:
        before, outcome = resident("VmRSS"), "ran"
        try:
            limits = ulna.Limits(total_bytes=int(sys.argv[2]))
            backend = "reference" if "evaluated" in path.stem else "cpu"
            session = ulna.Session(path, limits=limits, backends=[backend], threads=1)
            session.run(numpy.ones(1, numpy.float32))
        except ulna.Error as error:
            outcome = f"{error.kind}: {error}"
        print(json.dumps([path.stem, outcome, resident("VmHWM") - before]), flush=True)
        os._exit(0)
    os.wait()
"""


@pytest.fixture(scope="module")
def measurements(tmp_path_factory):
    folder = tmp_path_factory.mktemp("greedy")
    for make in GREEDY_MODELS:
        (folder / f"{make.__name__}.onnx").write_bytes(make().SerializeToString())
    command = [sys.executable, "-c", MEASURE, folder, str(LIMIT)]
    lines = subprocess.check_output(command, timeout=120).splitlines()
    return {name: rest for name, *rest in map(json.loads, lines)}


@pytest.mark.parametrize("make", GREEDY_MODELS)
def test_memory_stays_within_total_bytes(make, measurements):
    outcome, peak = measurements[make.__name__]
    assert outcome.startswith("limit") and "total_bytes" in outcome
    assert peak < LIMIT + UNMETERED


def test_what_a_loop_gives_back_is_not_counted():
    body = [*spread("wide", MB // 4, source="x_in"), node("Neg", ["wide"], ["wide_out"])]
    body.append(node("ReduceMax", ["wide_out"], ["x_out"]))
    model = model_of(loop(100, body, ["x_out", "wide_out"], ["y", "last"], ["x", "c"]), c=X)
    assert_array_equal(load(model, limits=ulna.Limits(total_bytes=4 * MB)).run(X)["y"], X)


def test_a_session_runs_on_after_a_refusal():
    model = make_model(
        [*loop(0, spread("slice", 1024), ["slice"], ["y"])[1:]],
        {"x": X, "loop_n": np.int64(0)},
        ["y"],
    )
    session = load(model, limits=ulna.Limits(total_bytes=MB))
    for _ in range(3):
        with pytest.raises(ulna.Error, match="total_bytes"):
            session.run({"x": X, "loop_n": np.int64(1000)})
        assert_array_equal(
            session.run({"x": X, "loop_n": np.int64(100)})["y"], np.ones((100, 1024))
        )


def test_the_plans_of_other_shapes_make_way():
    # Each length has a constant of its own.
    nodes = [node("Shape", ["x"], ["length"]), node("Squeeze", ["length"], ["end"])]
    nodes += [node("Range", ["zero", "end", "one"], ["ramp"]), node("Add", ["x", "ramp"], ["y"])]
    model = make_model(nodes, {"x": ints(0)}, ["y"], {"zero": np.int64(0), "one": np.int64(1)})
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "length"
    session = load(model, limits=ulna.Limits(total_bytes=6 * MB))
    for length in range(MB // 8, MB // 8 + 12):
        assert_array_equal(session.run(np.zeros(length, np.int64))["y"], np.arange(length))


def test_layer_outputs_count_but_not_the_copies_that_the_application_keeps():
    kept = []
    options = {"limits": ulna.Limits(total_bytes=4 * MB), "on_layer_output": kept.append}
    body = [*spread("wide", MB // 4), node("ReduceMax", ["wide"], ["top"])]
    load(model_of(loop(10, body, ["top"], ["y"])), **options).run(X)
    assert sum(output.array.nbytes for output in kept) > 10 * MB

    chain = [node("Sin", [f"v{i}"], [f"v{i + 1}"]) for i in range(10)]
    with pytest.raises(ulna.Error, match="total_bytes"):
        load(model_of(spread("v0", MB // 4) + chain, ["v10"]), **options).run(X)


def test_planning_again_and_again_counts_as_work():
    # Every iteration has a new shape, but next to nothing to compute.
    body = [node("Unsqueeze", ["loop_i", "zero"], ["rows"])]
    body += [node("Concat", ["rows", "zero"], ["shape"], axis=0)]
    body += [node("Expand", ["x", "shape"], ["empty"]), node("Size", ["empty"], ["size"])]
    model = model_of(loop(1_000_000, body, ["size"], ["y"]), zero=ints(0))
    session = load(model, limits=ulna.Limits(folding_work=10**6, run_work=10**7))
    with pytest.raises(ulna.Error, match="spent on planning") as refusal:
        session.run(X)
    assert refusal.value.kind == "limit"


def test_computing_a_constant_again_and_again_counts_as_work():
    # The inner loop starts from the constant each time, and never runs.
    nodes = [*spread("big", 100_000, source="c"), node("ReduceSum", ["big"], ["sum"])]
    nodes += spread("start", 100, source="sum")
    inner = loop(0, [node("Neg", ["start_in"], ["out"])], ["out"], ["last"], ["start"], "inner")
    model = model_of(nodes + loop(10_000, inner, ["last"], ["y"]), c=X)
    with pytest.raises(ulna.Error, match="on constants"):
        load(model, limits=ulna.Limits(folding_work=10**6, run_work=10**7)).run(X)

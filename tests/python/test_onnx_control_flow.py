"""Subgraphs, functions, and shapes that change from run to run."""

import numpy as np
import onnx
import pytest
from onnx import helper, parser

import ulna
from onnx_case import (
    BACKENDS,
    HEADER,
    assert_same,
    check,
    declare,
    floats,
    ints,
    load,
    make_model,
    onnx_runtime,
)
from provider_case import provider_session

FUNCTION = '<domain: "local", opset_import: ["": 21, "local": 1]>'


def parse(text):
    return parser.parse_model(HEADER + text)


def check_runs(text, *runs):
    """Each session runs all the inputs in turn, and then again."""
    model = parse(text)
    for backend in BACKENDS:
        session = load(model, backend)
        for arrays in runs * 2:
            inputs = {
                info.name: np.asarray(x) for info, x in zip(session.inputs, arrays, strict=True)
            }
            assert_same(session.run(inputs), onnx_runtime(model, inputs))
    hosted = provider_session(model)
    for arrays in runs * 2:
        inputs = {info.name: np.asarray(x) for info, x in zip(session.inputs, arrays, strict=True)}
        assert_same(dict(enumerate(hosted.run(None, inputs))), onnx_runtime(model, inputs))


def test_batch_changes_through_a_shape_driven_reshape():
    text = """g (float[N, 2, 3] x) => (float[N, 6] y) <int64[1] rest = {-1}> {
        n = Shape<end = 1>(x)
        shape = Concat<axis = 0>(n, rest)
        y = Reshape(x, shape)
    }"""
    check_runs(text, [floats(1, 2, 3)], [floats(2, 2, 3)])


def test_shapes_that_depend_on_values():
    text = """g (float[N] x, int64[1] begin, int64[1] end) => (float[A] y, float[B] z)
    <float zero = {0}, int64[1] first = {0}> {
        positive = Greater(x, zero)
        places = NonZero(positive)
        flat = Squeeze(places, first)
        y = Gather(x, flat)
        z = Slice(x, begin, end)
    }"""
    x = floats(9)
    bounds = [(1, 4), (2, 5), (-3, 99), (5, 2), (-99, -1)]
    check_runs(text, *([x - i, ints(a), ints(b)] for i, (a, b) in enumerate(bounds)))


def test_sequences_that_are_taken_apart_at_once():
    text = """g (float[2, N] x, int64 i) => (float[2] a, float[2, B] b, float[2, 2, B] c)
    <int64 two = {2}, int64 last = {-1}> {
        columns = SplitToSequence<axis = 1, keepdims = 0>(x)
        a = SequenceAt(columns, i)
        pairs = SplitToSequence<axis = -1>(x, two)
        rest = SequenceAt(pairs, last)
        negated = Neg(rest)
        both = SequenceConstruct(rest, negated)
        b = SequenceAt(both, i)
        c = ConcatFromSequence<axis = 1, new_axis = 1>(both)
    }"""
    check_runs(text, [floats(2, 5), 1], [floats(2, 4), -2])


def test_nested_branches_capture_from_every_level():
    text = """g (float[3] x, bool a, bool b) => (float[M] y) <float[3] w = {1, 2, 3}> {
        d = Add(x, w)
        y = If(a) <
            then_branch = t () => (float[M] r) {
                e = Mul(d, w)
                r = If(b) <
                    then_branch = tt () => (float[6] s) { s = Concat<axis = 0>(e, x) },
                    else_branch = te () => (float[3] s) { s = Identity(d) }>
            },
            else_branch = e () => (float[3] r) { r = Identity(w) }>
    }"""
    check_runs(text, *([floats(3), a, b] for a in (True, False) for b in (True, False)))


def test_a_branch_not_taken_is_not_lowered():
    session = load(
        parse("""g (float[3] x, bool c) => (float[3] y) <int64[1] shape = {7}> {
            y = If(c) <then_branch = t () => (float[3] r) { r = Neg(x) },
                       else_branch = e () => (float[7] r) { r = Reshape(x, shape) }>
        }""")
    )
    x = floats(3)
    assert_same(session.run({"x": x, "c": np.array(True)}), [-x])
    with pytest.raises(ulna.Error, match="Reshape"):
        session.run({"x": x, "c": np.array(False)})


GROWING_LOOP = """g (float[2] x, int64 count, bool start, float limit)
=> (float[M] y, float[K, 2] all) {
    y, all = Loop(count, start, x) <
        body = b (int64 i, bool c, float[L] carried) => (bool go, float[L2] grown, float[2] step) {
            f = Cast<to = 1>(i)
            step = Mul(x, f)
            grown = Concat<axis = 0>(carried, step)
            go = Less(f, limit)
        }>
}"""


def test_loops_of_any_length_with_a_carried_shape_that_grows():
    settings = [(3, True, 9), (0, True, 9), (3, False, 9), (50, True, 4)]
    check_runs(
        GROWING_LOOP, *([floats(2), n, start, np.float32(end)] for n, start, end in settings)
    )


def test_an_endless_loop_stops_at_the_cap():
    text = """g (float[1] x) => (float[1] y) <bool yes = {1}> {
        y = Loop("", yes, x) <body = b (int64 i, bool c, float[1] v) => (bool go, float[1] w) {
            go = Identity(c)
            w = Neg(v)
        }>
    }"""
    with pytest.raises(ulna.Error, match="loop_iterations"):
        load(parse(text), limits=ulna.Limits(loop_iterations=100)).run(floats(1))


def test_a_loop_in_a_loop_slices_by_the_counter():
    text = """g (float[4, 3] x, int64 n) => (float[A, B, 1, 3] y)
    <int64[1] one = {1}, int64[1] zero = {0}> {
        y = Loop(n, "") <body = outer (int64 i, bool c) => (bool go, float[B, 1, 3] rows) {
            go = Identity(c)
            rows = Loop(n, "") <body = inner (int64 j, bool d) => (bool on, float[1, 3] row) {
                on = Identity(d)
                sum = Add(i, j)
                begin = Unsqueeze(sum, zero)
                end = Add(begin, one)
                row = Slice(x, begin, end)
            }>
        }>
    }"""
    check_runs(text, [floats(4, 3), 2], [floats(4, 3), 1])


def test_scan_along_other_axes_and_backward():
    text = """g (float[2] start, float[2, T] a, float[T, 2] b, float[2] gain)
    => (float[2] total, float[2, T] sums) {
        total, sums = Scan(start, a, b) <
            num_scan_inputs = 2, scan_input_axes = [-1, 0], scan_input_directions = [1, 0],
            scan_output_axes = [1], scan_output_directions = [1],
            body = f (float[2] s, float[2] p, float[2] q) => (float[2] next, float[2] out) {
                product = Mul(p, q)
                next = Add(s, product)
                out = Mul(next, gain)
            }>
    }"""
    check_runs(text, *([floats(2), floats(2, n), floats(n, 2), floats(2, seed=1)] for n in (4, 1)))


def test_functions_with_references_defaults_and_absent_inputs():
    text = f"""g (float[5] x, bool c) => (float[5] y, float[5] z) <float low = {{-0.1}}> {{
        y = local.outer<slope = 0.5>(x, c, low)
        z = local.outer(x, c)
    }}
    {FUNCTION} outer <slope: float = 0.25> (v, c, low) => (r) {{
        t = If(c) <
            then_branch = a () => (float[5] p) {{ p = local.inner<alpha: float = @slope>(v) }},
            else_branch = b () => (float[5] q) {{ q = local.inner(v) }}>
        r = Clip(t, low)
    }}
    {FUNCTION} inner <alpha> (v) => (r) {{ r = LeakyRelu<alpha: float = @alpha>(v) }}"""
    x = np.array([-2, -0.1, 0, 1, 2], np.float32)
    session = load(parse(text))
    for c, given, default in [(True, 0.5, 0.25), (False, 0.01, 0.01)]:
        expected = [np.maximum(x, x * given).clip(-0.1), np.maximum(x, x * default)]
        assert_same(session.run({"x": x, "c": np.array(c)}), expected)


CALLER = "g (float[1] x) => (float[1] y) { y = local.f0(x) }"


def test_recursion_is_refused():
    with pytest.raises(ulna.Error, match="calls itself"):
        load(parse(f"{CALLER} {FUNCTION} f0 (v) => (r) {{ r = local.f0(v) }}"))


def test_exponential_expansion_is_refused():
    doubling = "{} f{} (v) => (r) {{ t = local.f{next}(v) \n r = local.f{next}(t) }}"
    functions = [doubling.format(FUNCTION, i, next=i + 1) for i in range(40)]
    with pytest.raises(ulna.Error, match="past the limit nodes"):
        load(parse(" ".join([CALLER, *functions, FUNCTION, "f40 (v) => (r) { r = Neg(v) }"])))


def test_nodes_are_sorted_by_what_their_subgraphs_read_too():
    text = """g (float[3] x, bool c) => (float[3] y) {
        y = If(c) <then_branch = t () => (float[3] r) { r = Neg(s) \n s = Exp(b) },
                   else_branch = e () => (float[3] r) { r = Identity(x) }>
        b = Abs(a)
        a = Sin(x)
    }"""
    x = floats(3)
    assert_same(load(parse(text)).run({"x": x, "c": np.array(True)}), [-np.exp(abs(np.sin(x)))])


def test_inputs_without_a_rank_and_with_negative_dimensions():
    model = parse("g (float[] x, float[2, 2] w) => (float[] y) { y = Add(x, w) }")
    model.graph.input[1].type.tensor_type.shape.dim[0].dim_value = -1
    model.graph.input[1].type.tensor_type.shape.dim[1].CopyFrom(onnx.TensorShapeProto.Dimension())
    session = load(model)
    assert [info.shape for info in session.inputs] == [None, (None, None)]
    for x, w in [(floats(3), floats(2, 3)), (floats(4, 1, 1), floats(1, 5))]:
        assert_same(session.run({"x": x, "w": w}), [x + w])


@pytest.mark.parametrize(("axis", "new_axis"), [(0, 1), (-1, 1), (0, 0), (1, 0)])
def test_a_loop_appends_to_a_sequence(axis, new_axis):
    """As TorchScript writes a Python list."""
    scalars = {"i": np.array(0), "going": np.array(True)}
    lists = [helper.make_tensor_sequence_value_info(name, 1, None) for name in ("old", "new")]
    body = helper.make_graph(
        [
            helper.make_node("SequenceAt", ["rows", "i"], ["row"]),
            helper.make_node("Tanh", ["row"], ["result"]),
            helper.make_node("SequenceInsert", ["old", "result"], ["new"]),
            helper.make_node("Identity", ["going"], ["still"]),
        ],
        "body",
        [*(declare(*item) for item in scalars.items()), lists[0]],
        [declare("still", scalars["going"]), lists[1]],
    )
    nodes = [
        helper.make_node("SplitToSequence", ["x"], ["rows"], axis=1, keepdims=0),
        helper.make_node("SequenceLength", ["rows"], ["count"]),
        helper.make_node("SequenceEmpty", [], ["empty"]),
        helper.make_node("Loop", ["count", "true", "empty"], ["all"], body=body),
        helper.make_node("SequenceErase", ["all", "one"], ["fewer"]),
        helper.make_node("SequenceAt", ["rows", "one"], ["second"]),
        helper.make_node("SequenceInsert", ["fewer", "second", "back"], ["edited"]),
        helper.make_node("ConcatFromSequence", ["edited"], ["y"], axis=axis, new_axis=new_axis),
    ]
    inputs = {"x": floats(2, 5, 3)}
    constants = {"true": True, "one": 1, "back": -1}
    check(make_model(nodes, inputs, ["y"], constants), inputs)

"""Sequences whose tensors differ in shape, in straight code, branches and loops."""

import numpy as np
import pytest
from onnx import parser

import ulna
from onnx_case import BACKENDS, HEADER, assert_same, floats, ints, load, onnx_runtime, optimized

CONSTANTS = """<bool yes = {1}, int64 zero = {0}, int64 one = {1}, int64 two = {2},
    int64 last = {-1}, int64[1] first = {0}, int64[1] second = {1}>"""

# Makes `piece`, the first counts[i] rows of x, times i.
PIECE = """k = Gather(counts, i) end = Unsqueeze(k, first) rows = Slice(x, first, end, second)
    factor = Cast<to = 1>(i) piece = Mul(rows, factor) go = Identity(c)"""
APPEND = "new = SequenceInsert(old, piece)"


def loop(step, start="SequenceEmpty()"):
    return f"""start = {start} n = Size(counts)
        all = Loop(n, yes, start) <
            body = b (int64 i, bool c, seq(float) old) => (bool go, seq(float) new) {{
                {PIECE} {step}
            }}>"""


def model_of(nodes, outputs="float[] y", functions=""):
    signature = f"g (float[A, B, C] x, int64[N] counts) => ({outputs})"
    return parser.parse_model(f"{HEADER} {signature} {CONSTANTS} {{ {nodes} }} {functions}")


def check_counts(model, *all_counts, batches=(1, 2)):
    sessions = [*(load(model, backend) for backend in BACKENDS), load(optimized(model))]
    for counts in all_counts:
        for batch in batches:
            inputs = {"x": floats(batch, 5, 3), "counts": ints(*counts)}
            expected = onnx_runtime(model, inputs)
            for session in sessions:
                assert_same(session.run(inputs), expected)


STEPS = {
    "append": APPEND,
    "append-twice": "t = SequenceInsert(old, x) u = Identity(t) new = SequenceInsert(u, piece)",
    "prepend": "new = SequenceInsert(old, piece, zero)",
    "keep-old-unread": f"{APPEND} unused = SequenceLength(old)",
    "read-the-last": """t = SequenceInsert(old, piece) p = SequenceAt(t, zero) q = Neg(p)
        new = SequenceInsert(t, q)""",
    "replace-the-last": """t = SequenceInsert(old, x) u = SequenceErase(t)
        new = SequenceInsert(u, piece)""",
    "start-again": "new = SequenceConstruct(piece, x)",
    "append-in-a-branch": """long = Greater(k, one) new = If(long) <
        then_branch = t () => (seq(float) r) { r = SequenceInsert(old, piece) },
        else_branch = e () => (seq(float) r) { r = Identity(old) }>""",
    "start-again-in-a-branch": """long = Greater(k, one) new = If(long) <
        then_branch = t () => (seq(float) r) { r = SequenceInsert(old, piece) },
        else_branch = e () => (seq(float) r) { r = SequenceConstruct(x) }>""",
    "append-in-a-loop": """new = Loop(k, yes, old) <
        body = inner (int64 j, bool d, seq(float) before) => (bool on, seq(float) after) {
            on = Identity(d) after = SequenceInsert(before, piece)
        }>""",
}


@pytest.mark.parametrize("start", ["SequenceEmpty()", "SplitToSequence<axis = 1>(x, two)"])
@pytest.mark.parametrize("step", STEPS)
def test_a_loop_fills_a_sequence(step, start):
    nodes = f"""{loop(STEPS[step], start)} y = ConcatFromSequence<axis = -2>(all)
        length = SequenceLength(all) front = SequenceAt(all, zero) back = SequenceAt(all, last)"""
    outputs = "float[] y, int64 length, float[] front, float[] back"
    check_counts(model_of(nodes, outputs), [2, 5, 1], [1, 4, 3, 0, 3], [2, 2], [3])


def test_a_loop_that_never_runs_leaves_the_sequence():
    nodes = f"{loop(APPEND, 'SequenceConstruct(x)')} y = ConcatFromSequence<axis = 1>(all)"
    check_counts(model_of(nodes), [], [0, 0])


def test_two_sequences_among_other_carried_and_scanned_values():
    nodes = f"""e = SequenceEmpty() whole = SequenceEmpty<dtype = 7>() n = Size(counts)
        a, total, b, "", steps = Loop(n, yes, e, zero, whole, e) <
            body = f (int64 i, bool c, seq(float) p, int64 sum, seq(int64) q, seq(float) r)
            => (bool go, seq(float) p2, int64 sum2, seq(int64) q2, seq(float) r2, int64 step) {{
                {PIECE} p2 = SequenceInsert(p, piece, zero) sum2 = Add(sum, k)
                range = Range(zero, k, one) q2 = SequenceInsert(q, range)
                r2 = SequenceInsert(r, x) step = Neg(k)
            }}>
        y = ConcatFromSequence<axis = 1>(a) z = ConcatFromSequence<axis = 0>(b)"""
    model = model_of(nodes, "float[] y, int64[] z, int64 total, int64[] steps")
    results = load(model).run({"x": floats(1, 5, 3), "counts": ints(2, 3)})
    assert results["z"].tolist() == [0, 1, 0, 1, 2]
    (node,) = (node for node in model.graph.node if node.op_type == "Loop")
    node.output[3] = "unused"  # ONNX Runtime needs a name.
    check_counts(model, [2, 3], [4, 1, 2])


def test_a_second_loop_reads_each_tensor():
    nodes = f"""{loop(APPEND)} y = Loop(n, yes) <
        body = reader (int64 j, bool d) => (bool on, float sum) {{
            on = Identity(d) item = SequenceAt(all, j) sum = ReduceSum<keepdims = 0>(item)
        }}>"""
    check_counts(model_of(nodes), [2, 5, 1, 5, 2])


def test_edits_anywhere_and_tensors_of_any_rank():
    nodes = """parts = SplitToSequence<axis = 1>(x, counts) sum = ReduceSum<keepdims = 0>(x)
        more = SequenceInsert(parts, sum, one) fewer = local.without(more, two)
        y = SequenceAt(fewer, one) z = SequenceAt(fewer, last)
        rest = SequenceErase(fewer, one) w = ConcatFromSequence<axis = 1>(rest)"""
    function = """<domain: "local", opset_import: ["": 21]>
        without (list, place) => (result) { result = SequenceErase(list, place) }"""
    check_counts(model_of(nodes, "float[] y, float[] z, float[] w", function), [1, 2, 2], [3, 1, 1])


@pytest.mark.parametrize("step", ["append", "append-in-a-branch"])
def test_appending_takes_linear_work(step):
    """Copying the sequence in each iteration would take over 10^8 steps of work."""
    model = model_of(f"{loop(STEPS[step])} y = ConcatFromSequence<axis = 1>(all)")
    inputs = {"x": floats(2, 5, 3), "counts": np.arange(3000) % 3 + 2}
    results = load(model, limits=ulna.Limits(run_work=4 * 10**7)).run(inputs)
    assert_same(results, onnx_runtime(model, inputs))


def test_what_a_loop_appends_counts_against_the_limits():
    model = model_of(f"{loop(APPEND)} y = SequenceAt(all, zero)")
    session = load(model, limits=ulna.Limits(tensor_bytes=2**16))
    with pytest.raises(ulna.Error, match="tensor_bytes"):
        session.run({"x": floats(8, 5, 8), "counts": np.full(100, 5)})


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        ("y = ConcatFromSequence<axis = 0>(all)", "differ along more than axis 0"),
        ("y = ConcatFromSequence<axis = 0, new_axis = 1>(all)", "cannot be stacked"),
        ("y = SequenceAt(all, two)", "index 2"),
        ("y = SequenceAt(x, zero)", "must be a sequence"),
        ("y = Neg(all)", "input 0 is a sequence"),
        ("y = Identity(all)", "it is a sequence"),
        ("t = SequenceInsert(all, counts) y = SequenceAt(t, zero)", "int64"),
    ],
)
def test_misuse_is_an_error(nodes, reason):
    with pytest.raises(ulna.Error, match=reason):
        load(model_of(f"{loop(APPEND)} {nodes}")).run({"x": floats(2, 5, 3), "counts": ints(1, 2)})

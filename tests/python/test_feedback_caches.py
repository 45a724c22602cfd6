"""Feedback where the state is a language model's cache, which grows in place under one plan."""

import numpy as np
import pytest

import ulna
from decoders import FEEDBACK, Chat, decoder, grouped, multi_head, standard, written_out
from onnx_case import floats, load

KINDS = {
    "grouped": grouped(", do_rotary = 1", ", cos, sin"),
    "standard": standard(),
    "written out": written_out(),
}
VARIANTS = {
    "packed": grouped(qkv='packed, "", ""'),
    "interleaved": grouped(", do_rotary = 1, rotary_interleaved = 1", ", cos, sin"),
    "window": grouped(", local_window_size = 4"),
    "soft cap": grouped(", softcap = 1.5, scale = 0.5"),
    "smooth": grouped(", smooth_softmax = 1"),
    "sinks": grouped(", local_window_size = 6", ', "", "", "", "", sinks'),
    "float16": grouped(", do_rotary = 1", ", cos, sin", dtype=np.float16),
    "standard in float16": standard(dtype=np.float16),
    "standard with a cap": standard("is_causal = 1, softcap = 2.0"),
    "multi-head": multi_head(),
}
each_kind = pytest.mark.parametrize("model", KINDS.values(), ids=KINDS)


def started(model, *arguments, prompt=5, **options):
    """A chat after its prompt, and the two tokens that show what grows."""
    chat = Chat(model, *arguments, **options)
    chat.say(prompt)
    chat.go_on(2)
    return chat


@pytest.mark.parametrize("name", KINDS | VARIANTS)
def test_a_token_costs_no_plan(name):
    chat = started((KINDS | VARIANTS)[name])
    assert chat.go_on(12) == 0
    chat.assert_same_state()


@pytest.mark.parametrize("name", KINDS | VARIANTS)
def test_on_the_reference_backend(name):
    started((KINDS | VARIANTS)[name], "reference").assert_same_state()


def test_on_opencl():
    chat = Chat(VARIANTS["sinks"], "opencl", cache_dir="")
    chat.go_on(2)
    chat.assert_same_state()


@pytest.mark.parametrize(
    "model",
    [grouped(more=', "", "", "", bias'), standard("is_causal = 0", "visible")],
    ids=["grouped", "standard"],
)
def test_a_mask_that_grows_with_the_cache(model):
    chat = started(model, batch=2, prompt=1)
    chat.say()
    assert chat.go_on(12) == 0


@each_kind
def test_each_doubling_of_the_capacity_costs_one_plan(model):
    chat = started(model, prompt=250)
    assert chat.go_on(270) == 2
    chat.assert_same_state()


@each_kind
def test_a_prompt_in_pieces(model):
    chat = Chat(model)
    chat.go_on(3, count=24)
    assert chat.go_on(12, count=24) == 1
    for count in (7, 1, 2, 3, 4, 1, 1, 1):
        chat.say(count)
    chat.assert_same_state()


def test_pieces_that_grow_as_the_cache_does():
    """A piece would then have a negative length where the cache is shortest."""
    model = standard()
    chat = Chat(model)
    for count in (40, 1, 2, 4, 8):
        chat.say(count, mask=np.ones((1, 1), np.int64))
    chat.assert_same_state()


@each_kind
def test_a_second_chat_uses_the_plans_of_the_first(model):
    chat = started(model)
    again = Chat(model)
    again.session = chat.session.clone()
    assert again.say(5) + again.go_on(9) == 0
    chat.go_on(2)


@each_kind
def test_going_back_by_giving_the_state(model):
    chat = started(model)
    mask, past, state = chat.mask, chat.past, chat.session.state()
    before = {name: cache.copy() for name, cache in state.items()}
    chat.go_on(6)
    chat.mask, chat.past, chat.given = mask, past, state
    chat.go_on(9)
    chat.assert_same_state()
    np.testing.assert_equal(state, before)


def test_going_back_by_a_shorter_mask():
    chat = started(KINDS["grouped"])
    chat.go_on(4)
    chat.mask = chat.mask[:, :6]
    for _ in range(9):
        chat.say()
        chat.assert_same_state()
    assert chat.go_on(3) == 0


def test_a_batch_that_is_padded_on_the_left():
    chat = Chat(KINDS["written out"], batch=2)
    chat.say(1, mask=np.array([[1], [1]]))
    chat.say(4, mask=np.array([[1, 1, 1, 1, 1], [1, 0, 0, 1, 1]]))
    chat.go_on(2)
    assert chat.go_on(5) == 0


def test_a_batch_whose_rows_have_different_lengths():
    chat = started(KINDS["grouped"], batch=3)
    chat.mask[1, 3:] = chat.mask[2, 5:] = 0
    assert chat.go_on(6) == 0
    chat.assert_same_state()


@pytest.mark.parametrize("room", [16, 256])
def test_a_buffer_of_a_fixed_size(room):
    chat = started(KINDS["grouped"], room=room)
    plans = chat.go_on(12)
    assert room < 256 or plans == 0
    chat.assert_same_state()


TOLD = grouped(lengths="given_last, given_total", inputs="int32[B] given_last, int32 given_total,")


def told(last, total):
    return {"given_last": np.int32([last]), "given_total": np.array(total, np.int32)}


def test_lengths_that_are_inputs():
    chat = Chat(TOLD)
    plans = [chat.say(**told(length, length + 1)) for length in range(12)]
    assert sum(plans[4:]) == 0
    chat.assert_same_state()


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize(("last", "total"), [(9, 9), (200, 9), (9, 10), (-1, 9), (2**31 - 1, 9)])
def test_a_length_past_the_cache_is_refused(last, total, backend):
    chat = Chat(TOLD, backend)
    for length in range(8):
        chat.say(**told(length, length + 1))
    with pytest.raises(ulna.Error, match=r"cannot follow|the length"):
        chat.session.run(chat.inputs() | told(last, total))
    chat.assert_same_state()
    chat.say(**told(8, 9))


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_a_prompt_cannot_reach_the_spare_capacity(backend):
    chat = Chat(TOLD, backend)
    with pytest.raises(ulna.Error, match="the length 5, but there are 3 keys"):
        chat.session.run(chat.inputs(3) | told(4, 3) | chat.given)
    assert chat.session.state() == {}


@pytest.mark.parametrize("hidden", [0, 3], ids=["appending", "overwriting"])
def test_a_run_that_fails_after_the_caches_are_written_leaves_them(hidden):
    after = """
        sum = ReduceSum(attended) nothing = Sub(sum, sum) whole = Cast<to = 7>(nothing)
        index = Add(whole, pick) rows = Gather(to_q, index) row = ReduceSum(rows)
        y = Add(attended, row)"""
    chat = Chat(grouped(result="attended", after=after, inputs="int64 pick,"))
    for _ in range(8):
        chat.say(pick=np.array(0))
    inputs = chat.inputs() | {"pick": 50}
    inputs["mask"][:, :hidden] = 0
    with pytest.raises(ulna.Error, match="Gather"):
        chat.session.run(inputs)
    chat.assert_same_state()
    assert chat.say(pick=np.array(0)) == 0


@each_kind
def test_a_run_that_is_stopped_leaves_the_caches(model):
    stops = []
    chat = started(model, on_layer_output=lambda _: stops and stops.pop()())
    stops.append(lambda: 1 / 0)
    with pytest.raises((ulna.Error, ZeroDivisionError)):
        chat.session.run(chat.inputs())
    chat.assert_same_state()
    chat.say()


def test_a_bad_token_does_not_cost_later_ones_their_plan():
    after = "at = Add(total, pick) row = Gather(places, at) y = Add(attended, row)"
    chat = Chat(standard(result="attended", after=after, inputs="int64 pick,"))
    for _ in range(5):
        chat.say(pick=np.array(0))
    with pytest.raises(ulna.Error, match="Gather"):
        chat.session.run(chat.inputs() | {"pick": 600})
    assert sum(chat.say(pick=np.array(0)) for _ in range(5)) == 0


def test_a_table_of_positions_that_ends_before_the_capacity():
    chat = started(written_out(places=floats(100, 64)))
    assert chat.go_on(93) == 0
    with pytest.raises(ulna.Error, match="index 100 is out of range"):
        chat.session.run(chat.inputs())
    chat.assert_same_state()


def test_a_branch_on_an_input():
    """Optimum's merged decoders choose between a prompt and a token in this way."""
    branches = """
        kept_keys, kept_values = If(use_cache) <
          then_branch = a () => (float[B, 2, P, 16] c, float[B, 2, P, 16] d) {
            c = Identity(past_keys)
            d = Identity(past_values)
          },
          else_branch = b () => (float[B, 2, P, 16] e, float[B, 2, P, 16] f) {
            e = Neg(past_keys)
            f = Neg(past_values)
          }>"""
    chat = Chat(written_out("kept_keys, kept_values", branches, inputs="bool[1] use_cache,"))
    plans = [chat.say(use_cache=np.array([step not in (0, 10)])) for step in range(15)]
    assert sum(plans[4:10]) == sum(plans[12:]) == 0
    chat.assert_same_state()


# Each makes `term`, which is added to the result.
SPECIAL = {
    "one length": "is = Equal(total, twenty) term = Cast<to = 1>(is)",
    "remainder": "rest = Mod(total, eleven) term = Cast<to = 1>(rest)",
    "slice by remainder": """
        rest = Mod(total, eleven) end = Unsqueeze(rest, first)
        part = Slice(q, first, end, last_axis) term = ReduceSum(part)""",
    "slice that passes by": """
        start = Sub(total, eighty) begin = Unsqueeze(start, first) end = Add(begin, one)
        part = Slice(q, begin, end, last_axis) term = ReduceSum(part)""",
    "strided slice that passes by": """
        start = Sub(total, eighty) begin = Unsqueeze(start, first) end = Add(begin, one)
        part = Slice(q, begin, end, last_axis, third) term = ReduceSum(part)""",
    "square of the length": """
        across = Transpose<perm = [0, 1, 3, 2]>(keys) pairs = MatMul(keys, across)
        flat = Flatten(pairs) size = Size(flat) term = Cast<to = 1>(size)""",
    "branch": """
        is = Equal(total, twenty)
        term = If(is) <then_branch = a () => (float[B, L, 64] b) { b = Neg(q) },
                       else_branch = c () => (float[B, L, 64] d) { d = Abs(q) }>""",
    "mean of the cache": "term = ReduceMean(values)",
    "highest of the old cache": "both = Concat<axis = 2>(past_keys, keys) term = ReduceMax(both)",
    "last rows": "rows = Slice(keys, back, far, third) term = ReduceSum(rows)",
    "first row": "row = Slice(keys, first, second, third) term = ReduceSum(row)",
    "row by length": "row = Gather<axis = 2>(keys, held) term = ReduceSum(row)",
    "row from the end": "row = Gather<axis = 2>(keys, last_axis) term = ReduceSum(row)",
    "mean of the mask": "real = Cast<to = 1>(mask) term = ReduceMean(real)",
    "count of the cache": "size = Size(keys) real = Cast<to = 1>(size) term = Log(real)",
    "softmax over the mask": """
        real = Cast<to = 1>(mask) sum = ReduceSum(q) scaled = Mul(real, sum)
        shares = Softmax(scaled) term = ReduceMax(shares)""",
}


@pytest.mark.parametrize("name", SPECIAL)
def test_a_model_in_which_more_depends_on_the_length(name):
    numbers = {"twenty": 20, "eleven": 11, "eighty": 80, "last_axis": [-1], "third": [2]}
    numbers |= {"back": [-3], "far": [2**31]}
    after = SPECIAL[name] + " y = Add(attended, term)"
    chat = Chat(standard(result="attended", after=after, **numbers))
    chat.tolerance = 1e-4
    chat.go_on(25)
    chat.assert_same_state()


def test_a_cache_that_drops_its_oldest_rows():
    body = """
        y, all_keys, all_values = Attention<q_num_heads = 4, kv_num_heads = 2>
            (q, k, v, "", past_keys, past_values)
        keys = Slice(all_keys, back, far, third)
        values = Slice(all_values, back, far, third)"""
    chat = Chat(decoder(body, back=[-9], far=[2**31], third=[2]))
    chat.go_on(15)
    chat.assert_same_state()


@each_kind
def test_on_layer_output_sees_the_caches_without_their_spare_capacity(model):
    seen = []
    chat = started(model, on_layer_output=seen.append)
    seen.clear()
    chat.say()
    caches = [output.array for output in seen if output.array.shape == (1, 2, 8, 16)]
    for actual, expected in zip(caches, chat.past.values(), strict=True):
        chat.assert_close(actual, expected)


def test_the_caches_count_as_memory_that_is_held():
    chat = started(KINDS["standard"])
    before = chat.session.memory().held_bytes
    for _ in range(3):
        chat.say(180)
    assert chat.session.memory().held_bytes - before >= 2 * (1024 - 256) * 2 * 16 * 4


def test_a_cache_may_not_outgrow_the_limits():
    limits = ulna.Limits(tensor_bytes=1024 * 2 * 16 * 4)
    session = load(KINDS["standard"], feedback=FEEDBACK, limits=limits)
    past = dict.fromkeys(FEEDBACK.values(), floats(1, 2, 1021, 16))
    inputs = {"ids": [[1]], "mask": [[1]]}
    for given in (past, {}, {}):
        session.run(inputs | given)
    with pytest.raises(ulna.Error, match="tensor_bytes"):
        session.run(inputs)
    assert session.state()["past_keys"].shape == (1, 2, 1024, 16)

"""Feedback on the opencl backend, where the state stays on the device."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ulna
from decoders import Chat, decoder, grouped
from onnx_case import floats, load, relative_error
from test_compact_weights import K, N, dequantizing_model, nbits_model
from test_feedback_caches import KINDS, TOLD, VARIANTS, told

slow = pytest.mark.skipif(
    os.environ.get("ULNA_TEST_OPENCL") != "all", reason="it compiles programs of its own"
)


@pytest.fixture(scope="module")
def chat_with(tmp_path_factory):
    """The chats share their programs."""
    cache = tmp_path_factory.mktemp("programs")

    def start(model, prompt=5, tokens=2, **options):
        options = {"fallback": False, "cache_dir": cache} | options
        chat = Chat(model, "opencl", **options)
        chat.say(prompt)
        chat.go_on(tokens)
        return chat

    return start


def kernels_of_a_token(chat):
    profile = ulna.Profile()
    past = chat.session.state()
    chat.session.run(chat.inputs(), profile=profile)
    chat.given = past
    return [event.kernel for event in profile.events]


def test_a_token_costs_no_plan_and_one_kernel_for_its_attention(chat_with):
    chat = chat_with(KINDS["grouped"])
    assert chat.go_on(5) == 0
    chat.assert_same_state()
    kernels = kernels_of_a_token(chat)
    assert kernels[-1] == "bounded_attention"
    assert "append" not in kernels


def test_the_capacity_doubles(chat_with):
    chat = chat_with(KINDS["grouped"])
    chat.mask = np.ones((1, 252), np.int64)
    chat.given = chat.past = {name: floats(1, 2, 252, 16) for name in chat.past}
    chat.go_on(8)
    assert chat.go_on(3) == 0
    chat.assert_same_state()


def test_tokens_that_overwrite_rows_that_are_held(chat_with):
    chat = chat_with(KINDS["grouped"])
    chat.mask[:, 2:5] = 0
    assert chat.go_on(3) == 0
    chat.assert_same_state()
    chat.mask[:] = 1
    assert chat.go_on(35) == 0
    chat.assert_same_state()


@slow
def test_going_back_by_a_shorter_mask(chat_with):
    chat = chat_with(KINDS["grouped"], tokens=6)
    chat.mask = chat.mask[:, :6]
    for _ in range(9):
        chat.say()
        chat.assert_same_state()


@pytest.mark.parametrize("hidden", [0, 3], ids=["appending", "overwriting"])
def test_a_run_that_fails_leaves_the_caches(chat_with, hidden):
    chat = chat_with(KINDS["grouped"], tokens=4)
    inputs = chat.inputs() | {"ids": np.array([[50]])}
    inputs["mask"][:, :hidden] = 0
    with pytest.raises(ulna.Error, match="index 50 is out of range"):
        chat.session.run(inputs)
    chat.assert_same_state()
    assert chat.say() == 0


def test_clones_have_caches_of_their_own(chat_with):
    first = chat_with(KINDS["grouped"])
    chats = [Chat(KINDS["grouped"]) for _ in range(3)]

    def talk(number):
        chat = chats[number]
        chat.session = first.session.clone()
        chat.random = np.random.default_rng(number)
        chat.say(5)
        chat.go_on(12)
        chat.assert_same_state()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(talk, range(3)))
    first.go_on(2)
    first.session.reset_state()
    assert first.session.state() == {}


def test_the_caches_count_as_memory_that_is_held(chat_with):
    session = chat_with(KINDS["grouped"]).session
    before = session.memory().held_bytes
    session.reset_state()
    assert before - session.memory().held_bytes == 2 * 256 * 2 * 16 * 4


@slow
@pytest.mark.parametrize("name", KINDS | VARIANTS)
def test_each_kind_of_decoder(chat_with, name):
    chat = chat_with((KINDS | VARIANTS)[name])
    assert chat.go_on(6) == 0
    chat.say(3)
    chat.assert_same_state()


@slow
def test_on_layer_output_sees_the_caches(chat_with):
    seen = []
    chat = chat_with(KINDS["grouped"], on_layer_output=seen.append)
    caches = [output.array for output in seen if output.array.shape == (1, 2, 7, 16)]
    for actual, expected in zip(caches, chat.past.values(), strict=True):
        chat.assert_close(actual, expected)


@slow
def test_a_long_prompt(chat_with):
    chat_with(KINDS["grouped"], prompt=400).assert_same_state()


@slow
def test_a_batch_whose_rows_have_different_lengths(chat_with):
    chat = chat_with(KINDS["grouped"], batch=3)
    chat.mask[1, 3:] = chat.mask[2, 5:] = 0
    assert chat.go_on(40) == 0
    chat.assert_same_state()


@slow
def test_a_buffer_of_a_fixed_size(chat_with):
    chat = chat_with(KINDS["grouped"], room=256)
    assert chat.go_on(6) == 0
    chat.assert_same_state()


@slow
@pytest.mark.parametrize(("last", "total"), [(9, 9), (200, 9), (9, 10), (-1, 9), (2**31 - 1, 9)])
def test_a_length_past_the_cache_is_refused(chat_with, last, total):
    chat = Chat(TOLD, "opencl")
    with pytest.raises(ulna.Error, match="the length 5, but there are 3 keys"):
        chat.session.run(chat.inputs(3) | told(4, 3) | chat.given)
    for length in range(8):
        chat.say(**told(length, length + 1))
    with pytest.raises(ulna.Error, match=r"cannot follow|the length"):
        chat.session.run(chat.inputs() | told(last, total))
    chat.assert_same_state()
    chat.say(**told(8, 9))


@slow
def test_a_cache_that_a_layer_on_the_host_reads(chat_with):
    after = "wide = Cast<to = 11>(values) sum = ReduceSum(wide) term = Cast<to = 1>(sum)"
    model = grouped(result="attended", after=after + " y = Add(attended, term)")
    chat = chat_with(model, fallback=True, tokens=0)
    chat.tolerance = 1e-4
    chat.go_on(4)
    chat.assert_same_state()


@slow
def test_a_run_that_fails_on_the_host_leaves_the_caches(chat_with):
    after = """
        sum = ReduceSum(attended) nothing = Sub(sum, sum) whole = Cast<to = 7>(nothing)
        share = Div(whole, pick) term = Cast<to = 1>(share) y = Add(attended, term)"""
    chat = Chat(grouped(result="attended", after=after, inputs="int64 pick,"), "opencl")
    for _ in range(6):
        chat.say(pick=np.array(1))
    with pytest.raises(ulna.Error, match="Div"):
        chat.session.run(chat.inputs() | {"pick": 0})
    chat.assert_same_state()
    assert chat.say(pick=np.array(1)) == 0


@slow
def test_float_weights_are_held_once_for_prompts_and_tokens(chat_with):
    body = """
        x, keys, values = Attention<q_num_heads = 4, kv_num_heads = 2>
            (q, k, v, "", past_keys, past_values)
        wide = MatMul(x, up)
        y = MatMul(wide, down)"""
    up, down = floats(64, 1024) / 8, floats(1024, 64) / 32
    chat = chat_with(decoder(body, up=up, down=down), prompt=40)
    assert chat.session.memory().weight_bytes < 1.2 * (up.nbytes + down.nbytes)


@slow
@pytest.mark.parametrize("rows", [1, 40])
def test_weights_in_blocks_are_not_held_as_floats(rows):
    model, inputs = nbits_model(floats(rows, K))
    session = load(model, "opencl", fallback=False)
    assert relative_error(session.run(inputs)["y0"], load(model).run(inputs)["y0"]) < 1e-5
    assert session.memory().weight_bytes < N * K


@slow
@pytest.mark.parametrize("code", ["INT4", "UINT4", "INT8"])
@pytest.mark.parametrize("block", [0, 32])
def test_dequantized_weights_are_not_held_as_floats(block, code):
    model, inputs = dequantizing_model("MatMul", block, code)
    session = load(model, "opencl", fallback=False)
    assert relative_error(session.run(inputs)["y"], load(model).run(inputs)["y"]) < 1e-5
    assert session.memory().weight_bytes < N * K * (int(code[-1]) + 3) / 8

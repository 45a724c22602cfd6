"""Feedback: outputs that stay in the session, and become inputs of its next run."""

import pickle

import numpy as np
import pytest

import ulna
from decoders import parsed
from onnx_case import BACKENDS, floats, load
from test_tflite_control import handle, initialise
from tflite_writer import Model, options

X = np.float32([1, 2, 3])
SUMMING = parsed("""
    summing (float[3] x, float[3] sum) => (float[3] y, float[3] next) {
      next = Add(sum, x)
      y = Neg(next)
    }""")


def summing(backend="cpu", **options):
    return load(SUMMING, backend, feedback={"next": "sum"}, **options)


def assert_state(session, **expected):
    np.testing.assert_equal(session.state(), expected)


@pytest.mark.parametrize("backend", [*BACKENDS, "opencl"])
def test_an_output_becomes_an_input(backend):
    session = summing(backend, cache_dir="")
    assert [info.name for info in session.inputs + session.outputs] == ["x", "sum", "y"]
    assert_state(session, sum=X * 0)
    for count in (1, 2, 3):
        np.testing.assert_equal(session.run({"x": X}), {"y": -X * count})
    given = X * 10
    np.testing.assert_equal(session.run({"x": X, "sum": given}), {"y": -X * 11})
    session.run({"x": X})
    np.testing.assert_equal(given, X * 10)
    session.state()["sum"][:] = 0
    assert_state(session, sum=X * 12)
    session.reset_state()
    assert_state(session, sum=X * 0)


def test_copies_of_a_session_start_afresh(tmp_path):
    session = summing()
    session.run({"x": X})
    session.save(tmp_path / "saved.ulna")
    saved = ulna.Session(tmp_path / "saved.ulna", feedback={"next": "sum"})
    for other in (session.clone(), pickle.loads(pickle.dumps(session)), saved):
        np.testing.assert_equal(other.run({"x": X * 5}), {"y": -X * 5})
    assert_state(session, sum=X)
    assert len(ulna.Session(tmp_path / "saved.ulna").outputs) == 2


def test_runs_that_are_queued_take_turns():
    session = summing(threads=2)
    futures = [session.run_async({"x": X}) for _ in range(40)]
    assert sorted(-future.result()["y"][0] for future in futures) == list(range(1, 41))


def test_the_callers_outputs():
    session = summing()
    y = np.empty(3, np.float32)
    session.run({"x": X}, {"y": y})
    np.testing.assert_equal(y, -X)
    for outputs in ({"y": y[:2]}, {"y": y, "next": y.copy()}):
        with pytest.raises(ulna.Error):
            session.run({"x": X, "sum": X * 7}, outputs)
        assert_state(session, sum=X)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_state_that_is_updated_and_reshaped(backend):
    text = """
        turning (float[A, B] held, float[1] x) => (float[1] y, float[C, D] next) {
          updated = ScatterND(held, place, x)
          next = Reshape(updated, sizes)
          y = Neg(x)
        }"""
    session = load(parsed(text, place=[[1, 1]], sizes=[3, 2]), backend, feedback={"next": "held"})
    session.run({"x": X[:1] * 9, "held": np.arange(6, dtype=np.float32).reshape(2, 3)})
    assert_state(session, held=[[0, 1], [2, 3], [9, 5]])
    session.run({"x": X[:1] * 7})
    assert_state(session, held=[[0, 1], [2, 7], [9, 5]])


def test_states_that_are_only_handed_on():
    model = parsed("""
        handing (float[3] a, float[3] b, float[3] c) => (float[3] to_a, float[3] to_b, float[3] c) {
          to_a = Identity(b)
          to_b = Identity(a)
        }""")
    session = load(model, feedback={"to_a": "a", "to_b": "b", "c": "c"})
    assert session.run({"a": X, "c": X * 3}) == {}
    assert_state(session, a=X * 0, b=X, c=X * 3)
    session.run({})
    assert_state(session, a=X, b=X * 0, c=X * 3)


MISMATCHED = parsed("""
    mismatched (float[N] x, float[3] fixed) => (float[M] twice, int32[N] whole, float[N] same) {
      twice = Concat<axis = 0>(x, x)
      whole = Cast<to = 6>(x)
      same = Add(x, fixed)
    }""")


@pytest.mark.parametrize(
    ("feedback", "message"),
    [
        ({"other": "x"}, "no output 'other'"),
        ({"same": "other"}, "no input 'other'"),
        ({"same": "x", "twice": "x"}, "two outputs are to become the input 'x'"),
        ({"whole": "x"}, r"'whole' is int32\[\?\], but the input 'x' takes float32\[\?\]"),
        ({"twice": "fixed"}, r"float32\[6\], but its input 'fixed' takes float32\[3\]"),
        (["same"], "a dict of names"),
        ({"same": 0}, "feedback"),
    ],
)
def test_a_bad_pair_is_refused(feedback, message):
    with pytest.raises(ulna.Error, match=message):
        load(MISMATCHED, feedback=feedback).run({"x": X, "fixed": X})


def test_a_state_with_open_dimensions_needs_its_first_value():
    session = load(MISMATCHED, feedback={"same": "x"})
    for _ in range(2):
        assert session.state() == {}
        with pytest.raises(ulna.Error, match="feedback needs its first value"):
            session.run({"fixed": X})
        session.run({"x": X[:1], "fixed": X})
        assert_state(session, x=X + 1)
        session.reset_state()


def test_a_loop_that_slices_by_its_count_makes_no_plan_for_each_token():
    """What the body asks the run for has the number of one of the model's inputs."""
    model = parsed(
        """
        looping (float[3] sum, int64[1] a, int64[1] b, int64[1] c, int64[1] d)
            => (float[3] y, float[3] next) {
          token = Max(a, b, c, d)
          step = Cast<to = 1>(token)
          next = Add(sum, step)
          y = Loop(two, , next) <body = f (int64 i, bool go, float[3] x) => (bool on, float[3] z) {
            on = Identity(go)
            start = Unsqueeze(i, zero)
            tail = Slice(x, start, three)
            most = ReduceMax(tail)
            z = Add(x, most)
          }>
        }""",
        two=np.int64(2),
        zero=np.int64([0]),
        three=np.int64([3]),
    )
    session = load(model, feedback={"next": "sum"})
    session.run(dict.fromkeys("abcd", np.int64([1])))
    planned = session.memory().plan_bytes
    for token in (2, 3):
        y = session.run(dict.fromkeys("abcd", np.int64([token])))["y"]
    np.testing.assert_equal(y, np.float32([24] * 3))
    assert session.memory().plan_bytes == planned


def scattering(more):
    return parsed(f"""
        scattering (float[4, 3] cache, int64[N, 1] at, float[N, 3] rows, int64 pick)
            => (float[4, 3] next, float[?, ?] y) {{
          next = ScatterND(cache, at, rows)
          {more}
        }}""")


@pytest.mark.parametrize(
    "more",
    [
        "y = Identity(cache)",
        "y = Identity(next)",
        "y = Sub(next, cache)",
        "y = Flatten(cache)",
        'y = ScatterND<reduction = "add">(cache, at, rows)',
        "y = ScatterND(next, at, rows)",
    ],
)
def test_other_readers_of_a_state_that_is_updated(more):
    session, plain = load(scattering(more), feedback={"next": "cache"}), load(scattering(more))
    cache = np.zeros((4, 3), np.float32)
    for step in range(5):
        inputs = {"at": [[step % 4]], "rows": floats(1, 3, seed=step), "pick": 0}
        cache, y = plain.run(inputs | {"cache": cache}).values()
        np.testing.assert_equal(session.run(inputs), {"y": y})
        assert_state(session, cache=cache)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("given", [{}, {"cache": floats(4, 3)}], ids=["kept", "given"])
def test_a_failed_run_undoes_its_update(given, backend):
    model = scattering("row = Gather(next, pick) y = Mul(row, rows)")
    session = load(model, backend, feedback={"next": "cache"})
    inputs = {"at": [[1], [2], [1]], "rows": floats(3, 3), "pick": 0}
    session.run(inputs)
    before = session.state()
    for fault in ({"pick": 4}, {"at": [[0], [1], [4]]}):
        with pytest.raises(ulna.Error):
            session.run(inputs | {"rows": floats(3, 3, seed=1)} | fault | given)
        assert_state(session, **before)


CACHE = (1, 4096, 2, 16)


def updating(has_variable):
    """`prefill` and `decode` write 4 rows and one into a cache, and give the row at `pick`."""
    model = Model()
    for key, graph, count in (("prefill", model, 4), ("decode", model.subgraph(), 1)):
        ports = {
            "rows": graph.input(shape=[1, count, 2, 16]),
            "start": graph.input(np.int32, [4]),
            "pick": graph.input(np.int32, [1]),
        }
        if has_variable:
            if graph is model:
                initialise(model, cache=np.zeros(CACHE, np.float32))
            cache = graph.apply("READ_VARIABLE", [handle(graph, "cache")], shape=CACHE)
        else:
            cache = ports["cache"] = graph.input(shape=CACHE)
        operands = [cache, ports["rows"], ports["start"]]
        updated = graph.apply("DYNAMIC_UPDATE_SLICE", operands, shape=CACHE)
        y = graph.apply("GATHER", [updated, ports["pick"]], options("Gather", axis=1))
        results = {"y": y}
        if has_variable:
            graph.operator("ASSIGN_VARIABLE", [handle(graph, "cache"), updated], [])
        else:
            results["updated"] = updated
        graph.returns(*results.values())
        model.signature(key, graph, ports, results)
    return bytes(model)


@pytest.mark.parametrize("has_variable", [True, False], ids=["variable", "fed back"])
def test_a_tflite_cache_is_updated_in_place(has_variable):
    feedback = {} if has_variable else {"updated": "cache"}
    prefill = ulna.Session(updating(has_variable), signature="prefill", feedback=feedback)
    decode = prefill.for_signature("decode")
    rows = floats(1, 8, 2, 16)

    def write(session, start, part, pick):
        inputs = {"rows": part, "start": np.int32([0, start, 0, 0]), "pick": np.int32([pick])}
        return session.run(inputs)["y"][:, 0]

    before = prefill.memory().held_bytes
    write(prefill, 0, rows[:, :4], 0)
    for at in range(4, 8):
        np.testing.assert_equal(write(decode, at, rows[:, at : at + 1], at - 3), rows[:, at - 3])
    with pytest.raises(ulna.Error):
        write(decode, 2, rows[:, :1], 4096)
    np.testing.assert_equal(write(prefill, 8, rows[:, :4], 2), rows[:, 2])
    # A copy would need a second buffer, or room in the arena.
    cache_bytes = 4 * np.prod(CACHE)
    assert prefill.memory().held_bytes - before < cache_bytes / 2
    assert max(prefill.memory().arena_bytes, decode.memory().arena_bytes) < cache_bytes / 2


@pytest.mark.parametrize(
    ("name", "shape", "others"),
    [
        ("silero_vad_float.onnx", (1, 576), {"sr": np.array(16000)}),
        ("dtln_stage1_float.onnx", (1, 1, 257), {}),
        ("dtln_stage1_float.tflite", (1, 1, 257), {}),
    ],
)
def test_streaming_audio_models(test_data, name, shape, others):
    plain = ulna.Session(test_data / "models" / name)
    frame, state = (info.name for info in plain.inputs[:2])
    result, next_state = (info.name for info in plain.outputs)
    session = ulna.Session(test_data / "models" / name, feedback={next_state: state})
    given = last = {state: np.zeros((2, 1, 128) if others else (1, 2, 128, 2), np.float32)}
    for step in range(8):
        inputs = others | {frame: abs(floats(*shape, seed=step))}
        expected = plain.run(inputs | last)
        actual = session.run(inputs | given)
        np.testing.assert_allclose(actual[result], expected[result], rtol=1e-5, atol=1e-6)
        given, last = {}, {state: expected[next_state]}

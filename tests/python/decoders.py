"""One layer of a language model, as each of the exporters writes it, and a chat to drive it."""

import numpy as np
import onnx
from onnx import numpy_helper

import ulna
from onnx_case import floats, load, runtime_session

FEEDBACK = {"keys": "past_keys", "values": "past_values"}
ANGLES = floats(600, 8)
CONSTANTS = {
    "to_q": floats(50, 64),
    "to_k": floats(50, 32),
    "to_v": floats(50, 32, seed=1),
    "cos": np.cos(ANGLES),
    "sin": np.sin(ANGLES),
    "sinks": floats(4),
    "places": floats(600, 64),
}


def parsed(text, **constants):
    """A model from ONNX's text form, with those of the constants that it reads."""
    header = '<ir_version: 10, opset_import: ["": 23, "com.microsoft": 1]>'
    model = onnx.parser.parse_model(header + text)
    words = set(text.replace(",", " ").replace("(", " ").replace(")", " ").split())
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(x), name)
        for name, x in constants.items()
        if name in words
    )
    return model


def decoder(body, inputs="", dtype=np.float32, **constants):
    """`body` makes y, keys and values from q, k and v, which are [batch, new, heads * 16]."""
    real = "float" if dtype == np.float32 else "float16"
    constants = {name: x.astype(dtype) for name, x in CONSTANTS.items()} | constants
    numbers = {"zero": 0, "one": 1, "two": 2, "first": [0], "second": [1], "heads": [0, 0, -1, 16]}
    return parsed(
        f"""
        decoder (int64[B, L] ids, int64[B, T] mask, {inputs}
                 {real}[B, 2, P, 16] past_keys, {real}[B, 2, P, 16] past_values)
            => ({real}[B, L, 64] y, {real}[B, 2, N, 16] keys, {real}[B, 2, N, 16] values) {{
          q = Gather(to_q, ids)
          k = Gather(to_k, ids)
          v = Gather(to_v, ids)
          mask_shape = Shape(mask)
          total = Gather(mask_shape, one)
          past_shape = Shape(past_keys)
          held = Gather(past_shape, two)
          {body}
        }}""",
        **numbers | constants,
    )


LENGTHS = """
    sums = ReduceSum<keepdims = 0>(mask, second)
    last = Sub(sums, one)
    last_keys = Cast<to = 6>(last)
    counted = Cast<to = 6>(total)
    packed = Concat<axis = 2>(q, k, v)
    wide_mask = Cast<to = 1>(mask)
    ramp = CumSum(wide_mask, one)
    waves = Sin(ramp)
    middle = Constant<value_ints = [1, 2]>()
    bias = Unsqueeze(waves, middle)
"""


def grouped(
    attributes="",
    more="",
    qkv="q, k, v",
    lengths="last_keys, counted",
    result="y",
    after="",
    **options,
):
    return decoder(
        f"""{LENGTHS}
        {result}, keys, values = com.microsoft.GroupQueryAttention
            <num_heads = 4, kv_num_heads = 2 {attributes}>
            ({qkv}, past_keys, past_values, {lengths} {more})
        {after}""",
        **options,
    )


def standard(attributes="is_causal = 1", mask='""', result="y", after="", **options):
    return decoder(
        f"""
        flags = Cast<to = 9>(mask)
        middle = Constant<value_ints = [1, 2]>()
        visible = Unsqueeze(flags, middle)
        {result}, keys, values = Attention<q_num_heads = 4, kv_num_heads = 2, {attributes}>
            (q, k, v, {mask}, past_keys, past_values)
        {after}""",
        **options,
    )


def multi_head():
    return decoder(
        """
        flags = Cast<to = 6>(mask)
        half, keys, values = com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>
            (k, k, v, "", flags, "", past_keys, past_values)
        y = Concat<axis = 2>(half, half)"""
    )


def repeated(name):
    """PyTorch's repeat_kv, with its sizes taken from the cache."""
    return f"""
        {name}_batch = Shape<end = 1>({name})
        {name}_rows = Shape<start = 2>({name})
        {name}_pairs = Concat<axis = 0>({name}_batch, two_by_two, {name}_rows)
        {name}_four = Concat<axis = 0>({name}_batch, four, {name}_rows)
        {name}_single = Unsqueeze({name}, third)
        {name}_twice = Expand({name}_single, {name}_pairs)
        all_{name} = Reshape({name}_twice, {name}_four)"""


def written_out(past="past_keys, past_values", before="", **options):
    """As PyTorch exports it: a Concat, a causal mask from ranges, and a table of positions."""
    past_keys, past_values = past.split(", ")
    return decoder(
        f"""{before}
        positions = Range(held, total, one)
        place = Gather(places, positions)
        placed = Add(q, place)
        q4 = Reshape(placed, heads)
        k4 = Reshape(k, heads)
        v4 = Reshape(v, heads)
        queries = Transpose<perm = [0, 2, 1, 3]>(q4)
        new_keys = Transpose<perm = [0, 2, 1, 3]>(k4)
        new_values = Transpose<perm = [0, 2, 1, 3]>(v4)
        keys = Concat<axis = 2>({past_keys}, new_keys)
        values = Concat<axis = 2>({past_values}, new_values)
        {repeated("keys")}
        {repeated("values")}
        columns = Range(zero, total, one)
        rows = Unsqueeze(positions, second)
        earlier = LessOrEqual(columns, rows)
        flags = Cast<to = 9>(mask)
        middle = Constant<value_ints = [1, 2]>()
        present = Unsqueeze(flags, middle)
        visible = And(earlier, present)
        bias = Where(visible, nothing, lowest)
        across = Transpose<perm = [0, 1, 3, 2]>(all_keys)
        products = MatMul(queries, across)
        scaled = Mul(products, quarter)
        scores = Add(scaled, bias)
        weights = Softmax<axis = -1>(scores)
        mixed = MatMul(weights, all_values)
        by_token = Transpose<perm = [0, 2, 1, 3]>(mixed)
        y = Reshape(by_token, joined)""",
        **{"two_by_two": [2, 2], "four": [4], "third": [2], "joined": [0, 0, 64]},
        **{"nothing": np.float32(0), "quarter": np.float32(0.25)},
        lowest=np.finfo(np.float32).min,
        **options,
    )


def plans_in(profile):
    return sum(event.op == "planning" for event in profile.events)


class Chat:
    """Runs a decoder with feedback, and holds each result against a loop that feeds the caches back
    itself on ONNX Runtime."""

    def __init__(self, model, backend="cpu", batch=1, room=0, **options):
        self.session = load(model, backend, feedback=FEEDBACK, **options)
        self.oracle = runtime_session(model)
        dtype = self.session.outputs[0].dtype
        self.tolerance = 2e-5 if dtype == np.float32 else 5e-3
        self.past = {name: np.zeros((batch, 2, room, 16), dtype) for name in FEEDBACK.values()}
        self.given = self.past
        self.mask = np.ones((batch, 0), np.int64)
        self.random = np.random.default_rng(0)

    def inputs(self, count=1):
        ids = self.random.integers(0, 50, (len(self.mask), count))
        return {"ids": ids, "mask": np.hstack([self.mask, np.ones_like(ids)])}

    def say(self, count=1, **overrides):
        """Gives the number of plans that the run made."""
        inputs = self.inputs(count) | overrides
        profile = ulna.Profile()
        results = self.session.run(inputs | self.given, profile=profile)
        y, *caches = self.oracle.run(None, inputs | self.past)
        assert list(results) == ["y"]
        self.assert_close(results["y"], y)
        self.past = dict(zip(FEEDBACK.values(), caches, strict=True))
        self.mask, self.given = inputs["mask"], {}
        return plans_in(profile)

    def go_on(self, runs, count=1):
        return sum(self.say(count) for _ in range(runs))

    def assert_close(self, actual, expected):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(actual, expected, rtol=self.tolerance, atol=self.tolerance)

    def assert_same_state(self):
        state = self.session.state()
        assert state.keys() == self.past.keys()
        for name, cache in self.past.items():
            self.assert_close(state[name], cache)

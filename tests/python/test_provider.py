"""ONNX Runtime with Ulna's provider: what goes where, options, errors and lifetimes."""

import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, parser
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

import ulna
from onnx_case import EXTENDED, assert_same, floats, ints, make_model, node_model, onnx_runtime
from provider_case import HOST_VERSION, TAKES_OVER, host_options, provider_session, run_traced
from tiny_models import DIGITS

OPSETS = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3, "local": 1]>'
needs_bodies = pytest.mark.skipif(HOST_VERSION < (1, 24, 4), reason="the host keeps the bodies")


def parse(text):
    return parser.parse_model(OPSETS + text)


def agree(results, expected):
    assert_same(dict(enumerate(results)), expected)


def who_runs(model, optimize=False, **inputs):
    """Checks the results too."""
    inputs = {name: np.asarray(x) for name, x in inputs.items()}
    results, nodes = run_traced(model, inputs, optimize)
    agree(results, onnx_runtime(model, inputs))
    return nodes


def test_a_whole_model_is_one_node():
    assert who_runs(DIGITS / "digits.onnx", True, image=floats(1, 1, 28, 28)) == ["Ulna"]


def test_an_unknown_operator_in_the_middle_splits_the_model():
    model = parse("""g (float[N, 3] x) => (float[N, 3] y) <float[3] w = {1, 2, 3}> {
        a = Mul(x, w)
        b = Relu(a)
        c = ai.onnx.ml.Normalizer<norm = "L2">(b)
        d = Add(c, a)
        y = Sub(d, w)
    }""")
    assert who_runs(model, x=floats(5, 3)) == ["Ulna", "Normalizer", "Ulna"]


@pytest.mark.parametrize("seed", range(20))
def test_any_mix_of_nodes_is_split_without_a_cycle(seed):
    random = np.random.default_rng(seed)
    names, nodes = ["x"], []
    for i in range(25):
        a, b = random.choice(names[-6:], 2)
        if random.random() < 0.3:
            nodes.append(helper.make_node("Binarizer", [a], [f"t{i}"], domain="ai.onnx.ml"))
        else:
            nodes.append(helper.make_node(random.choice(["Sub", "Max"]), [a, b], [f"t{i}"]))
        names.append(f"t{i}")
    # Some nodes lead to no output.
    model = make_model(nodes, {"x": floats(4)}, [names[-1], names[-5]])
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 3))
    assert set(who_runs(model, x=floats(4))) <= {"Ulna", "Binarizer"}


def test_strings_and_sequences_stay_with_the_host():
    model = parse("""g (string[2] s) => (float[4] y) {
        a = Cast<to = 1>(s)
        b = Neg(a)
        both = SequenceConstruct(a, b)
        c = ConcatFromSequence<axis = 0>(both)
        y = Exp(c)
    }""")
    nodes = who_runs(model, s=np.array(["1.5", "-2"], object))
    assert nodes == ["Cast", "Ulna", "SequenceConstruct", "ConcatFromSequence", "Ulna"]


@pytest.mark.parametrize(
    ("op", "x", "operands", "attributes"),
    [
        ("Relu", floats(*[1] * 8, 2), [], {}),
        ("Conv", floats(1, 1, 2, 2, 2, 2), [floats(1, 1, 1, 1, 1, 1)], {}),
        ("RandomUniformLike", floats(3), [], {"seed": 3.0}),
        ("MatMul", floats(2, 3).astype(np.float64), [floats(3, 2).astype(np.float64)], {}),
    ],
)
def test_a_form_that_ulna_lacks_stays_with_the_host(op, x, operands, attributes):
    model, inputs = node_model(op, x, *operands, **attributes)
    assert who_runs(model, **inputs) == [op]


def test_a_refusal_is_found_without_a_rank_too():
    model, inputs = node_model(
        "BatchNormalization", floats(2, 3, 4), *[floats(3) ** 2] * 4, opset=9
    )
    model.graph.input[0].type.tensor_type.ClearField("shape")
    assert who_runs(model, **inputs) == ["Ulna"]
    model.graph.node[0].output.extend(["mean", "variance", "saved_mean", "saved_variance"])
    assert who_runs(model, **inputs) == ["BatchNormalization"]


def test_the_host_keeps_the_conversions_round_its_own_node():
    model = parse("""g (uint8[2, 3] x) => (uint8[2, 3] y) <float scale = {0.1}> {
        a = DequantizeLinear(x, scale)
        b = ai.onnx.ml.Binarizer(a)
        y = QuantizeLinear(b, scale)
    }""")
    assert "Ulna" not in who_runs(model, x=np.arange(6, dtype=np.uint8).reshape(2, 3))


def test_the_log_says_why_a_node_stays(capfd):
    options = host_options()
    options.log_severity_level = 1
    provider_session(
        parse("g (float[2] x) => (float[2] y) { y = ai.onnx.ml.Binarizer(x) }"), options
    )
    wanted = "'y' (ai.onnx.ml.Binarizer) stays with ONNX Runtime: the operator is not supported"
    assert wanted in capfd.readouterr().err


@pytest.mark.parametrize("rows", [3, 40, 301])
@pytest.mark.parametrize("element", [TensorProto.INT4, TensorProto.UINT4])
def test_weights_of_four_bits(element, rows):
    model = parse("""g (float[1, N] x) => (float[1, 5] y) <float scale = {0.5}> {
        a = DequantizeLinear(v, scale)
        b = DequantizeLinear(w, scale)
        c = Sub(a, b)
        y = MatMul(x, c)
    }""")
    for seed, name in enumerate("vw"):
        values = np.random.default_rng(seed).integers(0, 8, rows * 5)
        values -= 4 * (element == TensorProto.INT4)
        model.graph.initializer.append(helper.make_tensor(name, element, [rows, 5], values))
    assert who_runs(model, x=floats(1, rows)) == ["Ulna"]


def test_an_initializer_that_is_an_input_can_be_overridden():
    model = parse("""g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> {
        y = Mul(x, w)
    }""")
    session, x = provider_session(model), floats(2)
    for inputs in [{"x": x, "w": x}, {"x": x}] * 2:
        agree(session.run(None, inputs), [x * inputs.get("w", np.float32([1, 2]))])


def test_weights_are_borrowed():
    """A table that is only looked up in is never packed, so a change to it shows."""
    model = parse("g (int64[1] i) => (float[1] y) { y = Gather(table, i) }")
    table, options = floats(1000), host_options()
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    shared = onnxruntime.OrtValue.ortvalue_from_numpy(table)
    options.add_initializer("table", shared)
    session = provider_session(model, options)
    for _ in range(2):
        agree(session.run(None, {"i": ints(5)}), [table[5:6]])
        table[5] += 1


def test_external_weights_outlive_the_graph(tmp_path):
    model, inputs = node_model("MatMul", floats(2, 300), floats(300, 200))
    expected = onnx_runtime(model, inputs)
    onnx.save(model, tmp_path / "net.onnx", save_as_external_data=True)
    agree(provider_session(tmp_path / "net.onnx").run(None, inputs), expected)


RESHAPING = """g (float[N, M] x) => (float[K] flat, int64[2, P] places) <int64[1] all = {-1}> {
    doubled = Add(x, x)
    flat = Reshape(doubled, all)
    positive = Relu(x)
    places = NonZero(positive)
}"""


@pytest.mark.parametrize("outputs", [1, 2], ids=["by shapes", "by values"])
def test_open_dimensions_from_many_threads(outputs):
    model = parse(RESHAPING)
    del model.graph.output[outputs:], model.graph.node[2 * outputs :]
    shapes = [(1, 1), (2, 3), (3, 2), (0, 4), (50, 7)]
    runs = [{"x": floats(*shape, seed=seed)} for seed in range(8) for shape in shapes]
    session = provider_session(model, threads=2)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda inputs: session.run(None, inputs), runs))
    for inputs, actual in zip(runs, results, strict=True):
        agree(actual, onnx_runtime(model, inputs))


def test_bound_outputs_are_written():
    model, inputs = node_model("Neg", floats(3))
    session, y = provider_session(model), np.zeros(3, np.float32)
    binding = session.io_binding()
    binding.bind_cpu_input("x", inputs["x"])
    binding.bind_output("y0", "cpu", 0, y.dtype, y.shape, y.ctypes.data)
    for _ in range(3):
        y[:] = 0
        session.run_with_iobinding(binding)
        agree([y], [-inputs["x"]])


def test_one_buffer_can_be_bound_to_both_sides():
    model, inputs = node_model("Transpose", floats(3, 3))
    session, state = provider_session(model), inputs["x"].copy()
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, state.dtype, state.shape, state.ctypes.data)
    binding.bind_output("y0", "cpu", 0, state.dtype, state.shape, state.ctypes.data)
    for _ in range(3):
        session.run_with_iobinding(binding)
    agree([state], [inputs["x"].T])


def test_a_model_in_the_hosts_own_format(tmp_path):
    options, image = host_options(), floats(1, 1, 28, 28)
    options.graph_optimization_level = EXTENDED
    options.optimized_model_filepath = str(tmp_path / "net.ort")
    onnxruntime.InferenceSession(DIGITS / "digits.onnx", options)
    assert "Ulna" in who_runs(tmp_path / "net.ort", image=image)


@needs_bodies
@pytest.mark.parametrize("source", ["file", "bytes of opset 16"])
def test_ulna_runs_the_branches_and_the_bodies_of_loops(tmp_path, source):
    model = parse("""g (float[3] x, bool c, int64 n) => (float[3] y) <float[3] w = {1, 2, 3}> {
        d = Add(x, w)
        y = If(c) <
            then_branch = t () => (float[3] r) {
                r = Loop(n, c, d) <body = b (int64 i, bool k, float[3] v) => (bool on, float[3] u) {
                    on = Identity(k)
                    scaled = Mul(v, w)
                    u = Sub(scaled, x)
                }>
            },
            else_branch = e () => (float[3] r) { r = Mul(d, w) }>
    }""")
    if source == "file":
        onnx.save(model, tmp_path / "net.onnx")
        model = tmp_path / "net.onnx"
    else:
        next(opset for opset in model.opset_import if not opset.domain).version = 16
    assert sorted(who_runs(model, x=floats(3), c=True, n=2)) == ["If", "Loop", *["Ulna"] * 3]
    assert sorted(who_runs(model, x=floats(3), c=False, n=2)) == ["If", "Ulna", "Ulna"]


def test_a_function_is_taken_once_it_is_inlined():
    model = parse("""g (float[3] x) => (float[3] y) { a = Neg(x)  y = local.Twice(a) }
        <domain: "local", opset_import: ["": 21]> Twice (a) => (b) { b = Add(a, a) }""")
    assert who_runs(model, x=floats(3)) == ["Ulna"]


def test_a_bad_input_is_the_hosts_error_and_the_session_goes_on():
    model = parse("g (float[N] x, int64[1] i) => (float[1] y) { [pick] y = Gather(x, i) }")
    session, x = provider_session(model), floats(3)
    for _ in range(2):
        with pytest.raises(InvalidArgument, match="pick"):
            session.run(None, {"x": x, "i": ints(7)})
        agree(session.run(None, {"x": x, "i": ints(2)}), [x[2:]])


NINE_ONES = ints(*[1] * 9)
SHOWN_BY_A_RUN = {
    "an output of nine dimensions": (
        "g (float[1] x, int64[R] shape) => (float[] y) { y = Reshape(x, shape) }",
        {"x": floats(1), "shape": NINE_ONES},
        {"x": floats(1), "shape": ints(1, 1)},
    ),
    "an input of nine dimensions": (
        "g (float[] x) => (float[] y) { y = Neg(x) }",
        {"x": floats(*NINE_ONES[2:], 2, 3)},
        {"x": floats(2)},
    ),
    "a window of four axes": (
        "g (float[] x, float[] w) => (float[] y) { y = Conv(x, w) }",
        {"x": floats(1, 1, 3, 3, 3, 3), "w": floats(2, 1, 2, 2, 2, 2)},
        {"x": floats(1, 1, 3), "w": floats(2, 1, 2)},
    ),
}


@pytest.mark.parametrize("case", SHOWN_BY_A_RUN.values(), ids=SHOWN_BY_A_RUN)
def test_the_host_takes_over_the_runs_that_ulna_refuses(case, capfd):
    text, refused, accepted = case
    model = parse(text)
    session = provider_session(model)
    for inputs, warnings in [(accepted, 0), (refused, 1), (accepted, 0), (refused, 0)]:
        agree(session.run(None, inputs), onnx_runtime(model, inputs))
        assert capfd.readouterr().err.count(TAKES_OVER) == warnings


def test_the_host_gets_each_kind_of_attribute_and_constant(capfd):
    model = parse("""g (float[2, 1, 3] x, int64[R] shape) => (float[] y, int64[3] size)
        <float scale = {0.5}, float[1, 2, 3] w = {1, 2, 3, -1, 0, 1},
         float[1, 2, 2] r = {1, 0, 2, 1}> {
        size = Shape(x)
        halves = ConstantOfShape<value = float[1] {0.5}>(size)
        weights = DequantizeLinear(nibbles, scale)
        sum = Sum(x, halves, weights)
        capped = Clip(sum, , scale)
        steps = RNN<hidden_size = 2, activations = ["LeakyRelu"], activation_alpha = [0.3]>
            (capped, w, r)
        turned = Transpose<perm = [3, 1, 2, 0]>(steps)
        curved = Gelu<approximate = "tanh">(turned)
        bent = com.microsoft.QuickGelu<alpha = 1.5>(curved)
        y = Reshape(bent, shape)
    }""")
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    model.graph.initializer.append(helper.make_tensor("nibbles", TensorProto.INT4, [3], [-3, 0, 1]))
    inputs = {"x": floats(2, 1, 3), "shape": ints(*NINE_ONES, 4)}
    session, expected = provider_session(model), onnx_runtime(model, inputs)
    with ThreadPoolExecutor(4) as pool:
        for results in pool.map(lambda _: session.run(None, inputs), range(8)):
            agree(results, expected)
    assert capfd.readouterr().err.count(TAKES_OVER) == 1


@pytest.mark.parametrize(
    ("op", "other", "message"),
    [("Add", ints(1, 2, 3), "with inputs of these shapes"), ("Div", ints(0), "divided by zero")],
)
def test_what_neither_can_run_gets_ulnas_error(op, other, message):
    session = provider_session(
        parse(f"g (int64[N] a, int64[M] b) => (int64[K] y) {{ y = {op}(a, b) }}")
    )
    with pytest.raises(InvalidArgument, match=message):
        session.run(None, {"a": ints(1, 2), "b": other})


# The provider reads a file in blocks of 64 KiB.
@pytest.mark.parametrize("offset", [1000, 2**16 - 5, 2**17 + 5])
def test_control_flow_inside_a_sequence_map(tmp_path, offset):
    model = parse("""g (float[N] x, bool c) => (float[M] y) {
        powers = Exp(x)
        both = SequenceConstruct(powers, x)
        mapped = SequenceMap(both) <body = b (float[N] item) => (float[N] result) {
            result = If(c) <
                then_branch = t () => (float[N] r) { r = Neg(item) },
                else_branch = e () => (float[N] r) { r = Mul(item, item) }>
        }>
        y = ConcatFromSequence<axis = 0>(mapped)
    }""")
    model.doc_string = " " * offset
    model.doc_string = " " * (2 * offset - model.SerializeToString().index(b"SequenceMap"))
    onnx.save(model, tmp_path / "net.onnx")
    nodes = who_runs(tmp_path / "net.onnx", x=floats(3), c=True)
    assert "Ulna" in nodes or HOST_VERSION < (1, 24)
    if HOST_VERSION >= (1, 24):
        assert "Ulna" in who_runs(model, x=floats(3), c=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"thread": 1}, "no option 'thread'"),
        ({"threads": "2x"}, "threads must be a whole number, not '2x'"),
        ({"threads": -1}, "threads is -1"),
        ({"precision": "half"}, "precision must be fp32, fp16 or bf16"),
        ({"tune": "yes"}, "tune must be true or false"),
        ({"backends": "cpu,npu"}, "npu"),
        ({"backends": "opencl", "device": "no such card"}, "no such card"),
    ],
)
def test_a_bad_option_is_refused_at_once(settings, message):
    with pytest.raises(Exception, match=message):
        provider_session(DIGITS / "digits.onnx", **settings)


def test_threads_are_started_as_asked():
    before = set(Path("/proc/self/task").iterdir())
    session = provider_session(DIGITS / "digits.onnx", threads=13)
    session.run(None, {"image": floats(1, 1, 28, 28)})
    assert len(set(Path("/proc/self/task").iterdir()) - before) == 12


@pytest.mark.parametrize(
    "settings",
    [
        {"backends": "reference"},
        {"backends": "opencl, cpu", "cache_dir": ""},
        {"precision": "fp16"},
    ],
    ids=str,
)
def test_a_backend_gives_the_same_bits_as_in_ulna_itself(settings):
    model, inputs = node_model("MatMul", floats(5, 300), floats(300, 20))
    own = settings | {"backends": settings.get("backends", "cpu").split(", ")}
    expected = ulna.Session(model.SerializeToString(), threads=1, **own).run(inputs)["y0"]
    (actual,) = provider_session(model, **settings).run(None, inputs)
    np.testing.assert_array_equal(actual, expected, strict=True)


def test_a_thousand_loads_leave_memory_flat():
    model, inputs = node_model("MatMul", floats(2, 100), floats(100, 100))
    source = model.SerializeToString()

    def resident_after(loads):
        for _ in range(loads):
            session = provider_session(source, threads=2)
            for _ in range(2):
                session.run(None, inputs)
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    warm = resident_after(100)
    assert resident_after(1000) - warm < 500_000


def test_the_library_can_be_registered_again_and_the_process_ends_cleanly():
    script = f"""
import numpy as np, onnxruntime, provider_case
for unloads in [True] * 20 + [False]:
    session = provider_case.provider_session({str(DIGITS / "digits.onnx")!r}, threads=2)
    session.run(None, dict(image=np.zeros((1, 1, 28, 28), np.float32)))
    if unloads:
        del session
        provider_case.device.cache_clear()
        onnxruntime.unregister_execution_provider_library(provider_case.NAME)
"""
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent, check=True)

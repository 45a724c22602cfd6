"""ulna.compat.litert. A test that takes `lite` also runs on the real package."""

import numpy as np
import pytest
from ai_edge_litert import interpreter as real_litert

from test_signatures import storing
from test_tflite_control import X, accumulate, combining, handle, initialise
from test_tflite_models import CORE_MODELS, OTHER_MODELS
from tflite_writer import Model, options, quantization
from tiny_models import identity
from ulna.compat import NotCovered
from ulna.compat import litert as stand_in


@pytest.fixture(params=[real_litert, stand_in], ids=["real", "stand_in"])
def lite(request):
    return request.param


def allocated(lite, model):
    kernels = lite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = lite.Interpreter(
        model_content=bytes(model), experimental_op_resolver_type=kernels
    )
    interpreter.allocate_tensors()
    return interpreter


def doubling():
    """From the tensor 1, of shape [?, 3], to the tensor 2."""
    model = Model()
    two = model.constant(np.array(2, np.float32))
    x = model.input(shape=[1, 3], shapeSignature=[-1, 3])
    model.returns(model.apply("MUL", [x, two], shape=[1, 3], shapeSignature=[-1, 3]))
    return model


def invoke(interpreter, *inputs):
    for details, x in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], x)
    interpreter.invoke()
    return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]


def assert_described_alike(own, real):
    np.testing.assert_equal(own.get_input_details(), real.get_input_details())
    np.testing.assert_equal(own.get_output_details(), real.get_output_details())


# LiteRT refuses the one, and needs its default delegate for the other.
REAL_MODELS = sorted(
    {*CORE_MODELS, *OTHER_MODELS} - {"tflm_person_detect_int8", "selfie_segmentation_fp16"}
)


@pytest.mark.parametrize("name", REAL_MODELS)
def test_real_models_are_described_alike(test_data, name):
    contents = (test_data / f"models/{name}.tflite").read_bytes()
    own, real = (allocated(lite, contents) for lite in (stand_in, real_litert))
    assert_described_alike(own, real)
    assert own.get_signature_list() == real.get_signature_list()


@pytest.mark.parametrize("name", ["tflm_mnist_lstm_float", "dtln_stage1_float"])
def test_real_models_give_the_same_over_runs_and_a_reset(test_data, name):
    contents = (test_data / f"models/{name}.tflite").read_bytes()
    both = [allocated(lite, contents) for lite in (stand_in, real_litert)]
    random = np.random.default_rng(0)
    for step in range(4):
        inputs = [random.random(each["shape"], np.float32) for each in both[1].get_input_details()]
        for result, wanted in zip(*(invoke(each, *inputs) for each in both), strict=True):
            assert np.linalg.norm(result - wanted) <= 1e-4 * np.linalg.norm(wanted)
        if step == 1:
            for each in both:
                each.reset_all_variables()


def test_details_follow_resizes():
    both = own, real = [allocated(lite, doubling()) for lite in (stand_in, real_litert)]
    assert_described_alike(own, real)
    for shape in ([4, 3], [2, 5], [2, 6], [7], [1, 3]):
        for each in both:
            each.resize_tensor_input(1, shape)
        np.testing.assert_equal(own.get_input_details(), real.get_input_details())
        for each in both:
            each.allocate_tensors()
        assert_described_alike(own, real)
        x = np.random.default_rng(0).random(shape, np.float32)
        np.testing.assert_array_equal(invoke(own, x)[0], x * 2, strict=True)


def test_quantisation_and_repeated_names():
    model = Model()
    a, b = (model.input(np.int8, [2], name="x", quantization=quantization(0.5, z)) for z in (3, 4))
    model.returns(*(model.apply("DEQUANTIZE", [x], shape=[2], name="y") for x in (b, a)))
    own, real = (allocated(lite, model) for lite in (stand_in, real_litert))
    assert_described_alike(own, real)
    inputs = np.array([[1, 2], [30, 40]], np.int8)
    np.testing.assert_equal(invoke(own, *inputs), invoke(real, *inputs))


def test_tensors_are_copied_and_views_are_not(lite):
    interpreter = allocated(lite, doubling())
    x = np.ones((1, 3), np.float32)
    interpreter.set_tensor(1, x)
    x += 1
    interpreter.invoke()
    first = interpreter.get_tensor(2)
    interpreter.tensor(1)()[0, 1] = 5
    interpreter.allocate_tensors()
    interpreter.invoke()
    assert first.tolist() == [[2, 2, 2]]
    assert interpreter.tensor(2)().tolist() == [[2, 10, 2]]


def test_misuse_raises_the_same_exceptions(lite):
    interpreter, x = lite.Interpreter(model_content=bytes(doubling())), np.ones((1, 3), np.float32)
    with pytest.raises(ValueError, match="allocate_tensors"):
        interpreter.set_tensor(1, x)
    with pytest.raises(RuntimeError):
        interpreter.invoke()
    interpreter.allocate_tensors()
    for bad in (x.astype(np.float64), x[0], x[:, :1], [[1, 2, 3]]):
        with pytest.raises(ValueError):
            interpreter.set_tensor(1, bad)
    for shape in ([1, 4], [3], [-1, 3]):
        with pytest.raises(RuntimeError):
            interpreter.resize_tensor_input(1, shape, strict=True)
    interpreter.resize_tensor_input(1, [2, 3], strict=True)
    with pytest.raises(RuntimeError):
        interpreter.invoke()


def test_bad_models_raise_the_same_exceptions(lite, tmp_path):
    contents = bytes(doubling())
    for arguments in (
        {},
        {"model_path": tmp_path / "absent"},
        {"model_path": tmp_path, "model_content": contents},
        {"model_content": identity([1])},
        {"model_content": contents[:40]},
        {"model_content": contents, "num_threads": 0},
    ):
        with pytest.raises(ValueError):
            lite.Interpreter(**arguments)
    model = Model()
    model.returns(model.apply("Mystery", [model.input(shape=[3])], shape=[3]))
    with pytest.raises(RuntimeError, match="Mystery"):
        allocated(lite, model)


def test_a_damaged_model_raises_only_the_usual_exceptions():
    contents, random, refused = bytes(signed()), np.random.default_rng(0), 0
    for _ in range(300):
        damaged = bytearray(contents)
        damaged[random.integers(len(damaged))] = random.integers(256)
        try:
            allocated(stand_in, damaged).invoke()
        except (ValueError, RuntimeError):
            refused += 1
    assert refused > 0


def test_a_resize_clears_a_recurrent_cell(lite):
    model, ones = Model(), np.ones((2, 2), np.float32)
    x = model.input(shape=[1, 1, 2], shapeSignature=[1, -1, 2])
    operands = [
        *map(model.constant, (ones, ones, ones[0])),
        model.tensor(shape=[1, 2], isVariable=True),
    ]
    settings = options("SequenceRNN", timeMajor=False)
    model.returns(model.apply("UNIDIRECTIONAL_SEQUENCE_RNN", [x, *operands], settings))
    interpreter, zeros = allocated(lite, model), np.zeros((1, 2, 2), np.float32)
    assert [invoke(interpreter, zeros[:, :1])[0][0, 0, 0] for _ in range(2)] == [1, 3]
    interpreter.resize_tensor_input(x, zeros.shape)
    interpreter.allocate_tensors()
    assert invoke(interpreter, zeros)[0][0, :, 0].tolist() == [1, 3]


def signed():
    model = Model()
    model.returns(model.apply("NEG", [model.input(shape=[3])], shape=[3]))
    model.signature("negate", model, {"value": 0}, {"negative": 1})
    model.signature("subtract", combining(model, "SUB"), {"whole": 0, "taken": 1}, {"rest": 2})
    return model


def test_signatures(lite):
    interpreter = lite.Interpreter(model_content=bytes(signed()))
    assert interpreter.get_signature_list() == {
        "negate": {"inputs": ["value"], "outputs": ["negative"]},
        "subtract": {"inputs": ["taken", "whole"], "outputs": ["rest"]},
    }
    negate, subtract = map(interpreter.get_signature_runner, ("negate", "subtract"))
    for x in (X, np.tile(X, 2)):
        np.testing.assert_equal(negate(value=x), {"negative": -x})
        np.testing.assert_equal(subtract(taken=x, whole=x * 3), {"rest": x * 2})
    assert subtract.get_input_details()["taken"]["index"] == 1
    assert subtract.get_output_details()["rest"]["shape"] == [6]
    for misuse in (
        lambda: interpreter.get_signature_runner(),
        lambda: interpreter.get_signature_runner("absent"),
        lambda: negate(x=X),
        lambda: subtract(taken=X),
    ):
        with pytest.raises(ValueError):
            misuse()


def accumulating():
    model = Model()
    initialise(model, total=X * 0)
    x = model.input(shape=[3])
    model.returns(accumulate(model, handle(model, "total"), x))
    model.signature("add", model, {"x": x}, {"total": model.table.outputs[0]})
    return model


def test_a_signature_of_the_main_subgraph_shares_its_state(lite):
    interpreter = allocated(lite, accumulating())
    invoke(interpreter, X)
    np.testing.assert_equal(interpreter.get_signature_runner()(x=X), {"total": X * 2})


def test_signatures_share_their_variables(lite):
    interpreter = allocated(lite, storing(first=X))
    add, read, write = map(interpreter.get_signature_runner, ("add", "read", "write"))
    add(x=X)
    np.testing.assert_equal(read(x=X), {"y": X * 2 - X})
    # Another shape than the file's, which takes a new session.
    write(x=X * 4)
    np.testing.assert_equal(read(x=X[:1]), {"y": X * 4 - X[0]})


def test_what_is_not_covered_says_so():
    interpreter = allocated(stand_in, accumulating())
    for name, action in {
        "get_tensor_details": lambda: interpreter.get_tensor_details(),
        "neither an input nor an output,": lambda: interpreter.get_tensor(1),
        "experimental_delegates": lambda: stand_in.Interpreter("a", experimental_delegates=[1]),
        "all_tensors": lambda: stand_in.Interpreter("a", experimental_preserve_all_tensors=True),
        "InterpreterWithCustomOps": lambda: stand_in.InterpreterWithCustomOps,
    }.items():
        with pytest.raises(NotCovered, match=f"{name} is not covered"):
            action()
    with pytest.raises(ValueError, match="not covered"):
        stand_in.load_delegate("libedgetpu.so.1")

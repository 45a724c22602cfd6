"""A bad or unsupported TFLite file gives an error that names the cause, and never a crash."""

import contextlib

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import ulna
from tflite_cases import all_cases
from tflite_writer import Model, options, quantization, sparsity

WEIGHTS = np.float32([[0, 1, 0], [2, 0, 3]])


def dense_layer():
    model = Model()
    operands = [model.input(shape=[1, 3]), model.constant(WEIGHTS, name="w"), -1]
    model.returns(model.apply("FULLY_CONNECTED", operands, shape=[1, 2], name="dense"))
    return model


def refusal(content):
    with pytest.raises(ulna.Error) as caught:
        ulna.Session(bytes(content))
    return caught.value


def test_an_empty_file():
    assert "empty" in str(refusal(b""))


def test_a_file_cut_off_anywhere_says_so():
    content = bytes(dense_layer())
    for size in range(8, len(content)):
        assert f"cut off: it has {size} bytes" in str(refusal(content[:size]))


def test_a_damaged_file_is_not_called_cut_off():
    content = bytes(dense_layer())
    assert "damaged" in str(refusal(content.replace(b"dense\0", b"dense!")))


@pytest.mark.parametrize(
    ("part", "field", "value", "message"),
    [
        ("model", "version", 4, "schema version is 4"),
        ("model", "subgraphs", [], "subgraph 0 does not exist"),
        ("subgraph", "inputs", [9], "tensor 9 does not exist; there are 3"),
        ("subgraph", "outputs", [-1], "tensor -1 does not exist"),
        ("subgraph", "operators", [], "read before anything writes it"),
        ("operator", "opcodeIndex", 5, "operator code 5 does not exist"),
        ("operator", "inputs", [0, -2], "tensor -2 does not exist"),
        ("operator", "inputs", [0], "'dense' (FULLY_CONNECTED): a required input is missing"),
        ("code", "builtinCode", 999, "operator code 999 is unknown"),
        ("weights", "buffer", 7, "tensor 'w': buffer 7 does not exist"),
        ("weights", "shape", [2, 4], "needs 32 bytes, but has 24"),
        ("weights", "shape", [2, -3], "negative dimension"),
        ("weights", "shape", [2**30] * 4, "too many elements"),
        ("weights", "shape", [1] * 9, "rank 9"),
        ("weights", "type", 99, "its type is number 99"),
        ("weights", "externalBuffer", 1, "in another file"),
        ("result", "type", schema.TensorType.INT32, "is float32, but 'dense' is declared as int32"),
    ],
)
def test_a_bad_field(part, field, value, message):
    model = dense_layer()
    parts = {"model": model.model, "subgraph": model.table, "code": model.model.operatorCodes[0]}
    parts |= {"operator": model.table.operators[0]}
    parts |= {"weights": model.table.tensors[1], "result": model.table.tensors[2]}
    setattr(parts[part], field, value)
    assert message in str(refusal(model))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (quantization(-1), "scale -1"),
        (quantization(np.nan), "scale nan"),
        (quantization(1, 200), "zero point 200 is out of range for int8"),
        (quantization([1, 2, 3]), "3 scales"),
        (quantization([1, 2], axis=4), "axis 4"),
    ],
)
def test_bad_quantisation(parameters, message):
    model = Model()
    model.returns(model.apply("DEQUANTIZE", [model.input(np.int8, [2], quantization=parameters)]))
    assert message in str(refusal(model))


def test_a_sparse_index_out_of_range():
    model = Model()
    values, layout = sparsity(WEIGHTS, [0, 1], {}, [False, True])
    layout.dimMetadata[1].arrayIndices.values[-1] = 3
    model.returns(model.apply("DENSIFY", [model.constant(values, shape=[2, 3], sparsity=layout)]))
    assert "sparse index 3 does not exist" in str(refusal(model))


@pytest.mark.parametrize("signature", [None, [-1, 2]], ids=["fixed", "open"])
def test_every_blocker_is_listed_at_once(signature):
    model, shape = Model(), [1, 2]
    x = model.input(shape=shape, shapeSignature=signature)
    x = model.apply("Mystery", [x], shape=shape, name="first")
    x = model.apply("SKIP_GRAM", [x], shape=shape, name="second")
    sign_bit = options("Add", fusedActivationFunction=5)
    x = model.apply("ADD", [x, x], sign_bit, shape=shape, name="third")
    shuffled = options("FullyConnected", weightsFormat=1)
    x = model.apply("FULLY_CONNECTED", [x, x], shuffled, shape=shape, name="fourth")
    model.apply("CAST", [x], dtype="STRING", name="fifth")
    model.returns(x)
    with pytest.raises(ulna.Error) as caught:
        ulna.Session(bytes(model)).run(np.zeros(shape, np.float32))
    assert caught.value.kind == "unsupported"
    for text in [
        "'first' (Mystery): this custom operator is not supported",
        "'second' (SKIP_GRAM): this builtin operator is not supported",
        "'third' (ADD): the fused activation is SIGN_BIT",
        "'fourth' (FULLY_CONNECTED): the weights are shuffled",
        "'fifth' (CAST): tensor 'fifth': its type is STRING",
    ]:
        assert text in str(caught.value)


def mutations(content, random, count):
    """Copies with a bit or two flipped, or cut off."""
    for _ in range(count):
        damaged = bytearray(content)
        for position in random.integers(8, len(content), random.integers(1, 3)):
            damaged[position] ^= 1 << random.integers(8)
        yield bytes(damaged[: random.integers(len(content))] if random.random() < 0.1 else damaged)


def runs(content):
    """Whether the model runs on zeros. Anything but a result or an Error fails the test."""
    with contextlib.suppress(ulna.Error):
        session = ulna.Session(content, threads=1)
        shapes = [[dim or 1 for dim in info.shape] for info in session.inputs]
        if (
            session.memory().arena_bytes + sum(np.prod(shape, dtype=float) for shape in shapes)
            < 1e6
        ):
            feeds = zip(session.inputs, shapes, strict=True)
            session.run({info.name: np.zeros(shape, info.dtype) for info, shape in feeds})
            return True
    return False


def test_damaged_copies_of_each_operator():
    random = np.random.default_rng(0)
    cases = {case.op: case for case in all_cases()}.values()
    originals = [bytes(case.build(case.forms[-1])[0]) for case in cases]
    outcomes = {runs(copy) for content in originals for copy in mutations(content, random, 10)}
    assert outcomes == {False, True}


@pytest.mark.parametrize(
    "name", ["tflm_hello_world_int8", "tflm_micro_speech_int8", "tflm_mnist_lstm_int8"]
)
def test_damaged_copies_of_a_real_model(test_data, name):
    content = (test_data / "models" / f"{name}.tflite").read_bytes()
    outcomes = {runs(copy) for copy in mutations(content, np.random.default_rng(0), 150)}
    assert outcomes == {False, True}


def test_real_models_cut_off_say_so(test_data):
    for path in sorted((test_data / "models").glob("*.tflite")):
        content = path.read_bytes()
        for size in (64, len(content) // 2):
            assert "cut off" in str(refusal(content[:size])), path.name

"""The delegate's declarations of LiteRT's structs, against the running LiteRT.

A model goes into the host as a file. tests/litert/probe.cpp reads it out of the host's structs with
the delegate's own code, and all that it finds must be what went in. The context's functions, the
registration and the kinds of allocation are held by the tests that run models.
"""

import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, load_delegate

from folders import BUILD, ROOT
from test_tflite_schema import ENUMS, FIELD, TABLES
from tflite_cases import all_cases
from tflite_writer import Model, enum_members, options, quantization, sparsity

PROBE = BUILD / "tests/liblitert_probe.so"

OPTIONS_OF = {
    case.op: type(case.settings).__name__.removesuffix("OptionsT")
    for case in all_cases()
    if case.settings is not None
} | {
    "BIDIRECTIONAL_SEQUENCE_LSTM": "BidirectionalSequenceLSTM",
    "BIDIRECTIONAL_SEQUENCE_RNN": "BidirectionalSequenceRNN",
    "LSTM": "LSTM",
    "RNN": "RNN",
    "STABLEHLO_GATHER": "StablehloGather",
    "SVDF": "SVDF",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
}
# Each operator whose struct the delegate reads.
SWITCH = (ROOT / "hosts/litert/parameters.cpp").read_text().partition("// These only repeat")[0]
READ = re.findall(r"case (\w+):", SWITCH)


@pytest.fixture
def read_back(tmp_path):
    def through_host(model, **settings):
        probe = load_delegate(str(PROBE), {"folder": tmp_path})
        Interpreter(model_content=bytes(model), experimental_delegates=[probe], **settings)
        return schema.ModelT.InitFromPackedBuf((tmp_path / "tables").read_bytes())

    return through_host


def fields_of(table):
    """The names in Python, and the types, of the fields that Ulna reads."""
    return {
        re.sub(r"_(\w)", lambda match: match[1].upper(), name): kind
        for name, kind, _, deprecated in FIELD.findall(TABLES[f"{table}Options"])
        if not deprecated and name != "quant_spec"
    }


def telling_values(kind):
    """Values of a type, of which at least one differs from any default."""
    if kind in ENUMS:
        return enum_members(getattr(schema, kind)).values()
    return {"bool": [False, True], "float": [2.5], "[float]": [[0.5, 1.5, 4]]}.get(
        kind, [[3, 1, 2]] if kind.startswith("[") else [7]
    )


def as_plain(value):
    return [] if value is None else np.asarray(value).tolist()


@pytest.mark.parametrize("op", READ)
def test_options(op, read_back):
    """One field is set at a time, so that none can be taken for its neighbour."""
    table = OPTIONS_OF[op]
    fields = fields_of(table)
    lists = {name: [5] for name, kind in fields.items() if kind.startswith("[")}
    given = [
        options(table, **lists | {name: value})
        for name, kind in fields.items()
        for value in telling_values(kind)
    ]
    model = Model()
    x = model.input()
    model.returns(*[model.apply(op, [x], settings) for settings in given])
    found = read_back(model)
    for settings, operator in zip(given, found.subgraphs[0].operators, strict=True):
        assert found.operatorCodes[operator.opcodeIndex].builtinCode == getattr(
            schema.BuiltinOperator, op
        )
        read = operator.builtinOptions or operator.builtinOptions2
        for name in fields:
            assert as_plain(getattr(read, name)) == as_plain(getattr(settings, name)), name


def operands_read_back(model, operands, read_back, **settings):
    model.returns(model.apply("Mystery", operands))
    (subgraph,) = read_back(model, **settings).subgraphs
    return [subgraph.tensors[index] for index in subgraph.operators[0].inputs]


def test_types(read_back):
    names = [name for name in enum_members(schema.TensorType) if not name.startswith("FLOAT8")]
    model = Model()
    tensors = operands_read_back(model, [model.input(name) for name in names], read_back)
    assert [tensor.type for tensor in tensors] == [getattr(schema.TensorType, n) for n in names]


def test_tensors(read_back):
    model = Model()
    steps = quantization([0.5, 0.25, 2], [1, -2, 3], axis=1)
    x = model.input(np.int8, [2, 3], name="x", shapeSignature=[-1, 3], quantization=steps)
    state = model.tensor(shape=[4], isVariable=True)
    x, state = operands_read_back(model, [x, state], read_back)
    assert (x.name, as_plain(x.shape), as_plain(x.shapeSignature)) == (b"x", [2, 3], [-1, 3])
    assert as_plain(x.quantization.scale) == [0.5, 0.25, 2]
    assert as_plain(x.quantization.zeroPoint) == [1, -2, 3]
    assert x.quantization.quantizedDimension == 1
    assert (x.isVariable, state.isVariable, x.externalBuffer) == (False, True, 0)


def test_constants_are_the_hosts_own_bytes(read_back, tmp_path):
    model, weights = Model(), np.arange(50, dtype=np.float32)
    model.returns(model.apply("Mystery", [model.constant(weights)]))
    file = bytes(model)
    assert read_back(file).subgraphs[0].tensors[0].externalBuffer == 1
    assert (tmp_path / "weights1").read_bytes() == weights.tobytes()
    start = np.frombuffer(file, np.uint8).ctypes.data
    assert int((tmp_path / "addresses").read_text()) == start + file.index(weights.tobytes())


def test_sparsity(read_back):
    dense = np.float32([[0, 0, 1, 2], [0, 0, 0, 0], [3, 4, 0, 5]])
    values, layout = sparsity(dense, [0, 1, 2], {1: 2}, [False, True, False])
    model = Model()
    operand = model.constant(values, shape=dense.shape, sparsity=layout)
    found = operands_read_back(model, [operand], read_back)[0].sparsity
    assert (as_plain(found.traversalOrder), as_plain(found.blockMap)) == ([0, 1, 2], [1])
    rows, blocks, inside = found.dimMetadata
    assert (rows.format, rows.denseSize, blocks.format, inside.denseSize) == (0, 3, 1, 2)
    assert as_plain(blocks.arraySegments.values) == [0, 1, 1, 3]
    assert as_plain(blocks.arrayIndices.values) == [1, 0, 1]


def test_nodes_and_threads(read_back, tmp_path):
    model = Model()
    a, b, c, d = (model.tensor(name=name) for name in "abcd")
    model.table.inputs = [a]
    model.operator("Mystery", [a, -1], [b, c], b"some options", [d])
    model.returns(b)
    found = read_back(model, num_threads=3)
    tensors, (operator,) = found.subgraphs[0].tensors, found.subgraphs[0].operators
    lists = (operator.inputs[:1], operator.outputs, operator.intermediates)
    names = [b"".join(tensors[index].name for index in indices) for indices in lists]
    assert (names, operator.inputs[1]) == ([b"a", b"bc", b"d"], -1)
    assert found.operatorCodes[0].customCode == b"Mystery"
    assert bytes(operator.customOptions) == b"some options"
    assert (tmp_path / "threads").read_text() == "3"

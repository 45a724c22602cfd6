"""Writes small .tflite models with LiteRT's schema classes, and runs them on LiteRT."""

from functools import partial

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType, load_delegate

import ulna

REFERENCE_KERNELS = OpResolverType.BUILTIN_REF
OPTIMISED_KERNELS = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
XNNPACK = OpResolverType.BUILTIN


def enum_members(enum):
    return {name: value for name, value in vars(enum).items() if not name.startswith("_")}


def options(table, **fields):
    """options("Conv2D", strideW=2) is a Conv2DOptions table."""
    result = getattr(schema, f"{table}OptionsT")()
    for name, value in fields.items():
        assert hasattr(result, name), f"{table}Options has no field {name}"
        setattr(result, name, value)
    return result


def quantization(scale, zero_point=0, axis=0):
    result = schema.QuantizationParametersT()
    result.scale = np.atleast_1d(scale).astype(np.float32)
    result.zeroPoint = np.broadcast_to(zero_point, result.scale.shape).astype(np.int64)
    result.quantizedDimension = axis
    return result


def sparsity(dense, order, blocks, compressed, index_type=np.int32):
    """The stored values and the layout of a sparse tensor.

    `blocks` maps axes to block sizes. `order` lists the axes, followed by those inside the blocks,
    as they are stored. `compressed` says which of those levels leave out what is all zero.
    """
    shape, inner = [], []
    for axis, size in enumerate(dense.shape):
        shape += [size // blocks.get(axis, 1), blocks.get(axis, 1)]
        inner += [2 * axis + 1] if axis in blocks else []
    axes = [*range(0, len(shape), 2), *inner]
    blocked = dense.reshape(shape).transpose(axes + sorted(set(range(len(shape))) - set(axes)))
    parts = [blocked.reshape([shape[axis] for axis in axes]).transpose(order)]
    vector = f"{np.dtype(index_type).name.capitalize()}Vector"
    levels = []
    for is_compressed in compressed:
        level = schema.DimensionMetadataT(format=int(is_compressed), denseSize=len(parts[0]))
        kept = [
            [i for i, row in enumerate(part) if row.any() or not is_compressed] for part in parts
        ]
        if is_compressed:
            segments = np.cumsum([0, *map(len, kept)]).astype(index_type)
            level.arraySegmentsType = level.arrayIndicesType = getattr(
                schema.SparseIndexVector, vector
            )
            level.arraySegments = getattr(schema, f"{vector}T")(segments)
            level.arrayIndices = getattr(schema, f"{vector}T")(
                np.concatenate(kept).astype(index_type)
            )
        levels.append(level)
        parts = [part[i] for part, indices in zip(parts, kept, strict=True) for i in indices]
    return np.array(parts), schema.SparsityParametersT(order, list(blocks), levels)


def tensor_type(dtype):
    """From a NumPy type, or from the name of a type that NumPy lacks."""
    name = dtype if isinstance(dtype, str) and dtype.isupper() else np.dtype(dtype).name.upper()
    return getattr(schema.TensorType, name)


class Subgraph:
    """Its methods return tensor indices. Keyword arguments set fields of the tensor's table."""

    def __init__(self, model):
        self.model = model
        self.index = len(model.subgraphs)
        self.table = schema.SubGraphT()
        self.table.tensors, self.table.operators = [], []
        self.table.inputs, self.table.outputs = [], []
        model.subgraphs.append(self.table)

    def tensor(self, dtype=np.float32, shape=(), **fields):
        tensor = schema.TensorT()
        tensor.name = f"t{len(self.table.tensors)}"
        tensor.type = tensor_type(dtype)
        tensor.shape = list(shape)
        for name, value in fields.items():
            assert hasattr(tensor, name), f"a tensor has no field {name}"
            setattr(tensor, name, value)
        self.table.tensors.append(tensor)
        return len(self.table.tensors) - 1

    def input(self, dtype=np.float32, shape=(), **fields):
        self.table.inputs.append(self.tensor(dtype, shape, **fields))
        return self.table.inputs[-1]

    def constant(self, array, dtype=None, shape=None, **fields):
        buffer = schema.BufferT()
        buffer.data = np.frombuffer(array.tobytes(), np.uint8)
        self.model.buffers.append(buffer)
        shape = array.shape if shape is None else shape
        return self.tensor(
            dtype or array.dtype, shape, buffer=len(self.model.buffers) - 1, **fields
        )

    def integers(self, values):
        return self.constant(np.array(values, np.int32))

    def operator(self, name, inputs, outputs, settings=None, intermediates=None):
        """`settings` is an options table, or the bytes of a custom operator's options."""
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.customCode = None if hasattr(schema.BuiltinOperator, name) else name
        code.version = 2 if name == "BROADCAST_TO" else 1  # Its first version was withdrawn.
        operator = schema.OperatorT()
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs, operator.outputs = list(inputs), list(outputs)
        operator.intermediates = intermediates
        kind = type(settings).__name__.removesuffix("T")
        if isinstance(settings, bytes | bytearray):
            operator.customOptions = list(settings)
        elif hasattr(schema.BuiltinOptions, kind):
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            operator.builtinOptions = settings
        elif settings is not None:
            operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
            operator.builtinOptions2 = settings
        self.model.operatorCodes.append(code)
        self.table.operators.append(operator)

    def apply(self, op, inputs, settings=None, dtype=np.float32, shape=(), **fields):
        """Adds an operator with one result."""
        result = self.tensor(dtype, shape, **fields)
        self.operator(op, inputs, [result], settings)
        return result

    def returns(self, *outputs):
        self.table.outputs = list(outputs)


class Model(Subgraph):
    """A model, which is also its first subgraph."""

    def __init__(self):
        model = schema.ModelT()
        model.version = 3
        model.subgraphs, model.operatorCodes, model.signatureDefs = [], [], []
        model.buffers = [schema.BufferT()]
        super().__init__(model)

    def subgraph(self):
        return Subgraph(self.model)

    def signature(self, key, subgraph, inputs, outputs):
        def entries(tensors):
            return [schema.TensorMapT(name, index) for name, index in tensors.items()]

        self.model.signatureDefs.append(
            schema.SignatureDefT(entries(inputs), entries(outputs), key, subgraph.index)
        )

    def __bytes__(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


class LiteRT:
    """The oracle. Inputs and outputs are lists, in the model's order."""

    def __init__(self, model, kernels=REFERENCE_KERNELS, delegates=()):
        self.interpreter = Interpreter(
            model_content=bytes(model),
            experimental_op_resolver_type=kernels,
            experimental_delegates=list(delegates),
            num_threads=1,
        )
        self.interpreter.allocate_tensors()

    def run(self, inputs):
        details = self.interpreter.get_input_details()
        for detail, array in zip(details, inputs, strict=True):
            if tuple(detail["shape"]) != array.shape:
                self.interpreter.resize_tensor_input(detail["index"], array.shape)
                self.interpreter.allocate_tensors()
        for detail, array in zip(details, inputs, strict=True):
            self.interpreter.set_tensor(detail["index"], array)
        self.interpreter.invoke()
        return [self._output(detail) for detail in self.interpreter.get_output_details()]

    def _output(self, detail):
        if 0 in detail["shape"]:  # LiteRT will not hand out a tensor that has no memory.
            return np.empty(detail["shape"], detail["dtype"])
        return self.interpreter.get_tensor(detail["index"])


def delegate(whole=False, **settings):
    """Ulna's delegate. With `whole`, a node that it leaves to LiteRT is an error."""
    settings["disable_tflite_runtime_fallback"] = whole
    keys = {name.replace("_", "-"): value for name, value in settings.items()}
    return load_delegate(ulna.litert_delegate_path(), keys)


def delegated(model, whole=True, kernels=XNNPACK, **settings):
    """LiteRT with Ulna's delegate."""
    return LiteRT(model, kernels, [delegate(whole, **settings)])


def run(session, inputs):
    """Runs a session of Ulna's as `LiteRT.run` does."""
    names = [info.name for info in session.inputs]
    return list(session.run(dict(zip(names, inputs, strict=True))).values())


def sessions(model):
    """A session on each backend that runs on the host."""
    return [
        ulna.Session(bytes(model), backends=[backend], threads=1)
        for backend in ("reference", "cpu")
    ]


def assert_runs_give(run_once, feeds, expected, tolerance):
    for feed, outputs in zip(feeds, expected, strict=True):
        for result, wanted in zip(run_once(feed), outputs, strict=True):
            assert result.shape == np.shape(wanted)
            np.testing.assert_allclose(result * 1.0, wanted, rtol=1e-5, atol=tolerance)


def assert_gives(model, feeds, expected, tolerance=1e-5):
    """Consecutive runs on `feeds` give `expected`, and do so again after a reset."""
    for session in sessions(model):
        for _ in range(2):
            assert_runs_give(partial(run, session), feeds, expected, tolerance)
            session.reset_state()


def assert_agrees(model, feeds, tolerance=1e-5, kernels=REFERENCE_KERNELS):
    """Ulna gives what LiteRT does, both by itself and as its delegate."""
    oracle = LiteRT(model, kernels)
    expected = [oracle.run(feed) for feed in feeds]
    assert_gives(model, feeds, expected, tolerance)
    # LiteRT keeps the operators that call subgraphs.
    hosted = delegated(model, whole=oracle.interpreter.num_subgraphs() == 1, kernels=kernels)
    assert_runs_give(hosted.run, feeds, expected, tolerance)

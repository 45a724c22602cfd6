"""TFLite's recurrent operators against LiteRT, over consecutive runs and after a reset."""

import numpy as np
import pytest

import ulna
from tflite_case import quantise
from tflite_writer import Model, assert_agrees, options, quantization

BATCH, TIME, FEATURES, UNITS, PROJECTED = 2, 5, 6, 4, 3
RELU, TANH = 1, 4
X_SCALE, OUTPUT_SCALE, HIDDEN_SCALE, CELL_SCALE = 1 / 64, 1 / 128, 1 / 128, 2.0**-11

# Hybrid: LiteRT rounds inputs and state to 8 bits. int8: a step's rounding carries on to the next.
TOLERANCE = {"float32": 1e-5, "hybrid": 0.03, "int8": 2}


class Network(Model):
    """A model of one recurrent layer, in one numeric form."""

    def __init__(self, form):
        super().__init__()
        self.form, self.integer = form, form == "int8"
        self.random = np.random.default_rng(0)

    def real(self, scale, zero_point=0, dtype=np.int8):
        """The fields of a tensor that is float32 in all forms but int8."""
        if not self.integer:
            return {"dtype": np.float32}
        return {"dtype": dtype, "quantization": quantization(scale, zero_point)}

    def sequence(self, time_major, features=FEATURES):
        shape = {None: (BATCH,), True: (TIME, BATCH), False: (BATCH, TIME)}[time_major]
        return self.input(shape=(*shape, features), **self.real(X_SCALE, 5))

    def state(self, size, **fields):
        return self.tensor(shape=(BATCH, size), isVariable=True, **fields)

    def numbers(self, shape, scale=None, dtype=np.int8):
        values = self.random.uniform(-0.5, 0.5, shape)
        if scale is None:
            return self.constant(values.astype(np.float32))
        return self.constant(quantise(values, scale, 0, dtype), quantization=quantization(scale))

    def weights(self, *shape):
        return self.numbers(shape, None if self.form == "float32" else 1 / 250)

    def vector(self, size, scale, dtype):
        return self.numbers(size, scale if self.integer else None, dtype)

    def lstm_weights(self, features):
        """The 17 operands of one direction."""
        gates = [gate != 0 or "cifg" not in features for gate in range(4)]
        size = PROJECTED if "projection" in features else UNITS
        recurrent = (UNITS,) if "diagonal" in features else (UNITS, size)
        bias_scale = 2.0**-24 if "norm" in features else X_SCALE / 250
        operands = [self.weights(UNITS, FEATURES) if gate else -1 for gate in gates]
        operands += [self.weights(*recurrent) if gate else -1 for gate in gates]
        operands += [
            self.peephole() if gate and "peephole" in features else -1 for gate in gates[:3]
        ]
        operands += [self.vector(UNITS, bias_scale, np.int32) if gate else -1 for gate in gates]
        if "projection" not in features:
            return [*operands, -1, -1]
        return [
            *operands,
            self.weights(size, UNITS),
            self.vector(size, HIDDEN_SCALE / 250, np.int32),
        ]

    def peephole(self):
        return self.vector(UNITS, 2.0**-15, np.int16) if self.integer else self.weights(UNITS)

    def lstm_states(self, features):
        size = PROJECTED if "projection" in features else UNITS
        output = self.state(size, **self.real(OUTPUT_SCALE, -3))
        return [output, self.state(UNITS, **self.real(CELL_SCALE, 0, np.int16))]

    def lstm_norms(self, features):
        present = ["cifg" not in features, True, True, True] if "norm" in features else [False] * 4
        return [self.vector(UNITS, 2.0**-14, np.int16) if gate else -1 for gate in present]

    def lstm_intermediates(self):
        gates = [self.tensor(**self.real(2.0**-12, 0, np.int16)) for _ in range(4)]
        return [*gates, self.tensor(**self.real(HIDDEN_SCALE, -3))] if self.integer else None

    def rnn_operands(self, features=FEATURES):
        matrices = [self.weights(UNITS, features), self.weights(UNITS, UNITS)]
        return [*matrices, self.numbers(UNITS), self.state(UNITS)]

    def check(self, op, operands, settings, output_count=1, intermediates=None, zero_point=-3):
        outputs = [self.tensor(**self.real(OUTPUT_SCALE, zero_point)) for _ in range(output_count)]
        self.operator(op, operands, outputs, settings, intermediates)
        self.returns(*outputs)
        feeds = [[self.draw(index) for index in self.table.inputs] for _ in range(3)]
        assert_agrees(self, feeds, TOLERANCE[self.form])

    def draw(self, index):
        values = self.random.uniform(-1.5, 1.5, self.table.tensors[index].shape)
        return quantise(values, X_SCALE, 5, np.int8) if self.integer else values.astype(np.float32)


@pytest.mark.parametrize("form", TOLERANCE)
@pytest.mark.parametrize("time_major", [None, False, True], ids=["step", "batch", "time"])
@pytest.mark.parametrize(
    "features", ["", "cifg", "peephole clip", "projection", "cifg peephole projection norm clip"]
)
def test_lstm(form, time_major, features):
    net = Network(form)
    operands = [net.sequence(time_major), *net.lstm_weights(features)]
    operands += net.lstm_states(features) + net.lstm_norms(features)
    fields = {"fusedActivationFunction": TANH}
    if "clip" in features:
        fields |= {"cellClip": 0.4, "projClip": 0.45}
    if time_major is None:
        op, settings = "LSTM", options("LSTM", **fields)
    else:
        op = "UNIDIRECTIONAL_SEQUENCE_LSTM"
        settings = options("UnidirectionalSequenceLSTM", timeMajor=time_major, **fields)
    net.check(op, operands, settings, intermediates=net.lstm_intermediates())


def test_lstm_with_diagonal_recurrent_weights_and_relu():
    net = Network("float32")
    operands = [net.sequence(False), *net.lstm_weights("diagonal"), *net.lstm_states("")]
    settings = options(
        "UnidirectionalSequenceLSTM", fusedActivationFunction=RELU, diagonalRecurrentTensors=True
    )
    net.check("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, settings)


# LiteRT is no oracle for the other combinations. Batch-major, its merged LSTM leaves part of the
# result unwritten and its backward RNN reads the wrong input. Time-major, its hybrid RNN goes over
# the sequence many times.
both_ways = pytest.mark.parametrize(
    ("form", "time_major", "merge", "second"),
    [
        ("float32", False, False, None),
        ("float32", True, True, None),
        ("float32", True, True, "weighted"),
        ("float32", True, False, "backward"),
        ("hybrid", False, False, None),
    ],
)


@both_ways
def test_bidirectional_lstm(form, time_major, merge, second):
    net = Network(form)
    operands = [net.sequence(time_major), *net.lstm_weights("peephole"), *net.lstm_weights("")]
    operands += net.lstm_states("") + net.lstm_states("")
    operands.append(net.sequence(time_major) if second else -1)
    operands += [net.weights(UNITS, FEATURES) if second == "weighted" else -1 for _ in range(8)]
    fields = {"fusedActivationFunction": TANH, "timeMajor": time_major, "mergeOutputs": merge}
    settings = options("BidirectionalSequenceLSTM", **fields)
    net.check("BIDIRECTIONAL_SEQUENCE_LSTM", operands, settings, 1 if merge else 2)


@both_ways
def test_bidirectional_rnn(form, time_major, merge, second):
    net = Network(form)
    operands = [net.sequence(time_major), *net.rnn_operands(), *net.rnn_operands()]
    operands.append(net.sequence(time_major) if second else -1)
    operands += [net.weights(UNITS, FEATURES) if second == "weighted" else -1 for _ in range(2)]
    fields = {"fusedActivationFunction": TANH, "timeMajor": time_major, "mergeOutputs": merge}
    settings = options("BidirectionalSequenceRNN", **fields)
    net.check("BIDIRECTIONAL_SEQUENCE_RNN", operands, settings, 1 if merge else 2)


@pytest.mark.parametrize("form", ["float32", "hybrid"])
@pytest.mark.parametrize("time_major", [None, False, True], ids=["step", "batch", "time"])
def test_rnn(form, time_major):
    net = Network(form)
    operands = [net.sequence(time_major), *net.rnn_operands()]
    if time_major is None:
        net.check("RNN", operands, options("RNN", fusedActivationFunction=RELU))
    else:
        settings = options("SequenceRNN", fusedActivationFunction=TANH, timeMajor=time_major)
        net.check("UNIDIRECTIONAL_SEQUENCE_RNN", operands, settings)


@pytest.mark.parametrize("form", TOLERANCE)
def test_svdf(form):
    net, rank, memory = Network(form), 2, 3
    filters = UNITS * rank
    operands = [net.sequence(None), net.weights(filters, FEATURES)]
    if net.integer:
        operands += [net.numbers((filters, memory), 2.0**-14, np.int16)]
    else:
        operands += [net.weights(filters, memory)]
    operands.append(net.vector(UNITS, CELL_SCALE * 2.0**-14, np.int32))
    operands.append(net.state(filters * memory, **net.real(CELL_SCALE, 0, np.int16)))
    settings = options("SVDF", rank=rank, fusedActivationFunction=RELU)
    # In int8, LiteRT asks for RELU but leaves it to the output's range.
    net.check("SVDF", operands, settings, zero_point=-128)


def test_a_clone_starts_with_fresh_state():
    net = Network("float32")
    x = net.sequence(None)
    net.returns(net.apply("RNN", [x, *net.rnn_operands()], options("RNN")))
    session, feed = ulna.Session(bytes(net)), net.draw(x)
    (first,), (second,) = session.run(feed).values(), session.run(feed).values()
    (cloned,) = session.clone().run(feed).values()
    assert not np.allclose(first, second)
    np.testing.assert_array_equal(cloned, first)


@pytest.mark.parametrize("form", ["float32", "int8"])
def test_a_long_sequence(form):
    net = Network(form)
    x = net.input(shape=(BATCH, 20_000, FEATURES), **net.real(X_SCALE, 5))
    operands = [x, *net.lstm_weights(""), *net.lstm_states(""), *net.lstm_norms("")]
    settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH)
    intermediates = net.lstm_intermediates()
    net.check("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, settings, intermediates=intermediates)


@pytest.mark.parametrize("features", ["", "cifg peephole projection norm"])
def test_int8_gives_the_same_bytes_on_cpu_and_reference(features):
    net = Network("int8")
    x = net.input(shape=(BATCH, 300, FEATURES), **net.real(X_SCALE, 5))
    operands = [
        x,
        *net.lstm_weights(features),
        *net.lstm_states(features),
        *net.lstm_norms(features),
    ]
    y = net.tensor(**net.real(OUTPUT_SCALE, -3))
    settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH)
    net.operator("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, [y], settings, net.lstm_intermediates())
    net.returns(y)
    feed = net.draw(x)
    (plain,) = ulna.Session(bytes(net), backends=["reference"]).run(feed).values()
    session = ulna.Session(bytes(net))
    assert {item.backend for item in session.placement()} == {"cpu"}
    np.testing.assert_array_equal(*session.run(feed).values(), plain)

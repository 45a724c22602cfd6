"""Seeded random networks against ONNX Runtime.

The passes run for `reference` too, so only another engine can show that one of them is wrong.
ULNA_RANDOM_NETWORKS says how many to try.
"""

import os

import numpy as np
import pytest
from onnx import helper

from onnx_case import (
    BACKENDS,
    BASIC,
    EXTENDED,
    assert_same,
    load,
    make_model,
    onnx_runtime,
    optimized,
)

COUNT = int(os.environ.get("ULNA_RANDOM_NETWORKS", 200))


class Network:
    """Grows by layers that fit the shape of its last tensor, which is channels-first."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        rank = self.pick(1, 2, 2, 2, 2, 3)
        sides = self.numbers(1, 6 if rank == 3 else 20, rank)
        self.inputs = {"x": self.reals(self.pick(1, 1, 2), self.channel_count(), *sides)}
        self.nodes, self.constants = [], {}
        self.shapes = {"x": self.inputs["x"].shape}
        self.last = "x"
        self.layer_count = 0

    @property
    def shape(self):
        return self.shapes[self.last]

    @property
    def sides(self):
        return self.shape[2:]

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def numbers(self, low, high, count):
        return self.random.integers(low, np.add(high, 1), count).tolist()

    def reals(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def channel_count(self):
        return self.pick(1, 2, 3, 4, 6, 8, 12, 16, 24, 33)

    def name_of(self, operand):
        if isinstance(operand, str):
            return operand
        name = f"c{len(self.constants)}"
        self.constants[name] = operand
        return name

    def model(self, *outputs):
        return make_model(self.nodes, self.inputs, outputs, self.constants, opset=19)

    def node(self, op, *operands, **attributes):
        name = f"t{len(self.nodes)}"
        inputs = [*map(self.name_of, operands)]
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def values_of(self, name):
        return onnx_runtime(self.model(name), self.inputs)[0]

    def add(self, op, *operands, **attributes):
        self.go_on_from(self.node(op, self.last, *operands, **attributes))
        self.layer_count += 1

    def go_on_from(self, name):
        self.shapes[name] = self.values_of(name).shape
        self.last = name


class QuantizedNetwork(Network):
    """In the QDQ form: weights and results are rounded to 8 bits, and read back as reals."""

    def __init__(self, seed):
        super().__init__(seed)
        self.dtype = self.pick(np.int8, np.uint8)
        self.stored = []
        self.go_on_from("x")

    def add(self, op, *operands, **attributes):
        if op in ("Conv", "ConvTranspose", "MatMul"):
            operands = (self.rounded_weights(operands[0], int(op != "Conv")), *operands[1:])
        super().add(op, *operands, **attributes)

    def rounded_weights(self, weights, channel_axis):
        others = tuple(axis for axis in range(weights.ndim) if axis != channel_axis)
        scale = np.abs(weights).max(self.pick(others, None), keepdims=True).astype(np.float32) / 127
        steps = np.round(weights / scale).astype(np.int8)
        return self.node("DequantizeLinear", steps, scale.squeeze(), axis=channel_axis)

    def go_on_from(self, name):
        values = self.values_of(name)
        low, high = values.min(initial=-0.01), values.max(initial=0.01)
        scale = np.float32((high - low) / 255)
        zero = self.dtype(np.iinfo(self.dtype).min - round(low / scale))
        self.stored.append(self.node("QuantizeLinear", name, scale, zero))
        super().go_on_from(self.node("DequantizeLinear", self.stored[-1], scale, zero))

    def each_layer_from(self, results):
        """What ONNX Runtime stores for each layer when given these results of those before it."""
        given = self.inputs | {f"given_{name}": values for name, values in results.items()}
        model = make_model(self.nodes, given, self.stored, self.constants, opset=19)
        for node in model.graph.node:
            if node.input[0] in results:
                node.input[0] = f"given_{node.input[0]}"
        return onnx_runtime(model, given)


def weights_and_bias(net, shape, outputs):
    weights = net.reals(*shape) / np.float32(np.sqrt(np.prod(shape) / outputs))
    return net.pick([weights], [weights, net.reals(outputs)])


def convolution(net):
    rank, channels = len(net.sides), net.shape[1]
    groups = net.pick(1, 1, *(n for n in (2, 3, channels) if channels % n == 0))
    outputs = groups * net.pick(1, 1, 2, 5, 16 if groups == 1 else 1)
    side = net.pick(1, 3, 3, 5)
    size = net.pick([side] * rank, net.numbers(1, 4, rank))
    dilations = net.pick([1] * rank, net.numbers(1, 6, rank))
    extents = (np.array(size) - 1) * dilations + 1
    before, after = net.pick([extents // 2] * 2, np.reshape(net.numbers(0, 6, 2 * rank), (2, -1)))
    after = np.maximum(after, extents - net.sides - before)
    net.add(
        "Conv",
        *weights_and_bias(net, (outputs, channels // groups, *size), outputs),
        group=groups,
        strides=net.pick([1] * rank, [2] * rank, net.numbers(1, 4, rank)),
        dilations=dilations,
        pads=[*before.tolist(), *after.tolist()],
    )


def transposed_convolution(net):
    rank, channels = len(net.sides), net.shape[1]
    groups, outputs = net.pick(1, channels), net.pick(1, 2, 3)
    size, strides = net.numbers(1, 4, rank), net.numbers(1, 3, rank)
    most_cropped = (np.array(size) - 1) // 2
    net.add(
        "ConvTranspose",
        *weights_and_bias(net, (channels, outputs, *size), outputs * groups),
        group=groups,
        strides=strides,
        dilations=net.pick([1] * rank, net.numbers(1, 3, rank)),
        pads=net.numbers(0, most_cropped, rank) + net.numbers(0, most_cropped, rank),
        output_padding=net.numbers(0, np.subtract(strides, 1), rank),
    )


def pool(net):
    rank = len(net.sides)
    size = net.numbers(1, np.minimum(net.sides, 4), rank)
    op, extra = net.pick(("MaxPool", {}), ("AveragePool", {"count_include_pad": net.pick(0, 1)}))
    pads = net.numbers(0, np.subtract(size * 2, 1), 2 * rank)
    net.add(op, kernel_shape=size, strides=net.numbers(1, 3, rank), pads=pads, **extra)


def pad(net):
    mode = net.pick("constant", "constant", "edge", "reflect")
    most = np.minimum(np.subtract(net.shape, 1), 3)
    most[: net.pick(1, 2, 2)] = 0
    pads = np.array(net.numbers(0, np.tile(most, 2), 2 * len(most)))
    net.add("Pad", pads, np.float32(net.pick(0, 0, 1.5)), mode=mode)


def crop(net):
    axis = net.numbers(1, len(net.shape) - 1, 1)[0]
    start = net.numbers(0, net.shape[axis] // 2, 1)[0]
    step = net.pick(1, 1, 2, -1)
    end = -100 if step < 0 else start + net.pick(1, 4, 100)
    net.add("Slice", *(np.array([number]) for number in (start, end, axis, step)))


def resize(net):
    scales = np.array([1, 1, *(net.pick(1, 2, 3) for _ in net.sides)], np.float32)
    mode = net.pick("nearest", "linear") if len(net.sides) > 1 else "nearest"
    rule = net.pick("half_pixel", "asymmetric")
    net.add("Resize", "", scales, mode=mode, coordinate_transformation_mode=rule)


def activation(net):
    net.add(net.pick("Relu", "Relu", "Sigmoid", "Tanh", "HardSwish", "LeakyRelu", "Neg", "Abs"))


def arithmetic(net):
    per_channel = (net.shape[1], *[1] * len(net.sides))
    shape = net.pick((1,), per_channel, per_channel, net.sides, net.shape[-1:])
    net.add(net.pick("Add", "Sub", "Mul", "Max", "PRelu"), net.reals(*shape))


def batch_normalization(net):
    scale, bias, mean, spread = net.reals(4, net.shape[1])
    net.add("BatchNormalization", scale, bias, mean, np.abs(spread) + 1)


def join(net):
    other = net.pick(*(name for name, shape in net.shapes.items() if shape == net.shape))
    if net.pick(True, False):
        net.add(net.pick("Add", "Add", "Sub"), other)
    else:
        net.add("Concat", other, axis=net.pick(1, 1, 2, -1))


def gate(net):
    gated = net.last
    net.add("GlobalAveragePool")
    net.add(net.pick("Sigmoid", "HardSigmoid"))
    net.add("Mul", gated)


def move(net):
    if net.shape[1] % 2 == 0 and net.pick(True, False):
        shape = net.shape
        net.add("Reshape", np.array([shape[0], 2, shape[1] // 2, -1]))
        net.add("Transpose", perm=[0, 2, 1, 3])
        net.add("Reshape", np.array(shape))
    else:
        net.add("Transpose", perm=[0, *(1 + net.random.permutation(len(net.shape) - 1)).tolist()])


def along_an_axis(net):
    axis = net.numbers(1, len(net.shape) - 1, 1)[0]
    if net.pick(True, False):
        net.add("Softmax", axis=axis)
    else:
        net.add(net.pick("ReduceMean", "ReduceMax"), np.array([axis]))


def product(net):
    net.add("MatMul", net.reals(net.shape[-1], net.channel_count()) / net.shape[-1] ** 0.5)


LAYERS = [
    *[convolution] * 5,
    *[activation, arithmetic, join] * 2,
    *(transposed_convolution, pool, pad, crop, resize, batch_normalization),
    *(gate, move, along_an_axis, product),
]


def grown(net):
    """One that is too large to get a layer, or ends empty, shows nothing and is drawn again."""
    length = net.pick(2, 4, 8)
    while net.layer_count < length and 0 < np.prod(net.shape) < 20_000:
        net.pick(*LAYERS)(net)
    if net.layer_count == 0 or 0 in net.shape:
        return grown(type(net)(net.random.integers(2**32)))
    return net


@pytest.mark.parametrize("seed", range(COUNT))
def test_a_random_network_agrees_with_onnx_runtime(seed):
    net = grown(Network(seed))
    # A second output from the middle keeps that tensor from being fused away.
    model = net.model(*dict.fromkeys([net.last, net.pick(net.last, net.last, *net.shapes)]))
    expected = onnx_runtime(model, net.inputs)
    saved = optimized(model, (BASIC, EXTENDED)[seed % 2])
    for form, backend in [*((model, backend) for backend in BACKENDS), (saved, "cpu")]:
        results = load(form, backend, threads=1 + seed % 3).run(net.inputs)
        for actual, wanted in zip(results.values(), expected, strict=True):
            tolerance = 1e-4 * max(np.abs(wanted).max(initial=0), 1)
            np.testing.assert_allclose(actual, wanted, rtol=0, atol=tolerance, strict=True)


@pytest.mark.parametrize("seed", range(COUNT))
def test_each_layer_of_a_quantised_network_is_within_a_step(seed):
    """Layers are judged one by one, since later ones magnify a tie that was rounded otherwise."""
    net = grown(QuantizedNetwork(seed))
    for backend in BACKENDS:
        results = load(net.model(*net.stored), backend, threads=1 + seed % 3).run(net.inputs)
        assert_same(results, net.each_layer_from(results), steps=1)
        last = net.stored[-1]
        assert_same(load(net.model(last), backend).run(net.inputs), [results[last]])


@pytest.mark.parametrize("seed", range(0, COUNT, 2))
def test_a_quantised_network_as_the_optimiser_saves_it(seed):
    net = grown(QuantizedNetwork(seed))
    results = load(optimized(net.model(*net.stored))).run(net.inputs)
    assert_same(results, net.each_layer_from(results), steps=1)

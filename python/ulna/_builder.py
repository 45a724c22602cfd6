from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ulna import _native, _options
from ulna._model import CustomOperator, Model, model_options
from ulna._records import Limits, Quantization

Value: TypeAlias = _native.Value
Operand: TypeAlias = Value | ArrayLike
Layout: TypeAlias = Literal["channels_last", "channels_first"]
Sizes: TypeAlias = Sequence[int]

POOLS = ("max", "average", "l2")


class GraphBuilder:
    """Writes a model by hand, as ONNX nodes of opset 23. Each call checks its types and shapes.

    A call gives a value, which has a `type` and a `quantization`. Wherever one is taken, a NumPy
    array will do as a constant. The layers, from `conv` on, dequantise an operand that has a
    quantisation, and give real values. With `quantize` after it, such a layer runs in integers.

    Strides, dilations, sizes and paddings have an entry for each spatial axis, or none.
    """

    __module__ = "ulna"

    def __init__(
        self,
        *,
        limits: Limits | None = None,
        custom_operators: Mapping[str, CustomOperator] | None = None,
    ) -> None:
        self._options = model_options(limits=limits, custom_operators=custom_operators)
        self._native = _native.GraphBuilder(self._options)

    def input(
        self,
        name: str,
        dtype: DTypeLike,
        shape: Sizes,
        quantization: Quantization | None = None,
        *,
        open_axes: Sizes = (),
    ) -> Value:
        """Along `open_axes` a run may choose any size, and `shape` only gives one to check with."""
        if None in shape:
            _options.refuse("shape", shape, "all sizes, with the open axes listed in open_axes")
        return self._native.input(name, dtype, shape, quantization, open_axes)

    def constant(
        self, array: ArrayLike, quantization: Quantization | None = None, *, copy: bool = True
    ) -> Value:
        """Copies the elements. With `copy=False`, the builder, its models and their sessions keep
        the array and read it where it lies, so it must not change meanwhile."""
        copy = _options.flag("copy", copy)
        if isinstance(array, np.ndarray) and not array.flags.c_contiguous:
            # Putting it in order makes the one copy that is needed.
            array, copy = np.ascontiguousarray(array), False
        return self._native.constant(array, quantization, copy)

    def output(self, name: str, value: Operand) -> None:
        """Makes the value an output of the model."""
        self._native.output(name, self._value(value))

    def set_layer_name(self, name: str) -> None:
        """The name that later nodes have in messages and profiles; "" to have them numbered."""
        self._native.set_layer_name(name)

    def op(self, name: str, /, *inputs: Operand | None, **attributes: object) -> Value:
        """Any ONNX operator, or a custom one. Operands go in as they are stored."""
        return self.op_with_outputs(name, 1, *inputs, **attributes)[0]

    def op_with_outputs(
        self, name: str, count: int, /, *inputs: Operand | None, **attributes: object
    ) -> list[Value]:
        """The same for an operator with several outputs."""
        return self._native.op(name, list(map(self._value, inputs)), attributes, count)

    def quantize(self, x: Operand, dtype: DTypeLike, quantization: Quantization) -> Value:
        """A value that is quantised already is quantised anew."""
        return self._native.quantize(self._value(x), dtype, quantization)

    def dequantize(self, x: Value) -> Value:
        """A value without a quantisation stays as it is."""
        return self._native.dequantize(x)

    def conv(
        self,
        x: Operand,
        weights: Operand,
        bias: Operand | None = None,
        *,
        layout: Layout = "channels_last",
        strides: Sizes = (),
        dilations: Sizes = (),
        pad_before: Sizes = (),
        pad_after: Sizes = (),
        groups: int = 1,
        transposed: bool = False,
    ) -> Value:
        """The weights have the layout of x, with [outputs, inputs / groups] in place of its batch
        and channels. For the transposed form they have [inputs, outputs / groups]."""
        operands = map(self._value, (x, weights, bias))
        window = (strides, dilations, pad_before, pad_after)
        return self._native.conv(transposed, *operands, _is_first(layout), *window, groups)

    def pool(
        self,
        x: Operand,
        kind: Literal["max", "average", "l2"],
        size: Sizes = (),
        *,
        layout: Layout = "channels_last",
        strides: Sizes = (),
        pad_before: Sizes = (),
        pad_after: Sizes = (),
        counts_padding: bool = False,
        round_up: bool = False,
    ) -> Value:
        """Without a size, it takes the whole image. "l2" is the root of the average square."""
        index = POOLS.index(_options.choice("kind", kind, POOLS))
        window = (size, strides, pad_before, pad_after, counts_padding, round_up)
        return self._native.pool(self._value(x), index, _is_first(layout), *window)

    def fully_connected(self, x: Operand, weights: Operand, bias: Operand | None = None) -> Value:
        """x [..., inputs], weights [outputs, inputs], and bias [outputs]."""
        return self._native.fully_connected(*map(self._value, (x, weights, bias)))

    def batch_normalization(
        self,
        x: Operand,
        mean: Operand,
        variance: Operand,
        scale: Operand,
        offset: Operand,
        *,
        epsilon: float = 1e-5,
        layout: Layout = "channels_last",
    ) -> Value:
        """(x - mean) / sqrt(variance + epsilon) * scale + offset, by channel."""
        operands = map(self._value, (x, mean, variance, scale, offset))
        return self._native.batch_normalization(*operands, epsilon, _is_first(layout))

    def resize(
        self,
        x: Operand,
        size: Sizes,
        *,
        layout: Layout = "channels_last",
        linear: bool = True,
        align_corners: bool = False,
        half_pixel_centers: bool = False,
    ) -> Value:
        """The flags mean what they do in TFLite."""
        flags = (linear, align_corners, half_pixel_centers)
        return self._native.resize(self._value(x), size, _is_first(layout), *flags)

    def add(self, a: Operand, b: Operand) -> Value:
        """It broadcasts."""
        return self._native.add(self._value(a), self._value(b))

    def multiply(self, a: Operand, b: Operand) -> Value:
        """It broadcasts."""
        return self._native.multiply(self._value(a), self._value(b))

    def clamp(self, x: Operand, low: float, high: float) -> Value:
        """ReLU is clamp(x, 0, math.inf)."""
        return self._native.clamp(self._value(x), low, high)

    def softmax(self, x: Operand, axis: int = -1) -> Value:
        """exp(x) over its sum along the axis."""
        return self._native.softmax(self._value(x), axis)

    def concat(self, parts: Sequence[Operand], axis: int) -> Value:
        """The parts may differ in size only along the axis."""
        return self._native.concat(list(map(self._value, parts)), axis)

    def reshape(self, x: Operand, shape: Sizes) -> Value:
        """One dimension may be -1, for what is left."""
        return self._native.reshape(self._value(x), shape)

    def transpose(self, x: Operand, permutation: Sizes) -> Value:
        """Axis i of the result is axis permutation[i] of x."""
        return self._native.transpose(self._value(x), permutation)

    def build(self) -> Model:
        """The model so far, for `ulna.Session`. The builder can go on afterwards."""
        return Model(self._native.build(), self._options)

    def _value(self, operand: Operand | None) -> Value:
        if operand is None:
            return Value()
        return operand if isinstance(operand, Value) else self.constant(operand)


def _is_first(layout: Layout) -> bool:
    choices = ("channels_last", "channels_first")
    return _options.choice("layout", layout, choices) == "channels_first"

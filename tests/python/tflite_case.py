"""Turns the description of one operator into a model, in any of several numeric forms."""

import zlib
from dataclasses import dataclass, field

import numpy as np

from tflite_writer import REFERENCE_KERNELS, LiteRT, Model, quantization

# A form names the activations' type. "hybrid" has float32 activations and int8 weights.
FLOAT = ("float32",)
INT8 = (*FLOAT, "int8")
BYTES = (*INT8, "uint8")
QUANTISED = (*BYTES, "int16")


def stored_type(form):
    return np.dtype("float32" if form == "hybrid" else form)


def is_quantised(form):
    return form in ("int8", "uint8", "int16")


def covering(low, high, form):
    """The scale and zero point that a converter would choose for a range."""
    low, high = min(float(low), 0), max(float(high), 1e-3)
    if form == "int16":
        return max(-low, high) / 32767, 0
    scale = (high - low) / 255
    return scale, np.iinfo(form).min + round(-low / scale)


def quantise(real, scale, zero_point, dtype):
    limits = np.iinfo(dtype)
    return np.clip(np.round(real / scale) + zero_point, limits.min, limits.max).astype(dtype)


@dataclass
class X:
    """An input of the model: real numbers, stored as the form says."""

    shape: tuple
    low: float = -3
    high: float = 4


@dataclass
class W:
    """Weights. In int8 they have a scale for each index along `axis`, up to 100 times apart."""

    shape: tuple
    axis: int | None = 0


@dataclass
class Bias:
    """The bias for the last input and weights before it."""

    size: int


@dataclass
class Fed:
    """An input of the model that has this value in every form."""

    value: object


def as_array(value):
    array = np.asarray(value)
    if isinstance(value, np.ndarray | np.generic) or array.dtype == bool:
        return array
    return array.astype(np.int32 if array.dtype.kind == "i" else np.float32)


@dataclass
class Case:
    """An operator with its operands: the classes above, None where absent, or else constants.

    Attributes:
        outputs: Each one's type, or None for real numbers.
        output_range: What a quantised output covers. By default the float results' range; "same"
            for that of the first input, which operators that only move elements need.
    """

    op: str
    operands: list
    settings: object = None
    forms: tuple = FLOAT
    outputs: tuple = (None,)
    output_range: tuple | str | None = None
    kernels: object = REFERENCE_KERNELS
    label: str = field(default="", compare=False)

    def build(self, form):
        """The model, and inputs for it."""
        writer = _Writer(form, np.random.default_rng(zlib.crc32(self.label.encode())))
        inputs = [writer.add(operand) for operand in self.operands]
        model = writer.model
        outputs = [
            model.tensor(dtype) if dtype else self._real_output(model, form)
            for dtype in self.outputs
        ]
        model.operator(self.op, inputs, outputs, self.settings)
        model.returns(*outputs)
        return model, writer.inputs

    def _real_output(self, model, form):
        if not is_quantised(form):
            return model.tensor(stored_type(form))
        return model.tensor(form, quantization=quantization(*self._output_quantization(form)))

    def _output_quantization(self, form):
        if self.output_range == "same":
            first = next(operand for operand in self.operands if isinstance(operand, X))
            return covering(first.low, first.high, form)
        if self.output_range is not None:
            # A fixed range, whose top is one step past the largest stored value.
            low, high = self.output_range
            if form == "int16":
                return max(-low, high) / 32768, 0
            scale = (high - low) / 256
            return scale, min(np.iinfo(form).min + round(-low / scale), np.iinfo(form).max)
        model, inputs = self.build("float32")
        result = LiteRT(model, self.kernels).run(inputs)[0]
        # A margin, so that an activation has to clamp and cannot leave it to the type's range.
        return covering(1.1 * result.min() - 0.1, 1.1 * result.max() + 0.1, form)


class _Writer:
    def __init__(self, form, random):
        self.form, self.random = form, random
        self.model, self.inputs = Model(), []
        self.input_scale = self.weight_scale = None

    def add(self, operand):
        match operand:
            case None:
                return -1
            case X():
                return self._activation(operand)
            case W():
                return self._weights(operand)
            case Bias():
                return self._bias(operand)
            case Fed():
                return self._feed(as_array(operand.value))
        return self.model.constant(as_array(operand))

    def _feed(self, array, **fields):
        self.inputs.append(array)
        return self.model.input(array.dtype, array.shape, **fields)

    def _activation(self, x):
        real = np.asarray(self.random.uniform(x.low, x.high, x.shape))
        if not is_quantised(self.form):
            return self._feed(real.astype(stored_type(self.form)))
        self.input_scale, zero_point = covering(x.low, x.high, self.form)
        stored = np.asarray(quantise(real, self.input_scale, zero_point, self.form))
        return self._feed(stored, quantization=quantization(self.input_scale, zero_point))

    def _weights(self, w):
        real = self.random.uniform(-0.6, 0.5, w.shape)
        others = tuple(axis for axis in range(real.ndim) if axis != w.axis)
        if w.axis is not None:
            real *= np.expand_dims(np.geomspace(1, 0.01, w.shape[w.axis]), others)
        if self.form == "float32":
            return self.model.constant(real.astype(np.float32))
        if self.form == "uint8":
            scale, zero_point = covering(real.min(), real.max(), "uint8")
            stored = quantise(real, scale, zero_point, np.uint8)
        else:
            scale, zero_point = np.abs(real).max(others, keepdims=True) / 127, 0
            stored = quantise(real, scale, 0, np.int8)
        self.weight_scale = np.ravel(scale)
        return self.model.constant(
            stored, quantization=quantization(self.weight_scale, zero_point, w.axis or 0)
        )

    def _bias(self, bias):
        real = self.random.uniform(-1, 1, bias.size)
        if not is_quantised(self.form):
            return self.model.constant(real.astype(np.float32))
        scale = self.input_scale * self.weight_scale
        stored = quantise(real, scale, 0, np.int64 if self.form == "int16" else np.int32)
        return self.model.constant(stored, quantization=quantization(scale))

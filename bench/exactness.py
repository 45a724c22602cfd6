"""Checks what engines compute, before they are timed."""

import functools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from engines import Arrays, Engine, PlainLiteRt, Run

PROBE_SHAPE = (1, 16, 16, 64)


def outputs_of(run: Run, samples: Sequence[Arrays]) -> Arrays:
    """Each output over all the samples. They are copied, as an engine may reuse its memory."""
    results = [[output.astype(np.float64) for output in run(inputs)] for inputs in samples]
    return [np.stack(outputs) for outputs in zip(*results, strict=True)]


def rms(array: NDArray[Any]) -> Any:
    return np.linalg.norm(array) / np.sqrt(array.size)


def relative_error(outputs: Arrays, expected: Arrays, least_rms: float = 0) -> float:
    """The worst relative L2 error of any output. One under `least_rms` counts as that large."""
    pairs = zip(outputs, expected, strict=True)
    return float(np.max([rms(a - b) / max(rms(b), least_rms) for a, b in pairs]))


def probe_model(dtype: np.dtype) -> bytes:
    """A TFLite model of one pointwise convolution, with weights over their whole range."""
    channels = PROBE_SHAPE[-1]
    is_signed = dtype.kind == "i"
    element = schema.TensorType.INT8 if is_signed else schema.TensorType.UINT8
    # Legacy weights have a zero point that is seldom the middle of their range.
    zero_point = 0 if is_signed else 120
    limits = np.iinfo(dtype)
    weights = (
        np.random.default_rng(0).integers(limits.min, limits.max, (channels, 1, 1, channels)) + 1
    )

    def tensor(name, shape, element, scale, zero_point, buffer=0):
        quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero_point])
        return schema.TensorT(list(shape), element, buffer, name, quantization)

    tensors = [
        tensor("input", PROBE_SHAPE, element, 1 / 128, limits.min),
        tensor("weights", weights.shape, element, 1 / 128, zero_point, buffer=1),
        tensor("bias", [channels], schema.TensorType.INT32, 1 / 128**2, 0, buffer=2),
        tensor("output", PROBE_SHAPE, element, 1 / 8, zero_point),
    ]
    conv = schema.OperatorT(
        inputs=[0, 1, 2],
        outputs=[3],
        builtinOptionsType=schema.BuiltinOptions.Conv2DOptions,
        builtinOptions=schema.Conv2DOptionsT(strideW=1, strideH=1),
    )
    code = schema.BuiltinOperator.CONV_2D
    contents = [None, weights.astype(dtype).view(np.uint8).ravel(), [0] * (4 * channels)]
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code)],
        subgraphs=[schema.SubGraphT(tensors, inputs=[0], outputs=[3], operators=[conv])],
        buffers=[schema.BufferT(data) for data in contents],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


@functools.cache
def sums_exactly(engine: Engine, weights: str) -> bool:
    """Whether the engine gets one layer with weights of that type right to a step.

    Some 8-bit kernels let pairs of products saturate at 16 bits, depending on the processor. A
    whole network cannot show that, because exact engines drift as far apart by rounding alone.
    """
    samples = [[np.random.default_rng(1).integers(0, 256, PROBE_SHAPE).astype(weights)]]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "probe.tflite")
        path.write_bytes(probe_model(np.dtype(weights)))
        [expected] = outputs_of(PlainLiteRt().load(path, threads=1), samples)
        [actual] = outputs_of(engine.load(path, threads=1), samples)
    return bool(np.abs(actual - expected).max() <= 1)

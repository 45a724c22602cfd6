"""Times single operators against ONNX Runtime on one thread, at the sizes that models give them."""

import argparse
import re
import statistics
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import TensorProto, helper, numpy_helper

import ulna
from engines import Arrays, OnnxRuntime, Ulna
from timing import Effort, interleave

EFFORT = Effort(bursts=5, burst_seconds=0.01, pause_seconds=0, fresh_processes=0)
LOSING_RATIO = 1.5
TOKENS = (1, 256, 768)
PICTURE = (1, 64, 56, 56)

rng = np.random.default_rng(0)


@dataclass(frozen=True)
class Case:
    """The name starts with the operator. Its operands are the inputs, then the constants."""

    name: str
    inputs: Arrays
    constants: list[Any] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1


def numbers(
    shape: tuple[int, ...] = TOKENS, dtype: DTypeLike = "float32", low: float = -4, high: float = 4
) -> NDArray[Any]:
    return rng.uniform(low, high, shape).astype(dtype)


def positive(dtype: DTypeLike = "float32") -> NDArray[Any]:
    return numbers(TOKENS, dtype, 1, 100)


def mask(shape: tuple[int, ...] = TOKENS) -> NDArray[Any]:
    return rng.random(shape) < 0.5


def elementwise() -> Iterator[Case]:
    for op in ("Abs", "Neg", "Sign", "Floor", "Round", "Exp", "Erf", "Sin", "Cos", "Tan", "Atan"):
        yield Case(op, [numbers()])
    for op in ("Relu", "LeakyRelu", "Elu", "Tanh", "Sigmoid", "HardSwish", "Gelu", "Softplus"):
        yield Case(op, [numbers()])
    for op in ("Log", "Sqrt", "Reciprocal", "Mish", "IsNaN", "IsInf"):
        yield Case(op, [positive()])
    yield Case("Sin of phases", [numbers(high=1e5)])
    yield Case("Pow 2", [numbers()], [np.float32(2)])
    yield Case("Pow 0.3", [positive()], [np.float32(0.3)])
    yield Case("Mod float32", [positive()], [np.float32(1)], {"fmod": 1})
    for dtype in ("float32", "int64", "int32", "uint8"):
        for op in ("Add", "Mul", "Div", "Max", "Equal", "Less"):
            yield Case(f"{op} {dtype}", [positive(dtype), positive(dtype)])
        yield Case(f"Clip {dtype}", [positive(dtype)], list(np.array([9, 60], dtype)))
        yield Case(f"Where {dtype}", [mask(), positive(dtype), positive(dtype)])
        yield Case(f"Cast bool to {dtype}", [mask()], [], {"to": element_type(dtype)})
    for op in ("Abs", "Neg"):
        yield Case(f"{op} int64", [numbers(dtype="int64")])
    for op in ("Mod", "BitwiseAnd"):
        yield Case(f"{op} int64", [positive("int64")], [np.int64(7)])
    yield Case("BitShift uint8", [positive("uint8")], [np.uint8(4)], {"direction": "RIGHT"})
    yield Case("And", [mask(), mask()])
    yield Case("Not", [mask()])
    for dtype in ("float16", "float64", "int64", "int32", "int16", "uint8"):
        yield Case(f"Cast {dtype} to float32", [positive(dtype)], [], {"to": TensorProto.FLOAT})
        yield Case(f"Cast float32 to {dtype}", [positive()], [], {"to": element_type(dtype)})
    encoding = [np.float32(0.1), np.uint8(128)]
    yield Case("QuantizeLinear", [numbers()], encoding)
    yield Case("DequantizeLinear", [positive("uint8")], encoding)
    yield Case("DynamicQuantizeLinear", [numbers()], outputs=3)


def along_axes() -> Iterator[Case]:
    for dtype in ("float32", "int64", "int32"):
        for axis in (1, 2):
            for op in ("ReduceSum", "ReduceMax"):
                yield Case(f"{op} {dtype}, axis {axis}", [positive(dtype)], [[axis]])
            yield Case(f"CumSum {dtype}, axis {axis}", [positive(dtype)], [axis])
        yield Case(f"ArgMax {dtype}", [positive(dtype)], [], {"axis": 2})
    for op in ("ReduceMean", "ReduceL2", "ReduceLogSumExp"):
        yield Case(op, [numbers()], [[2]])
    for op in ("Softmax", "LogSoftmax"):
        yield Case(op, [numbers()])
    yield Case("LayerNormalization", [numbers()], [numbers((768,)), numbers((768,))])
    yield Case("InstanceNormalization", [numbers(PICTURE)], [numbers((64,)), numbers((64,))])
    for rows, size, k in ((1, 50257, 50), (1, 24000, 300), (90, 3234, 300), (512, 64, 2)):
        yield Case(f"TopK {k} of {rows} x {size}", [numbers((rows, size))], [[k]], outputs=2)
    yield Case("TopK as a sort", [numbers((20000,))], [[20000]], outputs=2)


def selections() -> Iterator[Case]:
    for count, classes, most in ((300, 1, 300), (5000, 1, 5000), (8400, 80, 100)):
        corners = numbers((1, count, 2), low=0, high=500)
        boxes = np.concatenate([corners, corners + numbers((1, count, 2), low=20, high=150)], 2)
        scores = numbers((1, classes, count), low=0, high=1) ** 8
        limits = [[most], np.float32([0.5]), np.float32([0.001])]
        yield Case(f"NonMaxSuppression {classes} x {count}", [boxes, scores], limits)
    yield Case("NonZero", [mask()])
    yield Case("NonZero of a few", [numbers() > 3.9])
    yield Case("Compress", [numbers((20000, 4)), mask((20000,))], [], {"axis": 0})
    yield Case("Unique", [numbers((20000,), "int64", 0, 1000)])
    yield Case("Gather", [numbers((5000, 384)), numbers((256,), "int64", 0, 5000)])
    yield Case("GatherND", [numbers((256, 768)), numbers((20000, 2), "int64", 0, 256)])
    yield Case("ScatterND", [numbers((999, 64)), rng.permutation(999)[:, None], numbers((999, 64))])
    places = numbers(TOKENS, "int64", 0, 256)
    for axis in (1, 2):
        yield Case(f"GatherElements, axis {axis}", [numbers(), places], [], {"axis": axis})
    for kind in ("none", "add", "max"):
        attributes = {"axis": 2, "reduction": kind}
        yield Case(f"ScatterElements {kind}", [numbers(), places, numbers()], [], attributes)
    yield Case("OneHot", [numbers((256,), "int64", 0, 768)], [768, np.float32([0, 1])])
    yield Case("Trilu", [numbers()])
    for op in ("RandomUniformLike", "RandomNormalLike"):
        yield Case(op, [numbers()])


def pictures() -> Iterator[Case]:
    x = numbers(PICTURE)
    yield Case("Transpose", [x], [], {"perm": [0, 2, 3, 1]})
    yield Case("Concat", [x, x], [], {"axis": 1})
    yield Case("Slice", [x], [[0], [56], [3], [2]])
    yield Case("Tile", [x], [[1, 1, 2, 2]])
    yield Case("Expand", [numbers((1, 64, 1, 1))], [PICTURE])
    yield Case("DepthToSpace", [x], [], {"blocksize": 2})
    for mode in ("constant", "reflect"):
        yield Case(f"Pad {mode}", [x], [[0, 0, 1, 1] * 2], {"mode": mode})
    for mode in ("nearest", "linear", "cubic"):
        yield Case(
            f"Resize {mode}", [x], [np.float32([]), np.float32([1, 1, 2, 2])], {"mode": mode}
        )
    for op in ("MaxPool", "AveragePool"):
        yield Case(op, [x], [], {"kernel_shape": [3, 3], "strides": [2, 2]})
    yield Case("GlobalAveragePool", [x])
    yield Case("GridSample", [x, numbers((1, 56, 56, 2), low=-1, high=1)])
    yield Case("Conv", [x], [numbers((64, 64, 3, 3))])
    yield Case("ConvTranspose", [x], [numbers((64, 32, 2, 2))], {"strides": [2, 2]})
    yield Case("MatMul", [numbers()], [numbers((768, 256))])


def element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def model_of(case: Case) -> onnx.ModelProto:
    inputs = [
        helper.make_tensor_value_info(f"x{i}", element_type(x.dtype), x.shape)
        for i, x in enumerate(case.inputs)
    ]
    constants = [
        numpy_helper.from_array(np.asarray(value), f"c{i}")
        for i, value in enumerate(case.constants)
    ]
    outputs = [onnx.ValueInfoProto(name=f"y{i}") for i in range(case.outputs)]
    node = helper.make_node(
        re.split("[ ,]", case.name)[0],
        [operand.name for operand in (*inputs, *constants)],
        [output.name for output in outputs],
        **case.attributes,
    )
    graph = helper.make_graph([node], case.name, inputs, outputs, constants)
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])


def backends_of(case: Case, model: Path) -> str:
    session = ulna.Session(model, threads=1)
    session.run({f"x{i}": x for i, x in enumerate(case.inputs)})
    return ", ".join(sorted({layer.backend for layer in session.placement()}))


def report(case: Case, model: Path) -> float:
    """Prints a row of the table, and gives Ulna's time over ONNX Runtime's."""
    onnx.save(model_of(case), model)
    engines = Ulna(), OnnxRuntime()
    calls = {engine.name: partial(engine.load(model, 1), case.inputs) for engine in engines}
    ours, theirs = interleave(calls, EFFORT, clock=time.thread_time_ns).values()
    backends = backends_of(case, model)
    print(f"| {case.name} | {backends} | {ours:.3f} | {theirs:.3f} | {ours / theirs:.2f} |")
    return ours / theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the names")
    pattern = parser.parse_args().pattern
    cases = [*elementwise(), *along_axes(), *selections(), *pictures()]
    cases = [case for case in cases if re.search(pattern, case.name)]
    if not cases:
        parser.error(f"no operator matches {pattern}")
    print("| Operator | Backend | Ulna, ms | ONNX Runtime, ms | Ratio |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        ratios = {case.name: report(case, Path(folder, f"{case.name}.onnx")) for case in cases}
    losers = [name for name, ratio in ratios.items() if ratio > LOSING_RATIO]
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios.values()):.2f}")
    print(f"Over {LOSING_RATIO}: {'; '.join(losers) or 'none'}")


if __name__ == "__main__":
    main()

"""Ulna and its peers behind one interface. An engine is imported when its object is made."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from numpy.typing import NDArray

Arrays = list[NDArray[Any]]
# From inputs to outputs, both in the model's order.
Run = Callable[[Arrays], Iterable[NDArray[Any]]]


class Engine(ABC):
    name: str
    formats: tuple[str, ...]
    version: str

    @abstractmethod
    def load(self, model: Path, threads: int) -> Run: ...


class Ulna(Engine):
    name = "Ulna"
    formats = (".onnx", ".tflite")

    def __init__(self, precision: Literal["fp32", "bf16"] = "fp32") -> None:
        import ulna

        self.precision = precision
        self.ulna = ulna
        self.version = ulna.__version__

    def load(self, model: Path, threads: int) -> Run:
        session = self.ulna.Session(model, threads=threads, precision=self.precision)
        names = [info.name for info in session.inputs]
        if len(names) == 1:
            return lambda inputs: session.run(inputs[0]).values()
        return lambda inputs: session.run(dict(zip(names, inputs, strict=True))).values()


class OnnxRuntime(Engine):
    name = "ONNX Runtime"
    formats = (".onnx",)

    def __init__(self) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        self.ort = onnxruntime
        self.version = onnxruntime.__version__
        self.settings: dict[str, str] = {}

    def load(self, model: Path, threads: int) -> Run:
        options = self.ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        for setting in self.settings.items():
            options.add_session_config_entry(*setting)
        session = self.ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        names = [info.name for info in session.get_inputs()]
        outputs = [info.name for info in session.get_outputs()]
        return lambda inputs: session.run(outputs, dict(zip(names, inputs, strict=True)))


class PreciseOnnxRuntime(OnnxRuntime):
    """For uint8 inputs with int8 weights, on which its usual kernels saturate without VNNI."""

    def __init__(self) -> None:
        super().__init__()
        self.settings["session.x64quantprecision"] = "1"


class OpenVino(Engine):
    name = "OpenVINO"
    formats = (".onnx", ".tflite")

    def __init__(self, precision: Literal["f32", "bf16"] = "f32") -> None:
        # The converter, which is not needed here, sends telemetry as it is imported.
        sys.modules["openvino.tools.ovc"] = None
        import openvino

        self.core = openvino.Core()
        self.precision = precision
        self.version = metadata.version("openvino")

    def load(self, model: Path, threads: int) -> Run:
        settings = {
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": self.precision,
            "PERFORMANCE_HINT": "LATENCY",
        }
        request = self.core.compile_model(model, "CPU", settings).create_infer_request()
        return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True).values()


class LiteRt(Engine):
    name = "LiteRT"
    formats = (".tflite",)

    def __init__(self) -> None:
        from ai_edge_litert import interpreter

        self.litert = interpreter
        self.resolver = interpreter.OpResolverType.AUTO
        self.delegates: list[Any] = []
        self.version = metadata.version("ai-edge-litert")

    def load(self, model: Path, threads: int) -> Run:
        interpreter = self.litert.Interpreter(
            str(model),
            num_threads=threads,
            experimental_op_resolver_type=self.resolver,
            experimental_delegates=self.delegates,
        )
        interpreter.allocate_tensors()
        input_indices = [details["index"] for details in interpreter.get_input_details()]
        output_indices = [details["index"] for details in interpreter.get_output_details()]

        def run(inputs: Arrays) -> Arrays:
            for index, array in zip(input_indices, inputs, strict=True):
                interpreter.set_tensor(index, array)
            interpreter.invoke()
            return [interpreter.get_tensor(index) for index in output_indices]

        return run


class PlainLiteRt(LiteRt):
    """LiteRT's reference kernels, which define what a quantised model should give."""

    def __init__(self) -> None:
        super().__init__()
        self.resolver = self.litert.OpResolverType.BUILTIN_REF


ENGINES = {engine.name: engine for engine in (Ulna, OnnxRuntime, OpenVino, LiteRt)}
OWN_RUNTIME = {".onnx": OnnxRuntime.name, ".tflite": LiteRt.name}

"""The benchmark models: where each comes from, and inputs for it."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as tflite
from huggingface_hub import hf_hub_download

import ulna
from engines import Arrays

SUITES = {
    "float": "Float suite",
    "8bit": "8-bit suite",
    "other": "Other architectures",
    "rest": "The rest of the test data",
}


@dataclass(frozen=True)
class Benchmark:
    suite: str
    file: str
    # Made by make_models.py, or else taken from the test data.
    is_exported: bool = False

    @property
    def name(self) -> str:
        # The rest can have one model in both formats.
        return self.file if self.suite == "rest" else Path(self.file).stem


CHOSEN = [
    Benchmark("float", "mobilenet_v2.onnx", is_exported=True),
    Benchmark("float", "mobilenet_v3_large.onnx", is_exported=True),
    Benchmark("float", "efficientnet_b0.onnx", is_exported=True),
    Benchmark("float", "resnet50.onnx", is_exported=True),
    Benchmark("float", "squeezenet1_1.onnx", is_exported=True),
    Benchmark("float", "minilm_l6.onnx", is_exported=True),
    Benchmark("float", "blazeface_short_range_fp16.tflite"),
    Benchmark("float", "selfie_segmentation_fp16.tflite"),
    Benchmark("float", "fastestdet_coco_float.onnx"),
    Benchmark("8bit", "mobilenet_v2_100_224_int8.tflite"),
    Benchmark("8bit", "mobilenet_v2_100_224_uint8.tflite"),
    Benchmark("8bit", "movenet_lightning_int8.tflite"),
    Benchmark("8bit", "mlperf_tiny_vww_96_int8.tflite"),
    Benchmark("8bit", "mlperf_tiny_resnet8_cifar10_int8.tflite"),
    Benchmark("8bit", "mlperf_tiny_kws_dscnn_int8.tflite"),
    Benchmark("other", "densenet121.onnx", is_exported=True),
    Benchmark("other", "inception_v3.onnx", is_exported=True),
    Benchmark("other", "vit_tiny.onnx", is_exported=True),
    Benchmark("other", "unet.onnx", is_exported=True),
]

# What models with open dimensions are given, where a size of 1 will not do.
SHAPES = {"yunet_n_dynamic_float.onnx": [(1, 3, 320, 320)], "silero_vad_float.onnx": [(1, 576)]}
# Inputs that are settings, by name.
SETTINGS = {"sr": 16000}

# Models that are published as ONNX: the repository on Hugging Face, and the file in it.
DOWNLOADS = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm_int8": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}


def data_folder() -> Path | None:
    root = os.environ.get("ULNA_TEST_DATA")
    return Path(root, "models") if root else None


def benchmarks() -> list[Benchmark]:
    """The chosen suites, and then every other model in the test data."""
    folder = data_folder()
    files = {path.name for path in folder.glob("*")} if folder else set()
    others = sorted(files - {benchmark.file for benchmark in CHOSEN})
    return CHOSEN + [Benchmark("rest", f) for f in others if f.endswith((".onnx", ".tflite"))]


def byte_types(model: Path) -> set[str]:
    """Which of "int8" and "uint8" a model has. A float model has neither."""
    if model.suffix == ".onnx":
        names = {onnx.TensorProto.INT8: "int8", onnx.TensorProto.UINT8: "uint8"}
        codes = {tensor.data_type for tensor in onnx.load(model).graph.initializer}
    else:
        names = {tflite.TensorType.INT8: "int8", tflite.TensorType.UINT8: "uint8"}
        graph = tflite.ModelT.InitFromPackedBuf(model.read_bytes()).subgraphs[0]
        codes = {tensor.type for tensor in graph.tensors}
    return {name for code, name in names.items() if code in codes}


def download(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".partial")
    shutil.copyfile(hf_hub_download(*DOWNLOADS[path.stem]), unfinished)
    unfinished.replace(path)


def export(names: Sequence[str], folder: Path) -> list[Path]:
    """The files of these models. Those that the folder lacks are downloaded or exported first."""
    paths = [folder / f"{name}.onnx" for name in names]
    for path in paths:
        if path.stem in DOWNLOADS and not path.exists():
            download(path)
    if missing := [path.stem for path in paths if not path.exists()]:
        subprocess.run([Path(__file__).with_name("export.sh"), folder, *missing], check=True)
    return paths


def locate(chosen: Sequence[Benchmark], folder: Path) -> dict[Benchmark, Path]:
    """The file of each benchmark that can be had."""
    export([benchmark.name for benchmark in chosen if benchmark.is_exported], folder)
    data = data_folder()
    paths = {}
    for benchmark in chosen:
        if benchmark.is_exported:
            paths[benchmark] = folder / benchmark.file
        elif data and (path := data / benchmark.file).exists():
            paths[benchmark] = path
    return paths


def make_inputs(model: Path, count: int) -> list[Arrays]:
    """That many sets of seeded noise, over the whole range of a quantised type."""
    rng = np.random.default_rng(0)

    def noise(info: ulna.TensorInfo, given: Sequence[int] | None) -> np.ndarray:
        shape = given or [dim or 1 for dim in info.shape]
        if info.name in SETTINGS:
            return np.full(shape, SETTINGS[info.name], info.dtype)
        if info.dtype.kind == "f":
            return rng.uniform(-1, 1, shape).astype(info.dtype)
        if info.dtype.itemsize <= 2:
            return rng.integers(0, 256**info.dtype.itemsize, shape).astype(info.dtype)
        # Wider integers are tokens, masks and segments, for all of which 0 and 1 are valid.
        return rng.integers(0, 2, shape).astype(info.dtype)

    inputs = list(zip_longest(ulna.Session(model).inputs, SHAPES.get(model.name, [])))
    return [[noise(info, shape) for info, shape in inputs] for _ in range(count)]

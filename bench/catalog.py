"""The benchmark models: where each comes from, and inputs for it."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import ulna
from engines import Arrays

SUITES = {"float": "Float suite", "8bit": "8-bit suite", "other": "Other architectures"}


@dataclass(frozen=True)
class Benchmark:
    suite: str
    file: str
    # Made by make_models.py, or else taken from the test data.
    is_exported: bool = False
    # The type of quantised weights: "int8", or "uint8" in the legacy scheme.
    weights: str | None = None

    @property
    def name(self) -> str:
        return Path(self.file).stem


BENCHMARKS = [
    Benchmark("float", "mobilenet_v2.onnx", is_exported=True),
    Benchmark("float", "mobilenet_v3_large.onnx", is_exported=True),
    Benchmark("float", "efficientnet_b0.onnx", is_exported=True),
    Benchmark("float", "resnet50.onnx", is_exported=True),
    Benchmark("float", "squeezenet1_1.onnx", is_exported=True),
    Benchmark("float", "minilm_l6.onnx", is_exported=True),
    Benchmark("float", "blazeface_short_range_fp16.tflite"),
    Benchmark("float", "selfie_segmentation_fp16.tflite"),
    Benchmark("float", "fastestdet_coco_float.onnx"),
    Benchmark("8bit", "mobilenet_v2_100_224_int8.tflite", weights="int8"),
    Benchmark("8bit", "mobilenet_v2_100_224_uint8.tflite", weights="uint8"),
    Benchmark("8bit", "movenet_lightning_int8.tflite", weights="int8"),
    Benchmark("8bit", "mlperf_tiny_vww_96_int8.tflite", weights="int8"),
    Benchmark("8bit", "mlperf_tiny_resnet8_cifar10_int8.tflite", weights="int8"),
    Benchmark("8bit", "mlperf_tiny_kws_dscnn_int8.tflite", weights="int8"),
    Benchmark("other", "densenet121.onnx", is_exported=True),
    Benchmark("other", "inception_v3.onnx", is_exported=True),
    Benchmark("other", "vit_tiny.onnx", is_exported=True),
    Benchmark("other", "unet.onnx", is_exported=True),
]

# Models that are published as ONNX: the repository on Hugging Face, and the file in it.
DOWNLOADS = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm_int8": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}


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


def locate(benchmarks: Sequence[Benchmark], folder: Path) -> dict[Benchmark, Path]:
    """The file of each benchmark that can be had."""
    export([benchmark.name for benchmark in benchmarks if benchmark.is_exported], folder)
    test_data = os.environ.get("ULNA_TEST_DATA")
    paths = {}
    for benchmark in benchmarks:
        if benchmark.is_exported:
            paths[benchmark] = folder / benchmark.file
        elif test_data and (path := Path(test_data, "models", benchmark.file)).exists():
            paths[benchmark] = path
    return paths


def make_inputs(model: Path, count: int) -> list[Arrays]:
    """That many sets of seeded noise, over the whole range of an 8-bit type."""
    rng = np.random.default_rng(0)

    def noise(info: ulna.TensorInfo) -> np.ndarray:
        shape = [dim or 1 for dim in info.shape]
        if info.dtype.kind == "f":
            return rng.uniform(-1, 1, shape).astype(info.dtype)
        if info.dtype.itemsize == 1:
            return rng.integers(0, 256, shape).astype(info.dtype)
        # Wider integers are tokens, masks and segments, for all of which 0 and 1 are valid.
        return rng.integers(0, 2, shape).astype(info.dtype)

    infos = ulna.Session(model).inputs
    return [[noise(info) for info in infos] for _ in range(count)]

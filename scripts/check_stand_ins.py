"""Runs packages from PyPI, unmodified, on the real runtimes and on ulna.compat, and compares.

`scripts/check_release.sh stand_ins` installs them and calls this. It needs ULNA_TEST_DATA, and
fetches one model from Hugging Face.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
SENTENCES = ["The quick brown fox", "Invoice 2041: 17.50 in all", "A forearm has two bones"]
# As for any float model: the relative L2 error.
TOLERANCE = 1e-4

# Text, which must be equal, and arrays of numbers.
Findings = tuple[list[str], list[Any]]


def embed() -> Findings:
    from fastembed import TextEmbedding
    from huggingface_hub import hf_hub_download

    files = ["config.json", "special_tokens_map.json", "tokenizer.json", "tokenizer_config.json"]
    with tempfile.TemporaryDirectory() as folder:
        for name in (*files, "onnx/model.onnx"):
            fetched = hf_hub_download("Xenova/all-MiniLM-L6-v2", name)
            Path(folder, Path(name).name).symlink_to(fetched)
        model = TextEmbedding("sentence-transformers/all-MiniLM-L6-v2", specific_model_path=folder)
        return [], list(model.embed(SENTENCES, batch_size=2))


def read_text() -> Findings:
    import rapidocr
    from PIL import Image, ImageDraw

    image = Image.new("RGB", (640, 240), "white")
    ImageDraw.Draw(image).text((20, 20), "\n".join(SENTENCES), "black", spacing=30, font_size=36)
    # Given their paths, it fetches none.
    models = Path(rapidocr.__file__).parent / "models"
    paths = {
        f"{step.title()}.model_path": str(next(models.glob(f"*_{step}_*.onnx")))
        for step in ("det", "cls", "rec")
    }
    result = rapidocr.RapidOCR(params=paths | {"Global.log_level": "error"})(image)
    assert len(result.txts) == len(SENTENCES)
    return list(result.txts), [result.boxes, result.scores]


def identify_files() -> Findings:
    from magika import Magika

    names = ["README.md", "CMakeLists.txt", "scripts/setup.sh", "c/run.cpp", "bench/race.py"]
    results = Magika().identify_paths([ROOT / name for name in names])
    return [str(result.output.label) for result in results], [[each.score for each in results]]


def listen(framework: str) -> Findings:
    from openwakeword import Model

    np.random.seed(0)  # It fills its buffers with noise.
    model = Model(inference_framework=framework, vad_threshold=0.5)
    speech = Path(os.environ["ULNA_TEST_DATA"], "inputs/audio/speech.wav")
    frames = model.predict_clip(str(speech))
    scores = [list(frame.values()) for frame in frames]
    return list(frames[0]), [scores, model.preprocessor.feature_buffer, model.vad.prediction_buffer]


CASES: dict[str, Callable[[], Findings]] = {
    "fastembed": embed,
    "RapidOCR": read_text,
    "magika": identify_files,
    "openwakeword with ONNX": partial(listen, "onnx"),
    "openwakeword with TFLite": partial(listen, "tflite"),
}


def on_real_runtimes(case: Callable[[], Findings]) -> Findings:
    import ai_edge_litert.interpreter

    # LiteRT, under the name that it had before.
    sys.modules["tflite_runtime"] = ai_edge_litert
    sys.modules["tflite_runtime.interpreter"] = ai_edge_litert.interpreter
    return case()


def on_stand_ins(case: Callable[[], Findings]) -> Findings:
    import ulna.compat

    ulna.compat.install()
    findings = case()
    libraries = Path("/proc/self/maps").read_text()
    assert not any(f"/{name}/" in libraries for name in ("onnxruntime", "ai_edge_litert"))
    return findings


def relative_error(result: Any, wanted: Any) -> float:
    assert np.shape(result) == np.shape(wanted)
    return float(np.linalg.norm(np.subtract(result, wanted)) / np.linalg.norm(wanted))


def agrees(name: str) -> bool:
    # Each side has a new process, to import its runtime in.
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        real_text, real_arrays = pool.submit(on_real_runtimes, CASES[name]).result()
        text, arrays = pool.submit(on_stand_ins, CASES[name]).result()
    errors = [relative_error(*pair) for pair in zip(arrays, real_arrays, strict=True)]
    print(f"{name}: relative errors of {', '.join(f'{error:.1e}' for error in errors)}; {text}")
    if text != real_text:
        print(f"  but the real runtime gives {real_text}")
    return text == real_text and all(error <= TOLERANCE for error in errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.parse_args()
    if not os.environ.get("ULNA_TEST_DATA"):
        parser.error("set ULNA_TEST_DATA to a folder with inputs/ in it")
    # ONNX Runtime would otherwise report its use over the network.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if differing := [name for name in CASES if not agrees(name)]:
        sys.exit(f"These differ: {', '.join(differing)}")


if __name__ == "__main__":
    main()

"""Races Ulna's opencl backend against PyTorch on an NVIDIA GPU, and checks Ulna's results.

It needs PyTorch with CUDA, and the rest of requirements-export.txt.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gpu_torch

# Each runs at batch 1, and at this one.
MODELS = {
    "mobilenet_v2": 32,
    "resnet50": 32,
    "minilm_l6": 32,
    "vit_b_16": 16,
    "whisper_base": 16,
    "unet": 16,
}
TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2}

# A precision, a batch and a model.
Case = tuple[str, int, str]

# CUDA does not survive a fork.
SPAWN = multiprocessing.get_context("spawn")


def prefix_of(folder: Path, name: str, batch: int) -> Path:
    return folder / f"{name}_{batch}"


def export_models(folder: Path, cases: list[Case]) -> None:
    with ProcessPoolExecutor(mp_context=SPAWN) as pool:
        exports = [
            pool.submit(gpu_torch.export_case, name, batch, prefix_of(folder, name, batch))
            for name, batch in {(name, batch) for _, batch, name in cases}
            if not prefix_of(folder, name, batch).with_suffix(".onnx").exists()
        ]
        for export in exports:
            export.result()


def flags_for(precision: str) -> list[str]:
    return ["--fp16"] if precision == "fp16" else []


def run_ulna(program: Path, prefix: Path, cache: Path, flags: list[str]) -> dict[str, Any]:
    """The driver's own cache is kept with Ulna's, so that an empty folder is a cold start."""
    caches = {"ULNA_CACHE_DIR": str(cache / "ulna"), "CUDA_CACHE_PATH": str(cache / "driver")}
    command = [str(program), f"{prefix}.onnx", "--tensors", str(prefix), *flags]
    result = json.loads(subprocess.check_output(command, env=os.environ | caches))
    got, expected = (np.fromfile(f"{prefix}.{end}", np.float32) for end in ("out0", "expected"))
    return result | {"error": float(np.linalg.norm(got - expected) / np.linalg.norm(expected))}


def time_torch(cases: list[Case]) -> list[dict[str, float]]:
    with SPAWN.Manager() as shared, ProcessPoolExecutor(len(cases), mp_context=SPAWN) as pool:
        turn, barrier = shared.Lock(), shared.Barrier(len(cases))
        wait = partial(barrier.wait, 600)
        jobs = [
            pool.submit(gpu_torch.time_modes, name, batch, precision, turn, wait)
            for precision, batch, name in cases
        ]
        return [job.result() for job in jobs]


def report_start(program: Path, folder: Path, name: str, precision: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        for state in ("an empty", "a warm"):
            result = run_ulna(
                program, prefix_of(folder, name, 1), Path(cache), flags_for(precision)
            )
            print(
                f"{result['device']}: {name} in {precision} gives its first result with {state} "
                f"cache after {result['first_result_ms']} ms, and {result['driver_ms']} ms of the "
                "driver's",
                flush=True,
            )


def race(program: Path, folder: Path, cases: list[Case], tunes: bool) -> bool:
    """Prints the tables, and tells whether all of Ulna's results were right."""
    ratios: dict[str, list[float]] = {}
    all_right = True
    peer_times = time_torch(cases)
    print("| Model | Precision | Batch | Ulna | PyTorch | Its mode | Speed | Error |")
    print("|---|---|---|---|---|---|---|---|")
    for (precision, batch, name), peer in zip(cases, peer_times, strict=True):
        flags = flags_for(precision) + (["--tune"] if tunes else [])
        cache = folder / ("tuned" if tunes else "untuned")
        result = run_ulna(program, prefix_of(folder, name, batch), cache, flags)
        all_right &= result["error"] < TOLERANCES[precision]
        mode = min(peer, key=peer.__getitem__)
        ratio = peer[mode] / result["ms"]
        kind = f"{precision}, {'batch 1' if batch == 1 else 'large batches'}"
        ratios.setdefault(kind, []).append(ratio)
        print(
            f"| {name} | {precision} | {batch} | {result['ms']:.3f} | {peer[mode]:.3f} | {mode} | "
            f"{ratio:.2f}x | {result['error']:.0e} |",
            flush=True,
        )
    for kind, values in ratios.items():
        print(f"{kind}: {statistics.geometric_mean(values):.2f}x PyTorch")
    return all_right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the built bench/ulna_gpu")
    parser.add_argument("folder", type=Path, help="for the exported models and the caches")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--precisions", nargs="+", choices=TOLERANCES, default=list(TOLERANCES))
    parser.add_argument("--tune", action="store_true", help="race Ulna's tuned kernels")
    arguments = parser.parse_args()
    cases = [
        (precision, MODELS[name] if is_large else 1, name)
        for precision in arguments.precisions
        for is_large in (False, True)
        for name in arguments.models
    ]
    program, folder = arguments.program.resolve(), arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    export_models(folder, cases)
    for precision in arguments.precisions:
        report_start(program, folder, arguments.models[0], precision)
    if not race(program, folder, cases, arguments.tune):
        sys.exit("A result is further from PyTorch's on the processor than it may be.")


if __name__ == "__main__":
    main()

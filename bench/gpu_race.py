"""Races Ulna's opencl backend against PyTorch on an NVIDIA GPU, and checks Ulna's results.

It needs PyTorch with CUDA, and the rest of requirements-export.txt.
"""

import argparse
import itertools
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

MODELS = ("mobilenet_v2", "resnet50", "minilm_l6")
BATCHES = (1, 32)
TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2}
CASES = list(itertools.product(TOLERANCES, BATCHES, MODELS))

# CUDA does not survive a fork.
SPAWN = multiprocessing.get_context("spawn")


def prefix_of(folder: Path, name: str, batch: int) -> Path:
    return folder / f"{name}_{batch}"


def export_models(folder: Path) -> None:
    with ProcessPoolExecutor(mp_context=SPAWN) as pool:
        exports = [
            pool.submit(gpu_torch.export_case, name, batch, prefix_of(folder, name, batch))
            for name, batch in itertools.product(MODELS, BATCHES)
            if not prefix_of(folder, name, batch).with_suffix(".onnx").exists()
        ]
        for export in exports:
            export.result()


def run_ulna(program: Path, prefix: Path, cache: Path, flags: list[str]) -> dict[str, Any]:
    """The driver's own cache is kept with Ulna's, so that an empty folder is a cold start."""
    caches = {"ULNA_CACHE_DIR": str(cache / "ulna"), "CUDA_CACHE_PATH": str(cache / "driver")}
    command = [str(program), f"{prefix}.onnx", "--tensors", str(prefix), *flags]
    result = json.loads(subprocess.check_output(command, env=os.environ | caches))
    got, expected = (np.fromfile(f"{prefix}.{end}", np.float32) for end in ("out0", "expected"))
    return result | {"error": float(np.linalg.norm(got - expected) / np.linalg.norm(expected))}


def time_torch() -> list[dict[str, float]]:
    with SPAWN.Manager() as shared, ProcessPoolExecutor(len(CASES), mp_context=SPAWN) as pool:
        turn, barrier = shared.Lock(), shared.Barrier(len(CASES))
        wait = partial(barrier.wait, 600)
        jobs = [
            pool.submit(gpu_torch.time_modes, name, batch, precision, turn, wait)
            for precision, batch, name in CASES
        ]
        return [job.result() for job in jobs]


def report_start(program: Path, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as cache:
        for state in ("an empty", "a warm"):
            result = run_ulna(program, prefix_of(folder, MODELS[0], 1), Path(cache), [])
            print(
                f"{result['device']}: {MODELS[0]} gives its first result with {state} cache after "
                f"{result['first_result_ms']} ms, and {result['driver_ms']} ms of the driver's",
                flush=True,
            )


def race(program: Path, folder: Path) -> bool:
    """Prints the tables, and tells whether all of Ulna's results were right."""
    ratios: dict[tuple[str, int], list[float]] = {}
    all_right = True
    peer_times = time_torch()
    print("| Model | Precision | Batch | Untuned | Tuned | PyTorch | Its mode | Speed | Error |")
    print("|---|---|---|---|---|---|---|---|---|")
    for (precision, batch, name), peer in zip(CASES, peer_times, strict=True):
        prefix = prefix_of(folder, name, batch)
        flags = ["--fp16"] if precision == "fp16" else []
        untuned = run_ulna(program, prefix, folder / "untuned", flags)
        tuned = run_ulna(program, prefix, folder / "tuned", [*flags, "--tune"])
        error = float(np.max([untuned["error"], tuned["error"]]))
        all_right &= error < TOLERANCES[precision]
        mode = min(peer, key=peer.__getitem__)
        ratio = peer[mode] / tuned["ms"]
        ratios.setdefault((precision, batch), []).append(ratio)
        print(
            f"| {name} | {precision} | {batch} | {untuned['ms']:.3f} | {tuned['ms']:.3f} | "
            f"{peer[mode]:.3f} | {mode} | {ratio:.2f}x | {error:.0e} |",
            flush=True,
        )
    for (precision, batch), values in ratios.items():
        print(f"{precision}, batch {batch}: {statistics.geometric_mean(values):.2f}x PyTorch")
    return all_right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the built bench/ulna_gpu")
    parser.add_argument("folder", type=Path, help="for the exported models and the caches")
    arguments = parser.parse_args()
    program, folder = arguments.program.resolve(), arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    export_models(folder)
    report_start(program, folder)
    if not race(program, folder):
        sys.exit("A result is further from PyTorch's on the processor than it may be.")


if __name__ == "__main__":
    main()

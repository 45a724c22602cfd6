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
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import BrokenBarrierError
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
            if not prefix_of(folder, name, batch).with_suffix(".expected").exists()
        ]
        for export in exports:
            export.result()


def run_ulna(program: Path, folder: Path, case: Case, cache: Path, *flags: str) -> dict[str, Any]:
    """The driver's own cache is kept with Ulna's, so that an empty folder is a cold start."""
    precision, batch, name = case
    prefix, cache = prefix_of(folder, name, batch), cache / f"{name}_{batch}_{precision}"
    caches = {"ULNA_CACHE_DIR": str(cache / "ulna"), "CUDA_CACHE_PATH": str(cache / "driver")}
    command = [str(program), f"{prefix}.onnx", *flags, *["--fp16"] * (precision == "fp16")]
    if "--once" in flags:
        return json.loads(subprocess.check_output(command, env=os.environ | caches))
    command += ["--tensors", str(prefix)]
    result = json.loads(subprocess.check_output(command, env=os.environ | caches))
    got, expected = (np.fromfile(f"{prefix}.{end}", np.float32) for end in ("out0", "expected"))
    return result | {"error": float(np.linalg.norm(got - expected) / np.linalg.norm(expected))}


def time_torch(cases: list[Case], chores: list[Callable[[], object]]) -> list[dict[str, float]]:
    """The first chore is done while PyTorch starts, and the second while it compiles."""
    with SPAWN.Manager() as shared, ProcessPoolExecutor(len(cases), mp_context=SPAWN) as pool:
        turn, barrier = shared.Lock(), shared.Barrier(len(cases) + 1)
        wait = partial(barrier.wait, 600)
        jobs = [
            pool.submit(gpu_torch.time_modes, name, batch, precision, turn, wait)
            for precision, batch, name in cases
        ]
        for job in jobs:
            job.add_done_callback(lambda done: barrier.abort() if done.exception() else None)
        try:
            chores[0]()
            wait()  # Eager mode is timed between these two.
            wait()
            chores[1]()
            wait()
        except BrokenBarrierError:
            for error in (job.exception() for job in jobs):
                if error and not isinstance(error, BrokenBarrierError):
                    raise error from None
            raise
        except BaseException:
            barrier.abort()
            raise
        return [job.result() for job in jobs]


def race(program: Path, folder: Path, cache: Path, cases: list[Case], tunes: bool) -> bool:
    """Prints the tables, and tells whether all of Ulna's results were right."""

    def fill_caches() -> None:
        """Those of batch 1 stay empty, for the time of the first result."""
        large = [case for case in cases if case[1] > 1]
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda case: run_ulna(program, folder, case, cache, "--once"), large))

    ratios: dict[str, list[float]] = {}
    all_right = True
    peer_times = time_torch(cases, [partial(export_models, folder, cases), fill_caches])
    print(
        "| Model | Precision | Batch | Ulna | PyTorch | Its mode | Speed | Error | First result |"
    )
    print("|---|---|---|---|---|---|---|---|---|")
    for case, peer in zip(cases, peer_times, strict=True):
        precision, batch, name = case
        result = run_ulna(program, folder, case, cache, *["--tune"] * tunes)
        all_right &= result["error"] < TOLERANCES[precision]
        mode = min(peer, key=peer.__getitem__)
        ratio = peer[mode] / result["ms"]
        kind = f"{precision}, {'batch 1' if batch == 1 else 'large batches'}"
        ratios.setdefault(kind, []).append(ratio)
        print(
            f"| {name} | {precision} | {batch} | {result['ms']:.3f} | {peer[mode]:.3f} | {mode} | "
            f"{ratio:.2f}x | {result['error']:.0e} | "
            f"{result['first_result_ms']:.0f}, {'cold' if batch == 1 else 'warm'} |",
            flush=True,
        )
    for kind, values in ratios.items():
        print(f"{kind}: {statistics.geometric_mean(values):.2f}x PyTorch")
    warm = run_ulna(program, folder, cases[0], cache, "--once")
    print(
        f"{warm['device']}: with a warm cache, {cases[0][2]} gives its first result after "
        f"{warm['first_result_ms']} ms, and {warm['driver_ms']} ms of the driver's"
    )
    return all_right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the built bench/ulna_gpu")
    parser.add_argument("folder", type=Path, help="for the exported models")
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
    # The cases already run side by side. Each would otherwise start a compiler for every core.
    os.environ.update(TORCHINDUCTOR_COMPILE_THREADS="1", OMP_NUM_THREADS="4")
    with tempfile.TemporaryDirectory() as cache:
        if not race(program, folder, Path(cache), cases, arguments.tune):
            sys.exit("A result is further from PyTorch's on the processor than it may be.")


if __name__ == "__main__":
    main()

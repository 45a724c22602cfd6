"""How much of Ulna's own speed is left when ONNX Runtime calls it as a provider."""

import argparse
import os
import statistics
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import ulna
from engines import OnnxRuntime
from exactness import relative_error
from timing import FULL, burst

PROVIDER = "UlnaExecutionProvider"
# Below this, the host's fixed cost for a call decides the ratio.
SHORTEST_COUNTED_MS = 1.0
# For the open dimensions after the first: a text's length, or the side of a picture.
OPEN_SIZE = 128
# The ratio is near 1, so turns must be short for both sides to meet the machine in one state.
BURST_SECONDS = 0.01

# By way of running: the median of each round's burst, in ms.
Times = dict[str, list[float]]


def make_inputs(session: ulna.Session) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)

    def noise(info: ulna.TensorInfo) -> np.ndarray:
        shape = [dim or (OPEN_SIZE if axis else 1) for axis, dim in enumerate(info.shape)]
        values = rng.uniform(-1, 1, shape) if info.dtype.kind == "f" else rng.integers(0, 2, shape)
        return values.astype(info.dtype)

    return {info.name: noise(info) for info in session.inputs}


def host_session(host: Any, model: Path, threads: int, has_provider: bool) -> Any:
    options = host.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if has_provider:
        devices = [device for device in host.get_ep_devices() if device.ep_name == PROVIDER]
        options.add_provider_for_devices(devices, {"threads": str(threads)})
    session = host.InferenceSession(model, options, enable_fallback=False)
    session.disable_fallback()
    return session


def measure(host: Any, model: Path, threads: int, rounds: int) -> tuple[Times, float]:
    """Each way's times, and the provider's error against Ulna's own results."""
    own = ulna.Session(model, threads=threads)
    inputs = make_inputs(own)
    calls = {
        "Ulna": partial(own.run, inputs),
        "provider": partial(host_session(host, model, threads, True).run, None, inputs),
        "host": partial(host_session(host, model, threads, False).run, None, inputs),
    }
    expected = [x.astype(np.float64) for x in calls["Ulna"]().values()]
    error = relative_error(calls["provider"](), expected)
    times: Times = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(FULL.pause_seconds if threads != 1 else 0)
            times[name].append(statistics.median(burst(call, BURST_SECONDS)))
    return times, error


def default_models() -> list[Path]:
    folders = [Path(__file__).parents[1] / "build/bench/models"]
    if test_data := os.environ.get("ULNA_TEST_DATA"):
        folders.append(Path(test_data, "models"))
    return [path for folder in folders for path in sorted(folder.glob("*.onnx"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", type=Path, nargs="*", help="by default, the race's and the tests'"
    )
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=40)
    arguments = parser.parse_args()
    host = OnnxRuntime().ort
    host.register_execution_provider_library(PROVIDER, ulna.onnxruntime_provider_path())

    print("| Model | Ulna, ms | Provider, ms | ONNX Runtime alone, ms | Speed kept | Error |")
    print("|---|--:|--:|--:|--:|--:|")
    counted = []
    for model in arguments.models or default_models():
        try:
            times, error = measure(host, model, arguments.threads, arguments.rounds)
        except ulna.Error as refusal:
            print(f"{model.stem} is left out: {refusal}", file=sys.stderr)
            continue
        ms = {name: statistics.median(rounds) for name, rounds in times.items()}
        kept = float(np.median(np.divide(times["Ulna"], times["provider"])))
        columns = " | ".join(f"{value:.3f}" for value in ms.values())
        print(f"| {model.stem} | {columns} | {kept:.3f} | {error:.0e} |", flush=True)
        if ms["Ulna"] > SHORTEST_COUNTED_MS:
            counted.append(kept)
    if counted:
        mean = statistics.geometric_mean(counted)
        print(f"\nGeometric mean of the {len(counted)} over {SHORTEST_COUNTED_MS:g} ms: {mean:.3f}")


if __name__ == "__main__":
    main()

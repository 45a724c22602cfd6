"""From file to first result, and the peak memory of that, against the format's own runtime.

Each figure comes from a fresh process, which is this file run as a script. What importing the
engine costs, in time and memory, is not counted.
"""

import json
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

import memory
from engines import ENGINES, OWN_RUNTIME, Arrays, Ulna
from timing import Effort, milliseconds


@dataclass(frozen=True)
class Cost:
    ms: float
    peak_mb: float


@dataclass(frozen=True)
class Startup:
    model: str
    threads: int
    peer_name: str
    ulna: Cost
    peer: Cost

    @property
    def speedup(self) -> float:
        return self.peer.ms / self.ulna.ms

    @property
    def memory_ratio(self) -> float:
        return self.ulna.peak_mb / self.peer.peak_mb


def cost_here(engine_name: str, model: Path, threads: int, inputs_file: Path) -> Cost:
    inputs = list(np.load(inputs_file).values())
    engine = ENGINES[engine_name]()
    # The model stays loaded until the clock has stopped.
    runs = []

    def start() -> None:
        runs.append(engine.load(model, threads))
        runs[0](inputs)

    memory.reset_peak()
    before = memory.resident_mb()
    return Cost(milliseconds(start), memory.peak_mb() - before)


def cost_in_fresh_process(engine_name: str, model: Path, threads: int, inputs_file: Path) -> Cost:
    command = [sys.executable, __file__, engine_name, model, str(threads), inputs_file]
    child = subprocess.run(command, capture_output=True, text=True)
    if child.returncode != 0:
        raise RuntimeError(f"{engine_name} failed on {model}:\n{child.stderr}")
    return Cost(**json.loads(child.stdout))


def measure(model: Path, inputs: Arrays, threads: int, effort: Effort) -> Startup:
    peer_name = OWN_RUNTIME[model.suffix]
    costs: dict[str, list[Cost]] = {Ulna.name: [], peer_name: []}
    with tempfile.TemporaryDirectory() as folder:
        inputs_file = Path(folder, "inputs.npz")
        np.savez(inputs_file, *inputs)
        for _ in range(effort.fresh_processes):
            for name, samples in costs.items():
                samples.append(cost_in_fresh_process(name, model, threads, inputs_file))
    ours, theirs = (min(samples, key=lambda cost: cost.ms) for samples in costs.values())
    return Startup(model.stem, threads, peer_name, ours, theirs)


if __name__ == "__main__":
    engine_name, model, threads, inputs_file = sys.argv[1:]
    print(json.dumps(asdict(cost_here(engine_name, Path(model), int(threads), Path(inputs_file)))))

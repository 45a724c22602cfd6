"""The speed and memory of generating text.

Each sample comes from a fresh process, which is this file run as a script. So every length that is
timed is new to the engine, as it is in use. What importing the engine costs is not counted.
"""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

import numpy as np

import memory
from generators import GENERATORS

# The prompt that the first token comes from.
GREETING = 8


@dataclass(frozen=True)
class Job:
    folder: str
    export: str
    threads: int
    prompt: list[int]
    steps: int


@dataclass(frozen=True)
class Cost:
    """Less is better in each."""

    first_token_seconds: float
    prompt_seconds: float
    step_seconds: float
    peak_mb: float


def cost_here(name: str, job: Job) -> Cost:
    generator = GENERATORS[name](Path(job.folder))
    memory.reset_peak()
    before = memory.resident_mb()

    start = time.perf_counter()
    generator.load(job.export, job.threads, len(job.prompt) + job.steps + 2)
    tokens = generator.generate(job.prompt[-GREETING:])
    next(tokens)
    first_token_seconds = time.perf_counter() - start
    # What an engine prepares once for single tokens is no part of a token's time.
    next(tokens)
    tokens.close()

    start = time.perf_counter()
    tokens = generator.generate(job.prompt)
    next(tokens)
    read = time.perf_counter()
    for _ in range(job.steps):
        next(tokens)
    step_seconds = (time.perf_counter() - read) / job.steps
    return Cost(first_token_seconds, read - start, step_seconds, memory.peak_mb() - before)


def cost_in_fresh_process(name: str, job: Job) -> Cost:
    command = [sys.executable, __file__, name]
    child = subprocess.run(command, input=json.dumps(asdict(job)), capture_output=True, text=True)
    if child.returncode != 0:
        raise RuntimeError(f"{name} failed on the {job.export} export:\n{child.stderr}")
    return Cost(**json.loads(child.stdout))


def race(names: Sequence[str], job: Job, rounds: int) -> dict[str, Cost]:
    """The best of each figure. The engines take turns, so drift falls on all alike."""
    samples = [[astuple(cost_in_fresh_process(name, job)) for name in names] for _ in range(rounds)]
    return {
        name: Cost(*best) for name, best in zip(names, np.min(samples, 0).tolist(), strict=True)
    }


def bandwidth(threads: int) -> float:
    """The bytes a second that so many threads read from memory, at best."""
    # Far more than a cache holds. NumPy's maximum is vectorised, and releases the GIL.
    blocks = np.ones((threads, (512 << 20) // threads), np.uint8)
    together = threading.Barrier(threads)

    def read(block: np.ndarray) -> tuple[float, float]:
        together.wait()
        start = time.perf_counter()
        block.max()
        return start, time.perf_counter()

    with ThreadPoolExecutor(threads) as pool:
        return blocks.nbytes / min(np.ptp(list(pool.map(read, blocks))) for _ in range(20))


if __name__ == "__main__":
    print(json.dumps(asdict(cost_here(sys.argv[1], Job(**json.load(sys.stdin))))))

"""What it costs Ulna when the shapes of the inputs keep changing."""

import itertools
import random
import statistics
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import memory
import ulna
from timing import milliseconds

ENCODER = "minilm_l6_open"
CLASSIFIER = "mobilenet_v2_open"


@dataclass(frozen=True)
class Planning:
    ms_per_new_length: float
    ms_per_128_token_run: float


def planning_cost(encoder: Path) -> Planning:
    """Planning is what the first run at a length takes beyond the next ones."""
    session = ulna.Session(encoder, threads=1)

    def run_times(length: int) -> list[float]:
        inputs = {info.name: np.ones((1, length), info.dtype) for info in session.inputs}
        return [milliseconds(partial(session.run, inputs)) for _ in range(4)]

    run_times(128)
    extras, full_runs = [], []
    # Short runs, so that their own scatter does not hide the cost of planning.
    for length in range(8, 40, 2):
        first, *later = run_times(length)
        extras.append(first - statistics.median(later))
        full_runs.append(statistics.median(run_times(128)))
    return Planning(statistics.median(extras), statistics.median(full_runs))


def memory_growth(classifier: Path, count: int = 1000) -> dict[int, float]:
    """The growth of resident memory in MB, after each tenth of that many distinct picture sizes."""
    sizes = random.Random(0).sample(list(itertools.product(range(32, 96), repeat=2)), count)
    before = memory.resident_mb()
    session = ulna.Session(classifier, threads=1)
    growth = {}
    for done, (height, width) in enumerate(sizes, start=1):
        session.run(np.zeros((1, 3, height, width), np.float32))
        if done == 1 or done % (count // 10) == 0:
            growth[done] = memory.resident_mb() - before
    return growth

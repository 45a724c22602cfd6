"""Ulna against ONNX Runtime, in speed and in memory, where no request is like an earlier one."""

import math
import multiprocessing
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import memory
from engines import ENGINES, Arrays, OnnxRuntime, Run, Ulna
from exactness import relative_error
from streams import Stream
from timing import FULL

RIVALS = (Ulna.name, OnnxRuntime.name)
# Enough that an engine mostly finds its weights in the caches, as it would by itself.
REQUESTS_PER_TURN = 12


@dataclass(frozen=True)
class Entry:
    # The mean of a request.
    ms: float
    growth_mb: float


@dataclass(frozen=True)
class Traffic:
    stream: str
    threads: int
    ulna: Entry
    peer: Entry
    # The worst of any answer.
    error: float
    agrees: bool

    @property
    def speedup(self) -> float:
        return self.peer.ms / self.ulna.ms

    @property
    def memory_ratio(self) -> float:
        return self.ulna.growth_mb / self.peer.growth_mb


def disagreement(stream: Stream, answer: Arrays, expected: Arrays) -> float:
    if [array.shape for array in answer] != [array.shape for array in expected]:
        return math.inf
    if stream.is_ranked:
        answer, expected = ([np.sort(x, axis=0) for x in arrays] for arrays in (answer, expected))
    return relative_error(answer, expected)


def take_turn(run: Run, requests: Sequence[Arrays]) -> tuple[list[float], list[Arrays]]:
    """The time of each request in ms, and its answer."""
    times, answers = [], []
    for request in requests:
        start = time.perf_counter()
        outputs = run(request)
        times.append(1000 * (time.perf_counter() - start))
        # Copied, so that the engine gets its memory back, as from a caller that has moved on.
        answers.append([output.copy() for output in outputs])
        del outputs
    return times, answers


def one_pass(stream: Stream, model: Path, threads: int) -> tuple[Mapping[str, list[float]], float]:
    """On fresh sessions: each engine's time for every request but the first, and the error."""
    runs = {name: ENGINES[name]().load(model, threads) for name in RIVALS}
    first, *requests = stream.first(stream.length)
    for run in runs.values():
        run(first)
    times: dict[str, list[float]] = {name: [] for name in runs}
    errors = []
    for start in range(0, len(requests), REQUESTS_PER_TURN):
        answers = {}
        for name, run in runs.items():
            time.sleep(FULL.pause_seconds if threads > 1 else 0)
            turn_times, answers[name] = take_turn(run, requests[start : start + REQUESTS_PER_TURN])
            times[name] += turn_times
        errors += [disagreement(stream, *pair) for pair in zip(*answers.values(), strict=True)]
    return times, float(np.max(errors))


def growth_here(
    engine_name: str, stream: Stream, model: Path, threads: int, count: int
) -> dict[int, float]:
    engine = ENGINES[engine_name]()
    # What making a request imports and allocates is not the engine's.
    next(stream.requests())
    checkpoints = {count * tenths // 10 for tenths in range(1, 11)}
    before = memory.resident_mb()
    run = engine.load(model, threads)
    growths = {}
    for done, request in enumerate(stream.first(count), start=1):
        run(request)
        if done in checkpoints:
            growths[done] = memory.resident_mb() - before
    return growths


def growth(
    engine_name: str, stream: Stream, model: Path, threads: int, count: int
) -> dict[int, float]:
    """The MB by which resident memory has grown since before loading, by the requests so far."""
    # In this process, growth could hide in memory that earlier work has freed.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(growth_here, engine_name, stream, model, threads, count).result()


def race(stream: Stream, model: Path, threads: int, passes: int) -> Traffic:
    times, errors = zip(*(one_pass(stream, model, threads) for _ in range(passes)), strict=True)

    def entry(name: str) -> Entry:
        # What a request costs recurs in each pass, and the machine's noise does not.
        best = np.min([by_engine[name] for by_engine in times], axis=0)
        grown = growth(name, stream, model, threads, stream.length)[stream.length]
        return Entry(float(best.mean()), grown)

    ours, theirs = map(entry, RIVALS)
    error = float(np.max(errors))
    return Traffic(stream.name, threads, ours, theirs, error, agrees=error <= stream.tolerance)

"""Times things against each other on a machine whose speed drifts."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    bursts: int
    burst_seconds: float
    # Long enough for the threads of the engine before to stop spinning.
    pause_seconds: float
    fresh_processes: int


FULL = Effort(bursts=7, burst_seconds=0.25, pause_seconds=0.15, fresh_processes=5)
QUICK = Effort(bursts=3, burst_seconds=0.08, pause_seconds=0.1, fresh_processes=1)


# Gives nanoseconds.
Clock = Callable[[], int]


def milliseconds(call: Callable[[], object], clock: Clock = time.perf_counter_ns) -> float:
    start = clock()
    call()
    return (clock() - start) / 1e6


def burst(
    call: Callable[[], object], seconds: float, clock: Clock = time.perf_counter_ns
) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < deadline:
        times.append(milliseconds(call, clock))
    return times


def interleave(
    calls: Mapping[str, Callable[[], object]],
    effort: Effort,
    average: Callable[[list[float]], float] = statistics.median,
    clock: Clock = time.perf_counter_ns,
) -> dict[str, float]:
    """The best burst average of each, in ms. They take turns, so drift falls on all alike."""
    averages: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(effort.bursts):
        for name, call in calls.items():
            time.sleep(effort.pause_seconds)
            averages[name].append(average(burst(call, effort.burst_seconds, clock)))
    return {name: min(times) for name, times in averages.items()}

"""What a second thread gives: on a quiet machine, and with one core taken by another process."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from engines import Arrays, Ulna
from timing import Effort, interleave


@dataclass(frozen=True)
class Sharing:
    model: str
    one_thread_ms: float
    # Each is the time on two threads over the time on one.
    quiet: float
    crowded: float
    # Of one core, between runs.
    idle_load: float


@contextmanager
def one_of_two_cores_taken() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    pair = sorted(cores)[:2]
    threads = [int(task.name) for task in Path("/proc/self/task").iterdir()]
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
        try:
            os.sched_setaffinity(rival.pid, pair[-1:])
            for thread in threads:
                os.sched_setaffinity(thread, pair)
            yield
        finally:
            rival.kill()
            for thread in threads:
                os.sched_setaffinity(thread, cores)


def idle_load(seconds: float = 0.2) -> float:
    start = time.process_time()
    time.sleep(seconds)
    return (time.process_time() - start) / seconds


def measure(model: Path, inputs: Arrays, effort: Effort) -> Sharing:
    calls = {str(threads): partial(Ulna().load(model, threads), inputs) for threads in (1, 2)}
    quiet = interleave(calls, effort)
    load = idle_load()
    with one_of_two_cores_taken():
        # A median would hide the runs that wait for a thread that has lost its core.
        crowded = interleave(calls, effort, statistics.fmean)
    return Sharing(
        model.stem, quiet["1"], quiet["2"] / quiet["1"], crowded["2"] / crowded["1"], load
    )

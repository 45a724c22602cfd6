"""Long requests: how their cost grows, how soon they stop, and what they do to short ones."""

import itertools
import math
import signal
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import catalog
import startup
import ulna
from engines import Ulna
from loading import residual_chain
from streams import STREAMS, Request
from timing import Effort, burst, milliseconds

LENGTHS = (10_000, 100_000)
# So many that planning takes far longer than a stop may.
CHAIN_NODES = 100_000
# When a stop is asked for, in fractions of the request's time.
STOP_POINTS = (0.05, 0.2, 0.35, 0.5, 0.65)

Inputs = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Scaling:
    threads: int
    # By engine, at each of LENGTHS.
    costs: dict[str, tuple[startup.Cost, startup.Cost]]


def scaling(folder: Path, threads: int, effort: Effort) -> Scaling:
    stream = STREAMS["bilstm"]
    [model] = catalog.export([stream.model], folder)
    rng = np.random.default_rng(0)
    short, long = (startup.measure(model, stream.make(rng, n), threads, effort) for n in LENGTHS)
    costs = {Ulna.name: (short.ulna, long.ulna), short.peer_name: (short.peer, long.peer)}
    return Scaling(threads, costs)


@dataclass(frozen=True)
class Case:
    name: str
    model: Path | bytes
    make: Callable[[np.random.Generator, int], Request]
    short_length: int
    long_length: int

    def open(self, threads: int) -> tuple[ulna.Session, Inputs, Iterator[Inputs]]:
        """A session, a short request that it has run, and long ones of ever new lengths."""
        session = ulna.Session(self.model, threads=threads)
        names = [info.name for info in session.inputs]
        rng = np.random.default_rng(0)

        def request(length: int) -> Inputs:
            return dict(zip(names, self.make(rng, length), strict=True))

        short = request(self.short_length)
        session.run(short)
        return session, short, map(request, itertools.count(self.long_length))


def rows(rng: np.random.Generator, count: int) -> Request:
    return [rng.random((count, 8), np.float32)]


def cases(folder: Path) -> list[Case]:
    piper, lstm = STREAMS["piper"], STREAMS["bilstm"]
    piper_path, lstm_path = catalog.export([piper.model, lstm.model], folder)
    return [
        Case("slow to plan", residual_chain(CHAIN_NODES, rows="rows"), rows, 1, 2),
        Case(piper.name, piper_path, piper.make, 9, 300),
        Case(lstm.name, lstm_path, lstm.make, 100, LENGTHS[-1]),
    ]


@dataclass(frozen=True)
class Stopping:
    case: str
    whole_ms: float
    # Of the longest step, which is not interrupted.
    step_ms: float
    stop_ms: float
    ctrl_c_ms: float


def wait_after_stop(session: ulna.Session, inputs: Inputs, delay: float) -> float:
    """In ms. It is 0 if the request had ended before the stop."""
    others = set(threading.enumerate())
    future = session.run_async(inputs)
    # A future counts as cancelled at once, but its thread lasts as long as the run.
    waiters = set(threading.enumerate()) - others
    time.sleep(delay)
    start = time.perf_counter()
    is_stopped = future.cancel()
    for waiter in waiters:
        waiter.join()
    return 1000 * (time.perf_counter() - start) if is_stopped else 0


def wait_after_ctrl_c(session: ulna.Session, inputs: Inputs, delay: float) -> float:
    """In ms. It is 0 if the request had ended before the signal, and infinite if that is lost."""
    pressed_at = []

    def press() -> None:
        pressed_at.append(time.perf_counter())
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    # A shell starts a job in the background with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(delay, press)
    try:
        timer.start()
        session.run(inputs)
        timer.cancel()
        timer.join()
    except KeyboardInterrupt:
        timer.cancel()
        if not pressed_at:
            raise
        return 1000 * (time.perf_counter() - pressed_at[0])
    return math.inf if pressed_at else 0


def stopping(case: Case, threads: int) -> Stopping:
    session, _, long = case.open(threads)
    inputs = next(long)
    whole_ms = milliseconds(partial(session.run, inputs))
    # The same request again, so that no planning is among the steps.
    profile = ulna.Profile()
    session.run(inputs, profile=profile)
    step_ms = 1000 * max(event.seconds for event in profile.events if event.backend)
    stop_ms, ctrl_c_ms = (
        max(wait(session, next(long), point * whole_ms / 1000) for point in STOP_POINTS)
        for wait in (wait_after_stop, wait_after_ctrl_c)
    )
    return Stopping(case.name, whole_ms, step_ms, stop_ms, ctrl_c_ms)


@dataclass(frozen=True)
class Neighbours:
    case: str
    # Means, since a median would hide the one request that waits for all of the long one.
    alone_ms: float
    beside_ms: float
    slowest_ms: float


def neighbours(case: Case, effort: Effort) -> Neighbours:
    """The round with the median ratio. Each caller runs on its own thread alone."""
    session, short, long = case.open(threads=1)
    run_short = partial(session.run, short)
    rounds = []
    with ThreadPoolExecutor(1) as second_caller:
        for inputs in itertools.islice(long, effort.bursts):
            alone = burst(run_short, effort.burst_seconds)
            long_run = second_caller.submit(session.run, inputs)
            beside = [milliseconds(run_short)]
            while not long_run.done():
                beside.append(milliseconds(run_short))
            long_run.result()
            means = statistics.fmean(alone), statistics.fmean(beside)
            rounds.append(Neighbours(case.name, *means, max(beside)))
    return sorted(rounds, key=lambda row: row.beside_ms / row.alone_ms)[len(rounds) // 2]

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
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper

import catalog
import startup
import ulna
from engines import Ulna
from loading import residual_chain
from streams import STREAMS, Request
from timing import Effort, milliseconds

LENGTHS = (10_000, 100_000)
# A text of this length gets so many nodes that planning takes far longer than a stop may.
LONG_TEXT = 100_000
LONG_CHAIN, SHORT_CHAIN = 100_000, 2000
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
    short_lengths: range
    long_length: int

    def open(self, threads: int) -> tuple[ulna.Session, Iterator[Inputs], Iterator[Inputs]]:
        """A session that has run once, short requests, and long ones of ever new lengths."""
        session = ulna.Session(self.model, threads=threads)
        names = [info.name for info in session.inputs]
        rng = np.random.default_rng(0)

        def request(length: int) -> Inputs:
            return dict(zip(names, self.make(rng, length), strict=True))

        short = map(request, itertools.cycle(self.short_lengths))
        session.run(next(short))
        return session, short, map(request, itertools.count(self.long_length))


def slow_to_plan() -> bytes:
    """A model that picks a chain by the length of a text. A new length is planned anew."""
    long, short = (onnx.load_from_string(residual_chain(n)) for n in (LONG_CHAIN, SHORT_CHAIN))
    x = long.graph.input.pop()
    short.graph.input.pop()
    text = helper.make_tensor_value_info("text", TensorProto.UINT8, ["length"])
    nodes = [
        helper.make_node("Size", ["text"], ["length"]),
        helper.make_node("Constant", [], ["long"], value_int=LONG_TEXT),
        helper.make_node("Less", ["length", "long"], ["is_short"]),
        helper.make_node(
            "If", ["is_short"], ["y"], then_branch=short.graph, else_branch=long.graph
        ),
    ]
    graph = helper.make_graph(nodes, "chains", [x, text], [helper.make_value_info("y", x.type)])
    return helper.make_model(graph, opset_imports=long.opset_import).SerializeToString()


def with_text(rng: np.random.Generator, length: int) -> Request:
    return [rng.random((4, 8), np.float32), np.zeros(length, np.uint8)]


def cases(folder: Path) -> list[Case]:
    piper, lstm = STREAMS["piper"], STREAMS["bilstm"]
    piper_path, lstm_path = catalog.export([piper.model, lstm.model], folder)
    return [
        Case("slow to plan", slow_to_plan(), with_text, range(1, LONG_TEXT), LONG_TEXT),
        Case(piper.name, piper_path, piper.make, range(9, 12), 300),
        Case(lstm.name, lstm_path, lstm.make, range(100, 103), LENGTHS[-1]),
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
    step_ms = 1000 * max(event.seconds for event in profile.events if event.op != "planning")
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

    def time_short_until(is_done: Callable[[], bool]) -> list[float]:
        times: list[float] = []
        while not (times and is_done()):
            times.append(milliseconds(partial(session.run, next(short))))
        return times

    rounds = []
    with ThreadPoolExecutor(1) as second_caller:
        for inputs in itertools.islice(long, effort.bursts):
            alone = time_short_until(second_caller.submit(time.sleep, effort.burst_seconds).done)
            long_run = second_caller.submit(session.run, inputs)
            beside = time_short_until(long_run.done)
            long_run.result()
            means = statistics.fmean(alone), statistics.fmean(beside)
            rounds.append(Neighbours(case.name, *means, max(beside)))
    return sorted(rounds, key=lambda row: row.beside_ms / row.alone_ms)[len(rounds) // 2]

"""The race itself: the time of a warm run in Ulna and in each peer that reads the same file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from catalog import Benchmark, byte_types, make_inputs
from engines import ENGINES, OWN_RUNTIME, Arrays, Engine, PlainLiteRt, PreciseOnnxRuntime, Run, Ulna
from exactness import outputs_of, relative_error, sums_exactly
from timing import Effort, interleave

FLOAT_TOLERANCE = 1e-4
# For results in float16, which engines round to at different points.
HALF_TOLERANCE = 1e-2
# On noise a detector's scores are all near zero, where ONNX Runtime's sigmoid is off by 1e-7.
LEAST_RMS = 1e-2


@dataclass(frozen=True)
class Entry:
    ms: float
    # Relative to the format's own runtime; for a quantised model, to its reference kernels.
    error: float
    is_exact: bool


@dataclass(frozen=True)
class Race:
    suite: str
    model: str
    threads: int
    ulna: Entry
    peers: dict[str, Entry]
    # The peers that could not load the model, and what they said.
    refusals: dict[str, str]

    @property
    def speedup(self) -> float:
        """The time of the fastest exact peer over Ulna's."""
        return min(peer.ms for peer in self.peers.values() if peer.is_exact) / self.ulna.ms


def refusal_by_own_runtime(model: Path) -> str | None:
    """Without that runtime, nothing says what the results should be."""
    try:
        ENGINES[OWN_RUNTIME[model.suffix]]().load(model, threads=1)
    except (RuntimeError, ValueError) as error:
        return str(error).split(".")[0]
    return None


def load_all(
    engines: Mapping[str, Engine], model: Path, threads: int
) -> tuple[dict[str, Run], dict[str, str]]:
    runs, refusals = {}, {}
    for name, engine in engines.items():
        if model.suffix not in engine.formats:
            continue
        try:
            runs[name] = engine.load(model, threads)
        except RuntimeError as error:
            if name == OWN_RUNTIME[model.suffix]:
                raise
            refusals[name] = str(error).strip().splitlines()[-1]
    return runs, refusals


def oracle_for(model: Path) -> Engine:
    types = byte_types(model)
    if model.suffix == ".tflite" and types:
        return PlainLiteRt()
    if model.suffix == ".onnx" and types == {"int8", "uint8"}:
        return PreciseOnnxRuntime()
    return ENGINES[OWN_RUNTIME[model.suffix]]()


def judge(
    model: Path,
    samples: Sequence[Arrays],
    engines: Mapping[str, Engine],
    errors: Mapping[str, float],
) -> dict[str, bool]:
    """Which engines count as exact."""
    types = byte_types(model)
    if not types:
        in_halves = samples[0][0].dtype == np.float16
        tolerance = HALF_TOLERANCE if in_halves else FLOAT_TOLERANCE
        return {name: error < tolerance for name, error in errors.items()}
    weights = "int8" if "int8" in types else "uint8"
    # The others must be about as near to the oracle as the own runtime's optimised kernels are.
    own = OWN_RUNTIME[model.suffix]
    return {
        name: name == own
        or (error <= 2 * errors[own] + 0.02 and sums_exactly(engines[name], weights))
        for name, error in errors.items()
    }


def race(
    benchmark: Benchmark,
    model: Path,
    engines: Mapping[str, Engine],
    thread_counts: Sequence[int],
    effort: Effort,
) -> Iterator[Race]:
    # The drift of a quantised network varies so much that it takes several inputs to measure.
    samples = make_inputs(model, count=4 if byte_types(model) else 1)
    expected = outputs_of(oracle_for(model).load(model, threads=1), samples)
    for threads in thread_counts:
        runs, refusals = load_all(engines, model, threads)
        errors = {
            name: relative_error(outputs_of(run, samples), expected, LEAST_RMS)
            for name, run in runs.items()
        }
        verdicts = judge(model, samples, engines, errors)
        times = interleave({name: partial(run, samples[0]) for name, run in runs.items()}, effort)
        entries = {name: Entry(times[name], errors[name], verdicts[name]) for name in runs}
        ours = entries.pop(Ulna.name)
        yield Race(benchmark.suite, benchmark.name, threads, ours, entries, refusals)

"""The race itself: the time of a warm run in Ulna and in each peer that reads the same file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from catalog import Benchmark, make_inputs
from engines import OWN_RUNTIME, Arrays, Engine, PlainLiteRt, Run, Ulna
from exactness import outputs_of, relative_error, sums_exactly
from timing import Effort, interleave

FLOAT_TOLERANCE = 1e-4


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


def judge(
    benchmark: Benchmark, engines: Mapping[str, Engine], errors: Mapping[str, float]
) -> dict[str, bool]:
    """Which engines count as exact."""
    if benchmark.weights is None:
        return {name: error < FLOAT_TOLERANCE for name, error in errors.items()}
    verdicts = {name: sums_exactly(engines[name], benchmark.weights) for name in errors}
    # Ulna must also be about as near to the reference as LiteRT's optimised kernels are.
    verdicts[Ulna.name] &= errors[Ulna.name] <= 2 * errors[OWN_RUNTIME[".tflite"]] + 0.02
    return verdicts


def expected_outputs(
    benchmark: Benchmark, model: Path, engines: Mapping[str, Engine], samples: Sequence[Arrays]
) -> Arrays:
    oracle = PlainLiteRt() if benchmark.weights else engines[OWN_RUNTIME[model.suffix]]
    return outputs_of(oracle.load(model, threads=1), samples)


def race(
    benchmark: Benchmark,
    model: Path,
    engines: Mapping[str, Engine],
    thread_counts: Sequence[int],
    effort: Effort,
) -> Iterator[Race]:
    # The drift of a quantised network varies so much that it takes several inputs to measure.
    samples = make_inputs(model, count=4 if benchmark.weights else 1)
    expected = expected_outputs(benchmark, model, engines, samples)
    for threads in thread_counts:
        runs, refusals = load_all(engines, model, threads)
        errors = {
            name: relative_error(outputs_of(run, samples), expected) for name, run in runs.items()
        }
        verdicts = judge(benchmark, engines, errors)
        times = interleave({name: partial(run, samples[0]) for name, run in runs.items()}, effort)
        entries = {name: Entry(times[name], errors[name], verdicts[name]) for name in runs}
        ours = entries.pop(Ulna.name)
        yield Race(benchmark.suite, benchmark.name, threads, ours, entries, refusals)

"""Float models in bfloat16, against OpenVINO's, which is its default where the processor has it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from catalog import make_inputs
from engines import ENGINES, OWN_RUNTIME, OpenVino, Ulna
from exactness import outputs_of, relative_error
from speed import LEAST_RMS, load_all
from timing import Effort, interleave

# Rounding to 8 bits changes the outputs of some small models by a tenth. More than this is a fault.
BFLOAT_TOLERANCE = 0.2


@dataclass(frozen=True)
class BfloatRace:
    model: str
    threads: int
    ulna_ms: float
    peer_ms: float
    # Relative to the format's own runtime, in float32.
    ulna_error: float
    peer_error: float

    @property
    def speedup(self) -> float:
        return self.peer_ms / self.ulna_ms

    @property
    def agrees(self) -> bool:
        return self.ulna_error < BFLOAT_TOLERANCE


def race(model: Path, threads: int, effort: Effort) -> BfloatRace | None:
    """None if OpenVINO refuses the model."""
    engines = {engine.name: engine for engine in (Ulna("bf16"), OpenVino("bf16"))}
    runs, refusals = load_all(engines, model, threads)
    if OpenVino.name in refusals:
        return None
    samples = make_inputs(model, count=1)
    expected = outputs_of(ENGINES[OWN_RUNTIME[model.suffix]]().load(model, threads=1), samples)
    ours, theirs = (
        relative_error(outputs_of(run, samples), expected, LEAST_RMS) for run in runs.values()
    )
    times = interleave({name: partial(run, samples[0]) for name, run in runs.items()}, effort)
    return BfloatRace(model.stem, threads, times[Ulna.name], times[OpenVino.name], ours, theirs)

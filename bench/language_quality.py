"""That speed costs a language model no quality."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from exactness import relative_error
from generators import PIECE, OnnxRuntime, PlainUlna, SessionLoop, Ulna

PERPLEXITY_TOLERANCE = 0.005
FLOAT_TOLERANCE = 1e-4


def loaded(kind: type[SessionLoop], folder: Path, export: str, threads: int) -> SessionLoop:
    loop = kind(folder)
    loop.load(export, threads, context=0)
    return loop


def perplexity(loop: SessionLoop, text: Sequence[int], piece: int) -> float:
    """Of all tokens but the first, with the text read `piece` tokens at a time."""
    given, surprise = text[:-1], 0.0
    for past in range(0, len(given), piece):
        logits = loop.logits(given[past : past + piece], past)
        logits = logits - logits.max(axis=1, keepdims=True)
        chosen = logits[np.arange(len(logits)), text[past + 1 : past + 1 + piece]]
        surprise += float(np.sum(np.log(np.exp(logits).sum(axis=1)) - chosen))
    return float(np.exp(surprise / len(given)))


@dataclass(frozen=True)
class Perplexities:
    onnx_runtime: float
    # One token and many take different kernels.
    ulna_in_pieces: float
    ulna_singly: float

    @property
    def is_good(self) -> bool:
        ours = (self.ulna_in_pieces, self.ulna_singly)
        return all(abs(x / self.onnx_runtime - 1) <= PERPLEXITY_TOLERANCE for x in ours)


def perplexities(folder: Path, threads: int, text: Sequence[int]) -> Perplexities:
    theirs = perplexity(loaded(OnnxRuntime, folder, "int4", threads), text, PIECE)
    ours = loaded(Ulna, folder, "int4", threads)
    return Perplexities(theirs, perplexity(ours, text, PIECE), perplexity(ours, text, 1))


@dataclass(frozen=True)
class Agreement:
    """Relative L2 errors of the logits that Ulna gives with feedback."""

    export: str
    against_plain: float
    against_onnx_runtime: float

    @property
    def is_good(self) -> bool:
        if self.export != "int4":
            return max(self.against_plain, self.against_onnx_runtime) <= FLOAT_TOLERANCE
        # That export rounds its activations to 8 bits, so a sum in another order can move them by a
        # step. Another engine shows how far that goes.
        return self.against_plain <= 2 * self.against_onnx_runtime


def agreement(
    folder: Path, export: str, threads: int, text: Sequence[int], steps: int
) -> Agreement:
    """On a prompt, and then on the tokens that follow it, one by one."""

    def logits(kind: type[SessionLoop]) -> list[NDArray[np.float32]]:
        loop = loaded(kind, folder, export, threads)
        singly = (loop.logits([text[past]], past) for past in range(PIECE, PIECE + steps))
        return [loop.logits(text[:PIECE], 0), *singly]

    ours = logits(Ulna)
    errors = (relative_error(ours, logits(kind)) for kind in (PlainUlna, OnnxRuntime))
    return Agreement(export, *errors)

"""Streams of requests as a service meets them: each has a shape, or a picture, of its own."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

# In the order of the model's inputs.
Request = list[NDArray[Any]]


@dataclass(frozen=True)
class Stream:
    name: str
    # The model is the file of that name with `.onnx`, which catalog.export makes or downloads.
    model: str
    # All that one session can meet without a repeat. What a size means is up to `make`.
    sizes: Sequence[int]
    make: Callable[[np.random.Generator, int], Request]
    # How many requests a session gets, where speed and growth are measured.
    length: int
    # The relative L2 error within which an answer agrees with ONNX Runtime's.
    tolerance: float = 1e-4
    # Whether outputs are lists by score, in which rounding may swap two neighbours.
    is_ranked: bool = False

    def requests(self, seed: int = 0) -> Iterator[Request]:
        """A request of each size, in an order and with contents that the seed decides."""
        rng = np.random.default_rng(seed)
        for index in rng.permutation(len(self.sizes)):
            yield self.make(rng, self.sizes[index])

    def first(self, count: int) -> Iterator[Request]:
        """Once the sizes are used up they come again, with other contents."""
        rounds = map(self.requests, itertools.count())
        return itertools.islice(itertools.chain.from_iterable(rounds), count)


def sentence(rng: np.random.Generator, tokens: int) -> Request:
    ids = rng.integers(1000, 20000, (1, tokens))
    return [ids, np.ones_like(ids), np.zeros_like(ids)]


def frames(features: int, rng: np.random.Generator, steps: int) -> Request:
    return [rng.standard_normal((1, steps, features), np.float32)]


def utterance(rng: np.random.Generator, phonemes: int) -> Request:
    # The noise is drawn but scaled to nothing, so that the engines' answers can be compared.
    noise, slowness, noise_in_durations = 0, 1, 0
    scales = np.array([noise, slowness, noise_in_durations], np.float32)
    return [rng.integers(14, 100, (1, phonemes)), np.array([phonemes]), scales]


def scene(rng: np.random.Generator, height: int, width: int) -> NDArray[np.float32]:
    """A picture of a few or many coloured rectangles, with some grain, from 0 to 1."""
    picture = np.full((1, 3, height, width), 0.5, np.float32)
    for _ in range(rng.integers(10, 40)):
        top, bottom = np.sort(rng.integers(0, height, 2))
        left, right = np.sort(rng.integers(0, width, 2))
        picture[..., top:bottom, left:right] = rng.uniform(0, 0.9, (3, 1, 1))
    return picture + rng.random(picture.shape, np.float32) / 10


def square_scene(rng: np.random.Generator, side: int) -> Request:
    return [scene(rng, side, side)]


# Heights and widths.
SIDES = list(itertools.product(range(128, 256), repeat=2))


def any_picture(rng: np.random.Generator, index: int) -> Request:
    return [rng.standard_normal((1, 3, *SIDES[index]), np.float32)]


STREAMS = {
    stream.name: stream
    for stream in (
        Stream("minilm", "minilm", range(4, 48), sentence, length=44),
        # Each layer quantises its input anew, so a rounding error can grow to a whole step. With
        # and without its optimiser, ONNX Runtime differs from itself by up to 0.14.
        Stream("minilm_int8", "minilm_int8", range(4, 48), sentence, length=44, tolerance=0.2),
        Stream("bilstm", "bilstm", range(20, 601), partial(frames, 80), length=96),
        Stream("gru", "gru", range(1000, 10001), partial(frames, 40), length=48),
        Stream("ssdlite", "ssdlite", (320,) * 10_000, square_scene, length=24, is_ranked=True),
        # Likewise by up to 7e-5.
        Stream("piper", "piper", range(9, 50), utterance, length=24, tolerance=1e-3),
        Stream("mobilenet_v2", "mobilenet_v2_open", range(len(SIDES)), any_picture, length=96),
    )
}

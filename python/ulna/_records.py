"""What a session and the runtime report. The extension module makes these, by position."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Quantization:
    """real = scale * (stored - zero_point), with one pair in all or one per index along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int


@dataclass(frozen=True)
class TensorInfo:
    """An input or output as the model declares it.

    Attributes:
        shape: Holds None for a dimension that is left open. It is None itself if the model does
            not even declare a rank.
        quantization: None unless the stored integers stand for real numbers.
    """

    name: str
    shape: tuple[int | None, ...] | None
    dtype: np.dtype[Any]
    quantization: Quantization | None


@dataclass(frozen=True)
class Placement:
    """Where one of the model's layers runs.

    Attributes:
        reason: Why a backend earlier in the order of preference did not take the layer, if so.
    """

    layer: str
    op: str
    backend: str
    reason: str


@dataclass(frozen=True)
class MemoryUsage:
    """The memory that a session needs.

    Attributes:
        arena_bytes: The working memory of one run.
        lower_bound_bytes: The most bytes live at one step. No arena could be smaller.
    """

    arena_bytes: int
    lower_bound_bytes: int
    weight_bytes: int


@dataclass(frozen=True)
class BackendInfo:
    """A backend that started on this machine, and the device behind it.

    Attributes:
        alignment: In bytes, what the device wants of a tensor.
        device_choices: All the devices that the backend could use, where there is a choice.
    """

    name: str
    device: str
    instruction_set: str
    precisions: tuple[str, ...]
    memory_bytes: int
    alignment: int
    device_choices: tuple[str, ...]

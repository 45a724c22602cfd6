"""What a session and the runtime report. The extension module makes these, by position."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Quantization:
    """real = scale * (stored - zero_point), with one pair in all or one per index along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0


@dataclass(frozen=True)
class TensorInfo:
    """An input or output as the model declares it.

    Attributes:
        shape: Holds None for a dimension that is left open. It is None itself if the model does
            not even declare a rank.
        quantization: None unless the stored integers stand for real numbers.
        dimension_names: By axis, what an ONNX model calls its open dimensions, such as "batch".
            They do not count when two descriptions are compared.
    """

    name: str
    shape: tuple[int | None, ...] | None
    dtype: np.dtype[Any]
    quantization: Quantization | None
    dimension_names: dict[int, str] = field(default_factory=dict, compare=False)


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
        plan_bytes: Of the plans for all shapes that are kept.
        held_bytes: All that it holds now: weights, plans, state, and the arenas of its runs.
    """

    arena_bytes: int
    lower_bound_bytes: int
    weight_bytes: int
    plan_bytes: int = 0
    held_bytes: int = 0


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


@dataclass(frozen=True)
class TensorType:
    """All that is known of a tensor before a run."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What a model may ask for. Work is counted in multiply-adds, or elements read and written.

    Attributes:
        tensor_bytes: Of any one tensor.
        total_bytes: Of the weights, the working memory and the results of one run together.
        nodes: Operators, with calls expanded, and likewise the simpler ones that they turn into.
        nesting: Of subgraphs, functions and loops inside one another.
        loop_iterations: Of all the loops in one run together.
        folding_work: Spent on constants while planning for one set of shapes.
        run_work: Of one run.
    """

    tensor_bytes: int = 4 << 30
    total_bytes: int = 16 << 30
    nodes: int = 2_000_000
    nesting: int = 48
    loop_iterations: int = 1_000_000
    folding_work: int = 20 * 10**9
    run_work: int = 10**14


@dataclass(frozen=True)
class Metadata:
    """What a model's file says about itself.

    Attributes:
        properties: "format", and the like of "producer", "description" and "license".
        normalization: By input, the means and the deviations: value = (sample - mean) / deviation.
        labels: By output, the name of each class.
        sample_rates: By input that takes sound, in hertz.
    """

    properties: dict[str, str]
    normalization: dict[str, tuple[tuple[float, ...], tuple[float, ...]]]
    labels: dict[str, list[str]]
    sample_rates: dict[str, int]


@dataclass(frozen=True)
class LayerOutput:
    """A copy of one result of one of the model's layers. `index` is among that layer's outputs."""

    layer: str
    op: str
    index: int
    array: NDArray[Any]


@dataclass(frozen=True)
class ProfileEvent:
    """One step of a run on the host, or one kernel on a GPU.

    Attributes:
        fused_layers: The other layers that the same step computes.
        kernel: Empty on the host.
        start: On the clock of `time.monotonic`.
    """

    layer: str
    op: str
    fused_layers: tuple[str, ...]
    backend: str
    kernel: str
    start: float
    seconds: float


@dataclass(frozen=True)
class TensorCopy:
    """An input or output that a run could not use where it lay."""

    name: str
    reason: str

import copy
import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from numpy.typing import ArrayLike, NDArray

from ulna import _native, _options
from ulna._records import BackendInfo, MemoryUsage, Placement, TensorInfo


@functools.cache
def _runtime(device: bytes) -> _native.Runtime:
    return _native.Runtime(device)


def devices() -> list[BackendInfo]:
    """The backends that start on this machine, each with what its device offers."""
    return _runtime(b"").devices()


class Session:
    """A .tflite or .onnx model, made ready to run. Its methods are safe from many threads.

    A model with fixed shapes is planned at once, and one with open dimensions at its first run.

    Args:
        path_or_bytes: The model's file, which must not change while the session lives, or its
            contents. The format is told from the contents.
        backends: Names from `ulna.devices()`, in order of preference.
        threads: 0 for as many as the process may use.
        precision: "fp16" allows half precision where the device offers it.
        fallback: Whether "cpu", then "reference", take the layers that `backends` leave.
        signature: The TFLite signature to run. Inputs and outputs then go by their names in it.
        external_data_dir: The folder with an ONNX model's external data, if not the model's own.
        max_loop_iterations: A loop in the model that would go on for longer is an error.
        device: The device of "opencl": an index into its `device_choices`, or a part of a name.
            By default the first GPU, or else the first device.
        cache_dir: Where GPU programs and tuning results are kept; "" for nowhere. By default
            $ULNA_CACHE_DIR, or else $XDG_CACHE_HOME/ulna, or else ~/.cache/ulna.
        tune: Whether to time the ways of running each GPU layer that the cache has no result for.

    Raises:
        Error: The model, an option or a device is refused.
    """

    __module__ = "ulna"

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes | bytearray | memoryview,
        *,
        backends: Sequence[str] = ("cpu",),
        threads: int = 0,
        precision: Literal["fp32", "fp16"] = "fp32",
        fallback: bool = True,
        signature: str | None = None,
        external_data_dir: str | os.PathLike[str] | None = None,
        max_loop_iterations: int = 1_000_000,
        device: int | str | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        tune: bool = False,
    ) -> None:
        self._native = _runtime(_options.device("device", device)).load(
            backends=_options.texts("backends", backends),
            threads=_options.count("threads", threads, bits=32),
            fp16=_options.choice("precision", precision, ("fp32", "fp16")) == "fp16",
            fallback=_options.flag("fallback", fallback),
            max_loop_iterations=_options.count("max_loop_iterations", max_loop_iterations, bits=64),
            cache_dir=None if cache_dir is None else _options.path("cache_dir", cache_dir),
            tune=_options.flag("tune", tune),
            model=_read_model(path_or_bytes, signature, external_data_dir),
        )

    @property
    def inputs(self) -> list[TensorInfo]:
        """The model's inputs, in its order."""
        return self._native.inputs()

    @property
    def outputs(self) -> list[TensorInfo]:
        """The model's outputs, in its order."""
        return self._native.outputs()

    def run(
        self,
        inputs: Mapping[str, ArrayLike] | ArrayLike,
        outputs: Mapping[str, NDArray[Any]] | NDArray[Any] | None = None,
    ) -> dict[str, NDArray[Any]]:
        """Runs the model, with the GIL released.

        Arrays may have any strides, alignment and byte order; a C-contiguous one in this
        machine's byte order is used in place. An element type is never converted.

        Args:
            inputs: An array for each input by name, or just the array if there is one input.
            outputs: Likewise, arrays to write all the results into. By default new ones are made.

        Returns:
            Each output by name, in the model's order.

        Raises:
            Error: An array has the wrong name, type or shape, or the model cannot run on it.
        """
        return self._native.run(inputs, outputs)

    def reset_state(self) -> None:
        """Puts recurrent state back to how it was at load."""
        self._native.reset_state()

    def clone(self) -> Self:
        """A session that shares this one's weights and plans, with fresh state."""
        twin = copy.copy(self)
        twin._native = self._native.clone()
        return twin

    def acquire(self) -> None:
        """Takes the working memory now. Otherwise the first run does."""
        self._native.acquire()

    def release(self) -> None:
        """Gives the working memory back. The next run takes it again."""
        self._native.release()

    def placement(self) -> list[Placement]:
        """Where each layer runs, for the shapes last run or else the declared ones."""
        return self._native.placement()

    def memory(self) -> MemoryUsage:
        """The memory needed for the shapes last run, or else the declared ones."""
        return self._native.memory()

    def __repr__(self) -> str:
        return f"<ulna.Session ({_summary(self.inputs)}) -> ({_summary(self.outputs)})>"


def _read_model(model: object, signature: object, data_dir: object) -> _native.Model:
    if isinstance(model, bytes | bytearray | memoryview):
        source, is_path = bytes(model), False
    else:
        source, is_path = _options.path("the model", model, "a path or bytes"), True
    return _native.Model.read(
        source,
        is_path,
        b"" if signature is None else _options.text("signature", signature),
        b"" if data_dir is None else _options.path("external_data_dir", data_dir),
    )


def _summary(infos: Sequence[TensorInfo]) -> str:
    """Such as "image: uint8[?, 224, 224, 3]"."""

    def dims(info: TensorInfo) -> str:
        if info.shape is None:
            return "..."
        return ", ".join("?" if dim is None else str(dim) for dim in info.shape)

    return ", ".join(f"{info.name}: {info.dtype}[{dims(info)}]" for info in infos)

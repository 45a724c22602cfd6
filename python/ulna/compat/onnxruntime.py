"""A stand-in for the `onnxruntime` package, which runs models on Ulna's `cpu` backend.

from ulna.compat import onnxruntime
outputs = onnxruntime.InferenceSession("net.onnx").run(None, {"image": pixels})
"""

import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ulna import Error, Session, TensorInfo
from ulna.compat import _onnxruntime_errors as errors
from ulna.compat._onnxruntime_options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from ulna.compat._stand_in import StandIn, not_covered, package, register

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "capi",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "install",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]

# The release that this is tested against. Packages compare it with the oldest that they accept.
__version__ = "1.32.0"

PROVIDER = "CPUExecutionProvider"
EXTERNAL_DATA_KEY = "session.model_external_initializers_file_folder_path"
SHRINK_KEY = "memory.enable_memory_arena_shrinkage"
# The other types have NumPy's names.
TYPE_NAMES = {"float32": "float", "float64": "double"}
# Ulna lists these among a model's own properties.
STANDARD_PROPERTIES = ("description", "format", "opsets", "producer", "producer version")

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


@dataclass(frozen=True)
class NodeArg(StandIn):
    """An input or output. An open dimension is its name, or None if it has none."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata(StandIn):
    producer_name: str
    description: str
    custom_metadata_map: dict[str, str]


class InferenceSession(StandIn):
    """An ONNX model, made ready to run. Its methods are safe from many threads."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **tuning: object,
    ) -> None:
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"a model is a path or bytes, not {type(path_or_bytes).__name__}")
        self._sess_options = options = sess_options or SessionOptions()
        for name in ("enable_profiling", "optimized_model_filepath"):
            if getattr(options, name):
                not_covered(f"SessionOptions.{name}")
        _warn_of_unavailable(providers)
        try:
            self._ulna = Session(
                path_or_bytes,
                threads=max(options.intra_op_num_threads, 0),
                external_data_dir=options._entries.get(EXTERNAL_DATA_KEY),
            )
        except Error as error:
            raise errors.translated(error) from error
        self._input_infos = {info.name: info for info in self._ulna.inputs}
        # A model may list an output twice.
        self._output_names = [info.name for info in self._ulna.outputs]
        self._known_outputs = set(self._output_names)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[NDArray[Any]]:
        """The outputs with these names, or all of them. A list is taken as the input's type."""
        if missing := [name for name in self._input_infos if name not in input_feed]:
            raise ValueError(f"the inputs {missing} are missing from {list(input_feed)}")
        names = output_names or self._output_names
        if unknown := [name for name in names if name not in self._known_outputs]:
            raise errors.InvalidArgument(
                f"there is no output '{unknown[0]}'; the model has {self._output_names}"
            )
        if run_options is not None and run_options.terminate:
            raise errors.Fail("the run was stopped by RunOptions.terminate")
        feed = {name: self._array(name, value) for name, value in input_feed.items()}
        try:
            results = self._ulna.run(feed)
        except Error as error:
            raise errors.translated(error) from error
        if run_options is not None and run_options._entries.get(SHRINK_KEY):
            self._ulna.release()
        return [results[name] for name in names]

    def _array(self, name: str, value: Any) -> Any:
        if isinstance(value, list) and name in self._input_infos:
            return np.array(value, self._input_infos[name].dtype)
        return value

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(info) for info in self._input_infos.values()]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(info) for info in self._ulna.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        properties = self._ulna.metadata.properties
        own = {key: text for key, text in properties.items() if key not in STANDARD_PROPERTIES}
        return ModelMetadata(properties.get("producer", ""), properties.get("description", ""), own)

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        _warn_of_unavailable(providers)

    def disable_fallback(self) -> None:
        """There is no other provider to fall back from."""

    enable_fallback = disable_fallback


def _node_arg(info: TensorInfo) -> NodeArg:
    element = TYPE_NAMES.get(info.dtype.name, info.dtype.name)
    shape = [info.dimension_names.get(axis, dim) for axis, dim in enumerate(info.shape or ())]
    return NodeArg(info.name, f"tensor({element})", shape)


def _warn_of_unavailable(providers: Providers | None) -> None:
    for provider in providers or ():
        name = provider if isinstance(provider, str) else provider[0]
        if name != PROVIDER:
            warnings.warn(f"{name} is not available; Ulna runs the model on the CPU", stacklevel=3)


def get_available_providers() -> list[str]:
    return [PROVIDER]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def disable_telemetry_events() -> None:
    """Ulna sends none."""


def set_default_logger_severity(level: int, /) -> None:
    """Ulna prints nothing."""


set_default_logger_verbosity = set_default_logger_severity

capi = package("onnxruntime.capi", onnxruntime_pybind11_state=errors)


def install() -> None:
    """Makes `import onnxruntime` give this module, in this process. Call it before that import."""
    register(
        {
            "onnxruntime": sys.modules[__name__],
            "onnxruntime.capi": capi,
            "onnxruntime.capi.onnxruntime_pybind11_state": errors,
        }
    )


def __getattr__(name: str) -> NoReturn:
    not_covered(f"onnxruntime.{name}")

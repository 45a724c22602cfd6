"""A stand-in for LiteRT's `interpreter` module, which runs models on Ulna's `cpu` backend.

from ulna.compat import litert
interpreter = litert.Interpreter(model_path="net.tflite")
"""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ulna.compat._litert_subgraph import Loader, Subgraph
from ulna.compat._stand_in import StandIn, not_covered, package, register
from ulna.compat._tflite_file import Port, Signature, TfliteFile

__all__ = ["Interpreter", "OpResolverType", "SignatureRunner", "install", "load_delegate"]

Details = dict[str, Any]


class OpResolverType(Enum):
    """It chooses among LiteRT's kernels, so here it changes nothing."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class SignatureRunner(StandIn):
    """Runs one signature: `runner(x=array)` gives a dict of outputs."""

    def __init__(self, subgraph: Subgraph, signature: Signature) -> None:
        self._subgraph = subgraph
        self._signature = signature

    def __call__(self, /, **inputs: NDArray[Any]) -> dict[str, NDArray[Any]]:
        ports = self._signature.inputs
        if inputs.keys() != ports.keys():
            raise ValueError(f"the signature takes {sorted(ports)}, not {sorted(inputs)}")
        for name, value in inputs.items():
            self._subgraph.resize(ports[name].index, value.shape, strict=False)
        self._subgraph.allocate()
        for name, value in inputs.items():
            self._subgraph.set(ports[name].index, value)
        self._subgraph.invoke()
        outputs = sorted(self._signature.outputs.items())
        return {name: self._subgraph.array(port.index).copy() for name, port in outputs}

    def get_input_details(self) -> dict[str, Details]:
        return self._details(self._signature.inputs)

    def get_output_details(self) -> dict[str, Details]:
        return self._details(self._signature.outputs)

    def _details(self, ports: Mapping[str, Port]) -> dict[str, Details]:
        return {name: self._subgraph.details(ports[name]) for name in sorted(ports)}


class Interpreter(StandIn):
    """A TFLite model, and its inputs and outputs. One thread may use it at a time."""

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        **experimental: object,
    ) -> None:
        for name, value in {
            "experimental_delegates": experimental_delegates,
            **experimental,
        }.items():
            if value:
                not_covered(f"Interpreter's option {name}")
        if num_threads is not None and (not isinstance(num_threads, int) or num_threads < 1):
            raise ValueError(f"num_threads must be an integer from 1, not {num_threads!r}")
        self._file = TfliteFile(_contents(model_path, model_content))
        self._loader = Loader(self._file, num_threads or 1)
        self._main = Subgraph(self._loader)
        self._subgraphs = {0: self._main}

    def allocate_tensors(self) -> None:
        self._main.allocate()

    def resize_tensor_input(
        self, input_index: int, tensor_size: ArrayLike, strict: bool = False
    ) -> None:
        """With `strict`, only the dimensions that the model leaves open may change."""
        self._main.resize(input_index, tuple(np.array(tensor_size, np.int32).tolist()), strict)

    def get_input_details(self) -> list[Details]:
        return [self._main.details(port) for port in self._file.inputs]

    def get_output_details(self) -> list[Details]:
        return [self._main.details(port) for port in self._file.outputs]

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copies a value of just the tensor's type and shape."""
        self._main.set(tensor_index, value)

    def invoke(self) -> None:
        self._main.invoke()

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> NDArray[Any]:
        """A copy of an input or output."""
        if subgraph_index != 0:
            not_covered("get_tensor in another subgraph")
        return self._main.array(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """A function that gives a view of an input or output. Keep the function, not the view."""
        return lambda: self._main.array(tensor_index).view()

    def reset_all_variables(self) -> None:
        self._main.reset_state()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {"inputs": sorted(signature.inputs), "outputs": sorted(signature.outputs)}
            for key, signature in sorted(self._file.signatures.items())
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The key may be left out if the model has just one."""
        signatures = self._file.signatures
        if signature_key is None and len(signatures) == 1:
            (signature_key,) = signatures
        if signature_key is None or signature_key not in signatures:
            raise ValueError(
                f"the model's signatures are {list(signatures)}, not {signature_key!r}"
            )
        signature = signatures[signature_key]
        if signature.subgraph not in self._subgraphs:
            self._subgraphs[signature.subgraph] = Subgraph(self._loader, signature_key)
        return SignatureRunner(self._subgraphs[signature.subgraph], signature)


def _contents(path: str | os.PathLike[str] | None, contents: bytes | None) -> bytes:
    if contents and not path:
        return bytes(contents)
    if not path or contents:
        raise ValueError("give either model_path or model_content")
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise ValueError(f"could not open '{path}': {error.strerror}") from error


def load_delegate(library: str, options: Mapping[str, object] | None = None) -> NoReturn:
    """Raises ValueError, at which programs go on without their accelerator."""
    raise ValueError(f"delegates, such as {library}, are not covered by Ulna's stand-in")


_PACKAGES = [
    package(name, interpreter=sys.modules[__name__])
    for name in ("ai_edge_litert", "tflite_runtime")
]


def install() -> None:
    """Makes this module `ai_edge_litert.interpreter` and `tflite_runtime.interpreter`, in this
    process. Call it before they are imported."""
    register(
        {parent.__name__: parent for parent in _PACKAGES}
        | {f"{parent.__name__}.interpreter": parent.interpreter for parent in _PACKAGES}
    )


def __getattr__(name: str) -> NoReturn:
    not_covered(f"interpreter.{name}")

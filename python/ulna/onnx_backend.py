"""ONNX's backend interface (`onnx.backend.base`), for its test runner and tools that use it.

    outputs = ulna.onnx_backend.prepare(model).run([x])

This module needs the `onnx` package. The rest of Ulna does not.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.backend import base

from ulna._error import Error
from ulna._session import Session

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]


class BackendRep(base.BackendRep):
    """A prepared model."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[NDArray[Any], ...]:
        """Takes arrays by name, a list of them in the model's order, or a single one.

        The result is in the model's order, and can be indexed by name too.
        """
        if kwargs:
            raise Error(
                f"run takes no options, but was given {', '.join(kwargs)}", "invalid_option"
            )
        if isinstance(inputs, list | tuple):
            inputs = _by_name([info.name for info in self._session.inputs], inputs)
        results = self._session.run(inputs)
        names = [info.name for info in self._session.outputs]
        return base.namedtupledict("Outputs", names)(*(results[name] for name in names))


class Backend(base.Backend):
    """Runs ONNX models on the device "CPU". Keyword arguments are those of `ulna.Session`."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether `prepare` accepts the model."""
        try:
            cls.prepare(model, device, **kwargs)
        except Error:
            return False
        return True

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise Error(f"the device '{device}' is not supported; 'CPU' is", "invalid_option")
        # ONNX's test runner passes a test's tolerances on to the backend.
        options = {name: value for name, value in kwargs.items() if name not in ("rtol", "atol")}
        return BackendRep(Session(model.SerializeToString(), **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[NDArray[Any], ...]:
        """Runs one node, in the opset `opset_version` or the newest. It needs no `outputs_info`."""
        if not isinstance(inputs, Mapping):
            inputs = _by_name([name for name in node.input if name], inputs)
        arrays = {name: np.asarray(value) for name, value in inputs.items()}
        model = _model_of(node, arrays, kwargs.pop("opset_version", onnx.defs.onnx_opset_version()))
        return cls.prepare(model, device, **kwargs).run(arrays)


def _by_name(names: Sequence[str], arrays: Sequence[Any]) -> dict[str, Any]:
    if len(arrays) != len(names):
        raise Error(f"{len(arrays)} arrays were given for the inputs {names}", "invalid_input")
    return dict(zip(names, arrays, strict=True))


def _model_of(
    node: onnx.NodeProto, arrays: Mapping[str, NDArray[Any]], opset: int
) -> onnx.ModelProto:
    helper = onnx.helper
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in arrays.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    versions = {node.domain: 1, "": opset}
    return helper.make_model(
        helper.make_graph([node], node.op_type, inputs, outputs),
        opset_imports=[helper.make_opsetid(*entry) for entry in versions.items()],
    )


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device

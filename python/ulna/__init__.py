"""Ulna runs TFLite and ONNX models.

session = ulna.Session("net.tflite")
outputs = session.run({"image": pixels})
"""

from ulna import _native
from ulna._builder import GraphBuilder
from ulna._error import Error
from ulna._hosts import litert_delegate_path, onnxruntime_provider_path
from ulna._model import CustomOperator, Model
from ulna._profile import Profile
from ulna._records import (
    BackendInfo,
    LayerOutput,
    Limits,
    MemoryUsage,
    Metadata,
    Placement,
    ProfileEvent,
    Quantization,
    TensorCopy,
    TensorInfo,
    TensorType,
)
from ulna._runtime import devices
from ulna._session import Session

__version__: str = _native.version()

__all__ = [
    "BackendInfo",
    "CustomOperator",
    "Error",
    "GraphBuilder",
    "LayerOutput",
    "Limits",
    "MemoryUsage",
    "Metadata",
    "Model",
    "Placement",
    "Profile",
    "ProfileEvent",
    "Quantization",
    "Session",
    "TensorCopy",
    "TensorInfo",
    "TensorType",
    "devices",
    "litert_delegate_path",
    "onnxruntime_provider_path",
]

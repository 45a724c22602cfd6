"""Ulna runs TFLite and ONNX models.

session = ulna.Session("net.tflite")
outputs = session.run({"image": pixels})
"""

from ulna import _native
from ulna._error import Error
from ulna._records import BackendInfo, MemoryUsage, Placement, Quantization, TensorInfo
from ulna._session import Session, devices

__version__: str = _native.version()

__all__ = [
    "BackendInfo",
    "Error",
    "MemoryUsage",
    "Placement",
    "Quantization",
    "Session",
    "TensorInfo",
    "devices",
]

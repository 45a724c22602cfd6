"""Stand-ins for the Python packages of ONNX Runtime and LiteRT, which need neither installed.

from ulna.compat import onnxruntime, litert
"""

from ulna.compat import litert, onnxruntime
from ulna.compat._stand_in import NotCovered

__all__ = ["NotCovered", "install", "litert", "onnxruntime"]


def install() -> None:
    """Lets other packages import both stand-ins under the usual names."""
    onnxruntime.install()
    litert.install()

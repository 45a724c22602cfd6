"""Where the libraries are that run Ulna inside LiteRT and ONNX Runtime."""

from pathlib import Path

from ulna._error import Error


def litert_delegate_path() -> str:
    """The library to give to LiteRT's `load_delegate`."""
    return _library("libulna_litert.so", "ULNA_BUILD_LITERT")


def onnxruntime_provider_path() -> str:
    """The library that adds "UlnaExecutionProvider" to ONNX Runtime 1.23.1 or later.

    Give it to `onnxruntime.register_execution_provider_library`.
    """
    return _library("libulna_onnxruntime.so", "ULNA_BUILD_ONNXRUNTIME")


def _library(name: str, build_option: str) -> str:
    path = Path(__file__).absolute().with_name(name)
    if not path.exists():
        raise Error(f"{path} is missing: Ulna was built with {build_option} off", "file")
    return str(path)

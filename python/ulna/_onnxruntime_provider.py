from pathlib import Path

from ulna._error import Error


def onnxruntime_provider_path() -> str:
    """The library that adds "UlnaExecutionProvider" to ONNX Runtime 1.23.1 or later.

    Give it to `onnxruntime.register_execution_provider_library`.
    """
    path = Path(__file__).absolute().with_name("libulna_onnxruntime.so")
    if not path.exists():
        raise Error(f"{path} is missing: Ulna was built with ULNA_BUILD_ONNXRUNTIME off", "file")
    return str(path)

"""ONNX Runtime's exceptions, which it keeps in `capi.onnxruntime_pybind11_state`."""

from collections.abc import Mapping

from ulna._error import Error, ErrorKind


class Fail(Exception): ...


class InvalidArgument(Exception): ...


class NoSuchFile(Exception): ...


class InvalidProtobuf(Exception): ...


class NotImplemented(Exception): ...


class EPFail(Exception): ...


# These are never raised, but programs name them in `except`.
class InvalidGraph(Exception): ...


class RuntimeException(Exception): ...


EXCEPTION_FOR: Mapping[ErrorKind, type[Exception]] = {
    "file": NoSuchFile,
    "invalid_model": InvalidProtobuf,
    "unsupported": NotImplemented,
    "invalid_input": InvalidArgument,
    "invalid_option": InvalidArgument,
    "device": EPFail,
}


def translated(error: Error) -> Exception:
    return EXCEPTION_FOR.get(error.kind, Fail)(str(error))

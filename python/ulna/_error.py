import functools
from collections.abc import Callable
from typing import Literal, ParamSpec, Self, TypeVar

from ulna import _native

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

ErrorKind = Literal[
    "file",
    "invalid_model",
    "unsupported",
    "invalid_input",
    "invalid_option",
    "device",
    "limit",
    "internal",
    "cancelled",
]


class Error(Exception):
    """What Ulna raises for a bad model, input, option or device. The message names the cause.

    Attributes:
        kind: One of "file", "invalid_model", "unsupported", "invalid_input", "invalid_option",
            "device", "limit", "internal" and "cancelled".
    """

    __module__ = "ulna"

    def __init__(self, message: str, kind: ErrorKind) -> None:
        super().__init__(message)
        self.kind = kind

    def __reduce__(self) -> tuple[type[Self], tuple[str, ErrorKind]]:
        return type(self), (str(self), self.kind)


def out_of_memory() -> Error:
    return Error("out of memory", "limit")


def guard_memory(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Makes running out of memory an Error, on any thread, whether Python or the library does."""

    @functools.wraps(function)
    def guarded(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        try:
            _native.prepare_thread()
            return function(*arguments, **options)
        except MemoryError as error:
            raise out_of_memory() from error

    return guarded

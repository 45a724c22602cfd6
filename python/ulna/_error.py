from typing import Literal, Self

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

"""Turns Python arguments into what the extension module takes, or refuses them with an Error."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

import numpy as np

from ulna._error import Error


def refuse(name: str, value: object, accepted: str) -> NoReturn:
    raise Error(f"{name} must be {accepted}, not {value!r:.80}", "invalid_option")


def count(name: str, value: object, bits: int) -> int:
    """A whole number that is not negative and fits a signed integer of that many bits."""
    highest = 2 ** (bits - 1) - 1
    if not isinstance(value, int | np.integer) or not 0 <= int(value) <= highest:
        refuse(name, value, f"an integer from 0 to {highest}")
    return int(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        refuse(name, value, "True or False")
    return bool(value)


def choice(name: str, value: object, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        refuse(name, value, " or ".join(map(repr, choices)))
    return value


def text(name: str, value: object) -> bytes:
    if not isinstance(value, str):
        refuse(name, value, "a str")
    return value.encode(errors="backslashreplace")


def texts(name: str, value: object) -> list[bytes]:
    """A sequence of strings, or one alone."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, Sequence) or not all(isinstance(item, str) for item in items):
        refuse(name, value, "a list of names")
    return [text(name, item) for item in items]


def text_pairs(name: str, value: object) -> dict[bytes, bytes]:
    if not isinstance(value, Mapping | None):
        refuse(name, value, "a dict of names")
    return {text(name, key): text(name, item) for key, item in (value or {}).items()}


def device(name: str, value: object) -> bytes:
    """An index or a part of a name, as text."""
    if isinstance(value, int | np.integer):
        return str(count(name, value, bits=32)).encode()
    if not isinstance(value, str | None):
        refuse(name, value, "an index or a part of a name")
    return text(name, value or "")


def path(name: str, value: object, accepted: str = "a path") -> bytes:
    if not isinstance(value, str | os.PathLike) or b"\0" in os.fsencode(value):
        refuse(name, value, accepted)
    return os.fsencode(value)


def paths(name: str, value: object) -> tuple[bytes, ...]:
    """A sequence of paths, or one alone. They are made absolute."""
    items = [value] if isinstance(value, str | os.PathLike) else value
    if not isinstance(items, Sequence) or "" in items:
        refuse(name, value, "a list of paths")
    return tuple(os.fsencode(Path(os.fsdecode(path(name, item))).absolute()) for item in items)


def function(name: str, value: object) -> object:
    if value is not None and not callable(value):
        refuse(name, value, "a function")
    return value

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ulna import _native, _options
from ulna._error import Error
from ulna._records import Limits, TensorType
from ulna._runtime import StrPath

DEFAULT_LIMITS = Limits()
OPEN = -1


@runtime_checkable
class CustomOperator(Protocol):
    """An operator that the application computes, from nothing but its arguments.

    An absent input has the shape (0,). Strings among the attributes are bytes, and a TFLite
    operator has just one attribute, "custom_options".
    """

    def infer(self, inputs: list[TensorType], attributes: dict[str, Any]) -> Sequence[TensorType]:
        """The type of each result. It is called for each new set of shapes."""

    def run(self, inputs: list[NDArray[Any]], attributes: dict[str, Any]) -> Sequence[NDArray[Any]]:
        """The results."""


class Model:
    """What `GraphBuilder.build` gives, and `Session` takes."""

    __module__ = "ulna"

    def __init__(self, native: _native.Model, options: dict[str, object]) -> None:
        self._native = native
        self._options = options

    def save(self, path: StrPath) -> None:
        """Writes it as a .ulna file."""
        self._native.save(_options.path("path", path))


def model_options(
    signature: object = None,
    external_data_dir: object = None,
    limits: object = None,
    custom_operators: object = None,
    use_prepared: object = True,
    trust_programs: object = False,
    map_file: object = False,
    input_shapes: object = None,
) -> dict[str, object]:
    folder = "" if external_data_dir is None else external_data_dir
    return {
        "signature": _options.text("signature", "" if signature is None else signature),
        "external_data_dir": _options.path("external_data_dir", folder),
        "limits": DEFAULT_LIMITS if limits is None else _checked_limits(limits),
        "custom_operators": {} if custom_operators is None else _by_name(custom_operators),
        "use_prepared": _options.flag("use_prepared", use_prepared),
        "trust_programs": _options.flag("trust_programs", trust_programs),
        "map_file": _options.flag("map_file", map_file),
        "input_shapes": {} if input_shapes is None else _shapes_by_name(input_shapes),
    }


def read_model(model: object, options: dict[str, object]) -> _native.Model:
    if isinstance(model, Model):
        if given := [name for name, value in model_options().items() if options[name] != value]:
            raise Error(
                f"a built model has its GraphBuilder's options, so it takes no {', '.join(given)}",
                "invalid_option",
            )
        return model._native
    if isinstance(model, bytes | bytearray | memoryview):
        return _native.Model.read(bytes(model), False, options)
    return _native.Model.read(_options.path("the model", model, "a path or bytes"), True, options)


def _checked_limits(limits: object) -> Limits:
    if not isinstance(limits, Limits):
        _options.refuse("limits", limits, "an ulna.Limits")
    for name, value in dataclasses.asdict(limits).items():
        _options.count(name, value, bits=32 if name == "nesting" else 64)
    return limits


def _shapes_by_name(shapes: object) -> dict[bytes, list[int]]:
    if not isinstance(shapes, Mapping) or not all(
        isinstance(shape, Sequence | np.ndarray) for shape in shapes.values()
    ):
        _options.refuse("input_shapes", shapes, "a dict with a tuple of sizes for each name")
    return {
        _options.text("an input's name", name): [
            OPEN if size is None or size == OPEN else _options.count("a size", size, bits=64)
            for size in shape
        ]
        for name, shape in shapes.items()
    }


def _by_name(operators: object) -> dict[bytes, CustomOperator]:
    if not isinstance(operators, Mapping) or not all(
        isinstance(operator, CustomOperator) for operator in operators.values()
    ):
        _options.refuse("custom_operators", operators, "a dict of objects with infer and run")
    return {_options.text("an operator's name", name): operators[name] for name in operators}

"""What LiteRT's interface shows of a .tflite file, and Ulna's has no need of: tensors' indices,
their default shapes, and which tensors a signature names.

The numbers of fields are their places in src/formats/tflite/schema.fbs.
"""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulna import Quantization

# By TensorType: those that both NumPy and Ulna have.
DTYPES: dict[int, type[np.generic]] = {
    0: np.float32,
    1: np.float16,
    2: np.int32,
    3: np.uint8,
    4: np.int64,
    6: np.bool_,
    7: np.int16,
    9: np.int8,
    10: np.float64,
    12: np.uint64,
    15: np.uint32,
    16: np.uint16,
}
# The operator that names a resource variable.
VAR_HANDLE = 142

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Port:
    """An input or output of a subgraph. `shape_signature` has -1 for an open dimension."""

    index: int
    name: str
    dtype: type[np.generic]
    shape: Shape
    shape_signature: Shape
    quantization: Quantization


@dataclass(frozen=True)
class Signature:
    """Its ports are in the file's order, as Ulna has them."""

    subgraph: int
    inputs: dict[str, Port]
    outputs: dict[str, Port]


class TfliteFile:
    """Reads a few tables, and raises ValueError if it cannot. Ulna verifies the rest."""

    def __init__(self, contents: bytes) -> None:
        if contents[4:8] != b"TFL3":
            raise ValueError("this is not a TFLite model")
        self.contents = contents
        try:
            model = Table(contents, struct.unpack_from("<I", contents)[0])
            subgraphs = model.tables(2)
            tensors = [subgraph.tables(0) for subgraph in subgraphs]
            self.inputs = [_port(tensors[0], index) for index in subgraphs[0].vector(1, "i")]
            self.outputs = [_port(tensors[0], index) for index in subgraphs[0].vector(2, "i")]
            self.signatures = {
                table.text(2): _signature(table, tensors) for table in model.tables(7)
            }
            self.has_resources = VAR_HANDLE in [code.number(3, "i") for code in model.tables(1)]
        except (struct.error, IndexError) as error:
            raise ValueError(f"the TFLite model is damaged: {error}") from error


class Table:
    """A table of a FlatBuffer. A field that is absent is zero or empty."""

    def __init__(self, contents: bytes, start: int) -> None:
        self._contents = contents
        self._start = start

    def number(self, field: int, code: str) -> int:
        place = self._place(field)
        return self._read(code, place) if place else 0

    def vector(self, field: int, code: str) -> tuple[Any, ...]:
        first, count = self._elements(field)
        return struct.unpack_from(f"<{count}{code}", self._contents, first)

    def text(self, field: int) -> str:
        return bytes(self.vector(field, "B")).decode(errors="replace")

    def table(self, field: int) -> "Table | None":
        place = self._place(field)
        return Table(self._contents, place + self._read("I", place)) if place else None

    def tables(self, field: int) -> list["Table"]:
        first, _ = self._elements(field)
        offsets = enumerate(self.vector(field, "I"))
        return [Table(self._contents, first + 4 * i + offset) for i, offset in offsets]

    def _read(self, code: str, place: int) -> int:
        return int(struct.unpack_from(f"<{code}", self._contents, place)[0])

    def _place(self, field: int) -> int | None:
        # A vtable has its own size, the table's, and then an offset for each field.
        vtable = self._start - self._read("i", self._start)
        entry = 4 + 2 * field
        offset = self._read("H", vtable + entry) if entry < self._read("H", vtable) else 0
        return self._start + offset if offset else None

    def _elements(self, field: int) -> tuple[int, int]:
        """Where a vector's first element lies, and how many there are."""
        place = self._place(field)
        if place is None:
            return 0, 0
        length = place + self._read("I", place)
        return length + 4, self._read("I", length)


def _port(tensors: list[Table], index: int) -> Port:
    tensor = tensors[index]
    name, shape, dtype = tensor.text(3), tensor.vector(0, "i"), DTYPES.get(tensor.number(1, "b"))
    if dtype is None:
        raise ValueError(f"the tensor '{name}' has a type that the stand-in cannot pass in or out")
    quantization = Quantization((), ())
    if (table := tensor.table(4)) and (scales := table.vector(2, "f")):
        quantization = Quantization(scales, table.vector(3, "q"), table.number(6, "i"))
    return Port(index, name, dtype, shape, tensor.vector(7, "i") or shape, quantization)


def _signature(table: Table, tensors: list[list[Table]]) -> Signature:
    subgraph = table.number(4, "I")
    inputs, outputs = (
        {entry.text(0): _port(tensors[subgraph], entry.number(1, "I")) for entry in entries}
        for entries in (table.tables(0), table.tables(1))
    )
    return Signature(subgraph, inputs, outputs)

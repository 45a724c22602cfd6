"""LiteRT's steps (resize, allocate, set, invoke, get) for one subgraph, over an ulna.Session."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ulna import Error, Session
from ulna.compat._stand_in import not_covered
from ulna.compat._tflite_file import Port, Shape, TfliteFile

OPEN = -1


class Loader:
    """Makes a file's sessions. If it has signatures, they all share weights and variables."""

    def __init__(self, file: TfliteFile, threads: int) -> None:
        self.file = file
        self._threads = threads
        self._first: Session | None = None

    def load(self, signature: str, shapes: dict[str, Shape]) -> Session:
        if self._first is not None:
            return self._first.for_signature(signature, input_shapes=shapes)
        session = self.load_apart(signature, shapes, "cpu")
        self._first = session if self.file.signatures else None
        return session

    def load_apart(self, signature: str, shapes: dict[str, Shape], backend: str) -> Session:
        return Session(
            self.file.contents,
            backends=[backend],
            threads=self._threads,
            signature=signature,
            input_shapes=shapes,
        )


class Subgraph:
    """Tensors go by their indices, and only inputs and outputs have any."""

    def __init__(self, loader: Loader, signature_key: str = "") -> None:
        self._loader = loader
        self._file = file = loader.file
        self._signature_key = signature_key
        self._inputs, self._outputs = file.inputs, file.outputs
        self._input_names = _unique_names([port.name for port in file.inputs])
        if signature_key:
            signature = file.signatures[signature_key]
            self._input_names = list(signature.inputs)
            self._inputs = list(signature.inputs.values())
            self._outputs = list(signature.outputs.values())
        self._ports = {port.index: port for port in (*self._inputs, *self._outputs)}
        self._input_shapes = {port.index: port.shape for port in self._inputs}
        # The shapes that the session takes, with open dimensions, so that most resizes keep it.
        self._accepted = {port.index: port.shape_signature for port in self._inputs}
        self._session: Session | None = None
        # None until they are allocated. An output is absent until it is computed or asked for.
        self._arrays: dict[int, NDArray[Any]] | None = None

    def resize(self, index: int, shape: Shape, strict: bool) -> None:
        if index not in self._input_shapes:
            raise ValueError(f"the tensor {index} is not an input")
        if min(shape, default=0) < 0:
            raise RuntimeError(f"the shape {list(shape)} has a negative size")
        declared = self._ports[index].shape_signature
        if strict and not _fits(shape, declared):
            raise RuntimeError(f"a strict resize must fit {list(declared)}, unlike {list(shape)}")
        if shape != self._input_shapes[index]:
            self._input_shapes[index] = shape
            self._arrays = None
        if not _fits(shape, self._accepted[index]):
            self._accepted[index] = _widened(self._accepted[index], shape)
            self._session = None

    def allocate(self) -> None:
        if self._arrays is not None:
            return
        if self._session is None:
            try:
                self._session = self._loader.load(
                    self._signature_key, self._by_name(self._accepted)
                )
            except Error as error:
                raise RuntimeError(str(error)) from error
        if not self._file.has_resources:
            self._session.reset_state()  # A resize clears recurrent cells, but not resources.
        self._arrays = {
            index: np.zeros(shape, self._ports[index].dtype)
            for index, shape in self._input_shapes.items()
        }

    def set(self, index: int, value: ArrayLike) -> None:
        given, array = np.asarray(value), self.array(index)
        if given.dtype.name != array.dtype.name or given.shape != array.shape:
            raise ValueError(
                f"the tensor '{self._ports[index].name}' is {array.dtype}{list(array.shape)}, "
                f"but the value is {given.dtype}{list(given.shape)}"
            )
        array[...] = given

    def array(self, index: int) -> NDArray[Any]:
        """The tensor's own memory."""
        if self._arrays is None:
            raise ValueError("the tensors are not allocated; call allocate_tensors() first")
        if index not in self._arrays:
            if index not in self._ports:
                not_covered(f"the tensor {index}, which is neither an input nor an output,")
            for port, shape in zip(self._outputs, self._output_shapes(), strict=True):
                self._arrays.setdefault(port.index, np.zeros(shape, port.dtype))
        return self._arrays[index]

    def invoke(self) -> None:
        if self._arrays is None or self._session is None:
            raise RuntimeError("the tensors are not allocated; call allocate_tensors() first")
        arrays = [self._arrays[port.index] for port in self._inputs]
        try:
            results = self._session.run(dict(zip(self._input_names, arrays, strict=True)))
        except Error as error:
            raise RuntimeError(str(error)) from error
        for port, result in zip(self._outputs, results.values(), strict=True):
            self._arrays[port.index] = result

    def reset_state(self) -> None:
        if self._session is not None:
            self._session.reset_state()

    def details(self, port: Port) -> dict[str, Any]:
        if self._arrays is not None:
            shape = self.array(port.index).shape
        else:
            shape = self._input_shapes.get(port.index, port.shape)
        scales, zero_points = port.quantization.scales, port.quantization.zero_points
        return {
            "name": port.name,
            "index": port.index,
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(
                port.shape_signature if OPEN in port.shape_signature else shape, np.int32
            ),
            "dtype": port.dtype,
            "quantization": (*scales, *zero_points) if len(scales) == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": np.array(scales, np.float32),
                "zero_points": np.array(zero_points, np.int32),
                "quantized_dimension": port.quantization.axis,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }

    def _by_name(self, shapes: dict[int, Shape]) -> dict[str, Shape]:
        named = zip(self._input_names, self._inputs, strict=True)
        return {name: shapes[port.index] for name, port in named}

    def _output_shapes(self) -> list[Shape]:
        """Before a run. Where only that can tell a shape, it is the file's."""
        assert self._session is not None
        infos = self._session.outputs
        if self._input_shapes != self._accepted:
            # The inputs may yet be resized. Otherwise `invoke` gives the error.
            with suppress(Error):
                # This backend packs no weights, so it is the quickest to load.
                shapes = self._by_name(self._input_shapes)
                infos = self._loader.load_apart(self._signature_key, shapes, "reference").outputs
        return [
            port.shape if info.shape is None or None in info.shape else cast(Shape, info.shape)
            for port, info in zip(self._outputs, infos, strict=True)
        ]


def _fits(shape: Shape, accepted: Shape) -> bool:
    return _widened(accepted, shape) == accepted


def _widened(accepted: Shape, shape: Shape) -> Shape:
    """With dimensions opened until `shape` fits. One of another rank takes its place."""
    if len(shape) != len(accepted):
        return shape
    return tuple(old if old == new else OPEN for old, new in zip(accepted, shape, strict=True))


def _unique_names(given: Sequence[str]) -> list[str]:
    """As Ulna has them: the format lets names repeat, and a repeat gets its position."""
    names: list[str] = []
    for position, name in enumerate(given):
        while name in names:
            name += f"_{position}"
        names.append(name)
    return names

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Literal, Self

from numpy.typing import ArrayLike, NDArray

from ulna import _native, _options
from ulna._error import guard_memory, out_of_memory
from ulna._future import RunFuture
from ulna._model import CustomOperator, Model, model_options, read_model
from ulna._profile import Profile
from ulna._records import LayerOutput, Limits, MemoryUsage, Metadata, Placement, TensorInfo
from ulna._runtime import StrPath, runtime

# In the order of the C++ enumerations, since the extension module takes their numbers.
PRECISIONS = ("fp32", "fp16", "bf16")
PRIORITIES = ("low", "normal", "high")

# As in SessionOptions.
_PLAN_CACHE_BYTES = 32 << 20


class Session:
    """A .tflite, .onnx or .ulna model, made ready to run. Its methods are safe from many threads.

    A model with fixed shapes is planned at once, and one with open dimensions at its first run.
    A pickled session holds the whole model and the options, and comes back with fresh state.

    Args:
        path_or_bytes: The model's file, or its contents, or what a GraphBuilder built. The format
            is told from the contents.
        backends: Names from `ulna.devices()`, in order of preference.
        threads: 0 for as many as the process may use, less any cores that are too slow to help.
        precision: "fp16" allows half precision, and "bf16" products of bfloat16s, where the
            device offers it.
        fallback: Whether "cpu", then "reference", take the layers that `backends` leave.
        signature: The TFLite signature to run. Inputs and outputs then go by their names in it.
        external_data_dir: The folder with an ONNX model's external data, if not the model's own.
        limits: What the model may ask for. Lower them for a file that you do not trust.
        input_shapes: By input, in place of what the model declares. None leaves a size open.
        map_file: Whether to read weights from the file in place. That starts sooner, and processes
            share the memory, but the file must then not change while the session lives.
        use_prepared: Whether to use what a .ulna file has prepared. Otherwise it is made again.
        trust_programs: Whether that includes its GPU programs. Those are code: set this only for a
            file that you trust.
        custom_operators: By a TFLite operator's custom code, or an ONNX operator's "domain.Name".
        plugins: Shared libraries with a backend each, or folders of them.
        memory_budget: Shapes whose `arena_bytes` would be more are refused.
        feedback: Inputs by the outputs that become them in the next run. Such an output stays in
            the session and is not returned. Giving the input sets the state; leaving it out uses
            the last one, or at first zeros, if its shape is fixed.
        plan_cache_bytes: The most that is kept of plans for earlier shapes.
        shared_arena: Sessions with the same name here have one arena, and take turns at it.
        on_layer_output: Gets every layer's results. Runs are then slower.
        device: The device of "opencl": an index into its `device_choices`, or a part of a name.
            By default the first GPU, or else the first device.
        cache_dir: Where GPU programs and tuning results are kept; "" for nowhere. By default
            $ULNA_CACHE_DIR, or else $XDG_CACHE_HOME/ulna, or else ~/.cache/ulna.
        tune: Whether to time the ways of running each GPU layer that the cache has no result for.

    Raises:
        Error: The model, an option or a device is refused.
    """

    __module__ = "ulna"

    def __init__(
        self,
        path_or_bytes: StrPath | bytes | bytearray | memoryview | Model,
        *,
        backends: Sequence[str] = ("cpu",),
        threads: int = 0,
        precision: Literal["fp32", "fp16", "bf16"] = "fp32",
        fallback: bool = True,
        signature: str | None = None,
        external_data_dir: StrPath | None = None,
        limits: Limits | None = None,
        input_shapes: Mapping[str, Sequence[int | None]] | None = None,
        map_file: bool = False,
        use_prepared: bool = True,
        trust_programs: bool = False,
        custom_operators: Mapping[str, CustomOperator] | None = None,
        plugins: Sequence[StrPath] = (),
        memory_budget: int | None = None,
        feedback: Mapping[str, str] | None = None,
        plan_cache_bytes: int = _PLAN_CACHE_BYTES,
        shared_arena: str = "",
        on_layer_output: Callable[[LayerOutput], object] | None = None,
        device: int | str | None = None,
        cache_dir: StrPath | None = None,
        tune: bool = False,
    ) -> None:
        if memory_budget is not None:
            memory_budget = _options.count("memory_budget", memory_budget, bits=64)
        self._session_options: dict[str, object] = {
            "backends": _options.texts("backends", backends),
            "threads": _options.count("threads", threads, bits=32),
            "precision": PRECISIONS.index(_options.choice("precision", precision, PRECISIONS)),
            "fallback": _options.flag("fallback", fallback),
            "cache_dir": None if cache_dir is None else _options.path("cache_dir", cache_dir),
            "tune": _options.flag("tune", tune),
            "memory_budget": memory_budget,
            "plan_cache_bytes": _options.count("plan_cache_bytes", plan_cache_bytes, bits=64),
            "shared_arena": _options.text("shared_arena", shared_arena),
            "feedback": _options.text_pairs("feedback", feedback),
            "on_layer_output": _options.function("on_layer_output", on_layer_output),
        }
        self._model_options = model_options(
            signature,
            external_data_dir,
            limits,
            custom_operators,
            use_prepared,
            trust_programs,
            map_file,
            input_shapes,
        )
        # Absolute, so that a pickle finds them from another folder.
        plugins = [os.fsdecode(plugin) for plugin in _options.paths("plugins", plugins)]
        self._runtime_options = (device, plugins)
        self._load(path_or_bytes)

    @guard_memory
    def _load(self, model: object) -> None:
        shared = runtime(*self._runtime_options)
        native_model = read_model(model, self._model_options)
        if isinstance(model, Model):
            self._model_options = model._options
        self._native = shared.load(native_model, self._session_options)

    @property
    @guard_memory
    def inputs(self) -> list[TensorInfo]:
        """The model's inputs, in its order."""
        return self._native.inputs()

    @property
    @guard_memory
    def outputs(self) -> list[TensorInfo]:
        """The model's outputs, in its order, without those that are fed back."""
        return self._native.outputs()

    @property
    @guard_memory
    def metadata(self) -> Metadata:
        """What the model's file says about itself, such as its labels."""
        return self._native.model().metadata()

    def run(
        self,
        inputs: Mapping[str, ArrayLike] | ArrayLike,
        outputs: Mapping[str, NDArray[Any]] | NDArray[Any] | None = None,
        *,
        profile: Profile | None = None,
    ) -> dict[str, NDArray[Any]]:
        """Runs the model, with the GIL released. Ctrl-C ends it, while it plans too.

        Arrays may have any strides, alignment and byte order; a C-contiguous one in this
        machine's byte order is used in place, as is such a DLPack tensor, say PyTorch's. An
        element type is never converted.

        Args:
            inputs: An array for each input by name, or just the array if there is one input,
                apart from those that are fed back.
            outputs: Likewise, arrays to write all the results into. By default new ones are made.
            profile: Gets the time of each step, and the copies that were made.

        Returns:
            Each output by name, in the model's order.

        Raises:
            Error: An array has the wrong name, type or shape, or the model cannot run on it.
        """
        if profile is not None and not isinstance(profile, Profile):
            _options.refuse("profile", profile, "an ulna.Profile")
        # This is `guard_memory` spelt out, since one more call would show on a small model.
        try:
            _native.prepare_thread()
            return self._native.run(inputs, outputs, None if profile is None else profile._native)
        except MemoryError as error:
            raise out_of_memory() from error

    @guard_memory
    def run_async(
        self,
        inputs: Mapping[str, ArrayLike] | ArrayLike,
        *,
        priority: Literal["low", "normal", "high"] = "normal",
    ) -> Future[dict[str, NDArray[Any]]]:
        """Copies the inputs and queues a run. It waits only while 64 others are waiting.

        The future's `cancel` also ends a run that has begun. `asyncio.wrap_future` makes it
        awaitable. After three runs of one priority, a lower one gets a turn.
        """
        rank = PRIORITIES.index(_options.choice("priority", priority, PRIORITIES))
        return RunFuture(self._native, self._native.run_async(inputs, rank))

    @guard_memory
    def save(self, path: StrPath) -> None:
        """Writes a .ulna file: the model, and what has been prepared for this machine."""
        self._native.save(_options.path("path", path))

    @guard_memory
    def state(self) -> dict[str, NDArray[Any]]:
        """Copies of what `feedback` will give the next run, by input name."""
        return self._native.state()

    @guard_memory
    def reset_state(self) -> None:
        """Puts recurrent state back to how it was at load."""
        self._native.reset_state()

    @guard_memory
    def clone(self) -> Self:
        """A session that shares this one's weights and plans, with fresh state."""
        return self._with_native(self._native.clone())

    @guard_memory
    def for_signature(
        self, signature: str, *, input_shapes: Mapping[str, Sequence[int | None]] | None = None
    ) -> Self:
        """A session on another signature of a TFLite model, with this one's options, weights and
        variables. If there are variables, the sessions' runs take turns."""
        given = model_options(signature, input_shapes=input_shapes)
        own = {name: given[name] for name in ("signature", "input_shapes")}
        other = self._with_native(self._native.for_signature(given))
        other._model_options = self._model_options | own
        return other

    def _with_native(self, native: _native.Session) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _native=native)
        return other

    @guard_memory
    def acquire(self) -> None:
        """Takes the working memory now. Otherwise the first run does."""
        self._native.acquire()

    @guard_memory
    def release(self) -> None:
        """Gives the working memory back. The next run takes it again."""
        self._native.release()

    @guard_memory
    def placement(self) -> list[Placement]:
        """Where each layer runs, for the shapes last run or else the declared ones."""
        return self._native.placement()

    @guard_memory
    def memory(self) -> MemoryUsage:
        """The memory needed for the shapes last run, or else the declared ones."""
        return self._native.memory()

    @guard_memory
    def __getstate__(self) -> tuple[bytes, dict[str, Any]]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.ulna")
            self._native.model().save(bytes(path))
            contents = path.read_bytes()
        return contents, {name: value for name, value in vars(self).items() if name != "_native"}

    def __setstate__(self, state: tuple[bytes, dict[str, Any]]) -> None:
        contents, attributes = state
        vars(self).update(attributes)
        # Pickles get stored. One of release 0.1 has fewer options, and a flag for the precision.
        if "fp16" in self._session_options:
            precision = PRECISIONS.index("fp16" if self._session_options.pop("fp16") else "fp32")
            self._session_options.update(
                precision=precision, plan_cache_bytes=_PLAN_CACHE_BYTES, feedback={}
            )
            self._model_options = model_options() | self._model_options
        self._load(contents)

    def __repr__(self) -> str:
        return f"<ulna.Session ({_summary(self.inputs)}) -> ({_summary(self.outputs)})>"


def _summary(infos: Sequence[TensorInfo]) -> str:
    """Such as "image: uint8[batch, ?, ?, 3]"."""

    def dims(info: TensorInfo) -> str:
        if info.shape is None:
            return "..."
        return ", ".join(
            info.dimension_names.get(axis, "?") if dim is None else str(dim)
            for axis, dim in enumerate(info.shape)
        )

    return ", ".join(f"{info.name}: {info.dtype}[{dims(info)}]" for info in infos)

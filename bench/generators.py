"""Ulna and its peers, generating text behind one interface. Making one imports its engine."""

import json
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# The exports give logits for every token, so a prompt is read in pieces, as the chat example does.
PIECE = 128
PROVIDER = "UlnaExecutionProvider"

Tensors = dict[str, NDArray[Any]]


class FedByHand:
    """What `feedback` does, as the plain loop that any runtime allows."""

    def __init__(self, run: Callable[[Tensors], Tensors], feedback: Mapping[str, str]) -> None:
        self._run = run
        self._feedback = feedback
        self._state: Tensors = {}

    def run(self, inputs: Tensors) -> Tensors:
        results = self._run(self._state | inputs)
        self._state = {to: results.pop(output) for output, to in self._feedback.items()}
        return results


def onnx_runtime_session(path: Path, threads: int, feedback: Mapping[str, str]) -> FedByHand:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return FedByHand(lambda x: dict(zip(names, session.run(names, x), strict=True)), feedback)


class Generator(ABC):
    name: str

    def __init__(self, folder: Path) -> None:
        """`folder` is that of bench/language_models.sh."""
        self.folder = folder

    @abstractmethod
    def load(self, export: str, threads: int, context: int) -> None:
        """`context` is the most tokens that a text will have."""

    @abstractmethod
    def generate(self, prompt: Sequence[int]) -> Iterator[int]:
        """Starts a new text, and gives the likeliest token at each step."""


class SessionLoop(Generator):
    """A loop in Python over an ONNX file."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        decoder = json.loads((folder / "int4/genai_config.json").read_text())["model"]["decoder"]
        self.feedback = {
            f"present.{layer}.{part}": f"past_key_values.{layer}.{part}"
            for layer in range(decoder["num_hidden_layers"])
            for part in ("key", "value")
        }
        shape = (1, decoder["num_key_value_heads"], 0, decoder["head_size"])
        self.empty_caches = dict.fromkeys(self.feedback.values(), np.zeros(shape, np.float32))

    @abstractmethod
    def open(self, path: Path, threads: int) -> Any: ...

    def load(self, export: str, threads: int, context: int) -> None:
        self.session = self.open(self.folder / export / "model.onnx", threads)
        self.takes_positions = export == "concat"

    def logits(self, tokens: Sequence[int], past: int) -> NDArray[np.float32]:
        """A row for each of the tokens, which come after `past` others."""
        total = past + len(tokens)
        inputs = {
            "input_ids": np.array([tokens], np.int64),
            "attention_mask": np.ones((1, total), np.int64),
        }
        if self.takes_positions:
            inputs["position_ids"] = np.arange(past, total)[None]
        return self.session.run(inputs if past else inputs | self.empty_caches)["logits"][0]

    def generate(self, prompt: Sequence[int]) -> Iterator[int]:
        for past in range(0, len(prompt), PIECE):
            token = int(self.logits(prompt[past : past + PIECE], past)[-1].argmax())
        for past in range(len(prompt), sys.maxsize):
            yield token
            token = int(self.logits([token], past)[-1].argmax())


class Ulna(SessionLoop):
    name = "Ulna"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        import ulna

        self.ulna = ulna

    def open(self, path: Path, threads: int) -> Any:
        return self.ulna.Session(path, threads=threads, feedback=self.feedback)


class PlainUlna(Ulna):
    name = "Ulna without feedback"

    def open(self, path: Path, threads: int) -> Any:
        return FedByHand(self.ulna.Session(path, threads=threads).run, self.feedback)


class OnnxRuntime(SessionLoop):
    name = "ONNX Runtime"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        import onnxruntime  # noqa: F401

    def open(self, path: Path, threads: int) -> Any:
        return onnx_runtime_session(path, threads, self.feedback)


class GenAi(Generator):
    name = "onnxruntime-genai"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        import onnxruntime_genai

        self.genai = onnxruntime_genai

    def configure(self, export: str, threads: int) -> Any:
        config = self.genai.Config(str(self.folder / export))
        options = {"session_options": {"intra_op_num_threads": threads}}
        config.overlay(json.dumps({"model": {"decoder": options}}))
        return config

    def load(self, export: str, threads: int, context: int) -> None:
        self.model = self.genai.Model(self.configure(export, threads))
        self.options = self.genai.GeneratorParams(self.model)
        # The least length keeps it from stopping at the end of a turn.
        self.options.set_search_options(min_length=context, max_length=context)

    def generate(self, prompt: Sequence[int]) -> Iterator[int]:
        generator = self.genai.Generator(self.model, self.options)
        generator.append_tokens(prompt)
        while True:
            generator.generate_next_token()
            yield int(generator.get_next_tokens()[0])


class GenAiOnUlna(GenAi):
    name = "On Ulna's provider"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        import ulna

        self.genai.register_execution_provider_library(PROVIDER, ulna.onnxruntime_provider_path())

    def configure(self, export: str, threads: int) -> Any:
        config = super().configure(export, threads)
        config.append_provider(PROVIDER)
        config.set_provider_option(PROVIDER, "threads", str(threads))
        return config


class LlamaCpp(Generator):
    name = "llama.cpp"
    # That is llama.cpp's own default, though not its Python package's.
    has_flash_attention = True

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        sys.path.append(str(folder / "llama"))
        import llama_cpp

        self.llama = llama_cpp

    def load(self, export: str, threads: int, context: int) -> None:
        self.model = self.llama.Llama(
            str(self.folder / f"gguf/{export}.gguf"),
            n_ctx=context,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=self.has_flash_attention,
            verbose=False,
        )

    def generate(self, prompt: Sequence[int]) -> Iterator[int]:
        self.model.reset()
        self.model.eval(prompt)
        while True:
            logits = self.llama.llama_get_logits_ith(self.model.ctx, -1)
            token = int(np.ctypeslib.as_array(logits, [self.model.n_vocab()]).argmax())
            yield token
            self.model.eval([token])


class LlamaCppWithoutFlash(LlamaCpp):
    """It reads a prompt more slowly, but can decode faster after a long one."""

    name = "llama.cpp, no flash"
    has_flash_attention = False


GENERATORS = {
    each.name: each
    for each in (Ulna, PlainUlna, OnnxRuntime, GenAi, GenAiOnUlna, LlamaCpp, LlamaCppWithoutFlash)
}

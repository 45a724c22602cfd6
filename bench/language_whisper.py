"""Whisper from sound to tokens, by the example's own code, on Ulna and on ONNX Runtime."""

import itertools
import json
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from generators import OnnxRuntime, Ulna, onnx_runtime_session
from timing import Effort, interleave

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples/language"))
import transcribe

# About what 30 s of speech comes to. The time does not depend on the sound, so that is noise.
TOKENS = 100


class OnOnnxRuntime(transcribe.Whisper):
    def __init__(self, folder: Path, threads: int) -> None:
        self.config = json.loads((folder / "config.json").read_text())
        feedback = transcribe.decoder_feedback(self.config["decoder_layers"])
        self.encoder = onnx_runtime_session(folder / "encoder_model.onnx", threads, {})
        self.first_step = onnx_runtime_session(folder / "decoder_model.onnx", threads, {})
        self.next_step = onnx_runtime_session(
            folder / "decoder_with_past_model.onnx", threads, feedback
        )


@dataclass(frozen=True)
class Transcription:
    ms: dict[str, float]
    has_same_tokens: bool


def measure(folder: Path, threads: int, effort: Effort) -> Transcription:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    prompt = tokenizer.encode(transcribe.PROMPT, add_special_tokens=False).ids
    sound = np.random.default_rng(0).uniform(-0.1, 0.1, transcribe.CLIP).astype(np.float32)

    def tokens(whisper: transcribe.Whisper) -> list[int]:
        return list(itertools.islice(whisper.tokens(sound, prompt), TOKENS))

    calls = {
        Ulna.name: partial(tokens, transcribe.Whisper(folder, threads)),
        OnnxRuntime.name: partial(tokens, OnOnnxRuntime(folder, threads)),
    }
    ours, theirs = (call() for call in calls.values())
    return Transcription(interleave(calls, effort), ours == theirs)

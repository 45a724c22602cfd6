"""Transcribes English with Whisper: python transcribe.py FOLDER speech.wav. Needs tokenizers.

FOLDER is what Optimum exports; see docs/language-models.md.
"""

import itertools
import json
import sys
import wave
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

import ulna

# Whisper hears 30 s at a time, as the spectra of 25 ms in every 10 ms.
RATE = 16_000
CLIP, FRAME, HOP = 30 * RATE, 400, 160
PROMPT = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|>"
# Half of the decoder's positions, which is ample for 30 s of speech.
MOST_TOKENS = 224


def read_wav(path: str) -> NDArray[np.float32]:
    with wave.open(path) as file:
        if (file.getframerate(), file.getsampwidth()) != (RATE, 2):
            sys.exit(f"{path} must have 16-bit samples at {RATE} Hz")
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        return samples.reshape(-1, file.getnchannels()).mean(axis=1, dtype=np.float32) / 32768


def mel_filters(bands: int) -> NDArray[np.float32]:
    """Triangles of unit area on Slaney's scale, which is linear up to 15 mels at 1 kHz."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / log_step, bands + 2)
    edges = 1000 * np.where(mels < 15, mels / 15, np.exp((mels - 15) * log_step))
    hertz = np.fft.rfftfreq(FRAME, 1 / RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(hertz, x, [0, 2 / (x[2] - x[0]), 0]) for x in corners], np.float32)


def log_mel(clip: NDArray[np.float32], bands: int) -> NDArray[np.float32]:
    padded = np.pad(np.pad(clip, (0, CLIP - len(clip))), FRAME // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, FRAME)[:CLIP:HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(FRAME + 1)[:-1].astype(np.float32))) ** 2
    levels = np.log10(np.maximum(mel_filters(bands) @ power.T, 1e-10))
    return (np.maximum(levels, levels.max() - 8)[None] + 4) / 4


def decoder_feedback(layers: int) -> dict[str, str]:
    return {
        f"present.{layer}.decoder.{part}": f"past_key_values.{layer}.decoder.{part}"
        for layer in range(layers)
        for part in ("key", "value")
    }


class Whisper:
    def __init__(self, folder: Path, threads: int = 0) -> None:
        self.config = json.loads((folder / "config.json").read_text())
        feedback = decoder_feedback(self.config["decoder_layers"])
        self.encoder = ulna.Session(folder / "encoder_model.onnx", threads=threads)
        self.first_step = ulna.Session(folder / "decoder_model.onnx", threads=threads)
        self.next_step = ulna.Session(
            folder / "decoder_with_past_model.onnx", threads=threads, feedback=feedback
        )

    def tokens(self, clip: NDArray[np.float32], prompt: list[int]) -> Iterator[int]:
        """The likeliest token at each step, without end."""
        features = log_mel(clip, self.config["num_mel_bins"])
        heard = self.encoder.run({"input_features": features})["last_hidden_state"]
        results = self.first_step.run(
            {"input_ids": np.array([prompt], np.int64), "encoder_hidden_states": heard}
        )
        logits = results.pop("logits")
        caches = {name.replace("present", "past_key_values"): x for name, x in results.items()}
        while True:
            token = int(logits[0, -1].argmax())
            yield token
            inputs = {"input_ids": np.array([[token]], np.int64)}
            logits = self.next_step.run(inputs | caches)["logits"]
            # The decoder's own caches now grow inside the session. The encoder's stay as they are.
            caches = {name: x for name, x in caches.items() if ".encoder." in name}


if __name__ == "__main__":
    folder, sound = Path(sys.argv[1]), read_wav(sys.argv[2])
    whisper = Whisper(folder)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    prompt = tokenizer.encode(PROMPT, add_special_tokens=False).ids
    for start in range(0, len(sound), CLIP):
        tokens = itertools.islice(whisper.tokens(sound[start : start + CLIP], prompt), MOST_TOKENS)
        words = itertools.takewhile(lambda token: token != whisper.config["eos_token_id"], tokens)
        print(tokenizer.decode(list(words)).strip())

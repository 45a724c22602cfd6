"""A chat with SmolLM2 that streams its words: python chat.py FOLDER. Needs tokenizers.

FOLDER is what onnxruntime-genai's model builder writes; see docs/language-models.md.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import ulna

LONGEST_ANSWER = 256
# The model gives logits for every token, so a long text is read in pieces to save memory.
PIECE = 128


class Chat:
    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "genai_config.json").read_text())["model"]
        decoder = self.config["decoder"]
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        feedback = {
            f"present.{layer}.{part}": f"past_key_values.{layer}.{part}"
            for layer in range(decoder["num_hidden_layers"])
            for part in ("key", "value")
        }
        self.session = ulna.Session(folder / "model.onnx", feedback=feedback)
        # The caches are given once, empty. From then on they grow inside the session.
        empty = np.zeros((1, decoder["num_key_value_heads"], 0, decoder["head_size"]), np.float32)
        self.caches = dict.fromkeys(feedback.values(), empty)
        self.length = 0

    def read(self, tokens: list[int]) -> int:
        """Adds tokens to the conversation, and gives the likeliest next one."""
        if self.length + len(tokens) > self.config["context_length"]:
            sys.exit("\nThe conversation has outgrown the model's context.")
        for start in range(0, len(tokens), PIECE):
            piece = np.array([tokens[start : start + PIECE]], np.int64)
            self.length += piece.size
            inputs = {"input_ids": piece, "attention_mask": np.ones((1, self.length), np.int64)}
            logits = self.session.run(inputs | self.caches)["logits"]
            self.caches = {}
        return int(logits[0, -1].argmax())

    def answer(self, question: str) -> Iterator[str]:
        # This ends the turn before, which at first is the system's.
        before = "" if self.length else "<|im_start|>system\nYou are a helpful assistant."
        turn = (
            f"{before}<|im_end|>\n<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
        )
        token = self.read(self.tokenizer.encode(turn).ids)
        # A character may take several tokens.
        stream = DecodeStream(skip_special_tokens=True)
        for _ in range(LONGEST_ANSWER):
            if token == self.config["eos_token_id"]:
                return
            yield stream.step(self.tokenizer, token) or ""
            token = self.read([token])


if __name__ == "__main__":
    chat = Chat(Path(sys.argv[1]))
    print("Ask a question on each line. Ctrl-D ends the chat.", file=sys.stderr)
    for line in sys.stdin:
        for text in chat.answer(line.strip()):
            print(text, end="", flush=True)
        print()

"""Races Ulna on SmolLM2-135M and Whisper-tiny, and prints the results as Markdown.

Run it through bench/language.sh, which builds and makes what it needs. It exits with status 1 if
Ulna's outputs are wrong.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

# NumPy's own threads would spin beside the engines'.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from tokenizers import Tokenizer

import generation
import language_quality
import language_whisper
import timing
import ulna
from generation import Cost
from generators import (
    GenAi,
    GenAiOnUlna,
    LlamaCpp,
    LlamaCppWithoutFlash,
    OnnxRuntime,
    PlainUlna,
    Ulna,
)
from report import figure, ratio, table

SHORT, LONG = 128, 1536
PEERS = (LlamaCpp.name, LlamaCppWithoutFlash.name, GenAi.name)


def show(*paragraphs: str) -> None:
    print(*paragraphs, sep="\n\n", end="\n\n", flush=True)


def row(title: str, values: Mapping[str, float], best: Callable[..., float] = max) -> list[str]:
    """Ulna's figure comes first. The last cell is that over the best of the others."""
    ours, *theirs = values.values()
    return [title, *map(figure, values.values()), ratio(ours / best(theirs))]


def decoding_row(title: str, costs: Mapping[str, Cost]) -> list[str]:
    return row(f"{title}, tokens a second", {name: 1 / x.step_seconds for name, x in costs.items()})


class Suite:
    """Each part prints a section."""

    def __init__(self, folder: Path, threads: int, is_quick: bool) -> None:
        self.folder = folder
        self.threads = threads
        self.is_quick = is_quick
        self.steps = 16 if is_quick else 64
        self.rounds = 1 if is_quick else 3
        self.is_wrong = False
        tokenizer = Tokenizer.from_file(str(folder / "int4/tokenizer.json"))
        self.text = tokenizer.encode(Path(__file__).with_name("language_text.txt").read_text()).ids

    def race(self, names: tuple[str, ...], export: str, length: int) -> dict[str, Cost]:
        job = generation.Job(str(self.folder), export, self.threads, self.text[:length], self.steps)
        return generation.race(names, job, self.rounds)

    def bytes_for_a_token(self, export: str, length: int) -> float:
        """The weights, and the float32 keys and values of the mean step."""
        config = json.loads((self.folder / export / "genai_config.json").read_text())
        decoder = config["model"]["decoder"]
        width = decoder["num_hidden_layers"] * decoder["num_key_value_heads"] * decoder["head_size"]
        cache = 2 * 4 * width * (length + self.steps / 2)
        return (self.folder / export / "model.onnx.data").stat().st_size + cache

    def int4(self) -> None:
        rows, rates = [], {}
        for length in (SHORT, LONG):
            costs = self.race((Ulna.name, *PEERS), "int4", length)
            reading = {name: length / x.prompt_seconds for name, x in costs.items()}
            peaks = {name: x.peak_mb for name, x in costs.items()}
            rows.append(decoding_row(f"Decoding after {length}", costs))
            rows.append(row(f"Reading {length}, tokens a second", reading))
            rows.append(row(f"Growth in memory at {length}, MB", peaks, min))
            if length == SHORT:
                starts = {name: x.first_token_seconds for name, x in costs.items()}
            rates[length] = self.bytes_for_a_token("int4", length) / costs[Ulna.name].step_seconds
        rows.append(row("File to first token, s", starts, min))
        limit = generation.bandwidth(self.threads)
        shares = " and ".join(f"{rate / limit:.0%} after {n} tokens" for n, rate in rates.items())
        show(
            "## SmolLM2-135M in 4 bits",
            table(["", Ulna.name, *PEERS, "Over the best peer"], rows),
            f"Memory gives {figure(limit / 1e9)} GB/s, of which Ulna's decoding uses {shares}.",
        )

    def fp32(self) -> None:
        costs = self.race((Ulna.name, *PEERS), "fp32", SHORT)
        rows = [decoding_row(f"Decoding after {SHORT}", costs)]
        show("## In float32", table(["", Ulna.name, *PEERS, "Over the best peer"], rows))

    def plain(self) -> None:
        rows = []
        for export in ("int4", "concat"):
            costs = self.race((PlainUlna.name, OnnxRuntime.name, Ulna.name), export, SHORT)
            fed = costs.pop(Ulna.name)
            rows.append([*decoding_row(export, costs), figure(1 / fed.step_seconds)])
        header = [f"After {SHORT}", PlainUlna.name, OnnxRuntime.name, "Speed", "With feedback"]
        show("## A plain loop", table(header, rows))

    def provider(self) -> None:
        names = (GenAiOnUlna.name, GenAi.name)
        rows = [decoding_row(x, self.race(names, x, SHORT)) for x in ("int4", "fp32")]
        show("## onnxruntime-genai on Ulna", table([f"After {SHORT}", *names, "Speed"], rows))

    def whisper(self) -> None:
        effort = replace(timing.FULL, bursts=self.rounds)
        result = language_whisper.measure(self.folder / "whisper", self.threads, effort)
        ours, theirs = result.ms.values()
        title = f"30 s of sound and {language_whisper.TOKENS} tokens, ms"
        rows = [[title, figure(ours), figure(theirs), ratio(theirs / ours)]]
        show("## Whisper-tiny", table(["", *result.ms, "Speed"], rows))
        show(f"The same tokens: {self.verdict(result.has_same_tokens)}.")

    def perplexity(self) -> None:
        text = self.text[: 500 if self.is_quick else 2000]
        result = language_quality.perplexities(self.folder, self.threads, text)
        values = (result.onnx_runtime, result.ulna_in_pieces, result.ulna_singly)
        header = ["Tokens", OnnxRuntime.name, "Ulna in pieces", "Token by token", "Within 0.5%"]
        cells = [len(text), *(f"{x:.3f}" for x in values), self.verdict(result.is_good)]
        show("## Perplexity in 4 bits", table(header, [cells]))

    def agreement(self) -> None:
        rows = []
        for export in ("int4", "fp32", "concat"):
            x = language_quality.agreement(self.folder, export, self.threads, self.text, self.steps)
            errors = (f"{error:.1e}" for error in (x.against_plain, x.against_onnx_runtime))
            rows.append([export, *errors, self.verdict(x.is_good)])
        header = ["Relative error against", PlainUlna.name, OnnxRuntime.name, "Agree"]
        show("## Logits with feedback", table(header, rows))

    def verdict(self, is_good: bool) -> str:
        self.is_wrong |= not is_good
        return "yes" if is_good else "NO"


PARTS = ("int4", "fp32", "plain", "provider", "whisper", "perplexity", "agreement")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/language.sh", description=__doc__)
    parser.add_argument("--part", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument("--threads", type=int, default=2, help="default: 2")
    parser.add_argument("--quick", action="store_true", help="fewer and shorter measurements")
    arguments = parser.parse_args()

    suite = Suite(Path(os.environ["ULNA_LANGUAGE_MODELS"]), arguments.threads, arguments.quick)
    cpu = next(backend for backend in ulna.devices() if backend.name == "cpu")
    show(f"{cpu.device}, {arguments.threads} threads, Ulna on {cpu.instruction_set}.")
    for part in arguments.part:
        getattr(suite, part)()
    sys.exit(suite.is_wrong)


if __name__ == "__main__":
    main()

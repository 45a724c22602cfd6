"""Races Ulna against PyTorch at making tokens on an NVIDIA GPU, and checks Ulna's logits.

Ulna has the 4-bit weights of seeded_decoder.py, and PyTorch has the same widened to halves. Both
hand each token to the host before they start on the next. It needs PyTorch with CUDA, and onnx.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import seeded_decoder
from seeded_decoder import EPSILON, HEAD, HEADS, KEY_HEADS, WIDTH

TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2}


class Decoder:
    """With a static cache, joined projections and fused attention, as PyTorch is fastest."""

    def __init__(self, weights: seeded_decoder.Weights, dtype: torch.dtype, room: int) -> None:
        arrays = {name: matrix.widened() for name, matrix in weights.matrices.items()}
        self.w = {
            name: torch.from_numpy(array).to("cuda", dtype)
            for name, array in (arrays | weights.vectors).items()
        }
        for i in range(weights.layers):
            self.w[f"gate_up{i}"] = torch.cat([self.w.pop(f"gate{i}"), self.w.pop(f"up{i}")])
        self.places = torch.arange(room, device="cuda")
        cache = torch.zeros(1, KEY_HEADS, room, HEAD, dtype=dtype, device="cuda")
        self.caches = [(cache.clone(), cache.clone()) for _ in range(weights.layers)]

    def project(self, x: Tensor, gains: int, name: str) -> Tensor:
        normal = functional.rms_norm(x, [WIDTH], self.w[f"gains{gains}"], EPSILON)
        return functional.linear(normal, self.w[name])

    def logits(self, tokens: Tensor, positions: Tensor) -> Tensor:
        """Those of the last token."""
        x = self.w["embedding"][tokens]
        cos, sin = self.w["cos"][positions], self.w["sin"][positions]
        # The heads that share their keys count as more queries of one head.
        hidden = (self.places > positions[:, None]).repeat(HEADS // KEY_HEADS, 1)
        bias = torch.zeros_like(hidden, dtype=x.dtype).masked_fill(hidden, -torch.inf)
        for i, (keys, values) in enumerate(self.caches):
            heads = self.project(x, 2 * i, f"qkv{i}").unflatten(1, (-1, HEAD)).transpose(0, 1)
            front, back = heads[:-KEY_HEADS].chunk(2, -1)
            turned = torch.cat([front * cos - back * sin, back * cos + front * sin], -1)
            keys[0, :, positions] = turned[HEADS:]
            values[0, :, positions] = heads[-KEY_HEADS:]
            queries = turned[:HEADS].reshape(1, KEY_HEADS, -1, HEAD)
            attended = functional.scaled_dot_product_attention(queries, keys, values, bias)
            attended = attended.reshape(HEADS, -1, HEAD).transpose(0, 1).flatten(1)
            x = x + functional.linear(attended, self.w[f"out{i}"])
            gate, up = self.project(x, 2 * i + 1, f"gate_up{i}").chunk(2, -1)
            x = x + functional.linear(functional.silu(gate) * up, self.w[f"down{i}"])
        return self.project(x[-1:], 2 * len(self.caches), "embedding")[0]


def torch_token_ms(logits: Callable[[Tensor, Tensor], Tensor], prompt: int, tokens: int) -> float:
    """The graph also picks the token and counts the position, so the host only waits for it."""
    token = torch.ones(1, dtype=torch.int64, device="cuda")
    position = torch.zeros_like(token)

    def step() -> None:
        token.copy_(logits(token, position).argmax())
        position.add_(1)

    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    times = []
    for _ in range(6):
        position.fill_(prompt)
        start = time.perf_counter()
        for _ in range(tokens):
            graph.replay()
            token.item()
        times.append(1000 * (time.perf_counter() - start) / tokens)
    return statistics.median(times[1:])


def run_ulna(program: Path, model: Path, lengths: list[int], precision: str) -> dict[str, Any]:
    """From empty caches of programs, the driver's included."""
    with tempfile.TemporaryDirectory() as folder:
        caches = {"ULNA_CACHE_DIR": f"{folder}/ulna", "CUDA_CACHE_PATH": f"{folder}/driver"}
        flags = ["--logits", f"{folder}/logits", *(["--fp16"] if precision == "fp16" else [])]
        command = [str(program), str(model), *map(str, lengths), *flags]
        result: dict[str, Any] = json.loads(
            subprocess.check_output(command, env=os.environ | caches)
        )
        return result | {"logits": np.fromfile(f"{folder}/logits", np.float32)}


def error_of(result: dict[str, Any], exact: Decoder) -> float:
    tokens = torch.tensor(result["text"][:-1], device="cuda")
    expected = exact.logits(tokens, torch.arange(len(tokens), device="cuda")).cpu().numpy()
    return float(np.linalg.norm(result["logits"] - expected) / np.linalg.norm(expected))


@torch.no_grad()
def race(program: Path, folder: Path, layers: int, prompt: int, tokens: int) -> bool:
    """Prints the times, and tells whether Ulna's logits were right."""
    weights = seeded_decoder.seeded(layers)
    model = folder / "decoder.onnx"
    seeded_decoder.export(weights, model)
    room = 1 << (prompt + tokens - 1).bit_length()
    exact = Decoder(weights, torch.float32, room)
    ulna_times = {}
    all_right = True
    for precision, tolerance in TOLERANCES.items():
        result = run_ulna(program, model, [prompt, tokens], precision)
        error = error_of(result, exact)
        all_right &= error < tolerance
        ulna_times[precision] = result["token_ms"]
        print(
            f"Ulna in {precision} on {result['device']}: {result['token_ms']} ms for a token, and "
            f"{result['prompt_ms']} for the prompt, with an error of {error:.0e}. From an empty "
            f"cache, the first result came after {result['first_result_ms']} ms, and the second "
            f"after {result['second_result_ms']}.",
            flush=True,
        )
    halves = Decoder(weights, torch.float16, room)
    peer_times = []
    for mode, logits in (("eager", halves.logits), ("compiled", torch.compile(halves.logits))):
        peer_times.append(torch_token_ms(logits, prompt, tokens))
        print(f"PyTorch's CUDA graph, {mode}: {peer_times[-1]:.4f} ms for a token", flush=True)
    for precision, milliseconds in ulna_times.items():
        print(f"{precision}: {min(peer_times) / milliseconds:.2f}x PyTorch")
    return all_right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the built bench/ulna_gpu_tokens")
    parser.add_argument("folder", type=Path, help="for the model")
    parser.add_argument("--layers", type=int, default=30)
    parser.add_argument("--prompt", type=int, default=32, help="its number of tokens")
    parser.add_argument("--tokens", type=int, default=224, help="how many to make")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    if not race(given.program.resolve(), given.folder, given.layers, given.prompt, given.tokens):
        sys.exit("The logits are further from PyTorch's in float32 than they may be.")


if __name__ == "__main__":
    main()

"""PyTorch's side of the GPU race: the networks, and their fastest times."""

import copy
import statistics
import time
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse
from torchvision import models

from make_models import EXPORTS, Export, MiniLM, seed_weights, vision


class WhisperEncoder(nn.Module):
    """That of Whisper base, as the transformers package defines it, for 30 seconds of sound."""

    def __init__(self) -> None:
        from transformers import WhisperConfig  # Slow to import, and needed only here.
        from transformers.models.whisper import modeling_whisper

        super().__init__()
        config = WhisperConfig(
            d_model=512,
            encoder_layers=6,
            encoder_attention_heads=8,
            encoder_ffn_dim=2048,
            attn_implementation="sdpa",
        )
        self.encoder = modeling_whisper.WhisperEncoder(config)

    def forward(self, spectrum: Tensor) -> Tensor:
        return self.encoder(spectrum)[0]


def whisper_encoder() -> Export:
    network = WhisperEncoder()
    seed_weights(network)
    return Export(network, {"spectrum": torch.randn(1, 80, 3000)})


# The larger ones would take too long in the races on the processor.
NETWORKS = EXPORTS | {"vit_b_16": partial(vision, models.vit_b_16), "whisper_base": whisper_encoder}


@dataclass(frozen=True)
class Case:
    network: nn.Module
    inputs: dict[str, Tensor]


def make_case(name: str, batch: int) -> Case:
    torch.manual_seed(0)
    with torch.no_grad():
        export = NETWORKS[name]()
    inputs = {}
    for key, sample in export.inputs.items():
        inputs[key] = sample.repeat_interleave(batch, dim=0)
        if sample.is_floating_point():
            inputs[key].normal_()
        elif key == "input_ids":
            inputs[key].random_(1000, 20000)
    return Case(export.network.eval().requires_grad_(False), inputs)


def export_case(name: str, batch: int, prefix: Path) -> None:
    """Writes the model, its inputs as ulna_gpu reads them, and the result on the processor."""
    warnings.simplefilter("ignore")  # The tracer warns of each shape that it takes as fixed.
    case = make_case(name, batch)
    inputs = tuple(case.inputs.values())
    for index, tensor in enumerate(inputs):
        tensor.numpy().tofile(f"{prefix}.in{index}")
    torch.backends.mha.set_fastpath_enabled(False)  # The exporter does not know its fused op.
    results: list[Tensor] = []  # The exporter runs the network anyway.
    case.network.register_forward_hook(lambda _network, _inputs, result: results.append(result))
    torch.onnx.export(case.network, inputs, f"{prefix}.onnx", opset_version=17, dynamo=False)
    results[0].numpy().tofile(f"{prefix}.expected")


class FusedMiniLM(nn.Module):
    """MiniLM with PyTorch's fused attention, and a mask in the network's own precision."""

    def __init__(self, plain: MiniLM) -> None:
        super().__init__()
        self.bert = plain.bert
        self.bert.set_attn_implementation("sdpa")

    def forward(self, ids: Tensor, mask: Tensor, types: Tensor) -> Tensor:
        dtype = self.bert.embeddings.word_embeddings.weight.dtype
        bias = (1.0 - mask[:, None, None, :].to(dtype)) * torch.finfo(dtype).min
        return self.bert(input_ids=ids, attention_mask=bias, token_type_ids=types)[0]


def has_batch_norms(network: nn.Module) -> bool:
    return any(isinstance(layer, nn.BatchNorm2d) for layer in network.modules())


def on_device(case: Case, dtype: torch.dtype, layout: torch.memory_format) -> Case:
    """Batch norms are folded, and the inputs have the type and layout that PyTorch likes best."""
    network = copy.deepcopy(case.network)
    if isinstance(network, MiniLM):
        network = FusedMiniLM(network)
    elif has_batch_norms(network):
        network = fuse(network)
    inputs = {}
    for key, value in case.inputs.items():
        moved = value.to("cuda", dtype if value.is_floating_point() else value.dtype)
        inputs[key] = moved.contiguous(memory_format=layout) if value.dim() == 4 else moved
    return Case(network.eval().to("cuda", dtype).to(memory_format=layout), inputs)


def replay_ms(run: Callable[[], object]) -> float:
    """The median time from starting a CUDA graph until its result is there, as for Ulna."""
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        for _ in range(3):
            run()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run()
    times: list[float] = []
    began = time.perf_counter()
    while (start := time.perf_counter()) - began < 0.5:
        graph.replay()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[len(times) // 2 :])


@torch.no_grad()
def time_modes(
    name: str,
    batch: int,
    precision: str,
    turn: AbstractContextManager[object],
    wait_for_all: Callable[[], object],
) -> dict[str, float]:
    """All cases compile side by side, but each has the GPU to itself while it holds `turn`."""
    warnings.filterwarnings("ignore", "TensorFloat32")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    case = make_case(name, batch)
    dtype = torch.float16 if precision == "fp16" else torch.float32
    forms = {"eager": on_device(case, dtype, torch.contiguous_format)}
    if has_batch_norms(case.network):
        forms["eager, channels last"] = on_device(case, dtype, torch.channels_last)

    def runner(network: Callable[..., Tensor], form: Case) -> Callable[[], object]:
        return lambda: network(*form.inputs.values())

    runs = {mode: runner(form.network, form) for mode, form in forms.items()}
    wait_for_all()
    with turn:
        times = {mode: replay_ms(run) for mode, run in runs.items()}
    wait_for_all()
    best = forms[min(times, key=times.__getitem__)]
    compiled = runner(torch.compile(best.network), best)
    compiled()
    torch.cuda.synchronize()
    wait_for_all()
    with turn:
        times["torch.compile"] = replay_ms(compiled)
    return times

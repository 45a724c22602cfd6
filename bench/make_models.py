"""Exports the benchmark networks to ONNX, with seeded weights. Needs requirements-export.txt.

Speed does not depend on what a network has learnt, but it does on the size of its activations:
vanishing ones become slow subnormal numbers, and they would make the check of outputs empty.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torchvision import models

from streams import scene


@dataclass(frozen=True)
class Export:
    network: nn.Module
    inputs: dict[str, Tensor]
    open_axes: dict[str, dict[int, str]] = field(default_factory=dict)
    outputs: tuple[str, ...] = ("output",)


class UNet(nn.Module):
    """Four levels of double 3x3 convolutions, joined by transposed convolutions and skips."""

    def __init__(self, widths: tuple[int, ...] = (16, 32, 64, 128, 256)) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(self._block, (3, *widths), widths))
        narrow = widths[-2::-1]
        self.grow = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, stride=2) for n in narrow)
        self.up = nn.ModuleList(self._block(2 * n, n) for n in narrow)
        self.head = nn.Conv2d(widths[0], 2, 1)

    @staticmethod
    def _block(inputs: int, outputs: int) -> nn.Module:
        layers: list[nn.Module] = []
        for width in (inputs, outputs):
            conv = nn.Conv2d(width, outputs, 3, padding=1, bias=False)
            layers += [conv, nn.BatchNorm2d(outputs), nn.ReLU()]
        return nn.Sequential(*layers)

    def forward(self, image: Tensor) -> Tensor:
        x = self.down[0](image)
        skips = []
        for block in self.down[1:]:
            skips.append(x)
            x = block(nn.functional.max_pool2d(x, 2))
        for grow, block in zip(self.grow, self.up, strict=True):
            x = block(torch.cat([skips.pop(), grow(x)], dim=1))
        return self.head(x)


class MiniLM(nn.Module):
    """The six-layer sentence encoder, as the transformers package defines it."""

    def __init__(self) -> None:
        from transformers import BertConfig, BertModel  # Slow to import, and needed only here.

        super().__init__()
        config = BertConfig(
            hidden_size=384,
            intermediate_size=1536,
            num_attention_heads=12,
            num_hidden_layers=6,
            attn_implementation="eager",
        )
        self.bert = BertModel(config, add_pooling_layer=False)

    def forward(self, ids: Tensor, mask: Tensor, types: Tensor) -> Tensor:
        lowest = torch.finfo(torch.float32).min
        bias = (1.0 - mask[:, None, None, :].float()) * lowest
        return self.bert(input_ids=ids, attention_mask=bias, token_type_ids=types)[0]


class Tagger(nn.Module):
    """A recurrent layer that scores each step of a sequence, as speech models do."""

    def __init__(self, recurrent: nn.RNNBase, classes: int) -> None:
        super().__init__()
        self.recurrent = recurrent
        directions = 2 if recurrent.bidirectional else 1
        self.head = nn.Linear(directions * recurrent.hidden_size, classes)

    def forward(self, frames: Tensor) -> Tensor:
        return self.head(self.recurrent(frames)[0])


class Detector(nn.Module):
    """torchvision's SSDlite, with its thresholds and its suppression in the graph."""

    def __init__(self) -> None:
        super().__init__()
        self.ssd = models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        [found] = self.ssd([image[0]])
        return found["scores"], found["boxes"], found["labels"]


def seed_weights(network: nn.Module) -> None:
    """Fills in what a fresh network leaves at zero or one, so that no exporter can drop it."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d | nn.LayerNorm):
            nn.init.uniform_(layer.weight, 0.5, 1.0)
            # A positive shift keeps a deep random network from amplifying rounding errors.
            nn.init.uniform_(layer.bias, 0.0, 1.0 if isinstance(layer, nn.BatchNorm2d) else 0.1)
        elif isinstance(layer, nn.Conv2d | nn.Linear):
            nonlinearity = "relu" if isinstance(layer, nn.Conv2d) else "linear"
            nn.init.kaiming_normal_(layer.weight, nonlinearity=nonlinearity)
            if layer.bias is not None:
                nn.init.normal_(layer.bias, std=0.05)


def calibrate(network: nn.Module, images: Tensor) -> None:
    """Sets each batch norm's statistics to those that it really meets."""
    norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
    network.eval()
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
    if norms:
        network(images)


def vision(make: Callable[[], nn.Module], size: int = 224, open_size: bool = False) -> Export:
    network = make()
    seed_weights(network)
    calibrate(network, torch.randn(2, 3, size, size))
    open_axes = {"image": {2: "height", 3: "width"}} if open_size else {}
    return Export(network, {"image": torch.randn(1, 3, size, size)}, open_axes)


def encoder() -> Export:
    network = MiniLM()
    seed_weights(network)
    ids = torch.randint(1000, 20000, (1, 128))
    inputs = {
        "input_ids": ids,
        "attention_mask": torch.ones_like(ids),
        "token_type_ids": torch.zeros_like(ids),
    }
    return Export(network, inputs)


def tagger(kind: type[nn.RNNBase], features: int, units: int, bidirectional: bool) -> Export:
    recurrent = kind(features, units, batch_first=True, bidirectional=bidirectional)
    open_axes = {name: {1: "steps"} for name in ("frames", "output")}
    return Export(Tagger(recurrent, 32), {"frames": torch.randn(1, 50, features)}, open_axes)


def detector() -> Export:
    network = Detector()
    ssd = network.ssd
    seed_weights(ssd)
    rng = np.random.default_rng(1)
    images = torch.from_numpy(np.concatenate([scene(rng, 320, 320) for _ in range(16)]))
    calibrate(ssd, images)
    # A trained detector takes nearly every box for background. Without this lead every box of every
    # class would pass the threshold, and each picture would have as many candidates as the last.
    background_lead = 15
    for head in ssd.head.classification_head.module_list:
        head[-1].weight *= 2  # So that the best boxes score as highly as real objects do.
        head[-1].bias.view(-1, ssd.head.classification_head.num_columns)[:, 0] += background_lead
    outputs = ("scores", "boxes", "labels")
    return Export(network, {"image": images[:1]}, {name: {0: "found"} for name in outputs}, outputs)


def tiny_vit() -> nn.Module:
    return models.VisionTransformer(
        image_size=224, patch_size=16, num_layers=12, num_heads=3, hidden_dim=192, mlp_dim=768
    )


EXPORTS: dict[str, Callable[[], Export]] = {
    "mobilenet_v2": partial(vision, models.mobilenet_v2),
    "resnet50": partial(vision, models.resnet50),
    "mobilenet_v3_large": partial(vision, models.mobilenet_v3_large),
    "efficientnet_b0": partial(vision, models.efficientnet_b0),
    "squeezenet1_1": partial(vision, models.squeezenet1_1),
    "minilm_l6": encoder,
    "densenet121": partial(vision, models.densenet121),
    "inception_v3": partial(
        vision, partial(models.inception_v3, aux_logits=False, init_weights=False), size=299
    ),
    "vit_tiny": partial(vision, tiny_vit),
    "unet": partial(vision, UNet, size=256),
    "mobilenet_v2_open": partial(vision, models.mobilenet_v2, open_size=True),
    "bilstm": partial(tagger, nn.LSTM, features=80, units=128, bidirectional=True),
    "gru": partial(tagger, nn.GRU, features=40, units=96, bidirectional=False),
    "ssdlite": detector,
}


def write(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    with torch.no_grad():
        export = EXPORTS[name]()
        results = export.network.eval()(*export.inputs.values())
    spread = (results[0] if isinstance(results, tuple) else results).std().item()
    if not 1e-2 < spread < 1e2:
        raise SystemExit(f"{name}: the output's standard deviation is {spread:.3g}")
    unfinished = folder / f"{name}.partial"
    torch.onnx.export(
        export.network,
        tuple(export.inputs.values()),
        unfinished,
        input_names=list(export.inputs),
        output_names=list(export.outputs),
        dynamic_axes=export.open_axes,
        opset_version=17,
        dynamo=False,
    )
    unfinished.replace(folder / f"{name}.onnx")
    print(f"made {name}.onnx (standard deviation of the output: {spread:.2f})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(EXPORTS)}")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")  # The tracer warns of each shape that it takes as fixed.
    for name in arguments.names or EXPORTS:
        write(name, arguments.folder)


if __name__ == "__main__":
    main()

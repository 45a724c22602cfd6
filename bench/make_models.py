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

import torch
from torch import Tensor, nn
from torchvision import models


@dataclass(frozen=True)
class Export:
    network: nn.Module
    inputs: dict[str, Tensor]
    open_axes: dict[str, dict[int, str]] = field(default_factory=dict)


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


def calibrate(network: nn.Module, size: int) -> None:
    """Sets each batch norm's statistics to those that it really meets."""
    norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
    network.eval()
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
    if norms:
        network(torch.randn(2, 3, size, size))


def vision(make: Callable[[], nn.Module], size: int = 224, open_size: bool = False) -> Export:
    network = make()
    seed_weights(network)
    calibrate(network, size)
    open_axes = {"image": {2: "height", 3: "width"}} if open_size else {}
    return Export(network, {"image": torch.randn(1, 3, size, size)}, open_axes)


def encoder(open_length: bool) -> Export:
    network = MiniLM()
    seed_weights(network)
    ids = torch.randint(1000, 20000, (1, 128))
    inputs = {
        "input_ids": ids,
        "attention_mask": torch.ones_like(ids),
        "token_type_ids": torch.zeros_like(ids),
    }
    open_axes = {name: {1: "tokens"} for name in [*inputs, "output"]} if open_length else {}
    return Export(network, inputs, open_axes)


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
    "minilm_l6": partial(encoder, open_length=False),
    "densenet121": partial(vision, models.densenet121),
    "inception_v3": partial(
        vision, partial(models.inception_v3, aux_logits=False, init_weights=False), size=299
    ),
    "vit_tiny": partial(vision, tiny_vit),
    "unet": partial(vision, UNet, size=256),
    "minilm_l6_open": partial(encoder, open_length=True),
    "mobilenet_v2_open": partial(vision, models.mobilenet_v2, open_size=True),
}


def write(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    with torch.no_grad():
        export = EXPORTS[name]()
        spread = export.network.eval()(*export.inputs.values()).std().item()
    if not 1e-2 < spread < 1e2:
        raise SystemExit(f"{name}: the output's standard deviation is {spread:.3g}")
    unfinished = folder / f"{name}.partial"
    torch.onnx.export(
        export.network,
        tuple(export.inputs.values()),
        unfinished,
        input_names=list(export.inputs),
        output_names=["output"],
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

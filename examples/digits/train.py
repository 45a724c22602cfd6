"""Makes digits.onnx and seven.png, from digits that it draws itself. Needs PyTorch and Pillow.

Each digit is a few pen strokes through points in the unit square. A sample shakes those points,
joins them smoothly, and slants, turns and shades the result.
"""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from torch import nn

FOLDER = Path(__file__).parent
SIZE = 28

# The ways to write each digit. A point is two figures, x then y, from 00 (top left) to 99. A
# bar starts a new stroke.
STYLES = [
    ["50 22 16 39 69 86 82 50 31", "60 32 16 39 68 84 70 50"],
    ["50 55 59", "50 55 59", "32 50|50 59", "32 50|50 59|39 79"],
    ["22 40 70 83 56 19|19 58 99", "21 50 72 67 39 08 26 57 99"],
    ["21 50 81 73 44|44 75 87 59 18", "20 80|80 44|44 85 78 49 18"],
    ["20 23 15 45 95|70 75 79", "60 16|16 96|60 69", "30 14 35 74|80 75 69"],
    ["80 30|30 24|24 54 86 78 49 18", "90 61 31|31 24 45 76 68 39 08"],
    ["70 42 25 28 59 87 75 45 27", "60 32 16 39 78 86 65 46 49"],
    ["10 40 80|80 55 49", "12 10|10 80|80 64 59", "10 80|80 49|35 85"],
    ["71 50 21 33 66 78 59 28 36 63 81", "50 21 33 54 73 71 50|54 26 28 59 88 76 54"],
    ["71 50 21 13 35 64 71|71 75 69", "81 50 21 23 45 83|81 86 69 28", "71 40 12 24 73|71 49"],
]

Points = NDArray[np.float64]


def curve_through(points: Points) -> Points:
    """Three rounds of the four-point scheme, which adds a point between each two."""
    for _ in range(3):
        padded = np.vstack([points[0], points, points[-1]])
        middles = (9 * (padded[1:-2] + padded[2:-1]) - padded[:-3] - padded[3:]) / 16
        points = np.insert(points, np.arange(1, len(points)), middles, axis=0)
    return points


def strokes_of(digit: int, rng: np.random.Generator) -> list[Points]:
    """Strokes in the unit square, in a made-up hand."""
    shaken = np.mgrid[:10, :10].transpose(1, 2, 0) + rng.normal(0, 0.65, (10, 10, 2))
    width, slant, tilt = rng.uniform(0.55, 1.2), rng.normal(-0.1, 0.32), rng.normal(0, 0.2)
    transform = np.array([[width, tilt], [slant, 1]]) * rng.uniform(0.055, 0.08)
    centre = rng.normal(0.5, 0.04, 2)
    strokes = []
    for stroke in rng.choice(STYLES[digit]).split("|"):
        points = np.array([shaken[int(x), int(y)] for x, y in stroke.split()])
        strokes.append((curve_through(points) - 4.5) @ transform + centre)
    return strokes


def draw(digit: int, size: int, rng: np.random.Generator) -> Image.Image:
    """White ink on black. It is drawn large and shrunk, for smooth edges."""
    large = 3 * size
    image = Image.new("L", (large, large))
    pen = ImageDraw.Draw(image)
    radius = rng.uniform(0.025, 0.07) * large
    for stroke in strokes_of(digit, rng):
        points = (stroke * large).tolist()
        pen.line(points, fill=255, width=round(2 * radius))
        for point in points[::4]:
            pen.circle(point, radius, fill=255)
    return image.reduce(3)


def shade(ink: torch.Tensor) -> torch.Tensor:
    """Light on dark or dark on light, at any contrast, with some noise."""
    dark, light, noise, side = torch.rand(4, len(ink), 1, 1, 1)
    ink = torch.where(side < 0.5, ink, 1 - ink)
    pictures = torch.lerp(0.4 * dark**2, 1 - 0.4 * light**2, ink)
    return pictures + 0.05 * noise * torch.randn_like(ink)


def make_network() -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in [(1, 16), (16, 32), (32, 48)]:
        conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        layers += [conv, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(48 * 3 * 3, 10))


def train(network: nn.Module, rng: np.random.Generator, steps: int = 900) -> None:
    digits = torch.arange(12_000) % 10
    drawn = np.stack([draw(digit, SIZE, rng) for digit in digits.tolist()])
    ink = torch.from_numpy(drawn)[:, None] / 255
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.01, total_steps=steps)
    for step in range(steps):
        batch = torch.randint(len(digits), (64,))
        loss = nn.functional.cross_entropy(network(shade(ink[batch])), digits[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % 100 == 99:
            print(f"step {step + 1}: loss {loss.item():.3f}")


def main() -> None:
    torch.manual_seed(0)
    network = make_network()
    train(network, np.random.default_rng(0))
    torch.onnx.export(
        nn.Sequential(network, nn.Softmax(dim=1)).eval(),
        (torch.zeros(1, 1, SIZE, SIZE),),
        FOLDER / "digits.onnx",
        input_names=["image"],
        output_names=["probabilities"],
        opset_version=17,
        dynamo=False,
    )
    ink = draw(7, 112, np.random.default_rng(1))
    paper = Image.new("RGB", ink.size, "ivory")
    paper.paste("navy", mask=ink)
    paper.save(FOLDER / "seven.png")


if __name__ == "__main__":
    main()

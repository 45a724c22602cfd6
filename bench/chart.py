"""Draws the speeds in a result file of bench/run.sh as an SVG bar chart, on standard output."""

import argparse
import json
import math
from html import escape
from pathlib import Path
from typing import Any

from catalog import SUITES

# In pixels. Bars start where Ulna and the peer tie, and each doubling of speed is one more UNIT.
NAMES_END, TIE, UNIT, BAR = 270, 320, 110, 6
COLOURS = ["#2563eb", "#f59e0b", "#10b981", "#8b5cf6"]


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y}" width="{width:.0f}" height="{BAR}" fill="{colour}"/>'


def x_of(speedup: float) -> float:
    return TIE + UNIT * math.log2(speedup)


def draw(races: list[dict[str, Any]]) -> str:
    colours = dict(zip(sorted({race["threads"] for race in races}), COLOURS, strict=False))
    shapes = [text(10, 20, "Speed relative to the fastest exact peer", 'font-weight="bold"')]
    for index, (threads, colour) in enumerate(colours.items()):
        x = TIE + UNIT + 90 * index
        shapes += [
            bar(x, 12, BAR, colour),
            text(x + 12, 20, f"{threads} thread{'s' * (threads > 1)}"),
        ]

    y = 30
    for suite, title in SUITES.items():
        y += 20
        shapes.append(text(10, y - 6, title, 'font-weight="bold"'))
        for model in dict.fromkeys(race["model"] for race in races if race["suite"] == suite):
            shapes.append(text(NAMES_END, y + 11, model, 'text-anchor="end"'))
            for race in (race for race in races if race["model"] == model):
                left, right = sorted([TIE, x_of(race["speedup"])])
                shapes.append(bar(left, y, right - left, colours[race["threads"]]))
                shapes.append(text(right + 4, y + BAR, f"{race['speedup']:.2f}", 'font-size="8"'))
                y += BAR + 1
            y += 3
    shapes.append(f'<path d="M{TIE} 32V{y}" stroke="black" stroke-dasharray="3"/>')
    shapes.append(
        text(
            TIE,
            y + 14,
            "1x: as fast as the peer. The scale is logarithmic.",
            'text-anchor="middle"',
        )
    )

    width = x_of(max(8, *(race["speedup"] for race in races))) + 40
    size = f'width="{width:.0f}" height="{y + 24}"'
    font = 'font-family="sans-serif" font-size="12"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}><rect {size} fill="white"/>'
    return "\n".join([opening, *shapes, "</svg>"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="written by --json")
    print(draw(json.loads(parser.parse_args().results.read_text())["speed"]))

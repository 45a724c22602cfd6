"""Draws the speeds in a result file of bench/run.sh as an SVG bar chart, on standard output."""

import argparse
import json
from html import escape
from pathlib import Path
from typing import Any

from catalog import SUITES

LEFT, UNIT, BAR = 230, 200, 8
COLOURS = ["#2563eb", "#f59e0b", "#10b981", "#8b5cf6"]


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.0f}" height="{BAR}" fill="{colour}"/>'


def draw(races: list[dict[str, Any]]) -> str:
    colours = dict(zip(sorted({race["threads"] for race in races}), COLOURS, strict=False))
    shapes = [text(10, 20, "Speed relative to the fastest exact peer", 'font-weight="bold"')]
    for index, (threads, colour) in enumerate(colours.items()):
        x = LEFT + UNIT + 20 + 90 * index
        shapes += [
            bar(x, 12, BAR, colour),
            text(x + 12, 20, f"{threads} thread{'s' * (threads > 1)}"),
        ]

    y = 30
    for suite, title in SUITES.items():
        y += 20
        shapes.append(text(10, y - 6, title, 'font-weight="bold"'))
        for model in dict.fromkeys(race["model"] for race in races if race["suite"] == suite):
            shapes.append(text(LEFT - 8, y + 12, model, 'text-anchor="end"'))
            for race in (race for race in races if race["model"] == model):
                width = UNIT * race["speedup"]
                shapes.append(bar(LEFT, y, width, colours[race["threads"]]))
                shapes.append(
                    text(LEFT + width + 4, y + BAR, f"{race['speedup']:.2f}", 'font-size="9"')
                )
                y += BAR + 1
            y += 6
    shapes.append(f'<path d="M{LEFT + UNIT} 32V{y}" stroke="black" stroke-dasharray="3"/>')
    shapes.append(text(LEFT + UNIT, y + 14, "1x: as fast as the peer", 'text-anchor="middle"'))

    width = LEFT + UNIT * max(2, *(race["speedup"] for race in races)) + 40
    size = f'width="{width:.0f}" height="{y + 24}"'
    font = 'font-family="sans-serif" font-size="12"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}><rect {size} fill="white"/>'
    return "\n".join([opening, *shapes, "</svg>"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="written by --json")
    print(draw(json.loads(parser.parse_args().results.read_text())["speed"]))

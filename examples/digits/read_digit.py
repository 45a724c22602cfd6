"""Reads the digit in a picture: python read_digit.py seven.png. Needs Pillow."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import ulna

folder = Path(__file__).parent
labels = (folder / "labels.txt").read_text().split()
session = ulna.Session(folder / "digits.onnx")

picture = Image.open(sys.argv[1]).convert("L").resize((28, 28))
pixels = np.asarray(picture, dtype=np.float32) / 255
scores = session.run(pixels[None, None])["probabilities"][0]
print(f"{labels[scores.argmax()]} ({scores.max():.2f})")

"""Scores a folder of pictures with Ray Data, with one session for each worker.

    pip install 'ray[data]' pillow
    python score_folder.py ../digits/digits.onnx FOLDER --workers 2

It is written for the digit model. For another, change how `Scorer` prepares a picture.
"""

import argparse
from typing import Any

import numpy as np
import ray

import ulna


class Scorer:
    def __init__(self, session: ulna.Session) -> None:
        # It comes as a pickle with the whole model in it, so a worker needs no copy of the file.
        self.session = session

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        pixels = row["image"].reshape(1, 1, 28, 28).astype(np.float32) / 255
        scores = self.session.run(pixels)["probabilities"][0]
        return {"path": row["path"], "digit": scores.argmax(), "score": scores.max()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("folder")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--address", default="local", help="of a running Ray cluster")
    arguments = parser.parse_args()

    ray.init(arguments.address, include_dashboard=False)
    pictures = ray.data.read_images(arguments.folder, size=(28, 28), mode="L", include_paths=True)
    scored = pictures.materialize().map(
        Scorer,
        fn_constructor_args=[ulna.Session(arguments.model, threads=1)],
        compute=ray.data.ActorPoolStrategy(size=arguments.workers),
    )
    for row in scored.iter_rows():
        print(f"{row['path']}: {row['digit']} ({row['score']:.2f})")


if __name__ == "__main__":
    main()

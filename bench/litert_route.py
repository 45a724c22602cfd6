"""What Ulna keeps of its own speed when LiteRT calls it as a delegate.

Each route is timed as a program would use it, so LiteRT's includes `set_tensor` and `get_tensor`.
"""

import argparse
import statistics
from functools import partial
from pathlib import Path

import ulna
from catalog import make_inputs
from engines import LiteRt, Ulna
from timing import Effort, interleave

# The routes differ by less than a machine drifts, so they take many short turns.
EFFORT = Effort(bursts=40, burst_seconds=0.02, pause_seconds=0.01, fresh_processes=0)
# Below this, the host's own cost for each call shows.
LEAST_MS_FOR_THE_MEAN = 1


class Delegated(LiteRt):
    def __init__(self) -> None:
        super().__init__()
        self.delegates = [self.litert.load_delegate(ulna.litert_delegate_path())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help=".tflite files")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()

    print("| Model | Ulna, ms | Delegate, ms | Kept |\n|---|--:|--:|--:|")
    engines = {"own": Ulna(), "delegate": Delegated()}
    ratios = []
    for model in arguments.models:
        (inputs,) = make_inputs(model, count=1)
        try:
            calls = {
                name: partial(engine.load(model, arguments.threads), inputs)
                for name, engine in engines.items()
            }
        except ValueError:
            print(f"| {model.stem} | | LiteRT refuses the file | |")
            continue
        own, delegate = interleave(calls, EFFORT).values()
        print(f"| {model.stem} | {own:.3f} | {delegate:.3f} | {own / delegate:.2f} |", flush=True)
        if own > LEAST_MS_FOR_THE_MEAN:
            ratios.append(own / delegate)
    if ratios:
        print(
            f"\nThe {len(ratios)} models over {LEAST_MS_FOR_THE_MEAN} ms keep "
            f"{statistics.geometric_mean(ratios):.3f} of Ulna's speed (geometric mean)."
        )


if __name__ == "__main__":
    main()

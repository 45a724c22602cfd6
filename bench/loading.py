"""How long models take to load: saved against ONNX, and from small graphs to very large ones."""

import argparse
import multiprocessing
import tempfile
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import memory
import ulna
from timing import milliseconds

REPEATS = 5


def cost_here(path: Path) -> tuple[float, float]:
    sessions = []
    memory.reset_peak()
    before = memory.resident_mb()
    return milliseconds(lambda: sessions.append(ulna.Session(path))), memory.peak_mb() - before


def costs(paths: list[Path]) -> list[tuple[float, float]]:
    """The best time to a planned session and its peak memory, from fresh processes in turns."""
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rounds = [[pool.apply(cost_here, [path]) for path in paths] for _ in range(REPEATS)]
    return [min(samples) for samples in zip(*rounds, strict=True)]


def residual_chain(node_count: int) -> bytes:
    """Blocks of MatMul, Tanh, Add and Softmax, each with weights of its own."""
    random = np.random.default_rng(0)
    nodes, weights = [], []
    for i in range(node_count // 4):
        weights.append(numpy_helper.from_array(random.random((8, 8), np.float32), f"w{i}"))
        nodes += [
            helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"p{i}"]),
            helper.make_node("Tanh", [f"p{i}"], [f"t{i}"]),
            helper.make_node("Add", [f"t{i}", f"x{i}"], [f"s{i}"]),
            helper.make_node("Softmax", [f"s{i}"], [f"x{i + 1}"]),
        ]
    x, y = (
        helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, [4, 8]) for i in (0, len(weights))
    )
    graph = helper.make_graph(nodes, "chain", [x], [y], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="one with fixed shapes")
    model = parser.parse_args().model
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "saved.ulna")
        ulna.Session(model).save(saved)
        (original_ms, _), (saved_ms, _) = costs([model, saved])
        print(f"{original_ms:.1f} ms, and {saved_ms:.1f} ms saved: {saved_ms / original_ms:.2f}")

        chains = {count: Path(folder, f"{count}.onnx") for count in (1000, 10_000, 100_000)}
        for count, path in chains.items():
            path.write_bytes(residual_chain(count))
        for count, (ms, mb) in zip(chains, costs(list(chains.values())), strict=True):
            print(
                f"{count} nodes: {1000 * ms / count:.1f} us and {1000 * mb / count:.1f} kB a node"
            )


if __name__ == "__main__":
    main()

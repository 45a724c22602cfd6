"""A 4-bit decoder of SmolLM2-135M's shape, in the form that onnxruntime-genai's builder exports."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

VOCABULARY = 49152
WIDTH = 576
HIDDEN = 1536
HEADS = 9
KEY_HEADS = 3
HEAD = 64
POSITIONS = 8192
EPSILON = 1e-5
BLOCK = 32

MICROSOFT_OPERATORS = {
    "GatherBlockQuantized",
    "GroupQueryAttention",
    "MatMulNBits",
    "SkipSimplifiedLayerNormalization",
}

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Matrix:
    """Two levels to a byte, [rows, blocks, BLOCK / 2], and a scale for each block."""

    levels: NDArray[np.uint8]
    scales: Floats

    def widened(self) -> Floats:
        pairs = np.stack([self.levels & 15, self.levels >> 4], -1).astype(np.float32) - 8
        return (pairs * self.scales[..., None, None]).reshape(len(pairs), -1)


@dataclass(frozen=True)
class Weights:
    matrices: dict[str, Matrix]
    vectors: dict[str, Floats]
    layers: int


def seeded(layers: int) -> Weights:
    random = np.random.default_rng(0)

    def matrix(rows: int, depth: int) -> Matrix:
        shape = (rows, depth // BLOCK)
        # Levels have a deviation of 4.6, so a product keeps the size of its input. Scales of both
        # signs cancel the levels' mean.
        sizes = random.uniform(0.5, 1.5, shape) / (4.6 * np.sqrt(depth))
        scales = (sizes * random.choice([-1, 1], shape)).astype(np.float32)
        return Matrix(random.integers(0, 256, (*shape, BLOCK // 2), np.uint8), scales)

    shapes = {
        "qkv": ((HEADS + 2 * KEY_HEADS) * HEAD, WIDTH),
        "out": (WIDTH, WIDTH),
        "gate": (HIDDEN, WIDTH),
        "up": (HIDDEN, WIDTH),
        "down": (WIDTH, HIDDEN),
    }
    matrices = {f"{name}{i}": matrix(*shapes[name]) for i in range(layers) for name in shapes}
    gains = {f"gains{i}": random.uniform(0.5, 1.5, WIDTH) for i in range(2 * layers + 1)}
    angles = np.outer(np.arange(POSITIONS), 1e5 ** -(np.arange(0, HEAD, 2) / HEAD))
    vectors = gains | {"cos": np.cos(angles), "sin": np.sin(angles)}
    return Weights(
        matrices | {"embedding": matrix(VOCABULARY, WIDTH)},
        {name: values.astype(np.float32) for name, values in vectors.items()},
        layers,
    )


class Exporter:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []

    def add(self, op: str, inputs: list[str], outputs: list[str] | None = None, **more: Any) -> str:
        name = f"{op}{len(self.nodes)}"
        outputs = outputs or [name]
        domain = "com.microsoft" if op in MICROSOFT_OPERATORS else ""
        self.nodes.append(helper.make_node(op, inputs, outputs, name, domain=domain, **more))
        return outputs[0]

    def product(self, x: str, name: str, outputs: list[str] | None = None) -> str:
        rows, blocks = self.weights.matrices[name].scales.shape
        sizes = {"N": rows, "K": blocks * BLOCK, "bits": 4, "block_size": BLOCK}
        return self.add("MatMulNBits", [x, name, f"{name}_scales"], outputs, **sizes)

    def add_and_normalize(self, stream: str, update: str, index: int) -> tuple[str, str]:
        outputs = [f"normal{index}", "", "", f"stream{index}"]
        inputs = [stream, update, f"gains{index}"]
        self.add("SkipSimplifiedLayerNormalization", inputs, outputs, epsilon=EPSILON)
        return outputs[0], outputs[3]

    def add_network(self) -> None:
        count = self.add("ReduceSum", ["attention_mask", "second"], keepdims=0)
        last = self.add("Cast", [self.add("Sub", [count, "second"])], to=TensorProto.INT32)
        total = self.add("Gather", [self.add("Shape", ["attention_mask"]), "one"])
        lengths = [last, self.add("Cast", [total], to=TensorProto.INT32)]
        table = self.add("Reshape", ["embedding", "table_shape"])
        lookup = [table, "input_ids", "embedding_scales"]
        stream = self.add("GatherBlockQuantized", lookup, bits=4, block_size=BLOCK)
        x = self.add("SimplifiedLayerNormalization", [stream, "gains0"], epsilon=EPSILON)
        for i in range(self.weights.layers):
            past = [f"past_key_values.{i}.key", f"past_key_values.{i}.value"]
            attended = self.add(
                "GroupQueryAttention",
                [self.product(x, f"qkv{i}"), "", "", *past, *lengths, "cos", "sin"],
                [f"attended{i}", f"present.{i}.key", f"present.{i}.value"],
                num_heads=HEADS,
                kv_num_heads=KEY_HEADS,
                do_rotary=1,
            )
            x, stream = self.add_and_normalize(stream, self.product(attended, f"out{i}"), 2 * i + 1)
            gate, up = self.product(x, f"gate{i}"), self.product(x, f"up{i}")
            hidden = self.add("Mul", [self.add("Mul", [gate, self.add("Sigmoid", [gate])]), up])
            x, stream = self.add_and_normalize(stream, self.product(hidden, f"down{i}"), 2 * i + 2)
        self.product(x, "embedding", ["logits"])


def export(weights: Weights, path: Path) -> None:
    exporter = Exporter(weights)
    exporter.add_network()
    arrays: dict[str, Any] = {"one": 1, "second": [1], "table_shape": [VOCABULARY, WIDTH // 2]}
    for name, matrix in weights.matrices.items():
        arrays |= {name: matrix.levels, f"{name}_scales": matrix.scales}
    constants = [
        numpy_helper.from_array(np.asarray(array), name)
        for name, array in (arrays | weights.vectors).items()
    ]

    def caches(prefix: str, length: str) -> list[onnx.ValueInfoProto]:
        names = [f"{prefix}.{i}.{part}" for i in range(weights.layers) for part in ("key", "value")]
        shape: list[str | int] = ["batch", KEY_HEADS, length, HEAD]
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in names]

    inputs = [
        helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "new"]),
        helper.make_tensor_value_info("attention_mask", TensorProto.INT64, ["batch", "total"]),
        *caches("past_key_values", "past"),
    ]
    logits = helper.make_tensor_value_info(
        "logits", TensorProto.FLOAT, ["batch", "new", VOCABULARY]
    )
    outputs = [logits, *caches("present", "total")]
    graph = helper.make_graph(exporter.nodes, "decoder", inputs, outputs, constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)

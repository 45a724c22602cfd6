"""Real models against ONNX Runtime: in Ulna itself, and through its provider."""

import os
import wave
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from onnx_case import (
    BACKENDS,
    BASIC,
    EXTENDED,
    floats,
    ints,
    load,
    optimized,
    relative_error,
    runtime_session,
)
from provider_case import HOST_VERSION, no_takeover, provider_session, run_traced


def photo(test_data, height, width):
    image = Image.open(test_data / "inputs/photos/grace_hopper.bmp").resize((width, height))
    return np.asarray(image.convert("RGB"), np.float32).transpose(2, 0, 1)[None].copy()


def speech(test_data):
    with wave.open(str(test_data / "inputs/audio/speech.wav")) as file:
        return np.frombuffer(file.readframes(-1), np.int16).astype(np.float32) / 32768


def with_exact_sigmoids(path):
    """ONNX Runtime's Sigmoid is off by up to 1e-7, which swamps scores that are all near 0."""
    model = onnx.load(path)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(1), "one"))
    for node in [node for node in model.graph.node if node.op_type == "Sigmoid"]:
        (x,), (y,) = node.input, node.output
        model.graph.node.remove(node)
        model.graph.node.extend(
            [
                onnx.helper.make_node("Neg", [x], [f"{y}/negated"]),
                onnx.helper.make_node("Exp", [f"{y}/negated"], [f"{y}/power"]),
                onnx.helper.make_node("Add", [f"{y}/power", "one"], [f"{y}/sum"]),
                onnx.helper.make_node("Reciprocal", [f"{y}/sum"], [y]),
            ]
        )
    return model


class Pair:
    """One model in Ulna and in ONNX Runtime."""

    def __init__(self, path, ours):
        self.ours = ours
        self.theirs = runtime_session(path)
        self.names = [info.name for info in self.theirs.get_inputs()]

    def named(self, arrays):
        return dict(zip(self.names, arrays, strict=True))

    def check(self, *arrays, tolerance=1e-4):
        """Takes inputs, and returns Ulna's outputs, in the model's order."""
        inputs = self.named(arrays)
        results = self.run(inputs)
        for actual, expected in zip(results, self.theirs.run(None, inputs), strict=True):
            assert relative_error(actual, expected) < tolerance
        return results


class DirectPair(Pair):
    """With a level, Ulna's model is what the optimiser saves."""

    def __init__(self, path, backend, level):
        super().__init__(path, load(path if level is None else optimized(path, level), backend))
        self.backend = backend
        self.off_backend = set()

    def run(self, inputs):
        results = list(self.ours.run(inputs).values())
        assert {
            item.op for item in self.ours.placement() if item.backend != self.backend
        } <= self.off_backend
        memory = self.ours.memory()
        assert memory.arena_bytes <= 1.1 * memory.lower_bound_bytes
        return results


class ProviderPair(Pair):
    def __init__(self, path):
        super().__init__(path, provider_session(path))
        self.path = path
        self.is_traced = False

    def run(self, inputs):
        if not self.is_traced:
            nodes = set(run_traced(self.path, inputs, optimize=True)[1])
            assert nodes - {"If"} == {"Ulna"} or HOST_VERSION < (1, 24, 4)
            self.is_traced = True
        with no_takeover():
            return self.ours.run(None, inputs)


LEVELS = {"as-written": None, "basic": BASIC, "extended": EXTENDED}
ROUTES = [*LEVELS, "provider"]


def make_pair(path, backend, route):
    return ProviderPair(path) if route == "provider" else DirectPair(path, backend, LEVELS[route])


@pytest.fixture(params=ROUTES)
def route(request):
    return request.param


# `reference` is slow, so it gets each model only as it is written.
on_each_backend = pytest.mark.parametrize(
    ("backend", "route"),
    [*((backend, "as-written") for backend in BACKENDS), *(("cpu", route) for route in ROUTES[1:])],
)


@pytest.fixture
def open_model(test_data, route):
    return lambda name, backend="cpu": make_pair(test_data / f"models/{name}.onnx", backend, route)


@on_each_backend
def test_mnist(test_data, open_model, backend):
    pair = open_model("mnist_cnn_float", backend)
    for digit in range(10):
        image = Image.open(test_data / f"inputs/mnist/sample{digit}.png").convert("L")
        (scores,) = pair.check(np.asarray(image, np.float32)[None, None] / 255)
        assert scores.argmax() == digit


@on_each_backend
def test_fastestdet(test_data, open_model, backend):
    pair = open_model("fastestdet_coco_float", backend)
    pair.check(photo(test_data, 352, 352) / 255)


@on_each_backend
def test_yunet_at_several_sizes(test_data, open_model, backend):
    pair = open_model("yunet_n_dynamic_float", backend)
    pair.theirs = runtime_session(
        with_exact_sigmoids(test_data / "models/yunet_n_dynamic_float.onnx")
    )
    for batch, height, width in [(1, 128, 96), (2, 160, 128), (1, 128, 96), (1, 256, 320)]:
        pair.check(photo(test_data, height, width).repeat(batch, 0))


def test_keyword_spotting_in_float(open_model):
    open_model("micro_kws_m_float").check(floats(1, 1960) * 5 + 10)


def test_basic_pitch(test_data, open_model):
    open_model("basic_pitch_float").check(speech(test_data)[:43844].reshape(1, -1, 1))


def test_dtln_over_consecutive_frames(test_data, open_model):
    pair = open_model("dtln_stage1_float")
    state = np.zeros((1, 2, 128, 2), np.float32)
    for frame in speech(test_data)[8192:12288].reshape(-1, 512):
        _, state = pair.check(abs(np.fft.rfft(frame)).astype(np.float32)[None, None], state)


@pytest.mark.parametrize(("rate", "length"), [(16000, 576), (8000, 288)])
def test_silero_over_consecutive_frames(test_data, open_model, rate, length):
    pair = open_model("silero_vad_float")
    for batch in (1, 2):
        state = np.zeros((2, batch, 128), np.float32)
        for frame in speech(test_data)[: 20 * batch * length].reshape(-1, batch, length):
            _, state = pair.check(frame, state, np.array(rate))


def test_squeezenet_in_float16(test_data, open_model):
    # The result has 11 bits, and engines differ in which layers' results they round to as few.
    open_model("squeezenet_fp16").check(
        (photo(test_data, 224, 224) / 64 - 2).astype(np.float16), tolerance=5e-3
    )


def check_quantized(pair, batches, step):
    """Rounding differences add up in a network, so they are measured in steps of its output."""
    for x in batches:
        inputs = pair.named([x])
        (actual,) = pair.run(inputs)
        (expected,) = pair.theirs.run(None, inputs)
        assert actual.argmax() == expected.argmax()
        assert abs(actual - expected).mean() <= step


@pytest.mark.parametrize("form", ["qdq", "qoperator"])
@on_each_backend
def test_keyword_spotting_in_8_bits(open_model, backend, form):
    pair = open_model(f"micro_kws_m_{form}", backend)
    check_quantized(pair, [floats(1, 1960, seed=i) * 5 + 10 for i in range(8)], 1 / 255)


def test_shufflenet_in_8_bits(test_data, open_model):
    pair = open_model("shufflenet_v2_qoperator")
    # As written, its uint8 inputs and int8 weights saturate in ONNX Runtime without VNNI.
    pair.theirs = runtime_session(test_data / "models/shufflenet_v2_qoperator.onnx", optimize=True)
    check_quantized(pair, [photo(test_data, 224, 224) / 58 - 2], 0.2)


@pytest.fixture
def open_large(route):
    folder = os.environ.get("ULNA_LARGE_MODELS")
    if not folder:
        pytest.skip("set ULNA_LARGE_MODELS to a folder that fetch_large_models.py has filled")
    return lambda name, backend="cpu": make_pair(Path(folder) / f"{name}.onnx", backend, route)


def tokens(batch, length):
    return np.random.default_rng(length).integers(1000, 20000, (batch, length))


@pytest.mark.large
def test_minilm(open_large):
    pair = open_large("minilm")
    for batch, length in [(1, 1), (1, 2), (3, 17), (1, 63), (1, 128), (1, 257), (1, 511), (1, 512)]:
        mask = np.ones((batch, length), np.int64)
        mask[1:, length // 2 :] = 0
        pair.check(tokens(batch, length), mask, np.zeros_like(mask))


@pytest.mark.large
def test_piper(open_large):
    pair = open_large("piper")
    # These make the noise and work out durations, on small tensors.
    pair.off_backend = {"CumSum", "NonZero", "RandomNormalLike", "Range", "ReduceSum"}
    for length in (31, 12):
        phonemes = tokens(1, length) % 100
        pair.check(phonemes, ints(length), np.array([0, 1, 0], np.float32))
    noisy = pair.named([phonemes, ints(length), np.array([0.667, 1, 0], np.float32)])
    first, second = (pair.run(noisy)[0] for _ in range(2))
    assert relative_error(first, second) > 0.01


@pytest.mark.large
@pytest.mark.parametrize("name", ["mobilenet_v2", "resnet50"])
@on_each_backend
def test_torchvision(test_data, open_large, name, backend):
    pair = open_large(name, backend)
    pair.check(photo(test_data, 224, 224) / 58 - 2)
    if (name, backend) == ("mobilenet_v2", "cpu") and isinstance(pair, DirectPair):
        assert pair.ours.memory().arena_bytes <= 6.7e6


@pytest.mark.large
def test_vit(open_large):
    open_large("vit_base").check(floats(1, 3, 224, 224))


@pytest.mark.large
def test_whisper_encoder(open_large):
    open_large("whisper_tiny_encoder").check(floats(1, 80, 3000) / 2)


@pytest.mark.large
def test_distilgpt2_decodes_with_its_cache(open_large):
    pair = open_large("distilgpt2")
    cache = [np.zeros((1, 12, 0, 64), np.float32)] * 12
    fresh = tokens(1, 7)
    for _ in range(4):
        past = cache[0].shape[2]
        total = past + fresh.shape[1]
        mask, positions = np.ones((1, total), np.int64), np.arange(past, total)[None]
        logits, *cache = pair.check(fresh, mask, positions, *cache)
        fresh = logits[:, -1:].argmax(2)

"""Real models through the provider, against ONNX Runtime alone."""

import importlib.util
import os
from pathlib import Path

import numpy as np
import pytest

from onnx_case import floats, ints, relative_error, runtime_session
from provider_case import HOST_VERSION, NAME, device, provider_session, run_traced
from test_onnx_models import photo, speech, tokens, with_exact_sigmoids


class Hosted:
    """One model in ONNX Runtime, with the provider and without."""

    def __init__(self, path, left_to_host=()):
        self.path, self.left_to_host = path, set(left_to_host)
        self.ours = provider_session(path)
        self.theirs = runtime_session(path)
        self.is_traced = False

    def run_both(self, arrays):
        inputs = {info.name: x for info, x in zip(self.ours.get_inputs(), arrays, strict=True)}
        if not self.is_traced:
            nodes = set(run_traced(self.path, inputs, optimize=True)[1])
            assert nodes - self.left_to_host == {"Ulna"} or HOST_VERSION < (1, 24, 4)
            self.is_traced = True
        return self.ours.run(None, inputs), self.theirs.run(None, inputs)

    def check(self, *arrays, tolerance=1e-4):
        results, expected = self.run_both(arrays)
        for actual, wanted in zip(results, expected, strict=True):
            assert relative_error(actual, wanted) < tolerance
        return results

    def check_quantized(self, x, step):
        (actual,), (expected,) = self.run_both([x])
        assert actual.argmax() == expected.argmax()
        assert abs(actual - expected).mean() <= step


@pytest.fixture
def host(test_data):
    return lambda name, *left: Hosted(test_data / "models" / f"{name}.onnx", left)


def test_mnist(test_data, host):
    host("mnist_cnn_float").check(photo(test_data, 28, 28)[:, :1] / 255)


def test_fastestdet(test_data, host):
    model = host("fastestdet_coco_float")
    for scale in (255, 300):
        model.check(photo(test_data, 352, 352) / scale)


def test_yunet_at_several_sizes(test_data, host):
    model = host("yunet_n_dynamic_float")
    model.theirs = runtime_session(with_exact_sigmoids(model.path))
    for batch, height, width in [(1, 128, 96), (2, 160, 128), (1, 128, 96)]:
        model.check(photo(test_data, height, width).repeat(batch, 0))


def test_keyword_spotting_in_float(host):
    host("micro_kws_m_float").check(floats(1, 1960) * 5 + 10)


@pytest.mark.parametrize("form", ["qdq", "qoperator"])
def test_keyword_spotting_in_8_bits(host, form):
    model = host(f"micro_kws_m_{form}")
    for seed in range(8):
        model.check_quantized(floats(1, 1960, seed=seed) * 5 + 10, 1 / 255)


def test_shufflenet_in_8_bits(test_data, host):
    model = host("shufflenet_v2_qoperator")
    # As written, its uint8 inputs and int8 weights saturate in ONNX Runtime without VNNI.
    model.theirs = runtime_session(model.path, optimize=True)
    model.check_quantized(photo(test_data, 224, 224) / 58 - 2, 0.2)


def test_squeezenet_in_float16(test_data, host):
    x = (photo(test_data, 224, 224) / 64 - 2).astype(np.float16)
    host("squeezenet_fp16").check(x, tolerance=5e-3)


def test_basic_pitch(test_data, host):
    host("basic_pitch_float").check(speech(test_data)[:43844].reshape(1, -1, 1))


def test_dtln_over_consecutive_frames(test_data, host):
    model = host("dtln_stage1_float")
    state = np.zeros((1, 2, 128, 2), np.float32)
    for frame in speech(test_data)[8192:12288].reshape(-1, 512):
        _, state = model.check(abs(np.fft.rfft(frame)).astype(np.float32)[None, None], state)


@pytest.mark.parametrize(("rate", "length"), [(16000, 576), (8000, 288)])
def test_silero_over_consecutive_frames(test_data, host, rate, length):
    model = host("silero_vad_float", "If")
    for batch in (1, 2):
        state = np.zeros((2, batch, 128), np.float32)
        for frame in speech(test_data)[: 20 * batch * length].reshape(-1, batch, length):
            _, state = model.check(frame, state, np.array(rate))


@pytest.fixture
def host_large():
    folder = os.environ.get("ULNA_LARGE_MODELS")
    if not folder:
        pytest.skip("set ULNA_LARGE_MODELS to a folder that fetch_large_models.py has filled")
    return lambda name: Hosted(Path(folder) / f"{name}.onnx")


@pytest.mark.large
def test_minilm(host_large):
    model = host_large("minilm")
    for batch, length in [(1, 1), (3, 17), (1, 128), (3, 17)]:
        mask = np.ones((batch, length), np.int64)
        mask[1:, length // 2 :] = 0
        model.check(tokens(batch, length), mask, np.zeros_like(mask))


@pytest.mark.large
def test_piper(host_large):
    model = host_large("piper")
    for length in (31, 12, 12):
        model.check(tokens(1, length) % 100, ints(length), np.array([0, 1, 0], np.float32))


@pytest.mark.skipif(
    not importlib.util.find_spec("fastembed"),
    reason="needs fastembed: scripts/check_release.sh onnxruntime",
)
def test_fastembed_gives_the_same_embeddings(tmp_path):
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = "Xenova/all-MiniLM-L6-v2"
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=384)
    texts = ["The ulna is a bone of the forearm.", "Hello", "A longer text gets no padding. " * 9]
    device()
    embeddings = {}
    for provider in (NAME, "CPUExecutionProvider"):
        embedder = TextEmbedding(name, cache_dir=str(tmp_path), providers=[provider])
        embeddings[provider] = np.array([*embedder.embed(texts), *embedder.embed(texts[0])])
        assert embedder.model.model.get_providers()[0] == provider
    # No error at all would mean that one engine made both.
    assert 0 < relative_error(*embeddings.values()) < 1e-4

"""Another project's package, unchanged, on the provider."""

import importlib.util

import numpy as np
import pytest

from onnx_case import relative_error
from provider_case import NAME, device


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

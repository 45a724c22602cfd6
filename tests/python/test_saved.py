"""`.ulna` files."""

import pickle
import resource
import signal
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ulna
from tiny_models import DIGITS, samples_for

IMAGE = np.random.default_rng(0).random((1, 1, 28, 28), np.float32)
MODEL, PREPARED = 1, 5


def sections(contents):
    """Each one's kind, offset and size, by docs/saved-models.md."""
    magic, version, count, size, _ = struct.unpack_from("<8sIIQQ", contents)
    assert (magic, version, size) == (b"\x89ULNA\r\n\x1a", 1, len(contents))
    return [struct.unpack_from("<QQQ", contents, 32 + 40 * row) for row in range(count)]


def checksum(data):
    """By docs/saved-models.md."""
    mask = 2**64 - 1
    first, second = [0] * 8, [0] * 8
    for line in struct.iter_unpack("<8Q", data + bytes(-len(data) % 64)):
        for i, word in enumerate(line):
            first[i] = (first[i] + (word ^ (word >> 32))) & mask
            second[i] = (second[i] + first[i]) & mask
    result = len(data)
    for pair in zip(first, second, strict=True):
        for value in pair:
            product = ((result ^ value) * 0x9E3779B97F4A7C15) & mask
            result = ((product << 29) | (product >> 35)) & mask
    return result


def flipped(contents, position):
    damaged = bytearray(contents)
    damaged[position] ^= 4
    return damaged


def read_digit(model, **options):
    return ulna.Session(model, **options).run(IMAGE)["probabilities"]


@pytest.fixture
def saved(tmp_path):
    ulna.Session(DIGITS / "digits.onnx").save(tmp_path / "digits.ulna")
    return (tmp_path / "digits.ulna").read_bytes()


def test_a_version_1_file_still_opens():
    """The file must never be made anew. It has external data, and parts that no release can use."""
    session = ulna.Session(Path(__file__).parent / "data/version-1.ulna")
    x = np.float32([[1, 2, 3, 4], [-1, 0, 0, 1]])
    assert_array_equal(session.run(x)["y"], (x @ np.arange(-6, 6).reshape(4, 3)).clip(0))
    assert session.inputs[0].shape == (None, 4)


def test_a_pickle_of_the_first_release_still_opens():
    session = pickle.loads((Path(__file__).parent / "data/version-1.pickle").read_bytes())
    assert_array_equal(session.run(np.float32([-1, 2]))["y"], [0, 2])


def test_the_format_is_as_documented(saved):
    rows = sections(saved)
    assert struct.unpack_from("<Q", saved, 24)[0] == checksum(saved[32 : 32 + 40 * len(rows)])
    kind, offset, size = rows[0]
    assert (kind, saved[offset : offset + size]) == (MODEL, (DIGITS / "digits.onnx").read_bytes())
    assert struct.unpack_from("<Q", saved, offset + size)[0] == checksum(saved[offset:][: 16 << 10])
    assert {kind for kind, _, _ in rows[1:]} == {PREPARED}


def test_real_models_give_the_same_bytes(test_data, tmp_path):
    for path in sorted([*test_data.glob("models/*.onnx"), *test_data.glob("models/*.tflite")]):
        original = ulna.Session(path)
        if "silero" in path.name:
            continue  # Its inputs cannot be made up.
        inputs = samples_for(original)
        expected = original.run(inputs)
        original.save(tmp_path / "model.ulna")
        saved = ulna.Session(tmp_path / "model.ulna")
        assert saved.inputs == original.inputs
        assert saved.metadata == original.metadata
        for name, result in saved.run(inputs).items():
            assert result.tobytes() == expected[name].tobytes(), path.name


def test_it_opens_on_another_kind_of_machine(command, tmp_path, monkeypatch):
    with monkeypatch.context() as other:
        other.setenv("ULNA_CPU_ISA", "portable")
        command("convert", DIGITS / "digits.onnx", "other.ulna")
    assert_array_equal(read_digit(tmp_path / "other.ulna"), read_digit(DIGITS / "digits.onnx"))


def test_external_data_goes_in_and_a_file_can_be_saved_over_itself(tmp_path):
    model = onnx.load(DIGITS / "digits.onnx")
    onnx.save(model, tmp_path / "net.onnx", save_as_external_data=True, location="weights")
    ulna.Session(tmp_path / "net.onnx").save(tmp_path / "net.ulna")
    (tmp_path / "weights").unlink()
    ulna.Session(tmp_path / "net.ulna").save(tmp_path / "net.ulna")
    assert_array_equal(read_digit(tmp_path / "net.ulna"), read_digit(DIGITS / "digits.onnx"))


def test_gpu_programs_go_in_and_run_only_if_trusted(tmp_path):
    options = {"backends": ["opencl"], "cache_dir": ""}
    graph = ulna.GraphBuilder()
    graph.output("y", graph.softmax(graph.input("x", "float32", [3, 32])))
    session = ulna.Session(graph.build(), **options)
    session.save(tmp_path / "gpu.ulna")
    assert PREPARED in [kind for kind, _, _ in sections((tmp_path / "gpu.ulna").read_bytes())]

    # A fresh process has built no program, and leaves those that it builds in its cache.
    for trust, builds in (("", True), ("trust_programs=True", False)):
        cache = tmp_path / f"cache{builds}"
        script = f"""
import numpy, ulna
session = ulna.Session("gpu.ulna", backends=["opencl"], cache_dir="{cache.name}", {trust})
numpy.save("y.npy", session.run(numpy.ones((3, 32), numpy.float32))["y"])
"""
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
        assert_allclose(np.load(tmp_path / "y.npy"), 1 / 32, rtol=1e-6)
        assert cache.exists() == builds


def test_damage_is_refused_or_costs_only_time(saved):
    expected = read_digit(saved)
    for kind, offset, size in sections(saved):
        if kind == PREPARED:
            assert_array_equal(read_digit(flipped(saved, offset + size // 2)), expected)
            continue
        for position in range(offset, offset + size, size // 20):
            with pytest.raises(ulna.Error, match="damaged"):
                read_digit(flipped(saved, position), use_prepared=False)
    for position in range(12, 72):
        try:
            assert_array_equal(read_digit(flipped(saved, position)), expected)
        except ulna.Error as error:
            assert error.kind == "invalid_model"
    for size in (9, 40, len(saved) // 2, len(saved) - 1):
        with pytest.raises(ulna.Error, match="cut off"):
            read_digit(saved[:size])
    with pytest.raises(ulna.Error, match="version 5"):
        read_digit(flipped(saved, 8))


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_write_that_fails_leaves_the_old_file(command, tmp_path, is_killed):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    (tmp_path / "net.ulna").write_text("old")
    status = -signal.SIGXFSZ if is_killed else 1
    arguments = ("convert", DIGITS / "digits.onnx", "net.ulna")
    result = command(*arguments, status=status, preexec_fn=limit_file_size)
    assert (tmp_path / "net.ulna").read_text() == "old"
    if not is_killed:
        assert "too large" in result.stderr
        assert [path.name for path in tmp_path.iterdir()] == ["net.ulna"]

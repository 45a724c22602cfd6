"""The forms of WAV file that `ulna run` reads, seen through a model that copies its input."""

import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tiny_models import identity

TONE = np.sin(np.arange(3000) / 5) / 2
PCM, FLOAT, MU_LAW, EXTENSIBLE = 1, 3, 7, 0xFFFE


def chunk(name, contents, size=None):
    size = len(contents) if size is None else size
    return name + struct.pack("<I", size) + contents + bytes(len(contents) % 2)


def wav(data, bits, width=None, tag=PCM, channels=1, extensible=False, size=None, extra=b""):
    """`size` is what a stream leaves in place of its length. `extra` goes round the samples."""
    frame = channels * (width or bits // 8)
    fields = (EXTENSIBLE if extensible else tag, channels, 16000, 16000 * frame, frame, bits)
    header = struct.pack("<HHIIHH", *fields)
    if extensible:
        header += struct.pack("<HHII", 22, min(bits, 24) if tag == PCM else bits, 0, tag)
        header += bytes.fromhex("00001000800000aa00389b71")
    body = b"WAVE" + chunk(b"fmt ", header) + extra + chunk(b"data", data, size) + extra
    return chunk(b"RIFF", body, size and min(size + 36, 2**32 - 1))


def streamed_with_zeros(file):
    at = file.index(b"data") + 4
    return file[:4] + bytes(4) + file[8:at] + bytes(4) + file[at + 4 :]


def integers(bits, values=TONE):
    return np.round(values * 2 ** (bits - 1)).astype("<i4")


def packed(bits, values=TONE):
    samples = integers(bits, values) + np.int32(128 if bits == 8 else 0)
    return samples.view("u1").reshape(-1, 4)[:, : bits // 8].tobytes()


@pytest.fixture
def hear(command, tmp_path):
    def hear(file, status=0):
        (tmp_path / "net").write_bytes(identity(["n"]))
        (tmp_path / "a.wav").write_bytes(file)
        result = command("run", "net", "a.wav", "--output", ".", status=status)
        return result.stderr if status else np.load(tmp_path / "y.npy")

    return hear


@pytest.mark.parametrize("extensible", [False, True])
@pytest.mark.parametrize("bits", [8, 16, 24, 32])
def test_integers(hear, bits, extensible):
    stereo = np.stack([TONE * 1.5, TONE * 0.5], axis=1).ravel()
    file = wav(packed(bits, stereo), bits, channels=2, extensible=extensible)
    assert_allclose(hear(file), TONE, atol=2.0 ** -min(bits, 24))


@pytest.mark.parametrize("extensible", [False, True])
@pytest.mark.parametrize("bits", [32, 64])
def test_floats_keep_their_values(hear, bits, extensible):
    data = (TONE * 3).astype(f"<f{bits // 8}").tobytes()
    assert_allclose(hear(wav(data, bits, tag=FLOAT, extensible=extensible)), TONE * 3, rtol=1e-7)


def test_mu_law(hear):
    heard = hear(wav(bytes([0xFF, 0x80, 0x00, 0xFF]), 8, tag=MU_LAW))
    assert_allclose(heard * 32768, [0, 32124, -32124, 0])


@pytest.mark.parametrize("count", [10, len(TONE)])
@pytest.mark.parametrize(
    "pad",
    [
        pytest.param(lambda x: x, id="arecord, with the sign"),
        pytest.param(lambda x: x & 0xFFFFFF, id="arecord, with zeros"),
        pytest.param(lambda x: x & 0xFFFFFF | 0x45000000, id="arecord, with junk"),
        pytest.param(lambda x: x << 8, id="in the high bytes"),
    ],
)
def test_24_bits_in_4_bytes(hear, pad, count):
    data = pad(integers(24)[:count]).repeat(2).tobytes()
    assert_allclose(hear(wav(data, 24, width=4, channels=2)), TONE[:count], atol=2.0**-24)


def test_arecord_from_a_device_of_16_bits(hear):
    data = (integers(16) << 8).tobytes()
    assert_allclose(hear(wav(data, 24, width=4, size=2**31)), TONE, atol=2.0**-16)


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 2**31, 2**32 - 1])
@pytest.mark.parametrize(("bits", "width"), [(8, 1), (16, 2), (24, 4)])
def test_a_stream_of_unknown_length(hear, size, bits, width):
    data = integers(bits).tobytes() if width == 4 else packed(bits)
    file = wav(data, bits, width, size=size or None)
    assert_allclose(hear(file if size else streamed_with_zeros(file)), TONE, atol=2.0**-bits)


@pytest.mark.parametrize("width", [3, 4])
def test_other_chunks_are_not_samples(hear, width):
    data = integers(24).tobytes() if width == 4 else packed(24)
    extra = chunk(b"note", b"of odd length")
    assert_allclose(hear(wav(data, 24, width, extra=extra)), TONE, atol=2.0**-24)
    assert "no samples" in hear(wav(b"", 24, width, extra=extra), status=1)


@pytest.mark.parametrize("length", [12, 30, 40, 43, 44, 1000, -1])
def test_a_cut_off_file_is_refused(hear, length):
    assert "cut off" in hear(wav(packed(16), 16)[:length], status=1)


def test_an_unknown_format_is_refused(hear):
    assert "unknown format" in hear(wav(packed(16), 16, tag=0x1234), status=1)

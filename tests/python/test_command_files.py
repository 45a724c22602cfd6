"""`ulna run` on sounds, raw files and folders, and with what a model's metadata says."""

import json
import shutil
import wave

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from tiny_models import DIGITS, identity

TONE = np.sin(np.arange(100) / 5) / 2


def write_wav(path, width=2, channels=1, rate=16000):
    samples = np.round(TONE * 2 ** (8 * width - 1)).astype("<i4") + (128 if width == 1 else 0)
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, width, rate, 0, "NONE", ""))
        file.writeframes(samples.repeat(channels).view("u1").reshape(-1, 4)[:, :width].tobytes())


@pytest.fixture
def feed(command, tmp_path):
    """What an input of this shape gets from the file, or else the refusal."""

    def feed(name, shape, *flags, status=0):
        (tmp_path / "net").write_bytes(identity(shape))
        result = command("run", "net", name, "--output", "out", *flags, status=status)
        return result.stderr if status else np.load(tmp_path / "out/y.npy")

    return feed


@pytest.mark.parametrize(("width", "channels"), [(1, 1), (2, 1), (2, 2), (3, 2), (4, 1)])
def test_sounds_become_waveforms(feed, tmp_path, width, channels):
    write_wav(tmp_path / "Ton é.WAV", width, channels)
    assert_allclose(feed("Ton é.WAV", [1, "n"]), [TONE], atol=2.0 ** (1 - 8 * min(width, 3)))


def test_sounds_are_cut_or_padded(feed, tmp_path):
    write_wav(tmp_path / "a.wav")
    assert_allclose(feed("a.wav", [60]), TONE[:60], atol=1e-4)
    assert_allclose(feed("a.wav", [120]), np.pad(TONE, (0, 20)), atol=1e-4)


def test_unfit_sounds_are_refused(feed, tmp_path):
    write_wav(tmp_path / "a.wav", rate=44100)
    assert "44100 Hz" in feed("a.wav", [100], status=1)
    assert feed("a.wav", [100], "--sample-rate", 44100).shape == (100,)
    write_wav(tmp_path / "a.wav")
    assert "spectrogram" in feed("a.wav", [1, 49, 10], status=1)
    (tmp_path / "a.wav").write_bytes((tmp_path / "a.wav").read_bytes()[:90])
    assert "cut off" in feed("a.wav", [100], status=1)


def test_raw_files_take_the_inputs_type(feed, tmp_path):
    values = np.arange(6, dtype=np.float32)
    values.tofile(tmp_path / "x.raw")
    assert_array_equal(feed("x.raw", ["n", 2]), values.reshape(3, 2))
    assert "24 bytes" in feed("x.raw", [5], status=1)


@pytest.mark.parametrize(("shape", "text"), [(None, "[...]"), ([2, "n", None], "[2, n, ?]")])
def test_a_refusal_shows_the_shape_as_it_is_declared(feed, shape, text):
    assert f"is float32{text}," in feed(DIGITS / "seven.png", shape, status=1)


def test_one_bad_file_in_a_folder_loses_no_other(command, tmp_path):
    folder = tmp_path / "mes photos"
    folder.mkdir()
    shutil.copy(DIGITS / "seven.png", folder / "a été.PNG")
    shutil.copy(DIGITS / "seven.png", folder / "c.png")
    (folder / "b.png").write_bytes((DIGITS / "seven.png").read_bytes()[:100])
    flags = ("--labels", DIGITS / "labels.txt", "--top", 1, "--output", "out")
    result = command("run", DIGITS / "digits.onnx", folder, *flags, status=1)
    assert result.stdout.count("seven") == 2
    assert "b.png" in result.stderr
    assert len(list(tmp_path.glob("out/*/probabilities.npy"))) == 2
    as_json = command("run", DIGITS / "digits.onnx", folder, "--json", status=1)
    assert ["error" in entry for entry in json.loads(as_json.stdout)["files"]] == [
        False,
        True,
        False,
    ]


def test_detections_are_listed_and_drawn(command, test_data, tmp_path):
    photo = test_data / "inputs/photos/cat.bmp"
    model = test_data / "models/ssd_mobilenet_v1_coco_uint8.tflite"
    (cat,) = json.loads(command("run", model, photo, "--json", "--output", ".").stdout)[
        "detections"
    ]
    assert cat["label"] == "cat"
    before = np.asarray(Image.open(photo).convert("RGB"))
    after = np.asarray(Image.open(tmp_path / "detections.png").convert("RGB"))
    changed = (before != after).any(axis=2)
    height, width = changed.shape
    assert changed[height // 2, round(cat["box"]["left"] * width)]
    assert not changed[height // 2, width // 2]


def test_a_sound_is_named_by_the_models_own_labels(command, test_data, tmp_path):
    model = test_data / "models/yamnet_audio_classifier.tflite"
    result = command("run", model, test_data / "inputs/audio/yes_1000ms.wav", "--top", 1)
    assert "Speech" in result.stdout
    write_wav(tmp_path / "a.wav", rate=8000)
    assert "16000 Hz" in command("run", model, "a.wav", status=1).stderr

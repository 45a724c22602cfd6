"""What `ulna run` makes of pictures, seen through a model that copies its input."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image, ImageOps

from tiny_models import identity

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
PHOTO = Image.fromarray(PIXELS)


def encode(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


@pytest.fixture
def feed(command, tmp_path):
    """Gives what the model got, and what the command said."""

    def feed(data, shape, *flags, dtype="float32", status=0):
        (tmp_path / "net").write_bytes(identity(shape, dtype))
        (tmp_path / "ma photo à moi.DAT").write_bytes(data)
        said = command("run", "net", "ma photo à moi.DAT", "--output", ".", *flags, status=status)
        return np.load(tmp_path / "y.npy") if status == 0 else None, said.stderr

    return feed


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        *[(mode, "PNG", {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
        *[(mode, "BMP", {}) for mode in ("1", "L", "P", "RGB")],
        *[(mode, "JPEG", {"subsampling": 0}) for mode in ("L", "RGB", "CMYK")],
        ("RGB", "JPEG", {"subsampling": 0, "progressive": True}),
    ],
)
def test_pictures_decode_as_in_pillow(feed, mode, kind, options):
    data = encode(PHOTO.convert(mode), kind, **options)
    got, said = feed(data, [6, 8, 3], dtype="uint8")
    expected = np.asarray(Image.open(io.BytesIO(data)).convert("RGB"), float)
    # The JPEG standard lets decoders round differently.
    assert_allclose(got, expected, atol=3 if kind == "JPEG" else 0)
    assert kind in said


def test_sixteen_bits_are_kept(feed):
    samples = np.array([[0, 1], [40000, 65535]], np.uint16)
    got, _ = feed(encode(Image.fromarray(samples)), [2, 2])
    assert_allclose(got, samples / 65535, rtol=1e-6)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(feed, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = encode(PHOTO.convert("L"), "JPEG", exif=exif)
    got, said = feed(data, ["height", "width"], dtype="uint8")
    assert_allclose(
        got, np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))), float), atol=1
    )
    assert ("turned upright" in said) == (orientation != 1)


def test_transparency_becomes_white_unless_the_input_has_alpha(feed):
    data = encode(Image.new("RGBA", (2, 2), (0, 100, 255, 51)))
    got, said = feed(data, [2, 2, 3], dtype="uint8")
    assert got[0, 0].tolist() == [204, 224, 255]
    assert "white background" in said
    assert feed(data, [2, 2, 4], dtype="uint8")[0][0, 0].tolist() == [0, 100, 255, 51]


@pytest.mark.parametrize(("width", "height"), [(3, 2), (5, 6), (19, 13), (2, 11)])
def test_resizing_is_pillows_antialiased_bilinear(feed, width, height):
    grey = PHOTO.convert("L")
    got, said = feed(encode(grey), [height, width], "--scale", 1)
    expected = grey.convert("F").resize((width, height), Image.Resampling.BILINEAR)
    assert_allclose(got, expected, atol=1e-3)
    assert f"to {width}x{height}" in said


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ([1, 6, 8, 3], PIXELS[None]),
        (["n", "h", "w", 3], PIXELS[None]),
        (["n", 3, "h", "w"], PIXELS.transpose(2, 0, 1)[None]),
        ([3, 6, 8], PIXELS.transpose(2, 0, 1)),
        ([1, 1, 6, 8], np.asarray(PHOTO.convert("L"))[None, None]),
        (["n", 6, 8], np.asarray(PHOTO.convert("L"))[None]),
    ],
)
def test_layout_and_channels_follow_the_input(feed, shape, expected):
    assert_array_equal(feed(encode(PHOTO), shape, dtype="uint8")[0], expected, strict=True)


def test_shape_flag_sets_an_open_size(feed):
    got, _ = feed(encode(PHOTO), ["n", "c", "h", "w"], "--shape", "x=1x3x10x12")
    assert got.shape == (1, 3, 10, 12)


@pytest.mark.parametrize(
    ("dtype", "flags", "expected", "formula"),
    [
        ("float32", "", PIXELS / 255, "pixel * 0.00392157"),
        ("float16", "", PIXELS / 255, "pixel * 0.00392157"),
        ("uint8", "", PIXELS, "pixel"),
        ("int8", "", PIXELS - 128.0, "(pixel - 128)"),
        ("int32", "", PIXELS, "pixel"),
        ("uint8", "--mean 50 --scale 2", np.clip((PIXELS - 50.0) * 2, 0, 255), "(pixel - 50) * 2"),
        ("float32", "--mean 1,2,3", PIXELS - [1.0, 2, 3], "(pixel - [1, 2, 3])"),
        ("float32", "--scale 1/2,-1,3", PIXELS * [0.5, -1, 3], "pixel * [0.5, -1, 3]"),
    ],
)
def test_values_follow_the_type_and_flags(feed, dtype, flags, expected, formula):
    got, said = feed(encode(PHOTO), [6, 8, 3], *flags.split(), dtype=dtype)
    assert_allclose(got, expected.astype(dtype), rtol=1e-6)
    assert f"each value = {formula}\n" in said


def test_mean_and_scale_give_real_values_for_a_quantised_input(command, test_data):
    # With no metadata, a scale of 1/128 and a zero point of 128, these flags are the default.
    files = (
        test_data / "models/deeplabv3_mnv2_dm05_pascal_uint8.tflite",
        test_data / "inputs/photos/cat.bmp",
    )
    flagged = command("run", *files, "--mean", 128, "--scale", "1/128")
    assert "quantised" in flagged.stderr
    assert flagged.stdout == command("run", *files).stdout


@pytest.mark.parametrize("kind", ["PNG", "BMP", "JPEG"])
def test_cut_off_pictures_are_refused(feed, kind):
    data = encode(PHOTO.resize((64, 64)), kind)
    assert "cut off" in feed(data[: len(data) * 3 // 4], [6, 8, 3], status=1)[1]


def test_a_picture_that_claims_to_be_huge_is_refused(feed):
    data = bytearray(encode(PHOTO, "BMP"))
    data[18:26] = np.int32([60000, -60000]).tobytes()
    assert "too large" in feed(data, [6, 8, 3], status=1)[1]


@pytest.mark.parametrize(
    ("shape", "flags", "cause"),
    [
        ([1, 784], "", "a picture needs"),
        ([2, 6, 8, 3], "", "a picture needs"),
        (["n", "c", "h", "w"], "", "--shape"),
        ([6, 8, 3], "--mean 1,2", "--mean has 2 values"),
    ],
)
def test_inputs_that_cannot_take_the_picture_are_refused(feed, shape, flags, cause):
    assert cause in feed(encode(PHOTO), shape, *flags.split(), status=1)[1]

"""What the command says of NaNs, of guessed sizes, and of files that are not what they seem."""

import io
import json

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from tiny_models import DIGITS, identity, onnx_bytes, sum_and_difference

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 9\n" % (b"0" * 64)
WEB_PAGE = b"\n\n<!DOCTYPE html>\n<html><body>Sign in</body></html>\n"


def report(command, *arguments, **options):
    return json.loads(command(*arguments, "--json", **options).stdout)


@pytest.fixture
def root_of_negative(tmp_path):
    nodes = [
        helper.make_node("Neg", ["x"], ["a"], name="negate"),
        helper.make_node("Sqrt", ["a"], ["b"], name="root"),
        helper.make_node("Exp", ["b"], ["y"], name="last"),
    ]
    (tmp_path / "net").write_bytes(onnx_bytes(nodes, ["x"], ["y"], [3], "float32"))
    for name, values in {"none": [-1, -1, -4], "one": [1, -1, -4], "all": [1, 2, 3]}.items():
        np.save(tmp_path / f"{name}.npy", np.float32(values))


@pytest.mark.parametrize("subcommand", ["check", "compare"])
@pytest.mark.parametrize(("file", "count"), [("none.npy", 0), ("one.npy", 1), ("all.npy", 3)])
def test_nans_are_traced_to_a_layer(command, root_of_negative, subcommand, file, count):
    status = int(subcommand == "compare" and count == 3)
    found = report(command, subcommand, "net", file, status=status)
    assert found["outputs"][0]["nan_count"] == count
    assert found["first_nan_layer"] == ({"name": "root", "op": "Sqrt"} if count else None)
    text = command(subcommand, "net", file, status=status).stdout
    assert (f"y: {count} of 3 values" in text) == ("'root' (Sqrt)" in text) == (count > 0)
    if subcommand == "compare":
        assert found["agrees"] == ("agrees" in text) == (count < 3)


def test_nans_are_traced_to_an_input_or_to_the_baseline(command, root_of_negative, tmp_path):
    np.save(tmp_path / "nan.npy", np.float32([np.nan, -1, -1]))
    assert report(command, "check", "net", "nan.npy")["nan_inputs"] == ["x"]
    assert "made-up inputs" in command("check", "net").stdout
    command("run", "net", "one.npy", "--output", "saved", "--layers")
    found = report(command, "compare", "net", "none.npy", "--saved", "saved", status=1)
    assert found["outputs"][0]["baseline_nan_count"] == 1
    assert found["first_nan_layer"]["name"] == "root"


def write_model(path, node, shape, constant):
    graph = helper.make_graph(
        [node],
        "tiny",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(constant, "c")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    path.write_bytes(model.SerializeToString())


@pytest.mark.parametrize(
    ("shape", "window", "guess"),
    [(["b", 1, "n"], [400], "x=1x1x16000"), (["b", 3, "h", "w"], [7, 7], "x=1x3x224x224")],
)
@pytest.mark.parametrize(
    "line",
    ["check", "bench --runs 1", "compare", "inspect", "inspect --dot --optimized", "convert"],
)
def test_sizes_are_guessed_until_one_works(command, tmp_path, line, shape, window, guess):
    weights = np.ones((2, shape[1], *window), np.float32)
    write_model(tmp_path / "net", helper.make_node("Conv", ["x", "c"], ["y"]), shape, weights)
    result = command(*line.split(), "net")
    assert f"guessed, as with --shape {guess}" in result.stderr
    assert "not known" not in result.stdout


def test_a_later_guess_is_tried(command, tmp_path):
    node = helper.make_node("Reshape", ["x", "c"], ["y"])
    write_model(tmp_path / "net", node, ["n", 5], np.int64([16, 10]))
    assert report(command, "bench", "net", "--runs", 1)["inputs"][0]["shape"] == [32, 5]


def test_a_guess_follows_the_inputs_that_are_given(command, tmp_path):
    (tmp_path / "net").write_bytes(sum_and_difference(["b", "n"]))
    inputs = report(command, "bench", "net", "--runs", 1, "--shape", "a=3x7")["inputs"]
    assert [item["shape"] for item in inputs] == [[3, 7], [3, 7]]


def test_a_failed_guess_is_not_the_models_fault(command, tmp_path):
    node = helper.make_node("Reshape", ["x", "c"], ["y"])
    write_model(tmp_path / "net", node, [1, "n"], np.int64([-1, 37]))
    found = report(command, "check", "net")
    assert (found["runs"], found["tried"], found["blockers"]) == (True, False, [])
    assert "--shape x=" in found["not_tried"]
    for line, status in [("bench", 1), ("compare", 1), ("convert", 0), ("inspect", 0)]:
        said = command(line, "net", status=status).stderr
        assert "guessed" in said
        assert "--shape" in said
    assert report(command, "check", "net", "--shape", "1x74")["tried"]
    assert not report(command, "check", "net", "--shape", "1x75", status=1)["runs"]


@pytest.mark.parametrize(("contents", "kind"), [(LFS_POINTER, "Git LFS"), (WEB_PAGE, "HTML page")])
@pytest.mark.parametrize("name", ["x.png", "x.npy", "x.wav", "x.bin", "labels.txt"])
def test_a_failed_download_is_named(command, tmp_path, contents, kind, name):
    (tmp_path / name).write_bytes(contents)
    flags = [DIGITS / "seven.png", "--labels"] if name == "labels.txt" else []
    assert kind in command("run", DIGITS / "digits.onnx", *flags, name, status=1).stderr


@pytest.mark.parametrize(
    ("marker", "bits", "kind"),
    [
        *((0xC9, 8, "arithmetic-coded"), (0xCA, 8, "arithmetic-coded")),
        *((0xC3, 8, "lossless"), (0xC1, 12, "12-bit")),
    ],
)
def test_a_rare_kind_of_jpeg_is_named(command, tmp_path, marker, bits, kind):
    file = io.BytesIO()
    Image.new("L", (8, 8)).save(file, "JPEG", comment=b"\xff\xc0 is no marker here")
    frame = bytes([0xFF, marker, 0, 11, bits])
    (tmp_path / "x.jpg").write_bytes(file.getvalue().replace(b"\xff\xc0\x00\x0b\x08", frame))
    assert kind in command("run", DIGITS / "digits.onnx", "x.jpg", status=1).stderr


def test_json_holds_no_control_characters(command, tmp_path):
    name = "a\x9b2J\x7f\x80\xa0é"
    node = helper.make_node("Relu", ["x"], [name], name=name)
    (tmp_path / "net").write_bytes(onnx_bytes([node], ["x"], [name], [2], "float32"))
    shown = command("inspect", "net", "--json").stdout
    assert json.loads(shown)["outputs"][0]["name"] == name
    command("bench", "net", "--runs", 1, "--trace", "trace.json")
    assert not set("\x9b\x7f\x80") & set(shown + (tmp_path / "trace.json").read_text())


def test_shape_gives_a_model_another_batch(command, test_data, tmp_path):
    model = test_data / "models/mlperf_tiny_resnet8_cifar10_float.tflite"
    batch = ("--shape", "3x32x32x3")
    pictures = np.random.default_rng(0).uniform(0, 255, (3, 32, 32, 3)).astype(np.float32)
    np.save(tmp_path / "three.npy", pictures)
    np.save(tmp_path / "last.npy", pictures[2:])
    three, last = (
        np.load(
            tmp_path / report(command, "run", model, *flags, "--output", out)["outputs"][0]["file"]
        )
        for flags, out in [(("three.npy", *batch), "a"), (("last.npy",), "b")]
    )
    np.testing.assert_allclose(three[2:], last, atol=1e-5)
    assert report(command, "check", model, *batch)["outputs"][0]["shape"] == [3, 10]
    assert report(command, "bench", model, *batch, "--runs", 1)["inputs"][0]["shape"][0] == 3
    assert report(command, "compare", model, *batch)["agrees"]
    macs = report(command, "inspect", model)["macs"]
    assert report(command, "inspect", model, *batch)["macs"] == 3 * macs
    command("convert", model, "three.ulna", *batch)
    assert report(command, "check", "three.ulna", *batch)["outputs"][0]["shape"] == [3, 10]


def test_a_file_may_be_mapped_and_trusted(command, tmp_path):
    (tmp_path / "net.onnx").write_bytes(identity([2]))
    command("convert", "net.onnx", "--map-file")
    assert report(command, "check", "net.ulna", "--map-file", "--trust-programs")["tried"]

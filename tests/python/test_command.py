"""The `ulna` command: usage, arrays, outputs, labels, `bench` and `devices`."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.lib import format as npy
from numpy.testing import assert_array_equal

import ulna
from tiny_models import DIGITS, DTYPES, identity, sum_and_difference


@pytest.fixture
def run(command, tmp_path):
    """`ulna run` on a model that copies its input, with this array as that input."""

    def run(array, *flags, shape=None, outputs=("y",), status=0):
        (tmp_path / "net").write_bytes(identity(shape or array.shape, array.dtype.name, outputs))
        np.save(tmp_path / "x.npy", array)
        return command("run", "net", "x.npy", *flags, status=status)

    return run


@pytest.fixture
def two_inputs(tmp_path):
    (tmp_path / "net").write_bytes(sum_and_difference())
    np.save(tmp_path / "big.npy", np.float32([5, 7]))
    np.save(tmp_path / "n=1.npy", np.float32([1, 2]))


def first_output(result):
    return json.loads(result.stdout)["outputs"][0]


@pytest.mark.parametrize(
    "subcommand", ["", "run", "bench", "inspect", "check", "compare", "convert", "devices"]
)
def test_help_has_examples(command, subcommand):
    assert "Examples:" in command(*subcommand.split(), "--help").stdout


def test_version(command):
    assert command("--version").stdout == f"ulna {ulna.__version__}\n"


@pytest.mark.parametrize(
    "line",
    [
        *("", "fly", "run", "devices extra", "bench net --runs 0", "run net --colour"),
        *("run net --top 0", "run net --threads -1", "run net --threads many"),
        *("run net --precision fp8", "run net --shape x=1x", "run net --shape x=1x-2"),
        *("run net --mean grey", "run net --scale 1/0", "run net --scale nan"),
    ],
)
def test_wrong_usage_exits_2(command, line):
    result = command(*line.split(), status=2)
    assert result.stderr
    assert not result.stdout


@pytest.mark.parametrize("files", ["big.npy n=1.npy", "b=n=1.npy a=big.npy", "b=n=1.npy big.npy"])
def test_files_go_to_inputs_by_name_or_in_order(command, two_inputs, files):
    result = command("run", "--backend", "reference,cpu", "net", *files.split())
    assert result.stdout == "sum: float32[2]  [6, 9]\ndifference: float32[2]  [4, 5]\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("absent", "absent"),
        ("big.npy", "big.npy"),
        ("net big.npy", "no file was given for input 'b'"),
        ("net big.npy big.npy big.npy", "no input is left"),
        ("net c=big.npy", "no input named 'c': the model takes 'a' float32[2], 'b' float32[2]"),
        ("net a=big.npy a=big.npy", "given twice"),
        ("net big.npy absent.npy", "cannot open absent.npy"),
        ("net big.npy net", "unknown kind"),
        ("net big.npy big.npy --backend abacus", "abacus"),
        ("net big.npy big.npy --shape 2", "needs the name"),
        ("net big.npy big.npy --shape a=3 --shape b=3", "takes the shape [3], not [2]"),
        ("net big.npy big.npy --mean 1", "apply to pictures"),
        ("net big.npy big.npy --output big.npy", "cannot make the folder"),
    ],
)
def test_refusals_exit_1_and_name_the_cause(command, two_inputs, line, cause):
    result = command("run", *line.split(), status=1)
    assert cause in result.stderr
    assert not result.stdout


def test_a_full_disk_is_an_error(command):
    with Path("/dev/full").open("w") as full:
        assert "cannot write" in command("devices", stdout=full, status=1).stderr


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 2), (3,), (2, 3)])
def test_arrays_pass_through(run, tmp_path, dtype, shape):
    array = np.random.default_rng(0).uniform(0, 100, shape).astype(dtype)
    output = first_output(run(array, "--output", "new/folder", "--json"))
    assert output["values"] == array.ravel().tolist()
    written = np.load(tmp_path / output["file"])
    assert_array_equal(
        written.view(dtype) if written.dtype == "V2" else written, array, strict=True
    )


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<i2", ">i2"])
def test_every_form_of_npy_is_read(command, tmp_path, version, order, dtype):
    (tmp_path / "net").write_bytes(identity([2, 3, 2], "int16"))
    with (tmp_path / "x.NPY").open("wb") as file:
        npy.write_array(file, np.arange(12).reshape(2, 3, 2).astype(dtype, order), version)
    assert first_output(command("run", "net", "x.NPY", "--json"))["values"] == list(range(12))


@pytest.mark.parametrize("batch", [1, "n"])
def test_a_missing_batch_axis_is_added(run, batch):
    result = run(np.zeros((2, 3), np.float32), "--json", shape=[batch, 2, 3])
    assert first_output(result)["shape"] == [1, 2, 3]
    assert "added a batch axis" in result.stderr


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "empty"),
        (lambda data: data[:9], "cut off"),
        (lambda data: data[:-1], "cut off"),
        (lambda data: data.replace(b"NUMPY\x01", b"NUMPY\x04"), "version 4"),
        (lambda data: data.replace(b"<f4", b"<c8"), "'<c8'"),
        (lambda data: data.replace(b"<f4", b"<i4"), "int32"),
        (lambda data: data.replace(b"shape", b"shade"), "no 'shape'"),
        (lambda data: data.replace(b"(2,)", b"(-2)"), "not a dimension"),
        (lambda data: data.replace(b"(2,), }" + b" " * 12, b"(9999999999999,), }"), "cut off"),
    ],
)
def test_damaged_arrays_are_refused(command, two_inputs, tmp_path, damage, cause):
    (tmp_path / "bad.npy").write_bytes(damage((tmp_path / "big.npy").read_bytes()))
    assert cause in command("run", "net", "big.npy", "bad.npy", status=1).stderr


def test_output_names_become_safe_file_names(run, tmp_path):
    names = ["../up", "a/b", "a:b", "-x", "n" * 300, "\x1b[31m\x9b"]
    result = run(np.float32([1]), "--output", "out", outputs=names)
    expected = {"_._up", "a_b", "a_b-2", "_x", "n" * 100, "__31m__"}
    assert {path.name for path in (tmp_path / "out").iterdir()} == {f"{n}.npy" for n in expected}
    assert not {"\x1b", "\x9b"} & set(result.stdout)


def test_large_outputs_are_summarised(run):
    array = np.append(np.arange(19), np.nan).astype(np.float32).reshape(2, 2, 5)
    assert run(array).stdout == "y: float32[2, 2, 5]  min 0, max 18, mean 9, 1 NaN\n"


def test_each_item_of_a_batch_is_ranked(run):
    top = first_output(run(np.float32([[1, np.nan, 3], [6, 5, 4]]), "--top", 2, "--json"))["top"]
    assert [(entry["item"], entry["index"]) for entry in top] == [(0, 2), (0, 0), (1, 0), (1, 1)]


@pytest.mark.parametrize(
    "text",
    [
        "cat\ncafé au lait\n30 km/h",
        "\ufeffcat\r\ncafé au lait\r\n30 km/h\r\n\r\n \r\n",
        "cat\rcafé au lait\r30 km/h\r",
        "0 cat\n1 café au lait\n2 30 km/h\n",
        "2: 30 km/h\n0: cat\n1:\tcafé au lait\n",
        "1. cat\n2. café au lait\n3. 30 km/h\n",
    ],
)
def test_ordinary_label_files_work(run, tmp_path, text):
    (tmp_path / "labels").write_bytes(text.encode())
    top = first_output(run(np.float32([[3, 2, 1]]), "--labels", "labels", "--json"))["top"]
    assert [entry["label"] for entry in top] == ["cat", "café au lait", "30 km/h"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0\n1\n2", ["0", "1", "2"]),
        ("30 km/h\n50 km/h\n70 km/h", ["30 km/h", "50 km/h", "70 km/h"]),
        ("cat\n\ndog", ["cat", None, "dog"]),
        ("0 cat\n2 dog", ["cat", None, "dog"]),
    ],
)
def test_numbers_and_gaps_in_labels(run, tmp_path, text, expected):
    (tmp_path / "labels").write_text(text)
    top = first_output(run(np.float32([[3, 2, 1]]), "--labels", "labels", "--json"))["top"]
    assert [entry.get("label") for entry in top] == expected


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"a\nb\n", "has 2 labels, but no output holds scores for that many classes"),
        (b"\n\n", "no labels"),
        ("a\né\nc".encode("latin-1"), "line 2 is not UTF-8"),
        ("a\nb\nc".encode("utf-16"), "line 1 is not UTF-8"),
    ],
)
def test_unfit_labels_are_refused(run, tmp_path, data, cause):
    (tmp_path / "labels").write_bytes(data)
    assert cause in run(np.float32([[3, 2, 1]]), "--labels", "labels", status=1).stderr


@pytest.mark.parametrize(("labels", "classes"), [(1001, 1000), (1000, 1001)])
def test_imagenets_background_class_is_allowed_for(run, tmp_path, labels, classes):
    (tmp_path / "labels").write_text("thing\n" * (labels - 1) + "last\n")
    result = run(np.arange(classes, dtype=np.float32)[None], "--labels", "labels", "--top", 1)
    assert f"last (class {classes - 1})" in result.stdout
    assert "background" in result.stderr


def test_the_sample_digit_is_read(command):
    files = [DIGITS / "digits.onnx", DIGITS / "seven.png", "--labels", DIGITS / "labels.txt"]
    assert command("run", *files).stdout.splitlines()[1].endswith("seven (class 7)")


def test_the_cat_is_named_with_real_scores(command, test_data):
    result = command(
        *("run", test_data / "models/mobilenet_v2_100_224_int8.tflite"),
        *(test_data / "inputs/photos/cat.bmp", "--top", 3, "--json"),
        *("--labels", test_data / "inputs/labels/imagenet_labels.txt"),
    )
    best = first_output(result)["top"][0]
    assert best["label"] == "Egyptian cat"
    assert 0.3 < best["score"] < 1


def test_bench_reports_times_and_memory(command):
    report = json.loads(command("bench", DIGITS / "digits.onnx", "--runs", 7, "--json").stdout)
    latency, memory = report["latency_ms"], report["memory"]
    assert report["runs"] == 7
    assert (
        0 < latency["min"] <= latency["p50"] <= latency["p90"] <= latency["p99"] <= latency["max"]
    )
    assert report["runs_per_second"] == pytest.approx(1000 / latency["mean"])
    assert memory["peak_resident_bytes"] > memory["arena_bytes"] > 0


def test_bench_fills_in_open_dimensions(command, tmp_path):
    (tmp_path / "batch").write_bytes(identity(["n", 3]))
    (tmp_path / "length").write_bytes(identity([1, "n"]))
    assert "float32[1, 3]" in command("bench", "batch", "--runs", 1).stdout
    assert "--shape x=1x16000" in command("bench", "length", "--runs", 1).stderr
    assert "float32[1, 9]" in command("bench", "--shape", "x=1x9", "length", "--runs", 1).stdout


def test_devices(command):
    backends = json.loads(command("devices", "--json").stdout)["backends"]
    assert [backend["name"] for backend in backends] == [info.name for info in ulna.devices()]
    wrong = os.environ | {"ULNA_CPU_ISA": "abacus"}
    assert "abacus" in command("devices", env=wrong, status=1).stderr

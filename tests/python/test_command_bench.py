"""`ulna bench` over ranges of shapes and folders of inputs, and the tables of its profile."""

import json

import numpy as np
import pytest
from onnx import helper

from tiny_models import DIGITS, identity, onnx_bytes, sum_and_difference


def bench(command, *arguments):
    return json.loads(command("bench", *arguments, "--json").stdout)


def counts(report):
    return report["new_shapes"]["runs"], report["runs"]


def write_arrays(folder, lengths):
    folder.mkdir()
    for index, length in enumerate(lengths):
        np.save(folder / f"{index}.npy", np.zeros((1, length), np.float32))


@pytest.fixture(autouse=True)
def models(tmp_path):
    (tmp_path / "one").write_bytes(identity(["n", "m"]))
    (tmp_path / "two").write_bytes(sum_and_difference([1, "n"]))


@pytest.mark.parametrize(
    ("line", "shapes"),
    [
        ("one --shape 1x4..13", 10),
        ("one --shape 1x5..5", 1),
        ("one --shape 1x8..30:8", 3),
        ("one --shape 1..3x1..3", 9),
        ("two --shape a=1x2..7", 6),
        ("two --shape a=1x2..7 --shape b=1x2..7", 6),
        ("two --shape *=1x2..7", 6),
    ],
)
def test_each_shape_of_a_range_comes_once_and_is_repeated(command, line, shapes):
    report = bench(command, *line.split(), "--runs", 100)
    assert counts(report) == (shapes - 1, shapes)
    assert (report["new_shapes"]["latency_ms"] is None) == (shapes == 1)
    assert len({tuple(item["shape"]) for item in report["inputs"]}) == 1


def test_runs_cuts_a_range_short(command):
    report = bench(command, "one", "--shape", "2x10..900:10", "--runs", 4)
    assert counts(report) == (3, 4)
    assert report["inputs"][0]["shape"] in [[2, size] for size in range(10, 901, 10)]
    latency = report["new_shapes"]["latency_ms"]
    assert 0 < latency["min"] <= latency["p50"] <= latency["max"]
    assert "new_shapes" not in bench(command, "one", "--shape", "2x10", "--runs", 1)


def test_the_profile_and_the_trace_of_a_range_show_planning(command, tmp_path):
    report = bench(command, "one", "--shape", "2x3..9", "--profile", "--trace", "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    (planning,) = [event for event in events if event["name"] == "planning"]
    assert report["new_shapes"]["planning_ms"] == pytest.approx(planning["dur"] / 1000)


def test_a_guess_is_told_once(command):
    result = command("bench", "two", "--shape", "a=1x2..7")
    assert result.stderr.count("guessed") == 1
    assert {"new", "repeats"} <= {line.split()[0] for line in result.stdout.splitlines()}


def test_a_folder_has_new_shapes_and_repeats(command, tmp_path):
    for name in ("left", "right"):
        write_arrays(tmp_path / name, [3, 5, 3, 5, 5, 3, 9])
    assert counts(bench(command, "one", "left")) == (2, 7)
    assert counts(bench(command, "one", "left", "--runs", 4)) == (1, 4)
    report = bench(command, "two", "b=right", "left")
    assert counts(report) == (2, 7)
    assert [item["shape"] for item in report["inputs"]] == [[1, 9], [1, 9]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("two long short", "long has 3 and short has 2"),
        ("two long --shape b=1x1..3", "not both"),
        ("one long/0.npy --shape 1x1..3", "has a file"),
        ("one --shape 1x1..9000000000", "at most"),
        ("one --shape 1..9000000000000x1..9223372036854775807", "error"),
        ("one empty", "empty has no"),
        ("two short other", "short/1.npy other/1.npy"),
        ("even --shape 1x3..9:2", "at [1, "),
    ],
)
def test_bad_requests_are_named(command, tmp_path, line, cause):
    folders = {"long": [2, 3, 4], "short": [2, 3], "other": [2, 4], "empty": []}
    for name, lengths in folders.items():
        write_arrays(tmp_path / name, lengths)
    nodes = [
        helper.make_node("Constant", [], ["pairs"], value_ints=[-1, 2]),
        helper.make_node("Reshape", ["x", "pairs"], ["y"]),
    ]
    (tmp_path / "even").write_bytes(onnx_bytes(nodes, ["x"], ["y"], [1, "n"], "float32"))
    assert cause in command("bench", *line.split(), status=1).stderr


@pytest.mark.parametrize(
    "line",
    [*(f"bench {sizes}" for sizes in ["9..3", "..3", "3..", "-1..3", "1..3:0", "3:1"]), "run 1..3"],
)
def test_a_malformed_range_is_wrong_usage(command, line):
    subcommand, sizes = line.split()
    assert "is not a shape" in command(subcommand, "one", f"--shape=1x{sizes}", status=2).stderr


def test_the_profile_sums_by_operator(command):
    report = bench(command, DIGITS / "digits.onnx", "--runs", 3, "--profile")
    times = [row["ms"] for row in report["operators"]]
    assert times == sorted(times, reverse=True)
    assert sum(row["layers"] for row in report["operators"]) == len(report["profile"])
    for row in report["operators"]:
        layers = [layer for layer in report["profile"] if layer["op"] == row["op"]]
        assert row["ms"] == pytest.approx(sum(layer["ms"] for layer in layers))
        assert row["macs"] == sum(layer["macs"] for layer in layers)


def test_the_profile_opens_with_the_slowest_layers(command, tmp_path):
    nodes = [helper.make_node("Softmax", [f"t{i}"], [f"t{i + 1}"]) for i in range(12)]
    (tmp_path / "chain").write_bytes(onnx_bytes(nodes, ["t0"], ["t12"], [64, 64], "float32"))
    shown = command("bench", "chain", "--runs", 3, "--profile").stdout
    slowest, operators, everything = (part.splitlines()[2:] for part in shown.split("\n\n")[1:])
    times = sorted((float(line.split()[0]) for line in everything), reverse=True)
    assert len(times) == 12
    assert [float(line.split()[0]) for line in slowest] == times[:10]
    assert operators[0].split()[-2:] == ["12", "Softmax"]

"""`ulna inspect`, `check`, `compare` and `convert`, and the reports of `bench`."""

import json
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest
from onnx import helper

import ulna
from tiny_models import DIGITS, identity, onnx_bytes, sum_and_difference

MODEL = DIGITS / "digits.onnx"
AWKWARD = 'a"b\\"];<script>document.title="hit"</script>&amp;é'


def report(command, *arguments, **options):
    return json.loads(command(*arguments, "--json", **options).stdout)


@pytest.fixture
def awkward_model(tmp_path):
    nodes = [
        helper.make_node("Softmax", [AWKWARD], ["t"], name=AWKWARD),
        helper.make_node("Softmax", ["t"], ["y"], name="second"),
    ]
    (tmp_path / "net").write_bytes(onnx_bytes(nodes, [AWKWARD], ["y"], [4, 64], "float32"))
    return "net"


def test_inspect_counts_operators_work_and_weights(command):
    found = report(command, "inspect", MODEL)
    convolutions = 9 * (28 * 28 * 16 + 14 * 14 * 16 * 32 + 7 * 7 * 32 * 48)
    assert found["operators"]["Conv"] == {"count": 3, "macs": convolutions}
    assert found["macs"] == convolutions + 432 * 10
    weights = onnx.load(MODEL).graph.initializer
    assert found["weight_count"] == sum(np.prod(tensor.dims) for tensor in weights)
    assert found["metadata"]["properties"]["producer"] == "pytorch"
    assert "image: float32[1, 1, 28, 28]" in command("inspect", MODEL).stdout


def test_inspect_names_open_dimensions(command, tmp_path):
    (tmp_path / "net").write_bytes(identity(["batch", None, 3, "steps"]))
    assert "y: float32[batch, ?, 3, steps]" in command("inspect", "net").stdout
    [described] = report(command, "inspect", "net")["inputs"]
    assert described["shape"] == [None, None, 3, None]
    assert described["dimension_names"] == ["batch", None, None, "steps"]


@pytest.mark.parametrize("flags", [[], ["--optimized"]])
def test_graphviz_shows_names_as_they_are(command, awkward_model, flags):
    graph = command("inspect", awkward_model, "--dot", *flags).stdout
    drawn = subprocess.run(
        ["dot", "-Tjson"], input=graph, text=True, capture_output=True, check=True
    )
    nodes = json.loads(drawn.stdout)["objects"]
    texts = [step["text"] for node in nodes for step in node["_ldraw_"] if "text" in step]
    assert len(nodes) == 4
    assert texts.count(AWKWARD) == 2


def test_check_lists_every_blocker(command, tmp_path):
    nodes = [
        helper.make_node("Frobnicate", ["x"], ["t"], name="first"),
        helper.make_node("Relu", ["t"], ["y"], name="second", colour="red"),
    ]
    (tmp_path / "net").write_bytes(onnx_bytes(nodes, ["x"], ["y"], [2], "float32"))
    found = report(command, "check", "net", status=1)
    assert not found["runs"]
    assert [blocker["layer"] for blocker in found["blockers"]] == ["first", "second"]
    assert "colour" in found["blockers"][1]["reason"]
    assert report(command, "inspect", "net")["operators"].keys() == {"Frobnicate", "Relu"}


def test_check_lists_fallbacks(command, tmp_path):
    nodes = [helper.make_node("Det", ["x"], ["y"], name="rare")]
    (tmp_path / "net").write_bytes(onnx_bytes(nodes, ["x"], ["y"], None, "float32"))
    found = report(command, "check", "net", "--shape", "3x3")
    assert found["runs"]
    assert [(item["layer"], item["backend"]) for item in found["fallbacks"]] == [
        ("rare", "reference")
    ]
    assert not report(command, "check", "net", "--shape", "3x3", "--no-fallback", status=1)["runs"]


def test_compare_names_the_first_layer_that_differs(command, tmp_path):
    picture = DIGITS / "seven.png"
    assert report(command, "compare", MODEL, picture)["agrees"]
    command("run", MODEL, picture, "--output", "good", "--layers")
    assert report(command, "compare", MODEL, picture, "--saved", "good")["agrees"]

    model = onnx.load(MODEL)
    changed = [node for node in model.graph.node if node.op_type == "Relu"][1]
    changed.op_type = "Neg"
    onnx.save(model, tmp_path / "changed.onnx")
    found = report(command, "compare", "changed.onnx", picture, "--saved", "good", status=1)
    assert found["first_layer"]["name"] == changed.name


def test_large_integers_are_reported_and_compared_exactly(command, tmp_path):
    (tmp_path / "net").write_bytes(identity([1], "int64"))
    np.save(tmp_path / "even.npy", np.int64([2**60]))
    np.save(tmp_path / "odd.npy", np.int64([2**60 + 1]))
    shown = report(command, "run", "net", "odd.npy", "--output", "odd")
    assert shown["outputs"][0]["values"] == [2**60 + 1]
    assert str(2**60 + 1) in command("run", "net", "odd.npy").stdout
    assert not report(command, "compare", "net", "even.npy", "--saved", "odd", status=1)["agrees"]


def test_compare_takes_another_precision(command):
    flags = ("compare", MODEL, "--backend", "opencl", "--precision", "fp16")
    assert report(command, *flags)["agrees"]
    assert not report(command, *flags, "--tolerance", 1e-9, status=1)["agrees"]


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_compare_shows_what_bf16_costs(command, backend):
    flags = ("compare", MODEL, "--backend", backend, "--precision", "bf16")
    assert report(command, *flags)["agrees"]
    rounds = any("bf16" in info.precisions for info in ulna.devices() if info.name == backend)
    assert report(command, *flags, "--tolerance", 0, status=int(rounds))["agrees"] != rounds


def test_convert_keeps_open_dimensions(command, tmp_path):
    (tmp_path / "net.onnx").write_bytes(sum_and_difference(["n", "m"]))
    command("convert", "net.onnx")
    assert report(command, "inspect", "net.ulna")["inputs"][0]["shape"] == [None, None]
    prepared = report(command, "convert", MODEL, "a.ulna")["bytes"]
    assert report(command, "convert", MODEL, "b.ulna", "--portable")["bytes"] < prepared


def test_bench_profiles_and_traces(command, tmp_path):
    found = report(command, "bench", MODEL, "--runs", 3, "--profile", "--trace", "trace.json")
    layers = {name for row in found["profile"] for name in (row["layer"], *row["fused_layers"])}
    convolutions = {node.name for node in onnx.load(MODEL).graph.node if node.op_type == "Conv"}
    assert convolutions <= layers
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert convolutions <= {event["name"] for event in events}


def test_a_link_is_written_through_and_not_replaced(command, tmp_path):
    (tmp_path / "link").symlink_to("trace.json")
    for _ in ("dangling", "to a file"):
        command("bench", MODEL, "--runs", 1, "--trace", "link")
        assert (tmp_path / "link").is_symlink()
    assert "traceEvents" in (tmp_path / "trace.json").read_text()


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium: scripts/setup.sh extras")
def test_the_report_in_a_browser(command, awkward_model, tmp_path):
    command("bench", awkward_model, "--runs", 3, "--report", "report.html")
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    address = (tmp_path / "report.html").as_uri()
    shown = subprocess.run(
        ["chromium", *flags, address], capture_output=True, text=True, timeout=60
    )
    page = Page(shown.stdout)
    assert AWKWARD in page.texts
    assert {"svg", "rect", "table"} <= set(page.tags)
    assert "script" not in page.tags
    assert page.links == []

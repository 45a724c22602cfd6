"""No program writes over a file that it reads, or two things to one file."""

import subprocess

import numpy as np
import onnx
import pytest

from folders import BUILD
from tiny_models import DIGITS, identity

EXECUTE_NETWORK = BUILD / "ExecuteNetwork"


@pytest.fixture
def untouched(tmp_path):
    """Makes a model with external data, and its inputs. Gives a check that nothing is written."""
    model = onnx.load(DIGITS / "digits.onnx")
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    np.save(tmp_path / "x.npy", np.zeros((1, 1, 28, 28), np.float32))
    np.save(tmp_path / "expected.npy", np.zeros((1, 10), np.float32))
    (tmp_path / "labels.txt").write_bytes((DIGITS / "labels.txt").read_bytes())
    (tmp_path / "soft").symlink_to("m.onnx")
    (tmp_path / "hard").hardlink_to(tmp_path / "m.onnx")
    (tmp_path / "here").symlink_to(".")
    (tmp_path / "dangling").symlink_to("new.json")

    def snapshot():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def untouched(action):
        before = snapshot()
        said = action().stderr
        assert snapshot() == before
        return said

    return untouched


@pytest.mark.parametrize(
    "name", ["m.onnx", "./m.onnx", "soft", "hard", "here/m.onnx", "new/../soft", "m.data"]
)
@pytest.mark.parametrize(
    "line",
    ["convert m.onnx", "convert --portable soft", "bench m.onnx --report", "bench hard --trace"],
)
def test_the_model_is_kept(command, untouched, line, name):
    assert "written over" in untouched(lambda: command(*line.split(), name, status=1))


def test_bench_keeps_its_inputs(command, untouched):
    line = "bench m.onnx image=x.npy --trace new.json --report x.npy"
    assert "written over" in untouched(lambda: command(*line.split(), status=1))


@pytest.mark.parametrize("other", ["new.json", "here/new.json", "dangling"])
def test_two_outputs_need_two_files(command, untouched, other):
    line = f"bench m.onnx --trace new.json --report {other}"
    assert "one file" in untouched(lambda: command(*line.split(), status=1))


def test_a_device_may_take_two_outputs(command, untouched):
    line = "bench m.onnx --runs 1 --trace /dev/null --report /dev/null"
    assert untouched(lambda: command(*line.split())).count("wrote") == 2


@pytest.mark.parametrize("victim", ["m.onnx", "m.data", "x.npy", "labels.txt"])
def test_an_output_folder_holds_no_input(command, untouched, tmp_path, victim):
    (tmp_path / "probabilities.npy").symlink_to(victim)
    line = "run m.onnx x.npy --labels labels.txt --output ."
    assert "written over" in untouched(lambda: command(*line.split(), status=1))


def test_a_folder_of_inputs_is_kept(command, untouched, tmp_path):
    (tmp_path / "out/x.npy").mkdir(parents=True)
    (tmp_path / "out/x.npy/probabilities.npy").symlink_to(tmp_path / "expected.npy")
    assert "written over" in untouched(
        lambda: command("run", "m.onnx", ".", "--output", "out", status=1)
    )


def test_a_saved_layer_that_is_fed_back_is_kept(command, untouched, tmp_path):
    (tmp_path / "net").write_bytes(identity([1, 10]))
    command("run", "net", "expected.npy", "--output", "out", "--layers")
    (layer,) = (tmp_path / "out/layers").iterdir()
    line = ("run", "net", layer, "--output", "out")
    assert "written over" in untouched(lambda: command(*line, "--layers", status=1))
    command(*line)


def test_only_a_saved_model_is_prepared_again_in_its_place(command, untouched, tmp_path):
    command("convert", "m.onnx", "--portable")
    portable = (tmp_path / "m.ulna").stat().st_size
    command("convert", "m.ulna")
    assert (tmp_path / "m.ulna").stat().st_size > portable
    assert (
        "seven" in command("run", "m.ulna", DIGITS / "seven.png", "--labels", "labels.txt").stdout
    )
    assert "written over" in untouched(
        lambda: command("bench", "m.ulna", "--trace", "m.ulna", status=1)
    )
    (tmp_path / "misnamed.ulna").write_bytes(identity([1]))
    assert "written over" in untouched(lambda: command("convert", "misnamed.ulna", status=1))


@pytest.mark.parametrize(
    "flags", ["-w soft", "-w m.data", "-w x.npy", "-w expected.npy -C expected.npy", "-v"]
)
def test_execute_network_keeps_its_inputs(untouched, tmp_path, flags):
    (tmp_path / "m.dot").symlink_to("m.data")
    line = [EXECUTE_NETWORK, *f"-m m.onnx -c CpuAcc -d x.npy {flags}".split()]
    said = untouched(lambda: subprocess.run(line, cwd=tmp_path, capture_output=True, text=True))
    assert "written over" in said

"""One program on Arm NN, 20.08 or 23.08, and on Ulna, and `ExecuteNetwork`."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose

from folders import BUILD
from tiny_models import identity, sum_and_difference

ON_ARMNN = BUILD / "tests/armnn/portable_on_armnn"
ON_ULNA = BUILD / "tests/armnn/portable_on_ulna"
EXAMPLE = BUILD / "tests/armnn/example"
needs_armnn = pytest.mark.skipif(
    not ON_ARMNN.exists(), reason="needs Arm NN: scripts/setup.sh extras"
)


def results_of(*command):
    return parse(subprocess.run(command, capture_output=True, text=True))


def parse(done):
    """Each result's element size, shape and numbers, by name."""
    assert (done.returncode, done.stderr) == (0, "")
    rows = [line.split("\t") for line in done.stdout.splitlines()]
    return {name: (int(size), shape, np.float32(text.split())) for name, size, shape, text in rows}


def differing(ours, theirs, at_least=300):
    """The names of the results that both have, and that do not agree."""
    assert len(ours.keys() & theirs.keys()) >= at_least
    names = []
    for name in ours.keys() & theirs.keys():
        size, shape, numbers = ours[name]
        # Arm NN rounds halves away from zero, and its QLstm rounds every gate too.
        tolerance = 2e-5 if size == 4 else 0 if "Comparison" in name else 1
        if shape != theirs[name][1] or not np.allclose(
            numbers, theirs[name][2], 1e-5, tolerance, True
        ):
            names.append(name)
    return names


def is_23_08(results):
    return any(name.startswith("later") for name in results)


@needs_armnn
@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_layers_agree_with_arm_nn(backend):
    ours, theirs = results_of(ON_ULNA, backend), results_of(ON_ARMNN, "CpuRef")
    assert theirs.keys() <= ours.keys()
    assert not differing(ours, theirs)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A folder with Ulna's file of each network, and their results."""
    folder = tmp_path_factory.mktemp("armnn")
    return folder, results_of(ON_ULNA, "CpuAcc", "--write", folder)


def test_files_give_the_results_of_their_networks(written):
    folder, direct = written
    again = results_of(ON_ULNA, "CpuAcc", "--read", folder)
    np.testing.assert_equal(again, direct)


@needs_armnn
def test_arm_nns_files_load(tmp_path):
    theirs = results_of(ON_ARMNN, "CpuRef", "--write", tmp_path)
    ours = results_of(ON_ULNA, "CpuAcc", "--read", tmp_path)
    # Arm NN writes a SoftReLu as a Sigmoid, and 20.08 writes no axis for a Softmax.
    lost = ("Activation 5 ",) if is_23_08(theirs) else ("Activation 5 ", "Softmax ")
    assert all(name.startswith("Lstm 0") for name in theirs.keys() - ours.keys())
    assert all(name.startswith(lost) for name in differing(ours, theirs))


@needs_armnn
def test_ulnas_files_load_in_arm_nn(written, tmp_path):
    if not is_23_08(results_of(ON_ARMNN, "CpuRef")):
        pytest.skip("needs Arm NN 23.08: scripts/check_release.sh armnn")
    folder, ours = written
    # It cannot read these two from its own files either.
    ignored = shutil.ignore_patterns("Activation 5 *", "Lstm 0.*")
    shutil.copytree(folder, tmp_path / "files", ignore=ignored)
    assert not differing(ours, results_of(ON_ARMNN, "CpuRef", "--read", tmp_path / "files"))


def test_damaged_files_are_refused_or_run(written, tmp_path):
    sound = (written[0] / "Convolution2d NHWC QAsymmU8.armnn").read_bytes()
    path = tmp_path / "net.armnn"
    command = [BUILD / "ExecuteNetwork", "-m", path, "-c", "CpuAcc"]
    statuses = set()
    for place in range(0, len(sound), 29):
        path.write_bytes(sound[:place] + b"\x7f" + sound[place + 1 :] if place else sound[:-9])
        statuses.add(subprocess.run(command, capture_output=True).returncode)
    assert statuses == {0, 1}


def test_a_file_of_arm_nns_format_is_executed(written, tmp_path):
    (tmp_path / "x.txt").write_text("3 -4")
    path = written[0] / "later Cast.armnn"
    command = [BUILD / "ExecuteNetwork", "-m", path, "-c", "CpuAcc", "-d", tmp_path / "x.txt"]
    assert subprocess.check_output(command, text=True).endswith("output 0: 3 -4\n")


@needs_armnn
@pytest.mark.parametrize(
    "name",
    [
        "mlperf_tiny_anomaly_toycar_float",
        "mlperf_tiny_kws_dscnn_int8",
        "mlperf_tiny_resnet8_cifar10_float",
        "mlperf_tiny_vww_96_float",
        "mobilenet_v1_025_128_uint8",
        "tflm_hello_world_int8",
    ],
)
def test_real_models_agree_with_arm_nn(test_data, name):
    path = test_data / f"models/{name}.tflite"
    ours, theirs = results_of(ON_ULNA, "CpuAcc", path), results_of(ON_ARMNN, "CpuRef", path)
    assert ours.keys() == theirs.keys()
    for output, (size, shape, numbers) in ours.items():
        assert shape == theirs[output][1]
        if size == 4:
            assert_allclose(numbers, theirs[output][2], rtol=1e-4, atol=1e-5)
        else:
            # The two round halves differently, so any layer may be a step apart. Later layers can
            # make more of that, but on these seeded inputs they do not.
            assert_allclose(numbers, theirs[output][2], rtol=0, atol=1)


def on_example_backend(*model):
    return subprocess.check_output([EXAMPLE / "use_backend", EXAMPLE, *model], text=True)


def test_the_example_backend_prints_what_it_does_on_arm_nn():
    run = "execute dense and relu\nexecute sum\nresult {}\n"
    runs = run.format("-14 -1") + run.format("-18 -2")
    assert on_example_backend() == f"loaded\nacquire\n{runs}release\nunloaded\n"


def test_backends_are_found_beside_the_library_by_default(tmp_path):
    folder = tmp_path / "ulna-armnn"
    folder.mkdir()
    shutil.copy(EXAMPLE / "Ulna_Example_backend.so", folder)
    for library in (BUILD / "compat/armnn").glob("libulna_armnn.so*"):
        shutil.copy(library, tmp_path)
    command = [EXAMPLE / "use_backend", ""]
    shown = subprocess.check_output(command, text=True, env={"LD_LIBRARY_PATH": tmp_path})
    assert shown == on_example_backend()


def test_the_example_backend_takes_a_parsed_model(test_data):
    shown = on_example_backend(test_data / "models/mlperf_tiny_anomaly_toycar_float.tflite")
    assert shown.count("execute dense and relu\n") == 18
    assert "result -35.15 -42.49\n" in shown


@pytest.fixture
def execute(tmp_path):
    def execute(line, status=0):
        command = [BUILD / "ExecuteNetwork", "-m", "net", "-c", "Absent,CpuAcc", *line.split()]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    (tmp_path / "net").write_bytes(sum_and_difference(["n"]))
    (tmp_path / "a.txt").write_text("5 7\n")
    (tmp_path / "b.txt").write_text("1\n2.5\n")
    return execute


def test_inputs_and_outputs_go_by_name(execute, tmp_path):
    shown = execute("-i b,a -d b.txt,a.txt -s 2:2 -o difference -w out.txt -I 3 -f onnx-binary")
    assert shown.count("Inference time") == 3
    assert shown.endswith("difference: 4 4.5\n")
    assert (tmp_path / "out.txt").read_text() == "difference: 4 4.5\n"


@pytest.mark.parametrize("text", ["5,7", "\ufeff5, 7\r\n\r\n", "5\t7.0", "+5 7e0"])
def test_ordinary_text_files_work(execute, tmp_path, text):
    (tmp_path / "a.txt").write_text(text, newline="")
    assert "sum: 6 9.5\n" in execute("-d a.txt,b.txt -s 2:2")


def test_outputs_are_compared(execute):
    execute("-d a.txt,b.txt -s 2:2 -N -w sum.npy,difference.txt")
    shown = execute("-d a.txt,a.txt -s 2:2 -N -C sum.npy,difference.txt -B CpuRef")
    errors = [float(number) for number in re.findall(r"error of \w+: (.*)", shown)]
    assert_allclose(errors, [4.26, 4.26, 0, 0])


def test_a_model_with_state_is_compared_after_as_many_runs(execute, test_data, tmp_path):
    model = test_data / "models/tflm_mnist_lstm_float.tflite"
    (tmp_path / "net").write_bytes(model.read_bytes())
    shown = execute("-I 3 -B CpuAcc")
    assert shown.endswith(": 0\n")
    assert execute("-I 3").splitlines()[-1] != execute("-I 1").splitlines()[-1]


def test_speed_and_profiling_flags(execute, tmp_path):
    flags = "--number-of-threads 1 --fp16-turbo-mode --tuning-level 1 --tuning-path t -e -v"
    assert "traceEvents" in execute(flags)
    assert "subtract" in (tmp_path / "net.dot").read_text()


def test_quantised_tensors(execute, test_data, tmp_path):
    (tmp_path / "net").write_bytes((test_data / "models/tflm_hello_world_int8.tflite").read_bytes())
    (tmp_path / "x.txt").write_text("1.57")
    assert float(execute("-d x.txt -q -l").split()[-1]) == pytest.approx(1, abs=0.1)
    assert "-q" in execute("-d x.txt", status=1)
    execute("-d x.txt -q -l -w y.npy")
    assert float(execute("-d x.txt -q -l -C y.npy").split()[-1]) < 1e-6


def test_nan_is_kept_or_refused(execute, tmp_path):
    (tmp_path / "x.txt").write_text("nan 1")
    (tmp_path / "net").write_bytes(identity([2], "float16"))
    assert execute("-d x.txt").endswith("y: nan 1\n")
    (tmp_path / "net").write_bytes(identity([2], "int32"))
    assert "NaN" in execute("-d x.txt", status=1)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-d a.txt -s 3", "2 numbers, but 'x' has 3"),
        ("-d net -s 2", "net: "),
        ("-d a.txt,b.txt", "-d has 2 entries"),
        ("-o z", "no tensor 'z'"),
        ("-r 1e-9", "threshold"),
    ],
)
def test_refusals_name_the_cause(execute, tmp_path, line, cause):
    (tmp_path / "net").write_bytes(identity(["n"]))
    assert cause in execute(line, status=1)


def test_a_flag_that_is_not_covered_points_to_the_page(execute):
    assert "from-arm-nn.md" in execute("--enable-external-profiling", status=2)


def test_integers_keep_all_their_digits(execute, tmp_path):
    numbers = f"{2**63 - 1} {-(2**53) - 1} {2**31 - 1}"
    (tmp_path / "net").write_bytes(identity([3], "int64"))
    (tmp_path / "x.txt").write_text(numbers)
    assert execute("-d x.txt").endswith(f"y: {numbers}\n")

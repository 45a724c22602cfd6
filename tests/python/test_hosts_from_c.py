"""The provider and the delegate in programs that have no Python."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import ulna
from folders import ROOT
from onnx_case import floats, onnx_runtime
from tflite_writer import Model
from tiny_models import DIGITS

PROGRAMS = ROOT / "tests/hosts"


def setting(variable, part):
    return os.environ.get(variable) or pytest.skip(f"needs scripts/check_release.sh {part}")


def build(name, folder, library, *flags):
    command = ["cc", "-Wall", "-Werror", *flags, PROGRAMS / f"{name}.c", library, "-ldl"]
    subprocess.run([*command, f"-Wl,-rpath,{library.parent}", "-o", folder / name], check=True)
    return folder / name


def test_the_provider(tmp_path):
    headers = setting("ULNA_ONNXRUNTIME_HEADERS", "onnxruntime")
    # The wheel has the library, but not under its soname.
    (shipped,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    (library := tmp_path / "libonnxruntime.so.1").symlink_to(shipped)
    program = build("with_provider", tmp_path, library, f"-I{headers}")
    model = DIGITS / "digits.onnx"
    printed = subprocess.check_output([program, ulna.onnxruntime_provider_path(), model], text=True)
    (expected,) = onnx_runtime(model, {"image": np.zeros((1, 1, 28, 28), np.float32)})
    np.testing.assert_allclose(np.float32(printed.split()), expected[0], rtol=1e-4)


def test_the_delegate(tmp_path):
    program = build("with_delegate", tmp_path, Path(setting("ULNA_LITERT_C_LIBRARY", "litert")))
    model, x = Model(), floats(2, 5)
    model.returns(model.apply("TANH", [model.input(shape=x.shape)], shape=x.shape))
    (path := tmp_path / "model.tflite").write_bytes(bytes(model))
    output = subprocess.check_output(
        [program, ulna.litert_delegate_path(), path], input=x.tobytes()
    )
    np.testing.assert_allclose(np.frombuffer(output, np.float32), np.tanh(x).ravel(), rtol=1e-5)

import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from folders import BUILD

# ONNX Runtime, an oracle of these tests, would otherwise report its use over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Some tests start Python in another folder, where a relative path would not find the package.
if paths := os.environ.get("PYTHONPATH"):
    os.environ["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths.split(os.pathsep)))

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def test_data():
    """The folder of real models and inputs, which holds models/ and inputs/."""
    folder = os.environ.get("ULNA_TEST_DATA")
    if not folder:
        pytest.skip("needs real models: set ULNA_TEST_DATA to a folder with models/ and inputs/")
    return Path(folder).resolve()


@pytest.fixture
def command(tmp_path):
    """Runs the built `ulna` command in a scratch folder, and checks its exit status."""
    program = os.environ.get("ULNA_COMMAND", BUILD / "ulna")

    def run(*arguments, status=0, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        result = subprocess.run([program, *map(str, arguments)], cwd=tmp_path, **options)
        assert result.returncode == status, result.stderr
        return result

    return run

import os
from pathlib import Path

import pytest
from hypothesis import settings

# ONNX Runtime, an oracle of these tests, would otherwise report its use over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def test_data():
    """The folder of real models and inputs, which holds models/ and inputs/."""
    folder = os.environ.get("ULNA_TEST_DATA")
    if not folder:
        pytest.skip("needs real models: set ULNA_TEST_DATA to a folder with models/ and inputs/")
    return Path(folder).resolve()

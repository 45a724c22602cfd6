"""A pytest plug-in that keeps the small models which the tests generate, as seeds for fuzzing."""

import contextlib
import hashlib
import os
from pathlib import Path

import numpy as np

import ulna

LARGEST = 16_000
CORPUS = Path(os.environ["ULNA_FUZZ_CORPUS"])
load = ulna.Session.__init__


def load_and_keep(session, model, **options):
    load(session, model, **options)
    if isinstance(model, bytes) and len(model) <= LARGEST:
        name = hashlib.sha1(model).hexdigest()
        (CORPUS / ("tflite" if model[4:8] == b"TFL3" else "onnx") / name).write_bytes(model)
        if name < "2":
            with contextlib.suppress(ulna.Error):
                session.save(CORPUS / "saved" / name)


def pytest_configure():
    for target in ("tflite", "onnx", "saved", "npy"):
        (CORPUS / target).mkdir(parents=True, exist_ok=True)
    arrays = [np.zeros(()), np.ones((2, 0), bool), np.eye(3, dtype=">i2", order="F")]
    for index, array in enumerate(arrays):
        np.save(CORPUS / "npy" / str(index), array)
    ulna.Session.__init__ = load_and_keep

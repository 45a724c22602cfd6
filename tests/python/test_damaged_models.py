"""Cut-off and bit-changed copies of real models give a result or an Error, in 2 GiB and 10 s.

ULNA_DAMAGED_COPIES says how many to try.
"""

import os
import random
import resource
import signal
import traceback
from pathlib import Path

import ulna
from tiny_models import samples_for


def damaged_copy(contents, seed):
    choose = random.Random(seed)
    if seed % 4 == 0:
        return contents[: choose.randrange(len(contents))]
    copy = bytearray(contents)
    for _ in range(choose.choice([1, 2, 8, 32])):
        # The structure of both formats lies mostly at the ends, and the weights between.
        reach = min(len(copy), choose.choice([1000, 30_000, len(copy)]))
        copy[choose.randrange(-reach, reach)] ^= 1 << choose.randrange(8)
    return bytes(copy)


def run_within_caps(path):
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + (2 << 30),) * 2)
    signal.alarm(10)
    try:
        session = ulna.Session(path, threads=1)
        try:
            inputs = samples_for(session)
        except (MemoryError, ValueError):
            return  # NumPy cannot make inputs that large.
        session.run(inputs)
    except ulna.Error as error:
        if error.kind == "internal":
            raise


def exit_code_of(path):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        run_within_caps(path)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def test_damaged_copies_neither_crash_nor_hang(test_data, tmp_path):
    models = sorted([*test_data.glob("models/*.onnx"), *test_data.glob("models/*.tflite")])
    failures = []
    for seed in range(int(os.environ.get("ULNA_DAMAGED_COPIES", 200))):
        model = models[seed % len(models)]
        (tmp_path / "copy").write_bytes(damaged_copy(model.read_bytes(), seed))
        if code := exit_code_of(tmp_path / "copy"):
            failures.append((model.name, seed, code))
    assert not failures

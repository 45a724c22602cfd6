"""Holds the delegate in an older host against the delegate in the pinned one.

`record FILE` runs the operator cases, and any real models, in the pinned LiteRT. `replay FILE` runs
them again under another Python, with tflite-runtime. scripts/check_release.sh does both.
"""

import os
import pickle
import sys
from pathlib import Path

import numpy as np

OLDEST_HOST = (2, 14)


def pack(arrays):
    """NumPy 1 cannot read the arrays that NumPy 2 pickles."""
    return [(array.dtype.name, array.shape, array.tobytes()) for array in arrays]


def examples():
    import ulna
    from test_tflite_models import CORE_MODELS, OTHER_MODELS, model_path, samples
    from test_tflite_operators import CASES, LEFT_TO_LITERT

    for case in CASES:
        for form in case.forms if case.op not in LEFT_TO_LITERT else ():
            model, inputs = case.build(form)
            yield f"{case.label}-{form}", bytes(model), inputs
    if folder := os.environ.get("ULNA_TEST_DATA"):
        for name in sorted({*CORE_MODELS, *OTHER_MODELS} - {"tflm_person_detect_int8"}):
            path = model_path(Path(folder), name)
            yield name, path.read_bytes(), samples(Path(folder), name, ulna.Session(path), 0)


def record(path):
    import ulna
    from tflite_writer import delegated

    runs = [
        (name, model, pack(inputs), pack(delegated(model).run(inputs)))
        for name, model, inputs in examples()
    ]
    path.write_bytes(pickle.dumps((ulna.litert_delegate_path(), runs)))


def replay(path):
    import tflite_runtime
    from tflite_runtime.interpreter import Interpreter, load_delegate

    library, runs = pickle.loads(path.read_bytes())
    delegates = [load_delegate(library, {"disable-tflite-runtime-fallback": True})]
    version = tflite_runtime.__version__
    if tuple(map(int, version.split(".")[:2])) < OLDEST_HOST:
        with np.testing.assert_raises_regex(RuntimeError, "too old"):
            Interpreter(model_content=runs[0][1], experimental_delegates=delegates)
        print(f"{version} is told that it is too old")
        return
    replayed = 0
    for name, model, inputs, expected in runs:
        try:
            Interpreter(model_content=model)
        except ValueError:
            continue  # This host cannot read the file.
        host = Interpreter(model_content=model, experimental_delegates=delegates)
        host.allocate_tensors()
        for detail, (dtype, shape, data) in zip(host.get_input_details(), inputs, strict=True):
            host.set_tensor(detail["index"], np.frombuffer(data, dtype).reshape(shape))
        host.invoke()
        for detail, wanted in zip(host.get_output_details(), expected, strict=True):
            assert tuple(detail["shape"]) == wanted[1], name
            assert not wanted[2] or pack([host.get_tensor(detail["index"])]) == [wanted], name
        replayed += 1
    assert replayed > 0.9 * len(runs)
    print(f"{version} reads {replayed} of {len(runs)} models, and gives the same bytes for each")


if __name__ == "__main__":
    {"record": record, "replay": replay}[sys.argv[1]](Path(sys.argv[2]))

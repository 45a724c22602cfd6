"""libulna-c through ctypes, with the argument types that its header declares."""

import ctypes
import re
from ctypes import POINTER, c_bool, c_char_p, c_float, c_int32, c_int64, c_size_t, c_void_p

import numpy as np

from folders import BUILD, ROOT
from tiny_models import DTYPES

LIBRARY = BUILD / "c/libulna-c.so"
HEADER = re.sub(r"/\*.*?\*/", "", (ROOT / "include/ulna/ulna.h").read_text(), flags=re.DOTALL)
SCALARS = {"bool": c_bool, "int32_t": c_int32, "int64_t": c_int64, "size_t": c_size_t}

# By name: the type of the result, and the type of each argument by its name.
FUNCTIONS = {
    name: (result, {name: kind for kind, name in re.findall(r"(\w[^,]*?)\s(\w+),", f"{rest},")})
    for result, name, rest in re.findall(r"^(\S.*) (ulna_\w+)\(([^)]*)\);", HEADER, re.MULTILINE)
}
CONSTANTS = {
    name: value
    for members in re.findall(r"enum \w+ {(.*?)}", HEADER, re.DOTALL)
    for value, name in enumerate(re.findall(r"\w+", members))
}

library = ctypes.CDLL(LIBRARY)
for name, (result, arguments) in FUNCTIONS.items():
    function = getattr(library, name)
    function.restype = c_char_p if result == "const char*" else SCALARS.get(result, c_void_p)
    function.argtypes = [SCALARS.get(kind, c_void_p) for kind in arguments.values()]

DESCRIPTION = [
    ("name", c_char_p),
    ("type", c_int32),
    ("rank", c_int32),
    ("shape", POINTER(c_int64)),
]


class View(ctypes.Structure):
    _fields_ = (*DESCRIPTION, ("data", c_void_p), ("byte_size", c_size_t))


class Info(ctypes.Structure):
    _fields_ = (
        *DESCRIPTION,
        ("scale_count", c_size_t),
        ("scales", POINTER(c_float)),
        ("zero_points", POINTER(c_int32)),
        ("quantized_axis", c_int32),
    )


class Failure(Exception):
    """Its message begins with the name of the error's kind."""


def call(name, *arguments):
    if error := getattr(library, f"ulna_{name}")(*arguments):
        kind = list(CONSTANTS)[library.ulna_error_kind(error)]
        message = library.ulna_error_message(error).decode()
        library.ulna_error_free(error)
        raise Failure(f"{kind}: {message}")


def get(name, *arguments, result=c_void_p):
    value = result()
    call(name, *arguments, ctypes.byref(value))
    return value


def dims(shape):
    return (c_int64 * len(shape))(*shape)


def options(kind, **settings):
    """A tuple gives a setter several arguments."""
    handle = get(f"{kind}_options_create")
    for name, value in settings.items():
        call(
            f"{kind}_options_set_{name}", handle, *(value if isinstance(value, tuple) else [value])
        )
    return handle


def model_of(contents, **settings):
    return get("model_from_bytes", contents, len(contents), options("model", **settings))


def session_of(model, **settings):
    return get("session_create", get("runtime_create", None), model, options("session", **settings))


def views(arrays):
    items = [
        View(name.encode(), DTYPES.index(x.dtype), x.ndim, dims(x.shape), x.ctypes.data, x.nbytes)
        for name, x in arrays.items()
    ]
    return (View * len(items))(*items), len(items)


def array_of(view):
    data = ctypes.string_at(view.data, view.byte_size)
    return np.frombuffer(data, DTYPES[view.type]).reshape(view.shape[: view.rank])


def run(session, inputs, run_options=None):
    results = get("session_run", session, *views(inputs), run_options)
    count = get("results_count", results, result=c_size_t).value
    found = [get("results_get", results, index, result=View) for index in range(count)]
    arrays = {view.name.decode(): array_of(view) for view in found}
    library.ulna_results_free(results)
    return arrays

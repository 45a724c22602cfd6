"""The provider's own declarations of ONNX Runtime's interface, and its entry points."""

import ctypes
import os
import re
import subprocess

import pytest

import ulna
from folders import ROOT

ABI = re.sub(r"//.*", "", (ROOT / "hosts/onnxruntime/abi.hpp").read_text())

# Each type is spelt as in abi.hpp, but outside its namespace, where the names are the real ones.
# A real function may also be noexcept, which converts.
PREAMBLE = """
#include <onnxruntime_c_api.h>
#include <type_traits>
#include "hosts/onnxruntime/abi.hpp"
namespace ours = ulna::ort;
template <class Signature> using Function = Signature*;
template <class... Parameters> using Call = OrtStatus* (*)(Parameters...);
template <class... Parameters> using EpCall = Call<Parameters...>;
"""


def claims_on_tables():
    entries = re.findall(r"^constexpr ((Function|Call|EpCall)<[^;]*>)\s+(\w+)\{", ABI, re.M)
    assert len(entries) == ABI.count("constexpr") - 1
    for pointer, kind, name in entries:
        table = "OrtEpApi" if kind == "EpCall" else "OrtApi"
        yield f"offsetof({table}, {name}) == ours::{name}.index * sizeof(void*)"
        yield f"std::is_convertible_v<decltype({table}::{name}), {pointer}>"


def claims_on_structs():
    structs = re.findall(r"^struct (Ort\w+) \{(.*?)^\};", ABI, re.M | re.S)
    assert len(structs) == 4
    for struct, body in structs:
        for field in body.split(";")[:-1]:
            function = re.search(r"\(\*(\w+)\)", field)
            name = function[1] if function else field.split()[-1]
            yield f"offsetof({struct}, {name}) == offsetof(ours::{struct}, {name})"
            yield f"sizeof({struct}::{name}) == sizeof(ours::{struct}::{name})"
            if function:
                pointer = field.replace(function[0], "(*)")
                yield f"std::is_convertible_v<decltype({struct}::{name}), {pointer}>"


def claims_on_enums():
    for enum, body in re.findall(r"^enum (\w+) : int \{(.*?)\};", ABI, re.M | re.S):
        yield f"sizeof({enum}) == sizeof(ours::{enum})"
        for name in re.findall(r"(\w+) =", body):
            yield f"int({name}) == int(ours::{name})"


def test_the_declarations_agree_with_the_real_headers():
    headers = os.environ.get("ULNA_ONNXRUNTIME_HEADERS")
    if not headers:
        pytest.skip("needs ONNX Runtime's headers: scripts/check_release.sh onnxruntime")
    claims = [*claims_on_tables(), *claims_on_structs(), *claims_on_enums()]
    source = PREAMBLE + "".join(f"static_assert({claim});\n" for claim in claims)
    command = ["c++", "-std=c++20", "-fsyntax-only", f"-I{headers}", f"-I{ROOT}", "-xc++", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_only_the_entry_points_are_exported():
    command = ["nm", "-D", "--defined-only", "-j", ulna.onnxruntime_provider_path()]
    assert subprocess.check_output(command).split() == [b"CreateEpFactories", b"ReleaseEpFactory"]


def test_a_host_that_is_too_old_gets_a_message():
    """This host has only what every version has. scripts/check_release.sh tries a real one."""
    statuses, asked = [], []
    version = ctypes.create_string_buffer(b"1.22.1")

    @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p)
    def create_status(code, message):
        statuses.append(message.decode())
        return len(statuses)

    @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_uint32)
    def get_api(wanted):
        asked.append(wanted)
        return ctypes.addressof(api)

    @ctypes.CFUNCTYPE(ctypes.c_void_p)
    def get_version_string():
        return ctypes.addressof(version)

    def table(*functions):
        pointers = [ctypes.cast(function, ctypes.c_void_p) for function in functions]
        return (ctypes.c_void_p * len(pointers))(*pointers)

    api, base = table(create_status), table(get_api, get_version_string)
    library = ctypes.CDLL(ulna.onnxruntime_provider_path())
    assert library.CreateEpFactories(b"ulna", base, None, None, None, None) == 1
    assert statuses == ["Ulna's provider needs ONNX Runtime 1.23.1 or later, and this is 1.22.1"]
    assert asked == [22]

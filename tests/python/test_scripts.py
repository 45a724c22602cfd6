"""The checks that keep the tree in shape must be able to fail."""

import runpy
from pathlib import Path

import pytest

faults_under = runpy.run_path(Path(__file__).parents[2] / "scripts/check_includes.py")[
    "faults_under"
]


@pytest.mark.parametrize(
    ("file", "include", "fault"),
    [
        ("src/ir/a.cpp", '"ops/op.hpp"', None),
        ("src/platform/a.cpp", "<unistd.h>", None),
        ("compat/a.cpp", '"support/text.hpp"', None),
        ("src/ops/a.cpp", '"ir/graph.hpp"', "ops/ may not depend on ir/"),
        ("src/base/a.hpp", "<ulna/runtime.hpp>", "base/ may not depend on runtime/"),
        ("src/backends/cpu/a.cpp", '"backends/opencl/api.hpp"', "may not depend"),
        ("src/backends/cpu/a.cpp", '"lowering/program.hpp"', "may not depend"),
        ("src/base/a.cpp", "<sys/mman.h>", "only platform/"),
        ("src/new/a.cpp", "<vector>", "in no row"),
        ("cli/a.cpp", '"base/error.hpp"', "only the public API"),
        ("cli/a.cpp", '"../src/base/error.hpp"', "only the public API"),
        ("compat/a.cpp", '"cli/options.hpp"', "compat/ may not depend on cli/"),
    ],
)
def test_an_include_that_points_the_wrong_way_is_refused(tmp_path, file, include, fault):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"#include {include}\n")
    assert [fault in found for found in faults_under(tmp_path)] == ([True] if fault else [])

"""Checks that each source and each header compiles by itself, which a unity build cannot tell.

It only parses. A header that some source includes first is checked by that source.

Most of the time goes into the standard library's headers and GoogleTest's. With --quick those are
parsed once and given to every file, so only a missing include of Ulna's own is found. That is done
with the Clang that clang-tidy comes with, which takes half the time of g++.
"""

import argparse
import re
import shutil
import sys
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

from units import ROOT, Unit, check_all, output_of, read_commands, read_units

INCLUDE = re.compile(r'^#include ["<](.*)[">]', re.MULTILINE)
HEADER_OF_AN_ISA = re.compile(r"simd_(?:\w+_)?(portable|avx2|avx512|neon)\.hpp")
COMMON_HEADERS = "#include <bits/stdc++.h>\n#include <gmock/gmock.h>\n"


class QuickParser:
    """Compiles the common headers when first wanted, for each instruction set."""

    def __init__(self, folder: Path) -> None:
        self._clang = str(Path(shutil.which("clang-tidy") or "").resolve().with_name("clang++"))
        self._folder = folder
        self._headers: dict[tuple[str, ...], Path] = {}
        self._lock = threading.Lock()

    def command_for(self, unit: Unit) -> list[str]:
        flags = [flag for flag in unit.clang_flags if not flag.startswith(("-O", "-W"))]
        shared = tuple(flag for flag in flags if flag.startswith(("-m", "-std")))
        with self._lock:
            if shared not in self._headers:
                header = self._folder / f"common{len(self._headers)}.hpp"
                header.write_text(COMMON_HEADERS)
                made = self._headers[shared] = header.with_suffix(".pch")
                options = ["-w", "-DNDEBUG", "-fpch-instantiate-templates"]
                output_of(self._clang, *shared, *options, header, "-o", made)
        return [self._clang, *flags, "-w", "-include-pch", str(self._headers[shared])]


def sources_in(unit: Unit, build: Path) -> list[Unit]:
    if not unit.path.is_relative_to(build):
        return [unit]
    return [replace(unit, path=Path(path)) for path in INCLUDE.findall(unit.path.read_text())]


def comes_first_somewhere(header: Path, first_includes: set[tuple[Path, str]]) -> bool:
    return any(
        folder / name == header or ROOT / "src" / name == header or ROOT / name == header
        for folder, name in first_includes
    )


def nearest(header: Path, sources: list[Unit], commands: list[Unit]) -> Unit | None:
    """The source whose flags suit a header: one in its folder, or else in the closest one.

    There is none for the header of an instruction set that the build lacks.
    """
    if isa := HEADER_OF_AN_ISA.fullmatch(header.name):
        return next((unit for unit in commands if f"-DULNA_ISA={isa[1]}" in unit.flags), None)
    return next(
        source
        for folder in header.parents
        for source in sorted(sources, key=lambda source: source.path.parent != folder)
        if source.path.is_relative_to(folder)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("--quick", action="store_true", help="take the standard headers as given")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    units = [unit for unit in read_units(build) if unit.path.suffix != ".c"]
    sources = [source for unit in units for source in sources_in(unit, build)]
    first_includes = {
        (source.path.parent, name)
        for source in sources
        for name in INCLUDE.findall(source.path.read_text())[:1]
    }
    headers = [
        ROOT / name for name in output_of("git", "-C", ROOT, "ls-files", "*.hpp", "*.h").split()
    ]
    commands = read_commands(build)
    # What the build compiles by itself needs no second look.
    alone = [source for source in sources if source not in units] + [
        replace(source, path=header)
        for header in headers
        if not comes_first_somewhere(header, first_includes)
        and (source := nearest(header, sources, commands))
    ]

    def command_for(unit: Unit) -> list[str]:
        start = quick.command_for(unit) if arguments.quick else [unit.compiler, *unit.flags]
        return [*start, "-fsyntax-only", "-xc++", "/dev/null", "-include", str(unit.path)]

    settings = output_of(units[0].compiler, "--version") + ("quick" if arguments.quick else "")
    with tempfile.TemporaryDirectory() as folder:
        quick = QuickParser(Path(folder))
        sys.exit(0 if check_all("files by themselves", alone, command_for, settings) else 1)


if __name__ == "__main__":
    main()

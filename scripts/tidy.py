"""Runs clang-tidy once on each unit of a build."""

import argparse
import sys
from pathlib import Path

from units import ROOT, Unit, check_all, output_of, read_units


def command_for(unit: Unit) -> list[str]:
    return ["clang-tidy", "--quiet", str(unit.path), "--", *unit.clang_flags]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("only", type=Path, nargs="*", help="files or folders (default: all)")
    arguments = parser.parse_args()
    units = [
        unit
        for unit in read_units(arguments.build)
        if any(unit.path.is_relative_to(path.resolve()) for path in arguments.only or [ROOT])
    ]
    version = output_of("clang-tidy", "--version").splitlines()[0]
    settings = version + (ROOT / ".clang-tidy").read_text()
    sys.exit(0 if check_all("clang-tidy", units, command_for, settings) else 1)


if __name__ == "__main__":
    main()

"""Runs a slow check on many sources side by side, and remembers those that passed.

A source is checked again only if it, a file that it includes, its flags or the check changes.
"""

import hashlib
import json
import os
import shlex
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ulna/lint"


@dataclass(frozen=True)
class Unit:
    """What is compiled in one go: a file, or in a unity build a folder of them."""

    path: Path
    compiler: str
    flags: list[str]

    @property
    def clang_flags(self) -> list[str]:
        """Those that only g++ knows tune the generated code, which does not matter to a check."""
        tuning = ("-f", "-mtls", "-mstringop", "--param", "-Wno-")
        return [flag for flag in self.flags if not flag.startswith(tuning)]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def read_commands(build: Path) -> list[Unit]:
    """A kernel is there once for each instruction set."""
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path = Path(entry["file"])
        if path.is_relative_to(ROOT) and not path.is_relative_to(ROOT / ".venv"):
            compiler, *words = shlex.split(entry["command"])
            units.append(Unit(path, compiler, words[: words.index("-o")]))
    return units


def read_units(build: Path) -> list[Unit]:
    """A kernel is given for the last of its instruction sets."""
    return list({unit.path: unit for unit in read_commands(build)}.values())


@cache
def digest_of(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes().replace(bytes(ROOT), b"")).digest()


def fingerprint(unit: Unit, settings: str) -> str:
    """The same for the same contents in any checkout."""
    rule = output_of(unit.compiler, *unit.flags, "-M", "-MT", "target", unit.path)
    _, *files = shlex.split(rule.replace("\\\n", " "))
    command = shlex.join([settings, str(unit.path), *unit.flags]).replace(str(ROOT), "")
    return hashlib.sha256(command.encode() + b"".join(map(digest_of, files))).hexdigest()


def check_all(
    name: str, units: Sequence[Unit], command_for: Callable[[Unit], list[str]], settings: str
) -> bool:
    """`settings` covers all that decides the verdict besides a unit and its flags."""

    def check(unit: Unit) -> bool:
        record = PASSED / fingerprint(unit, settings)
        if record.exists():
            return True
        result = subprocess.run(command_for(unit), capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
            return False
        record.touch()
        return True

    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(check, units))
    print(f"{name}: {sum(verdicts)} of {len(units)} pass")
    return all(verdicts)

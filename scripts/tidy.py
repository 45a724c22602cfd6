"""Runs clang-tidy once on each unit of a build, and remembers those that passed.

A unit is a source, or in a unity build a folder of them. It is checked again only if it, a file
that it includes, its flags or the checks change.
"""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ulna/tidy"


@dataclass(frozen=True)
class Source:
    path: Path
    compiler: str
    flags: list[str]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def read_sources(build: Path) -> list[Source]:
    """A kernel is compiled for several instruction sets, and is checked for the last of them."""
    sources = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path = Path(entry["file"])
        if path.is_relative_to(ROOT) and not path.is_relative_to(ROOT / ".venv"):
            compiler, *words = shlex.split(entry["command"])
            sources[path] = Source(path, compiler, words[: words.index("-o")])
    return list(sources.values())


@cache
def digest_of(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes().replace(bytes(ROOT), b"")).digest()


def fingerprint(source: Source, version: str) -> str:
    """The same for the same contents in any checkout."""
    rule = output_of(source.compiler, *source.flags, "-M", "-MT", "target", source.path)
    _, *files = shlex.split(rule.replace("\\\n", " "))
    settings = shlex.join([version, str(source.path), *source.flags]).replace(str(ROOT), "")
    contents = b"".join(map(digest_of, [str(ROOT / ".clang-tidy"), *files]))
    return hashlib.sha256(settings.encode() + contents).hexdigest()


def check(source: Source, version: str) -> bool:
    record = PASSED / fingerprint(source, version)
    if record.exists():
        return True
    # Flags that only g++ knows tune the generated code, which does not matter here.
    flags = [
        flag for flag in source.flags if not flag.startswith(("-f", "-mtls", "--param", "-Wno-"))
    ]
    command = ["clang-tidy", "--quiet", source.path, "--", *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    record.touch()
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("only", type=Path, nargs="*", help="files or folders (default: all)")
    arguments = parser.parse_args()
    sources = [
        source
        for source in read_sources(arguments.build)
        if any(source.path.is_relative_to(path.resolve()) for path in arguments.only or [ROOT])
    ]
    version = output_of("clang-tidy", "--version").splitlines()[0]
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda source: check(source, version), sources))
    print(f"clang-tidy: {sum(verdicts)} of {len(sources)} units pass")
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()

"""Refuses an include that points the wrong way; docs/architecture.md has the table."""

import posixpath
import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).resolve().parents[1]

# A folder of src/ may include itself and those in earlier rows, but no other in its own row.
ROWS = [
    ["platform"],
    ["base"],
    ["ops"],
    ["ir"],
    ["builder", "memory"],
    ["lowering", "passes", "backends/common"],
    ["formats", "backends/reference"],
    ["backends/cpu", "backends/opencl", "backends/plugin"],
    ["planner"],
    ["runtime"],
]
ROW_OF = {folder: row for row, folders in enumerate(ROWS) for folder in folders}

# Backends see graphs of core ops, and nothing of where they came from.
HIDDEN_FROM_BACKENDS = ("lowering", "passes", "formats")

# The public headers that declare a folder's own classes. The others hold only plain types.
PUBLIC_FOLDERS = {
    "ulna/graph_builder.hpp": "formats",
    "ulna/model.hpp": "formats",
    "ulna/tflite_graph.hpp": "formats",
    "ulna/opencl.hpp": "backends/opencl",
    "ulna/session.hpp": "planner",
    "ulna/runtime.hpp": "runtime",
    "ulna/ulna.hpp": "runtime",
}

SYSTEM_HEADER = re.compile(r"(sys|linux|asm)/|(dirent|dlfcn|fcntl|pthread|sched|signal|unistd)\.h")
FRONT_ENDS = ("c", "cli", "compat", "examples", "hosts", "python", "support")


def folder_of(path: str) -> str | None:
    return next((folder for folder in ROW_OF if path.startswith(f"{folder}/")), None)


def fault_in_engine(folder: str | None, header: str) -> str | None:
    if folder is None:
        return "its folder is in no row of scripts/check_includes.py"
    if SYSTEM_HEADER.match(header):
        return None if folder == "platform" else "only platform/ calls the operating system"
    other = PUBLIC_FOLDERS.get(header) or folder_of(header)
    if other is None or other == folder:
        return None
    is_hidden = folder.startswith("backends/") and other in HIDDEN_FROM_BACKENDS
    if is_hidden or ROW_OF[other] >= ROW_OF[folder]:
        return f"{folder}/ may not depend on {other}/"
    return None


def fault_of(file: PurePosixPath, header: str) -> str | None:
    top = file.parts[0]
    if ".." in PurePosixPath(header).parts:
        header = posixpath.normpath(file.parent / header).removeprefix("src/")
    if top == "src":
        return fault_in_engine(folder_of(str(file.relative_to("src"))), header)
    if folder_of(header):
        return f"{top}/ may use only the public API"
    if (owner := header.partition("/")[0]) in FRONT_ENDS and owner not in (top, "support"):
        return f"{top}/ may not depend on {owner}/"
    return None


def faults_under(root: Path) -> Iterator[str]:
    for top in ("include", "src", *FRONT_ENDS):
        for path in sorted((root / top).rglob("*.[ch]*")):
            if path.suffix not in (".c", ".cpp", ".h", ".hpp"):
                continue
            file = PurePosixPath(path.relative_to(root))
            for header in re.findall(r'^\s*#\s*include\s*["<](.*?)[">]', path.read_text(), re.M):
                if fault := fault_of(file, header):
                    yield f"{file} includes {header}: {fault}"


if __name__ == "__main__":
    faults = list(faults_under(ROOT))
    print("\n".join(faults) or "Every include points the right way.")
    sys.exit(1 if faults else 0)

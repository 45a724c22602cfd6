#!/usr/bin/env python3
"""Fetches the real models and inputs that the tests read. Point ULNA_TEST_DATA at the folder.

test_data.tsv, beside this script, gives each file's origin, checksum and licence. A file that is
already there and right is kept, so a second run fetches only what the first one could not.
"""

import argparse
import csv
import hashlib
import http.client
import os
import sys
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

# Unlike raw.githubusercontent.com, its raw links also lead to files that are kept in Git LFS.
DEFAULT_SERVER = "https://github.com"
TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Entry:
    file: str
    size: int
    sha256: str
    url: str

    def matches(self, contents: bytes) -> bool:
        return hashlib.sha256(contents).hexdigest() == self.sha256


def read_list(path: Path, server: str) -> list[Entry]:
    with path.open(encoding="utf-8", newline="") as file:
        return [
            Entry(
                row["file"],
                int(row["bytes"]),
                row["sha256"],
                f"{server.rstrip('/')}/{row['repository']}/raw/{row['commit']}/{quote(row['path'])}",
            )
            for row in csv.DictReader(file, delimiter="\t")
        ]


def download(entry: Entry) -> bytes:
    with urllib.request.urlopen(entry.url, timeout=TIMEOUT_SECONDS) as response:
        # One byte more than is expected is enough to tell that there is too much.
        contents: bytes = response.read(entry.size + 1)
    if entry.matches(contents):
        return contents
    if contents.startswith(b"version https://git-lfs"):
        raise ValueError("the server sent a Git LFS pointer in place of the file")
    if len(contents) < entry.size:
        raise ValueError(f"the server sent only {len(contents)} of {entry.size} bytes")
    raise ValueError("the server sent a file with another checksum")


def write_whole(path: Path, contents: bytes) -> None:
    """The file appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        unfinished.write_bytes(contents)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets models/ and inputs/")
    parser.add_argument("--server", default=DEFAULT_SERVER, help="a mirror with GitHub's paths")
    parser.add_argument("--list", type=Path, default=Path(__file__).with_name("test_data.tsv"))
    arguments = parser.parse_args()

    entries = read_list(arguments.list, arguments.server)
    failures = 0
    for entry in entries:
        path = arguments.folder / entry.file
        try:
            if not (path.is_file() and entry.matches(path.read_bytes())):
                write_whole(path, download(entry))
                print(f"fetched {entry.file}", flush=True)
        except (OSError, ValueError, http.client.HTTPException) as error:
            print(f"cannot fetch {entry.file} from {entry.url}: {error}", file=sys.stderr)
            failures += 1
    if failures:
        sys.exit(f"{failures} of {len(entries)} files are missing; run this again to retry them.")
    print(f"All {len(entries)} files are in {arguments.folder}, and match their checksums.")


if __name__ == "__main__":
    main()

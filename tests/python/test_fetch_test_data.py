"""scripts/fetch_test_data.py, against a server on this machine."""

import csv
import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest

from folders import ROOT

SCRIPTS = ROOT / "scripts"
FILES = {"models/net.onnx": b"a model" * 1000, "inputs/golden/x.npy": b"an array"}


class Origin(BaseHTTPRequestHandler):
    """Redirects raw links, as GitHub does, to the server's `files`. It may stop short."""

    def do_GET(self):
        self.server.requests.append(self.path)
        raw = self.path.removeprefix("/owner/name/raw/abc/in%20repo%3A0/")
        contents = self.server.files.get(unquote(self.path).removeprefix("/media/"))
        self.send_response(302 if raw != self.path else 404 if contents is None else 200)
        self.send_header("Location", f"/media/{raw}")
        self.send_header("Content-Length", len(contents or b""))
        self.end_headers()
        self.wfile.write((contents or b"")[: self.server.most_bytes])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Origin) as server:
        server.files, server.requests, server.most_bytes = dict(FILES), [], None
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(server, tmp_path):
    rows = ["file\tbytes\tsha256\trepository\tcommit\tpath\tlicence"]
    for name, contents in FILES.items():
        digest = hashlib.sha256(contents).hexdigest()
        rows.append(f"{name}\t{len(contents)}\t{digest}\towner/name\tabc\tin repo:0/{name}\tMIT")
    (tmp_path / "list.tsv").write_text("\n".join(rows))

    def fetch(status=0):
        command = [sys.executable, SCRIPTS / "fetch_test_data.py", "data", "--list", "list.tsv"]
        command += ["--server", f"http://127.0.0.1:{server.server_port}"]
        direct = os.environ | {"no_proxy": "*"}
        done = subprocess.run(command, cwd=tmp_path, env=direct, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        paths = filter(Path.is_file, (tmp_path / "data").rglob("*"))
        return {str(p.relative_to(tmp_path / "data")): p.read_bytes() for p in paths}, done.stderr

    return fetch


def test_only_missing_or_damaged_files_are_fetched(fetch, server, tmp_path):
    assert fetch()[0] == FILES
    server.requests.clear()
    (tmp_path / "data/models/net.onnx").write_bytes(b"damaged")
    assert fetch()[0] == FILES
    assert {Path(request).name for request in server.requests} == {"net.onnx"}


@pytest.mark.parametrize(
    ("sent", "most_bytes", "cause"),
    [
        (None, None, "404"),
        (b"A MODEL" * 1000, None, "another checksum"),
        (b"a model" * 1001, None, "another checksum"),
        (b"a model" * 1000, 100, "only 100 of 7000 bytes"),
        (b"version https://git-lfs.github.com/spec/v1\n", None, "Git LFS pointer"),
    ],
    ids=["absent", "changed", "longer", "cut off", "pointer"],
)
def test_a_bad_download_leaves_nothing_and_stops_no_other(fetch, server, sent, most_bytes, cause):
    server.files["models/net.onnx"], server.most_bytes = sent, most_bytes
    files, said = fetch(status=1)
    assert files == {"inputs/golden/x.npy": b"an array"}
    assert cause in said


def test_the_list_describes_the_test_data(test_data):
    with (SCRIPTS / "test_data.tsv").open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert rows
    for row in rows:
        contents = (test_data / row["file"]).read_bytes()
        assert len(contents) == int(row["bytes"])
        assert hashlib.sha256(contents).hexdigest() == row["sha256"]
        assert row["licence"]

"""The manual's snippets and links, and the examples."""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap

import pytest

from folders import BUILD, ROOT
from tflite_writer import Model
from tiny_models import DIGITS

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def snippets(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    pages = [page for page in PAGES if snippets(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def folder(tmp_path):
    """It has the files that the manual speaks of. A file's format is told from its contents."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "photos").mkdir()
    for name in ("net.onnx", "net.tflite"):
        shutil.copy(DIGITS / "digits.onnx", tmp_path / name)
    for_litert = Model()
    for_litert.returns(for_litert.apply("RELU", [for_litert.input(shape=[1, 4])], shape=[1, 4]))
    (tmp_path / "model.tflite").write_bytes(bytes(for_litert))
    for name in ("cat.jpg", "photos/cat.jpg"):
        shutil.copy(DIGITS / "seven.png", tmp_path / name)
    shutil.copy(DIGITS / "labels.txt", tmp_path)
    shutil.copy(BUILD / "examples/plugin/libdense.so", tmp_path)
    return tmp_path


def output_of(folder, *arguments, **variables):
    environment = os.environ | variables
    result = subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pages_with("python")
def test_python_snippets_run(page, folder):
    code = "\n".join(["import numpy as np", "import ulna", *snippets(page, "python")])
    output_of(folder, sys.executable, "-c", code)


@pages_with("sh")
def test_commands_run_and_scripts_exist(page, folder, command):
    for line in "".join(snippets(page, "sh")).splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["ulna"]:
            command(*words[1:])
        if words[:1] == ["ExecuteNetwork"]:
            output_of(folder, BUILD / "ExecuteNetwork", *words[1:])
        for word in words:
            assert not re.match(r"(scripts|bench|tests)/", word) or (ROOT / word).exists()


def squeezed(code):
    return " ".join(code.split())


@pages_with("cpp")
def test_cpp_snippets_are_quoted_from_the_sources_or_compile(page, folder):
    files = [path for top in ("src", "examples") for path in (ROOT / top).rglob("*.[ch]pp")]
    sources = squeezed("".join(path.read_text() for path in files))
    own = [code for code in snippets(page, "cpp") if squeezed(code) not in sources]
    if not own:
        return
    lines = textwrap.dedent("".join(own)).splitlines()
    includes = [line for line in lines if line.startswith("#include")]
    body = [line for line in lines if line not in includes]
    program = ["#include <ulna/ulna.hpp>", *includes, "int main() {", *body, "}"]
    (folder / "page.cpp").write_text("\n".join(program))
    flags = ["-std=c++20", f"-I{ROOT}/include", f"-L{BUILD}/src", f"-Wl,-rpath,{BUILD}/src"]
    output_of(folder, "c++", "page.cpp", *flags, "-lulna", "-o", "page")
    output_of(folder, "./page")


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_the_architecture_page_names_real_files_and_every_folder():
    page = (ROOT / "docs/architecture.md").read_text()
    names = set(re.findall(r"`([\w/]+(?:/|\.[ch]pp|\.py))`", page))
    assert [
        name
        for name in names
        if not (ROOT / name).exists()
        and not any((ROOT / "src").rglob(name))
        and not (ROOT / "tests" / name).exists()
    ] == []
    folders = [*ROOT.glob("src/*/"), *ROOT.glob("src/backends/*/")]
    assert {f"{folder.relative_to(ROOT / 'src')}/" for folder in folders} - names == {"backends/"}


EXAMPLES = {
    "build_graph": "0 5 3",
    "chain_on_gpu": "-2",
    "control_memory": "0 tensors were copied",
    "custom_operator": "1 2 3",
    "look_inside": "/1/Softmax gives [1, 10]",
    "open_untrusted": "accepted",
    "read_digit": "seven",
    "run_concurrently": "cancelled",
    "save_model": "[1, 10]",
}


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("examples/cpp/*.cpp")))
def test_cpp_examples(name, folder):
    assert EXAMPLES[name] in output_of(folder, BUILD / "examples/cpp" / name, "net.onnx")


@pytest.mark.skipif(
    not importlib.util.find_spec("ray"), reason="needs Ray: scripts/setup.sh extras"
)
def test_ray_scores_a_folder_on_two_workers(folder):
    for index in range(7):
        shutil.copy(DIGITS / "seven.png", folder / f"photos/{index}.png")
    script = ROOT / "examples/ray/score_folder.py"
    arguments = (sys.executable, script, "net.onnx", "photos", "--workers", "2")
    # Without this file, Ray asks the clouds' metadata services where it is, whatever else is set.
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    local = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    assert output_of(folder, *arguments, HOME=str(folder), **local).count(": 7 (") == 8

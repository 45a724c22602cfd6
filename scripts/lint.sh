#!/bin/bash
# Checks the format of all code, its includes and its types, and lints it.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh lint
cmake --preset lint --log-level=WARNING
# clang-tidy needs the generated headers.
cmake --build build/lint --target ulna

git ls-files -z '*.cpp' '*.hpp' '*.c' '*.h' | xargs -0 clang-format --dry-run --Werror
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck
.venv/bin/ruff format --check
.venv/bin/ruff check
.venv/bin/mypy
.venv/bin/python scripts/check_includes.py
.venv/bin/python scripts/check_alone.py --quick build/lint
.venv/bin/python scripts/tidy.py build/lint

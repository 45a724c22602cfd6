#!/bin/bash
# Builds everything and runs the C++ and Python tests. Arguments go to pytest.
set -euo pipefail
if [[ -n ${ULNA_TEST_DATA:-} ]]; then
  ULNA_TEST_DATA=$(realpath "$ULNA_TEST_DATA")
fi
cd "$(dirname "$0")/.."

scripts/setup.sh test
cmake --preset dev --log-level=WARNING
cmake --build --preset dev
ctest --preset dev --parallel "$(nproc)"
PYTHONPATH=$PWD/build/dev/python .venv/bin/python -m pytest "$@"

#!/bin/bash
# All the tests of the opencl backend, of which scripts/test.sh runs only a quick part.
#
#   scripts/test_opencl.sh            on the default device; with ULNA_TEST_DATA, real models too
#   scripts/test_opencl.sh oclgrind   the C++ tests in Oclgrind, which finds races and bad accesses
set -euo pipefail
if [[ -n ${ULNA_TEST_DATA:-} ]]; then
  ULNA_TEST_DATA=$(realpath "$ULNA_TEST_DATA")
fi
cd "$(dirname "$0")/.."

scripts/setup.sh test
cmake --preset dev --log-level=WARNING
cmake --build --preset dev
export ULNA_TEST_OPENCL=all

if [[ ${1:-} == oclgrind ]]; then
  # Oclgrind reports what it finds, but leaves the exit status alone.
  findings=build/dev/oclgrind.log
  oclgrind --data-races --uniform-writes --local-mem-size 49152 --log $findings \
    build/dev/tests/opencl_test --gtest_filter='OpenclKernels.*:*/OpenclProducts.*'
  if [[ -s $findings ]]; then
    head -100 $findings
    exit 1
  fi
else
  build/dev/tests/opencl_test
  PYTHONPATH=$PWD/build/dev/python .venv/bin/python -m pytest tests/python/test_opencl.py
fi

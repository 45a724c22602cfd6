#!/bin/bash
# Fuzzes the readers under AddressSanitizer and UndefinedBehaviorSanitizer.
#
#   scripts/fuzz.sh [SECONDS [TARGET...]]    by default 1200, and tflite onnx saved npy armnn layers
#
# Logs and findings go to build/fuzz. Once a finding is fixed, it belongs in tests/fuzz/findings.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1:-1200}
targets=("${@:2}")
if ((${#targets[@]} == 0)); then
  targets=(tflite onnx saved npy armnn layers)
fi

# In this preset the AVX-512 kernels have no sanitizers; see src/backends/cpu/kernels/kernels.cmake.
if grep -q avx512 /proc/cpuinfo; then
  export ULNA_CPU_ISA=avx2
fi

scripts/setup.sh fuzz
cmake --preset fuzz --log-level=WARNING
cmake --build --preset fuzz --target "${targets[@]/#/fuzz_}"

# The seeds are the models that our own tests generate. Prepared parts fit only these sources.
cmake --preset dev --log-level=WARNING
cmake --build --preset dev
env -u ULNA_TEST_DATA ULNA_FUZZ_CORPUS="$PWD/build/fuzz/corpus" PYTHONPATH=build/dev/python:tests/fuzz \
  .venv/bin/python -m pytest -q -p collect_seeds --ignore tests/python/test_onnx_nodes.py \
  tests/python/test_{onnx,tflite}_*.py
mkdir -p build/fuzz/corpus/{armnn,layers}
cp -r build/fuzz/corpus/{onnx,tflite}/. build/fuzz/corpus/layers
build/dev/tests/armnn/portable_on_ulna CpuAcc --write build/fuzz/corpus/armnn > /dev/null

cd build/fuzz
printf '%s\n' "${targets[@]}" | xargs -I TARGET --max-procs="$(nproc)" sh -c \
  "tests/fuzz/fuzz_TARGET corpus/TARGET -max_total_time=$seconds -max_len=20000 -timeout=10 \
     -artifact_prefix=TARGET- > TARGET.log 2>&1; status=\$?; tail -1 TARGET.log; exit \$status"

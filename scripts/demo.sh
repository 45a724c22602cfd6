#!/bin/bash
# Builds the ulna command and reads a handwritten digit with it: scripts/demo.sh [PICTURE]
set -euo pipefail
picture=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."

scripts/setup.sh build
cmake --preset release --log-level=WARNING
cmake --build --preset release

set -x
build/release/ulna run examples/digits/digits.onnx "${picture:-examples/digits/seven.png}" \
  --labels examples/digits/labels.txt --top 3

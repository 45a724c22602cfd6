#!/bin/bash
# Installs Ulna with pip and with CMake, each into a scratch folder, and runs a model from there.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
digits=$root/examples/digits
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH

reads_seven() {
  local output
  output=$("$@")
  if [[ $output != *seven* ]]; then
    echo "$* did not read the seven: $output" >&2
    exit 1
  fi
}

check_command() {
  reads_seven "$1" run "$digits/digits.onnx" "$digits/seven.png" --labels "$digits/labels.txt" --top 1
}

cd "$root"
scripts/setup.sh build
cmake --preset release --log-level=WARNING
cmake --build --preset release
cmake --install build/release --prefix "$scratch/prefix"

cd "$scratch"
check_command prefix/bin/ulna
cmake -S "$root/examples/cpp" -B example -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix"
cmake --build example
reads_seven example/read_digit "$digits/digits.onnx"

/usr/bin/python3 -m venv venv
# Left alone, the build would call the compiler by another name, and so miss ccache.
CXX=${CXX:-c++} venv/bin/pip install --quiet --disable-pip-version-check "$root" pillow
check_command venv/bin/ulna
reads_seven venv/bin/python "$digits/read_digit.py" "$digits/seven.png"
echo "The CMake package and the Python package both work."

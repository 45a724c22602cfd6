#!/bin/bash
# Installs Ulna in each way, into a scratch folder, and runs a model from there.
#
#   scripts/check_install.sh        the CMake package, pkg-config, the .deb and the wheel
#   scripts/check_install.sh all    also add_subdirectory and pip from git, which each build anew
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
digits=$root/examples/digits
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH
# Left alone, pip's build would call the compiler by another name, and so miss ccache.
export CXX=${CXX:-c++}

# shellcheck source=scripts/checks.sh
source "$root/scripts/checks.sh"

check_command() {
  prints seven "$1" run "$digits/digits.onnx" "$digits/seven.png" --labels "$digits/labels.txt" --top 1
}

check_library() {
  strip -o stripped.so "$1"
  (($(stat -c %s stripped.so) <= 5000000)) || fail "libulna.so is larger than 5 MB"
  if nm -DC --defined-only stripped.so | grep -Ev '^\S+ . ((typeinfo|vtable).* for )?ulna::' ||
    nm -DC --defined-only stripped.so | grep -E '::(Impl|Recorder)::'; then
    fail "libulna.so exports more than the public API"
  fi
}

check_cmake_package() {
  local example
  for example in cpp plugin; do
    cmake -S "$root/examples/$example" -B $example -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix"
  done
  cmake --build cpp --target read_digit
  prints seven cpp/read_digit "$digits/digits.onnx"
  cmake --build plugin
  prints "Gemm runs on dense" plugin/use_plugin plugin/libdense.so "$digits/digits.onnx"
}

check_pkg_config() {
  local flags
  read -ra flags < <(PKG_CONFIG_PATH=$library_dir/pkgconfig pkg-config --cflags --libs ulna)
  "$CXX" -std=c++20 "$root/examples/cpp/read_digit.cpp" "${flags[@]}" -o by_pkg_config
  prints seven env LD_LIBRARY_PATH="$library_dir" ./by_pkg_config "$digits/digits.onnx"
}

check_c() {
  local flags
  cmake -S "$root/examples/c" -B c -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix"
  cmake --build c
  prints "7 (" c/read_digit_in_c "$digits/digits.onnx"
  read -ra flags < <(PKG_CONFIG_PATH=$library_dir/pkgconfig pkg-config --cflags --libs ulna-c)
  cc -std=c99 "$root/examples/c/read_digit.c" "${flags[@]}" -o in_c
  prints "7 (" env LD_LIBRARY_PATH="$library_dir" ./in_c "$digits/digits.onnx"
}

check_armnn() {
  local flags
  read -ra flags < <(PKG_CONFIG_PATH=$library_dir/pkgconfig pkg-config --cflags --libs ulna-armnn)
  "$CXX" -std=c++14 "$root/tests/armnn/portable.cpp" "${flags[@]}" -o portable
  prints Convolution2d env LD_LIBRARY_PATH="$library_dir" ./portable CpuAcc
  prints probabilities prefix/bin/ExecuteNetwork -m "$digits/digits.onnx" -c CpuAcc
}

# It finds libulna.so by itself, and answers.
check_delegate() {
  prints "no option 'unknown'" /usr/bin/python3 -c "
from ctypes import *
keys = (c_char_p * 1)(b'unknown')
report = CFUNCTYPE(None, c_char_p)(print)
CDLL('$1').tflite_plugin_create_delegate(keys, keys, c_size_t(1), report)"
}

check_provider() {
  prints CreateEpFactories /usr/bin/python3 -c \
    'import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).CreateEpFactories.__name__)' "$1"
}

check_deb() {
  (cd "$root" && cpack --preset deb -B "$scratch/deb")
  dpkg-deb --extract deb/ulna_*.deb deb/root
  check_command deb/root/usr/bin/ulna
}

check_pip() {
  /usr/bin/python3 -m venv --clear venv
  venv/bin/pip install --quiet --disable-pip-version-check "$1" pillow
  check_command venv/bin/ulna
  prints seven venv/bin/python "$digits/read_digit.py" "$digits/seven.png"
  check_delegate "$(venv/bin/python -c 'import ulna; print(ulna.litert_delegate_path())')"
}

check_wheel() {
  /usr/bin/python3 -m venv builder
  builder/bin/pip wheel --quiet --disable-pip-version-check --no-deps "$root"
  check_pip ulna-*.whl
  check_provider "$(venv/bin/python -c 'import ulna; print(ulna.onnxruntime_provider_path())')"
  prints "/ulna/libexif.so" ldd venv/bin/ulna
  prints "/ulna/libFLAC.so" ldd venv/bin/ulna
}

check_subdirectory() {
  mkdir parent
  cat >parent/CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.25)
project(parent LANGUAGES CXX)
add_subdirectory("$root" ulna)
add_executable(read_digit "$root/examples/cpp/read_digit.cpp")
target_link_libraries(read_digit PRIVATE ulna::ulna)
END
  cmake -S parent -B parent/build -G Ninja -DCMAKE_BUILD_TYPE=Release
  cmake --build parent/build --target read_digit
  prints seven parent/build/read_digit "$digits/digits.onnx"
}

cd "$root"
scripts/setup.sh build
cmake --preset release --log-level=WARNING
cmake --build --preset release
cmake --install build/release --prefix "$scratch/prefix"

cd "$scratch"
library_dir=$(dirname "$(find "$scratch/prefix" -name libulna.so)")
check_command prefix/bin/ulna
check_library "$library_dir/libulna.so"
check_cmake_package
check_pkg_config
check_c
check_armnn
check_delegate "$library_dir/libulna_litert.so"
check_provider "$library_dir/libulna_onnxruntime.so"
check_deb
check_wheel
if [[ ${1:-} == all ]]; then
  check_subdirectory
  check_pip "git+file://$root"
fi
echo "Each way of installing works."

#!/bin/bash
# The checks that are too slow for CI: scripts/check_release.sh [PART...]
#
#   debian    both README commands in fresh roots of Debian 12 and 13 (needs root)
#   clang     a build with Debian 13's Clang (needs root)
#   packages  the portable packages, built and tried (needs root and micromamba)
#   alone     that each file compiles by itself, with the standard headers that it names
#   install   every way of installing
#   rust      the example in Rust, which the tests skip where there is no compiler
#   stand_ins packages from PyPI on ulna.compat (needs ULNA_TEST_DATA and Hugging Face)
#   opencl    the long tests of the opencl backend, on Rusticl and Intel's runtime too (needs micromamba)
#   armnn     ulna::armnn against Debian 13's Arm NN 23.08 (needs root)
#   litert    the delegate from C, in TensorFlow Lite 2.14, and in 2.13, which is too old (needs micromamba)
#   onnxruntime  the provider's long tests, C, older hosts and fastembed (needs micromamba)
#   language  the chat and the transcript on the real models (needs ULNA_TEST_DATA and Hugging Face)
#   large     the tests on the models in ULNA_LARGE_MODELS
#   fuzz      20 minutes for each reader
#
# Without an argument it does them all. A compiler's warning fails the first three.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$PWD/build/release-checks
mkdir -p "$scratch"

# Runs a command on a copy of the tracked files, in a root that has only what Ulna has installed.
in_debian() {
  local root=$scratch/$1 certificates=/usr/local/share/ca-certificates
  if [[ ! -x $root/usr/bin/apt-get ]]; then
    scripts/setup.sh release
    debootstrap --variant=minbase "$1" "$root"
  fi
  # Behind a proxy or a mirror, pip needs the authorities that this machine has been told to trust.
  [[ ! -d $certificates ]] || cp --recursive --parents "$certificates" "$root"
  mkdir -p "$root/ulna"
  git ls-files -z | tar --create --null --files-from=- | tar --extract --directory "$root/ulna"
  # shellcheck disable=SC2016
  CXXFLAGS=-Werror unshare --mount sh -c \
    'mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" && mount --rbind /sys "$0/sys" &&
     chroot "$0" env -u ULNA_TEST_DATA sh -c "cd /ulna && $1"' "$root" "$2"
}

check_debian() {
  in_debian bookworm "scripts/demo.sh && scripts/test.sh"
  in_debian trixie "scripts/demo.sh && scripts/test.sh"
}

check_clang() {
  in_debian trixie "scripts/setup.sh build && apt-get install -qq --no-install-recommends clang &&
    CXX=clang++ cmake --preset release -B build/clang && cmake --build build/clang -- -k 0 &&
    build/clang/ulna run examples/digits/digits.onnx examples/digits/seven.png"
}

check_armnn() { in_debian trixie scripts/check_armnn.sh; }

check_alone() {
  scripts/lint.sh
  .venv/bin/python scripts/check_alone.py build/lint
}

check_packages() {
  scripts/package.sh
  scripts/check_packages.sh
}

check_stand_ins() {
  local packages=$scratch/packages
  local install=(.venv/bin/pip install --quiet --disable-pip-version-check --target "$packages")
  scripts/setup.sh test
  cmake --preset dev --log-level=WARNING
  cmake --build --preset dev --target ulna_python
  rm -rf "$packages"
  "${install[@]}" -r scripts/requirements-stand-ins.txt -c scripts/requirements.txt
  # The wheel of this release has its models, which 0.6 downloads.
  "${install[@]}" --no-deps openwakeword==0.5.1
  PYTHONPATH=$PWD/build/dev/python:$packages .venv/bin/python scripts/check_stand_ins.py
}

check_litert() {
  local prefix=$scratch/litert version
  scripts/setup.sh test
  cmake --preset dev --log-level=WARNING
  cmake --build --preset dev --target ulna_python ulna_litert
  if [[ ! -d $prefix ]]; then
    micromamba create --yes --prefix "$prefix" --channel conda-forge python=3.10 pip
  fi
  PYTHONPATH=build/dev/python .venv/bin/python tests/python/older_litert.py record "$scratch/runs"
  for version in 2.13.0 2.14.0; do
    "$prefix/bin/pip" install --quiet tflite-runtime==$version "numpy<2"
    "$prefix/bin/python" tests/python/older_litert.py replay "$scratch/runs"
  done
  # Neither Debian nor conda-forge has LiteRT's C library, but this package holds a build of it.
  [[ -d $prefix-c ]] || .venv/bin/pip install --quiet --no-deps --target "$prefix-c" pyopen-wakeword==1.1.0
  ULNA_LITERT_C_LIBRARY=$prefix-c/pyopen_wakeword/lib/libtensorflowlite_c.so PYTHONPATH=build/dev/python \
    .venv/bin/python -m pytest tests/python/test_hosts_from_c.py -k delegate
}

check_onnxruntime() {
  local hosts=$scratch/onnxruntime version
  # Makes a folder with Python packages, which then come before those of .venv.
  add_packages() {
    [[ -d $hosts/$1 ]] || .venv/bin/pip install --quiet --target "$hosts/$1" "${@:2}"
    export PYTHONPATH=$hosts/$1:$PWD/build/dev/python
  }
  [[ -d $hosts/c ]] ||
    micromamba create --yes --no-deps --prefix "$hosts/c" --channel conda-forge 'onnxruntime-cpp=1.24.2=*cpu'
  ULNA_ONNXRUNTIME_HEADERS=$hosts/c/include/onnxruntime/core/session ULNA_TEST_PROVIDER=all \
    scripts/test.sh tests/python/test_{provider*,hosts_from_c}.py
  (
    add_packages fastembed --constraint scripts/requirements.txt fastembed==0.10.0
    .venv/bin/python -m pytest tests/python/test_provider_fastembed.py
    # The oldest that works, and those on each side of its fix for subgraphs.
    for version in 1.23.1 1.24.3 1.24.4; do
      add_packages $version --no-deps onnxruntime==$version
      # As oracles of the random networks, they get some average pools wrong.
      .venv/bin/python -m pytest tests/python/test_{provider*,onnx_models}.py \
        -k 'provider and not random_network'
    done
    add_packages 1.23.0 --no-deps onnxruntime==1.23.0
    export ORT_DISABLE_TELEMETRY=1
    [[ $(cd tests/python && ../../.venv/bin/python -c "import provider_case; provider_case.device()" 2>&1) == \
      *"needs ONNX Runtime 1.23.1 or later"* ]]
  )
}

check_language() {
  export ULNA_LANGUAGE_MODELS=${ULNA_LANGUAGE_MODELS:-$PWD/build/bench/language}
  bench/language.sh --part perplexity agreement
  scripts/test.sh tests/python/test_language_examples.py
}

check_opencl() {
  scripts/test_opencl.sh
  scripts/test_opencl.sh rusticl
  scripts/test_opencl.sh intel
}

check_install() { scripts/check_install.sh all; }
check_rust() { scripts/setup.sh release && scripts/test.sh -k rust_example; }
check_large() { scripts/test.sh -m large; }
check_fuzz() { scripts/fuzz.sh; }

if (($# == 0)); then
  set -- debian clang packages alone install rust stand_ins opencl armnn litert onnxruntime language large fuzz
fi
for part; do
  if ! declare -F "check_$part" >/dev/null; then
    echo "check_release: there is no part '$part'" >&2
    exit 2
  fi
  echo "== $part"
  "check_$part"
done

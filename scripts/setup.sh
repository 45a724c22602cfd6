#!/bin/bash
# Installs what this machine lacks, on Debian 12 or 13 or a relative: scripts/setup.sh [PURPOSE]
#
#   build    the library, the command and `pip install .` (the default)
#   test     also the tests, with their Python packages in .venv
#   extras   also Arm NN, Chromium and Ray, without which a few tests are skipped (Debian 12)
#   bench    also the engines that bench/ races against
#   emulate  as for the tests, and qemu and a compiler for Arm
#   fuzz     as for the tests, and Clang with libFuzzer
#   lint     as for the tests, and the linters
#   package  as for building, and what scripts/package.sh needs but micromamba
#   release  debootstrap, for the checks in fresh roots, qemu, and Rust, for its example
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(
  cmake dpkg-dev file g++ ninja-build pkgconf
  flatbuffers-compiler libflatbuffers-dev libfmt-dev libprotozero-dev libxxhash-dev opencl-c-headers
  libcli11-dev libexif-dev libsndfile1-dev libstb-dev nlohmann-json3-dev
  python3-dev python3-venv
)
emulation_packages=(g++-aarch64-linux-gnu qemu-user)
test_packages=(
  ca-certificates ccache graphviz libgmock-dev libgtest-dev
  mesa-opencl-icd ocl-icd-libopencl1 opencl-clhpp-headers pocl-opencl-icd
)
extra_packages=(chromium libarmnn-cpuref-backend22 libarmnn-dev libarmnntfliteparser-dev)
packaging_packages=(autoconf automake autopoint ca-certificates ccache libtool make)
lint_packages=(clang-format clang-tidy git shellcheck)

source scripts/checks.sh

install_packages() {
  local missing=() as_root=() package
  if ! command -v dpkg-query >/dev/null; then
    echo "setup: this is not Debian, so it is up to you to have the like of: $*" >&2
    return
  fi
  for package; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  if ((${#missing[@]} == 0)); then
    return
  fi
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "there is no sudo. As root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "setup: installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq || echo "setup: some package lists are out of date" >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" ||
    fail "apt-get could not install: ${missing[*]}"
}

install_requirements() {
  if [[ ! -x .venv/bin/pip ]]; then
    echo "setup: making .venv, with the packages in $1"
    /usr/bin/python3 -m venv .venv
  fi
  .venv/bin/python -m pip install --quiet --disable-pip-version-check -r "$1" ||
    fail "pip could not install the packages in $1"
}

case ${1:-build} in
  build)
    install_packages "${packages[@]}"
    ;;
  test)
    install_packages "${packages[@]}" "${test_packages[@]}"
    install_requirements scripts/requirements.txt
    ;;
  extras)
    install_packages "${packages[@]}" "${test_packages[@]}" "${extra_packages[@]}"
    install_requirements scripts/requirements-extras.txt
    ;;
  bench)
    install_packages "${packages[@]}" "${test_packages[@]}"
    install_requirements bench/requirements.txt
    ;;
  emulate)
    install_packages "${packages[@]}" "${test_packages[@]}" "${emulation_packages[@]}"
    install_requirements scripts/requirements.txt
    ;;
  fuzz)
    install_packages "${packages[@]}" "${test_packages[@]}" clang libclang-rt-dev
    install_requirements scripts/requirements.txt
    ;;
  lint)
    install_packages "${packages[@]}" "${test_packages[@]}" "${lint_packages[@]}"
    install_requirements scripts/requirements.txt
    ;;
  package)
    install_packages "${packages[@]}" "${packaging_packages[@]}"
    ;;
  release)
    install_packages debootstrap qemu-user rustc
    ;;
  *)
    fail "the purpose is build, test, extras, bench, emulate, fuzz, lint, package or release, not '$1'"
    ;;
esac

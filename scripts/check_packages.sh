#!/bin/bash
# Tries what scripts/package.sh has put in dist/, as root: scripts/check_packages.sh [PART...]
#
#   symbols  that the tarballs need no newer libraries than auditwheel lets the wheels need
#   debian   the wheel and the command in fresh roots of Debian 12 and 13, which have no compiler
#   tarball  its command on glibc 2.28 with g++ 8's libstdc++, and the examples in C and C++ built on it
#   tests    a part of the Python tests, on the installed wheel
#   arm      the command and a wheel for AArch64, under qemu with glibc 2.28
set -euo pipefail
cd "$(dirname "$0")/.."
digits=$PWD/examples/digits
packaging=$PWD/build/packages
scratch=$PWD/build/release-checks/portable
read_seven=(run "$digits/digits.onnx" "$digits/seven.png" --labels "$digits/labels.txt" --top 1)
unset PYTHONPATH

source scripts/checks.sh

# unpack ARCH FOLDER
unpack() {
  rm -rf "$2"
  mkdir -p "$2"
  tar --extract --strip-components=1 --directory "$2" --file dist/ulna-*-linux-"$1".tar.gz
}

# for_python VERSION ARCH PIP_COMMAND ARGUMENTS...: pip, for another Python than its own.
for_python() {
  local abi=abi3
  [[ $1 != 3.11 ]] || abi=cp311
  .venv/bin/pip "$3" --quiet --only-binary=:all: --python-version "$1" --platform "manylinux_2_28_$2" \
    --constraint scripts/requirements.txt "${@:4}" dist/ulna-*-"$abi"-*_"$2".whl
}

check_symbols() {
  local arch newer
  for arch in x86_64 aarch64; do
    # The compilers have no newer glibc, but they do have a libstdc++ and a libgcc newer than g++ 7's.
    unpack $arch "$scratch/$arch"
    newer=$(readelf --version-info "$scratch/$arch"/{bin/ulna,lib/*.so} |
      grep -E 'GLIBCXX_3\.4\.(2[5-9]|[3-9][0-9])|CXXABI_1\.3\.(1[2-9]|[2-9][0-9])|GCC_([89]|[1-9][0-9])' || true)
    [[ -z $newer ]] || fail "the tarball for $arch needs $newer"
  done
}

# in_root SUITE PYTHON
in_root() {
  local root=$scratch/$1
  [[ -x $root/usr/bin/python3 ]] || debootstrap --variant=minbase --include=python3-venv "$1" "$root"
  rm -rf "$root/try"
  unpack x86_64 "$root/try/tarball"
  for_python "$2" x86_64 download --dest "$root/try/wheels" pillow
  cp -r "$digits" "$root/try"
  # The loader needs /proc to find the libraries beside a program.
  # shellcheck disable=SC2016
  unshare --mount sh -c 'mount -t proc proc "$0/proc" && chroot "$0" env -i PATH=/usr/bin sh -es' "$root" <<'END'
cd /try/digits
test -z "$(command -v cc)$(command -v c++)"
python3 -m venv ../venv
../venv/bin/pip install --quiet --no-index ../wheels/*.whl
../venv/bin/python read_digit.py seven.png | grep seven
../venv/bin/ulna run digits.onnx seven.png --labels labels.txt --top 1 | grep seven
../tarball/bin/ulna run digits.onnx seven.png --labels labels.txt --top 1 | grep seven
END
}

check_debian() {
  in_root bookworm 3.11
  in_root trixie 3.13
}

check_tarball() {
  local prefix=$scratch/x86_64 old=$scratch/libstdc++8
  local sysroot=$packaging/tools/x86_64-conda-linux-gnu/sysroot
  local run=("$sysroot/lib64/ld-linux-x86-64.so.2" --inhibit-cache --library-path "$sysroot/lib64:$old/lib")
  [[ -d $old ]] ||
    micromamba create --quiet --yes --no-deps --prefix "$old" --channel conda-forge lib{gcc,stdcxx}-ng=8.5
  unpack x86_64 "$prefix"
  prints seven "${run[@]}" "$prefix/bin/ulna" "${read_seven[@]}"
  for language in c cpp; do
    cmake --fresh -S examples/$language -B "$scratch/$language" -G Ninja -DCMAKE_PREFIX_PATH="$prefix"
  done
  cmake --build "$scratch/c"
  cmake --build "$scratch/cpp" --target read_digit
  prints "7 (" "$scratch/c/read_digit_in_c" "$digits/digits.onnx"
  prints seven "$scratch/cpp/read_digit" "$digits/digits.onnx"
}

# Errors and failed allocations are what cross between the copies of libstdc++.
check_tests() {
  local target=$scratch/installed python
  python=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_python_version())')
  rm -rf "$target"
  for_python "$python" x86_64 install --no-deps --target "$target"
  PYTHONPATH=$target ULNA_COMMAND=$target/bin/ulna .venv/bin/python -m pytest \
    tests/python/test_{session,limits,out_of_memory,litert_delegate,provider,command_{pictures,sounds}}.py
}

check_arm() {
  local python=$scratch/arm-python prefix=$scratch/aarch64 target=$scratch/arm-installed
  local qemu=(qemu-aarch64 -cpu cortex-a53 -L "$packaging/tools/aarch64-conda-linux-gnu/sysroot"
    -E LD_LIBRARY_PATH="$python/lib")
  [[ -d $python ]] ||
    micromamba create --quiet --yes --platform linux-aarch64 --prefix "$python" --channel conda-forge \
      python=3.13 libstdcxx
  unpack aarch64 "$prefix"
  prints seven "${qemu[@]}" "$prefix/bin/ulna" "${read_seven[@]}"
  rm -rf "$target"
  for_python 3.13 aarch64 install --no-compile --target "$target" pillow
  prints seven "${qemu[@]}" "$target/bin/ulna" "${read_seven[@]}"
  prints seven "${qemu[@]}" -E PYTHONPATH="$target" "$python/bin/python" "$digits/read_digit.py" "$digits/seven.png"
}

if (($# == 0)); then
  set -- symbols debian tarball tests arm
fi
scripts/setup.sh test
scripts/setup.sh release
mkdir -p "$scratch"
for part; do
  declare -F "check_$part" >/dev/null || fail "there is no part '$part'"
  "check_$part"
done
echo "The packages work."

#!/bin/bash
# Builds the portable packages into dist/, on x86-64 Debian with micromamba: scripts/package.sh [ARCH...]
#
# For each of x86_64 and aarch64 they are a tarball, and two manylinux_2_28 wheels: for Python 3.11,
# and for the stable ABI of 3.12 and later. These builds differ only in how they link, so ccache
# compiles the engine once.
set -euo pipefail
cd "$(dirname "$0")/.."
export ULNA_PACKAGING=$PWD/build/packages ULNA_ARCH
pythons=(3.11 3.12)
version=$(sed -En 's/^project\(ulna VERSION ([0-9.]+).*/\1/p' CMakeLists.txt)

source scripts/checks.sh

install_python() {
  local prefix=$ULNA_PACKAGING/python$1
  if [[ ! -x $prefix/bin/pip ]]; then
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "python=$1" pip
  fi
  "$prefix/bin/pip" install --quiet --root-user-action=ignore -r scripts/requirements-packages.txt
}

build_tarball() {
  local name=ulna-$version-linux-$ULNA_ARCH
  local build=$ULNA_PACKAGING/$ULNA_ARCH/tarball libraries=$ULNA_PACKAGING/$ULNA_ARCH/libraries
  local prefix=$build/$name
  cmake --fresh -S . -B "$build" -G Ninja --toolchain cmake/manylinux.cmake --log-level=WARNING \
    -DULNA_BUILD_ARMNN=OFF
  cmake --build "$build"
  rm -rf "$prefix"
  cmake --install "$build" --prefix "$prefix" --strip >/dev/null
  # In a folder of their own, so that no other program takes them for the system's.
  install -D --target-directory "$prefix/lib/ulna" "$libraries"/lib/{libexif.so.12,libsndfile.so.1}
  # shellcheck disable=SC2016
  "$ULNA_PACKAGING/python${pythons[0]}/bin/patchelf" --add-rpath '$ORIGIN/../lib/ulna' "$prefix/bin/ulna"
  cp -r "$libraries/licences" "$prefix/share/doc/ulna"
  tar --create --gzip --owner=root --group=root --file "dist/$name.tar.gz" --directory "$build" "$name"
}

# A wheel already holds all that it needs, so `auditwheel repair` would have nothing to add.
audit() {
  local verdict passed="consistent with the following platform tag: \"manylinux_2_(17|2[0-8])_$ULNA_ARCH\""
  verdict=$("$1" show "$2" | tr -s '\n ' ' ')
  [[ $verdict =~ $passed ]] || fail "auditwheel refuses the wheel:$verdict"
}

# An x86-64 Python drives the build for Arm too. Its headers and NumPy's describe the same ABI, so
# only the names of the wheel and the module must be told.
build_wheel() {
  local prefix=$ULNA_PACKAGING/python$1 build=$ULNA_PACKAGING/$ULNA_ARCH/wheel$1
  local tag=cp${1/./} abi=cp${1/./} api=""
  if [[ $1 != 3.11 ]]; then
    abi=abi3 api=$tag
  fi
  rm -rf "$build"/{licences,unaudited}
  mkdir -p "$build"
  cp -r "$ULNA_PACKAGING/$ULNA_ARCH/libraries/licences" "$build"
  cp "$prefix/lib/python$1"/site-packages/nanobind-*/licenses/LICENSE "$build/licences/nanobind"
  SETUPTOOLS_EXT_SUFFIX=.cpython-${1/./}-$ULNA_ARCH-linux-gnu.so \
    "$prefix/bin/pip" wheel . --quiet --no-build-isolation --no-deps --wheel-dir "$build/unaudited" \
    -C build-dir="$build" -C cmake.toolchain-file="$PWD/cmake/manylinux.cmake" \
    -C wheel.py-api="$api" -C wheel.tags="$tag-$abi-manylinux_2_28_$ULNA_ARCH" \
    -C cmake.define.Python_INCLUDE_DIR="$prefix/include/python$1" \
    -C cmake.define.Python_NumPy_INCLUDE_DIR="$prefix/lib/python$1/site-packages/numpy/_core/include" \
    -C cmake.define.ULNA_LICENCES="$build/licences"
  audit "$prefix/bin/auditwheel" "$build"/unaudited/*.whl
  mv "$build"/unaudited/*.whl dist
}

if (($# == 0)); then
  set -- x86_64 aarch64
fi
for ULNA_ARCH; do
  [[ $ULNA_ARCH =~ ^(x86_64|aarch64)$ ]] || fail "the architecture is x86_64 or aarch64, not '$ULNA_ARCH'"
done
[[ $(uname -m) == x86_64 ]] || fail "the compilers run only on x86-64"
command -v micromamba >/dev/null || fail "micromamba is needed, to install compilers from conda-forge"

scripts/setup.sh package
mkdir -p dist
for python in "${pythons[@]}"; do
  install_python "$python"
done
for ULNA_ARCH; do
  scripts/package_toolchain.sh
  build_tarball
  for python in "${pythons[@]}"; do
    build_wheel "$python"
  done
done
ls -sh1 dist

#!/bin/bash
# Fills the folder ULNA_PACKAGING with what scripts/package.sh compiles and links with, for the
# architecture in ULNA_ARCH. What is there already is kept.
#
#   tools           conda-forge's compilers for glibc 2.28, and the libraries that are only headers
#   sources         Debian's sources of the libraries that the command loads
#   ARCH/libraries  those libraries, the part of libstdc++ that is linked in, and all the licences
set -euo pipefail
toolchain_file=$(realpath "$(dirname "$0")/../cmake/manylinux.cmake")
tools=$ULNA_PACKAGING/tools
sources=$ULNA_PACKAGING/sources
libraries=$ULNA_PACKAGING/$ULNA_ARCH/libraries
target=$ULNA_ARCH-conda-linux-gnu

# Makes a folder with a function, unless an earlier run has, to the end.
make_once() {
  if [[ ! -e $1/.complete ]]; then
    echo "package: making $1"
    rm -rf "$1"
    "$2"
    touch "$1/.complete"
  fi
}

install_tools() {
  micromamba create --quiet --yes --prefix "$tools" --channel conda-forge \
    gxx_linux-{64,aarch64}=14.3 sysroot_linux-{64,aarch64}=2.28 \
    cli11=2.7 flatbuffers=25.12 fmt=12.2 nlohmann_json=3.12 xxhash=0.8
  ln -s --target-directory "$tools/include" /usr/include/{CL,protozero,stb}
  # As they come, these compilers have all that they link look for its libraries in this folder.
  sed -i 's/%{!static:-rpath [^}]*}//' "$tools"/lib/gcc/*/*/specs
}

# Debian's binaries need too new a glibc. Its sources have its security fixes.
fetch_sources() (
  mkdir -p "$sources/apt/partial"
  cd "$sources"
  # shellcheck disable=SC2016
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' | sort -u >sources.list
  local apt=(apt-get -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=-
    -o Dir::State::Lists="$PWD/apt" -o Dir::Cache="$PWD/apt")
  "${apt[@]}" update
  "${apt[@]}" source libexif libsndfile
  autoreconf --install libexif-*/
)

build_exif() (
  local folder=("$sources"/libexif-*/)
  export PATH=$PATH:$tools/bin
  mkdir "$libraries/build-exif"
  cd "$libraries/build-exif"
  "${folder[0]}configure" --quiet --host="$target" --prefix="$libraries" \
    --disable-docs --disable-nls --disable-static CFLAGS="-O2 -w" LDFLAGS=-s
  make --silent --jobs "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" -C libexif install
)

# The command reads only WAV files, which need none of the codecs.
build_sndfile() {
  local build=$libraries/build-sndfile
  cmake -S "$sources"/libsndfile-*/ -B "$build" -G Ninja --toolchain "$toolchain_file" \
    --log-level=ERROR -Wno-dev --install-prefix "$libraries" -DCMAKE_BUILD_TYPE=MinSizeRel \
    -DBUILD_SHARED_LIBS=ON -DBUILD_{EXAMPLES,PROGRAMS,TESTING}=OFF -DENABLE_{EXTERNAL_LIBS,MPEG}=OFF
  cmake --build "$build" --target install/strip
}

# The libstdc++ of a system with glibc 2.28 is too old for C++20, so Ulna's files each hold what
# they use of a new one. But a process must have one operator new, and one record of the exceptions
# in flight, so those are taken out, and come from the system's library.
trim_libstdcxx() {
  local archive=$libraries/lib/libstdc++-private.a shared
  cp "$("$tools/bin/$target-g++" -print-file-name=libstdc++.a)" "$archive"
  mapfile -t shared < <(ar t "$archive" | grep -E '^(new_|del_|eh_(alloc|catch|globals|personality|throw))')
  "$tools/bin/$target-ar" ds "$archive" "${shared[@]}"
}

gather_licences() {
  local library package
  mkdir "$libraries/licences"
  for library in libexif libsndfile; do
    cp "$sources/$library"-*/debian/copyright "$libraries/licences/$library"
    cp "$sources/$library"-*/COPYING "$libraries/licences/$library-LGPL"
  done
  for package in lib{cli11,flatbuffers,fmt,protozero,stb,xxhash}-dev nlohmann-json3-dev opencl-c-headers; do
    cp "/usr/share/doc/$package/copyright" "$libraries/licences/${package%-dev}"
  done
  cp /usr/share/common-licenses/Apache-2.0 "$libraries/licences"
}

build_libraries() {
  mkdir -p "$libraries"
  build_exif
  build_sndfile
  trim_libstdcxx
  gather_licences
}

make_once "$tools" install_tools
make_once "$sources" fetch_sources
make_once "$libraries" build_libraries

#!/bin/bash
# All the tests of the opencl backend, of which scripts/test.sh runs only a quick part.
#
#   scripts/test_opencl.sh            on the default device; with ULNA_TEST_DATA, real models too
#   scripts/test_opencl.sh oclgrind   the C++ tests in Oclgrind, which finds races and bad accesses
#   scripts/test_opencl.sh rusticl    as the first, on the processor through Mesa's Rusticl
#   scripts/test_opencl.sh intel      the same through Intel's runtime (needs x86-64 and micromamba)
set -euo pipefail
if [[ -n ${ULNA_TEST_DATA:-} ]]; then
  ULNA_TEST_DATA=$(realpath "$ULNA_TEST_DATA")
fi
cd "$(dirname "$0")/.."
if [[ ! ${1:-} =~ ^(|oclgrind|rusticl|intel)$ ]]; then
  echo "test_opencl: there is no driver '$1'; there are oclgrind, rusticl and intel" >&2
  exit 2
fi

scripts/setup.sh test
cmake --preset dev --log-level=WARNING
cmake --build --preset dev
export ULNA_TEST_OPENCL=all

# The C++ tests spend their time in the driver's compiler, so each processor takes a share of them.
# A {} in the command stands for the share's number.
in_shares() {
  local count
  count=$(nproc)
  seq 0 $((count - 1)) |
    xargs -P "$count" -I{} env GTEST_TOTAL_SHARDS="$count" GTEST_SHARD_INDEX={} "$@" --gtest_brief
}

if [[ ${1:-} == oclgrind ]]; then
  # Oclgrind reports what it finds, but leaves the exit status alone.
  rm -f build/dev/oclgrind*.log
  in_shares oclgrind --data-races --uniform-writes --local-mem-size 49152 \
    --log 'build/dev/oclgrind{}.log' \
    build/dev/tests/opencl_test --gtest_filter='OpenclKernels.*:*/OpenclProducts.*:*/OpenclGemmFamilies.*'
  if grep --max-count=100 . build/dev/oclgrind*.log; then
    exit 1
  fi
else
  filter='*'
  if [[ ${1:-} == rusticl ]]; then
    export OCL_ICD_VENDORS=/etc/OpenCL/vendors/rusticl.icd RUSTICL_ENABLE=llvmpipe LP_CL=1
    # Its groups are too small for the staged kernels, and its loops too short for the long sums.
    filter='-*Feeds*:*.EveryTileIsFed:*/gemm_tiled:*.TiledAttention:OpenclTuner.*:OpenclLongSums.*'
    filter+=':*.TilesThatTurnX*:*.AFedTile*'
    export PYTEST_ADDOPTS='-k "not mean_of_a_4k_photo"'
  elif [[ ${1:-} == intel ]]; then
    # Of the drivers for processors, only this one has all that mobile GPUs use.
    prefix=$PWD/build/intel-opencl
    [[ -f $prefix/etc/OpenCL/vendors/intel-ocl-cpu.icd ]] ||
      micromamba create --yes --prefix "$prefix" --channel conda-forge intel-opencl-rt=2026.2.0
    export OCL_ICD_VENDORS=$prefix/etc/OpenCL/vendors LD_LIBRARY_PATH=$prefix/lib
  fi
  in_shares build/dev/tests/opencl_test --gtest_filter="$filter"
  PYTHONPATH=$PWD/build/dev/python .venv/bin/python -m pytest tests/python/test_opencl*.py
fi

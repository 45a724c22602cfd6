#!/bin/bash
# Runs the kernel tests and some real models on processors that this machine is not, under qemu.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh emulate
cmake --preset dev --log-level=WARNING
cmake --build --preset dev --target backends_test
cmake --preset aarch64-tests --log-level=WARNING
cmake --build build/aarch64-tests --target backends_test

# Emulation is slow, so by default only some of the random cases run.
export ULNA_TEST_SEED_STEP=${ULNA_TEST_SEED_STEP:-7}
arm="-L /usr/aarch64-linux-gnu build/aarch64-tests/tests/backends_test --gtest_brief=1"
xargs --max-lines=1 --max-procs="$(nproc)" --verbose env <<END
qemu-aarch64 -cpu max $arm
qemu-aarch64 -cpu cortex-a53 $arm
qemu-x86_64 -cpu Nehalem build/dev/tests/backends_test --gtest_brief=1
END

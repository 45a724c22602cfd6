#!/bin/bash
# Builds Ulna, installs the peers and races them. `bench/run.sh --help` lists the options.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")

# Stdout is kept for the report.
(
  cd "$root"
  scripts/setup.sh bench
  cmake --preset dev --log-level=WARNING
  cmake --build --preset dev --target python/all bench/all
) >&2

PYTHONPATH=$root/build/dev/python exec "$root/.venv/bin/python" "$root/bench/race.py" "$@"

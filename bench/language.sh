#!/bin/bash
# Builds Ulna, makes the language models and their peers, and races them. `--help` lists the options.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
export ULNA_LANGUAGE_MODELS=${ULNA_LANGUAGE_MODELS:-$root/build/bench/language}

# Stdout is kept for the report.
(
  "$root/scripts/setup.sh" bench
  "$root/bench/language_models.sh" "$ULNA_LANGUAGE_MODELS"
  cd "$root"
  cmake --preset dev --log-level=WARNING
  cmake --build --preset dev --target python/all ulna_onnxruntime
) >&2

PYTHONPATH=$root/build/dev/python exec "$root/.venv/bin/python" "$root/bench/language.py" "$@"

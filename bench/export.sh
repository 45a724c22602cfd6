#!/bin/bash
# Makes benchmark models: bench/export.sh FOLDER [NAME ...]
#
# PyTorch is a download of several GB, so it gets an environment of its own, and only when a model
# is missing. ULNA_TORCH_PYTHON names an interpreter that has it already.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")

python=${ULNA_TORCH_PYTHON:-}
if [[ -z $python ]]; then
  echo "Installing PyTorch in build/bench/torch, to export the models." >&2
  python=$root/build/bench/torch/bin/python
  /usr/bin/python3 -m venv "$root/build/bench/torch"
  "$python" -m pip install --disable-pip-version-check -r "$root/bench/requirements-export.txt" >&2
fi
"$python" "$root/bench/make_models.py" "$@" >&2

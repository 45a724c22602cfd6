# shellcheck shell=bash
# Functions that the other scripts source.

fail() {
  echo "$(basename "$0" .sh): $*" >&2
  exit 1
}

# prints TEXT COMMAND...
prints() {
  local wanted=$1 output
  shift
  output=$("$@")
  [[ $output == *"$wanted"* ]] || fail "$* did not print '$wanted': $output"
}

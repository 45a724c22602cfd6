# shellcheck shell=bash
# What the scripts that try an installed Ulna share. They source it.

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

#!/bin/bash
# Usage: piped.sh PROGRAM ARGUMENTS...
# As wine.sh, for Windows's Python, which does not start under Wine when a standard stream is a file.
set -euo pipefail

"$(dirname "$0")/wine.sh" "$@" </dev/null 2> >(cat >&2) | cat

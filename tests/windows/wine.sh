#!/bin/sh
# Usage: wine.sh PROGRAM ARGUMENTS...
# Runs a Windows program in the prefix that `make wine-prefix` made, or in WINEPREFIX, with the tests' tools on its PATH.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
fetched=$(cd "$here/../../target/windows" && pwd)
export WINEPREFIX="${WINEPREFIX:-$fetched/prefix}" WINEPATH="${WINEPATH-Z:$fetched/tools}" WINEDEBUG="${WINEDEBUG:--all}"
# Wine's own opencl.dll would hand every call to Linux's loader.
export WINEDLLOVERRIDES="opencl=n;winedbg.exe=d;mscoree,mshtml=d;${WINEDLLOVERRIDES:-}"
export OPENCL_TEST_BRIDGE="$here/bridge.sh" LC_ALL=C.UTF-8
unset OPENCL_TEST_PREPARED OCL_ICD_VENDORS XDG_CACHE_HOME XDG_DATA_HOME
exec wine "$@"

#!/bin/sh
# Usage: make-prefix.sh FOLDER
# Makes a fresh Wine prefix that stands for a Windows 10 with no OpenCL.
set -eu

here=$(dirname "$0")
rm -rf "$1"
mkdir -p "$1"
WINEPREFIX=$(cd "$1" && pwd)
export WINEPREFIX
"$here/wine.sh" winecfg -v win10
wineserver --wait
system=$WINEPREFIX/drive_c/windows/system32
rm -f "$system/opencl.dll"
test -e "$system/bcryptprimitives.dll" ||
    x86_64-w64-mingw32-gcc-posix -O2 -shared "$here/bcryptprimitives.c" -o "$system/bcryptprimitives.dll"

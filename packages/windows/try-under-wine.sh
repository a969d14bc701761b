#!/bin/sh
# Usage: try-under-wine.sh PYTHON BENCH_ARGUMENTS...
# In a fresh Wine prefix, tries the zip in dist/. Then conda-forge's Python for Windows installs PyOpenCL's wheel and
# Weft's, and runs the benchmark's kernels in turns with this checkout's build for Linux.
set -eu

python=$1
shift
folder=$(mktemp -d)
export WINEPREFIX="$folder/prefix" WINEPATH= WINEDLLOVERRIDES=ucrtbase=n,b
trap 'wineserver --kill; rm -rf "$folder"' EXIT
wine=tests/windows/piped.sh
tests/windows/make-prefix.sh "$WINEPREFIX"
# Wine's services would keep the pipes of whichever program starts them.
wineserver --persistent
tests/windows/wine.sh wineboot >/dev/null 2>&1

"$python" -m zipfile --extract dist/weft-*-windows.zip "$folder/a b"
$wine "$folder/a b"/*/weft.exe run -- "$folder/a b"/*/weft.exe doctor

micromamba create --quiet --yes --prefix "$folder/python" --platform win-64 --channel conda-forge python=3.11
"$python" -m pip download --quiet --platform win_amd64 --python-version 3.11 --only-binary :all: --dest "$folder/wheels" pip pyopencl
$wine "$folder/python/python.exe" "$(echo "$folder"/wheels/pip-*.whl)/pip" install --quiet --no-index --no-warn-script-location \
    --no-compile --find-links "$folder/wheels" pyopencl dist/weft_opencl-*-win_amd64.whl
$wine "$folder/python/Scripts/weft.exe" --version
"$python" -m bench windows="$folder/python/python.exe" linux=target/release/libweft.so --parts kernels "$@"

#!/bin/sh
# try-under-qemu.sh MACHINE
# Runs a kernel with nothing but that machine's tarball in dist/: its loader, its driver and its compiler.
set -eu

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
tar -C "$folder" --strip-components 1 -xf dist/*-"$1"-linux.tar.gz
weft=$folder/lib/weft

# An emulated process can start only programs of this machine.
printf '#!/bin/sh\nexec "qemu-%s" "%s/weft-compiler" "$@"\n' "$1" "$weft" >"$folder/compiler"
chmod +x "$folder/compiler"

"$1-linux-gnu-gcc" -O2 -DBODIES=256 -idirafter /usr/include examples/nbody.c -o "$folder/nbody" \
    -L"$weft/loader" -lOpenCL -lm -Wl,--allow-shlib-undefined,--disable-new-dtags,-rpath,"$weft/loader"
XDG_CACHE_HOME=$folder OCL_ICD_VENDORS=$weft/libweft.so WEFT_COMPILER=$folder/compiler WEFT_DEVICES=cpu \
    tests/emulation/emulate.sh "$1" "$folder/nbody"

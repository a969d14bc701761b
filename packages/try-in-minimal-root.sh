#!/bin/sh
# try-in-minimal-root.sh PROGRAM PIP
# Runs a kernel from each package in dist/, in a Debian that has Python but no LLVM, compiler, linker or OpenCL loader.
# PROGRAM is an OpenCL program that checks its own result. It needs root.
set -eu

root=$PWD/target/dist/minimal-root
machine=$(uname -m)
[ -e "$root/usr/bin/python3" ] || debootstrap --variant=minbase --include=python3-venv bookworm "$root" >/dev/null
rm -rf "$root/try"
mkdir "$root/try"
cp "$1" "$root/try/program"
cp dist/*-"$machine"-linux.tar.gz dist/*_"$(dpkg --print-architecture)".deb dist/*_"$machine".whl "$root/try"
"$2" download --quiet --disable-pip-version-check --only-binary :all: --python-version 3.11 --dest "$root/try" pyopencl

cat >"$root/try/run.sh" <<'END'
cd /try
for tool in cc gcc clang ld as; do
    if command -v $tool; then exit 1; fi
done
if ldconfig -p | grep -E 'LLVM|clang|OpenCL'; then exit 1; fi

echo '== tarball'
mkdir 'any folder'
tar -C 'any folder' --strip-components 1 -xf ./*.tar.gz
XDG_CACHE_HOME=/try/1 'any folder/bin/weft' run -- ./program

echo '== wheel'
python3 -m venv environment
environment/bin/pip install --quiet --no-index --find-links . pyopencl weft-opencl
XDG_CACHE_HOME=/try/2 environment/bin/python -c '
import numpy, pyopencl, pyopencl.array
context = pyopencl.create_some_context(interactive=False)
result = (2 * pyopencl.array.to_device(pyopencl.CommandQueue(context), numpy.arange(4))).get()
print(context.devices[0].platform.name, result)
assert list(result) == [0, 2, 4, 6]'
environment/bin/weft doctor -- environment/bin/python

echo '== deb'
dpkg --install ./*.deb >/dev/null
trap 'dpkg --remove weft >/dev/null' EXIT
XDG_CACHE_HOME=/try/3 LD_LIBRARY_PATH=/usr/lib/weft/loader ./program
weft info
END
unshare --mount --pid --fork --mount-proc="$root/proc" chroot "$root" env -i PATH=/usr/sbin:/usr/bin HOME=/try sh -e /try/run.sh

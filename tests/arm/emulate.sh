#!/bin/sh
# Usage: emulate.sh PROGRAM ARGUMENTS...
# Runs an aarch64 program under qemu-user, with what `make arm-tools` fetched. The `cc` and `clinfo` that it finds are
# for aarch64 too. QEMU_CPU chooses the core: cortex-a76 has half precision and the newer atomics, cortex-a57 neither.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
export ARM_ROOT="$here/../../target/arm-root"
export PATH="$here/tools:$PATH" LD_LIBRARY_PATH="$ARM_ROOT/usr/lib/aarch64-linux-gnu"
export QEMU_CPU="${QEMU_CPU:-cortex-a76}" QEMU_LD_PREFIX=/usr/aarch64-linux-gnu OPENCL_TEST_EMULATOR=qemu-aarch64
# With GLib before 2.76, a child that qemu forks can hang on the slice allocator's lock (QEMU issue 285).
export G_SLICE=always-malloc
exec qemu-aarch64 "$@"

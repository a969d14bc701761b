#!/bin/sh
# Usage: emulate.sh MACHINE PROGRAM ARGUMENTS...
# Runs an aarch64 or riscv64 program under qemu-user, with what `make arm-tools` or `make riscv-tools` fetched. The `cc` and
# `clinfo` that it finds are for that machine too. QEMU_CPU chooses the core, as in targets.mk.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
fetched=$(cd "$here/../../target" && pwd)
export MACHINE="$1"
shift
case $MACHINE in
aarch64) export MACHINE_ROOT="$fetched/arm-root" QEMU_LD_PREFIX=/usr/aarch64-linux-gnu QEMU_CPU="${QEMU_CPU:-cortex-a76}" ;;
riscv64) export MACHINE_ROOT="$fetched/riscv-root" QEMU_LD_PREFIX="$fetched/riscv-root" ;;
esac
export PATH="$here/tools:$fetched/qemu/usr/bin:$PATH" LD_LIBRARY_PATH="$MACHINE_ROOT/usr/lib/$MACHINE-linux-gnu"
export OPENCL_TEST_EMULATOR="qemu-$MACHINE"
exec "qemu-$MACHINE" "$@"

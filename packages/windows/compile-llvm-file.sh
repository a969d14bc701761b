#!/bin/bash
# compile-llvm-file.sh COMPILER ARGUMENT... SOURCE
# CMake's launcher for build-llvm.sh. It compiles a file after precompiled.h, or without that where their names clash.
set -eu
shopt -s extglob

# MinGW's C++ library has its thread-local data so.
set -- "$1" -femulated-tls "${@:2}"

case ${*: -1} in
    */llvm/lib/Support/* | */llvm/lib/Demangle/* | */Host.cpp) exec "$@" ;;
    */llvm/lib/Target/*/MCTargetDesc/*) part=base ;;
    */llvm/lib/CodeGen/* | */llvm/lib/Target/*) part=machine ;;
    */llvm/lib/@(Analysis|Bitcode|Frontend|IR|Linker|Passes|Transforms)/*) part=passes ;;
    */clang/lib/CodeGen/*) part=emitter ;;
    */clang/lib/Driver/*) part=driver ;;
    */clang/lib/@(Frontend|Parse|Sema|Serialization)/*) part=sema ;;
    */clang/lib/@(Analysis|AST|ASTMatchers|Edit)/*) part=tree ;;
    *) part=base ;;
esac

# The last nine arguments name the source and the outputs.
header=("${@:1:$#-9}" "-DPART_$part" -fpch-instantiate-templates -x c++-header "$(dirname "$0")/precompiled.h")
flock "$part.lock" bash -c 'test -f "$0" || "$@" -o "$0"' "$part.pch" "${header[@]}"
"$@" -include-pch "$part.pch" -Xclang -fno-validate-pch 2>/dev/null || exec "$@"

#!/bin/bash
# Usage: build-llvm.sh FOLDER
# Cross-builds the libraries of LLVM and Clang 19 for Windows on x86-64, from Debian's source. It leaves them in FOLDER
# with their headers and an llvm-config. A run that was stopped goes on where it was.
# LLVM_OPTIMIZATION=-O1 saves a third of the time, and makes the compiler slower.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1" && cd "$1"

# The generators of machine code for this processor and for NVIDIA's GPUs, and what Clang needs.
llvm="LTO WindowsDriver FrontendHLSL FrontendDriver Option Coverage Passes HipStdPar Coroutines NVPTXCodeGen NVPTXDesc NVPTXInfo
    ipo Vectorize Linker FrontendOpenMP FrontendOffloading X86CodeGen X86Desc X86Info MCDisassembler Instrumentation IRPrinter
    GlobalISel SelectionDAG CFGuard AsmPrinter CodeGen Target ScalarOpts InstCombine AggressiveInstCombine ObjCARCOpts
    TransformUtils CodeGenTypes BitWriter Analysis ProfileData DebugInfoDWARF Object TextAPI MCParser IRReader AsmParser MC
    DebugInfoCodeView BitReader Core Remarks BitstreamReader BinaryFormat TargetParser Support Demangle"
clang="CodeGen Frontend Driver Serialization Parse Sema APINotes Analysis ASTMatchers Edit AST Lex Basic Support"

if [ ! -d src ]; then
    mkdir -p apt/lists/partial apt/cache apt/src
    mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
    echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror bookworm main" >apt/sources.list
    apt=(apt-get -qq -o Dir::Etc::SourceList="$PWD/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o Dir::State::Lists="$PWD/apt/lists" -o Dir::Cache="$PWD/apt/cache" -o APT::Sandbox::User="$(id -un)")
    (cd apt && "${apt[@]}" update && "${apt[@]}" source --download-only llvm-toolchain-19)
    tar -xf apt/*.orig.tar.xz -C apt/src --strip-components=1 --exclude='*/test/*' --exclude='*/unittests/*'
    mv apt/src src && rm -r apt
fi

mkdir -p tools
ln -sf "$(command -v llvm-tblgen-19)" tools/llvm-tblgen
ln -sf "$(command -v llvm-tblgen-19)" tools/llvm-min-tblgen
ln -sf "$(command -v clang-tblgen-19)" tools/clang-tblgen
test -f build/build.ninja || cmake -G Ninja -S src/llvm -B build -Wno-dev -DCMAKE_BUILD_TYPE=Release -DCMAKE_SYSTEM_NAME=Windows \
    -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_RC_COMPILER=x86_64-w64-mingw32-windres \
    -DCMAKE_{C,CXX}_COMPILER_TARGET=x86_64-w64-windows-gnu -DCMAKE_CXX_COMPILER_LAUNCHER="$here/compile-llvm-file.sh" \
    -DCMAKE_{C,CXX}_FLAGS_RELEASE="${LLVM_OPTIMIZATION:--O2} -DNDEBUG" -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld \
    -DCMAKE_FIND_ROOT_PATH=/usr/x86_64-w64-mingw32 -DCMAKE_FIND_ROOT_PATH_MODE_{LIBRARY,INCLUDE,PACKAGE}=ONLY \
    -DLLVM_HOST_TRIPLE=x86_64-w64-windows-gnu -DLLVM_NATIVE_TOOL_DIR="$PWD/tools" \
    -DLLVM_TABLEGEN="$PWD/tools/llvm-tblgen" -DCLANG_TABLEGEN="$PWD/tools/clang-tblgen" \
    -DLLVM_TARGETS_TO_BUILD="X86;NVPTX" -DLLVM_ENABLE_PROJECTS=clang -DLLVM_APPEND_VC_REV=OFF -DLLVM_DISABLE_ASSEMBLY_FILES=ON \
    -DLLVM_ENABLE_{THREADS,ZLIB,ZSTD,LIBXML2,WARNINGS,BACKTRACES,BINDINGS}=OFF \
    -DLLVM_INCLUDE_{TESTS,EXAMPLES,BENCHMARKS,DOCS,UTILS}=OFF -DCLANG_ENABLE_{STATIC_ANALYZER,ARCMT}=OFF

libraries=$(printf 'lib/libLLVM%s.a ' $llvm; printf 'lib/libclang%s.a ' $clang)
ninja -C build $libraries

mkdir -p include lib
cp -r src/llvm/include/llvm{,-c} src/clang/include/clang{,-c} include/
cp -r build/include/llvm build/tools/clang/include/clang include/
(cd build && ln -f $libraries ../lib/)
ln -sfn "$(llvm-config-19 --libdir)/clang" lib/clang
cat >llvm-config.partial <<SCRIPT
#!/bin/sh
case "\$*" in
--libdir) echo "\$(dirname "\$0")/lib" ;;
--includedir) echo "\$(dirname "\$0")/include" ;;
--targets-built) echo X86 NVPTX ;;
*--libs*) echo $(printf -- '-lLLVM%s ' $llvm) ;;
*) exec llvm-config-19 "\$@" ;;
esac
SCRIPT
chmod +x llvm-config.partial && mv llvm-config.partial llvm-config

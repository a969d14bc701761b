# `make test-windows` runs the integration tests and generated kernels under Wine, with the Windows compiler. Its first
# run cross-builds LLVM, which takes hours. `make test-windows FOLDERS=api KERNELS=50` runs a part.
# `make lint-windows`, which `make test` calls, checks that the rest still compiles, and needs no such LLVM.

WINDOWS := x86_64-pc-windows-gnu
WINDOWS_BUILD := target/windows
WINDOWS_RELEASE := $(WINDOWS_BUILD)/$(WINDOWS)/release
# The tests' PATH, and their C compiler's headers and libraries.
WINDOWS_TOOLS := $(WINDOWS_BUILD)/tools
WINDOWS_LLVM ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/weft-llvm-19-windows
WINE := $(CURDIR)/tests/windows/wine.sh

WINDOWS_ENV = $(WITH_RUST_SOURCE) CARGO_TARGET_DIR=$(WINDOWS_BUILD) LLVM_CONFIG="$(WINDOWS_LLVM)/llvm-config" \
	CXX_x86_64_pc_windows_gnu=clang++-19 CC_x86_64_pc_windows_gnu=x86_64-w64-mingw32-gcc-posix \
	CARGO_TARGET_X86_64_PC_WINDOWS_GNU_LINKER=x86_64-w64-mingw32-gcc-posix \
	CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER='$(WINE)' \
	CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUSTFLAGS='$(WINDOWS_RUSTFLAGS)'
# Panic messages name source files, and would carry the builder's folders into the packages.
WINDOWS_RUSTFLAGS = -L $(CURDIR)/$(WINDOWS_TOOLS) -Clink-arg=-B$(CURDIR)/$(WINDOWS_TOOLS) \
	--remap-path-prefix=$(or $(CARGO_HOME),$(HOME)/.cargo)=cargo --remap-path-prefix=$(CURDIR)=weft

# That lint takes every thread-local constant of this target for none.
WINDOWS_LINTS := -D warnings -A clippy::missing_const_for_thread_local
WINDOWS_TESTS = $(if $(filter command line,$(origin FOLDERS)),$(FOLDERS),$(notdir $(wildcard tests/tests/*)))

.PHONY: lint-windows windows-tools windows-build windows-arm test-windows wine-prefix
test: lint-windows

windows-tools:
	@scripts/install-packages.sh gcc-mingw-w64-x86-64-posix
	@$(call add_rust_target,$(WINDOWS))

lint-windows: windows-tools
	@$(WINDOWS_ENV) cargo clippy --locked --keep-going --target $(WINDOWS) --workspace $(addprefix --exclude ,$(NEED_LLVM)) --lib --bins -- $(WINDOWS_LINTS)
	@$(WINDOWS_ENV) cargo clippy --locked --keep-going --target $(WINDOWS) --package weft-tests --test '*' -- $(WINDOWS_LINTS)

$(WINDOWS_LLVM)/llvm-config:
	@scripts/install-packages.sh $(BUILD_PACKAGES) clang-tools-19 cmake ninja-build lld-19 g++-mingw-w64-x86-64-posix
	packages/windows/build-llvm.sh "$(@D)"

# A standard library that Cargo builds lacks these two.
$(WINDOWS_TOOLS): | windows-tools
	@scripts/install-packages.sh g++-mingw-w64-x86-64-posix
	mkdir -p $@
	for part in $(if $(wildcard $(RUST_SOURCE)),rsbegin rsend); do RUSTC_BOOTSTRAP=1 rustc -O --target $(WINDOWS) --emit=obj \
		-o $@/$$part.o $(RUST_SOURCE)/lib/rustlib/src/rust/library/rtstartup/$$part.rs || exit; done

windows-build: $(WINDOWS_LLVM)/llvm-config | $(WINDOWS_TOOLS)
	$(WINDOWS_ENV) cargo build --release --locked --target $(WINDOWS)

# No linker for it is at hand, so this stops at the libraries' machine code.
windows-arm:
	@$(call add_rust_target,aarch64-pc-windows-gnullvm)
	$(WINDOWS_ENV) cargo build --locked --target aarch64-pc-windows-gnullvm --package weft-discovery --package weft-runtime --package weft-profiler
	$(WINDOWS_ENV) cargo check --locked --target aarch64-pc-windows-gnullvm --package weft-icd --package weft-loader --package weft

$(WINDOWS_BUILD)/prefix/system.reg:
	@scripts/install-packages.sh wine wine64 xvfb xauth
	tests/windows/make-prefix.sh $(@D)

# The tests link Weft's loader under the usual name.
wine-prefix: windows-build test-packages $(WINDOWS_BUILD)/prefix/system.reg
	cmp -s $(WINDOWS_RELEASE)/weft_loader.dll $(WINDOWS_TOOLS)/OpenCL.dll || cp $(WINDOWS_RELEASE)/weft_loader.dll $(WINDOWS_TOOLS)/OpenCL.dll
	{ echo EXPORTS; grep -oE '^ +cl[A-Za-z0-9]+' crates/tools/loader/src/functions.rs; } > $(WINDOWS_TOOLS)/OpenCL.def
	llvm-dlltool-19 -m i386:x86-64 -D OpenCL.dll -d $(WINDOWS_TOOLS)/OpenCL.def -l $(WINDOWS_TOOLS)/libOpenCL.a
	mkdir -p $(WINDOWS_TOOLS)/include && ln -sfn /usr/include/CL $(WINDOWS_TOOLS)/include/CL
	x86_64-w64-mingw32-gcc-posix -O2 -municode tests/windows/bridge.c -o $(WINDOWS_TOOLS)/cc.exe
	for tool in objdump spirv-as spirv-val $(SPIRV_CLANG); do cp $(WINDOWS_TOOLS)/cc.exe $(WINDOWS_TOOLS)/$$tool.exe; done

# Wine reaches Vulkan only with a display. The generator's oracle needs Linux, so only its workers run under Wine.
test-windows: export OPENCL_TEST_MAY_SKIP := $(MAY_SKIP); it needs Linux
test-windows: export GALLIUM_OVERRIDE_CPU_CAPS := avx
test-windows: build wine-prefix windows-arm
	cargo build --release --locked --workspace
	$(WINDOWS_ENV) cargo test --release --locked --target $(WINDOWS) --package weft-os --lib
	$(WINDOWS_ENV) xvfb-run -a cargo test --release --locked --target $(WINDOWS) --package weft-tests --no-fail-fast $(addprefix --test ,$(WINDOWS_TESTS))
	OPENCL_TEST_WORKER=$(WINDOWS_RELEASE)/differential.exe OPENCL_TEST_WORKER_RUNNER=$(WINE) \
		$(RELEASE)/differential --seed 1000 --count $(KERNELS) --jobs 2

# `make test-arm` and `make test-riscv` run the integration tests and generated kernels under qemu-user, on each of some
# cores. The compiler process stays native. `make test-riscv CORES=rvv256 FOLDERS=api KERNELS=50` runs a part.

EMULATE := $(CURDIR)/tests/emulation/emulate.sh
# From Debian 13: an older qemu does not tell a program of RISC-V's extensions.
QEMU := target/qemu/usr/bin/qemu-riscv64

# Each core as QEMU_CPU takes it. A Cortex-A76 has half precision and the newer atomics, and a Neoverse V1 has SVE.
CORE_neon := cortex-a76
CORE_sve256 := neoverse-v1
CORE_rv64gc := rv64,zba=false,zbb=false,zbs=false
# What a masked or unused lane holds is left to the core, and these fill it with ones.
RVV := rv64,v=true,rvv_ta_all_1s=true,rvv_ma_all_1s=true
CORE_rvv128 := $(RVV),vlen=128
CORE_rvv256 := $(RVV),vlen=256,zfh=true,zvfh=true,zvbb=true,zicond=true

# Vulkan's tests would need Mesa, its LLVM and the validation layers for that machine. Those of `weft check` and of
# plug-ins have programs started, which an emulated process cannot do.
FOLDERS = $(filter-out vulkan check plugins windows,$(notdir $(wildcard tests/tests/*)))
KERNELS = $(if $(filter rv64gc,$*),100,500)

NEED_LLVM := weft-check weft-compiler weft-frontend weft-import weft-llvm weft-portable weft-prepare weft-target-cpu weft-target-gpu weft-target-ptx weft-target-vulkan
WITHOUT_COMPILER := --release --locked --workspace $(addprefix --exclude ,$(NEED_LLVM))

.PHONY: test-arm arm-tools arm-build test-riscv riscv-tools riscv-build

$(QEMU):
	scripts/unpack-suite.sh trixie $$(dpkg --print-architecture) target/qemu qemu-user

# The example accelerator's tests need qemu 8: Debian 12's crashes at some of the vector extension's conversions.
.PHONY: new-qemu
test-rust: new-qemu
new-qemu: test-packages
	@! qemu-riscv64 --version | grep -q 'version [0-7][.]' || $(MAKE) --no-print-directory $(QEMU)

test-on-%: export OPENCL_TEST_MAY_SKIP := $(MAY_SKIP); is no x86 processor; an emulator; the emulated machine
test-on-%: export QEMU_CPU = $(CORE_$*)

# test_on CARGO TARGET MACHINE FOLDER
define test_on
	$(1) test $(WITHOUT_COMPILER) --target $(2) --no-fail-fast $(addprefix --test ,$(FOLDERS))
	$(EMULATE) $(3) $(4)/$(2)/release/differential --seed 1000 --count $(KERNELS) --jobs 2
endef

# Arm

ARM := aarch64-unknown-linux-gnu
ARM_RELEASE := target/$(ARM)/release
# Debian's arm64 loader and clinfo.
ARM_ROOT := target/arm-root

# Where rustup cannot add the target, conda-forge's Rust and its library for the target go here.
ARM_RUST := target/arm-rust
ARM_PATH := PATH="$(CURDIR)/$(ARM_RUST)/bin:$$PATH"

ARM_CARGO = $(ARM_PATH) CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUSTFLAGS='-L $(CURDIR)/$(ARM_ROOT)/usr/lib/aarch64-linux-gnu' \
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER='$(EMULATE) aarch64' cargo

arm-tools: $(ARM_ROOT)/usr/bin/clinfo $(QEMU)
	@scripts/install-packages.sh gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
	@test -d "$$($(ARM_PATH) rustc --print target-libdir --target $(ARM))" || rustup target add $(ARM) || \
		micromamba create --quiet --yes --prefix "$(CURDIR)/$(ARM_RUST)" --channel conda-forge rust-std-$(ARM)=1.94 rust=1.94

$(ARM_ROOT)/usr/bin/clinfo:
	scripts/unpack-packages.sh arm64 $(ARM_ROOT) ocl-icd-libopencl1 ocl-icd-opencl-dev clinfo

arm-build: build test-packages arm-tools
	$(ARM_CARGO) build $(WITHOUT_COMPILER) --target $(ARM)
	ln -sf ../../release/weft-compiler $(ARM_RELEASE)/

test-arm: $(addprefix test-on-,$(or $(CORES),neon sve256))

test-on-neon test-on-sve256: test-on-%: arm-build
	$(call test_on,$(ARM_CARGO),$(ARM),aarch64,target)

# RISC-V

RISCV := riscv64gc-unknown-linux-gnu
# Debian has RISC-V from its 13th release on. This holds that one's C library, loader and clinfo.
RISCV_ROOT := target/riscv-root
# RUSTC_BOOTSTRAP outdates all procedural macros, so in one folder this build and the native one would undo each other.
RISCV_BUILD := target/riscv

# Where rustup cannot add the target, Cargo builds the standard library from conda-forge's copy of its source.
RUST_SOURCE := $(CURDIR)/target/rust-src
WITH_RUST_SOURCE = env $$(test ! -d $(RUST_SOURCE) || echo RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=std,panic_unwind \
	__CARGO_TESTS_ONLY_SRC_ROOT=$(RUST_SOURCE)/lib/rustlib/src/rust/library)
add_rust_target = test -d $(RUST_SOURCE) || test -d "$$(rustc --print target-libdir --target $(1))" || rustup target add $(1) || \
	micromamba create --quiet --yes --prefix $(RUST_SOURCE) --channel conda-forge rust-src=$$(rustc --version | cut -d' ' -f2)

# The loader there is of a newer C library than the cross compiler's may be.
RISCV_CARGO = $(WITH_RUST_SOURCE) CARGO_TARGET_DIR=$(RISCV_BUILD) CARGO_TARGET_RISCV64GC_UNKNOWN_LINUX_GNU_LINKER=riscv64-linux-gnu-gcc \
	CARGO_TARGET_RISCV64GC_UNKNOWN_LINUX_GNU_RUSTFLAGS='-L $(CURDIR)/$(RISCV_ROOT)/link -Clink-arg=-Wl,--allow-shlib-undefined' \
	CARGO_TARGET_RISCV64GC_UNKNOWN_LINUX_GNU_RUNNER='$(EMULATE) riscv64' cargo

riscv-tools: $(RISCV_ROOT)/link $(QEMU)
	@scripts/install-packages.sh gcc-riscv64-linux-gnu libc6-dev-riscv64-cross
	@$(call add_rust_target,$(RISCV))

$(RISCV_ROOT)/link:
	scripts/unpack-suite.sh trixie riscv64 $(RISCV_ROOT) libc6-dev libstdc++-14-dev ocl-icd-opencl-dev clinfo
	ln -sfn usr/lib $(RISCV_ROOT)/lib
	mkdir $@
	ln -s ../usr/lib/riscv64-linux-gnu/libOpenCL.so $@

riscv-build: build test-packages riscv-tools
	$(RISCV_CARGO) build $(WITHOUT_COMPILER) --target $(RISCV)
	ln -sf ../../../release/weft-compiler $(RISCV_BUILD)/$(RISCV)/release/

test-riscv: $(addprefix test-on-,$(or $(CORES),rvv128 rvv256 rv64gc))

test-on-rvv128 test-on-rvv256 test-on-rv64gc: test-on-%: riscv-build
	$(call test_on,$(RISCV_CARGO),$(RISCV),riscv64,$(RISCV_BUILD))

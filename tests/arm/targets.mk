# `make test-arm` runs the integration tests for aarch64 under qemu-user. The compiler process stays native.

ARM := aarch64-unknown-linux-gnu
ARM_RELEASE := target/$(ARM)/release
# Debian's arm64 loader and clinfo.
ARM_ROOT := target/arm-root
# Vulkan's tests would need Mesa, its LLVM and the validation layers for arm64. Those of `weft check` have it start
# programs, which an emulated process cannot.
ARM_TESTS := $(filter-out vulkan check,$(notdir $(wildcard tests/tests/*)))

# Where rustup cannot add the target, conda-forge's Rust and its library for the target go here.
ARM_RUST := target/arm-rust
ARM_PATH := PATH="$(CURDIR)/$(ARM_RUST)/bin:$$PATH"

ARM_CARGO = $(ARM_PATH) CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUSTFLAGS='-L $(CURDIR)/$(ARM_ROOT)/usr/lib/aarch64-linux-gnu' \
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=$(CURDIR)/tests/arm/emulate.sh cargo
NEED_LLVM := weft-compiler weft-frontend weft-import weft-llvm weft-portable weft-prepare weft-target-cpu weft-target-ptx weft-target-vulkan
ARM_OPTIONS := --release --locked --target $(ARM) --workspace $(addprefix --exclude ,$(NEED_LLVM))

.PHONY: test-arm arm-tools

arm-tools: $(ARM_ROOT)/usr/bin/clinfo
	@scripts/install-packages.sh gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
	@test -d "$$($(ARM_PATH) rustc --print target-libdir --target $(ARM))" || rustup target add $(ARM) || \
		micromamba create --quiet --yes --prefix "$(CURDIR)/$(ARM_RUST)" --channel conda-forge rust-std-$(ARM)=1.94 rust=1.94

$(ARM_ROOT)/usr/bin/clinfo:
	scripts/unpack-packages.sh arm64 $(ARM_ROOT) ocl-icd-libopencl1 ocl-icd-opencl-dev clinfo

test-arm: export OPENCL_TEST_MAY_SKIP := $(MAY_SKIP); is no x86 processor; an emulator; the emulated machine
test-arm: build test-packages arm-tools
	$(ARM_CARGO) build $(ARM_OPTIONS)
	ln -sf ../../release/weft-compiler $(ARM_RELEASE)/
	$(ARM_CARGO) test $(ARM_OPTIONS) --no-fail-fast $(addprefix --test ,$(ARM_TESTS))
	tests/arm/emulate.sh $(ARM_RELEASE)/differential --seed 1000 --count 500 --jobs 2

# `make dist` leaves a tarball, a Debian package and a wheel in dist/, and `make dist-arm` and `make dist-riscv` cross-build those.
# `make test-dist`, as root, tries this machine's three in a minimal Debian, and `make test-dist-riscv` RISC-V's tarball under qemu.
# `make dist-windows` cross-builds a zip and a wheel, and `make test-dist-windows` tries them under Wine.

.PHONY: dist dist-arm dist-riscv dist-windows test-dist test-dist-riscv test-dist-windows

dist:
	@scripts/install-packages.sh $(BUILD_PACKAGES) python3
	python3 -m packages $(DIST_FLAGS)

dist-arm: arm-tools
	@scripts/install-packages.sh $(BUILD_PACKAGES) python3 g++-aarch64-linux-gnu
	$(ARM_PATH) python3 -m packages --machine aarch64 $(DIST_FLAGS)

dist-riscv: riscv-tools
	@scripts/install-packages.sh $(BUILD_PACKAGES) python3 g++-riscv64-linux-gnu qemu-user
	$(WITH_RUST_SOURCE) python3 -m packages --machine riscv64 $(DIST_FLAGS)

dist-windows: windows-build
	python3 -m packages.for_windows $(WINDOWS_RELEASE)

test-dist-windows: dist-windows build $(VENV)/installed
	@scripts/install-packages.sh wine wine64
	packages/windows/try-under-wine.sh $(VENV)/bin/python $(BENCH_FLAGS)

test-dist-riscv: dist-riscv
	@scripts/install-packages.sh $(HOST_PACKAGES)
	QEMU_CPU=$(CORE_rvv256) packages/try-under-qemu.sh riscv64

test-dist: dist $(RELEASE)/nbody $(VENV)/installed
	@scripts/install-packages.sh debootstrap
	packages/try-in-minimal-root.sh $(RELEASE)/nbody $(VENV)/bin/pip

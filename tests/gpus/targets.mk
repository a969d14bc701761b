# `make test-gpus` gives Weft's shaders to Mesa's real compilers, on GPUs that run nothing. It needs x86-64 Debian.
# `make test-gpus ONLY=adreno660 EVERY=10` takes one GPU, and a tenth of the tests' programs.
# `make gpu-counts` prints the instructions and registers of the benchmark's kernels; COUNTS='--help' has more.

GPUS := target/gpus
MESA_PACKAGES := mesa-vulkan-drivers mesa-drm-shim libvulkan1 ocl-icd-libopencl1 clinfo

.PHONY: test-gpus gpu-counts gpu-tools
.PRECIOUS: $(GPUS)/%/unpacked

gpu-tools: build $(GPUS)/amd64/unpacked $(GPUS)/launch $(GPUS)/intel_stub.so

$(GPUS)/%/unpacked:
	scripts/unpack-suite.sh unstable $* $(@D) $(MESA_PACKAGES)
	touch $@

$(GPUS)/launch: tests/gpus/rig/launch.c | $(GPUS)/amd64/unpacked
	@scripts/install-packages.sh $(HOST_PACKAGES)
	$(CC) -O2 -Wall $< -lOpenCL -o $@

$(GPUS)/launch-arm: tests/gpus/rig/launch.c | $(GPUS)/arm64/unpacked arm-tools
	aarch64-linux-gnu-gcc -O2 -Wall -idirafter /usr/include $< -L$(ARM_ROOT)/usr/lib/aarch64-linux-gnu -lOpenCL -o $@

$(GPUS)/intel_stub.so: tests/gpus/rig/intel_stub.c | $(GPUS)/amd64/unpacked
	@scripts/install-packages.sh libdrm-dev
	$(CC) -O2 -Wall -shared -fPIC -I/usr/include/libdrm $< -o $@

gpu-counts: gpu-tools
	@python3 tests/gpus/rig/counts.py $(COUNTS)

# Debian builds the drivers for the Raspberry Pi and for Mali only for Arm.
test-gpus: gpu-tools $(GPUS)/launch-arm arm-tools $(VENV)/installed
	test -d "$(KEPT)" || $(MAKE) test-rust
	$(ARM_CARGO) build --release --locked --target $(ARM) --package weft-icd
	ln -sf ../../release/weft-compiler $(ARM_RELEASE)/
	EVERY=$(EVERY) $(VENV)/bin/pytest -v -rs -p no:cacheprovider tests/gpus -k '$(ONLY)'

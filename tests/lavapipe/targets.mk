# `make test-vulkan` runs the tests that suit any device on Mesa's lavapipe, under the validation layers.

TEST_PACKAGES += libvulkan-dev mesa-vulkan-drivers vulkan-validationlayers

# With AVX-512, the LLVM 15 in Debian 12's lavapipe miscompiles a selection between bit masks, as in copysign.
ON_LAVAPIPE := GALLIUM_OVERRIDE_CPU_CAPS=avx \
	WEFT_DEVICES=vulkan OPENCL_TEST_DEVICE=llvmpipe VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation \
	VK_LAYER_SETTINGS_PATH="$(CURDIR)/tests/lavapipe/vk_layer_settings.txt"
LAVAPIPE_MAY_SKIP := is no CPU; is no x86 processor; no sub-groups of 16; no sub-groups of 32; compiler takes minutes; $(WITHOUT_CLANG)

.PHONY: test-vulkan
test: test-vulkan

test-vulkan: test-packages build
	OPENCL_TEST_MAY_SKIP="$(LAVAPIPE_MAY_SKIP)" $(ON_LAVAPIPE) cargo test --release --locked --workspace --no-fail-fast \
		--test builtins --test generation --test math --test spirv
	OPENCL_TEST_MAY_SKIP="has no SVM; has no system SVM" $(ON_LAVAPIPE) cargo test --release --locked --workspace --test api comparing

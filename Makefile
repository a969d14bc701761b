# `make` builds Weft, `make demo` runs an example on it, and `make test` runs the checks that need only this machine.
# Each first installs the Debian or Ubuntu packages that it needs and finds missing.

RELEASE := target/release
VENV := target/venv
# The programs that the Rust tests build, which tests/python/test_ptx.py assembles for NVIDIA's GPUs.
KEPT := $(CURDIR)/$(RELEASE)/test-programs
WEFT_RUN := $(RELEASE)/weft run --

BUILD_PACKAGES := build-essential clang-19 libclang-19-dev llvm-19-dev libzstd-dev zlib1g-dev
HOST_PACKAGES := ocl-icd-opencl-dev
TEST_PACKAGES += clinfo
TEST_PACKAGES += gcc-riscv64-linux-gnu libc6-dev-riscv64-cross qemu-user
TEST_PACKAGES += gdb
TEST_PACKAGES += python3-venv
TEST_PACKAGES += spirv-tools

# Some tests of SPIR-V need this clang, which not every distribution has.
SPIRV_CLANG := clang-22
WITHOUT_CLANG := $(SPIRV_CLANG) is not installed

# Debian has SwiftShader in this package, and Ubuntu in none.
SWIFTSHADER := chromium-common

# A test fails if it skips itself for a reason that contains none of these. Runs on other devices have their own lists.
MAY_SKIP := is no CUDA GPU; it needs root; this processor lacks it; $(WITHOUT_CLANG); perf is absent or may not sample
MAY_SKIP += $(if $(filter x86_64,$(shell uname -m)),,; is no x86 processor)
MAY_SKIP += ; SwiftShader is not installed
MAY_SKIP += $(if $(filter 1,$(shell nproc)),; cannot be partitioned)

# Python that is not a test, and so has type annotations. Each folder is a program of its own.
PYTHON_SOURCE = $(sort $(dir $(shell find . -name '*.py' -not -path './.*' -not -path './target/*' -not -path './dist/*' -not -name 'test_*' -not -name conftest.py)))

.PHONY: build demo test lint test-rust test-python test-packages
# Each step takes every core, and apt takes a lock.
.NOTPARALLEL:

build:
	@scripts/install-packages.sh $(BUILD_PACKAGES)
	cargo build --release --locked

demo: build $(RELEASE)/nbody
	$(WEFT_RUN) $(RELEASE)/nbody

$(RELEASE)/nbody: examples/nbody.c
	@scripts/install-packages.sh $(HOST_PACKAGES)
	$(CC) -O2 -Wall -Wextra $< -lOpenCL -lm -o $@

# Only here is it certain that test-rust has kept programs for the Python tests.
test: export OPENCL_TEST_MAY_SKIP :=
test-rust test-python: export WEFT_VERIFY := 1
test: test-packages lint demo test-rust test-python

test-packages:
	@scripts/install-packages.sh $(BUILD_PACKAGES) $(HOST_PACKAGES) $(TEST_PACKAGES)
	@for package in $(SPIRV_CLANG) $(SWIFTSHADER); do \
		! apt-cache show $$package 2>/dev/null | grep -q . || scripts/install-packages.sh $$package || exit; done

$(VENV)/installed: tests/python/requirements.txt | test-packages
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

lint: test-packages $(VENV)/installed
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(VENV)/bin/ruff check --no-cache
	$(VENV)/bin/ruff format --no-cache --check
	for folder in $(PYTHON_SOURCE); do $(VENV)/bin/mypy --strict --ignore-missing-imports --cache-dir target/mypy $$folder || exit; done

test-rust: test-packages build
	rm -rf "$(KEPT)"
	OPENCL_TEST_MAY_SKIP="$(MAY_SKIP)" OPENCL_TEST_KEEP="$(KEPT)" cargo test --release --locked --workspace --no-fail-fast

test-python: build $(VENV)/installed
	XDG_CACHE_HOME="$(CURDIR)/$(RELEASE)/test-cache" $(WEFT_RUN) $(VENV)/bin/pytest -q -p no:cacheprovider tests/python

include $(wildcard */targets.mk tests/*/targets.mk)

# `make test-sycl` builds the programs of tests/sycl with Intel's compiler, and runs them on Weft. docs/sycl.md says where
# to get it. `make test-sycl ICPX=PATH` names one that is not on the PATH.

ICPX := icpx
SYCL_PROGRAMS := target/sycl
SYCL_LIBRARIES = $(abspath $(dir $(shell command -v $(ICPX)))../lib)

.PHONY: test-sycl

$(SYCL_PROGRAMS)/%: tests/sycl/programs/%.cpp tests/sycl/programs/expect.hpp
	@mkdir -p $(@D)
	$(ICPX) -fsycl -O2 -Wall -Wl,-rpath,$(SYCL_LIBRARIES) $< -o $@

test-sycl: build $(VENV)/installed $(patsubst tests/sycl/programs/%.cpp,$(SYCL_PROGRAMS)/%,$(wildcard tests/sycl/programs/*.cpp))
	SYCL_PROGRAMS=$(SYCL_PROGRAMS) $(WEFT_RUN) $(VENV)/bin/pytest -v -rs -p no:cacheprovider tests/sycl

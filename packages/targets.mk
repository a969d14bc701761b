# `make dist` leaves a tarball, a Debian package and a wheel in dist/, and `make dist-arm` cross-builds those for aarch64.
# `make test-dist`, as root, tries this machine's three in a minimal Debian.

.PHONY: dist dist-arm test-dist

dist:
	@scripts/install-packages.sh $(BUILD_PACKAGES) python3
	python3 -m packages $(DIST_FLAGS)

dist-arm: arm-tools
	@scripts/install-packages.sh $(BUILD_PACKAGES) python3 g++-aarch64-linux-gnu
	$(ARM_PATH) python3 -m packages --machine aarch64 $(DIST_FLAGS)

test-dist: dist $(RELEASE)/nbody $(VENV)/installed
	@scripts/install-packages.sh debootstrap
	packages/try-in-minimal-root.sh $(RELEASE)/nbody $(VENV)/bin/pip

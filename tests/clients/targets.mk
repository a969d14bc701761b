# `make test-clients` installs real applications and runs them on Weft. docs/applications.md has the results.
# `make test-clients ONLY=hashcat` runs one.

CLIENTS := target/clients
CLIENT_PACKAGES += clblast-tests
CLIENT_PACKAGES += darktable
CLIENT_PACKAGES += ffmpeg
CLIENT_PACKAGES += hashcat
CLIENT_PACKAGES += pocl-opencl-icd
CLIENT_PACKAGES += python3-venv

.PHONY: test-clients client-packages

client-packages:
	@scripts/install-packages.sh $(HOST_PACKAGES) $(CLIENT_PACKAGES)

$(CLIENTS)/installed: tests/clients/requirements.txt | client-packages
	python3 -m venv $(CLIENTS)
	$(CLIENTS)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

test-clients: build $(CLIENTS)/installed
	XDG_CACHE_HOME="$(CURDIR)/$(CLIENTS)/cache" $(WEFT_RUN) $(CLIENTS)/bin/pytest -v -rs -p no:cacheprovider tests/clients -k '$(ONLY)'

# `make test` also runs the tests of the API on a remote device, through exec: and through OpenSSH on loopback.
# `make test-remote REMOTE_TESTS='api builtins math spirv'` runs more of them there.

TEST_PACKAGES += libopenmpi-dev openmpi-bin openssh-client libnss-wrapper
OPENSSH := target/openssh
REMOTE_TESTS := api
REMOTE_CARGO = cargo test --release --locked --workspace $(addprefix --test ,$(REMOTE_TESTS)) -- $(REMOTE_FILTER)
# The soak takes minutes through ssh.
REMOTE_FILTER := --skip soak

.PHONY: test-remote
test: test-remote

test-remote: export OPENCL_TEST_MAY_SKIP := no SVM; no system SVM; no native kernels; cannot be partitioned
test-remote: test-packages build $(OPENSSH)/usr/sbin/sshd
	WEFT_DEVICES=remote WEFT_REMOTES="exec:env WEFT_DEVICES=cpu '$(CURDIR)/$(RELEASE)/weft' serve --stdio" $(REMOTE_CARGO)
	tests/remote/over-ssh.sh $(OPENSSH) $(RELEASE)/weft $(REMOTE_CARGO)

# Installing the server would start it, on every address. So only its libraries are installed.
$(OPENSSH)/usr/sbin/sshd:
	scripts/unpack-packages.sh $$(dpkg --print-architecture) $(OPENSSH) openssh-server
	scripts/install-packages.sh $$(apt-cache depends openssh-server | awk '$$1 == "Depends:" && $$2 ~ /^lib/ { print $$2 }')

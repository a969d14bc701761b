#!/bin/sh
# unpack-suite.sh SUITE ARCHITECTURE FOLDER PACKAGE...
# Unpacks packages of one of Debian's suites into a folder, with all that they depend on. The system is unchanged.
set -eu

suite=$1
architecture=$2
mkdir -p "$3"
folder=$(cd "$3" && pwd)
shift 3
mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)}
: "${mirror:?this system has no Debian mirror among its sources, so name one in DEBIAN_MIRROR}"

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" > "$state/sources.list"
apt() {
    apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
        -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=/dev/null -o Acquire::Languages=none \
        -o Dir::State::Lists="$state/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$state/cache" \
        -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true "$@"
}
apt update
apt install --yes --download-only --no-install-recommends "$@"
for package in "$state"/cache/archives/*.deb; do
    dpkg-deb --extract "$package" "$folder"
done

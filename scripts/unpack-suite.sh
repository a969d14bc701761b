#!/bin/sh
# unpack-suite.sh [--alone] SUITE ARCHITECTURE FOLDER PACKAGE...
# Unpacks packages of one of Debian's suites into a folder, with all that they depend on unless they are to be
# alone. The system is unchanged.
set -eu

fetch="install --yes --download-only --no-install-recommends"
[ "$1" != --alone ] || { fetch=download && shift; }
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
cd "$state/cache/archives"
apt $fetch "$@"
for package in *.deb; do
    dpkg-deb --extract "$package" "$folder"
done

#!/bin/sh
# unpack-packages.sh ARCHITECTURE FOLDER PACKAGE...
# Unpacks Debian packages of any architecture, without their dependencies, into a folder. The system is unchanged.
set -eu

architecture=$1
mkdir -p "$2"
folder=$(cd "$2" && pwd)
shift 2

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state/lists/partial" "$state/cache" "$state/packages"
apt() {
    apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
        -o Dir::State::Lists="$state/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$state/cache" \
        -o APT::Sandbox::User="$(id -un)" "$@"
}
cd "$state/packages"
apt update
apt download "$@"
for package in *.deb; do
    dpkg-deb --extract "$package" "$folder"
done

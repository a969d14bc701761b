"""Builds Weft's packages: `make dist`."""

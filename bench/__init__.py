"""Weft's benchmark. README.md in this folder says how to run it."""

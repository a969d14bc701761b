"""Real applications on a driver, against the CPU code that each has of its own.

Each is a module that runs as `python3 -m MODULE opencl|own SECONDS [MODEL]`, and prints one `Progress`.
"""

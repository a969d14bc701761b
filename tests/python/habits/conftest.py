"""Small programs in the habits of real code, many of which the specification does not excuse.

They use the CPU device of the first platform, so they also run on another driver:

    echo /path/to/driver.so >/tmp/peer.icd; OCL_ICD_VENDORS=/tmp/peer.icd pytest tests/python/habits
"""

import ctypes

import numpy as np
import pyopencl as cl
import pytest


class Api:
    """The C API without PyOpenCL's own checks. `api.Finish(queue)` calls clFinish, and fails on an error code."""

    GIVE_A_POINTER = ("Create", "EnqueueMap", "Link", "Clone")

    def __init__(self):
        self.library = ctypes.CDLL("libOpenCL.so.1")

    def __getattr__(self, name):
        function = self.library["cl" + name]
        gives_a_pointer = name.startswith(self.GIVE_A_POINTER) and name != "CreateKernelsInProgram"
        function.restype = ctypes.c_void_p if gives_a_pointer else ctypes.c_int

        def call(*arguments):
            status = ctypes.c_int()
            result = function(*map(self.word, arguments), ctypes.byref(status))
            code = status.value if gives_a_pointer else result
            assert code == 0, f"cl{name} gave {code}"
            return result

        return call

    @classmethod
    def word(cls, argument):
        """A list becomes an array of words, and a numpy array its address."""
        if isinstance(argument, list):
            words = [ctypes.cast(cls.word(item), ctypes.c_void_p) for item in argument]
            return (ctypes.c_void_p * len(words))(*words)
        if isinstance(argument, np.ndarray):
            return ctypes.c_void_p(argument.ctypes.data)
        argument = getattr(argument, "int_ptr", argument)
        return ctypes.c_void_p(argument) if isinstance(argument, int) else argument


class Host:
    """A context and a queue, with the few steps that every program takes."""

    def __init__(self):
        self.device = cl.get_platforms()[0].get_devices(cl.device_type.CPU)[0]
        self.context = cl.Context([self.device])
        self.queue = cl.CommandQueue(self.context)

    def buffer(self, values=(0,) * 256, flags=0):
        values = values if isinstance(values, np.ndarray) else np.int32(values)
        return cl.Buffer(self.context, flags | cl.mem_flags.COPY_HOST_PTR, hostbuf=values)

    def read(self, buffer, count=1, dtype=np.int32):
        values = np.zeros(count, dtype)
        cl.enqueue_copy(self.queue, values, buffer)
        return values.tolist()

    def program(self, source):
        return cl._cl._Program(self.context, source)

    def build(self, source, options=""):
        program = self.program(source)
        program._build(options.encode())
        return program

    def kernel(self, source, options=""):
        return cl._cl.Kernel(self.build(source, options), "k")

    def launch(self, kernel, *arguments, items=(1,), group=None):
        for index, argument in enumerate(arguments):
            kernel.set_arg(index, argument)
        return cl.enqueue_nd_range_kernel(self.queue, kernel, items, group)

    def stored(self, program):
        """Runs a built program's `k(global int *out)` once, and gives what it stored."""
        if isinstance(program, int):
            program = cl._cl._Program.from_int_ptr(program)
        out = self.buffer()
        self.launch(cl._cl.Kernel(program, "k"), out)
        return self.read(out)[0]


@pytest.fixture(scope="session")
def api():
    return Api()


@pytest.fixture(scope="session")
def host():
    return Host()


@pytest.fixture
def check(host):
    """Runs `body` as a kernel with `global int *out`, and an `int one` that the compiler cannot know to be 1."""

    def check(expected, body, before="", options="", items=1, group=None):
        kernel = host.kernel(f"{before}\nkernel void k(global int *out, int one) {{\n{body}\n}}", options)
        out = host.buffer()
        host.launch(kernel, out, np.int32(1), items=(items,), group=group and (group,))
        assert host.read(out, len(expected)) == expected

    return check

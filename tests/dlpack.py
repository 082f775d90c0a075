"""A stand-in for a GPU library, on the simulated driver, whose device memory is the host's."""

import ctypes as c
import json
import os
from pathlib import Path

import numpy as np

cuda = c.CDLL("libcuda.so.1")
api = c.PyDLL(None)
api.PyCapsule_GetPointer.restype = c.c_void_p
api.PyCapsule_New.restype = c.py_object
USED = b"used_dltensor"
UNUSED = b"dltensor"
# By DLPack's kind of number, its bits, and the two bytes of its lanes.
NUMBERS = {(0, 8, 1, 0): c.c_int8, (0, 64, 1, 0): c.c_int64, (2, 32, 1, 0): c.c_float}


class Managed(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("device", c.c_int * 2),
        ("dimensions", c.c_int),
        ("dtype", c.c_uint8 * 4),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("offset", c.c_uint64),
        ("context", c.c_void_p),
        ("deleter", c.CFUNCTYPE(None, c.c_void_p)),
    ]


def call(name, *arguments):
    result = getattr(cuda, name)(*arguments)
    assert result == 0, f"{name} gave {result}"


def counts():
    """The simulated driver's counts so far."""
    call("simWriteCounts")
    return json.loads(Path(os.environ["MOTIFTOK_SIM_COUNTS"]).read_text())


def new_stream(ordinal=0):
    context = c.c_void_p()
    stream = c.c_void_p()
    call("cuDevicePrimaryCtxRetain", c.byref(context), ordinal)
    call("cuCtxSetCurrent", context)
    call("cuStreamCreate", c.byref(stream), 1)
    return stream


def current_context():
    context = c.c_void_p()
    call("cuCtxGetCurrent", c.byref(context))
    return context.value


class Borrowed:
    """Takes a tensor as PyTorch does."""

    def __init__(self, array, stream):
        capsule = c.py_object(array.__dlpack__(stream=stream.value, max_version=(1, 0)))
        self.managed = Managed.from_address(api.PyCapsule_GetPointer(capsule, UNUSED))
        self.stream = stream
        api.PyCapsule_SetName(capsule, USED)
        self.number = NUMBERS[tuple(self.managed.dtype)]
        assert self.managed.device[0] == 2

    def start_copy(self):
        """Queues a read of the tensor. The result is there once the stream has been waited for."""
        shape = self.managed.shape[: self.managed.dimensions]
        pinned = c.c_void_p()
        size = c.c_size_t(c.sizeof(self.number) * int(np.prod(shape)))
        call("cuMemHostAlloc", c.byref(pinned), size, 0)
        call("cuMemcpyDtoHAsync_v2", pinned, c.c_void_p(self.managed.data), size, self.stream)
        copy = np.ctypeslib.as_array(c.cast(pinned, c.POINTER(self.number)), shape)
        strides = self.managed.strides[: len(shape)]
        assert [copy.itemsize * stride for stride in strides] == list(copy.strides)
        return copy

    def read(self):
        copy = self.start_copy()
        call("cuStreamSynchronize", self.stream)
        return copy

    def release(self):
        self.managed.deleter(c.addressof(self.managed))


class Lent:
    """Letters whose upload is still waiting on a stream of their own."""

    def __init__(self, letters, ordinal=0):
        self.shape = letters.shape
        self.stream = new_stream(ordinal)
        self.ordinal = ordinal
        data = c.c_void_p()
        size = c.c_size_t(letters.size)
        call("cuMemAllocAsync", c.byref(data), size, self.stream)
        call("cuMemcpyHtoDAsync_v2", data, letters.tobytes(), size, self.stream)
        self.managed = Managed(data, (2, ordinal), 2, (1, 8, 1, 0), (c.c_int64 * 2)(*self.shape))

    def __dlpack_device__(self):
        return 2, self.ordinal

    def __dlpack__(self, stream):
        event = c.c_void_p()
        call("cuEventCreate", c.byref(event), 0)
        call("cuEventRecord", event, self.stream)
        call("cuStreamWaitEvent", c.c_void_p(stream), event, 0)
        return api.PyCapsule_New(c.byref(self.managed), UNUSED, None)

"""Gives a PyTorch without CUDA the part of its CUDA side that motiftok meets, on the simulated driver.

Importing this installs it. It keeps PyTorch's rules: the current device and stream belong to the
thread, choosing a device opens it, and released memory is given out again at once on the stream that
allocated it, unless another stream was recorded. Its tensors can only be copied.
"""

import ctypes as c
import sys
import threading
from collections import defaultdict
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import torch
from dlpack import UNUSED, Borrowed, Managed, api, call, cuda, current_context

OUT_OF_MEMORY = 2
NON_BLOCKING = BLOCKING_SYNC = 1
GLOBAL_MODE = 0
RELAXED_MODE = 2
host_empty = torch.empty
host_to = torch.Tensor.to
host_from_dlpack = torch.from_dlpack
this_thread = threading.local()


@cache
def context_of(gpu):
    context = c.c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", c.byref(context), gpu)
    return context


def current_device():
    gpu = c.c_int(0)
    cuda.cuCtxGetDevice(c.byref(gpu))
    return gpu.value


def number(device):
    index = device if isinstance(device, int | None) else torch.device(device).index
    return current_device() if index is None else index


def is_gpu(device):
    return isinstance(device, str | torch.device) and torch.device(device).type == "cuda"


def set_device(device):
    call("cuCtxSetCurrent", context_of(number(device)))


@contextmanager
def on_device(device):
    call("cuInit", 0)
    before = current_context()
    set_device(device)
    try:
        yield
    finally:
        call("cuCtxSetCurrent", c.c_void_p(before))


class Event:
    def __init__(self, stream):
        self.handle = c.c_void_p()
        with on_device(stream.device):
            call("cuEventCreate", c.byref(self.handle), BLOCKING_SYNC)
            call("cuEventRecord", self.handle, stream.handle)

    def query(self):
        return cuda.cuEventQuery(self.handle) == 0


class Stream:
    def __init__(self, device=None, priority=0, default=False):
        self.device = torch.device("cuda", number(device))
        self.handle = c.c_void_p()
        if not default:
            with on_device(self.device):
                call("cuStreamCreateWithPriority", c.byref(self.handle), NON_BLOCKING, priority)
        self.cuda_stream = self.handle.value or 0

    def queue(self, name, *arguments):
        with on_device(self.device):
            call(name, *arguments, self.handle)

    def record_event(self):
        return Event(self)

    def wait_event(self, event):
        with on_device(self.device):
            call("cuStreamWaitEvent", self.handle, event.handle, 0)

    def synchronize(self):
        call("cuEventSynchronize", Event(self).handle)


@cache
def default_stream(gpu):
    return Stream(gpu, default=True)


def current_stream(device=None):
    gpu = number(device)
    return vars(this_thread).get(gpu) or default_stream(gpu)


def set_stream(stream):
    if stream.device.index != current_device():
        set_device(stream.device)
    vars(this_thread)[stream.device.index] = stream


@contextmanager
def on_stream(stream):
    before = [current_stream(stream.device), current_stream()]
    set_stream(stream)
    try:
        yield
    finally:
        for former in before:
            set_stream(former)


def synchronize(device=None):
    with on_device(device):
        call("cuCtxSynchronize")


def is_capturing(stream):
    status = c.c_int()
    with on_device(stream.device):
        call("cuStreamIsCapturing", stream.handle, c.byref(status))
    return status.value != 0


class Graph:
    def __init__(self):
        self.handle = c.c_void_p()

    def replay(self):
        current_stream().queue("cuGraphLaunch", self.handle)


@contextmanager
def capture(graph):
    synchronize()
    stream = Stream()
    with on_stream(stream), on_device(stream.device):
        call("cuStreamBeginCapture_v2", stream.handle, GLOBAL_MODE)
        try:
            yield
        finally:
            call("cuStreamEndCapture", stream.handle, c.byref(graph.handle))


class Memory:
    """One allocation, which goes to the cache when its last tensor is released."""

    # By stream and size: addresses, each with the events that must pass before it is used again.
    cached = defaultdict(list)
    lock = threading.RLock()

    def __init__(self, size, stream):
        self.address = None
        self.size = max(size, 1)
        self.stream = stream
        self.readers = set()
        self.address = self.reuse() or self.allocate()
        if self.address is None:
            empty_cache()
            self.address = self.allocate()
        if self.address is None:
            raise torch.cuda.OutOfMemoryError

    def reuse(self):
        with self.lock:
            blocks = self.cached[self.stream, self.size]
            for block in blocks[::-1]:
                address, events = block
                if all(event.query() for event in events):
                    blocks.remove(block)
                    return address

    def allocate(self):
        address = c.c_void_p()
        mode = c.c_int(RELAXED_MODE)
        # PyTorch allocates for a graph as it captures it.
        relax = is_capturing(self.stream)
        with on_device(self.stream.device):
            if relax:
                call("cuThreadExchangeStreamCaptureMode", c.byref(mode))
            result = cuda.cuMemAlloc_v2(c.byref(address), c.c_size_t(self.size))
            if relax:
                call("cuThreadExchangeStreamCaptureMode", c.byref(mode))
        assert result in [0, OUT_OF_MEMORY], result
        return address.value

    def __del__(self, is_ending=sys.is_finalizing):
        if self.address and not is_ending():
            events = [reader.record_event() for reader in self.readers]
            with self.lock:
                self.cached[self.stream, self.size].append((self.address, events))


def empty_cache():
    with Memory.lock:
        for (stream, _), blocks in list(Memory.cached.items()):
            with on_device(stream.device):
                while blocks:
                    synchronize()
                    call("cuMemFree_v2", c.c_void_p(blocks.pop()[0]))


def mem_get_info():
    free, total = c.c_size_t(), c.c_size_t()
    with on_device(None):
        call("cuMemGetInfo_v2", c.byref(free), c.byref(total))
    return free.value, total.value


class Loan(Borrowed):
    def __del__(self):
        self.release()


class Tensor(torch.Tensor):
    """It is contiguous, and its memory is a `Memory` or a `Loan`."""

    __torch_function__ = torch._C._disabled_torch_function_impl
    is_cuda = True

    def __new__(cls, shape, dtype, gpu, memory, address):
        tensor = cls._make_subclass(cls, host_empty(shape, dtype=dtype, device="meta"))
        tensor.gpu = gpu
        tensor.memory = memory
        tensor.address = address
        return tensor

    def __getitem__(self, row):
        address = self.address + row % len(self) * (self.nbytes // len(self))
        return Tensor(self.shape[1:], self.dtype, self.gpu, self.memory, address)

    @property
    def device(self):
        return torch.device("cuda", self.gpu)

    def data_ptr(self):
        return self.address

    def untyped_storage(self):
        return SimpleNamespace(resizable=lambda: isinstance(self.memory, Memory))

    def record_stream(self, stream):
        # As PyTorch's cudaMallocAsync backend does. Its default one ignores borrowed memory.
        assert isinstance(self.memory, Memory), "ptr not found in ptr_info"
        assert stream != self.memory.stream, "record_stream on the stream that allocated"
        self.memory.readers.add(stream)

    def zero_(self):
        size = c.c_size_t(self.nbytes)
        current_stream(self.gpu).queue("cuMemsetD8Async", c.c_void_p(self.address), 0, size)
        return self

    def copy_(self, source):
        assert source.shape == self.shape
        ours = current_stream(self.gpu)
        ends = c.c_void_p(self.address), c.c_void_p(source.data_ptr()), c.c_size_t(self.nbytes)
        if not source.is_cuda:
            ours.queue("cuMemcpyHtoDAsync_v2", *ends)
            ours.synchronize()
        elif source.gpu == self.gpu:
            ours.queue("cuMemcpyDtoDAsync_v2", *ends)
        else:
            theirs = current_stream(source.gpu)
            theirs.wait_event(ours.record_event())
            theirs.queue("cuMemcpyDtoDAsync_v2", *ends)
            ours.wait_event(theirs.record_event())
        return self

    def clone(self):
        return empty(self.shape, dtype=self.dtype, device=self.device).copy_(self)

    def cpu(self):
        copy = host_empty(self.shape, dtype=self.dtype)
        ends = c.c_void_p(copy.data_ptr()), c.c_void_p(self.address), c.c_size_t(self.nbytes)
        current_stream(self.gpu).queue("cuMemcpyDtoHAsync_v2", *ends)
        return copy

    def to(self, device):
        if device is None or (is_gpu(device) and number(device) == self.gpu):
            return self
        return to(self, device) if is_gpu(device) else self.cpu()

    def __dlpack_device__(self):
        return 2, self.gpu

    def __dlpack__(self, *, stream):
        if self.gpu != current_device():
            raise BufferError("Can't export tensors on a different CUDA device index.")
        with on_device(self.gpu):
            call("cuStreamWaitEvent", c.c_void_p(stream), current_stream().record_event().handle, 0)
        assert self.dtype == torch.uint8
        shape = (c.c_int64 * self.ndim)(*self.shape)
        self.managed = Managed(self.address, (2, self.gpu), self.ndim, (1, 8, 1, 0), shape)
        return api.PyCapsule_New(c.byref(self.managed), UNUSED, None)


def empty(*sizes, device=None, **options):
    if not is_gpu(device):
        return host_empty(*sizes, device=device, **options)
    like = host_empty(*sizes, device="meta", **options)
    memory = Memory(like.nbytes, current_stream(device))
    return Tensor(like.shape, like.dtype, number(device), memory, memory.address)


def to(tensor, *arguments, **options):
    if not arguments or not is_gpu(arguments[0]):
        return host_to(tensor, *arguments, **options)
    return empty(tensor.shape, dtype=tensor.dtype, device=arguments[0]).copy_(tensor)


def from_dlpack(array):
    kind, gpu = array.__dlpack_device__()
    if kind != 2:
        return host_from_dlpack(array)
    loan = Loan(array, c.c_void_p(current_stream(gpu).cuda_stream or 1))
    return Tensor(array.shape, torch.int64, gpu, loan, loan.managed.data)


torch.empty = empty
torch.Tensor.to = to
torch.from_dlpack = from_dlpack
vars(torch.cuda).update(
    CUDAGraph=Graph,
    Event=Event,
    Stream=Stream,
    # A simulated stream does nothing until it is waited for, which is the longest delay of all.
    _sleep=lambda cycles: None,
    current_device=current_device,
    current_stream=current_stream,
    device=on_device,
    empty_cache=empty_cache,
    graph=capture,
    is_initialized=lambda: context_of.cache_info().currsize > 0,
    mem_get_info=mem_get_info,
    set_device=set_device,
    set_stream=set_stream,
    stream=on_stream,
    synchronize=synchronize,
)

"""Passes batches from a loader's thread and stream to the trainer's."""

from typing import NamedTuple

import torch

from .. import _native

Batch = dict[str, torch.Tensor]


class _Mark(NamedTuple):
    """An event on a stream, after all its work on a batch."""

    stream: torch.cuda.Stream
    event: torch.cuda.Event


class Queued(NamedTuple):
    """A batch that GPUs may still be writing, with a mark for each of them."""

    batch: Batch
    marks: list[_Mark]

    def take(self) -> Batch:
        """Makes the batch safe to use, and to let go of, on the caller's current streams."""
        for mark in self.marks:
            current = torch.cuda.current_stream(mark.stream.device)
            if current == mark.stream:
                continue
            current.wait_event(mark.event)
            for tensor in _on_gpus(self.batch):
                # Without this, PyTorch would give a released tensor's memory to the loader's next
                # batch while the trainer's kernels may still read it. Memory that PyTorch has only
                # borrowed cannot be resized, and its cudaMallocAsync backend refuses to record that.
                if tensor.device == current.device and tensor.untyped_storage().resizable():
                    tensor.record_stream(current)
        return self.batch


def _on_gpus(batch: Batch) -> list[torch.Tensor]:
    return [value for value in batch.values() if isinstance(value, torch.Tensor) and value.is_cuda]


class Handover:
    """What the loader's thread does to hand a batch over.

    Without a device, tensors stay where the collator put them.
    """

    def __init__(self, device: torch.device | str | None) -> None:
        self._device = None if device is None else torch.device(device)
        self._stream: torch.cuda.Stream | None = None
        if self._device is not None and self._device.type == "cuda":
            # The trainer will wait for this stream's work, so that goes before its own.
            self._stream = torch.cuda.Stream(self._device, priority=-1)
            self._device = self._stream.device

    @staticmethod
    def callers_gpu() -> int:
        """The current GPU of the calling thread. A new thread does not inherit that, and has GPU 0."""
        return torch.cuda.current_device() if torch.cuda.is_initialized() else 0

    def begin_thread(self, callers_gpu: int) -> None:
        """Sets a new thread's GPU and stream.

        They are never restored, because going back to GPU 0 would make PyTorch open that GPU.
        """
        if self._stream is not None:
            torch.cuda.set_device(self._stream.device)
            torch.cuda.set_stream(self._stream)
            _native.set_loaders_gpu(self._stream.device.index)
        elif callers_gpu > 0:
            torch.cuda.set_device(callers_gpu)

    def give(self, batch: Batch) -> Queued:
        """Moves a batch that this thread has just made to the device."""
        batch = {name: tensor.to(self._device) for name, tensor in batch.items()}
        streams = map(torch.cuda.current_stream, {tensor.device for tensor in _on_gpus(batch)})
        marks = [_Mark(stream, stream.record_event()) for stream in streams]
        if marks:
            # The trainer may capture a graph as soon as it has its first batch.
            _native.allow_calls_during_capture()
        return Queued(batch, marks)

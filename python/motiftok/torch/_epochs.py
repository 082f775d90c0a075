"""The epoch in which a dataset is read, which decides its items' masks, shifts and strands."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

# `Subset` and `ConcatDataset` pass no `set_epoch` on, so a `Loader` leaves its epoch here while it reads.
_LOADERS_EPOCH: ContextVar[int | None] = ContextVar("epoch", default=None)
# A `Mixture` multiplies an epoch by its length, and the product must fit in 64 bits.
_DRAWN_EPOCHS = 1 << 31


@contextmanager
def in_epoch(epoch: int) -> Iterator[None]:
    """Within this, every dataset of ours is in this epoch for the calling thread."""
    token = _LOADERS_EPOCH.set(epoch)
    try:
        yield
    finally:
        _LOADERS_EPOCH.reset(token)


class FollowsEpochs:
    """A dataset whose items depend on the epoch."""

    _epoch: torch.Tensor | None = None

    def set_epoch(self, epoch: int) -> None:
        """Fixes the masks, shifts and strands until the next call. A `Loader` needs no call.

        Until the first call, they are drawn from PyTorch's generator at every read. Persistent
        workers follow later calls only if they were started after the first.
        """
        if self._epoch is None:
            self._epoch = torch.tensor(0, device="cpu")
        # A persistent worker keeps its first copy of the dataset, so the number lies in shared memory.
        self._epoch.share_memory_().fill_(epoch)

    def _current_epoch(self) -> int:
        if (epoch := _LOADERS_EPOCH.get()) is not None:
            return epoch
        if self._epoch is not None:
            return int(self._epoch)
        return int(torch.randint(_DRAWN_EPOCHS, (), device="cpu"))

"""Batches for each rank, made ahead of their use, in an order that can be resumed."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import torch
from torch import distributed
from torch.utils.data import DataLoader, Dataset, Subset

from .._errors import SettingError
from ._collator import Collator
from ._epochs import in_epoch
from ._mixture import refuse_split_mixture
from ._streams import Batch, Handover, Queued
from ._windows import Window, WindowList

# In a saved state, this is the seed of a loader that does not shuffle.
_UNSHUFFLED = -1


class _Indexed(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Any: ...


def _read(dataset: Any, indices: list[int]) -> Sequence[Any]:
    """Reads a batch in one call, unless a subclass or a wrapper has its own way to make an item."""
    if type(dataset) is Subset:
        return _read(dataset.dataset, [dataset.indices[index] for index in indices])
    for kind in type(dataset).__mro__:
        if "_read_batch" in vars(kind):
            batch: WindowList = dataset._read_batch(indices)
            return batch
        if "__getitem__" in vars(kind) or "item" in vars(kind):
            break
    return [dataset[index] for index in indices]


class _Epoch(Dataset[Sequence[Window]]):
    """A dataset as it is in one epoch. It takes a batch's indices, and gives each item as a `Window`."""

    def __init__(self, dataset: Any, epoch: int) -> None:
        self._dataset = dataset
        self._epoch = epoch

    def __getitem__(self, indices: list[int]) -> Sequence[Window]:
        with in_epoch(self._epoch):
            items = _read(self._dataset, indices)
        if isinstance(items, WindowList) and items.placed is not None:
            return items
        return [self._window(item, index) for item, index in zip(items, indices, strict=True)]

    def _window(self, item: Any, index: int) -> Window:
        if not isinstance(item, Window):
            return Window(item, index, self._epoch)
        # A window that was read earlier, and kept in a list, still gets this epoch's masks.
        return item if item.epoch == self._epoch else replace(item, epoch=self._epoch)


def _unchanged(windows: Any) -> Any:
    return windows


class Loader:
    """Iterating gives the rest of one epoch, and the next iteration gives the next epoch.

    A thread collates `prefetch` batches ahead, on a side stream if `device` is a GPU. With or without
    a `device`, a batch is ready for the stream that is current when it is taken. Workers only read
    windows, so they never touch CUDA. Ranks get disjoint windows and equal numbers of steps, for
    which an epoch leaves out fewer windows than there are ranks. `rank` and `world_size` come from
    `torch.distributed` by default.
    """

    def __init__(
        self,
        dataset: _Indexed,
        collator: Callable[[list[Window]], Batch],
        batch_size: int,
        *,
        shuffle: bool = True,
        seed: int = 0,
        device: torch.device | str | None = None,
        num_workers: int = 0,
        prefetch: int = 2,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        is_distributed = distributed.is_available() and distributed.is_initialized()
        if rank is None:
            rank = distributed.get_rank() if is_distributed else 0
        if world_size is None:
            world_size = distributed.get_world_size() if is_distributed else 1
        self._rank = rank
        self._ranks = world_size
        if batch_size < 1 or prefetch < 0 or not 0 <= self._rank < self._ranks <= len(dataset):
            raise SettingError(
                f"cannot give rank {self._rank} of {self._ranks} batches of {batch_size}, "
                f"{prefetch} ahead, from {len(dataset)} windows"
            )
        if not 0 <= seed < 1 << 32:
            raise SettingError("the seed must be from 0 to 2**32 - 1")
        refuse_split_mixture(dataset)
        self._dataset = dataset
        self._collator = collator
        self._batch_size = batch_size
        self._num_workers = num_workers
        self._prefetch = prefetch
        self._handover = Handover(device)
        self._order = {"windows": len(dataset), "seed": seed if shuffle else _UNSHUFFLED}
        self._epoch = 0
        # The windows of this epoch that all ranks together have handed out.
        self._used = 0
        self.collate_seconds = 0.0
        """The time that collating has taken so far, on its own thread."""

    def __len__(self) -> int:
        """The steps of a whole epoch."""
        windows_per_rank = len(self._dataset) // self._ranks
        return math.ceil(windows_per_rank / self._batch_size)

    def state_dict(self) -> dict[str, int]:
        """The place after the last batch handed out. It is the same on every rank."""
        return self._order | {"epoch": self._epoch, "used": self._used}

    def load_state_dict(self, state: dict[str, int]) -> None:
        """Goes on from a saved place, with any batch size and number of ranks or workers."""
        if any(state[key] != value for key, value in self._order.items()):
            raise SettingError("the state is of a loader with another dataset, seed or order")
        self._epoch = state["epoch"]
        self._used = state["used"]
        # With more ranks than before, too few windows may be left for another step.
        self._advance(0)

    def _advance(self, windows: int) -> None:
        self._used += windows * self._ranks
        if len(self._dataset) - self._used < self._ranks:
            self._epoch += 1
            self._used = 0

    def _indices(self) -> Iterator[list[int]]:
        order = np.arange(len(self._dataset))
        if self._order["seed"] >= 0:
            # The legacy generator is the one whose draws NumPy never changes.
            np.random.RandomState([self._order["seed"], self._epoch]).shuffle(order)
        rest = order[self._used :]
        own = rest[self._rank :: self._ranks][: len(rest) // self._ranks]
        return (
            own[at : at + self._batch_size].tolist() for at in range(0, len(own), self._batch_size)
        )

    def __iter__(self) -> Iterator[Batch]:
        # A generator of its own keeps the reader from drawing on the model's random numbers.
        reader = iter(
            DataLoader(
                _Epoch(self._dataset, self._epoch),
                sampler=list(self._indices()),
                batch_size=None,
                collate_fn=_unchanged,
                num_workers=self._num_workers,
                generator=torch.Generator(),
            )
        )
        with ThreadPoolExecutor(1) as thread:
            thread.submit(self._handover.begin_thread, Handover.callers_gpu()).result()
            ahead: deque[Future[Any]] = deque(
                thread.submit(self._make, reader) for _ in range(self._prefetch)
            )
            while True:
                ahead.append(thread.submit(self._make, reader))
                if (made := ahead.popleft().result()) is None:
                    return
                queued, windows = made
                batch = queued.take()
                self._advance(windows)
                yield batch

    def _make(self, reader: Iterator[Sequence[Window]]) -> tuple[Queued, int] | None:
        if (windows := next(reader, None)) is None:
            return None
        began = time.perf_counter()
        if isinstance(self._collator, Collator):
            batch = self._collator(windows)
        else:
            # Another function may count on a true list.
            batch = self._collator(list(windows))
        queued = self._handover.give(batch)
        self.collate_seconds += time.perf_counter() - began
        return queued, len(windows)

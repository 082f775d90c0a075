"""Tells a dataset which epoch is reading it, through any wrappers and into any workers.

PyTorch has no channel for this. `Subset` and `ConcatDataset` pass no `set_epoch` on, a persistent
worker keeps its first copy of the dataset, and accelerate, which runs `Trainer`'s loaders, leaves
that call out after a resumption and on several GPUs. The one step that they all share is
`DataLoader.__iter__`, so this module wraps it. A loader with no dataset of ours is left alone.

The epoch belongs to the pass, not to the dataset, since two loaders may read one dataset at once:
`Trainer` evaluates one part of a `random_split` in the middle of an epoch over the other.
"""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple, SupportsInt

import torch
from torch.utils.data import DataLoader, Dataset


class _Pass(NamedTuple):
    """One iteration over a loader."""

    epoch: int
    overrides_set_epoch: bool


_CURRENT_PASS: ContextVar[_Pass] = ContextVar("pass")
_NO_PASS = _Pass(0, overrides_set_epoch=False)
_FEW_MEMBERS = 64


def _within(current: _Pass, read: Callable[..., Any], *arguments: Any) -> Any:
    """Calls `read` with `current` as the pass that datasets see."""
    token = _CURRENT_PASS.set(current)
    try:
        return read(*arguments)
    finally:
        _CURRENT_PASS.reset(token)


def in_epoch(epoch: int, read: Callable[..., Any], *arguments: Any) -> Any:
    """Calls `read` with every dataset of ours in this epoch."""
    return _within(_Pass(epoch, overrides_set_epoch=True), read, *arguments)


class FollowsEpochs:
    """A dataset whose items depend on the epoch."""

    # In a worker this is a tensor, whose memory the main process writes before each pass.
    _epoch: SupportsInt | None = None

    def set_epoch(self, epoch: int) -> None:
        """Fixes the epoch, and so the masks, shifts and strands, until the next call.

        Without it, each pass of a `DataLoader` is a new epoch. `Loader` and `Trainer` need no call.
        """
        self._epoch = epoch

    def _epoch_in(self, current: _Pass) -> int:
        if self._epoch is None or current.overrides_set_epoch:
            return current.epoch
        return int(self._epoch)

    def _current_epoch(self) -> int:
        return self._epoch_in(_CURRENT_PASS.get(_NO_PASS))


def _may_wrap(value: object) -> bool:
    is_dataset = hasattr(type(value), "__getitem__") or hasattr(type(value), "__iter__")
    return is_dataset and hasattr(value, "__dict__") and not isinstance(value, torch.Tensor)


def _followers(dataset: object) -> list[FollowsEpochs]:
    """Our datasets inside this one: among its attributes, in their lists and dicts, and so on down."""
    found = []
    seen = set()
    waiting = [dataset]
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, FollowsEpochs):
            found.append(value)
        elif isinstance(value, list | tuple | dict):
            members = value.values() if isinstance(value, dict) else value
            # A long list may hold millions of indices or sequences, so it is searched only if its
            # first member is a dataset.
            if len(members) <= _FEW_MEMBERS or isinstance(next(iter(members)), Dataset):
                waiting.extend(members)
        elif _may_wrap(value):
            waiting.extend(vars(value).values())
    return found


def _accelerates_epoch(loader: DataLoader[Any]) -> int | None:
    """The epoch that accelerate has counted, if one of its loaders is running this one.

    accelerate's loader holds PyTorch's, which has no link back, so it is sought on the call stack.
    """
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_name == "__iter__":
            owner = getattr(frame.f_locals.get("self"), "__dict__", {})
            if owner.get("base_dataloader") is loader and "iteration" in owner:
                return int(owner["iteration"])
        frame = frame.f_back
    return None


def _samplers_epoch(loader: DataLoader[Any]) -> int | None:
    """Distributed programs, and Lightning, tell the sampler each epoch, also after a resumption."""
    samplers = [
        loader.sampler,
        loader.batch_sampler,
        getattr(loader.batch_sampler, "sampler", None),
    ]
    epochs = (getattr(sampler, "epoch", None) for sampler in samplers)
    return next((epoch for epoch in epochs if isinstance(epoch, int)), None)


@dataclass
class _History:
    """What lasts from one pass of a `DataLoader` to the next."""

    samplers_epoch: int | None = None
    next_epoch: int = 0
    workers_epochs: torch.Tensor | None = None


def _begin_pass(loader: DataLoader[Any], datasets: list[FollowsEpochs], history: _History) -> _Pass:
    epoch = _accelerates_epoch(loader)
    if epoch is None:
        told = _samplers_epoch(loader)
        # If nobody calls a sampler's `set_epoch`, it stays at 0, and the masks would never change.
        # So its epoch counts only when it differs from that of the last pass.
        is_news = told != history.samplers_epoch
        epoch = told if told is not None and is_news else history.next_epoch
        history.samplers_epoch = told
    elif hasattr(loader.dataset, "set_epoch"):
        # accelerate calls `set_epoch` in some epochs only. What it set is forgotten here, since it
        # would otherwise hold for the other epochs too.
        for dataset in datasets:
            dataset._epoch = None
    history.next_epoch = epoch + 1
    return _Pass(epoch, overrides_set_epoch=False)


def _begin_worker(
    datasets: list[FollowsEpochs],
    epochs: torch.Tensor,
    users_function: Callable[[int], None] | None,
    worker: int,
) -> None:
    # These are the worker's own copies, since it is sent them together with the loader's dataset.
    for dataset, epoch in zip(datasets, epochs, strict=True):
        dataset._epoch = epoch
    if users_function is not None:
        users_function(worker)


class _Batches:
    """The iterator of a loader that has no workers."""

    def __init__(self, batches: Any, current: _Pass) -> None:
        self._batches = batches
        self._pass = current

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return _within(self._pass, next, self._batches)

    def __len__(self) -> int:
        return len(self._batches)


_pytorchs_iter = DataLoader.__iter__


@functools.wraps(_pytorchs_iter)
def _iter(loader: DataLoader[Any]) -> Any:
    datasets = _followers(loader.dataset)
    if not datasets:
        return _pytorchs_iter(loader)
    history = vars(loader).setdefault("_motiftok_history", _History())
    current = _begin_pass(loader, datasets, history)
    if loader.num_workers == 0:
        return _Batches(_pytorchs_iter(loader), current)

    epochs = torch.tensor([dataset._epoch_in(current) for dataset in datasets], device="cpu")
    if loader.persistent_workers and history.workers_epochs is not None:
        history.workers_epochs.copy_(epochs)
    else:
        history.workers_epochs = epochs.share_memory_()
    users_function = loader.worker_init_fn
    loader.worker_init_fn = functools.partial(
        _begin_worker, datasets, history.workers_epochs, users_function
    )
    try:
        # Starting workers takes a draw from the random numbers that the model uses. Persistent
        # workers start once a run, so a resumed run would draw at another step than an unbroken one,
        # and get other dropout. Forking the generator hides the draw.
        with torch.random.fork_rng(devices=[], enabled=loader.persistent_workers):
            return _pytorchs_iter(loader)
    finally:
        loader.worker_init_fn = users_function


DataLoader.__iter__ = _iter  # type: ignore[method-assign]

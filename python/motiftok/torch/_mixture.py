"""Several genomes as one dataset."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch.utils.data import ConcatDataset, Dataset, Subset

from .._calls import listed
from .._errors import SettingError
from ._datasets import Windows
from ._epochs import FollowsEpochs
from ._windows import Window


def _share_out(total: int, weights: NDArray[np.float64]) -> NDArray[np.int64]:
    """Whole numbers that add up to `total`, by largest remainder."""
    # Dividing by the largest first keeps the sum finite.
    scaled = weights / weights.max()
    exact = total * scaled / scaled.sum()
    counts = np.floor(exact).astype(np.int64)
    by_remainder = np.argsort(counts - exact, kind="stable")
    counts[by_remainder[: total - counts.sum()]] += 1
    return counts


def _whole_and_places(dataset: Any) -> tuple[Windows, NDArray[np.int64]]:
    """The dataset under any `Subset`s, and the places in it of the windows that they take."""
    if type(dataset) is Subset:
        whole, places = _whole_and_places(dataset.dataset)
        return whole, places[np.asarray(dataset.indices, np.int64)]
    if not isinstance(dataset, Windows):
        kind = type(dataset).__name__
        raise TypeError(f"a Mixture takes a list of datasets such as GenomeDataset, not {kind}")
    return dataset, np.arange(len(dataset))


def refuse_split_mixture(dataset: Any, *, is_split: bool = False) -> None:
    """With weights, several indices give one window, so the parts of a `Mixture` would share windows."""
    if isinstance(dataset, Subset):
        refuse_split_mixture(dataset.dataset, is_split=True)
    elif isinstance(dataset, ConcatDataset):
        for part in dataset.datasets:
            refuse_split_mixture(part, is_split=is_split)
    elif is_split and isinstance(dataset, Mixture) and dataset._repeats_windows:
        raise SettingError(
            "the parts of a Mixture with weights share their windows; split each dataset, with "
            "split= or random_split, and make a Mixture of the parts"
        )


class Mixture(FollowsEpochs, Dataset[Window]):
    """Several of this package's datasets, one for each genome. An item's `genome` is its dataset's place.

    An epoch has as many items as they have together. `weights` are their shares of it, on any scale;
    without them, every window comes once. A dataset gives all its windows before it repeats one, over
    as many epochs as that takes, and a repeat has its own masks, shift and strand.

    The datasets may be parts from `random_split`. Split them, and not the mixture: with weights, an
    index gives another window in each epoch.
    """

    def __init__(
        self, datasets: Sequence[Dataset[Window]], weights: Sequence[float] | None = None
    ) -> None:
        self._parts = list(map(_whole_and_places, listed(datasets)))
        sizes = np.array([len(places) for _, places in self._parts], np.int64)
        if len(sizes) == 0:
            raise SettingError("a Mixture needs at least one dataset")
        if not sizes.all():
            raise SettingError(f"dataset {sizes.argmin()} of the Mixture has no window")
        self._counts = sizes if weights is None else self._weighted(sizes, weights)
        self._ends = self._counts.cumsum()
        # An epoch that takes only part of a dataset, or part of it twice, should take that part from
        # all over the genome. The legacy generator is the one whose draws NumPy never changes.
        for genome in np.flatnonzero(self._counts != sizes).tolist():
            _, places = self._parts[genome]
            np.random.RandomState(genome).shuffle(places)
        self._repeats_windows = bool((self._counts != sizes).any())

    @staticmethod
    def _weighted(sizes: NDArray[np.int64], weights: Sequence[float]) -> NDArray[np.int64]:
        shares = np.array(listed(weights), np.float64)
        if shares.shape != sizes.shape:
            raise SettingError(f"weights= needs a number for each of the {len(sizes)} datasets")
        if not (np.isfinite(shares).all() and shares.min() >= 0 and shares.max() > 0):
            raise SettingError("weights= takes finite numbers from 0, and one must be above 0")
        counts = _share_out(int(sizes.sum()), shares)
        starved = (counts == 0) & (shares > 0)
        if starved.any():
            raise SettingError(
                f"weights= gives dataset {starved.argmax()} less than one of an epoch's {sizes.sum()} items"
            )
        return counts

    def __len__(self) -> int:
        return int(self._ends[-1])

    def __getitem__(self, index: int) -> Window:
        # Indexing a range resolves a negative index, and refuses one that is out of bounds.
        index = range(len(self))[index]
        epoch = self._current_epoch()
        genome = int(self._ends.searchsorted(index, side="right"))
        dataset, places = self._parts[genome]
        count = int(self._counts[genome])
        first_index = int(self._ends[genome]) - count
        given_before = epoch * count + index - first_index
        # Each pass through a dataset is an epoch of its own to that dataset.
        passes, place = divmod(given_before, len(places))
        window = dataset.item(int(places[place]), passes)
        return replace(window, index=index, epoch=epoch, genome=genome)

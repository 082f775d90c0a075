"""Several genomes as one dataset."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from torch.utils.data import Dataset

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


class Mixture(FollowsEpochs, Dataset[Window]):
    """Several of this package's datasets, one for each genome. An item's `genome` is its dataset's place.

    An epoch has as many items as they have together. `weights` are their shares of it, on any scale;
    without them, every window comes once. A dataset gives all its windows before it repeats one, over
    as many epochs as that takes, and a repeat has its own masks, shift and strand.
    """

    def __init__(self, datasets: Sequence[Windows], weights: Sequence[float] | None = None) -> None:
        self._datasets: list[Windows] = listed(datasets)
        for dataset in self._datasets:
            if not isinstance(dataset, Windows):
                kind = type(dataset).__name__
                raise TypeError(
                    f"a Mixture takes a list of datasets such as GenomeDataset, not {kind}"
                )
        sizes = np.array([len(dataset) for dataset in self._datasets], np.int64)
        if len(sizes) == 0:
            raise SettingError("a Mixture needs at least one dataset")
        if not sizes.all():
            raise SettingError(f"dataset {sizes.argmin()} of the Mixture has no window")
        self._counts = sizes if weights is None else self._weighted(sizes, weights)
        self._ends = self._counts.cumsum()
        # An epoch that takes only part of a dataset, or part of it twice, should take that part from
        # all over the genome. The legacy generator is the one whose draws NumPy never changes.
        self._orders = {
            genome: np.random.RandomState(genome).permutation(sizes[genome])
            for genome in np.flatnonzero(self._counts != sizes).tolist()
        }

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
        dataset = self._datasets[genome]
        count = int(self._counts[genome])
        first_index = int(self._ends[genome]) - count
        given_before = epoch * count + index - first_index
        # Each pass through a dataset is an epoch of its own to that dataset.
        passes, place = divmod(given_before, len(dataset))
        if genome in self._orders:
            place = int(self._orders[genome][place])
        return replace(dataset.item(place, passes), index=index, epoch=epoch, genome=genome)

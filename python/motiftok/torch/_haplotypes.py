"""The haplotypes of a dataset: their letters, and which of them each item lies on.

A sample's haplotypes are its *sides*, from 0. Haplotypes are numbered side by side: first side 0 of every
sample, then side 1. Each has its own copy of the genome's records, and those are numbered on from one
haplotype to the next, so a span says by its record which haplotype it lies on.
"""

from collections.abc import Sequence
from multiprocessing.context import get_spawning_popen
from multiprocessing.reduction import DupFd
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._calls import native_keywords
from ._reader import IN_THIS_PROCESS, GenomeReader
from ._windows import Span


class HaplotypeReader(GenomeReader):
    """The `Source` of a genome's haplotypes. `keywords` name the VCF and its samples.

    Workers share the genotypes, which lie in a temporary file. Any other pickle reads the VCF again.
    """

    def __init__(
        self,
        path: str,
        skip_masked: bool,
        keywords: dict[str, Any],
        window: int | None,
        identity: UUID | None = None,
        cohort: _native.Cohort | None = None,
    ) -> None:
        super().__init__(path, skip_masked, identity)
        self._window = window
        reference = super()._genome(skip_masked)
        self.warnings: list[str] = []
        if cohort is None:
            cohort, self.warnings = _native.Cohort.read(reference, native_keywords(keywords))
        self.cohort = cohort
        self.samples = cohort.samples()
        # A file of names may be gone by the time that a pickle is opened.
        self._keywords = keywords | {"samples": self.samples}
        self._record_count = len(reference.records())

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self._path, self._skip_masked, self._keywords, self._window, self._identity
        if get_spawning_popen() is None:
            return _unpickled, (arguments,)
        descriptor, rest = self.cohort.shared()
        return _spawned, (arguments, DupFd(descriptor), rest)

    def _genome(self, skip_masked: bool) -> _native.Genome:
        return self.cohort.applied_to(super()._genome(skip_masked), self._window)

    def _length(self, span: Span) -> int:
        [letters] = self.read([span])
        return len(letters)

    def owner(self, span: Span) -> tuple[str | None, int | None]:
        side, sample = divmod(span[0] // self._record_count, len(self.samples))
        return self.samples[sample], side + 1

    def haplotypes_of(self, record: int) -> NDArray[np.int64]:
        """The numbers of the haplotypes that have a record, sample by sample."""
        ploidies = np.array(self.cohort.ploidies(record))
        samples, sides = np.nonzero(np.arange(ploidies.max()) < ploidies[:, np.newaxis])
        return sides * len(ploidies) + samples


def _unpickled(arguments: tuple[Any, ...]) -> GenomeReader:
    return IN_THIS_PROCESS.get(arguments[-1]) or HaplotypeReader(*arguments)


def _spawned(arguments: tuple[Any, ...], descriptor: Any, rest: bytes) -> HaplotypeReader:
    cohort = _native.Cohort.from_shared(descriptor.detach(), rest)
    path, skip_masked, keywords, window, identity = arguments
    return HaplotypeReader(path, skip_masked, keywords, window, identity, cohort)


class HaplotypeItems:
    """An item for each window, and in that for each haplotype that has the window's record."""

    def __init__(self, reader: HaplotypeReader, records: NDArray[np.int64]) -> None:
        """`records` has each window's."""
        distinct, which = np.unique(records, return_inverse=True)
        # Most records have the same haplotypes, so each list of those is kept once.
        first_by_list: dict[bytes, int] = {}
        size = 0
        firsts, counts = [], []
        for record in distinct.tolist():
            haplotypes = reader.haplotypes_of(record)
            firsts.append(first_by_list.setdefault(haplotypes.tobytes(), size))
            counts.append(len(haplotypes))
            size = max(size, firsts[-1] + counts[-1])
        self._haplotypes = np.frombuffer(b"".join(first_by_list), np.int64)
        self._first_haplotypes = np.array(firsts, np.int64)[which]
        self._first_items = np.concatenate([[0], np.array(counts, np.int64)[which].cumsum()])

    def __len__(self) -> int:
        return int(self._first_items[-1])

    def find(self, indices: Sequence[int]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The window and the haplotype of each item."""
        items = np.array(indices, np.int64)
        windows = self._first_items.searchsorted(items, side="right") - 1
        among = self._first_haplotypes[windows] + items - self._first_items[windows]
        return windows, self._haplotypes[among]

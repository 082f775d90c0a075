"""The alleles of a VCF file, and the windows around them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _native
from .._table import Column, Labels

_COMPLEMENTS = bytes.maketrans(b"ACGT", b"TGCA")


class Allele(NamedTuple):
    """One ALT of one row. The first five fields are the VCF's own."""

    sequence: str
    pos: int
    id: str
    ref: str
    alt: str
    # The changed span, which is the same for every spelling of the allele: where it starts, what the
    # genome has there, and what the allele has.
    start: int
    removed: bytes
    added: bytes

    @property
    def longest(self) -> int:
        return max(len(self.removed), len(self.added))

    @property
    def is_indel(self) -> bool:
        return len(self.removed) != len(self.added)


def columns_of(alleles: Sequence[Allele]) -> dict[str, Column]:
    """The columns that name the alleles, as in the table of `effects`."""
    return {
        "sequence": Labels.of([allele.sequence for allele in alleles]),
        "pos": np.array([allele.pos for allele in alleles], np.int64),
        "id": Labels.of([None if allele.id == "." else allele.id for allele in alleles]),
        "ref": Labels.of([allele.ref for allele in alleles]),
        "alt": Labels.of([allele.alt for allele in alleles]),
    }


class AlleleWindow(NamedTuple):
    """The bases around a change, without it and with it. Both begin at `start` on the plus strand."""

    sequence: str
    start: int
    strand: str
    reference: bytes
    alternate: bytes
    # The places of the changed span in each.
    removed: range
    added: range

    def turned(self) -> "AlleleWindow":
        """The same window on the minus strand."""
        return self._replace(
            strand="-",
            reference=self.reference.translate(_COMPLEMENTS)[::-1],
            alternate=self.alternate.translate(_COMPLEMENTS)[::-1],
            removed=_from_the_end(self.removed, len(self.reference)),
            added=_from_the_end(self.added, len(self.alternate)),
        )


def _from_the_end(span: range, length: int) -> range:
    return range(length - span.stop, length - span.start)


class WindowReader:
    """Cuts windows of `size` bases. `lengths` has those of the records that the alleles are on."""

    def __init__(self, genome: _native.Genome, alleles: Sequence[Allele], size: int) -> None:
        records = genome.records()
        names = sorted({allele.sequence for allele in alleles})
        self._genome = genome
        self._size = size
        self._numbers = dict(zip(names, genome.find(names), strict=True))
        self.lengths = {name: records[number][1] for name, number in self._numbers.items()}

    def around(self, allele: Allele) -> AlleleWindow:
        """The change lies in the middle, unless the record ends first. It must fit in a window."""
        length = self.lengths[allele.sequence]
        centred = allele.start - (self._size - allele.longest + 1) // 2
        longer_length = length + allele.longest - len(allele.removed)
        start = max(0, min(centred, longer_length - self._size))
        # A deletion draws more bases into the window.
        end = min(length, start + self._size + len(allele.removed))
        [bases] = self._genome.read([(self._numbers[allele.sequence], start, end, False)])
        before = allele.start - start
        edited = bases[:before] + allele.added + bases[before + len(allele.removed) :]
        both = bases[: self._size], edited[: self._size]
        spans = (range(before, before + len(span)) for span in [allele.removed, allele.added])
        return AlleleWindow(allele.sequence, start, "+", *both, *spans)

"""Token stores and alignment stores."""

import json
import os
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._calls import Outcome, Path, as_path, listed_paths, native_keywords, outcome_of
from ._encoding import Encoding
from ._errors import InputError
from ._options import ExportOptions, OutputOptions, Paths

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Location(NamedTuple):
    """Bases of a record, 0-based and half-open, and the strand that they are read on."""

    name: str
    start: int
    end: int
    strand: str = "+"


class Store:
    """A token store, mapped into memory. `store[i]` is a sequence's tokens, in its record's coordinates."""

    def __init__(self, path: Path) -> None:
        path = as_path("path", path)
        self._path = os.path.abspath(path)
        self._native = _native.Store(path)

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self._path,)

    def __len__(self) -> int:
        return len(self._native)

    def __getitem__(self, index: int) -> Encoding:
        return self.window(index, 0, 1 << 62)

    def window(self, index: int, start: int, end: int) -> Encoding:
        """The tokens that start in some bases of a sequence, which count from its first."""
        return Encoding(self._native.window(range(len(self))[index], max(start, 0), max(end, 0)))

    def letters(self, index: int) -> bytes:
        """A sequence's bases, in the genome's case. Only the stores of a corpus keep them."""
        return self._native.letters(range(len(self))[index], 0, 1 << 62)

    def location(self, index: int) -> Location:
        """Where a sequence comes from: its `name`, `start`, `end` and `strand`."""
        name, start, end, reverse = self._native.sequence(range(len(self))[index])
        return Location(name, start, end, "+-"[reverse])

    def reference_spans(
        self, index: int, tokens: Encoding | None = None
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The starts and the ends on the reference of a haplotype's tokens, or of a `window` of them."""
        index = range(len(self))[index]
        tokens = self[index] if tokens is None else tokens
        spans = tokens.starts.astype(np.uint64), tokens.ends.astype(np.uint64)
        starts, ends = self._native.reference_spans(index, *spans)
        return starts, ends

    @cached_property
    def vocabulary(self) -> list[str]:
        """The tokens, by id."""
        return self._native.vocabulary()

    @cached_property
    def tokenizer_hash(self) -> str:
        """The `hash` of the tokenizer that made the store."""
        return self._native.tokenizer_hash()

    def verify(self) -> None:
        """Raises `DamagedError` unless every file matches its checksum."""
        self._native.verify()

    def summary(self) -> dict[str, Any]:
        """Reads the whole store, and gives the figures that `motiftok inspect --json` prints."""
        summary: dict[str, Any] = json.loads(self._native.summary())
        return summary

    def export(self, output: Path, **options: "Unpack[ExportOptions]") -> None:
        """Writes the tokens as a table, as Parquet, or for Megatron, as `motiftok export` does."""
        self._native.export(native_keywords({"output": output}, options, ExportOptions))

    def plot(self, output: Path, *, top: int = 30, **options: "Unpack[OutputOptions]") -> None:
        """Draws the counts of the commonest TFs, as SVG or PNG."""
        self._native.plot(max(top, 0), native_keywords({"output": output}, options, OutputOptions))

    @staticmethod
    def merge(shards: Paths, output: Path, *, force: bool = False) -> Outcome:
        """Joins every shard of one job, in any order, into the store that one run would have written."""
        keywords = native_keywords({"output": output, "force": force})
        return outcome_of(_native.merge(listed_paths("shards", shards), keywords))


class Alignment:
    """An alignment store. `species` chooses and orders its other species, and `exclude` drops some."""

    def __init__(
        self, path: Path, *, species: Sequence[str] = (), exclude: Sequence[str] = ()
    ) -> None:
        path = as_path("path", path)
        chosen, excluded = (
            names.split(",") if isinstance(names, str) else list(names)
            for names in (species, exclude)
        )
        self._open = partial(Alignment, os.path.abspath(path), species=chosen, exclude=excluded)
        self._native = _native.Alignment(path, chosen, excluded)
        names = self._native.species()
        self.reference: str = names[0]
        self.species: list[str] = names[1:]
        self.lengths: dict[str, int] = dict(self._native.records())

    def __reduce__(self) -> tuple[Any, ...]:
        return self._open, ()

    def verify(self) -> None:
        """Raises `DamagedError` unless every chunk decodes, and matches any checksum that it has."""
        self._native.verify()

    def window(self, chromosome: str, start: int, end: int, strand: str = "+") -> NDArray[np.uint8]:
        """A row for each base, and a column for the reference and each species, of ASCII `ACGT-`."""
        if strand not in ("+", "-") or min(start, end) < 0:
            raise InputError(
                f"{chromosome}:{start}-{end} ({strand}) needs coordinates from 0, and + or -"
            )
        # A span past the record's end is refused as that, however large it is.
        if start < end <= self.lengths.get(chromosome, 0):
            _native.check_room((end - start) * (1 + len(self.species)))
        return self._native.read(chromosome, start, end, strand == "-")

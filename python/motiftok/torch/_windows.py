"""A dataset's items, one by one or a batch at a time."""

from collections import UserList
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from .._stores import Location

# A record's number, a start, an end, and whether to read the minus strand.
Span = tuple[int, int, int, bool]


@dataclass(frozen=True)
class Window:
    """A dataset's item. Its index and epoch decide its masks. `genome` is its dataset's place in a `Mixture`.

    With a VCF it has a `sample` and a `haplotype`, which counts from 1. `location` is on the reference.
    """

    data: Any
    index: int
    epoch: int
    location: Location | None = None
    genome: int = 0
    sample: str | None = None
    haplotype: int | None = None
    # Turns `data`, which is in upper case, into the letters as the genome's file has them.
    _restore_case: Callable[[Any], bytes] | None = field(default=None, repr=False, compare=False)


def location_of(name: str, span: Span) -> Location:
    _, start, end, reverse = span
    return Location(name, start, end, "-" if reverse else "+")


class Source(Protocol):
    """Where the letters of windows come from."""

    def read(self, spans: Sequence[Span], *, with_case: bool = False) -> list[bytes]:
        """The letters of each span, which need not be as many as it has bases."""

    def restore_case(self, span: Span, letters: Any) -> bytes:
        """Gives their case to letters that were read without it."""

    def owner(self, span: Span) -> tuple[str | None, int | None]:
        """The sample and the haplotype that a span lies on, unless it is on the reference."""


def window_of(
    source: Source, name: str, span: Span, letters: bytes, index: int, epoch: int
) -> Window:
    restore_case = partial(source.restore_case, span)
    sample, haplotype = source.owner(span)
    at = location_of(name, span)
    return Window(
        letters, index, epoch, at, sample=sample, haplotype=haplotype, _restore_case=restore_case
    )


@dataclass
class PlacedWindows:
    """Windows of one source and one epoch, as columns. `names` are those of their records."""

    source: Source
    names: list[str]
    spans: list[Span]
    indices: list[int]
    epoch: int
    _upper_case: list[bytes] | None = None

    def letters(self, *, with_case: bool = False) -> list[bytes]:
        if with_case:
            return self.source.read(self.spans, with_case=True)
        if self._upper_case is None:
            self._upper_case = self.source.read(self.spans)
        return self._upper_case

    def windows(self) -> list[Window]:
        rows = zip(self.names, self.spans, self.letters(), self.indices, strict=True)
        return [window_of(self.source, *row, self.epoch) for row in rows]


class WindowList(UserList[Window]):
    """A list of windows that are made only when one is asked for.

    Making them takes longer than reading and tokenizing their bases, so `Collator` reads `placed`.
    That is None once they are made, since the list may then be changed.
    """

    def __init__(self, windows: PlacedWindows | Iterable[Window] = ()) -> None:
        self._windows = windows if isinstance(windows, PlacedWindows) else list(windows)

    @property
    def placed(self) -> PlacedWindows | None:
        return self._windows if isinstance(self._windows, PlacedWindows) else None

    @property
    def data(self) -> list[Window]:
        if isinstance(self._windows, PlacedWindows):
            self._windows = self._windows.windows()
        return self._windows

    @data.setter
    def data(self, windows: list[Window]) -> None:
        self._windows = windows

    def __len__(self) -> int:
        return len(self.data if self.placed is None else self.placed.spans)

    def __copy__(self) -> "WindowList":
        return self.copy()

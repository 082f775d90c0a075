"""Windows of a genome."""

import operator
import os
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch.utils.data import Dataset, get_worker_info

from .. import _native
from .._calls import Path, PathOrFrame, as_path, listed_names, native_keywords, split_names, warn
from .._errors import SettingError
from .._frames import is_frame
from .._jobs import Names
from ._epochs import FollowsEpochs
from ._haplotypes import HaplotypeItems, HaplotypeReader
from ._reader import GenomeReader
from ._windows import PlacedWindows, Span, Window, WindowList, window_of

# The windows whose unknown bases are counted in one call.
_WINDOWS_PER_COUNT = 65_536
# The most memory that a window takes while the list of them is made.
_BYTES_PER_WINDOW = 128


class Augmentation(NamedTuple):
    """How a window varies from one epoch to the next."""

    shift: int
    reverse_complement: bool
    seed: int


class RegionChoice(NamedTuple):
    """Which stretches of the records give windows: those of a BED file, or else all."""

    regions: PathOrFrame | None
    stranded: bool
    summit: int | None
    clip: bool
    skip_missing: bool


class RecordChoice(NamedTuple):
    """Which records give windows: those that pass both `chromosomes` and `split`."""

    chromosomes: Sequence[str] | None
    split: str | None
    validation: Names | None
    test: Names | None
    keep: Names | None

    def among(self, source: _native.Genome | _native.Alignment) -> set[int]:
        """The numbers of the chosen records."""
        records = source.records()
        chosen = set(range(len(records)))
        if self.chromosomes is not None:
            names = listed_names("chromosomes", self.chromosomes)
            chosen = set(source.find(names))
        rules = {
            keyword: split_names(keyword, getattr(self, keyword))
            for keyword in ["validation", "test", "keep"]
        }
        if self.split is not None:
            return chosen.intersection(source.find_split(self.split, native_keywords(rules)))
        for keyword, given in rules.items():
            if given is not None:
                raise SettingError(f"{keyword}= has no effect without split=")
        return chosen


def _check_window(window: int | None) -> None:
    if window is not None and window < 1:
        raise SettingError("a window needs at least one base")


def _divide_up(numbers: NDArray[np.int64], divisor: int) -> NDArray[np.int64]:
    return -(-numbers // divisor)


class Windows(FollowsEpochs, Dataset[Window]):
    """Spans of records, each a row of the record's number, a start, an end, and 1 on the minus strand."""

    def __init__(self, spans: Any, window: int | None, stride: int | None) -> None:
        self._spans = np.array(spans, dtype=np.int64).reshape(-1, 4)
        # The start and the end of the span that each window was cut from.
        self._bounds = self._spans[:, 1:3]
        if window is None:
            if stride is not None:
                raise SettingError("stride= needs a window")
            return
        _check_window(window)
        stride = window if stride is None else operator.index(stride)
        if stride < 1:
            raise SettingError("stride= must be at least 1")
        lengths = self._spans[:, 2] - self._spans[:, 1]
        # A span's windows start inside it, and end with the first that reaches its end, which may be short.
        starting_inside = _divide_up(lengths, stride)
        up_to_the_end = 1 + _divide_up((lengths - window).clip(0, None), stride)
        counts = np.minimum(starting_inside, up_to_the_end)
        _native.check_room(int(counts.sum()) * _BYTES_PER_WINDOW)
        record, start, end, reverse = np.repeat(self._spans, counts, axis=0).T
        self._bounds = np.stack([start, end], axis=1)
        windows_before_span = np.repeat(counts.cumsum() - counts, counts)
        offset = stride * (np.arange(len(record)) - windows_before_span)
        # On the minus strand, windows are cut from the span's end.
        first = np.where(reverse, end - offset - window, start + offset)
        self._spans = np.stack(
            [record, first.clip(start, None), (first + window).clip(None, end), reverse], axis=1
        )

    def __len__(self) -> int:
        return len(self._spans)

    def __getitem__(self, index: int) -> Window:
        # Indexing a range resolves a negative index, and refuses one that is out of bounds.
        return self.item(range(len(self))[index], self._current_epoch())

    def item(self, index: int, epoch: int) -> Window:
        """The window as it is in one epoch."""
        raise NotImplementedError


class RecordWindows(Windows):
    """Windows of named records, which may be moved and turned at random."""

    def __init__(
        self,
        source: _native.Genome | _native.Alignment,
        window: int | None,
        stride: int | None,
        regions: RegionChoice,
        choice: RecordChoice,
        augmentation: Augmentation,
    ) -> None:
        self._records = source.records()
        self._augmentation = augmentation
        if augmentation.shift < 0:
            raise SettingError("shift cannot be negative")
        wanted = choice.among(source)
        keywords = native_keywords(regions._replace(stranded=bool(regions.stranded))._asdict())
        spans, warnings = source.regions(keywords)
        warn(warnings, stacklevel=3)
        super().__init__([span for span in spans if span[0] in wanted], window, stride)
        if augmentation.shift and regions.regions is not None and window is None:
            advice = "give wider regions and a window="
            warn([f"shift= moves nothing, since each window fills its region; {advice}"], 3)

    def _place(self, indices: list[int], epoch: int) -> list[Span]:
        """Where the items lie in this epoch."""
        return _native.place_windows(*self._windows_of(indices), indices, epoch, self._augmentation)

    def _windows_of(self, indices: list[int]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The span and the bounds of each item."""
        rows = np.array(indices, np.int64)
        return self._spans[rows], self._bounds[rows]

    def _name_of(self, span: Span) -> str:
        # Each haplotype has its own copy of the records.
        name, _ = self._records[span[0] % len(self._records)]
        return name


class GenomeDataset(RecordWindows):
    """The letters of a genome's windows, or of its BED `regions` if `window` is None.

    2bit and indexed FASTA are read in place. Any other file is first packed into a temporary one.
    The blocks of indexed bgzip are kept in one too, which forked workers share and spawned ones do not.
    Windows with over `max_unknown` of their bases unknown are dropped, which takes one pass. Each
    epoch moves a window by up to `shift` bases, but never out of its record or region, and with
    `reverse_complement` turns half of them.

    Windows start every `stride` bases, by default side by side. `split` is "train", "validation" or
    "test", and takes the chromosomes that `make_corpus` gives it with the same `validation` (8), `test`
    (9) and `keep`. `stranded`, `summit`, `clip` and `skip_missing` are the command's flags for regions.

    With a `vcf` there is an item for each window and each haplotype of the `samples`, by default all. It
    begins at the window's start on the reference, and has as many bases as the window. A region with no
    window gives the stretch that it maps to. `max_unknown` counts the reference's bases. `unphased` and
    `skip_mismatches` are the command's flags.
    """

    def __init__(
        self,
        path: Path,
        window: int | None = 512,
        *,
        stride: int | None = None,
        regions: PathOrFrame | None = None,
        stranded: bool = False,
        summit: int | None = None,
        clip: bool = False,
        skip_missing: bool = False,
        chromosomes: Sequence[str] | None = None,
        split: str | None = None,
        validation: Names | None = None,
        test: Names | None = None,
        keep: Names | None = None,
        skip_masked: bool = False,
        max_unknown: float = 1.0,
        shift: int = 0,
        reverse_complement: bool = False,
        seed: int = 0,
        vcf: PathOrFrame | None = None,
        samples: Path | Sequence[str] | None = None,
        unphased: Literal["order", "random", "unknown"] | None = None,
        skip_mismatches: bool = False,
    ) -> None:
        if isinstance(path, list | tuple):
            raise TypeError("a GenomeDataset reads one file; Mixture joins the datasets of several")
        path = os.path.abspath(path)
        self._items: HaplotypeItems | None = None
        self._reader: GenomeReader
        _check_window(window)
        if vcf is not None:
            keywords = {
                "vcf": vcf if is_frame(vcf) else os.path.abspath(as_path("vcf", vcf)),
                "samples": "all" if samples is None else samples,
                "unphased": unphased,
                "seed": seed,
                "skip_mismatches": skip_mismatches,
                "skip_missing": skip_missing,
            }
            self._reader = HaplotypeReader(path, skip_masked, keywords, window)
            # Without regions, it has had its whole effect.
            skip_missing = skip_missing and regions is not None
        elif samples is not None or unphased is not None or skip_mismatches:
            raise SettingError("samples=, unphased= and skip_mismatches= need vcf=")
        else:
            self._reader = GenomeReader(path, skip_masked)
        genome = self._reader.open()
        augmentation = Augmentation(shift, reverse_complement, seed)
        choice = RecordChoice(chromosomes, split, validation, test, keep)
        stretches = RegionChoice(regions, stranded, summit, clip, skip_missing)
        super().__init__(genome, window, stride, stretches, choice, augmentation)
        if max_unknown < 1:
            unknown: list[int] = []
            for part in np.array_split(self._spans, 1 + len(self) // _WINDOWS_PER_COUNT):
                spans = [(record, start, end, False) for record, start, end, _ in part.tolist()]
                unknown.extend(genome.unknown(spans))
            kept = np.array(unknown) <= max_unknown * (self._spans[:, 2] - self._spans[:, 1])
            self._spans = self._spans[kept]
            self._bounds = self._bounds[kept]
        if isinstance(self._reader, HaplotypeReader):
            records = self._spans[:, 0]
            named = [(record, self._records[record][0]) for record in np.unique(records).tolist()]
            warn(self._reader.warnings + self._reader.cohort.uncalled(named), stacklevel=2)
            self._items = HaplotypeItems(self._reader, records)

    def __len__(self) -> int:
        return len(self._spans if self._items is None else self._items)

    def _windows_of(self, indices: list[int]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        if self._items is None:
            return super()._windows_of(indices)
        windows, haplotypes = self._items.find(indices)
        spans = self._spans[windows]
        spans[:, 0] += haplotypes * len(self._records)
        return spans, self._bounds[windows]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        # Workers that are forked later then share the file, or its temporary copy.
        self._reader.open()

    def item(self, index: int, epoch: int) -> Window:
        [span] = self._place([index], epoch)
        [letters] = self._reader.read([span])
        return window_of(self._reader, self._name_of(span), span, letters, index, epoch)

    def _read_batch(self, indices: Sequence[int]) -> WindowList:
        """The items of a batch, which are read in one call. `Loader` asks for them so.

        PyTorch's name for this is `__getitems__`. But it would also find that through a wrapper's
        `__getattr__`, and then skip what the wrapper does to each item.
        """
        places = range(len(self))
        indices = [places[index] for index in indices]
        epoch = self._current_epoch()
        spans = self._place(indices, epoch)
        placed = PlacedWindows(self._reader, list(map(self._name_of, spans)), spans, indices, epoch)
        # A worker must not leave the reading to the process that it sends the windows to.
        if get_worker_info() is not None:
            placed.letters()
        return WindowList(placed)

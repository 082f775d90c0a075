"""The windows that a model is pretrained on, and those that are held out from it."""

import math
import pathlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch.utils.data import Subset

from .._calls import named
from .._description import BASE_IDS
from .._errors import InputError, SettingError
from .._stores import Alignment
from .._tokenizer import Masking, Tokenizer
from ..torch import Collator, GenomeDataset, Mixture, StoreDataset, Window
from ..torch._datasets import RecordChoice, RecordWindows
from ..torch._epochs import in_epoch
from . import _markov, _ranks
from ._loss import Batch

Collate = Callable[[list[Window]], Batch]
# A window with a larger share of unknown bases is left out, as in a corpus.
_MAX_UNKNOWN = 0.05
# Where no chromosome is held out, the windows are cut into so many stretches, and every tenth is.
_STRETCHES = 100
# The most training windows that the Markov model counts.
_COUNTED_WINDOWS = 20_000
# The windows that are read at once, outside training.
_BLOCK = 256


@dataclass(frozen=True)
class Sources:
    tokenizer: Tokenizer
    train: Any
    validation: Any
    window: int
    alignment: Alignment | None = None

    def collator(self, masking: Masking, repeat_weight: float | None = None) -> Collate:
        if self.alignment is None:
            return Collator(self.tokenizer, masking, repeat_weight=repeat_weight)
        if repeat_weight is not None:
            raise SettingError(
                f"{named('repeat_weight')} needs lower case, which an alignment does not keep"
            )
        from ..msa import AlignmentCollator

        return AlignmentCollator(self.tokenizer, masking)

    def has_lower_case(self) -> bool:
        """Whether any of a sample of the training windows has a base that is marked as a repeat."""
        windows = evenly(self.train, _BLOCK)
        every_base = Masking(probability=1, predict="bases")
        labels, kept = (self.collator(every_base, weight)(windows)["labels"] for weight in [1, 0])
        return not labels.equal(kept)

    def markov_bits(self, held_out: list[Window], masking: Masking) -> float:
        """The loss of a chain that has counted training windows, on the bases that a model is asked for."""
        triples = _markov.count_triples(self._codes(evenly(self.train, _COUNTED_WINDOWS)))
        chosen = [masking.chosen(self.window, index=window.index) for window in held_out]
        return _markov.bits_a_base(triples, self._codes(held_out), np.array(chosen))

    def _codes(self, windows: list[Window]) -> NDArray[np.int64]:
        """Where every base is hidden, the labels spell the windows, of whichever kind they are."""
        collate = self.collator(Masking(probability=1, predict="bases"))
        # An alignment's rows have no [CLS].
        first = 1 if self.alignment is None else 0
        codes = np.full((len(windows), self.window), -1)
        for at in range(0, len(windows), _BLOCK):
            labels = collate(windows[at : at + _BLOCK])["labels"][:, first : first + self.window]
            codes[at : at + _BLOCK, : labels.shape[1]] = labels.cpu().numpy() - BASE_IDS.start
        return codes


def evenly(dataset: Any, most: int) -> list[Window]:
    """At most so many windows, from all over a dataset. They get the same masks every time."""
    count = min(most, len(dataset))
    with in_epoch(0):
        return [dataset[place * len(dataset) // count] for place in range(count)]


def is_corpus(path: str) -> bool:
    return pathlib.Path(path).is_dir() and not is_alignment(path)


def is_alignment(path: str) -> bool:
    return path.endswith(".zip") or pathlib.Path(path, ".zgroup").exists()


def _hold_out(path: str, train: Any, validation: Any) -> tuple[Any, Any]:
    """The training and validation windows. If no chromosome is held out, long stretches are."""
    if len(train) < (1 if len(validation) else 10):
        raise InputError(f"{path} has too few windows of known bases to train on: {len(train)}")
    if len(validation) > 0:
        return train, validation
    _ranks.say(f"{path} has no validation chromosome, so a tenth of it is held out, in stretches")
    is_held_out = np.arange(len(train)) // math.ceil(len(train) / _STRETCHES) % 10 == 9
    kept, held_out = (np.flatnonzero(mask).tolist() for mask in [~is_held_out, is_held_out])
    return Subset(train, kept), Subset(train, held_out)


def _records(source: Any, rules: Mapping[str, Any]) -> list[list[int]]:
    """The numbers of the records for training, and of those for validation.

    `rules` are a dataset's `validation`, `test` and `keep`. A chromosome that they name must exist,
    but a default one need not.
    """
    nothing_held_out = RecordChoice(None, "train", "none", "none", rules.get("keep"))
    choice = nothing_held_out._replace(**rules)
    choice.among(source)
    for split in {"validation", "test"} - rules.keys():
        with suppress(InputError):
            nothing_held_out._replace(**{"split": split, split: None}).among(source)
            choice = choice._replace(**{split: None})
    validation = set()
    # The names have been checked, so an error says only that the split is empty.
    with suppress(InputError):
        validation = choice._replace(split="validation").among(source)
    return [list(choice.among(source)), list(validation)]


def _by_chromosome(
    path: str, windows: RecordWindows, source: Any, rules: Mapping[str, Any], usable: Any = True
) -> tuple[Any, Any]:
    """`usable` may have a boolean for each window."""
    chosen = (np.isin(windows._spans[:, 0], records) for records in _records(source, rules))
    train, validation = (Subset(windows, np.flatnonzero(mask & usable).tolist()) for mask in chosen)
    return _hold_out(path, train, validation)


def open_genomes(
    paths: Sequence[str], tokenizer: Tokenizer, window: int, rules: Mapping[str, Any]
) -> Sources:
    splits = []
    for path in paths:
        # One dataset serves both splits, since a file with no index is read whole at each opening.
        windows = GenomeDataset(path, window, max_unknown=_MAX_UNKNOWN, reverse_complement=True)
        splits.append(_by_chromosome(path, windows, windows._reader.open(), rules))
    # A `Loader` reads a single genome a batch at a time, which is faster.
    both = splits[0] if len(splits) == 1 else map(Mixture, zip(*splits, strict=True))
    train, validation = both
    return Sources(tokenizer, train, validation, window)


def open_corpus(path: str, window: int | None, needs_bases: bool) -> Sources:
    folder = pathlib.Path(path)
    # The report is the last file that a corpus gets.
    if not (folder / "report.tsv").exists():
        raise InputError(f"{path} is no finished corpus: it has no report.tsv")
    train, validation = (StoreDataset(folder / split, window) for split in ["train", "validation"])
    if needs_bases and not train.store._native.has_letters():
        raise SettingError(
            f"{path} keeps no bases; make it again, or give {named('predict', 'tokens')} "
            f"and no {named('repeat_weight')}"
        )
    first = train.store.location(0)
    own = first.end - first.start
    if window is not None and window > own:
        raise SettingError(
            f"{named('window', window)} is longer than the corpus's windows, of {own} bases"
        )
    tokenizer = Tokenizer.load(folder / "tokenizer")
    return Sources(tokenizer, *_hold_out(path, train, validation), window or own)


def open_alignment(
    path: str, alignment: Alignment, window: int, rules: Mapping[str, Any]
) -> Sources:
    from ..msa import AlignmentDataset

    windows = AlignmentDataset(alignment, window, reverse_complement=True)
    usable = _are_aligned(alignment, windows._spans, window)
    splits = _by_chromosome(path, windows, alignment._native, rules, usable)
    return Sources(Tokenizer(variant="nucleotide", device="cpu"), *splits, window, alignment)


def _are_aligned(alignment: Alignment, spans: NDArray[np.int64], window: int) -> NDArray[np.bool_]:
    """For each window, whether its reference is known and some species is aligned in it."""
    names = list(alignment.lengths)
    found = []
    # A block is side-by-side windows of one record.
    for block in np.split(spans, np.flatnonzero(spans[:, 1] % (_BLOCK * window) == 0)[1:]):
        record, start = block[0, :2].tolist()
        is_known = alignment.window(names[record], start, int(block[-1, 2])) != ord("-")
        starts = block[:, 1] - start
        unknown = np.add.reduceat(~is_known[:, 0], starts, dtype=np.int64)
        is_aligned = np.logical_or.reduceat(is_known[:, 1:].any(1), starts)
        found.append(is_aligned & (unknown <= _MAX_UNKNOWN * window))
    return np.concatenate(found)

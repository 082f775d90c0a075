"""How each kind of model scores the windows around a change."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from .._calls import named
from .._description import BASE_IDS, check_objective, check_species
from .._errors import InputError, SettingError
from .._stores import Alignment
from .._tokenizer import MASK, Tokenizer
from ..torch import Window
from ._alleles import Allele, AlleleWindow
from ._models import max_tokens, model_inputs

Batch = dict[str, torch.Tensor]
# The bases on either side of an indel that are asked for.
FLANK = 3
# For each letter of a base, its place in ACGT.
_CODES = np.zeros(256, np.int64)
_CODES[list(b"ACGT")] = range(4)


class Scorer(Protocol):
    columns: list[str]

    def refusal(self, allele: Allele) -> str | None:
        """Why an allele cannot be scored, if it cannot."""

    def __call__(self, windows: Sequence[AlleleWindow]) -> torch.Tensor:
        """A row for each window, and a column for each of `columns`."""


def _letters(bases: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(bases, np.uint8)


class OutputChange:
    """A classifier's logits with the change, less those without it."""

    def __init__(self, model: Any, tokenizer: Tokenizer, outputs: int) -> None:
        self._model = model
        self._tokenizer = tokenizer
        self.columns = ["score"] if outputs == 1 else [f"score_{at}" for at in range(outputs)]

    def refusal(self, allele: Allele) -> str | None:
        return None

    def __call__(self, windows: Sequence[AlleleWindow]) -> torch.Tensor:
        before = self._logits([window.reference for window in windows])
        after = self._logits([window.alternate for window in windows])
        return after - before

    def _logits(self, sequences: list[bytes]) -> torch.Tensor:
        ids, mask = model_inputs(self._model, self._tokenizer, sequences)
        logits: torch.Tensor = self._model(input_ids=ids, attention_mask=mask).logits
        return logits.float()


class _Question(NamedTuple):
    """One row of a masked language model's input, and what its answer adds to a window's score."""

    window: AlleleWindow
    bases: bytes
    # The places of the hidden bases, in order.
    hidden: Sequence[int]
    # For each of them, how often the log-probabilities of A, C, G and T count: 1, 0 or -1.
    signs: NDArray[np.float32]


def _one_hot(bases: bytes, places: Sequence[int]) -> NDArray[np.float32]:
    return np.eye(4, dtype=np.float32)[_CODES[_letters(bases)[places]]]


def _questions(window: AlleleWindow) -> Iterator[_Question]:
    reference, alternate = window.reference, window.alternate
    if len(window.removed) == len(window.added):
        changed = [at for at in window.removed if reference[at] != alternate[at]]
        signs = _one_hot(alternate, changed) - _one_hot(reference, changed)
        yield _Question(window, reference, changed, signs)
        return
    for distance in range(FLANK):
        left = window.removed.start - 1 - distance, window.added.start - 1 - distance
        right = window.removed.stop + distance, window.added.stop + distance
        for before, after in [left, right]:
            is_inside = 0 <= before < len(reference) and 0 <= after < len(alternate)
            if is_inside and reference[before] in b"ACGT":
                yield _Question(window, reference, [before], -_one_hot(reference, [before]))
                yield _Question(window, alternate, [after], _one_hot(alternate, [after]))


class LogOdds:
    """A masked language model's log P(alt) - log P(ref), summed over the changed bases, all hidden at once.

    The alleles of an indel have no bases to set against each other. Each of the `FLANK` bases on either
    side is hidden in turn, and adds its log-probability beside the allele, less that beside the
    reference. Both are asked for the same bases, so neither gains by being shorter.
    """

    columns = ["score"]

    def __init__(self, model: Any, tokenizer: Tokenizer, window: int) -> None:
        check_objective(model.config, "bases")
        self._window = window
        self._model = model
        self._tokenizer = tokenizer

    def refusal(self, allele: Allele) -> str | None:
        if b"N" in allele.removed + allele.added:
            return "a masked language model scores only changes of known bases"
        if allele.is_indel and allele.longest + 2 * FLANK > self._window:
            return f"the indel, with its flanks and any repeat, is longer than {named('window', self._window)}"
        return None

    def __call__(self, windows: Sequence[AlleleWindow]) -> torch.Tensor:
        by_window = [list(_questions(window)) for window in windows]
        questions = [question for own in by_window for question in own]
        # An indel has many questions, and the batch is to be no larger for that.
        answers = itertools.chain.from_iterable(
            self._answers(questions[at : at + len(windows)])
            for at in range(0, len(questions), len(windows))
        )
        sums = [sum(itertools.islice(answers, len(own))) if own else np.nan for own in by_window]
        return torch.tensor(sums, dtype=torch.float64)[:, None]

    def _answers(self, questions: Sequence[_Question]) -> list[float]:
        hidden = [np.isin(np.arange(len(each.bases)), each.hidden) for each in questions]
        inputs = self._inputs(questions, hidden)
        batch = {name: tensor.to(self._model.device) for name, tensor in inputs.items()}
        # Each hidden base is one [MASK], so these are in the order of the bases.
        logits = self._model(**batch).logits[batch["input_ids"] == MASK]
        chances = logits[:, BASE_IDS.start : BASE_IDS.stop].cpu().double().log_softmax(-1)
        rows = chances.split([len(each.hidden) for each in questions])
        return [
            float(np.vdot(own.numpy(), each.signs))
            for own, each in zip(rows, questions, strict=True)
        ]

    def _inputs(self, questions: Sequence[_Question], hidden: list[NDArray[np.bool_]]) -> Batch:
        sequences = [question.bases for question in questions]
        limit = max_tokens(self._model)
        batch = self._tokenizer.encode_padded(sequences, hidden=hidden, max_length=limit)
        return {name: torch.from_dlpack(batch[name]) for name in ["input_ids", "attention_mask"]}


class AlignedLogOdds(LogOdds):
    """The same for GPN-MSA, which also sees the other species at the hidden bases."""

    def __init__(self, model: Any, tokenizer: Tokenizer, window: int, alignment: Alignment) -> None:
        # Importing this loads transformers' models, which takes seconds.
        from ..msa import AlignmentCollator

        super().__init__(model, tokenizer, window)
        if len(tokenizer.vocabulary) > BASE_IDS.stop:
            raise SettingError(f"{named('alignment')} needs a tokenizer of single bases")
        check_species(model.config, alignment)
        self._alignment = alignment
        self._collator = AlignmentCollator(tokenizer, None, device=model.device)

    def refusal(self, allele: Allele) -> str | None:
        if allele.is_indel:
            return "the alignment has no columns for an allele of another length"
        return super().refusal(allele)

    def check_records(self, lengths: Mapping[str, int]) -> None:
        """Finds another assembly before the model has run, where the lengths give it away."""
        records = list(self._alignment.lengths.items())
        for name, length in sorted(lengths.items()):
            try:
                _, aligned_length = records[self._alignment._native.find([name])[0]]
            except InputError as error:
                raise InputError(f"in the alignment, {error}") from None
            if aligned_length != length:
                raise InputError(
                    f"{name} has {length} bases in the genome, and {aligned_length} in the alignment; "
                    "are they of different assemblies?"
                )

    def _inputs(self, questions: Sequence[_Question], hidden: list[NDArray[np.bool_]]) -> Batch:
        batch = self._collator([Window(self._cells(each.window), 0, 0) for each in questions])
        is_hidden = np.zeros(batch["input_ids"].shape, bool)
        for row, bases in zip(is_hidden, hidden, strict=True):
            row[: len(bases)] = bases
        batch["input_ids"][torch.from_numpy(is_hidden)] = MASK
        return batch

    def _cells(self, window: AlleleWindow) -> NDArray[np.uint8]:
        """The reference's column is the genome's, since a store may lack it where nothing is aligned."""
        end = window.start + len(window.reference)
        cells = self._alignment.window(window.sequence, window.start, end, window.strand)
        bases = _letters(window.reference)
        both_known = (cells[:, 0] != ord("-")) & (bases != ord("N"))
        if (cells[:, 0] != bases)[both_known].any():
            raise InputError(
                f"the genome and the alignment's reference differ in {window.sequence}:{window.start}-{end}; "
                "are they of different assemblies?"
            )
        return np.column_stack([bases, cells[:, 1:]])

"""How each kind of model scores the windows around a change."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from .._errors import InputError, SettingError
from .._stores import Alignment
from .._tokenizer import MASK, Tokenizer
from ..torch import Window
from ._alleles import AlleleWindow
from ._models import max_tokens, model_inputs

Batch = dict[str, torch.Tensor]
# For each letter of a base, its id, which is the same in every vocabulary.
_BASE_IDS = np.zeros(256, np.int64)
_BASE_IDS[list(b"ACGT")] = range(MASK + 1, MASK + 5)


class Scorer(Protocol):
    columns: list[str]
    takes_any_change: bool

    def __call__(self, windows: Sequence[AlleleWindow]) -> torch.Tensor:
        """A row for each window, and a column for each of `columns`."""


def _letters(bases: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(bases, np.uint8)


class OutputChange:
    """A classifier's logits with the change, less those without it."""

    takes_any_change = True

    def __init__(self, model: Any, tokenizer: Tokenizer, outputs: int) -> None:
        self._model = model
        self._tokenizer = tokenizer
        self.columns = ["score"] if outputs == 1 else [f"score_{at}" for at in range(outputs)]

    def __call__(self, windows: Sequence[AlleleWindow]) -> torch.Tensor:
        before = self._logits([window.reference for window in windows])
        after = self._logits([window.alternate for window in windows])
        return after - before

    def _logits(self, sequences: list[bytes]) -> torch.Tensor:
        ids, mask = model_inputs(self._model, self._tokenizer, sequences)
        logits: torch.Tensor = self._model(input_ids=ids, attention_mask=mask).logits
        return logits.float()


class LogOdds:
    """A masked language model's log P(alt) - log P(ref), summed over the changed bases, all hidden at once."""

    columns = ["score"]
    takes_any_change = False

    def __init__(self, model: Any, tokenizer: Tokenizer) -> None:
        self._model = model
        self._tokenizer = tokenizer

    def __call__(self, windows: Sequence[AlleleWindow]) -> torch.Tensor:
        hidden = [_letters(window.reference) != _letters(window.alternate) for window in windows]
        inputs = self._inputs(windows, hidden)
        batch = {name: tensor.to(self._model.device) for name, tensor in inputs.items()}
        # Each hidden base is one [MASK], so these are in the order of the bases.
        is_mask = batch["input_ids"] == MASK
        logits: torch.Tensor = self._model(**batch).logits[is_mask].float().cpu()
        is_hidden = np.concatenate(hidden)

        def logits_of(sequences: list[bytes]) -> torch.Tensor:
            ids = _BASE_IDS[_letters(b"".join(sequences))[is_hidden]]
            return logits.gather(1, torch.from_numpy(ids)[:, None])

        # The softmax's divisor is the same for both bases, and cancels.
        alternate = logits_of([window.alternate for window in windows])
        reference = logits_of([window.reference for window in windows])
        by_window = torch.split(alternate - reference, [int(row.sum()) for row in hidden])
        return torch.stack([odds.sum(0) for odds in by_window])

    def _inputs(self, windows: Sequence[AlleleWindow], hidden: list[NDArray[np.bool_]]) -> Batch:
        sequences = [window.reference for window in windows]
        limit = max_tokens(self._model)
        batch = self._tokenizer.encode_padded(sequences, hidden=hidden, max_length=limit)
        return {name: torch.from_dlpack(batch[name]) for name in ["input_ids", "attention_mask"]}


class AlignedLogOdds(LogOdds):
    """The same for GPN-MSA, which also sees the other species at the hidden bases."""

    def __init__(self, model: Any, tokenizer: Tokenizer, alignment: Alignment) -> None:
        # Importing this loads transformers' models, which takes seconds.
        from ..msa import AlignmentCollator

        super().__init__(model, tokenizer)
        if len(tokenizer.vocabulary) > _BASE_IDS.max() + 1:
            raise SettingError('alignment= needs single bases, as from variant="nucleotide"')
        self._alignment = alignment
        self._collator = AlignmentCollator(tokenizer, None, device=model.device)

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

    def _inputs(self, windows: Sequence[AlleleWindow], hidden: list[NDArray[np.bool_]]) -> Batch:
        batch = self._collator([Window(self._cells(window), 0, 0) for window in windows])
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

"""Alignment windows to tensors."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._calls import Path, PathOrFrame
from .._errors import InputError
from .._jobs import Names
from .._letters import refuse_mapping
from .._stores import Alignment
from .._tokenizer import IGNORED, Masking, Tokenizer
from ..torch._collator import DEFAULT_MASKING, Collator, as_windows
from ..torch._datasets import Augmentation, RecordChoice, RecordWindows, RegionChoice
from ..torch._labels import given_labels
from ..torch._pinning import pinnable
from ..torch._windows import Window, location_of

# The order of the one-hot features of each species.
ORDER = b"ATCG-"
# For each byte, its cell: a base in upper case, or else a gap.
_CELLS = np.full(256, ord("-"), np.uint8)
_CELLS[list(b"ACGTUacgtu")] = list(b"ACGTTACGTT")


class AlignmentDataset(RecordWindows):
    """The windows of an alignment, or its BED `regions`. The options are `GenomeDataset`'s."""

    def __init__(
        self,
        alignment: Alignment | Path,
        window: int | None = 128,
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
        shift: int = 0,
        reverse_complement: bool = False,
        seed: int = 0,
    ) -> None:
        self.alignment = alignment if isinstance(alignment, Alignment) else Alignment(alignment)
        super().__init__(
            self.alignment._native,
            window,
            stride,
            RegionChoice(regions, stranded, summit, clip, skip_missing),
            RecordChoice(chromosomes, split, validation, test, keep),
            Augmentation(shift, reverse_complement, seed),
        )

    def item(self, index: int, epoch: int) -> Window:
        [span] = self._place([index], epoch)
        at = location_of(self._name_of(span), span)
        return Window(self.alignment.window(*at), index, epoch, at)


@cache
def _nucleotides() -> Tokenizer:
    return Tokenizer(variant="nucleotide", device="cpu")


def _matrix(data: Any) -> NDArray[np.uint8]:
    """An item's cells, with a row for each base and a column for each species."""
    if isinstance(data, Mapping):
        refuse_mapping(data["species_sequences"], "species_sequences is a list of sequences")
        rows = [data["human_sequence"], *data["species_sequences"]]
        if wrong := [at for at, row in enumerate(rows) if len(row) != len(rows[0])]:
            raise InputError(
                f"species {wrong[0] - 1} has {len(rows[wrong[0]])} bases, and the reference {len(rows[0])}"
            )
        letters = np.frombuffer("".join(rows).encode("ascii", "replace"), np.uint8)
        data = letters.reshape(len(rows), len(rows[0])).T
    data = np.asarray(data)
    if data.ndim != 2 or data.dtype.itemsize != 1 or data.shape[1] == 0:
        raise InputError(
            "an alignment window is an array of ASCII bytes, with a column for each species"
        )
    return np.ascontiguousarray(_CELLS[data.view(np.uint8)])


class AlignmentCollator:
    """Gives `input_ids`, `attention_mask`, `aux_features` and `labels`. Only the reference is masked.

    It takes an `AlignmentDataset`'s items, arrays from `Alignment.window`, and mappings with a
    `human_sequence` and its `species_sequences`. Bytes go to `device`, and become one-hot there.

    Tokens are single bases by default. With a motif `tokenizer`, a token's features are the mean
    over its span, `conserved` says which species have its site, and `conservation` is their share.
    A masked token gets its first base's features and no conservation, so neither gives it away.
    """

    def __init__(
        self,
        tokenizer: Tokenizer | None = None,
        masking: Masking | None = DEFAULT_MASKING,
        *,
        device: torch.device | str = "cpu",
        special_tokens: bool = False,
    ) -> None:
        self._tokenizer = tokenizer or _nucleotides()
        self._collate = Collator(
            self._tokenizer, masking, special_tokens=special_tokens, spans=True
        )
        self._masking = masking
        self._device = device
        self._special_tokens = special_tokens

    def __call__(self, items: Sequence[Any]) -> dict[str, torch.Tensor]:
        windows = as_windows(items)
        matrices = [_matrix(window.data) for window in windows]
        if len({matrix.shape[1] for matrix in matrices}) > 1:
            raise InputError("the windows of a batch differ in their number of species")
        references = [
            Window(matrix[:, 0], window.index, window.epoch)
            for matrix, window in zip(matrices, windows, strict=True)
        ]
        batch = {
            name: tensor.to(self._device) for name, tensor in self._collate(references).items()
        }
        starts, ends = batch.pop("spans").unbind(-1)
        if "labels" in batch:
            masked = batch["labels"] != IGNORED
        else:
            masked = torch.zeros_like(starts, dtype=torch.bool)
        # A masked token is cut down to its first base, so that its features do not show its length.
        ends = torch.where(masked, starts + 1, ends)
        batch["aux_features"] = self._mean_features(matrices, starts, ends)
        has_motif_tokens = self._tokenizer.first_motif_id < len(self._tokenizer.vocabulary)
        if has_motif_tokens:
            sites = self._padded(
                self._tokenizer._native.conserved(self._as_tokenized(matrices, windows)),
                int(self._special_tokens),
                starts.shape[1],
            )
            batch["conserved"] = sites & ~masked[..., None]
            batch["conservation"] = batch["conserved"].sum(-1) / max(1, sites.shape[-1])
        if "labels" not in batch:
            items = [window.data for window in windows]
            batch |= given_labels(items, batch["attention_mask"], self._special_tokens)
        return pinnable(batch)

    def _as_tokenized(
        self, matrices: list[NDArray[np.uint8]], windows: list[Window]
    ) -> list[NDArray[np.uint8]]:
        """The matrices without the reference's hidden bases, so that they give the batch's tokens."""
        if self._masking is None or self._masking.predict != "bases":
            return matrices
        visible = [matrix.copy() for matrix in matrices]
        for matrix, window in zip(visible, windows, strict=True):
            chosen = self._masking.chosen(len(matrix), epoch=windows[0].epoch, index=window.index)
            matrix[chosen, 0] = ord("-")
        return visible

    def _mean_features(
        self, matrices: Sequence[NDArray[np.uint8]], starts: torch.Tensor, ends: torch.Tensor
    ) -> torch.Tensor:
        """The other species' one-hot cells, averaged over each span. An empty span gets zeros."""
        # A row of padding comes first, so that running sums begin at zero.
        cells = self._padded([matrix[:, 1:] for matrix in matrices], 1, 1 + max(map(len, matrices)))
        order = torch.tensor(list(ORDER), dtype=torch.uint8, device=self._device)
        one_hot = (cells[..., None] == order).flatten(2)
        rows = torch.arange(len(matrices), device=self._device)[:, None]
        tokens_are_bases = len(self._tokenizer.vocabulary) == len(_nucleotides().vocabulary)
        if tokens_are_bases:
            # After the padding, a base's row is the end of its span.
            return one_hot[rows, ends].float()
        sums = one_hot.cumsum(1, dtype=torch.int32)
        lengths = (ends - starts).clamp(min=1)
        return (sums[rows, ends] - sums[rows, starts]) / lengths[..., None]

    def _padded(self, arrays: Sequence[NDArray[Any]], first: int, width: int) -> torch.Tensor:
        """Stacks the arrays on the device. Each gets `width` rows, with its own from `first` on."""
        padded = np.zeros((len(arrays), width, arrays[0].shape[1]), arrays[0].dtype)
        for row, array in zip(padded, arrays, strict=True):
            row[first : first + len(array)] = array
        return torch.from_numpy(padded).to(self._device)


def features(window: Any, *, device: torch.device | str = "cpu") -> dict[str, torch.Tensor]:
    """The `input_ids` and `aux_features` of one window, unmasked and with no batch dimension."""
    batch = AlignmentCollator(masking=None, device=device)([Window(window, 0, 0)])
    return {name: batch[name][0] for name in ["input_ids", "aux_features"]}

"""Windows to a masked language model's tensors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from .. import _native
from .._errors import InputError, SettingError
from .._tokenizer import CLS, PAD, SEP, Masking, Tokenizer, _Request
from ._datasets import StoredTokens, Window

DEFAULT_MASKING = Masking()


def as_windows(items: Sequence[Any]) -> list[Window]:
    """An item that is no `Window` draws its index from PyTorch, and so gets new masks each time."""
    if not items:
        raise InputError("the batch is empty")
    return [
        item if isinstance(item, Window) else Window(item, int(torch.randint(1 << 62, ())), 0)
        for item in items
    ]


class Collator:
    """Tokenizes, pads and masks by base spans. The tensors lie on the tokenizer's device.

    On a GPU they are PyTorch's own, and are written in the order of its current stream.

    It takes the items of this package's datasets, sequences, and mappings with a `sequence`, or
    with `input_ids` and an `offset_mapping`. A store's items need no tokenizer. With `masking=None`
    there are no labels, and with `spans=True` the batch also has each token's span.
    """

    def __init__(
        self,
        tokenizer: Tokenizer | None = None,
        masking: Masking | None = DEFAULT_MASKING,
        *,
        max_length: int | None = None,
        truncation: bool = False,
        pad_to_max_length: bool = False,
        special_tokens: bool = True,
        spans: bool = False,
    ) -> None:
        # Trainer would take an attribute named `tokenizer` for one of its own, and try to save it.
        self._given, self._spans = tokenizer, spans
        self._request = _Request(
            max_length, truncation, pad_to_max_length, special_tokens, masking, 0, []
        )

    def __call__(self, items: Sequence[Any]) -> dict[str, torch.Tensor]:
        windows = as_windows(items)
        request = self._request._replace(
            epoch=windows[0].epoch, indices=[int(window.index) for window in windows]
        )
        data = [self._content(window.data) for window in windows]
        if isinstance(data[0], StoredTokens):
            batch = _native.pad([tokens.rows for tokens in data], data[0].vocabulary_size, request)
        else:
            batch = self._tokenizer()._padded(data, request, for_torch=True)
        if not self._spans:
            del batch["spans"]
        return {
            name: torch.from_numpy(values) if isinstance(values, np.ndarray) else values
            for name, values in batch.items()
        }

    def _tokenizer(self) -> Tokenizer:
        if self._given is None:
            raise SettingError("these items need a collator with a tokenizer")
        return self._given

    def _content(self, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        if "offset_mapping" in data:
            rows = np.column_stack(
                [data["input_ids"], np.reshape(data["offset_mapping"], (-1, 2))]
            ).astype(np.uint32)
            return StoredTokens(
                rows[~np.isin(rows[:, 0], [PAD, CLS, SEP])], len(self._tokenizer().vocabulary)
            )
        if "sequence" not in data:
            raise InputError(
                "masking needs each item's `sequence` or `offset_mapping`; Trainer drops them "
                "unless remove_unused_columns=False"
            )
        return data["sequence"]

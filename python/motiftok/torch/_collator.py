"""Windows to a masked language model's tensors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from .. import _native
from .._errors import InputError, SettingError
from .._letters import as_batch, check_batch
from .._tokenizer import Masking, Tokenizer, _check, _Request
from ._labels import given_labels, is_content
from ._pinning import pinnable
from ._stored import StoredBases, StoredTokens
from ._windows import PlacedWindows, Window, WindowList

DEFAULT_MASKING = Masking()
_PREDICTING_BASES = 'predict="bases", the default masking,'


def as_windows(items: Sequence[Any]) -> list[Window]:
    """An item that is no `Window` draws its index from PyTorch, and so gets new masks each time."""
    check_batch(items)
    if not items:
        raise InputError("the batch is empty")
    return [
        item if isinstance(item, Window) else Window(item, int(torch.randint(1 << 62, ())), 0)
        for item in items
    ]


class Collator:
    """Tokenizes, pads and masks.

    The tensors lie on the host, unless the tokenizer's device is "cuda" or "cuda:N", or a `Loader` with a
    GPU is calling. On a GPU they are PyTorch's own, and are written in the order of its current stream.

    It takes the items of this package's datasets, sequences, and mappings with a `sequence`, or
    with `input_ids` and an `offset_mapping`. A store's items need no tokenizer, and refuse any but
    the store's own. With `masking=None` the labels are the items' own `labels`, if they have any.
    With `spans=True` the batch also has each token's span. The other options are those of
    `Tokenizer.encode_padded`. The default masking, `details` and `repeat_weight` need the items' bases,
    which a corpus keeps and other stores do not.

    With masking, `repeat_weight` is the chance that a token in lower case keeps its label, so that a
    model's own loss is weighted. The labels that are kept have a `loss_weight` of 1.
    """

    def __init__(
        self,
        tokenizer: Tokenizer | None = None,
        masking: Masking | None = DEFAULT_MASKING,
        *,
        max_length: int | None = None,
        truncation: bool = False,
        pad_to_max_length: bool = False,
        pad_to_multiple_of: int | None = None,
        special_tokens: bool = True,
        spans: bool = False,
        details: bool = False,
        repeat_weight: float | None = None,
    ) -> None:
        # Trainer would take an attribute named `tokenizer` for one of its own, and try to save it.
        self._given = tokenizer
        self._request = _Request(
            max_length,
            truncation,
            pad_to_max_length,
            special_tokens,
            masking,
            0,
            [],
            pad_to_multiple_of=pad_to_multiple_of,
            details=details,
            repeat_weight=repeat_weight,
            drops_labels=True,
            spans=spans,
        )
        _check(self._request)

    def __call__(self, items: Sequence[Any]) -> dict[str, torch.Tensor]:
        if isinstance(items, WindowList) and items.placed is not None and len(items) > 0:
            return pinnable(self._collate_placed(items.placed))
        return pinnable(self._collate_windows(as_windows(items)))

    def _collate_placed(self, windows: PlacedWindows) -> dict[str, torch.Tensor]:
        request = self._request._replace(epoch=windows.epoch, indices=windows.indices)
        letters = windows.letters(with_case=request.repeat_weight is not None)
        return self._tensors(self._tokenizer()._padded(letters, request, for_torch=True))

    def _collate_windows(self, windows: list[Window]) -> dict[str, torch.Tensor]:
        request = self._request._replace(
            epoch=windows[0].epoch, indices=[int(window.index) for window in windows]
        )
        items = [window.data for window in windows]
        stored: list[Any] = [item for item in items if isinstance(item, StoredTokens | StoredBases)]
        self._check_one_tokenizer(stored)
        data = [self._content(self._data(window)) for window in windows]
        if any(isinstance(content, StoredTokens) for content in data):
            if option := self._option_that_needs_bases():
                raise self._no_bases(option)
            tokenized = list(map(self._tokenized, data))
            rows = [tokens.rows for tokens in tokenized]
            batch = _native.pad(rows, tokenized[0].vocabulary_size, request)
        else:
            # Any stored items here are a corpus's, which holds its tokenizer.
            tokenizer = (
                stored[0].tokenizer() if stored and self._given is None else self._tokenizer()
            )
            batch = tokenizer._padded(as_batch(data), request, for_torch=True)
        tensors = self._tensors(batch)
        if request.masking is None:
            tensors |= given_labels(items, tensors["attention_mask"], request.special_tokens)
        return tensors

    def _tensors(self, batch: dict[str, Any]) -> dict[str, torch.Tensor]:
        return {
            name: torch.from_numpy(values) if isinstance(values, np.ndarray) else values
            for name, values in batch.items()
            if name != "spans" or self._request.spans
        }

    def _option_that_needs_bases(self) -> str | None:
        request = self._request
        if request.masking is not None and request.masking.predict == "bases":
            return _PREDICTING_BASES
        if request.repeat_weight is not None:
            return "repeat_weight="
        return "details=True" if request.details else None

    @staticmethod
    def _no_bases(option: str) -> SettingError:
        choices = "use a new corpus, a GenomeDataset, or items with a `sequence`"
        if option == _PREDICTING_BASES:
            choices += '; or mask the tokens as the paper does, with Masking(predict="tokens")'
        return SettingError(
            f"{option} needs each item's bases, and these are only tokens: {choices}"
        )

    def _tokenized(self, content: Any) -> StoredTokens:
        if isinstance(content, StoredTokens):
            return content
        tokenizer = self._tokenizer()
        tokens = tokenizer.encode(content)
        rows = np.stack([tokens.ids, tokens.starts, tokens.ends], axis=1).astype(np.uint32)
        return StoredTokens(rows, len(tokenizer.vocabulary))

    def _check_one_tokenizer(self, stored: list[StoredTokens | StoredBases]) -> None:
        hashes = {item.tokenizer_hash for item in stored}
        if len(hashes) > 1:
            raise InputError("the batch mixes stores that different tokenizers made")
        if self._given is not None and hashes - {self._given.hash}:
            raise SettingError(
                f"the store was made by another tokenizer ({hashes.pop()}) than the collator's "
                f"({self._given.hash}), so its ids mean other tokens"
            )

    def _tokenizer(self) -> Tokenizer:
        if self._given is None:
            raise SettingError("these items need a collator with a tokenizer")
        return self._given

    def _data(self, window: Window) -> Any:
        if self._request.repeat_weight is None or window._restore_case is None:
            return window.data
        return window._restore_case(window.data)

    def _content(self, data: Any) -> Any:
        """An item's sequence, or its `StoredTokens` if it is tokenized already."""
        if isinstance(data, StoredBases):
            return data.letters if self._option_that_needs_bases() else data.tokens()
        if not isinstance(data, Mapping):
            return data
        if "sequence" in data and self._option_that_needs_bases():
            return data["sequence"]
        needs_spans = self._request.masking is not None or self._request.spans
        has_only_ids = "input_ids" in data and "sequence" not in data
        if "offset_mapping" in data or (has_only_ids and not needs_spans):
            ids = np.asarray(data["input_ids"])
            spans = np.reshape(data.get("offset_mapping", np.zeros((len(ids), 2))), (-1, 2))
            rows = np.column_stack([ids, spans]).astype(np.uint32)
            return StoredTokens(rows[is_content(ids)], len(self._tokenizer().vocabulary))
        if "sequence" not in data:
            raise InputError(
                "the collator needs each item's `sequence` or `offset_mapping`; Trainer drops them "
                "unless remove_unused_columns=False"
            )
        return data["sequence"]

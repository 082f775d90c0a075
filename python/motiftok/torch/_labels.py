"""The labels that items bring with them, for a batch that is not masked."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._errors import InputError
from .._tokenizer import CLS, IGNORED, PAD, SEP


def is_content(ids: Any) -> NDArray[np.bool_]:
    """Which of an item's ids a collator keeps. It adds the special tokens and the padding anew."""
    return ~np.isin(ids, [PAD, CLS, SEP])


def _is_numeric(array: NDArray[Any]) -> bool:
    """Whether it holds booleans, integers or floats."""
    return array.dtype.kind in "biuf"


def _labels(item: Any) -> NDArray[Any] | None:
    if not isinstance(item, Mapping):
        return None
    if "labels" in item:
        return np.asarray(item["labels"])
    # Hugging Face's collators take this name too. But a table may use it for a text, such as a name.
    label = np.asarray(item.get("label"))
    return label if _is_numeric(label) else None


def _by_token(item: Any, labels: NDArray[Any], count: int, specials: int) -> NDArray[Any] | None:
    """The labels of a row's `count` tokens, with no special ones, if the item has a label for each."""
    if labels.ndim != 1 or labels.dtype.kind not in "iu":
        return None
    if "input_ids" in item:
        ids = item["input_ids"]
        return labels[is_content(ids)][:count] if len(labels) == len(ids) else None
    if len(labels) == count + 2 * specials:
        return labels[specials : specials + count]
    return labels if len(labels) == count else None


def given_labels(
    items: Sequence[Any], attention_mask: torch.Tensor, special_tokens: bool
) -> dict[str, torch.Tensor]:
    """The batch's `labels`, if the items have any. Those of single tokens are padded with -100."""
    labels = [found for item in items if (found := _labels(item)) is not None]
    if not labels:
        return {}
    if len(labels) < len(items) or not all(map(_is_numeric, labels)):
        raise InputError("every item of a batch needs `labels`, as numbers, if any has them")
    stacked = _padded_by_token(items, labels, attention_mask, int(special_tokens))
    if stacked is None:
        if len({found.shape for found in labels}) > 1:
            raise InputError("`labels` must have one shape in all items, or be one for each token")
        stacked = np.stack(labels)
    dtype = torch.float32 if stacked.dtype.kind == "f" else torch.int64
    return {"labels": torch.tensor(stacked, dtype=dtype, device=attention_mask.device)}


def _padded_by_token(
    items: Sequence[Any], labels: list[NDArray[Any]], attention_mask: torch.Tensor, specials: int
) -> NDArray[np.int64] | None:
    """The labels in the shape of the batch, or None unless every item has one for each token."""
    # Counting the tokens waits for the GPU, so a single label for each sequence is ruled out first.
    if labels[0].ndim != 1:
        return None
    counts = (attention_mask.sum(1) - 2 * specials).tolist()
    padded = np.full(attention_mask.shape, IGNORED, np.int64)
    for row, item, found, count in zip(padded, items, labels, counts, strict=True):
        by_token = _by_token(item, found, count, specials)
        if by_token is None:
            return None
        row[specials : specials + count] = by_token
    return padded

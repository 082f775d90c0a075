"""`char_to_token` and `token_to_chars`, which transformers gives only to its own fast tokenizers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from transformers import BatchEncoding
from transformers.tokenization_utils_base import CharSpan


class BatchWithOffsets(BatchEncoding):
    """A batch that knows its tokens' places in the texts."""

    # For each row and token: a start, an end, and 1 in the second text of a pair. Libraries that
    # rebuild a batch from its items lose these, and the base class then says that it cannot answer.
    offsets: list[NDArray[np.int64]] | None = None

    def token_to_chars(
        self, batch_or_token_index: int, token_index: int | None = None
    ) -> CharSpan | None:
        """None for the special tokens around a text, and for padding."""
        if self.offsets is None:
            return super().token_to_chars(batch_or_token_index, token_index)
        row, token = _row_and_index(batch_or_token_index, token_index)
        start, end, _ = self.offsets[row][token].tolist()
        return CharSpan(start, end) if end > start else None

    def char_to_token(
        self, batch_or_char_index: int, char_index: int | None = None, sequence_index: int = 0
    ) -> Any:
        """The last token over a character, or None. In overlap mode that is the one that starts there."""
        if self.offsets is None:
            return super().char_to_token(batch_or_char_index, char_index, sequence_index)
        row, char = _row_and_index(batch_or_char_index, char_index)
        starts, ends, sides = self.offsets[row].T
        over = np.flatnonzero((starts <= char) & (char < ends) & (sides == sequence_index))
        return int(over[-1]) if len(over) else None

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "offsets": self.offsets}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.offsets = state["offsets"]


def _row_and_index(first: int, second: int | None) -> tuple[int, int]:
    """With one argument, transformers means the first row."""
    return (0, first) if second is None else (first, second)

"""Windows of a token store."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._calls import Path
from .._errors import SettingError
from .._stores import Location, Store
from .._tokenizer import SAVED_FILE, Tokenizer
from ._datasets import Windows
from ._windows import Window


@dataclass(frozen=True)
class StoredTokens:
    """Tokens that were made earlier, as rows of an id, a start and an end."""

    rows: NDArray[np.uint32]
    vocabulary_size: int
    tokenizer_hash: str | None = None


@dataclass(frozen=True)
class StoredBases:
    """A window of a corpus. Most maskings need only its `letters`, so its tokens are read on request."""

    letters: bytes
    tokenizer_hash: str
    corpus: str
    _tokens: StoredTokens | Callable[[], StoredTokens]

    def tokens(self) -> StoredTokens:
        return self._tokens() if callable(self._tokens) else self._tokens

    def tokenizer(self) -> Tokenizer:
        """The one that the corpus holds."""
        return _load_tokenizer(os.path.join(self.corpus, "tokenizer"), self.tokenizer_hash)

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker must not leave the reading to the process that it sends the window to.
        return StoredBases, (self.letters, self.tokenizer_hash, self.corpus, self.tokens())


@lru_cache(maxsize=4)
def _load_tokenizer(folder: str, expected_hash: str) -> Tokenizer:
    if os.path.exists(os.path.join(folder, SAVED_FILE)):
        # The collator may run in a forked worker, which cannot use CUDA.
        tokenizer = Tokenizer.load(folder, device="cpu")
        if tokenizer.hash == expected_hash:
            return tokenizer
    raise SettingError(f"the store's tokenizer is not in {folder}, so give it to the collator")


class StoreDataset(Windows):
    """A store's sequences or, with `window`, the tokens that start in each so many bases.

    Windows start every `stride` bases, by default side by side. Those of a corpus have their bases too.
    """

    def __init__(self, path: Path, window: int | None = None, *, stride: int | None = None) -> None:
        self.store = Store(path)
        self._corpus = os.path.dirname(os.path.realpath(self.store._path))
        lengths = self.store._native.lengths()
        zeros = np.zeros_like(lengths)
        # Each sequence is one span, from its start to its end, on the plus strand.
        spans = np.stack([np.arange(len(lengths)), zeros, lengths, zeros], axis=1)
        super().__init__(spans, window, stride)

    def item(self, index: int, epoch: int) -> Window:
        sequence, start, end, _ = self._spans[index].tolist()
        whole = self.store.location(sequence)
        if whole.strand == "+":
            at = whole._replace(start=whole.start + start, end=whole.start + end)
        else:
            at = whole._replace(start=whole.end - end, end=whole.end - start)
        tokens = partial(self._read_tokens, sequence, start, end, at)
        if not self.store._native.has_letters():
            return Window(tokens(), index, epoch, at)
        letters = self.store._native.letters(sequence, start, end)
        stored = StoredBases(letters, self.store.tokenizer_hash, self._corpus, tokens)
        return Window(stored, index, epoch, at)

    def _read_tokens(self, sequence: int, start: int, end: int, at: Location) -> StoredTokens:
        tokens = self.store.window(sequence, start, end)
        # The store gives spans on the genome. An item's count from the first base that is read.
        if at.strand == "+":
            spans = tokens.starts - at.start, tokens.ends - at.start
        else:
            spans = at.end - tokens.ends, at.end - tokens.starts
        rows = np.stack([tokens.ids, *spans], axis=1).astype(np.uint32)
        return StoredTokens(rows, len(self.store.vocabulary), self.store.tokenizer_hash)

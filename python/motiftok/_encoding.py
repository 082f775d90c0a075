"""The tokens of one sequence."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._table import Column, Labels, Table, columns_of, data_frame

if TYPE_CHECKING:
    import pandas

_ARRAYS = ("ids", "starts", "ends", "strands", "scores", "p_values")
_LISTS = ("tokens", "accessions")
# For each token, an array has a number of up to 8 bytes, and a list has a string object.
_ARRAY_BYTES = 8
_LIST_BYTES = 96


class Encoding:
    """The tokens of one sequence, with no special tokens around them.

    A column is made when it is first read, and is then the caller's: every read gives that same array
    or list. Changing it does not change the tokens that tables, comparisons and pickles go by.
    """

    __module__ = "motiftok"

    def __init__(self, source: _native.Encoding | None) -> None:
        # One that comes from a pickle has no source, and keeps every column.
        self._source = source
        self._kept: dict[str, Any] = {}

    @cached_property
    def ids(self) -> NDArray[np.int64]:
        return np.asarray(self._copy("ids"))

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return np.asarray(self._copy("starts"))

    @cached_property
    def ends(self) -> NDArray[np.int64]:
        return np.asarray(self._copy("ends"))

    @cached_property
    def strands(self) -> NDArray[np.int8]:
        """1 or -1 for a motif token, and 0 for the others."""
        return np.asarray(self._copy("strands"))

    @cached_property
    def scores(self) -> NDArray[np.float64]:
        """In bits, and NaN for a token that is no motif's."""
        return np.asarray(self._copy("scores"))

    @cached_property
    def p_values(self) -> NDArray[np.float64]:
        """NaN for a token that is no motif's."""
        return np.asarray(self._copy("p_values"))

    @cached_property
    def tokens(self) -> list[str]:
        tokens: list[str] = self._copy("tokens")
        return tokens

    @cached_property
    def accessions(self) -> list[str | None]:
        """None for a token that is no motif's."""
        accessions: list[str | None] = self._copy("accessions")
        return accessions

    def to_pandas(self) -> "pandas.DataFrame":
        """The token table, less its first column. polars and pyarrow take the encoding itself."""
        # A source makes new columns each time, but those from a pickle are kept here.
        return data_frame(self._columns(), copy=self._source is None)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        if self._source is not None:
            return _native.arrow_stream_of(self._source)
        return Table(self._columns()).__arrow_c_stream__(requested_schema)

    def _columns(self) -> dict[str, Column]:
        if self._source is not None:
            return columns_of(_native.table_of([self._source], [""])[0][1:])
        kept = self._kept
        signs = [{1: "+", -1: "-"}.get(strand) for strand in kept["strands"].tolist()]
        return {
            "start": kept["starts"],
            "end": kept["ends"],
            "id": kept["ids"],
            "token": Labels.of(kept["tokens"]),
            "strand": Labels.of(signs),
            "accession": Labels.of(kept["accessions"]),
            "score": kept["scores"],
            "p_value": kept["p_values"],
        }

    def _copy(self, name: str) -> Any:
        if self._source is None:
            return self._kept[name].copy()
        _native.check_room(len(self) * (_LIST_BYTES if name in _LISTS else _ARRAY_BYTES))
        return getattr(self._source, name)

    def __len__(self) -> int:
        return len(self._kept["ids"] if self._source is None else self._source)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Encoding):
            return NotImplemented
        if self._source is not None and other._source is not None:
            return self._source == other._source
        return all(
            np.array_equal(self._copy(name), other._copy(name), equal_nan=True) for name in _ARRAYS
        ) and all(self._copy(name) == other._copy(name) for name in _LISTS)

    def __repr__(self) -> str:
        shown = 8
        source = self._source
        first = self._kept["tokens"][:shown] if source is None else source.first_tokens(shown)
        more = " ..." if len(self) > shown else ""
        return f"<Encoding of {len(self)} tokens: {' '.join(first)}{more}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoding, (None,), {name: self._copy(name) for name in _ARRAYS + _LISTS}

    def __setstate__(self, columns: dict[str, Any]) -> None:
        self._kept = columns

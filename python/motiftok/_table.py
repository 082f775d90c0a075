"""Results by columns."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from . import _native

if TYPE_CHECKING:
    import pandas

# A name, an array, for a column of text the texts that the array's codes stand for, and whether a row
# may have no value.
NativeColumn = tuple[str, NDArray[Any], list[str] | None, bool]


class Labels(NamedTuple):
    """A column of text. Each row has the place of its text, or -1 for none."""

    codes: NDArray[np.int32]
    texts: list[str]

    @classmethod
    def of(cls, rows: list[Any]) -> "Labels":
        texts = sorted({row for row in rows if row is not None})
        code_of = {text: code for code, text in enumerate(texts)}
        return cls(np.array([code_of.get(row, -1) for row in rows], np.int32), texts)


class OptionalIntegers(NamedTuple):
    """A column of whole numbers, in which one stands for no value."""

    values: NDArray[np.int64]
    missing: int = -1


Column = NDArray[Any] | Labels | OptionalIntegers


def columns_of(native: Iterable[NativeColumn]) -> dict[str, Column]:
    def convert(array: NDArray[Any], texts: list[str] | None, optional: bool) -> Column:
        if texts is not None:
            return Labels(array, texts)
        return OptionalIntegers(array) if optional and array.dtype == np.int64 else array

    return {column[0]: convert(*column[1:]) for column in native}


def data_frame(columns: Mapping[str, Column], *, copy: bool) -> "pandas.DataFrame":
    """Without `copy`, the frame takes over the arrays, which nothing else may hold."""
    import pandas

    def convert(column: Column) -> Any:
        if isinstance(column, OptionalIntegers):
            is_missing = column.values == column.missing
            return pandas.arrays.IntegerArray(column.values, is_missing, copy=copy)
        values = pandas.Categorical.from_codes(*column) if isinstance(column, Labels) else column
        return values.copy() if copy else values

    return pandas.DataFrame({name: convert(column) for name, column in columns.items()}, copy=False)


class Table:
    """Rows of results, held as columns that have the names of the command's.

    `table.to_pandas()`, `polars.DataFrame(table)` and `pyarrow.table(table)` make no object for each
    row: text becomes categories. `table["start"]` is a NumPy array. As with a pandas frame, `in` and
    iteration go by the names of the columns, and `len` counts the rows.
    """

    __module__ = "motiftok"

    def __init__(self, columns: Mapping[str, Column]) -> None:
        self._columns = dict(columns)

    @property
    def columns(self) -> list[str]:
        """The names of the columns, in order."""
        return list(self._columns)

    def __len__(self) -> int:
        first = next(iter(self._columns.values()))
        return len(first[0] if isinstance(first, tuple) else first)

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __array__(self, *arguments: object, **keywords: object) -> NoReturn:
        # Without this, `pandas.DataFrame(table)` would be a frame of the columns' names.
        raise TypeError("a Table is not one array; use table.to_pandas(), or table[name]")

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A copy of a column.

        A row with no value has NaN, or None in a column of text. Whole numbers that may be missing
        come as a masked array.
        """
        if name not in self._columns:
            raise KeyError(f"there is no column {name!r}; the columns are {self.columns}")
        column = self._columns[name]
        if isinstance(column, Labels):
            # The code -1 takes the last item.
            return np.array([*column.texts, None], dtype=object)[column.codes]
        if isinstance(column, OptionalIntegers):
            return np.ma.array(column.values, mask=column.values == column.missing, copy=True)
        return column.copy()

    def __repr__(self) -> str:
        return f"<motiftok.Table of {len(self)} rows: {' '.join(self._columns)}>"

    def to_pandas(self) -> "pandas.DataFrame":
        """The table as a new data frame."""
        return data_frame(self._columns, copy=True)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return _native.arrow_stream(list(self._columns.items()))

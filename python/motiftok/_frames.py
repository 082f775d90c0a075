"""Data frames as input. The library gets one as a file, so that it has a file's conventions."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import numpy as np

# What pandas, polars and pyarrow call a column of a file that has no header.
_UNNAMED = re.compile(r"(column_|f)?\d+")
# In a file, a line that begins so is no row.
_NO_ROW = re.compile(r'"*#|(track|browser)\b')
_BREAKS = re.compile(r"[\t\r\n]")


class Frame(Protocol):
    """A data frame of pandas or polars, a table of pyarrow, or a `Table`."""

    @property
    def columns(self) -> Any: ...


def is_frame(value: object) -> bool:
    return hasattr(value, "columns")


class _TemporaryPath(str):
    """Its folder is removed when the last reference to it goes."""

    folder: tempfile.TemporaryDirectory[str]

    def __del__(self) -> None:
        self.folder.cleanup()


def as_file(keyword: str, frame: Any) -> str:
    """The path of a table of text with the frame's columns. Messages show it, so it names the keyword."""
    if hasattr(frame, "column_names"):
        names = frame.column_names
        columns = [column.to_pylist() for column in frame.columns]
    else:
        names = list(frame.columns)
        # In pandas, several columns may have one name.
        is_pandas = hasattr(frame, "iloc")
        columns = [frame.iloc[:, at] if is_pandas else frame[name] for at, name in enumerate(names)]
    header = list(map(_cell, names))
    if header[8:9] == ["FORMAT"]:
        # These are a VCF's columns, and only a VCF has genotypes.
        header[0] = "#CHROM"
    elif header:
        header[0] = header[0].lstrip("#")
    # A frame that was read with no header may have been given a named column since.
    if all(map(_UNNAMED.fullmatch, header[:2])):
        cells: list[Iterable[str]] = [map(_cell, column) for column in columns]
    else:
        cells = [_with_name(name, column) for name, column in zip(header, columns, strict=True)]
        first = _first_column(header, columns)
        cells = cells[first:] + cells[:first]

    folder = tempfile.TemporaryDirectory(prefix="motiftok-")
    path = _TemporaryPath(os.path.join(folder.name, f"the data frame of {keyword}="))
    path.folder = folder
    with open(path, "w", encoding="utf-8") as file:
        file.writelines("\t".join(row) + "\n" for row in zip(*cells, strict=True))
    return path


def _with_name(name: str, column: Iterable[Any]) -> Iterator[str]:
    yield name
    yield from map(_cell, column)


def _first_column(header: list[str], columns: list[Any]) -> int:
    """Named columns may stand in any order, so one whose text could hide a row does not come first."""
    if header[0] == "#CHROM":
        return 0
    for place, (name, column) in enumerate(zip(header, columns, strict=True)):
        if not any(map(_NO_ROW.match, _with_name(name, column))):
            return place
    return 0


def _cell(value: Any) -> str:
    """No value becomes a dot, and a list, as of ALTs, has commas between its items."""
    if isinstance(value, str):
        return _BREAKS.sub(" ", value) or "."
    if isinstance(value, int | np.integer):
        return str(value)
    if isinstance(value, float | np.floating):
        # One missing value makes pandas hold a column of whole numbers as floats.
        return "." if np.isnan(value) else str(value).removesuffix(".0")
    if value is None or value is np.ma.masked or repr(value) == "<NA>":
        return "."
    if isinstance(value, bytes):
        return _cell(value.decode())
    if isinstance(value, Iterable):
        return ",".join(map(_cell, value)) or "."
    return _cell(str(value))

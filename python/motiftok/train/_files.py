"""The files that training writes. Each gets its name only when it is whole."""

import csv
import hashlib
import io
import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from .. import _calls
from .._errors import DamagedError, SettingError
from .._table import Labels, Table

PARTIAL = ".motiftok-*.partial"
TABLE_SUFFIXES = [".tsv", ".txt", ""]
_VERSION = 1


def digest(path: _calls.Path) -> str:
    """A hash of the content of a file, or of all the files in a folder, wherever they lie."""
    path = Path(path)
    found = hashlib.sha256()
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb") as opened:
                while block := opened.read(1 << 20):
                    found.update(block)
    return found.hexdigest()[:32]


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Gives a new name beside `path` for a file or a folder, which is renamed if all goes well."""
    partial = path.with_name(PARTIAL.replace("*", uuid4().hex))
    try:
        yield partial
        partial.replace(path)
    finally:
        if partial.is_dir():
            shutil.rmtree(partial)
        else:
            partial.unlink(missing_ok=True)


def write_file(path: _calls.Path, content: bytes) -> None:
    """A pipe or a device is written through, and a file that is replaced keeps its mode."""
    path = Path(path)
    if path.exists() and not path.is_file():
        path.write_bytes(content)
        return
    with staged(path.resolve()) as partial:
        partial.write_bytes(content)
        if path.exists():
            shutil.copymode(path, partial)


def check_output(
    path: _calls.Path, suffixes: Sequence[str], inputs: Iterable[_calls.Path], force: bool
) -> None:
    """Refuses a file's name before the work begins. No input is replaced, even with `force`."""
    path = Path(path)
    if path.suffix.lower() not in suffixes:
        raise SettingError(f"{path}: the name must end in {' or '.join(filter(None, suffixes))}")
    if path.is_dir() or not os.access(path if path.exists() else path.resolve().parent, os.W_OK):
        raise OSError(f"{path}: a file cannot be written there")
    if not path.is_file():
        return
    for given in filter(Path.exists, map(Path, inputs)):
        if any(place.samefile(given) for place in [path, *path.resolve().parents]):
            raise FileExistsError(f"{path} is an input or lies in one, and is never replaced")
    if not force:
        raise FileExistsError(f"{path} already exists; force=True replaces it")


def write_record(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    write_file(path, json.dumps({"format": kind, "version": _VERSION, **content}).encode() + b"\n")


def read_record(path: Path, kind: str, keys: Iterable[str]) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        if content["format"] == kind and content["version"] == _VERSION:
            return {key: content[key] for key in keys}
    except (ValueError, LookupError, TypeError):
        pass
    raise DamagedError(f"{path} is damaged, from a later release, or not motiftok's")


def check_settings(
    folder: _calls.Path, stored: Mapping[str, Any], wanted: Mapping[str, Any]
) -> None:
    """Refuses to take a run for one with other settings."""
    # As JSON, a tuple is a list and every key is text.
    wanted = json.loads(json.dumps(wanted))
    changes = [
        f"{name.replace('_', ' ')} was {stored.get(name)} and is now {value}"
        for name, value in wanted.items()
        if stored.get(name) != value
    ]
    if changes:
        raise SettingError(
            f"{folder} holds a run with other settings ({'; '.join(changes)}); "
            "give the same, or another output"
        )


def table_of(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> Table:
    by_column = zip(columns, map(list, zip(*rows, strict=True)), strict=True)
    return Table(
        {
            name: Labels.of(cells) if isinstance(cells[0], str) else np.array(cells)
            for name, cells in by_column
        }
    )


def write_table(table: Table, path: _calls.Path | None) -> None:
    """Writes tab-separated text, with `.` for no value, to a file or else to standard output."""

    def cell(value: Any) -> Any:
        if isinstance(value, float):
            return "." if np.isnan(value) else f"{value:.6g}"
        return "." if value is None else value

    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(table.columns)
    writer.writerows(zip(*(map(cell, table[name].tolist()) for name in table), strict=True))
    if path is None:
        sys.stdout.write(text.getvalue())
    else:
        write_file(path, text.getvalue().encode(errors="surrogateescape"))

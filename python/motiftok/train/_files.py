"""The files that training writes. Each gets its name only when it is whole."""

import csv
import hashlib
import io
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from .. import _calls, _native
from .._errors import DamagedError, SettingError
from .._table import Labels, Table

PARTIAL = ".motiftok-*.partial"
# The files that describe a corpus or an alignment store. They hold the checksums of all the others.
_DESCRIPTIONS = ["train/manifest.json", "validation/manifest.json", ".zattrs", "*/.zarray"]
_VERSION = 1


def digest(path: _calls.Path) -> str:
    """A hash of the content of a file, a corpus or an alignment store, wherever it lies."""
    path = Path(path)
    files = [file for pattern in _DESCRIPTIONS for file in sorted(path.glob(pattern))]
    found = hashlib.sha256()
    for file in files if path.is_dir() else [path]:
        with file.open("rb") as opened:
            while block := opened.read(1 << 20):
                found.update(block)
    return found.hexdigest()[:32]


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Gives a new name beside `path` for a folder, which is renamed if all goes well."""
    partial = path.with_name(PARTIAL.replace("*", uuid4().hex))
    try:
        yield partial
        partial.replace(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def write_record(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    text = json.dumps({"format": kind, "version": _VERSION, **content})
    _native.write_output(path, f"{text}\n".encode(), True)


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


def write_table(table: Table, path: _calls.Path, *, force: bool) -> None:
    _native.write_output(path, as_tsv(table).encode(errors="surrogateescape"), force)


def as_tsv(table: Table) -> str:
    """Tab-separated text, with `.` for no value."""

    def cell(value: Any) -> Any:
        if isinstance(value, float):
            return "." if np.isnan(value) else f"{value:.6g}"
        return "." if value is None else value

    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(table.columns)
    writer.writerows(zip(*(map(cell, table[name].tolist()) for name in table), strict=True))
    return text.getvalue()

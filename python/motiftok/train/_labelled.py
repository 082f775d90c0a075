"""Files of labelled sequences."""

import csv
import io
from typing import NamedTuple

from .. import _native
from .._calls import Path
from .._errors import InputError

_MAX_LABEL = 9999
_WITHOUT_LETTERS = dict.fromkeys(b"ACGTUNRYSWKMBDHVX-")


class Labelled(NamedTuple):
    sequences: list[str]
    labels: list[int]


def add(data: Labelled, sequence: str, label: str, place: str) -> None:
    """Checks one example, and adds it. `place` is for the message."""
    # One missing value makes pandas write a column of whole numbers as floats.
    label = label.removesuffix(".0")
    # The length is checked first, because `int` raises an error on thousands of digits.
    is_label = label.isdecimal() and len(label) < 9 and int(label) <= _MAX_LABEL
    if not sequence or not is_label:
        raise InputError(
            f"{place}: expected a sequence, and a label from 0 to {_MAX_LABEL}, not {label[:20]!r}"
        )
    if odd := "".join(sequence.upper().translate(_WITHOUT_LETTERS).split()):
        raise InputError(f"{place}: {odd[0]!r} is not a DNA base or an IUPAC code")
    if len(sequence.split()) > 1:
        raise InputError(f"{place}: the sequence has spaces, as k-mers do; give the DNA itself")
    data.sequences.append(sequence)
    data.labels.append(int(label))


def not_empty(data: Labelled, path: Path) -> Labelled:
    if not data.labels:
        raise InputError(f"{path} holds no sequence")
    return data


def read_labelled(path: Path) -> Labelled:
    """Reads GUE's CSV, plain or compressed: a `sequence` column, and a `label` column of numbers from 0."""
    data = Labelled([], [])
    reader = csv.reader(io.StringIO(_native.read_text(path), newline=""), skipinitialspace=True)
    rows = ([cell.strip() for cell in row] for row in reader if "".join(row).strip())
    try:
        header = [name.lower() for name in next(rows, [])]
        if header.count("sequence") != 1 or header.count("label") != 1:
            raise InputError(
                f"{path}: the header must name one `sequence` and one `label`, with a comma between"
            )
        for row in rows:
            cells = dict(zip(header, row, strict=False))
            place = f"{path}, line {reader.line_num}"
            add(data, cells.get("sequence", ""), cells.get("label", ""), place)
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from None
    return not_empty(data, path)


def read_fasta(path: Path) -> Labelled:
    """Reads FASTA whose headers end in `|` and the label. Names may repeat."""
    data = Labelled([], [])
    before, *records = f"\n{_native.read_text(path)}".split("\n>")
    if before.strip():
        raise InputError(f"{path}: FASTA must begin with `>`")
    for number, record in enumerate(records, 1):
        header, _, lines = record.partition("\n")
        _, bar, label = header.rpartition("|")
        place = f"{path}, record {number}"
        if not bar:
            raise InputError(f"{place}: the header must end in `|` and the label")
        add(data, "".join(lines.split()), label.strip(), place)
    return not_empty(data, path)


def read_parquet(path: Path) -> Labelled:
    """Reads the columns `sequence` and `label`."""
    import pyarrow.parquet

    try:
        columns = pyarrow.parquet.read_table(path).select(["sequence", "label"]).to_pydict()
    except (pyarrow.ArrowException, KeyError) as error:
        raise InputError(f"{path}: expected Parquet with `sequence` and `label`: {error}") from None
    data = Labelled([], [])
    for number, (sequence, label) in enumerate(zip(*columns.values(), strict=True), 1):
        add(
            data, sequence if isinstance(sequence, str) else "", str(label), f"{path}, row {number}"
        )
    return not_empty(data, path)

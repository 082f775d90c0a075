"""Matrices, from files and from memory."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._calls import Call, Path
from ._errors import InputError, SettingError


class Matrix(NamedTuple):
    """A motif. `counts` has a row of A, C, G and T for each position."""

    accession: str
    name: str
    counts: NDArray[np.float64]


Motifs = Path | Matrix | Iterable[Path | Matrix] | Mapping[str, ArrayLike]
NativeMatrix = tuple[str | None, str, NDArray[np.float64]]


def read_motifs(path: Path | None = None, *, matrix_rows: str | None = None) -> list[Matrix]:
    """The matrices of a motif file, or without a path the built-in ones."""
    matrices = Call({"matrix_rows": matrix_rows}).run(_native.read_motifs, path)
    return [Matrix(*matrix) for matrix in matrices]


def _rows(name: str, values: Any) -> NDArray[np.float64]:
    if not isinstance(name, str):
        raise TypeError(f"a motif's name is a str, not {name!r}")
    if isinstance(values, str | os.PathLike):
        raise TypeError(f"motifs= has {values!r} for {name!r}, where an array of counts belongs")
    rows = np.asarray(values, dtype=np.float64)
    if rows.ndim != 2 or rows.shape[1] != 4:
        raise InputError(
            f"the matrix {name!r} has the shape {rows.shape}, but needs a row of A, C, G and T for "
            "each position; a matrix with a row for each base needs transposing"
        )
    return rows


def split_motifs(motifs: Motifs | None) -> tuple[list[str], list[NativeMatrix]]:
    """The files, and the matrices from memory. With neither, the library takes its built-in ones."""
    if motifs is None:
        return [], []
    files: list[str] = []
    matrices: list[NativeMatrix] = []
    if isinstance(motifs, Mapping):
        for name, values in motifs.items():
            counts = values.counts if isinstance(values, Matrix) else values
            matrices.append((None, name, _rows(name, counts)))
    else:
        for item in [motifs] if isinstance(motifs, str | os.PathLike | Matrix) else motifs:
            if isinstance(item, Matrix):
                matrices.append((item.accession, item.name, _rows(item.name, item.counts)))
            elif isinstance(item, str | os.PathLike):
                files.append(os.fspath(item))
            else:
                raise TypeError(
                    "motifs= takes paths, Matrix objects, or a dict of names and arrays"
                )
    if not any(files) and not matrices:
        raise empty_list("motifs")
    return files, matrices


def empty_list(keyword: str) -> SettingError:
    """The library takes an empty list for the default, so a caller's empty list must stop before it."""
    return SettingError(
        f'{keyword}= is empty; leave it out for the default, or give motif_layer="none" for no motifs'
    )

"""Matrices, from files and from memory."""

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._calls import Path, as_path, is_path, listed, native_keywords
from ._errors import InputError, SettingError
from ._letters import base_labels, by_base


class Matrix(NamedTuple):
    """A motif. `counts` has a row of A, C, G and T for each position, and is never scaled."""

    accession: str
    name: str
    counts: NDArray[np.float64]


class OneStrandMatrix(Matrix):
    """One whose file is of RNA, or says `strands: +`."""

    __slots__ = ()


Motifs = Path | Matrix | Iterable[Path | Matrix] | Mapping[str, ArrayLike]
# An accession, a name, the rows, and whether it is for one strand.
NativeMatrix = tuple[str | None, str, NDArray[np.float64], bool]


def read_motifs(path: Path | None = None, *, matrix_rows: str | None = None) -> list[Matrix]:
    """The matrices of a motif file, of a collection such as "jaspar:plants", or else the default ones."""
    path = None if path is None else as_path("path", path)
    matrices = _native.read_motifs(path, native_keywords({"matrix_rows": matrix_rows}))
    return [
        (OneStrandMatrix if one_strand else Matrix)(accession, name, counts)
        for accession, name, counts, one_strand in matrices
    ]


def _native_matrix(
    accession: str | None, name: str, given: Any, matrix_rows: str | None
) -> NativeMatrix:
    values = given.counts if isinstance(given, Matrix) else given
    if not isinstance(name, str):
        raise TypeError(f"a motif's name is a str, not {name!r}")
    if isinstance(values, str | os.PathLike):
        raise TypeError(f"motifs= has {values!r} for {name!r}, where an array of counts belongs")
    rows = np.asarray(by_base(values), dtype=np.float64)
    labels = base_labels(values, "columns") or base_labels(values, "index")
    if not labels and not isinstance(given, Matrix):
        rows = _by_position(name, rows, matrix_rows)
    if rows.ndim != 2 or rows.shape[1] != 4:
        raise InputError(
            f"the matrix {name!r} has the shape {rows.shape}, but needs a row of A, C, G and T for "
            "each position; a matrix with a row for each base needs transposing"
        )
    return accession, name, rows, isinstance(given, OneStrandMatrix) or "U" in labels


def _by_position(name: str, array: NDArray[np.float64], rows: str | None) -> NDArray[np.float64]:
    """A bare array, with a row for each position. Each position has the same number of sites."""
    if rows is not None or array.shape != (4, 4):
        return array.T if rows == "bases" and array.shape[:1] == (4,) else array
    even_rows, even_columns = (
        np.allclose(sums, sums[0], rtol=0.025) for sums in (array.sum(axis=1), array.sum(axis=0))
    )
    if (even_rows and not even_columns) or np.array_equal(array, array.T, equal_nan=True):
        return array
    raise InputError(
        f"the matrix {name!r} is 4 by 4, and may be transposed; "
        'give matrix_rows="positions" or matrix_rows="bases"'
    )


def _resembles_probabilities(rows: NDArray[np.float64]) -> bool:
    has_fractions = (rows != np.round(rows)).any()
    return bool(has_fractions and np.allclose(rows.sum(axis=1), 1, atol=0.02))


def split_motifs(
    motifs: Motifs | None, matrix_rows: str | None
) -> tuple[list[str], list[NativeMatrix]]:
    """The files, and the matrices from memory. With neither, the library takes its built-in ones."""
    if motifs is None:
        return [], []
    files: list[str] = []
    matrices: list[NativeMatrix] = []
    if isinstance(motifs, Mapping):
        for name, values in motifs.items():
            accession = name if isinstance(values, Matrix) else None
            matrices.append(_native_matrix(accession, name, values, matrix_rows))
    else:
        for item in [motifs] if isinstance(motifs, Matrix) else listed(motifs):
            if isinstance(item, Matrix):
                matrices.append(_native_matrix(item.accession, item.name, item, matrix_rows))
            elif is_path(item):
                files.append(os.fsdecode(item))
            else:
                raise TypeError(
                    "motifs= takes paths, Matrix objects, or a dict of names and arrays"
                )
    if not any(files) and not matrices:
        raise empty_list("motifs")
    # Only a Matrix has an accession. The library scales a bare array of probabilities.
    unscaled = [
        name
        for accession, name, rows, _ in matrices
        if accession is not None and _resembles_probabilities(rows)
    ]
    if unscaled:
        warnings.warn(
            f"{len(unscaled)} Matrix objects, such as {unscaled[0]!r}, have rows that sum to one, and "
            "so count as a single site; multiply them by the number of sites, or give bare arrays "
            "in a dict, whose probabilities stand for 20 sites",
            stacklevel=4,
        )
    return files, matrices


def empty_list(keyword: str) -> SettingError:
    """The library takes an empty list for the default, so a caller's empty list must stop before it."""
    return SettingError(
        f'{keyword}= is empty; leave it out for the default, or give motif_layer="none" for no motifs'
    )

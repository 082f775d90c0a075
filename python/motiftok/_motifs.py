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
from ._letters import by_base


class Matrix(NamedTuple):
    """A motif. `counts` has a row of A, C, G and T for each position, and is never scaled."""

    accession: str
    name: str
    counts: NDArray[np.float64]


Motifs = Path | Matrix | Iterable[Path | Matrix] | Mapping[str, ArrayLike]
NativeMatrix = tuple[str | None, str, NDArray[np.float64]]


def read_motifs(path: Path | None = None, *, matrix_rows: str | None = None) -> list[Matrix]:
    """The matrices of a motif file, or without a path the built-in ones."""
    path = None if path is None else as_path("path", path)
    matrices = _native.read_motifs(path, native_keywords({"matrix_rows": matrix_rows}))
    return [Matrix(*matrix) for matrix in matrices]


def _rows(name: str, values: Any) -> NDArray[np.float64]:
    if not isinstance(name, str):
        raise TypeError(f"a motif's name is a str, not {name!r}")
    if isinstance(values, str | os.PathLike):
        raise TypeError(f"motifs= has {values!r} for {name!r}, where an array of counts belongs")
    rows = np.asarray(by_base(values), dtype=np.float64)
    if rows.ndim != 2 or rows.shape[1] != 4:
        raise InputError(
            f"the matrix {name!r} has the shape {rows.shape}, but needs a row of A, C, G and T for "
            "each position; a matrix with a row for each base needs transposing"
        )
    return rows


def _resembles_probabilities(rows: NDArray[np.float64]) -> bool:
    has_fractions = (rows != np.round(rows)).any()
    return bool(has_fractions and np.allclose(rows.sum(axis=1), 1, atol=0.02))


def split_motifs(motifs: Motifs | None) -> tuple[list[str], list[NativeMatrix]]:
    """The files, and the matrices from memory. With neither, the library takes its built-in ones."""
    if motifs is None:
        return [], []
    files: list[str] = []
    matrices: list[NativeMatrix] = []
    if isinstance(motifs, Mapping):
        for name, values in motifs.items():
            if isinstance(values, Matrix):
                matrices.append((name, name, _rows(name, values.counts)))
            else:
                matrices.append((None, name, _rows(name, values)))
    else:
        for item in [motifs] if isinstance(motifs, Matrix) else listed(motifs):
            if isinstance(item, Matrix):
                matrices.append((item.accession, item.name, _rows(item.name, item.counts)))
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
        for accession, name, rows in matrices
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

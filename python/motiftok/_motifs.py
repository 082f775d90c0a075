"""Motif files."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._tokenizer import Path


class Matrix(NamedTuple):
    accession: str
    name: str
    counts: NDArray[np.float64]


def read_motifs(path: Path) -> list[Matrix]:
    """A motif file's matrices, each with its `accession`, `name` and `counts`: a row of A, C, G, T a position."""
    return [
        Matrix(accession, name, np.array(counts))
        for accession, name, counts in _native.read_motifs(path)
    ]

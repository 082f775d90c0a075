"""The default library as motiftok calibrates it, and the subsets of it that the benchmarks scan."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from harness import ROOT
from numpy.typing import NDArray

LIBRARY = ROOT / "data/JASPAR2026_CORE_vertebrates.jaspar"
BACKGROUND = [0.295, 0.205, 0.205, 0.295]
ALPHA = 1e-4
CTCF = "MA0139.2"

# A row for each base.
Matrix = NDArray[np.float64]


@dataclass
class Motif:
    accession: str
    # Trimmed as motiftok trims them.
    probabilities: Matrix
    # motiftok's weights, in bits.
    weights: Matrix
    # Just below the lowest passing score. A motif that is too short to reach ALPHA has none.
    threshold: float | None


def calibrate(accession: str, counts: Matrix) -> Motif:
    matrix = (counts + 0.01) / (counts + 0.01).sum(axis=0)
    informative = np.flatnonzero(matrix.max(axis=0) >= 0.4)
    matrix = matrix[:, informative[0] : informative[-1] + 1]
    columns = np.rint(100 * np.log2(matrix.T / BACKGROUND))
    # The chance of each total deficit, for a random word of the background.
    chances = np.ones(1)
    for column in columns:
        deficits = (column.max() - column).astype(int)
        longer = np.zeros(len(chances) + deficits.max())
        for deficit, chance in zip(deficits, BACKGROUND, strict=True):
            longer[deficit : deficit + len(chances)] += chance * chances
        chances = longer
    passing = np.count_nonzero(chances.cumsum() <= ALPHA)
    threshold = (columns.max(axis=1).sum() - passing + 0.5) / 100 if passing else None
    return Motif(accession, matrix, columns.T / 100, threshold)


@cache
def all_motifs() -> list[Motif]:
    # In JASPAR's format, a matrix is a header and four rows.
    lines = LIBRARY.read_text().splitlines()
    motifs = []
    for first in range(0, len(lines), 5):
        header, *rows = lines[first : first + 5]
        counts = np.loadtxt([row.strip("ACGT []") for row in rows])
        motifs.append(calibrate(header[1:].split()[0], counts))
    return motifs


def subset(size: int) -> list[Motif]:
    """CTCF alone, or else the middle motif of each of `size` equal parts of those that can match."""
    if size == 1:
        return [motif for motif in all_motifs() if motif.accession == CTCF]
    usable = [motif for motif in all_motifs() if motif.threshold is not None]
    return [usable[(2 * part + 1) * len(usable) // (2 * size)] for part in range(size)]


def selection(motifs: list[Motif]) -> list[str]:
    """The flags with which motiftok scans these motifs."""
    if len(motifs) == len(all_motifs()):
        return []
    return ["--select", ",".join(motif.accession for motif in motifs)]

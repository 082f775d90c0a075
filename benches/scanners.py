"""Other scanners, set up for motiftok's default job: all of JASPAR, both strands, p <= 1e-4."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

LIBRARY = Path(__file__).resolve().parent.parent / "data/JASPAR2026_CORE_vertebrates.jaspar"
BACKGROUND = [0.295, 0.205, 0.205, 0.295]
ALPHA = 1e-4

Matrix = NDArray[np.float64]
CountHits = Callable[[str], int]


def probabilities() -> Iterator[Matrix]:
    """Each matrix as motiftok trims it, with a row for each base."""
    lines = LIBRARY.read_text().splitlines()
    for first in range(0, len(lines), 5):
        counts = np.loadtxt([row.strip("ACGT []") for row in lines[first + 1 : first + 5]]) + 0.01
        matrix = counts / counts.sum(axis=0)
        informative = np.flatnonzero(matrix.max(axis=0) >= 0.4)
        yield matrix[:, informative[0] : informative[-1] + 1]


def patterns() -> Iterator[tuple[Matrix, float]]:
    """motiftok's weights for each strand, with a threshold just below its lowest passing score."""
    for matrix in probabilities():
        weights = np.rint(100 * np.log2(matrix.T / BACKGROUND))
        # The chance of each total deficit, for a random word of the background.
        chances = np.ones(1)
        for column in weights:
            deficits = (column.max() - column).astype(int)
            chances = np.convolve(chances, np.bincount(deficits, BACKGROUND))
        if passing := np.count_nonzero(chances.cumsum() <= ALPHA):
            threshold = (weights.max(axis=1).sum() - passing + 0.5) / 100
            yield from ((strand.T / 100, threshold) for strand in (weights, np.flip(weights)))


def moods() -> CountHits:
    from MOODS.scan import Scanner

    scanner = Scanner(7)
    matrices, thresholds = zip(*patterns(), strict=True)
    scanner.set_motifs([matrix.tolist() for matrix in matrices], BACKGROUND, list(thresholds))
    return lambda bases: sum(len(hits) for hits in scanner.scan(bases))


def lightmotif() -> CountHits:
    from lightmotif import ScoringMatrix, scan, stripe

    both = [
        (ScoringMatrix({base: row.tolist() for base, row in zip("ACGT", m, strict=True)}), least)
        for m, least in patterns()
    ]

    def count(bases: str) -> int:
        striped = stripe(bases)
        return sum(1 for matrix, least in both for _ in scan(matrix, striped, threshold=least))

    return count


def memelite() -> CountHits:
    from memelite import fimo

    library = {str(i): np.ascontiguousarray(m) for i, m in enumerate(probabilities())}

    def count(bases: str) -> int:
        letters = np.frombuffer(bases.encode(), np.uint8)
        one_hot = np.array([[letters == base for base in b"ACGT"]], np.int8)
        return int(np.sum(fimo(library, one_hot, threshold=ALPHA, return_counts=True)))

    return count


def fimo() -> CountHits:
    import pymemesuite.common as meme
    from pymemesuite.fimo import FIMO

    alphabet = meme.Alphabet.dna()
    null = meme.Background(alphabet, meme.Array(BACKGROUND))
    library = [meme.Motif(alphabet, frequencies=meme.Matrix(m.T.tolist())) for m in probabilities()]

    def count(bases: str) -> int:
        search = FIMO(threshold=ALPHA)
        sequences = [meme.Sequence(bases, name=b"input")]
        found = (search.score_motif(motif, sequences, null) for motif in library)
        return sum(len(pattern.matched_elements) for pattern in found)

    return count


# Each scanner's set-up, and the number of bases that it gets through in a few seconds.
SCANNERS: dict[str, tuple[Callable[[], CountHits], int]] = {
    "FIMO": (fimo, 25_000),
    "MOODS": (moods, 1_000_000),
    "memelite": (memelite, 2_000_000),
    "lightmotif": (lightmotif, 2_000_000),
}

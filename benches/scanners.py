"""Other scanners, set up for motiftok's default job: both strands, and p <= 1e-4.

Each is set up in two steps that are not timed: for the motifs, and then for the bases. That leaves
a scan, which returns its number of hits.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from library import ALPHA, BACKGROUND, Matrix, Motif

Scan = Callable[[], int]
Scanner = Callable[[str], Scan]


def patterns(motifs: list[Motif]) -> Iterator[tuple[Matrix, float]]:
    """motiftok's weights and threshold, for each strand of each motif that can match."""
    for motif in motifs:
        if motif.threshold is not None:
            yield motif.weights, motif.threshold
            yield np.flip(motif.weights), motif.threshold


def moods(motifs: list[Motif]) -> Scanner:
    import MOODS.scan

    scanner = MOODS.scan.Scanner(7)
    matrices, thresholds = zip(*patterns(motifs), strict=True)
    scanner.set_motifs([matrix.tolist() for matrix in matrices], BACKGROUND, list(thresholds))
    return lambda bases: lambda: sum(len(hits) for hits in scanner.scan(bases))


def lightmotif(motifs: list[Motif], time_striping: bool) -> Scanner:
    """lightmotif first rearranges, or stripes, the bases. One striping serves all the motifs."""
    from lightmotif import ScoringMatrix, scan, stripe

    both = [
        (ScoringMatrix(dict(zip("ACGT", weights.tolist(), strict=True))), least)
        for weights, least in patterns(motifs)
    ]

    def count(striped: object) -> int:
        return sum(1 for matrix, least in both for _ in scan(matrix, striped, threshold=least))

    def prepare(bases: str) -> Scan:
        if time_striping:
            return lambda: count(stripe(bases))
        return partial(count, stripe(bases))

    return prepare


def memelite(motifs: list[Motif]) -> Scanner:
    from memelite import fimo

    library = {motif.accession: np.ascontiguousarray(motif.probabilities) for motif in motifs}

    def prepare(bases: str) -> Scan:
        letters = np.frombuffer(bases.encode(), np.uint8)
        one_hot = np.array([[letters == base for base in b"ACGT"]], np.int8)
        return lambda: int(np.sum(fimo(library, one_hot, threshold=ALPHA, return_counts=True)))

    # The first scan compiles memelite's code.
    prepare("ACGT" * 100)()
    return prepare


def fimo(motifs: list[Motif]) -> Scanner:
    import pymemesuite.common as meme
    from pymemesuite.fimo import FIMO

    alphabet = meme.Alphabet.dna()
    null = meme.Background(alphabet, meme.Array(BACKGROUND))
    library = [
        meme.Motif(alphabet, frequencies=meme.Matrix(motif.probabilities.T.tolist()))
        for motif in motifs
    ]

    def count(sequences: list[object]) -> int:
        search = FIMO(threshold=ALPHA)
        found = (search.score_motif(motif, sequences, null) for motif in library)
        return sum(len(pattern.matched_elements) for pattern in found)

    return lambda bases: partial(count, [meme.Sequence(bases, name=b"input")])


@dataclass
class Peer:
    name: str
    set_up: Callable[[list[Motif]], Scanner]
    # The bases that it gets through in a few seconds, with the whole library.
    bases: int
    # The share by which its number of hits may differ from motiftok's.
    tolerance: float = 0
    # The flags that give motiftok this peer's idea of a hit, for that comparison alone.
    flags: tuple[str, ...] = ()


PEERS = [
    # FIMO rounds its scores in its own way. Its scan cannot be timed without its calibration.
    Peer("FIMO", fimo, 15_000, tolerance=0.02),
    # memelite does too, and knows only the uniform background.
    Peer("memelite", memelite, 1_500_000, tolerance=0.1, flags=("--background", "uniform")),
    Peer("MOODS", moods, 750_000),
    Peer("lightmotif", partial(lightmotif, time_striping=True), 2_000_000),
    Peer("lightmotif, already striped", partial(lightmotif, time_striping=False), 2_000_000),
]

"""Compares motiftok's hits with FIMO's, on the same trimmed matrices and background."""

import argparse
import tempfile
from pathlib import Path

import pymemesuite.common as meme
from harness import known_bases, motiftok
from library import ALPHA, BACKGROUND, all_motifs
from pymemesuite.fimo import FIMO

Hits = dict[tuple[str, int, str], float]


def fimo_hits(bases: str) -> Hits:
    alphabet = meme.Alphabet.dna()
    sequences = [meme.Sequence(bases, name=b"input")]
    null = meme.Background(alphabet, meme.Array(BACKGROUND))
    hits = {}
    for ours in all_motifs():
        motif = meme.Motif(alphabet, frequencies=meme.Matrix(ours.probabilities.T.tolist()))
        scored = FIMO(threshold=1.5 * ALPHA).score_motif(motif, sequences, null)
        for found in scored.matched_elements:
            hits[ours.accession, min(found.start, found.stop), found.strand] = found.pvalue
    return hits


def our_hits(bases: str) -> Hits:
    with tempfile.NamedTemporaryFile("w") as fasta:
        print(">input", bases, sep="\n", file=fasta, flush=True)
        text = motiftok("scan", fasta.name, "--format", "fimo", "--alpha", str(1.5 * ALPHA))
    rows = (line.split("\t") for line in text.splitlines()[1:])
    return {(row[0], int(row[3]), row[5]): float(row[7]) for row in rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", type=Path, help="plain FASTA")
    parser.add_argument("--bases", type=int, default=100_000)
    arguments = parser.parse_args()
    bases = known_bases(arguments.fasta)[: arguments.bases]
    # Both scan a little past alpha, so that where only one has a hit, the other's p-value is known.
    both = our_hits(bases), fimo_hits(bases)
    ours, theirs = ({hit for hit, p in hits.items() if p <= ALPHA} for hits in both)
    print(f"motiftok {len(ours)}, FIMO {len(theirs)}, both {len(ours & theirs)}")
    print(f"Jaccard index {len(ours & theirs) / len(ours | theirs):.4f}")
    if p_values := [hits.get(hit, 1.0) for hit in ours ^ theirs for hits in both]:
        print(
            f"The other {len(ours ^ theirs)} have p from {min(p_values):.3g} to {max(p_values):.3g} in both"
        )


if __name__ == "__main__":
    main()

"""Compares the hits of `--preset fimo` with those of FIMO's defaults, through pymemesuite."""

import argparse
import gzip
import tempfile
from pathlib import Path
from typing import NamedTuple

import pymemesuite.common as meme
from harness import known_bases, motiftok, write_fasta
from library import ALPHA
from pymemesuite.fimo import FIMO


class Site(NamedTuple):
    """Its first and last base count from 1. Two sites are equal only if their spans are."""

    accession: str
    first: int
    last: int
    strand: str


PValues = dict[Site, float]


def fimo_hits(motifs: Path, bases: str, alpha: float, symmetrical: bool = True) -> PValues:
    """The `fimo` command makes its background symmetrical. pymemesuite does so only if it is asked."""
    sequences = [meme.Sequence(bases, name=b"input")]
    fimo = FIMO(threshold=alpha)
    hits = {}
    with meme.MotifFile(motifs, symmetrical=symmetrical) as file:
        for motif in file:
            for found in fimo.score_motif(motif, sequences, file.background).matched_elements:
                first, last = sorted([found.start, found.stop])
                hits[Site(motif.accession.decode(), first, last, found.strand)] = found.pvalue
    return hits


def our_hits(motifs: Path, fasta: Path, alpha: float) -> PValues:
    flags = ["--preset", "fimo", "--format", "fimo", "--thresh", str(alpha)]
    lines = motiftok("scan", fasta, "--motifs", motifs, *flags).splitlines()
    rows = (line.split("\t") for line in lines[1:])
    return {Site(row[0], int(row[3]), int(row[4]), row[5]): float(row[7]) for row in rows}


def compare(motifs: Path, fasta: Path, bases: str) -> list[str]:
    """The cells of a row."""
    ours = set(our_hits(motifs, fasta, ALPHA))
    theirs = set(fimo_hits(motifs, bases, ALPHA))
    # Both also scan past alpha, so that where only one has a hit, the other's p-value is known.
    wider = our_hits(motifs, fasta, 2 * ALPHA), fimo_hits(motifs, bases, 2 * ALPHA)
    p_values = [hits.get(site, 1.0) for site in ours ^ theirs for hits in wider]
    unsymmetrical = set(fimo_hits(motifs, bases, ALPHA, symmetrical=False))
    return [
        f"{len(ours & theirs):,}",
        f"{len(ours - theirs):,}",
        f"{len(theirs - ours):,}",
        f"{len(ours & theirs) / len(ours | theirs):.4f}",
        f"{min(p_values):.3g} to {max(p_values):.3g}" if p_values else "",
        f"{len(ours & unsymmetrical) / len(ours | unsymmetrical):.4f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", type=Path, help="plain FASTA")
    parser.add_argument("motifs", type=Path, nargs="+", help="gzipped MEME files")
    parser.add_argument("--bases", type=int, default=50_000)
    arguments = parser.parse_args()
    bases = known_bases(arguments.fasta)[: arguments.bases]
    print(
        "| Motifs | Both | Only motiftok | Only FIMO | Jaccard | Their p-values | Jaccard, unsymmetrical |"
    )
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        fasta = write_fasta(Path(folder, "bases.fa"), bases)
        plain = Path(folder, "motifs.meme")
        for motifs in arguments.motifs:
            plain.write_bytes(gzip.decompress(motifs.read_bytes()))
            print(f"| {motifs.name} | {' | '.join(compare(plain, fasta, bases))} |", flush=True)


if __name__ == "__main__":
    main()

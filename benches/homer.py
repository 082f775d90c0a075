"""Compares the hits of `--preset homer` with HOMER's rule, worked out here in floating point."""

import argparse
import gzip
import tempfile
from pathlib import Path

import numpy as np
from harness import known_bases, motiftok, write_fasta


def hits_by_rule(motifs: Path, bases: str) -> set[tuple[str, int, str]]:
    """The name, start and strand of each word whose log-odds reach its matrix's threshold."""
    codes = np.array(["ACGT".index(base) for base in bases])
    hits = set()
    for motif in ("\n" + gzip.decompress(motifs.read_bytes()).decode()).split("\n>")[1:]:
        header, *rows = motif.strip().splitlines()
        _, name, threshold, *_ = header.split("\t")
        forward = np.log(np.maximum(np.loadtxt(rows), 0.001) / 0.25)
        count = len(codes) - len(forward) + 1
        for strand, weights in [("+", forward), ("-", forward[::-1, ::-1])]:
            scores = np.sum([row[codes[at : at + count]] for at, row in enumerate(weights)], axis=0)
            starts = np.flatnonzero(scores >= float(threshold))
            hits |= {(name.strip(), int(start), strand) for start in starts}
    return hits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", type=Path, help="plain FASTA")
    parser.add_argument("motifs", type=Path, help="a gzipped HOMER file")
    parser.add_argument("--bases", type=int, default=200_000)
    arguments = parser.parse_args()
    bases = known_bases(arguments.fasta)[: arguments.bases]
    with tempfile.TemporaryDirectory() as folder:
        fasta = write_fasta(Path(folder, "bases.fa"), bases)
        lines = motiftok("scan", fasta, "--motifs", arguments.motifs, "--preset", "homer")
    rows = (line.split("\t") for line in lines.splitlines()[1:])
    # Of two matrices with one name, the second gets a suffix.
    ours = {(row[6].removesuffix("_2"), int(row[1]), row[5]) for row in rows}
    theirs = hits_by_rule(arguments.motifs, bases)
    print(f"Both: {len(ours & theirs):,}; only motiftok: {len(ours - theirs):,}")
    print(f"Only the rule: {len(theirs - ours):,}")
    print(f"Jaccard index: {len(ours & theirs) / len(ours | theirs):.4f}")


if __name__ == "__main__":
    main()

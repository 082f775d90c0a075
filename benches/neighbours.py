"""Counts the gains that `effects` gives for alleles alone, but that their carrier's haplotypes lack."""

import argparse
from pathlib import Path

from harness import motiftok


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("genome", type=Path)
    parser.add_argument("vcf", type=Path)
    parser.add_argument("sample")
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="such as --unphased order")
    arguments = parser.parse_args()

    def effects(*flags: str) -> list[list[str]]:
        lines = motiftok("effects", arguments.genome, arguments.vcf, *flags).splitlines()
        return [line.split("\t") for line in lines[1:]]

    on_haplotypes = ["--samples", arguments.sample, *arguments.flags]
    # A row's first five cells name its allele, and the sixth its matrix. Any two bases hit this motif.
    carried = {tuple(row[:5]) for row in effects("--consensus", "NN", *on_haplotypes)}
    alone = {tuple(row[:6]) for row in effects() if row[7] == "gain" and tuple(row[:5]) in carried}
    rows = effects(*on_haplotypes)
    hits = {tuple(row[:6]) for row in rows if row[7] != "loss"}
    gains = {tuple(row[:6]) for row in rows if row[7] == "gain"}
    print(f"Alleles carried: {len(carried):,}; their gains alone: {len(alone):,}")
    print(f"Of those, on no haplotype: {len(alone - hits):,}")
    print(f"Gains only on a haplotype: {len(gains - alone):,}")


if __name__ == "__main__":
    main()

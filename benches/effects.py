"""Times `motiftok effects` with the default library, and MOODS's variant scan on the same alleles."""

import argparse
import gzip
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from harness import Arguments, all_bases, figure, first_record, motiftok, seconds_and_memory
from library import BACKGROUND, all_motifs
from scanners import patterns

# A person has about one variant in this many bases, and this share of them are insertions or deletions.
SPACING = 600
INDELS = 0.15


class Variant(NamedTuple):
    start: int
    ref: str
    alt: str


def person(bases: str, draw: random.Random) -> list[Variant]:
    """Random variants in order, as dense as a person's."""
    variants = []
    for start in sorted(draw.sample(range(100, len(bases) - 100), len(bases) // SPACING)):
        ref = bases[start]
        alt = draw.choice("ACGT".replace(ref, ""))
        if draw.random() < INDELS:
            length = 1 + min(int(draw.expovariate(0.4)), 30)
            inserted = ref + "".join(draw.choices("ACGT", k=length))
            ref, alt = draw.choice([(ref, inserted), (bases[start : start + 1 + length], ref)])
        if "N" not in ref:
            variants.append(Variant(start, ref, alt))
    return variants


def write_vcf(path: Path, record: str, variants: list[Variant], samples: int = 0) -> Path:
    names = "".join(f"\ts{sample}" for sample in range(samples))
    genotypes = "\t0|0" * samples
    with gzip.open(path, "wt", compresslevel=1) as file:
        file.write("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO")
        file.write(f"\tFORMAT{names}\n" if samples else "\n")
        ending = f"\tGT{genotypes}\n" if samples else "\n"
        for number, (start, ref, alt) in enumerate(variants):
            file.write(f"{record}\t{start + 1}\t{number}\t{ref}\t{alt}\t.\t.\t.{ending}")
    return path


def measure(arguments: Arguments, threads: int, rounds: int) -> tuple[float, float]:
    """The median seconds of the whole process, and its peak memory in MiB."""
    runs = [seconds_and_memory(arguments, threads) for _ in range(rounds)]
    return statistics.median(run[0] for run in runs), max(run[1] for run in runs)


def moods(bases: str, variants: list[Variant]) -> tuple[float, set[tuple[int, str]]]:
    """The seconds of the scan alone, and each variant and accession that has a hit on the ALT.

    MOODS finds only those hits. It does not scan the reference, nor score an allele that is no hit.
    """
    import MOODS.scan

    motifs = [motif for motif in all_motifs() if motif.threshold is not None]
    matrices, thresholds = zip(*patterns(motifs), strict=True)
    scanner = MOODS.scan.Scanner(7)
    scanner.set_motifs([matrix.tolist() for matrix in matrices], BACKGROUND, list(thresholds))
    given = [MOODS.scan.variant(start, start + len(ref), alt) for start, ref, alt in variants]
    stretch = bases[: variants[-1].start + 100]
    began = time.perf_counter()
    # A depth of one takes each variant alone, as motiftok does.
    found = scanner.variant_matches(stretch, given, 1)
    seconds = time.perf_counter() - began
    accessions = (motif.accession for motif in motifs for _ in "+-")
    pairs = zip(accessions, found, strict=True)
    return seconds, {(hit.variants[0], accession) for accession, hits in pairs for hit in hits}


def compare(fasta: Path, vcf: Path, bases: str, variants: list[Variant]) -> None:
    seconds, theirs = moods(bases, variants)
    rate = figure(len(variants) / seconds)
    print(f"| MOODS, the scan alone | {len(variants):,} | {rate} | |")
    # MOODS has no threshold for a matrix that cannot reach alpha.
    table = motiftok("effects", fasta, vcf, "--short-motifs", "never")
    rows = (line.split("\t") for line in table.splitlines()[1:])
    ours = {(int(row[2]), row[5]) for row in rows if row[7] != "loss"}
    # For an insertion or a deletion, MOODS has another idea of which windows touch the change.
    single = {n for n, (_, ref, alt) in enumerate(variants) if len(ref) == len(alt)}
    ours, theirs = ({pair for pair in pairs if pair[0] in single} for pairs in [ours, theirs])
    print(f"\nSites on the ALTs of SNVs: {len(ours)}, and {len(theirs)} from MOODS")
    if ours != theirs:
        sys.exit(f"{len(ours ^ theirs)} of them differ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", type=Path, help="plain FASTA of one chromosome")
    parser.add_argument("--people", type=int, default=5, help="for the largest file")
    parser.add_argument("--moods-alleles", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    fasta = arguments.fasta
    record = first_record(fasta)
    bases = all_bases(fasta)
    draw = random.Random(0)
    one = person(bases, draw)
    many = [variant for _ in range(arguments.people) for variant in person(bases, draw)]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        parquet = ["-o", str(folder / "out.parquet"), "--force"]
        # A row's name, its variants, samples, flags and threads.
        cases: list[tuple[str, list[Variant], int, list[str], int]] = [
            ("the table", one, 0, [], 1),
            (f"{arguments.people} people's, one after another", many, 0, [], 1),
            ("the same on two threads", many, 0, [], 2),
            ("in random order", draw.sample(one, len(one)), 0, [], 1),
            ("with 2,500 samples", one, 2500, [], 1),
            ("as VCF", one, 0, ["--format", "vcf"], 1),
            ("as Parquet", one, 0, parquet, 1),
        ]
        print("| | Alleles | Alleles a second | Peak MiB |\n|---|---|---|---|")
        for label, variants, samples, flags, threads in cases:
            vcf = write_vcf(folder / "v.vcf.gz", record, variants, samples)
            seconds, peak = measure(["effects", fasta, vcf, *flags], threads, arguments.rounds)
            rate = figure(len(variants) / seconds)
            print(f"| {label} | {len(variants):,} | {rate} | {peak:.0f} |", flush=True)
        first = one[: arguments.moods_alleles]
        compare(fasta, write_vcf(folder / "v.vcf.gz", record, first), bases, first)


if __name__ == "__main__":
    main()

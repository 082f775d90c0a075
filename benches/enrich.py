"""Times `enrich` on random windows of a genome, and counts the matrices that it wrongly finds there."""

import argparse
import math
import random
import tempfile
from pathlib import Path
from statistics import median

from harness import Arguments, all_bases, first_record, process_seconds

LENGTH = 500


def write_windows(path: Path, name: str, bases: str, count: int, seed: int) -> None:
    """They do not overlap, and have no unknown base."""
    starts = range(0, len(bases) - LENGTH, LENGTH)
    known = [start for start in starts if "N" not in bases[start : start + LENGTH]]
    chosen = random.Random(seed).sample(known, count)
    path.write_text("".join(f"{name}\t{start}\t{start + LENGTH}\n" for start in chosen))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", type=Path, help="plain FASTA of one record, such as a chromosome")
    parser.add_argument("--genome", type=Path, help="the same record in the file to time")
    parser.add_argument("--windows", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=5, help="each has windows of its own")
    arguments = parser.parse_args()
    name = first_record(arguments.fasta)
    bases = all_bases(arguments.fasta)
    genome = arguments.genome or arguments.fasta

    print("| Controls | Seconds, median | Range | Matrices with q < 0.05, by round |")
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        beds = [Path(folder, f"{seed}.bed") for seed in range(arguments.rounds)]
        for seed, bed in enumerate(beds):
            write_windows(bed, name, bases, arguments.windows, seed)
        table = Path(folder, "table.tsv")
        for control in ["genome", "shuffle"]:
            seconds = []
            found = []
            for bed in beds:
                flags: Arguments = ["--regions", bed, "--control", control, "-o", table, "--force"]
                seconds.append(process_seconds(["enrich", genome, *flags]))
                rows = [line.split("\t") for line in table.read_text().splitlines()[1:]]
                found.append(sum(float(row[8]) < math.log10(0.05) for row in rows))
            spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
            print(f"| {control} | {median(seconds):.2f} | {spread} | {str(found)[1:-1]} |")


if __name__ == "__main__":
    main()

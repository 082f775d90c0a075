"""Times what `scan` can add to its hits, on one thread: q-values, fewer hits, and other outputs."""

import argparse
import random
import tempfile
from pathlib import Path
from statistics import median

from harness import Arguments, all_bases, first_record, seconds_and_memory

PEAK_BASES = 500


def write_peaks(path: Path, fasta: Path, count: int) -> Path:
    """Random windows with no unknown base, in order. They may overlap."""
    record = first_record(fasta)
    bases = all_bases(fasta)
    drawn = random.Random(0).sample(range(len(bases) - PEAK_BASES), 2 * count)
    known = [start for start in drawn if "N" not in bases[start : start + PEAK_BASES]]
    rows = (f"{record}\t{start}\t{start + PEAK_BASES}\n" for start in sorted(known[:count]))
    path.write_text("".join(rows))
    return path


def print_rows(scan: Arguments, additions: dict[str, Arguments], rounds: int) -> None:
    """The first of the additions is what the others are compared with. All take turns."""
    turns = [
        [seconds_and_memory([*scan, *flags]) for flags in additions.values()] for _ in range(rounds)
    ]
    for column, name in enumerate(additions):
        seconds = median(turn[column][0] for turn in turns)
        ratio = median(turn[column][0] / turn[0][0] for turn in turns)
        memory = max(turn[column][1] for turn in turns)
        print(f"| {name} | {seconds:.2f} | {ratio:.2f} | {memory:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", type=Path, help="plain FASTA of one chromosome")
    parser.add_argument("--peaks", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    scan: Arguments = ["scan", arguments.fasta]
    print("| | Seconds | Times the token table | Peak MiB |\n|---|---|---|---|")
    of_genome: dict[str, Arguments] = {
        "the chromosome, to the token table": [],
        "`--q-values`": ["--q-values"],
        "`--max-q 0.05`": ["--max-q", "0.05"],
        "`--collapse`": ["--collapse"],
    }
    print_rows(scan, of_genome, arguments.rounds)
    with tempfile.TemporaryDirectory() as folder:
        peaks = write_peaks(Path(folder, "peaks.bed"), arguments.fasta, arguments.peaks)
        of_peaks: dict[str, Arguments] = {
            f"{arguments.peaks:,} peaks of {PEAK_BASES} bases, to the token table": [],
            "`--best-site`": ["--best-site"],
            "`--format mtx`": ["--format", "mtx", "-o", Path(folder, "matrix"), "--force"],
        }
        print_rows([*scan, "--regions", peaks], of_peaks, arguments.rounds)


if __name__ == "__main__":
    main()

"""Whether `enrich` finds each ChIP experiment's own factor and nothing in random DNA, and its speed."""

import argparse
import csv
import gzip
import math
import random
import resource
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from harness import BINARY, ROOT, Arguments, command, motiftok

DATA = ROOT.parent / "shared/data"
LENGTHS = [100, 200, 300, 500]
RANDOM_SETS = 20
# This is 0.05, shared among a thousand matrices.
SIGNIFICANT_LOG10_P = -4.3
FIRST_ROWS = 25


class Chromosome:
    def __init__(self, path: Path) -> None:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
            self.name = file.readline()[1:].split()[0]
            self.bases = file.read().replace("\n", "").upper()

    def windows(self, count: int, length: int, draw: random.Random) -> list[range]:
        """They do not overlap, and have no unknown base."""
        starts = draw.sample(range(0, len(self.bases) - length, length), 2 * count)
        known = [start for start in starts if "N" not in self.bases[start : start + length]]
        return [range(start, start + length) for start in known[:count]]

    def letters(self, window: range) -> str:
        return self.bases[window.start : window.stop]

    def gc(self, window: range) -> float:
        return sum(map(self.letters(window).count, "GC")) / len(window)

    def write_bed(self, path: Path, windows: list[range]) -> Path:
        path.write_text("".join(f"{self.name}\t{each.start}\t{each.stop}\n" for each in windows))
        return path

    def write_fasta(self, path: Path, windows: list[range]) -> Path:
        path.write_text("".join(f">{each.start}\n{self.letters(each)}\n" for each in windows))
        return path


def enrich(*arguments: str | Path) -> list[dict[str, str]]:
    return list(csv.DictReader(motiftok("enrich", *arguments).splitlines(), delimiter="\t"))


def print_own_factors(genome: Path, folder: Path, seed: int) -> None:
    print("| Peaks | Sequences | Rank | log10 p | First row |\n|---|---|---|---|---|")
    results = []
    for peaks in sorted(folder.glob("*.narrowPeak*")):
        cells, factor = peaks.name.split(".")[:2]
        rows = enrich(genome, "--regions", peaks, "--summit", "50", "--seed", str(seed))
        own = (rank for rank, row in enumerate(rows, 1) if row["name"].upper() == factor.upper())
        rank = next(own, math.inf)
        log10_p = float(rows[rank - 1]["log10_p"]) if isinstance(rank, int) else 0
        results.append((rank, log10_p))
        first = rows[0]
        print(
            f"| {cells} {factor} | {first['sequences']} | {rank} | {log10_p:.1f} | {first['name']} |"
        )
    significant = sum(log10_p < SIGNIFICANT_LOG10_P for _, log10_p in results)
    early = sum(rank <= FIRST_ROWS for rank, _ in results)
    print(
        f"\nOf {len(results)} sets, the factor has log10 p below {SIGNIFICANT_LOG10_P} in", end=" "
    )
    print(f"{significant}, and is among the first {FIRST_ROWS} rows in {early}.\n", flush=True)


def print_false_finds(genome: Path, chromosome: Chromosome, folder: Path, seed: int) -> None:
    found: dict[str, list[int]] = {}
    for number in range(RANDOM_SETS):
        draw = random.Random(RANDOM_SETS * seed + number)
        windows = chromosome.windows(5000, LENGTHS[number % len(LENGTHS)], draw)
        bed = chromosome.write_bed(folder / "random.bed", windows[:1000])
        fasta = chromosome.write_fasta(folder / "random.fa", windows[:1000])
        # Each control is the poorer in GC of two windows, or in the later half of the sets the richer.
        choose = min if 2 * number < RANDOM_SETS else max
        pairs = zip(windows[1000::2], windows[1001::2], strict=True)
        others = [choose(pair, key=chromosome.gc) for pair in pairs]
        file = chromosome.write_fasta(folder / "controls.fa", others)
        cases: dict[str, Arguments] = {
            "the genome, with `--regions`": [genome, "--regions", bed],
            "the genome, for a FASTA file": [fasta, "--genome", genome],
            "a file of other GC": [fasta, "--control", file],
            "shuffles": [fasta, "--control", "shuffle"],
        }
        for name, arguments in cases.items():
            q_values = [float(row["log10_q"]) for row in enrich(*arguments)]
            found.setdefault(name, []).append(sum(q <= math.log10(0.05) for q in q_values))
    print(f"| Controls | Sets of {RANDOM_SETS} with q <= 0.05 | Matrices, by set |\n|---|---|---|")
    for name, counts in found.items():
        print(f"| {name} | {sum(map(bool, counts))} | {str(counts)[1:-1]} |", flush=True)


def cpu_seconds(arguments: Arguments, binary: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command(arguments, 1, binary), stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def print_times(genome: Path, chromosome: Chromosome, folder: Path, before: Path | None) -> None:
    print("\n| 10,000 windows of | CPU seconds | Times `--before` |\n|---|---|---|")
    for length in [LENGTHS[0], LENGTHS[-1]]:
        windows = chromosome.windows(10_000, length, random.Random(0))
        job: Arguments = [
            "enrich",
            genome,
            "--regions",
            chromosome.write_bed(folder / "a.bed", windows),
        ]
        binaries = [BINARY, before] if before else [BINARY]
        turns = [[cpu_seconds(job, binary) for binary in binaries] for _ in range(3)]
        ratio = f"{median(now / then for now, then in turns):.2f}" if before else ""
        print(f"| {length} bases | {median(turn[0] for turn in turns):.2f} | {ratio} |")


def main() -> None:
    parts = ["factors", "random", "speed"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--genome", type=Path, default=DATA / "genome/grch37_chr20.fa.gz", help="one chromosome"
    )
    parser.add_argument(
        "--peaks",
        type=Path,
        default=DATA / "peaks",
        help="a folder of CELLS.FACTOR.narrowPeak files",
    )
    parser.add_argument("--before", type=Path, help="another build, to time in turn with this one")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    genome = arguments.genome
    chromosome = Chromosome(genome)
    with tempfile.TemporaryDirectory() as folder:
        if "factors" in arguments.only:
            print_own_factors(genome, arguments.peaks, arguments.seed)
        if "random" in arguments.only:
            print_false_finds(genome, chromosome, Path(folder), arguments.seed)
        if "speed" in arguments.only:
            print_times(genome, chromosome, Path(folder), arguments.before)


if __name__ == "__main__":
    main()

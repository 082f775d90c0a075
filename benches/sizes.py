"""Times jobs of every size on one thread: from one motif to thousands, and from 512 bases to millions.

With a baseline, another build takes turns with this one, and it is an error if their outputs differ.
"""

import argparse
import hashlib
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from harness import BINARY, Arguments, all_bases, command, figure, process_seconds, write_fasta
from library import selection, subset

WIDE_MOTIFS = 20
WIDE_BASES = 4_000_000
REPEAT_BASES = 12_000_000
REGIONS = 200_000
REGION_BASES = 100
# The Python calls take their windows from this many bases.
WINDOW = 512
WINDOW_BASES = 1024 * WINDOW


@dataclass
class Build:
    binary: Path
    # The folder that holds its Python package, if there is one.
    package: Path | None


@dataclass
class Run:
    seconds: float
    # A hash of the output, if one was asked for.
    digest: str = ""


@dataclass
class CommandJob:
    """A whole process: `scan` to the token table, or `tokenize` to a store."""

    name: str
    bases: int
    arguments: Arguments
    threads: int = 1
    # An older build may take so long over this job that it gets only one round.
    is_slow: bool = False

    def suits(self, build: Build) -> bool:
        """Whether the build has all the flags."""
        usage = subprocess.check_output([build.binary, self.arguments[0], "--help"], text=True)
        flags = {str(word) for word in self.arguments if str(word).startswith("--")}
        return flags <= set(re.findall(r"--[\w-]+", usage))

    def run(self, build: Build, with_digest: bool) -> Run:
        if self.arguments[0] == "scan":
            seconds = process_seconds(self.arguments, self.threads, build.binary)
            return Run(seconds, self.table_digest(build) if with_digest else "")
        with tempfile.TemporaryDirectory() as store:
            seconds = process_seconds([*self.arguments, "-o", store], self.threads, build.binary)
            return Run(seconds, store_digest(Path(store)) if with_digest else "")

    def table_digest(self, build: Build) -> str:
        """Runs the job again, so that hashing its table takes none of the time that is reported."""
        digest = hashlib.sha256()
        words = command(self.arguments, self.threads, build.binary)
        with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
            assert process.stdout
            for block in iter(partial(process.stdout.read, 1 << 20), b""):
                digest.update(block)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, words)
        return digest.hexdigest()


@dataclass
class PythonJob:
    """One call of the Python package, on `rows` windows."""

    name: str
    fasta: Path
    rows: int
    is_slow: bool = False

    @property
    def bases(self) -> int:
        return self.rows * WINDOW

    def suits(self, build: Build) -> bool:
        return build.package is not None

    def run(self, build: Build, with_digest: bool) -> Run:
        script = Path(__file__).with_name("latency.py")
        seconds, digest = subprocess.check_output(
            [sys.executable, script, self.fasta, str(self.rows)],
            env=os.environ | {"PYTHONPATH": str(build.package)},
            text=True,
        ).split()
        return Run(float(seconds), digest if with_digest else "")


Job = CommandJob | PythonJob


def store_digest(store: Path) -> str:
    """A hash of a store's tokens and names. Builds may differ in where they begin a new file."""
    digest = hashlib.sha256()
    # This order takes the columns one by one, and each column's files in turn.
    for path in sorted(store.glob("*.npy")):
        digest.update(np.load(path).tobytes())
    digest.update((store / "vocabulary.json").read_bytes())
    return digest.hexdigest()


def write_wide_motifs(path: Path) -> Path:
    """Motifs of 48 to 64 columns, in which one base has a count of 100 and the others have 5."""
    generator = random.Random(0)
    with path.open("w") as file:
        for index in range(WIDE_MOTIFS):
            consensus = generator.choices("ACGT", k=generator.randint(48, 64))
            print(f">W{index} W{index}", file=file)
            for base in "ACGT":
                print(
                    base, "[", *(100 if base == best else 5 for best in consensus), "]", file=file
                )
    return path


def region_jobs(bgzip: Path, folder: Path) -> Iterator[Job]:
    """Regions in random order from the first record, with the file's index and without it."""
    record, length, *_ = Path(f"{bgzip}.fai").read_text().split()
    count = min(REGIONS, int(length) // REGION_BASES)
    starts = random.Random(0).sample(range(int(length) - REGION_BASES + 1), count)
    bed = folder / "regions.bed"
    bed.write_text("".join(f"{record}\t{start}\t{start + REGION_BASES}\n" for start in starts))
    unindexed = shutil.copyfile(bgzip, folder / "unindexed.fa.gz")

    name = f"{count:,} shuffled regions of {REGION_BASES} bases, from bgzip"
    bases = count * REGION_BASES
    tokenize: Arguments = ["tokenize", "--regions", bed]
    yield CommandJob(f"{name} with an index", bases, [*tokenize, bgzip], is_slow=True)
    yield CommandJob(f"{name} with no index", bases, [*tokenize, unindexed])


def jobs(fasta: Path, hocomoco: Path | None, bgzip: Path | None, folder: Path) -> Iterator[Job]:
    letters = all_bases(fasta)
    known = letters.replace("N", "")
    bases = len(letters)
    tokenize: Arguments = ["tokenize", fasta]
    non_overlap = ["--mode", "non-overlap"]

    yield CommandJob("the default, overlap", bases, tokenize)
    yield CommandJob("the default, non-overlap", bases, [*tokenize, *non_overlap])
    for size, name in [(1, "one motif"), (10, "10 motifs"), (100, "100 motifs")]:
        yield CommandJob(f"`scan` with {name}", bases, ["scan", fasta, *selection(subset(size))])
    yield CommandJob("`scan` with all motifs", bases, ["scan", fasta])
    if hocomoco:
        flags: Arguments = [*tokenize, "--motifs", hocomoco]
        yield CommandJob("HOCOMOCO, trimmed", bases, flags)
        yield CommandJob("HOCOMOCO, untrimmed", bases, [*flags, "--trim", "0"])

    sample = known[:WIDE_BASES]
    wide = write_wide_motifs(folder / "wide.jaspar")
    yield CommandJob(
        f"{WIDE_MOTIFS} motifs of 48 to 64 columns, on {len(sample) / 1e6:.2g} Mbp",
        len(sample),
        ["tokenize", write_fasta(folder / "sample.fa", sample), "--motifs", wide],
        is_slow=True,
    )
    repeat = "CGG" * (min(bases, REPEAT_BASES) // 3)
    repeat_fasta = write_fasta(folder / "repeat.fa", repeat)
    yield CommandJob("(CGG)n, non-overlap", len(repeat), ["tokenize", repeat_fasta, *non_overlap])

    windows = write_fasta(folder / "windows.fa", known[:WINDOW_BASES])
    yield PythonJob(f"one `encode` of {WINDOW} bases", windows, rows=1)
    yield PythonJob("`encode_padded` of 32 such windows, with masking", windows, rows=32)
    if bgzip:
        yield from region_jobs(bgzip, folder)
    for threads in [len(os.sched_getaffinity(0)), 1000]:
        yield CommandJob(f"the default, overlap, `--threads {threads}`", bases, tokenize, threads)


def measure(job: Job, build: Build, baseline: Build | None, rounds: int) -> list[str]:
    """The cells of the job's row, from its time on."""
    runs = []
    baseline_runs = []
    for turn in range(rounds):
        is_first = turn == 0
        runs.append(job.run(build, with_digest=is_first and baseline is not None))
        if baseline and (is_first or not job.is_slow):
            baseline_runs.append(job.run(baseline, with_digest=is_first))
            if baseline_runs[-1].digest != runs[-1].digest:
                sys.exit(f"{job.name}: the output differs from the baseline's")

    seconds = median(run.seconds for run in runs)
    rates = [job.bases / run.seconds / 1e6 for run in runs]
    cells = [
        figure(1e3 * seconds),
        figure(job.bases / seconds / 1e6),
        f"{figure(min(rates))} to {figure(max(rates))}",
    ]
    if baseline_runs:
        baseline_seconds = median(run.seconds for run in baseline_runs)
        cells += [figure(job.bases / baseline_seconds / 1e6), figure(baseline_seconds / seconds)]
    return cells


def installed_package() -> Path:
    import motiftok

    return Path(motiftok.__file__).parent.parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", type=Path, help="plain FASTA, such as a human chromosome")
    parser.add_argument("--hocomoco", type=Path, metavar="FILE", help="HOCOMOCO's motifs")
    parser.add_argument("--bgzip", type=Path, metavar="FILE", help="FASTA with a .fai and a .gzi")
    parser.add_argument("--baseline", type=Path, metavar="BINARY", help="another build's command")
    parser.add_argument(
        "--baseline-package", type=Path, metavar="FOLDER", help="where its wheel is unzipped"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", metavar="REGEX", help="time the jobs that match")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    package = arguments.baseline_package
    # Python would otherwise fall back on the installed package, and time that against itself.
    if package and not (arguments.baseline and (package / "motiftok").is_dir()):
        parser.error("--baseline-package needs --baseline, and must hold a folder named motiftok")
    if arguments.bgzip and not all(
        Path(f"{arguments.bgzip}.{suffix}").exists() for suffix in ["fai", "gzi"]
    ):
        parser.error(f"{arguments.bgzip} needs a .fai and a .gzi beside it")
    build = Build(BINARY, installed_package())
    baseline = Build(arguments.baseline.resolve(), package) if arguments.baseline else None

    header = ["Job", "ms, median", "Mbp/s", "Range"]
    if baseline:
        header += ["Baseline, Mbp/s", "Ratio"]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    with tempfile.TemporaryDirectory() as folder:
        for job in jobs(arguments.fasta, arguments.hocomoco, arguments.bgzip, Path(folder)):
            if re.search(arguments.only, job.name) and job.suits(build):
                rival = baseline if baseline and job.suits(baseline) else None
                cells = [job.name, *measure(job, build, rival, arguments.rounds)]
                cells += [""] * (len(header) - len(cells))
                print(f"| {' | '.join(cells)} |", flush=True)
    if baseline:
        print("\nIn every row with a ratio, the two builds' outputs are equal.")


if __name__ == "__main__":
    main()

"""Holds haplotypes against `bcftools consensus`, and times them beside the reference."""

import argparse
import gzip
import hashlib
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from effects import person
from harness import BINARY, ROOT, Arguments, all_bases, command, first_record, seconds_and_memory

import motiftok

ROWS = 256
WINDOW = 512
BATCHES = 40
ROUNDS = 7
# The simulated driver is slow, so it gets only so many bases.
SIMULATED_BASES = 100_000


def bcftools(*arguments: str | Path) -> str:
    return subprocess.check_output(["bcftools", *arguments], text=True, stderr=subprocess.DEVNULL)


def indexed(vcf: Path, record: str, folder: Path) -> Path:
    """A copy as bcftools and GenVarLoader need it: with its record in the header, and an index."""
    text = gzip.decompress(vcf.read_bytes()).decode()
    (folder / "calls.vcf").write_text(text.replace("#CHROM", f"##contig=<ID={record}>\n#CHROM", 1))
    bcftools("view", folder / "calls.vcf", "-Oz", "-o", folder / "calls.vcf.gz")
    bcftools("index", folder / "calls.vcf.gz")
    return folder / "calls.vcf.gz"


def ids_digest(arguments: list[str | Path], store: Path) -> str:
    subprocess.run([*arguments, "-o", store, "--force"], check=True)
    files = [*sorted(store.glob("ids-*")), *sorted(store.glob("lengths-*"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def hits_digest(arguments: list[str | Path]) -> str:
    """It leaves out the spans on the reference, which the rows of a FASTA file lack."""
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as scan:
        digest = subprocess.check_output("cut -f1-9 | sha256sum", stdin=scan.stdout, shell=True)
    if scan.returncode:
        sys.exit("a scan has failed")
    return digest.decode()


def check(genome: Path, vcf: Path, samples: list[str], folder: Path, *, simulated: bool) -> None:
    """Exits unless the tokens of both modes, and the hits, are those of the consensus."""
    consensus = folder / "consensus.fa"
    with consensus.open("w") as file:
        for sample in samples:
            for side in "12":
                made = bcftools("consensus", "-f", genome, "-s", sample, "-H", side, vcf)
                file.write(f">{sample}#{side}#{made[1:]}")
    ours: list[str | Path] = [genome, "--vcf", vcf, "--samples", ",".join(samples)]

    def on_its_engine(arguments: Arguments) -> list[str | Path]:
        if simulated:
            return [ROOT / "kernels/sim/run", BINARY, *arguments, "--device", "cuda", "--quiet"]
        return command(arguments)

    for mode in ["overlap", "non-overlap"]:
        job = ["tokenize", "--mode", mode]
        theirs = ids_digest(command([*job, consensus]), folder / "store")
        if ids_digest(on_its_engine([*job, *ours]), folder / "store") != theirs:
            sys.exit(f"the tokens of {mode} mode differ")
    if hits_digest(on_its_engine(["scan", *ours])) != hits_digest(command(["scan", consensus])):
        sys.exit("the hits differ")
    where = "the simulated driver" if simulated else "the CPU"
    print(f"The tokens and hits of {2 * len(samples)} haplotypes are the consensus's, on {where}.")


def check_agreement(record: str, bases: str, vcf: Path, folder: Path) -> None:
    """The genome is cut short after the last variant, since the rest is the same for everybody."""
    samples = bcftools("query", "-l", vcf).split()
    places = list(map(int, bcftools("query", "-f", "%POS\n", vcf).split()))
    genome = folder / "called.fa"
    genome.write_text(f">{record}\n{bases[: places[-1] + WINDOW]}\n")
    check(genome, vcf, samples[:20], folder, simulated=False)

    # These bases are moved to the record's start, and their variants with them.
    first = places[0] - 1
    genome.write_text(f">{record}\n{bases[first:][: SIMULATED_BASES + WINDOW]}\n")
    rows = bcftools("view", "-H", vcf, f"{record}:{first + 1}-{first + SIMULATED_BASES}")
    cells = (row.split("\t", 2) for row in rows.splitlines())
    moved = "".join(f"{name}\t{int(pos) - first}\t{rest}\n" for name, pos, rest in cells)
    (folder / "moved.vcf").write_text(bcftools("view", "-h", vcf) + moved)
    bcftools("view", folder / "moved.vcf", "-Ob", "-o", folder / "moved.bcf")
    bcftools("index", folder / "moved.bcf")
    check(genome, folder / "moved.bcf", samples[:2], folder, simulated=True)


def in_turn(timers: dict[str, Callable[[], float]], unit: str) -> None:
    """Prints each one's median, and the median of its ratios to the first."""
    rounds = [[timer() for timer in timers.values()] for _ in range(ROUNDS)]
    print(f"\n| | {unit} | Times the first |\n|---|---|---|")
    for column, name in enumerate(timers):
        ratio = median(times[column] / times[0] for times in rounds)
        print(f"| {name} | {median(times[column] for times in rounds):.3g} | {ratio:.2f} |")


def time_genome(genome: Path, record: str, bases: str, folder: Path) -> None:
    """The variants are drawn at random, as dense as a person's, so that they cover the whole record."""
    draw = random.Random(0)
    vcf = folder / "person.vcf"
    with vcf.open("w") as file:
        print(*"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT S".split(), sep="\t", file=file)
        for start, ref, alt in person(bases, draw):
            call = draw.choice(["0|1", "1|0", "1|1"])
            print(record, start + 1, ".", ref, alt, *"...", "GT", call, sep="\t", file=file)
    memory = {}

    def nanoseconds(name: str, *flags: str | Path) -> float:
        store = folder / "timed"
        seconds, memory[name] = seconds_and_memory(["tokenize", genome, *flags, "-o", store])
        read = json.loads((store / "manifest.json").read_text())["bases"]
        shutil.rmtree(store)
        return float(1e9 * seconds / read)

    # Reading it twice spreads the start-up over as many bases as two haplotypes have.
    timers = {
        "the reference, twice": lambda: nanoseconds("reference", genome),
        "two haplotypes": lambda: nanoseconds("haplotypes", "--vcf", vcf),
    }
    in_turn(timers, "ns a base, to a store")
    print(f"\nPeak memory: {', '.join(f'{name} {peak:.0f} MiB' for name, peak in memory.items())}")


def time_batches(genome: Path, record: str, vcf: Path, folder: Path) -> None:
    from motiftok.torch import Collator, GenomeDataset

    places = list(map(int, bcftools("query", "-f", "%POS\n", vcf).split()))
    windows = folder / "windows.bed"
    starts = range(places[0], places[-1], WINDOW)
    windows.write_text("".join(f"{record}\t{start}\t{start + WINDOW}\n" for start in starts))
    datasets = {
        "the reference": GenomeDataset(genome, WINDOW, regions=windows),
        "haplotypes": GenomeDataset(genome, WINDOW, regions=windows, vcf=vcf),
    }
    collator = Collator(motiftok.Tokenizer(device="cpu", threads=1), motiftok.Masking())
    draw = random.Random(0)

    def milliseconds(dataset: GenomeDataset, collate: Callable[..., object]) -> float:
        batches = [draw.choices(range(len(dataset)), k=ROWS) for _ in range(BATCHES)]
        began = time.perf_counter()
        for indices in batches:
            # This is how a Loader reads a batch.
            collate(dataset._read_batch(indices))
        return 1e3 * (time.perf_counter() - began) / BATCHES

    def timers(collate: Callable[..., object]) -> dict[str, Callable[[], float]]:
        return {name: partial(milliseconds, dataset, collate) for name, dataset in datasets.items()}

    in_turn(timers(collator), "ms a masked batch")

    theirs = ROOT / "benches/genvarloader"
    arguments = [ROOT / "scripts/python", theirs / "requirements.txt", theirs / "windows.py"]
    arguments += [genome, vcf, windows]
    one_thread = dict.fromkeys(["NUMBA_NUM_THREADS", "RAYON_NUM_THREADS", "GVL_NUM_THREADS"], "1")
    with subprocess.Popen(
        [*arguments, *map(str, [WINDOW, ROWS, BATCHES])],
        env=os.environ | one_thread,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as rival:
        assert rival.stdout
        answers = rival.stdout
        if answers.readline().strip().encode() != datasets["haplotypes"][0].data:
            sys.exit("GenVarLoader has failed, or its first window differs")

        def their_milliseconds() -> float:
            print(file=rival.stdin, flush=True)
            return 1e3 * float(answers.readline())

        alone = timers(lambda batch: batch.placed.letters()) | {"GenVarLoader": their_milliseconds}
        in_turn(alone, "ms for the sequences alone")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("genome", type=Path, help="plain FASTA with one record")
    parser.add_argument("vcf", type=Path, help="phased calls on it, gzipped")
    parser.add_argument("--only", choices=["agreement", "genome", "batches"])
    arguments = parser.parse_args()
    genome, only = arguments.genome, arguments.only
    record, bases = first_record(genome), all_bases(genome)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        vcf = indexed(arguments.vcf, record, folder)
        if only in (None, "agreement"):
            check_agreement(record, bases, vcf, folder)
        if only in (None, "genome"):
            time_genome(genome, record, bases, folder)
        if only in (None, "batches"):
            # GenVarLoader leaves files beside the genome.
            (folder / "genome.fa").symlink_to(genome.resolve())
            time_batches(folder / "genome.fa", record, vcf, folder)


if __name__ == "__main__":
    main()

"""Times motiftok and its peers in turn, on one thread, and prints the medians as a table."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from scanners import SCANNERS, CountHits

BINARY = Path(__file__).resolve().parent.parent / "target/release/motiftok"
RUNS = {
    "motiftok, overlap": [],
    "motiftok, non-overlap": ["--mode", "non-overlap"],
    "motiftok, overlap, AVX2": ["--engine", "cpu-avx2"],
}


def motiftok(*arguments: str | Path, threads: int = 1) -> str:
    flags = ["--device", "cpu", "--threads", str(threads), "--quiet"]
    return subprocess.check_output([BINARY, *arguments, *flags], text=True)


def known_bases(fasta: Path) -> str:
    with fasta.open() as file:
        return "".join(line.strip() for line in file if line[0] != ">").upper().replace("N", "")


def process_rate(fasta: Path, flags: list[str], threads: int = 1) -> float:
    """The Mbp/s of the whole process, from FASTA to a store."""
    with tempfile.TemporaryDirectory() as store:
        began = time.perf_counter()
        motiftok("tokenize", fasta, "-o", store, *flags, threads=threads)
        seconds = time.perf_counter() - began
        return float(json.loads(Path(store, "manifest.json").read_text())["bases"] / seconds / 1e6)


def batch_rate(fasta: Path) -> float:
    results = json.loads(motiftok("bench", fasta, "--seconds", "1.5", "--json"))
    return float(results["batches"]["mbp_per_s"])


def peer_rate(count: CountHits, bases: str) -> float:
    """The Mbp/s of another scanner, without its set-up or any reading and writing."""
    began = time.perf_counter()
    count(bases)
    return len(bases) / (time.perf_counter() - began) / 1e6


def plot(rates: dict[str, float], path: Path) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(7, 3.2), layout="constrained")
    colours = ["#9aa0a6" if name in SCANNERS else "#1a73e8" for name in rates]
    bars = axes.barh(list(rates), list(rates.values()), color=colours)
    axes.bar_label(bars, fmt="%.3g", padding=3)
    axes.set(xlabel="Mbp/s on one thread: 1,019 matrices, both strands", xmargin=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", type=Path, help="plain FASTA of at least 2 Mbp")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--plot", type=Path, help="also draw the rates in this picture")
    arguments = parser.parse_args()
    fasta = arguments.fasta
    os.environ["NUMBA_NUM_THREADS"] = "1"
    known = known_bases(fasta)

    timers: dict[str, Callable[[], float]] = {}
    sample = known[:25_000]
    with tempfile.NamedTemporaryFile("w") as small:
        print(">sample", sample, sep="\n", file=small, flush=True)
        hits = {"motiftok": len(motiftok("scan", small.name).splitlines()) - 1}
    for name, (set_up, bases) in SCANNERS.items():
        count = set_up()
        hits[name] = count(sample)
        timers[name] = partial(peer_rate, count, known[:bases])
    has_avx2 = "cpu-avx2      works" in subprocess.check_output([BINARY, "doctor"], text=True)
    for name, flags in RUNS.items():
        if has_avx2 or "AVX2" not in name:
            timers[name] = partial(process_rate, fasta, flags)
    timers["motiftok, 256 x 512 batches"] = partial(batch_rate, fasta)
    two_threads = "motiftok, overlap, two threads"
    timers[two_threads] = partial(process_rate, fasta, [], threads=2)

    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(arguments.rounds)]
    samples = {name: [one_round[name] for one_round in rounds] for name in timers}
    rates = {name: median(values) for name, values in samples.items()}
    fastest = max(SCANNERS, key=rates.__getitem__)
    print(f"| | Mbp/s | Range | Times {fastest} |\n|---|---|---|---|")
    for name, rate in rates.items():
        low = min(samples[name])
        high = max(samples[name])
        print(f"| {name} | {rate:.3g} | {low:.3g} to {high:.3g} | {rate / rates[fastest]:.3g} |")
    print(f"\nHits in the first {len(sample)} bases: {hits}")
    if arguments.plot:
        plot({name: rate for name, rate in rates.items() if name != two_threads}, arguments.plot)


if __name__ == "__main__":
    main()

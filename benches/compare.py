"""Times motiftok and its peers in turn, on one thread, with 1, 10, 100 and all motifs.

The peers are timed on the scan alone, and motiftok as a whole process. It fails if a peer's number of
hits differs from motiftok's on the same bases by more than that peer's tolerance.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

from harness import BINARY, all_bases, figure, motiftok, process_rate, process_seconds, write_fasta
from library import Motif, all_motifs, selection, subset
from scanners import PEERS, Peer, Scan

SCAN = "motiftok scan"
OVERLAP = "motiftok tokenize, overlap"
# With few motifs a peer gets more bases, up to this many.
MOST_BASES = 16_000_000


@dataclass
class Row:
    motifs: int
    name: str
    # Runs once, and returns the Mbp/s.
    timer: Callable[[], float]
    rates: list[float] = field(default_factory=list)

    @property
    def rate(self) -> float:
        return median(self.rates)


@dataclass
class PeerTimer:
    """Times a peer's scan, and checks the hits of every run."""

    peer: Peer
    motifs: int
    scan: Scan
    bases: int
    our_hits: int
    hits: int = 0

    def __call__(self) -> float:
        began = time.perf_counter()
        self.hits = self.scan()
        seconds = time.perf_counter() - began
        if abs(self.hits - self.our_hits) > self.peer.tolerance * self.our_hits:
            sys.exit(
                f"with {self.motifs} motif(s) on {self.bases:,} bases, {self.peer.name} finds "
                f"{self.hits:,} hits and motiftok {self.our_hits:,}; they may differ by "
                f"{self.peer.tolerance:.0%}"
            )
        return self.bases / seconds / 1e6


def peer_timer(peer: Peer, motifs: list[Motif], known: str) -> PeerTimer:
    # A subset gets about a third of the time that the whole library gets.
    stretch = max(1, len(all_motifs()) // (3 * len(motifs)))
    bases = known[: min(peer.bases * stretch, MOST_BASES)]
    with tempfile.TemporaryDirectory() as folder:
        fasta = write_fasta(Path(folder, "sample.fa"), bases)
        our_hits = motiftok("scan", fasta, *selection(motifs), *peer.flags).count("\n") - 1
    return PeerTimer(peer, len(motifs), peer.set_up(motifs)(bases), len(bases), our_hits)


def scan_rate(fasta: Path, bases: int, motifs: list[Motif]) -> float:
    return bases / process_seconds(["scan", fasta, *selection(motifs)]) / 1e6


def batch_rate(fasta: Path) -> float:
    results = json.loads(motiftok("bench", fasta, "--seconds", "1.5", "--json"))
    return float(results["batches"]["mbp_per_s"])


def tokenize_rows(fasta: Path) -> list[Row]:
    timers: dict[str, Callable[[], float]] = {
        OVERLAP: partial(process_rate, fasta, []),
        "motiftok tokenize, non-overlap": partial(process_rate, fasta, ["--mode", "non-overlap"]),
    }
    if "cpu-avx2      works" in subprocess.check_output([BINARY, "doctor"], text=True):
        timers[f"{OVERLAP}, AVX2"] = partial(process_rate, fasta, ["--engine", "cpu-avx2"])
    timers["motiftok, batches of 256 x 512 in process"] = partial(batch_rate, fasta)
    timers[f"{OVERLAP}, two threads"] = partial(process_rate, fasta, [], threads=2)
    return [Row(len(all_motifs()), name, timer) for name, timer in timers.items()]


def print_rates(rows: list[Row]) -> None:
    print("| Motifs | | Mbp/s, median | Range | Times lightmotif | Times the fastest peer |")
    print("|---|---|---|---|---|---|")
    for row in rows:
        peers = {
            other.name: other.rate
            for other in rows
            if other.motifs == row.motifs and isinstance(other.timer, PeerTimer)
        }
        cells = [
            f"{row.motifs:,}",
            row.name,
            figure(row.rate),
            f"{figure(min(row.rates))} to {figure(max(row.rates))}",
            figure(row.rate / peers["lightmotif"]),
            figure(row.rate / max(peers.values())),
        ]
        print(f"| {' | '.join(cells)} |")


def print_hits(timers: list[PeerTimer]) -> None:
    print("| Motifs | Peer | Bases | Its hits | motiftok's | Difference | Allowed |")
    print("|---|---|---|---|---|---|---|")
    for timer in timers:
        difference = (timer.hits - timer.our_hits) / max(timer.our_hits, 1)
        print(
            f"| {timer.motifs:,} | {timer.peer.name} | {timer.bases:,} | {timer.hits:,} "
            f"| {timer.our_hits:,} | {difference:+.1%} | {timer.peer.tolerance:.0%} |"
        )
    for peer in PEERS:
        if peer.flags:
            print(f"\nBeside {peer.name}, motiftok's hits are those of `{' '.join(peer.flags)}`.")


def plot(rows: list[Row], path: Path) -> None:
    import matplotlib.pyplot as plt

    styles = {
        SCAN: ("#1a73e8", "o-"),
        OVERLAP: ("#1a73e8", "*"),
        "lightmotif, already striped": ("#e8710a", "s--"),
        "lightmotif": ("#e8710a", "s-"),
        "MOODS": ("#188038", "^-"),
        "memelite": ("#9334e6", "v-"),
        "FIMO": ("#5f6368", "D-"),
    }
    picture, axes = plt.subplots(figsize=(8, 4.2), layout="constrained")
    for name, (colour, style) in styles.items():
        line = [row for row in rows if row.name == name]
        motifs = [row.motifs for row in line]
        axes.loglog(motifs, [row.rate for row in line], style, color=colour, label=name)
    sizes = sorted({row.motifs for row in rows})
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="JASPAR matrices, on both strands", ylabel="Mbp/s on one thread")
    axes.minorticks_off()
    axes.grid(axis="y", color="#e8eaed")
    axes.spines[["top", "right"]].set_visible(False)
    picture.legend(loc="outside right center", frameon=False)
    picture.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", type=Path, help="plain FASTA, such as a human chromosome")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--plot", type=Path, help="also draw the rates in this picture")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    os.environ["NUMBA_NUM_THREADS"] = "1"
    fasta = arguments.fasta
    bases = all_bases(fasta)
    known = bases.replace("N", "")

    rows = []
    for motifs in [subset(1), subset(10), subset(100), all_motifs()]:
        rows += [Row(len(motifs), peer.name, peer_timer(peer, motifs, known)) for peer in PEERS]
        rows.append(Row(len(motifs), SCAN, partial(scan_rate, fasta, len(bases), motifs)))
    rows += tokenize_rows(fasta)
    for _ in range(arguments.rounds):
        for row in rows:
            row.rates.append(row.timer())

    print_rates(rows)
    print()
    print_hits([row.timer for row in rows if isinstance(row.timer, PeerTimer)])
    if arguments.plot:
        plot(rows, arguments.plot)


if __name__ == "__main__":
    main()

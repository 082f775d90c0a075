"""What the benchmarks share: running the command, and reading its input."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("MOTIFTOK_BINARY") or ROOT / "target/release/motiftok").resolve()

Arguments = Sequence[str | Path]

# A child of this large process would start out with its peak of memory, so a small one stands between.
MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def command(arguments: Arguments, threads: int = 1, binary: Path = BINARY) -> list[str | Path]:
    return [binary, *arguments, "--device", "cpu", "--threads", str(threads), "--quiet"]


def motiftok(*arguments: str | Path) -> str:
    """What the command prints, on one thread."""
    return subprocess.check_output(command(arguments), text=True)


def process_seconds(arguments: Arguments, threads: int = 1, binary: Path = BINARY) -> float:
    """The time of the whole process. A table is formatted and written, but to the null device."""
    began = time.perf_counter()
    subprocess.run(command(arguments, threads, binary), stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def seconds_and_memory(arguments: Arguments, threads: int = 1) -> tuple[float, float]:
    """The time of the whole process, and its peak memory in MiB."""
    measured = [sys.executable, "-c", MEASURE, *command(arguments, threads)]
    seconds, memory = subprocess.check_output(measured).split()
    return float(seconds), float(memory)


def process_rate(fasta: Path, flags: list[str], threads: int = 1) -> float:
    """The Mbp/s of the whole process, from FASTA to a store."""
    with tempfile.TemporaryDirectory() as store:
        seconds = process_seconds(["tokenize", fasta, "-o", store, *flags], threads)
        return float(json.loads(Path(store, "manifest.json").read_text())["bases"] / seconds / 1e6)


def first_record(fasta: Path) -> str:
    with fasta.open() as file:
        return file.readline()[1:].split()[0]


def all_bases(fasta: Path) -> str:
    with fasta.open() as file:
        return "".join(line.strip() for line in file if line[0] != ">").upper()


def known_bases(fasta: Path) -> str:
    return all_bases(fasta).replace("N", "")


def write_fasta(path: Path, bases: str) -> Path:
    path.write_text(f">bases\n{bases}\n")
    return path


def figure(number: float) -> str:
    """Three significant digits, and never an exponent for a large number."""
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"

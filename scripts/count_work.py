"""Counts the CUDA engine's work for each base with libraries of many kinds, and fails at a cliff.

The simulated driver counts the entries that seeds list, the survivors that are rescored, and the bytes
of the tables. Warp instructions are counted as count_instructions.py counts them, in overlap mode on
the bundled slice. These are counts, and not times.
"""

import argparse
import json
import math
import random
import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from count_instructions import (
    ROOT,
    SLICE,
    MachineCode,
    build,
    build_motiftok,
    count,
    run,
    sample,
    write_fasta,
)
from ptx import KERNELS

JASPAR = ROOT / "data/JASPAR2026_CORE_vertebrates.jaspar"
# These are evenly spaced in that file.
TEN = "MA0002.3,MA0144.3,MA0603.2,MA0706.2,MA0807.1,MA0909.4,MA1505.2,MA1627.2,MA1971.2,MA2515.1"
# With the unknown base that follows it, a window fills a tile.
WINDOW = 1983
WINDOWS = 16
# The dense kernel is slow in software, and its work hardly depends on the bases.
DENSE_WINDOWS = 2
HEADER = [
    "Library",
    "Kernel chosen",
    "Tables, MB",
    "Entries listed",
    "Survivors rescored",
    "Wavefronts, seed",
    "Instructions, seed",
    "Instructions, dense",
]


@dataclass
class Library:
    name: str
    flags: list[str]
    # The limits on the warp instructions a base of the kernel that is chosen, and on its tables.
    most_instructions: float = math.inf
    most_megabytes: float = math.inf


@dataclass
class Work:
    """What the engine does with a library, when it chooses for itself."""

    kernel: str
    megabytes: float
    # For each base.
    entries: float
    survivors: float


def write_wide_motifs(path: Path) -> Path:
    """20 motifs of 48 to 64 columns, in which one base has a count of 100 and the others have 5."""
    generator = random.Random(0)
    with path.open("w") as file:
        for index in range(20):
            consensus = generator.choices("ACGT", k=generator.randint(48, 64))
            print(f">W{index} W{index}", file=file)
            for base in "ACGT":
                print(
                    base, "[", *(100 if base == best else 5 for best in consensus), "]", file=file
                )
    return path


def libraries(folder: Path) -> list[Library]:
    wide = ["--motifs", str(write_wide_motifs(folder / "wide.jaspar"))]
    return [
        Library("one motif, CTCF", ["--select", "MA0139.2"], 7.5, 5),
        Library("10 motifs", ["--select", TEN], 6.5, 5),
        Library("the default", [], 42, 25),
        Library("one wide motif", [*wide, "--select", "W0"], 24, 5),
        Library("20 wide motifs", wide, 320, 5),
        Library("the default and 20 wide", [*wide, "--motifs", str(JASPAR)], 430, 20),
        Library("10 motifs, alpha 0.01", ["--select", TEN, "--alpha", "0.01"], 12, 7),
        Library("10 motifs, alpha 0.1", ["--select", TEN, "--alpha", "0.1"], 35, 7),
        Library("10 motifs, alpha 0.5", ["--select", TEN, "--alpha", "0.5"], 120, 7),
    ]


def count_work(library: Library, windows: list[str], binary: Path, folder: Path) -> Work:
    """Runs the kernel's source on the simulated driver."""

    def simulate(windows: list[str]) -> tuple[str, dict[str, int]]:
        fasta = write_fasta(folder / "sample.fa", windows)
        counts = folder / "counts.json"
        command: list[str | Path] = [binary, "tokenize", fasta, *library.flags]
        command += ["--device", "cuda:0", "--threads", "1", "--force", "-o", folder / "store"]
        settings = {"MOTIFTOK_SIM_COUNTS": str(counts), "MOTIFTOK_SIM_MULTIPROCESSORS": "2"}
        report = run(KERNELS / "sim/run", *command, settings=settings)
        [kernel] = re.findall(r"cuda-(\w+) on", report)
        return kernel, json.loads(counts.read_text())

    # A run on next to nothing uploads the tables, and tests the GPU.
    kernel, start_up = simulate(["N"])
    total = simulate(windows)[1] if kernel == "seed" else start_up
    bases = sum(map(len, windows))
    return Work(
        kernel,
        megabytes=start_up["uploaded_bytes"] / 1e6,
        entries=(total["entries_listed"] - start_up["entries_listed"]) / bases,
        survivors=(total["survivors_rescored"] - start_up["survivors_rescored"]) / bases,
    )


def count_machine_code(
    code: MachineCode, library: Library, windows: list[str], binary: Path, folder: Path
) -> dict[str, float]:
    """The total of each tally, for each base."""
    if code.kernel == "scan_dense":
        windows = windows[:DENSE_WINDOWS]
    tallies = count(code, windows, binary, folder, library.flags, modes=["overlap"])
    return {field: sum(values) for field, values in tallies["overlap"].items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("motifs", type=Path, nargs="*", help="more libraries, which have no limits")
    parser.add_argument("--both", action="store_true", help="also count the kernel that loses")
    parser.add_argument("--only", default="", metavar="REGEX", help="take the libraries that match")
    parser.add_argument("--motiftok", type=Path, help="the command [default: cargo builds it]")
    arguments = parser.parse_args()
    binary = (arguments.motiftok or build_motiftok()).resolve()
    windows = sample(SLICE, WINDOWS * WINDOW, WINDOW)[:WINDOWS]

    print(f"| {' | '.join(HEADER)} |\n|{'---|' * len(HEADER)}")
    cliffs = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        codes = {kernel: build(f"scan_{kernel}", folder) for kernel in ["seed", "dense"]}
        more = [Library(path.name, ["--motifs", str(path)]) for path in arguments.motifs]
        for library in libraries(folder) + more:
            if not re.search(arguments.only, library.name):
                continue
            work = count_work(library, windows, binary, folder)
            totals = {
                kernel: count_machine_code(code, library, windows, binary, folder)
                for kernel, code in codes.items()
                if arguments.both or kernel == work.kernel
            }
            cells = [library.name, work.kernel, f"{work.megabytes:.2f}"]
            for number in [work.entries, work.survivors]:
                cells.append(f"{number:.3g}" if work.kernel == "seed" else "")
            for kernel, field in [("seed", "wavefronts"), ("seed", "issued"), ("dense", "issued")]:
                cells.append(f"{totals[kernel][field]:,.1f}" if kernel in totals else "")
            print(f"| {' | '.join(cells)} |", flush=True)

            if totals[work.kernel]["issued"] > library.most_instructions:
                cliffs.append(f"{library.name}: over {library.most_instructions:g} instructions")
            if work.megabytes > library.most_megabytes:
                cliffs.append(f"{library.name}: over {library.most_megabytes:g} MB of tables")
    if cliffs:
        sys.exit("\n".join(cliffs))


if __name__ == "__main__":
    main()

"""Counts the warp instructions a base of the seed kernel's sm_90 machine code, on real DNA.

The machine code is translated to C++, and takes the place of the kernel's source in the simulated
driver. So motiftok itself supplies the tables and the launches, and its token stores are compared with
those of the CPU. These are counts, and not times.
"""

import argparse
import array
import gzip
import math
import os
import re
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import sass
from ptx import KERNELS, NVIDIA, PTX

ROOT = KERNELS.parent
SLICE = ROOT / "data/hg38_chr16_slice.fa.gz"
# A longer input is sampled in windows of this many bases.
WINDOW = 50_000
# An H100, and the starts that each of its multiprocessors gets from a whole batch.
MULTIPROCESSORS = 132
STARTS_PER_MULTIPROCESSOR = 3968
MODES = ["overlap", "non-overlap"]
# The fields of `Tally` in kernels/sass/warp.h.
FIELDS = ["issued", "lanes", "wavefronts", "least_wavefronts", "sectors"]
# What the integer pipe runs, at half the rate at which instructions can issue. IMAD and IDP go to
# the multiply-add pipe.
INTEGER_PIPE = {"IADD3", "ISETP", "LEA", "LOP3", "MOV", "PLOP3", "PRMT", "SEL", "SHF", "VIMNMX"}

# For each field, its value for each instruction.
Tallies = dict[str, list[float]]


def run(*command: str | Path, settings: dict[str, str] | None = None) -> str:
    """Returns all that the command printed, or exits with it if the command fails."""
    environment = os.environ | (settings or {})
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


@dataclass
class MachineCode:
    kernel: str
    program: sass.Program
    registers: int
    # The translation, which the simulated driver can load.
    library: Path


def build(kernel: str, folder: Path) -> MachineCode:
    cubin = folder / "kernel.cubin"
    report = run(
        NVIDIA / "cuda_nvcc/bin/ptxas", "-v", "-arch=sm_90", "-e", kernel, PTX, "-o", cubin
    )
    [(registers, static_shared)] = re.findall(r"Used (\d+) registers, (\d+) bytes smem", report)
    program = sass.parse(run(NVIDIA / "cu13/bin/nvdisasm", "--print-code", cubin))
    try:
        source = sass.translate(program, int(static_shared))
    except sass.Unsupported as what:
        sys.exit(f"scripts/sass.py cannot yet translate {what}")

    runtime = KERNELS / "sass"
    inputs = source.encode() + b"".join(path.read_bytes() for path in sorted(runtime.iterdir()))
    library = ROOT / f"target/sass/{kernel}-{zlib.crc32(inputs):08x}.so"
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        translated = folder / "kernel.cpp"
        translated.write_text(source)
        partial = library.with_suffix(f".{os.getpid()}")
        flags = ["-std=c++17", "-O1", "-shared", "-fPIC", "-fno-semantic-interposition"]
        run("g++", *flags, f"-I{runtime}", translated, runtime / "block.cpp", "-o", partial)
        partial.rename(library)
    return MachineCode(kernel, program, int(registers), library)


def build_motiftok() -> Path:
    run("cargo", "build", "--locked", "--manifest-path", ROOT / "Cargo.toml")
    return ROOT / "target/debug/motiftok"


def sample(fasta: Path, most: int, window: int = WINDOW) -> list[str]:
    """All the known bases of a FASTA file, or about `most` of them in evenly spaced windows."""
    with gzip.open(fasta, "rt") if fasta.suffix == ".gz" else fasta.open() as file:
        letters = "".join("N" if line[0] == ">" else line.strip().upper() for line in file)
    windows = [
        letters[start : min(start + window, known.end())]
        for known in re.finditer("[ACGT]+", letters)
        for start in range(known.start(), known.end(), window)
    ]
    total = sum(map(len, windows))
    return windows[:: max(1, round(total / most))]


def write_fasta(path: Path, windows: list[str]) -> Path:
    path.write_text("".join(f">{index}\n{window}\n" for index, window in enumerate(windows)))
    return path


def contents(store: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in store.iterdir()}


def tally(
    code: MachineCode, command: list[str | Path], multiprocessors: int, folder: Path
) -> Tallies:
    """Runs a motiftok command on the simulated driver, with the machine code in it."""
    path = folder / "tallies"
    path.write_bytes(bytes(8 * len(FIELDS) * len(code.program.instructions)))
    settings = {
        "MOTIFTOK_SIM_KERNEL": code.kernel,
        "MOTIFTOK_SIM_MACHINE_CODE": str(code.library),
        "MOTIFTOK_SIM_MULTIPROCESSORS": str(multiprocessors),
        "MOTIFTOK_SIM_TALLIES": str(path),
    }
    run(KERNELS / "sim/run", *command, settings=settings)
    numbers = array.array("Q", path.read_bytes())
    if not any(numbers):
        sys.exit(f"motiftok did not launch {code.kernel}")
    return {field: list(numbers[index :: len(FIELDS)]) for index, field in enumerate(FIELDS)}


def count(
    code: MachineCode,
    windows: list[str],
    binary: Path,
    folder: Path,
    library: Sequence[str] = (),
    tuning: Sequence[str] = (),
    modes: Sequence[str] = MODES,
) -> dict[str, Tallies]:
    """The tallies for each base, in each mode. Exits if the output differs from the CPU's.

    `library` and `tuning` are flags of motiftok.
    """
    bases = sum(map(len, windows))
    # A sample that is smaller than a batch gets only some of the multiprocessors, so that its tiles
    # are as large as a genome's would be. An unknown base follows each window.
    starts = bases + len(windows)
    multiprocessors = min(MULTIPROCESSORS, math.ceil(starts / STARTS_PER_MULTIPROCESSOR))
    # One thread takes the batches in order, so that every run makes the same launches.
    engine = "cuda-dense" if code.kernel == "scan_dense" else "cuda-seed"
    gpu = ["--engine", engine, "--device", "cuda:0", "--threads", "1", *tuning]
    # The engine tests a GPU when it starts. A run on next to nothing shows what that costs.
    nothing = write_fasta(folder / "nothing.fa", ["N"])
    start_up = tally(code, [binary, "scan", nothing, *library, *gpu], multiprocessors, folder)

    fasta = write_fasta(folder / "sample.fa", windows)
    counts = {}
    for mode in modes:
        command: list[str | Path] = [binary, "tokenize", fasta, *library, "--mode", mode]
        command += ["--details", "--force"]
        found = folder / f"{mode}-gpu"
        expected = folder / f"{mode}-cpu"
        tallies = tally(code, [*command, *gpu, "-o", found], multiprocessors, folder)
        run(*command, "--device", "cpu", "--threads", "1", "-o", expected)
        if contents(found) != contents(expected):
            sys.exit(f"in {mode} mode, the machine code's store differs from the CPU's")
        counts[mode] = {
            field: [
                (total - fixed) / bases
                for total, fixed in zip(tallies[field], start_up[field], strict=True)
            ]
            for field in FIELDS
        }
    return counts


def summary(program: sass.Program, tallies: Tallies) -> dict[str, float]:
    issued = zip(program.instructions, tallies["issued"], strict=True)
    integer = sum(times for instruction, times in issued if instruction.operation in INTEGER_PIPE)
    return {
        "warp instructions": sum(tallies["issued"]),
        "  on the integer pipe": integer,
        "  lanes active in each": sum(tallies["lanes"]) / sum(tallies["issued"]),
        "shared-memory wavefronts": sum(tallies["wavefronts"]),
        "  without bank conflicts": sum(tallies["least_wavefronts"]),
        "global sectors asked of L1": sum(tallies["sectors"]),
    }


def print_listing(program: sass.Program, tallies: Tallies) -> None:
    print("  issued  so far  lanes  wavefronts  sectors")
    so_far = 0.0
    for index, instruction in enumerate(program.instructions):
        issued, lanes, wavefronts, _, sectors = (tallies[field][index] for field in FIELDS)
        so_far += issued
        if issued > 0:
            columns = (
                f"{issued:8.4f}{so_far:8.2f}{lanes / issued:7.1f}{wavefronts:12.3f}{sectors:9.3f}"
            )
            print(f"{columns}  {instruction.text}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", nargs="?", type=Path, default=SLICE, help="plain or gzipped")
    parser.add_argument("--bases", type=int, default=3_000_000, help="sample about this many")
    parser.add_argument("--cuda-tuning", metavar="LIST", help="as motiftok takes it")
    parser.add_argument("--motiftok", type=Path, help="the command [default: cargo builds it]")
    parser.add_argument("--listing", choices=MODES, help="print each instruction's counts")
    parser.add_argument("--at-most", type=float, help="fail above this count in overlap mode")
    arguments = parser.parse_args()
    if arguments.bases < 1:
        parser.error("--bases must be at least 1")

    try:
        windows = sample(arguments.fasta, arguments.bases)
    except (OSError, EOFError, UnicodeDecodeError) as error:
        sys.exit(f"{arguments.fasta}: {error}")
    if not windows:
        sys.exit(f"{arguments.fasta} has no known bases")
    binary = (arguments.motiftok or build_motiftok()).resolve()
    tuning = arguments.cuda_tuning
    kernel = "scan_seed_columns" if re.search(r"filter *= *columns", tuning or "") else "scan_seed"
    with tempfile.TemporaryDirectory() as folder:
        code = build(kernel, Path(folder))
        options = ["--cuda-tuning", tuning] if tuning else []
        counts = count(code, windows, binary, Path(folder), tuning=options)

    if arguments.listing:
        print_listing(code.program, counts[arguments.listing])
    print(
        f"{kernel} for sm_90: {len(code.program.instructions)} instructions, {code.registers} registers"
    )
    print(
        f"On {sum(map(len, windows)):,} bases of {arguments.fasta.name}, its tokens equal the CPU's.\n"
    )
    summaries = {mode: summary(code.program, tallies) for mode, tallies in counts.items()}
    print(f"{'For each base':28}" + "".join(f"{mode:>13}" for mode in summaries))
    for row in summaries["overlap"]:
        print(f"{row:28}" + "".join(f"{figures[row]:13.1f}" for figures in summaries.values()))
    if arguments.at_most and summaries["overlap"]["warp instructions"] > arguments.at_most:
        sys.exit(f"that is over {arguments.at_most:g} warp instructions a base")


if __name__ == "__main__":
    main()

"""Times MAF conversion beside Biopython and bx-python, and windows from a store, on one thread."""

import argparse
import gzip
import math
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from Bio import AlignIO
from bx.align import maf
from harness import BINARY

import motiftok

COPIES = 10
ROUNDS = 5
WINDOWS = 5000
Rows = list[tuple[str, str]]


def biopython(path: Path) -> Iterator[Rows]:
    return ([(row.id, str(row.seq)) for row in block] for block in AlignIO.parse(path, "maf"))


def bx_python(path: Path) -> Iterator[Rows]:
    with path.open() as file:
        yield from ([(row.src, row.text) for row in block.components] for block in maf.Reader(file))


def seconds(works: dict[str, Callable[[], object]]) -> dict[str, float]:
    """The best time of each. They take turns, so that a busy spell slows them all alike."""
    best = dict.fromkeys(works, math.inf)
    for _ in range(ROUNDS):
        for name, work in works.items():
            began = time.perf_counter()
            work()
            best[name] = min(best[name], time.perf_counter() - began)
    return best


def convert(path: Path, reference: str, name: str, *flags: str) -> Path:
    store = Path(tempfile.mkdtemp(dir=path.parent), name)
    subprocess.run(
        [BINARY, "msa", path, "--reference", reference, "--threads=1", "-q", "-o", store, *flags],
        check=True,
    )
    return store


def matrices(blocks: Iterator[Rows]) -> int:
    """Makes each block's matrix and counts the cells. Unlike motiftok, it writes no store."""
    cells = 0
    for rows in blocks:
        joined = "".join(text for _, text in rows).upper().encode()
        letters = np.frombuffer(joined, np.uint8).reshape(len(rows), -1)
        cells += letters[:, letters[0] != ord("-")].T.copy().size
    return cells


def time_conversion(path: Path, reference: str, species: list[str]) -> None:
    flags = ["--species", ",".join(species)]
    times = seconds(
        {
            "motiftok, to a zip": lambda: convert(path, reference, "msa.zarr.zip", *flags),
            "motiftok, to a folder": lambda: convert(path, reference, "msa.zarr", *flags),
            "Biopython, reading alone": lambda: sum(1 for _ in biopython(path)),
            "bx-python, reading alone": lambda: sum(1 for _ in bx_python(path)),
            "bx-python, to matrices in memory": lambda: matrices(bx_python(path)),
        }
    )
    megabytes = path.stat().st_size / 1e6
    print(f"| {megabytes:.0f} MB of MAF | MB/s | the zip's lead |\n|---|---|---|")
    for name, took in times.items():
        print(f"| {name} | {megabytes / took:.0f} | {took / times['motiftok, to a zip']:.1f} |")


def time_windows(path: Path, reference: str, species: list[str]) -> None:
    flags = ["--species", ",".join(species)]
    stores = {
        "a zip": convert(path, reference, "msa.zarr.zip", *flags),
        "a folder": convert(path, reference, "msa.zarr", *flags),
    }
    with zipfile.ZipFile(stores["a zip"]) as archive:
        chunks = [Path(name) for name in archive.namelist() if name.endswith(".0")]
    random = np.random.RandomState(0)
    # Each window ends in a chunk that holds something, and most begin in the chunk before it.
    places = [
        (chunks[at].parent.name, max(0, 512 * int(chunks[at].stem) - random.randint(1, 512)))
        for at in random.randint(len(chunks), size=WINDOWS)
    ]

    def read(alignment: motiftok.Alignment) -> int:
        return sum(len(alignment.window(name, start, start + 512)) for name, start in places)

    times = seconds(
        {kind: partial(read, motiftok.Alignment(store)) for kind, store in stores.items()}
    )
    print(f"\nWindows a second, of 512 bases and {len(species)} species:")
    for kind, took in times.items():
        print(f"{WINDOWS / took:.0f} from {kind}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maf", type=Path, help="gzipped, with the reference first in each block")
    parser.add_argument("reference")
    arguments = parser.parse_args()
    reference = arguments.reference
    # Only s lines hold bases, and each of the other readers refuses some of the rest.
    original = gzip.decompress(arguments.maf.read_bytes()).decode()
    lines = [
        line.replace("\t", " ") for line in original.splitlines(keepends=True) if line[0] in "as\n"
    ]
    text = "".join(lines)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "copies.maf")
        copies = (text.replace(f" {reference}.", f" {reference}.{copy}") for copy in range(COPIES))
        path.write_text("##maf version=1\n" + "\n".join(copies))
        species = motiftok.Alignment(convert(path, reference, "msa.zarr.zip")).species
        time_conversion(path, reference, species)

        # Each other species is repeated under new names, up to 89.
        repeats = range(1 + 88 // len(species))
        repeated = (
            line
            if line[0] != "s" or f" {reference}." in line
            else "".join(line.replace(".", f"_{copy}.", 1) for copy in repeats)
            for line in lines
        )
        path.write_text("".join(repeated))
        names = [f"{name}_{copy}" for copy in repeats for name in species]
        time_windows(path, reference, names[:89])


if __name__ == "__main__":
    main()

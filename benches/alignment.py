"""Times MAF conversion beside Biopython and bx-python, and windows from a store, on one thread."""

import argparse
import gzip
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from Bio import AlignIO
from bx.align import maf
from compare import BINARY

import motiftok

COPIES = 10
Rows = list[tuple[str, str]]


def biopython(path: Path) -> Iterator[Rows]:
    return ([(row.id, str(row.seq)) for row in block] for block in AlignIO.parse(path, "maf"))


def bx_python(path: Path) -> Iterator[Rows]:
    with path.open() as file:
        yield from ([(row.src, row.text) for row in block.components] for block in maf.Reader(file))


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def convert(path: Path, reference: str, *flags: str) -> Path:
    store = Path(tempfile.mkdtemp(dir=path.parent))
    subprocess.run(
        [BINARY, "msa", path, "--reference", reference, "--threads=1", "-q", "-o", store, *flags],
        check=True,
    )
    return store


def matrices(blocks: Iterator[Rows]) -> int:
    """Each block's cells, which are neither placed nor written."""
    cells = 0
    for rows in blocks:
        letters = np.frombuffer(
            "".join(text for _, text in rows).upper().encode(), np.uint8
        ).reshape(len(rows), -1)
        cells += letters[:, letters[0] != ord("-")].T.copy().size
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maf", type=Path, help="gzipped, with the reference first in each block")
    parser.add_argument("reference")
    arguments = parser.parse_args()
    # Only s lines hold bases, and each of the other readers refuses some of the rest.
    lines = [
        line
        for line in gzip.decompress(arguments.maf.read_bytes()).decode().splitlines(True)
        if line[0] in "as\n"
    ]
    text, reference = "".join(lines), arguments.reference
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "copies.maf")
        path.write_text(
            "##maf version=1\n"
            + "\n".join(
                text.replace(f" {reference}.", f" {reference}.{copy}") for copy in range(COPIES)
            )
        )
        small = motiftok.Alignment(convert(path, reference))
        times = {
            "motiftok, to a store": seconds(
                lambda: convert(path, reference, "--species", ",".join(small.species))
            ),
            "Biopython, reading alone": seconds(lambda: sum(1 for _ in biopython(path))),
            "bx-python, reading alone": seconds(lambda: sum(1 for _ in bx_python(path))),
            "bx-python, to matrices in memory": seconds(lambda: matrices(bx_python(path))),
        }
        print("| | MB/s | motiftok's lead |\n|---|---|---|")
        for name, took in times.items():
            print(
                f"| {name} | {path.stat().st_size / took / 1e6:.0f} | {took / times['motiftok, to a store']:.1f} |"
            )

        # Each other species is repeated under new names, up to 89.
        repeated = (
            line
            if line[0] != "s" or f" {reference}." in line
            else "".join(
                line.replace(".", f"_{copy}.", 1) for copy in range(1 + 88 // len(small.species))
            )
            for line in lines
        )
        path.write_text("".join(repeated))
        names = [f"{name}_{copy}" for copy in range(89) for name in small.species][:89]
        store = convert(path, reference, "--species", ",".join(names))
        wide, random = motiftok.Alignment(store), np.random.RandomState(0)
        chunks = [(chunk.parent.name, int(chunk.stem)) for chunk in store.glob("*/*.0")]
        places = [
            (chunks[at][0], max(0, 512 * chunks[at][1] - random.randint(1, 512)))
            for at in random.randint(len(chunks), size=5000)
        ]
        took = seconds(
            lambda: sum(len(wide.window(name, start, start + 512)) for name, start in places)
        )
        print(
            f"\n{len(places) / took:.0f} windows a second, of 512 bases and {len(wide.species)} species"
        )


if __name__ == "__main__":
    main()

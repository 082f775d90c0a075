"""Times hard inputs on one thread, to show that time follows the number of hits and no more."""

import argparse
import re
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from harness import BINARY, known_bases

BASES = 20_000_000


def measure(*arguments: str | Path) -> tuple[float, float]:
    """Rows a base and Mbp/s, from the command's closing line."""
    command = [BINARY, *arguments, "--device", "cpu", "--threads", "1"]
    line = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    [figures] = re.findall(r"(\d+) bases, (\d+) \w+ in [\d.]+ s, ([\d.]+) Mbp/s", line)
    bases, rows, rate = map(float, figures)
    return rows / bases, rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", type=Path, help="plain FASTA of at least 50 Mbp")
    parser.add_argument("motifs", type=Path, nargs="*", help="other libraries to time")
    arguments = parser.parse_args()
    known = known_bases(arguments.fasta)
    genome = known[:BASES]
    cases: list[tuple[str, Iterable[str], list[str]]] = [
        ("the genome", [genome], []),
        ("ten times as much", [genome] * 10, []),
        ("alpha 1e-3", [genome], ["--alpha", "1e-3"]),
        *((path.name, [genome], ["--motifs", str(path)]) for path in arguments.motifs),
        *(
            (f"({unit})n", [unit * (BASES // len(unit))], [])
            for unit in ["A", "CA", "CGG", "GGAAT", "N"]
        ),
        ("10 N in every 100", [re.sub("(.{90}).{10}", r"\1" + "N" * 10, genome)], []),
        ("a million records of 50", (known[i : i + 50] for i in range(0, 50_000_000, 50)), []),
    ]
    print("| Input | Hits a base | Overlap, Mbp/s | Non-overlap, Mbp/s |\n|---|---|---|---|")
    for name, records, flags in cases:
        with tempfile.TemporaryDirectory() as folder:
            fasta = Path(folder, "input.fa")
            fasta.write_text("".join(f">r{i}\n{bases}\n" for i, bases in enumerate(records)))
            hits = measure("scan", fasta, *flags, "-o", "/dev/null")[0]
            overlap, tiled = (
                measure("tokenize", fasta, *flags, "--mode", mode, "-o", Path(folder, mode))[1]
                for mode in ["overlap", "non-overlap"]
            )
        print(f"| {name} | {hits:.2f} | {overlap:.1f} | {tiled:.1f} |", flush=True)


if __name__ == "__main__":
    main()

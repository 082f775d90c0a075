"""Times batches of 256 windows of 512 bases from Python, beside the Rust library."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import motiftok

ROWS = 256
WINDOW = 512


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", type=Path, help="plain FASTA")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    with arguments.fasta.open() as file:
        bases = "".join(line.strip() for line in file if line[0] != ">").lstrip("N")
    bases = bases[: 64 * ROWS * WINDOW]
    windows = [bases[at : at + WINDOW] for at in range(0, len(bases) - WINDOW + 1, WINDOW)]
    batches = [windows[at : at + ROWS] for at in range(0, len(windows) - ROWS + 1, ROWS)]
    tokenizer = motiftok.Tokenizer(device=arguments.device, threads=1)

    def latency(encode: Callable[[list[str]], object]) -> float:
        encode(batches[0])
        began = time.perf_counter()
        for batch in batches * 4:
            encode(batch)
        return (time.perf_counter() - began) / len(batches) / 4

    def rust() -> float:
        flags = ["--device", arguments.device, "--threads", "1", "--seconds", "1.5", "--json", "-q"]
        text = subprocess.check_output(
            [sys.executable, "-m", "motiftok", "bench", arguments.fasta, *flags]
        )
        return float(ROWS * WINDOW / json.loads(text)["batches"]["mbp_per_s"] / 1e6)

    timers = {
        "Rust, encode_batch": rust,
        "Python, encode_batch": lambda: latency(tokenizer.encode_batch),
        "Python, encode_padded with masking": lambda: latency(
            lambda batch: tokenizer.encode_padded(batch, masking=motiftok.Masking())
        ),
    }
    rounds = [[timer() for timer in timers.values()] for _ in range(5)]
    print(f"| {tokenizer.engine} | ms a batch | Share of Rust's speed |\n|---|---|---|")
    for column, name in enumerate(timers):
        share = median(times[0] / times[column] for times in rounds)
        print(f"| {name} | {1e3 * median(times[column] for times in rounds):.2f} | {share:.2f} |")


if __name__ == "__main__":
    main()

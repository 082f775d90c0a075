"""Times a million hits on their way into a DataFrame, beside the scan that finds them."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import polars
from harness import figure, known_bases

import motiftok

HITS = 1_000_000
# The default library has about one hit in three bases.
MOST_BASES = 10 * HITS


def seconds(job: Callable[[], object]) -> float:
    """The processor's time, in all threads and in the kernel, since polars works on several."""
    began = time.process_time()
    job()
    return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", type=Path, help="plain FASTA, such as a human chromosome")
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    tokenizer = motiftok.Tokenizer(device="cpu", threads=1)
    bases = known_bases(arguments.fasta)
    starts = tokenizer.scan(bases[:MOST_BASES]).starts
    bases = bases[: starts[:HITS][-1]]

    jobs: dict[str, Callable[[], object]] = {
        "`scan`": lambda: tokenizer.scan(bases),
        "`scan`, to pandas": lambda: tokenizer.scan(bases).to_pandas(),
        "`scan`, to polars": lambda: polars.DataFrame(tokenizer.scan(bases)),
        "`scan_table`, to pandas": lambda: tokenizer.scan_table([bases]).to_pandas(),
        "`scan_table`, to polars": lambda: polars.DataFrame(tokenizer.scan_table([bases])),
    }
    # The first round imports pandas and warms the caches, and is left out.
    rounds = [[seconds(job) for job in jobs.values()] for _ in range(1 + arguments.rounds)][1:]
    print(f"| {len(tokenizer.scan(bases)):,} hits | ms, median | Times the scan |\n|---|---|---|")
    for column, name in enumerate(jobs):
        milliseconds = 1e3 * median(times[column] for times in rounds)
        ratio = median(times[column] / times[0] for times in rounds)
        print(f"| {name} | {figure(milliseconds)} | {ratio:.2f} |")


if __name__ == "__main__":
    main()

"""Times batches of 256 windows of 512 bases from Python, beside the Rust library, and with each option."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import motiftok

ROWS = 256
WINDOW = 512


def option_costs(tokenizer: motiftok.Tokenizer, batches: list[list[str]]) -> dict[str, float]:
    """The time of `encode_padded` with each option, over that with the default masking.

    The two take turns batch by batch, so that a change in the machine's pace falls on both.
    """
    plain: dict[str, Any] = {"masking": motiftok.Masking()}
    of_bases = motiftok.Masking(predict="bases")
    hidden = np.stack([of_bases.chosen(WINDOW, index=row) for row in range(ROWS)])
    extras = {"details": True, "repeat_weight": 0.1, "pad_to_multiple_of": 8}
    options: dict[str, dict[str, Any]] = {
        '`predict="bases"`': {"masking": of_bases},
        "`hidden`, in place of masking": {"hidden": hidden},
        **{f"`{name}={value}`": plain | {name: value} for name, value in extras.items()},
        "all but `hidden`": {"masking": of_bases, **extras},
    }

    def seconds(batch: list[str], keywords: dict[str, Any]) -> float:
        began = time.perf_counter()
        tokenizer.encode_padded(batch, **keywords)
        return time.perf_counter() - began

    # A batch that had just been tokenized would find its tables in the cache.
    pairs = list(zip(batches, batches[::-1], strict=True))
    return {
        name: median(seconds(batch, keywords) / seconds(other, plain) for batch, other in pairs)
        for name, keywords in options.items()
    }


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

    modes = {
        mode: motiftok.Tokenizer(mode=mode, device=arguments.device, threads=1)
        for mode in ["overlap", "non-overlap"]
    }
    costs = [option_costs(tokenizer, batches) for tokenizer in modes.values()]
    print(f"\n| Time over that with the default masking | {' | '.join(modes)} |\n|---|---|---|")
    for name in costs[0]:
        print(f"| {name} | {' | '.join(f'{cost[name]:.2f}' for cost in costs)} |")


if __name__ == "__main__":
    main()

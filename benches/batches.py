"""Times batches of 256 windows of 512 bases from Python, beside the Rust library, and with each option.

With --loader it times a `Loader` over a genome instead. With a baseline, another build takes turns with
this one, and it is an error if their batches differ.
"""

import argparse
import hashlib
import json
import os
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
ROUNDS = 9


def option_costs(tokenizer: motiftok.Tokenizer, batches: list[list[str]]) -> dict[str, float]:
    """The time of `encode_padded` with each option, over that with the default masking.

    The two take turns batch by batch, so that a change in the machine's pace falls on both.
    """
    of_bases = motiftok.Masking()
    plain: dict[str, Any] = {"masking": of_bases}
    hidden = np.stack([of_bases.chosen(WINDOW, index=row) for row in range(ROWS)])
    extras = {"details": True, "repeat_weight": 0.1, "pad_to_multiple_of": 8}
    options: dict[str, dict[str, Any]] = {
        '`predict="tokens"`': {"masking": motiftok.Masking(predict="tokens")},
        "`hidden`, in place of masking": {"hidden": hidden},
        **{f"`{name}={value}`": plain | {name: value} for name, value in extras.items()},
        "all but `hidden`": plain | extras,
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


def time_calls(fasta: Path, device: str) -> None:
    with fasta.open() as file:
        bases = "".join(line.strip() for line in file if line[0] != ">").lstrip("N")
    bases = bases[: 64 * ROWS * WINDOW]
    windows = [bases[at : at + WINDOW] for at in range(0, len(bases) - WINDOW + 1, WINDOW)]
    batches = [windows[at : at + ROWS] for at in range(0, len(windows) - ROWS + 1, ROWS)]
    tokenizer = motiftok.Tokenizer(device=device, threads=1)

    def latency(encode: Callable[[list[str]], object]) -> float:
        encode(batches[0])
        began = time.perf_counter()
        for batch in batches * 4:
            encode(batch)
        return (time.perf_counter() - began) / len(batches) / 4

    def rust() -> float:
        flags = ["--device", device, "--threads", "1", "--seconds", "1.5", "--json", "-q"]
        text = subprocess.check_output([sys.executable, "-m", "motiftok", "bench", fasta, *flags])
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

    variants = {
        variant: motiftok.Tokenizer(variant=variant, device=device, threads=1)
        for variant in ["motif-k6-ov", "motif-k6-no", "k6-ov", "k6-no", "nucleotide"]
    }
    costs = [option_costs(tokenizer, batches) for tokenizer in variants.values()]
    print(f"\n| Time over that with the default masking | {' | '.join(variants)} |")
    print("|---" * (1 + len(variants)) + "|")
    for name in costs[0]:
        print(f"| {name} | {' | '.join(f'{cost[name]:.2f}' for cost in costs)} |")


def serve_epochs(genome: Path, device: str) -> None:
    """Prints a digest of the first epoch. Then each line of input gets another epoch's seconds a batch."""
    from motiftok.torch import Collator, GenomeDataset, Loader

    tokenizer = motiftok.Tokenizer(variant="nucleotide", device=device, threads=1)
    windows = GenomeDataset(genome, WINDOW, shift=WINDOW // 2, reverse_complement=True)
    # Every release gives the same masks for these.
    masking = motiftok.Masking(tile=10, predict="tokens")
    loader = Loader(windows, Collator(tokenizer, masking), ROWS)
    digest = hashlib.sha256()
    for batch in loader:
        for tensor in batch.values():
            digest.update(tensor.cpu().numpy())
    print(digest.hexdigest(), flush=True)
    for _ in sys.stdin:
        began = time.perf_counter()
        steps = sum(1 for _ in loader)
        print((time.perf_counter() - began) / steps, flush=True)


class Server:
    """A process of one build, which runs `serve_epochs`."""

    def __init__(self, genome: Path, device: str, package: Path | None) -> None:
        self._process = subprocess.Popen(
            [sys.executable, __file__, genome, "--device", device, "--serve"],
            env=os.environ | ({"PYTHONPATH": str(package)} if package else {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.digest = self._answer()

    def _answer(self) -> str:
        assert self._process.stdout
        return self._process.stdout.readline() or sys.exit("a loader's process has failed")

    def seconds(self) -> float:
        print(file=self._process.stdin, flush=True)
        return float(self._answer())

    def close(self) -> None:
        self._process.communicate()


def time_loader(genome: Path, device: str, baseline: Path | None) -> None:
    servers = {"This build": Server(genome, device, None)}
    if baseline:
        servers["Baseline"] = Server(genome, device, baseline)
    if len({server.digest for server in servers.values()}) > 1:
        sys.exit("the batches differ from the baseline's")
    rounds = [[server.seconds() for server in servers.values()] for _ in range(ROUNDS)]
    print(f"| `Loader` over {genome.name} | Batches a second |\n|---|---|")
    for column, (name, server) in enumerate(servers.items()):
        print(f"| {name} | {1 / median(times[column] for times in rounds):,.0f} |")
        server.close()
    if baseline:
        ratios = [theirs / ours for ours, theirs in rounds]
        print(f"| Ratio | {median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f}) |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("genome", type=Path, help="plain FASTA, or with --loader any genome")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--loader", action="store_true")
    parser.add_argument(
        "--baseline-package", type=Path, metavar="FOLDER", help="where another wheel is unzipped"
    )
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    package = arguments.baseline_package
    if package and not (arguments.loader and (package / "motiftok").is_dir()):
        parser.error("--baseline-package needs --loader, and must hold a folder named motiftok")
    if arguments.serve:
        serve_epochs(arguments.genome, arguments.device)
    elif arguments.loader:
        time_loader(arguments.genome, arguments.device, package)
    else:
        time_calls(arguments.genome, arguments.device)


if __name__ == "__main__":
    main()

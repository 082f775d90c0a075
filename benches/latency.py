"""Times one small call of the Python package. sizes.py runs this once for each build.

It prints the seconds of a call, and a hash of what the calls returned.
"""

import argparse
import hashlib
import time
from pathlib import Path
from typing import Any

import numpy as np
from harness import known_bases

import motiftok

WINDOW = 512
SECONDS = 0.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", type=Path, help="plain FASTA, which is cut into windows")
    parser.add_argument("rows", type=int, help="1 for encode, and more for encode_padded")
    arguments = parser.parse_args()
    rows = arguments.rows
    bases = known_bases(arguments.fasta)
    windows = [bases[at : at + WINDOW] for at in range(0, len(bases) - WINDOW + 1, WINDOW)]
    batches = [windows[at : at + rows] for at in range(0, len(windows) - rows + 1, rows)]
    tokenizer = motiftok.Tokenizer(device="cpu", threads=1)
    # Every release gives the same masks with these.
    masking = motiftok.Masking(tile=10, predict="tokens")

    def call(batch: list[str]) -> Any:
        if rows == 1:
            return tokenizer.encode(batch[0])
        return tokenizer.encode_padded(batch, masking=masking)

    # This pass also warms the caches.
    digest = hashlib.sha256()
    for result in map(call, batches):
        for array in [result.ids] if rows == 1 else (result[key] for key in sorted(result)):
            digest.update(np.asarray(array).tobytes())

    calls = 0
    began = time.perf_counter()
    while time.perf_counter() - began < SECONDS:
        for batch in batches:
            call(batch)
        calls += len(batches)
    print((time.perf_counter() - began) / calls, digest.hexdigest())


if __name__ == "__main__":
    main()

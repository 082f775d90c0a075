"""Times GenVarLoader's shuffled windows. haplotypes.py runs this, in an environment of its own.

It prints the first item's letters. Then each line of input gets the seconds of a batch.
"""

import argparse
import sys
import time
from pathlib import Path

import genvarloader
import numpy as np


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["genome", "vcf", "windows"]:
        parser.add_argument(name, type=Path)
    for name in ["length", "rows", "batches"]:
        parser.add_argument(name, type=int)
    arguments = parser.parse_args()
    written = arguments.windows.with_suffix(".gvl")
    genvarloader.write(written, arguments.windows, arguments.vcf)
    dataset = genvarloader.Dataset.open(written, arguments.genome)
    dataset = dataset.with_seqs("haplotypes").with_len(arguments.length)
    print(dataset[0, 0][0].tobytes().decode(), flush=True)
    draw = np.random.default_rng(0)
    for _ in sys.stdin:
        # One of its items has both haplotypes.
        shape = arguments.batches, arguments.rows // 2
        windows, samples = (draw.integers(count, size=shape) for count in dataset.shape)
        began = time.perf_counter()
        for batch in zip(windows, samples, strict=True):
            dataset[batch]
        print((time.perf_counter() - began) / arguments.batches, flush=True)


if __name__ == "__main__":
    main()

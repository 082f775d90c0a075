"""Compares tokenizers by held-out bits a hidden base, beside a Markov model.

Every tokenizer gets the same model, windows, hidden bases and number of steps, with the default masking.
Each model is then asked for single bases, and for ten together. A finished model is not trained again.
"""

import argparse
import math
from pathlib import Path

import motiftok
from motiftok import interpret, train
from motiftok.torch import Collator, Loader
from motiftok.train._sources import evenly, open_genomes

VARIANTS = ["nucleotide", "k6-ov", "motif-k6-ov", "shuffled-k6-ov", "motif-k6-no"]
MASKINGS = [motiftok.Masking(tile=1), motiftok.Masking(tile=10)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("genome", help="FASTA or 2bit")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder for the models")
    parser.add_argument("--variants", nargs="+", default=VARIANTS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--window", type=int, default=128)
    parser.add_argument("--test-windows", type=int, default=8000, help="the most to score")
    arguments = parser.parse_args()

    # These are the windows that `pretrain` holds out.
    bases = motiftok.Tokenizer(variant="nucleotide")
    data = open_genomes([arguments.genome], bases, arguments.window, {})
    held_out = evenly(data.validation, arguments.test_windows)
    print("model", "single", "ten", sep="\t")
    print("markov", *(f"{data.markov_bits(held_out, each):.4f}" for each in MASKINGS), sep="\t")
    budget = dict(
        size="tiny", window=arguments.window, steps=arguments.steps, validation_windows=200
    )
    for seed in arguments.seeds:
        for variant in arguments.variants:
            folder = arguments.output / f"{variant}-{seed}"
            train.pretrain(
                arguments.genome, folder, variant=variant, seed=seed, resume=True, **budget
            )
            model, tokenizer = interpret.load(folder)
            tests = (Loader(held_out, Collator(tokenizer, each), 64) for each in MASKINGS)
            bits = (train.evaluate(model, batches) / math.log(2) for batches in tests)
            print(folder.name, *(f"{number:.4f}" for number in bits), sep="\t", flush=True)


if __name__ == "__main__":
    main()

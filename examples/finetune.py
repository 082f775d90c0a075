"""Compares tokenizers on labelled sequences, by macro-F1 over three seeds."""

import argparse
from pathlib import Path

import study

from motiftok.train import read_labelled


def split_path(folder: Path, split: str) -> Path:
    """The split's plain file, or its gzipped one if there is only that."""
    plain = folder / f"{split}.csv"
    gzipped = folder / f"{split}.csv.gz"
    return gzipped if gzipped.exists() and not plain.exists() else plain


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="with train.csv, dev.csv and test.csv, plain or .gz"
    )
    parser.add_argument("--genome", type=Path, help="pretrain on this first")
    parser.add_argument(
        "--variants",
        nargs="+",
        default=["motif-k6-ov", "k6-ov"],
        help="the first is set against the rest",
    )
    parser.add_argument("--bpe", type=Path, help="a tokenizer.json, for the BPE variants")
    arguments = study.parse_arguments(parser)
    if arguments.pretrained and (arguments.genome or arguments.bpe):
        parser.error(
            "--pretrained has the models and tokenizers, so --genome and --bpe cannot be given"
        )
    splits = [
        read_labelled(split_path(arguments.folder, split)) for split in ["train", "dev", "test"]
    ]
    variants = {variant: variant for variant in arguments.variants}
    study.run(variants, arguments.genome, splits, arguments, arguments.bpe)


if __name__ == "__main__":
    study.exit_on_error(main)

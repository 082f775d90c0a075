"""Pretrains the paper's BERT-small or BERT-base.

From a folder of `motiftok corpus`, it trains for three epochs, and scores the validation split after
each. From a genome, it takes 15,000 steps, with tokens made on the fly.

python examples/pretrain.py corpus/motif-k6-ov -o model
torchrun --nproc-per-node 8 examples/pretrain.py genome.fa --size base -o model
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import torch
from torch import distributed
from torch.utils.data import Subset
from transformers import BertForMaskedLM

import motiftok
from motiftok.hf import MotifTokenizer
from motiftok.torch import Collator, GenomeDataset, Loader, StoreDataset
from motiftok.train import bert_config, evaluate, pretrain

SIZES: dict[str, dict[str, Any]] = {
    "small": dict(layers=6, width=512, learning_rate=5e-4),
    "base": dict(layers=12, width=768, learning_rate=1e-4),
}


class Data(NamedTuple):
    tokenizer: motiftok.Tokenizer
    train: GenomeDataset | StoreDataset
    validation: Subset[Any] | None
    window: int


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", type=Path, help="a corpus's folder, or FASTA or 2bit")
    parser.add_argument(
        "-o", "--output", type=Path, help="a new folder for the model and its tokenizer"
    )
    parser.add_argument("--size", choices=SIZES, default="small")
    parser.add_argument("--variant", help="for a genome; motif-k6-ov by default")
    parser.add_argument("--bpe", type=Path, help="a tokenizer.json, for the BPE variants")
    parser.add_argument(
        "--predict",
        choices=["tokens", "bases"],
        default="tokens",
        help="tokens, as in the paper; or from a genome bases, for a model that is to score variants",
    )
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--epochs", type=int)
    length.add_argument("--steps", type=int)
    parser.add_argument("--batch-size", type=int, default=256, help="windows for each rank")
    parser.add_argument("--window", type=int, help="by default a corpus's own, or else 512")
    parser.add_argument("--validation-windows", type=int, help="the most to score; all by default")
    parser.add_argument("--layers", type=int)
    parser.add_argument("--width", type=int)
    parser.add_argument("--learning-rate", type=float)
    parser.add_argument(
        "--smoke", action="store_true", help="a tiny model, for a few steps on the CPU"
    )
    given = parser.parse_args()
    parser.set_defaults(**SIZES[given.size])
    if given.source.is_dir():
        parser.set_defaults(epochs=3)
        if given.variant or given.bpe or given.predict == "bases":
            parser.error(
                "a corpus is tokenized already: --variant, --bpe and --predict need a genome"
            )
    else:
        parser.set_defaults(steps=15_000, window=512, variant="motif-k6-ov")
    if given.smoke:
        parser.set_defaults(layers=1, width=64, learning_rate=5e-3)
        parser.set_defaults(steps=80, batch_size=16, window=128, validation_windows=256)
    if given.epochs is not None:
        parser.set_defaults(steps=None)
    arguments = parser.parse_args()
    if arguments.output and arguments.output.exists():
        parser.error(f"{arguments.output} already exists")
    for name in ["steps", "epochs", "validation_windows"]:
        if (count := getattr(arguments, name)) is not None and count < 1:
            parser.error(f"--{name.replace('_', '-')} must be at least 1")
    return arguments


def open_genome(arguments: argparse.Namespace, device: str) -> Data:
    tokenizer = motiftok.Tokenizer(variant=arguments.variant, bpe=arguments.bpe, device=device)
    windows = GenomeDataset(
        arguments.source, arguments.window, max_unknown=0.05, reverse_complement=True
    )
    return Data(tokenizer, windows, None, arguments.window)


def open_corpus(arguments: argparse.Namespace) -> Data:
    folder = arguments.source
    # The report is the last file that a corpus gets.
    if not (folder / "report.tsv").exists():
        raise motiftok.InputError(f"{folder} is no finished corpus: it has no report.tsv")
    tokenizer = motiftok.Tokenizer.load(folder / "tokenizer", device="cpu")
    train = StoreDataset(folder / "train", arguments.window)
    held_out = StoreDataset(folder / "validation", arguments.window)
    count = min(len(held_out), arguments.validation_windows or len(held_out))
    spread_evenly = [place * len(held_out) // count for place in range(count)]
    validation = Subset(held_out, spread_evenly) if count > 0 else None
    first = train.store.location(0)
    return Data(tokenizer, train, validation, arguments.window or first.end - first.start)


def main() -> None:
    arguments = parse_arguments()
    on_gpu = torch.cuda.is_available() and not arguments.smoke
    device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if on_gpu else "cpu"
    if on_gpu:
        torch.cuda.set_device(device)
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("nccl" if on_gpu else "gloo")
    leader = os.environ.get("RANK", "0") == "0"

    data = open_corpus(arguments) if arguments.source.is_dir() else open_genome(arguments, device)
    tokenizer = data.tokenizer
    collator = Collator(tokenizer, motiftok.Masking(predict=arguments.predict))
    loader = Loader(data.train, collator, arguments.batch_size, device=device)
    steps = arguments.steps or arguments.epochs * len(loader)
    # [CLS] and [SEP] take a position each.
    max_length = data.window + 2
    torch.manual_seed(0)
    config = bert_config(
        tokenizer, layers=arguments.layers, width=arguments.width, max_length=max_length
    )
    model = BertForMaskedLM(config).to(device)
    validation_losses = []

    def report(step: int, loss: torch.Tensor) -> None:
        if leader and step % max(1, min(100, steps // 10)) == 0:
            print(f"step {step} of {steps}: loss {float(loss):.3f}", file=sys.stderr)
        if data.validation is not None and (step % len(loader) == 0 or step == steps):
            # A new loader is in epoch 0, so every validation has the same masks.
            batches = Loader(
                data.validation, collator, arguments.batch_size, shuffle=False, device=device
            )
            validation_losses.append(evaluate(model, batches))
            if leader:
                print(f"step {step}: validation loss {validation_losses[-1]:.3f}", file=sys.stderr)

    began = time.perf_counter()
    losses = pretrain(model, loader, steps, arguments.learning_rate, after_step=report)
    share = loader.collate_seconds / (time.perf_counter() - began)
    if leader and arguments.output:
        model.save_pretrained(arguments.output)
        MotifTokenizer(tokenizer, model_max_length=max_length).save_pretrained(arguments.output)
    if distributed.is_initialized():
        distributed.destroy_process_group()
    if leader:
        results = {
            "steps": steps,
            "first_loss": losses[0],
            "last_loss": fmean(losses[-10:]),
            "validation_losses": validation_losses,
            "tokenizer_share": share,
            "engine": tokenizer.engine,
        }
        print(json.dumps(results))


if __name__ == "__main__":
    try:
        main()
    except (motiftok.Error, OSError) as error:
        sys.exit(f"error: {error}")

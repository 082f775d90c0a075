"""Pretrains the paper's BERT-small on a genome, with tokens made on the fly.

python examples/pretrain.py genome.fa -o model
torchrun --nproc-per-node 8 examples/pretrain.py genome.fa -o model
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path
from statistics import fmean

import torch
from torch import distributed
from transformers import BertForMaskedLM

import motiftok
from motiftok.hf import MotifTokenizer
from motiftok.torch import Collator, GenomeDataset, Loader
from motiftok.train import bert_config, pretrain


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("genome", type=Path, help="FASTA or 2bit")
    parser.add_argument(
        "-o", "--output", type=Path, help="a new folder for the model and its tokenizer"
    )
    parser.add_argument("--variant", default="motif-k6-ov")
    parser.add_argument("--bpe", type=Path, help="a tokenizer.json, for the BPE variants")
    parser.add_argument("--steps", type=int, default=15_000)
    parser.add_argument("--batch-size", type=int, default=256, help="windows for each rank")
    parser.add_argument("--window", type=int, default=512)
    parser.add_argument("--layers", type=int, default=6)
    parser.add_argument("--width", type=int, default=512)
    parser.add_argument("--learning-rate", type=float, default=5e-4)
    parser.add_argument(
        "--smoke", action="store_true", help="a tiny model, for a few steps on the CPU"
    )
    if parser.parse_args().smoke:
        parser.set_defaults(
            steps=80, batch_size=16, window=128, layers=1, width=64, learning_rate=5e-3
        )
    arguments = parser.parse_args()
    if arguments.output and arguments.output.exists():
        parser.error(f"{arguments.output} already exists")
    if arguments.steps < 1:
        parser.error("--steps must be at least 1")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    on_gpu = torch.cuda.is_available() and not arguments.smoke
    device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if on_gpu else "cpu"
    if on_gpu:
        torch.cuda.set_device(device)
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("nccl" if on_gpu else "gloo")
    leader = os.environ.get("RANK", "0") == "0"

    tokenizer = motiftok.Tokenizer(variant=arguments.variant, bpe=arguments.bpe, device=device)
    windows = GenomeDataset(
        arguments.genome, arguments.window, max_unknown=0.05, reverse_complement=True
    )
    loader = Loader(windows, Collator(tokenizer), arguments.batch_size, device=device)
    torch.manual_seed(0)
    config = bert_config(
        tokenizer, layers=arguments.layers, width=arguments.width, max_length=arguments.window + 2
    )
    model = BertForMaskedLM(config).to(device)

    def report(step: int, loss: torch.Tensor) -> None:
        if leader and step % max(1, min(100, arguments.steps // 10)) == 0:
            print(f"step {step}: loss {float(loss):.3f}", file=sys.stderr)

    began = time.perf_counter()
    losses = pretrain(model, loader, arguments.steps, arguments.learning_rate, after_step=report)
    share = loader.collate_seconds / (time.perf_counter() - began)
    if leader and arguments.output:
        model.save_pretrained(arguments.output)
        MotifTokenizer(tokenizer, model_max_length=arguments.window + 2).save_pretrained(
            arguments.output
        )
    if distributed.is_initialized():
        distributed.destroy_process_group()
    if leader:
        results = {
            "first_loss": losses[0],
            "last_loss": fmean(losses[-10:]),
            "tokenizer_share": share,
            "engine": tokenizer.engine,
        }
        print(json.dumps(results))


if __name__ == "__main__":
    try:
        main()
    except (motiftok.Error, OSError) as error:
        sys.exit(f"error: {error}")

"""What the comparisons of tokenizers share: every variant gets the same model, data and steps."""

import argparse
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from transformers import BertForMaskedLM

import motiftok
from motiftok import interpret
from motiftok.torch import Collator, GenomeDataset, Loader
from motiftok.train import Labelled, bert_config, compare, finetune, macro_f1, predict, pretrain

DEVICE = "cuda:0" if torch.cuda.is_available() else "cpu"
SCALES: dict[str, dict[str, Any]] = {
    "smoke": dict(layers=1, width=32, pretrain_steps=10, epochs=1, seeds=[13], interpret=4),
    "paper_scale": dict(
        layers=6,
        width=512,
        pretrain_steps=15_000,
        pretrain_batch=256,
        pretrain_window=512,
        epochs=3,
        learning_rate=1e-4,
        dropout=0.1,
        interpret=1000,
    ),
}


def parse_arguments(
    parser: argparse.ArgumentParser, **scales: dict[str, Any]
) -> argparse.Namespace:
    """Adds the flags of the budget. `scales` has what the caller's own flags are at each scale."""
    parser.add_argument(
        "--pretrained",
        type=Path,
        help="a folder with a model from pretrain.py for each variant, in place of pretraining here",
    )
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--pretrain-steps", type=int, default=800)
    parser.add_argument("--pretrain-batch", type=int, default=32)
    parser.add_argument("--pretrain-window", type=int, default=128)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--dropout", type=float, default=0.0)
    # At 1e-3, some seeds end by giving every example one class.
    parser.add_argument("--learning-rate", type=float, default=3e-4)
    parser.add_argument("--seeds", type=int, nargs="+", default=[13, 42, 3407])
    parser.add_argument("--interpret", type=int, default=50, help="test sequences to attribute")
    scale = parser.add_mutually_exclusive_group()
    scale.add_argument("--smoke", action="store_true", help="a tiny run, to see that it works")
    scale.add_argument(
        "--paper-scale",
        action="store_true",
        help="for a GPU: BERT-small, pretrained on 2 Gbp of the genome unless --pretrained is given",
    )
    for name, defaults in SCALES.items():
        if getattr(parser.parse_args(), name):
            parser.set_defaults(**defaults | scales.get(name, {}))
    return parser.parse_args()


def make_tokenizer(
    variant: str, budget: argparse.Namespace, bpe: Path | None = None
) -> motiftok.Tokenizer:
    """A pretrained model brings its own, whose background may have been counted on its corpus."""
    if budget.pretrained:
        return motiftok.Tokenizer.load(budget.pretrained / variant, device=DEVICE)
    return motiftok.Tokenizer(variant=variant, bpe=bpe, device=DEVICE)


def start_from_frequencies(
    model: BertForMaskedLM, tokenizer: motiftok.Tokenizer, windows: GenomeDataset
) -> None:
    """Sets the output's bias to the tokens' log frequencies.

    A short run would otherwise spend its steps on learning those, and learn to ignore its input.
    """
    sample = [windows[index].data for index in range(0, len(windows), 1 + len(windows) // 5000)]
    ids = torch.cat([torch.from_numpy(tokens.ids) for tokens in tokenizer.encode_batch(sample)])
    counts = torch.bincount(ids, minlength=len(tokenizer.vocabulary)) + 1
    model.cls.predictions.decoder.bias.data.copy_((counts / counts.sum()).log())


def base_model(
    name: str,
    tokenizer: motiftok.Tokenizer,
    windows: GenomeDataset | None,
    max_length: int,
    budget: argparse.Namespace,
) -> BertForMaskedLM:
    """A new model, which is pretrained on `windows` if there are any."""
    torch.manual_seed(0)
    config = bert_config(
        tokenizer,
        layers=budget.layers,
        width=budget.width,
        max_length=max_length,
        dropout=budget.dropout,
    )
    model: BertForMaskedLM = BertForMaskedLM(config).to(DEVICE)
    if windows is not None and budget.pretrain_steps > 0:
        start_from_frequencies(model, tokenizer, windows)
        loader = Loader(windows, Collator(tokenizer), budget.pretrain_batch, device=DEVICE)
        losses = pretrain(model, loader, budget.pretrain_steps, 5e-4)
        print(
            f"{name}: pretrained from a loss of {losses[0]:.2f} to {fmean(losses[-50:]):.2f}",
            file=sys.stderr,
        )
    return model


def run(
    variants: Mapping[str, str],
    genome: Path | None,
    splits: Sequence[Labelled],
    budget: argparse.Namespace,
    bpe: Path | None = None,
) -> None:
    """Pretrains on `genome`, if there is one, fine-tunes each seed, and prints the scores as JSON.

    The keys of `variants` are their names in the results.
    """
    tokenizers = {name: make_tokenizer(variant, budget, bpe) for name, variant in variants.items()}
    windows = None
    if genome and not budget.pretrained:
        windows = GenomeDataset(genome, budget.pretrain_window, max_unknown=0.05)
    train, validation, test = splits
    longest = max(len(sequence) for split in splits for sequence in split.sequences)
    # [CLS] and [SEP] take a position each.
    max_length = 2 + max(budget.pretrain_window, longest)
    shown = test.sequences[: budget.interpret]
    predictions: dict[str, list[Any]] = {}
    figures: dict[str, dict[str, list[float]]] = {
        "validation_f1": {},
        "enrichment": {},
        "occlusion_drop": {},
    }
    for name, tokenizer in tokenizers.items():
        if budget.pretrained:
            base = BertForMaskedLM.from_pretrained(budget.pretrained / variants[name]).to(DEVICE)
        else:
            base = base_model(name, tokenizer, windows, max_length, budget)
        for seed in budget.seeds:
            model = finetune(
                base,
                tokenizer,
                train,
                seed=seed,
                epochs=budget.epochs,
                learning_rate=budget.learning_rate,
            )
            predictions.setdefault(name, []).append(predict(model, tokenizer, test.sequences))
            found = {
                "validation_f1": macro_f1(
                    validation.labels, predict(model, tokenizer, validation.sequences)
                )
            }
            has_motif_hits = any(len(hits) > 0 for hits in tokenizer.scan_batch(shown))
            if has_motif_hits:
                found["enrichment"] = interpret.enrichment(
                    interpret.attribute(model, tokenizer, sequence) for sequence in shown
                )
                found["occlusion_drop"] = float(
                    interpret.occlusion(model, tokenizer, test.sequences[:2000]).mean()
                )
            for figure, value in found.items():
                figures[figure].setdefault(name, []).append(value)
            print(
                f"{name}, seed {seed}: validation macro-F1 {found['validation_f1']:.3f}",
                file=sys.stderr,
            )
    means = {
        figure: {name: fmean(values) for name, values in by_name.items()}
        for figure, by_name in figures.items()
    }
    print(json.dumps(compare(test.labels, predictions) | means))


def exit_on_error(main: Callable[[], None]) -> None:
    try:
        main()
    except (motiftok.Error, OSError) as error:
        sys.exit(f"error: {error}")

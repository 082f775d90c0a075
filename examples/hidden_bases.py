"""Compares tokenizers by held-out bits per hidden base, beside Markov models.

Every tokenizer gets the same model, windows, hidden bases and number of steps. Bases are hidden before
tokenizing, so all are asked the same question, and none is shown a part of the answer.
"""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from statistics import fmean, stdev
from typing import Any

import numpy as np
import study
import torch
from numpy.typing import NDArray
from torch.utils.data import Subset
from transformers import ModernBertConfig, ModernBertForTokenClassification

import motiftok
from motiftok.torch import Collator, GenomeDataset, Loader, Window
from motiftok.train import optimize

Batch = dict[str, torch.Tensor]
Floats = NDArray[np.float64]
VARIANTS = ["nucleotide", "k6-ov", "motif-k6-ov", "shuffled-k6-ov", "motif-k6-no"]
# The id of A. Those of C, G and T follow it.
FIRST_BASE_ID = 5
# The genome is cut into so many stretches, and every tenth is held out.
STRETCHES = 100
# The most training windows that a Markov model counts.
COUNTED_WINDOWS = 50_000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("genome", help="FASTA or 2bit")
    parser.add_argument("--variants", nargs="+", default=VARIANTS)
    parser.add_argument("--bpe", help="a tokenizer.json, for the BPE variants")
    parser.add_argument("--seeds", type=int, nargs="+", default=[13, 42, 3407])
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--window", type=int, default=128)
    parser.add_argument("--tile", type=int, default=10, help="the bases that are hidden together")
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--learning-rate", type=float, default=2e-3)
    parser.add_argument("--test-windows", type=int, default=8000, help="the most to score")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    if (
        min(arguments.steps, arguments.threads) < 1
        or min(arguments.window, arguments.test_windows) < 3
    ):
        parser.error("--steps and --threads must be at least 1, and --window and --test-windows 3")
    return arguments


def evenly(indices: Sequence[int], most: int) -> list[int]:
    """At most so many, from all over the list."""
    count = min(most, len(indices))
    return [indices[place * len(indices) // count] for place in range(count)]


def codes_of(windows: Sequence[Window]) -> NDArray[np.int64]:
    """A row for each window, with 0 to 3 for A, C, G and T."""
    letters = np.frombuffer(b"".join(window.data for window in windows), np.uint8)
    return np.searchsorted(list(b"ACGT"), letters).reshape(len(windows), -1)


def count_triples(codes: NDArray[np.int64]) -> Floats:
    """How often each three bases stand in a row, plus one."""
    triples = 16 * codes[:, :-2] + 4 * codes[:, 1:-1] + codes[:, 2:]
    counts = 1 + np.bincount(triples.ravel(), minlength=64)
    return counts.reshape(4, 4, 4).astype(np.float64)


def markov_posteriors(
    triples: Floats, codes: NDArray[np.int64], hidden: NDArray[np.bool_]
) -> Floats:
    """Each position's chances of the four bases in a second-order Markov chain.

    They are exact, given all the visible bases of the window on both sides, which is what the trained
    models see. This is the forward-backward algorithm, with two neighbouring bases as its state.
    """
    rows, length = codes.shape
    pairs = triples.sum(2)
    transitions = triples / pairs[..., None]
    allowed = np.where(hidden[..., None], 1.0, np.eye(4)[codes])

    def normalized(chances: Floats) -> Floats:
        return np.asarray(chances / chances.sum((-2, -1), keepdims=True))

    # State i is the bases at i and i + 1.
    forward = np.empty((length - 1, rows, 4, 4))
    forward[0] = normalized(pairs * allowed[:, 0, :, None] * allowed[:, 1, None, :])
    for at in range(1, length - 1):
        terms = forward[at - 1], transitions, allowed[:, at + 1]
        forward[at] = normalized(np.einsum("rab,abc,rc->rbc", *terms))
    backward = np.ones_like(forward)
    for at in reversed(range(length - 2)):
        terms = backward[at + 1], transitions, allowed[:, at + 2]
        backward[at] = normalized(np.einsum("rbc,abc,rc->rab", *terms))
    states = normalized(forward * backward)
    return np.concatenate([states.sum(3), states[-1:].sum(2)]).transpose(1, 0, 2)


def markov_bits(
    train: Sequence[Window], test: Sequence[Window], hidden: NDArray[np.bool_]
) -> dict[str, Floats]:
    """For the orders 0 and 2, the bits that each test window's hidden bases take."""
    triples = count_triples(codes_of(train))
    codes = codes_of(test)
    frequencies = triples.sum((1, 2)) / triples.sum()
    posteriors = markov_posteriors(triples, codes, hidden)
    chances = {
        "markov-0": frequencies[codes],
        "markov-2": np.take_along_axis(posteriors, codes[..., None], -1)[..., 0],
    }
    return {name: -(np.log2(chance) * hidden).sum(1) for name, chance in chances.items()}


def new_model(tokenizer: motiftok.Tokenizer, budget: argparse.Namespace) -> Any:
    """A ModernBERT that chooses among the four bases, so that a large vocabulary costs it nothing there.

    Its positions are relative. BERT would have to learn which position is next to which.
    """
    ids = dict(pad_token_id=0, bos_token_id=2, cls_token_id=2, eos_token_id=3, sep_token_id=3)
    config = ModernBertConfig(
        vocab_size=len(tokenizer.vocabulary),
        num_labels=4,
        num_hidden_layers=budget.layers,
        layer_types=["full_attention"] * budget.layers,
        # The default suits texts of thousands of tokens, and would hardly turn within a window.
        global_rope_theta=float(budget.window),
        hidden_size=budget.width,
        intermediate_size=2 * budget.width,
        num_attention_heads=max(2, budget.width // 32),
        attention_bias=True,
        **ids,
    )
    return ModernBertForTokenClassification(config).to(study.DEVICE)


def batches(windows: Any, collator: Collator, size: int, **order: Any) -> Loader:
    """Their labels are 0 to 3 for A, C, G and T."""

    def collate(items: list[Window]) -> Batch:
        batch = collator(items)
        labels = batch["labels"]
        return batch | {"labels": torch.where(labels < 0, labels, labels - FIRST_BASE_ID)}

    return Loader(windows, collate, size, device=study.DEVICE, **order)


@torch.no_grad()
def model_bits(model: Any, test: Loader) -> Iterator[float]:
    """The bits that each window's hidden bases take."""
    model.eval()
    for batch in test:
        labels = batch.pop("labels")
        logits = model(**batch).logits.transpose(1, 2)
        nats = torch.nn.functional.cross_entropy(logits, labels, reduction="none")
        yield from (nats.sum(1) / np.log(2)).tolist()


def summary(by_seed: Sequence[Floats], floor: Floats, hidden: NDArray[np.bool_]) -> dict[str, Any]:
    """`by_seed` and `floor` have the bits of each test window."""
    counts = hidden.sum(1)
    bits = [float(windows.sum() / counts.sum()) for windows in by_seed]
    gains = floor - np.mean(by_seed, axis=0)
    gain = gains.sum() / counts.sum()
    # The bases of one window are not independent, so the windows are the sample.
    error = np.sqrt(((gains - gain * counts) ** 2).sum()) / counts.sum()
    return {
        "bits": fmean(bits),
        "by_seed": bits,
        "deviation": stdev(bits) if len(bits) > 1 else None,
        "gain": float(gain),
        "gain_error": float(error),
    }


def main() -> None:
    arguments = parse_arguments()
    torch.set_num_threads(arguments.threads)
    tokenizers = {
        name: motiftok.Tokenizer(
            variant=name, bpe=arguments.bpe, device=study.DEVICE, threads=arguments.threads
        )
        for name in arguments.variants
    }
    genome = GenomeDataset(arguments.genome, arguments.window, max_unknown=0)
    is_held_out = np.arange(len(genome)) * STRETCHES // max(1, len(genome)) % 10 == 9
    train_indices = np.flatnonzero(~is_held_out).tolist()
    test_indices = np.flatnonzero(is_held_out).tolist()

    def whole_windows(indices: list[int], most: int) -> list[Window]:
        windows = (genome[index] for index in evenly(indices, most))
        return [window for window in windows if len(window.data) == arguments.window]

    counted = whole_windows(train_indices, COUNTED_WINDOWS)
    test = whole_windows(test_indices, arguments.test_windows)
    test_masking = motiftok.Masking(tile=arguments.tile, predict="bases")
    hidden = np.array([test_masking.chosen(arguments.window, index=item.index) for item in test])
    if not counted or not hidden.any():
        raise motiftok.InputError(f"{arguments.genome} has too few windows without an unknown base")

    bits = {name: [windows] for name, windows in markov_bits(counted, test, hidden).items()}
    for seed in arguments.seeds:
        masking = motiftok.Masking(tile=arguments.tile, predict="bases", seed=seed)
        for name, tokenizer in tokenizers.items():
            torch.manual_seed(seed)
            model = new_model(tokenizer, arguments)
            train = Subset(genome, train_indices)
            loader = batches(train, Collator(tokenizer, masking), arguments.batch_size, seed=seed)
            optimize(model, loader, arguments.steps, arguments.learning_rate)
            loader = batches(test, Collator(tokenizer, test_masking), 64, shuffle=False)
            found = np.fromiter(model_bits(model, loader), np.float64)
            bits.setdefault(name, []).append(found)
            print(f"{name}, seed {seed}: {found.sum() / hidden.sum():.4f} bits", file=sys.stderr)

    [floor] = bits["markov-2"]
    results = {
        "models": {name: summary(by_seed, floor, hidden) for name, by_seed in bits.items()},
        "hidden_bases": int(hidden.sum()),
        "test_windows": len(test),
        "training_windows": len(train_indices),
    }
    print(json.dumps(results))


if __name__ == "__main__":
    study.exit_on_error(main)

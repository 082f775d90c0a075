"""Trains a small GPN-MSA, and scores masked bases that it never saw, beside two baselines."""

import argparse
import json
from pathlib import Path

import numpy as np
import torch

import motiftok
from motiftok.msa import AlignmentCollator, GPNForMaskedLM, gpn_config
from motiftok.torch import Loader, Window
from motiftok.train import pretrain

Batch = dict[str, torch.Tensor]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# The ids of A, T, C and G, which is the order of the features.
BASE_IDS = torch.tensor([5, 8, 6, 7])


def aligned_windows(alignment: motiftok.Alignment, size: int, most: int) -> list[np.ndarray]:
    """The first windows in which the reference is all known, and some species is aligned."""
    windows = []
    for name, length in alignment.lengths.items():
        for start in range(0, length, 512 * size):
            cells = alignment.window(name, start, min(length, start + 512 * size))
            known = cells != ord("-")
            if not known.any():
                continue
            for at in range(0, len(cells) - size + 1, size):
                if known[at : at + size, 0].all() and known[at : at + size, 1:].any():
                    windows.append(cells[at : at + size].copy())
            if len(windows) >= most:
                return windows[:most]
    return windows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path, help="an alignment store, from `motiftok msa`")
    parser.add_argument("--exclude", default=(), help="species to leave out, with commas")
    parser.add_argument("--window", type=int, default=64)
    parser.add_argument("--windows", type=int, default=100_000, help="the most to use")
    parser.add_argument("--steps", type=int, default=600)
    arguments = parser.parse_args()
    alignment = motiftok.Alignment(arguments.store, exclude=arguments.exclude)
    windows = aligned_windows(alignment, arguments.window, arguments.windows)
    if len(windows) < 5:
        raise motiftok.InputError(f"{arguments.store} has too few aligned windows")
    # Every fifth stretch of windows is held out.
    stretch = min(16, len(windows) // 5)
    train = [window for at, window in enumerate(windows) if at // stretch % 5 != 4]
    test = [window for at, window in enumerate(windows) if at // stretch % 5 == 4]

    collator = AlignmentCollator(masking=motiftok.Masking(tile=1), device=DEVICE)
    test_batches = list(Loader(test, collator, 256, shuffle=False))

    def without_alignment(windows: list[Window]) -> Batch:
        return {
            name: tensor for name, tensor in collator(windows).items() if name != "aux_features"
        }

    def accuracy(guesses: list[torch.Tensor]) -> float:
        labels = torch.cat([batch["labels"] for batch in test_batches])
        return float((torch.cat(guesses) == labels)[labels >= 0].float().mean())

    # The model must be wider than its input, so this takes the next multiple of 64.
    input_width = 5 * (1 + len(alignment.species))
    width = 64 * (input_width // 64 + 1)
    config = gpn_config(
        hidden_size=width, intermediate_size=width, num_hidden_layers=2, num_attention_heads=4
    )
    scores = {}
    for name in ["with_alignment", "without_alignment"]:
        collate = collator.__call__ if name == "with_alignment" else without_alignment
        torch.manual_seed(0)
        model = GPNForMaskedLM(config).to(DEVICE)
        pretrain(model, Loader(train, collate, 32), arguments.steps, 2e-3)
        with torch.no_grad():
            batches = Loader(test, collate, 256, shuffle=False)
            scores[name] = accuracy([model.eval()(**batch).logits.argmax(-1) for batch in batches])
    # The consensus guesses the base that most of the other species have.
    votes = [
        batch["aux_features"].unflatten(-1, (-1, 5))[..., :4].sum(-2) for batch in test_batches
    ]
    scores["consensus"] = accuracy([BASE_IDS.to(DEVICE)[vote.argmax(-1)] for vote in votes])
    masked = sum(int((batch["labels"] >= 0).sum()) for batch in test_batches)
    results = {
        "accuracy": scores,
        "masked_bases": masked,
        "species": len(alignment.species),
        "training_windows": len(train),
    }
    print(json.dumps(results))


if __name__ == "__main__":
    main()

"""The paper's motif-recognition task, after DART-Eval, on the four motif layers.

A positive is real DNA with a site drawn from one of MOTIFS in its middle. Its negative is the same
DNA with the same site shuffled. No matrix, and no stretch of the genome, is in two splits.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import study
from numpy.typing import NDArray

import motiftok
from motiftok.torch import GenomeDataset
from motiftok.train import Labelled

LAYERS = ["real", "generic", "shuffled", "none"]
BASES = np.array(list("ACGT"))


def draw_site(counts: NDArray[np.float64], random: np.random.RandomState) -> NDArray[np.str_]:
    """Draws each base by its column's counts, and puts the site on a random strand."""
    bounds = np.cumsum(counts + 1e-9, axis=1)
    draws = random.rand(len(counts), 1) * bounds[:, -1:]
    codes = (draws > bounds).sum(axis=1)
    reverse_complement = 3 - codes[::-1]
    return BASES[codes if random.rand() < 0.5 else reverse_complement]


def make_splits(
    windows: GenomeDataset,
    matrices: Sequence[NDArray[np.float64]],
    sizes: Sequence[int],
    length: int,
) -> list[Labelled]:
    """Matrices and windows are shared among the splits in proportion to their `sizes`."""
    random = np.random.RandomState(0)
    edges = np.cumsum(sizes)[:-1] / sum(sizes)
    # A matrix that is listed twice must not end up in two splits.
    matrices = list(
        {matrix.tobytes(): matrix for matrix in matrices if len(matrix) <= length}.values()
    )
    backgrounds = [
        index
        for index in random.permutation(len(windows))[: 4 * sum(sizes)]
        if len(windows[index].data) == length
    ]
    splits = []
    shares = (
        np.split(items, (edges * len(items)).astype(int))
        for items in [random.permutation(len(matrices)), np.array(backgrounds)]
    )
    for size, own_matrices, own_windows in zip(sizes, *shares, strict=True):
        if len(own_matrices) == 0 or len(own_windows) == 0:
            raise motiftok.InputError(
                "there are too few matrices or windows to give each split its own"
            )
        split = Labelled([], [])
        for pair in range(size // 2):
            background = windows[own_windows[pair % len(own_windows)]].data.decode()
            site = draw_site(matrices[own_matrices[pair % len(own_matrices)]], random)
            at = (length - len(site)) // 2
            for label, letters in [(1, site), (0, random.permutation(site))]:
                split.sequences.append(
                    background[:at] + "".join(letters) + background[at + len(site) :]
                )
                split.labels.append(label)
        splits.append(split)
    return splits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("genome", type=Path)
    parser.add_argument(
        "motifs", type=Path, help="the matrices to draw sites from, such as HOCOMOCO's"
    )
    parser.add_argument(
        "--examples",
        type=int,
        nargs=3,
        default=[40_000, 4000, 8000],
        metavar=("TRAIN", "VALIDATION", "TEST"),
    )
    parser.add_argument("--length", type=int, default=64, help="the bases of an example")
    arguments = study.parse_arguments(
        parser,
        smoke={"examples": [600, 200, 200]},
        paper_scale={"examples": [100_000, 20_000, 20_000], "length": 350},
    )
    matrices = [matrix.counts for matrix in motiftok.read_motifs(arguments.motifs)]
    splits = make_splits(
        GenomeDataset(arguments.genome, arguments.length, max_unknown=0),
        matrices,
        arguments.examples,
        arguments.length,
    )
    tokenizers = {
        layer: motiftok.Tokenizer(motif_layer=layer, device=study.DEVICE) for layer in LAYERS
    }
    study.run(
        tokenizers,
        GenomeDataset(arguments.genome, arguments.pretrain_window, max_unknown=0.05),
        splits,
        arguments,
    )


if __name__ == "__main__":
    study.exit_on_error(main)

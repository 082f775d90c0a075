"""The paper's motif-recognition task, after DART-Eval, on the four motif layers.

A positive is real DNA with a site drawn from one of MOTIFS in its middle. Its negative is the same
DNA with the same site shuffled. No matrix, and no stretch of the genome, is in two splits.

That takes long to learn. So `--smoke` puts the same few matrices in every split, and each layer should
then score far above the 0.5 of guessing.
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

VARIANTS = {
    "real": "motif-k6-ov",
    "generic": "generic-k6-ov",
    "shuffled": "shuffled-k6-ov",
    "none": "k6-ov",
}
BASES = np.array(list("ACGT"))


def draw_site(counts: NDArray[np.float64], random: np.random.RandomState) -> NDArray[np.str_]:
    """Draws each base by its column's counts, and puts the site on a random strand."""
    bounds = np.cumsum(counts + 1e-9, axis=1)
    draws = random.rand(len(counts), 1) * bounds[:, -1:]
    codes = (draws > bounds).sum(axis=1)
    reverse_complement = 3 - codes[::-1]
    return BASES[codes if random.rand() < 0.5 else reverse_complement]


def bits_per_column(counts: NDArray[np.float64]) -> float:
    """The mean information of the columns, from 0 to 2."""
    shares = (counts + 1e-9) / (counts + 1e-9).sum(axis=1, keepdims=True)
    return float(2 + (shares * np.log2(shares)).sum(axis=1).mean())


def make_splits(
    windows: GenomeDataset,
    matrices: Sequence[NDArray[np.float64]],
    sizes: Sequence[int],
    length: int,
    common_matrices: int | None = None,
) -> list[Labelled]:
    """Matrices and windows are shared among the splits in proportion to their `sizes`.

    With `common_matrices`, every split gets the same matrices: so many of the most informative.
    """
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
    matrix_shares, window_shares = (
        np.split(items, (edges * len(items)).astype(int))
        for items in [random.permutation(len(matrices)), np.array(backgrounds)]
    )
    if common_matrices is not None:
        best_first = np.argsort([-bits_per_column(matrix) for matrix in matrices], kind="stable")
        matrix_shares = [best_first[: max(common_matrices, 0)]] * len(sizes)
    for size, own_matrices, own_windows in zip(sizes, matrix_shares, window_shares, strict=True):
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
    parser.add_argument(
        "--common-matrices", type=int, metavar="N", help="the same N in every split: an easy task"
    )
    arguments = study.parse_arguments(
        parser,
        smoke={
            "examples": [1200, 200, 200],
            "length": 24,
            "common_matrices": 4,
            "epochs": 2,
            "learning_rate": 5e-3,
        },
        paper_scale={"examples": [100_000, 20_000, 20_000], "length": 350},
    )
    matrices = [matrix.counts for matrix in motiftok.read_motifs(arguments.motifs)]
    splits = make_splits(
        GenomeDataset(arguments.genome, arguments.length, max_unknown=0),
        matrices,
        arguments.examples,
        arguments.length,
        arguments.common_matrices,
    )
    study.run(VARIANTS, arguments.genome, splits, arguments)


if __name__ == "__main__":
    study.exit_on_error(main)

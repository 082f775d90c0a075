"""Compares the four motif layers on labelled tasks, with tiny models on equal budgets.

Each layer gets a model that is pretrained on GENOME, and fine-tuned on every TASK. `--motifs` adds the
paper's motif-recognition task, after DART-Eval. A positive is real DNA with a site drawn from one of
those matrices in its middle, and its negative is the same DNA with the same site shuffled. No matrix,
and no stretch of the genome, is in two splits. The same command goes on from where it was stopped.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import motiftok
from motiftok import interpret, train
from motiftok.torch import GenomeDataset
from motiftok.train import Labelled
from motiftok.train._compare import as_text
from motiftok.train._suites import find_tasks

VARIANTS = ["motif-k6-ov", "generic-k6-ov", "shuffled-k6-ov", "k6-ov"]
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
    matrix_shares, window_shares = (
        np.split(items, (edges * len(items)).astype(int))
        for items in [random.permutation(len(matrices)), np.array(backgrounds)]
    )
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


def write_recognition(arguments: argparse.Namespace) -> Path:
    """Writes the task in GUE's layout, and returns its folder."""
    matrices = [matrix.counts for matrix in motiftok.read_motifs(arguments.motifs)]
    windows = GenomeDataset(arguments.genome, arguments.length, max_unknown=0)
    splits = make_splits(windows, matrices, arguments.examples, arguments.length)
    folder: Path = arguments.output / "recognition"
    folder.mkdir(parents=True, exist_ok=True)
    for name, split in zip(["train", "dev", "test"], splits, strict=True):
        rows = "".join(f"{sequence},{label}\n" for sequence, label in zip(*split, strict=True))
        text = f"sequence,label\n{rows}"
        file = folder / f"{name}.csv"
        if file.exists() and file.read_text() != text:
            raise FileExistsError(f"{file} holds other examples")
        file.write_text(text)
    return folder


def print_reliance(runs: Path, tasks: Sequence[Path]) -> None:
    """How much the classifiers lean on motif tokens, as the mean over the seeds."""
    for task in (task for path in tasks for task in find_tasks(path)):
        figures = []
        for run in (runs / task.suite / task.name).glob("seed-*"):
            model = interpret.load(run)
            found = (interpret.attribute(*model, bases) for bases in task.test.sequences[:50])
            drops = interpret.occlusion(*model, task.test.sequences[:2000])
            figures.append([interpret.enrichment(found), drops.mean()])
        enrichment, drop = np.mean(figures, axis=0)
        print(f"{runs.name} on {task.name}: enrichment {enrichment:.2f}, occlusion drop {drop:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("genome", type=Path)
    parser.add_argument("tasks", type=Path, nargs="*")
    parser.add_argument("-o", "--output", type=Path, required=True, help="for models and runs")
    parser.add_argument("--motifs", type=Path, help="to draw sites from, such as HOCOMOCO's")
    parser.add_argument("--examples", type=int, nargs=3, default=[40_000, 4000, 8000])
    parser.add_argument("--length", type=int, default=64, help="the bases of such an example")
    parser.add_argument("--variants", nargs="+", default=VARIANTS)
    parser.add_argument("--steps", type=int, default=1000, help="of pretraining")
    parser.add_argument("--seeds", type=int, nargs="+", default=[13, 42, 3407])
    parser.add_argument("--epochs", type=int, default=2)
    arguments = parser.parse_args()
    tasks = arguments.tasks + ([write_recognition(arguments)] if arguments.motifs else [])
    if not tasks:
        parser.error("give a TASK, or --motifs")
    folders = [arguments.output / "runs" / variant for variant in arguments.variants]
    for runs in folders:
        model = arguments.output / "models" / runs.name
        budget = dict(size="tiny", window=128, steps=arguments.steps, validation_windows=200)
        train.pretrain(arguments.genome, model, variant=runs.name, resume=True, **budget)
        train.finetune(
            model, tasks, runs, seeds=arguments.seeds, epochs=arguments.epochs, learning_rate=3e-4
        )
        tokenizer = motiftok.Tokenizer.load(model)
        if tokenizer.first_motif_id < len(tokenizer.vocabulary):
            print_reliance(runs, tasks)
    print(as_text(train.compare(folders)), end="")


if __name__ == "__main__":
    main()

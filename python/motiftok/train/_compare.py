"""Scores of classifiers, and of their differences."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def macro_f1(labels: ArrayLike, predictions: ArrayLike) -> float:
    """The mean F1 of the classes that either side has. With a row of predictions for each seed, the mean of theirs."""
    truth = np.asarray(labels)
    scores = []
    for guess in np.atleast_2d(predictions):
        classes = max(truth.max(), guess.max()) + 1
        sizes = np.bincount(truth, minlength=classes) + np.bincount(guess, minlength=classes)
        right = np.bincount(truth[truth == guess], minlength=classes)
        # A class's F1 is twice its right guesses, over its labels and guesses together.
        scores.append(np.mean(2 * right[sizes > 0] / sizes[sizes > 0]))
    return float(np.mean(scores))


def paired_bootstrap(
    labels: ArrayLike, first: ArrayLike, second: ArrayLike, *, draws: int = 2000, seed: int = 0
) -> tuple[float, float]:
    """A 95% interval for the macro-F1 of `first` less that of `second`.

    Each draw resamples the examples, and the seeds if predictions have a row for each, alike for both.
    """
    truth = np.asarray(labels)
    both = np.array([np.atleast_2d(first), np.atleast_2d(second)])
    _, seed_count, example_count = both.shape
    random = np.random.RandomState(seed)
    differences = []
    for _ in range(draws):
        seeds = random.randint(seed_count, size=seed_count)
        examples = random.randint(example_count, size=example_count)
        one, other = (macro_f1(truth[examples], guesses[seeds][:, examples]) for guesses in both)
        differences.append(one - other)
    low, high = np.quantile(differences, [0.025, 0.975])
    return float(low), float(high)


def compare(labels: ArrayLike, predictions: Mapping[str, ArrayLike]) -> dict[str, Any]:
    """Each variant's macro-F1, over its seeds and by seed, and the first variant's lead over each other."""
    (first, leader), *others = predictions.items()
    return {
        "macro_f1": {name: macro_f1(labels, rows) for name, rows in predictions.items()},
        "by_seed": {
            name: [macro_f1(labels, row) for row in np.atleast_2d(rows)]
            for name, rows in predictions.items()
        },
        "intervals": {
            f"{first} - {name}": paired_bootstrap(labels, leader, rows) for name, rows in others
        },
    }

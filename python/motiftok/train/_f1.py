"""Scores of classifiers, and of their differences."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
DRAWS = 2000
_DRAWS_AT_ONCE = 100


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


def resampled_f1(labels: ArrayLike, predictions: ArrayLike, draws: int, seed: int) -> Floats:
    """Macro-F1 in a bootstrap, with a row for each draw and a column for each model.

    `predictions` has a row for each seed of each model. A draw resamples the examples and the seeds,
    alike for all models.
    """
    truth = np.asarray(labels)
    guesses = np.asarray(predictions)
    _, seed_count, example_count = guesses.shape
    classes = np.union1d(truth, guesses)[:, None]
    # These have the axes model, seed, class and example, so a product with a draw's counts sums them.
    is_true = truth == classes
    is_guessed = guesses[:, :, None] == classes
    right = (is_guessed & is_true).astype(np.float32)
    sizes = is_guessed.astype(np.float32) + is_true
    random = np.random.RandomState(seed)
    rows = []
    for first in range(0, draws, _DRAWS_AT_ONCE):
        count = min(_DRAWS_AT_ONCE, draws - first)
        examples = random.randint(example_count, size=(count, example_count))
        weights = np.array([np.bincount(row, minlength=example_count) for row in examples], "f4").T
        totals = sizes @ weights
        by_class = 2 * (right @ weights).astype(np.float64) / totals.clip(1)
        by_seed = by_class.sum(2) / (totals > 0).sum(2)
        seeds = random.randint(seed_count, size=(1, seed_count, count))
        rows.append(np.take_along_axis(by_seed, seeds, 1).mean(1).T)
    return np.concatenate(rows)


def interval(differences: Floats) -> tuple[float, float]:
    """The middle 95% of a bootstrap's draws."""
    low, high = np.quantile(differences, [0.025, 0.975])
    return float(low), float(high)


def paired_bootstrap(
    labels: ArrayLike, first: ArrayLike, second: ArrayLike, *, draws: int = DRAWS, seed: int = 0
) -> tuple[float, float]:
    """A 95% interval for the macro-F1 of `first` less that of `second`.

    Each draw resamples the examples, and the seeds if predictions have a row for each, alike for both.
    """
    scores = resampled_f1(labels, [np.atleast_2d(first), np.atleast_2d(second)], draws, seed)
    return interval(scores[:, 0] - scores[:, 1])

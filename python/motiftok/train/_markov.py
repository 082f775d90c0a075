"""A second-order Markov chain, as the mark that a model of DNA has to beat.

Bases are codes from 0 to 3, in rows. An unknown base, and the padding of a row, are negative.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def count_triples(codes: NDArray[np.int64]) -> Floats:
    """How often each three known bases stand in a row, plus one."""
    first, second, third = codes[:, :-2], codes[:, 1:-1], codes[:, 2:]
    triples = (16 * first + 4 * second + third)[(first >= 0) & (second >= 0) & (third >= 0)]
    return np.bincount(triples, minlength=64).reshape(4, 4, 4).astype(np.float64) + 1


def posteriors(triples: Floats, codes: NDArray[np.int64]) -> Floats:
    """Each position's chances of the four bases.

    They are exact, given all the known bases of the row on both sides, which is what a trained model
    sees. This is the forward-backward algorithm, with two neighbouring bases as its state.
    """
    rows, length = codes.shape
    pairs = triples.sum(2)
    transitions = triples / pairs[..., None]
    allowed = (codes[..., None] < 0) | (codes[..., None] == np.arange(4))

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


def bits_a_base(triples: Floats, codes: NDArray[np.int64], hidden: NDArray[np.bool_]) -> float:
    """The mean loss over the hidden bases that are known."""
    asked = hidden & (codes >= 0)
    total = 0.0
    # A few rows at a time bound the memory.
    for rows in np.array_split(np.arange(len(codes)), 1 + codes.size // (1 << 18)):
        chances = posteriors(triples, np.where(hidden[rows], -1, codes[rows]))[asked[rows]]
        total -= np.log2(chances[np.arange(len(chances)), codes[rows][asked[rows]]]).sum()
    return float(total / asked.sum())

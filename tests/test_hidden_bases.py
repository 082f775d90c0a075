"""The comparison of tokenizers by bits per hidden base."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, example


def test_the_markov_floor_is_the_sum_over_every_filling(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    from hidden_bases import markov_posteriors

    random = np.random.RandomState(0)
    triples = random.rand(4, 4, 4)
    codes = random.randint(4, size=(3, 7))
    hidden = np.array([[1, 1, 0, 0, 0, 1, 1], [0, 0, 1, 1, 1, 0, 1], [0, 1, 0, 1, 0, 0, 0]], bool)
    expected = np.zeros((3, 7, 4))
    for row in range(3):
        choices = [range(4) if hidden[row, at] else [codes[row, at]] for at in range(7)]
        for bases in itertools.product(*choices):
            steps = (
                triples[bases[at : at + 3]] / triples[bases[at : at + 2]].sum() for at in range(5)
            )
            expected[row, range(7), bases] += triples[bases[:2]].sum() * math.prod(steps)
    expected /= expected.sum(-1, keepdims=True)
    assert markov_posteriors(triples, codes, hidden) == pytest.approx(expected)


def test_bits_are_those_of_the_source_whatever_the_tokenizer():
    # Independent bases with these shares take 1.36 bits each. A model that saw an answer would need fewer.
    bases = np.random.RandomState(0).choice(list("ACGT"), 64_000, p=[0.1, 0.7, 0.1, 0.1])
    Path("g.fa").write_text(f">1\n{''.join(bases)}\n")
    budget = ["--steps", 30, "--window", 32, "--layers", 1, "--width", 16, "--learning-rate", 2e-2]
    variants = ["--variants", "k6-ov", "motif-k6-no", "--seeds", 1]
    models = example("hidden_bases.py", "g.fa", *budget, *variants)["models"]
    assert list(models) == ["markov-0", "markov-2", "k6-ov", "motif-k6-no"]
    assert models["markov-0"]["bits"] == pytest.approx(1.36, abs=0.12)
    for figures in models.values():
        assert figures["bits"] == pytest.approx(models["markov-0"]["bits"], abs=0.03)

"""Attribution and occlusion on models whose answers are known, and the scores of classifiers."""

import math
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from conftest import SLICE, jaspar, letters
from transformers import BertForSequenceClassification

import motiftok
from motiftok import interpret
from motiftok.train import bert_config, macro_f1, paired_bootstrap, read_labelled

# Two of the first motif, one of the second, and two single bases.
BASES = "GATTACAG" + "A" + "TGACGTCC" + "GATTACAG" + "C"


@pytest.fixture
def tiled():
    Path("m.jaspar").write_text(jaspar("$x^$", "GATTACAG") + jaspar("P", "TGACGTCC"))
    return motiftok.Tokenizer(motifs="m.jaspar", mode="non-overlap", fallback="nucleotide")


class Sum(torch.nn.Module):
    """The logit of class 1 is the sum of its tokens' weights."""

    device = "cpu"
    config = None

    def __init__(self):
        super().__init__()
        self.weights = torch.nn.Embedding.from_pretrained(
            torch.tensor([[0.0]] * 5 + [[0.5]] * 4 + [[2], [-1]]), freeze=False
        )

    def get_input_embeddings(self):
        return self.weights

    def forward(self, input_ids, attention_mask):
        total = self.weights(input_ids).sum((1, 2))
        return SimpleNamespace(logits=torch.stack([0 * total, total], -1))


def test_a_linear_model_gets_its_own_weights_back(tiled):
    found = interpret.attribute(Sum(), tiled, BASES)
    assert found.target == 1 and found.scores == pytest.approx([2, 0.5, -1, 2, 0.5])
    assert found.by_base() == pytest.approx([0.25] * 8 + [0.5] + [-0.125] * 8 + [0.25] * 8 + [0.5])
    assert found.by_tf() == pytest.approx({"$x^$": 4, "P": -1})
    assert interpret.enrichment([found]) == pytest.approx((5 / 3) / (6 / 5))
    figure = interpret.plot(found, "plot.png")
    assert [text.get_text() for text in figure.axes[0].texts] == ["$x^$", "$x^$", "P"]


def test_occlusion_is_the_drop_in_the_predicted_class(tiled):
    def chance(logit):
        return 1 / (1 + math.exp(-logit))

    drops = interpret.occlusion(Sum(), tiled, [BASES, "AC", "TGACGTCC"], batch_size=2)
    assert drops == pytest.approx([chance(4) - chance(1), 0, chance(1) - 0.5])
    assert interpret.occlusion(Sum(), tiled, [BASES], tf="P") == pytest.approx(
        [chance(4) - chance(5)], abs=1e-6
    )


def test_a_berts_attributions_sum_to_its_change_from_the_baseline(tokenizer):
    torch.manual_seed(0)
    config = bert_config(tokenizer, layers=1, width=32)
    config.initializer_range = 0.2
    model = BertForSequenceClassification(config)
    bases = letters(SLICE)[:60]
    found = interpret.attribute(model, tokenizer, bases, target=0, steps=128)
    assert model.training and found.by_base().sum() == pytest.approx(found.scores.sum())
    logits = (
        model.eval()(torch.tensor([[2, *found.encoding.ids, 3], [2, *[4] * 60, 3]]))
        .logits[:, 0]
        .tolist()
    )
    assert found.scores.sum() == pytest.approx(logits[0] - logits[1], rel=0.01)


def test_macro_f1_and_its_paired_interval():
    assert macro_f1([0, 0, 0, 1], [0, 0, 1, 1]) == pytest.approx((4 / 5 + 2 / 3) / 2)
    labels = np.arange(1000) % 2
    worse = np.where(np.arange(1000) < 100, 1 - labels, labels)
    assert paired_bootstrap(labels, worse, worse, draws=50) == (0, 0)
    # A share of 0.1 in 1,000 has a standard error of 0.0095.
    assert paired_bootstrap(labels, [labels] * 3, [worse] * 3) == pytest.approx(
        (0.0814, 0.1186), abs=0.003
    )


def test_csv_as_people_save_it():
    Path("a.csv").write_bytes('\ufeffLabel, note, sequence\r\n\r\n1 , é, "acgt"\r\n0,,NNA'.encode())
    assert read_labelled("a.csv") == (["acgt", "NNA"], [1, 0])
    for text, message in {
        "sequence;label\n": "header",
        "sequence,label\nAC,x\n": "line 2",
        "sequence,label\n\nAEC,1": "line 3: 'E'",
    }.items():
        Path("a.csv").write_text(text)
        with pytest.raises(motiftok.InputError, match=message):
            read_labelled("a.csv")

"""Alignment features as tensors, and the model that takes them."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import FIXTURES, MAF, SLICE, run, script
from transformers import AutoModel, AutoModelForMaskedLM, ModernBertConfig
from transformers.models.auto.configuration_auto import CONFIG_MAPPING_NAMES

import motiftok
from motiftok.msa import (
    AlignmentCollator,
    AlignmentDataset,
    GPNEmbedding,
    GPNForMaskedLM,
    features,
    gpn_config,
)
from motiftok.torch import Loader, Window

A, T, C, G, GAP = np.eye(5).tolist()
ROW = {"human_sequence": "AcN", "species_sequences": ["T-G", "cna"]}


@pytest.fixture
def alignment():
    run("msa", MAF, "--reference", "hg38", "--genome", SLICE, "-o", "msa")
    return motiftok.Alignment("msa")


def test_features_of_rows_and_their_embedding():
    found = features(ROW)
    assert found["input_ids"].tolist() == [5, 6, 1]
    assert found["aux_features"].tolist() == [T + C, GAP + GAP, G + A]
    batch = AlignmentCollator(masking=None, special_tokens=True)(
        [ROW, {"human_sequence": "G", "species_sequences": ["A", "A"]}]
    )
    assert batch["aux_features"][1].tolist() == [[0] * 10, A + A, *[[0] * 10] * 3]
    embedded = GPNEmbedding(16)(batch["input_ids"], batch["aux_features"])
    assert embedded[0].tolist() == [
        [0] * 16,
        A + T + C + [0],
        C + GAP + GAP + [0],
        GAP + G + A + [0],
        [0] * 16,
    ]
    assert GPNEmbedding(5)(torch.tensor([8, 7, 4])).tolist() == [T, G, [0] * 5]
    with pytest.raises(motiftok.InputError, match="species 1 has 2 bases"):
        features(ROW | {"species_sequences": ["AAA", "AA"]})


def test_the_minus_strand_is_the_reverse_complement(alignment):
    plus, minus = (features(alignment.window("chr16", 170_000, 170_700, strand)) for strand in "+-")
    assert torch.equal(13 - plus["input_ids"].flip(0), minus["input_ids"])
    assert torch.equal(
        plus["aux_features"].view(700, 7, 5).flip(0)[..., [1, 0, 3, 2, 4]],
        minus["aux_features"].view(700, 7, 5),
    )


def test_only_the_reference_is_masked_and_the_model_reloads(alignment):
    windows = list(AlignmentDataset(alignment, 100))[1700:1704]
    masked, plain = (
        AlignmentCollator(masking=masking)(windows) for masking in [motiftok.Masking(), None]
    )
    assert (masked["input_ids"] == 4).any() and torch.equal(
        masked["aux_features"], plain["aux_features"]
    )
    config = gpn_config(
        hidden_size=48, intermediate_size=48, num_hidden_layers=1, num_attention_heads=2
    )
    model = GPNForMaskedLM(config).eval()
    model.save_pretrained("model")
    assert model(**masked).loss == GPNForMaskedLM.from_pretrained("model")(**masked).loss
    output = model(**masked)
    mean = torch.nn.functional.cross_entropy(output.logits.mT, masked["labels"])
    assert output.loss.item() == pytest.approx(mean.item())
    unknown = AlignmentCollator()([np.full((100, 8), b"-")])
    assert model(**unknown).loss == model(**unknown, num_items_in_batch=0).loss == 0


@pytest.mark.parametrize("mode", ["overlap", "non-overlap"])
def test_motif_tokens_get_pooled_features_and_the_tables_conservation(alignment, mode):
    tokenizer = motiftok.Tokenizer(mode=mode)
    cells = alignment.window("chr16", 170_000, 172_000)
    [batch] = Loader([cells], AlignmentCollator(tokenizer, None), 1)
    tokens = tokenizer.encode(cells[:, 0])
    by_base = features(cells)["aux_features"]
    pooled = [
        by_base[start:end].mean(0) for start, end in zip(tokens.starts, tokens.ends, strict=True)
    ]
    assert torch.allclose(batch["aux_features"][0], torch.stack(pooled))
    command = ["tokenize", SLICE, "--mode", mode, "--alignment", "msa", "--regions", "/dev/stdin"]
    rows = [
        line.split("\t")
        for line in run(*command, stdin="chr16 170000 172000").stdout.splitlines()[1:]
    ]
    names = [
        ",".join(np.array(alignment.species)[row]) or "." for row in batch["conserved"][0].numpy()
    ]
    assert names == [row[10] for row in rows] and len(set(names)) > 3
    assert batch["conservation"][0].tolist() == pytest.approx(
        [float(row[9].strip(".") or 0) for row in rows], abs=1e-4
    )


def test_masking_leaks_nothing_through_features_or_conservation(alignment, tokenizer):
    """Other bases in the chosen tiles change tokens and their lengths, but nothing that is shown of a masked one."""
    masking = motiftok.Masking(predict="tokens")
    random = np.random.RandomState(0)
    compared = 0
    for index in range(20):
        cells = alignment.window("chr16", 170_000 + 300 * index, 170_300 + 300 * index)
        chosen = masking.chosen(300, index=index)
        other = cells.copy()
        other[chosen, 0] = random.choice(list(b"ACGT"), chosen.sum())
        batch = AlignmentCollator(tokenizer, masking)(
            [Window(cells, index, 0), Window(other, index, 0)]
        )
        masked = batch["labels"] >= 0
        assert not batch["conserved"][masked].any() and not batch["conservation"][masked].any()
        assert torch.equal(
            batch["aux_features"][0, masked[0]], features(cells)["aux_features"][masked[0]]
        )
        alike = masked[0] == masked[1]
        assert all(torch.equal(*batch[name][:, alike]) for name in batch if name != "labels")
        compared += int((batch["labels"][0] != batch["labels"][1]).sum())
    assert compared > 500


def test_the_benchmark_scores_the_model_beside_its_baselines(alignment):
    figures = json.loads(script("benches/alignment_gain.py", "msa", "--steps", 60)[-1])
    scores = figures["accuracy"]
    assert min(scores["with_alignment"], scores["consensus"]) > 0.6 > scores["without_alignment"]


def logits(model):
    batch = {name: tensor[None] for name, tensor in features(ROW).items()}
    return model.eval()(**batch).logits[0]


def test_a_saved_model_comes_back_as_itself_or_not_at_all():
    old = GPNForMaskedLM.from_pretrained(FIXTURES / "v1/gpn.model")
    expected = torch.tensor(json.loads((FIXTURES / "v1/gpn.json").read_text()))
    torch.testing.assert_close(logits(old), expected)
    with pytest.raises(TypeError, match="gpn_config"):
        GPNForMaskedLM(ModernBertConfig())
    config = gpn_config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2)
    for model in [old, GPNForMaskedLM(config)]:
        model.save_pretrained("model")
        loaded = AutoModelForMaskedLM.from_pretrained("model")
        assert type(loaded) is GPNForMaskedLM and torch.equal(logits(loaded), logits(model))
        # transformers alone knows no such type, and so refuses the folder.
        saved_type = json.loads(Path("model/config.json").read_text())["model_type"]
        assert saved_type not in CONFIG_MAPPING_NAMES
    with pytest.raises(ValueError, match="Unrecognized configuration"):
        AutoModel.from_pretrained("model")


def test_without_masking_the_items_labels_are_in_the_batch():
    batch = AlignmentCollator(masking=None)([ROW | {"labels": 1}, ROW | {"labels": 0}])
    assert batch["labels"].tolist() == [1, 0]
    assert torch.equal(batch["aux_features"][0], features(ROW)["aux_features"])
    with pytest.raises(TypeError, match="not a dict"):
        features(ROW | {"species_sequences": {"cat": "AAA"}})

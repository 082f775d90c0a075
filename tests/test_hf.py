"""The tokenizer for transformers."""

import shutil
from pathlib import Path

import datasets
import pytest
import torch
from conftest import FIXTURES, SLICE, contents, fasta, letters, python
from transformers import (
    AutoTokenizer,
    BertForMaskedLM,
    BertForSequenceClassification,
    Trainer,
    TrainingArguments,
)

import motiftok
from motiftok.hf import MotifTokenizer
from motiftok.torch import Collator, GenomeDataset
from motiftok.train import bert_config, predict, pretrain

SITE = "TTGCCACCAGGGGGCGCTA"


@pytest.fixture(scope="module")
def hf():
    return MotifTokenizer(motiftok.Tokenizer(mode="non-overlap"), model_max_length=200)


def test_special_tokens_offsets_and_ordinary_tf_tokens(hf):
    encoded = hf(SITE, return_offsets_mapping=True, return_special_tokens_mask=True)
    assert hf.convert_ids_to_tokens(encoded.input_ids) == "[CLS] T T <TF:CTCF> T A [SEP]".split()
    assert encoded.offset_mapping == [(0, 0), (0, 1), (1, 2), (2, 17), (17, 18), (18, 19), (0, 0)]
    assert encoded.special_tokens_mask == [1, 0, 0, 0, 0, 0, 1]
    assert hf.decode(encoded.input_ids, skip_special_tokens=True) == "T T <TF:CTCF> T A"
    assert hf.encode(SITE, add_special_tokens=False) == hf.convert_tokens_to_ids(hf.tokenize(SITE))
    assert sorted(hf.all_special_ids) == [0, 1, 2, 3, 4] and len(hf) == 5069
    masked = hf("A C[MASK]N", return_offsets_mapping=True)
    assert masked.input_ids == [2, 5, 6, 4, 1, 3] and masked.offset_mapping[2:5] == [
        (2, 3),
        (3, 9),
        (9, 10),
    ]


def test_padding_truncation_and_pairs(hf):
    options = dict(padding=True, return_offsets_mapping=True, return_tensors="pt")
    batch = hf([SITE, "AC", ""], **options, truncation=True, max_length=5)
    assert batch.input_ids[1:].tolist() == [[2, 5, 6, 3, 0], [2, 3, 0, 0, 0]]
    assert batch.offset_mapping[0].tolist() == [[0, 0], [0, 1], [1, 2], [2, 17], [0, 0]]
    assert batch.attention_mask.sum(1).tolist() == [5, 4, 2]
    assert hf("AC", **options).input_ids.shape == (1, 4)
    assert hf(["AC"], ["G"], padding="max_length", max_length=7, padding_side="left").input_ids == [
        [0, 2, 5, 6, 3, 7, 3]
    ]
    assert (
        len(hf("N" * 300).input_ids) == 302 and len(hf("N" * 300, truncation=True).input_ids) == 200
    )


def test_tokens_and_lists_of_pairs_are_encoded_as_sequences_are(hf):
    for text in [SITE, "ACGTACGTN[MASK]A", "A", ""]:
        assert hf.encode(hf.tokenize(text)) == hf.encode(text)
    options = dict(max_length=8, truncation=True, return_tensors="np")
    expected = hf.encode(SITE, "ACG", **options).tolist()
    assert hf.encode(hf.tokenize(SITE), "ACG", **options).tolist() == expected
    assert hf([("AC", "G"), ["T", SITE]]).data == hf(["AC", "T"], ["G", SITE]).data


def test_spaced_tokens_are_never_joined_into_other_dna(tokenizer):
    overlapping = MotifTokenizer(tokenizer)
    decoded = overlapping.decode(overlapping.encode("ATGGCTACA"))
    for text in ["ATGGCT TGGCTA GGCTAC", "atggct\tgctaca\tacagga", decoded]:
        with pytest.raises(motiftok.InputError, match="spaces"):
            overlapping.encode(text)
    with pytest.raises(motiftok.InputError, match="sequence 1 has spaces"):
        tokenizer.encode_padded(["A", "ATG TGG GGC"])
    for text in ["ATG GCT TAA", "GATTACAGCC TAGGATCCAA\nTTGA", "AAAA\nAAAA \n"]:
        assert tokenizer.encode(text).tokens == tokenizer.encode("".join(text.split())).tokens


def test_auto_tokenizer_loads_it_in_a_fresh_process_and_only_with_motiftok(hf):
    hf.save_pretrained("alone")
    hf.save_pretrained("model")
    bert_config(hf.motiftok).save_pretrained("model")
    done = python(
        f"""
        import sys
        from transformers import AutoTokenizer

        sys.modules["motiftok"] = None
        for folder in ["alone", "model"]:
            for trust in [True, False]:
                try:
                    print(AutoTokenizer.from_pretrained(folder, trust_remote_code=trust))
                except (ImportError, ValueError):
                    pass
        del sys.modules["motiftok"]
        AutoTokenizer.from_pretrained("alone", trust_remote_code=True).save_pretrained("again")
        for folder in ["again", "model"]:
            loaded = AutoTokenizer.from_pretrained(folder)
            print(loaded("{SITE}").input_ids, loaded.model_max_length)
        """
    )
    assert done.stdout.splitlines() == [f"{hf(SITE).input_ids} 200"] * 2


def train(model, prune=True, **parts):
    """Two steps of eight rows. Returns the batches that the model got."""
    batches = []
    model.register_forward_pre_hook(lambda _, __, batch: batches.append(batch), with_kwargs=True)
    arguments = TrainingArguments(
        "out", max_steps=2, use_cpu=True, report_to=[], save_steps=2, remove_unused_columns=prune
    )
    Trainer(model, arguments, **parts).train()
    return batches


def unpadded(batches, name):
    return [
        row[attended == 1].tolist()
        for batch in batches
        for row, attended in zip(batch[name], batch["attention_mask"], strict=True)
    ]


def assert_masked_forms_of(texts, batches, tokenizer):
    """Each text came once, with labels at its masks and nowhere else."""
    for batch in batches:
        masked = batch["input_ids"] == 4
        assert masked.any() and torch.equal(masked, batch["labels"] != -100)
        batch["restored"] = torch.where(masked, batch["labels"], batch["input_ids"])
    expected = [[2, *tokenizer.encode(text).ids.tolist(), 3] for text in texts]
    assert sorted(unpadded(batches, "restored")) == sorted(expected)


def test_it_works_with_datasets_map_and_trainer(hf):
    dna = letters(SLICE)
    texts = [dna[100 * index :][: 85 + index] for index in range(16)]
    labels = [0, 1] * 8
    data = datasets.Dataset.from_dict({"text": texts, "label": labels})
    data = data.map(
        lambda rows: hf(rows["text"], return_offsets_mapping=True), batched=True, num_proc=2
    )
    ids = [[2, *hf.motiftok.encode(text).ids.tolist(), 3] for text in texts]
    assert list(data["input_ids"]) == ids

    config = bert_config(hf.motiftok, layers=1, width=16)
    batches = train(BertForSequenceClassification(config), train_dataset=data, processing_class=hf)
    seen_labels = [label for batch in batches for label in batch["labels"].tolist()]
    seen = zip(unpadded(batches, "input_ids"), seen_labels, strict=True)
    assert sorted(seen) == sorted(zip(ids, labels, strict=True))
    assert MotifTokenizer.from_pretrained("out/checkpoint-2").motiftok.hash == hf.motiftok.hash

    Path("g.fa").write_text(fasta(*texts))
    for dataset, prune in [(data, False), (GenomeDataset("g.fa", 100), True)]:
        parts = {
            "train_dataset": dataset,
            "data_collator": Collator(hf.motiftok, motiftok.Masking(predict="tokens")),
        }
        assert_masked_forms_of(texts, train(BertForMaskedLM(config), prune, **parts), hf.motiftok)


def test_each_way_of_saving_loads_the_other_way(hf):
    hf.save_pretrained("pretrained")
    assert motiftok.Tokenizer.load("pretrained").hash == hf.motiftok.hash
    hf.motiftok.save("saved")
    loaded = MotifTokenizer.from_pretrained("saved")
    assert loaded.motiftok.hash == hf.motiftok.hash and loaded(SITE) == hf(SITE)
    bert_config(hf.motiftok).save_pretrained("saved")
    assert AutoTokenizer.from_pretrained("saved")(SITE) == hf(SITE)
    loaded.save_pretrained("again")
    assert "saved" not in Path("again/tokenizer_config.json").read_text()
    with pytest.raises(FileExistsError, match="another tokenizer"):
        MotifTokenizer(motiftok.Tokenizer(variant="nucleotide")).save_pretrained("saved")


@pytest.mark.parametrize(
    "name",
    ["tokenizer_config.json", "added_tokens.json", "motiftok.bin", "tokenization_motiftok.py"],
)
def test_saving_replaces_only_its_own_files(name):
    wrapped = MotifTokenizer(motiftok.Tokenizer(variant="nucleotide"))
    wrapped.add_tokens(["[HUMAN]"])
    wrapped.save_pretrained("model")
    Path("model/notes.txt").write_text("mine")
    before = contents("model")
    wrapped.save_pretrained("model")
    assert contents("model") == before
    Path("model", name).write_text('{"mine": 1}')
    before = contents("model")
    with pytest.raises(FileExistsError, match=name):
        wrapped.save_pretrained("model")
    assert contents("model") == before


def test_a_folder_of_the_last_release_opens_and_may_be_saved_over():
    shutil.copytree(FIXTURES / "v1/kmer.pretrained", "model")
    expected = motiftok.Tokenizer.load(FIXTURES / "v1/kmer.tokenizer")
    loaded = AutoTokenizer.from_pretrained("model")
    assert loaded(SITE).input_ids[1:-1] == expected.encode(SITE).ids.tolist()
    assert loaded.model_max_length == 200
    loaded.save_pretrained("model")
    assert motiftok.Tokenizer.load("model").hash == expected.hash


def test_a_dicts_keys_are_not_read_as_dna(hf):
    with pytest.raises((TypeError, ValueError)):
        hf({"a": SITE})
    with pytest.raises(TypeError, match="not a dict"):
        predict(None, hf.motiftok, {"a": SITE})


def test_an_older_transformers_is_told_which_version_is_needed():
    Path("transformers.py").write_text('__version__ = "4.57.1"')
    done = python("import motiftok.hf", status=1)
    assert "ImportError: motiftok.hf needs transformers 5, and this is 4.57.1" in done.stderr


def test_batches_that_run_out_are_an_error(hf):
    model = BertForMaskedLM(bert_config(hf.motiftok, layers=1, width=8))
    batches = [Collator(hf.motiftok)([SITE])] * 2
    assert len(pretrain(model, batches, 3)) == 3 and len(pretrain(model, iter(batches), 2)) == 2
    for few, count in [(iter(batches), 2), ([], 0)]:
        with pytest.raises(motiftok.InputError, match=f"ran out after {count} of 3 steps"):
            pretrain(model, few, 3)

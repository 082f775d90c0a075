"""The examples that go from a corpus to a fine-tuned model."""

from pathlib import Path

import pytest
import torch
from conftest import SLICE, example, letters
from transformers import BertForMaskedLM

import motiftok
from motiftok.torch import Collator, Loader, StoreDataset

DNA = letters(SLICE).upper()


def test_a_corpus_is_trained_on_three_times_and_its_model_is_fine_tuned():
    Path("g.fa").write_text(f">1\n{DNA[:4096]}\n>8\n{DNA[4096:6016]}\n")
    options = dict(variant="k6-no", background="train", window=64, test="none")
    motiftok.make_corpus("g.fa", "corpus", **options)
    model = ["--layers", 1, "--width", 32, "--batch-size", 16, "--learning-rate", 5e-3]
    figures = example("pretrain.py", "corpus", *model, "-o", "models/mine")
    assert figures["steps"] == 3 * 4 and len(figures["validation_losses"]) == 3

    held_out = StoreDataset("corpus/validation")
    [batch] = Loader(held_out, Collator(None, motiftok.Masking(predict="tokens")), len(held_out))
    with torch.no_grad():
        loss = BertForMaskedLM.from_pretrained("models/mine")(**batch).loss.item()
    assert figures["validation_losses"][-1] == pytest.approx(loss, abs=1e-4)
    assert motiftok.Tokenizer.load("models/mine").hash == held_out.store.tokenizer_hash

    for split in ["train", "dev", "test"]:
        Path(f"{split}.csv").write_text("sequence,label\n" + "AAAAAA,0\nCCCCCC,1\n" * 160)
    flags = ["--pretrained", "models", "--variants", "mine", "--smoke", "--learning-rate", 2e-2]
    assert example("finetune.py", ".", *flags, "--epochs", 3)["macro_f1"] == {"mine": 1}

    Path("corpus/report.tsv").unlink()
    with pytest.raises(SystemExit, match="no finished corpus"):
        example("pretrain.py", "corpus")

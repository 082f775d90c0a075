"""Trains a tiny BERT under a plain `Trainer`, and saves it so that it describes itself.

python examples/own_trainer.py GENOME MODEL
"""

import sys
from pathlib import Path

from transformers import BertForMaskedLM, Trainer, TrainingArguments

import motiftok
from motiftok.hf import MotifTokenizer
from motiftok.torch import Collator, GenomeDataset
from motiftok.train import bert_config, describe

genome, folder = sys.argv[1:]
Path(folder).mkdir()
tokenizer = motiftok.Tokenizer(device="cpu")
masking = motiftok.Masking()
model = BertForMaskedLM(bert_config(tokenizer, layers=1, width=64))
describe(model.config, tokenizer, masking)

trainer = Trainer(
    model,
    TrainingArguments(folder, num_train_epochs=1, save_strategy="no", report_to="none"),
    data_collator=Collator(tokenizer, masking, repeat_weight=0.1),
    train_dataset=GenomeDataset(genome, 128, split="train", max_unknown=0.05),
)
trainer.train()
model.save_pretrained(folder)
MotifTokenizer(tokenizer).save_pretrained(folder)

"""Labelled sequences, and classifiers of them."""

import copy
import csv
import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import BertForMaskedLM, BertForSequenceClassification

from .. import _native
from .._calls import Path
from .._errors import InputError
from .._letters import check_batch
from .._tokenizer import Tokenizer
from ..torch import Collator, Loader, Window
from ._loop import Batch, optimize

_MAX_LABEL = 9999


class Labelled(NamedTuple):
    sequences: list[str]
    labels: list[int]


def _is_label(text: str) -> bool:
    # The length is checked first, because `int` raises an error on thousands of digits.
    return text.isdecimal() and len(text) < 9 and int(text) <= _MAX_LABEL


def read_labelled(path: Path) -> Labelled:
    """Reads GUE's CSV, plain or compressed: a `sequence` column, and a `label` column of numbers from 0."""
    data = Labelled([], [])
    reader = csv.reader(io.StringIO(_native.read_text(path), newline=""), skipinitialspace=True)
    rows = ([cell.strip() for cell in row] for row in reader if "".join(row).strip())
    try:
        header = [name.lower() for name in next(rows, [])]
        if header.count("sequence") != 1 or header.count("label") != 1:
            raise InputError(
                f"{path}: the header must name one `sequence` and one `label`, with a comma between"
            )
        for row in rows:
            cells = dict(zip(header, row, strict=False))
            sequence = cells.get("sequence", "")
            label = cells.get("label", "")
            if not sequence or not _is_label(label):
                raise InputError(
                    f"{path}, line {reader.line_num}: expected a sequence, and a label from 0 to {_MAX_LABEL}"
                )
            if odd := set(sequence.upper()).difference("ACGTUNRYSWKMBDHVX- "):
                raise InputError(
                    f"{path}, line {reader.line_num}: {min(odd)!r} is not a DNA base or an IUPAC code"
                )
            data.sequences.append(sequence)
            data.labels.append(int(label))
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from None
    if not data.labels:
        raise InputError(f"{path}: the file holds no sequence")
    return data


def finetune(
    pretrained: BertForMaskedLM,
    tokenizer: Tokenizer,
    train: Labelled,
    *,
    seed: int = 13,
    epochs: int = 3,
    batch_size: int = 32,
    learning_rate: float = 1e-4,
) -> BertForSequenceClassification:
    """Trains a classifier that starts from a copy of `pretrained`, on that model's device."""
    torch.manual_seed(seed)
    config = copy.deepcopy(pretrained.config)
    # There are at least two classes, since transformers would take one for a regression.
    config.num_labels = max(1, *train.labels) + 1
    model = BertForSequenceClassification(config)
    model.bert.load_state_dict(pretrained.bert.state_dict(), strict=False)
    tokenize = Collator(tokenizer, None, max_length=config.max_position_embeddings)

    def collate(windows: list[Window]) -> Batch:
        labels = torch.tensor([train.labels[window.index] for window in windows])
        return tokenize(windows) | {"labels": labels}

    loader = Loader(train.sequences, collate, batch_size, seed=seed, device=pretrained.device)
    optimize(model.to(pretrained.device), loader, epochs * len(loader), learning_rate)
    return model.eval()


@torch.no_grad()
def predict(
    model: Any, tokenizer: Tokenizer, sequences: Sequence[str], batch_size: int = 256
) -> NDArray[np.int64]:
    """The class of each sequence."""
    check_batch(sequences)
    collator = Collator(tokenizer, None, max_length=model.config.max_position_embeddings)
    loader = Loader(
        sequences, collator, batch_size, shuffle=False, device=model.device, rank=0, world_size=1
    )
    return torch.cat([model.eval()(**batch).logits.argmax(-1) for batch in loader]).cpu().numpy()

"""Calling a user's model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

import torch

from .._letters import Letters
from .._tokenizer import Tokenizer
from ..torch import Collator, Window

if TYPE_CHECKING:
    from ..hf import MotifTokenizer

AnyTokenizer: TypeAlias = "Tokenizer | MotifTokenizer"


def unwrapped(tokenizer: AnyTokenizer) -> Tokenizer:
    """The tokenizer itself, or the one inside a `MotifTokenizer`."""
    inner = getattr(tokenizer, "motiftok", tokenizer)
    if not isinstance(inner, Tokenizer):
        kind = type(tokenizer).__name__
        raise TypeError(f"tokenizer= takes a Tokenizer or a MotifTokenizer, not {kind}")
    return inner


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    training = model.training
    try:
        yield model.eval()
    finally:
        model.train(training)


def max_tokens(model: Any) -> int | None:
    positions: int | None = getattr(model.config, "max_position_embeddings", None)
    # RoBERTa and its kin count positions from just after the id of padding.
    embeddings = getattr(getattr(model, "base_model", None), "embeddings", None)
    padding = getattr(getattr(embeddings, "position_embeddings", None), "padding_idx", None)
    return positions if positions is None or padding is None else positions - int(padding) - 1


def model_inputs(
    model: Any, tokenizer: Tokenizer, sequences: Sequence[Letters]
) -> tuple[torch.Tensor, torch.Tensor]:
    """The ids and the attention mask, on the model's device."""
    windows = [Window(sequence, index, 0) for index, sequence in enumerate(sequences)]
    batch = Collator(tokenizer, None, max_length=max_tokens(model))(windows)
    return batch["input_ids"].to(model.device), batch["attention_mask"].to(model.device)

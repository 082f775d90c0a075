"""Opening and calling a user's model."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import torch

from .._calls import Path, as_path, is_path, named
from .._description import check_tokenizer, description_of
from .._errors import DamagedError, InputError, SettingError
from .._letters import Letters
from .._tokenizer import PRETRAINED_FILE, SAVED_FILE, Tokenizer
from ..torch import Collator, Window

if TYPE_CHECKING:
    from ..hf import MotifTokenizer

AnyTokenizer: TypeAlias = "Tokenizer | MotifTokenizer"
Result = TypeVar("Result")


def load_weights(folder: Path) -> Any:
    """A saved masked language model or sequence classifier, on the host. Nothing is downloaded."""
    # Importing these loads transformers' models, which takes seconds.
    from transformers import AutoModelForMaskedLM, AutoModelForSequenceClassification

    folder = as_path("model", folder)
    if not os.path.isfile(config_file := os.path.join(folder, "config.json")):
        raise InputError(f"{folder} is not the folder of a finished model: it has no config.json")
    try:
        with open(config_file, "rb") as file:
            [name] = json.load(file)["architectures"]
        kind: Any = AutoModelForMaskedLM
        if name == "GPNForMaskedLM":
            from ..msa import GPNForMaskedLM as kind
        elif name.endswith("ForSequenceClassification"):
            kind = AutoModelForSequenceClassification
        model, report = kind.from_pretrained(
            folder, local_files_only=True, trust_remote_code=False, output_loading_info=True
        )
    # The libraries that read the files have many kinds of errors, with no common base.
    except Exception as error:
        raise DamagedError(f"{folder}: the model cannot be loaded: {error!r}") from error
    if type(model).__name__ != name or report["missing_keys"]:
        raise InputError(
            f"{folder} holds a {name}, and no whole masked language model or sequence classifier"
        )
    return model


def load(folder: Path, tokenizer: "AnyTokenizer | Path | None" = None) -> tuple[Any, Tokenizer]:
    """The model in a folder, on a GPU if there is one, and its tokenizer.

    Only a folder that holds no tokenizer needs one to be given, which may be a saved one.
    """
    if isinstance(tokenizer, str | os.PathLike):
        tokenizer = Tokenizer.load(tokenizer)
    model = load_weights(folder)
    if any(os.path.exists(os.path.join(folder, name)) for name in [PRETRAINED_FILE, SAVED_FILE]):
        saved = Tokenizer.load(folder)
        tokenizer = tokenizer or saved
        check_tokenizer(saved.hash, _unwrapped(tokenizer).hash)
    elif tokenizer is None and is_gpn(model):
        tokenizer = Tokenizer(variant="nucleotide")
    elif tokenizer is None:
        raise InputError(
            f"{folder} holds no tokenizer; give the model's own as {named('tokenizer')}"
        )
    check_tokenizer(description_of(model.config).tokenizer, _unwrapped(tokenizer).hash)
    return model.to("cuda" if torch.cuda.is_available() else "cpu"), _unwrapped(tokenizer)


def takes_model(function: Callable[..., Result]) -> Callable[..., Result]:
    """Checks a call's `model` against its `tokenizer`, and lets a folder stand for both."""

    @wraps(function)
    def call(model: Any, *arguments: Any, **keywords: Any) -> Result:
        tokenizer = keywords.pop("tokenizer", None)
        if tokenizer is None and arguments and (_is_tokenizer(arguments[0]) or not is_path(model)):
            tokenizer, arguments = arguments[0], arguments[1:]
        if is_path(model):
            model, tokenizer = load(model, tokenizer)
        tokenizer = _unwrapped(tokenizer)
        check_tokenizer(description_of(getattr(model, "config", None)).tokenizer, tokenizer.hash)
        return function(model, tokenizer, *arguments, **keywords)

    return call


def _is_tokenizer(argument: object) -> bool:
    return argument is None or isinstance(getattr(argument, "motiftok", argument), Tokenizer)


def _unwrapped(tokenizer: object) -> Tokenizer:
    """The tokenizer itself, or the one inside a `MotifTokenizer`."""
    inner = getattr(tokenizer, "motiftok", tokenizer)
    if not isinstance(inner, Tokenizer):
        kind = type(tokenizer).__name__
        raise TypeError(f"tokenizer= takes a Tokenizer or a MotifTokenizer, not {kind}")
    return inner


def is_gpn(model: Any) -> bool:
    return getattr(model.config, "model_type", None) == "motiftok-gpn"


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


def class_logits(model: Any, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """A classifier's logits. A single one becomes two, whose softmax is its sigmoid."""
    logits: torch.Tensor = model(input_ids=ids, attention_mask=mask).logits
    if logits.ndim != 2:
        raise SettingError(f"{type(model).__name__} is no sequence classifier; fine-tune it first")
    return torch.cat([-logits, logits], -1) / 2 if logits.shape[-1] == 1 else logits

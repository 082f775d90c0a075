"""New masked language models: the built-in sizes, and any other by its configuration."""

import json
import os
from collections.abc import Mapping
from typing import Any

import torch
from transformers import MODEL_FOR_MASKED_LM_MAPPING, AutoConfig, AutoModelForMaskedLM, BertConfig

from .. import _native
from .._calls import Path, named
from .._description import BASE_IDS, KEY, describe, record
from .._errors import InputError, SettingError
from .._stores import Alignment
from .._tokenizer import CLS, MASK, PAD, SEP, Masking, Tokenizer
from ..interpret._models import max_tokens

# The layers, the width, and the default learning rate.
SIZES = {"tiny": (2, 64, 3e-3), "small": (6, 512, 5e-4), "base": (12, 768, 1e-4)}
_SPECIAL_IDS = dict(
    pad_token_id=PAD,
    bos_token_id=CLS,
    cls_token_id=CLS,
    eos_token_id=SEP,
    sep_token_id=SEP,
    mask_token_id=MASK,
)
# The entries of a config.json that speak of an earlier model's weights, training or calls.
_NOT_ARCHITECTURE = [
    "architectures",
    "auto_map",
    "dtype",
    "torch_dtype",
    "_name_or_path",
    "return_dict",
    KEY,
]
# The first logit of a token that is never an answer.
_NEVER = -20.0


def bert_config(
    tokenizer: Tokenizer,
    *,
    layers: int = 6,
    width: int = 512,
    max_length: int = 514,
    dropout: float = 0.1,
) -> BertConfig:
    """By default the paper's BERT-small, with 8 heads and a feed-forward width of 2,048.

    It records the tokenizer, and the model is then refused with any other.
    """
    config = BertConfig(
        vocab_size=len(tokenizer.vocabulary),
        pad_token_id=PAD,
        max_position_embeddings=max_length,
        hidden_dropout_prob=dropout,
        attention_probs_dropout_prob=dropout,
        # Beside a folder's vocab.txt, AutoTokenizer would otherwise take BERT's own tokenizer.
        tokenizer_class="MotifTokenizer",
        **_shape(layers, width),
    )
    describe(config, tokenizer)
    return config


def _shape(layers: int, width: int) -> dict[str, Any]:
    return dict(
        num_hidden_layers=layers,
        hidden_size=width,
        num_attention_heads=max(2, width // 64),
        intermediate_size=4 * width,
    )


def sized(size: str, window: int, alignment: Alignment | None) -> dict[str, Any]:
    """The architecture of a built-in size, as the entries of a config.json."""
    layers, width, _ = SIZES[size]
    # [CLS] and [SEP] take a position each.
    positions = {"max_position_embeddings": window + 2}
    if size != "tiny" and alignment is None:
        return {"model_type": "bert", **_shape(layers, width), **positions}
    if alignment is not None:
        # The model must be wider than its input.
        width = max(width, 64 * (5 * (1 + len(alignment.species)) // 64 + 1))
    # ModernBERT's positions are relative. BERT would spend a short run on learning which are neighbours.
    return {
        "model_type": "modernbert",
        **_shape(layers, width),
        **positions,
        "intermediate_size": 2 * width,
        "num_attention_heads": max(4, width // 64),
        # The default of 0.02 suits a width of 768. A narrow model would be slow to find its neighbours.
        "initializer_range": round(0.5 / width**0.5, 3),
        "layer_types": ["full_attention"] * layers,
        # The default suits texts of thousands of tokens, and would hardly turn within a window.
        "global_rope_theta": float(window),
        "attention_bias": True,
        "classifier_pooling": "mean",
    }


def configured(config: Path | Mapping[str, Any], window: int) -> dict[str, Any]:
    """The architecture in a config.json, in its folder, or in a dict of its entries."""
    entries: Any = config
    if not isinstance(config, Mapping):
        path = os.path.join(config, "config.json") if os.path.isdir(config) else config
        try:
            entries = json.loads(_native.read_text(path))
        except json.JSONDecodeError as error:
            raise InputError(f"{path} is not JSON: {error}") from None
    if not isinstance(entries, Mapping) or "model_type" not in entries:
        raise InputError(f'{named("config")} needs a "model_type", such as "modernbert"')
    kept = {name: value for name, value in entries.items() if name not in _NOT_ARCHITECTURE}
    # Beside [CLS] and [SEP], RoBERTa and its kin spend one or two positions on padding.
    return {"max_position_embeddings": window + 4} | kept


def new_model(
    architecture: Mapping[str, Any],
    tokenizer: Tokenizer,
    masking: Masking,
    window: int,
    alignment: Alignment | None,
) -> Any:
    """A model with random weights, which describes itself."""
    entries = {**architecture, **_SPECIAL_IDS, "vocab_size": len(tokenizer.vocabulary)}
    kind = entries.pop("model_type")
    if alignment is not None:
        from ..msa._model import GPNConfig

        if kind not in ("modernbert", GPNConfig.model_type):
            raise SettingError(
                f"a model of an alignment is a modernbert, and {named('config')} is a {kind}"
            )
        kind = GPNConfig.model_type
        entries["tie_word_embeddings"] = False
    try:
        config = AutoConfig.for_model(kind, **entries | {"tokenizer_class": "MotifTokenizer"})
        if type(config) not in MODEL_FOR_MASKED_LM_MAPPING or getattr(config, "is_decoder", False):
            raise ValueError("it is not a masked architecture")
        model = AutoModelForMaskedLM.from_config(config, trust_remote_code=False)
    # Each architecture has its own checks, whose errors have no common base.
    except Exception as error:
        reason = str(error).partition(" Should contain one of")[0]
        raise SettingError(f"{named('config')} gives no {kind} model: {reason}") from error
    if (limit := max_tokens(model)) is not None and limit < window + 2:
        raise SettingError(
            f"{named('window', window)} needs {window + 2} positions, and the model has {limit}"
        )
    describe(model.config, tokenizer, masking, alignment)
    record(model.config, window=window)
    if masking.predict == "bases":
        _rule_out_other_tokens(model)
    return model


@torch.no_grad()
def _rule_out_other_tokens(model: Any) -> None:
    """Only bases are ever answers. Learning that would cost a large vocabulary its first steps."""
    bias = getattr(model.get_output_embeddings(), "bias", None)
    if bias is not None:
        bias.fill_(_NEVER)
        bias[BASE_IDS.start : BASE_IDS.stop] = 0

"""GPN-MSA's input layer, and a masked language model that has it."""

from typing import Any

import torch
from torch import nn
from transformers import AutoConfig, AutoModelForMaskedLM, ModernBertConfig, ModernBertForMaskedLM

from .._description import description_of, record, species_of
from .._errors import SettingError
from .._stores import Alignment
from .._tokenizer import CLS, IGNORED, PAD, SEP

# For each id of the nucleotide vocabulary, its place in A, T, C, G, -. Special tokens have none.
_PLACES = [-1, 4, -1, -1, -1, 0, 2, 3, 1]


class GPNEmbedding(nn.Module):
    """The reference base's one-hot, then `aux_features`, then zeros. It has no parameters."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.hidden_size = hidden_size

    def forward(
        self, input_ids: torch.Tensor, aux_features: torch.Tensor | None = None
    ) -> torch.Tensor:
        places = input_ids.new_tensor(_PLACES)[input_ids]
        embedded = (places[..., None] == torch.arange(5, device=places.device)).float()
        if aux_features is not None:
            embedded = torch.cat([embedded, aux_features.float()], dim=-1)
        if embedded.shape[-1] > self.hidden_size:
            raise SettingError(
                f"the features are {embedded.shape[-1]} wide, and the hidden size only {self.hidden_size}"
            )
        return nn.functional.pad(embedded, (0, self.hidden_size - embedded.shape[-1]))


class GPNConfig(ModernBertConfig):
    """ModernBERT's settings, as a model type of their own.

    Under ModernBERT's type, the Auto classes would load a model that ignores the alignment.
    """

    model_type = "motiftok-gpn"


def gpn_config(alignment: Alignment | None = None, **options: Any) -> ModernBertConfig:
    """A `ModernBertConfig` for the nucleotide vocabulary. The hidden size needs 5 for each species and 5 more.

    It records the species of `alignment`, and the model is then refused with any others.
    """
    ids = dict(
        pad_token_id=PAD, bos_token_id=CLS, cls_token_id=CLS, eos_token_id=SEP, sep_token_id=SEP
    )
    config = GPNConfig(**options, **ids, vocab_size=len(_PLACES), tie_word_embeddings=False)
    if alignment is not None:
        record(config, species=species_of(alignment))
    return config


class GPNForMaskedLM(ModernBertForMaskedLM):
    """ModernBERT, with `GPNEmbedding` in place of its token embeddings."""

    config_class = GPNConfig

    def __init__(self, config: ModernBertConfig) -> None:
        if not isinstance(config, GPNConfig):
            raise TypeError("GPNForMaskedLM takes a configuration from gpn_config()")
        # A configuration that was read from a file has that file's type, which may be ModernBERT's.
        config.__dict__.pop("model_type", None)
        super().__init__(config)
        self.gpn_embedding = GPNEmbedding(config.hidden_size)

    def forward(
        self,
        input_ids: torch.Tensor,
        aux_features: torch.Tensor | None = None,
        attention_mask: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        **options: Any,
    ) -> Any:
        if "conserved" in options:
            raise SettingError("GPNForMaskedLM takes single bases, not motif tokens")
        species = description_of(self.config).species
        if species is not None and aux_features is not None:
            if (given := aux_features.shape[-1] // 5) != len(species) - 1:
                raise SettingError(
                    f"the features have {given} species, and the model is for {len(species) - 1}"
                )
        # The token embeddings play no part, but distributed training expects a gradient for every
        # parameter. Adding zero times one of them gives them one.
        unused = 0 * self.get_input_embeddings().weight[0, 0]
        embedded = self.gpn_embedding(input_ids, aux_features).to(self.dtype) + unused
        if labels is not None:
            # The loss is a sum over this count, so a batch with no label gives 0 and not NaN.
            count = options.get("num_items_in_batch")
            count = (labels != IGNORED).sum() if count is None else torch.as_tensor(count)
            options["num_items_in_batch"] = count.clamp(min=1)
        return super().forward(
            inputs_embeds=embedded, attention_mask=attention_mask, labels=labels, **options
        )


AutoConfig.register(GPNConfig.model_type, GPNConfig, exist_ok=True)
AutoModelForMaskedLM.register(GPNConfig, GPNForMaskedLM, exist_ok=True)

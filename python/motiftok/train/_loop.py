"""The optimiser's loop, and masked-language-model pretraining."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import distributed, nn
from transformers import BertConfig, BertForMaskedLM, get_linear_schedule_with_warmup

from .._errors import InputError
from .._tokenizer import IGNORED, PAD, Tokenizer

Batch = dict[str, torch.Tensor]


def bert_config(
    tokenizer: Tokenizer,
    *,
    layers: int = 6,
    width: int = 512,
    max_length: int = 514,
    dropout: float = 0.1,
) -> BertConfig:
    """By default the paper's BERT-small, with 8 heads and a feed-forward width of 2,048."""
    return BertConfig(
        vocab_size=len(tokenizer.vocabulary),
        pad_token_id=PAD,
        max_position_embeddings=max_length,
        num_hidden_layers=layers,
        hidden_size=width,
        num_attention_heads=max(2, width // 64),
        intermediate_size=4 * width,
        hidden_dropout_prob=dropout,
        attention_probs_dropout_prob=dropout,
        # Beside a folder's vocab.txt, AutoTokenizer would otherwise take BERT's own tokenizer.
        tokenizer_class="MotifTokenizer",
    )


def optimize(
    model: nn.Module,
    batches: Iterable[Batch],
    steps: int,
    learning_rate: float,
    after_step: Callable[[int, torch.Tensor], object] = lambda step, loss: None,
) -> list[float]:
    """AdamW with a warm-up and a linear decay, going through `batches` as often as it takes.

    `model(**batch)["loss"]` is minimised, across the ranks if there are several. Returns each loss.
    """
    device = next(model.parameters()).device
    optimizer = torch.optim.AdamW(model.parameters(), learning_rate, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    if distributed.is_available() and distributed.is_initialized():
        model = nn.parallel.DistributedDataParallel(model)

    def endless() -> Iterator[Batch]:
        given = 0
        while True:
            before = given
            for batch in batches:
                given += 1
                yield batch
            if given == before:
                raise InputError(
                    f"the batches ran out after {given} of {steps} steps; "
                    "give a Loader or a list, which can be gone through again"
                )

    losses = []
    for step, batch in zip(range(1, steps + 1), endless(), strict=False):
        model.train()
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            loss = model(**{name: tensor.to(device) for name, tensor in batch.items()})["loss"]
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        losses.append(loss.detach())
        after_step(step, losses[-1])
    return [float(loss) for loss in losses]


class _MaskedOnly(nn.Module):
    """Computes logits only where there is a label, which for a small model is most of the saving."""

    def __init__(self, model: BertForMaskedLM) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, labels: torch.Tensor, loss_weight: torch.Tensor | None = None, **inputs: torch.Tensor
    ) -> Batch:
        """The mean `loss` of the masked tokens, and the `weight` that they have in all."""
        masked = labels != IGNORED
        logits = self.model.cls(self.model.bert(**inputs).last_hidden_state[masked])
        losses = nn.functional.cross_entropy(logits, labels[masked], reduction="none")
        weights = torch.ones_like(losses) if loss_weight is None else loss_weight[masked]
        weight = weights.sum()
        # A batch with no masked token has a loss of zero, where a plain mean would be NaN.
        return {"loss": (weights * losses).sum() / weight.clamp(min=1e-9), "weight": weight}


def pretrain(
    model: BertForMaskedLM,
    batches: Iterable[Batch],
    steps: int,
    learning_rate: float = 5e-4,
    **options: Any,
) -> list[float]:
    """`optimize`, for a BERT on a `Collator`'s batches. Tokens count by any `loss_weight`."""
    return optimize(_MaskedOnly(model), batches, steps, learning_rate, **options)


@torch.no_grad()
def evaluate(model: BertForMaskedLM, batches: Iterable[Batch]) -> float:
    """A BERT's mean loss, in nats, over all the masked tokens of a `Collator`'s batches.

    They count by any `loss_weight`. If there are several ranks, each must call this with its own
    batches, and gets the mean over all.
    """
    device = next(model.parameters()).device
    was_training = model.training
    masked_only = _MaskedOnly(model).eval()
    sums = torch.zeros(2, dtype=torch.float64, device=device)
    try:
        for batch in batches:
            batch = {name: tensor.to(device) for name, tensor in batch.items()}
            with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
                result = masked_only(**batch)
            sums += torch.stack([result["loss"] * result["weight"], result["weight"]])
    finally:
        model.train(was_training)
    if distributed.is_available() and distributed.is_initialized():
        distributed.all_reduce(sums)
    total, weight = sums.tolist()
    if weight == 0:
        raise InputError("the batches hold no masked token")
    return float(total / weight)

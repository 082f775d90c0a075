"""The loss of any masked language model."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import distributed, nn

from .._calls import is_path
from .._description import BASE_IDS, check_objective, description_of
from .._errors import InputError, SettingError
from .._tokenizer import IGNORED
from ..interpret._models import evaluating, load
from . import _ranks
from ._checks import check_batches

Batch = dict[str, torch.Tensor]


def _summed_loss(model: Any, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
    """The sum of the masked tokens' losses, each times any `loss_weight`, and the sum of the weights."""
    inputs = dict(batch)
    labels = inputs.pop("labels")
    loss_weight = inputs.pop("loss_weight", None)
    masked = labels != IGNORED
    bare = model.module if isinstance(model, nn.parallel.DistributedDataParallel) else model
    if description_of(bare.config).species is not None and "aux_features" not in batch:
        raise SettingError("the model was trained on an alignment, and this batch has none")
    # The logits of every position would take most of a small model's time, and gigabytes in a large
    # batch. So the last layer is shown only the positions that have a label.
    last_layer = bare.get_output_embeddings() or nn.Identity()
    with last_layer.register_forward_pre_hook(lambda _, hidden: hidden[0][masked]):
        logits = model(**inputs).logits
    # Some architectures use that layer's weights without calling it.
    logits = logits[masked] if logits.ndim == 3 else logits
    losses = nn.functional.cross_entropy(logits.float(), labels[masked], reduction="none")
    weights = torch.ones_like(losses) if loss_weight is None else loss_weight[masked]
    return (weights * losses).sum(), weights.sum()


def masked_loss(model: Any, batch: Batch) -> torch.Tensor:
    """The mean loss of the masked tokens. With none it is zero, where a plain mean would be NaN."""
    total, weight = _summed_loss(model, batch)
    return total / weight.clamp(min=1e-9)


def objective_of(batch: Batch) -> str | None:
    """What a batch asks for, as far as its labels show: "tokens", "bases", or None if it has none."""
    highest = int(batch["labels"].max())
    if highest == IGNORED:
        return None
    return "bases" if highest in BASE_IDS else "tokens"


def objective_of_all(objectives: Iterable[str | None]) -> str | None:
    """Single bases are tokens too, so one batch with any other label decides."""
    seen = set(objectives)
    return next((objective for objective in ["tokens", "bases"] if objective in seen), None)


@torch.no_grad()
def evaluate(model: Any, batches: Iterable[Batch]) -> float:
    """The mean loss in nats of a model, or of the one in a folder, over a `Collator`'s batches.

    The masked tokens count by any `loss_weight`. If there are several ranks, each must call this with
    its own batches, and gets the mean over all.
    """
    if is_path(model):
        model, _ = load(model)
    check_batches(model.config, batches)
    device = model.device
    sums = torch.zeros(2, dtype=torch.float64, device=device)
    objectives = set()
    with evaluating(model):
        for batch in batches:
            objectives.add(objective_of(batch))
            on_device = {name: tensor.to(device) for name, tensor in batch.items()}
            sums += torch.stack(_summed_loss(model, on_device))
    if _ranks.are_joined():
        distributed.all_reduce(sums)
    total, weight = sums.tolist()
    if weight == 0:
        raise InputError("the batches hold no masked token")
    if (asked := objective_of_all(objectives)) is not None:
        check_objective(model.config, asked)
    return float(total / weight)

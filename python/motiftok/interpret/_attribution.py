"""What a Hugging Face sequence classifier makes of motif tokens."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._calls import Path
from .._encoding import Encoding
from .._errors import InputError
from .._letters import Letters, check_batch
from .._tokenizer import MASK, Tokenizer
from ._models import class_logits, evaluating, model_inputs, takes_model


@dataclass(frozen=True)
class Attribution:
    """How much each token of a sequence adds to the logit of the class `target`."""

    encoding: Encoding
    scores: NDArray[np.float64]
    target: int

    @property
    def is_motif(self) -> NDArray[np.bool_]:
        return np.asarray(self.encoding.strands != 0)

    def by_base(self) -> NDArray[np.float64]:
        """Each token's score is spread evenly over its bases, so the total stays."""
        starts = self.encoding.starts
        ends = self.encoding.ends
        bases = np.zeros(ends.max(initial=0))
        for start, end, score in zip(starts, ends, self.scores, strict=True):
            bases[start:end] += score / (end - start)
        return bases

    def by_tf(self) -> dict[str, float]:
        """The sum for each TF, largest first."""
        sums: dict[str, float] = defaultdict(float)
        motif_tokens = np.array(self.encoding.tokens)[self.is_motif]
        for token, score in zip(motif_tokens, self.scores[self.is_motif], strict=True):
            sums[_name(str(token))] += float(score)
        return dict(sorted(sums.items(), key=lambda item: -item[1]))


def _name(token: str) -> str:
    """The TF's name in a motif token. Any other token is returned as it is."""
    return token[len("<TF:") : -len(">")] if token.startswith("<TF:") else token


@takes_model
def attribute(
    model: Any,
    tokenizer: Tokenizer,
    sequence: Letters,
    *,
    target: int | None = None,
    steps: int = 32,
) -> Attribution:
    """Integrated gradients at the token embeddings, from all [MASK]. By default, for the predicted class."""
    from captum.attr import LayerIntegratedGradients

    ids, mask = model_inputs(model, tokenizer, [sequence])
    baseline = ids.clone()
    # [CLS] and [SEP] stay as they are, and get no score.
    baseline[:, 1:-1] = MASK
    with evaluating(model):
        target = int(class_logits(model, ids, mask).argmax()) if target is None else target
        gradients = LayerIntegratedGradients(
            lambda ids, mask: class_logits(model, ids, mask), model.get_input_embeddings()
        )
        scores = gradients.attribute(
            ids,
            baseline,
            target,
            additional_forward_args=(mask,),
            n_steps=steps,
            internal_batch_size=32,
        )
    token_scores = scores[0, 1:-1].sum(-1).detach().cpu().double().numpy()
    return Attribution(tokenizer.encode(sequence), token_scores, target)


def enrichment(attributions: Iterable[Attribution]) -> float:
    """The mean absolute score of motif tokens, over that of all tokens. At 1 they get just their share."""
    attributions = list(attributions)
    if not any(attribution.is_motif.any() for attribution in attributions):
        raise InputError("enrichment needs at least one motif token")
    sizes = np.concatenate([np.abs(attribution.scores) for attribution in attributions])
    is_motif = np.concatenate([attribution.is_motif for attribution in attributions])
    return float(sizes[is_motif].mean() / sizes.mean())


@takes_model
@torch.no_grad()
def occlusion(
    model: Any,
    tokenizer: Tokenizer,
    sequences: Sequence[Letters],
    *,
    tf: str | None = None,
    batch_size: int = 64,
) -> NDArray[np.float64]:
    """For each sequence, the drop in its predicted class's probability when motif tokens become [MASK].

    With `tf`, only that TF's tokens do.
    """
    check_batch(sequences)
    motif_ids = range(tokenizer.first_motif_id, len(tokenizer.vocabulary))
    hidden = [id for id in motif_ids if tf in (None, _name(tokenizer.vocabulary[id]))]
    if tf is not None and not hidden:
        raise InputError(f"the tokenizer has no TF named {tf}")
    drops = []
    with evaluating(model):
        for at in range(0, len(sequences), batch_size):
            ids, mask = model_inputs(model, tokenizer, sequences[at : at + batch_size])
            before, predicted = class_logits(model, ids, mask).softmax(-1).max(-1, keepdim=True)
            occluded = ids.masked_fill(torch.isin(ids, ids.new_tensor(hidden)), MASK)
            after = class_logits(model, occluded, mask).softmax(-1).gather(-1, predicted)
            drops += (before - after)[:, 0].tolist()
    return np.array(drops)


def plot(attribution: Attribution, path: Path | None = None) -> Any:
    """Draws each token over its span at the height of its score, and the bases' scores below. Returns the figure."""
    from matplotlib.figure import Figure

    scores = attribution.scores
    is_motif = attribution.is_motif
    starts = attribution.encoding.starts
    ends = attribution.encoding.ends
    tokens = attribution.encoding.tokens
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    for chosen, label, colour, width in [
        (~is_motif, "other tokens", "#b0b4ba", 1.5),
        (is_motif, "motif tokens", "#1f5799", 3),
    ]:
        above.hlines(
            scores[chosen], starts[chosen], ends[chosen], colour, linewidth=width, label=label
        )
    for at in sorted(np.flatnonzero(is_motif), key=lambda at: -abs(scores[at]))[:8]:
        above.annotate(
            _name(tokens[at]),
            (ends[at], scores[at]),
            (3, 0),
            textcoords="offset points",
            va="center",
            fontsize=8,
            parse_math=False,
        )
    bases = attribution.by_base()
    below.bar(
        np.arange(len(bases)),
        bases,
        1,
        align="edge",
        color=np.where(bases > 0, "#1f5799", "#d62839").tolist(),
    )
    above.set(title=f"Integrated gradients for class {attribution.target}", ylabel="by token")
    below.set(xlabel="base", ylabel="by base")
    above.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    if path is not None:
        figure.savefig(path, dpi=110)
    return figure

"""Scores of genetic variants, from a model that was not trained on any."""

import inspect
import operator
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from .. import _native
from .._calls import Path, PathOrFrame, as_path, as_path_of_rows, named, native_keywords, warn
from .._description import ALIGNED_WINDOW, WINDOW, description_of
from .._errors import SettingError
from .._stores import Alignment
from .._table import Table
from .._tokenizer import Tokenizer
from ._alleles import Allele, WindowReader, columns_of
from ._models import evaluating, is_gpn, max_tokens, model_inputs, takes_model
from ._scorers import AlignedLogOdds, LogOdds, OutputChange, Scorer

# A model's vocabulary may be rounded up, or have a few added tokens.
_MOST_SPARE_IDS = 255
# The endings of transformers' classes whose logits at a position are not those of the token there.
_OTHER_HEADS = ("ForCausalLM", "LMHeadModel", "ForTokenClassification")


@takes_model
@torch.no_grad()
def score_variants(
    model: Any,
    tokenizer: Tokenizer,
    genome: Path,
    vcf: PathOrFrame,
    *,
    alignment: Alignment | Path | None = None,
    species: Sequence[str] = (),
    window: int | None = None,
    strand: str = "both",
    batch_size: int = 16,
    regions: PathOrFrame | None = None,
    summit: int | None = None,
    clip: bool = False,
    skip_mismatches: bool = False,
    skip_missing: bool = False,
) -> Table:
    """A row for each ALT allele of a VCF or BCF file: `sequence`, `pos`, `id`, `ref`, `alt` and `score`.

    For a masked language model, the score is log P(alt) - log P(ref) at the hidden base. For an indel it
    is how much likelier the three bases on either side become. `GPNForMaskedLM` needs its `alignment`,
    of which `species` chooses some, by default the model's. For a sequence classifier the score is the
    change in the logit, and with several logits the columns are `score_0`, `score_1` and so on.

    The model sees `window` bases around the change, by default as many as in training. If it does not
    say, that is 512 or as many as it has positions for, and 128 with an alignment. A score is the mean
    over both strands, unless `strand="+"`. `batch_size` counts alleles.
    The keywords from `regions` on are those of `Tokenizer.effects`.
    """
    if strand not in ("both", "+"):
        raise SettingError(f'{named("strand")} is "both" or "+", not {strand!r}')
    if alignment is not None:
        _check_sees_alignments(model)
    if alignment is not None and not isinstance(alignment, Alignment):
        # The first of a model's species is the reference.
        trained_on = (description_of(model.config).species or [])[1:]
        alignment = Alignment(alignment, species=species or trained_on)
    elif species:
        raise SettingError(f"{named('species')} needs {named('alignment')} as a path")
    if window is None:
        window = _default_window(model, alignment is not None)
    if min(operator.index(window), batch_size) < 1:
        raise SettingError(f"{named('window')} and {named('batch_size')} must be at least 1")
    keywords = native_keywords(
        {
            "inputs": [as_path("genome", genome)],
            "vcf": as_path_of_rows("vcf", vcf),
            "regions": regions,
            "summit": summit,
            "clip": clip,
            "skip_mismatches": skip_mismatches,
            "skip_missing": skip_missing,
        }
    )
    with evaluating(model):
        scorer = _scorer(model, tokenizer, alignment, window)
        # The whole file is read first, so that a bad row does not end a run of hours.
        opened_genome, rows, skipped = _native.read_alleles(keywords)
        alleles = list(map(Allele._make, rows))
        reader = WindowReader(opened_genome, alleles, window)
        if isinstance(scorer, AlignedLogOdds):
            scorer.check_records(reader.lengths)
        scored, unscored = _sort_out(alleles, scorer, window)
        # Two levels are those of the decorators.
        warn(skipped + unscored, stacklevel=4)

        scores = np.full((len(scorer.columns), len(alleles)), np.nan)
        for first in range(0, len(scored), batch_size):
            places = scored[first : first + batch_size]
            windows = [reader.around(alleles[place]) for place in places]
            if strand == "both":
                windows += [forward.turned() for forward in windows]
            by_strand = scorer(windows).unflatten(0, (-1, len(places)))
            scores[:, places] = by_strand.mean(0).T.cpu().numpy()
    return Table(columns_of(alleles) | dict(zip(scorer.columns, scores, strict=True)))


def _default_window(model: Any, has_alignment: bool) -> int:
    if (trained_on := description_of(model.config).window) is not None:
        return trained_on
    if has_alignment:
        return ALIGNED_WINDOW
    limit = max_tokens(model)
    # [CLS] and [SEP] take a position each.
    return WINDOW if limit is None else min(WINDOW, limit - 2)


def _check_sees_alignments(model: Any) -> None:
    if not is_gpn(model) and "aux_features" not in inspect.signature(model.forward).parameters:
        kind = type(model).__name__
        raise SettingError(
            f"{named('alignment')} is for GPNForMaskedLM, and {kind} would not see it"
        )


def _scorer(model: Any, tokenizer: Tokenizer, alignment: Alignment | None, window: int) -> Scorer:
    """The shape of a model's output tells its kind, whichever class it has."""
    kind = type(model).__name__
    if kind.endswith(_OTHER_HEADS):
        raise SettingError(f"{kind} is neither a sequence classifier nor a masked language model")
    if alignment is not None:
        return AlignedLogOdds(model, tokenizer, window, alignment)
    if is_gpn(model) or description_of(model.config).species is not None:
        raise SettingError(
            f"{kind} needs {named('alignment')}, with the species that it was trained on"
        )
    _check_vocabulary(model, tokenizer)
    trial = b"A" * window
    limit = max_tokens(model)
    if limit is not None and len(tokenizer.encode(trial)) + 2 > limit:
        raise SettingError(
            f"{named('window', window)} gives more tokens than the model's {limit} positions"
        )
    ids, mask = model_inputs(model, tokenizer, [trial])
    shape = model(input_ids=ids, attention_mask=mask).logits.shape
    if len(shape) == 2:
        return OutputChange(model, tokenizer, shape[1])
    if len(shape) == 3 and shape[2] >= len(tokenizer.vocabulary):
        return LogOdds(model, tokenizer, window)
    raise SettingError(
        f"the model's logits have the shape {tuple(shape)}, so it is neither a sequence classifier nor "
        f"a masked language model of this tokenizer's {len(tokenizer.vocabulary)} tokens"
    )


def _check_vocabulary(model: Any, tokenizer: Tokenizer) -> None:
    tokens = len(tokenizer.vocabulary)
    ids = getattr(model.config, "vocab_size", tokens)
    doubt = f"the model has {ids} ids and the tokenizer {tokens}; was it trained with another tokenizer?"
    if ids < tokens:
        raise SettingError(doubt)
    if ids > tokens + _MOST_SPARE_IDS:
        # Two levels are those of the decorators.
        warnings.warn(doubt, stacklevel=6)


def _sort_out(
    alleles: Sequence[Allele], scorer: Scorer, window: int
) -> tuple[list[int], list[str]]:
    """The places of the alleles that can be scored, and a warning for each kind of the others."""
    scored = []
    unscored: dict[str, list[Allele]] = {}
    for place, allele in enumerate(alleles):
        cause = scorer.refusal(allele)
        if cause is None and allele.longest > window:
            cause = f"the change, with any repeat that it lies in, is longer than window={window}"
        if cause is None:
            scored.append(place)
        else:
            unscored.setdefault(cause, []).append(allele)
    messages = [
        f"the score is NaN for {len(found)} of {len(alleles)} alleles ({cause}); "
        f"the first is at {found[0].sequence}:{found[0].pos}"
        for cause, found in unscored.items()
    ]
    return scored, messages

"""What a model's `config.json` says of its training, under the key `motiftok`."""

from typing import Any, NamedTuple

from ._calls import named
from ._errors import DamagedError, SettingError
from ._stores import Alignment
from ._tokenizer import MASK, Masking, Tokenizer

KEY = "motiftok"
_VERSION = 1
# The ids of A, C, G and T, which are the same in every vocabulary.
BASE_IDS = range(MASK + 1, MASK + 5)
# The bases that a model sees at once by default, without an alignment and with one.
WINDOW = 512
ALIGNED_WINDOW = 128


class Description(NamedTuple):
    """A field is None where the model does not say, and is then taken at the caller's word."""

    # The tokenizer's hash.
    tokenizer: str | None = None
    # "bases", "tokens" or "classes".
    predict: str | None = None
    # The bases that it saw at once.
    window: int | None = None
    # The columns of its alignment, with the reference first.
    species: list[str] | None = None


def description_of(config: Any) -> Description:
    stored = getattr(config, KEY, None)
    if stored is None:
        return Description()
    if not isinstance(stored, dict) or stored.get("version") != _VERSION:
        raise DamagedError(
            f"the entry `{KEY}` of the model's config.json is damaged, or from a later release"
        )
    return Description(*map(stored.get, Description._fields))


def record(config: Any, **fields: Any) -> None:
    """Sets some of the description's fields, and keeps the others."""
    description = description_of(config)._replace(**fields)
    known = {name: value for name, value in description._asdict().items() if value is not None}
    setattr(config, KEY, {"version": _VERSION, **known})


def species_of(alignment: Alignment) -> list[str]:
    return [alignment.reference, *alignment.species]


def describe(
    config: Any,
    tokenizer: Tokenizer,
    masking: Masking | None = None,
    alignment: Alignment | None = None,
) -> None:
    """Writes into a Hugging Face configuration what its model is trained with.

    `save_pretrained` keeps that, and every call that takes the model then refuses anything else.
    """
    record(config, tokenizer=tokenizer.hash)
    if masking is not None:
        record(config, predict=masking.predict)
    if alignment is not None:
        record(config, species=species_of(alignment))


def check_tokenizer(trained_with: str | None, given: str) -> None:
    """Both are hashes of tokenizers."""
    if trained_with not in (None, given):
        raise SettingError(
            f"the model was trained with another tokenizer ({trained_with}) than this one "
            f"({given}); use the one that was saved with it"
        )


def check_objective(config: Any, asked: str) -> None:
    """`asked` is what a masked language model is to predict now: "bases" or "tokens"."""
    learnt = description_of(config).predict
    # Where every token is a base, both are the same question.
    if learnt not in (None, asked) and config.vocab_size > BASE_IDS.stop:
        raise SettingError(
            f"the model learnt to predict {learnt}, so its guesses of {asked} would be noise; "
            f"that needs a model that was pretrained with {named('predict', asked)}"
        )


def check_species(config: Any, alignment: Alignment) -> None:
    learnt = description_of(config).species
    given = species_of(alignment)
    if learnt not in (None, given):
        raise SettingError(
            f"the model was trained on the species {','.join(learnt or [])}, and the alignment has "
            f"{','.join(given)}; the first is the reference, and the others must be chosen in "
            f"that order with {named('species')}"
        )

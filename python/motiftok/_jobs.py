"""The jobs that need no tokenizer, or make their own. Keywords are the flags of their commands."""

import inspect
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _native
from ._calls import (
    Outcome,
    Path,
    PathOrFrame,
    is_path,
    listed_paths,
    native_keywords,
    outcome_of,
    split_names,
)
from ._errors import SettingError
from ._options import ConversionOptions, Paths, SourceOptions
from ._tokenizer import Tokenizer, split_recipe

if TYPE_CHECKING:
    from typing_extensions import Unpack

Names = str | int | Sequence[str | int]


def make_corpus(
    genomes: Paths,
    output: Path,
    tokenizer: Tokenizer | Path | None = None,
    *,
    window: int | None = None,
    validation: Names | None = None,
    test: Names | None = None,
    keep: Names | None = None,
    train_bases: float | None = None,
    details: bool = False,
    force: bool = False,
    resume: bool = False,
    vocab_size: int | None = None,
    sample_bases: int | None = None,
    **tokenizer_keywords: Any,
) -> Outcome:
    """Makes the stores `train`, `validation` and `test` in a folder, as `motiftok corpus` does.

    Give a tokenizer, the path of a saved one, or the keywords of one. With those, `background="train"`
    is counted on the training split, and `fallback="bpe"` without a file is learnt from it.
    """
    keywords = dict(locals())
    del keywords["tokenizer"], keywords["tokenizer_keywords"]
    keywords["genomes"] = listed_paths("genomes", genomes)
    for name in ("validation", "test", "keep"):
        keywords[name] = split_names(name, keywords[name])
    if tokenizer is not None:
        if not isinstance(tokenizer, Tokenizer):
            if not is_path(tokenizer):
                kind = type(tokenizer).__name__
                raise TypeError(f"tokenizer= takes a Tokenizer or a path, not {kind}")
            running_keywords = tokenizer_keywords.keys() & {"device", "threads"}
            tokenizer = Tokenizer.load(
                tokenizer, **{name: tokenizer_keywords.pop(name) for name in running_keywords}
            )
        if tokenizer_keywords:
            raise SettingError(
                f"a tokenizer is given, so {next(iter(tokenizer_keywords))}= cannot be"
            )
        return outcome_of(_native.make_corpus(tokenizer._native, native_keywords(keywords)))
    bound = inspect.signature(Tokenizer).bind(**tokenizer_keywords)
    bound.apply_defaults()
    recipe, matrices = split_recipe(bound.arguments)
    running = recipe["device"], recipe["threads"]
    return outcome_of(
        _native.fit_and_make_corpus(matrices, *running, native_keywords(keywords | recipe))
    )


def convert_alignment(
    inputs: Paths,
    output: Path,
    *,
    reference: str | None = None,
    species: Names | None = None,
    exclude: Names | None = None,
    exclude_closest: int | None = None,
    genome: Path | None = None,
    strip_chr: bool = False,
    regions: PathOrFrame | None = None,
    stranded: bool = False,
    threads: int | None = None,
    **options: "Unpack[ConversionOptions]",
) -> Outcome:
    """Turns MAF into an alignment store, or with `regions` into FASTA, as `motiftok msa` does."""
    keywords = dict(locals())
    del keywords["options"]
    keywords["inputs"] = listed_paths("inputs", inputs)
    keywords["species"] = split_names("species", species)
    keywords["exclude"] = split_names("exclude", exclude)
    return outcome_of(
        _native.convert_alignment(threads, native_keywords(keywords, options, ConversionOptions))
    )


def train_bpe(
    inputs: Paths,
    output: Path,
    *,
    vocab_size: int | None = None,
    sample_bases: int | None = None,
    force: bool = False,
    threads: int | None = None,
    **options: "Unpack[SourceOptions]",
) -> Outcome:
    """Learns a BPE vocabulary, and writes it as a Hugging Face `tokenizer.json`.

    Training cannot be stopped. Ctrl-C takes effect when it ends, and then nothing is written.
    """
    keywords = dict(locals())
    del keywords["options"]
    keywords["inputs"] = listed_paths("inputs", inputs)
    return outcome_of(_native.train_bpe(threads, native_keywords(keywords, options, SourceOptions)))

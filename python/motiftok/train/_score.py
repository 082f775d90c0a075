"""A file of variant scores."""

from typing import Any

from .._calls import Path, PathOrFrame, is_path
from .._table import Table
from .._tokenizer import Tokenizer
from ..interpret import score_variants
from ._files import TABLE_SUFFIXES, check_output, write_table
from ._trainer import quietly


def score(
    model: Any,
    genome: Path,
    vcf: PathOrFrame,
    output: Path | None = None,
    *,
    tokenizer: Tokenizer | Path | None = None,
    force: bool = False,
    **options: Any,
) -> Table:
    """`interpret.score_variants`, whose keywords it takes. It also writes the table to any `output`."""
    inputs: list[Any] = list(filter(is_path, [model, genome, vcf, tokenizer, *options.values()]))
    if output is not None:
        check_output(output, TABLE_SUFFIXES, inputs, force)
    if tokenizer is not None and not isinstance(tokenizer, Tokenizer):
        tokenizer = Tokenizer.load(tokenizer)
    with quietly():
        table = score_variants(model, tokenizer, genome, vcf, **options)
    if output is not None:
        # The file may have appeared in the hours between.
        check_output(output, TABLE_SUFFIXES, inputs, force)
        write_table(table, output)
    return table

"""A file of variant scores."""

import os
import pathlib
from typing import Any

from .. import _native
from .._calls import Path, PathOrFrame, is_path
from .._table import Table
from .._tokenizer import Tokenizer
from ..interpret import score_variants
from ._files import write_table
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
        _native.check_output(output, False, inputs, force)
        _check_writable(pathlib.Path(output))
    if tokenizer is not None and not isinstance(tokenizer, Tokenizer):
        tokenizer = Tokenizer.load(tokenizer)
    with quietly():
        table = score_variants(model, tokenizer, genome, vcf, **options)
    if output is not None:
        write_table(table, output, force=force)
    return table


def _check_writable(path: pathlib.Path) -> None:
    """The file is made only at the end, which may be hours away."""
    if path.exists() or str(path) == "-":
        return
    folder = next(filter(pathlib.Path.exists, path.absolute().parents))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise OSError(f"{path}: a file cannot be written there")

"""The keywords that several calls share. Each is the command's flag of that name; see docs/commands.md."""

from collections.abc import Sequence
from typing import TypedDict

from ._calls import Path

Paths = Path | Sequence[Path]


class SourceOptions(TypedDict, total=False):
    window: int | None
    regions: Path | None
    stranded: bool
    skip_masked: bool
    # (I, N) or "I/N" for part I of N, with I from 0.
    shard: tuple[int, int] | str | None


class TableOptions(SourceOptions, total=False):
    alignment: Path | None


class OutputOptions(TypedDict, total=False):
    format: str | None
    force: bool


class ExportOptions(OutputOptions, total=False):
    append_eod: bool


class ScanOptions(TableOptions, OutputOptions, total=False):
    pass


class TokenizeOptions(TableOptions, ExportOptions, total=False):
    details: bool
    resume: bool

"""The keywords of the jobs. Each is the command's flag of that name; see docs/commands.md."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from ._calls import Path, PathOrFrame

Paths = Path | Sequence[Path]


class RegionEdits(TypedDict, total=False):
    summit: int | None
    clip: bool
    skip_missing: bool


class SourceOptions(RegionEdits, total=False):
    window: int | None
    regions: PathOrFrame | None
    stranded: bool
    skip_masked: bool
    # (I, N) or "I/N" for part I of N, with I from 0.
    shard: tuple[int, int] | str | None


class SampleOptions(TypedDict, total=False):
    # Names, a file of them, or "all".
    samples: Path | Sequence[str] | None
    unphased: Literal["order", "random", "unknown"] | None
    seed: int
    skip_mismatches: bool


class HaplotypeOptions(SourceOptions, SampleOptions, total=False):
    vcf: PathOrFrame | None


class TableOptions(HaplotypeOptions, total=False):
    alignment: Path | None
    region_names: bool


class HitOptions(HaplotypeOptions, total=False):
    # True is "auto".
    parse_genomic_coord: bool | Literal["auto", "fimo", "bed"] | None
    best_site: bool
    collapse: bool
    max_q: float | None


class HitTableOptions(HitOptions, TableOptions, total=False):
    q_values: bool


class MatrixOptions(HitOptions, total=False):
    by: Literal["accession", "name"] | None
    value: Literal["count", "best-score"] | None


class OutputOptions(TypedDict, total=False):
    format: str | None
    force: bool


class ExportOptions(OutputOptions, total=False):
    append_eod: bool


class ConversionOptions(RegionEdits, OutputOptions, total=False):
    pass


class ScanOptions(HitTableOptions, MatrixOptions, OutputOptions, total=False):
    sorted: bool


class TokenizeOptions(TableOptions, ExportOptions, total=False):
    details: bool
    resume: bool


class EffectOptions(RegionEdits, SampleOptions, total=False):
    changed_only: bool
    top: int | None
    largest_first: bool
    regions: PathOrFrame | None
    skip_masked: bool
    alignment: Path | None


class EffectFileOptions(EffectOptions, OutputOptions, total=False):
    pass


class PlotOptions(SampleOptions, OutputOptions, total=False):
    vcf: PathOrFrame | None


class EnrichOptions(SourceOptions, OutputOptions, total=False):
    pass

"""A tokenizer's calls on files."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, overload

import numpy as np

from . import _native
from ._calls import (
    Outcome,
    Path,
    PathOrFrame,
    as_path,
    as_path_of_rows,
    listed_paths,
    native_keywords,
    outcome_of,
    warn,
)
from ._errors import SettingError
from ._options import (
    EffectFileOptions,
    EffectOptions,
    EnrichOptions,
    HitTableOptions,
    MatrixOptions,
    Paths,
    PlotOptions,
    ScanOptions,
    TableOptions,
    TokenizeOptions,
)
from ._table import Column, NativeColumn, Table, columns_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

Result = Outcome | Table | Iterator[Table]


class HitMatrix(NamedTuple):
    """A `scipy.sparse.csr_matrix` of sequences by motifs, and what its rows and columns stand for."""

    matrix: Any
    rows: Table
    columns: Table


class Enrichment(Table):
    """A row for each matrix that can match, best first.

    `gc` is the share of the sequences' known bases that are G or C, and `control_gc` the controls'.
    """

    __module__ = "motiftok"

    def __init__(self, columns: Mapping[str, Column], gc: float, control_gc: float) -> None:
        super().__init__(columns)
        self.gc = gc
        self.control_gc = control_gc


class FileCalls:
    """Their keywords are the flags of their commands."""

    _native: _native.Tokenizer

    @overload
    def scan_file(
        self, inputs: Paths, output: Path, **options: "Unpack[ScanOptions]"
    ) -> Outcome: ...
    @overload
    def scan_file(self, inputs: Paths, **options: "Unpack[HitTableOptions]") -> Table: ...
    @overload
    def scan_file(
        self, inputs: Paths, *, pieces: Literal[True], **options: "Unpack[HitTableOptions]"
    ) -> Iterator[Table]: ...
    def scan_file(
        self, inputs: Paths, output: Path | None = None, *, pieces: bool = False, **options: object
    ) -> Result:
        """Every hit in files of sequences, as `motiftok scan` gives them.

        With `output` they are written there. Without, they come as a `Table`, or with `pieces=True` as
        several in turn, which takes bounded memory.
        """
        named = {"inputs": listed_paths("inputs", inputs), "output": output, "pieces": bool(pieces)}
        return self._rows("scan", native_keywords(named, options, ScanOptions), HitTableOptions)

    def scan_matrix(self, inputs: Paths, **options: "Unpack[MatrixOptions]") -> HitMatrix:
        """Which sequences hold which motifs, as `motiftok scan --format mtx` writes it. It needs SciPy."""
        from scipy.sparse import csr_matrix

        named = {"inputs": listed_paths("inputs", inputs), "format": "mtx"}
        keywords = native_keywords(named, options, MatrixOptions)
        (starts, indices, values), rows, columns = _native.run_job("scan", self._native, keywords)
        row_table = _table(rows)
        column_table = _table(columns)
        kind = np.float64 if options.get("value") == "best-score" else np.int64
        cells = (values, indices.view(np.int32), starts.view(np.int64))
        matrix = csr_matrix(cells, shape=(len(row_table), len(column_table)), dtype=kind)
        return HitMatrix(matrix, row_table, column_table)

    @overload
    def tokenize_file(
        self, inputs: Paths, output: Path, **options: "Unpack[TokenizeOptions]"
    ) -> Outcome: ...
    @overload
    def tokenize_file(self, inputs: Paths, **options: "Unpack[TableOptions]") -> Table: ...
    @overload
    def tokenize_file(
        self, inputs: Paths, *, pieces: Literal[True], **options: "Unpack[TableOptions]"
    ) -> Iterator[Table]: ...
    def tokenize_file(
        self, inputs: Paths, output: Path | None = None, *, pieces: bool = False, **options: object
    ) -> Result:
        """The tokens of files of sequences, as `motiftok tokenize` gives them.

        With `output` they are written there: as a store, unless `format` or the extension says otherwise.
        Without, they come as a `Table`, or with `pieces=True` as several in turn, which takes bounded memory.
        """
        named = {"inputs": listed_paths("inputs", inputs), "output": output, "pieces": bool(pieces)}
        return self._rows(
            "tokenize", native_keywords(named, options, TokenizeOptions), TableOptions
        )

    @overload
    def effects(
        self, genome: Path, vcf: PathOrFrame, output: Path, **options: "Unpack[EffectFileOptions]"
    ) -> Outcome: ...
    @overload
    def effects(
        self, genome: Path, vcf: PathOrFrame, **options: "Unpack[EffectOptions]"
    ) -> Table: ...
    @overload
    def effects(
        self,
        genome: Path,
        vcf: PathOrFrame,
        *,
        pieces: Literal[True],
        **options: "Unpack[EffectOptions]",
    ) -> Iterator[Table]: ...
    def effects(
        self,
        genome: Path,
        vcf: PathOrFrame,
        output: Path | None = None,
        *,
        pieces: bool = False,
        **options: object,
    ) -> Result:
        """The sites that each allele of a VCF, BCF or data frame changes, as `motiftok effects` gives them.

        With `output` they are written there. Without, they come as a `Table`, or with `pieces=True` as
        several in turn, which takes bounded memory. The keywords are the command's flags.
        """
        files = {"inputs": [as_path("genome", genome)], "vcf": as_path_of_rows("vcf", vcf)}
        named = {**files, "output": output, "pieces": bool(pieces)}
        return self._rows(
            "effects", native_keywords(named, options, EffectFileOptions), EffectOptions
        )

    def enrich(
        self,
        inputs: Paths,
        output: Path | None = None,
        *,
        control: PathOrFrame | None = None,
        genome: Path | None = None,
        seed: int = 0,
        plot: Path | None = None,
        top: int | None = None,
        **options: "Unpack[EnrichOptions]",
    ) -> Enrichment:
        """The matrices that hit more sequences than controls, as `motiftok enrich` gives them.

        `control` is "genome", "shuffle", a file or a data frame. The first is the default, and needs
        `regions` or `genome`. With `output` the table is also written there, and with `plot` the best
        matrices of its `top` clusters are drawn.
        """
        named = {
            "inputs": listed_paths("inputs", inputs),
            "output": output,
            "control": control,
            "genome": genome,
            "seed": seed,
            "plot": plot,
            "top": top,
        }
        if output is None and options.get("format"):
            raise SettingError("format= needs an output")
        keywords = native_keywords(named, options, EnrichOptions)
        (columns, warnings), gc, control_gc = _native.run_job("enrich", self._native, keywords)
        warn(warnings, stacklevel=2)
        return Enrichment(columns_of(columns), gc, control_gc)

    def plot(
        self,
        input: Path,
        output: Path,
        *,
        region: str | None = None,
        alignment: Path | None = None,
        allele: str | None = None,
        **options: "Unpack[PlotOptions]",
    ) -> None:
        """Draws the tokens of a region, and the hits that lost, as SVG or PNG.

        With `allele`, such as `"chr20:61098:C:T"`, it draws the sites that this variant changes. With `vcf`,
        it draws the region on each haplotype of one sample.
        """
        view = {"input": input, "region": region, "alignment": alignment, "allele": allele}
        keywords = native_keywords({**view, "output": output}, options, PlotOptions)
        warn(_native.plot(self._native, keywords), stacklevel=2)

    def _rows(self, job: str, keywords: dict[str, Any], in_memory: type) -> Result:
        """`in_memory` lists the options that need no output."""
        if "output" in keywords:
            return outcome_of(_native.run_job(job, self._native, keywords), depth=1)
        for name, value in keywords.items():
            if value and name not in ("inputs", "vcf", "pieces", *in_memory.__annotations__):
                raise SettingError(f"{name}= needs an output")
        native = _native.run_job(job, self._native, keywords)
        return _pieces(native) if keywords["pieces"] else _table(native, depth=1)


def _pieces(native: _native.TablePieces) -> Iterator[Table]:
    """The library's last piece brings the warnings, and may have no rows."""
    for number, piece in enumerate(native):
        table = _table(piece)
        if len(table) > 0 or number == 0:
            yield table


def _table(native: tuple[list[NativeColumn], list[str]], depth: int = 0) -> Table:
    columns, warnings = native
    warn(warnings, stacklevel=3 + depth)
    return Table(columns_of(columns))

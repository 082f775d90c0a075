"""A tokenizer's calls on files."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, overload

import numpy as np

from . import _native
from ._calls import Call, Outcome, Path, listed_paths
from ._errors import SettingError
from ._options import (
    HitTableOptions,
    MatrixOptions,
    OutputOptions,
    Paths,
    ScanOptions,
    TableOptions,
    TokenizeOptions,
)
from ._table import NativeColumn, Table, columns_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

Result = Outcome | Table | Iterator[Table]


class HitMatrix(NamedTuple):
    """A `scipy.sparse.csr_matrix` of sequences by motifs, and what its rows and columns stand for."""

    matrix: Any
    rows: Table
    columns: Table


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
        call = Call(
            {"inputs": listed_paths("inputs", inputs), "output": output}, options, ScanOptions
        )
        return self._run(call, options, scan=True, pieces=pieces)

    def scan_matrix(self, inputs: Paths, **options: "Unpack[MatrixOptions]") -> HitMatrix:
        """Which sequences hold which motifs, as `motiftok scan --format mtx` writes it. It needs SciPy."""
        from scipy.sparse import csr_matrix

        call = Call({"inputs": listed_paths("inputs", inputs)}, options, MatrixOptions)
        starts, indices, values, rows, columns = call.run(_native.hit_matrix, self._native)
        row_table = _table(call, rows)
        column_table = _table(call, columns)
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
        call = Call(
            {"inputs": listed_paths("inputs", inputs), "output": output}, options, TokenizeOptions
        )
        return self._run(call, options, scan=False, pieces=pieces)

    def plot(
        self,
        input: Path,
        output: Path,
        *,
        region: str | None = None,
        alignment: Path | None = None,
        allele: str | None = None,
        **options: "Unpack[OutputOptions]",
    ) -> None:
        """Draws the tokens of a region, and the hits that lost, as SVG or PNG.

        With `allele`, such as `"chr20:61098:C:T"`, it draws the sites that this variant changes.
        """
        keywords = {"input": input, "output": output, "region": region, "alignment": alignment}
        keywords["allele"] = allele
        Call(keywords, options, OutputOptions).run(_native.plot, self._native)

    def _run(
        self, call: Call, options: Mapping[str, object], *, scan: bool, pieces: bool
    ) -> Result:
        if call.keywords["output"] is not None:
            if pieces:
                raise SettingError("give an output or pieces=True, not both")
            return call.outcome(_native.write_tokens, self._native, scan, depth=1)
        for name, value in options.items():
            if value and name not in HitTableOptions.__annotations__:
                raise SettingError(f"{name}= needs an output")
        if pieces:
            native_pieces = call.run(_native.token_pieces, self._native, scan)
            return _pieces(call, native_pieces)
        return _table(call, call.run(_native.token_table, self._native, scan), depth=1)


def _pieces(call: Call, native: _native.TablePieces) -> Iterator[Table]:
    """The library's last piece brings the warnings, and may have no rows."""
    for number, piece in enumerate(native):
        table = _table(call, piece)
        if len(table) > 0 or number == 0:
            yield table


def _table(call: Call, native: tuple[list[NativeColumn], list[str]], depth: int = 0) -> Table:
    columns, warnings = native
    call.warn(warnings, stacklevel=3 + depth)
    return Table(columns_of(columns))

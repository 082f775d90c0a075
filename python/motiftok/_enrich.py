"""Which motifs are commoner in some sequences than in their controls."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from . import _native
from ._calls import Call, Path, as_path, listed_paths
from ._errors import SettingError
from ._options import OutputOptions, Paths, SourceOptions
from ._table import Column, Table, columns_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


class EnrichOptions(SourceOptions, OutputOptions, total=False):
    pass


class Enrichment(Table):
    """A row for each matrix that can match, best first.

    `gc` is the share of the sequences' known bases that are G or C, and `control_gc` the controls'.
    """

    __module__ = "motiftok"

    def __init__(self, columns: Mapping[str, Column], gc: float, control_gc: float) -> None:
        super().__init__(columns)
        self.gc = gc
        self.control_gc = control_gc


class EnrichCall:
    _native: _native.Tokenizer

    def enrich(
        self,
        inputs: Paths,
        output: Path | None = None,
        *,
        control: Path | None = None,
        seed: int = 0,
        plot: Path | None = None,
        top: int | None = None,
        **options: "Unpack[EnrichOptions]",
    ) -> Enrichment:
        """The matrices that hit more sequences than controls, as `motiftok enrich` gives them.

        `control` is "shuffle", "genome" or a file; by default "genome" with `regions`, or else "shuffle".
        With `output` the table is also written there, and with `plot` its `top` rows are drawn.
        """
        if output is None and options.get("format"):
            raise SettingError("format= needs an output")
        if plot is None and top is not None:
            raise SettingError("top= needs plot=")
        keywords = {
            "inputs": listed_paths("inputs", inputs),
            "output": output,
            "control": None if control is None else _control(control),
            "seed": seed,
            "plot": None if plot is None else as_path("plot", plot),
            "top": top,
        }
        call = Call(keywords, options, EnrichOptions)
        (columns, warnings), gc, control_gc = call.run(_native.enrich, self._native)
        call.warn(warnings, stacklevel=2)
        return Enrichment(columns_of(columns), gc, control_gc)


def _control(control: Path) -> str:
    """A path object is a file, even if it is named as a kind of control is."""
    text = as_path("control", control)
    is_named_alike = isinstance(control, os.PathLike) and text in ("shuffle", "genome")
    return os.path.join(os.curdir, text) if is_named_alike else text

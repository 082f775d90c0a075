"""A tokenizer's call on genetic variants."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, overload

from . import _native
from ._calls import Call, Outcome, Path, as_path
from ._errors import SettingError
from ._files import Result, _pieces, _table
from ._options import OutputOptions, RegionEdits
from ._table import Table

if TYPE_CHECKING:
    from typing_extensions import Unpack


class EffectOptions(RegionEdits, total=False):
    changed_only: bool
    top: int | None
    regions: Path | None
    skip_masked: bool
    skip_mismatches: bool
    alignment: Path | None


class EffectFileOptions(EffectOptions, OutputOptions, total=False):
    pass


class EffectsCall:
    _native: _native.Tokenizer

    @overload
    def effects(
        self, genome: Path, vcf: Path, output: Path, **options: "Unpack[EffectFileOptions]"
    ) -> Outcome: ...
    @overload
    def effects(self, genome: Path, vcf: Path, **options: "Unpack[EffectOptions]") -> Table: ...
    @overload
    def effects(
        self, genome: Path, vcf: Path, *, pieces: Literal[True], **options: "Unpack[EffectOptions]"
    ) -> Iterator[Table]: ...
    def effects(
        self,
        genome: Path,
        vcf: Path,
        output: Path | None = None,
        *,
        pieces: bool = False,
        **options: object,
    ) -> Result:
        """The sites that each allele of a VCF or BCF file breaks or creates, as `motiftok effects` gives them.

        With `output` they are written there. Without, they come as a `Table`, or with `pieces=True` as
        several in turn, which takes bounded memory. The keywords are the command's flags.
        """
        paths = {"inputs": [as_path("genome", genome)], "vcf": as_path("vcf", vcf)}
        call = Call({**paths, "output": output}, options, EffectFileOptions)
        if output is not None:
            if pieces:
                raise SettingError("give an output or pieces=True, not both")
            return call.outcome(_native.write_effects, self._native)
        for name in OutputOptions.__annotations__:
            if options.get(name):
                raise SettingError(f"{name}= needs an output")
        if pieces:
            return _pieces(call, call.run(_native.effect_pieces, self._native))
        return _table(call, call.run(_native.effect_table, self._native))

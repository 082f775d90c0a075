"""The case of a genome's letters, which marks its repeats."""

from typing import Any

from .. import _native
from .._errors import InputError


class GenomeCase:
    """Gives a window's letters back their case.

    Few runs need it, and it takes a second opening of the file. So that is put off until the first use.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._masked: _native.Genome | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_masked": None}

    def restore(self, span: tuple[int, int, int, bool], letters: Any) -> bytes:
        _, start, end, _ = span
        if not isinstance(letters, bytes) or len(letters) != end - start:
            raise InputError(
                "repeat_weight= cannot find the case of a window whose data was replaced; "
                "make a new Window, or pass the letters themselves"
            )
        if self._masked is None:
            self._masked = _native.Genome(self._path, True)
        return self._masked.lower_where_unknown(span, letters)

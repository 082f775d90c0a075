"""The case of a genome's letters, which marks its repeats."""

from typing import Any
from uuid import UUID, uuid4
from weakref import WeakValueDictionary

from .. import _native
from .._errors import InputError


class GenomeCase:
    """Gives a window's letters back their case.

    Few runs need it, and it takes a second opening of the file. So that is put off until the first use.
    """

    def __init__(self, path: str, identity: UUID | None = None) -> None:
        self._path = path
        self._identity = identity or uuid4()
        _IN_THIS_PROCESS[self._identity] = self
        self._masked: _native.Genome | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._path, self._identity)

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


_IN_THIS_PROCESS: WeakValueDictionary[UUID, GenomeCase] = WeakValueDictionary()


def _unpickled(path: str, identity: UUID) -> GenomeCase:
    """Windows that come back from a worker find their dataset's own, and so do not open the file again."""
    return _IN_THIS_PROCESS.get(identity) or GenomeCase(path, identity)

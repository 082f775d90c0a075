"""The letters of a genome's spans, and their case, which marks repeats."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID, uuid4
from weakref import WeakValueDictionary

from .. import _native
from .._errors import InputError
from ._windows import Span


class GenomeReader:
    """The `Source` of a genome's file. A pickle of it holds only the path.

    Few runs need the case, and it takes a second opening of the file. So that is put off until then.
    """

    def __init__(self, path: str, skip_masked: bool, identity: UUID | None = None) -> None:
        self._path = path
        self._skip_masked = skip_masked
        self._identity = identity or uuid4()
        IN_THIS_PROCESS[self._identity] = self
        # By `skip_masked`.
        self._opened: dict[bool, _native.Genome] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._path, self._skip_masked, self._identity)

    def open(self) -> _native.Genome:
        return self._genome(self._skip_masked)

    def _genome(self, skip_masked: bool) -> _native.Genome:
        if skip_masked not in self._opened:
            self._opened[skip_masked] = _native.Genome(self._path, skip_masked)
        return self._opened[skip_masked]

    def read(self, spans: Sequence[Span], *, with_case: bool = False) -> list[bytes]:
        return self.open().read(spans, self._genome(skip_masked=True) if with_case else None)

    def restore_case(self, span: Span, letters: Any) -> bytes:
        if not isinstance(letters, bytes) or len(letters) != self._length(span):
            raise InputError(
                "repeat_weight= cannot find the case of a window whose data was replaced; "
                "make a new Window, or pass the letters themselves"
            )
        return self._genome(skip_masked=True).lower_where_unknown(span, letters)

    def _length(self, span: Span) -> int:
        _, start, end, _ = span
        return end - start

    def owner(self, span: Span) -> tuple[str | None, int | None]:
        return None, None


IN_THIS_PROCESS: WeakValueDictionary[UUID, GenomeReader] = WeakValueDictionary()


def _unpickled(path: str, skip_masked: bool, identity: UUID) -> GenomeReader:
    """Windows that come back from a worker find their dataset's own, and so do not open the file again."""
    return IN_THIS_PROCESS.get(identity) or GenomeReader(path, skip_masked, identity)

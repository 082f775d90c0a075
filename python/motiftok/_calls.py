"""Calls to the library's jobs: keywords in, and an outcome and warnings out."""

import json
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ._keywords import naming_keywords, reworded

Path = str | os.PathLike[str]
Result = TypeVar("Result")


class Outcome(NamedTuple):
    """What a job that wrote files has done: the bases that it dealt with, and the rows that it made."""

    bases: int
    rows: int


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    # So that `train_bases=2e9` is a whole number.
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def to_json(keywords: Mapping[str, object]) -> str:
    """A keyword that is None is left out, and so has the library's default."""
    return json.dumps(
        {name: _plain(value) for name, value in keywords.items() if value is not None}
    )


def listed(items: Any) -> list[str]:
    """One path or name, or several, as a list."""
    several = [items] if isinstance(items, str | os.PathLike | int | np.integer) else items
    return [os.fspath(item) if isinstance(item, os.PathLike) else str(item) for item in several]


def listed_names(items: Any) -> list[str] | None:
    """As `listed`, but a string may also hold several names with commas between, as a flag does."""
    if items is None:
        return None
    return items.split(",") if isinstance(items, str) else listed(items)


class Call:
    """One call's keywords. `options` are those that came as `**options`, which `declared` lists."""

    def __init__(
        self,
        keywords: Mapping[str, object],
        options: Mapping[str, object] | None = None,
        declared: type | None = None,
    ) -> None:
        kinds = {} if declared is None else declared.__annotations__
        for name in options or {}:
            if name not in kinds:
                raise TypeError(f"unexpected keyword argument {name!r}; there are {list(kinds)}")
        self.keywords = {**keywords, **(options or {})}
        # A message may suggest a keyword that was not given.
        defaults = {name: False if kind is bool else None for name, kind in kinds.items()}
        self._named = defaults | self.keywords

    def run(self, native: Callable[..., Result], *arguments: object) -> Result:
        with naming_keywords(**self._named):
            return native(*arguments, to_json(self.keywords))

    def warn(self, messages: Iterable[str], stacklevel: int) -> None:
        """`stacklevel` counts from this method's caller."""
        for message in messages:
            warnings.warn(reworded(message, self._named), stacklevel=stacklevel + 1)

    def outcome(
        self, native: Callable[..., tuple[int, int, list[str]]], *arguments: object, depth: int = 0
    ) -> Outcome:
        """`depth` is how many of our functions stand between the user's call and this one's caller."""
        bases, rows, messages = self.run(native, *arguments)
        self.warn(messages, stacklevel=3 + depth)
        return Outcome(bases, rows)

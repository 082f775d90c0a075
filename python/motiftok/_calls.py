"""Calls to the library's jobs: keywords in, and an outcome and warnings out."""

import os
import re
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._errors import SettingError
from ._frames import Frame, as_file, is_frame

Path = str | os.PathLike[str]
PathOrFrame = Path | Frame

# The keywords that take one path, in every call that has them.
_PATH_KEYWORDS = ("input", "output", "alignment", "genome", "bpe", "groups", "plot")
# The words that some take in place of a path. A path object is a file, whatever its name.
_WORDS = {"control": ("genome", "shuffle"), "groups": ("similar",)}
# Those that take a data frame too.
_FRAME_KEYWORDS = ("regions", "vcf", "control")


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


def named(setting: str, value: object = None) -> str:
    """A setting for a message, with any value: as a keyword, or as a flag in `motiftok-train`."""
    if _native.spells_flags():
        flag = "--" + setting.replace("_", "-")
        return flag if value is None or value is True else f"{flag} {value}"
    if value is None:
        return f"{setting}="
    return f'{setting}="{value}"' if isinstance(value, str) else f"{setting}={value}"


def is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def as_path(keyword: str, value: Any) -> str:
    if not is_path(value):
        raise TypeError(f"{keyword}= takes a path, not {type(value).__name__}")
    text = os.fsdecode(value)
    is_named_alike = isinstance(value, os.PathLike) and text in _WORDS.get(keyword, ())
    return os.path.join(os.curdir, text) if is_named_alike else text


def as_path_of_rows(keyword: str, value: Any) -> str:
    """For a data frame, this is a file that lasts as long as the result is kept."""
    if is_frame(value):
        return as_file(keyword, value)
    if not is_path(value):
        raise TypeError(f"{keyword}= takes a path or a data frame, not {type(value).__name__}")
    return as_path(keyword, value)


def listed(items: Any) -> list[Any]:
    """One item or several, as a list.

    An open file, a dict and a data frame count as one, since their lines or keys could pass for items.
    """
    is_one = (
        not isinstance(items, Iterable)
        or isinstance(items, str | bytes | os.PathLike | Mapping)
        or is_frame(items)
        or hasattr(items, "readline")
    )
    return [items] if is_one else list(items)


def listed_paths(keyword: str, items: object) -> list[str]:
    return [as_path(keyword, item) for item in listed(items)]


def listed_names(keyword: str, items: object, *, numbers: bool = True) -> list[str]:
    """One name or several, or a dict's keys, as a list.

    With `numbers` a name may be an integer, as a chromosome's is.
    """
    names = list(items) if isinstance(items, Mapping) else listed(items)
    for name in names:
        if not isinstance(name, str) and not (numbers and isinstance(name, int | np.integer)):
            raise TypeError(f"{keyword}= takes names, not {type(name).__name__}")
    return list(map(str, names))


def split_names(keyword: str, items: object) -> list[str] | None:
    """As `listed_names`, but a string may also hold several names with commas between, as a flag does."""
    if items is None:
        return None
    return items.split(",") if isinstance(items, str) else listed_names(keyword, items)


def _parse_shard(text: str) -> tuple[int, int]:
    numbers = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if numbers is None:
        raise SettingError(f'shard= is (I, N) or "I/N", with I from 0 to N - 1, not {text!r}')
    return int(numbers[1]), int(numbers[2])


def native_keywords(
    given: Mapping[str, object],
    options: Mapping[str, object] | None = None,
    declared: type | None = None,
) -> dict[str, Any]:
    """A call's keywords as the library takes them. One that is None is left out, and has its default.

    `options` are those that came as `**options`, which `declared` lists.
    """
    known = [] if declared is None else list(declared.__annotations__)
    for name in options or {}:
        if name not in known:
            raise TypeError(f"unexpected keyword argument {name!r}; there are {known}")
    keywords = {**given, **(options or {})}
    if isinstance(shard := keywords.get("shard"), str):
        keywords["shard"] = _parse_shard(shard)
    if isinstance(samples := keywords.get("samples"), os.PathLike):
        keywords["samples"] = [samples]
    elif samples is not None:
        keywords["samples"] = split_names("samples", samples)
        if not keywords["samples"]:
            raise SettingError("samples= names no sample")
    if isinstance(parses := keywords.get("parse_genomic_coord"), bool):
        keywords["parse_genomic_coord"] = "auto" if parses else None
    return {
        name: _native_value(name, value) for name, value in keywords.items() if value is not None
    }


def _native_value(keyword: str, value: Any) -> Any:
    if keyword in _FRAME_KEYWORDS:
        return as_path_of_rows(keyword, value)
    return as_path(keyword, value) if keyword in _PATH_KEYWORDS else _plain(value)


def warn(messages: Iterable[str], stacklevel: int) -> None:
    """`stacklevel` counts from this function's caller."""
    for message in messages:
        warnings.warn(message, stacklevel=stacklevel + 1)


def outcome_of(native: tuple[int, int, list[str]], depth: int = 0) -> Outcome:
    """`depth` is how many of our functions stand between the user's call and this one's caller."""
    bases, rows, messages = native
    warn(messages, stacklevel=3 + depth)
    return Outcome(bases, rows)

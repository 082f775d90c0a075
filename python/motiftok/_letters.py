"""The forms in which a caller may give sequences."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, SupportsBytes

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

# Biopython's Seq and SeqRecord are among those that support `bytes`.
Letters = str | bytes | bytearray | memoryview | SupportsBytes | NDArray[Any]
# A union would be built anew for each sequence that is checked.
_TEXT = (str, bytes)
# The id of a SeqRecord that was given none.
_UNNAMED_RECORD = "<unknown id>"


def _labels(values: Any, axis: str) -> list[str]:
    labels = getattr(values, axis, None)
    # A list's `index` is a method.
    return [str(label).upper() for label in labels] if isinstance(labels, Iterable) else []


def base_labels(values: Any, axis: str) -> str:
    """The labels of a data frame's `columns` or `index`, if they are the four bases, and else none."""
    if 4 not in getattr(values, "shape", ()):
        return ""
    labels = _labels(values, axis)
    return "".join(labels) if sorted(labels) in (list("ACGT"), list("ACGU")) else ""


def by_base(values: Any) -> NDArray[Any]:
    """As an array. A data frame's axis that is labelled with the bases comes last, as A, C, G and T."""
    array = np.asarray(values)
    for axis, turned in [("columns", array), ("index", array.T)]:
        if labels := base_labels(values, axis).replace("U", "T"):
            return turned[..., [labels.index(base) for base in "ACGT"]]
    return array


def _refuse_path(value: object) -> None:
    """A path supports `bytes` too, and a name such as `data` would pass for DNA."""
    if isinstance(value, os.PathLike):
        raise TypeError("a path is not a sequence; `scan_file` and `tokenize_file` read files")


def as_letters(sequence: Letters) -> str | bytes:
    if isinstance(sequence, _TEXT):
        return sequence
    _refuse_path(sequence)
    if hasattr(sequence, "__bytes__"):
        return bytes(sequence)
    array = by_base(sequence)
    if array.ndim == 2 and 4 in array.shape and array.dtype.kind in "biuf":
        return _from_one_hot(array)
    if array.ndim != 1 or array.dtype.itemsize != 1:
        raise TypeError(
            "a sequence is a str, bytes, a Bio.Seq, a one-hot array or an array of ASCII bytes, "
            f"not {type(sequence).__name__} of {array.dtype} with the shape {array.shape}"
        )
    return array.tobytes().rstrip(b"\0")


def _from_one_hot(array: NDArray[Any]) -> bytes:
    """One axis is A, C, G and T. A position that is all zeros, or all quarters, is an unknown base."""
    if array.shape == (4, 4):
        raise InputError(
            "a one-hot array of 4 by 4 does not show its axes; give these bases as text"
        )
    a, c, g, t = array if array.shape[0] == 4 else array.T
    letters = np.full(len(a), ord("N"), np.uint8)
    is_valid = (a == c) & (c == g) & (g == t) & ((a == 0) | (a == 0.25))
    not_zero = sum((channel != 0).astype(np.uint8) for channel in (a, c, g, t))
    for letter, channel in zip(b"ACGT", (a, c, g, t), strict=True):
        is_letter = (channel == 1) & (not_zero == 1)
        letters[is_letter] = letter
        is_valid |= is_letter
    if not is_valid.all():
        position = int(is_valid.argmin())
        values = [channel[position].item() for channel in (a, c, g, t)]
        raise InputError(f"the array is not one-hot: position {position} has {values}")
    return letters.tobytes()


def refuse_mapping(items: object, expected: str) -> None:
    """Iterating a dict gives its keys, which could pass for sequences or for paths."""
    if isinstance(items, Mapping):
        raise TypeError(f"{expected}, not a dict; for a dict's values, give list(it.values())")


def check_batch(sequences: object) -> None:
    refuse_mapping(sequences, "a batch is a list of sequences")
    _refuse_path(sequences)
    if isinstance(sequences, str | bytes) or hasattr(sequences, "__bytes__"):
        raise TypeError("a batch is a list of sequences; `encode` takes a single one")


def as_batch(sequences: Iterable[Letters]) -> list[str | bytes]:
    check_batch(sequences)
    if hasattr(sequences, "__array__"):
        sequences = np.asarray(sequences)
    return list(map(as_letters, sequences))


def as_named_batch(
    sequences: Iterable[Letters] | Mapping[str, Letters],
) -> tuple[list[str | bytes], list[str] | NDArray[np.int64]]:
    """Also their names: a dict's keys, a Series' index, SeqRecords' ids, or else their places."""
    if isinstance(sequences, Mapping):
        return as_batch(sequences.values()), list(map(str, sequences))
    check_batch(sequences)
    index = getattr(sequences, "index", None)
    if hasattr(sequences, "__array__"):
        sequences = np.asarray(sequences)
    items = list(sequences)
    batch = as_batch(items)
    # A list's `index` is a method.
    if isinstance(index, Iterable):
        labels = np.asarray(index)
        is_numbered = labels.dtype.kind in "iu"
        return batch, labels.astype(np.int64) if is_numbered else list(map(str, index))
    ids = [getattr(item, "id", None) for item in items]
    if ids and all(isinstance(id, str) and id != _UNNAMED_RECORD for id in ids):
        return batch, list(map(str, ids))
    return batch, np.arange(len(batch))

"""Rewords the library's messages, which name the command's flags, for callers who gave keywords."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ._errors import Error

# The values that a message may put after a flag. Any other word there is the rest of the sentence.
_VALUES = {
    "background": ["uniform"],
    "bpe": ["tokenizer.json"],
    "control": ["shuffle", "genome"],
    "device": ["auto", "cpu", "cuda"],
    "fallback": ["nucleotide", "kmer", "bpe"],
    "matrix_rows": ["bases", "positions"],
    "mode": ["overlap", "non-overlap"],
    "motif_layer": ["real", "shuffled", "generic", "none"],
    "parse_genomic_coord": ["fimo", "bed"],
    "short_motifs": ["best"],
    "strand": ["+", "both"],
    "trim": ["0"],
}
# Commands stand in backticks, and text from a file in quotes. An apostrophe opens no quotation.
_QUOTED = r"""`[^`]*`|(?<!\w)'[^']*'(?!\w)|"[^"]*" """.strip()
_WORD_END = r"(?=[,;:.)]?(?:\s|$))"


def _texts(value: object) -> list[str]:
    if isinstance(value, list | tuple):
        return [text for item in value for text in _texts(item)]
    return [os.fsdecode(value)] if isinstance(value, str | os.PathLike) else []


def reworded(message: str, arguments: Mapping[str, object]) -> str:
    """Puts keywords for the flags that are among a call's arguments, such as `k=` for `--k`.

    Any other flag is that of a real command, and stays. So does the text of the arguments themselves.
    """
    given = [text for text in _texts(list(arguments.values())) if "--" in text]
    kept = [*map(re.escape, sorted(given, key=len, reverse=True)), _QUOTED]
    values = "|".join(re.escape(value) for listed in _VALUES.values() for value in listed)
    flag = rf"(?<![^\s(])--(?P<flag>[a-z][a-z-]*)(?:[ =](?P<value>{values}))?{_WORD_END}"

    def keyword(match: re.Match[str]) -> str:
        name = (match["flag"] or "").replace("-", "_")
        value = match["value"]
        if name not in arguments:
            return match[0]
        if value in _VALUES.get(name, []):
            return f"{name}={value}" if value.isdigit() else f'{name}="{value}"'
        switch = "True" if isinstance(arguments[name], bool) else ""
        return f"{name}={switch}" + (f" {value}" if value else "")

    return re.sub("|".join([*kept, flag]), keyword, message)


@contextmanager
def naming_keywords(**arguments: object) -> Iterator[None]:
    """Rewords the error of a native call that was made for these arguments."""
    try:
        yield
    except (Error, OSError) as error:
        # An error of the system has a number, a cause and a path, and names no flag.
        if len(error.args) == 1:
            error.args = (reworded(str(error), arguments),)
        raise

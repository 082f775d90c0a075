"""Values of bases to the tokens over them, and back. Both stay on the device of the tensors."""

from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from .._errors import InputError, SettingError
from .._tokenizer import IGNORED


def _as_tensor(values: Any) -> torch.Tensor:
    if hasattr(values, "__dlpack__") and not hasattr(values, "__array__"):
        return torch.from_dlpack(values)
    return torch.as_tensor(values)


def _starts_and_ends(spans: Any, rows: int) -> tuple[torch.Tensor, torch.Tensor]:
    tensor = _as_tensor(spans)
    if tensor.ndim != 3 or tensor.shape[0] != rows or tensor.shape[2] != 2:
        raise InputError(
            f"spans must have the shape ({rows}, tokens, 2), not {tuple(tensor.shape)}"
        )
    starts, ends = tensor.long().unbind(-1)
    return starts, ends


def _pick(values: torch.Tensor, columns: torch.Tensor, wanted: torch.Tensor, fill: float) -> Any:
    """Each row's values at its `columns`, and `fill` where they are not `wanted`."""
    if values.shape[1] == 0:
        return values.new_full((*columns.shape, *values.shape[2:]), fill)
    rows = torch.arange(len(values), device=values.device)[:, None]
    picked = values[rows, columns.where(wanted, 0)]
    return picked.masked_fill(~_like(wanted, picked), fill)


def _like(by_column: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    """Gives it the further axes of `values`."""
    return by_column.reshape(by_column.shape + (1,) * (values.ndim - 2))


def bases_to_tokens(
    values: Any, spans: Any, *, reduce: str = "first", fill: float = IGNORED
) -> torch.Tensor:
    """Gives each token the value of its first base, or the "mean" or the "max" over its span.

    `values` has the shape (rows, bases, ...), or is a list with an array for each row. `spans` are a
    batch's, or the `offset_mapping` of plain DNA. Special tokens and padding get `fill`.
    """
    if reduce not in ("first", "mean", "max"):
        raise SettingError(f'reduce= is "first", "mean" or "max", not {reduce!r}')
    starts, ends = _starts_and_ends(spans, len(values))
    lengths = torch.tensor([len(row) for row in values], device=ends.device)
    if short := (ends > lengths[:, None]).any(1).nonzero().flatten().tolist():
        raise InputError(
            f"row {short[0]} has values for {int(lengths[short[0]])} bases, "
            f"but its tokens cover {int(ends[short[0]].max())}"
        )
    if isinstance(values, list | tuple):
        # An empty list would become floats, and decide the type of all the rows.
        rows = list(map(_as_tensor, values))
        model = max(rows, key=len)
        values = pad_sequence([row if len(row) else model[:0] for row in rows], batch_first=True)
    by_base = _as_tensor(values).to(starts.device)
    if not by_base.is_floating_point():
        by_base = by_base.float() if reduce == "mean" else by_base.long()
    has_bases = ends > starts
    by_token: torch.Tensor = _pick(by_base, starts, has_bases, fill)
    if reduce == "first" or by_token.numel() == 0:
        return by_token
    # Spans are short. A running sum would be quicker, but one NaN would spoil the rest of its row.
    for offset in range(1, int((ends - starts).max())):
        inside = starts + offset < ends
        more = _pick(by_base, starts + offset, inside, 0)
        joined = by_token + more if reduce == "mean" else by_token.maximum(more)
        by_token = joined.where(_like(inside, joined), by_token)
    return (
        by_token / _like((ends - starts).clamp(min=1), by_token) if reduce == "mean" else by_token
    )


def tokens_to_bases(
    values: Any, spans: Any, *, bases: int | None = None, fill: float = 0
) -> torch.Tensor:
    """Gives each base the value of its token, with gradients. In overlap mode that one starts there.

    `values` has the shape (rows, tokens, ...), and the result (rows, bases, ...). `bases` is by
    default that of the longest row, which takes a wait for the GPU. A base with no token gets `fill`.
    """
    by_token = _as_tensor(values)
    starts, ends = (edges.to(by_token.device) for edges in _starts_and_ends(spans, len(by_token)))
    if by_token.shape[:2] != starts.shape:
        raise InputError(
            f"the values have the shape {tuple(by_token.shape)}, "
            f"but the spans are of {starts.shape[1]} tokens a row"
        )
    if bases is None:
        bases = int(ends.max()) if ends.numel() else 0
    if bases < 0:
        raise SettingError("bases cannot be negative")
    positions = torch.arange(bases, device=starts.device).repeat(len(starts), 1)
    # Special tokens and padding are sorted after every base, wherever they stand in the row.
    sorted_starts, order = starts.where(ends > starts, bases).sort(stable=True)
    last_begun = torch.searchsorted(sorted_starts, positions, right=True) - 1
    tokens = _pick(order, last_begun, last_begun >= 0, 0)
    is_covered = positions < _pick(ends, tokens, last_begun >= 0, 0)
    by_base: torch.Tensor = _pick(by_token, tokens, is_covered, fill)
    return by_base

"""A slow, literal reading of docs/variants.md: it edits the whole sequence, and scans both.

It never trims REF and ALT. The changed span comes from comparing the two sequences, so no spelling of
an allele can sway it.
"""

from os.path import commonprefix

import numpy as np

COLUMNS = [
    *"sequence pos id ref alt accession name effect".split(),
    *(f"{side}_{name}" for side in ["ref", "alt"] for name in "start strand score p_value".split()),
    "delta",
]
DEFAULT_ALPHA = 1e-4


def changed_spans(sequences):
    shorter = min(map(len, sequences))
    prefix = len(commonprefix(sequences))
    suffix = len(commonprefix([sequence[::-1] for sequence in sequences]))
    if prefix + suffix < shorter:
        return [(prefix, len(sequence) - suffix) for sequence in sequences]
    # The common ends meet or overlap, and an insertion or deletion could stand anywhere in the overlap.
    return [(shorter - suffix, prefix + len(sequence) - shorter) for sequence in sequences]


def site(codes, span, strands):
    """The best touching window, as its negated score, start, strand and p-value."""
    length = len(strands[0].weights)
    if len(codes) < length:
        return None
    windows = np.lib.stride_tricks.sliding_window_view(codes, length)
    starts = np.arange(len(windows))
    starts = starts[(starts < span[1]) & (starts + length > span[0])]
    starts = starts[(windows[starts] >= 0).all(axis=1)]
    found = []
    for pattern in strands:
        scores = pattern.weights[np.arange(length), windows[starts]].sum(axis=1)
        for score, start in zip(scores.tolist(), starts.tolist(), strict=True):
            found.append((-score, start, pattern.strand, pattern.survival[score - pattern.lowest]))
    return min(found, default=None)


def effects(sequence, variant, motifs, alpha, origin=0):
    """The rows of one allele, as text. `sequence` begins at `origin`; a motif is a list of patterns."""
    _, position, _, ref, alt = variant
    start = position - 1 - origin
    assert sequence[start : start + len(ref)] == ref.upper()
    both = [sequence, sequence[:start] + alt.upper() + sequence[start + len(ref) :]]
    if both[0] != both[1] and "N" not in alt.upper():
        yield from effects_between(both, variant, motifs, alpha, origin)


def effects_between(both, variant, motifs, alpha, origin=0):
    """As `effects`, from the sequence without the allele and the one with it."""
    name, position, label, ref, alt = variant
    spans = changed_spans(both)
    coded = [np.array(["ACGT".find(base) for base in bases]) for bases in both]
    for strands in sorted(motifs, key=lambda strands: strands[0].accession):
        sites = [site(codes, span, strands) for codes, span in zip(coded, spans, strict=True)]
        # The last p-value is that of the best words.
        most = max(alpha, strands[0].survival[-1]) if alpha == DEFAULT_ALPHA else alpha
        on_ref, on_alt = (found is not None and found[3] <= most for found in sites)
        if not on_ref and not on_alt:
            continue
        delta = None if None in sites else (sites[0][0] - sites[1][0]) / 100
        if on_ref != on_alt:
            effect = "loss" if on_ref else "gain"
        else:
            effect = "kept" if abs(delta) < 2 else "weakened" if delta < 0 else "strengthened"
        row = [name, str(position), label, ref, alt, strands[0].accession, strands[0].name, effect]
        for found in sites:
            if found is None:
                row += "...."
            else:
                score, at, strand, p_value = found
                row += [str(origin + at), strand, f"{-score / 100:.2f}", f"{p_value:.6e}"]
        yield [*row, "." if delta is None else f"{delta:.2f}"]


def as_text(table):
    """The rows of an Arrow table, as the command prints them."""

    def cell(name, value):
        spelling = (
            ".2f" if "score" in name or name == "delta" else ".6e" if "p_value" in name else ""
        )
        return "." if value is None else format(value, spelling)

    return [[cell(*item) for item in row.items()] for row in table.to_pylist()]

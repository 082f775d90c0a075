"""Haplotypes by plain editing of a string, and random VCFs to try that on."""

import re
from pathlib import Path
from typing import NamedTuple

COLUMNS = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT"


class Row(NamedTuple):
    record: str
    pos: int
    ref: str
    alt: str
    calls: list[str]
    filter: str = "."


def write_vcf(rows, samples, path="v.vcf", records=()):
    header = ["##fileformat=VCFv4.2", '##FORMAT=<ID=GT,Number=1,Type=String,Description="">']
    header += ['##FILTER=<ID=low,Description="">', *(f"##contig=<ID={name}>" for name in records)]
    lines = [[*COLUMNS.split(), *samples]]
    for row in rows:
        site = [row.record, str(row.pos), ".", row.ref, row.alt, ".", row.filter, ".", "GT"]
        lines.append(site + row.calls)
    Path(path).write_text("".join(f"{line}\n" for line in [*header, *map("\t".join, lines)]))
    return path


def write_fasta(records, path="g.fa"):
    Path(path).write_text("".join(f">{name}\n{bases}\n" for name, bases in records.items()))
    return path


def edited(reference, rows, sample, side, applied=None):
    """The letters of one haplotype of a record, and the place of each on the reference.

    The rows that it takes are added to the list `applied`.
    """
    letters, places = "", []
    done = applied_end = 0
    last_was_longer = False
    for row in rows:
        alleles = re.split("[|/]", row.calls[sample])
        if side >= len(alleles) or alleles[side] in ("0", ".") or row.filter not in (".", "PASS"):
            continue
        ref, alt = row.ref, row.alt.split(",")[int(alleles[side]) - 1]
        if not alt.isalpha():
            continue
        first = start = row.pos - 1
        is_longer = len(alt) > len(ref)
        if ref[0] == alt[0]:
            ref, alt, start = ref[1:], alt[1:], start + 1
        while ref and alt and ref[-1] == alt[-1]:
            ref, alt = ref[:-1], alt[:-1]
        while ref and alt and ref[0] == alt[0]:
            ref, alt, start = ref[1:], alt[1:], start + 1
        may_share_a_base = start > first and not (ref and alt) and not last_was_longer
        if first + may_share_a_base < applied_end:
            continue
        if applied is not None:
            applied.append(row)
        applied_end, last_was_longer = first + len(row.ref), is_longer
        letters += reference[done:start] + (alt.lower() if reference[first].islower() else alt)
        places += range(done, start)
        done = start + len(ref)
        places += [min(start + at, done, len(reference) - 1) for at in range(len(alt))]
    return letters + reference[done:], places + list(range(done, len(reference)))


def haplotypes(genome, rows, samples):
    """For each name `sample#haplotype#record` of diploid samples, its letters and their places."""
    return {
        f"{name}#{side + 1}#{record}": edited(
            bases, [row for row in rows if row.record == record], sample, side
        )
        for sample, name in enumerate(samples)
        for side in range(2)
        for record, bases in genome.items()
    }


def random_rows(random, genome, samples, every=8, odd=True):
    """Dense variants of every shape, which often overlap. Each record has some at both of its ends."""

    def bases(count):
        return "".join(random.choices("ACGT", k=count))

    rows = []
    for record, reference in genome.items():
        starts = random.choices(range(len(reference)), k=len(reference) // every)
        for start in sorted([0, *starts, len(reference) - 1, len(reference) - 1]):
            ref = reference[start : start + random.choice([1, 1, 1, 2, 3, 12])].upper()
            shapes = [bases(len(ref)), ref[0], bases(random.randint(1, 4)), ref + bases(2)]
            shapes += [ref[0] + bases(random.choice([1, 3, 40])) + ref[1:]]
            shapes += ["*", "<DEL>", "N"] if odd else []
            alts = sorted(set(random.choices(shapes, k=2)) - {ref})
            alleles = ["0", "0", ".", *map(str, range(1, len(alts) + 1)), "1"]
            calls = ["|".join(random.choices(alleles, k=2)) for _ in samples]
            status = random.choice(["low", "PASS", ".", "."]) if odd else "."
            if alts:
                rows.append(Row(record, start + 1, ref, ",".join(alts), calls, status))
    return rows

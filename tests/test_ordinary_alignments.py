"""Alignments that were joined from several, or that do not fit their job."""

from pathlib import Path

import pytest
from conftest import motifs, run

import motiftok


def block(start=0, **rows):
    lines = (
        f"s {name}.c {start} {len(row.replace('-', ''))} + 99 {row}\n" for name, row in rows.items()
    )
    return f"a\n{''.join(lines)}\n"


def convert(*texts, flags=(), status=0):
    names = [f"{index}.maf" for index in range(len(texts))]
    for name, text in zip(names, texts, strict=True):
        Path(name).write_text(text)
    return run("msa", *names, "--reference", "hg", *flags, "-o", "out", status=status).stderr


def columns(length):
    alignment = motiftok.Alignment("out")
    cells = alignment.window("c", 0, length).T[1:]
    return dict(
        zip(alignment.species, (column.tobytes().decode() for column in cells), strict=True)
    )


@pytest.mark.parametrize("join", [lambda *texts: texts, lambda *texts: ["".join(texts)]])
def test_the_first_block_wins_for_each_species_and_base(join):
    first = block(hg="ACGT", mm="A-GT")
    convert(*join(first, block(hg="ACGTAC", rn="CCCCCC", mm="TTTTTT")))
    assert columns(7) == {"mm": "A-GTTT-", "rn": "CCCCCC-"}


def test_lasts_lines_of_probabilities_are_passed_over():
    convert("# LAST version 1542\n" + block(hg="ACGT", mm="ACGA").rstrip() + "\np    ~~~!\nc 1 2\n")
    assert columns(4) == {"mm": "ACGA"}


@pytest.mark.parametrize(
    "text, flags, said",
    [
        (block(hg="ACGT"), [], "no chosen species is aligned to hg"),
        (block(hg="ACGT") + block(mm="ACGT"), [], "no chosen species is aligned to hg"),
        (block(hg="ACGT", mm="ACGT"), ["--species", "Mm"], "the species found are [hg, mm]"),
        (
            block(hg="ACGT", mm="ACGT"),
            ["--exclude", "Mm"],
            "no block has Mm, which --exclude names",
        ),
        (block(**{"hg": "AC", "D.simulans": "AC", "D.yakuba": "AG"}), [], "species in --species"),
    ],
)
def test_a_store_would_lack_a_species_or_keep_an_unwanted_one(text, flags, said):
    assert said in convert(text, flags=flags, status=1)
    assert not Path("out").exists()


def test_a_record_that_the_alignment_lacks_has_no_conservation():
    convert(block(hg="GATTACAG", mm="GATTACAG"))
    flags = [*motifs(M="GATTACAG"), "--alignment", "out"]
    Path("g.fa").write_text(">c\nGATTACAG\n>other\nGATTACAG\n")
    done = run("scan", "g.fa", *flags)
    assert [line.split("\t")[9] for line in done.stdout.splitlines()[1:]] == ["1.0000", "."]
    assert "such as other" in done.stderr

    Path("g.fa").write_text(">other\nGATTACAG\n")
    for command in [["scan", "g.fa"], ["effects", "g.fa", "-"]]:
        done = run(*command, *flags, "-o", "x.tsv", stdin="other-4-T-C", status=1)
        assert "none of the input's records" in done.stderr and not Path("x.tsv").exists()

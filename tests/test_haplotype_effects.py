"""`effects --samples`, and `plot --vcf`, against plain editing of strings."""

from pathlib import Path
from random import Random
from xml.etree import ElementTree

import numpy as np
import oracle
import pandas
import pyarrow
import pytest
from conftest import jaspar, motifs, run
from effect_oracle import COLUMNS, as_text, effects_between
from haplotype_oracle import Row, edited, random_rows, write_fasta, write_vcf

import motiftok

SAMPLES = ["A", "B"]
ALPHA = 0.02
WORDS = ["ACA", "GATT", "CACACACACACT"]
#       0         10        20
BASES = "CCCCGATTCCTGCCCCGATTACAGCC"
# The first two make a site only together. The last two would each break one.
CLOSE = [
    Row("1", 9, "C", "A", ["1|1"]),
    Row("1", 11, "T", "A", ["0|1"]),
    Row("1", 18, "AT", "A", ["1|0"]),
    Row("1", 22, "C", "CGG", ["1|0"]),
]


def rows(*arguments, **options):
    printed = run("effects", *arguments, **options).stdout
    header, *found = (line.split("\t") for line in printed.splitlines())
    assert header == [*COLUMNS, "sample", "haplotype"]
    return found


def expected_rows(genome, variants, patterns):
    for row in variants:
        reference = genome[row.record]
        on_record = [other for other in variants if other.record == row.record]
        for number, alt in enumerate(row.alt.split(","), 1):
            for sample, side in [(0, 0), (0, 1), (1, 0), (1, 1)]:
                carried = []
                edited(reference, on_record, sample, side, carried)
                others = [other for other in carried if other is not row]
                is_carried = len(others) < len(carried)
                if not is_carried or row.calls[sample][2 * side] != str(number) or "N" in alt:
                    continue
                both = [edited(reference, each, sample, side)[0] for each in [others, carried]]
                variant = row.record, row.pos, ".", row.ref, alt
                for found in effects_between(both, variant, patterns, ALPHA):
                    yield [*found, SAMPLES[sample], str(side + 1)]


@pytest.mark.parametrize("seed", range(6))
def test_an_allele_is_scored_against_its_haplotype_without_it(seed):
    random = Random(seed)
    pieces = ["A", "C", "G", "T", "GATT"] * 8 + ["CA" * 5, "T" * 70]
    genome = {name: "".join(random.choices(pieces, k=k)) for name, k in [("1", 90), ("2", 5)]}
    variants = random_rows(random, genome, SAMPLES, every=[3, 8, 25][seed % 3], odd=seed > 2)
    write_fasta(genome)
    write_vcf(variants, SAMPLES)
    flags = [*motifs(**{word: word for word in WORDS}), "--alpha", ALPHA, "--samples", "A,B"]
    matrices = oracle.read_jaspar(Path("motifs.jaspar"))
    patterns = [oracle.calibrate(*matrix, np.full(4, 0.25)) for matrix in matrices]
    expected = list(expected_rows(genome, variants, patterns))
    assert len(expected) > 0
    on_gpu = ["--engine", "cuda-seed", "--cuda-tuning", "seed=6,block=64"]
    running = on_gpu if seed == 1 else ["--chunk-size", 500, "--threads", 2]
    assert rows("g.fa", "v.vcf", *flags, *running) == expected


@pytest.fixture
def close():
    write_fasta({"1": BASES})
    write_vcf(CLOSE, ["S|1"])
    return ["g.fa", "v.vcf", *motifs(M="GATTACAG"), "--samples", "all"]


def test_neighbours_count_and_starts_are_those_of_a_scan(close):
    assert [row[1:2] + row[7:9] + row[17:] for row in rows(*close)] == [
        ["9", "gain", "4", "S|1", "2"],
        ["11", "gain", "4", "S|1", "2"],
    ]
    write_vcf([Row("1", 1, "CCC", "C", ["0|1"]), *CLOSE], ["S|1"])
    hits = run("scan", "g.fa", "--vcf", *close[1:]).stdout.splitlines()
    assert hits[1].split("\t")[:2] == ["S|1#2#1", rows(*close)[0][12]] == ["S|1#2#1", "2"]
    Path("r.bed").write_text("1\t10\t11\n")
    assert [row[1] for row in rows(*close, "--regions", "r.bed")] == ["11"]


def test_every_output_has_the_carrier(close):
    annotated = run("effects", *close, "--format", "vcf").stdout
    assert "|delta|sample|haplotype" in annotated and "|S%7C1|2\tGT\t0|1\n" in annotated
    tokenizer = motiftok.Tokenizer(motifs="motifs.jaspar", background="uniform", device="cpu")
    frame = pandas.read_csv("v.vcf", sep="\t", skiprows=3)
    for variants in ["v.vcf", frame]:
        table = tokenizer.effects("g.fa", variants, samples=["S|1"])
        assert as_text(pyarrow.table(table)) == rows(*close)
    assert table.to_pandas()["haplotype"].dtype == "int64"


def test_unphased_calls_and_pipes_are_refused_by_name(close):
    phased = rows(*close)
    Path("v.vcf").write_text(Path("v.vcf").read_text().replace("0|1", "0/1"))
    assert "line 6: S|1's call is heterozygous" in run("effects", *close, status=1).stderr
    assert rows(*close, "--unphased", "order") == phased
    assert rows(*close, "--unphased", "unknown") == []
    run("build", *close[2:6], "-o", "saved")
    flags = [*close[:2], *close[6:], "--tokenizer", "saved", "--unphased", "random", "--seed"]
    assert {rows(*flags, seed)[0][-1] for seed in range(6)} == {"1", "2"}
    assert "needs --samples" in run("effects", *close[:6], "--unphased", "order", status=2).stderr
    assert "not a pipe" in run("effects", "g.fa", "-", *close[2:], status=2).stderr


def test_a_plot_has_each_haplotype_with_its_changes_marked(close):
    Path("motifs.jaspar").write_text(jaspar("M", "GATTACAG"))
    flags = ["plot", "g.fa", "--region", "1:2-25", "--vcf", *close[1:]]
    picture = ElementTree.fromstring(run(*flags).stdout)
    first, second = "".join(part.text or "" for part in picture).split("S|1#2#1:2-25")
    assert first.startswith("S|1#1#1:2-25") and "M 2e-5" not in first and "M 2e-5" in second
    # The ruler's 20 follows the base that is the reference's 20.
    assert "basesCCGATTACTGCCCCGATA20CGGAGC" in first and "basesCCGATTACAGCCCCGATTA20CAGC" in second
    marks = [part for part in picture if part.get("height") in ("16", "16.0")]
    bases = [round((float(mark.get("x")) - 104) / 11) for mark in marks]
    assert bases == [6, 16, 19, 20, 6, 8] and float(marks[1].get("width")) == 2

    write_vcf([Row("1", 9, "C", "A,<DEL>", ["2", "1|1"])], SAMPLES)
    assert "of one sample" in run(*flags, status=2).stderr
    with pytest.warns(UserWarning, match="symbolic"):
        motiftok.Tokenizer(select="CTCF").plot("g.fa", "a.svg", vcf="v.vcf", samples="A")
    assert "A#1#1" in Path("a.svg").read_text() and "A#2#1" not in Path("a.svg").read_text()

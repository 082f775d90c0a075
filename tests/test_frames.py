"""Data frames of regions and of variants, each against the file that holds the same."""

import gc
import pickle
import tempfile
from pathlib import Path

import pandas
import polars
import pyarrow
import pyarrow.csv
import pytest
from conftest import motifs

import motiftok

BASES = "CCCCGATTACAGCCCCGATTCCAGCCCCTGTAATCCC"
KINDS = [pandas.DataFrame, polars.DataFrame, pyarrow.table]


@pytest.fixture
def scanner(tmp_path, monkeypatch):
    Path("g.fa").write_text(f">chr1\n{BASES}\n")
    Path("temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    return motiftok.Tokenizer(motifs=motifs(M="GATTACAG")[1], device="cpu")


def rows(table):
    return pyarrow.table(table).to_pylist()


@pytest.mark.parametrize("frame_of", KINDS)
def test_regions_have_the_conventions_of_a_file(scanner, frame_of):
    Path("r.bed").write_text("1\t2\t14\ta b\t0\t+\n1\t25\t37\t.\t0\t-\n")
    options = dict(stranded=True, region_names=True, q_values=True)
    expected = rows(scanner.scan_file("g.fa", regions="r.bed", **options))
    assert len(expected) == 2
    others = {"name": ["a\tb", None], "strand": ["+", "-"]}
    for columns in [
        {"#chrom": [1, 1], "start": [2.0, 25.0], "end": [14, 37], **others},
        {**others, "End": [14, 37], "Start": [2, 25], "Chromosome": ["1", "1"]},
        {"seqnames": [1, 1], "start": [3, 26], "end": [14, 37], "width": [12, 12], **others},
    ]:
        frame = frame_of(columns)
        assert rows(scanner.scan_file("g.fa", regions=frame, **options)) == expected
    (piece,) = scanner.scan_file("g.fa", regions=frame, pieces=True, **options)
    assert rows(piece) == expected
    assert not list(Path("temporary").iterdir())


def test_a_narrow_peak_file_that_was_read_with_no_header_keeps_its_summits(scanner):
    Path("p.tsv").write_text("chr1\t0\t37\tp\t0\t.\t1.5\t-1\t2.5\t8\n")
    expected = rows(scanner.tokenize_file("g.fa", regions="p.tsv", summit=5))
    assert expected[0]["start"] == 3
    for frame in [
        pandas.read_csv("p.tsv", sep="\t", header=None),
        polars.read_csv("p.tsv", separator="\t", has_header=False),
        pyarrow.csv.read_csv(
            "p.tsv",
            pyarrow.csv.ReadOptions(autogenerate_column_names=True),
            pyarrow.csv.ParseOptions(delimiter="\t"),
        ),
    ]:
        assert rows(scanner.tokenize_file("g.fa", regions=frame, summit=5)) == expected


@pytest.mark.parametrize("frame_of", KINDS)
def test_variants_are_found_by_their_columns_names(scanner, frame_of):
    Path("v.txt").write_text("1 9 rs1 A C,G\n1 21 . C A\n")
    expected = rows(scanner.effects("g.fa", "v.txt"))
    assert len(expected) == 3
    columns = {"beta": [0.1, None], "ALT": [["C", "G"], ["A"]], "REF": ["A", "C"]}
    frame = frame_of(columns | {"POS": [9, 21], "#CHROM": [1, 1], "ID": ["rs1", None]})
    pieces = scanner.effects("g.fa", frame, pieces=True)
    gc.collect()
    assert [row for piece in pieces for row in rows(piece)] == expected
    regions = frame_of({"chrom": ["chr1"], "start": [20], "end": [21]})
    assert rows(scanner.effects("g.fa", frame, regions=regions)) == expected[2:]


@pytest.mark.parametrize("frame_of", KINDS)
@pytest.mark.parametrize(
    "texts", [{"Gene name": ["#1", "track 2", "a b"]}, {"track": list("abc")}, {"f1": list("abc")}]
)
def test_any_text_may_stand_in_the_first_column(scanner, frame_of, texts):
    regions = {"chrom": ["chr1"] * 3, "start": [0, 1, 2], "end": [14] * 3}
    assert len(rows(scanner.scan_file("g.fa", regions=frame_of(texts | regions)))) == 3
    variants = {"chrom": ["chr1"] * 3, "pos": [9] * 3, "ref": ["A"] * 3, "alt": ["C", "G", "T"]}
    assert len(rows(scanner.effects("g.fa", frame_of(texts | variants)))) == 3


def test_the_labels_of_columns_may_be_any_numbers_and_may_repeat(scanner):
    for labels in [[1, 2, 3, 4, 5], ["chrom", "start", "end", "x", "x"]]:
        frame = pandas.DataFrame([["chr1", 2, 14, "a", 0]], columns=labels)
        assert rows(scanner.tokenize_file("g.fa", regions=frame))[0]["sequence"] == "chr1"
        assert len(rows(scanner.tokenize_file("g.fa", regions=frame))) == 12


def test_controls_may_be_a_frame(scanner):
    peaks, controls = (
        pandas.DataFrame({"chrom": "chr1", "start": starts, "end": [at + 9 for at in starts]})
        for starts in [[3, 27], [12, 18]]
    )
    with pytest.warns(UserWarning, match="too few"):
        [row] = rows(scanner.enrich("g.fa", regions=peaks, control=controls))
    assert (row["with_hit"], row["controls"]) == (2, 2)


def test_a_result_serves_as_regions_or_as_variants(scanner):
    hits = scanner.scan_file("g.fa")
    assert rows(scanner.scan_file("g.fa", regions=hits)) == rows(hits) != []
    found = scanner.effects("g.fa", pandas.DataFrame([["chr1", 9, "A", "C"]]))
    assert rows(scanner.effects("g.fa", found.to_pandas())) == rows(found) != []


def test_an_error_names_the_frame_and_its_line(scanner):
    starts = pandas.array([0, None], dtype="Int64")
    frame = pandas.DataFrame({"chrom": "chr1", "start": starts, "end": 9})
    with pytest.raises(motiftok.InputError, match="data frame of regions=, line 3: '.' is not"):
        scanner.scan_file("g.fa", regions=frame)
    with pytest.raises(TypeError, match="vcf= takes a path or a data frame, not list"):
        scanner.effects("g.fa", [("chr1", 9, "A", "C")])


def test_a_dataset_takes_frames_and_its_pickle_keeps_them(scanner):
    from motiftok.torch import GenomeDataset

    names = "CHROM POS ID REF ALT QUAL FILTER INFO FORMAT S".split()
    calls = pandas.DataFrame(
        [["chr1", 9, None, "A", "C", None, None, None, "GT", "0|1"]], columns=names
    )
    regions = polars.DataFrame({"chrom": ["chr1"], "start": [4], "end": [12]})
    pickled = pickle.dumps(GenomeDataset("g.fa", None, regions=regions, vcf=calls))
    gc.collect()
    dataset = pickle.loads(pickled)
    assert [dataset[side].data for side in range(2)] == [b"GATTACAG", b"GATTCCAG"]

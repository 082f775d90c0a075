"""Peaks as they are published, and the outputs for them: GFF3, bgzip, sorted text and a matrix."""

import gzip
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas
import pytest
import scipy.io
from conftest import MAF, SLICE, contents, fasta, letters, motifs, run, table

import motiftok
from motiftok import Tokenizer

FEW = ["--select", "CTCF,SP1,KLF4,ZNF384,GATA1"]
SITE = "GATTACAG"


@pytest.fixture
def genome():
    """Two records of 100 bases. The first has sites at 10 and 60, and the second one at 92."""
    first = "C" * 10 + SITE + "C" * 42 + SITE + "C" * 32
    Path("g.fa").write_text(f">chr1\n{first}\n>chr2\n{'C' * 92}{SITE}\n")
    return ["g.fa", *motifs(M=SITE)]


@pytest.fixture
def peaks():
    """Overlapping regions of real DNA, out of order and on both strands, and an empty one."""
    Path("real.fa").write_text(f">chrB\n{letters(SLICE)[:9000]}\n>chrA\n{letters(SLICE)[-9000:]}\n")
    random = np.random.default_rng(1)
    rows = []
    for index, start in enumerate(random.integers(8000, size=40)):
        end = start + (0 if index == 5 else 900)
        rows.append(f"chr{'AB'[index % 2]}\t{start}\t{end}\tp{index}\t0\t{'+-+'[index % 3]}\n")
    Path("peaks.bed").write_text("".join(rows))
    return ["real.fa", "--regions", "peaks.bed", "--stranded", *FEW]


def spans(genome, bed, *flags, **options):
    Path("r.bed").write_text(bed)
    done = run("scan", *genome, "--regions", "r.bed", "--format", "counts", *flags, **options)
    return [line.split("\t") for line in done.stdout.splitlines()[1:]], done.stderr


def test_a_summit_is_the_tenth_column_or_the_middle(genome):
    narrow = "chr1\t20\t80\t.\t0\t.\t1\t-1\t1\t{}\n"
    bed = narrow.format(44) + narrow.format(-1) + "chr1\t20\t81\n"
    rows, _ = spans(genome, bed, "--summit", 4)
    assert [row[1:] for row in rows] == [["60", "69", "1"]] + [["46", "55", "0"]] * 2
    assert "middles are used" in spans(genome, narrow.format("44\t7"), "--summit", 4)[1]
    _, message = spans(genome, narrow.format(90), "--summit", 4, status=1)
    assert "line 1" in message and "column 10" in message


def test_regions_that_do_not_fit_are_errors_that_name_the_flag(genome):
    for bed, flags, flag in [
        ("chr2\t90\t101\n", [], "--clip"),
        ("chr2\t-5\t10\n", [], "--clip"),
        ("chr2\t0\t4\n", ["--summit", 3], "--clip"),
        ("chrUn\t0\t4\n", [], "--skip-missing"),
    ]:
        _, message = spans(genome, "chr1\t10\t15\n" + bed, *flags, status=1)
        assert "line 2" in message and flag in message
    assert "needs --regions" in run("scan", *genome, "--clip", status=2).stderr
    with pytest.raises(motiftok.InputError, match="skip_missing=True"):
        Tokenizer(select="CTCF").scan_file("g.fa", regions="r.bed")


def test_clipping_and_skipping_warn_once_with_a_count(genome):
    bed = "2\t90\t120\nchrUn\t0\t9\nchr1\t-5\t20\nchrEBV\t0\t9\nchr1\t200\t300\n"
    rows, message = spans(genome, bed, "--clip", "--skip-missing", "--max-q", 1)
    assert rows == [["2", "90", "100", "1"], ["chr1", "0", "20", "1"], ["chr1", "100", "100", "0"]]
    assert message.count("warning") == 3
    assert "3 region(s) are cut" in message and "2 region(s) are left out" in message
    assert "1 region(s) lie wholly outside" in message
    assert "r.bed has no regions" in spans(genome, "track name=none\n")[1]


def test_a_store_is_resumed_only_with_the_same_edits(genome):
    Path("r.bed").write_text("chr1\t20\t80\n")
    command = ["tokenize", *genome, "--regions", "r.bed", "-o", "out"]
    run(*command, "--summit", 5)
    assert "input" in run(*command, "--summit", 6, "--resume", status=1).stderr


def test_an_alignments_regions_take_the_same_edits():
    Path("r.bed").write_text("chr16\t85490\t85500\nchrUn\t0\t5\n")
    keywords = {"regions": "r.bed", "summit": 1, "skip_missing": True}
    with pytest.warns(UserWarning, match="1 region"):
        motiftok.convert_alignment(MAF, "x.fa.gz", reference="hg38", **keywords)
    assert gzip.open("x.fa.gz", "rt").readline() == ">hg38 chr16:85494-85497\n"


@pytest.mark.parametrize(
    "command, format",
    [("scan", "tsv"), ("scan", "bed"), ("scan", "fimo"), ("scan", "counts"), ("tokenize", "tsv")],
)
def test_region_names_are_a_last_column(genome, command, format):
    Path("r.bed").write_text("chr1\t5\t20\tfirst peak\nchr2\t90\t100\t.\n")
    flags = [command, *genome, "--regions", "r.bed", "--format", format]
    plain = run(*flags).stdout.splitlines()
    named = run(*flags, "--region-names", "--chunk-size", 4).stdout.splitlines()
    assert [line.rsplit("\t", 1)[0] for line in named] == plain
    last = list(dict.fromkeys(line.rsplit("\t", 1)[1] for line in named))
    assert last == ["region"] * (format != "bed") + ["first peak", "chr2:90-100"]


def test_region_names_reach_tables_and_parquet(genome):
    Path("r.bed").write_text("chr1\t5\t80\tp\nchr2\t90\t100\n")
    tokenizer = Tokenizer(motifs="motifs.jaspar", mode="non-overlap")
    keywords = {"regions": "r.bed", "region_names": True}
    expected = ["p", "p", "chr2:90-100"]
    assert tokenizer.scan_file("g.fa", **keywords).to_pandas().region.tolist() == expected
    tokenizer.scan_file("g.fa", "hits.parquet", **keywords)
    assert pandas.read_parquet("hits.parquet").region.tolist() == expected
    tokenizer.tokenize_file("g.fa", "ids.parquet", format="parquet-ids", **keywords)
    assert pandas.read_parquet("ids.parquet").region.tolist() == expected[1:]
    with pytest.raises(motiftok.SettingError, match="needs a table"):
        tokenizer.tokenize_file("g.fa", "store", **keywords)


@pytest.mark.parametrize(
    "text",
    [
        '"seqnames","start","end","width","strand","name"\n"chr1",21,80,60,"-","p1"\n',
        '"","seqnames","start","end","width","strand","name"\n"1","chr1",21,80,60,"-","p1"\n',
        "# MACS\n\nchr\tstart\tend\tlength\tstrand\tname\nchr1\t21\t80\t60\t-\tp1\n",
        "chrom\tstart\tend\tlength\tname\tstrand\nchr1\t20\t80\t60\tp1\t-\n",
    ],
)
def test_a_table_with_lengths_gives_the_regions_of_its_bed(genome, text):
    flags = ["--stranded", "--region-names"]
    assert spans(genome, text, *flags)[0] == spans(genome, "chr1\t20\t80\tp1\t0\t-\n", *flags)[0]


def test_coordinates_in_headers_place_the_hits():
    def hits(name, bases, flag):
        text = f">{name}\n{bases}\n"
        done = run("scan", flag, "-", *motifs(M=SITE), "--region-names", stdin=text)
        (row,) = (line.split("\t") for line in done.stdout.splitlines()[1:])
        return row[0], int(row[1]), row[5], row[9], "warning" in done.stderr

    fimo = "--parse-genomic-coord=fimo"
    bed = "--parse-genomic-coord=bed"
    bases = f"CC{SITE}"
    assert hits("chr1:101-110_x", bases, fimo) == ("chr1", 102, "+", "chr1:101-110_x", False)
    assert hits("A::B::chr1:100-110", bases, bed) == ("chr1", 102, "+", "A::B", False)
    assert hits("chr1:100-110(-)", bases, bed) == ("chr1", 100, "-", "chr1:100-110(-)", False)
    assert hits("HLA:x", bases, bed) == ("HLA:x", 2, "+", "HLA:x", True)
    for name in ["chr1:101-110:-", "chr1:101-110_-", "chr1:101-110/rc"]:
        assert hits(name, bases, fimo) == ("chr1", 100, "-", name, False)
    too_long = run("scan", "-", fimo, *FEW, stdin=">chr1:1-3(-)\nACGT\n", status=1)
    assert "before the start" in too_long.stderr
    assert hits("chr1:100-110", bases, fimo) == ("chr1", 101, "+", "chr1:100-110", True)
    assert "=bed" in run("scan", "-", fimo, *FEW, stdin=">chr1:0-4\nACGT\n", status=1).stderr
    Path("in.fa").write_text(f">chr1:101-110\n{bases}\n")
    scanner = Tokenizer(motifs="motifs.jaspar")
    assert scanner.scan_file("in.fa", parse_genomic_coord=True).to_pandas().start.tolist() == [102]


def test_gff_has_what_the_table_has_and_escapes_names():
    Path("g.fa").write_text(f">c#1\nAA{SITE}CTGTAATC\n")
    Path("r.bed").write_text("c#1\t0\t18\ta;b=c,5%\n")
    flags = ["scan", "g.fa", "--regions", "r.bed", *motifs(**{"A;B": SITE})]
    run(*flags, "--q-values", "-o", "hits.gff")
    header, *lines = Path("hits.gff").read_text().splitlines()
    assert header == "##gff-version 3"
    for line, row in zip(lines, table(*flags), strict=True):
        record, _, kind, start, end, score, strand, _, attributes = line.split("\t")
        found = dict(map(unquote, pair.split("=")) for pair in attributes.split(";"))
        assert (record, kind, score) == ("c%231", "nucleotide_motif", "48.16")
        assert (int(start) - 1, end, strand) == (int(row[1]), row[2], row[5])
        assert (found["Name"], found["pvalue"], found["sequence"]) == ("A;B", row[8], SITE)
        assert found["region"] == "a;b=c,5%" and float(found["qvalue"]) == pytest.approx(11 / 4**8)
    assert len(lines) == 2


@pytest.mark.parametrize("name", ["x.tsv", "x.bed", "x.gff", "x.txt"])
def test_a_name_that_ends_in_gz_is_bgzip(peaks, name):
    run("scan", *peaks, "-o", name)
    run("scan", *peaks, "-o", f"{name}.gz")
    packed = Path(f"{name}.gz").read_bytes()
    assert gzip.decompress(packed) == Path(name).read_bytes()
    assert packed[12:14] == b"BC" and packed[-28:].hex().startswith("1f8b08040000000000ff06004243")


def test_bgzip_has_the_same_bytes_on_any_threads():
    Path("in.fa").write_text(fasta(letters(SLICE)[:60_000]))
    flags = ["tokenize", "in.fa", "--motif-layer", "none"]
    run(*flags, "--threads", 1, "-o", "a.gz")
    run(*flags, "--threads", 3, "--chunk-size", 999, "-o", "b.gz")
    assert Path("a.gz").read_bytes() == Path("b.gz").read_bytes()
    assert gzip.open("a.gz", "rt").read() == run(*flags).stdout
    for refused in ["x.parquet.gz", "x.tsv.zst"]:
        assert "only a table of text" in run(*flags, "-o", refused, status=2).stderr


def test_sorted_lines_are_those_of_a_stable_sort(peaks):
    lines = run("scan", *peaks, "--format", "bed", "--region-names").stdout.splitlines()
    expected = sorted(lines, key=lambda line: (line.split("\t")[0], int(line.split("\t")[1])))
    run("scan", *peaks, "--region-names", "--sorted", "-o", "x.bed.gz")
    assert gzip.open("x.bed.gz", "rt").read().splitlines() == expected != lines
    assert "--sorted" in run("scan", *peaks, "--sorted", "--format", "counts", status=2).stderr


@pytest.mark.skipif(not shutil.which("tabix"), reason="needs tabix")
@pytest.mark.parametrize("format", ["bed", "gff"])
def test_tabix_takes_sorted_output(peaks, format):
    name = f"x.{format}.gz"
    run("scan", *peaks, "--sorted", "-o", name)
    subprocess.run(["tabix", "-p", format, name], check=True)
    found = subprocess.check_output(["tabix", name, "chrB"], text=True).splitlines()
    assert found == [line.strip() for line in gzip.open(name, "rt") if line[:4] == "chrB"] != []


@pytest.mark.parametrize("by, value", [("accession", "count"), ("name", "best-score")])
def test_the_matrix_sums_up_the_table(peaks, by, value):
    run("scan", *peaks, "--by", by, "--value", value, "--chunk-size", 700, "-o", "out.mtx")
    matrix = scipy.io.mmread("out.mtx/matrix.mtx.gz")
    rows = pandas.read_table("out.mtx/rows.tsv")
    columns = pandas.read_table("out.mtx/columns.tsv")
    bed = pandas.read_table("peaks.bed", header=None)
    assert rows.values.tolist() == bed[[0, 1, 2, 3]].values.tolist()

    tokenizer = Tokenizer(select=FEW[1])
    keywords = {"regions": "peaks.bed", "stranded": True}
    hits = tokenizer.scan_file("real.fa", region_names=True, **keywords).to_pandas()
    hits["name"] = hits.token.str[4:-1]
    cells = hits.groupby(["region", by], observed=True).score
    expected = (cells.size() if value == "count" else cells.max()).to_dict()
    places = zip(rows.region[matrix.row], columns[by][matrix.col], strict=True)
    assert dict(zip(places, matrix.data, strict=True)) == expected != {}
    assert matrix.shape == (40, len(columns)) and columns[by].is_unique

    direct = tokenizer.scan_matrix("real.fa", by=by, value=value, **keywords)
    assert (direct.matrix != matrix).nnz == 0 and direct.matrix.dtype == matrix.dtype
    assert direct.rows.to_pandas().values.tolist() == rows.values.tolist()
    assert direct.columns.to_pandas().values.tolist() == columns.values.tolist()


def test_a_matrix_replaces_only_a_matrix(genome):
    command = ["scan", *genome, "--format", "mtx", "-o", "out"]
    run(*command)
    assert Path("out/rows.tsv").read_text().splitlines()[1] == "chr1\t0\t100\tchr1:0-100"
    assert "--force" in run(*command, status=1).stderr
    run(*command, "--force", "--by", "name")
    before = contents("out")
    Path("g.fa").write_text(">chr1\nACGT!\n")
    run(*command, "--force", status=1)
    assert contents("out") == before
    for name in ["notes.txt", "rows.tsv", "matrix.mtx.gz"]:
        shutil.copytree("out", "theirs", dirs_exist_ok=True)
        Path("theirs", name).write_text("mine")
        assert "cannot show" in run(*command[:-1], "theirs", "--force", status=1).stderr
        Path("theirs", name).unlink()

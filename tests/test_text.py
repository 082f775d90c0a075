"""Encodings: a byte that is not UTF-8 is an error in a name, and harmless anywhere else."""

import gzip
from pathlib import Path

import pytest
from conftest import ROOT, jaspar, run, table
from writers import write_two_bit

PLAIN = ["--variant", "nucleotide"]
MATRIX = jaspar("M", "GATTACAG")
MAF = "##maf\na\ns hg.chr1 0 4 + 4 ACGT\ns mm.chr1 0 4 + 4 ACGT\n"
MSA = ["msa", "in", "--reference", "hg", "-o", "out"]


@pytest.fixture(autouse=True)
def files(in_a_folder_of_its_own):
    Path("g.fa").write_text(">a\nCCGATTACAGTT\n")
    Path("m.jaspar").write_text(MATRIX)


@pytest.mark.parametrize(
    ("text", "line", "command"),
    [
        (">a\nAC\n>caf\xe9\nGT\n>caf\xe8\nAC\n", 3, ["tokenize", "in", *PLAIN]),
        ("@a\nAC\n+\nII\n@caf\xe9\nAC\n+\nII\n", 5, ["tokenize", "in", *PLAIN]),
        ("a\t0\t4\tcaf\xe9\n", 1, ["scan", "g.fa", "--regions", "in", "--region-names"]),
        (MATRIX + jaspar("caf\xe9", "CACGTGAC"), 6, ["inspect", "--motifs", "in"]),
        ("M\tcaf\xe9\n", 1, ["inspect", "--motifs", "m.jaspar", "--groups", "in"]),
        (MAF.replace("mm", "caf\xe9"), 4, MSA),
        (MAF.replace("hg.chr1", "hg.caf\xe9"), 3, MSA),
    ],
    ids=["fasta", "fastq", "bed", "motifs", "groups", "species", "chromosome"],
)
def test_a_name_in_latin_1_is_an_error_at_its_line(text, line, command):
    Path("in").write_text(text, "latin-1")
    assert f"in, line {line}: a name is not in UTF-8" in run(*command, status=1).stderr
    Path("in").write_text(text, "utf-8")
    run(*command)


def test_indexes_merge_no_names_either():
    Path("in.fa").write_text(">a\nAC\n>caf\xe9\nGT\n", "latin-1")
    Path("in.fa.fai").write_text("a\t2\t3\t2\t3\ncaf\xe9\t2\t12\t2\t3\n", "latin-1")
    write_two_bit("in.2bit", {"a": "AC", "cafe": "GT"})
    Path("in.2bit").write_bytes(Path("in.2bit").read_bytes().replace(b"cafe", b"caf\xe9"))
    for genome in ["in.fa", "in.2bit"]:
        done = run("tokenize", genome, "--regions", "-", *PLAIN, stdin="a 0 2\n", status=1)
        assert "a name is not in UTF-8" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_small_files_give_the_same_hits_in_any_encoding(encoding):
    command = ["scan", "g.fa", "--motifs", "m.jaspar", "--regions", "r.bed"]
    Path("r.bed").write_text("a\t1\t11\n")
    expected = table(*command)
    Path("g.fa").write_text(">a caf\xe9\nCCGATTACAGTT\n", "latin-1")
    Path("m.jaspar").write_text(f"# caf\xe9\n{MATRIX}", encoding)
    Path("r.bed").write_text("# caf\xe9\na\t1\t11\tcaf\xe9\n", encoding)
    assert table(*command) == expected != []


def test_a_bcf_header_keeps_its_bytes():
    Path("g.fa").write_text(">1\nCCGATTACAGNTGACGTCAAAAAAAAAAAA\n")
    bcf = (ROOT / "fuzz/seeds/variants/bcf").read_bytes().replace(b"Description", b"Descripti\xe9n")
    run("effects", "g.fa", "-", "--motifs", "m.jaspar", "-o", "out.vcf", stdin=gzip.compress(bcf))
    assert b"Descripti\xe9n" in Path("out.vcf").read_bytes()

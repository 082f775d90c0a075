"""Regions, indexes and names, where two files must agree."""

import resource
from pathlib import Path

import pytest
from conftest import fasta, jaspar, run, table

from motiftok.torch import GenomeDataset

BASES = ["--variant", "nucleotide"]


def read(genome, bed, *flags, **options):
    """The name, start and base of each token."""
    Path("r.bed").write_bytes(bed.encode() if isinstance(bed, str) else bed)
    rows = table("tokenize", genome, *BASES, "--regions", "r.bed", *flags, **options)
    return [(row[0], int(row[1]), row[4]) for row in rows]


@pytest.fixture
def genome():
    Path("g.fa").write_text(f">chr1\n{'A' * 100_000}CG\n>track\nTG\n>MT\nG\n>20\nC\n>chr20\nT\n")
    return "g.fa"


@pytest.mark.parametrize(
    "bed",
    [
        "chrom\tstart\tend\nchr1\t100000\t100002\n",
        '"seqnames" "start" "end"\n"chr1" 1e+05 100002\n',
        '"V1"\t"V2"\t"V3"\t"V4"\n"chr1"\t1e+05\t100002\t"a peak"\n',
        '"chr" "start" "end"\n"20" "chr1" 1e+05 100002\n',
        "0\t1\t2\nchr1\t100000.0\t100002.0\n",
        "Chromosome,Start,End\r\nchr1,100000,100002\r\n",
        '"chr";"start";"end"\n"chr1";1e+05;100002\n',
        'browser position chr1:1-2\ntrack name="a, b, c" x=1\nchr1 100000 100002 a,b,c,d\n',
    ],
)
def test_bed_from_r_and_pandas_reads_as_the_clean_file(genome, bed):
    assert read(genome, bed) == [("chr1", 100_000, "C"), ("chr1", 100_001, "G")]


@pytest.mark.parametrize(
    "line", ["chr1 1.5 3", "chr1 1.000 2.000", "chr1 x y", "chr1 -1 2", "chr1 NA 2"]
)
def test_what_may_be_no_coordinate_is_refused_also_on_the_first_line(genome, line):
    Path("r.bed").write_text(line)
    message = run("scan", genome, "--regions", "r.bed", status=1).stderr
    assert "line 1" in message and "not a coordinate" in message


def test_the_strand_is_found_after_a_quoted_name_and_among_mixed_separators(genome):
    for line in [
        'MT,0,1,"a,b,+,c",0,-',
        'MT 0 1 "a b" 0 -',
        "MT\t0\t1\tn 0 -",
        'MT\t0\t1\t5"\t0\t-',
    ]:
        assert read(genome, line, "--stranded") == [("MT", 0, "C")]


def test_regions_come_from_standard_input_and_may_lie_on_a_record_named_track(genome):
    rows = table("tokenize", genome, *BASES, "--regions", "-", stdin="track\t1\t2\n")
    assert [row[:5] for row in rows] == [["track", "1", "2", "7", "G"]]
    assert "only once" in run("scan", "-", "--regions", "-", status=2).stderr


def test_a_name_finds_its_other_spelling_unless_both_exist_and_keeps_its_own(genome):
    bed = "1 0 1\nchrM 0 1\nchrMT 0 1\n20 0 1\nchr20 0 1\n"
    expected = [
        ("1", 0, "A"),
        ("chrM", 0, "G"),
        ("chrMT", 0, "G"),
        ("20", 0, "C"),
        ("chr20", 0, "T"),
    ]
    assert read(genome, bed) == expected


def test_an_index_of_other_line_lengths_is_not_believed():
    Path("g.fa").write_text(">a\nAAAA\nACGT\n")
    Path("g.fa.fai").write_text("a\t8\t3\t6\t7\n")
    assert read("g.fa", "a 5 6") == [("a", 5, "C")]


def test_records_that_were_swapped_or_wrapped_anew_after_indexing_are_not_misread():
    records = [f">r{index:04}\nAAAA\nAAAA\nAAAA\nAAAA\n" for index in range(1000)]
    index = (f"r{index:04}\t16\t{27 * index + 7}\t4\t5\n" for index in range(1000))
    Path("g.fa.fai").write_text("".join(index))
    records[1:4] = [records[2].replace("A", "C"), records[1], ">r0003\nAAAA\nAAAAAA\nCA\nAAAA\n"]
    Path("g.fa").write_text("".join(records))
    for region in ["r0001 0 1", "r0003 10 11"]:
        Path("r.bed").write_text(region)
        assert "samtools faidx" in run("scan", "g.fa", "--regions", "r.bed", status=1).stderr


def test_an_index_that_leaves_a_record_out_is_used_for_the_others():
    Path("g.fa").write_text(
        "".join(f">r{index:04}\n{'ACGT'[index % 4]}\n" for index in range(1000))
    )
    index = (f"r{index:04}\t1\t{9 * index + 7}\t1\t2\n" for index in range(1000) if index != 2)
    Path("g.fa.fai").write_text("".join(index))
    assert read("g.fa", "r0001 0 1\nr0003 0 1") == [("r0001", 0, "C"), ("r0003", 0, "T")]


def test_a_name_that_a_fasta_file_has_twice_gets_one_warning():
    done = run("tokenize", "-", *BASES, stdin=">a\nA\n>b\nC\n>a\nG\n>a x\nT\n")
    (warning,) = (line for line in done.stderr.splitlines() if line.startswith("warning"))
    assert "2 record(s)" in warning and "first a in" in warning


def pzstd(text):
    """A frame that decoders skip, and then one with the text as it is."""
    header = b"\x28\xb5\x2f\xfd\x00\x58" + (8 * len(text) + 1).to_bytes(3, "little")
    return b"P*M\x18\x04\0\0\0" + (len(header) + len(text)).to_bytes(4, "little") + header + text


def test_small_files_from_pzstd_are_read(genome):
    assert read(genome, pzstd(b"MT\t0\t1\n")) == [("MT", 0, "G")]
    Path("m.zst").write_bytes(pzstd(jaspar("M", "GATTACAG").encode()))
    assert len(table("scan", "-", "--motifs", "m.zst", stdin=fasta("GATTACAG"))) == 1


@pytest.mark.parametrize("flags", [[], ["--regions", "r.bed"]])
def test_more_inputs_than_may_be_open_at_once(flags):
    names = [f"r{index:03}" for index in range(300)]
    for index, name in enumerate(names):
        Path(f"{name}.fa").write_text(f">{name}\n{'ACGT'[index % 4]}\n")
        if index % 2:
            Path(f"{name}.fa.fai").write_text(f"{name}\t1\t6\t1\t2\n")
    Path("r.bed").write_text("".join(f"{name} 0 1\n" for name in names))
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))}
    rows = table("tokenize", *(f"{name}.fa" for name in names), *BASES, *flags, **limit)
    assert "".join(row[4] for row in rows) == "ACGT" * 75


def test_a_dataset_finds_its_chromosomes_in_either_spelling(genome):
    dataset = GenomeDataset(genome, 1, chromosomes=["chrM", "20"])
    assert [dataset[index].data for index in range(len(dataset))] == [b"G", b"C"]

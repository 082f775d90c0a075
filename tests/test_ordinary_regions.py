"""Regions and genomes as other tools write them: each gives the clean file's result, or names its fault."""

import gzip
import subprocess
from pathlib import Path

import pytest
from conftest import BINARY, motifs, run, table

import motiftok
from motiftok import Tokenizer
from motiftok.torch import GenomeDataset

# The record, span and name of each region. The second is on the minus strand.
CLEAN = [("chr1", 10, 18, "p1"), ("chr2", 20, 80, "p2")]
SITE = "GATTACAG"


@pytest.fixture(autouse=True)
def genome(in_a_folder_of_its_own):
    bases = "C" * 10 + SITE + "C" * 82
    Path("g.fa").write_text(f">chr1\n{bases}\n>chr2\n{bases}\n")
    return motifs(M=SITE)


def spans(text, **keywords):
    Path("r").write_bytes(text.encode() if isinstance(text, str) else text)
    scanner = Tokenizer(motifs="motifs.jaspar", device="cpu")
    rows = scanner.scan_matrix("g.fa", regions="r", **keywords).rows.to_pandas()
    return [tuple(row) for row in rows.values.tolist()]


def tabs(text):
    return text.replace(" ", "\t").replace("~", " ")


STRANDED = {
    "any order": tabs("end strand name start chrom\n18 + p1 10 chr1\n80 - p2 20 chr2\n"),
    "names first": "name,Chromosome,Start,End,Strand\np1,chr1,10,18,+\np2,chr2,20,80,-\n",
    "a comment as header": tabs("#strand chrom txStart txEnd name\n+ chr1 10 18 p1\n- chr2 20 80 p2"),
    "prose is no header": tabs("#~columns:~chr~start~end\nchr1 10 18 p1 0 +\nchr2 20 80 p2 0 -"),
    "Excel": "My peaks,,,,\n,,,,\nchr,start,end,name,strand\nchr1,10,18,p1,+\n,,,,\n"
    "chr2,20,80,p2,-\n,,,,\n",
    "Excel, no header": ";;;;;\nchr1;10;18;p1;0;+\n;;;;;\nchr2;20;80;p2;0;-\n",
    "two files": "chr start end name strand\nchr1 10 18 p1 +\n"
    "chr start end name strand\nchr2 20 80 p2 -\n",
    "pandas": tabs(" name chrom start end strand\n0 p1 chr1 10 18 +\n1 p2 chr2 20 80 -\n"),
    "width last": "seqnames,start,end,strand,name,width\nchr1,11,18,+,p1,8\nchr2,21,80,-,p2,60\n",
    "length first": "length,chr,start,end,strand,name\n8,chr1,10,18,+,p1\n60,chr2,20,80,-,p2\n",
    "findPeaks": tabs("#~HOMER~Peaks\n#PeakID chr start end strand Normalized~Tag~Count\n"
    "p1 chr1 11 18 + 3.5\np2 chr2 21 80 - 2.0\n"),
    "annotatePeaks": tabs("PeakID~(cmd=annotatePeaks.pl~a,b) Chr Start End Strand\n"
    "p1 chr1 11 18 +\np2 chr2 21 80 -\n"),
    "annotatePeaks, through R": '"PeakID..cmd.annotatePeaks.pl.a.","Chr","Start","End","Strand"\n'
    "p1,chr1,11,18,+\np2,chr2,21,80,-\n",
    "a gene's id first": "geneid,chrom,start,end,strand\np1,chr1,10,18,+\np2,chr2,20,80,-\n",
    "a gene's id in BED": "chr,start,end,GeneID,score,strand\nchr1,10,18,p1,0,+\nchr2,20,80,p2,0,-\n",
    "GTF as a data frame": "seqname,feature,start,end,strand,frame,name\n"
    "chr1,exon,11,18,+,.,p1\nchr2,exon,21,80,-,.,p2\n",
    "HOMER, no header": tabs("p1 chr1 11 18 0\np2 chr2 21 80 1\n"),
    "SAF": tabs("GeneID Chr Start End Strand\np1 chr1 11 18 +\np2 chr2 21 80 -\n"),
    "GFF3": tabs("##gff-version~3\nchr1 x site 11 18 . + . ID=a;Name=p%31\n###\n"
    "chr2 x site 21 80 . - . ID=p2\n##FASTA\n>chr1\nACGT\n"),
    "GTF": tabs('chr1 x exon 11 18 . + . gene_id~"g";~gene_name~"p1";\n'
    'chr2 x exon 21 80 . - . gene_id~"p2";\n'),
}  # fmt: skip


@pytest.mark.parametrize("kind", STRANDED)
def test_a_table_gives_the_regions_names_and_strands_of_its_bed(kind):
    assert spans(STRANDED[kind]) == CLEAN
    bases = Tokenizer(variant="nucleotide").tokenize_file("g.fa", regions="r", stranded=True)
    assert "".join(bases.to_pandas().token) == SITE + "G" * 60


@pytest.mark.parametrize(
    "text",
    [
        "chr1:10-18\nchr2:20-80\n",
        '"chr1:10-18",,\n,,\nchr2:2,0-80\n',
        tabs("#rname startpos endpos\nchr1 11 18\nchr2 21 80\n"),
        tabs("chr1 x site 11 18 . ? . \nchr2 x site 21 80 . . . .\n"),
    ],
)
def test_regions_with_no_names_are_named_by_their_places(text):
    assert spans(text) == [("chr1", 10, 18, "chr1:10-18"), ("chr2", 20, 80, "chr2:20-80")]


def test_numbers_as_ids_and_as_records_are_told_apart_or_refused():
    assert spans("1 chr1 11 18 +\n") == [("chr1", 10, 18, "1")]
    assert spans("1 2 21 80 -\n2 1 11 18 +\n") == [("2", 20, 80, "1"), ("1", 10, 18, "2")]
    assert spans("chr1 10 18 chr1:10-18\n") == [("chr1", 10, 18, "chr1:10-18")]
    assert spans("1 10 18 50 +\n") == [("1", 10, 18, "50")]
    assert spans("chr1 2 18 50 0\n") == [("chr1", 2, 18, "50")]
    assert spans('"chr" "start" "end"\n"1" 2 20 80\n') == [("2", 20, 80, "2:20-80")]


@pytest.mark.parametrize(
    "text",
    [
        "1 7 11 18 +\n3 8 11 18 +\n4 2 21 80 +\n",
        "#chr start end width name\n7 1 1 1 a\n8 1 1 1 b\n2 21 80 60 4\n",
    ],
)
def test_a_table_is_told_also_where_the_genome_lacks_most_of_its_records(text):
    with pytest.warns(UserWarning, match="2 region"):
        assert spans(text, skip_missing=True) == [("2", 20, 80, "4")]


@pytest.mark.parametrize(
    "text, said",
    [
        ("1 2 18 50 0\n", "line 1: this could be BED or HOMER's"),
        ("585 chr1 10 18 . 1000\n", "BED after a column of numbers"),
        ("585 chr1 10 18 +\n585 chr2 20 80 -\n", "BED after a column of numbers"),
        ("0 chr1 10 18 1\n1 chr2 20 80 0\n", "BED after a column of numbers"),
        ("id chr start end strand\np1 chr1 11 18 +\n", "to count from 1"),
        ("Chr Start End Strand GeneID\nchr1 11 18 + p1\n", "to count from 1"),
        ("chr start end name width\nchr1 11 18 a 8\nchr2 20 80 b 60\n", "line 3: the width"),
        ("chr start end length\nchr1 10 18 900\n", "line 2: the width or length is '900'"),
        ("chr1\t\t10\t18\n", "line 1: '' is not a coordinate"),
        ("chr1:10-18\nchr2 20 80\n", "line 2: expected a place"),
        (
            tabs("chr1 x site 11 18 . + . .\nchr1 x site 0 18 . + . .\n"),
            "line 2: expected the nine",
        ),
        (b"chr1 10 18 caf\xe9\n", "line 1: a name is not in UTF-8"),
    ],
)
def test_what_cannot_be_told_is_refused(text, said):
    with pytest.raises(motiftok.InputError, match=said):
        spans(text)


MACS = "chr start end length abs_summit pileup -log10(pvalue) fold_enrichment -log10(qvalue) name"
BROAD = "chr2 20 80 p 0 . 1 -1 1"


@pytest.mark.parametrize(
    "text, summit",
    [
        (f"{BROAD} 44", 64),
        (f"#~MACS\n\n{MACS}\nchr2 21 80 60 25 9 9 9 9 p", 24),
        ("chrom start end summit\nchr2 20 80 44", 64),
        ("chrom start end summit\nchr2 20 80 64", 64),
        ("seqnames start end width strand peak\nchr2 21 80 60 * 44", 64),
        ("peak chrom start end\n7 chr2 20 80", 50),
        ("chrom start end peak\nchr2 20 80 first", 50),
        (f"V1 V2 V3 V4 V5 V6 V7 V8 V9 V10\n{BROAD} 44", 64),
        (f"chrom start end name score strand signal p q reads\n{BROAD} 44", 50),
        (BROAD, 50),
        ("chr2 20 80 p 0 + 20 80 0 3", 50),
        ("chr2 20 80 p 0 + chr2 1 9,9 3", 50),
        (f"{BROAD} GENE", 50),
        (f"{BROAD} 44 7", 50),
        ("chr2 20 80 p 0 + 20 80 0 2 9,9 0,51", 50),
        ("chr2 20 80 p 0 . 20 80 0 2 9,9 0,51 1 -1 1", 50),
    ],
)
@pytest.mark.filterwarnings("ignore:.*middles are used")
def test_a_summit_is_what_the_header_names_or_a_narrow_peaks_or_the_middle(text, summit):
    assert spans(tabs(text), summit=2)[0][1:3] == (summit - 2, summit + 3)


@pytest.mark.parametrize("text", ["", "chrom start end\n", "chrUn 0 5\n"])
def test_no_regions_make_no_store(genome, text):
    Path("r").write_text(text)
    flags = ["--regions", "r", "--skip-missing", "-o", "out"]
    assert "no regions" in run("tokenize", "g.fa", *genome, *flags, status=1).stderr
    assert not Path("out").exists()


def test_a_records_length_shows_how_its_name_counts(genome):
    names = ["chr1:100-110", "chr1:101-110", "chr1:100-110(-)", "chr1:0-10"]
    command = ["scan", "-", "--parse-genomic-coord", *genome, "--chunk-size", 4]
    rows = table(*command, stdin="".join(f">{name}\nCCGATT\nACAG\n" for name in names))
    assert [row[1] for row in rows] == ["102", "102", "100", "2"]
    for name in ["chr1:100-108", "chr1:100-111"]:
        message = run(*command, stdin=f">{name}\nCC{SITE}\n", status=1).stderr
        assert "has 10 bases" in message and "--parse-genomic-coord=bed" in message


@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_refseq_chromosome_is_found_by_its_description(genome, is_indexed):
    headers = [
        "NT_187361.1 Homo sapiens chromosome 20 unlocalized genomic scaffold, GRCh38.p14",
        "NC_000020.11 Homo sapiens chromosome 20, GRCh38.p14 Primary Assembly",
        "NC_012920.1 Homo sapiens mitochondrion, complete genome",
    ]
    text = index = ""
    for header, bases in zip(headers, ["C" * 8, SITE, "CTGTAATC"], strict=True):
        text += f">{header}\n{bases}\n"
        index += f"{header.split()[0]}\t8\t{len(text) - 9}\t8\t9\n"
    Path("g.fa").write_text(text)
    if is_indexed:
        Path("g.fa.fai").write_text(index)
    names = ["chr20", "20", "NC_000020.11", "chrM"]
    Path("r").write_text("".join(f"{name} 0 8\n" for name in names))
    rows = table("scan", "g.fa", "--regions", "r", *genome)
    assert [(row[0], row[5]) for row in rows] == list(zip(names, "+++-", strict=True))
    assert (
        "chr20\t4\t.\tT\tC\tM" in run("effects", "g.fa", "-", *genome, stdin="chr20-4-T-C").stdout
    )
    assert GenomeDataset("g.fa", 8, chromosomes=["chr20"])[0].data == SITE.encode()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_that_grows_during_the_run_is_an_error(genome, pack):
    # The run cannot get far through so many bases while nobody reads its output.
    flags = [*genome, "--threads", "1", "--chunk-size", "9000"]
    Path("g.fa").write_bytes(pack(b">a\n" + SITE.encode().ljust(50, b"C") * 30_000 + b"\n"))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([BINARY, "scan", "g.fa", *flags], **pipes) as process:
        process.stdout.read(1)
        with open("g.fa", "ab") as file:
            file.write(pack(b">b\nACGT\n"))
        _, message = process.communicate()
    assert process.returncode == 1 and b"g.fa: the file grew" in message

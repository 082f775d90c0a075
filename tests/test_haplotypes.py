"""Tokens and hits of people's own sequences."""

import io
import json
import re
import resource
import shutil
import signal
import subprocess
from bisect import bisect_left
from pathlib import Path
from random import Random

import pandas as pd
import pytest
from conftest import FIXTURES, SLICE, contents, letters, motifs, run
from haplotype_oracle import Row, haplotypes, random_rows, write_fasta, write_vcf

import motiftok

SAMPLES = ["A", "B#1"]
BASES = ["--variant", "nucleotide"]
HAPLOTYPES = ["g.fa", "--vcf", "v.vcf", "--samples", "all"]
needs_bcftools = pytest.mark.skipif(not shutil.which("bcftools"), reason="needs bcftools")


def frame(*arguments, **options):
    text = run(*arguments, **options).stdout
    return pd.read_csv(io.StringIO(text), sep="\t", keep_default_na=False, dtype={"sequence": str})


def spelt(*arguments):
    """The bases of each haplotype, as its tokens spell them."""
    tokens = frame("tokenize", *arguments, *BASES)
    by_name = tokens.token.replace("[UNK]", "N").groupby(tokens.sequence, sort=False)
    return by_name.agg("".join).to_dict()


def cohort(seed, length=300, **shape):
    """Writes g.fa and v.vcf, and h.fa with the haplotypes that plain editing gives."""
    random = Random(seed)
    human = letters(SLICE)[seed * length :][: 2 * length].upper()
    genome = {"chr1": human[:50] + human[50:99].lower() + human[99:length], "c#2": human[length:]}
    rows = random_rows(random, genome, SAMPLES, **shape)
    write_fasta(genome)
    write_vcf(rows, SAMPLES, records=genome)
    expected = haplotypes(genome, rows, SAMPLES)
    write_fasta({name: bases for name, (bases, _) in expected.items()}, "h.fa")
    return expected


def check_places(rows, expected):
    spans = list(zip(rows.sequence, rows.start, rows.end, strict=True))
    assert spans and list(rows.columns[-2:]) == ["ref_start", "ref_end"]
    assert list(rows.ref_start) == [expected[name][1][start] for name, start, _ in spans]
    assert list(rows.ref_end) == [expected[name][1][end - 1] + 1 for name, _, end in spans]


@pytest.mark.parametrize("seed", range(12))
def test_haplotypes_are_what_editing_a_string_gives(seed):
    expected = cohort(seed)
    flags = [*BASES, "--chunk-size", 7 + seed, "--threads", 2, *["--skip-masked"] * (seed % 2)]
    flags += ["--window", 17] * (seed % 3 == 0)
    rows = frame("tokenize", *HAPLOTYPES, *flags)
    assert rows.iloc[:, :-2].equals(frame("tokenize", "h.fa", *flags))
    check_places(rows, expected)


@pytest.mark.parametrize("seed", range(8))
def test_a_region_becomes_the_stretch_that_it_maps_to(seed):
    expected = cohort(seed)
    random = Random(seed)
    regions = [("chr1", 0, 3, "+"), ("c#2", 290, 300, "-"), ("chr1", 7, 7, "+")]
    for _ in range(5):
        start = random.randrange(280)
        record, strand = random.choice(["chr1", "c#2"]), random.choice("+-")
        regions.append((record, start, start + random.randint(1, 20), strand))
    Path("r.bed").write_text("".join("{}\t{}\t{}\t.\t0\t{}\n".format(*row) for row in regions))
    with open("h.bed", "w") as mapped:
        for haplotype in [f"{sample}#{side}" for sample in SAMPLES for side in (1, 2)]:
            for record, *span, strand in regions:
                _, places = expected[f"{haplotype}#{record}"]
                start, end = (bisect_left(places, place) for place in span)
                print(f"{haplotype}#{record}", start, end, ".", 0, strand, sep="\t", file=mapped)
    flags = [*BASES, "--stranded", "--chunk-size", 9, "--regions"]
    rows = frame("tokenize", *HAPLOTYPES, *flags, "r.bed")
    assert rows.iloc[:, :-2].equals(frame("tokenize", "h.fa", *flags, "h.bed"))
    check_places(rows, expected)
    run("tokenize", *HAPLOTYPES, *flags, "r.bed", "-o", "store")
    assert frame("export", "store").equals(rows)


@needs_bcftools
@pytest.mark.parametrize("seed", range(4))
def test_haplotypes_are_those_of_bcftools_consensus_from_vcf_and_bcf(seed):
    cohort(seed, odd=False)
    subprocess.run(
        "bcftools view v.vcf -Ob -o v.bcf && bcftools index v.bcf", shell=True, check=True
    )
    ours = spelt(*HAPLOTYPES)
    assert spelt("g.fa", "--vcf", "v.bcf", "--samples", "all") == ours
    for side in "12":
        command = ["bcftools", "consensus", "-f", "g.fa", "-s", "A", "-H", side, "v.bcf"]
        made = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        for record in made.split(">")[1:]:
            name, *lines = record.split()
            assert ours[f"A#{side}#{name}"] == "".join(lines).upper()


def test_every_engine_gives_the_hits_and_tokens_of_the_edited_sequences(engine):
    expected = cohort(1)
    library = [*motifs(M="GATTACA", E="CACGTG"), "--alpha", 0.01, *engine]
    for command in [["scan", "--q-values"], ["tokenize", "--mode", "non-overlap"]]:
        rows = frame(*command, *HAPLOTYPES, *library)
        assert rows.iloc[:, :-2].equals(frame(*command, "h.fa", *library))
        check_places(rows, expected)


def test_every_output_has_the_spans_on_the_reference():
    expected = cohort(2)
    job = [*HAPLOTYPES, *motifs(M="GATTACA"), "--alpha", 0.05, "--window", 100]
    hits = frame("scan", *job)
    check_places(hits, expected)
    spans = hits[["ref_start", "ref_end"]].to_numpy().tolist()
    from_one = [[start + 1, end] for start, end in spans]

    def last_numbers(format):
        lines = run("scan", *job, "--format", format).stdout.splitlines()[-len(hits) :]
        return [list(map(int, re.findall(r"\d+", line)[-2:])) for line in lines]

    assert last_numbers("bed") == spans
    assert last_numbers("fimo") == last_numbers("gff") == from_one
    check_places(frame("scan", *job, "--format", "counts"), expected)
    for _ in range(2):
        run("scan", *job, "-o", "hits.mtx", "--force")
    check_places(pd.read_csv("hits.mtx/rows.tsv", sep="\t"), expected)
    for format in ["parquet", "parquet-ids"]:
        run("tokenize", *job, "--format", format, "-o", format)
        check_places(pd.read_parquet(format), expected)

    tokenizer = motiftok.Tokenizer(motifs="motifs.jaspar", background="uniform", alpha=0.05)
    with pytest.warns(UserWarning, match="skipped"):
        table = tokenizer.scan_file("g.fa", vcf="v.vcf", samples=SAMPLES, window=100).to_pandas()
    assert table[["ref_start", "ref_end"]].to_numpy().tolist() == spans


def test_a_store_keeps_the_spans_through_shards_and_resuming():
    expected = cohort(3)
    job = ["tokenize", *HAPLOTYPES, *motifs(M="GATTACA"), "--alpha", 0.05, "--window", 64]
    rows = frame(*job)
    job.append("--details")
    run(*job, "-o", "whole")
    assert frame("export", "whole").equals(rows)
    store = motiftok.Store("whole")
    starts, ends = store.reference_spans(-1)
    _, places = expected[store.location(-1).name]
    assert starts.tolist() == [places[start] for start in store[-1].starts]
    assert ends.tolist() == [places[end - 1] + 1 for end in store[-1].ends]
    for shard in range(3):
        run(*job, "--shard", f"{shard}/3", "-o", shard)
    run("merge", 2, 0, 1, "-o", "merged")
    assert contents("merged") == contents("whole")

    # A limit on the size of files stops the run part of the way through its ids.
    long_job = [*job, "--chunk-size", 100]
    cohort(0, length=20_000, every=200)
    Path("r.bed").write_text("chr1\t0\t9000\nc#2\t0\t20000\nchr1\t9000\t20000\n")
    long_job += ["--regions", "r.bed"]
    run(*long_job, "-o", "unbroken")
    run(*long_job, "-o", "resumed", status=1, preexec_fn=lambda: limit_files(200_000))
    assert json.loads(Path("resumed/checkpoint.json").read_text())["manifest"]["tokens"] > 0
    other = run(*long_job, "--unphased", "order", "-o", "resumed", "--resume", status=1)
    assert "the input, or how it is cut, has changed" in other.stderr
    run(*long_job, "-o", "resumed", "--resume")
    assert contents("resumed") == contents("unbroken")


def limit_files(size):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_released_store_of_haplotypes_opens():
    store = motiftok.Store(FIXTURES / "v2/haplotypes.store")
    store.verify()
    assert [store.location(index).name for index in range(2)] == ["S#1#x", "S#2#x"]
    assert store.reference_spans(0)[0].tolist() == [0, 1, 2, 2, 2, 3, 4, 5, 6, 7]
    assert store.reference_spans(1)[0].tolist() == [0, 1, 2, 3, 4, 7]


@pytest.fixture
def small():
    """Writes a VCF of rows such as `x 2 C T 0|1`, and gives the flags that read it."""
    write_fasta({"x": "ACGTACGT", "y": "GGCC"})

    def write(*lines, samples=("S",)):
        rows = [line.split() for line in lines]
        write_vcf(
            [Row(name, int(pos), ref, alt, calls) for name, pos, ref, alt, *calls in rows], samples
        )
        return ["g.fa", "--vcf", "v.vcf"]

    return write


def test_a_sample_has_as_many_haplotypes_of_a_record_as_its_calls_there(small):
    job = small("x 2 C T 1 0|0|1", "x 4 T G . .", "y 1 G A 0|1 1", samples="ST")
    assert spelt(*job, "--samples", "T,S,T") == {
        "T#1#x": "ACGTACGT",
        "T#1#y": "AGCC",
        "T#2#x": "ACGTACGT",
        "T#3#x": "ATGTACGT",
        "S#1#x": "ATGTACGT",
        "S#1#y": "GGCC",
        "S#2#y": "AGCC",
    }
    Path("names.txt").write_text("\ufeff# sample\tsex\r\nT\tF\r\n\r\nS\tM\r\n")
    assert spelt(*job, "--samples", "names.txt") == spelt(*job, "--samples", "T,S")
    onto_input = ["--samples", "names.txt", "--format", "tsv", "-o", "names.txt", "--force"]
    assert "input" in run("tokenize", *job, *onto_input, status=1).stderr


def test_a_woman_has_no_y_and_a_missing_call_adds_no_haplotype(small):
    write_fasta({"1": "AC", "X": "GG", "Y": "TT"})
    rows = ["1 1 A G 0|1 0|0", "X 1 G A 1|1 1", "X 2 G C 0|0 ./.", "Y 1 T A . 1", "Y 2 T C ./. ./."]
    job = [*small(*rows, samples="FM"), "--samples", "all"]
    assert list(spelt(*job)) == "F#1#1 F#1#X F#2#1 F#2#X M#1#1 M#1#X M#1#Y M#2#1".split()
    assert "no call on Y for F, and so no haplotype" in run("tokenize", *job, *BASES).stderr
    Path("y.bed").write_text("Y\t0\t2\n")
    store = ["tokenize", *job[:3], "--samples", "F", "--regions", "y.bed", "-o", "y", *BASES]
    assert "would be empty" in run(*store, status=1).stderr
    plot = ["plot", *job[:3], "--samples", "F", "--region", "Y", *BASES]
    assert "F has no call on Y" in run(*plot, status=1).stderr


def test_a_vcf_with_no_genotypes_is_not_taken_for_the_reference(small):
    job = ["tokenize", *small("x 1 A G 1|1", "x 2 C T 0|1"), *BASES]
    text = Path("v.vcf").read_text()
    Path("v.vcf").write_text(text.replace("\tGT\t", "\tDS\t", 1))
    assert "the rows with no GT, of which there are 1" in run(*job).stderr
    Path("v.vcf").write_text(text.replace("\tGT\t", "\tDS\t"))
    assert "has no GT in the FORMAT of any row" in run(*job, status=1).stderr
    small("x 1 A G ./.")
    assert "no call at all for S, so no allele is applied" in run(*job).stderr


def test_unphased_calls_that_overlap_are_all_heeded(small):
    job = small("x 1 A G 0/1", "x 1 ACG A 0/1", "x 3 GTA G 0/1")
    assert spelt(*job, "--unphased", "unknown")["S#2#x"] == "NNNNNCGT"
    job = small("x 2 C T 0/1", "x 2 C G 0/1")
    for seed in range(4):
        both = spelt(*job, "--unphased", "random", "--seed", seed)
        assert {both["S#1#x"], both["S#2#x"]} == {"ATGTACGT", "AGGTACGT"}


def test_what_is_left_out_is_counted(small):
    job = small("x 1 ACG A 1|0", "x 2 C T,* 1|2", "x 5 A <DEL>,<NON_REF> 0/1", "x 6 C <*> 0/0")
    assert spelt(*job)["S#1#x"] == "ATACGT" and spelt(*job)["S#2#x"] == "ACGTACGT"
    said = run("tokenize", *job, *BASES).stderr
    assert "1 allele (overlaps an earlier one of its haplotype), at v.vcf, line 6" in said
    assert "1 allele (symbolic" in said and "no row on the record y" in said


def test_unphased_calls_are_an_error_unless_a_rule_is_chosen(small):
    job = small("x 1 A G 1/1", "x 2 CG C 1/0", "y 1 G A,T 1/2")
    said = run("tokenize", *job, status=1).stderr
    assert "v.vcf, line 6" in said and "--unphased" in said
    assert list(spelt(*job, "--unphased", "order").values()) == [
        "GCTACGT",
        "AGCC",
        "GCGTACGT",
        "TGCC",
    ]
    assert list(spelt(*job, "--unphased", "unknown").values()) == ["GNNTACGT", "NGCC"] * 2

    write_fasta({"x": "A" * 64})
    job = [
        *small(*(f"x {pos} A C 0/1 0/1" for pos in range(1, 65)), samples="ST"),
        "--unphased",
        "random",
    ]
    both = spelt(*job, "--samples", "all", "--seed", 1)
    assert 16 < both["S#1#x"].count("C") == both["S#2#x"].count("A") < 48
    assert both["S#1#x"] != both["T#1#x"] != spelt(*job, "--samples", "T")["T#1#x"]
    run("build", *BASES, "-o", "saved")
    again = frame("tokenize", *job, "--samples", "T", "--seed", 1, "--tokenizer", "saved")
    assert "".join(again.token) == both["T#1#x"] + both["T#2#x"]


@pytest.mark.parametrize(
    "lines, flags, said",
    [
        (["x 4 T G 0|1", "x 2 C T 0|0"], [], "line 6: the VCF is not sorted, as POS 2 follows 4"),
        (["x 1 A G 0|1", "y 1 G T 0|1", "x 2 C T 0|1"], [], "not sorted, as x comes again"),
        (["x 2 G T 0|0"], [], "is g.fa the wrong assembly?"),
        (["x 9 A T 0|1"], [], "is g.fa the wrong assembly?"),
        (["z 1 A T 0|1"], [], "--skip-missing"),
        (["x 2 C T 0|2"], [], "S has allele 2, but the row has no such ALT"),
        (["x 2 C T C|T"], [], "a genotype is 'C|T'"),
        (["x 2 C T"], [], "the row ends before its samples"),
        (["x 2 C T 0|0 0|1"], [], "more samples than the header"),
        ([], ["--samples", "T"], "v.vcf has no sample 'T'; its first are S"),
        ([], ["--format", "tsv", "-o", "v.vcf", "--force"], "input"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_no_output(small, lines, flags, said):
    output = [] if "-o" in flags else ["-o", "out"]
    assert said in run("tokenize", *small(*lines), *flags, *output, *BASES, status=1).stderr
    assert not Path("out").exists()


def test_samples_must_be_named_and_need_a_vcf(small):
    assert "has 2 samples" in run("scan", *small(samples="ST"), status=1).stderr
    assert "has no samples" in run("scan", *small(samples=""), status=1).stderr
    assert "--samples needs --vcf" in run("scan", "g.fa", "--samples", "S", status=2).stderr
    assert "one file" in run("scan", "g.fa", *small(), status=2).stderr
    job = small("z 1 A T 1|1", "x 1 C T 1|1", "x 2 C T 1|1")
    assert spelt(*job, "--skip-missing", "--skip-mismatches")["S#2#x"] == "ATGTACGT"

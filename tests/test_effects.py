"""`motiftok effects`, and `plot --allele`."""

import functools
import gzip
import random
import shutil
import subprocess
import warnings
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import oracle
import pyarrow
import pyarrow.parquet
import pytest
from conftest import FIXTURES, JASPAR, ROOT, jaspar, motifs, peak_mib, run
from effect_oracle import COLUMNS, DEFAULT_ALPHA, as_text, effects

import motiftok

PUBLISHED = ROOT.parent / "shared/data"
HEADER = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
BACKGROUND = np.array([0.295, 0.205, 0.205, 0.295])
ALPHA = 0.005
#       0         10        20        30
BASES = "CCCCGATTACAGCCCCGATTCCAGCCCCNNNN"
LOSS = ("chr1", 9, "rs1", "A", "C")
GAIN = ("chr1", 21, ".", "C", "A")

needs_bcftools = pytest.mark.skipif(not shutil.which("bcftools"), reason="bcftools is not here")


def vcf(*variants):
    return HEADER + "".join("\t".join(map(str, row)) + "\t.\t.\t.\n" for row in variants)


def rows(*arguments, **options):
    printed = run("effects", *arguments, **options).stdout
    header, *found = (line.split("\t") for line in printed.splitlines())
    assert header[: len(COLUMNS)] == COLUMNS
    return found


def bcftools(*arguments):
    done = subprocess.run(["bcftools", *arguments], capture_output=True, check=True)
    assert not done.stderr
    return done.stdout


@pytest.fixture
def small():
    """The arguments for one motif on a short genome, with variants from standard input."""
    Path("g.fa").write_text(f">chr1\n{BASES}\n")
    return ["g.fa", "-", *motifs(M="GATTACAG")]


@functools.cache
def library():
    """The shortest and longest matrices, a palindrome's, and some others."""
    matrices = sorted(oracle.read_jaspar(JASPAR), key=lambda matrix: len(matrix[2]))
    chosen = [*matrices[:2], *matrices[100::90], matrices[-1]]
    chosen.append(("P", "P", 100.0 * np.eye(4)[["ACGT".index(base) for base in "TGACGTCA"]]))
    return chosen


def random_record(draw, length):
    """Random bases, unknown ones, tandem repeats and the library's sites."""
    bases = ""
    while len(bases) < length:
        word = "".join(draw.choices("ACGT", k=draw.randint(1, 12)))
        site = "".join("ACGT"[base] for base in draw.choice(library())[2].argmax(axis=1))
        repeat = word[: draw.randint(1, 4)] * draw.choice([3, 8, 40])
        bases += draw.choice([word, word, word, site, site, repeat, "N" * draw.randint(1, 3)])
    return bases[:length]


def random_variant(draw, name, bases):
    start = draw.choice([0, len(bases) - 1, *draw.choices(range(len(bases)), k=8)])
    ref = bases[start : start + draw.choice([1, 1, 1, 2, 3, 5, 9, 90])]
    other = "".join(draw.choices("ACGT" * 8 + "N", k=draw.choice([1, 1, 2, 4, 70])))
    repeated = bases[start : start + draw.randint(2, 5)] + ref[1:]
    alt = draw.choice([other, other, ref[0], ref[-1], ref + other, other + ref, ref * 2, repeated])
    return name, start + 1, f"v{draw.randrange(99)}", ref, draw.choice([alt, alt.lower()])


@functools.cache
def hard_case():
    draw = random.Random(16)
    lengths = [1, 7, 40, 300, 300, 600]
    records = {f"r{index}": random_record(draw, length) for index, length in enumerate(lengths)}
    variants = [random_variant(draw, *draw.choice(list(records.items()))) for _ in range(400)]
    return records, variants


@functools.cache
def expected(strands=2, background=tuple(BACKGROUND), alpha=ALPHA):
    records, variants = hard_case()
    patterns = [oracle.calibrate(*matrix, np.array(background))[:strands] for matrix in library()]
    return [row for one in variants for row in effects(records[one[0]], one, patterns, alpha)]


@pytest.fixture
def hard():
    """Unsorted variants of every kind: at records' ends, beside N and inside repeats."""
    records, variants = hard_case()
    Path("g.fa").write_text("".join(f">{name}\n{bases}\n" for name, bases in records.items()))
    Path("v.vcf").write_text(vcf(*variants))
    with open("m.jaspar", "w") as file:
        for accession, name, counts in library():
            print(f">{accession} {name}", file=file)
            for base, row in zip("ACGT", counts.T, strict=True):
                print(base, "[", *row, "]", file=file)
    return ["g.fa", "v.vcf", "--motifs", "m.jaspar", "--alpha", ALPHA]


def test_every_engine_agrees_with_a_plain_scan_of_the_edited_sequence(hard, engine):
    assert rows(*hard, *engine) == expected()


def test_at_the_default_alpha_a_short_matrix_hits_with_its_best_words(hard):
    flags = hard[:4]
    every = expected(alpha=DEFAULT_ALPHA)
    reaching = [row for row in every if any(p != "." and float(p) <= 1e-4 for p in row[11::4])]
    assert 0 < len(reaching) < len(every)
    assert rows(*flags) == every and "never match" not in run("effects", *flags).stderr
    assert rows(*flags, "--engine", "cuda-seed", "--cuda-tuning", "seed=6,block=64") == every
    assert rows(*flags, "--short-motifs", "never") == reaching
    assert rows(*flags, "--alpha", 2e-5) == expected(alpha=2e-5)

    run("build", *flags[2:], "-o", "saved")
    tokenizer = motiftok.Tokenizer.load("saved", device="cpu")
    with pytest.warns(UserWarning):
        assert as_text(pyarrow.table(tokenizer.effects("g.fa", "v.vcf"))) == every
    assert max(tokenizer.scan_file("g.fa")["p_value"]) <= 1e-4


def test_a_change_of_two_bits_is_no_longer_kept(small):
    Path("motifs.jaspar").write_text(
        jaspar("M", "GATTACAG").replace("A [ 0 100 0 0 100", "A [ 0 100 0 0 400")
        .replace("C [ 0 0 0 0 0", "C [ 0 0 0 0 100").replace("G [ 100 0 0 0 0", "G [ 100 0 0 0 101")
    )  # fmt: skip
    text = vcf(LOSS, GAIN, (*LOSS[:4], "G"))
    found = [(row[7], row[16]) for row in rows(*small, stdin=text)]
    assert found == [("weakened", "-2.00"), ("strengthened", "2.00"), ("kept", "-1.98")]
    assert len(rows(*small, "--changed-only", stdin=text)) == 2


def test_rows_can_be_sorted_by_the_size_of_the_change(hard):
    by_size = sorted(expected(), key=lambda row: 1 if row[16] == "." else -abs(float(row[16])))
    assert rows(*hard, "--largest-first", "--chunk-size", 700) == by_size
    run("effects", *hard, "--largest-first", "-o", "out.parquet")
    assert as_text(pyarrow.parquet.read_table("out.parquet")) == by_size
    assert "not a VCF" in run("effects", *hard, "--largest-first", "-o", "a.vcf", status=2).stderr
    with pytest.raises(motiftok.SettingError, match="not pieces"):
        motiftok.Tokenizer(select="CTCF").effects(*hard[:2], largest_first=True, pieces=True)


def test_the_hard_case_has_every_kind_of_row():
    kinds = {(row[7], row[8] == ".", row[12] == ".") for row in expected()}
    assert len(kinds) == 7 and len(expected()) > 500


@pytest.mark.parametrize("flags", [["--chunk-size", 700, "--threads", 4], ["--chunk-size", 31]])
def test_batches_and_threads_change_nothing(hard, flags):
    assert rows(*hard, *flags) == expected()
    as_vcf = ["effects", *hard, "--format", "vcf"]
    assert run(*as_vcf, *flags).stdout == run(*as_vcf).stdout


def test_a_loss_and_a_gain_have_both_exact_p_values(small):
    hit = ["+", "16.00", "1.525879e-05"]
    # The word itself, and the 24 that differ from it in one base.
    near = ["+", "2.71", f"{25 / 4**8:.6e}"]
    assert rows(*small, stdin=vcf(LOSS, GAIN)) == [
        [*map(str, LOSS), "M", "M", "loss", "4", *hit, "4", *near, "-13.29"],
        [*map(str, GAIN), "M", "M", "gain", "16", *near, "16", *hit, "13.29"],
    ]
    assert rows(*small, stdin=HEADER) == []


def test_a_saved_tokenizer_of_the_first_release_gives_p_values_that_it_never_stored():
    saved = FIXTURES / "v1/kmer.tokenizer"
    tokenizer = motiftok.Tokenizer.load(saved, device="cpu")
    (name, bases), *_ = oracle.read_fasta(FIXTURES / "v1/input.fa")
    changes = [(name, at + 1, ".", base, "CA"[base == "C"]) for at, base in enumerate(bases)]
    found = rows(FIXTURES / "v1/input.fa", "-", "--tokenizer", saved, stdin=vcf(*changes))
    hits = {f"{p:.6e}" for p in tokenizer.scan(bases).p_values}
    losses = [row for row in found if row[7] == "loss" and row[15] != "."]
    assert losses and all(row[11] in hits and float(row[15]) > float(row[11]) for row in losses)


def test_a_saved_tokenizer_gives_the_same_rows(hard):
    run("build", *hard[2:], "-o", "saved")
    assert rows(*hard[:2], "--tokenizer", "saved") == expected()


def test_filters_keep_the_changed_or_the_strongest(hard):
    changed = [row for row in expected() if row[7] != "kept"]
    assert rows(*hard, "--changed-only") == changed

    def strength(row):
        ref, alt = (1.0 if cell == "." else float(cell) for cell in [row[11], row[15]])
        return max(ref / alt, alt / ref)

    top = rows(*hard, "--changed-only", "--top", 2)
    assert top == [row for row in changed if row in top] and len(top) < len(changed)
    for variant in {tuple(row[:5]) for row in changed}:
        given, kept = (
            sorted({row[5]: strength(row) for row in table if tuple(row[:5]) == variant}.values())
            for table in [changed, top]
        )
        assert kept == pytest.approx(given[-2:])


def test_regions_keep_the_alleles_that_touch_them(small):
    def positions(bed):
        Path("r.bed").write_text(bed)
        return [row[1] for row in rows(*small, "--regions", "r.bed", stdin=vcf(LOSS, GAIN))]

    assert positions("1\t0\t8\n1\t9\t20\n1\t21\t30\n") == []
    assert positions("1\t20\t21\n") == ["21"]
    assert positions("1\t2\t3\n1\t0\t30\n1\t5\t6\n") == ["9", "21"]


def test_what_cannot_be_scored_is_counted(small):
    alternates = "<NON_REF>,*,A[chr2:5[,]chr2:5]A,.A,A.,C,R,a,A" + "T" * 10_001
    variants = [
        ("1", 9, ".", "A", alternates),
        ("1", 2, ".", "C", "."),
        ("1", 0, ".", "N", ".[1:1["),
    ]
    variants += [("1", 9, ".", "G", "C,T"), ("1", 32, ".", "NA", "C"), ("chr2", 9, ".", "A", "C")]
    done = run("effects", *small, "--skip-mismatches", "--skip-missing", stdin=vcf(*variants))
    (row,) = done.stdout.splitlines()[1:]
    assert row.startswith("1\t9\t.\tA\tC\tM\tM\tloss")
    for said in [
        "7 alleles (symbolic, a breakend or *); the first is at standard input, line 3",
        "1 allele (an unknown base in ALT)",
        "1 allele (the same bases as REF)",
        "1 allele (a change of over 10000 bases)",
        "3 alleles (a REF that the genome contradicts); the first is at standard input, line 6",
        "1 allele (on a record that the genome lacks), at standard input, line 8",
    ]:
        assert done.stderr.count(said) == 1


def test_the_limit_is_on_the_changed_span_and_not_on_the_spelling(small):
    Path("g.fa").write_text(f">1\nGATTACAG{'A' * 10_000}C\n>2\nGATTACAG{'A' * 10_001}C\n")
    whole = f"GATTACAG{'A' * 10_001}C"
    variants = [
        (1, 5000, ".", "AA", "A"),
        (2, 5000, ".", "AA", "A"),
        (2, 1, ".", whole, "C" + whole[1:]),
    ]
    done = run("effects", *small, "--alpha", 0.9, "--engine", "reference", stdin=vcf(*variants))
    assert [line.split("\t")[:2] for line in done.stdout.splitlines()[1:]] == [
        ["1", "5000"],
        ["2", "1"],
    ]
    assert "1 allele (a change of over 10000 bases), at standard input, line 4" in done.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (vcf(LOSS, ("chr1", 9, ".", "T", "C")), "line 4: REF is T at chr1:9, but the genome has A"),
        (vcf(("chr1", 9, ".", "T", "C")), "is g.fa the wrong assembly? (--skip-mismatches"),
        (vcf(("chr1", 2**64 - 1, ".", "TT", "C")), "outside chr1, which has 32 bases"),
        (vcf(("chr1", 0, ".", "T", "C")), "outside chr1"),
        (vcf(("chr7", 9, ".", "A", "C")), "line 3: no record is named chr7; the first are chr1 (--skip-missing"),
        (vcf(("chr1", "9.5", ".", "A", "C")), "line 3: POS is '9.5'"),
        (vcf(("chr1", 9, ".", "-", "C")), "line 3: REF is '-'"),
        (vcf(("chr1", 9, ".", "A", "C,,T")), "line 3: an ALT is ''"),
        (vcf(("chr1", 9, "", "A", "C")), "line 3: CHROM, POS, ID, REF and ALT must each hold"),
        (HEADER + "chr1 9 . A C . . .\n", "line 3: a row has at least 8 columns"),
        (vcf(LOSS) + vcf(GAIN), "line 4: a header line among the rows"),
        (">chr1\nACGT\n", "this is FASTA"),
        ("", "no #CHROM line"),
        (gzip.compress(vcf(*[LOSS] * 99).encode())[:-9], "truncated"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)  # fmt: skip
def test_bad_input_is_an_error_that_leaves_no_file(small, text, message):
    assert message in run("effects", *small, "-o", "out.tsv", stdin=text, status=1).stderr
    assert {path.name for path in Path().iterdir()} == {"g.fa", "motifs.jaspar"}


def test_the_first_error_is_given_on_any_number_of_threads(small):
    text = vcf(*[LOSS] * 50, *[("chr1", 9, ".", "T", "C")] * 50) + "cut"
    flags = ["--threads", 4, "--chunk-size", 100]
    assert "line 53: REF" in run("effects", *small, *flags, stdin=text, status=1).stderr


def test_outputs_and_options_that_make_no_sense_are_refused(small):
    Path("v.vcf").write_text(vcf(LOSS))
    for flags in [["-o", "x.bed"], ["-o", "x.bcf"], ["-o", "x.csv"], ["--window", 5], ["--top", 0]]:
        run("effects", "g.fa", "v.vcf", *flags, status=2)
    assert "only once" in run("effects", "-", "-", status=2).stderr
    assert "no matrix" in run("effects", "g.fa", "v.vcf", "--motif-layer=none", status=2).stderr
    assert "symbolic" in run("plot", "g.fa", "--allele", "chr1:9:A:<DEL>", status=2).stderr
    refusal = run("effects", "g.fa", "-o", "v.vcf", "--force", "v.vcf", status=1)
    assert "is the input" in refusal.stderr


def test_files_as_users_save_them_give_the_same_rows(small):
    text = vcf(LOSS, GAIN).encode()
    samples = text.replace(b"\t.\n", b"\tNOTE=caf\xe9\tGT" + b"\t0|1" * 3000 + b"\n")
    windows = b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n")
    for saved in [samples, windows, text.rstrip(), gzip.compress(text)]:
        assert rows(*small, stdin=saved) == rows(*small, stdin=text)


def test_bcf_gives_the_rows_and_the_text_of_its_vcf(small):
    seeds = ROOT / "fuzz/seeds/variants"
    Path("g.fa").write_text(">1\nCCGATTACAGNTGACGTCAAAAAAAAAAAA\n")
    as_vcf, as_bcf = ((seeds / name).read_bytes() for name in ["vcf", "bcf"])
    assert rows(*small, stdin=as_bcf) == rows(*small, stdin=as_vcf) != []
    written = run("effects", *small, "--format", "vcf", stdin=gzip.compress(as_bcf)).stdout
    assert "IDX" not in written and "\tq\tAF=0.5,.;MOTIFTOK=C|M|M|loss|2|" in written
    assert "\tGT:AD\t0|1:3,400,0\t1:.\n" in written
    assert (
        "row 3: the BCF file is truncated"
        in run("effects", *small, stdin=as_bcf[:-1], status=1).stderr
    )


def test_the_vcf_gains_one_field_and_keeps_the_rest(hard):
    run("effects", *hard, "-o", "out.vcf")
    written = Path("out.vcf").read_text()
    lines = [line.split("\t") for line in written.splitlines() if line[0] != "#"]
    assert [line[:5] for line in lines] == [list(map(str, row)) for row in hard_case()[1]]
    entries = [
        [*line[:4], *map(unquote, entry.split("|"))]
        for line in lines
        if line[7] != "."
        for entry in line[7].removeprefix("MOTIFTOK=").split(",")
    ]
    assert entries == expected()
    # A second run replaces the field.
    assert run("effects", "g.fa", "out.vcf", *hard[2:], "--format", "vcf").stdout == written


@needs_bcftools
def test_bcftools_reads_the_field_and_we_read_its_bcf(small):
    Path("motifs.jaspar").write_text(jaspar("a;b=c,d|e%", "GATTACAG", accession="M"))
    many = ",".join("A" + "".join(random.Random(n).choices("ACGT", k=20)) for n in range(70))
    definitions = {
        "INFO": ["DB,Number=0,Type=Flag", "N,Number=.,Type=Integer", "S,Number=.,Type=String"],
        "FORMAT": ["GT,Number=1,Type=String", "F,Number=.,Type=Float", "T,Number=1,Type=String"],
    }
    lines = ["##fileformat=VCFv4.3", "##contig=<ID=unused>", "##contig=<ID=chr1>"]
    lines += [
        f'##{kind}=<ID={one},Description="">' for kind in definitions for one in definitions[kind]
    ]
    lines += [
        "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b".replace(" ", "\t"),
        "chr1 9 x;y A C 1.5e-12 PASS DB;N=-5,.,70000;S=p,q GT:F:T 0/1:0.25,1e+20:word .:.:.".replace(
            " ", "\t"
        ),
        f"chr1 9 . A {many} 30 . . GT:F 69|70:1 2:.,3".replace(" ", "\t"),
    ]
    Path("in.vcf").write_text("\n".join(lines) + "\n")
    packed = bcftools("view", "-Ob", "--no-version", "in.vcf")
    run("effects", *small, "-o", "a.vcf", stdin=Path("in.vcf").read_text())
    run("effects", *small, "-o", "b.vcf", stdin=packed)
    assert bcftools("view", "-H", "a.vcf") == bcftools("view", "-H", "b.vcf")
    field = bcftools("query", "-f", "%INFO/MOTIFTOK\n", "b.vcf").decode()
    assert field.startswith("C|M|a%3Bb%3Dc%2Cd%7Ce%25|loss|4|+|16.00|1.525879e-05|4|+|2.71|")


@needs_bcftools
def test_split_vep_reads_the_field_as_the_docs_say(small):
    text = vcf(LOSS, GAIN).replace("#CHROM", "##contig=<ID=chr1>\n#CHROM")
    run("effects", *small, "-o", "a.vcf.gz", stdin=text)
    flags = ["-a", "MOTIFTOK", "-d", "-f", "%name %Consequence\\n"]
    assert bcftools("+split-vep", *flags, "a.vcf.gz") == b"M loss\nM gain\n"


def test_python_and_parquet_have_the_rows_of_the_command(hard):
    tokenizer = motiftok.Tokenizer(motifs="m.jaspar", alpha=ALPHA, device="cpu")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        table = tokenizer.effects("g.fa", Path("v.vcf"))
        (piece,) = tokenizer.effects("g.fa", "v.vcf", pieces=True)
        outcome = tokenizer.effects("g.fa", "v.vcf", "out.parquet")
    assert ["same bases" in str(one.message) for one in caught] == [False, True] * 3
    assert {one.filename for one in caught} == {__file__}
    assert table.columns == COLUMNS and outcome.rows == len(expected())
    for arrow in [
        pyarrow.table(table),
        pyarrow.table(piece),
        pyarrow.parquet.read_table("out.parquet"),
    ]:
        assert as_text(arrow) == expected()
    starts = [None if row[8] == "." else int(row[8]) for row in expected()]
    assert table["ref_start"].tolist() == starts
    frame = table.to_pandas()
    assert frame["ref_start"].dtype == "Int64" and frame["ref_start"].isna().sum() == starts.count(
        None
    )


def test_python_errors_name_keywords(small, tokenizer):
    Path("v.vcf").write_text(vcf(("chr1", 9, ".", "T", "C")))
    with pytest.raises(motiftok.InputError, match="line 3.*skip_mismatches=True"):
        tokenizer.effects("g.fa", "v.vcf")
    with pytest.warns(UserWarning, match="1 allele"):
        assert len(tokenizer.effects("g.fa", "v.vcf", skip_mismatches=True).to_pandas()) == 0
    with pytest.raises(motiftok.SettingError, match="top: .* at least 1"):
        tokenizer.effects("g.fa", "v.vcf", top=0)
    with pytest.raises(motiftok.SettingError, match="format= needs an output"):
        tokenizer.effects("g.fa", "v.vcf", format="vcf")


def test_conservation_is_that_of_the_references_site(small):
    species = {
        "ref": BASES,
        "same": BASES,
        "gained": BASES.replace("ACAG", "A-AG").replace("TTCC", "TTAC"),
    }
    lines = [
        f"s {name}.chr1 0 {len(row.replace('-', ''))} + 32 {row}\n" for name, row in species.items()
    ]
    Path("a.maf").write_text("a\n" + "".join(lines))
    run("msa", "a.maf", "--reference", "ref", "--species", "same,gained", "-o", "a.zarr")
    Path("g.fa").write_text(f">chr1\n{BASES}\n>chr2\n{BASES}\n")
    text = vcf(LOSS, GAIN, ("chr1", 30, ".", "N", "GATTACAG"), ("chr2", *LOSS[1:]))
    done = run("effects", *small, "--alignment", "a.zarr", stdin=text)
    assert [line.split("\t")[-2:] for line in done.stdout.splitlines()] == [
        ["conservation", "conserved_in"],
        ["0.5000", "same"],
        ["0.5000", "gained"],
        [".", "."],
        [".", "."],
    ]
    assert "lacks some records, such as chr2" in done.stderr
    run("effects", *small, "--alignment", "a.zarr", "-o", "out.parquet", stdin=text)
    assert pyarrow.parquet.read_table("out.parquet")["conservation"].to_pylist() == [
        0.5,
        0.5,
        None,
        None,
    ]
    Path("g.fa").write_text(f">chr1\nCCCT{BASES[4:]}\n")
    refusal = run("effects", *small, "--alignment", "a.zarr", stdin=vcf(LOSS), status=1)
    assert "same assembly" in refusal.stderr


def test_memory_does_not_grow_with_the_variants(small):
    peaks = []
    for count in [20_000, 100_000]:
        Path("v.vcf").write_text(vcf(*[(*LOSS[:2], "x" * 200, *LOSS[3:])] * count))
        peaks.append(
            peak_mib(
                "effects", "g.fa", "v.vcf", *small[2:], "--threads", 1, "--chunk-size", 20_000
            )[0]
        )
    assert peaks[1] < peaks[0] + 5


def test_a_plot_has_both_alleles_and_the_sites_that_change(small):
    def texts(allele):
        picture = ElementTree.fromstring(run("plot", "g.fa", "--allele", allele, *small[2:]).stdout)
        return "".join(element.text for element in picture if element.tag.endswith("text"))

    Path("motifs.jaspar").write_text(jaspar("<b>&", "GATTACAG", accession="M"))
    drawn = texts("1:9:A:C")
    assert "<b>& Mloss: p = 1.5e-5 to p = 3.8e-4reference" + BASES[:17] in drawn
    assert f"allele{BASES[:8]}C{BASES[9:17]}" in drawn
    assert "gain" in texts("chr1-21-C-A").split("reference")[1]
    assert "loss" in texts("chr1_8_T_TGGG") and "changes no hit" in texts("chr1:1:C>G")
    for allele, status, said in [
        ("1:9", 2, "CHROM:POS:REF:ALT"),
        ("1:9:T:C", 1, "wrong assembly"),
        ("1:9:A:*", 1, "symbolic"),
    ]:
        assert said in run("plot", "g.fa", "--allele", allele, *small[2:], status=status).stderr
    tokenizer = motiftok.Tokenizer(motifs="motifs.jaspar", device="cpu")
    tokenizer.plot("g.fa", "v.png", allele="1:9:A:C")
    assert Path("v.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(not PUBLISHED.is_dir(), reason="the published files are not here")
def test_published_indels_have_the_same_sites_before_and_after_normalisation():
    genome = PUBLISHED / "genome/grch37_chr20.fa.gz"
    before, after = (
        sorted(row[5:] for row in rows(genome, PUBLISHED / f"vcf/vt_indels_{kind}.vcf"))
        for kind in ["unnormalised", "normalised"]
    )
    assert before == after and len(before) > 500

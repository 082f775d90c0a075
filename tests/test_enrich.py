"""`motiftok enrich`: its counts against those of `scan`, and its statistics against scipy's."""

import gzip
import io
import pickle
import random
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas
import pytest
from conftest import ROOT, SLICE, fasta, letters, motifs, run
from scipy import stats
from writers import write_two_bit

import motiftok

COLUMNS = [
    *"accession name sequences with_hit controls controls_with_hit".split(),
    *"enrichment log10_p log10_q central".split(),
]
DNA = letters(SLICE).upper()
SITE = "GATTACCGTA"
DATA = ROOT.parent / "shared/data"
published = pytest.mark.skipif(not DATA.is_dir(), reason="the published files are not here")


def enrich(*arguments, **options):
    done = run("enrich", *arguments, **options)
    frame = pandas.read_csv(io.StringIO(done.stdout), sep="\t")
    assert list(frame) == COLUMNS
    return frame, done.stderr


def write_bed(path, starts, length=200):
    Path(path).write_text("".join(f"chr1\t{start}\t{start + length}\n" for start in starts))


@pytest.fixture
def peaks():
    """A genome with 40 peaks of 200 bases, of which 30 have SITE in the middle. Returns the flags."""
    bases = list(DNA[:100_000])
    starts = range(1000, 81_000, 2000)
    for start in starts[:30]:
        bases[start + 95 : start + 105] = SITE
    genome = "".join(bases)
    Path("genome.fa").write_text(f">chr1\n{genome}\n")
    Path("peaks.fa").write_text(fasta(*(genome[start : start + 200] for start in starts)))
    write_bed("peaks.bed", starts)
    library = motifs(SITE=SITE, RICH="AAAAAAAA", OTHER="GGAGGCTG", SHORT="GAT")
    return ["genome.fa", "--regions", "peaks.bed", *library]


def test_counts_are_those_of_scan_and_statistics_those_of_scipy(tokenizer):
    draw = random.Random(1)
    for name, count in [("a.fa", 90), ("b.fa", 120)]:
        starts = draw.sample(range(200_000), count)
        sequences = [DNA[start : start + draw.randrange(100, 300)] for start in starts]
        if name == "a.fa":
            sequences = [f"{s[:70]}CCACCAGGGGGCGC{s[84:]}" for s in sequences[:60]] + sequences[60:]
        Path(name).write_text(fasta("", *sequences, "NNNN"))
    found = tokenizer.enrich("a.fa", control="b.fa").to_pandas().set_index("accession")
    assert len(found) == 879 and found.log10_q[found.name == "CTCF"].min() < -10
    assert found.log10_p.is_monotonic_increasing
    assert set(found.sequences) == {92} and set(found.controls) == {122}

    def best_sites(name):
        hits = tokenizer.scan_file(name).to_pandas().astype({"accession": str, "sequence": str})
        in_order = hits.sort_values(["score", "start"], ascending=[False, True])
        return in_order.drop_duplicates(["accession", "sequence"])

    def by_matrix(series):
        return series.reindex(found.index.astype(str)).to_numpy()

    sites = best_sites("a.fa")
    for column, best in [("with_hit", sites), ("controls_with_hit", best_sites("b.fa"))]:
        assert list(found[column]) == list(np.nan_to_num(by_matrix(best.accession.value_counts())))
    records = Path("a.fa").read_text().splitlines()[1::2]
    lengths = sites.sequence.map(lambda name: len(records[int(name[1:])]))
    tenths = 5 * (sites.start + sites.end) // lengths
    central = tenths.isin([4, 5]).groupby(sites.accession).mean()
    np.testing.assert_allclose(found.central, by_matrix(central))
    np.testing.assert_allclose(
        found.enrichment, (found.with_hit / 92) / (found.controls_with_hit / 122)
    )

    counts = list(zip(found.with_hit, found.controls_with_hit, strict=True))
    p_of = {
        (a, b): stats.fisher_exact([[a, 92 - a], [b, 122 - b]], alternative="greater").pvalue
        for a, b in set(counts)
    }
    p_values = [p_of[pair] for pair in counts]
    np.testing.assert_allclose(10**found.log10_p, p_values, rtol=1e-9)
    np.testing.assert_allclose(
        10**found.log10_q, stats.false_discovery_control(p_values), rtol=1e-9
    )


def test_a_p_value_may_be_too_small_for_a_float():
    Path("a.fa").write_text(fasta(*[SITE] * 1900, *[SITE[::-1]] * 100))
    Path("b.fa").write_text(fasta(*[SITE] * 150, *[SITE[::-1]] * 2850))
    found, _ = enrich("a.fa", "--control", "b.fa", *motifs(SITE=SITE))
    expected = stats.hypergeom.logsf(1899, 5000, 2050, 2000) / np.log(10)
    assert expected < -1000 and found.log10_p[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("control", ["shuffle", "genome"])
def test_every_engine_finds_the_planted_site(peaks, engine, control):
    arguments = ["enrich", *peaks, "--control", control]
    printed = run(*arguments, *engine, "--chunk-size", 777, "--threads", 2).stdout
    assert printed == run(*arguments, "--threads", 1).stdout
    header, first, *others = (line.split("\t") for line in printed.splitlines())
    assert first[:7] == ["SITE", "SITE", "40", "30", "40", "0", "inf"] and first[9] == "1.0000"
    assert len(others) == 2, "a matrix that cannot match has no row"


def test_a_shuffle_keeps_every_pair_of_bases():
    # A sequence that lacks a pair must have a shuffle that lacks it too. Most of these lack some.
    draw = random.Random(2)
    Path("a.fa").write_text(fasta(*("".join(draw.choices("ACGTN", k=20)) for _ in range(500))))
    words = [a + b for a in "ACGT" for b in "ACGT"] + ["ACG", "TTA", "GAG"]
    found, _ = enrich("a.fa", *motifs(**{word: word for word in words}), "--relative-score", 1)
    is_pair = found.name.str.len() == 2
    is_kept = found.with_hit == found.controls_with_hit
    assert is_kept[is_pair].sum() == 16 and not is_kept[~is_pair].all()
    assert found.with_hit.between(1, 499).all()


def test_controls_depend_on_the_seed_alone(peaks):
    library = ["--select", "SP1,FOXA1,ZNF384,KLF4,MEF2A", "--alpha", 1e-3]

    def printed(*arguments, **options):
        return run("enrich", *arguments, **options).stdout

    genome = Path("genome.fa").read_text()
    write_two_bit("genome.2bit", {"chr1": genome.split()[1]})
    Path("saved.bed.gz").write_bytes(
        gzip.compress(b"\xef\xbb\xbf" + Path("peaks.bed").read_bytes().replace(b"\n", b"\r\n"))
    )
    regions = ["--regions", "peaks.bed"]
    drawn = printed("genome.fa", *regions, *library, "--seed", 3)
    assert drawn == printed("genome.2bit", "--regions", "saved.bed.gz", *library, "--seed", 3)
    assert drawn == printed("-", *regions, *library, "--seed", 3, stdin=genome)
    assert drawn != printed("genome.fa", *regions, *library)
    run("build", *library, "-o", "saved")
    assert drawn == printed("genome.fa", *regions, "--tokenizer", "saved", "--seed", 3)
    run("enrich", "peaks.fa", "--tokenizer", "saved", "--alpha", 0.1, status=2)

    shuffled = printed("peaks.fa", *library)
    assert shuffled == printed("genome.fa", *regions, *library, "--control", "shuffle")
    assert shuffled != printed("peaks.fa", *library, "--seed", 1)


def test_genomic_controls_match_gc_where_a_file_of_others_does_not():
    draw = random.Random(3)
    rich = "".join(draw.choices("ACGT", [3, 7, 7, 3], k=30_000))
    poor = "".join(draw.choices("ACGT", [7, 3, 3, 7], k=70_000))
    Path("genome.fa").write_text(f">chr1\n{rich}{poor}\n")
    write_bed("peaks.bed", range(0, 8000, 200))
    write_bed("others.bed", range(40_000, 52_000, 300), length=300)
    arguments = ["genome.fa", "--regions", "peaks.bed", *motifs(RICH="GCCGGC"), "--alpha", 1e-3]
    found, said = enrich(*arguments)
    gc, control_gc = map(float, re.findall(r"([\d.]+)% GC", said))
    assert abs(gc - 70) < 2 and abs(gc - control_gc) < 0.5 and "warning" not in said
    assert found.log10_p[0] > -2
    found, said = enrich(*arguments, "--control", "others.bed")
    assert "for its GC alone" in said and "200 known bases and a control 300" in said
    assert found.log10_p[0] < -2
    found, _ = enrich(*arguments, "--window", 50)
    assert found.sequences[0] == found.controls[0] == 160

    Path("genome.fa").write_text(f">chr1\n{rich[:8000]}{poor}\n")
    assert re.search(r"too little genome.* GC: 40 of 40 controls", enrich(*arguments)[1])
    Path("genome.fa").write_text(f">chr1\n{rich[:16_000]}\n")
    found, said = enrich(*arguments)
    assert f"{40 - found.controls[0]} of 40 sequences got no control" in said
    Path("genome.fa").write_text(f">chr1\n{rich[:8100]}{'N' * 50_000}\n")
    refused = run("enrich", *arguments, "-o", "out.tsv", status=1).stderr
    assert "too little genome" in refused and not Path("out.tsv").exists()


def test_too_few_sequences_get_a_message():
    library = motifs(SITE=SITE)
    Path("many.fa").write_text(fasta(*[SITE] * 30))
    Path("empty").write_text("")
    for arguments, stdin, message in [
        (["-"], fasta(DNA[:500]), "too few sequences to compare: 1"),
        (["many.fa", "--regions", "empty"], "", "too few sequences to compare: 0"),
        (["many.fa", "--control", "-"], fasta(SITE), "too few controls"),
        (["-"], fasta("NNN", ""), "no known base"),
    ]:
        assert message in run("enrich", *arguments, *library, stdin=stdin, status=1).stderr
    assert "5 controls are too few" in enrich("-", *library, stdin=fasta(*[SITE] * 5))[1]


def test_bad_usage_is_refused_before_anything_is_written(peaks):
    Path("taken.svg").write_text("mine")
    Path("others.tsv").write_text(fasta(SITE, SITE))
    before = sorted(Path().iterdir())
    for arguments, status, message in [
        (["--control", "absent.fa"], 1, "absent.fa"),
        (["--control", "others.tsv", "-o", "others.tsv", "--force"], 1, "is the input"),
        (["--plot", "new.svg", "-o", "motifs.jaspar", "--force"], 1, "is the input"),
        (["-o", "new.tsv", "--plot", "taken.svg"], 1, "already exists"),
        (["-o", "new", "--plot", "./new"], 2, "the same file"),
        (["-o", "new.bed"], 2, "promises a format"),
        (["-o", "new.png"], 2, ".tsv or .parquet"),
        (["--plot", "new.pdf"], 2, ".svg or .png"),
        (["--plot", "new.svg", "--top", 0], 2, "--top"),
        (["--alpha", 1e-30], 2, "no matrix can match"),
    ]:
        assert message in run("enrich", *peaks, *arguments, status=status).stderr
    assert "--regions" in run("enrich", "peaks.fa", "--control", "genome", status=2).stderr
    assert "only once" in run("enrich", "-", "--control", "-", status=2).stderr
    assert sorted(Path().iterdir()) == before


def test_the_plot_shows_the_top_rows_and_keeps_names_as_text(peaks):
    motifs(**{"<b>&SITE": SITE, "RICH": "AAAAAAAA", "ABSENT": "CGCGATATCGCG"})
    found, _ = enrich(*peaks, "--plot", "top.svg", "--top", 2)
    elements = ElementTree.parse("top.svg").iter("{http://www.w3.org/2000/svg}text")
    texts = [element.text for element in elements]
    assert {"<b>&SITE", found.name[1], "75.0%", "0.0%", "100%"} <= set(texts)
    assert found.name[2] not in texts
    enrich(*peaks, "--plot", "all.svg")
    assert not re.search("NaN|inf", Path("all.svg").read_text())
    enrich(*peaks, "--plot", "all.png")
    assert Path("all.png").read_bytes().startswith(b"\x89PNG")


def test_python_gives_what_the_command_does(peaks):
    with pytest.warns(UserWarning, match="too short"):
        tokenizer = motiftok.Tokenizer(motifs="motifs.jaspar", background="uniform", device="cpu")
    said = run("enrich", *peaks, "--seed", 4, "-o", "a.tsv", "--plot", "a.svg", "--top", 2).stderr
    found = tokenizer.enrich("genome.fa", "b.tsv", regions="peaks.bed", seed=4, plot="b.svg", top=2)
    for extension in ["tsv", "svg"]:
        assert Path(f"a.{extension}").read_text() == Path(f"b.{extension}").read_text()
    assert f"{found.gc:.1%} GC, and 40 controls with {found.control_gc:.1%} GC" in said
    assert pickle.loads(pickle.dumps(found)).gc == found.gc
    run("enrich", *peaks, "--seed", 4, "-o", "a.parquet")
    stored = pandas.read_parquet("a.parquet")
    for name in COLUMNS:
        np.testing.assert_array_equal(stored[name], found[name])

    Path("shuffle").write_text(fasta(*["AT" * 100] * 25))
    with pytest.warns(UserWarning, match="GC alone") as caught:
        assert tokenizer.enrich("peaks.fa", control=Path("shuffle"))["controls"][0] == 25
    assert caught[0].filename == __file__
    for keywords, message in [
        ({"control": "genome"}, '^control="genome" needs regions=$'),
        ({"shard": (0, 2)}, "shard= cannot"),
        ({"seed": -1}, "seed"),
        ({"top": 3}, "needs plot="),
        ({"format": "tsv"}, "needs an output"),
    ]:
        with pytest.raises(motiftok.SettingError, match=message):
            tokenizer.enrich("peaks.fa", **keywords)


@published
@pytest.mark.parametrize(
    ("peaks_of", "first"), [("K562.CTCF", "CTCF"), ("GM12878.SPI1", "SPI[1BC]")]
)
def test_published_peaks_put_their_own_factor_first(peaks_of, first):
    regions = DATA / f"peaks/{peaks_of}.hg19.chr20.narrowPeak.gz"
    found, said = enrich(DATA / "genome/grch37_chr20.fa.gz", "--regions", regions)
    assert re.fullmatch(first, found.name[0], re.IGNORECASE) and "warning" not in said
    assert found.log10_q[0] < -100 and found.central[0] > 0.5


def test_random_windows_find_nothing():
    Path("genome.fa").write_text(f">chr1\n{DNA}\n")
    write_bed("random.bed", random.Random(5).sample(range(0, len(DNA) - 200, 200), 150))
    found, _ = enrich("genome.fa", "--regions", "random.bed")
    assert found.log10_q.min() > np.log10(0.05)

"""`motiftok enrich`: its counts against those of `scan`, and its statistics against scipy's."""

import gzip
import io
import pickle
import random
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import oracle
import pandas
import pytest
from conftest import JASPAR, ROOT, SLICE, fasta, letters, motifs, run
from scipy import stats
from writers import write_two_bit

import motiftok

COLUMNS = [
    *"accession name sequences with_hit controls controls_with_hit".split(),
    *"enrichment log10_p log10_q central alpha cluster".split(),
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


def reverse_complement(bases):
    return bases[::-1].translate(str.maketrans("ACGT", "TGCA"))


def random_dna(draw, length, gc=0.5):
    return "".join(draw.choices("ACGT", [1 - gc, gc, gc, 1 - gc], k=length))


def write_fasta(path, sequences):
    Path(path).write_text(fasta(*sequences))
    return path


def shares_of_gc(said):
    return map(float, re.search(r"with ([\d.]+)% GC, and .* with ([\d.]+)% GC", said).groups())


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
    starts = iter(draw.sample(range(0, 200_000, 200), 90))
    sequences = [DNA[start : start + draw.randrange(100, 200)] for start in starts]
    # These have the same lengths and GC, so that both sets are tested whole.
    controls = [bases[::-1] for bases in sequences]
    sequences[:60] = [f"{s[:70]}CCACCAGGGGGCGC{s[84:]}" for s in sequences[:60]]
    write_fasta("a.fa", sequences)
    write_fasta("b.fa", controls)
    found = tokenizer.enrich("a.fa", control="b.fa").to_pandas().set_index("accession")
    assert len(found) == 1019 and found.log10_q[found.name == "CTCF"].min() < -10
    assert found.log10_p.is_monotonic_increasing
    assert set(found.sequences) == set(found.controls) == {90}

    matrices = [
        each for each in oracle.read_jaspar(JASPAR) if each[0][5] == "9" or each[1] == "MEIS1"
    ]
    select = [accession for accession, *_ in matrices]
    loose = motiftok.Tokenizer(select=select, alpha=1e-3, short_motifs="best", device="cpu")

    def best_sites(name):
        hits = loose.scan_file(name).to_pandas().astype({"accession": str, "sequence": str})
        in_order = hits.sort_values(["score", "start"], ascending=[False, True])
        best = in_order.drop_duplicates(["accession", "sequence"])
        return {accession: sites for accession, sites in best.groupby("accession")}

    of_sequences, of_controls = best_sites("a.fa"), best_sites("b.fa")
    background = np.array([0.295, 0.205, 0.205, 0.295])
    checked = set()
    for accession, _, counts in matrices:
        if accession not in of_sequences or accession not in of_controls:
            continue
        shares = np.array(counts) + 0.01
        shares /= shares.sum(axis=1, keepdims=True)
        kept = np.flatnonzero(shares.max(axis=1) >= 0.4)
        weights = np.round(100 * np.log2(shares[kept[0] : kept[-1] + 1] / background))
        best_p = np.prod((weights == weights.max(axis=1, keepdims=True)) @ background)
        alphas = np.array([a for a in [1e-3, 1e-4, 1e-5, 1e-6, 1e-7] if best_p <= a] or [best_p])
        sites = of_sequences[accession]
        a, b = (
            (each.p_value.to_numpy()[:, None] <= alphas * (1 + 1e-12)).sum(axis=0)
            for each in [sites, of_controls[accession]]
        )
        p_values = stats.hypergeom.sf(a - 1, 180, a + b, 90)
        row = found.loc[accession]
        assert 10**row.log10_p == pytest.approx(min(1, len(alphas) * p_values.min()), rel=1e-9)
        (at,) = np.flatnonzero(np.isclose(alphas, row.alpha, atol=0))
        assert p_values[at] == pytest.approx(p_values.min())
        assert (row.with_hit, row.controls_with_hit) == (a[at], b[at])
        if a[at] and b[at]:
            sites = sites.nsmallest(a[at], "p_value")
            lengths = [len(sequences[int(name[1:])]) for name in sites.sequence]
            tenths = 5 * (sites.start + sites.end).to_numpy() // lengths
            assert row.central == pytest.approx(np.isin(tenths, [4, 5]).mean())
            assert row.enrichment == pytest.approx(a[at] / b[at])
        checked.add(row.alpha)
    assert {1e-3, 1e-4, 1e-5} < checked and max(checked) > 1e-3
    expected = stats.false_discovery_control(10**found.log10_p)
    np.testing.assert_allclose(10**found.log10_q, expected, rtol=1e-9)


def test_another_threshold_is_the_only_one_and_a_consensus_keeps_its_words(peaks):
    found, said = enrich(*peaks)
    assert len(found) == 4 and "warning" not in said and "never match" not in said
    assert found.alpha[found.name == "SHORT"].item() == pytest.approx(4**-3)
    found, said = enrich(*peaks, "--alpha", 3e-5)
    assert list(found.alpha) == [3e-5] * 3 and "never match" in said
    assert found.log10_p[0] == round(np.log10(stats.hypergeom.sf(29, 80, 30, 40)), 4)
    # Words with one mismatch would pass 1e-3.
    run("build", "--consensus", f"NEAR={SITE[:-1]}C", "--background", "uniform", "-o", "saved")
    found, _ = enrich(*peaks[:3], "--tokenizer", "saved")
    assert found.with_hit[0] == 0 and found.alpha[0] == pytest.approx(4**-10)


def test_every_engine_finds_the_planted_site(peaks, engine):
    arguments = ["enrich", *peaks]
    printed = run(*arguments, *engine, "--chunk-size", 177, "--threads", 2).stdout
    assert printed == run(*arguments, "--threads", 1).stdout
    first = printed.splitlines()[1].split("\t")
    assert first[:7] == ["SITE", "SITE", "40", "30", "40", "0", "inf"] and first[9] == "1.0000"


def test_a_shuffle_keeps_every_pair_of_bases():
    # A sequence that lacks a pair must have a shuffle that lacks it too. Most of these lack some.
    draw = random.Random(2)
    write_fasta("a.fa", ["".join(draw.choices("ACGTN", k=20)) for _ in range(500)])
    words = [a + b for a in "ACGT" for b in "ACGT"] + ["ACG", "TTA", "GAG"]
    library = motifs(**{word: word for word in words})
    found, _ = enrich("a.fa", "--control", "shuffle", *library, "--relative-score", 1)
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
    run("enrich", "genome.fa", *regions, "--tokenizer", "saved", "--alpha", 0.1, status=2)

    library += ["--control", "shuffle"]
    shuffled = printed("peaks.fa", *library)
    assert shuffled == printed("genome.fa", *regions, *library)
    assert shuffled != printed("peaks.fa", *library, "--seed", 1)


def test_controls_for_a_fasta_file_avoid_its_sequences_in_the_genome(peaks):
    sequences = Path("peaks.fa").read_text().split()[1::2]
    write_fasta("peaks.fa", map(reverse_complement, sequences))
    for seed in range(3):
        found, said = enrich("peaks.fa", "--genome", "genome.fa", *peaks[3:], "--seed", seed)
        assert list(found.iloc[0, 1:6]) == ["SITE", 40, 30, 40, 0] and "warning" not in said


def test_genomic_controls_match_gc_or_are_refused():
    draw = random.Random(3)
    rich, poor = random_dna(draw, 30_000, 0.7), random_dna(draw, 70_000, 0.3)
    Path("genome.fa").write_text(f">chr1\n{rich}{poor}\n")
    write_bed("peaks.bed", range(0, 8000, 200))
    arguments = ["genome.fa", "--regions", "peaks.bed", *motifs(RICH="GCCGGC")]
    found, said = enrich(*arguments)
    gc, control_gc = shares_of_gc(said)
    assert abs(gc - 70) < 2 and abs(gc - control_gc) < 0.5 and "warning" not in said
    assert found.log10_p[0] > -2
    found, _ = enrich(*arguments, "--window", 50)
    assert found.sequences[0] == found.controls[0] == 160

    Path("genome.fa").write_text(f">chr1\n{rich[:16_000]}\n")
    found, said = enrich(*arguments)
    assert f"{40 - found.sequences[0]} of 40 sequences got no control" in said
    for rest, message in [(poor, "too few are alike"), ("N" * 50_000, "too little genome")]:
        Path("genome.fa").write_text(f">chr1\n{rich[:8000]}{rest}\n")
        assert message in run("enrich", *arguments, "-o", "out.tsv", status=1).stderr
        assert not Path("out.tsv").exists()


@pytest.mark.parametrize(
    ("gc_range", "lengths", "message"),
    [
        ((0.2, 0.7), (150, 151), "controls are drawn"),
        ((0.2, 0.55), (150, 151), "lack controls of their GC"),
        ((0.4, 0.7), (60, 100), "sequences are cut"),
        ((0.4, 0.7), (200, 400), "controls are cut"),
    ],
)
def test_unlike_controls_show_only_what_was_planted(gc_range, lengths, message):
    draw = random.Random(4)
    sequences = [random_dna(draw, 150, draw.uniform(0.4, 0.7)) for _ in range(500)]
    sequences[:100] = [bases[:70] + SITE + bases[80:] for bases in sequences[:100]]
    controls = [
        random_dna(draw, draw.randrange(*lengths), draw.uniform(*gc_range)) for _ in range(1500)
    ]
    library = motifs(SITE=SITE, RICH="GCCGC", RICHER="CCGGGC", POOR="ATTTA", EVEN="GACTA")
    files = [write_fasta("a.fa", sequences), "--control", write_fasta("b.fa", controls)]
    found, said = enrich(*files, *library)
    assert found.name[0] == "SITE" and found.log10_p[0] < -10 and message in said
    assert found.log10_p[1] > -2
    gc, control_gc = shares_of_gc(said)
    assert abs(gc - control_gc) < 1
    assert (found.sequences[0] < 500) == ("lack controls" in said)


def test_controls_match_the_gc_of_sequences_of_their_length():
    # Both sets have the same lengths and the same shares of GC, but only the long sequences are rich.
    draw = random.Random(5)
    sequences = [random_dna(draw, *kind) for kind in [(60, 0.35), (400, 0.6)] * 500]
    kinds = [(length, gc) for length in [60, 400] for gc in [0.35, 0.6]]
    controls = [random_dna(draw, *kind) for kind in kinds * 500]
    files = [write_fasta("a.fa", sequences), "--control", write_fasta("b.fa", controls)]
    found, said = enrich(*files, *motifs(RICH="GCCGC", RICHER="CCGGGC", POOR="ATTTA"))
    gc, control_gc = shares_of_gc(said)
    assert abs(gc - control_gc) < 1 and found.log10_p[0] > -2


def test_short_sequences_that_overlap_are_left_out_too(peaks):
    starts = range(1000, 81_000, 2000)
    write_bed("peaks.bed", [start + shift for shift in [0, 3, 7] for start in starts], 20)
    assert "80 of 120 sequences share most of their bases" in enrich(*peaks)[1]
    sequences = [DNA[start : start + 40] for start in starts]
    controls = [DNA[start + at : start + at + 90] for at in [-20, 500] for start in starts]
    files = [write_fasta("a.fa", sequences), "--control", write_fasta("b.fa", controls)]
    assert "40 of 80 controls overlap" in enrich(*files, *peaks[3:])[1]


def test_sliding_windows_are_thinned_only_where_they_share_most_bases(peaks):
    for stride, kept in [(100, 60), (50, 30)]:
        starts = range(20_000, 20_000 + 60 * stride, stride)
        write_bed("peaks.bed", starts)
        write_fasta("a.fa", [DNA[start : start + 200] for start in starts])
        for source in [peaks[:3], ["a.fa"]]:
            assert enrich(*source, "--control", "shuffle", *peaks[3:])[0].sequences[0] == kept


def test_a_genome_is_known_by_any_of_its_paths_and_may_be_empty(peaks):
    write_bed("others.bed", range(1150, 81_000, 1000))
    job = [*peaks, "--control", "others.bed"]
    assert "40 of 80 controls overlap" in enrich(*job, "--genome", "./genome.fa")[1]
    Path("empty.fa").write_text(">a\n")
    said = run("enrich", "peaks.fa", "--genome", "empty.fa", *peaks[3:], status=1).stderr
    assert "too little genome" in said


def test_repeats_and_overlaps_are_left_out_and_counted(peaks):
    starts = list(range(1000, 81_000, 2000))
    others = [start + 1000 for start in starts]
    write_bed("others.bed", others)
    clean, _ = enrich(*peaks, "--control", "others.bed")
    write_bed("peaks.bed", starts + starts[:7] + [start + 20 for start in starts[:9]])
    write_bed("others.bed", others + others[:3] + starts[:5] + [starts[20] + 199, starts[30] - 199])
    found, said = enrich(*peaks, "--control", "others.bed")
    pandas.testing.assert_frame_equal(found, clean)
    for message in [
        "7 of 56 sequences repeat an earlier one",
        "9 of 56 sequences share most of their bases",
        "7 of 50 controls overlap or equal a sequence",
        "3 of 43 controls repeat an earlier one",
    ]:
        assert message in said

    genome = Path("genome.fa").read_text().split()[1]
    sequences, controls = ([genome[at : at + 200] for at in each] for each in [starts, others])
    write_fasta("a.fa", [*sequences, reverse_complement(sequences[0]), "", "NNNN"])
    around = [genome[start - 150 : start + 350].lower() for start in starts[:4]]
    write_fasta("b.fa", [*around, *controls, reverse_complement(genome[3050:3250])])
    found, said = enrich("a.fa", "--control", "b.fa", *peaks[3:])
    pandas.testing.assert_frame_equal(found, clean)
    assert "2 of 43 sequences have no known base" in said and "5 of 45 controls overlap" in said
    # On one strand, a reverse complement is a fair control.
    write_fasta("b.fa", map(reverse_complement, sequences))
    found, _ = enrich("peaks.fa", "--control", "b.fa", *peaks[3:], "--strand", "+")
    assert list(found.iloc[0, 1:6]) == ["SITE", 40, 30, 40, 0]


def test_too_few_sequences_get_a_message():
    library = motifs(SITE=SITE)
    many = [DNA[start : start + 50] for start in range(9000, 12_000, 100)]
    write_fasta("many.fa", many)
    Path("empty").write_text("")
    shuffled = ["-", "--control", "shuffle"]
    for arguments, stdin, message in [
        (shuffled, fasta(DNA[:500]), "too few sequences to compare: 1"),
        (["many.fa", "--regions", "empty"], "", "too few sequences to compare: 0"),
        (["many.fa", "--control", "-"], fasta(SITE), "too few controls"),
        (["many.fa", "--control", "many.fa"], "", "every control overlaps"),
        (shuffled, fasta("NNN", ""), "no known base"),
    ]:
        assert message in run("enrich", *arguments, *library, stdin=stdin, status=1).stderr
    assert "5 controls are too few" in enrich(*shuffled, *library, stdin=fasta(*many[:5]))[1]


def test_bad_usage_is_refused_before_anything_is_written(peaks):
    Path("taken.svg").write_text("mine")
    Path("others.tsv").write_text(fasta(SITE, SITE))
    before = sorted(Path().iterdir())
    for arguments, status, message in [
        (["--control", "absent.fa"], 1, "absent.fa"),
        (["--genome", "others.tsv", "-o", "others.tsv", "--force"], 1, "is the input"),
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
    assert "--regions" in run("enrich", "peaks.bed", "--genome", "genome.fa", status=2).stderr
    choices = run("enrich", "peaks.fa", status=2).stderr
    assert all(flag in choices for flag in ["--genome", "--regions", "--control shuffle"])
    assert "only once" in run("enrich", "-", "--control", "-", status=2).stderr
    assert sorted(Path().iterdir()) == before


def test_the_plot_shows_the_best_of_each_cluster_and_keeps_names_as_text(peaks):
    twin = reverse_complement(SITE[:5] + "A" + SITE[6:])
    motifs(**{"<b>&SITE": SITE, "TWIN": twin, "RICH": "AAAAAAAA", "ABSENT": "CGCGATATCGCG"})
    found, _ = enrich(*peaks, "--plot", "top.svg", "--top", 2)
    assert list(found.name[:2]) == ["<b>&SITE", "TWIN"] and found.cluster[0] == found.cluster[1]
    elements = ElementTree.parse("top.svg").iter("{http://www.w3.org/2000/svg}text")
    texts = {element.text for element in elements}
    assert {"<b>&SITE", found.name[2], "75.0%", "0.0%", "100%"} <= texts
    assert not {"TWIN", found.name[3]} & texts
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

    found = tokenizer.enrich("peaks.fa", genome=Path("genome.fa"))
    assert (found["with_hit"][0], found["controls_with_hit"][0]) == (30, 0)
    write_fasta(
        "shuffle", [bases[::-1] for bases in Path("peaks.fa").read_text().split()[1::2]] * 2
    )
    with pytest.warns(UserWarning, match="40 of 80 controls repeat") as caught:
        assert tokenizer.enrich("peaks.fa", control=Path("shuffle"))["controls"][0] == 40
    assert caught[0].filename == __file__
    for keywords, message in [
        ({}, "give genome= or regions="),
        ({"shard": (0, 2)}, "shard= cannot"),
        ({"seed": -1}, "seed"),
        ({"top": 3}, "needs plot="),
        ({"format": "tsv"}, "needs an output"),
    ]:
        with pytest.raises(motiftok.SettingError, match=message):
            tokenizer.enrich("peaks.fa", **keywords)


def test_clusters_follow_the_words_and_not_the_order(peaks):
    found, _ = enrich(*peaks[:3])
    cluster = dict(zip(found.accession, found.cluster, strict=True))
    ap1, gata = ["MA0099.4", "MA0478.2", "MA1634.2"], ["MA0035.5", "MA0036.4"]
    assert len({cluster[each] for each in ap1}) == len({cluster[each] for each in gata}) == 1
    apart = found[found.name.isin(["CTCF", "Yy1", "REST", "ZNF143"]) | found.accession.isin(gata)]
    assert apart.groupby("cluster").name.nunique().sort_values().tolist()[-2:] == [1, 2]
    for name, members in found.groupby("cluster"):
        assert name in {*members.name, *members.accession}

    matrices = motiftok.read_motifs(JASPAR)
    random.Random(0).shuffle(matrices)
    with pytest.warns(UserWarning, match="too short"):
        grouped = motiftok.Tokenizer(motifs=matrices, groups="similar", device="cpu")
    again = grouped.enrich("genome.fa", regions="peaks.bed").to_pandas()
    assert dict(zip(again.accession, again.name, strict=True)) == cluster
    assert list(again.cluster) == list(again.name)
    uniform, _ = enrich(*peaks[:3], "--background", "uniform")
    assert uniform.set_index("name").cluster["ZNF143"] == found.set_index("name").cluster["ZNF143"]
    hits = run("scan", "peaks.fa", "--groups", "similar", "--select", cluster[gata[0]]).stdout
    assert {row.split("\t")[4] for row in hits.splitlines()[1:]} == {f"<TF:{cluster[gata[0]]}>"}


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

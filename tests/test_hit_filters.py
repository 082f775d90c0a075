"""Best sites, collapsing and q-values, each against its definition on a scan's full list."""

import random
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import oracle
import pytest
from conftest import SLICE, fasta, jaspar, letters, motifs, run, table
from scipy.stats import false_discovery_control

import motiftok
from motiftok import Tokenizer

WORDS = [
    ("A", "AAAAAA", "A1"),
    ("A", "AAAATAAA", "A2"),
    ("B", "CACACA", "B1"),
    ("B", "GATTACAG", "B2"),
]
FLAGS = ["--motifs", "m.jaspar", "--alpha", 0.01]


@pytest.fixture
def sequences():
    """Real DNA, repeats whose hits tie, unknown bases, and records that are short or empty."""
    Path("m.jaspar").write_text("".join(jaspar(*word) for word in WORDS))
    real = letters(SLICE)[80_000:82_000].upper()
    repeats = "A" * 301 + "CA" * 150 + "N" + "GATTACA" * 30 + "T" * 90
    all_of_them = [real + repeats + real[:400], "", "AAAAAAA", "ACN", repeats[::-1], "A" * 64, ""]
    Path("in.fa").write_text(fasta(*all_of_them))
    return all_of_them


def priority(row):
    _, start, end, _, token, strand, accession, score, p = row[:9]
    length = int(end) - int(start)
    return float(p), -float(score), -length, int(start), token, accession, strand


def best_sites(rows):
    best = {}
    for row in sorted(rows, key=priority):
        best.setdefault((row[0], row[6]), row)
    return [row for row in rows if best[row[0], row[6]] is row]


def collapsed(rows):
    taken = defaultdict(set)
    kept = set()
    for row in sorted(rows, key=priority):
        bases = set(range(int(row[1]), int(row[2])))
        if not bases & taken[row[0], row[4]]:
            taken[row[0], row[4]] |= bases
            kept.add(tuple(row))
    return [row for row in rows if tuple(row) in kept]


FILTERS = {
    "--best-site": best_sites,
    "--collapse": collapsed,
    "--best-site --collapse": lambda rows: collapsed(best_sites(rows)),
}


@pytest.mark.parametrize("flags", FILTERS)
def test_filters_equal_their_definitions_for_any_batches(sequences, flags):
    every = table("scan", "in.fa", *FLAGS)
    expected = FILTERS[flags](every)
    assert 0 < len(expected) < len(every)
    in_fimo = dict(zip(map(tuple, every), fimo_lines(), strict=True))
    for size in [1, 7, 64, 65, random.Random(flags).randrange(100, 900), 100_000]:
        running = [*flags.split(), "--chunk-size", size, "--threads", 3]
        assert table("scan", "in.fa", *FLAGS, *running) == expected, size
    for size in [5, 333]:
        lines = fimo_lines(*flags.split(), "--chunk-size", size)
        assert lines == [in_fimo[tuple(row)] for row in expected]


def fimo_lines(*flags):
    return run("scan", "in.fa", *FLAGS, "--format", "fimo", *flags).stdout.splitlines()[1:]


def test_every_engine_filters_alike(sequences, engine):
    flags = ["scan", "in.fa", *FLAGS, "--collapse", "--max-q", 0.5]
    assert run(*flags, *engine).stdout == run(*flags).stdout


def test_a_filtered_scan_keeps_a_row_for_each_sequence(sequences):
    flags = ["scan", "in.fa", *FLAGS, "--format", "counts"]
    for size in [3, 64, 10_000]:
        rows = run(*flags, "--best-site", "--chunk-size", size).stdout.splitlines()[1:]
        assert [int(row.split("\t")[2]) for row in rows] == list(map(len, sequences))
        assert rows[0].split("\t")[3:] == ["2", "2"]


@pytest.mark.parametrize("strand, strands", [("both", 2), ("+", 1)])
def test_q_values_equal_scipys(sequences, strand, strands):
    # A background that is given is used as it is, even if it has the default's numbers.
    background = "0.295,0.205,0.205,0.295"
    tokenizer = Tokenizer(motifs="m.jaspar", alpha=0.01, strand=strand, background=background)
    hits = tokenizer.scan_file("in.fa", q_values=True).to_pandas()
    assert list(hits.columns[-2:]) == ["p_value", "q_value"]
    runs = [len(known) for sequence in sequences for known in re.findall("[ACGT]+", sequence)]
    for _, word, accession in WORDS:
        windows = strands * sum(max(0, length - len(word) + 1) for length in runs)
        own = hits[hits.accession == accession]
        p_values = np.concatenate([own.p_value, np.ones(windows - len(own))])
        expected = false_discovery_control(p_values)[: len(own)]
        assert own.q_value.to_numpy() == pytest.approx(expected, rel=1e-12)

    flags = ["--strand", strand, "--background", background, "--q-values"]
    printed = run("scan", "in.fa", *FLAGS, *flags, "--chunk-size", 37).stdout.splitlines()
    assert printed[0].endswith("p_value\tq_value")
    texts = [f"{q:.6e}" for q in hits.q_value]
    assert [line.split("\t")[9] for line in printed[1:]] == texts
    assert [line.split("\t")[8] for line in fimo_lines(*flags)] == texts
    bound = hits.q_value.median()
    kept = tokenizer.scan_file("in.fa", max_q=bound).to_pandas()
    assert kept.q_value.tolist() == hits.q_value[hits.q_value <= bound].tolist() != []
    assert len(kept) < len(hits)


@pytest.mark.parametrize("strand, strands", [("both", 2), ("+", 1)])
def test_by_default_q_values_rest_on_the_inputs_own_bases(sequences, strand, strands):
    flags = [*FLAGS, "--strand", strand]
    run("build", *flags, "-o", "saved")
    printed = run("scan", "in.fa", *flags, "--q-values", "--chunk-size", 37).stdout
    assert run("scan", "in.fa", "--tokenizer", "saved", "--q-values").stdout == printed
    hits = [line.split("\t") for line in printed.splitlines()[1:]]
    assert [hit[:9] for hit in hits] == table("scan", "in.fa", *flags)

    shares = np.array(["".join(sequences).count(base) for base in "ACGT"], float)
    shares = shares + shares[::-1] if strands == 2 else shares
    shares /= shares.sum()
    runs = [len(known) for sequence in sequences for known in re.findall("[ACGT]+", sequence)]
    for matrix in oracle.read_jaspar(Path("m.jaspar")):
        weights = oracle.calibrate(*matrix, np.array([0.295, 0.205, 0.205, 0.295]))[0].weights
        words = np.indices([4] * len(weights)).reshape(len(weights), -1).T
        scores = weights[np.arange(len(weights)), words].sum(axis=1)
        chances = shares[words].prod(axis=1)
        own = [hit for hit in hits if hit[6] == matrix[0]]
        chance_of = {s: chances[scores >= round(100 * float(s))].sum() for s in {h[7] for h in own}}
        p_values = np.ones(strands * sum(max(0, length - len(weights) + 1) for length in runs))
        p_values[: len(own)] = [chance_of[hit[7]] for hit in own]
        expected = false_discovery_control(p_values)[: len(own)]
        assert [float(hit[9]) for hit in own] == pytest.approx(expected, rel=1e-6)


def test_random_dna_that_is_rich_in_gc_has_about_no_significant_hit():
    Path("in.fa").write_text(fasta("".join(random.Random(1).choices("AT" + "CG" * 3, k=30_000))))
    flags = ["scan", "in.fa", "--select", "KLF*,SP*", "--max-q", 0.05]
    assert run(*flags).stdout.count("\n") < 20
    assert run(*flags, "--preset", "fimo").stdout.count("\n") > 1000


def test_q_values_count_the_hits_that_other_filters_drop(sequences):
    every = run("scan", "in.fa", *FLAGS, "--q-values").stdout.splitlines()
    best = run("scan", "in.fa", *FLAGS, "--q-values", "--best-site").stdout.splitlines()
    assert set(best) < set(every)


def test_what_cannot_be_done_is_refused(sequences):
    for flags, cause in [
        (["-", "--q-values"], "--q-values reads its input again"),
        (["in.fa", "--max-q", 2], "at most 1"),
        (["in.fa", "--q-values", "--format", "bed"], "--q-values needs the format"),
    ]:
        assert cause in run("scan", *flags, *motifs(M="GATTACAG"), status=2).stderr
    with pytest.raises(TypeError, match="best_site"):
        Tokenizer(select="CTCF").tokenize_file("in.fa", best_site=True)
    with pytest.raises(motiftok.SettingError, match="max_q= is 0"):
        Tokenizer(select="CTCF").scan_file("in.fa", max_q=0)


def test_scan_hides_the_flags_of_ids_and_still_takes_them(sequences):
    flags = re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", run("scan", "--help").stdout, re.MULTILINE)
    assert flags[:3] == ["--motifs", "--select", "--alpha"] and "--k" not in flags
    usual, shorter = (table("scan", "in.fa", *FLAGS, "--k", k)[0] for k in (6, 5))
    assert int(usual[3]) - int(shorter[3]) == 4**6 - 4**5

"""Matrices as their authors meant them: trimming, pseudocounts, strands, presets, words and groups."""

import itertools
import json
import math
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from conftest import FIXTURES, JASPAR, SLICE, fasta, jaspar, letters, motifs, run, table

import motiftok
from motiftok import Tokenizer

FIMO_BACKGROUND = np.array([0.281774, 0.222020, 0.228876, 0.267330])
COUNTS = np.array([[6, 5, 5, 4], [17, 1, 2, 0], [0, 0, 20, 0], [2, 15, 0, 3], [1, 1, 1, 17]], float)
WORDS = ["".join(word) for word in itertools.product("ACGT", repeat=len(COUNTS))]


def meme(path, header="", accession="M"):
    rows = "".join(" ".join(map(str, row / 20)) + "\n" for row in COUNTS)
    matrix = f"MOTIF {accession}\nletter-probability matrix: nsites= 20\n{rows}"
    Path(path).write_text(f"MEME version 4\n{header}\n{matrix}")
    return path


def every_word(added, background):
    """The score and p-value of each word, by enumeration."""
    counts = COUNTS + added
    weights = np.rint(100 * np.log2(counts / counts.sum(1, keepdims=True) / background))
    codes = np.array([["ACGT".index(base) for base in word] for word in WORDS])
    scores = weights[np.arange(len(COUNTS)), codes].sum(1)
    chances = background[codes].prod(1)
    return scores, np.array([chances[scores >= score].sum() for score in scores])


@pytest.mark.parametrize(
    "header, flags, pseudocount, one_strand",
    [
        ("", [], None, False),
        ("", ["--norc"], None, True),
        ("strands: +", [], None, True),
        ("ALPHABET= ACGU", [], None, True),
        ("strands: +", ["--strand", "both", "--pseudocount", 0.5], 0.5, False),
    ],
)
def test_fimos_preset_gives_the_enumerated_hits(header, flags, pseudocount, one_strand):
    background = FIMO_BACKGROUND if one_strand else (FIMO_BACKGROUND + FIMO_BACKGROUND[::-1]) / 2
    scores, p_values = every_word(pseudocount or 0.1 * background, background)
    flags = ["--motifs", meme("m.meme", header), "--preset", "fimo", "--thresh", 0.03, *flags]
    rows = table("scan", "-", *flags, stdin=fasta(*WORDS))
    forward = {int(row[0][1:]): row for row in rows if row[5] == "+"}
    assert list(forward) == list(np.flatnonzero(p_values <= 0.03)) != []
    assert len(rows) == len(forward) * (1 if one_strand else 2)
    for word, row in forward.items():
        assert row[1:3] == ["0", "5"] and float(row[7]) == scores[word] / 100
        assert float(row[8]) == pytest.approx(p_values[word], rel=1e-6)


def test_each_file_has_its_own_strands_and_they_are_saved(engine):
    files = [meme("a.meme", "strands: +", "A"), meme("b.meme", "strands: + -", "B")]
    flags = ["--motifs", files[0], "--motifs", files[1], "--preset", "fimo", "--alpha", 0.002]
    run("build", *flags, "-o", "saved")
    sequences = fasta("AAGCTG", "CAGCTT")
    rows = table("scan", "-", "--tokenizer", "saved", *engine, stdin=sequences)
    assert rows == table("scan", "-", *flags, stdin=sequences)
    assert {(row[6], row[5]) for row in rows} == {("A", "+"), ("B", "+"), ("B", "-")}


def test_a_saved_tokenizer_of_version_2_opens_whole():
    saved = Tokenizer.load(FIXTURES / "v2/stranded.tokenizer")
    made = Tokenizer(consensus="Gata=WGATAR", strand="+", background=[4, 1, 2, 3], k=1)
    assert saved.hash == made.hash == pickle.loads(pickle.dumps(saved)).hash
    assert saved.describe()["background"] == pytest.approx([0.4, 0.1, 0.2, 0.3])
    assert saved.scan("TGATAANTTATCA").starts.tolist() == [0]


def test_a_saved_tokenizer_of_version_3_keeps_the_defaults_that_were_asked_for():
    Path("g.fa").write_text(fasta("GGGCGCTATAAAAGGCCGGC" * 3))
    Path("v.txt").write_text("s0 8 A C\n")
    library = dict(motifs={"M": np.eye(4)[[3, 0, 3, 0]] * 9}, consensus="C=GGGCGC", k=1)
    with pytest.warns(UserWarning, match="too short"):
        assumed = Tokenizer(**library)
        made = Tokenizer(**library, short_motifs="never", background="0.295,0.205,0.205,0.295")

    def results(tokenizer):
        q_values = tokenizer.scan_file("g.fa", q_values=True)["q_value"].tolist()
        return tokenizer.effects("g.fa", "v.txt")["name"].tolist(), q_values

    assert all(a != b for a, b in zip(results(made), results(assumed), strict=True))
    for saved in [
        Tokenizer.load(FIXTURES / "v3/insisting.tokenizer"),
        pickle.loads(pickle.dumps(made)),
    ]:
        assert results(saved) == results(made) and saved.hash == assumed.hash


def test_the_defaults_spelt_out_change_no_hash():
    spelt = Tokenizer(
        select="CTCF", trim=0.4, pseudocount=0.01, strand="both", short_motifs="never"
    )
    assert spelt.hash == Tokenizer(select="CTCF").hash


def test_trimming_follows_its_flag():
    def length(**keywords):
        tokenizer = Tokenizer(motifs={"M": COUNTS}, alpha=0.5, **keywords)
        return tokenizer.describe()["matrices"][0]["length"]

    assert [length(), length(trim=0), length(trim=0.9)] == [4, 5, 1]


def test_homers_preset_finds_every_word_that_reaches_its_matrixs_threshold():
    # The rows do not all sum to one, and a zero counts as 0.001.
    rows = np.array([[0.3, 0.2, 0.24, 0.25], [0.997, 0, 0.001, 0.001], [0.1, 0.11, 0.7, 0.08],
                     [0.05, 0.6, 0.32, 0.03], [0, 0.013, 0, 0.986]])  # fmt: skip
    nats = np.log(np.maximum(rows, 0.001) / 0.25)
    codes = np.array([["ACGT".index(base) for base in word] for word in WORDS])
    exact = nats[np.arange(5), codes].sum(axis=1)
    rounded = np.round(100 * nats / math.log(2))[np.arange(5), codes].sum(axis=1)
    # Each threshold is a word's own score, from the best word down.
    thresholds = np.unique(exact.round(6))[::-1][:120]
    text = "".join("\t".join(map(str, row)) + "\n" for row in rows)
    headers = [f">NAGCT\tm{n}/x\t{least}\t-9\t0\n" for n, least in enumerate([*thresholds, 9])]
    Path("m.motif").write_text("".join(header + text for header in headers))
    flags = ["--motifs", "m.motif", "--preset", "homer"]
    hits = table("scan", "-", *flags, "--strand", "+", stdin=fasta(*WORDS))
    assert all(round(100 * float(row[7])) == rounded[int(row[0][1:])] for row in hits)
    found = {name: [] for name in (f"m{n}/x" for n in range(len(thresholds)))}
    for row in hits:
        found[row[6]].append(int(row[0][1:]))
    for words, least in zip(found.values(), thresholds, strict=True):
        assert words == list(np.flatnonzero(rounded >= rounded[exact >= least - 1e-6].min()))
    assert "p <= 1e-2" in run("inspect", *flags, "--alpha", 0.01).stdout
    assert "no threshold of its own" in run("inspect", "--preset", "homer", status=1).stderr


def test_jaspars_other_collections_are_built_in():
    sizes = dict(plants=927, insects=296, fungi=193, nematodes=103, urochordates=94)
    for name, size in (sizes | {"vertebrates": 1019}).items():
        assert len(motiftok.read_motifs(f"jaspar:{name}")) == size
    flags = ["scan", "-", "--motifs"]
    sequences = fasta("TTCGGAGGACTGTCCTCCGAACACGTGAC")
    built_in = run(*flags, "JASPAR:Fungi", stdin=sequences)
    from_file = run(*flags, JASPAR.with_name("JASPAR2026_CORE_fungi.jaspar.gz"), stdin=sequences)
    assert built_in.stdout == from_file.stdout and "<TF:GAL4>" in built_in.stdout
    assert "warning" not in built_in.stderr
    assert motiftok.Tokenizer(motifs="jaspar:vertebrates").hash == motiftok.Tokenizer().hash
    assert "are vertebrates, plants," in run(*flags, "jaspar:plant", status=2).stderr


def test_a_short_motif_can_keep_its_best_words():
    flags = ["scan", "-", *motifs(M="GATAA", L="GATTACAGCCTA")]
    sequences = fasta("GATAAGATAT", "GATTACAGCCGG")
    usual = table(*flags, stdin=sequences)
    kept = table(*flags, "--short-motifs", "best", stdin=sequences)
    assert kept[1:] == usual != []
    assert (kept[0][1], kept[0][6], float(kept[0][8])) == ("0", "M", 4**-5)


def test_words_may_be_listed_and_fimos_uniform_is_ours():
    def described(*flags):
        return run("inspect", *flags).stdout

    listed = described("--consensus", "E=CANNTG,G=GATA", "--bfile", "--uniform--")
    repeated = ["--consensus", "E=CANNTG", "--consensus", "G=GATA"]
    assert listed == described(*repeated, "--background", "uniform")


def test_results_that_have_a_place_for_every_matrix_say_which_cannot_match():
    sequences = fasta(*["GATTACAGCCTA"] * 20)
    said = run("scan", "-", "-o", "hits.mtx", stdin=sequences).stderr
    assert said.count("140 of 1019 matrices") == 1


def test_a_consensus_equals_a_regular_expression(engine):
    allowed = dict(N="ACGT", W="AT", R="AG", S="CG", Y="CT", K="GT", M="AC", B="CGT", V="ACG")
    allowed |= dict(D="AGT", H="ACT", A="A", C="C", G="G", T="T")
    shares = dict(A=0.35, C=0.15, G=0.15, T=0.35)
    words = {"Ebox": "CANNTG", "Gata": "nwgatarn", "All": "BDHVKMSYRW", "One": "G"}
    sequence = letters(SLICE)[50_000:53_000].upper() + "CANNTG"
    opposite = sequence[::-1].translate(str.maketrans("ACGT", "TGCA"))
    expected = {}
    for name, word in words.items():
        columns = [allowed[letter] for letter in word.upper()]
        p = math.prod(sum(shares[base] for base in column) for column in columns)
        expression = re.compile("(?=" + "".join(f"[{column}]" for column in columns) + ")")
        for found in expression.finditer(sequence):
            expected[name, found.start(), "+"] = p
        for found in expression.finditer(opposite):
            expected[name, len(sequence) - found.start() - len(word), "-"] = p
    flags = [f"--consensus={name}={word}" for name, word in words.items()]
    rows = table("scan", "-", *flags, "--bfile", "7,3,3,7", *engine, stdin=fasta(sequence))
    found = {(row[6], int(row[1]), row[5]): float(row[8]) for row in rows}
    assert found == pytest.approx(expected, rel=1e-6) and {key[0] for key in found} == set(words)


@pytest.mark.parametrize(
    "text",
    [
        "A1.2\tOne family\nB\tOne family\n",
        '\ufeff"motif","cluster"\r\n"A1","One family"\r\n"B","One family"\r\n',
    ],
)
def test_a_group_stands_in_for_names(text):
    words = [("A", "GATTACAG", "A1.2"), ("B", "TGACGTCA", "B1.1"), ("C", "CCCCGGGA", "C1.1")]
    Path("m.jaspar").write_text("".join(jaspar(*word) for word in words))
    Path("groups.txt").write_text(text)
    keywords = {"motifs": "m.jaspar", "groups": Path("groups.txt")}
    grouped = Tokenizer(**keywords)
    assert grouped.vocabulary[grouped.first_motif_id :] == ["<TF:C>", "<TF:One family>"]
    assert grouped.warnings == []
    assert (
        Tokenizer(**keywords, select="One family").hash == Tokenizer(**keywords, select="A,B").hash
    )


@pytest.mark.parametrize(
    "text, status, message",
    [
        ("CTCF\tx\nCTCF\ty\n", 1, "line 2: CTCF is already in the group x"),
        ("CTCF\tx\ty\n", 1, "line 1: expected two columns"),
        ("CTFC x\nCTCF x\n", 0, "1 row(s) of groups.txt name no motif, first CTFC"),
        ('"CTCF" "zinc, finger"\n,\n"CTCF","a, b"\n', 1, "already in the group zinc, finger"),
        ("x\tCTCF\n", 1, "no row begins with"),
        ("CTCF x\nabsent y\nmissing y\n", 0, "2 row(s) of groups.txt name no motif, first absent"),
    ],
)
def test_faults_in_groups_are_named(text, status, message):
    Path("groups.txt").write_text(text)
    done = run("inspect", "--select", "CTCF", "--groups", "groups.txt", status=status)
    assert message in done.stderr


def test_select_takes_globs_and_accessions_without_versions():
    def accessions(select):
        described = json.loads(run("inspect", "--json", "--select", select).stdout)
        return {matrix["accession"] for matrix in described["matrices"]}

    every = motiftok.read_motifs()
    assert accessions("MA0139") == {"MA0139.2"}
    assert accessions("GATA?") == {m.accession for m in every if re.fullmatch("GATA.", m.name)}
    assert accessions("*::TAL1,MA0139") > {"MA0139.2"}
    for slip, meant in [
        ("CTFC", "CTCF"),
        ("ctcf", "CTCF"),
        ("MA0139.1", "MA0139.2"),
        ("POU5FI", "POU5F1"),
        ("gata1*", "Gata1"),
    ]:
        message = run("inspect", "--select", slip, status=1).stderr
        assert f"there is {meant}".lower() in message.lower()
    assert "there is" not in run("inspect", "--select", "(nothing[*", status=1).stderr


@pytest.mark.parametrize(
    "keywords, message",
    [
        ({"trim": 1.5}, "trim= is 1.5"),
        ({"pseudocount": 0}, "pseudocount= is 0"),
        ({"consensus": {"E": "CANZTG"}}, "IUPAC"),
        ({"consensus": "E=" + "A" * 65}, "1 to 64"),
        ({"consensus": []}, "empty"),
        ({"strand": "-"}, "strand"),
        ({"strand": "+", "background": [0, 1, 1, 1], "select": "CTCF"}, "unusable"),
    ],
)
def test_bad_settings_are_refused(keywords, message):
    with pytest.raises(motiftok.SettingError, match=message):
        Tokenizer(**keywords)

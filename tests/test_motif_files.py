"""Motif and BPE files as they are published: read rightly, or refused, with few warnings."""

import json
from pathlib import Path

import pytest
import tokenizers
from conftest import JASPAR, SLICE, fasta, jaspar, letters, run, table

WORD = "GATTACAG"
OTHER = "TTGGCCAT"


def rows(word, order="ACGT", begin=""):
    """A row of probabilities for each base of `word`. `begin` may use its number and letter."""
    return "".join(
        begin.format(number=number, letter=letter)
        + "\t".join("0.97" if base == letter else "0.01" for base in order)
        + "\n"
        for number, letter in enumerate(word, 1)
    )


def uniprobe(name, word):
    cells = {base: ["0.97" if base == letter else "0.01" for letter in word] for base in "ACGT"}
    return f"{name}\n" + "".join("\t".join([f"{base}:", *cells[base]]) + "\n" for base in "ACGT")


def meme(title, word, strands="+ -"):
    matrix = f"letter-probability matrix: alength= 4 w= {len(word)} nsites= 20\n{rows(word)}"
    return f"MEME version 5\n\nALPHABET= ACGT\n\nstrands: {strands}\n\nMOTIF {title}\n{matrix}"


def cis_bp(accession, word):
    head = f"TF\tT1\nTF Name\tFoo\nMotif\t{accession}\nPos\tA\tC\tG\tT\n"
    return head + rows(word, begin="{number}\t") + "\n\n"


def library(*texts):
    """The flags for a motif file with each text."""
    flags = []
    for number, text in enumerate(texts):
        Path(f"m{number}.txt").write_text(text)
        flags += ["--motifs", f"m{number}.txt"]
    return flags


def names(*flags):
    matrices = json.loads(run("inspect", *flags, "--json").stdout)["matrices"]
    return [(matrix["accession"], matrix["name"]) for matrix in matrices]


def warnings(*flags):
    lines = run("scan", "-", *flags, stdin=fasta(WORD)).stderr.splitlines()
    return [line for line in lines if line.startswith("warning: ")]


@pytest.mark.parametrize("selection", [[""], [" "], [","], ["CTCF", ""]])
def test_an_empty_selection_is_an_error(selection):
    flags = [f"--select={item}" for item in selection]
    assert "selection of motifs is empty" in run("inspect", *flags, status=2).stderr


LAYOUTS = {
    "consensus letters": (">Foo\n" + rows(WORD, begin="{letter} "), "Foo", "Foo"),
    "UniPROBE": (uniprobe("Bar", OTHER) + "\n" + uniprobe("Foo", WORD), "Foo", "Foo"),
    "a row of letters": ("T A G C\n" + rows(WORD, "TAGC"), "m0", "m0"),
    "a table from R": ('"T" "A" "G" "C"\n' + rows(WORD, "TAGC", '"{number}" '), "m0", "m0"),
    "TRANSFAC with two blocks": (
        f"AC M1\nID Foo\nP0 A C G T\n{rows(WORD, begin='0{number} ')}"
        f"XX\n{rows(OTHER, begin='0{number} ')}XX\n//\n",
        "M1",
        "Foo",
    ),
    "TRANSFAC with names alone": (
        f"NA Foo\nP0 A C G T\n{rows(WORD, begin='0{number} ')}"
        f"NA Bar\nP0 A C G T\n{rows(OTHER, begin='0{number} ')}",
        "m0",
        "Foo",
    ),
    "HOMER without a consensus": (">Foo_1.m\tFoo_1.m\t6.25\n" + rows(WORD), "Foo_1.m", "Foo_1.m"),
    "HOMER from HOCOMOCO": (
        f">{WORD}\tAHR_HUMAN.H10MO.B\t6.25\n{rows(WORD)}",
        "AHR_HUMAN.H10MO.B",
        "AHR",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_finds_its_word_under_its_name(layout):
    text, accession, name = LAYOUTS[layout]
    hits = table("scan", "-", *library(text), "--background", "uniform", stdin=fasta(f"CC{WORD}"))
    # Eight columns of 19.41 in 20.04, against a quarter.
    assert [hit[1:3] + hit[4:8] for hit in hits] == [
        ["2", "10", f"<TF:{name}>", "+", accession, "15.60"]
    ]


@pytest.mark.parametrize(
    ("titles", "expected"),
    [
        ([f"1-{WORD} STREME-1", f"1-{OTHER} STREME-1"], [f"1-{WORD}", f"1-{OTHER}"]),
        ([f"{WORD} DREME-1", f"{OTHER} DREME-1"], [WORD, OTHER]),
        (["NNNN MEME-1\twidth = 8", "NNNN MEME-1\twidth = 8"], ["NNNN", "NNNN_2"]),
        (["1 MEME\twidth = 8", "1 MEME\twidth = 8"], ["1", "1_2"]),
        (["motif_1", "motif_1"], ["motif_1", "motif_1_2"]),
        ([f"{WORD} MEME-1", f"{OTHER} STREME-1"], [WORD, OTHER]),
        (["CTCF", "CTCF"], ["CTCF", "CTCF"]),
    ],
)
def test_motifs_of_separate_runs_are_separate_tokens(titles, expected):
    flags = library(meme(titles[0], WORD), meme(titles[1], OTHER))
    hits = table("scan", "-", *flags, stdin=fasta(WORD, OTHER))
    assert [hit[4] for hit in hits] == [f"<TF:{name}>" for name in expected]


def test_one_run_given_twice_is_read_once():
    text = meme(f"1-{WORD} STREME-1", WORD)
    assert names(*library(text, text)) == [(f"1-{WORD}", f"1-{WORD}")]


def test_empty_and_long_matrices_are_left_out_with_one_warning():
    flags = library(
        cis_bp("Empty", "") + cis_bp("M1", WORD) + cis_bp("Long", "A" * 65),
        ">M1 Nothing\n" + jaspar("Huge", "A" * 1001) + jaspar("Bar", "C" * 64),
        "Pos\tA\tC\tG\tT\n",
        meme("None", ""),
    )
    assert names(*flags) == [("Bar", "Bar"), ("M1", "Foo")]
    (warning,) = warnings(*flags)
    assert "6 of 8 matrices are left out" in warning and "m0.txt, line 2: Empty" in warning
    assert warning in run("inspect", *flags).stderr
    assert warnings(*flags, "--select", "Bar") == []
    assert (
        "m1.txt, line 2: Huge has 1001" in run("inspect", *flags, "--select=Huge", status=1).stderr
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (">M\n", "line 1: M has no matrix"),
        (jaspar("M", "A" * 65), "line 1: M has 65 columns after trimming"),
        ('<?xml version="1.0"?>\n<MEME version="5">\n</MEME>', "use meme.txt"),
        ('<dreme version="5">\n</dreme>', "use dreme.txt"),
        (f"<!DOCTYPE HTML>\n<title>STREME Results</title>\n{'x' * 200_000}", "use streme.txt"),
        ("<html>Not Found</html>", "this is XML or HTML"),
    ],
    ids=range(6),
)
def test_a_file_with_nothing_to_scan_for_is_refused(text, cause):
    message = run("inspect", *library(text), status=1).stderr
    assert "m0.txt" in message and cause in message


def test_a_control_has_the_matrices_of_the_real_library():
    flags = library(jaspar("Long", "A" * 65) + jaspar("M", WORD))
    assert names(*flags, "--motif-layer", "shuffled") == names(*flags) == [("M", "M")]


def test_binding_energies_are_told_from_counts_and_probabilities():
    energies = "0 1.2 2.5 0.8\n3.1 0 4.4 2.9\n0.3 0.2 0 0.5\n" * 3
    assert "binding energies" in run("inspect", *library(energies), status=1).stderr
    for text in ["0 9.5 0.5 0\n7.5 0 2.5 0\n" * 5, "0 9 1 0\n25 0 2 0\n" * 5, "0 .9 .1 0\n" * 9]:
        assert warnings(*library(text)) == []


def test_each_thing_is_said_once_with_its_count():
    flanked = "".join(f">M{number}\n1 1 1 1\n{rows(WORD)}" for number in range(12))
    plain = "".join(jaspar(f"P{number}", WORD) for number in range(40))
    (trimmed,) = warnings(*library(flanked))
    assert "12 of 12 matrices are trimmed" in trimmed
    assert warnings(*library(flanked, plain)) == []

    (renamed,) = warnings(*library("".join(jaspar("X", WORD + "A" * more) for more in range(9))))
    assert "8 of 9 matrices" in renamed and "kept as X_2" in renamed


def test_the_built_in_library_warns_of_short_matrices_only_when_they_matter():
    assert warnings() == warnings("--select", "CTCF") == []
    (selected,) = warnings("--select", "Arnt")
    assert "1 of 1 matrices are too short" in selected
    (strict,) = warnings("--alpha", "1e-9")
    assert "of 1019 matrices are too short" in strict
    assert "too short" in run("build", "--select", "Arnt", "-o", "saved").stderr
    assert warnings("--tokenizer", "saved") == []


def test_a_published_collection_gives_one_warning():
    (warning,) = warnings("--motifs", JASPAR)
    assert "140 of 1019 matrices are too short" in warning


def split(behavior="Isolated", invert=False, **pattern):
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": invert}


def metaspace(scheme):
    return {"type": "Metaspace", "replacement": "_", "prepend_scheme": scheme}


def byte_level(prefix):
    return {"type": "ByteLevel", "add_prefix_space": prefix, "trim_offsets": True}


def added(content):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    return [{"id": 300, "content": content, **flags}]


def write_changed(path, change):
    file = json.loads(path.read_text())
    model = file["model"] | change.get("model", {})
    Path("t.json").write_text(json.dumps(file | change | {"model": model}))


def our_pieces(runs):
    tokens = table("tokenize", "-", "--variant", "bpe-no", "--bpe", "t.json", stdin=fasta(*runs))
    return [token[4] for token in tokens]


def their_pieces(path, runs):
    theirs = tokenizers.Tokenizer.from_file(str(path))
    return [piece for bases in runs for piece in theirs.encode(bases).tokens]


@pytest.fixture(scope="module")
def runs():
    return [letters(SLICE)[:3000].upper(), "GATTACAGATTACA", "A" * 60]


@pytest.mark.parametrize(
    "change",
    [
        {"pre_tokenizer": {"type": "Whitespace"}},
        {"pre_tokenizer": metaspace("never")},
        {"pre_tokenizer": byte_level(False)},
        {"pre_tokenizer": split(String="-")},
        {"pre_tokenizer": split(Regex=r" ?\p{L}+|\s+")},
        {"pre_tokenizer": split("Removed", True, Regex="[ACGT]+")},
        {"normalizer": {"type": "Replace", "pattern": {"Regex": "N{10,}"}, "content": "-"}},
        {"added_tokens": added("NNN")},
        {"model": {"ignore_merges": True, "dropout": 0.0}},
    ],
)
def test_a_bpe_file_whose_steps_leave_bases_alone_gives_hugging_faces_pieces(bpe, runs, change):
    write_changed(bpe, change)
    assert our_pieces(runs) == their_pieces("t.json", runs)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pre_tokenizer": metaspace("always")}, "Metaspace puts a prefix"),
        ({"pre_tokenizer": byte_level(True)}, "ByteLevel puts a prefix"),
        ({"pre_tokenizer": {"type": "Sequence", "pretokenizers": [metaspace("first")]}}, "prefix"),
        ({"pre_tokenizer": split(String="CG")}, "Split cuts"),
        ({"pre_tokenizer": split(Regex=".{1,512}")}, "Split cuts"),
        ({"pre_tokenizer": split(Regex="A{50}")}, "Split cuts"),
        ({"pre_tokenizer": split(Regex="GATTACAGATTAC")}, "Split cuts"),
        ({"pre_tokenizer": split(Regex="N*")}, "Split cuts"),
        ({"pre_tokenizer": split("Removed", Regex="[ACGT]+")}, "Split cuts"),
        ({"pre_tokenizer": {"type": "FixedLength", "length": 6}}, "FixedLength cuts"),
        ({"normalizer": {"type": "Lowercase"}}, "Lowercase changes"),
        ({"normalizer": {"type": "Prepend", "prepend": "_"}}, "Prepend puts a prefix"),
        (
            {"normalizer": {"type": "Replace", "pattern": {"String": "T"}, "content": "U"}},
            "changes",
        ),
        ({"added_tokens": added("GATTACA")}, "added token GATTACA"),
        ({"model": {"dropout": 0.5}}, "dropout"),
        ({"model": {"vocab": {"[UNK]": 0, "A": 1, "C": 2, "AC": 3}, "merges": []}}, "the base G"),
    ],
)
def test_a_bpe_file_for_which_hugging_face_gives_other_pieces_is_refused(bpe, runs, change, cause):
    write_changed(bpe, change)
    assert their_pieces("t.json", runs) != their_pieces(bpe, runs)
    message = run("inspect", "--variant", "bpe-no", "--bpe", "t.json", status=1).stderr
    assert "t.json" in message and cause in message


def test_ignore_merges_is_refused_where_it_matters(bpe):
    write_changed(bpe, {"model": {"ignore_merges": True, "merges": []}})
    assert "ignore_merges" in run("inspect", "--bpe", "t.json", status=1).stderr

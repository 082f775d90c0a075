"""Matrices as people's scripts save them: the same hits as the clean file, or an error that says why."""

import pickle
from pathlib import Path

import numpy as np
import pandas
import pytest
from conftest import jaspar

import motiftok
from motiftok import InputError, Tokenizer

WORD = "GATTACAG"
SEQUENCE = "CCGATTACAGTTCCCTGTAATCAA"
BOTH = [(2, 10, 1), (14, 22, -1)]
ONE_HOT = np.eye(4, dtype=int)[["ACGT".index(base) for base in WORD]]
COUNTS = pandas.DataFrame(100 * ONE_HOT, columns=list("ACGT"))
BARE = pandas.DataFrame(100 * ONE_HOT)
PROBABILITIES = pandas.DataFrame(0.96 * ONE_HOT + 0.01)


def tokenizer_of(motifs, **keywords):
    if isinstance(motifs, str):
        Path("m.txt").write_text(motifs)
        motifs = "m.txt"
    return Tokenizer(motifs=motifs, background="uniform", device="cpu", **keywords)


def hits(motifs, **keywords):
    found = tokenizer_of(motifs, **keywords).scan(SEQUENCE)
    return list(zip(found.starts, found.ends, found.strands, strict=True))


def rows(frame, numbered=False):
    return frame.to_csv(sep="\t", header=False, index=numbered)


def meme(title, frame=PROBABILITIES, head="", kind="letter-probability"):
    return f"MEME version 4\n{head}\nMOTIF {title}\n{kind} matrix:\n{rows(frame)}"


@pytest.mark.parametrize("separator", ["\t", ",", ";", " "])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("transposed", [True, False])
def test_no_way_to_save_a_frame_gives_another_matrix(separator, header, index, transposed):
    for frame in [BARE, PROBABILITIES, COUNTS, BARE.set_axis(["V1", "V2", "V3", "V4"], axis=1)]:
        text = (frame.T if transposed else frame).to_csv(sep=separator, header=header, index=index)
        Path("m.txt").write_text(text)
        try:
            (matrix,) = motiftok.read_motifs("m.txt")
        except InputError as error:
            assert frame is not COUNTS and "m.txt, line" in str(error), text
            assert frame is not BARE or "header or index" in str(error), text
        else:
            assert np.allclose(matrix.counts, frame * (20 if frame is PROBABILITIES else 1)), text


@pytest.mark.parametrize(
    "text",
    [
        "#T G C A\n" + rows(COUNTS[list("TGCA")]),
        "# order of the columns: T, G, C, A\n" + COUNTS[list("TGCA")].to_csv(header=False),
        COUNTS[list("TGCA")].to_csv(sep="\t", index_label="ID"),
        "# A C G T\n" + jaspar("M", WORD),
        COUNTS.assign(**{"": np.nan}).to_csv() + ",,,,,\n",
        "AC M1\nXX\n" + rows(BARE.set_axis(range(1, 9)), numbered=True) + "XX\n//\n",
        "DE\tM\tbHLH\n" + rows(BARE.assign(letter=list(WORD)), numbered=True) + "XX\n",
    ],
    ids=range(7),
)
def test_other_spellings_give_the_same_hits(text):
    assert hits(text) == BOTH


def test_a_first_position_may_have_the_counts_0_1_2_3():
    Path("m.txt").write_text("0 1 2 3\n" + rows(BARE * 6 // 100))
    assert len(motiftok.read_motifs("m.txt")[0].counts) == 9


def test_an_empty_column_does_not_make_counts_of_the_rows_numbers():
    with pytest.raises(InputError, match="is one empty"):
        hits(COUNTS.assign(T=np.nan).to_csv(sep="\t"))


@pytest.mark.parametrize("letters", ["T G C A", "Position T G C A"])
def test_transfacs_letters_are_never_passed_over(letters):
    with pytest.raises(InputError, match="line 2: M1: a row of letters must begin with P0"):
        hits(f"AC M1\n{letters}\n" + rows(COUNTS[list("TGCA")], numbered=True))


def test_a_frame_is_read_by_its_labels():
    shuffled = COUNTS[list("TGAC")]
    assert hits({"M": shuffled}) == hits({"M": shuffled.T}) == BOTH
    expected = tokenizer_of({"M": COUNTS[:4]}, alpha=0.01).hash
    assert tokenizer_of({"M": shuffled[:4].T}, alpha=0.01).hash == expected
    shares = pandas.Series([4, 3, 2, 1], index=list("TGAC"))
    made = Tokenizer(select="CTCF", strand="+", background=shares, device="cpu")
    assert made.describe()["background"] == pytest.approx([0.2, 0.1, 0.3, 0.4])


def test_a_bare_array_of_4_by_4_is_never_guessed():
    square = 100 * ONE_HOT[:4]
    expected = tokenizer_of({"M": square}, alpha=0.01).hash
    with pytest.raises(InputError, match="matrix_rows="):
        tokenizer_of({"M": square.T})
    assert tokenizer_of({"M": square.T}, alpha=0.01, matrix_rows="bases").hash == expected


RNA = COUNTS.rename(columns={"T": "U"})


@pytest.mark.parametrize(
    "motifs",
    [
        meme("M", head="strands: +"),
        meme("M", head="ALPHABET= ACGU"),
        jaspar("M", WORD).replace("T [", "U ["),
        RNA.to_csv(sep="\t", index_label="Pos"),
        RNA.to_csv(),
        {"M": RNA[list("ACUG")]},
    ],
    ids=range(6),
)
def test_a_matrix_for_one_strand_is_scanned_on_one(motifs):
    assert hits(motifs) == BOTH[:1] and hits(motifs, strand="both") == BOTH
    if isinstance(motifs, str):
        assert hits(pickle.loads(pickle.dumps(motiftok.read_motifs("m.txt")))) == BOTH[:1]


@pytest.mark.parametrize(
    "mismatches", [2, 2.5, np.arange(1, 9)[:, None], np.linspace(0.5, 4, 32).reshape(8, 4)]
)
def test_binding_energies_are_refused(mismatches):
    energies = (1 - ONE_HOT) * mismatches
    for motifs in [rows(pandas.DataFrame(energies)), {"M": energies}]:
        with pytest.raises(InputError, match="binding energies"):
            hits(motifs)


def test_energies_that_are_minus_the_log_of_probabilities_are_refused():
    with pytest.raises(InputError, match="binding energies"):
        hits({"M": -np.log(PROBABILITIES)})


LOG_ODDS = np.log2(4 * PROBABILITIES)


@pytest.mark.parametrize(
    "write",
    [
        lambda name, frame: f">{name}\n{rows(frame)}",
        lambda name, frame: f"AC {name}\nP0 A C G T\n{rows(frame, numbered=True)}//\n",
        lambda name, frame: meme(name, frame),
        lambda name, frame: meme(name, frame, kind="log-odds") if name == "L" else meme(name),
    ],
)
def test_one_matrix_of_log_odds_is_left_out_of_a_library(write):
    scores = write("L", LOG_ODDS)
    with pytest.warns(UserWarning, match=r"1 of 3 matrices are left out.* line \d+: L .*log-odds"):
        made = tokenizer_of(write("A1", PROBABILITIES) + scores + write("B1", PROBABILITIES))
    assert made.vocabulary[made.first_motif_id :] == ["<TF:A1>", "<TF:B1>"]
    first_row = scores[: scores.index("-4.")].count("\n") + 1
    with pytest.raises(InputError, match=f"m.txt, line {first_row}: L .*log-odds"):
        tokenizer_of(scores)


@pytest.mark.parametrize("name", ["-", ".", "NA", "8", "0.5", "pattern_0", "motif 1", "STREME-1"])
def test_a_placeholder_is_no_name_to_share(name):
    made = tokenizer_of(jaspar(name, WORD, "X1") + jaspar(name, "TTGGCCAT", "X2"))
    assert made.vocabulary[made.first_motif_id :] == ["<TF:X1>", "<TF:X2>"]
    assert Tokenizer(motifs="m.txt", select=name).vocabulary == made.vocabulary


def test_a_factors_name_is_shared_and_a_repeated_pattern_is_not():
    made = tokenizer_of(jaspar("pos-1", WORD, "X1") + jaspar("pos-1", "TTGGCCAT", "X2"))
    assert made.vocabulary[made.first_motif_id :] == ["<TF:pos-1>"]
    with pytest.warns(UserWarning, match="pattern_0_2"):
        made = tokenizer_of(meme("pattern_0") + meme("pattern_0", PROBABILITIES[::-1]))
    assert len(made.vocabulary) - made.first_motif_id == 2

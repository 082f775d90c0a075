"""Small inputs with known hits, on every engine."""

import random
from pathlib import Path

import pytest
from conftest import CPU_ENGINES, fasta, jaspar, motifs, peak_mib, run, table

M = "GATTACAG"


def hits(flags, *sequences, command="scan"):
    rows = table(command, "-", *flags, stdin=fasta(*sequences))
    return [(row[0], int(row[1]), int(row[2]), row[5]) for row in rows if row[5] != "."]


def kept(flags, *sequences):
    return hits([*flags, "--mode", "non-overlap"], *sequences, command="tokenize")


def test_a_hit_lies_within_its_record_on_either_strand(engine):
    found = hits(motifs(M=M) + engine, M, "CC" + M, M[:-1], "", "AACTGTAATCA", "GATT", "ACAG")
    assert found == [("s0", 0, 8, "+"), ("s1", 2, 10, "+"), ("s4", 2, 10, "-")]


def test_unknown_bases_never_match_and_the_header_is_still_printed(engine):
    assert hits(motifs(M=M) + engine, "GRTTACAG", "GATTNCAG", "") == []


def test_what_follows_a_record_is_not_read_as_a(engine):
    assert hits(motifs(M="GATTACAA") + engine, "GATTAC", "GATTACA", "GATTACNN") == []


def test_the_row_of_a_hit_does_not_depend_on_other_records(engine):
    row = "chr1:100-110 0 8 4105 <TF:M> + M 16.00 1.525879e-05".split()
    for others in ["", fasta("GC" * 900)]:
        text = f">chr1:100-110\n{M}\n{others}"
        assert table("scan", "-", *motifs(M=M), *engine, stdin=text) == [row]


def test_of_two_tied_hits_the_earlier_is_kept(engine):
    flags = motifs(M=M) + engine
    assert hits(flags, "GATTACAGATTACAG") == [("s0", 0, 8, "+"), ("s0", 7, 15, "+")]
    assert kept(flags, "GATTACAGATTACAG") == [("s0", 0, 8, "+")]
    assert kept(motifs(B=M, A="ACAGTTGA") + engine, "GATTACAGTTGA") == [("s0", 0, 8, "+")]


def test_a_palindrome_has_two_hits_and_one_token(engine):
    flags = motifs(P="TGACGTCA") + engine
    assert hits(flags, "TGACGTCA") == [("s0", 0, 8, "+"), ("s0", 0, 8, "-")]
    assert hits(flags, "TGACGTCA", command="tokenize") == [("s0", 0, 8, "+")]
    assert kept(flags, "TGACGTCA") == [("s0", 0, 8, "+")]


def test_a_hit_can_have_a_negative_score(engine):
    [row] = table("scan", "-", *motifs(L="GATTACAGCCTA"), *engine, stdin=fasta("GATTACAGCCGG"))
    assert row[7:] == ["-2.58", "3.761053e-05"]


def test_the_threshold_includes_equality(engine):
    assert len(hits([*motifs(M=M), *engine, "--alpha", "0.0000152587890625"], M)) == 1
    assert len(hits([*motifs(M=M), *engine, "--alpha", "0.0000152587890624"], M)) == 0


@pytest.mark.parametrize("length", [32, 33, 34, 64])
def test_long_motifs_match_at_full_length(engine, length):
    word = "".join(random.Random(length).choices("ACGT", k=length))
    [row] = table("scan", "-", *motifs(W=word), *engine, stdin=fasta(word))
    assert (row[1], row[2], row[8]) == ("0", str(length), f"{4.0**-length:.6e}")


def test_a_motif_slid_over_chunk_edges_hits_once(engine):
    sequences = ["C" * start + M + "CC" for start in range(70)]
    expected = [(f"s{start}", start, start + 8, "+") for start in range(70)]
    flags = [*motifs(M=M), *engine, "--chunk-size", 61]
    assert hits(flags, *sequences) == kept(flags, *sequences) == expected


@pytest.mark.parametrize("name", CPU_ENGINES)
def test_ten_million_hits_are_listed_in_bounded_memory(name):
    Path("repeat.fa").write_text(fasta(M * 10_000_000))
    peak, messages = peak_mib("scan", "repeat.fa", *motifs(M=M), "--engine", name, "--threads", 2)
    assert "80000000 bases, 10000000 hits" in messages
    assert peak < 64


def test_leftover_and_unknown_bases_are_single_tokens():
    flags = [*motifs(M=M), "--mode", "non-overlap"]
    rows = table("tokenize", "-", *flags, stdin=fasta("ACGTACGTNCCCCCCG"))
    assert [row[4] for row in rows] == "ACGTAC G T [UNK] CCCCCC G".split()


def test_matrices_of_one_name_share_a_token_and_keep_their_accessions():
    Path("m").write_text(jaspar("X", M, "X.1") + jaspar("X", "TTGGCCAT", "X.2") * 2)
    rows = table("scan", "-", "--motifs", "m", stdin=fasta(M, "TTGGCCAT"))
    assert [row[3:7] for row in rows] == [["4105", "<TF:X>", "+", f"X.{n}"] for n in (1, 2)]


def test_a_different_matrix_under_the_same_accession_is_kept_with_a_warning():
    Path("m").write_text(jaspar("X", M) + jaspar("X", "TTGGCCAT"))
    done = run("scan", "-", "--motifs", "m", stdin=fasta("TTGGCCAT"))
    assert "\tX_2\t" in done.stdout
    assert "kept as X_2" in done.stderr


def test_the_user_is_told_of_a_motif_too_short_to_match():
    done = run("scan", "-", *motifs(Short="GATT"), stdin=fasta("GATT"))
    assert "too short to reach alpha" in done.stderr
    assert len(done.stdout.splitlines()) == 1

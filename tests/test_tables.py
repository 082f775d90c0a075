"""Tables in Python, and the forms that a sequence may take."""

import io
import os
import pickle
from pathlib import Path

import numpy as np
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest
from Bio.Seq import MutableSeq, Seq
from Bio.SeqRecord import SeqRecord
from conftest import HEADER, MAF, SLICE, fasta, letters, run

import motiftok

SITE = "TTGCCACCAGGGGGCGCTA"


def rows(frame):
    """A pandas frame's rows, with None where there is no value."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


@pytest.mark.parametrize("command", ["scan", "tokenize"])
def test_each_library_gets_the_commands_table(tokenizer, human, command):
    run(command, human, "-o", "x.parquet")
    expected = pyarrow.parquet.read_table("x.parquet").to_pylist()
    table = getattr(tokenizer, f"{command}_file")(human)
    assert table.columns == HEADER
    assert len(table) == len(expected) > 1000
    assert rows(table.to_pandas()) == expected
    assert polars.DataFrame(table).to_dicts() == expected
    assert pyarrow.table(table).to_pylist() == expected
    assert table["accession"].tolist() == [row["accession"] for row in expected]
    assert rows(pickle.loads(pickle.dumps(table)).to_pandas()) == expected

    text = pandas.read_csv(io.StringIO(run(command, human).stdout), sep="\t", na_values=".")
    np.testing.assert_allclose(table["p_value"], text["p_value"], rtol=1e-6)
    assert table["token"].tolist() == text["token"].tolist()


def test_a_frame_is_the_callers_own_and_sorts_by_text(tokenizer, human):
    table = tokenizer.scan_file(human)
    frame = table.to_pandas()
    assert object not in list(frame.dtypes)
    assert frame.sort_values("token")["token"].tolist() == sorted(table["token"])
    assert frame["token"].value_counts().min() > 0
    before = rows(frame)
    frame.loc[0, ["start", "strand"]] = [-1, None]
    assert rows(table.to_pandas()) == before


def test_an_empty_table_has_its_columns(tokenizer):
    Path("empty.fa").write_text(">a\nACGT\n")
    for table in [tokenizer.scan_file("empty.fa"), tokenizer.scan_table([])]:
        assert table.to_pandas().shape == polars.DataFrame(table).shape == (0, 9)
        assert pyarrow.table(table).column_names == HEADER


def test_conservation_adds_its_columns(tokenizer):
    run("msa", MAF, "--reference", "hg38", "-o", "x.zarr.zip")
    Path("r.bed").write_text("chr16\t170000\t170400\n")
    run("scan", SLICE, "--regions", "r.bed", "--alignment", "x.zarr.zip", "-o", "x.parquet")
    table = tokenizer.scan_file(SLICE, regions="r.bed", alignment="x.zarr.zip")
    assert rows(table.to_pandas()) == pyarrow.parquet.read_table("x.parquet").to_pylist()
    assert table["conservation"].max() > 0


@pytest.fixture
def many_tokens():
    Path("many.fa").write_text(fasta(*[letters(SLICE)] * 6))
    return motiftok.Tokenizer(motif_layer="none", threads=2)


def test_pieces_are_bounded_and_add_up_to_the_table(many_tokens):
    whole = many_tokens.tokenize_file("many.fa")
    pieces = list(many_tokens.tokenize_file("many.fa", pieces=True))
    assert max(map(len, pieces)) < 1_000_000 < len(whole)
    for name in ["sequence", "start", "token"]:
        assert np.array_equal(np.concatenate([piece[name] for piece in pieces]), whole[name])
    assert len({pyarrow.table(piece).schema for piece in pieces}) == 1


def test_pieces_can_be_dropped_and_report_a_late_error(many_tokens):
    assert len(next(many_tokens.tokenize_file("many.fa", pieces=True))) > 0
    with open("many.fa", "a") as file:
        file.write(letters(SLICE) * 10 + "\nQ\n")
    pieces = many_tokens.tokenize_file("many.fa", pieces=True)
    assert next(pieces)["start"][0] == 0
    with pytest.raises(motiftok.InputError, match="'Q'"):
        list(pieces)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_an_error_from_the_parents_pieces(many_tokens):
    pieces = many_tokens.tokenize_file("many.fa", pieces=True)
    child = os.fork()
    if child == 0:
        try:
            next(pieces)
        except motiftok.SettingError:
            os._exit(7)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def test_sequences_in_memory_give_tables_too(tokenizer):
    sequences = {"b": SITE, "none": "ACGT", "a": "GGATGACTCATCC"}
    Path("x.fa").write_text("".join(f">{name}\n{text}\n" for name, text in sequences.items()))
    expected = tokenizer.scan_file("x.fa").to_pandas()
    assert rows(tokenizer.scan_table(sequences).to_pandas()) == rows(expected)
    places = [list(sequences).index(name) for name in expected["sequence"]]
    assert tokenizer.scan_table(sequences.values())["sequence"].tolist() == places

    tokens = tokenizer.tokenize_file("x.fa").to_pandas()[: len(SITE)].drop(columns="sequence")
    encoding = tokenizer.encode(SITE)
    for same in [encoding, pickle.loads(pickle.dumps(encoding))]:
        assert rows(same.to_pandas()) == polars.DataFrame(same).to_dicts() == rows(tokens)


def test_biopython_and_one_hot_arrays_are_sequences(tokenizer):
    text = SITE + "N" + SITE
    one_hot = np.array([[base == other for other in "ACGT"] for base in text])
    quarters = np.where(one_hot.any(axis=1, keepdims=True), one_hot, 0.25).astype(np.float32)
    forms = [Seq(text), MutableSeq(text), SeqRecord(Seq(text)), one_hot, one_hot.T, quarters]
    expected = tokenizer.encode(text)
    assert [tokenizer.encode(form) for form in forms] == [expected] * len(forms)
    assert tokenizer.encode_batch(forms) == [expected] * len(forms)
    assert tokenizer.encode_batch(np.stack([one_hot.T] * 2).astype(np.int8)) == [expected] * 2
    padded = tokenizer.encode_padded(np.stack([quarters]), special_tokens=False)
    assert padded["input_ids"][0].tolist() == expected.ids.tolist()


def test_what_only_resembles_a_sequence_is_refused(tokenizer):
    with pytest.raises(motiftok.InputError, match="position 1 has"):
        tokenizer.encode(np.array([[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 1]]))
    with pytest.raises(motiftok.InputError, match="4 by 4"):
        tokenizer.encode(np.eye(4))
    with pytest.raises(TypeError, match="a batch is a list"):
        tokenizer.encode_batch(Seq(SITE))


def test_a_table_has_and_lists_its_columns(tokenizer):
    table = tokenizer.scan_table([SITE])
    assert list(table) == HEADER and "start" in table and "begin" not in table
    with pytest.raises(TypeError, match="to_pandas"):
        pandas.DataFrame(table)


def test_scan_table_keeps_names(tokenizer):
    for sequences, name in [
        (pandas.Series(["NN", SITE], index=["a", "b"]), "b"),
        (pandas.Series(["NN", SITE], index=[7, 9]), 9),
        (iter([SeqRecord(Seq("NN"), id="a"), SeqRecord(Seq(SITE), id="b")]), "b"),
        ([SeqRecord(Seq("NN")), SeqRecord(Seq(SITE))], 1),
    ]:
        assert set(tokenizer.scan_table(sequences)["sequence"]) == {name}


def test_a_path_is_never_read_as_dna(tokenizer):
    for call in [tokenizer.encode, tokenizer.encode_batch, tokenizer.scan_table]:
        with pytest.raises(TypeError, match="scan_file"):
            call(Path("data"))
    with pytest.raises(TypeError, match="scan_file"):
        tokenizer.scan_batch([Path("data")])


def test_a_piece_is_empty_only_if_the_table_is(tokenizer):
    Path("n.fa").write_text(">a\nNNNN\n")
    assert list(map(len, tokenizer.scan_file("n.fa", pieces=True))) == [0]

    def native(count, warnings):
        return [("start", np.arange(count), None, False)], warnings

    with pytest.warns(UserWarning, match="late"):
        pieces = list(motiftok._files._pieces([native(2, []), native(0, ["late"])]))
    assert list(map(len, pieces)) == [2]


def test_frames_are_read_by_the_labels_of_their_columns(tokenizer):
    one_hot = pandas.get_dummies(list(SITE))
    backwards = one_hot[list("TGCA")]
    assert tokenizer.encode(backwards).tokens == tokenizer.encode(SITE).tokens
    expected = motiftok.Tokenizer(motifs={"M": 50 * one_hot.to_numpy()})
    assert motiftok.Tokenizer(motifs={"M": 50 * backwards}).hash == expected.hash

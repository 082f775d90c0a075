"""The Python package, with NumPy alone."""

import pickle
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import SLICE, jaspar, letters, python, run, table

import motiftok
from motiftok import Masking, Tokenizer

DNA = letters(SLICE)


def rows(encoding):
    fields = ["starts", "ends", "ids", "tokens", "strands", "accessions", "scores", "p_values"]
    for *token, strand, accession, score, p in zip(
        *(getattr(encoding, f) for f in fields), strict=True
    ):
        evidence = [".+-"[strand], accession, f"{score:.2f}", f"{p:.6e}"] if strand else ["."] * 4
        yield [*map(str, token), *evidence]


@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        ({}, ""),
        (
            {"mode": "non-overlap", "k": np.int64(4), "alpha": 1e-3},
            "--mode non-overlap --k 4 --alpha 1e-3",
        ),
        (
            {"variant": "shuffled-k6-no", "seed": 5, "background": [3, 2, 2, 3]},
            "--variant shuffled-k6-no --seed 5 --background 3,2,2,3",
        ),
    ],
)
def test_python_gives_what_the_command_does(keywords, flags):
    tokenizer, bases = Tokenizer(**keywords), DNA[:900] + "NN" + DNA[900:2000]
    for command, method in [("tokenize", tokenizer.encode), ("scan", tokenizer.scan)]:
        expected = table(command, "-", *flags.split(), stdin=f">s\n{bases}")
        assert list(rows(method(bases))) == [row[1:] for row in expected]


def test_every_kind_of_input_gives_the_same_tokens(tokenizer):
    text, expected = DNA[:300], tokenizer.encode(DNA[:300])
    array = np.frombuffer(text.encode(), np.uint8)
    kinds = [text.encode(), bytearray(text.encode()), memoryview(array), array, array.view("S1")]
    assert tokenizer.encode_batch(kinds) == [expected] * 5
    padded = np.stack([np.pad(array, (0, 9))] * 2)
    for batch in [padded, np.array([text] * 2), np.array([text.encode()] * 2), iter([text] * 2)]:
        assert tokenizer.encode_batch(batch) == [expected] * 2
    assert expected.p_values.dtype == np.float64 and len(tokenizer.encode("")) == 0
    assert pickle.loads(pickle.dumps(expected)).tokens == expected.tokens


def test_faults_raise_specific_exceptions(tokenizer):
    Path("bad").write_text("no motifs")
    for call, kind, message in [
        (
            lambda: tokenizer.encode_batch(["AC", "AEC"]),
            motiftok.InputError,
            "sequence 1, at index 1",
        ),
        (lambda: tokenizer.encode_batch("ACGT"), TypeError, "list"),
        (lambda: tokenizer.encode(np.arange(4)), TypeError, "int64"),
        (lambda: Tokenizer(alpha=2), motiftok.SettingError, "alpha"),
        (lambda: Tokenizer(mode="tiled"), motiftok.SettingError, "non-overlap"),
        (lambda: Tokenizer(k=-1), motiftok.SettingError, "^k: "),
        (lambda: Tokenizer(threads=0), motiftok.SettingError, "threads"),
        (lambda: Tokenizer(motifs="bad"), motiftok.InputError, "bad, line 1"),
        (lambda: Tokenizer(motifs="absent"), FileNotFoundError, "absent"),
        (lambda: Tokenizer(device="cuda:99"), motiftok.DeviceError, "(?i)driver|cuda"),
        (lambda: Tokenizer.load("bad"), motiftok.DamagedError, "not a tokenizer"),
        (lambda: tokenizer.save("."), FileExistsError, "already exists"),
    ]:
        with pytest.raises(kind, match=message):
            call()


def test_a_saved_tokenizer_is_the_commands_too(human):
    Path("m.jaspar").write_text(jaspar("Ahr::Arnt", "GATTACAG") + jaspar("S", "GAT"))
    with pytest.warns(UserWarning, match="too short"):
        Tokenizer(motifs=Path("m.jaspar")).save("saved")
    run("tokenize", human, "--tokenizer", "saved", "--window", 500, "--details", "-o", "out")
    store, loaded = pickle.loads(pickle.dumps(motiftok.Store("out"))), Tokenizer.load("saved")
    assert (
        loaded.vocabulary[-2:] == ["<TF:Ahr::Arnt>", "<TF:S>"]
        and store.tokenizer_hash == loaded.hash
    )
    assert store.location(-1) == ("s1", 2500, 3000, "+") and len(list(store)) == len(store) == 25
    assert store[0] == loaded.encode(DNA[:500])
    assert store.window(1, 10, 13).starts.tolist() == [510, 511, 512]


def test_the_gil_is_released(tokenizer):
    bases, ticks = DNA * 40, []
    worker = threading.Thread(target=tokenizer.encode, args=[bases])
    worker.start()
    while worker.is_alive():
        ticks.append(time.sleep(0.001))
    assert len(ticks) > 10


def test_only_numpy_is_imported_and_the_command_is_installed():
    modules = python(
        "import sys, motiftok; motiftok.Tokenizer(); print(*sys.modules)"
    ).stdout.split()
    assert not {"torch", "transformers", "ray"} & set(modules)
    command = Path(sys.executable).with_name("motiftok")
    assert run("--version", program=command).stdout == f"motiftok {motiftok.__version__}\n"
    run("tokenize", "absent.fa", program=command, status=1)


def test_ids_survive_pickling_and_every_kind_of_worker():
    Path("m.jaspar").write_text(jaspar("M", "GATTACAG"))
    python(
        """
        import multiprocessing, os, pickle, motiftok
        BASES = "CCGATTACAGT" * 30_000

        def check(tokenizer, ids):
            assert tokenizer.encode(BASES).ids.tolist() == ids

        if __name__ == "__main__":
            tokenizer = motiftok.Tokenizer(motifs="m.jaspar", threads=4)
            ids = tokenizer.encode(BASES).ids.tolist()
            os.remove("m.jaspar")
            check(pickle.loads(pickle.dumps(tokenizer)), ids)
            for method in ["fork", "spawn", "forkserver"]:
                worker = multiprocessing.get_context(method).Process(target=check, args=(tokenizer, ids))
                worker.start()
                worker.join()
                assert worker.exitcode == 0 and max(ids) == tokenizer.first_motif_id
        """
    )


def test_a_length_limit_counts_special_tokens_and_cuts_only_when_asked(tokenizer):
    batch = tokenizer.encode_padded(["ACGT", "AC"], max_length=6)
    assert batch["input_ids"].tolist() == [[2, 5, 6, 7, 8, 3], [2, 5, 6, 3, 0, 0]]
    assert batch["attention_mask"].tolist() == [[1] * 6, [1, 1, 1, 1, 0, 0]]
    assert batch["spans"][1].tolist() == [[0, 0], [0, 1], [1, 2], [0, 0], [0, 0], [0, 0]]
    with pytest.raises(motiftok.InputError, match="sequence 0 has 6 tokens"):
        tokenizer.encode_padded(["ACGT", "AC"], max_length=5)
    assert tokenizer.encode_padded(["ACGT"], max_length=4, truncation=True)[
        "input_ids"
    ].tolist() == [[2, 5, 6, 3]]
    assert tokenizer.encode_padded(["A"], max_length=4, pad_to_max_length=True)[
        "input_ids"
    ].tolist() == [[2, 5, 3, 0]]


@pytest.mark.parametrize("variant", ["motif-k6-ov", "motif-k6-no", "nucleotide"])
def test_no_visible_token_holds_a_chosen_base(variant):
    masking, windows = Masking(seed=3), [DNA[at : at + 512] for at in range(0, 5120, 512)]
    batch = Tokenizer(variant=variant).encode_padded(
        windows, masking=masking, epoch=2, indices=range(7, 17)
    )
    for index, ids, spans in zip(range(7, 17), batch["input_ids"], batch["spans"], strict=True):
        chosen = masking.chosen(512, epoch=2, index=index)
        assert [chosen[start:end].any() for start, end in spans] == (ids == 4).tolist()


def test_an_unknown_base_leaves_only_its_own_token_out_of_the_loss(tokenizer):
    labels = tokenizer.encode_padded([DNA[:20] + "W" + DNA[20:40]], masking=Masking(probability=1))[
        "labels"
    ]
    assert np.flatnonzero(labels == -100).tolist() == [0, 21, 42]

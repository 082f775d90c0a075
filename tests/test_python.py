"""The Python package, with NumPy alone."""

import pickle
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import FIXTURES, SLICE, jaspar, letters, python, run, table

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
        ({"k": np.int64(4), "alpha": 1e-3}, "--k 4 --alpha 1e-3"),
        (
            {"variant": "shuffled-k6-no", "seed": 5, "background": [3, 2, 2, 3]},
            "--variant shuffled-k6-no --seed 5 --background 3,2,2,3",
        ),
    ],
)
def test_python_gives_what_the_command_does(keywords, flags):
    tokenizer = Tokenizer(**keywords)
    bases = DNA[:900] + "NN" + DNA[900:2000]
    for command, method in [("tokenize", tokenizer.encode), ("scan", tokenizer.scan)]:
        expected = table(command, "-", *flags.split(), stdin=f">s\n{bases}")
        assert list(rows(method(bases))) == [row[1:] for row in expected]


def test_every_kind_of_input_gives_the_same_tokens(tokenizer):
    text = DNA[:300]
    expected = tokenizer.encode(DNA[:300])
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
    store = pickle.loads(pickle.dumps(motiftok.Store("out")))
    loaded = Tokenizer.load("saved")
    assert (
        loaded.vocabulary[-2:] == ["<TF:Ahr::Arnt>", "<TF:S>"]
        and store.tokenizer_hash == loaded.hash
    )
    assert store.location(-1) == ("s1", 2500, 3000, "+") and len(list(store)) == len(store) == 25
    assert store[0] == loaded.encode(DNA[:500])
    assert store.window(1, 10, 13).starts.tolist() == [510, 511, 512]


def test_the_gil_is_released(tokenizer):
    bases = DNA * 40
    ticks = []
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
    masking = Masking(seed=3, predict="tokens")
    windows = [DNA[at : at + 512] for at in range(0, 5120, 512)]
    batch = Tokenizer(variant=variant).encode_padded(
        windows, masking=masking, epoch=2, indices=range(7, 17)
    )
    assert (batch["input_ids"] == 4).sum() > 50
    for index, ids, spans in zip(range(7, 17), batch["input_ids"], batch["spans"], strict=True):
        chosen = masking.chosen(512, epoch=2, index=index)
        assert [chosen[start:end].any() for start, end in spans] == (ids == 4).tolist()


def test_an_unknown_base_leaves_only_its_own_token_out_of_the_loss(tokenizer):
    labels = tokenizer.encode_padded([DNA[:20] + "W" + DNA[20:40]], masking=Masking(probability=1))[
        "labels"
    ]
    assert np.flatnonzero(labels == -100).tolist() == [0, 21, 42]


def test_an_encoding_survives_pickling(tokenizer):
    for encoding in [tokenizer.encode(DNA[:300]), tokenizer.scan(DNA[:300]), tokenizer.encode("")]:
        loaded = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(encoding))))
        assert type(loaded) is motiftok.Encoding and loaded == encoding != tokenizer.encode("A")
        assert len(loaded) == len(encoding) and repr(loaded) == repr(encoding)
        assert list(rows(loaded)) == list(rows(encoding)) and loaded != tokenizer.encode("A")


def test_a_column_is_made_once_and_is_the_callers_to_change(tokenizer):
    original = tokenizer.encode(DNA[:10_000])
    for encoding in [tokenizer.encode(DNA[:10_000]), pickle.loads(pickle.dumps(original))]:
        assert encoding.ids is encoding.ids and encoding.tokens is encoding.tokens
        for at in range(40):
            encoding.ids[at] = 4
            encoding.tokens.pop()
        assert (encoding.ids == 4).sum() == 40 and len(encoding.tokens) == len(encoding) - 40
        assert encoding == original == pickle.loads(pickle.dumps(encoding))


def test_a_result_too_large_for_memory_is_a_memory_error():
    Path("m.jaspar").write_text(jaspar("M", "AAAAAAAA"))
    done = python(
        """
        import resource, motiftok
        tokenizer = motiftok.Tokenizer(motifs="m.jaspar", device="cpu", threads=1)
        bases = b"A" * 10_000_000
        long = tokenizer.encode(bases[:3_000_000])
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (160 << 20),) * 2)
        for call in [
            lambda: tokenizer.encode_padded(["A"], max_length=1 << 29, pad_to_max_length=True),
            lambda: tokenizer.encode_padded([bases] * 9),
            lambda: motiftok.Masking().chosen(4_000_000_000),
            lambda: tokenizer.scan(bases),
            lambda: tokenizer.encode_batch([bases[:10_000]] * 9_000),
            lambda: long.tokens,
        ]:
            try:
                call()
            except MemoryError:
                print("refused")
        print(len(tokenizer.encode("ACGT")))
        """
    )
    assert done.stdout.split() == ["refused"] * 6 + ["4"]


def test_empty_lists_and_dicts_are_refused(tokenizer):
    for keyword in ["motifs", "select"]:
        for empty in [[], (), "", iter([])]:
            with pytest.raises(motiftok.SettingError, match=f"{keyword}= is empty"):
                Tokenizer(**{keyword: empty})
    Path("name").write_text(jaspar("M", "GATTACAG"))
    for call in [
        lambda: tokenizer.scan_batch({"a": "TTGCCACCAGGGGGCGCTA"}),
        lambda: tokenizer.encode_batch({"a": "ACGT"}),
        lambda: tokenizer.encode_padded({"a": "ACGT"}),
        lambda: Tokenizer(background={1: 0.3, 2: 0.2, 3: 0.2, 4: 0.3}),
    ]:
        with pytest.raises(TypeError, match="not a dict"):
            call()
    with pytest.raises(TypeError, match="where an array of counts belongs"):
        Tokenizer(motifs={"name": "name"})
    assert Tokenizer(motifs={"name": 9 * np.eye(4)[[0, 1, 2, 3] * 2]}).vocabulary[-1] == "<TF:name>"


def test_messages_name_keywords_and_leave_paths_and_commands_alone(tokenizer):
    tokenizer.save("a --force b")
    Path("a --k b").write_text("1 2 3 4\n2 3 4 1\n3 4 1 2\n4 1 2 3\n")
    for call, message in [
        (lambda: tokenizer.save("a --force b"), "^a --force b: .* force=True replaces"),
        (lambda: Tokenizer(fallback="bpe", k=3), '^k= goes only with fallback="kmer"$'),
        (lambda: Tokenizer(variant="k6-no", k=3), "^k= contradicts"),
        (lambda: Tokenizer(alpha=0.1, relative_score=0.9), "alpha= or relative_score=, not"),
        (lambda: Tokenizer(fallback="bpe"), 'bpe="tokenizer.json"; `motiftok train-bpe`'),
        (lambda: Tokenizer(motifs="a --k b"), '^a --k b.* matrix_rows="bases" or matrix_rows="pos'),
        (lambda: Tokenizer(variant="x --k y"), "no variant 'x --k y'"),
        (lambda: motiftok.Store(FIXTURES / "v1/unfinished.store"), "its job with resume=True"),
    ]:
        with pytest.raises((motiftok.Error, OSError), match=message):
            call()


def test_a_warning_is_given_once():
    Path("m.jaspar").write_text(jaspar("M", "GATTACAG") + jaspar("S", "GAT"))
    with pytest.warns(UserWarning, match="too short") as said:
        tokenizer = Tokenizer(motifs="m.jaspar", device="cpu")
        for copy in [tokenizer, tokenizer.to("cpu"), pickle.loads(pickle.dumps(tokenizer))]:
            copy.encode("ACGT")
    assert [warning.filename for warning in said] == [__file__]


def test_a_pickled_tokenizer_of_the_last_release_opens():
    loaded = pickle.loads((FIXTURES / "v1/kmer.pickle").read_bytes())
    expected = Tokenizer.load(FIXTURES / "v1/kmer.tokenizer")
    assert loaded.hash == expected.hash and loaded.encode(DNA[:99]) == expected.encode(DNA[:99])

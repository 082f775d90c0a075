"""Whatever a command does, Python does, with the same bytes."""

import json
import os
import signal
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas
import pytest
from conftest import MAF, ROOT, SLICE, contents, fasta, jaspar, letters, run

import motiftok
from motiftok import Matrix, Store, Tokenizer


def flags(options):
    """The command's flags for some keywords."""
    words = []
    for name, value in options.items():
        words.append("--" + name.replace("_", "-"))
        if value is not True:
            words.append("/".join(map(str, value)) if isinstance(value, tuple) else value)
    return words


@pytest.fixture
def genome():
    bases = letters(SLICE)
    records = [f">{name}\n{bases[1000 * at :][:1000]}\n" for at, name in enumerate("1289")]
    Path("g.fa").write_text("".join(records))
    Path("r.bed").write_text("2\t10\t300\tx\t0\t-\n1\t0\t200\ty\t0\t+\n")
    return "g.fa"


@pytest.mark.parametrize(
    "command, name, options",
    [
        ("scan", "x.tsv", {"regions": "r.bed", "stranded": True}),
        ("scan", "x.bed", {"skip_masked": True}),
        ("scan", "x.txt", {"format": "fimo"}),
        ("scan", "x.parquet", {}),
        ("tokenize", "x", {"window": 512, "details": True}),
        ("tokenize", "x", {"window": 100, "shard": (1, 3), "resume": True}),
        ("tokenize", "x.parquet", {"format": "parquet-ids"}),
    ],
)
def test_files_equal_the_commands(tokenizer, genome, command, name, options):
    done = run(command, genome, "-o", f"command/{name}", *flags(options))
    outcome = getattr(tokenizer, f"{command}_file")(Path(genome), f"python/{name}", **options)
    assert contents("python") == contents("command") != {}
    assert f"{outcome.bases} bases, {outcome.rows} " in done.stderr


def test_megatrons_files_equal_the_commands(genome):
    options = {"format": "megatron", "append_eod": True}
    run("tokenize", genome, "--variant", "k6-no", "-o", "command/x", *flags(options))
    Tokenizer(variant="k6-no").tokenize_file(genome, "python/x", **options)
    assert contents("python") == contents("command") != {}


def test_stores_are_merged_exported_summed_up_and_drawn(tokenizer, genome):
    run("tokenize", genome, "-o", "whole")
    for index in range(2):
        tokenizer.tokenize_file(genome, f"part-{index}", shard=(index, 2))
    assert Store.merge(["part-1", "part-0"], "merged").bases == 4000
    assert contents("merged") == contents("whole")

    store = Store("merged")
    store.export("x.bed")
    assert Path("x.bed").read_text() == run("export", "whole", "--format", "bed").stdout
    store.plot("x.svg", top=3)
    assert Path("x.svg").read_text() == run("plot", "whole", "--top", 3).stdout
    assert "--select needs a file" in run("plot", "whole", "--select", "CTCF", status=2).stderr
    assert "--top needs a store" in run("plot", SLICE, "--top", 3, status=2).stderr
    assert store.summary() == json.loads(run("inspect", "whole", "--json").stdout)


def test_a_tokenizer_is_described_and_draws_a_region(tokenizer, genome):
    assert tokenizer.describe() == json.loads(run("inspect", "--json").stdout)
    tokenizer.plot(genome, "x.svg", region="2:10-90")
    assert Path("x.svg").read_text() == run("plot", genome, "--region", "2:10-90").stdout


def test_a_corpus_equals_the_commands(tokenizer, genome):
    rules = {"window": 100, "validation": 2, "train_bases": 1.5e3}
    run("corpus", genome, "-o", "a", *flags(rules))
    assert motiftok.make_corpus(genome, "b", tokenizer, **rules).bases == 3500
    assert contents("a") == contents("b")

    fitted = {"background": "train", "fallback": "bpe", "vocab_size": 30, "select": "CTCF"}
    run("corpus", genome, "-o", "c", *flags(rules | fitted))
    motiftok.make_corpus([genome], "d", **rules, **fitted)
    assert contents("c") == contents("d")
    assert "bpe.json" in contents("d")


def test_alignments_and_bpe_equal_the_commands(tokenizer, genome):
    options = {"reference": "hg38", "exclude_closest": 1}
    run("msa", MAF, "-o", "command/x.zarr.zip", *flags(options))
    motiftok.convert_alignment(MAF, "python/x.zarr.zip", **options)
    motiftok.Alignment("python/x.zarr.zip").verify()
    run("train-bpe", genome, "--vocab-size", 40, "--window", 50, "-o", "command/bpe.json")
    motiftok.train_bpe(genome, "python/bpe.json", vocab_size=40, window=50)
    assert contents("python") == contents("command")


def test_errors_and_warnings_name_keywords_and_the_callers_line(tokenizer, genome):
    tokenizer.scan_file(genome, "x.tsv")
    with pytest.raises((OSError, motiftok.Error), match="force=True"):
        tokenizer.scan_file(genome, "x.tsv")
    with pytest.raises(motiftok.SettingError, match="stranded=True needs regions="):
        tokenizer.scan_file(genome, stranded=True)
    with pytest.raises(motiftok.SettingError, match="format= needs an output"):
        tokenizer.scan_file(genome, format="bed")
    with pytest.raises(motiftok.SettingError, match="window"):
        tokenizer.scan_file(genome, window=0)
    with pytest.raises(TypeError, match="'region'"):
        tokenizer.scan_file(genome, region="r.bed")
    with pytest.raises(FileNotFoundError):
        tokenizer.scan_file("absent.fa", pieces=True)

    Path("twice.fa").write_text(">a\nACGT\n>a\nACGT\n")
    calls = [
        lambda: tokenizer.scan_file("twice.fa"),
        lambda: tokenizer.scan_file("twice.fa", "y.tsv"),
        lambda: list(tokenizer.scan_file("twice.fa", pieces=True)),
    ]
    for call in calls:
        with pytest.warns(UserWarning, match="name") as caught:
            call()
        assert [warning.filename for warning in caught] == [__file__]


def test_no_output_replaces_the_motif_file(genome):
    Path("m.tsv").write_text(jaspar("M", "GATTACAG"))
    with pytest.raises(motiftok.InputError, match="is the input"):
        Tokenizer(motifs="m.tsv").scan_file(genome, "m.tsv", force=True)
    assert Path("m.tsv").read_text() == jaspar("M", "GATTACAG")


def test_matrices_from_memory_make_the_same_tokenizer(tokenizer):
    built_in = motiftok.read_motifs()
    assert len(built_in) == 1019
    with pytest.warns(UserWarning, match="never match"):
        assert Tokenizer(motifs=built_in, device="cpu").hash == tokenizer.hash

    Path("m.jaspar").write_text(jaspar("M", "GATTACAG"))
    one_hot = np.eye(4)[["ACGT".index(base) for base in "GATTACAG"]]
    from_file = Tokenizer(motifs="m.jaspar").hash
    assert Tokenizer(motifs={"M": 100 * one_hot}).hash == from_file
    assert Tokenizer(motifs={"M": np.asfortranarray(100 * one_hot).tolist()}).hash == from_file
    assert Tokenizer(motifs=Matrix("M", "M", np.asfortranarray(100 * one_hot))).hash == from_file
    both = Tokenizer(motifs=["m.jaspar", Matrix("X.1", "X", 9 * one_hot[::-1])])
    assert both.vocabulary[-2:] == ["<TF:M>", "<TF:X>"]

    probabilities = 0.75 * one_hot + 0.0625
    as_twenty_sites = Tokenizer(motifs={"M": 20 * probabilities})
    assert Tokenizer(motifs={"M": probabilities}).hash == as_twenty_sites.hash


@pytest.mark.parametrize(
    "motifs, cause",
    [
        ({"M": np.ones((4, 9))}, "transposing"),
        ({"M": -np.eye(4)}, "log-odds"),
        ({"M": np.full((5, 4), np.nan)}, "NaN is not a count"),
        ({"a\tb": np.eye(4)}, "no tab"),
        ({"M": np.zeros((0, 4))}, "matrix 1 of those given"),
        ({}, "motifs= is empty"),
    ],
)
def test_bad_matrices_are_refused(motifs, cause):
    with pytest.raises(motiftok.Error, match=cause):
        Tokenizer(motifs=motifs)


def test_megatron_is_not_written_under_a_name_that_promises_compression():
    done = run("tokenize", "-", "--format", "megatron", "-o", "x.gz", stdin=fasta("A"), status=2)
    assert "compressed" in done.stderr


def test_the_reference_of_flags_is_fresh():
    written = (ROOT / "docs/commands.md").read_text()
    assert written == run("reference").stdout, "run `motiftok reference > docs/commands.md`"


def test_a_matrix_is_never_scaled():
    probabilities = 0.75 * np.eye(4)[[2, 0, 3, 3, 0, 1, 0, 2] * 3] + 0.0625
    matrix = Matrix("M", "M", probabilities)
    hashes = set()
    for motifs in [[matrix], {"M": matrix}]:
        with pytest.warns(UserWarning) as warned:
            hashes.add(Tokenizer(motifs=motifs).hash)
        assert "single site" in str(warned[0].message) and warned[0].filename == __file__
    assert len(hashes) == 1 and Tokenizer(motifs={"M": probabilities}).hash not in hashes


def test_a_store_guards_its_files_from_another_directory(tokenizer, genome, monkeypatch):
    tokenizer.tokenize_file(genome, "out")
    store = Store("out")
    monkeypatch.chdir("out")
    before = contents(".")
    for write, format in [(store.export, "tsv"), (store.plot, "svg")]:
        with pytest.raises(motiftok.InputError, match="the input"):
            write("manifest.json", format=format, force=True)
    assert contents(".") == before


@pytest.mark.parametrize("command", ["tokenize", "scan", "plot", "corpus"])
def test_commands_check_their_files_before_they_make_a_tokenizer(genome, command):
    unmakeable = ["--motifs", "absent.jaspar"]
    assert "absent.fa" in run(command, "absent.fa", "-o", "x", *unmakeable, status=1).stderr
    run(command, genome, "-o", "x", "--motif-layer", "none")
    assert "already exists" in run(command, genome, "-o", "x", *unmakeable, status=1).stderr


def test_build_checks_its_output_before_it_makes_a_tokenizer(tokenizer):
    tokenizer.save("x")
    assert "already exists" in run("build", "-o", "x", "--motifs", "absent.jaspar", status=1).stderr


@contextmanager
def interrupted_after(seconds):
    """Expects the block to end by a signal whose handler is that of Ctrl-C."""
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, seconds)
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


def test_interrupted_training_replaces_nothing():
    Path("bpe.json").write_text("old")
    with interrupted_after(0.05):
        motiftok.train_bpe(SLICE, "bpe.json", force=True)
    assert Path("bpe.json").read_text() == "old"


def test_the_wait_for_a_pipes_writer_can_be_interrupted(tokenizer):
    os.mkfifo("pipe")
    with interrupted_after(0.05):
        tokenizer.scan_file("pipe")


@pytest.mark.parametrize("output", [None, "hits.tsv"])
def test_any_workers_wait_for_a_pipe_can_be_interrupted(output):
    tokenizer = Tokenizer(select="CTCF", device="cpu", threads=4)
    Path("first.fa").write_text(fasta("ACGT" * 1_000_000))
    os.mkfifo("pipe")
    # Which worker comes to the pipe is a matter of chance.
    for _ in range(3):
        with interrupted_after(0.5):
            tokenizer.scan_file(["first.fa", "pipe"], output)
    assert not Path("hits.tsv").exists()


def test_keywords_take_their_other_spellings(tokenizer, genome):
    tokenizer.tokenize_file(genome, "a", regions="r.bed", shard=(0, 2))
    tokenizer.tokenize_file(b"g.fa", b"b", regions=b"r.bed", shard="0/2")
    assert contents("a") == contents("b") and len(Store(b"b")) == 1
    assert Tokenizer(select={"CTCF": 1}).hash == Tokenizer(select="CTCF").hash
    tokenizer.save(b"saved")
    motiftok.make_corpus(genome, "c", tokenizer)
    motiftok.make_corpus(genome, "d", "saved", threads=1)
    assert contents("c") == contents("d")


def test_errors_speak_of_keywords(tokenizer, genome):
    tokenizer.tokenize_file(genome, "out")
    with open(genome) as file:
        for wrong in [file, Store("out"), pandas.DataFrame({genome: [1]})]:
            takes_it = ["regions"] if isinstance(wrong, pandas.DataFrame) else []
            for keyword in {"inputs", "output", "regions"}.difference(takes_it):
                with pytest.raises(TypeError, match=f"{keyword}= takes a path"):
                    tokenizer.scan_file(**{"inputs": genome, keyword: wrong})
            for keyword in ["motifs", "background", "bpe"]:
                with pytest.raises(TypeError, match=f"{keyword}= takes"):
                    Tokenizer(**{keyword: wrong})
    for select in [[None], 1]:
        with pytest.raises(TypeError, match="select="):
            Tokenizer(select=select)
    for options, message in [
        ({"window": 0}, "window.*at least 1"),
        ({"shard": "half"}, "I/N"),
        ({"shard": 1}, "I/N"),
        ({"output": "-", "format": "store"}, "output= must be a path"),
    ]:
        with pytest.raises(motiftok.SettingError, match=message):
            tokenizer.tokenize_file(genome, **options)
    with pytest.raises(motiftok.SettingError, match="needs reference= to name"):
        motiftok.convert_alignment(MAF, "x.zarr")


def test_text_does_not_pass_for_a_boolean(tokenizer):
    tokenizer.tokenize_file(SLICE, "s", window=1000, shard=(0, 100))
    Path("mine.tsv").write_text("mine")
    with pytest.raises(motiftok.SettingError, match="force: .* expected a boolean"):
        Store("s").export("mine.tsv", force="False")
    assert Path("mine.tsv").read_text() == "mine"


@pytest.mark.parametrize(
    "command",
    [
        "build -o t --device cpu",
        "scan g --mode overlap",
        "effects g v --k 3",
        "enrich g --variant k6-no",
    ],
)
def test_a_flag_that_would_do_nothing_is_unknown(command):
    *_, flag, _ = arguments = command.split()
    assert f"unexpected argument '{flag}'" in run(*arguments, status=2).stderr


@pytest.mark.parametrize("flag", ["--alpha=0.1", "--k=3", "--mode=overlap"])
def test_a_saved_tokenizer_excludes_the_flags_that_make_one(flag):
    for command in [["tokenize", "g", "--tokenizer", "t"], ["inspect", "t"]]:
        assert "cannot be used with" in run(*command, flag, status=2).stderr

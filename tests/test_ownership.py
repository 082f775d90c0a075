"""What an output may replace, and what an interrupt leaves behind."""

import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import BINARY, SLICE, contents, fasta, letters, motifs, python, run

import motiftok

PLAIN = ["--motif-layer", "none", "--k", 2]
CORPUS = ["corpus", "g.fa", "--window", 4]
FOLDERS = {
    "store": ["tokenize", "g.fa", *PLAIN],
    "merged": ["merge", "part"],
    "tokenizer": ["build", *PLAIN],
    "corpus": [*CORPUS, *PLAIN],
    "corpus with BPE": [*CORPUS, "--variant", "bpe-no", "--vocab-size", 11],
    "alignment": ["msa", "a.maf", "--reference", "hg38"],
}
# Those that we use for our own files, or nearly, are the likeliest to be mistaken.
NAMES = """
    notes.txt labels.csv manifest.json checkpoint.json vocabulary.json ids-00001.npy scores-final.npy
    scores-00000.npy tokenizer.bin vocab.txt report.tsv bpe.json .zattrs .zarray .zgroup 0.0 7.0
    .replaced .motiftok-notes train/labels.csv tokenizer/vocab.txt .replaced/thesis.tex chr9/.zarray
""".split()


@pytest.fixture(autouse=True)
def inputs(in_a_folder_of_its_own):
    Path("g.fa").write_text(">1\nACGTACGT\n>8\nACGT\n>9\nACGT\n")
    Path("a.maf").write_text("a\ns hg38.chr1 0 4 + 4 ACGT\ns mm10.chr2 0 4 + 9 ACTT\n")


def plant(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, np.arange(3, dtype=np.uint16))
    else:
        path.write_text('{"mine": true}')


@pytest.mark.parametrize("kind", FOLDERS)
def test_foreign_files_in_and_around_an_output_are_never_touched(kind):
    run("tokenize", "g.fa", *PLAIN, "--shard", "0/1", "-o", "part")
    command = FOLDERS[kind]
    run(*command, "-o", "whole")
    modes = ["--force", "--resume"] if command[0] in ["tokenize", "corpus"] else ["--force"]
    draws = random.Random(kind)
    for name in NAMES:
        shutil.rmtree("area", ignore_errors=True)
        out = Path("area/out")
        if draws.random() < 0.7:
            shutil.copytree("whole", out)
        folders = [out, *sorted(path for path in out.rglob("*") if path.is_dir())]
        around = Path("area", name)
        within = draws.choice(folders) / name
        plant(around)
        if within.exists():
            run(*command, "-o", out, "--force")
            assert contents(out) == contents("whole") and around.exists()
            continue
        plant(within)
        before = contents("area")
        message = run(*command, "-o", out, draws.choice([*modes, "--quiet"]), status=1).stderr
        assert contents("area") == before, within
        assert name.split("/")[0] in message and "--force" not in message, within


def test_a_folder_with_only_the_names_of_our_files_is_not_ours():
    for names, command in [
        ("scores-final.npy vocabulary.json", FOLDERS["store"]),
        ("manifest.json vocabulary.json ids-00000.npy", FOLDERS["store"]),
        ("report.tsv", FOLDERS["corpus"]),
        ("train/labels.csv test/labels.csv", FOLDERS["corpus"]),
    ]:
        shutil.rmtree("out", ignore_errors=True)
        for name in names.split():
            plant(Path("out", name))
        before = contents("out")
        for flag in ["--force", "--resume"]:
            run(*command, "-o", "out", flag, status=1)
            assert contents("out") == before


def test_no_input_is_replaced_under_any_of_its_names():
    flags = motifs(M="GATTACAG")
    run("build", *PLAIN, "-o", "saved")
    run(*FOLDERS["corpus"], "-o", "corpus")
    shutil.copy("g.fa", "x.bin")
    Path("g.fa.fai").write_text("1\t8\t3\t8\t9\n")
    Path("link.tsv").symlink_to("g.fa")
    before = contents(".")
    for *command, output in [
        ["scan", "g.fa", *flags, "motifs.jaspar"],
        ["plot", "g.fa", *flags, "--format", "svg", "motifs.jaspar"],
        ["scan", "g.fa", "--background", "x.bin", "x.bin"],
        ["scan", "g.fa", "g.fa.fai"],
        ["scan", "g.fa", "link.tsv"],
        ["scan", "g.fa", "--tokenizer", "saved", "saved/vocab.txt"],
        ["tokenize", "x.bin", "--mode", "non-overlap", "--format", "megatron", "x"],
        ["build", "--tokenizer", "saved", "saved"],
        [*CORPUS, "--tokenizer", "corpus/tokenizer", "corpus"],
        ["export", "saved", "saved/vocab.txt"],
    ]:
        message = run(*command, "-o", output, "--force", status=1).stderr
        assert "the input" in message and contents(".") == before, command
    script = '"$0" scan - -o g.fa --force <g.fa'
    assert "the input" in run("-c", script, BINARY, program="bash", status=1).stderr
    assert contents(".") == before


def test_megatrons_files_are_replaced_only_if_they_are_megatrons():
    command = ["tokenize", "g.fa", "--variant=nucleotide", "--format=megatron", "-ox", "--force"]
    Path("x.bin").write_text("firmware")
    assert "x.bin" in run(*command, status=1).stderr
    assert Path("x.bin").read_text() == "firmware"
    Path("x.bin").unlink()
    run(*command, "--window", 2)
    run(*command)
    assert Path("x.bin").stat().st_size == 2 * 16
    Path("x.bin").write_text("firmware")
    assert "x.bin" in run(*command, status=1).stderr


@pytest.mark.parametrize("target", ["/dev/fd/1 >>", "/dev/stderr 2>>", "/dev/fd/5 5>>", "link >>"])
def test_a_descriptor_is_written_through(target):
    Path("log").write_text("earlier\n")
    Path("link").symlink_to("/dev/stdout")
    script = f'"$0" tokenize g.fa --motif-layer none -q --force -o {target}log'
    run("-c", script, BINARY, program="bash")
    assert Path("log").read_text() == "earlier\n" + run("tokenize", "g.fa", *PLAIN[:2]).stdout


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode(mode):
    Path("out.tsv").touch()
    Path("out.tsv").chmod(mode)
    run("tokenize", "g.fa", *PLAIN, "-o", "out.tsv", "--force", umask=0o022)
    assert Path("out.tsv").stat().st_mode & 0o777 == mode
    assert Path("out.tsv").read_text() == run("tokenize", "g.fa", *PLAIN).stdout


@pytest.mark.parametrize(
    "name", ["x.gtf", "x.bb", "x.vcf", "x.CSV", "x.png", "x.parquet --format counts"]
)
def test_a_name_never_promises_another_format(name):
    assert "promises" in run("scan", "g.fa", "-o", *name.split(), status=2).stderr
    assert not list(Path().glob("x.*"))


def interrupt(command, sent, begun):
    """Sends a signal to a command that waits for more of its input, once it has `begun`."""
    with subprocess.Popen([BINARY, *map(str, command)], stdin=subprocess.PIPE) as process:
        process.stdin.write(fasta(letters(SLICE) * 3).encode())
        process.stdin.flush()
        while not list(Path().glob(begun)):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(sent)
        assert process.wait(30) == -sent


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGXCPU])
def test_an_interrupt_leaves_what_was_there(sent):
    if signal.getsignal(sent) == signal.SIG_IGN:
        signal.signal(sent, signal.SIG_DFL)
    run(*FOLDERS["store"], "-o", "old")
    before = contents(".")
    for output, begun in [
        (["new.tsv"], ".motiftok-*"),
        (["new", "--format", "megatron", "--mode", "non-overlap"], ".motiftok-*"),
        (["new"], "new/ids-*"),
        (["old", "--force"], "old/.replaced"),
    ]:
        interrupt(["tokenize", "-", *PLAIN, "-o", *output], sent, begun)
        assert contents(".") == before and not Path("new").exists()


def test_an_interrupted_store_of_a_file_can_be_resumed():
    command = ["tokenize", SLICE, "--chunk-size", 2000, "-o", "out"]
    with subprocess.Popen(
        [BINARY, *map(str, command), "--threads=1", "--engine=reference"]
    ) as slow:
        while not Path("out/ids-00000.npy").exists():
            assert slow.poll() is None
            time.sleep(0.001)
        slow.terminate()
    assert slow.returncode == -signal.SIGTERM and not Path("out/manifest.json").exists()
    assert not list(Path("out").glob(".*"))
    run(*command, "--resume")
    run(*command[:-1], "whole")
    assert contents("out") == contents("whole")


def test_python_raises_keyboard_interrupt_long_before_a_call_would_end():
    code = """
        import os, signal, threading, time
        import motiftok
        signal.signal(signal.SIGINT, signal.default_int_handler)
        tokenizer = motiftok.Tokenizer(device="cpu", threads=1)
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            # The bad letter is met only if the call runs on, and a handler would run after that.
            tokenizer.encode_batch(["ACGGTCAT" * 2000] * 20_000 + ["!"])
        except KeyboardInterrupt as stop:
            print(stop.__context__, len(tokenizer.encode("ACGT")))
    """
    assert python(code).stdout == "None 4\n"


def test_python_does_not_save_a_tokenizer_over_its_own_folder():
    run("build", *PLAIN, "-o", "saved")
    with pytest.raises(motiftok.Error, match="is the input"):
        motiftok.Tokenizer.load("saved").save("saved", force=True)

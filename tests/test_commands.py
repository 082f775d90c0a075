"""Inputs, outputs, exit statuses and messages."""

import gzip
import json
import os
import pty
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import (
    BEST_CPU_ENGINE,
    BINARY,
    CPU_ENGINES,
    SLICE,
    contents,
    fasta,
    jaspar,
    motifs,
    run,
    table,
)


def test_the_closing_line_gives_engine_bases_tokens_and_rate():
    last = run("tokenize", SLICE, "-o", "out").stderr.splitlines()[-1]
    assert re.fullmatch(r"cpu-\w+, \d+ threads?: 210155 bases, 210155 tokens in .* Mbp/s", last)
    assert run("tokenize", SLICE, "-o", "quiet", "--quiet").stderr == ""


def test_plain_gzipped_and_piped_input_agree(human):
    text = Path(human).read_bytes()
    Path("human.gz").write_bytes(gzip.compress(text[:777]) + gzip.compress(text[777:]))
    expected = table("tokenize", human)
    assert table("tokenize", "human.gz") == expected
    assert table("tokenize", "-", stdin=text) == expected
    assert table("tokenize", "-", human, stdin=gzip.compress(text)) == expected * 2


def test_a_window_is_a_sequence_of_its_own_in_its_records_coordinates():
    flags = [*motifs(M="GATTACAG"), "--window", 10]
    rows = table("scan", "-", *flags, stdin=fasta("CCCCCGATTACAGCCCCCCCGATTACAG"))
    assert [row[:3] for row in rows] == [["s0", "20", "28"]]


def test_the_extension_picks_the_format():
    flags = motifs(M="GATTACAG")
    text = fasta("CGATTACAG")
    for name in ["a.tsv", "a.bed"]:
        run("scan", "-", *flags, "-o", name, stdin=text)
    assert Path("a.tsv").read_text() == run("scan", "-", *flags, stdin=text).stdout
    assert Path("a.bed").read_text() == "s0\t1\t9\t<TF:M>\t48\t+\n"


@pytest.mark.parametrize("output", ["out", "out.tsv"])
def test_an_output_is_replaced_only_when_asked_and_only_by_a_whole_one(output):
    command = ["tokenize", "-", *motifs(M="GATTACAG"), "-o", output]
    run(*command, stdin=fasta("ACGT"))
    before = contents(".")
    assert "--force" in run(*command, stdin=fasta("GGGGG"), status=1).stderr
    run(*command, "--force", stdin=fasta("GGGGG", "MEEPQ"), status=1)
    assert contents(".") == before
    run(*command, "--force", stdin=fasta("GGGGG"))
    replaced = contents(".")
    remove = shutil.rmtree if Path(output).is_dir() else os.remove
    remove(output)
    run(*command, stdin=fasta("GGGGG"))
    assert replaced == contents(".") != before


def test_a_folder_of_other_files_is_never_replaced(human):
    Path("out").mkdir()
    Path("out/thesis.tex").write_text("mine")
    assert "thesis.tex" in run("tokenize", human, "-o", "out", "--force", status=1).stderr
    assert contents("out") == {"thesis.tex": b"mine"}


@pytest.mark.parametrize("output", ["out", "out.tsv"])
def test_a_truncated_gzip_file_leaves_no_output(output):
    Path("cut.gz").write_bytes(SLICE.read_bytes()[:-2000])
    assert (
        "cut.gz: the compressed file is truncated"
        in run("tokenize", "cut.gz", "-o", output, status=1).stderr
    )
    assert os.listdir() == ["cut.gz"]


def test_a_failed_write_leaves_nothing_that_looks_complete():
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    for output in ["out", "out.tsv"]:
        done = run("tokenize", SLICE, "-o", output, status=1, preexec_fn=limit_files)
        assert "File too large" in done.stderr
    assert not Path("out.tsv").exists()
    assert not Path("out/manifest.json").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["absent.fa"], 1, "absent.fa: No such file"),
        (["."], 1, "is a directory"),
        (["protein.fa"], 1, "protein.fa, line 2: record s0: 'E'"),
        (["human.fa", "--motifs", "human.fa"], 1, "human.fa, line 2"),
        (["human.fa", "--tokenizer", "human.fa"], 1, "not a tokenizer"),
        (["human.fa", "--alpha", "0"], 2, "alpha is 0"),
        (["human.fa", "--k", "40"], 2, "k is 40"),
        (["human.fa", "--background", "1,2,3"], 2, "four numbers"),
        (["human.fa", "--window", "0"], 2, "--window"),
        (["human.fa", "--device", "tpu"], 2, "'tpu' is not"),
        (["human.fa", "--format", "store"], 2, "--output must be a path"),
        (["human.fa", "--tokenizer", "t", "--k", "3"], 2, "cannot be used with"),
        ([], 2, "<INPUT>"),
    ],
)
def test_faults_get_a_message_and_a_status(human, arguments, status, message):
    Path("protein.fa").write_text(fasta("MEEPQ"))
    done = run("tokenize", *arguments, status=status)
    assert message in done.stderr
    assert done.stdout == ""


def test_a_closed_pipe_ends_the_run_quietly():
    command = [BINARY, "tokenize", SLICE, "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_long_run_shows_progress_on_a_terminal():
    screen, terminal = pty.openpty()
    command = [BINARY, "tokenize", "-", *motifs(M="GATTACAG"), "-o", "out", "--device", "cpu"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=terminal, env=environment) as job:
        job.stdin.write(fasta("ACGT" * 500_000).encode())
        time.sleep(1)
        job.communicate(fasta("ACGT" * 500_000).encode())
    assert re.search(rb"Mbp at [\d.]+ Mbp/s", os.read(screen, 1 << 16))


def test_a_saved_tokenizer_gives_the_same_tokens_without_its_motif_file(human):
    names = ["Ahr::Arnt", "Arnt", "ARNT"]
    Path("m").write_text("".join(map(jaspar, names, ["CCTGGGC", "GGAGGCT", "TTTTTTT"])))
    flags = ["--motifs", "m", "--alpha", "1e-3", "--mode", "non-overlap", "--k", 3]
    expected = table("tokenize", human, *flags)
    run("build", *flags, "-o", "saved")
    Path("m").unlink()
    assert table("tokenize", human, "--tokenizer", "saved") == expected
    assert {f"<TF:{name}>" for name in names} <= {row[4] for row in expected}


def test_a_damaged_tokenizer_is_refused(human):
    run("build", *motifs(M="GATTACAG"), "-o", "saved")
    path = Path("saved/tokenizer.bin")
    whole = path.read_bytes()
    flipped = [whole[:i] + bytes([whole[i] ^ 4]) + whole[i + 1 :] for i in (0, 8, 14, 40, 900)]
    for damaged in [*flipped, *(whole[:length] for length in (0, 9, 20, -1)), whole + b"\n"]:
        path.write_bytes(damaged)
        assert "damaged" in run("tokenize", human, "--tokenizer", "saved", status=1).stderr


def test_doctor_finds_every_engine_that_the_processor_allows_and_takes_the_fastest():
    report = run("doctor").stdout
    assert re.findall(r"^(\S+) +works$", report, re.MULTILINE) == CPU_ENGINES
    assert report.endswith(f"--device auto uses {BEST_CPU_ENGINE}\n")


def test_bench_times_every_cpu_engine():
    results = json.loads(run("bench", SLICE, "--seconds", 0.05, "--json").stdout)
    assert [row["engine"] for row in results["engines"]] == CPU_ENGINES
    for row in [*results["engines"], results["host_only"], results["batches"]]:
        assert row["mbp_per_s"] == pytest.approx(row["bases"] / row["seconds"] / 1e6)
    stages = results["engines"][-1]["stage_seconds"]
    assert all(stages[name] > 0 for name in ["set_up", "read", "scan", "resolve", "write"])

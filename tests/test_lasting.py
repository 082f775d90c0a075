"""Stores after a kill, a full disk or damage; shards; exports; and files from earlier releases."""

import json
import re
import shutil
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from conftest import (
    BINARY,
    FIXTURES,
    HEADER,
    SLICE,
    column,
    contents,
    disk_of,
    fasta,
    letters,
    manifest,
    motifs,
    run,
    table,
)

import motiftok


@pytest.mark.parametrize("mode", ["overlap", "non-overlap"])
def test_a_killed_run_resumes_to_the_same_bytes(mode):
    command = ["tokenize", SLICE, "--mode", mode, "--details", "--device", "cpu"]
    run(*command, "-o", "whole")
    slow = subprocess.Popen([BINARY, *command, "--engine", "reference", "--threads=1", "-o", "out"])
    checkpoint = Path("out/checkpoint.json")
    while not (checkpoint.exists() and json.loads(checkpoint.read_text())["manifest"]["tokens"]):
        assert slow.poll() is None
        time.sleep(0.01)
    slow.kill()
    slow.wait()
    assert "unfinished" in run("verify", "out", status=1).stderr
    assert "--resume" in run(*command, "-o", "out", status=1).stderr
    done = run(*command, "-o", "out", "--resume")
    assert f" {manifest('whole')['bases']} bases" not in done.stderr
    assert contents("out") == contents("whole")


def test_after_a_full_disk_only_the_same_job_resumes():
    bases = letters(SLICE)
    Path("in.fa").write_text(fasta(bases))
    command = ["tokenize", "in.fa", "--chunk-size", 10_000, "-o", "out"]
    run("tokenize", "in.fa", "-o", "whole")
    assert "ids-00000.npy" in run(*command, status=1, **disk_of(300_000)).stderr
    assert not Path("out/manifest.json").exists()
    for flags, cause in [("--k 5", "tokenizer"), ("--window 9", "input"), ("--details", "details")]:
        assert cause in run(*command, "--resume", *flags.split(), status=1).stderr
    for _ in ["unfinished", "finished"]:
        Path("in.fa").write_text(fasta(bases[:-9] + "N" + bases[-8:]))
        assert "input" in run(*command, "--resume", status=1).stderr
        Path("in.fa").write_text(fasta(bases))
        run(*command, "--resume")
        assert contents("out") == contents("whole")


def test_a_failed_replacement_leaves_the_old_store(human):
    run("tokenize", human, "-o", "out")
    before = contents("out")
    run("tokenize", SLICE, "-o", "out", "--force", status=1, **disk_of(300_000))
    assert contents("out") == before


@pytest.mark.parametrize("flags", ["--window 700 --details", "--mode non-overlap"])
def test_merged_shards_are_the_store_of_one_run(human, flags):
    command = ["tokenize", human, human, *flags.split()]
    run(*command, "-o", "whole")
    for index in range(5):
        run(*command, "--shard", f"{index}/5", "-o", f"part{index}")
    run("merge", *(f"part{index}" for index in [3, 0, 4, 2, 1]), "-o", "merged")
    assert contents("merged") == contents("whole")
    if "--window" in flags:
        assert all(abs(manifest(f"part{i}")["bases"] - 4800) <= 700 for i in range(5))


def test_shards_that_are_not_one_job_are_refused(human):
    for name, flags in {"a": "0/2", "b": "1/2", "k": "1/2 --k 5", "w": "1/2 --window 9"}.items():
        run("tokenize", human, "--shard", *flags.split(), "-o", name)
    for stores, cause in {
        "a": "1/2 is missing",
        "aab": "twice",
        "ak": "tokenizer",
        "aw": "input",
    }.items():
        assert cause in run("merge", *stores, "-o", "out", status=1).stderr
    assert "from 0" in run("tokenize", human, "--shard", "2/2", status=2).stderr
    assert "pipe" in run("tokenize", "-", "--shard", "0/2", status=2).stderr


def test_verify_names_the_damaged_file(human):
    run("tokenize", human, "--details", "-o", "out")
    assert run("verify", "out").stdout == "out: ok, 12003 tokens\n"
    for name, whole in contents("out").items():
        for changed in [whole[:-2], whole[:-2] + bytes([whole[-2] ^ 1, whole[-1]])]:
            Path("out", name).write_bytes(changed)
            assert name in run("verify", "out", status=1).stderr
        Path("out", name).write_bytes(whole)
    Path("out/manifest.json").write_text(json.dumps(manifest("out") | {"format_version": 99}))
    assert "later release" in run("inspect", "out", status=1).stderr


def test_parquet_holds_the_token_table(human):
    run("tokenize", human, "--details", "-o", "store")
    run("export", "store", "-o", "exported.parquet")
    run("tokenize", human, "-o", "direct.parquet")
    rows = pq.read_table("direct.parquet")
    assert rows.column_names == HEADER and rows.equals(pq.read_table("exported.parquet"))
    # Text is plain text, and coordinates are in an encoding that fastparquet reads rightly too.
    kinds = "string int64 int64 int32 string string string double double"
    assert list(map(str, rows.schema.types)) == kinds.split()
    starts = pq.read_metadata("direct.parquet").row_group(0).column(1)
    assert "DELTA_BINARY_PACKED" not in starts.encodings
    styles = [""] * 7 + [".2f", ".6e"]
    assert table("tokenize", human) == [
        [
            "." if v is None else format(v, style)
            for v, style in zip(row.values(), styles, strict=True)
        ]
        for row in rows.to_pylist()
    ]


@pytest.mark.parametrize(("k", "code", "dtype"), [(6, 8, "<u2"), (8, 4, "<i4")])
def test_lists_of_ids_for_other_trainers(k, code, dtype):
    text = fasta("ACGTACGTAC", "", letters(SLICE)[:700])
    tiled = ["--k", k, "--window", 512, "--mode", "non-overlap"]
    run("tokenize", "-", *tiled, "-o", "store", stdin=text)
    ids = column("store", "ids")
    lengths = [len(tokens) for tokens in motiftok.Store("store")]
    run("export", "store", "--format", "parquet-ids", "-o", "ids.parquet")
    rows = pq.read_table("ids.parquet").to_pydict()
    assert [len(row) for row in rows["input_ids"]] == lengths
    assert sum(rows["input_ids"], []) == ids.tolist()
    assert (rows["sequence"][3], rows["start"][3], rows["end"][3]) == ("s2", 512, 700)

    run("export", "store", "--format", "megatron", "-o", "corpus.v1")
    assert np.array_equal(np.fromfile("corpus.v1.bin", dtype), ids)
    offsets = [np.dtype(dtype).itemsize * at for at in np.cumsum([0, *lengths[:-1]])]
    index = struct.pack("<9sQBQQ4i4q5q", b"MMIDIDX", 1, code, 4, 5, *lengths, *offsets, *range(5))
    assert Path("corpus.v1.idx").read_bytes() == index

    flags = [*tiled, "--chunk-size", 100, "--format", "megatron", "--append-eod"]
    run("tokenize", "-", *flags, "-o", "ended", stdin=text)
    assert np.array_equal(np.fromfile("ended.bin", dtype), np.insert(ids, np.cumsum(lengths), 3))
    assert struct.unpack_from("<4i", Path("ended.idx").read_bytes(), 34) == tuple(
        np.add(lengths, 1)
    )
    assert "megatron" in run("export", "store", "--append-eod", status=2).stderr


def test_tokens_that_overlap_are_not_written_for_megatron(human):
    run("tokenize", human, "-o", "store")
    for command in [["export", "store"], ["tokenize", human]]:
        done = run(*command, "--format", "megatron", "-o", "x", status=2)
        assert "--mode non-overlap" in done.stderr and not list(Path().glob("x*"))
    run("tokenize", human, "--variant", "nucleotide", "--format", "megatron", "-o", "x")


@pytest.mark.parametrize("name", ["kmer", "bpe"])
def test_files_of_format_version_1_still_open(name):
    folder = FIXTURES / "v1"
    expected = (folder / f"{name}.tsv").read_text()
    run("verify", folder / f"{name}.store")
    assert run("export", folder / f"{name}.store").stdout == expected
    tokenizer = ["--tokenizer", folder / f"{name}.tokenizer"]
    assert run("tokenize", folder / "input.fa", *tokenizer).stdout == expected


def released_job():
    folder = FIXTURES / "v1"
    return ["tokenize", folder / "input.fa", "--tokenizer", folder / "kmer.tokenizer", "--details"]


@pytest.mark.parametrize("name", ["unfinished.store", "kmer.store"])
def test_a_store_that_the_first_release_began_is_resumed(name):
    shutil.copytree(FIXTURES / "v1" / name, "out")
    assert "input" in run(*released_job(), "--window", 9, "--resume", "-o", "out", status=1).stderr
    done = run(*released_job(), "--resume", "-o", "out")
    assert contents("out") == contents(FIXTURES / "v1/kmer.store")
    if name == "unfinished.store":
        assert f" {manifest('out')['bases']} bases" not in done.stderr


def test_a_shard_of_the_first_release_merges_with_a_new_one():
    run(*released_job(), "--shard", "1/2", "-o", "second")
    run("merge", FIXTURES / "v1/first-shard.store", "second", "-o", "merged")
    run(*released_job(), "-o", "whole")
    assert contents("merged") == contents("whole")


def test_a_store_of_several_files_survives_a_disk_that_fills_twice():
    Path("in.fa").write_text(fasta(*[letters(SLICE)] * 25))
    command = ["tokenize", "in.fa", "--select", "CTCF", "--threads", 4, "--chunk-size", 100_000]
    run(*command, "-o", "whole")
    assert len(manifest("whole")["columns"]["ids"]["shards"]) == 3
    run(*command, "-o", "out", status=1, **disk_of(300_000))
    run(*command, "-o", "out", "--resume", status=1, **disk_of(4_000_000))
    # What the queues of later files hold is not counted before the first file is whole.
    written = json.loads(Path("out/checkpoint.json").read_text())["manifest"]["tokens"]
    assert 1_500_000 < written <= 2_000_000
    run(*command, "-o", "out", "--resume")
    assert contents("out") == contents("whole")


def test_a_finished_store_is_not_resumed_after_a_change_that_moves_only_a_score():
    command = ["tokenize", "in.fa", "--select", "MA0139.2", "--mode", "non-overlap", "--details"]
    found = []
    for site in ["TTGCCACCAGGGGGCGCTA", "TTGCCACTAGGGGGCGCTA"]:
        Path("in.fa").write_text(fasta(site))
        found.append([row[:5] for row in table(*command)])
        done = run(*command, "-o", "out", "--resume", status=len(found) - 1)
    assert found[0] == found[1] and "has changed" in done.stderr


@pytest.mark.parametrize("mode", ["overlap", "non-overlap"])
def test_a_changed_number_in_a_checkpoint_never_gives_a_wrong_store(mode):
    bases = letters(SLICE)
    Path("in.fa").write_text(fasta(bases[:3000], bases[3000:60_000]))
    command = ["tokenize", "in.fa", *motifs(M="CCTGGGC"), "--k", 2, "--mode", mode]
    command += ["--threads", 1, "--chunk-size", 2000]
    run(*command, "-o", "whole")
    run(*command, "-o", "begun", status=1, **disk_of(30_000))
    text = Path("begun/checkpoint.json").read_text()
    assert json.loads(text)["manifest"]["sequences"] == 2
    numbers = list(re.finditer(r"(?<=: )\d+", text))
    assert len(numbers) > 10
    for number in numbers:
        shutil.rmtree("out", ignore_errors=True)
        shutil.copytree("begun", "out")
        changed = f"{text[: number.start()]}{int(number[0]) + 1}{text[number.end() :]}"
        Path("out/checkpoint.json").write_text(changed)
        resumed = [BINARY, *map(str, command), "-o", "out", "--resume"]
        status = subprocess.run(resumed, capture_output=True).returncode
        if status == 0:
            run("verify", "out")
            assert np.array_equal(column("out", "ids"), column("whole", "ids"))
            assert np.array_equal(column("out", "sequences"), column("whole", "sequences"))
        assert status in (0, 1), changed

"""An output is what its name says, reads back as it was written, and is never damaged unseen."""

import csv
import os
import pickle
import resource
import subprocess
from pathlib import Path

import pandas
import pyarrow.parquet
import pytest
import scipy.io
from conftest import BINARY, SLICE, contents, fasta, jaspar, motifs, run

import motiftok
from motiftok.torch import StoreDataset

PLAIN = ["--variant", "k6-ov", "--device", "cpu", "--threads", "1"]


def test_a_hit_with_a_negative_score_ranks_above_no_hit():
    Path("s.fa").write_text(fasta("GATTACAGCCTA", "GATTACAGCCGG", "A" * 12))
    flags = motifs(L="GATTACAGCCTA")
    run("scan", "s.fa", *flags, "--value", "best-score", "-o", "m.mtx")
    scanner = motiftok.Tokenizer(motifs=flags[1], background="uniform", device="cpu")
    in_memory = scanner.scan_matrix("s.fa", value="best-score")[0]
    for matrix in [scipy.io.mmread("m.mtx/matrix.mtx.gz", spmatrix=False), in_memory]:
        assert matrix.toarray().ravel().tolist() == [24, 0.01, 0]


@pytest.mark.parametrize("command", ["scan", "tokenize"])
def test_a_name_gets_its_format_or_an_error(command):
    Path("s.fa").write_text(fasta("GATTACAG"))
    for name in ["x.tsv.bz2", "x.xz", "x.tar.gz"]:
        assert ".gz" in run(command, "s.fa", "-o", name, status=2).stderr
    run(command, "s.fa", *motifs(M="GATTACAG"), "-o", "x.pq")
    assert pyarrow.parquet.read_table("x.pq")["accession"][0].as_py() == "M"


def test_names_with_quotes_read_back():
    names = ['"a', '5"UTR', '"b"']
    Path("s.fa").write_text("".join(f">{name}\nGATTACAG\n" for name in names))
    Path("m.txt").write_text(jaspar('"M', "GATTACAG"))
    scan = ["scan", "s.fa", "--motifs", "m.txt", "-o"]
    for format in ["tsv", "counts", "fimo", "mtx", "bed"]:
        run(*scan, format, "--format", format)
    hits = pandas.read_table("tsv")
    assert hits.sequence.tolist() == names and set(hits.accession) == {'"M'}
    assert pandas.read_table("counts").set_index("sequence")['"M'].index.tolist() == names
    assert pandas.read_table("fimo").sequence_name.tolist() == names
    assert pandas.read_table("mtx/rows.tsv").sequence.tolist() == names
    assert pandas.read_table("mtx/columns.tsv").name.tolist() == ['"M']
    assert pandas.read_table("bed", header=None, quoting=csv.QUOTE_NONE)[0].tolist() == names


@pytest.mark.parametrize("column", ["ids", "sequences", "names"])
def test_a_flipped_bit_is_found_at_the_first_read(human, column):
    run("tokenize", human, *PLAIN, "-o", "out")
    file = Path(f"out/{column}-00000.npy")
    damaged = bytearray(file.read_bytes())
    damaged[128] ^= 1
    file.write_bytes(damaged)
    for read in [lambda: motiftok.Store("out")[1], lambda: StoreDataset("out", 100)[7]]:
        with pytest.raises(motiftok.DamagedError, match=file.name):
            read()


def test_the_manifest_is_synced_after_its_files(human):
    """A library that is loaded first prints the path of each file that is synced."""
    Path("log.c").write_text(
        """
        #include <stdio.h>
        #include <unistd.h>
        int fsync(int descriptor) {
            char link[64], path[4096] = "";
            sprintf(link, "/proc/self/fd/%d", descriptor);
            readlink(link, path, sizeof path - 1);
            dprintf(1, "%s %d\\n", path, access("out/manifest.json", F_OK) == 0);
            return 0;
        }
        """
    )
    subprocess.run(["cc", "-w", "-shared", "-fPIC", "log.c", "-o", "log.so"], check=True)
    command = [BINARY, "tokenize", human, *PLAIN, "-o", "out"]
    log = subprocess.check_output(command, env=os.environ | {"LD_PRELOAD": "./log.so"}, text=True)
    *files, folder, manifest, renamed = (Path(line).name.split() for line in log.splitlines())
    assert sorted(files) == [[name, "0"] for name in sorted(contents("out")) if name[0] != "m"]
    assert (folder, renamed) == (["out", "0"], ["out", "1"]) and manifest[0].endswith(".partial")


@pytest.mark.parametrize("flag", ["--resume", "--force"])
@pytest.mark.parametrize("content", [b"", bytes(900)])
def test_a_checkpoint_that_a_crash_left_blank_is_no_obstacle(human, flag, content):
    command = ["tokenize", human, *PLAIN, "-o", "out"]
    run(*command)
    whole = contents("out")
    Path("out/manifest.json").unlink()
    Path("out/checkpoint.json").write_bytes(content)
    Path("out/ids-00001.npy").write_text("somebody's notes")
    assert "ids-00001.npy" in run(*command, flag, status=1).stderr
    Path("out/ids-00001.npy").unlink()
    run(*command, flag)
    assert contents("out") == whole


def test_an_unpickled_tokenizer_protects_its_motif_file(human):
    Path("m.tsv").write_text(jaspar("M", "GATTACAG"))
    copy = pickle.loads(pickle.dumps(motiftok.Tokenizer(motifs="m.tsv", device="cpu")))
    with pytest.raises(motiftok.InputError, match="is the input"):
        copy.scan_file(human, "m.tsv", force=True)


def test_only_standard_output_may_close_early():
    for output, status in [("-o >(head -c 1)", 1), ("| head -c 1", 0)]:
        line = f"set -o pipefail; {BINARY} tokenize {SLICE} {' '.join(PLAIN)} {output}"
        run("-c", line, program="bash", status=status)


def limited(kind, most):
    def limit():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(kind, (most, most))

    return {"preexec_fn": limit}


def test_a_file_past_the_limit_on_size_leaves_nothing():
    command = [BINARY, "tokenize", SLICE, *PLAIN, "-o", "out.tsv"]
    assert subprocess.run(command, **limited(resource.RLIMIT_FSIZE, 10_000)).returncode != 0
    assert os.listdir() == []


def test_too_little_memory_is_an_error_and_leaves_nothing():
    """The vocabulary and the tables of p-values take several times the limit."""
    flags = ["--k", "10", "--alpha", "0.5", "--threads", "1", "--device", "cpu", "-o", "out.tsv"]
    limit = limited(resource.RLIMIT_AS, 120 << 20)
    assert "memory" in run("tokenize", "-", *flags, stdin=fasta("A"), status=1, **limit).stderr
    assert os.listdir() == []

"""Windows, splits and quotas."""

import json
from pathlib import Path

import pytest
from conftest import SLICE, contents, letters, manifest, run, table

FLAGS = ["--window", 100, "--motif-layer", "none", "--k", 3]


def write(path, **records):
    Path(path).write_text("".join(f">{name}\n{bases}\n" for name, bases in records.items()))
    return path


@pytest.fixture
def genomes():
    dna = letters(SLICE)
    # Five unknown bases in a hundred pass, and six do not.
    holed = dna[:95] + "N" * 11 + dna[106:450]
    human = write(
        "a.fa", chr2=holed, chr8=dna[500:750], chrY=dna[:300], chr1=dna[1000:1600], chr9=dna[:100]
    )
    mouse = {"X": dna[2000:2300], "8": dna[3000:3100], "MT": dna[:200], "1_random": dna[:200]}
    return [human, write("b.fa", **mouse)]


def windows(store):
    return [(row[0], int(row[1])) for row in table("export", store)[::100]]


def test_windows_follow_the_input_and_held_out_chromosomes_stay_out(genomes):
    report = run("corpus", *genomes, *FLAGS, "-o", "out").stdout
    assert windows("out/train") == [
        *(("chr2", at) for at in [0, 200, 300]),
        *(("chr1", at) for at in range(0, 600, 100)),
        *(("X", at) for at in [0, 100, 200]),
    ]
    assert windows("out/validation") == [("chr8", 0), ("chr8", 100), ("8", 0)]
    assert windows("out/test") == [("chr9", 0)]
    assert "a.fa\tchr2\ttrain\t450\t3\t3\t300\n" in report
    assert "b.fa\tMT\tunused\t200\t0\t0\t0\n" in Path("out/report.tsv").read_text()
    whole = table("tokenize", genomes[0], "--tokenizer", "out/tokenizer", "--window", 100)
    assert table("export", "out/test") == [row for row in whole if row[0] == "chr9"]


def test_a_cap_is_shared_by_largest_remainder(genomes):
    run("corpus", *genomes, *FLAGS, "--train-bases", "6.5e2", "-o", "out")
    # 1.5, 3 and 1.5 windows: the tie goes to the earlier.
    expected = [("chr2", 0), ("chr2", 200), ("chr1", 0), ("chr1", 100), ("chr1", 200), ("X", 0)]
    assert windows("out/train") == expected
    assert manifest("out/validation")["sequences"] == 3


def test_other_records_can_be_kept_and_held_out(genomes):
    flags = ["--keep", "mt", "--validation", "Y,chr2", "--test", "none"]
    run("corpus", *genomes, *FLAGS, *flags, "-o", "out")
    assert {name for name, _ in windows("out/validation")} == {"chr2", "chrY"}
    assert {name for name, _ in windows("out/train")} == {"chr8", "chr1", "chr9", "X", "8", "MT"}
    assert windows("out/test") == []


def test_names_that_fit_no_chromosome_are_errors_that_list_those_found(genomes):
    message = run("corpus", *genomes, "--test", 22, "-o", "out", status=1).stderr
    assert "chromosome 22" in message and "chr2, chr8, chrY" in message and "X, 8, MT" in message
    assert "M, which --keep" in run("corpus", *genomes, "--keep", "M", "-o", "out", status=1).stderr
    refseq = write("c.fa", NC_000067="ACGT")
    assert "c.fa has NC_000067" in run("corpus", *genomes, refseq, "-o", "out", status=1).stderr
    run("corpus", *genomes, "--test", "chr8", "-o", "out", status=2)
    assert not Path("out").exists()


@pytest.mark.parametrize("background", ["train", "g.fa"])
def test_the_background_and_bpe_come_from_the_training_split_alone(background):
    write("g.fa", chr1="AAAC" * 50, chr8="G" * 900, chr9="GT" * 900)
    flags = ["--window", 100, "--variant", "bpe-no", "--background", background]
    run("corpus", "g.fa", *flags, "-o", "out")
    assert "0.3750,0.1250,0.1250,0.3750" in run("inspect", "out/tokenizer").stdout
    pieces = list(json.loads(Path("out/bpe.json").read_text())["model"]["vocab"])[9:]
    assert pieces and set("".join(pieces)) == {"A", "C"}


def test_an_unfinished_corpus_can_be_resumed(genomes):
    command = ["corpus", *genomes, *FLAGS, "-o", "out"]
    run(*command)
    whole = contents("out")
    assert "already exists" in run(*command, status=1).stderr
    for name in ["report.tsv", "test/manifest.json"]:
        Path("out", name).unlink()
    assert "has changed" in run(*command, "--resume", "--train-bases", 300, status=1).stderr
    run(*command, "--resume")
    assert contents("out") == whole

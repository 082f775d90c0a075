"""Windows, splits and quotas."""

import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
from conftest import FIXTURES, SLICE, column, contents, disk_of, letters, manifest, run, table

import motiftok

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
    Path("out/report.tsv").unlink()
    shutil.rmtree("out/test")
    assert "has changed" in run(*command, "--resume", "--train-bases", 300, status=1).stderr
    run(*command, "--resume")
    assert contents("out") == whole


def test_the_bases_and_their_case_are_kept_as_the_manual_says():
    # These fill more than one file.
    bases = letters(SLICE) * 51
    bases = bases[:9] + "nR" + bases[11 : len(bases) // 512 * 512]
    command = ["corpus", write("g.fa", chr1=bases), "--variant", "k6-no", "-o", "out"]
    run(*command, "--validation", "none", "--test", "none")
    rows = column("out/train", "bases")
    digits = rows[:, None] // 9 ** np.arange(5, dtype=np.uint16) % 9
    stored = np.frombuffer(b"ACGTNacgt", np.uint8)[digits].tobytes()
    expected = bases.replace("nR", "NN").encode()
    assert stored[: len(bases)] == expected and len(rows) == -(-len(bases) // 5)
    store = motiftok.Store("out/train")
    assert b"".join(map(store.letters, range(len(store)))) == expected
    assert len(manifest("out/train")["columns"]["bases"]["shards"]) == 2
    run("verify", "out/test")


def test_damaged_bases_are_found_and_are_not_resumed(genomes):
    command = ["corpus", *genomes, *FLAGS, "-o", "out"]
    run(*command)
    assert "not made with" in run("merge", "out/train", "-o", "merged", status=1).stderr
    path = Path("out/train/bases-00000.npy")
    whole = path.read_bytes()
    for changed in [whole[:-2], whole[:-2] + b"\xff\xff"]:
        path.write_bytes(changed)
        assert path.name in run("verify", "out/train", status=1).stderr
        assert path.name in run(*command, "--resume", status=1).stderr
        with pytest.raises(motiftok.DamagedError, match=path.name):
            motiftok.Store("out/train").letters(0)
    # The checksum now fits, but no five letters make that number.
    listed = manifest("out/train")
    listed["columns"]["bases"]["shards"][0]["crc32"] = zlib.crc32(changed[128:])
    Path("out/train/manifest.json").write_text(json.dumps(listed))
    assert "damaged" in run("verify", "out/train", status=1).stderr


def test_a_finished_corpus_is_not_resumed_after_a_change_of_case_alone():
    command = ["corpus", "g.fa", "--window", 4, "--variant", "nucleotide", "--resume", "-o", "out"]
    for bases, status in [("ACGT", 0), ("ACGT", 0), ("ACgT", 1)]:
        write("g.fa", chr1=bases, chr8="AAAA", chr9="CCCC")
        done = run(*command, status=status)
    assert "input has changed" in done.stderr


def test_a_corpus_that_stopped_while_it_wrote_its_bases_is_resumed():
    # In non-overlap mode these tokens take less room than their bases, so only those fill the disk.
    genome = write("g.fa", chr1=letters(SLICE), chr8="A" * 9000, chr9="C" * 9000)
    command = ["corpus", genome, "--window", 8400, "--variant", "k6-no", "-o"]
    run(*command, "whole")
    assert "bases-00000.npy" in run(*command, "out", status=1, **disk_of(80_000)).stderr
    assert "unfinished" in run("verify", "out/train", status=1).stderr
    run(*command, "out", "--resume")
    assert contents("out") == contents("whole")


def test_a_store_of_format_version_2_still_opens():
    store = motiftok.Store(FIXTURES / "v2/corpus.store")
    store.verify()
    assert [store.letters(0), store.letters(1)] == [
        b"GATTACAgattacaNCCGGTT",
        b"acgtACGTacgtACGTacgtA",
    ]


def splits(*arguments):
    """The split of each record, and the warnings."""
    done = run("corpus", *arguments, "--window", 4, "--motif-layer", "none", "-o", "out", "--force")
    rows = (line.split("\t") for line in Path("out/report.tsv").read_text().splitlines()[1:])
    warnings = [line for line in done.stderr.splitlines() if line.startswith("warning")]
    return {row[1]: row[2][:2] for row in rows}, warnings


def genome(path, names):
    return write(path, **dict.fromkeys(names.split(), "ACGT"))


def test_autosomes_in_roman_numerals_and_of_subgenomes_are_kept_and_held_out():
    worm = genome("worm.fa", "chrI chrII chrV chrX chrM")
    expected = {"chrI": "tr", "chrII": "te", "chrV": "va", "chrX": "tr", "chrM": "un"}
    assert splits(worm, "--validation", 5, "--test", "II") == (expected, [])
    yeast = genome("yeast.fa", "I VIII X XI")
    expected = {"I": "tr", "VIII": "va", "X": "te", "XI": "tr"}
    assert splits(yeast, "--test", 10) == (expected, [])
    wheat = genome("wheat.fa", "1A 1D 2A 2D 3B Un")
    expected = {"1A": "va", "1D": "va", "2A": "tr", "2D": "te", "3B": "tr", "Un": "un"}
    assert splits(wheat, "--validation", 1, "--test", "2D") == (expected, [])


def test_a_contig_of_a_held_out_chromosome_is_held_out_with_it():
    found, _ = splits(genome("g.fa", "chr1 chr8 chr9 chr8_alt chrUn_1"), "--keep", "all")
    assert (found["chr8_alt"], found["chrUn_1"]) == ("va", "tr")


def test_a_genome_that_holds_nothing_out_or_is_mostly_unused_gets_a_warning():
    plain = genome("g.fa", "1 8 9")
    refseq = genome("r.fa", "NC_000001.11 NC_000008.11 NC_000009.12")
    _, (warning,) = splits(plain, refseq, "--keep", "all")
    assert "r.fa holds nothing out for --validation or --test" in warning
    named = ["--validation", "8,NC_000008", "--test", "9,NC_000009.12"]
    found, warnings = splits(plain, refseq, "--keep", "all", *named)
    assert (found["NC_000008.11"], found["NC_000009.12"], warnings) == ("va", "te", [])
    more = ["--validation", "8,10,NC_000008", "--test", "9,NC_000009"]
    _, (warning,) = splits(genome("h.fa", "1 8 9 10"), refseq, "--keep", "all", *more)
    assert "r.fa holds less than another genome out for --validation," in warning
    _, (warning,) = splits(genome("s.fa", "1 8 9 s1 s2 s3 s4"))
    assert "16 of its 28 bases are unused" in warning


def test_an_empty_training_split_is_an_error():
    message = run("corpus", genome("g.fa", "8 9"), "--window", 4, "-o", "out", status=1).stderr
    assert "training split would be empty" in message and not Path("out").exists()

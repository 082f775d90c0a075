"""Every engine against oracle.py, an independent reading of what the tokens are."""

import contextlib
import functools
import gzip
import io
import random

import oracle
import pytest
from conftest import BEST_CPU_ENGINE, ENGINES, JASPAR, MAF, SLICE, fasta, letters, run


def human():
    """Soft-masked, with unknown bases of every kind."""
    dna = letters(SLICE)[84_000:87_000]
    return "N" * 100 + dna[:1500] + "RYSWKMBDHVn" + dna[1500:2500] + "N" + dna[2500:]


def mouse():
    lines = (line.split() for line in gzip.decompress(MAF.read_bytes()).decode().splitlines())
    rows = (words[6] for words in lines if len(words) == 7 and words[1].startswith("mm10."))
    return "".join(rows).replace("-", "")[:2000]


def sites(draws):
    """Drawn from the matrices and put end to end, so that long motifs have strong hits."""
    matrices = [counts for _, _, counts in oracle.read_jaspar(JASPAR)]
    chosen = [max(matrices, key=len), *draws.sample(matrices, 100)]
    return "".join(draws.choices("ACGT", column)[0] for counts in chosen for column in counts)


def repeats():
    """Their hits tie, and one choice among them decides the next."""
    return "".join(unit * (120 // len(unit)) for unit in ["A", "CA", "GGAA", "TTAGGG", "CGG"])


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    draws = random.Random(0)
    rich_in_gc = "".join(draws.choices("ACGT", [1, 2, 2, 1], k=1000))
    short = ["", "A", "UGACUCAU", "TTGCCACCAGGGGGCGCTA"]
    path = tmp_path_factory.mktemp("oracle") / "genome.fa"
    path.write_text(fasta(human(), mouse(), *short, sites(draws), repeats(), rich_in_gc))
    return path


@functools.cache
def oracles_rows(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        oracle.main([str(argument) for argument in arguments])
    return printed.getvalue().splitlines()


def assert_equal_to_oracle(arguments, engine=BEST_CPU_ENGINE):
    expected = oracles_rows(*arguments)
    assert len(expected) > 1000
    done = run(*arguments, "--engine", engine, "--cuda-tuning", "seed=8,block=128")
    assert done.stdout.splitlines() == expected


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("command", ["scan", "tokenize", "tokenize --mode non-overlap"])
def test_every_engine_equals_the_oracle(genome, command, engine):
    assert_equal_to_oracle([*command.split(), genome], engine)


@pytest.mark.parametrize(
    "flags",
    [
        "--alpha 1e-3 --background 0.2,0.3,0.25,0.25 --fallback nucleotide",
        "--mode non-overlap --window 512 --k 4",
    ],
)
def test_other_settings_equal_the_oracle(genome, flags):
    assert_equal_to_oracle(["tokenize", genome, *flags.split()])


@pytest.mark.parametrize("mode", ["overlap", "non-overlap"])
@pytest.mark.parametrize("layer", ["real", "generic", "none"])
def test_bpe_and_the_controls_equal_the_oracle(genome, foreign_bpe, layer, mode):
    flags = ["--motif-layer", layer, "--mode", mode, "--fallback", "bpe"]
    assert_equal_to_oracle(["tokenize", genome, *flags, "--bpe", foreign_bpe(4096)])

"""Every engine against an independent reading of the contract, where ../shared has one."""

import subprocess
import sys

import pytest
from conftest import ENGINES, SHARED, fasta, letters, needs_shared, run

pytestmark = needs_shared

GENOMES = ["hg38_chr2_1-2333275.fa.gz", "mouse_3Mb.fa.gz", "ecoli_536.fna.gz"]


@pytest.fixture(scope="module")
def slices(tmp_path_factory):
    """Human, mouse and E. coli. The human slice begins in a run of N."""
    path = tmp_path_factory.mktemp("slices") / "slices.fa"
    path.write_text(fasta(*(letters(SHARED / "data/genome" / g)[9900:14900] for g in GENOMES)))
    return path


def assert_equal_to_oracle(arguments, engines):
    oracle = [sys.executable, SHARED / "tools/oracle.py", *map(str, arguments)]
    expected = subprocess.run(oracle, capture_output=True, text=True, check=True).stdout
    assert len(expected) > 10_000
    for engine in engines:
        done = run(*arguments, "--engine", engine, "--cuda-tuning", "seed=8,block=128")
        assert done.stdout.splitlines() == expected.splitlines(), engine


@pytest.mark.parametrize("command", ["scan", "tokenize", "tokenize --mode non-overlap"])
def test_every_engine_equals_the_oracle(slices, command):
    assert_equal_to_oracle([*command.split(), slices], ENGINES)


@pytest.mark.parametrize(
    "flags",
    [
        "--alpha 1e-3 --background 0.2,0.3,0.25,0.25 --fallback nucleotide",
        "--mode non-overlap --window 512 --k 4",
    ],
)
def test_other_settings_equal_the_oracle(slices, flags):
    assert_equal_to_oracle(["tokenize", slices, *flags.split()], ENGINES[-3:-2])


@pytest.mark.parametrize("mode", ["overlap", "non-overlap"])
@pytest.mark.parametrize("layer", ["real", "generic", "none"])
def test_bpe_and_the_controls_equal_the_oracle(slices, layer, mode):
    bpe = ["--fallback", "bpe", "--bpe", SHARED / "data/bpe/dnabert2_tokenizer.json"]
    flags = ["--motif-layer", layer, "--mode", mode, *bpe]
    assert_equal_to_oracle(["tokenize", slices, *flags], ENGINES[-3:-2])

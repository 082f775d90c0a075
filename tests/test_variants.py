"""The paper's tokenizers: BPE, the controls, and backgrounds."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from conftest import SLICE, column, contents, fasta, letters, manifest, motifs, run, table
from tokenizers import Tokenizer

WITH_MOTIFS = [
    f"{layer}-{rest}"
    for layer in ["motif", "shuffled"]
    for rest in ["k6-ov", "k6-no", "bpe-ov", "bpe-no"]
]
VARIANTS = [*WITH_MOTIFS, "nucleotide", "k6-ov", "k6-no", "bpe-no"]


def inspect(*arguments):
    return json.loads(run("inspect", *arguments, "--json").stdout)


def assert_pieces_equal_hugging_faces(path, sequences):
    theirs = Tokenizer.from_file(str(path))
    flags = ["--variant", "bpe-no", "--bpe", path, "--chunk-size", 9001]
    ours = table("tokenize", "-", *flags, stdin=fasta(*sequences))
    expected = (theirs.encode(bases, add_special_tokens=False).tokens for bases in sequences)
    assert [row[4] for row in ours] == sum(expected, [])


def hard_sequences():
    bases = letters(SLICE).upper()
    return [bases[:60_000], "A" * 30_001, "CA" * 9000 + "G", *(bases[:n] for n in range(1, 70))]


def test_a_trained_vocabulary_splits_as_in_hugging_face(bpe):
    assert_pieces_equal_hugging_faces(bpe, hard_sequences())


# Past 8,192 pieces a vocabulary is merged by rank, and no longer searched.
@pytest.mark.parametrize("size", [4096, 9000])
def test_a_vocabulary_from_elsewhere_splits_as_in_hugging_face(foreign_bpe, size):
    assert_pieces_equal_hugging_faces(foreign_bpe(size), hard_sequences())


def test_training_is_deterministic_and_says_that_it_samples():
    command = ["train-bpe", SLICE, "--vocab-size", 200, "--sample-bases", 20_000]
    one = run(*command, "--threads", 1)
    two = run(*command, "--threads", 3)
    assert one.stdout == two.stdout
    assert len(json.loads(one.stdout)["model"]["vocab"]) == 200
    assert re.search(r"sample of 19\d{3} of the 210155 ", one.stderr)


@pytest.mark.parametrize(("bases", "flags"), [("ACNGTN", []), ("ACGT", ["--window", 2])])
def test_no_merge_crosses_an_unknown_base_or_a_window(bases, flags):
    trained = json.loads(run("train-bpe", "-", *flags, stdin=fasta(bases * 50)).stdout)
    assert list(trained["model"]["vocab"])[9:] == ["AC", "GT"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not a Hugging Face BPE"),
        ('{"model": {"type": "WordPiece"}}', "WordPiece"),
        ('{"model": {"vocab": {"AC": 0}, "merges": ["A G"]}}', "not in the vocabulary"),
    ],
)
def test_an_unusable_vocabulary_is_refused(human, text, cause):
    Path("t.json").write_text(text)
    assert cause in run("tokenize", human, "--bpe", "t.json", status=1).stderr


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_is_the_same_saved_and_on_the_gpu(human, bpe, variant):
    flags = ["--variant", variant, "--bpe", bpe]
    run("build", *flags, "-o", "saved")
    run("tokenize", human, *flags, "--details", "-o", "cpu")
    gpu = ["--engine", "cuda-seed", "--cuda-tuning", "seed=6,block=64"]
    run("tokenize", human, "--tokenizer", "saved", *gpu, "--details", "-o", "gpu")
    assert contents("cpu") == contents("gpu")
    assert (manifest("cpu")["motif_tokens"] > 0) == (variant in WITH_MOTIFS)
    assert (manifest("cpu")["mode"] == "non-overlap") == variant.endswith("-no")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--variant motif-k7", "no variant 'motif-k7'"),
        ("--variant k6-no --mode overlap", "--mode contradicts"),
        ("--fallback bpe", "needs --bpe"),
        ("--alpha 0.1 --relative-score 0.8", "not both"),
        ("--relative-score 80", "from 0 to 1"),
    ],
)
def test_flags_that_make_no_tokenizer_are_bad_usage(human, flags, cause):
    assert cause in run("tokenize", human, *flags.split(), status=2).stderr


def test_the_generic_layer_keeps_the_real_spans(human):
    real = table("tokenize", human)
    generic = table("tokenize", human, "--motif-layer", "generic")
    assert generic == [
        [*row[:3], "4105", "<MOTIF>", *row[5:]] if row[5] != "." else row for row in real
    ]


def test_a_shuffled_matrix_depends_on_the_seed_and_accession_alone(human):
    def hits(seed, **words):
        flags = [*motifs(**words), "--motif-layer", "shuffled", "--alpha", 1e-3, "--seed", seed]
        return [row[:3] for row in table("scan", human, *flags) if row[6] == "M"]

    assert hits(1, M="GATTAC") == hits(1, A="CCCGTA", M="GATTAC") != hits(2, M="GATTAC")


def test_a_relative_score_replaces_the_p_value(engine):
    # One mismatch in eight leaves 7/8 of the range.
    def starts(fraction):
        flags = [*motifs(M="GATTACAG"), "--relative-score", fraction, *engine]
        return [row[1] for row in table("scan", "-", *flags, stdin=fasta("GATTACAGNGATTACTG"))]

    assert (starts(0.875), starts(0.876)) == (["0", "9"], ["0"])


def test_a_background_can_be_counted_or_read(human):
    counts = Counter("".join(Path(human).read_text().upper().splitlines()[1::2]))
    numbers = ",".join(str(counts[base]) for base in "ACGT")
    assert inspect("--background", human) == inspect("--background", numbers)
    Path("b.txt").write_text("\ufeff# order 0\r\na 0.3\r\nC 2e-1\r\nG 0.2\r\nT 0.3\r\nAA 0.1\r\n")
    assert inspect("--background", "b.txt") == inspect("--background", "0.3,0.2,0.2,0.3")
    Path("b.txt").write_text("A 0.3\nE 0.2\n")
    assert "b.txt, line 2" in run("inspect", "--background", "b.txt", status=1).stderr


def test_inspect_describes_each_matrix():
    flags = motifs(M="GATTACAG", S="GAT")
    described = inspect(*flags)
    assert described["never_occur"] == ["<TF:S>"]
    rows = run("inspect", *flags).stdout.splitlines()[-2:]
    assert rows == ["M\tM\t8\t2.72\t16.00\t1.525879e-05", "S\tS\t3\tnever\t6.00\t1.562500e-02"]


def test_the_default_library_has_the_figures_of_the_paper():
    described = inspect()
    matrices = described["matrices"]
    assert (len(matrices), described["motif_tokens"]) == (1019, 964)
    assert (described["vocabulary_size"], len(described["never_occur"])) == (5069, 133)
    assert sum(matrix["threshold"] is None for matrix in matrices) == 140


@pytest.mark.parametrize("mode", ["overlap", "non-overlap"])
def test_inspect_counts_what_the_table_shows(human, mode):
    run("tokenize", human, "--mode", mode, "--details", "-o", "out")
    figures = inspect("out")
    rows = table("tokenize", human, "--mode", mode)
    hits = [row for row in rows if row[5] != "."]
    covered = {(row[0], base) for row in hits for base in range(int(row[1]), int(row[2]))}
    assert figures["coverage"] == len(covered) / 12_003
    assert figures["bases_per_token"] == 12_003 / len(column("out", "ids"))
    assert figures["distinct_patterns"] == len({(row[5], row[6]) for row in hits})
    counts = Counter(row[4][4:-1] for row in hits)
    assert {tf["name"]: tf["tokens"] for tf in figures["tfs"]} == counts
    assert f"\t{counts.most_common(1)[0][1]}\n" in run("inspect", "out", "--top", 1).stdout

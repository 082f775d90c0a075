"""Extra checks of files as they were published, which the repository may not hold.

They are read from ../shared/data, and skipped without it. So a behaviour must never be tested only
here: the other modules write inputs of the same kinds.
"""

import gzip
import re
from pathlib import Path

import pytest
from conftest import ROOT, fasta, letters, run, table
from test_files import PLAIN, matrices
from test_motif_files import warnings
from test_msa import assert_store_equals_biopython
from test_variants import assert_pieces_equal_hugging_faces, hard_sequences, inspect

DATA = ROOT.parent / "shared/data"

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the published files are not here")


def test_every_published_motif_file_loads():
    expected = {
        "H12CORE_meme_format.meme.gz": (1443, "CTCF"),
        "HOCOMOCOv11_core_pcms_HUMAN_mono.txt.gz": (401, "AHR"),
        "JASPAR2024.jaspar.gz": (2346, "Ahr::Arnt"),
        "JASPAR2024.meme.gz": (2346, "Ahr::Arnt"),
        "known.motifs.gz": (364, "Nkx2.1"),
        "ctcf.motif": (1, "CTCF"),
        "MEME.meme": (3, "TACTGTATATAHAHMCAG"),
        "SRF.pfm": (1, "SRF"),
        "MA0056.1.transfac": (1, "MZF1"),
        "cisbp.txt": (2, "ANT"),
        "ENCODE.pfm.gz": (2065, "SP1"),
        "IMAGE.pfm.gz": (1608, "AHR_1.motif"),
        "uniprobe_minimal.txt": (2, "Arid5a_primary"),
    }
    refused = {
        "HOCOMOCOv11_log_odds_excerpt.txt": "line 2.*log-odds",
        "streme.xml": "use streme.txt",
    }
    for path in filter(Path.is_file, (DATA / "motifs").rglob("*")):
        if path.name in refused:
            assert re.search(refused[path.name], run("inspect", "--motifs", path, status=1).stderr)
            continue
        names = [matrix["name"] for matrix in matrices("--motifs", path)]
        count, name = expected.pop(path.name, (len(names), names[0]))
        assert len(names) == count and name in names, path
    assert not expected


def test_jaspar_gives_the_same_matrices_in_three_formats():
    counts, meme, transfac = (
        {m["accession"]: m for m in matrices("--motifs", next(DATA.glob(f"motifs/formats/{name}")))}
        for name in ["JASPAR2024.jaspar.gz", "JASPAR2024.meme.gz", "JASPAR2024_CORE*"]
    )
    assert counts.keys() == meme.keys() >= transfac.keys() and len(transfac) == 879
    for other in [meme, transfac]:
        assert all(counts[key]["name"] == matrix["name"] for key, matrix in other.items())
        near = [abs(counts[key]["best_score"] - m["best_score"]) < 0.1 for key, m in other.items()]
        assert sum(near) > 0.98 * len(near)


def test_hocomoco_gives_two_warnings():
    trimmed, short = warnings("--motifs", DATA / "motifs/H12CORE_meme_format.meme.gz")
    assert "991 of 1443 matrices are trimmed" in trimmed and "too short" in short


@pytest.mark.parametrize("kind", ["bigendian", "littleendian", "long"])
@pytest.mark.parametrize("flags", [[], ["--skip-masked"]])
def test_published_two_bit_files_equal_their_fasta(kind, flags):
    ours = table("tokenize", DATA / f"2bit/sequence.{kind}.2bit", *PLAIN, *flags)
    theirs = table("tokenize", DATA / "2bit/sequence.fa", *PLAIN, *flags)
    # The file with 64-bit offsets lacks the last record.
    assert ours == theirs[: len(ours) if kind == "long" else None] and len(ours) > 1000


@pytest.mark.parametrize("name", ["dnabert2_tokenizer.json", "gena_lm_32k_tokenizer.json.gz"])
def test_published_vocabularies_split_as_in_hugging_face(name):
    text = (DATA / "bpe" / name).read_bytes()
    Path("t.json").write_bytes(gzip.decompress(text) if name.endswith("gz") else text)
    assert_pieces_equal_hugging_faces("t.json", hard_sequences())


@pytest.mark.parametrize(
    ("layer", "coverage", "patterns"), [("motif", 0.723, 1658), ("shuffled", 0.788, 1796)]
)
def test_coverage_is_near_that_of_the_paper(layer, coverage, patterns):
    genomes = ["hg38_chr2_1-2333275.fa.gz", "mouse_3Mb.fa.gz"]
    text = fasta(*(letters(DATA / "genome" / g)[500_000:750_000] for g in genomes))
    flags = ["--variant", f"{layer}-k6-ov", "--window", 512, "--details"]
    run("tokenize", "-", *flags, "-o", "out", stdin=text)
    figures = inspect("out")
    assert figures["coverage"] == pytest.approx(coverage, abs=0.04)
    assert figures["distinct_patterns"] == pytest.approx(patterns, rel=0.05)


@pytest.mark.parametrize("name", ["hg18_4way_ENr334-100k", "hg19_46way_chrY", "hg19_100way_chr22"])
def test_published_alignments_equal_an_independent_reader(name):
    text = gzip.decompress((DATA / f"maf/{name}.maf.gz").read_bytes()).decode()
    assert_store_equals_biopython(text, reference=name.split("_")[0])

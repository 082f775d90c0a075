"""The files that people have, and those that their tools read."""

import gzip
import json
import random
import re
import xml.etree.ElementTree as ET
from collections import Counter
from pathlib import Path

import oracle
import pytest
from conftest import JASPAR, SLICE, fasta, jaspar, letters, motifs, run, table
from PIL import Image
from writers import as_meme, as_transfac, write_bgzip, write_two_bit

PLAIN = ["--variant", "nucleotide"]
COMPLEMENT = str.maketrans("ACGT", "TGCA")


def matrices(*flags):
    return json.loads(run("inspect", *flags, "--json").stdout)["matrices"]


def bases(*arguments, **options):
    rows = table("tokenize", *arguments, *PLAIN, **options)
    return "".join(row[4].replace("[UNK]", "N") for row in rows)


def test_files_of_several_formats_make_one_library():
    Path("a.jaspar").write_text(jaspar("Arnt", "GATTACAG", "A1") + jaspar("ARNT", "CACGTGAC", "A2"))
    rows = "1 0 0 0\n0 1 0 0\n" * 4
    Path("b.gz").write_bytes(gzip.compress(f">ACACACAC\tArnt(bHLH)/x/Homer\t5\n{rows}".encode()))
    both = ["--motifs", "a.jaspar", "--motifs", "b.gz"]
    assert [m["name"] for m in matrices(*both)] == ["ARNT", "Arnt", "Arnt"]
    assert [m["accession"] for m in matrices(*both, "--select", "Arnt")] == [
        "A1",
        "Arnt(bHLH)/x/Homer",
    ]
    assert [m["accession"] for m in matrices(*both, "--select", "A1, ARNT")] == ["A2", "A1"]
    assert "there is CTCF" in run("inspect", "--select", "ctcF", status=1).stderr.replace(
        "Ctcf", "CTCF"
    )


def test_the_whole_library_gives_the_same_matrices_in_other_formats():
    library = list(oracle.read_jaspar(JASPAR))
    expected = matrices()
    Path("transfac.gz").write_bytes(gzip.compress(as_transfac(library).encode(), 1))
    assert matrices("--motifs", "transfac.gz") == expected

    # MEME has one number of sites for a matrix, so it keeps only those whose columns have one sum.
    even = [matrix for matrix in library if len(set(matrix[2].sum(axis=1))) == 1]
    Path("meme").write_text(as_meme(even))
    found = matrices("--motifs", "meme")
    assert len(found) == len(even) == 491
    by_accession = {matrix["accession"]: matrix for matrix in expected}
    for matrix in found:
        original = by_accession[matrix["accession"]]
        assert (matrix["name"], matrix["length"]) == (original["name"], original["length"])
        assert matrix["best_score"] == pytest.approx(original["best_score"], abs=0.025)


@pytest.fixture(params=["g.fa", "indexed.fa", "stale.fa", "indexed.fa.gz", "g.2bit"])
def genome(request):
    dna = letters(SLICE)
    records = {"20": dna[:1501] + "NNNNN" + dna[1501:5000], "MT": dna[7000:7333]}
    text = ""
    index = ""
    for name, sequence in records.items():
        text += f">{name} a note\r\n"
        index += f"{name}\t{len(sequence)}\t{len(text)}\t60\t62\n"
        text += "".join(sequence[at : at + 60] + "\r\n" for at in range(0, len(sequence), 60))
    for name, content in {
        "g.fa": text,
        "indexed.fa": text,
        "stale.fa": text.replace("a note", ""),
    }.items():
        Path(name).write_bytes(content.encode())
    for name in ["indexed.fa", "stale.fa", "indexed.fa.gz"]:
        Path(f"{name}.fai").write_text(index)
    write_bgzip("indexed.fa.gz", text.encode())
    write_two_bit("g.2bit", records)
    return request.param, records


def test_regions_come_in_their_order_from_every_kind_of_file(genome):
    path, records = genome
    assert bases(path) == "".join(records.values()).upper()
    regions = [("MT", 300, 333, "-"), ("20", 59, 4001, "-"), ("20", 7, 7, "+"), ("20", 0, 61, ".")]
    Path("r.bed").write_text("".join(f"{n}\t{a}\t{b}\tan x\t0\t{s}\n" for n, a, b, s in regions))
    pieces = [records[name][start:end] for name, start, end, _ in regions]
    assert bases(path, "--regions", "r.bed") == "".join(pieces).upper()
    assert bases(path, "--regions", "r.bed", "--skip-masked") == re.sub(
        "[a-z]", "N", "".join(pieces)
    )
    turned = [piece.upper().translate(COMPLEMENT)[::-1] for piece in pieces[:2]]
    assert bases(path, "--regions", "r.bed", "--stranded") == "".join(turned + pieces[2:]).upper()


@pytest.mark.parametrize("mode", ["overlap", "non-overlap"])
def test_the_minus_strand_is_reported_in_forward_coordinates(mode):
    Path("g.fa").write_text(fasta("CCCCTGTAATCAAAAA"))
    Path("r.bed").write_text("s0 1 14 x 0 -\n")
    command = ["tokenize", "g.fa", "--regions", "r.bed", "--stranded", "--mode", mode]
    command += [*motifs(M="GATTACAG"), "--window", 12]
    rows = table(*command)
    assert [row[1:3] + row[5:6] for row in rows if row[5] != "."] == [["3", "11", "-"]]
    assert (rows[0][2], rows[-1][1:3]) == ("14", ["1", "2"])
    run(*command, "--details", "-o", "out")
    assert table("export", "out") == rows


def test_bed_files_as_people_save_them(human):
    clean = "s1\t10\t200\ns0\t0\t50\n"
    Path("r.bed").write_text(clean)
    expected = table("tokenize", human, "--regions", "r.bed")
    for text in [
        f"\ufefftrack name=é\nbrowser hide all\n# note\n{clean}",
        clean.replace("\n", " \r\n\r\n").replace("\t", "  ").strip(),
    ]:
        Path("r.bed").write_bytes(text.encode())
        assert table("tokenize", human, "--regions", "r.bed") == expected
    for line, cause in {
        "t0 0 5": "no record is named t0; the first are s0, s1",
        "s1 0 3001": "past the end of s1",
        "s1 9 5": "after the end",
        "s1 -1 5": "'-1' is not a coordinate",
        "s1 5": "a start and an end",
    }.items():
        Path("r.bed").write_text(clean + line)
        message = run("scan", human, "--regions", "r.bed", status=1).stderr
        assert "r.bed, line 3" in message and cause in message


def test_soft_masked_bases_can_be_skipped_in_any_text():
    for text in [">a\nACgtRyT\n", "@a\nACgtRyT\n+\nIIIIIII\n"]:
        assert bases("-", "--skip-masked", stdin=text) == "ACNNNNT"


@pytest.mark.parametrize("version", [0, 1], ids=["32-bit offsets", "64-bit offsets"])
@pytest.mark.parametrize("order", "<>", ids=["little-endian", "big-endian"])
def test_every_layout_of_two_bit_gives_its_bases(order, version):
    dna = letters(SLICE)[:999].upper()
    records = {"a": f"NNN{dna[:70].lower()}nnNN{dna[70:]}n", "longer_name": "aCGtN", "c": "G"}
    write_two_bit("g.2bit", records, order, version)
    text = "".join(records.values())
    assert bases("g.2bit") == text.upper()
    assert bases("g.2bit", "--skip-masked") == re.sub("[a-z]", "N", text)


def test_the_fimo_format(engine):
    command = ["scan", "-", *motifs(M="GATTACAG"), "--format", "fimo", *engine]
    header, *rows = run(*command, stdin=fasta("AACTGTAATCA", "gattacag")).stdout.splitlines()
    assert (
        header.split("\t")
        == (
            "motif_id motif_alt_id sequence_name start stop strand score p-value q-value matched_sequence"
        ).split()
    )
    assert rows == [
        "M\tM\ts0\t3\t10\t-\t16.00\t1.525879e-05\t\tGATTACAG",
        "M\tM\ts1\t1\t8\t+\t16.00\t1.525879e-05\t\tGATTACAG",
    ]


@pytest.mark.parametrize("chunk", [700, 100_000])
def test_the_count_matrix_sums_the_hits(human, chunk):
    flags = ["--window", 1000, "--chunk-size", chunk]
    text = run("scan", human, *flags, "--format", "counts").stdout
    header, *rows = (line.split("\t") for line in text.splitlines())
    assert len(header) == 3 + 964 and len(rows) == 13 and rows[9][:3] == ["s0", "9000", "9003"]
    cells = {
        (*row[:2], tf): int(n) for row in rows for tf, n in zip(header[3:], row[3:], strict=True)
    }
    hits = (
        (row[0], str(int(row[1]) // 1000 * 1000), row[4][4:-1])
        for row in table("scan", human, *flags)
    )
    assert Counter(cells) == Counter(hits)


def test_ctcf_is_the_commonest_token_where_its_sites_are_planted():
    [counts] = (counts for key, _, counts in oracle.read_jaspar(JASPAR) if key == "MA0139.2")
    draws = random.Random(0)
    dna = letters(SLICE)
    peaks = []
    for start in range(0, 20_000, 100):
        site = "".join(draws.choices("ACGT", column)[0] for column in counts)
        peak = dna[start : start + 50] + site + dna[start + 50 : start + 100]
        peaks.append(draws.choice([peak, peak.upper().translate(COMPLEMENT)[::-1]]))
    run("tokenize", "-", "--mode", "non-overlap", "-o", "out", stdin=fasta(*peaks))
    commonest = json.loads(run("inspect", "out", "--json").stdout)["tfs"][0]
    assert commonest["name"] == "CTCF" and commonest["tokens"] > len(peaks) / 2


def test_plots_keep_names_as_text():
    name = "<b>&\x01'é"
    Path("g.fa").write_text(f">{name}\nCCGATTACAGTTGACC\n")
    flags = [*motifs(**{name: "GATTACAG", "Loser": "ACAGTTGA"}), "--mode", "non-overlap"]
    run("tokenize", "g.fa", *flags, "-o", "out")
    region, bars = (
        [text.text for text in ET.fromstring(run("plot", *arguments).stdout).findall("{*}text")]
        for arguments in [["g.fa", "--region", f"{name}:1-15", *flags], ["out"]]
    )
    shown = name.replace("\x01", "\ufffd")
    assert f"{shown} 2e-5" in region and "Loser" in region and shown in bars
    assert "".join(text for text in region if len(text) == 1) == "CGATTACAGTTGAC"
    run("plot", "g.fa", *flags, "-o", "p.png")
    with Image.open("p.png", formats=["PNG"]) as picture:
        # Most of these shades are the smooth edges of letters.
        assert len(picture.getcolors(1 << 24)) > 100
    assert "limit" in run("plot", SLICE, "--region", "chr16", status=1).stderr


def test_every_command_has_an_example_and_completes():
    commands = re.findall(r"^  ([a-z-]+)  ", run("--help").stdout.split("Options")[0], re.MULTILINE)
    assert {"tokenize", "scan", "train-bpe"} <= set(commands)
    script = run("completions", "bash").stdout
    for command in set(commands) - {"help"}:
        assert f"motiftok {command}" in run(command, "--help").stdout.split("Example")[1]
        assert command in script


def test_an_output_is_never_an_input_and_never_falsely_compressed(human):
    run("tokenize", human, "-o", "out")
    for command in [
        ["scan", human, "-o", f"./{human}"],
        ["export", "out", "-o", "out/ids-00000.npy"],
    ]:
        assert "is the input" in run(*command, "--force", status=1).stderr
    assert "gzip" in run("scan", human, "-o", "hits.parquet.gz", status=2).stderr

"""The files that people have, and those that their tools read."""

import gzip
import json
import re
import struct
import xml.etree.ElementTree as ET
import zlib
from collections import Counter
from pathlib import Path

import pytest
from conftest import SHARED, SLICE, fasta, jaspar, letters, motifs, needs_shared, run, table

DATA = SHARED / "data"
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


@needs_shared
def test_every_published_motif_file_loads():
    expected = {
        "H12CORE_meme_format.meme.gz": (1443, "CTCF"),
        "HOCOMOCOv11_core_pcms_HUMAN_mono.txt.gz": (401, "AHR"),
        "JASPAR2024.jaspar.gz": (2346, "Ahr::Arnt"),
        "JASPAR2024.meme.gz": (2346, "Ahr::Arnt"),
        "known.motifs.gz": (364, "Nkx2.1"),
        "ctcf.motif": (1, "CTCF"),
        "MEME.meme": (3, "MEME-2"),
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


@needs_shared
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


def write_bgzip(path, text):
    """With its .gzi, in blocks so small that regions span them."""
    data, index = b"", []
    for at in [*range(0, len(text), 1000), len(text)]:
        part = text[at : at + 1000]
        index.append(struct.pack("<QQ", len(data), at))
        body = zlib.compress(part, wbits=-15) + struct.pack("<II", zlib.crc32(part), len(part))
        data += (
            b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0"
            + struct.pack("<H", len(body) + 17)
            + body
        )
    Path(path).write_bytes(data)
    Path(f"{path}.gzi").write_bytes(struct.pack("<Q", len(index) - 2) + b"".join(index[1:-1]))


def write_two_bit(path, records):
    def stretches(pattern, text):
        found = [match.span() for match in re.finditer(pattern, text)]
        return [len(found), *(s for s, _ in found), *(e - s for s, e in found)]

    head = struct.pack("<4I", 0x1A412743, 0, len(records), 0)
    offset, body = 16 + sum(5 + len(name) for name in records), b""
    for name, text in records.items():
        head += struct.pack(f"<B{len(name)}sI", len(name), name.encode(), offset + len(body))
        words = [len(text), *stretches("N+", text), *stretches("[a-z]+", text), 0]
        digits = (text.upper() + "TTT").translate(str.maketrans("TCAGN", "01230"))
        body += struct.pack(f"<{len(words)}I", *words)
        body += bytes(int(digits[at : at + 4], 4) for at in range(0, len(text), 4))
    Path(path).write_bytes(head + body)


@pytest.fixture(params=["g.fa", "indexed.fa", "stale.fa", "indexed.fa.gz", "g.2bit"])
def genome(request):
    dna = letters(SLICE)
    records = {"20": dna[:1501] + "NNNNN" + dna[1501:5000], "MT": dna[7000:7333]}
    text, index = "", ""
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


@needs_shared
@pytest.mark.parametrize("kind", ["bigendian", "littleendian", "long"])
@pytest.mark.parametrize("flags", [[], ["--skip-masked"]])
def test_published_two_bit_files_equal_their_fasta(kind, flags):
    ours = table("tokenize", DATA / f"2bit/sequence.{kind}.2bit", *PLAIN, *flags)
    theirs = table("tokenize", DATA / "2bit/sequence.fa", *PLAIN, *flags)
    # The file with 64-bit offsets lacks the last record.
    assert ours == theirs[: len(ours) if kind == "long" else None] and len(ours) > 1000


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


@needs_shared
def test_ctcf_is_the_commonest_token_in_its_peaks():
    run("tokenize", DATA / "labelled/ctcf_peaks.fa.gz", "--mode", "non-overlap", "-o", "out")
    assert json.loads(run("inspect", "out", "--json").stdout)["tfs"][0]["name"] in ["CTCF", "CTCFL"]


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
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    assert "limit" in run("plot", SLICE, "--region", "chr16", status=1).stderr


def test_every_command_has_an_example_and_completes():
    commands = re.findall(r"^  ([a-z-]+)  ", run("--help").stdout.split("Options")[0], re.MULTILINE)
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
    assert "gzip" in run("scan", human, "-o", "hits.bed.gz", status=2).stderr

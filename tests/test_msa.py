"""MAF to alignment stores, and conservation in the token table."""

import gzip
import io
import random
import zipfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import zarr
from Bio import AlignIO
from conftest import FIXTURES, MAF, SLICE, contents, motifs, run

import motiftok

BLOCKS = """##maf version=1
a score=1
s mm.chr2  0 5 + 9 AC-gNT
s hg.chr1  2 5 + 20 A-CGnT
i mm.chr2 N 0 C 0
s mm.chr3  0 6 + 9 TTTTTT
e rn.chr1 0 5 + 9 I

a
s hg.chr1 10 5 - 20 AACGT
s rn.chr1  0 4 + 9  A-CGG
q rn.chr1           9-999

a
s mm.chr2 0 2 + 9 GG
"""
# The first block gives the reference at 5 and 6, also where that is unknown. The second adds its species.
PRINTED = """>hg chr1:1-11
-ACG-TGTT-
>rn chr1:1-11
----CCG-T-
>mm chr1:1-11
-A-G-T----
"""


def test_the_matrix_of_a_small_alignment_however_it_is_saved():
    Path("r.bed").write_text("chr1\t1\t11\n")
    command = [
        "msa",
        "-",
        "--reference",
        "hg",
        "--species",
        "rn,mm",
        "--regions",
        "r.bed",
        "--format",
        "fasta",
    ]
    for text in [
        BLOCKS,
        "\ufeff" + BLOCKS.split("\n", 1)[1].replace("\n", " \r\n").replace(" ", "\t"),
    ]:
        assert run(*command, stdin=text).stdout == PRINTED
    assert run(*command, stdin=gzip.compress(BLOCKS.encode())).stdout == PRINTED


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("A-CGnT", "A-CGn", "line 4: this row has 5 columns"),
        ("2 5 + 20", "2 4 + 20", "line 4: the size is 4"),
        ("2 5 + 20", "2 5 * 20", "line 4: an s line needs"),
        ("2 5 + 20", "17 5 + 20", "line 4: the row ends past"),
        ("- 20", "- 21", "line 10: chr1 has 21 bases here"),
        ("hg.chr1  2", "hg.../x 2", "line 4: '../x' cannot be"),
        ("a score=1\n", "", "line 2: this block has no a line"),
        ("\na\ns hg", "\ns hg", "line 9: this block has no a line"),
        ("\na\ns mm", "\ns mm", "line 14: this block has no a line"),
        ("hg.", "Hg.", "no block has the reference hg; the species found are [mm, Hg, rn]"),
        ("##maf", ">chr1", "line 1: not MAF"),
    ],
)
def test_a_malformed_block_is_an_error_with_its_line(old, new, message):
    Path("a.maf").write_text(BLOCKS.replace(old, new))
    assert message in run("msa", "a.maf", "--reference", "hg", "-o", "out", status=1).stderr
    assert not Path("out").exists()


def by_biopython(text, reference):
    """For each covered position, each species' cell."""
    rows = {}
    for block in AlignIO.parse(io.StringIO(text), "maf"):
        first = {record.id.split(".")[0]: record for record in reversed(list(block))}
        if reference not in first:
            continue
        about = first[reference].annotations
        minus = first[reference].annotations["strand"] == -1
        texts = {
            name: str(r.seq.reverse_complement() if minus else r.seq).upper()
            for name, r in first.items()
        }
        start = about["srcSize"] - about["start"] - about["size"] if minus else about["start"]
        columns = [at for at, letter in enumerate(texts[reference]) if letter != "-"]
        for position, at in enumerate(columns, start):
            cells = rows.setdefault((first[reference].id.split(".", 1)[1], position), {})
            for name, text in texts.items():
                cells.setdefault(name, text[at] if text[at] in "ACGT" else "-")
    return rows


def assert_store_equals_biopython(text, reference):
    Path("a.maf").write_text(text)
    done = run("msa", "a.maf", "--reference", reference, "--threads", 1, "-o", "out")
    assert "warning" not in done.stderr
    for threads in [1, 3]:
        run("msa", "a.maf", "--reference", reference, "--threads", threads, "-o", f"{threads}.zip")
    assert Path("1.zip").read_bytes() == Path("3.zip").read_bytes()
    with zipfile.ZipFile("1.zip") as archive:
        assert sorted(archive.namelist()) == sorted(contents("out"))
        archive.extractall("unzipped")
    run("verify", "out", "1.zip", "unzipped")
    # This reader knows no e or q line, and needs a header.
    kept = "".join(line for line in text.splitlines(True) if line[0] in "as\n")
    expected = by_biopython(f"##maf\n{kept}", reference)
    store = zarr.open_group("out", mode="r")
    chunks = {}
    species = store.attrs["species"]
    for (name, position), cells in expected.items():
        chunk = chunks.setdefault((name, position // 512), [b"-" * len(species)] * 512)
        chunk[position % 512] = "".join(cells.get(one, "-") for one in species).encode()
    assert {f"{name}/{index}.0" for name, index in chunks} == {
        name for name in contents("out") if name[-2:] == ".0"
    }
    ours = motiftok.Alignment("1.zip")
    arrays = dict(store.arrays())
    for (name, index), rows in chunks.items():
        array = arrays[name]
        start = 512 * index
        assert (array.dtype, array.chunks, species[0]) == ("S1", (512, len(species)), reference)
        end = min(start + 512, array.shape[0])
        assert (
            array[start:end].tobytes()
            == ours.window(name, start, end).tobytes()
            == b"".join(rows[: end - start])
        )


def test_a_real_alignment_equals_an_independent_reader():
    assert_store_equals_biopython(gzip.decompress(MAF.read_bytes()).decode(), "hg38")


def test_a_reference_that_is_scattered_over_both_strands():
    assert_store_equals_biopython(gzip.decompress(MAF.read_bytes()).decode(), "mm10")


def test_blocks_in_any_order_with_more_chunks_than_stay_open():
    draw = random.Random(1)
    text = "a\n" + "".join(f"s s{i}.c 0 1 + 1 A\n" for i in range(200))
    for _ in range(1500):
        text += "\na\n"
        for name in ["ref", *(f"s{draw.randrange(200)}" for _ in range(2))]:
            row = "".join(draw.choices("ACGTacgtN-", k=40))
            place = f"{draw.randrange(20_000)} {40 - row.count('-')} {draw.choice('+-')}"
            text += f"s {name}.{draw.choice('12')} {place} 20100 {row}\n"
    assert_store_equals_biopython(text, "ref")


def test_species_can_be_chosen_and_a_genome_fills_the_reference():
    command = ["msa", MAF, "--reference", "hg38"]
    assert (
        "leaving out rheMac3"
        in run(
            *command, "--exclude", "rn6", "--exclude-closest", 1, "--genome", SLICE, "-o", "out"
        ).stderr
    )
    alignment = motiftok.Alignment("out")
    assert len(alignment.species) == 5 and not {"rheMac3", "rn6"} & set(alignment.species)
    reference = alignment.window("chr16", 0, 210_155)[:, 0].tobytes().decode()
    assert (
        reference == "".join(gzip.decompress(SLICE.read_bytes()).decode().split("\n")[1:]).upper()
    )
    Path("other.fa").write_text(">chr16\n" + "A" * 210_155)
    assert (
        "differ at chr16:"
        in run(*command, "--genome", "other.fa", "-o", "out", "--force", status=1).stderr
    )
    assert motiftok.Alignment("out").species == alignment.species
    chosen = motiftok.Alignment("out", species=alignment.species[::-2])
    assert np.array_equal(
        chosen.window("chr16", 170_000, 171_000),
        alignment.window("chr16", 170_000, 171_000)[:, [0, 5, 3, 1]],
    )


@pytest.mark.parametrize(
    "options",
    [
        {
            "zarr_format": 2,
            "compressors": {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1},
        },
        {"zarr_format": 2, "order": "F", "chunks": (100, 2)},
        {"zarr_format": 2, "order": "F", "chunks": (7, 5), "compressors": None},
        {"zarr_format": 2, "compressors": None},
        {"zarr_format": 3},
        {"zarr_format": 3, "filters": [zarr.codecs.TransposeCodec(order=(1, 0))]},
        {"zarr_format": 3, "filters": [zarr.codecs.TransposeCodec(order=(0, 1))]},
    ],
)
@pytest.mark.filterwarnings("ignore:The data type")
def test_a_store_that_zarr_wrote_is_read(options):
    cells = np.random.RandomState(0).choice(np.array(list("ACGTacgtN-"), "S1"), (1500, 3))
    options = {"chunks": (512, 3)} | options
    group = zarr.open_group("gpn.zarr", mode="w", zarr_format=options.pop("zarr_format"))
    group.create_array("1", shape=(3000, 3), dtype="S1", **options)[:1500] = cells
    expected = cells.tobytes().upper().replace(b"N", b"-") + b"-" * 4500
    assert motiftok.Alignment("gpn.zarr").window("1", 7, 3000).tobytes() == expected[21:]


@pytest.mark.parametrize(
    "name", ["v1/alignment.zarr", "v2/alignment.zarr", "v2/alignment.zarr.zip"]
)
def test_a_store_of_every_format_version_still_opens(name):
    Path("r.bed").write_text("chr1\t1\t11\n")
    printed = run("msa", FIXTURES / name, "--species", "rn,mm", "--regions", "r.bed").stdout
    assert (
        printed
        == ">hg chr1:1-11\n-ACG-TGTT-\n>rn chr1:1-11\n------G-T-\n>mm chr1:1-11\n-A-G-T----\n"
    )
    verdict = run("verify", FIXTURES / name).stdout
    assert "ok, 1 chunks" in verdict and ("no checksums" in verdict) == name.startswith("v1")


def convert(rows, *flags, status=0):
    """Converts one block, whose rows are each a source and four letters. Returns the messages."""
    Path("a.maf").write_text("a\n" + "".join(f"s {name} 0 4 + 4 {rows[name]}\n" for name in rows))
    return run("msa", "a.maf", *flags, "-o", "out", "--force", status=status).stderr


def test_assembly_accessions_are_species_with_their_versions():
    rows = {"GCA_000000001.1": "AAAA", "GCA_000000002.1": "CCCC", "GCA_000000002.2": "GGGG"}
    sources = {f"{name}.chr1": text for name, text in rows.items()}
    assert "warning" not in convert(sources, "--reference", "GCA_000000001.1")
    alignment = motiftok.Alignment("out")
    assert [alignment.reference, *alignment.species] == list(rows)
    assert alignment.lengths == {"chr1": 4}
    assert alignment.window("chr1", 0, 1).tobytes() == b"ACG"


def test_a_species_with_a_dot_needs_naming_and_an_error_says_so():
    rows = {"dm6.chr1": "AAAA", "D.simulans.chr1": "CCCC", "D.yakuba.chr1": "GGGG"}
    messages = convert(rows, "--reference", "dm6", status=1)
    assert all(word in messages for word in ["D.simulans", "D.yakuba", "--species"])
    assert "warning" not in convert(rows, "--reference", "dm6", "--species", "D.yakuba,D.simulans")
    assert motiftok.Alignment("out").window("chr1", 0, 1).tobytes() == b"AGC"
    assert "both the species D;" in convert(rows, "--reference", "D.simulans", status=1)
    convert(rows, "--reference", "dm6", "--species", "D")
    assert motiftok.Alignment("out").window("chr1", 0, 1).tobytes() == b"AC"


def test_the_longest_given_name_is_the_species():
    rows = {"mm.v2.chr1": "AAAA", "mm.chr1": "CCCC", "mm.v2.alt.chr1": "GGGG"}
    convert(rows, "--reference", "mm.v2", "--species", "mm,mm.v2.alt")
    assert motiftok.Alignment("out").window("chr1", 0, 1).tobytes() == b"ACG"


def test_a_version_in_a_scaffolds_name_is_no_cause_for_a_warning():
    rows = {"hg.KI270728.1": "AAAA", "mm.GL456210.1": "CCCC", "mm.scaffold_7.1-950": "GGGG"}
    assert "warning" not in convert(rows, "--reference", "hg")
    assert motiftok.Alignment("out").lengths == {"KI270728.1": 4}


def test_wrong_sizes_in_other_rows_get_one_warning_with_their_count():
    Path("a.maf").write_text(
        BLOCKS.replace("0 5 + 9 AC", "0 6 + 9 AC").replace("0 4 + 9", "0 0 + 9")
    )
    Path("r.bed").write_text("chr1\t1\t11\n")
    done = run("msa", "a.maf", "--reference", "hg", "--regions", "r.bed")
    assert sorted(done.stdout.split(">")) == sorted(PRINTED.split(">"))
    assert done.stderr.count("warning") == 1
    assert "in 2 of the other species' rows (first in a.maf, line 3)" in done.stderr


def test_names_can_be_written_as_gpn_spells_them():
    blocks = "".join(
        f"a\ns hg.{name} 0 1 + 1 A\ns mm.1 0 1 + 1 A\n" for name in ["chr20", "chrM", "X", "chr"]
    )
    command = ["msa", "-", "--reference", "hg", "--species", "mm", "--strip-chr", "-o"]
    run(*command, "out", stdin=blocks)
    assert sorted(zarr.open_group("out", mode="r")) == ["20", "MT", "X", "chr"]
    clash = blocks + "a\ns hg.20 0 1 + 1 A\n"
    assert "chr20 and 20 the same name" in run(*command, "other", stdin=clash, status=1).stderr


@pytest.mark.parametrize(
    ("aligned", "other"), [("chr20", "20"), ("20", "chr20"), ("chrM", "MT"), ("MT", "chrM")]
)
def test_the_two_spellings_of_a_chromosome_find_each_other(aligned, other):
    Path("a.maf").write_text(f"a\ns hg.{aligned} 1 8 + 10 GATTACAG\ns mm.1 0 8 + 8 GATTACAG\n")
    Path("g.fa").write_text(f">{other}\nCGATTACAGT\n")
    run("msa", "a.maf", "--reference", "hg", "--genome", "g.fa", "-o", "msa.zip")
    assert motiftok.Alignment("msa.zip").window(other, 0, 2).tobytes() == b"C-GG"
    flags = ["g.fa", *motifs(M="GATTACAG"), "--alignment", "msa.zip"]
    hit = run("scan", *flags).stdout.splitlines()[1].split("\t")
    assert (hit[0], hit[9:]) == (other, ["1.0000", "mm"])
    assert ">mm<" in run("plot", *flags).stdout
    Path("r.bed").write_text(f"{other} 0 3\n")
    assert run("msa", "msa.zip", "--regions", "r.bed").stdout.startswith(f">hg {other}:0-3\nCGA\n")


def test_where_both_spellings_exist_each_keeps_its_own():
    Path("a.maf").write_text("a\ns hg.chr1 0 1 + 2 A\ns mm.1 0 1 + 1 A\na\ns hg.1 0 1 + 2 A\n")
    command = ["msa", "a.maf", "--reference", "hg", "--genome", "g.fa", "-o", "out"]
    Path("g.fa").write_text(">1\nAC\n")
    assert "only one record for chr1 and 1" in run(*command, status=1).stderr
    Path("g.fa").write_text(">1\nAC\n>chr1\nAG\n")
    run(*command)
    alignment = motiftok.Alignment("out")
    assert [alignment.window(name, 0, 2)[1, 0] for name in ["1", "chr1"]] == list(b"CG")


def test_a_site_is_conserved_where_a_species_has_the_same_hit():
    rows = {
        "hg": "CTGTAA-TC",
        "same": "ctgtaa-tc",
        "insertion": "CTGTAAGTC",
        "changed": "CTGAAA-TC",
        "deletion": "CTG-AAGTC",
        "turned": "GATTAC-AG",
    }
    block = "".join(f"s {name}.c 2 {9 - row.count('-')} + 12 {row}\n" for name, row in rows.items())
    run(
        "msa",
        "-",
        "--reference",
        "hg",
        "--species",
        ",".join(rows),
        "-o",
        "msa",
        stdin=f"a\n{block}",
    )
    Path("g.fa").write_text(">c\nAACTGTAATCAA\n")
    Path("r.bed").write_text("c 0 12 x 0 -\n")
    flags = ["g.fa", *motifs(M="GATTACAG"), "--alignment", "msa"]
    for extra in [[], ["--regions", "r.bed", "--stranded"]]:
        header, *lines = (
            line.split("\t")[9:] for line in run("tokenize", *flags, *extra).stdout.splitlines()
        )
        assert header == ["conservation", "conserved_in"]
        assert [line for line in lines if line != [".", "."]] == [["0.4000", "same,insertion"]]
    run("scan", *flags, "-o", "hits.parquet")
    assert pq.read_table("hits.parquet")["conservation"].to_pylist() == [0.4]
    assert ">deletion<" in run("plot", *flags).stdout
    Path("g.fa").write_text(">c\nAAGATTACAGAA\n")
    assert "same assembly" in run("scan", *flags, status=1).stderr

"""Variants as databases, arrays and people write them."""

import struct
from pathlib import Path

import pytest
from conftest import motifs, run

HEADER = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"


@pytest.fixture
def effects():
    Path("g.fa").write_text(">20\nCCGATTACAGTTCCCTGTAATCAA\n")
    command = ["effects", "g.fa", "-", *motifs(M="GATTACAG")]
    return lambda text, *flags, **options: run(*command, *flags, stdin=text, **options)


def vcf(*rows):
    return HEADER + "".join(row.replace(" ", "\t") + "\t.\t.\t.\n" for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        "20\t4\t.\tA\tG\n20\t16\t.\tT\tTC\n",
        "20 4 . A G\n\n20  16 . T TC 0.5\n",
        "# my variants\n20 4 A G\n20 16 T TC\n",
        "chrom,pos,id,ref,alt\n20,4,,A,G\n,,,,\n20,16,,T,TC\n",
        "#CHROM\tPOS\tID\tREF\tALT\n20\t4\t.\tA\tG\n20\t16\t.\tT\tTC\n",
        "20 4.0 . A G\n20 1.6e+01 . T TC\n",
        "20-4-A-G\n20-16-T-TC\n",
        "20:4:A:G\r\n20:16:T>TC",
        "20 4 A G .\n20 16 T TC 50\n",
        ",chrom,pos,ref,alt\n0,20,4,A,G\n1,20,16,T,TC\n",
    ],
)
def test_a_list_reads_as_its_vcf(effects, text):
    for format in ["tsv", "vcf"]:
        clean = effects(vcf("20 4 . A G", "20 16 . T TC"), "--format", format).stdout
        assert effects(text, "--format", format).stdout == clean and clean.count("loss") == 2


@pytest.mark.parametrize(
    "text, said",
    [
        ("20 4 . A G\n20 16 T TC\n", "line 2: expected a variant like"),
        ("20 rs1 0 4 A G\n", "line 1: expected a VCF's header"),
        ("##fileformat=VCFv4.2\n20\t4\t.\tA\tG\t.\t.\t.\n", "line 2: expected a VCF's header"),
    ],
)
def test_a_list_of_another_form_is_refused(effects, text, said):
    assert said in effects(text, status=1).stderr


def test_alleles_with_no_known_bases_are_counted_and_are_no_losses(effects):
    unknown = ["20 4 . A N", "20 4 . A AnC", "20 4 . ATT N"]
    done = effects(vcf(*unknown, "20 4 . I D", "20 4 . D I", "20 4 . I .", "20 4 . A N,G"))
    (row,) = done.stdout.splitlines()[1:]
    assert row.startswith("20\t4\t.\tA\tG\t")
    assert "4 alleles (an unknown base in ALT)" in done.stderr
    assert "2 alleles (I or D in place of bases)" in done.stderr


@pytest.mark.parametrize(
    "version, genotypes",
    [("4.4", "|0/1 /0|1 0|1 0/1 /1 1 ."), ("4.3", "0/1 0|1 0|1 0/1 1 1 .")],
)
def test_a_genotypes_first_phase_mark_is_kept_from_vcf_4_4_on(effects, version, genotypes):
    # A value is twice one more than the allele, plus one if it is phased. 0x81 pads a haploid call.
    values = bytes([3, 4, 2, 5, 3, 5, 2, 4, 4, 0x81, 5, 0x81, 0, 0x81])
    header = (
        f"##fileformat=VCFv{version}\n##contig=<ID=20>\n##FORMAT=<ID=GT,Number=1,Type=String>\n"
        + "\t".join([*HEADER.split()[1:], "FORMAT", *"abcdefg"])
        + "\n\0"
    ).encode()
    site = struct.pack("<3ifII", 0, 3, 1, 0, 2 << 16, 1 << 24 | 7) + b"\x07\x17A\x17G\x00"
    samples = b"\x11\x01\x21" + values
    row = struct.pack("<II", len(site), len(samples)) + site + samples
    done = effects(b"BCF\2\2" + struct.pack("<I", len(header)) + header + row, "--format", "vcf")
    assert done.stdout.splitlines()[-1].split("\t")[9:] == genotypes.split()

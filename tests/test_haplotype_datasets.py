"""Windows of people's own sequences, for training."""

import pickle
from bisect import bisect_left
from pathlib import Path
from random import Random

import pytest
import torch
from conftest import SLICE, letters
from haplotype_oracle import Row, haplotypes, random_rows, write_fasta, write_vcf
from torch.utils.data import DataLoader

from motiftok import InputError, Masking, SettingError
from motiftok.torch import Collator, GenomeDataset, Loader, Mixture

SAMPLES = ["A", "B", "C"]
pytestmark = pytest.mark.filterwarnings("ignore:skipped")


@pytest.fixture
def expected():
    human = letters(SLICE).upper()
    genome = {"chr1": human[:90] + human[90:200].lower() + human[200:330], "chr8": human[400:600]}
    rows = random_rows(Random(0), genome, SAMPLES)
    write_fasta(genome)
    write_vcf(rows, SAMPLES)
    return haplotypes(genome, rows, SAMPLES)


def letters_of(item, expected, count):
    """What plain editing gives from the item's start, or for its span if there is no `count`."""
    name, start, end, strand = item.location
    bases, places = expected[f"{item.sample}#{item.haplotype}#{name}"]
    first = bisect_left(places, start)
    bases = bases[first : bisect_left(places, end) if count is None else first + count]
    bases = bases.replace("n", "N")
    return bases if strand == "+" else bases[::-1].translate(str.maketrans("ACGTacgt", "TGCAtgca"))


def test_an_item_has_a_window_of_its_haplotype(expected):
    dataset = GenomeDataset("g.fa", 10, vcf="v.vcf", shift=6, reverse_complement=True)
    assert len(dataset) == 53 * 6
    assert [(item.sample, item.haplotype) for item in map(dataset.__getitem__, range(6))] == [
        (sample, side) for sample in SAMPLES for side in (1, 2)
    ]
    for epoch in range(2):
        dataset.set_epoch(epoch)
        items = [dataset[index] for index in range(len(dataset))]
        assert {item.location.strand for item in items} == {"+", "-"}
        for item in items:
            assert item.data.decode() == letters_of(item, expected, 10).upper()


def test_regions_and_splits_are_on_the_reference(expected):
    Path("r.bed").write_text("chr1\t3\t120\ta\t0\t-\nchr8\t150\t200\tb\t0\t+\n")
    dataset = GenomeDataset("g.fa", None, regions="r.bed", stranded=True, vcf="v.vcf", samples="B")
    assert [item.data.decode() for item in dataset] == [
        letters_of(item, expected, None).upper() for item in dataset
    ]
    held_out = GenomeDataset(
        "g.fa", 50, vcf="v.vcf", samples=["C", "A"], split="validation", test=[]
    )
    assert len(held_out) == 4 * 4 and {item.location.name for item in held_out} == {"chr8"}
    assert Mixture([held_out])[3].sample == "A"


def test_batches_are_masked_and_weighted_as_their_letters_are(expected, tokenizer):
    dataset = GenomeDataset("g.fa", 32, vcf="v.vcf", samples="A,C")
    dataset.set_epoch(0)
    collator = Collator(tokenizer, masking=Masking(), repeat_weight=0.5)
    [plain] = Loader(
        [letters_of(item, expected, 32) for item in dataset], collator, 99, shuffle=False
    )
    [by_batch] = Loader(dataset, collator, 99, shuffle=False)
    [in_worker] = Loader(dataset, collator, 99, shuffle=False, num_workers=1)
    for batch in [by_batch, in_worker, collator(list(dataset))]:
        assert batch.keys() == plain.keys()
        assert all(torch.equal(batch[key], plain[key]) for key in plain)


def test_a_spawned_worker_shares_the_genotypes_and_a_pickle_reads_them_again(expected):
    dataset = GenomeDataset("g.fa", 64, vcf="v.vcf")
    items = [item.data for item in dataset]
    pickled = pickle.dumps(dataset)
    Path("v.vcf").rename("gone")
    loader = DataLoader(
        dataset, 100, collate_fn=list, num_workers=1, multiprocessing_context="spawn"
    )
    assert [item.data for batch in loader for item in batch] == items
    Path("gone").rename("v.vcf")
    del dataset, loader
    assert [item.data for item in pickle.loads(pickled)] == items


def test_a_haploid_sample_has_one_item_for_a_window():
    write_fasta({"1": "ACGTACGT", "X": "GGCC", "M": "AA"})
    write_vcf([Row("1", 1, "A", "C", ["0|1", "0/1"]), Row("X", 1, "G", "T", ["1", "0|1"])], "ST")
    with pytest.raises(InputError, match='unphased="order"'):
        GenomeDataset("g.fa", 8, vcf="v.vcf")
    with pytest.warns(UserWarning, match="no row on the record M"):
        dataset = GenomeDataset("g.fa", 8, vcf="v.vcf", unphased="order")
    on_x = [
        (item.sample, item.haplotype, item.data) for item in dataset if item.location.name == "X"
    ]
    assert on_x == [("S", 1, b"TGCC"), ("T", 1, b"GGCC"), ("T", 2, b"TGCC")] and len(dataset) == 11
    with pytest.raises(SettingError, match="need vcf="):
        GenomeDataset("g.fa", samples="S")

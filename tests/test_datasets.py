"""Strides, splits by chromosome, and mixtures of genomes."""

import contextlib
import pickle
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from conftest import FIXTURES, SLICE, fasta, letters
from torch.utils.data import DataLoader, random_split
from transformers import BertForMaskedLM, Trainer, TrainingArguments
from writers import write_two_bit

import motiftok
from motiftok.msa import AlignmentDataset
from motiftok.torch import Collator, GenomeDataset, Loader, Mixture, StoreDataset, Window
from motiftok.train import bert_config, evaluate, pretrain

DNA = letters(SLICE).upper()
NAMES = ["chr1", "chr8", "8_alt", "chrIX", "chr18", "chrX", "chrY", "chrM"]


def spans(dataset):
    return [window.location[1:3] for window in dataset]


def write_genome(path, names=NAMES, length=40):
    records = (f">{name}\n{DNA[length * at :][:length]}\n" for at, name in enumerate(names))
    Path(path).write_text("".join(records))
    return path


def test_a_stride_goes_on_until_a_window_reaches_the_end():
    lengths = range(14)
    Path("g.fa").write_text(fasta(*(DNA[:length] for length in lengths)))
    for window in [1, 4, 5]:
        for stride in [1, 2, 4, 5, 7]:
            expected = []
            for length in lengths:
                for start in range(0, length, stride):
                    expected.append((start, min(start + window, length)))
                    if start + window >= length:
                        break
            dataset = GenomeDataset("g.fa", window, stride=stride)
            assert spans(dataset) == expected
            assert [item.data.decode() for item in dataset] == [DNA[a:b] for a, b in expected]


def test_a_stride_on_the_minus_strand_in_a_store_and_in_an_alignment(tokenizer):
    Path("g.fa").write_text(fasta(DNA[:100]))
    Path("r.bed").write_text("s0 10 31 x 0 -\n")
    options = dict(regions="r.bed", stranded=True)
    windows = GenomeDataset("g.fa", 10, stride=6, **options)
    assert spans(windows) == [(21, 31), (15, 25), (10, 19)]
    tokenizer.tokenize_file("g.fa", "store", **options)
    assert spans(StoreDataset("store", 10, stride=6)) == spans(windows)
    alignment = motiftok.Alignment(FIXTURES / "v2/alignment.zarr")
    split = dict(split="test", validation="none", test=1)
    assert spans(AlignmentDataset(alignment, 2, stride=1, **split))[:2] == [(0, 2), (1, 3)]


@pytest.mark.parametrize(
    "rules", [{}, {"validation": "1,X", "test": "none"}, {"test": [18], "keep": "all"}]
)
def test_a_split_has_the_windows_of_the_corpus(rules):
    write_genome("g.fa")
    motiftok.make_corpus("g.fa", "corpus", variant="nucleotide", window=20, **rules)
    for split in ["train", "validation", "test"]:
        if stored := [window.location for window in StoreDataset(f"corpus/{split}")]:
            windows = GenomeDataset("g.fa", 20, split=split, **rules)
            assert [window.location for window in windows] == stored


def test_a_split_also_chooses_among_regions_and_chromosomes():
    write_genome("g.fa")
    Path("r.bed").write_text("8 0 5\nchr1 5 9\nchrX 1 2\n")
    assert spans(GenomeDataset("g.fa", None, regions="r.bed", split="validation")) == [(0, 5)]
    both = GenomeDataset("g.fa", None, split="train", chromosomes=[8, 18])
    assert [window.location.name for window in both] == ["chr18"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stride": 0}, "stride= must be"),
        ({"window": None, "stride": 3}, "stride= needs a window"),
        ({"split": "dev"}, "split= is train, validation or test"),
        ({"test": 18}, "test= has no effect"),
        ({"split": "train", "test": 7}, "chromosome 7, which test= names"),
        ({"split": "train", "test": 8}, "both"),
        ({"split": "test", "test": "none"}, "test= names its chromosomes"),
    ],
)
def test_options_that_cannot_be_met_are_refused(options, message):
    with pytest.raises(motiftok.Error, match=message):
        GenomeDataset(write_genome("g.fa"), **options)


@pytest.fixture
def genomes():
    """Of 30 and of 10 windows."""
    large = write_genome("large.fa", ["large"], 600)
    small = write_genome("small.fa", ["small"], 200)
    return [GenomeDataset(path, 20, reverse_complement=True) for path in [large, small]]


def test_without_weights_a_mixture_is_its_datasets_end_to_end(genomes):
    mixture = Mixture(genomes)
    for dataset in [mixture, *genomes]:
        dataset.set_epoch(3)
    expected = [(at, item.data, item.location) for at in range(2) for item in genomes[at]]
    assert [(item.genome, item.data, item.location) for item in mixture] == expected
    assert [item.index for item in mixture] == list(range(40)) and mixture[-1].index == 39


def test_weights_are_shares_of_every_epoch_and_all_windows_come_equally_often(genomes):
    mixture = Mixture(genomes, [3, 5])
    seen = Counter()
    for epoch in range(2):
        mixture.set_epoch(epoch)
        items = list(mixture)
        assert Counter((item.genome, item.location.name) for item in items) == {
            (0, "large"): 15,
            (1, "small"): 25,
        }
        seen.update(item.location[:2] for item in items)
        assert {item.location.start < 300 for item in items[:15]} == {False, True}
        assert len({item.location for item in items[15:]}) > 10
    assert seen == {("large", 20 * at): 1 for at in range(30)} | {
        ("small", 20 * at): 5 for at in range(10)
    }
    assert {item.genome for item in Mixture(genomes, [0, 1e308])} == {1}


def test_a_mixture_follows_the_epochs_of_loaders_and_their_workers(genomes, tokenizer):
    def labels(loader):
        return torch.cat([batch["labels"] for batch in loader]).tolist()

    mixture = Mixture(genomes, [1, 1])
    collator = Collator(tokenizer)
    loader = Loader(mixture, collator, 8, shuffle=False)
    expected = [labels(loader), labels(loader)]
    assert expected[0] != expected[1]
    copy = pickle.loads(pickle.dumps(mixture))
    plain = DataLoader(copy, 8, collate_fn=collator, num_workers=1, persistent_workers=True)
    for epoch in range(2):
        copy.set_epoch(epoch)
        assert labels(plain) == expected[epoch]


def test_a_weighted_mixture_is_made_of_parts_and_is_not_split_itself(genomes, tokenizer):
    parts = zip(*(random_split(windows, [0.8, 0.2]) for windows in genomes), strict=True)
    train, held_out = (Mixture(datasets, [1, 3]) for datasets in parts)
    seen = []
    for mixture in [train, held_out]:
        seen.append(set())
        for epoch in range(4):
            mixture.set_epoch(epoch)
            seen[-1].update(window.location[:2] for window in mixture)
    assert [len(places) for places in seen] == [32, 8] and not seen[0] & seen[1]
    for dataset in [train, train + genomes[0]]:
        with pytest.raises(motiftok.SettingError, match="share their windows"):
            Loader(random_split(dataset, [0.5, 0.5])[0], Collator(tokenizer), 4)
    assert len(Loader(random_split(Mixture(genomes), [0.5, 0.5])[0], Collator(tokenizer), 4)) == 5


def test_a_mixture_refuses_what_it_cannot_honour(genomes):
    for weights in [[1], [1, -1], [0, 0], [1, float("nan")], [1, 1e-9]]:
        with pytest.raises(motiftok.SettingError, match="weights="):
            Mixture(genomes, weights)
    with pytest.raises(motiftok.SettingError, match="dataset 1 .* no window"):
        Mixture([genomes[0], GenomeDataset("small.fa", chromosomes=[])])
    with pytest.raises(TypeError, match="not str"):
        Mixture(["large.fa"])
    with pytest.raises(TypeError, match="Mixture"):
        GenomeDataset(["large.fa", "small.fa"])


@pytest.mark.parametrize("path", ["masked.fa", "masked.2bit"])
def test_a_genomes_windows_get_the_weights_of_their_case_in_the_file(path):
    bases = DNA[:70] + DNA[70:130].lower() + "NNN" + DNA[133:150].lower() + DNA[150:256]
    Path("masked.fa").write_text(f">a\n{bases}\n")
    write_two_bit("masked.2bit", {"a": bases})
    dataset = GenomeDataset(path, 32, shift=9, reverse_complement=True)
    tokenizer = motiftok.Tokenizer(variant="nucleotide", device="cpu")
    collator = Collator(tokenizer, None, repeat_weight=0.25, special_tokens=False)
    for source in [dataset, Mixture([dataset]), pickle.loads(pickle.dumps(dataset))]:
        source.set_epoch(0)
        windows = list(source)
        assert {window.location.strand for window in windows} == {"+", "-"}
        for window, weights in zip(windows, collator(windows)["loss_weight"], strict=True):
            _, start, end, strand = window.location
            in_file = bases[start:end] if strand == "+" else bases[start:end][::-1]
            assert weights.tolist() == [0.25 if letter.islower() else 1 for letter in in_file]
            assert window.data.isupper()
    with pytest.raises(motiftok.InputError, match="was replaced"):
        collator([replace(dataset[0], data=b"ACGT")])


def test_windows_from_workers_share_their_datasets_look_up_of_case():
    dataset = GenomeDataset(write_genome("g.fa"), 16)
    returned = pickle.loads(pickle.dumps(dataset[0]))
    assert returned._restore_case.func.__self__ is dataset._reader


def test_pretraining_weighs_tokens_by_their_case():
    tokenizer = motiftok.Tokenizer(variant="nucleotide", device="cpu")
    model = BertForMaskedLM(bert_config(tokenizer, layers=1, width=16, dropout=0))
    windows = [Window(DNA[:200], 0, 0), Window("a" * 200, 1, 0)]
    weighted = Collator(tokenizer, repeat_weight=0)(windows)
    expected = evaluate(model, [Collator(tokenizer)(windows[:1])])
    assert evaluate(model, [Collator(tokenizer)(windows)]) != pytest.approx(expected)
    assert evaluate(model, [weighted]) == pytest.approx(expected)
    assert pretrain(model, [weighted], 1) == [pytest.approx(expected)]


def test_a_plain_trainer_weighs_repeats_and_a_batch_with_no_label_harms_no_weight():
    tokenizer = motiftok.Tokenizer(variant="nucleotide", device="cpu")
    model = BertForMaskedLM(bert_config(tokenizer, layers=1, width=16, dropout=0))
    settings = TrainingArguments("out", use_cpu=True, report_to=[], disable_tqdm=True)

    def trainer(windows, **options):
        return Trainer(model, settings, Collator(tokenizer, **options), windows, windows)

    def loss(windows, **options):
        return trainer(windows, **options).evaluate()["eval_loss"]

    windows = [Window(DNA[:200], 0, 0), Window("a" * 200, 1, 0)]
    assert loss(windows, repeat_weight=0) == pytest.approx(loss(windows[:1]))
    assert loss(windows) != pytest.approx(loss(windows[:1]))
    assert trainer([Window("N" * 50, 0, 0)]).train().training_loss == 0
    assert all(weights.isfinite().all() for weights in model.parameters())


@pytest.fixture
def corpus():
    """Of windows whose length no row of bases divides, with repeats and unknown bases."""
    bases = DNA[:90] + DNA[90:200].lower() + "N" * 50 + DNA[250:300] + "nR" + letters(SLICE)[:900]
    Path("g.fa").write_text(
        f">Y\n{DNA[:99]}\n>1\n{bases}\n>8\n{DNA[:99].lower()}\n>2\n{bases[7:]}\n"
    )
    options = dict(select=["CTCF", "SP1"], alpha=0.01, mode="non-overlap", window=63, test="none")
    motiftok.make_corpus("g.fa", "corpus", **options)
    return "corpus"


@pytest.mark.parametrize("predict", ["bases", "tokens"])
@pytest.mark.parametrize("options", [{}, {"repeat_weight": 0.5, "details": True}])
def test_a_corpus_gives_the_batches_of_its_genome(corpus, predict, options):
    masking = motiftok.Masking(predict=predict)
    fresh = Collator(motiftok.Tokenizer.load("corpus/tokenizer"), masking, spans=True, **options)
    windows = GenomeDataset("g.fa", 63, split="train", test="none", max_unknown=0.05)
    whole = [at for at, (start, end) in enumerate(spans(windows)) if end - start == 63]
    windows = Mixture([torch.utils.data.Subset(windows, whole)])
    expected = list(Loader(windows, fresh, 16))
    stored = StoreDataset("corpus/train")
    collator = Collator(masking=masking, spans=True, **options)
    for dataset, workers in [(stored, 0), (Mixture([stored]), 1)]:
        batches = list(Loader(dataset, collator, 16, num_workers=workers))
        torch.testing.assert_close(batches, expected, rtol=0, atol=0)


def test_a_corpus_is_cut_into_smaller_windows_and_goes_only_with_its_tokenizer(corpus, tokenizer):
    windows = StoreDataset("corpus/validation", 25, stride=19)
    assert [window.data.letters.decode() for window in windows] == [
        DNA[start:end].lower() for start, end in [(0, 25), (19, 44), (38, 63)]
    ]
    with pytest.raises(motiftok.SettingError, match="another tokenizer"):
        Collator(tokenizer)([windows[0]])
    Path("corpus/validation").rename("moved")
    with pytest.raises(motiftok.SettingError, match="give it to the collator"):
        Collator()([StoreDataset("moved")[0]])


REFSEQ = {
    "NC_000001.11": "chromosome 1, GRCh38.p14 Primary Assembly",
    "NT_187361.1": "chromosome 1 unlocalized genomic scaffold, GRCh38.p14 Primary Assembly",
    "NC_000008.11": "chromosome 8, GRCh38.p14 Primary Assembly",
    "NC_000009.12": "chromosome 9, GRCh38.p14 Primary Assembly",
    "NC_000024.10": "chromosome Y, GRCh38.p14 Primary Assembly",
    "NT_187382.1": "unplaced genomic scaffold, GRCh38.p14 Primary Assembly",
    "NW_013171804.1": "chromosome 9 genomic patch of type NOVEL, GRCh38.p14 PATCHES",
    "NT_187565.1": "chromosome 8 genomic scaffold, GRCh38.p14 alternate locus group",
}


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({}, [[0], [2], [3]]),
        ({"keep": "all", "validation": "8,NC_000008"}, [[0, 1, 4, 5], [2, 7], [3, 6]]),
        ({"keep": "all", "validation": "NC_000001", "test": "Y"}, [[2, 3, 5, 6, 7], [0, 1], [4]]),
    ],
)
def test_refseqs_chromosomes_and_their_contigs_are_known_by_their_descriptions(rules, expected):
    text = index = ""
    for name, description in REFSEQ.items():
        text += f">{name} Homo sapiens {description}\n"
        index += f"{name}\t4\t{len(text)}\t4\t5\n"
        text += "ACGT\n"
    for path, content in [("g.fna", text), ("indexed.fna", text), ("indexed.fna.fai", index)]:
        Path(path).write_text(content)
    options = dict(variant="nucleotide", window=4, **rules)
    # So small a genome is mostly contigs, which is worth a warning where they are left out.
    with contextlib.nullcontext() if rules else pytest.warns(UserWarning, match="are unused"):
        motiftok.make_corpus("g.fna", "corpus", **options)
    for split, places in zip(["train", "validation", "test"], expected, strict=True):
        genomes = (GenomeDataset(path, split=split, **rules) for path in ["g.fna", "indexed.fna"])
        for dataset in [StoreDataset(f"corpus/{split}"), *genomes]:
            assert [list(REFSEQ).index(window.location.name) for window in dataset] == places


def test_a_dataset_takes_peaks_as_the_command_does():
    genome = write_genome("g.fa")
    peak = "\t.\t0\t.\t1\t1\t1\t"
    Path("p.bed").write_text(f"1\t10\t30{peak}4\n1\t30\t40{peak}9\nchrUn\t0\t9{peak}1\n")
    with pytest.raises(motiftok.InputError, match="clip=True"):
        GenomeDataset(genome, None, regions="p.bed", summit=3)
    with pytest.warns(UserWarning) as caught:
        peaks = GenomeDataset(genome, None, regions="p.bed", summit=3, clip=True, skip_missing=True)
    assert spans(peaks) == [(11, 18), (36, 40)] and len(caught) == 2
    with pytest.raises(motiftok.SettingError, match="summit= needs regions="):
        GenomeDataset(genome, summit=3)


def test_a_shift_that_can_move_nothing_gets_a_warning():
    Path("p.bed").write_text("chr1\t10\t30\n")
    with pytest.warns(UserWarning, match="moves nothing"):
        GenomeDataset(write_genome("g.fa"), None, regions="p.bed", shift=5)

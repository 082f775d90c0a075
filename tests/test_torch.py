"""Datasets, the collator and the loader."""

import json
from itertools import islice
from pathlib import Path

import pytest
import torch
from conftest import FIXTURES, SLICE, fasta, letters, run, torchrun
from torch.utils.data import DataLoader

import motiftok
from motiftok.torch import Collator, GenomeDataset, Loader, StoreDataset

TOKENS = motiftok.Masking(predict="tokens")
DNA = letters(SLICE).upper()


def turned(bases):
    return bases.translate(str.maketrans("ACGT", "TGCA"))[::-1]


def listed(batches):
    return [{name: tensor.tolist() for name, tensor in batch.items()} for batch in batches]


def test_windows_and_regions_hold_the_genomes_bases(human):
    windows = GenomeDataset(human, 2000)
    assert [w.location[:3] for w in windows][3:6] == [
        ("s0", 6000, 8000),
        ("s0", 8000, 9003),
        ("s1", 0, 2000),
    ]
    assert windows[2].data.decode() == f"{DNA[4000:5000]}NNN{DNA[5000:5997]}"
    assert len(GenomeDataset(human, 2000, max_unknown=0, chromosomes=["s0"])) == 4
    Path("r.bed").write_text("s1 10 35 x 0 -\n")
    regions = GenomeDataset(human, 10, regions="r.bed", stranded=True)
    assert b"".join(window.data for window in regions).decode() == turned(DNA[9010:9035])
    with pytest.raises(motiftok.InputError, match="chr1; the first are s0"):
        GenomeDataset(human, chromosomes=["chr1"])


def test_shifts_and_strands_change_with_the_epoch_and_stay_in_the_record():
    Path("g.fa").write_text(fasta(DNA[:1000]))
    windows = GenomeDataset("g.fa", 100, shift=20, reverse_complement=True)
    places = set()
    for epoch in range(8):
        windows.set_epoch(epoch)
        for window in windows:
            _, start, end, strand = window.location
            assert abs(start - 100 * window.index) <= 20 and start >= 0 and end == start + 100
            assert window.data.decode() == (
                DNA[start:end] if strand == "+" else turned(DNA[start:end])
            )
            places.add((start - 100 * window.index, strand))
    assert len(places) > 30


@pytest.mark.parametrize("mode", ["overlap", "non-overlap"])
def test_a_store_gives_the_batches_of_its_genome(human, mode):
    Path("r.bed").write_text("s0 0 6000 x 0 +\ns1 5 999 x 0 -\n")
    run(
        "tokenize",
        human,
        "--regions",
        "r.bed",
        "--stranded",
        "--window",
        300,
        "--mode",
        mode,
        "-o",
        "out",
    )
    windows = GenomeDataset(human, 300, regions="r.bed", stranded=True)
    fresh = Loader(windows, Collator(motiftok.Tokenizer(mode=mode), TOKENS, spans=True), 7)
    assert listed(Loader(StoreDataset("out"), Collator(None, TOKENS, spans=True), 7)) == listed(
        fresh
    )
    assert [w.location for w in StoreDataset("out")] == [w.location for w in windows]


def test_a_store_of_chromosomes_is_cut_into_windows(human):
    run("tokenize", human, "-o", "out")
    batches = Loader(
        StoreDataset("out", 512), Collator(masking=None, special_tokens=False), 5, shuffle=False
    )
    ids = torch.cat([batch["input_ids"][batch["attention_mask"] == 1] for batch in batches])
    assert ids.tolist() == [id for tokens in motiftok.Store("out") for id in tokens.ids]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_plain_data_loader_gives_the_same_batches(human, tokenizer, method):
    windows = GenomeDataset(human)
    windows.set_epoch(0)
    collator = Collator(tokenizer)
    plain = DataLoader(
        windows, 8, collate_fn=collator, num_workers=1, multiprocessing_context=method
    )
    assert listed(plain) == listed(Loader(windows, collator, 8, shuffle=False))


def test_a_run_resumed_in_its_second_epoch_repeats_nothing(human, tokenizer):
    def start(**options):
        windows = GenomeDataset(human, 400, shift=9, reverse_complement=True)
        return Loader(windows, Collator(tokenizer), 4, seed=5, **options)

    def steps(loader, count):
        return listed(islice((batch for _ in range(3) for batch in loader), count))

    whole = steps(start(), 24)
    assert whole[:8] != whole[8:16]
    for stop in [8, 11]:
        first = start()
        second = start(num_workers=2)
        done = steps(first, stop)
        second.load_state_dict(json.loads(json.dumps(first.state_dict())))
        assert done + steps(second, 24 - stop) == whole
    with pytest.raises(motiftok.SettingError, match="another"):
        start(shuffle=False).load_state_dict(first.state_dict())


def test_two_ranks_with_two_workers_each_share_thirteen_windows():
    Path("g.fa").write_text(fasta(DNA[:1300]))
    Path("ranks.py").write_text("""
import json, pathlib, torch
from motiftok.torch import GenomeDataset, Loader
torch.distributed.init_process_group("gloo")
collate = lambda windows: {"index": torch.tensor([window.index for window in windows])}
loader, steps = Loader(GenomeDataset("g.fa", 100), collate, 4, num_workers=2), []
for batch in loader:
    torch.distributed.barrier()
    steps.append(batch["index"].tolist())
pathlib.Path(f"{torch.distributed.get_rank()}.json").write_text(json.dumps(steps))
torch.distributed.destroy_process_group()
""")
    torchrun("ranks.py")
    ranks = [json.loads(Path(f"{rank}.json").read_text()) for rank in range(2)]
    assert [list(map(len, steps)) for steps in ranks] == [[4, 2], [4, 2]]
    assert len({index for steps in ranks for step in steps for index in step}) == 12


def test_a_fault_in_a_batch_reaches_the_caller(tokenizer):
    with pytest.raises(motiftok.InputError, match="'E'"):
        list(Loader(["ACGT", "AEGT"], Collator(tokenizer), 1))


def test_a_shift_keeps_a_window_in_its_region():
    Path("g.fa").write_text(fasta(DNA[:300] + "N" * 50 + DNA[350:1000]))
    Path("r.bed").write_text("s0 300 450 x 0 +\ns0 600 730 x 0 -\n")
    options = dict(regions="r.bed", stranded=True, shift=40, max_unknown=0.5)
    windows = GenomeDataset("g.fa", 50, **options)
    places = {windows.item(at, epoch).location[1:] for at in range(5) for epoch in range(30)}
    for strand, region in [("+", (300, 450)), ("-", (600, 730))]:
        starts, ends = zip(*(place[:2] for place in places if place[2] == strand), strict=True)
        assert region[0] <= min(starts) and max(ends) == region[1] and len(starts) > 20
    whole = GenomeDataset("g.fa", None, **options)
    assert [window.location[1:3] for window in whole] == [(300, 450), (600, 730)]


def test_a_store_goes_only_with_its_own_tokenizer(human, tokenizer):
    run("tokenize", human, "--window", 500, "-o", "same")
    run("tokenize", human, "--window", 500, "--mode", "non-overlap", "-o", "other")
    same = StoreDataset("same")
    same.set_epoch(0)
    other = StoreDataset("other")
    collate = Collator(tokenizer, TOKENS)
    assert listed([collate([same[0]])]) == listed([Collator(None, TOKENS)([same[0]])])
    mixed = collate([same[0], GenomeDataset(human, 500)[1]])
    assert listed([mixed]) == listed([collate([same[0], same[1]])])
    with pytest.raises(motiftok.SettingError, match="another tokenizer"):
        collate([other[0]])
    with pytest.raises(motiftok.InputError, match="different tokenizers"):
        Collator(None, TOKENS)([same[0], other[0]])


def test_without_masking_the_items_labels_are_in_the_batch(tokenizer):
    def labels(first, second, name="labels", **options):
        items = [{"sequence": "ACG", name: first}, {"sequence": "A", name: second}]
        [batch] = Loader(items, Collator(tokenizer, None, **options), 2, shuffle=False)
        return batch["labels"].tolist()

    assert labels(1, 0) == labels(1, 0, "label") == [1, 0]
    assert labels([0.5, 1], torch.tensor([2, 3])) == [[0.5, 1], [2, 3]]
    assert labels([7, 8, 9], [6]) == [[-100, 7, 8, 9, -100], [-100, 6, -100, -100, -100]]
    with pytest.raises(motiftok.InputError, match="one shape"):
        labels([1, 2], [1])
    with pytest.raises(motiftok.InputError, match="every item"):
        Collator(tokenizer, None)([{"sequence": "A", "labels": 1}, {"sequence": "C"}])
    tokenized = {"input_ids": [2, 5, 6, 7, 3], "labels": [-100, 1, 2, 3, -100]}
    batch = Collator(tokenizer, None, max_length=4, truncation=True)([tokenized])
    assert batch["input_ids"].tolist() == [[2, 5, 6, 3]]
    assert batch["labels"].tolist() == [[-100, 1, 2, -100]]


def test_a_collator_reads_no_keys_as_dna_and_errors_name_keywords(human, tokenizer):
    with pytest.raises(TypeError, match="not a dict"):
        Collator(tokenizer)({"a": "ACGT"})
    Path("r.bed").write_text("s0 0 9 x 0 ?\n")
    with pytest.raises(motiftok.InputError, match="stranded=True needs"):
        GenomeDataset(human, regions="r.bed", stranded=True)


def test_the_loaders_state_of_the_last_release_goes_on_as_it_did():
    def describe(windows):
        places = [[w.index, w.epoch, w.location.start, w.location.strand == "-"] for w in windows]
        return {"places": torch.tensor(places)}

    saved = json.loads((FIXTURES / "v1/loader.json").read_text())
    windows = GenomeDataset(FIXTURES / "v1/input.fa", 10, shift=3, reverse_complement=True)
    loader = Loader(windows, describe, 3, seed=5)
    loader.load_state_dict(saved["state"])
    assert [place for batch in loader for place in batch["places"].tolist()] == saved["rest"]

"""A batch's windows are read in one call, and are those that the dataset gives one by one."""

import copy
import pickle
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest
import torch
from conftest import SLICE, letters
from torch.utils.data import DataLoader, Subset
from writers import write_bgzip, write_two_bit

import motiftok
from motiftok.torch import Collator, GenomeDataset, Loader
from motiftok.torch._reader import GenomeReader

DNA = letters(SLICE).upper()
BASES = DNA[:70] + DNA[70:130].lower() + "NNN" + DNA[133:150].lower() + DNA[150:301]
ORDER = [9, 0, 3, 3, -1, 2, 5, 4]
TOKENIZER = motiftok.Tokenizer(variant="nucleotide", device="cpu")


def genome(path="g.2bit", kind=GenomeDataset):
    text = f">a\n{BASES}\n"
    if path.endswith(".2bit"):
        write_two_bit(path, {"a": BASES})
    elif path.endswith(".gz"):
        write_bgzip(path, text.encode())
    else:
        Path(path).write_text(text)
    if path.startswith("indexed"):
        Path(f"{path}.fai").write_text(f"a\t{len(BASES)}\t3\t{len(BASES)}\t{len(BASES) + 1}\n")
    dataset = kind(path, 32, shift=9, reverse_complement=True, seed=7)
    dataset.set_epoch(0)
    return dataset


def assert_equal(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def one_by_one(dataset, epoch=0):
    return [dataset.item(index % len(dataset), epoch) for index in ORDER]


@pytest.mark.parametrize("repeat_weight", [None, 0.25])
@pytest.mark.parametrize("path", ["g.2bit", "plain.fa", "indexed.fa", "indexed.fa.gz"])
def test_a_batch_takes_one_read_and_equals_its_windows_one_by_one(path, repeat_weight):
    dataset = genome(path)
    collator = Collator(TOKENIZER, repeat_weight=repeat_weight, spans=True)
    expected = [collator(one_by_one(dataset, epoch)) for epoch in range(2)]
    assert repeat_weight is None or (expected[0]["loss_weight"] == repeat_weight).any()
    part = Subset(dataset, ORDER)
    ours = Loader(part, collator, 8, shuffle=False)
    with patch.object(GenomeReader, "read", autospec=True, side_effect=GenomeReader.read) as read:
        assert_equal([*ours, *ours], expected)
    assert read.call_count == 2
    dataset.set_epoch(1)
    assert_equal(list(DataLoader(part, 8, collate_fn=collator)), expected[1:])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_workers_do_the_reading():
    dataset = genome()
    collator = Collator(TOKENIZER)
    expected = [collator(one_by_one(dataset))]
    part = Subset(dataset, ORDER)
    with patch.object(GenomeReader, "read", autospec=True, side_effect=GenomeReader.read) as read:
        assert_equal(list(Loader(part, collator, 8, shuffle=False, num_workers=1)), expected)
        assert_equal(list(DataLoader(part, 8, collate_fn=collator, num_workers=1)), expected)
    assert read.call_count == 0


def test_a_batch_behaves_as_a_list_and_a_change_to_it_counts():
    dataset = genome()
    expected = one_by_one(dataset)
    batch = lambda: dataset._read_batch(ORDER)  # noqa: E731
    assert batch() == copy.copy(batch()) == pickle.loads(pickle.dumps(batch())) == expected
    assert batch()[2:4] + expected[:1] == [*expected[2:4], expected[0]]
    changed = batch()
    for windows in [changed, expected]:
        windows.sort(key=lambda window: window.index)
        del windows[0]
    assert_equal(Collator(TOKENIZER)(changed), Collator(TOKENIZER)(expected))
    with pytest.raises(IndexError):
        dataset._read_batch([0, len(dataset)])
    with pytest.raises(motiftok.InputError, match="empty"):
        Collator(TOKENIZER)(dataset._read_batch([]))


def test_a_subclass_or_a_wrapper_keeps_its_own_items():
    class Shortened(GenomeDataset):
        def __getitem__(self, index):
            return replace(super().__getitem__(index), data=b"AC")

    class Wrapper:
        inner = genome()

        def __len__(self):
            return len(self.inner)

        def __getitem__(self, index):
            return "AC"

        def __getattr__(self, name):
            return getattr(self.inner, name)

    collator = Collator(TOKENIZER)
    for loader in [
        DataLoader(genome(kind=Shortened), 4, collate_fn=collator),
        Loader(genome(kind=Shortened), collator, 4),
        DataLoader(Wrapper(), 4, collate_fn=collator),
        Loader(Wrapper(), collator, 4),
        Loader(Subset(Wrapper(), range(4)), collator, 4),
    ]:
        assert next(iter(loader))["input_ids"].shape == (4, 4)


def test_shifts_and_strands_are_the_pinned_ones():
    places = [window.location[1:] for window in one_by_one(genome(), epoch=3)[:4]]
    assert places == [(288, 301, "+"), (0, 32, "-"), (102, 134, "+"), (102, 134, "+")]


@pytest.mark.parametrize("variant", ["nucleotide", "motif-k6-ov", "motif-k6-no"])
@pytest.mark.parametrize("tile", [1, 10, 64])
def test_exactly_the_tokens_over_chosen_bases_are_masked(variant, tile):
    tokenizer = motiftok.Tokenizer(variant=variant, device="cpu")
    masking = motiftok.Masking(tile=tile, probability=0.1, predict="tokens")
    collator = Collator(tokenizer, masking, spans=True, max_length=300, truncation=True)
    [batch] = Loader([DNA[at : at + 333] for at in range(8)], collator, 8, shuffle=False)
    for index, (spans, labels) in enumerate(zip(batch["spans"], batch["labels"], strict=True)):
        chosen = masking.chosen(333, index=index)
        assert (labels != -100).tolist() == [chosen[a:b].any() for a, b in spans.tolist()]

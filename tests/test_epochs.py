"""Masks, shifts and strands follow the epoch, whatever lies between a dataset and its loader."""

from pathlib import Path

import pytest
import torch
from conftest import SLICE, fasta, letters
from torch.utils.data import (
    ConcatDataset,
    DataLoader,
    DistributedSampler,
    Subset,
    get_worker_info,
    random_split,
)
from transformers import BertForMaskedLM, Trainer, TrainingArguments

import motiftok
from motiftok.torch import Collator, GenomeDataset, Loader
from motiftok.train import bert_config

DNA = letters(SLICE)
BASES = motiftok.Tokenizer(variant="nucleotide", device="cpu")
COLLATE = Collator(BASES)
PERSISTENT = {"num_workers": 1, "persistent_workers": True}


class UsersWrapper:
    def __init__(self, inner):
        self.parts = {"only": inner}

    def __len__(self):
        return len(self.parts["only"])

    def __getitem__(self, index):
        return self.parts["only"][index]


WRAPPERS = {
    "bare": lambda windows: windows,
    "subset": lambda windows: Subset(windows, range(8)),
    "sum": lambda windows: Subset(windows, range(3)) + Subset(windows, range(3, 8)),
    "user's": lambda windows: UsersWrapper(ConcatDataset([windows])),
}
each_wrapper = pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)


@pytest.fixture
def windows():
    Path("g.fa").write_text(fasta(DNA[:800]))
    return GenomeDataset("g.fa", 100, shift=20, reverse_complement=True)


def rows(batches):
    """The masked ids of each window, which show its shift and strand too."""
    return sorted(row for batch in batches for row in batch["input_ids"].tolist())


def in_epoch(windows, epoch, indices=range(8)):
    return rows([COLLATE([windows.item(index, epoch) for index in indices])])


@each_wrapper
@pytest.mark.parametrize("workers", [{}, {"num_workers": 1}, PERSISTENT], ids=str)
def test_each_pass_of_a_data_loader_is_an_epoch_unless_one_is_set(windows, wrap, workers):
    expected = [in_epoch(windows, epoch) for epoch in range(6)]
    assert not any(row in expected[0] for row in expected[1])
    loader = DataLoader(wrap(windows), 4, collate_fn=COLLATE, **workers)
    assert [rows(loader), rows(loader)] == expected[:2]
    windows.set_epoch(5)
    assert rows(loader) == rows(loader) == expected[5]


def test_a_spawned_persistent_worker_follows_too(windows):
    options = PERSISTENT | {"multiprocessing_context": "spawn"}
    loader = DataLoader(Subset(windows, range(8)), 4, collate_fn=COLLATE, **options)
    assert [rows(loader), rows(loader)] == [in_epoch(windows, 0), in_epoch(windows, 1)]


def test_a_samplers_epoch_is_taken_and_one_that_is_never_set_freezes_nothing(windows):
    sampler = DistributedSampler(windows, num_replicas=1, rank=0)
    loader = DataLoader(windows, 4, sampler=sampler, collate_fn=COLLATE)
    assert [rows(loader), rows(loader)] == [in_epoch(windows, 0), in_epoch(windows, 1)]
    sampler.set_epoch(7)
    assert rows(loader) == in_epoch(windows, 7)


def test_other_loaders_and_a_users_worker_function_are_as_before(windows):
    assert type(iter(DataLoader([1, 2]))).__module__ == DataLoader.__module__

    def begin(worker):
        Path("worker").write_text(type(get_worker_info().dataset).__name__)

    loader = DataLoader(windows, 8, collate_fn=COLLATE, num_workers=1, worker_init_fn=begin)
    assert rows(loader) == in_epoch(windows, 0)
    assert Path("worker").read_text() == "GenomeDataset" and loader.worker_init_fn is begin


@each_wrapper
def test_our_loader_takes_any_wrapper(windows, wrap):
    windows.set_epoch(5)
    loader = Loader(wrap(windows), COLLATE, 3)
    assert [rows(loader), rows(loader)] == [in_epoch(windows, 0), in_epoch(windows, 1)]


def test_our_loader_takes_sums_and_splits(windows):
    both = Loader(windows + GenomeDataset("g.fa", 100), COLLATE, 4)
    assert rows(both) == sorted(in_epoch(windows, 0) + in_epoch(GenomeDataset("g.fa", 100), 0))
    part = random_split(windows, [5, 3])[0]
    loader = Loader(part, COLLATE, 4, num_workers=1)
    for epoch in range(2):
        assert rows(loader) == in_epoch(windows, epoch, part.indices)


def train(dataset, resume=None, evaluated=None, **arguments):
    """Three epochs of four steps. Returns the batches that the model trained on, and its weights."""
    torch.manual_seed(0)
    model = BertForMaskedLM(bert_config(BASES, layers=1, width=8, max_length=102))
    batches = []

    def record(module, positional, batch):
        if module.training:
            batches.append(batch)

    model.register_forward_pre_hook(record, with_kwargs=True)
    settings = TrainingArguments(
        "out",
        num_train_epochs=3,
        per_device_train_batch_size=2,
        save_steps=6,
        use_cpu=True,
        report_to=[],
        disable_tqdm=True,
        **arguments,
    )
    Trainer(model, settings, COLLATE, dataset, evaluated).train(resume)
    return batches, model.state_dict()


@pytest.mark.parametrize(
    ("wrapper", "arguments"),
    [
        ("bare", {}),
        ("sum", {"train_sampling_strategy": "sequential"}),
        ("subset", {"dataloader_num_workers": 1, "dataloader_persistent_workers": True}),
    ],
)
def test_trainer_follows_epochs_and_resumes_in_the_middle_of_one(windows, wrapper, arguments):
    dataset = WRAPPERS[wrapper](windows)
    whole, weights = train(dataset, **arguments)
    for epoch in range(3):
        assert rows(whole[4 * epoch : 4 * epoch + 4]) == in_epoch(windows, epoch)
    rest, resumed_weights = train(dataset, "out/checkpoint-6", **arguments)
    assert [rows([batch]) for batch in rest] == [rows([batch]) for batch in whole[6:]]
    torch.testing.assert_close(resumed_weights, weights, rtol=0, atol=0)


def test_an_evaluation_in_the_middle_of_an_epoch_leaves_that_epoch_alone(windows):
    batches, _ = train(windows, evaluated=windows, eval_strategy="steps", eval_steps=5)
    assert rows(batches[4:8]) == in_epoch(windows, 1)

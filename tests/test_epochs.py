"""Masks, shifts and strands follow the epoch, whatever lies between a dataset and its loader."""

from pathlib import Path

import pytest
import torch
from conftest import SLICE, fasta, letters
from torch.utils.data import ConcatDataset, DataLoader, Subset, random_split
from transformers import BertForMaskedLM, Trainer, TrainerCallback, TrainingArguments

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


def in_a_closure(inner):
    class Closure:
        def __len__(self):
            return len(inner)

        def __getitem__(self, index):
            return inner[index]

    return Closure()


WRAPPERS = {
    "closure": in_a_closure,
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


def are_all_new(*epochs):
    everything = [tuple(row) for epoch in epochs for row in epoch]
    return len(set(everything)) == len(everything)


@each_wrapper
@pytest.mark.parametrize("workers", [{}, {"num_workers": 1}, PERSISTENT], ids=str)
def test_a_data_loader_draws_from_pytorchs_generator_until_an_epoch_is_set(windows, wrap, workers):
    def two_passes():
        torch.manual_seed(0)
        loader = DataLoader(wrap(windows), 4, collate_fn=COLLATE, **workers)
        return rows(loader), rows(loader)

    drawn = two_passes()
    assert are_all_new(*drawn) and two_passes() == drawn
    loader = DataLoader(wrap(windows), 4, collate_fn=COLLATE, **workers)
    for epoch in [5, 5, 6]:
        windows.set_epoch(epoch)
        assert rows(loader) == in_epoch(windows, epoch)


def test_a_spawned_persistent_worker_follows_too(windows):
    options = PERSISTENT | {"multiprocessing_context": "spawn"}
    loader = DataLoader(Subset(windows, range(8)), 4, collate_fn=COLLATE, **options)
    for epoch in range(2):
        windows.set_epoch(epoch)
        assert rows(loader) == in_epoch(windows, epoch)


def test_importing_leaves_pytorchs_loader_as_it_is():
    assert DataLoader.__iter__.__code__.co_filename == DataLoader.__init__.__code__.co_filename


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


class SetEpoch(TrainerCallback):
    def __init__(self, dataset):
        self.dataset = dataset

    def on_epoch_begin(self, args, state, control, **others):
        self.dataset.set_epoch(int(state.epoch))


def train(dataset, resume=None, evaluated=None, callbacks=None, **arguments):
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
    Trainer(model, settings, COLLATE, dataset, evaluated, callbacks=callbacks).train(resume)
    return batches, model.state_dict()


def epochs_of(batches):
    return [rows(batches[at : at + 4]) for at in range(0, len(batches), 4)]


def test_trainer_sets_the_epoch_of_a_bare_dataset_and_a_wrapped_one_draws(windows):
    expected = [in_epoch(windows, epoch) for epoch in range(3)]
    part, evaluated = random_split(windows + windows, [8, 8], torch.Generator().manual_seed(0))
    batches, _ = train(part, evaluated=evaluated, eval_strategy="steps", eval_steps=5)
    assert are_all_new(*epochs_of(batches), *expected)
    batches, _ = train(windows)
    assert epochs_of(batches) == expected


@pytest.mark.parametrize(
    ("wrapper", "arguments"),
    [
        ("bare", {}),
        ("sum", {"train_sampling_strategy": "sequential"}),
        ("subset", {"dataloader_num_workers": 1, "dataloader_persistent_workers": True}),
    ],
)
def test_with_a_callback_trainer_resumes_in_the_middle_of_an_epoch(windows, wrapper, arguments):
    dataset = WRAPPERS[wrapper](windows)
    arguments = arguments | {"callbacks": [SetEpoch(windows)]}
    whole, weights = train(dataset, **arguments)
    assert epochs_of(whole) == [in_epoch(windows, epoch) for epoch in range(3)]
    rest, resumed_weights = train(dataset, "out/checkpoint-6", **arguments)
    assert [rows([batch]) for batch in rest] == [rows([batch]) for batch in whole[6:]]
    # Starting workers takes a draw from the generator that dropout uses. Persistent ones start at
    # another step in a resumed run, with any dataset.
    if "dataloader_persistent_workers" not in arguments:
        torch.testing.assert_close(resumed_weights, weights, rtol=0, atol=0)

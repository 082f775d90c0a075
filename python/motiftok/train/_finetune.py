"""Fine-tuning a pretrained model into classifiers of sequences."""

import copy
import hashlib
import pathlib
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING

from .._calls import Path, listed, listed_paths, named
from .._description import record
from .._errors import InputError, SettingError
from .._letters import check_batch
from .._options import Paths
from .._table import Table
from .._tokenizer import Tokenizer
from ..interpret._models import class_logits, evaluating, is_gpn, load, max_tokens, takes_model
from ..torch import Collator, Loader, Window
from . import _ranks
from ._f1 import macro_f1
from ._files import check_settings, staged, table_of
from ._folder import save_model
from ._loss import Batch
from ._results import Result, read_results, run_folder
from ._suites import Task, find_tasks, on_either_strand
from ._trainer import Schedule, check_positive, fit, precision_on, progress_bar, quietly


class _Settings(NamedTuple):
    epochs: int
    batch_size: int
    learning_rate: float
    precision: str
    processes: int


def finetune(
    model: Path,
    tasks: Paths,
    output: Path,
    *,
    tokenizer: Tokenizer | Path | None = None,
    seeds: int | Sequence[int] = (13, 42, 3407),
    epochs: int = 3,
    batch_size: int = 32,
    learning_rate: float = 1e-4,
    precision: str | None = None,
    truncate: bool = False,
) -> Table:
    """Trains a classifier for each task and seed, from the masked language model in the folder `model`.

    A path of `tasks` is one task, or a folder with tasks below it. Each run keeps the epoch with the best
    macro-F1 on the validation split, and scores it on the test split. A run that `output` holds already
    is not done again. The columns are `suite task seed epoch validation_f1 macro_f1`.
    """
    check_positive(epochs=epochs, batch_size=batch_size, learning_rate=learning_rate)
    seeds = list(dict.fromkeys(map(int, listed(seeds))))
    if not seeds or not all(0 <= seed < 1 << 32 for seed in seeds):
        raise SettingError(f"{named('seeds')} takes one or more numbers from 0 to 2**32 - 1")
    precision = precision_on(_ranks.join(), precision)
    settings = _Settings(epochs, batch_size, learning_rate, precision, _ranks.count())
    with quietly():
        base, tokenizer = load(model, tokenizer)
    kind = type(base).__name__
    has_classifier = type(base.config) in MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING
    if is_gpn(base) or kind.endswith("Classification") or not has_classifier:
        raise SettingError(f"{model} holds a {kind}, which cannot be fine-tuned on sequences")

    # Everything is read and checked first, so that a bad task does not end a run of days.
    found = _read_tasks(listed_paths("tasks", tasks))
    for task in found:
        _check_task(task, tokenizer, None if truncate else max_tokens(base))
    folder = pathlib.Path(output)
    identity = _identity(model, base, tokenizer)
    results = _ranks.on_first(lambda: _finished(folder, identity, found, seeds, settings))
    rows = []
    for task in found:
        for seed in seeds:
            result = results.get((task.suite, task.name, seed))
            if result is None:
                result = _run(base, tokenizer, identity, task, seed, settings, folder)
            rows.append((*result[:3], result.epoch, result.validation_f1, result.macro_f1))
    return table_of(["suite", "task", "seed", "epoch", "validation_f1", "macro_f1"], rows)


def _identity(folder: Path, model: Any, tokenizer: Tokenizer) -> str:
    """A hash of a model's configuration, weights and tokenizer."""
    found = hashlib.sha256(pathlib.Path(folder, "config.json").read_bytes())
    found.update(tokenizer.hash.encode())
    for _, weights in sorted(model.state_dict().items()):
        found.update(weights.float().cpu().numpy().tobytes())
    return found.hexdigest()[:32]


def _read_tasks(paths: Sequence[str]) -> list[Task]:
    tasks: dict[tuple[str, str], Task] = {}
    for path in paths:
        for task in find_tasks(pathlib.Path(path)):
            if tasks.setdefault((task.suite, task.name), task) != task:
                raise InputError(f"two tasks are named {task.name}; rename the folder of one")
    if not tasks:
        raise InputError("there is no task")
    return list(tasks.values())


def _check_task(task: Task, tokenizer: Tokenizer, limit: int | None) -> None:
    """`limit` is the most tokens that a sequence may have, with [CLS] and [SEP]."""
    if len(set(task.train.labels)) < 2:
        raise InputError(f"{task.name}: the training split has only one class")
    if unseen := {*task.validation.labels, *task.test.labels} - set(task.train.labels):
        raise InputError(f"{task.name}: no training example has the label {min(unseen)}")
    for sequence in (sequence for split in task.splits for sequence in split.sequences):
        # There are never more tokens than bases.
        if limit is not None and len(sequence) + 2 > limit:
            if (count := len(tokenizer.encode(sequence)) + 2) > limit:
                raise InputError(
                    f"{task.name}: a sequence has {count} tokens, and the model {limit} positions; "
                    f"{named('truncate', True)} keeps the first tokens of such a one"
                )
    trained_on = set(map(on_either_strand, task.train.sequences))
    if count := sum(on_either_strand(sequence) in trained_on for sequence in task.test.sequences):
        warnings.warn(
            f"{task.name}: {count} of {len(task.test.labels)} test sequences are also in the "
            "training split, on one strand or the other; they are kept, as they were published",
            stacklevel=3,
        )


def _finished(
    output: pathlib.Path, model: str, tasks: list[Task], seeds: list[int], settings: _Settings
) -> Mapping[tuple[str, str, int], Result]:
    """The runs that `output` holds. All must be of this model, and those of a task alike but for the seed."""
    output.mkdir(parents=True, exist_ok=True)
    results = read_results(output)
    digests = {(task.suite, task.name): task.digest() for task in tasks}
    for key, result in results.items():
        run = run_folder(output, *key)
        check_settings(run, {"model": result.model}, {"model": model})
        if (data := digests.get(key[:2])) is not None:
            stored = {"data": result.data, **result.settings}
            check_settings(run, stored, {"data": data, **settings._asdict()})
    for key in ((*task, seed) for task in digests for seed in seeds):
        if key not in results and (run := run_folder(output, *key)).exists():
            raise FileExistsError(f"{run} already exists, and holds no result of motiftok's")
    return results


def _classifier(base: Any, tokenizer: Tokenizer, task: Task) -> Any:
    """A new last layer on a copy of the pretrained weights."""
    config = copy.deepcopy(base.config)
    count = max(len(task.classes), *(1 + max(labels) for _, labels in task.splits))
    config.id2label = dict(enumerate(task.classes or map(str, range(count))))
    config.label2id = {name: label for label, name in config.id2label.items()}
    config.problem_type = "single_label_classification"
    # `score` takes this window, which must fit whatever the tokens are.
    longest = max(map(len, task.train.sequences))
    window = min(longest, (max_tokens(base) or longest + 2) - 2)
    record(config, tokenizer=tokenizer.hash, predict="classes", window=window)
    model = MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING[type(config)](config)
    # Only a classifier has BERT's pooler.
    model.base_model.load_state_dict(base.base_model.state_dict(), strict=False)
    return model.to(base.device)


def _run(
    base: Any,
    tokenizer: Tokenizer,
    identity: str,
    task: Task,
    seed: int,
    settings: _Settings,
    output: pathlib.Path,
) -> Result:
    torch.manual_seed(seed)
    model = _classifier(base, tokenizer, task)
    tokenize = Collator(tokenizer, None, max_length=max_tokens(model), truncation=True)

    def collate(windows: list[Window]) -> Batch:
        labels = torch.tensor([task.train.labels[window.index] for window in windows])
        return tokenize(windows) | {"labels": labels}

    def guesses(sequences: list[str]) -> NDArray[np.int64]:
        return predict(model, tokenizer, sequences, batch_size=settings.batch_size, truncate=True)

    loader = Loader(
        task.train.sequences, collate, settings.batch_size, seed=seed, device=model.device
    )
    scores: list[float] = []
    best_weights = {}

    def validate(step: int, loss: torch.Tensor) -> None:
        if step % len(loader) == 0:
            if not loss.isfinite():
                raise SettingError(
                    f"{task.name}: the loss is {loss}; lower {named('learning_rate')}"
                )
            score = macro_f1(task.validation.labels, guesses(task.validation.sequences))
            if score > max(scores, default=-1):
                best_weights.update(copy.deepcopy(model.state_dict()))
            scores.append(score)

    steps = settings.epochs * len(loader)
    schedule = Schedule(steps, settings.learning_rate, settings.precision, seed)
    title = f"{task.name}, seed {seed}"
    with progress_bar(title, steps) as move_bar:
        fit(model, loader, lambda model, batch: model(**batch).loss, schedule, [move_bar, validate])
    model.load_state_dict(best_weights)
    result = Result(
        task.suite,
        task.name,
        seed,
        model=identity,
        data=task.digest(),
        settings=settings._asdict(),
        epoch=1 + scores.index(max(scores)),
        validation_f1=max(scores),
        labels=task.test.labels,
        predictions=guesses(task.test.sequences).tolist(),
    )

    def save() -> None:
        run = run_folder(output, task.suite, task.name, seed)
        run.parent.mkdir(parents=True, exist_ok=True)
        with staged(run) as partial:
            save_model(model, tokenizer, partial)
            result.write(partial)

    _ranks.on_first(save)
    _ranks.say(f"{title}: macro-F1 {result.macro_f1:.4f}")
    return result


@takes_model
@torch.no_grad()
def predict(
    model: Any,
    tokenizer: Tokenizer,
    sequences: Sequence[str],
    batch_size: int = 256,
    *,
    truncate: bool = False,
) -> NDArray[np.int64]:
    """The class of each sequence. A classifier's folder may stand for it and its tokenizer."""
    check_batch(sequences)
    collator = Collator(tokenizer, None, max_length=max_tokens(model), truncation=truncate)
    loader = Loader(
        sequences, collator, batch_size, shuffle=False, device=model.device, rank=0, world_size=1
    )
    with evaluating(model):
        logits = [
            class_logits(model, batch["input_ids"], batch["attention_mask"]) for batch in loader
        ]
    return torch.cat(logits).argmax(-1).cpu().numpy()

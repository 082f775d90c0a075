"""Pretraining a masked language model."""

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch

from .._calls import Path, listed_paths, named, split_names
from .._description import (
    ALIGNED_WINDOW,
    WINDOW,
    check_objective,
    description_of,
    record,
    species_of,
)
from .._errors import InputError, SettingError
from .._jobs import Names
from .._options import Paths
from .._stores import Alignment
from .._table import Table
from .._tokenizer import Masking, Tokenizer
from ..interpret._models import load_weights
from ..torch import Loader
from . import _ranks, _sources
from ._architectures import SIZES, configured, new_model, sized
from ._checks import check_batches
from ._files import digest
from ._folder import Progress, RunFolder
from ._loss import Batch, evaluate, masked_loss, objective_of, objective_of_all
from ._sources import Sources
from ._trainer import (
    AfterStep,
    Checkpoints,
    Schedule,
    check_positive,
    fit,
    precision_on,
    progress_bar,
    quietly,
)

_EPOCHS = 3
# By default a run has so many checkpoints, or more where they would be over so many steps apart.
_CHECKPOINTS = 10
_MOST_STEPS_BETWEEN = 5000


def pretrain(*arguments: Any, **keywords: Any) -> Any:
    """Pretrains a masked language model, in one of two ways.

    `pretrain(sources, output, ...)` is `motiftok-train pretrain`, whose flags are its keywords. It makes
    a model, trains it on genomes, a corpus or an alignment store, and saves it in the folder `output`.
    It returns the table of its validations.

    `pretrain(model, batches, steps, learning_rate=5e-4, after_step=None)` trains your own model on a
    `Collator`'s batches, in which tokens count by any `loss_weight`. It returns each step's loss.
    """
    first = arguments[0] if arguments else keywords.get("model")
    if isinstance(first, torch.nn.Module):
        return pretrain_on_batches(*arguments, **keywords)
    return pretrain_on_files(*arguments, **keywords)


def pretrain_on_batches(
    model: Any,
    batches: Iterable[Batch],
    steps: int,
    learning_rate: float = 5e-4,
    *,
    after_step: AfterStep | None = None,
) -> list[float]:
    check_positive(steps=steps)
    check_batches(model.config, batches)
    learnt = description_of(model.config).predict
    losses = []
    objectives = set()

    def loss_of(model: Any, batch: Batch) -> torch.Tensor:
        objectives.add(objective_of(batch))
        if learnt is not None and "tokens" in objectives:
            check_objective(model.config, "tokens")
        loss = masked_loss(model, batch)
        losses.append(loss.detach())
        return loss

    # Trainer seeds every generator, so this keeps the run a function of the caller's seed.
    seed = int(torch.randint(1 << 31, ()))
    schedule = Schedule(steps, learning_rate, precision_on(model.device, None), seed)

    def record_objective(step: int, loss: torch.Tensor) -> None:
        if learnt is None and (objective := objective_of_all(objectives)) is not None:
            record(model.config, predict=objective)

    fit(model, batches, loss_of, schedule, [record_objective, *filter(None, [after_step])])
    return [float(loss) for loss in losses]


def pretrain_on_files(
    sources: Paths,
    output: Path,
    *,
    variant: str | None = None,
    bpe: Path | None = None,
    tokenizer: Tokenizer | Path | None = None,
    size: str | None = None,
    config: Path | Mapping[str, Any] | None = None,
    predict: str = "bases",
    repeat_weight: float | None = None,
    window: int | None = None,
    validation: Names | None = None,
    test: Names | None = None,
    keep: Names | None = None,
    species: Names | None = None,
    exclude: Names | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    batch_size: int = 32,
    learning_rate: float | None = None,
    precision: str | None = None,
    checkpoint_steps: int | None = None,
    validation_windows: int = 2000,
    seed: int = 0,
    resume: bool = False,
) -> Table:
    check_positive(epochs=epochs, steps=steps, batch_size=batch_size, learning_rate=learning_rate)
    check_positive(checkpoint_steps=checkpoint_steps, validation_windows=validation_windows)
    _refuse_both(epochs=epochs, steps=steps)
    _refuse_both(size=size, config=config)
    _refuse_both(tokenizer=tokenizer, variant=variant)
    _refuse_both(tokenizer=tokenizer, bpe=bpe)
    if (size := size or "small") not in SIZES:
        raise SettingError(f"{named('size')} is one of {', '.join(SIZES)}, not {size!r}")
    if window is not None and window < 3:
        raise SettingError(f"{named('window')} must be at least 3")
    if repeat_weight is not None and not 0 <= repeat_weight < math.inf:
        raise SettingError(f"{named('repeat_weight')} must be a finite number from 0")
    device = _ranks.join()
    precision = precision_on(device, precision)
    folder = RunFolder(output)
    _ranks.on_first(lambda: folder.check(resume))

    paths = listed_paths("sources", sources)
    if variant is not None or bpe is not None:
        tokenizer = Tokenizer(variant=variant, bpe=bpe)
    elif tokenizer is not None and not isinstance(tokenizer, Tokenizer):
        tokenizer = Tokenizer.load(tokenizer)
    rules = _given_names(validation=validation, test=test, keep=keep)
    chosen_species = _given_names(species=species, exclude=exclude)
    needs_bases = predict == "bases" or repeat_weight is not None
    data = _open(paths, tokenizer, window, rules, chosen_species, needs_bases)
    masking = Masking(predict=predict, seed=seed)
    loader = Loader(
        data.train, data.collator(masking, repeat_weight), batch_size, seed=seed, device=device
    )
    if repeat_weight is not None and _ranks.rank() == 0 and not data.has_lower_case():
        fault = "changes nothing, since no lower case marks the repeats of this input"
        warnings.warn(f"{named('repeat_weight')} {fault}", stacklevel=3)
    steps = steps or (epochs or _EPOCHS) * len(loader)
    schedule = Schedule(steps, learning_rate or SIZES[size][2], precision, seed)
    interval = checkpoint_steps or min(math.ceil(steps / _CHECKPOINTS), _MOST_STEPS_BETWEEN)
    if config is None:
        architecture = sized(size, data.window, data.alignment)
    else:
        architecture = configured(config, data.window)
    torch.manual_seed(seed)
    model = new_model(architecture, data.tokenizer, masking, data.window, data.alignment).to(device)
    check = _Validation(data, predict, validation_windows, batch_size)
    check.try_on(model)

    settings = {
        "data": _ranks.on_first(lambda: list(map(digest, paths))),
        "chromosomes": rules,
        "species": data.alignment and species_of(data.alignment),
        "tokenizer": data.tokenizer.hash,
        "architecture": architecture,
        "predict": predict,
        "repeat_weight": repeat_weight,
        "window": data.window,
        "batch_size": batch_size,
        "processes": _ranks.count(),
        "checkpoint_steps": interval,
        "validation_windows": validation_windows,
        **schedule._asdict(),
    }
    with folder:
        progress = _ranks.on_first(lambda: folder.claim(settings, resume))
        if not _ranks.on_first(folder.is_finished):
            progress = _train(model, loader, schedule, interval, check, folder, progress)
        _ranks.on_first(lambda: folder.finish(model, data.tokenizer))
    return progress.table()


def _refuse_both(**two: object) -> None:
    if all(value is not None for value in two.values()):
        raise SettingError("give {} or {}, not both".format(*map(named, two)))


def _given_names(**keywords: Names | None) -> dict[str, Any]:
    """Those that are given, each as a list of names."""
    return {key: split_names(key, names) for key, names in keywords.items() if names is not None}


def _open(
    paths: Sequence[str],
    tokenizer: Tokenizer | None,
    window: int | None,
    rules: Mapping[str, Any],
    chosen_species: Mapping[str, Any],
    needs_bases: bool,
) -> Sources:
    """A corpus and an alignment bring their own tokenizer, and refuse any other."""
    stores = [path for path in paths if _sources.is_corpus(path) or _sources.is_alignment(path)]
    if not paths or (stores and len(paths) > 1):
        raise InputError("give one or more genomes, or one corpus, or one alignment store")
    if chosen_species and not _sources.is_alignment(paths[0]):
        raise SettingError(f"{named(min(chosen_species))} is for an alignment store")
    if not stores:
        return _sources.open_genomes(paths, tokenizer or Tokenizer(), window or WINDOW, rules)
    [path] = stores
    if _sources.is_alignment(path):
        alignment = Alignment(path, **chosen_species)
        data = _sources.open_alignment(path, alignment, window or ALIGNED_WINDOW, rules)
    elif rules:
        raise SettingError(
            f"{named(min(rules))} cannot change the splits that a corpus was made with"
        )
    else:
        data = _sources.open_corpus(path, window, needs_bases)
    if tokenizer is not None and tokenizer.hash != data.tokenizer.hash:
        raise SettingError(f"{path} brings its own tokenizer, and the one given is another")
    return data


class _Validation:
    """The same bases are hidden every time, whatever the seed, and repeats count like any others."""

    def __init__(self, data: Sources, predict: str, most_windows: int, batch_size: int) -> None:
        self._data = data
        self._masking = Masking(predict=predict)
        self._windows = _sources.evenly(data.validation, most_windows)
        self._batch_size = batch_size

    def _batches(self) -> Iterator[Batch]:
        collate = self._data.collator(self._masking)
        own = self._windows[_ranks.rank() :: _ranks.count()]
        for at in range(0, len(own), self._batch_size):
            yield collate(own[at : at + self._batch_size])

    def try_on(self, model: Any) -> None:
        """Finds data or a model that cannot work, before anything is written."""
        collate = self._data.collator(self._masking)
        batch = next(filter(objective_of, (collate([window]) for window in self._windows)), None)
        if batch is None:
            raise InputError("the validation windows are too few to hold a hidden base")
        with torch.no_grad():
            masked_loss(model, {name: tensor.to(model.device) for name, tensor in batch.items()})

    def bits(self, model: Any) -> float:
        return evaluate(model, self._batches()) / math.log(2)

    def markov_bits(self) -> float | None:
        """None for the paper's masking, whose loss is over other things than bases."""
        if self._masking.predict != "bases":
            return None
        return self._data.markov_bits(self._windows, self._masking)


def _train(
    model: Any,
    loader: Loader,
    schedule: Schedule,
    interval: int,
    check: _Validation,
    folder: RunFolder,
    progress: Progress,
) -> Progress:
    """Goes on from `progress` to the last step."""
    resume_from = None
    if progress.loader is not None:
        resume_from = str(folder.checkpoint(progress.step))
        # Trainer would load the weights too, but passes over any that it cannot place.
        with quietly():
            model.load_state_dict(load_weights(resume_from).state_dict())
        loader.load_state_dict(progress.loader)
    if progress.step == schedule.steps:
        return progress
    markov = _ranks.on_first(check.markov_bits)
    losses: list[torch.Tensor] = []

    def after_save(step: int) -> None:
        nonlocal progress
        bits = check.bits(model)
        if not math.isfinite(bits):
            raise SettingError(f"the loss is {bits} at step {step}; lower {named('learning_rate')}")
        row = step, float(torch.stack(losses).mean()) / math.log(2), bits, markov
        losses.clear()
        progress = Progress(step, loader.state_dict(), [*progress.validations, row])
        _ranks.on_first(lambda: folder.advance(progress))
        unit = "token" if markov is None else f"base, and the Markov model {markov:.4f}"
        _ranks.say(f"step {step} of {schedule.steps}: validation takes {bits:.4f} bits a {unit}")

    checkpoints = Checkpoints(str(folder.checkpoints), interval, resume_from, after_save)
    with progress_bar("pretraining", schedule.steps, progress.step) as move_bar:
        after_step: list[AfterStep] = [move_bar, lambda _, loss: losses.append(loss)]
        fit(model, loader, masked_loss, schedule, after_step, checkpoints)
    return progress

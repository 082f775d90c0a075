"""A model's folder while it is being pretrained.

training.json     the settings, the last whole checkpoint, and the validations up to it
unfinished/       Trainer's checkpoints
config.json       comes last, and so marks a finished model
"""

import fcntl
import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from .. import _calls, _native
from .._table import Table
from .._tokenizer import Tokenizer
from ..hf import MotifTokenizer
from ..interpret._models import max_tokens
from ._files import (
    PARTIAL,
    check_settings,
    read_record,
    table_of,
    write_record,
    write_table,
)
from ._plots import loss_plot
from ._trainer import quietly

_FORMAT = "motiftok-pretraining"
_RECORD = "training.json"
_CONFIG = "config.json"


class Progress(NamedTuple):
    """Where the last whole checkpoint stands."""

    step: int
    # The loader's `state_dict`, or None at the start.
    loader: dict[str, int] | None
    # A step, the training loss since the row before, the validation loss, and any Markov model's.
    validations: list[tuple[int, float, float, float | None]]

    def table(self) -> Table:
        rows = [
            (*row, float("nan") if markov is None else markov) for *row, markov in self.validations
        ]
        return table_of(["step", "training_bits", "validation_bits", "markov_bits"], rows)


def save_model(model: Any, tokenizer: Tokenizer, folder: Path) -> None:
    with quietly():
        model.save_pretrained(folder)
    # safetensors makes its files readable by their owner alone.
    for weights in folder.glob("*.safetensors"):
        shutil.copymode(folder / _CONFIG, weights)
    limit = max_tokens(model)
    MotifTokenizer(tokenizer.to("cpu"), model_max_length=limit).save_pretrained(folder)


class RunFolder(ExitStack):
    """Only the first process changes it. That one holds a lock on it, up to the end of the `with`."""

    def __init__(self, path: _calls.Path) -> None:
        super().__init__()
        self.path = Path(path)
        self.checkpoints = self.path / "unfinished"
        self._settings: Mapping[str, Any] = {}

    def checkpoint(self, step: int) -> Path:
        return self.checkpoints / f"checkpoint-{step}"

    def is_finished(self) -> bool:
        return (self.path / _CONFIG).exists()

    def check(self, resume: bool) -> None:
        """Refuses a folder that holds anything but a run that is to be resumed."""
        if (self.path / _RECORD).exists():
            if not resume:
                finish_it = f"{_calls.named('resume', True)} finishes it"
                remedy = "give another output" if self.is_finished() else finish_it
                raise FileExistsError(f"{self.path} holds an earlier run; {remedy}")
        elif self.path.exists():
            if not self.path.is_dir() or set(self.path.iterdir()) - set(self.path.glob(PARTIAL)):
                raise FileExistsError(f"{self.path} already exists; give a new or empty folder")

    def claim(self, settings: Mapping[str, Any], resume: bool) -> Progress:
        self.path.mkdir(parents=True, exist_ok=True)
        lock = os.open(self.path, os.O_RDONLY)
        self.callback(os.close, lock)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FileExistsError(f"{self.path} is in use by another run") from None
        except OSError:
            # Some file systems of clusters have no locks.
            pass
        self.check(resume)
        self._settings = settings
        if not (self.path / _RECORD).exists():
            self._write(Progress(0, None, []))
            self.callback(self._empty_unless_begun)
        stored = read_record(self.path / _RECORD, _FORMAT, ["settings", *Progress._fields])
        check_settings(self.path, stored.pop("settings"), settings)
        has_weights = stored["step"] == settings["steps"] and any(self.path.glob("*.safetensors"))
        if self.is_finished() and not has_weights:
            raise FileExistsError(f"{self.path / _CONFIG} is not this run's; move it away")
        return Progress(**stored)

    def _empty_unless_begun(self) -> None:
        """A run that fails at once, as with too large a batch, is not in the way of the next try."""
        if read_record(self.path / _RECORD, _FORMAT, ["step"])["step"] == 0:
            shutil.rmtree(self.checkpoints, ignore_errors=True)
            (self.path / _RECORD).unlink()

    def _write(self, progress: Progress) -> None:
        write_record(
            self.path / _RECORD, _FORMAT, {"settings": self._settings, **progress._asdict()}
        )

    def advance(self, progress: Progress) -> None:
        """Marks a checkpoint as whole, and only then removes the one before."""
        _native.write_output(self.path / "validation.png", loss_plot(progress.table()), True)
        write_table(progress.table(), self.path / "validation.tsv", force=True)
        self._write(progress)
        for other in set(self.checkpoints.glob("checkpoint-*")) - {self.checkpoint(progress.step)}:
            shutil.rmtree(other)

    def finish(self, model: Any, tokenizer: Tokenizer) -> None:
        if not self.is_finished():
            whole = self.checkpoints / "model"
            # A run that was killed here has left a part of it.
            shutil.rmtree(whole, ignore_errors=True)
            save_model(model, tokenizer, whole)
            for file in sorted(whole.iterdir(), key=lambda file: file.name == _CONFIG):
                file.replace(self.path / file.name)
        shutil.rmtree(self.checkpoints, ignore_errors=True)

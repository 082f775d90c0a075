"""Hugging Face's `Trainer`, fed with our batches."""

import math
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import torch
import transformers
from tqdm import tqdm
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from .._calls import named
from .._errors import InputError, SettingError
from . import _ranks
from ._loss import Batch

AfterStep = Callable[[int, torch.Tensor], object]


class Schedule(NamedTuple):
    """AdamW's rate rises over the first tenth of the steps, and then falls to zero."""

    steps: int
    learning_rate: float
    precision: str
    seed: int


class Checkpoints(NamedTuple):
    folder: str
    # The steps between two of them. The last step has one too.
    interval: int
    resume_from: str | None
    # Every process calls this with the step, once it has written its own part.
    after_save: Callable[[int], object]


def check_positive(**numbers: float | None) -> None:
    for name, number in numbers.items():
        if number is not None and not 0 < number < math.inf:
            raise SettingError(f"{named(name)} must be above 0, and is {number}")


def precision_on(device: torch.device, given: str | None) -> str:
    """By default, mixed precision on a GPU that has it in hardware."""
    has_bf16 = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    if given not in (None, "bf16", "fp32"):
        raise SettingError(f"{named('precision')} is bf16 or fp32, not {given!r}")
    if given == "bf16" and device.type == "cuda" and not has_bf16:
        raise SettingError(f"{named('precision')} cannot be bf16 on this GPU")
    return given or ("bf16" if has_bf16 else "fp32")


@contextmanager
def quietly() -> Iterator[None]:
    """Without transformers' notes and bars, such as that a new classifier's last layer is new."""
    logging = transformers.logging
    level, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if has_bars:
            logging.enable_progress_bar()


@contextmanager
def progress_bar(title: str, steps: int, done: int = 0) -> Iterator[AfterStep]:
    """Gives the call that moves a bar on. The bar is shown only on a terminal."""
    hidden = True if _ranks.rank() > 0 else None
    with tqdm(
        desc=title, total=steps, initial=done, unit="step", leave=False, disable=hidden
    ) as bar:
        yield lambda step, loss: bar.update()


class _Arguments(TrainingArguments):
    @property
    def n_gpu(self) -> int:
        # One process would otherwise take every GPU that it sees.
        return min(1, int(super().n_gpu))


class _Trainer(Trainer):
    """A `Loader` shares windows out among the ranks, and resumes, so its batches are taken as they come."""

    batches: Iterator[Batch]
    loss_of: Callable[[Any, Batch], torch.Tensor]
    last_loss: torch.Tensor

    def get_train_dataloader(self) -> Iterator[Batch]:
        return self.batches

    def compute_loss(self, model: Any, inputs: Batch, *_: Any, **__: Any) -> torch.Tensor:
        loss = self.loss_of(model, inputs)
        self.last_loss = loss.detach()
        return loss


class _Calls(TrainerCallback):
    def __init__(self, after_step: Callable[[int], object], checkpoints: Checkpoints | None):
        self._after_step = after_step
        self._checkpoints = checkpoints

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._after_step(state.global_step)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        assert self._checkpoints is not None
        self._checkpoints.after_save(state.global_step)


def _endless(batches: Iterable[Batch], steps: int) -> Generator[Batch, None, None]:
    given = 0
    while True:
        before = given
        for batch in batches:
            given += 1
            yield batch
        if given == before:
            raise InputError(
                f"the batches ran out after {given} of {steps} steps; "
                "give a Loader or a list, which can be gone through again"
            )


def fit(
    model: Any,
    batches: Iterable[Batch],
    loss_of: Callable[[Any, Batch], torch.Tensor],
    schedule: Schedule,
    after_step: Sequence[AfterStep],
    checkpoints: Checkpoints | None = None,
) -> None:
    """Trains a model on its own device, going through `batches` as often as it takes."""
    device = model.device
    with (
        tempfile.TemporaryDirectory() as unused,
        closing(_endless(batches, schedule.steps)) as endless,
        quietly(),
    ):
        arguments = _Arguments(
            output_dir=checkpoints.folder if checkpoints else unused,
            save_strategy="steps" if checkpoints else "no",
            save_steps=checkpoints.interval if checkpoints else 1,
            max_steps=schedule.steps,
            warmup_steps=schedule.steps // 10,
            learning_rate=schedule.learning_rate,
            weight_decay=0.01,
            bf16=schedule.precision == "bf16",
            use_cpu=device.type == "cpu",
            # The ranks then drop other units out.
            seed=(schedule.seed + _ranks.rank()) % (1 << 32),
            ignore_data_skip=True,
            average_tokens_across_devices=False,
            logging_nan_inf_filter=False,
            logging_strategy="no",
            disable_tqdm=True,
            report_to="none",
        )
        if arguments.world_size != _ranks.count():
            raise SettingError("Trainer does not see the other processes; start them with torchrun")

        def call_all(step: int) -> None:
            for call in after_step:
                call(step, trainer.last_loss)

        trainer = _Trainer(model, arguments, callbacks=[_Calls(call_all, checkpoints)])
        trainer.remove_callback(PrinterCallback)
        trainer.batches = endless
        trainer.loss_of = loss_of
        try:
            trainer.train(checkpoints.resume_from if checkpoints else None)
        finally:
            # Mixed precision has wrapped the model's `forward`, and Trainer takes the first GPU.
            trainer.accelerator.unwrap_model(trainer.model_wrapped, keep_fp32_wrapper=False)
            model.to(device)

"""The folder of a model's fine-tuned runs. Each is SUITE/TASK/seed-N, with a classifier and its result."""

from pathlib import Path
from typing import Any, NamedTuple

from .._errors import DamagedError
from ._f1 import macro_f1
from ._files import read_record, write_record

_FORMAT = "motiftok-finetuning"
_FILE = "result.json"


class Result(NamedTuple):
    suite: str
    task: str
    seed: int
    # Hashes of the pretrained model with its tokenizer, and of the task's examples.
    model: str
    data: str
    # Whatever else decides the result.
    settings: dict[str, Any]
    # The epoch that was kept, which is the best on the validation split.
    epoch: int
    validation_f1: float
    # These are of the test split.
    labels: list[int]
    predictions: list[int]

    @property
    def macro_f1(self) -> float:
        return macro_f1(self.labels, self.predictions)

    def write(self, run: Path) -> None:
        write_record(run / _FILE, _FORMAT, self._asdict())


def run_folder(output: Path, suite: str, task: str, seed: int) -> Path:
    return output / suite / task / f"seed-{seed}"


def read_results(output: Path) -> dict[tuple[str, str, int], Result]:
    """The finished runs, by suite, task and seed."""
    results = {}
    for path in sorted(output.glob(f"*/*/seed-*/{_FILE}")):
        result = Result(**read_record(path, _FORMAT, Result._fields))
        if path.parent != run_folder(output, result.suite, result.task, result.seed):
            raise DamagedError(f"{path} is the result of another task or seed than its folder's")
        results[result.suite, result.task, result.seed] = result
    return results

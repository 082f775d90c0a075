"""The paper's table: models by tasks, with means for each suite and paired intervals."""

import os
import pathlib
import warnings
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .. import _native
from .._calls import Path, listed_paths, named
from .._errors import InputError, SettingError
from .._options import Paths
from .._table import Table
from ._f1 import DRAWS, Floats, interval, macro_f1, resampled_f1
from ._files import table_of, write_table
from ._plots import comparison_plot, printable
from ._results import Result, read_results

_COLUMNS = ["suite", "task", "model", "macro_f1", "difference", "low", "high"]


class _Scores(NamedTuple):
    """Each model's macro-F1, as it was and in each draw of the bootstrap."""

    found: Floats
    drawn: Floats


def compare(
    folders: Paths, output: Path | None = None, *, plot: Path | None = None, force: bool = False
) -> Table:
    """Sets the folders that `finetune` wrote against the first of them, on the runs that all have.

    There is a row for each `suite`, `task` and `model`, which is named after its folder. A suite's last
    task, `(mean)`, is the mean over its tasks, and the suite `(all)` has that over every task. `macro_f1`
    is the mean over the seeds, and `difference` is that less the first model's. `low` and `high` bound
    the difference in 95% of the draws of a paired bootstrap, over each task's test examples and seeds.
    `output` gets this table, and `plot` a picture of it.
    """
    paths = listed_paths("folders", folders)
    if (
        output is not None
        and plot is not None
        and os.path.realpath(output) == os.path.realpath(plot)
    ):
        raise SettingError(f"{named('output')} and {named('plot')} name the same file")
    if output is not None:
        _native.check_output(output, False, paths, force)
    plot_format = "" if plot is None else _native.check_output(plot, True, paths, force)
    names = _names(paths)
    by_suite: dict[str, dict[str, _Scores]] = defaultdict(dict)
    for (suite, task), runs in _shared_runs(paths).items():
        by_suite[suite][task] = _scores(runs)
    groups = []
    for suite, tasks in by_suite.items():
        groups += [(suite, task, scores) for task, scores in tasks.items()]
        groups.append((suite, "(mean)", _mean(list(tasks.values()))))
    if len(by_suite) > 1:
        every = [scores for tasks in by_suite.values() for scores in tasks.values()]
        groups.append(("(all)", "(mean)", _mean(every)))
    rows = []
    for suite, task, (found, drawn) in groups:
        rows.append((suite, task, names[0], found[0], np.nan, np.nan, np.nan))
        for at in range(1, len(names)):
            bounds = interval(drawn[:, at] - drawn[:, 0])
            rows.append((suite, task, names[at], found[at], found[at] - found[0], *bounds))
    table = table_of(_COLUMNS, rows)
    if output is not None:
        write_table(table, output, force=force)
    if plot is not None:
        _native.write_output(plot, comparison_plot(table, plot_format), force)
    return table


def _names(paths: Sequence[str]) -> list[str]:
    """The folders' own names, or their paths if two have the same."""
    whole = list(map(os.path.abspath, paths))
    if not paths or len(set(whole)) < len(whole):
        raise InputError("give one or more folders, and each of them once")
    names = list(map(os.path.basename, whole))
    return names if len(set(names)) == len(names) else list(paths)


def _shared_runs(paths: Sequence[str]) -> Mapping[tuple[str, str], list[list[Result]]]:
    """By suite and task, a list of seeds for each folder."""
    folders = [read_results(pathlib.Path(path)) for path in paths]
    shared = set.intersection(*map(set, folders))
    for path, results in zip(paths, folders, strict=True):
        if not results:
            raise InputError(f"{path} holds no finished run of finetune")
        if len({result.model for result in results.values()}) > 1:
            raise InputError(f"{path} mixes the runs of several pretrained models")
    if not shared:
        raise InputError("the folders have no task and seed in common")
    if left_out := set().union(*folders) - shared:
        _, task, seed = min(left_out)
        doubt = f"{len(left_out)} runs are left out, as some folder lacks them; one is {task}"
        warnings.warn(f"{doubt} with the seed {seed}", stacklevel=3)
    runs: dict[tuple[str, str], list[list[Result]]] = defaultdict(lambda: [[] for _ in paths])
    for key in sorted(shared):
        for seeds, results in zip(runs[key[:2]], folders, strict=True):
            seeds.append(results[key])
    for (_, task), by_folder in runs.items():
        first, *others = (result for seeds in by_folder for result in seeds)
        if any(other.data != first.data for other in others):
            raise InputError(f"the runs of {task} had different examples, and cannot be compared")
        if any(other.settings != first.settings for other in others):
            warnings.warn(f"the runs of {task} were trained with different settings", stacklevel=3)
    return runs


def _scores(runs: list[list[Result]]) -> _Scores:
    first = runs[0][0]
    predictions = np.array([[result.predictions for result in seeds] for seeds in runs])
    found = np.array([macro_f1(first.labels, rows) for rows in predictions])
    # Each task has its own draws, which do not depend on the other tasks.
    seed = zlib.crc32(os.fsencode(f"{first.suite}/{first.task}"))
    return _Scores(found, resampled_f1(first.labels, predictions, DRAWS, seed))


def _mean(tasks: list[_Scores]) -> _Scores:
    return _Scores(*(np.mean(values, axis=0) for values in zip(*tasks, strict=True)))


def as_text(table: Table) -> str:
    """A line for each task, and a column for each model. Differences follow in brackets."""
    models = list(dict.fromkeys(table["model"]))
    lines: dict[tuple[str, str], list[str]] = {}
    columns = (table[name] for name in _COLUMNS)
    for suite, task, _, score, difference, low, high in zip(*columns, strict=True):
        lead = "" if np.isnan(difference) else f" ({difference:+.3f}: {low:+.3f} to {high:+.3f})"
        lines.setdefault((suite, task), [suite, task]).append(f"{score:.3f}{lead}")
    rows = [list(map(printable, row)) for row in [["suite", "task", *models], *lines.values()]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)

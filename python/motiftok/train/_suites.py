"""Tasks, in the layouts in which their authors publish them."""

import hashlib
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .. import _native
from .._errors import InputError
from ._labelled import Labelled, add, not_empty, read_fasta, read_labelled, read_parquet

_DART_FILES = "footprint_dataset*.txt*"
# A row's name has its background, its matrix, its strand, and whether the site is shuffled.
_DART_NAME = re.compile(r"\d+_(?P<matrix>.+)_(forward|reverse)_(?P<site>true|shuffled)")
_DART_BACKGROUND = re.compile(r"\d+_raw_(forward|reverse)")
# The paper's numbers of examples for training, validation and testing.
_DART_SIZES = [100_000, 20_000, 20_000]
# What a suite's tasks are called, as `parent/folder`. Any other task in its layout is the user's own.
_PUBLISHED_NAMES = {
    "GUE": r"^(EMP/H|EPI/|(mouse|tf)/\d$|splice/reconstructed|virus/covid|(fungi|virus)/species_\d)"
    r"|/(emp_H|human_tf_\d|mouse_\d|prom_(300|core)_|splice_reconstructed|virus_covid|gue_)",
    "NucleotideTransformer": r"/(H[234]|enhancers|promoter_|splice_sites_)",
    "GenomicBenchmarks": r"/(demo|drosophila_|dummy_|human_)",
}
_VALIDATION_NAMES = ["dev", "val", "valid", "validation"]
_SPLIT_FILE = re.compile(r"(train|dev|test)\.(csv|tsv|parquet|fna|fa|fasta)(\.\w+)?", re.IGNORECASE)
_COMPLEMENTS = str.maketrans("ACGT", "TGCA")


class Task(NamedTuple):
    suite: str
    name: str
    train: Labelled
    validation: Labelled
    test: Labelled
    # The names of the labels, where the files have any.
    classes: Sequence[str] = ()

    @property
    def splits(self) -> list[Labelled]:
        return [self.train, self.validation, self.test]

    def digest(self) -> str:
        """A hash of the examples, however their files were saved."""
        found = hashlib.sha256()
        for sequences, labels in self.splits:
            found.update(f"{' '.join(sequences).upper()}{labels}".encode())
        return found.hexdigest()[:32]


def on_either_strand(sequence: str) -> str:
    """The same text for a sequence and for its reverse complement."""
    return min(sequence.upper(), sequence.upper().translate(_COMPLEMENTS)[::-1])


def find_tasks(path: Path) -> list[Task]:
    """The task at a path, or all those in the folders below it."""
    tasks = [_dart(path)] if path.is_file() else list(_search(path, set()))
    if not tasks:
        raise InputError(
            f"{path} holds no task: expected train.csv, train.parquet, train.fna, "
            f"train/CLASS/*.txt or {_DART_FILES}, there or below"
        )
    return tasks


def _search(folder: Path, seen: set[Path]) -> Iterator[Task]:
    # Links may lead to a folder twice.
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    for layout, suffix, read in [
        ("GUE", "csv", read_labelled),
        ("NucleotideTransformer", "parquet", read_parquet),
        ("NucleotideTransformer", "fna", read_fasta),
    ]:
        if _split_file(folder, "train", suffix).is_file():
            yield _from_files(layout, folder, suffix, read)
            return
    if (folder / "train").is_dir() and (folder / "test").is_dir():
        yield _from_folders(folder)
        return
    for entry in _entries(folder):
        if entry.is_dir():
            yield from _search(entry, seen)
        elif entry.match(_DART_FILES):
            yield _dart(entry)
        elif _SPLIT_FILE.fullmatch(entry.name):
            # To pass over it would leave a task out of its suite's mean.
            raise InputError(
                f"{folder} has {entry.name}, but no train.csv, train.parquet or train.fna"
            )


def _entries(folder: Path) -> list[Path]:
    """In order, and without the hidden ones that editors and archives leave."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def _name_of(folder: Path) -> str:
    """GUE has tf/3 and mouse/3, so a number takes the name of its parent too."""
    whole = Path(os.path.abspath(folder))
    return f"{whole.parent.name}_{whole.name}" if whole.name.isdecimal() else whole.name


def _suite_of(folder: Path, layout: str) -> str:
    whole = Path(os.path.abspath(folder))
    is_published = re.search(_PUBLISHED_NAMES[layout], f"{whole.parent.name}/{whole.name}")
    return layout if is_published else "other"


def _split_file(folder: Path, split: str, suffix: str) -> Path:
    """The plain file, or the gzipped one if there is only that."""
    plain = folder / f"{split}.{suffix}"
    gzipped = folder / f"{split}.{suffix}.gz"
    return gzipped if gzipped.exists() and not plain.exists() else plain


def _from_files(layout: str, folder: Path, suffix: str, read: Callable[[Path], Labelled]) -> Task:
    train, test = (_split_file(folder, split, suffix) for split in ["train", "test"])
    if not test.exists():
        raise InputError(f"{folder} has {train.name}, but no {test.name}")
    candidates = (_split_file(folder, split, suffix) for split in _VALIDATION_NAMES)
    dev = next(filter(Path.exists, candidates), None)
    splits = _hold_out(read(train), train) if dev is None else (read(train), read(dev))
    return Task(_suite_of(folder, layout), _name_of(folder), *splits, read(test))


def _from_folders(folder: Path) -> Task:
    """Genomic Benchmarks has a folder for each class, and a file for each sequence."""
    classes = [entry.name for entry in _entries(folder / "train") if entry.is_dir()]
    if not classes:
        raise InputError(
            f"{folder / 'train'} has no folder of a class; Genomic Benchmarks' download_dataset "
            "makes those from its lists of intervals"
        )

    def read(split: Path) -> Labelled:
        data = Labelled([], [])
        for group in filter(Path.is_dir, _entries(split)):
            if group.name not in classes:
                raise InputError(f"{group} is a class that the training split lacks")
            label = str(classes.index(group.name))
            for file in _entries(group):
                if file.suffix == ".txt":
                    add(data, "".join(_native.read_text(file).split()), label, str(file))
        return not_empty(data, split)

    splits = *_hold_out(read(folder / "train"), folder / "train"), read(folder / "test")
    return Task(_suite_of(folder, "GenomicBenchmarks"), _name_of(folder), *splits, classes)


def _hold_out(data: Labelled, path: Path) -> tuple[Labelled, Labelled]:
    """Takes a tenth for validation. The copies of a sequence, on either strand, stay together."""
    keys = [zlib.crc32(on_either_strand(sequence).encode()) for sequence in data.sequences]
    held_out = set(sorted(set(keys))[9::10])
    if not held_out:
        raise InputError(f"{path} needs 10 different sequences, to hold a tenth out for validation")
    parts = Labelled([], []), Labelled([], [])
    for key, sequence, label in zip(keys, *data, strict=True):
        parts[key in held_out].sequences.append(sequence)
        parts[key in held_out].labels.append(label)
    return parts


def _dart(path: Path) -> Task:
    """DART-Eval has no splits. Here they share no TF, and a site stays with its shuffled copy."""
    # By TF, and then by the name of the pair, each label's sequence.
    pairs: dict[str, dict[str, Labelled]] = defaultdict(dict)
    for number, line in enumerate(_native.read_text(path).splitlines(), 1):
        name, _, sequence = line.strip().partition("\t")
        if not name or _DART_BACKGROUND.fullmatch(name):
            continue
        place = f"{path}, line {number}"
        if (found := _DART_NAME.fullmatch(name)) is None:
            raise InputError(
                f"{place}: expected a row of DART-Eval's motif task, such as "
                "0_CTCF.H12CORE.0.P.B_forward_true; any other task is given as its folder"
            )
        tf = found["matrix"].partition(".")[0]
        pair = pairs[tf].setdefault(name[: found.start("site")], Labelled([], []))
        add(pair, sequence, str(int(found["site"] == "true")), place)
    if len(pairs) < 3:
        raise InputError(f"{path} needs the sites of 3 TFs, to give each split its own")
    random = np.random.RandomState(0)
    tfs = random.permutation(sorted(pairs))
    held_out = max(1, len(tfs) * _DART_SIZES[-1] // sum(_DART_SIZES))
    splits = []
    for share, most in zip(np.split(tfs, [-2 * held_out, -held_out]), _DART_SIZES, strict=True):
        own = [pair for tf in share for pair in pairs[tf].values()]
        taken = [own[place] for place in random.permutation(len(own))[: most // 2]]
        sequences = [sequence for pair in taken for sequence in pair.sequences]
        splits.append(Labelled(sequences, [label for pair in taken for label in pair.labels]))
    train, validation, test = splits
    return Task(
        "DART-Eval", path.name.partition(".")[0], train, validation, test, ["shuffled", "true"]
    )

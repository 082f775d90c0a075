"""The output folder of a Ray job, and which of its files are the job's own."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow.parquet

JOB = "_job.json"
SUCCESS = "_SUCCESS"
_COLUMNS = ["sequence", "start", "end", "input_ids"]
_PARQUET_MAGIC = b"PAR1"

Job = dict[str, Any]


def part_path(folder: Path, genome: int, shard: int) -> Path:
    return folder / f"genome={genome:05}" / f"part-{shard:05}.parquet"


def parts(folder: Path, job: Job) -> dict[Path, dict[str, int]]:
    """The files that a job writes, each with its task."""
    return {
        part_path(folder, genome, shard): {"genome": genome, "shard": shard}
        for genome in range(len(job["genomes"]))
        for shard in range(job["shards"])
    }


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _read_job(path: Path) -> Job | None:
    try:
        job = json.loads(path.read_bytes()) if _is_plain_file(path) else None
    except ValueError:
        return None
    kinds = {"genomes": list, "tokenizer_hash": str, "window": int, "shards": int}
    if not isinstance(job, dict):
        return None
    return job if all(isinstance(job.get(key), kind) for key, kind in kinds.items()) else None


def _is_part(path: Path) -> bool:
    try:
        return _is_plain_file(path) and pyarrow.parquet.read_schema(path).names == _COLUMNS
    except pyarrow.ArrowException:
        return False


def is_unfinished_part(path: Path) -> bool:
    """Whether a file in a genome's folder is what a worker leaves when it dies while writing."""
    if not (path.match(".motiftok-*.partial") and _is_plain_file(path)):
        return False
    with path.open("rb") as file:
        return file.read(len(_PARQUET_MAGIC)) in (b"", _PARQUET_MAGIC)


def _foreign(folder: Path, job: Job) -> Iterator[Path]:
    listed = parts(folder, job)
    genome_folders = {path.parent for path in listed}
    for entry in sorted(folder.iterdir()):
        if entry in genome_folders and entry.is_dir() and not entry.is_symlink():
            for path in sorted(entry.iterdir()):
                if not (_is_part(path) if path in listed else is_unfinished_part(path)):
                    yield path
        elif entry.name == SUCCESS and _is_plain_file(entry) and entry.stat().st_size == 0:
            continue
        elif entry.name != JOB:
            yield entry


def earlier_job(folder: Path) -> Job | None:
    """The job whose output the folder holds, or None if it is new or empty. Anything else is refused."""
    if not folder.exists():
        return None
    if not folder.is_dir():
        raise FileExistsError(f"{folder} is a file, but the output is a folder")
    job = _read_job(folder / JOB)
    if job is None:
        # Without a sound record of a job, no file is ours. If something has the record's name, the
        # error names that, since it is the likely cause.
        foreign = min(folder.iterdir(), key=lambda path: (path.name != JOB, path), default=None)
    else:
        foreign = next(_foreign(folder, job), None)
    if foreign is not None:
        raise FileExistsError(
            f"{folder} already exists and holds {foreign.relative_to(folder)}, "
            "which is damaged or no part of a motiftok job's output"
        )
    return job

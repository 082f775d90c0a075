"""Many genomes into Parquet, on a Ray cluster."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ray
import ray.data

from . import _tokenizer
from ._errors import SettingError

__all__ = ["tokenize"]

_JOB, _SUCCESS = "_job.json", "_SUCCESS"


def _part(output: Path, genome: int, shard: int) -> Path:
    return output / f"genome={genome:05}" / f"part-{shard:05}.parquet"


class _Actor:
    def __init__(
        self, tokenizer: Any, device: str, threads: int, job: dict[str, Any], output: Path
    ) -> None:
        self.tokenizer, self.job, self.output = (
            ray.get(tokenizer[0]).to(device, threads=threads),
            job,
            output,
        )

    def __call__(self, tasks: dict[str, Any]) -> dict[str, Any]:
        # A file gets its name when it is whole, so a task that is tried again does no harm.
        for genome, shard in zip(tasks["genome"].tolist(), tasks["shard"].tolist(), strict=True):
            self.tokenizer._native.write_parquet(
                self.job["genomes"][genome]["path"],
                _part(self.output, genome, shard),
                self.job["window"],
                (shard, self.job["shards"]),
            )
        return tasks


def tokenize(
    genomes: Sequence[_tokenizer.Path],
    output: _tokenizer.Path,
    tokenizer: _tokenizer.Tokenizer | None = None,
    *,
    window: int = 512,
    shards: int = 1,
    cores: int | None = None,
    gpus: bool | None = None,
    resume: bool = False,
) -> None:
    """Writes `output/genome=N/part-M.parquet`, with a row of ids for each window, and `_SUCCESS` last.

    Every machine must see the genomes and the output under the same paths. There is an actor for
    each GPU if `gpus` holds, as it does where the cluster has any, or else for each group of `cores`.
    A genome is cut into `shards` tasks, each of which reads it. `resume` keeps the parts that an
    earlier call with the same arguments finished.
    """
    if (
        isinstance(genomes, str)
        or not genomes
        or min(window, shards, 1 if cores is None else cores) < 1
    ):
        raise SettingError("give a list of genomes, and a window, shards and cores of at least 1")
    tokenizer, folder = (
        (tokenizer or _tokenizer.Tokenizer(device="cpu")).to("cpu"),
        Path(output).absolute(),
    )
    files = [
        {
            "path": os.path.abspath(path),
            "bytes": (about := os.stat(path)).st_size,
            "modified": about.st_mtime_ns,
        }
        for path in genomes
    ]
    job = {"genomes": files, "tokenizer_hash": tokenizer.hash, "window": window, "shards": shards}
    if folder.exists() and any(folder.iterdir()):
        if not resume:
            raise FileExistsError(f"{folder} already exists; resume=True finishes its job")
        if json.loads((folder / _JOB).read_text()) != job:
            raise SettingError(
                f"{folder}: cannot resume, because the genomes, the tokenizer or the arguments have changed"
            )
    else:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _JOB).write_text(json.dumps(job, indent=2))
    tasks = [
        {"genome": genome, "shard": shard}
        for genome in range(len(genomes))
        for shard in range(shards)
        if not _part(folder, genome, shard).exists()
    ]
    if tasks:
        _run(tasks, tokenizer, job, folder, cores, gpus)
    for litter in folder.glob("*/.motiftok-*"):
        litter.unlink(missing_ok=True)
    (folder / _SUCCESS).touch()


def _run(
    tasks: list[dict[str, int]],
    tokenizer: _tokenizer.Tokenizer,
    job: dict[str, Any],
    output: Path,
    cores: int | None,
    gpus: bool | None,
) -> None:
    if not ray.is_initialized():
        ray.init()
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    gpus = any(node.get("GPU") for node in nodes) if gpus is None else gpus
    nodes = [node for node in nodes if node.get("GPU" if gpus else "CPU")]
    cores = (
        cores
        or int(min([8, *(node.get("CPU", 0) // (node["GPU"] if gpus else 1) for node in nodes)]))
        or 1
    )
    actors = int(
        sum(min(node.get("CPU", 0) // cores, node["GPU"] if gpus else len(tasks)) for node in nodes)
    )
    if actors == 0:
        raise SettingError(
            f"no machine of the cluster has {cores} cores{' and a GPU' if gpus else ''}"
        )
    ray.data.from_items(tasks, override_num_blocks=len(tasks)).map_batches(
        _Actor,
        fn_constructor_args=([ray.put(tokenizer)], "cuda" if gpus else "cpu", cores, job, output),
        batch_size=1,
        compute=ray.data.ActorPoolStrategy(
            size=min(actors, len(tasks)), max_tasks_in_flight_per_actor=1
        ),
        num_cpus=cores,
        num_gpus=int(gpus),
    ).materialize()

"""Many genomes into Parquet, on a Ray cluster."""

import json
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import ray
import ray.data
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from . import _calls, _native, _tokenizer
from ._errors import DeviceError, SettingError
from ._letters import refuse_mapping
from ._ray_folder import JOB, SUCCESS, Job, earlier_job, is_unfinished_part, part_path, parts
from ._ray_ledger import Ledger

__all__ = ["tokenize"]

# The most cores that an actor takes by default. A machine with more gets several actors.
_MOST_CORES = 8


class _Pool(NamedTuple):
    """The number of actors, and what each of them takes."""

    actors: int
    cores: int
    gpus: bool


class _Actor:
    def __init__(self, tokenizer: Any, ledger: Any, pool: _Pool, job: Job, output: Path) -> None:
        ray.get(ledger.enrol.remote(ray.get_runtime_context().current_actor))
        self._ledger = ledger
        self._tokenizer_reference = tokenizer[0]
        self._pool = pool
        self._job = job
        self._output = output
        self._tokenizer: Any = None

    def __call__(self, tasks: dict[str, Any]) -> dict[str, Any]:
        for genome, shard in zip(tasks["genome"].tolist(), tasks["shard"].tolist(), strict=True):
            if not ray.get(self._ledger.may_try.remote((genome, shard))):
                raise DeviceError("the task has no tries left")
            self._write(genome, shard)
        return tasks

    def _write(self, genome: int, shard: int) -> None:
        # The engine starts here, and not in the constructor. If starting it kills the worker, that
        # then counts as one of the task's tries, and is not repeated for ever.
        if self._tokenizer is None:
            device = "cuda" if self._pool.gpus else "cpu"
            self._tokenizer = ray.get(self._tokenizer_reference).to(
                device, threads=self._pool.cores
            )
        keywords = {
            "inputs": [self._job["genomes"][genome]["path"]],
            "window": self._job["window"],
            "shard": (shard, self._job["shards"]),
            "output": part_path(self._output, genome, shard),
            "format": "parquet-ids",
            # A file gets its name when it is whole, so a task that is tried again does no harm.
            "force": True,
        }
        # Not through `tokenize_file`, which would warn of each empty shard in a worker's log.
        _native.run_job("tokenize", self._tokenizer._native, _calls.native_keywords(keywords))


def tokenize(
    genomes: Sequence[_calls.Path],
    output: _calls.Path,
    tokenizer: _tokenizer.Tokenizer | None = None,
    *,
    window: int = 512,
    shards: int | None = None,
    actors: int | None = None,
    cores: int | None = None,
    gpus: bool | None = None,
    retries: int = 3,
    resume: bool = False,
) -> None:
    """Writes `output/genome=N/part-M.parquet`, with a row of ids for each window, and `_SUCCESS` last.

    Every machine must see the genomes and the output under the same paths. There is an actor for
    each GPU if `gpus` holds, as it does where the cluster has any, or else for each group of `cores`.
    `actors` sets their number, which may be more than an autoscaling cluster has room for yet.

    A genome is cut into `shards` tasks, each of which reads it. By default they are just enough for
    every actor to have one. A task whose worker dies is tried again up to `retries` times. `resume`
    keeps the parts that an earlier call with the same arguments finished.
    """
    refuse_mapping(genomes, "genomes is a list of paths")
    if isinstance(genomes, str | os.PathLike) or not genomes:
        raise SettingError("give a list of genomes")
    for keyword, count in dict(window=window, shards=shards, actors=actors, cores=cores).items():
        if count is not None and count < 1:
            raise SettingError(f"{keyword}= must be at least 1")
    if retries < 0:
        raise SettingError("retries= cannot be negative")
    tokenizer = (tokenizer or _tokenizer.Tokenizer(device="cpu")).to("cpu")
    folder = Path(output).absolute()
    files = list(map(_describe, genomes))
    job: Job = {"genomes": files, "tokenizer_hash": tokenizer.hash, "window": window}

    earlier = earlier_job(folder)
    if earlier is None:
        job["shards"] = shards or _enough_shards(genomes, _plan_pool(actors, cores, gpus))
        job["default_shards"] = shards is None
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / JOB).open("x") as file:
            json.dump(job, file, indent=2)
    elif not resume:
        raise FileExistsError(f"{folder} already exists; resume=True finishes its job")
    elif _is_same_job(earlier, job, shards):
        job = earlier
    else:
        raise SettingError(
            f"{folder}: cannot resume, because the genomes, the tokenizer or the arguments have changed"
        )

    if tasks := [task for path, task in parts(folder, job).items() if not path.exists()]:
        (folder / SUCCESS).unlink(missing_ok=True)
        _run(tasks, tokenizer, job, folder, _plan_pool(actors, cores, gpus), retries)
    for genome_folder in {path.parent for path in parts(folder, job)}:
        for path in filter(is_unfinished_part, list(genome_folder.iterdir())):
            path.unlink(missing_ok=True)
    (folder / SUCCESS).touch()


def _describe(genome: _calls.Path) -> dict[str, Any]:
    about = os.stat(genome)
    return {"path": os.path.abspath(genome), "bytes": about.st_size, "modified": about.st_mtime_ns}


def _is_same_job(earlier: Job, job: Job, shards: int | None) -> bool:
    """The default for `shards` depends on the cluster, so a resumed job keeps the number that it had."""
    if shards is None:
        same_shards = earlier.get("default_shards") or earlier["shards"] == 1
    else:
        same_shards = earlier["shards"] == shards
    return same_shards and all(earlier[key] == value for key, value in job.items())


def _enough_shards(genomes: Sequence[_calls.Path], pool: _Pool) -> int:
    # A pipe can be read only once.
    return math.ceil(pool.actors / len(genomes)) if all(map(os.path.isfile, genomes)) else 1


def _plan_pool(actors: int | None, cores: int | None, gpus: bool | None) -> _Pool:
    if not ray.is_initialized():
        ray.init()
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    with_gpus = any(node.get("GPU") for node in nodes) if gpus is None else gpus
    nodes = [node for node in nodes if node.get("GPU" if with_gpus else "CPU")]

    def room(cores_each: int) -> int:
        """How many actors of this size the cluster holds."""
        fitting = (
            min(node.get("CPU", 0) // cores_each, node["GPU"] if with_gpus else math.inf)
            for node in nodes
        )
        return int(sum(fitting))

    if cores is None:
        shares = (node.get("CPU", 0) // (node["GPU"] if with_gpus else 1) for node in nodes)
        cores = max(1, int(min([_MOST_CORES, *shares])))
        # Smaller actors make room for as many as were asked for, or as many as can fit.
        while actors is not None and cores > 1 and room(cores) < min(actors, room(1)):
            cores -= 1
    if actors is None and room(cores) == 0:
        raise SettingError(
            f"no machine of the cluster has {cores} cores{' and a GPU' if with_gpus else ''}; "
            "if it adds machines on demand, give actors="
        )
    return _Pool(actors or room(cores), cores, with_gpus)


def _run(
    tasks: list[dict[str, int]],
    tokenizer: _tokenizer.Tokenizer,
    job: Job,
    output: Path,
    pool: _Pool,
    retries: int,
) -> None:
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
    ledger = ray.remote(Ledger).options(num_cpus=0, scheduling_strategy=here).remote(1 + retries)
    work = ray.data.from_items(tasks, override_num_blocks=len(tasks)).map_batches(
        _Actor,
        # The list keeps Ray from resolving the reference before the constructor runs.
        fn_constructor_args=([ray.put(tokenizer)], ledger, pool, job, output),
        batch_size=1,
        compute=ray.data.ActorPoolStrategy(
            size=min(pool.actors, len(tasks)), max_tasks_in_flight_per_actor=1
        ),
        num_cpus=pool.cores,
        num_gpus=int(pool.gpus),
    )
    try:
        work.materialize()
    finally:
        hopeless = ray.get(ledger.end_job.remote())
        ray.kill(ledger)
        if hopeless:
            genome, shard = hopeless[0]
            raise DeviceError(
                f"{job['genomes'][genome]['path']}, shard {shard}: the worker died on every try, with "
                f"retries={retries}, perhaps for lack of memory; resume=True goes on with the job"
            )

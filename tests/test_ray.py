"""A real Ray cluster on this machine."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import datasets
import polars
import pyarrow.parquet as pq
import pytest
import ray
from conftest import SLICE, contents, fasta, letters, run

import motiftok
import motiftok.ray


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # Ray gives its workers a low priority, at which they hardly run beside other tests and builds.
    monkeypatch.setenv("RAY_worker_niceness", "0")
    ray.init(
        "local",
        num_cpus=2,
        num_gpus=0,
        include_dashboard=False,
        object_store_memory=100 << 20,
        _node_ip_address="127.0.0.1",
    )
    yield
    ray.shutdown()


def workers_that_have_open(path):
    """The process ids of those of our cluster's workers that have a file open."""
    workers = {actor["Pid"] for actor in ray._private.state.actors().values()}
    return {worker for worker in workers if str(path.resolve()) in open_files(worker)}


def open_files(process):
    try:
        return {os.readlink(file) for file in Path(f"/proc/{process}/fd").iterdir()}
    except OSError:
        # The process has ended, or has just closed a file.
        return set()


def check_a_killed_worker_changes_nothing(tokenizer):
    dna = letters(SLICE)
    texts = [fasta(dna[at : at + 30_000], dna[:700]) for at in [0, 30_000]]
    # Both windows of this one begin in its first half, so a second shard has no row.
    texts.append(fasta("ACGT", dna[:500]))
    genomes = [Path(f"{index}.fa") for index in range(3)]
    genomes[0].write_text(texts[0])
    genomes[2].write_text(texts[2])
    # The worker that gets this pipe waits there, in the middle of its task.
    os.mkfifo(genomes[1])
    pipe = os.open(genomes[1], os.O_RDWR)
    with ThreadPoolExecutor() as threads:
        job = threads.submit(motiftok.ray.tokenize, genomes, "out", tokenizer, cores=1)
        while not (victims := workers_that_have_open(genomes[1])):
            assert not job.done(), job.result()
            time.sleep(0.2)
        assert not Path("out/_SUCCESS").exists()
        Path("whole.fa").write_text(texts[1])
        Path("whole.fa").replace(genomes[1])
        os.kill(victims.pop(), signal.SIGKILL)
        job.result(timeout=200)
    os.close(pipe)
    run("tokenize", *genomes, "--window", 512, "--format", "parquet-ids", "-o", "one.parquet")
    expected = pq.read_table("one.parquet").to_pydict()
    assert pq.read_table("out").to_pydict() == expected | {"genome": [0] * 61 + [1] * 61 + [2] * 2}
    assert Path("out/_SUCCESS").exists() and not list(Path("out").glob("*/.*"))
    return genomes


def check_a_task_that_always_kills_its_worker_fails_the_job(tokenizer):
    genome = Path("deadly.fa")
    os.mkfifo(genome)
    pipe = os.open(genome, os.O_RDWR)
    with ThreadPoolExecutor() as threads:
        job = threads.submit(motiftok.ray.tokenize, [genome], "failed", tokenizer, retries=0)
        killed = set()
        while not job.done() and len(killed) < 2:
            for victim in workers_that_have_open(genome) - killed:
                os.kill(victim, signal.SIGKILL)
                killed.add(victim)
            time.sleep(0.2)
        os.close(pipe)
        with pytest.raises(motiftok.DeviceError, match="deadly.fa, shard 0: .* every try"):
            job.result()
    assert len(killed) == 1 and not Path("failed/_SUCCESS").exists()


def check_every_actor_gets_a_shard_and_a_job_resumes(genomes, tokenizer):
    # The cluster has room for only two of these actors, as one that is still growing may.
    motiftok.ray.tokenize(genomes, "parts", tokenizer, actors=4)
    assert len(list(Path("parts").glob("*/*.parquet"))) == 6
    Path("parts/genome=00001/.motiftok-left.partial").write_bytes(b"PAR1...")
    Path("parts/genome=00001/part-00001.parquet").unlink()
    with pytest.raises(FileExistsError, match="resume=True"):
        motiftok.ray.tokenize(genomes, "parts", tokenizer)
    with pytest.raises(motiftok.SettingError, match="changed"):
        motiftok.ray.tokenize(genomes, "parts", tokenizer, shards=3, resume=True)
    motiftok.ray.tokenize(genomes, "parts", tokenizer, resume=True)
    assert pq.read_table("parts").equals(pq.read_table("out"))
    assert not list(Path("parts").glob("*/.*"))


def check_datasets_and_polars_read_the_output_as_the_docs_say():
    for folder in ["out", "parts"]:
        expected = pq.read_table(folder).to_pydict()
        files = f"{folder}/*/*.parquet"
        frame = polars.scan_parquet(files, hive_partitioning=True).collect()
        assert frame.to_dict(as_series=False) == expected
        del expected["genome"]
        assert datasets.Dataset.from_parquet(files, cache_dir="cache").to_dict() == expected


def test_jobs_on_a_cluster(cluster, tokenizer):
    """These are one test because a cluster is slow to start, and each test may have its own process."""
    genomes = check_a_killed_worker_changes_nothing(tokenizer)
    check_a_task_that_always_kills_its_worker_fails_the_job(tokenizer)
    # This job would wait for ever if the failed one had kept its cores.
    check_every_actor_gets_a_shard_and_a_job_resumes(genomes, tokenizer)
    check_datasets_and_polars_read_the_output_as_the_docs_say()


@pytest.fixture
def finished(tokenizer):
    """The folder of a job as the last release wrote it."""
    genome = Path("g.fa").absolute()
    genome.write_text(fasta("ACGT"))
    run("tokenize", genome, "--format", "parquet-ids", "-o", "out/genome=00000/part-00000.parquet")
    about = {"path": str(genome), "bytes": 9, "modified": genome.stat().st_mtime_ns}
    job = {"genomes": [about], "tokenizer_hash": tokenizer.hash, "window": 512, "shards": 1}
    Path("out/_job.json").write_text(json.dumps(job))
    motiftok.ray.tokenize([genome], "out", tokenizer, resume=True)
    assert Path("out/_SUCCESS").exists()


@pytest.mark.parametrize(
    "name",
    [
        "_job.json",
        "_SUCCESS",
        "notes.txt",
        "genome=00000/part-00000.parquet",
        "genome=00000/part-00001.parquet",
        "genome=00000/.motiftok-mine.partial",
        "genome=00001/part-00000.parquet",
    ],
)
def test_a_users_file_in_the_folder_is_named_and_kept(finished, tokenizer, name):
    Path("out", name).parent.mkdir(exist_ok=True)
    Path("out", name).write_text('{"mine": 1}')
    before = contents("out")
    for resume in [False, True]:
        with pytest.raises(FileExistsError, match=f"holds {name.split('/')[0]}") as refusal:
            motiftok.ray.tokenize(["g.fa"], "out", tokenizer, resume=resume)
        assert "resume=" not in str(refusal.value)
    assert contents("out") == before


def test_wrong_arguments_are_refused_before_any_work(tokenizer):
    with pytest.raises(TypeError, match="not a dict"):
        motiftok.ray.tokenize({"human": "g.fa"}, "out", tokenizer)
    for keyword, value in [("actors", 0), ("shards", 0), ("retries", -1)]:
        with pytest.raises(motiftok.SettingError, match=f"{keyword}="):
            motiftok.ray.tokenize(["g.fa"], "out", tokenizer, **{keyword: value})
    assert not Path("out").exists()

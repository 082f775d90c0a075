"""A real Ray cluster on this machine."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import ray
from conftest import SLICE, fasta, letters, run

import motiftok
import motiftok.ray


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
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


def worker_that_has_open(path):
    """Waits for one of our cluster's workers to open a file."""
    while True:
        for actor in ray._private.state.actors().values():
            files = Path(f"/proc/{actor['Pid']}/fd").glob("*")
            if any(os.path.realpath(file) == str(path.resolve()) for file in files):
                return actor["Pid"]
        time.sleep(0.05)


def test_a_killed_worker_changes_nothing(cluster, tokenizer):
    dna = letters(SLICE)
    texts = [fasta(dna[at : at + 30_000], dna[:700]) for at in range(0, 90_000, 30_000)]
    genomes = [Path(f"{index}.fa") for index in range(3)]
    genomes[0].write_text(texts[0])
    genomes[2].write_text(texts[2])
    # The worker that gets this pipe waits there, in the middle of its task.
    os.mkfifo(genomes[1])
    pipe = os.open(genomes[1], os.O_RDWR)
    with ThreadPoolExecutor() as threads:
        job = threads.submit(motiftok.ray.tokenize, genomes, "out", tokenizer, cores=1)
        victim = worker_that_has_open(genomes[1])
        assert not Path("out/_SUCCESS").exists()
        Path("whole.fa").write_text(texts[1])
        Path("whole.fa").replace(genomes[1])
        os.kill(victim, signal.SIGKILL)
        job.result(timeout=200)
    os.close(pipe)
    run("tokenize", *genomes, "--window", 512, "--format", "parquet-ids", "-o", "one.parquet")
    expected = pq.read_table("one.parquet").to_pydict()
    assert pq.read_table("out").to_pydict() == expected | {"genome": sorted([0, 1, 2] * 61)}
    assert Path("out/_SUCCESS").exists() and not list(Path("out").glob("*/.*"))

    motiftok.ray.tokenize(genomes, "parts", tokenizer, shards=2)
    Path("parts/genome=00001/part-00001.parquet").unlink()
    with pytest.raises(FileExistsError):
        motiftok.ray.tokenize(genomes, "parts", tokenizer, shards=2)
    with pytest.raises(motiftok.SettingError, match="changed"):
        motiftok.ray.tokenize(genomes, "parts", tokenizer, resume=True)
    motiftok.ray.tokenize(genomes, "parts", tokenizer, shards=2, resume=True)
    assert pq.read_table("parts").equals(pq.read_table("out"))

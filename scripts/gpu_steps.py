"""The steps of the GPU check, most valuable first. Each one's docstring is its line in --help."""

import filecmp
import json
import os
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from gpu_workbench import Failed, OutOfTime, Skipped, Workbench

MODES = ["overlap", "non-overlap"]
FILTERS = ["filter=pairs", "filter=columns"]
SWEEP = [
    *(f"--cuda-tuning=seed={length}" for length in [8, 9, 11]),
    *(f"--cuda-tuning=block={threads}" for threads in [256, 1024]),
    *(f"--cuda-tuning=tile={starts}" for starts in [960, 4032]),
    "--cuda-tuning=shared=0",
    "--cuda-tuning=block=1024,tile=4032,shared=1",
    *(f"--chunk-size={starts}" for starts in [1 << 18, 1 << 20, 1 << 22]),
]


def require(tool: str) -> None:
    if not shutil.which(tool):
        raise Skipped(f"{tool} is not on the PATH")


def hardware(bench: Workbench) -> None:
    """what the machine is, and that both kernels work on it"""
    if shutil.which("nvidia-smi"):
        bench.run("nvidia-smi")
        query = ["--query-gpu=driver_version", "--format=csv,noheader"]
        bench.note("Driver", bench.run("nvidia-smi", *query).split()[0])
    report = bench.run(bench.bundle / "motiftok", "doctor")
    for line in report.splitlines():
        if line.startswith(("CPU:", "GPU:")):
            bench.note(line[:3], line[4:].strip())
        elif line.startswith("cuda-") and line.split()[1] != "works":
            raise Failed(line)


def agreement(bench: Workbench) -> None:
    """that the GPU's output is the CPU's, byte for byte"""
    stores = {device: bench.scratch / f"{device}.store" for device in ["cpu", "cuda"]}
    for mode in MODES:
        for device, store in stores.items():
            options = ["--mode", mode, "--details", "--device", device, "-o", store, "--force"]
            bench.run(*bench.motiftok("tokenize", bench.genome, *options))
        names = {path.name for store in stores.values() for path in store.iterdir()}
        _, changed, missing = filecmp.cmpfiles(stores["cpu"], stores["cuda"], names, shallow=False)
        if changed or missing:
            raise Failed(f"in {mode} mode the GPU's {min(changed + missing)} is not the CPU's")
    hits = bench.scratch / "hits.tsv"
    tables = []
    for engine in ["reference", "cuda-dense", "cuda-seed"]:
        bench.run(*bench.motiftok("scan", bench.excerpt, "--engine", engine, "-o", hits, "--force"))
        tables.append(hits.read_bytes())
        if tables[-1] != tables[0]:
            raise Failed(f"the hits of {engine} are not the reference's")
    bench.note(f"Stores of {bench.source.name}, in both modes", "the same bytes as on the CPU")


def rates(results: dict[str, Any]) -> str:
    row = results["engines"][0]
    resident = row["device_resident_mbp_per_s"] / 1e3
    return f"{resident:.3g} Gbp/s on the device, {row['mbp_per_s'] / 1e3:.3g} to a store"


def kernel(bench: Workbench) -> None:
    """the rate of each filter of the seed kernel, in both modes"""
    for mode in MODES:
        for tuning in FILTERS:
            results = bench.bench("--engine=cuda-seed", "--mode", mode, "--cuda-tuning", tuning)
            bench.note(f"`scan_seed`, {mode}, `{tuning}`", rates(results))


def time_whole_genome(bench: Workbench, genome: Path, device: str) -> tuple[list[float], Any]:
    """The seconds of each run but the first, which warms up, and the store's manifest."""
    store = bench.scratch / "whole.store"
    times = []
    for _ in range(1 + bench.repeats):
        try:
            began = time.perf_counter()
            bench.run(*bench.motiftok("tokenize", genome, "--device", device, "-o", store))
            times.append(time.perf_counter() - began)
            manifest = json.loads((store / "manifest.json").read_text())
        finally:
            shutil.rmtree(store, ignore_errors=True)
    return times[1:], manifest


def compare_devices(bench: Workbench, genome: Path, kind: str) -> None:
    # The input has just been written. It is flushed now, so that this does not slow the timed runs.
    with genome.open("rb") as file:
        os.fsync(file.fileno())
    manifests = []
    try:
        for device in ["auto", "cpu", "cuda"]:
            times, manifest = time_whole_genome(bench, genome, device)
            bench.note(
                f"{manifest['bases'] / 1e9:.2g} Gbp of {kind} to a store, `--device {device}`",
                f"{statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f})",
            )
            manifests.append(manifest)
            if manifest != manifests[0]:
                raise Failed(f"the stores of --device auto and {device} differ")
    finally:
        genome.unlink()


def plain(bench: Workbench) -> None:
    """a whole genome from plain FASTA to a store, on the GPU and on all CPU cores"""
    compare_devices(bench, bench.write_whole_genome(), "FASTA")


def gzipped(bench: Workbench) -> None:
    """the same from ordinary gzip"""
    compare_devices(bench, bench.write_whole_genome_gzipped(), "gzip")


def pytorch(bench: Workbench) -> None:
    """the hand-over of batches to PyTorch, and their speed"""
    try:
        bench.run(sys.executable, "-c", "import numpy, torch; assert torch.cuda.is_available()")
    except OutOfTime:
        raise
    except Failed:
        raise Skipped("this Python has no PyTorch with CUDA") from None
    script = bench.bundle / "gpu_torch.py"
    package = str(bench.bundle / "python")
    printed = bench.run(sys.executable, "-u", script, bench.genome, PYTHONPATH=package)
    for line in printed.splitlines():
        if line.startswith("summary:"):
            name, _, value = line.removeprefix("summary:").partition("|")
            bench.note(name.strip(), value.strip())


def tests(bench: Workbench) -> None:
    """the Rust tests of the CUDA engine, on the machine's own driver"""
    printed = bench.run(bench.bundle / "tests", "cuda", MOTIFTOK_TEST_DRIVER="1")
    bench.note("Tests of the CUDA engine", printed.rpartition("test result: ok. ")[2].split(";")[0])


def profile(bench: Workbench) -> None:
    """Nsight Compute's report on one launch of the seed kernel"""
    require("ncu")
    # Without the first two options, ncu would lock the GPU's clocks and flush its caches.
    options = ["--clock-control", "none", "--cache-control", "none", "--set", "full"]
    # The first launches are the check against the CPU, and a chromosome's unknown start.
    options += ["--kernel-name", "regex:^scan_seed", "--launch-skip", "8", "--launch-count", "1"]
    output = ["--device", "cuda", "--threads", 1, "-o", bench.scratch / "profiled", "--force"]
    report = bench.run("ncu", *options, *bench.motiftok("tokenize", bench.genome, *output))
    if "No kernels were profiled" in report:
        raise Failed("ncu met no launch to profile; that needs 5 Mbp or more")


def sanitizers(bench: Workbench) -> None:
    """both kernels under compute-sanitizer"""
    require("compute-sanitizer")
    output = ["-o", bench.scratch / "sanitized", "--force", "--quiet"]
    for tool in ["memcheck", "racecheck", "synccheck"]:
        for engine in ["cuda-seed", "cuda-dense"]:
            command = bench.motiftok("tokenize", bench.excerpt, "--engine", engine, *output)
            bench.run("compute-sanitizer", "--tool", tool, "--error-exitcode", 1, *command)
    bench.note("compute-sanitizer", "memcheck, racecheck and synccheck find nothing")


def sweep(bench: Workbench) -> None:
    """other seed lengths, launch shapes and batch sizes"""
    for flag in SWEEP:
        try:
            bench.note(f"`{flag}`", rates(bench.bench("--engine=cuda-seed", flag)))
        except Failed as why:
            if not any(limit in str(why) for limit in ["shared memory", "too large"]):
                raise
            bench.note(f"`{flag}`", "does not fit this GPU")


class Step(NamedTuple):
    run: Callable[[Workbench], None]
    seconds: int

    @property
    def name(self) -> str:
        return self.run.__name__


STEPS = [
    Step(hardware, 60),
    Step(agreement, 90),
    Step(kernel, 90),
    Step(plain, 150),
    Step(pytorch, 120),
    Step(gzipped, 150),
    Step(tests, 120),
    Step(profile, 60),
    Step(sanitizers, 120),
    Step(sweep, 180),
]

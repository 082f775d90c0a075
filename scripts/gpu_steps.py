"""The steps of the GPU check, most valuable first. Each one's docstring is its line in --help."""

import filecmp
import json
import os
import platform
import re
import shutil
import statistics
import sys
import time
from pathlib import Path
from typing import Any, Callable, Dict, List, NamedTuple, Tuple

from gpu_workbench import Failed, OutOfTime, Skipped, Workbench

MODES = ["overlap", "non-overlap"]
FILTERS = ["filter=pairs", "filter=columns"]
SANITIZED_SCANS = [
    ("cuda-seed", "overlap"),
    ("cuda-seed", "non-overlap"),
    ("cuda-dense", "overlap"),
]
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


def run_rust_tests(bench: Workbench, named: str, *tool: object) -> str:
    """Runs the tests whose names hold `named` on the machine's own driver. Returns how many passed."""
    printed = bench.run(*tool, bench.bundle / "tests", named, MOTIFTOK_TEST_DRIVER="1")
    passed = re.search(r"test result: ok\. ([1-9]\d* passed)", printed)
    if not passed:
        raise Failed(f"no test named {named} has run")
    return passed[1]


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


def rates(results: Dict[str, Any]) -> str:
    row = results["engines"][0]
    resident = row["device_resident_mbp_per_s"] / 1e3
    return f"{resident:.3g} Gbp/s on the device, {row['mbp_per_s'] / 1e3:.3g} to a store"


def kernel(bench: Workbench) -> None:
    """the rate of each filter of the seed kernel, in both modes"""
    for mode in MODES:
        for tuning in FILTERS:
            results = bench.bench("--engine=cuda-seed", "--mode", mode, "--cuda-tuning", tuning)
            bench.note(f"`scan_seed`, {mode}, `{tuning}`", rates(results))


def time_whole_genome(bench: Workbench, genome: Path, *options: str) -> Tuple[List[float], Any]:
    """The seconds of each run but the first, which warms up, and the store's manifest."""
    store = bench.scratch / "whole.store"
    times = []
    for _ in range(1 + bench.repeats):
        try:
            began = time.perf_counter()
            bench.run(*bench.motiftok("tokenize", genome, *options, "-o", store))
            times.append(time.perf_counter() - began)
            manifest = json.loads((store / "manifest.json").read_text())
        finally:
            shutil.rmtree(store, ignore_errors=True)
    return times[1:], manifest


def compare_devices(bench: Workbench, genome: Path, kind: str, mode: str) -> None:
    # The input has just been written. It is flushed now, so that this does not slow the timed runs.
    with genome.open("rb") as file:
        os.fsync(file.fileno())
    manifests = []
    try:
        for device in ["cuda", "auto", "cpu"]:
            times, manifest = time_whole_genome(bench, genome, "--mode", mode, "--device", device)
            gbp = manifest["bases"] / 1e9
            bench.note(
                f"{gbp:.2g} Gbp of {kind} to a store, {mode}, `--device {device}`",
                f"{statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f})",
            )
            manifests.append(manifest)
            if manifest != manifests[0]:
                raise Failed(f"the stores of --device cuda and {device} differ")
    finally:
        genome.unlink()


def plain(bench: Workbench) -> None:
    """a whole genome from plain FASTA to a store, on the GPU and on all CPU cores"""
    compare_devices(bench, bench.write_whole_genome(), "FASTA", "overlap")


def nonoverlap(bench: Workbench) -> None:
    """the same as `plain`, in non-overlap mode"""
    compare_devices(bench, bench.write_whole_genome(), "FASTA", "non-overlap")


def gzipped(bench: Workbench) -> None:
    """the same as `plain`, from ordinary gzip"""
    compare_devices(bench, bench.write_whole_genome_gzipped(), "gzip", "overlap")


def pytorch(bench: Workbench) -> None:
    """the hand-over of batches to PyTorch, and their speed"""
    if sys.version_info < (3, 10):
        raise Skipped(
            f"it needs Python 3.10 or later, and this is {platform.python_version()};"
            " put a python3 that has PyTorch first on the PATH"
        )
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
            name, _, value = line[len("summary:") :].partition("|")
            bench.note(name.strip(), value.strip())


def tests(bench: Workbench) -> None:
    """the Rust tests of the CUDA engine, on the machine's own driver"""
    bench.note("Tests of the CUDA engine", run_rust_tests(bench, "cuda"))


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
    """all kernels under compute-sanitizer"""
    require("compute-sanitizer")
    output = ["-o", bench.scratch / "sanitized", "--force", "--quiet"]
    for tool in ["memcheck", "racecheck", "synccheck"]:
        sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
        for engine, mode in SANITIZED_SCANS:
            options = ["--engine", engine, "--mode", mode, *output]
            bench.run(*sanitizer, *bench.motiftok("tokenize", bench.excerpt, *options))
        # No command launches the kernels that make a trainer's batches.
        run_rust_tests(bench, "tensor::tests::cuda", *sanitizer)
        bench.note(f"compute-sanitizer's {tool}", "finds nothing in the scans or the row kernels")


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
    Step(nonoverlap, 150),
    Step(tests, 120),
    Step(profile, 60),
    Step(sanitizers, 180),
    Step(sweep, 180),
]

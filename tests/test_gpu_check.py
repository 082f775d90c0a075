"""The runner of the GPU check, on the simulated driver. `.ci/run` also runs the real bundle."""

import gzip
import os
import re
import shutil
import sys
import tarfile
from pathlib import Path

import pytest
from conftest import BINARY, ROOT, motifs, run


@pytest.fixture
def check(human, monkeypatch):
    """Runs a bundle of the built command, and returns its summary and its reports."""
    Path("bundle").mkdir()
    for script in (ROOT / "scripts").glob("gpu_*.py"):
        shutil.copy(script, "bundle")
    Path("bundle/motiftok").symlink_to(BINARY)
    monkeypatch.setenv("PATH", f"{Path('bundle').resolve()}:{os.environ['PATH']}")
    flags = "--flags=" + " ".join(motifs(M="CCTGGGC"))

    def check(*options, status=0, **sim):
        command = ["bundle/gpu_check.py", human, flags, "-o", "out", *options]
        done = run(*command, program=sys.executable, sim=sim, status=status)
        assert sorted(os.listdir("out")) == ["gpu-check-reports.tar.gz", "gpu-check-summary.md"]
        with tarfile.open("out/gpu-check-reports.tar.gz") as archive:
            files = (member for member in archive if member.isfile())
            reports = {Path(f.name).stem: archive.extractfile(f).read().decode() for f in files}
        assert reports["gpu-check-summary"] in done.stdout
        return reports.pop("gpu-check-summary"), reports

    return check


def tool(name, script):
    Path("bundle", name).write_text(f"#!/bin/sh\n{script}\n")
    Path("bundle", name).chmod(0o755)


def test_the_profiler_is_told_to_leave_the_clocks_and_caches_alone(check):
    tool("ncu", 'echo "given: $*"')
    _, reports = check("--steps", "profile")
    assert list(reports) == ["profile"]
    assert "given: --clock-control none --cache-control none " in reports["profile"]


@pytest.mark.parametrize(
    ("script", "verdict", "status"),
    [
        ("echo '==WARNING== No kernels were profiled.'", "FAILED: ncu met no launch", 1),
        ("echo '==ERROR== ERR_NVGPUCTRPERM'; echo bye; exit 1", "skipped", 0),
    ],
)
def test_a_profile_that_is_empty_or_not_allowed_does_not_pass(check, script, verdict, status):
    tool("ncu", script)
    assert f"| profile | {verdict}" in check("--steps", "profile", status=status)[0]


def test_a_failure_is_reported_and_later_steps_still_run(check):
    tool("ncu", "true")
    summary, reports = check("--steps", "profile,agreement", status=1, WRONG_RESULTS=1)
    assert "| agreement | FAILED" in summary and "differ from the CPU's" in reports["agreement"]
    assert summary.index("| agreement") < summary.index("| profile | passed")


def test_a_step_that_hangs_is_stopped_with_all_that_it_started(check):
    tool("ncu", "echo begun; sleep 600 & echo $! >pid; wait")
    summary, reports = check("--steps", "profile,sweep", "--minutes", 0.03, status=3)
    assert "| profile | not run to its end: out of time |" in summary
    assert "| sweep | not run: out of time |" in summary
    assert "begun" in reports["profile"]
    status = Path("/proc", Path("pid").read_text().strip(), "status")
    assert not status.exists() or "zombie" in status.read_text()


def test_a_whole_genome_is_timed_on_each_device_and_marked_as_simulated(check):
    summary, reports = check("--steps", "gzipped,nonoverlap", "--bases", 25_000, "--repeats", 1)
    assert "these are not the times of any GPU" in summary
    for device in ["auto", "cpu", "cuda"]:
        assert f"2.4e-05 Gbp of gzip to a store, overlap, `--device {device}`" in summary
        assert f"2.4e-05 Gbp of FASTA to a store, non-overlap, `--device {device}`" in summary
        assert f"--mode non-overlap --device {device}" in reports["nonoverlap"]


@pytest.mark.parametrize(("bases", "gaps"), [(3_100_000, [18_000, 30_000]), (10_000, [60, 120])])
def test_a_whole_genome_has_the_gaps_of_hg38_to_scale(human, monkeypatch, bases, gaps):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from gpu_workbench import Workbench

    bench = Workbench(Path(), Path(), Path(human).resolve(), [], 1, bases, 1)
    text = bench.write_whole_genome().read_bytes()
    assert gzip.decompress(bench.write_whole_genome_gzipped().read_bytes()) == text
    letters = text.replace(b"\n", b"")
    assert text.startswith(b">") and abs(len(letters) - bases) < 7000
    found = [len(gap) for gap in re.findall(b"N{60,}", letters)]
    # With one copy of the sequences, the gaps meet.
    assert found in [gaps, [sum(gaps)]]


def test_a_whole_genome_is_skipped_where_the_disk_has_no_room(check):
    summary, _ = check("--steps", "plain", "--bases", 1e16)
    assert "| plain | skipped: " in summary and "set TMPDIR" in summary


@pytest.mark.parametrize(("passed", "status"), [(3, 0), (0, 1)])
def test_each_sanitizer_runs_both_modes_and_the_tests_of_the_row_kernels(check, passed, status):
    tool("compute-sanitizer", 'echo "under $2: $*"; shift 4; exec "$@"')
    tool("tests", f'echo "test result: ok. {passed} passed; 0 failed"')
    summary, reports = check("--steps", "sanitizers", status=status)
    if not passed:
        assert "| sanitizers | FAILED: no test named" in summary
        return
    for name in ["memcheck", "racecheck", "synccheck"]:
        for work in ["--mode overlap", "--mode non-overlap", "tests tensor::tests::cuda"]:
            assert re.search(f"under {name}: .*{work}", reports["sanitizers"])


def test_the_training_step_is_sized_to_the_free_memory(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from gpu_torch import rows_that_fit

    assert [rows_that_fit(256, gib << 30) for gib in [78, 39, 23, 15, 5, 0]] == [
        256,
        256,
        128,
        64,
        32,
        1,
    ]

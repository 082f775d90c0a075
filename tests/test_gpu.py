"""The CUDA engine as users meet it, on the simulated driver."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import BINARY, SLICE, contents, fasta, motifs, run

SMALL = ["--cuda-tuning", "seed=6,block=64"]
# With batches this small, 12 kbp are enough work to start the GPUs for.
LARGE_JOB = ["--threads", 1, "--chunk-size", 50]


def counts(path="counts.json"):
    return json.loads(Path(path).read_text())


@pytest.mark.parametrize("gpus", [1, 4])
@pytest.mark.parametrize("mode", ["overlap", "non-overlap"])
def test_the_slice_gives_the_same_store_as_on_the_cpu(mode, gpus):
    command = ["tokenize", SLICE, "--mode", mode, "--details"]
    run(*command, "--device", "cpu", "-o", "cpu")
    command += ["--chunk-size", 10_000] if gpus > 1 else []
    done = run(*command, "--device", "cuda", "-o", "gpu", sim={"DEVICES": gpus})
    assert f"cuda-seed on {'4 x ' * (gpus > 1)}Simulated GPU" in done.stderr
    assert contents("gpu") == contents("cpu")


def test_all_gpus_share_a_job_and_the_output_is_in_order(human):
    command = ["tokenize", human, *motifs(M="CCTGGGC"), *SMALL, "--chunk-size", 100]
    done = run(*command, "--device", "cuda", sim={"DEVICES": 3, "COUNTS": "counts.json"})
    assert "3 x Simulated GPU" in done.stderr
    assert done.stdout == run(*command, "--device", "cpu").stdout
    # Two launches on each are the check against the CPU.
    assert min(counts()["launches"]) > 2

    run(*command, "--device", "cuda:1", sim={"DEVICES": 3, "COUNTS": "counts.json"})
    assert [count > 0 for count in counts()["launches"]] == [False, True, False]


def test_no_memory_is_allocated_for_each_chunk_and_all_is_freed(human):
    command = ["tokenize", human, *motifs(M="CCTGGGC"), *SMALL, "--chunk-size", 40, "--threads", 1]
    run(*command, "--device", "cuda", sim={"COUNTS": "counts.json"})
    assert counts()["launches"][0] > 300
    assert counts()["allocations"] < 50
    assert counts()["live"] == 0


def test_batches_shrink_to_fit_a_small_card():
    Path("repeat.fa").write_text(fasta("GATTACAG" * 50_000))
    command = ["scan", "repeat.fa", *motifs(M="GATTACAG"), "--device", "cuda", "--threads", 2]
    done = run(*command, "--cuda-tuning", "block=64", sim={"MEMORY_MIB": 2, "SHARED_KIB": 64})
    assert len(done.stdout.splitlines()) == 1 + 50_000


@pytest.mark.parametrize(
    ("sim", "message"),
    [
        ({"DEVICES": 0}, "CUDA_ERROR_NO_DEVICE"),
        ({"VERSION": 11080}, "supports CUDA 11.8, but 12.0 is needed"),
        ({"CAPABILITY": 61}, "compute capability 6.1, but 7.5 is needed"),
        ({"MEMORY_MIB": 0}, "CUDA_ERROR_OUT_OF_MEMORY"),
        ({"WRONG_RESULTS": 1}, "its hits differ from the CPU's"),
    ],
)
def test_an_unusable_gpu_fails_cuda_and_is_passed_over_by_auto(human, sim, message):
    command = ["scan", human, *motifs(M="CCTGGGC")]
    assert message in run(*command, "--device", "cuda", sim=sim, status=1).stderr
    summary, warning = sorted(run(*command, *LARGE_JOB, sim=sim).stderr.splitlines())
    assert message in warning
    assert summary.startswith("cpu-") and "cuda" not in summary


@pytest.mark.parametrize(
    ("sim", "cause"),
    [
        ({"BUSY": "0,1,0,0"}, "CUDA_ERROR_DEVICE_UNAVAILABLE"),
        ({"CAPABILITY": "90,61,90,90"}, "compute capability 6.1"),
        ({"MEMORY_MIB": "8192,0,8192,8192"}, "CUDA_ERROR_OUT_OF_MEMORY"),
        ({"MEMORY_MIB": "8192,1,8192,8192"}, "free"),
    ],
)
def test_one_bad_gpu_of_four_is_left_out_with_a_warning(human, sim, cause):
    command = ["tokenize", human, *motifs(M="CCTGGGC"), *SMALL, "--chunk-size", 100]
    done = run(*command, "--device", "cuda", sim=sim | {"DEVICES": 4, "COUNTS": "counts.json"})
    warning, summary = done.stderr.splitlines()
    assert "cuda:1" in warning and cause in warning
    assert "3 x Simulated GPU" in summary
    assert counts()["launches"][1] <= 2
    assert done.stdout == run(*command, "--device", "cpu").stdout


def test_a_small_input_starts_no_gpu(human):
    for source, stdin in [(human, None), ("-", Path(human).read_text())]:
        done = run("tokenize", source, stdin=stdin, sim={"COUNTS": "counts.json"})
        assert done.stderr.splitlines()[-1].startswith("cpu-")
        assert not Path("counts.json").exists() or not counts()["initialized"]


def test_the_cpu_does_not_wait_for_a_driver_that_is_slow_to_start(human):
    command = ["tokenize", human, *motifs(M="CCTGGGC"), *SMALL, *LARGE_JOB]
    done = run(*command, sim={"INIT_MS": 4000, "COUNTS": "counts.json"})
    assert "cuda" not in done.stderr and counts()["initialized"]
    assert done.stdout == run(*command, "--device", "cpu").stdout


def check_gpus_join(mode, library):
    command = ["tokenize", SLICE, *library, *SMALL, "--mode", mode]
    command += ["--threads", 2, "--chunk-size", 200]
    # A reader that sleeps holds the run up, once the pipe is full, while the GPUs start.
    script = 'set -o pipefail; "$@" | (sleep 5; cat)'
    sim = {"DEVICES": 2, "INIT_MS": 200, "COUNTS": f"{mode}.json"}
    done = run("-c", script, "-", BINARY, *command, program="bash", sim=sim)
    assert ", then cuda-seed on 2 x Simulated GPU" in done.stderr
    counted = counts(f"{mode}.json")
    assert min(counted["launches"]) > 10 and counted["live"] == 0
    assert done.stdout == run(*command, "--device", "cpu").stdout


def test_gpus_join_a_run_that_the_cpu_began():
    """The modes go side by side, since each is asleep for most of its time."""
    library = motifs(M="CCTGGGC")
    with ThreadPoolExecutor() as threads:
        checks = [
            threads.submit(check_gpus_join, mode, library) for mode in ["overlap", "non-overlap"]
        ]
    for check in checks:
        check.result()


def test_cuda_never_falls_back(human):
    assert run("scan", human, "--device", "cuda", status=1).stdout == ""
    assert "no cuda:1" in run("scan", human, "--device", "cuda:1", sim={}, status=1).stderr


def test_a_fault_in_mid_run_is_reported_and_leaves_no_whole_store(human):
    command = ["tokenize", human, *motifs(M="CCTGGGC"), *SMALL, "--chunk-size", 500, "-o", "out"]
    done = run(*command, "--device", "cuda", sim={"FAULT_AT_LAUNCH": 9}, status=1)
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in done.stderr
    assert not Path("out/manifest.json").exists()
    run(*command, "--resume")
    run(*command[:-1], "whole")
    assert contents("out") == contents("whole")


def test_doctor_says_why_an_engine_is_unavailable():
    report = run("doctor", sim={"VERSION": 11080}).stdout
    assert "cuda-seed     unavailable: the NVIDIA driver supports CUDA 11.8" in report
    assert "--device auto uses cpu-" in report


def test_doctor_fails_where_an_engine_gives_wrong_hits():
    done = run("doctor", sim={"WRONG_RESULTS": 1}, status=1)
    assert "cuda-seed     WRONG" in done.stdout and "disagrees with the reference" in done.stderr


def test_bench_times_both_kernels_and_says_that_they_are_simulated(human):
    flags = [*motifs(M="CCTGGGC"), *SMALL, "--seconds", 0.05]
    report = run("bench", human, *flags, sim={}).stdout
    assert "cuda-dense on Simulated GPU" in report
    assert "cuda-seed on Simulated GPU" in report
    assert "these are not the times of any GPU" in report

"""The CUDA engine as users meet it, on the simulated driver."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import BINARY, SLICE, contents, fasta, manifest, motifs, run, table

SMALL = ["--cuda-tuning", "seed=6,block=64"]
# With batches this small, 12 kbp are enough work to start the GPUs for.
LARGE_JOB = ["--threads", 1, "--chunk-size", 50]
# A GPU's check against the CPU: all hits, the best hits, and two for the ids of overlap mode.
PROBE_LAUNCHES = 4


def counts(path="counts.json"):
    return json.loads(Path(path).read_text())


def held_up(command, wait, sim, redirection=""):
    """Runs a command whose reader first waits. That holds the run up, once the pipe is full."""
    script = f'set -o pipefail; "$@" {redirection} | ({wait}; cat)'
    return run("-c", script, "-", BINARY, *command, program="bash", sim=sim)


@pytest.mark.parametrize("gpus", [1, 4])
@pytest.mark.parametrize("mode", ["overlap", "non-overlap"])
def test_the_slice_gives_the_same_store_as_on_the_cpu(mode, gpus):
    command = ["tokenize", SLICE, "--mode", mode, "--details"]
    run(*command, "--device", "cpu", "-o", "cpu")
    command += ["--chunk-size", 10_000] if gpus > 1 else []
    done = run(*command, "--device", "cuda", "-o", "gpu", sim={"DEVICES": gpus})
    assert f"cuda-seed on {'4 x ' * (gpus > 1)}Simulated GPU" in done.stderr
    assert contents("gpu") == contents("cpu")


@pytest.mark.parametrize("mode", ["overlap", "non-overlap"])
def test_a_batch_takes_few_calls_and_brings_back_little_more_than_it_found(mode):
    """These batches are small, so they differ more than a genome's, and more need a second copy."""
    command = ["tokenize", SLICE, "--mode", mode, "--threads", 1, "--chunk-size", 10_000]
    run(*command, "--device", "cpu", "-o", "cpu")
    command += ["--device", "cuda", "--cuda-tuning", "seed=8,block=64"]
    run(*command, "-o", "gpu", sim={"COUNTS": "whole.json", "MULTIPROCESSORS": 2})
    assert contents("gpu") == contents("cpu")

    Path("start-up.fa").write_text(fasta("A"))
    command[1] = "start-up.fa"
    run(*command, "-o", "tiny", sim={"COUNTS": "start-up.json", "MULTIPROCESSORS": 2})
    whole, start_up = counts("whole.json"), counts("start-up.json")
    bases = manifest("gpu")["bases"]
    downloaded = whole["downloaded_bytes"] - start_up["downloaded_bytes"]
    if mode == "overlap":
        assert downloaded < 2 * bases + 1.3 * manifest("gpu")["motif_tokens"]
    else:
        assert downloaded < 1.3 * 8 * len(table("scan", SLICE, "--device", "cpu"))
    assert whole["driver_calls"] - start_up["driver_calls"] < 14 * bases / 10_000
    assert whole["most_downloads_queued"] == 2


@pytest.mark.parametrize(
    ("capability", "version", "compilations"),
    [(75, 12000, 0), (89, 12000, 0), (90, 12000, 0), (100, 13000, 0), (120, 13000, 0)]
    + [(120, 12080, 1), (130, 14000, 1)],
)
def test_ptx_is_compiled_only_where_no_cubin_loads(human, capability, version, compilations):
    sim = {"CAPABILITY": capability, "VERSION": version, "COUNTS": "counts.json"}
    run("tokenize", human, *motifs(M="CCTGGGC"), *SMALL, "--device", "cuda", "-o", "out", sim=sim)
    assert counts()["ptx_compilations"] == compilations


def test_all_gpus_share_a_job_and_the_output_is_in_order(human):
    command = ["tokenize", human, *motifs(M="CCTGGGC"), *SMALL, "--chunk-size", 100]
    done = run(*command, "--device", "cuda", sim={"DEVICES": 3, "COUNTS": "counts.json"})
    assert "3 x Simulated GPU" in done.stderr
    assert done.stdout == run(*command, "--device", "cpu").stdout
    assert min(counts()["launches"]) > PROBE_LAUNCHES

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
    wait_for_warning = "for _ in $(seq 600); do grep -qs warning said && break; sleep 0.1; done"
    held_up(["tokenize", *command[1:], *LARGE_JOB], wait_for_warning, sim, "2>said")
    warning, summary = Path("said").read_text().splitlines()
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
    assert counts()["launches"][1] <= PROBE_LAUNCHES
    assert done.stdout == run(*command, "--device", "cpu").stdout


def test_a_small_input_starts_no_gpu(human):
    for source, stdin in [(human, None), ("-", Path(human).read_text())]:
        done = run("tokenize", source, stdin=stdin, sim={"COUNTS": "counts.json"})
        assert done.stderr.splitlines()[-1].startswith("cpu-")
        assert not Path("counts.json").exists() or not counts()["initialized"]


def test_a_command_does_not_wait_for_a_driver_that_is_slow_to_start(human):
    command = ["tokenize", human, *motifs(M="CCTGGGC"), *SMALL, *LARGE_JOB]
    began = time.monotonic()
    done = run(*command, sim={"INIT_MS": 300_000})
    assert time.monotonic() - began < 300
    assert "cuda" not in done.stderr
    assert done.stdout == run(*command, "--device", "cpu").stdout


def check_a_gpu_joins(name, flags, sim, opened):
    command = ["tokenize", SLICE, *flags, *SMALL, "--threads", 2, "--chunk-size", 200]
    sim |= {"DEVICES": 3, "MEMORY_MIB": "900,4000,2000", "INIT_MS": 200, "COUNTS": f"{name}.json"}
    done = held_up(command, "sleep 5", sim)
    assert ", then cuda-seed on Simulated GPU" in done.stderr
    counted = counts(f"{name}.json")
    assert counted["retained"] == [opened]
    assert counted["launches"][opened] > 10 and counted["live"] == 0
    assert done.stdout == run(*command, "--device", "cpu").stdout


def test_the_freest_gpu_joins_a_run_that_the_cpu_began_and_no_other_is_opened():
    """The cases go side by side, since each is asleep for most of its time."""
    library = motifs(M="CCTGGGC")
    cases = [
        ("freest", library, {}, 1),
        ("freest-is-busy", [*library, "--mode", "non-overlap"], {"BUSY": "0,1,0"}, 2),
        ("without-nvml", library, {"NVML": 0}, 0),
    ]
    with ThreadPoolExecutor() as threads:
        checks = [threads.submit(check_a_gpu_joins, *case) for case in cases]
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

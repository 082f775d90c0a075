"""Which library is loaded as the driver, and the kinds of GPU that the simulated one can play."""

import json
import time
from pathlib import Path

import pytest
from conftest import BINARY, motifs, python, run

SMALL = ["--cuda-tuning", "seed=6,block=64,tile=100"]


@pytest.fixture
def scan(human):
    return ["scan", human, *motifs(M="CCTGGGC"), *SMALL]


@pytest.fixture
def stub():
    """The libcuda.so that lies beside the simulated driver."""
    folder = run("LD_LIBRARY_PATH", program="printenv", sim={}).stdout.strip().split(":")[0]
    return Path(folder, "libcuda.so")


def counts():
    return json.loads(Path("counts.json").read_text())


def test_the_stub_fails_and_takes_the_drivers_name():
    code = """
        import ctypes
        print(*(ctypes.CDLL(name).cuInit(0) for name in ["libcuda.so", "libcuda.so.1"]))
    """
    assert python(code, sim={}).stdout == "34 34\n"


def test_the_driver_is_loaded_and_the_stub_beside_it_is_not():
    code = """
        import ctypes, motiftok
        print(motiftok.Tokenizer(select="CTCF", device="cuda").engine)
        print(ctypes.CDLL("libcuda.so.1").cuInit(0))
        maps = open("/proc/self/maps").read().splitlines()
        print(any(line.endswith("/libcuda.so") for line in maps))
        print([line.split()[1] for line in maps if line.endswith("[stack]")])
    """
    printed = python(code, sim={}).stdout.splitlines()
    assert printed == ["cuda-seed on Simulated GPU", "0", "False", "['rw-p']"]


def test_a_stub_under_the_drivers_name_is_reported(scan, stub):
    Path("libcuda.so.1").symlink_to(stub)
    command = ["LD_LIBRARY_PATH=.", BINARY, *scan, "--device", "cuda"]
    assert "stubs folder" in run(*command, program="env", status=1).stderr


def test_the_driver_loads_without_a_folder_for_temporary_files(scan, stub):
    Path("libcuda.so").symlink_to(stub.with_name("libcuda.so.1"))
    command = [f"LD_LIBRARY_PATH=.:{stub.parent}", "TMPDIR=absent", BINARY, *scan]
    assert "Simulated GPU" in run(*command, "--device", "cuda", program="env").stderr


@pytest.mark.parametrize("sim", [{"POOLS": 0}, {"MULTIPROCESSORS": 1}])
def test_a_gpu_without_pools_or_whose_blocks_take_many_tiles_gives_the_cpus_tokens(scan, sim):
    for command in [scan, ["tokenize", *scan[1:]]]:
        done = run(*command, "--device", "cuda", sim=sim | {"COUNTS": "counts.json"})
        assert done.stdout == run(*command, "--device", "cpu").stdout
        assert counts()["live"] == 0


@pytest.mark.parametrize(
    ("sim", "message"),
    [
        ({"BUSY": "0,1"}, "CUDA_ERROR_DEVICE_UNAVAILABLE"),
        ({"CAPABILITY": "90,61"}, "compute capability 6.1"),
        ({"MEMORY_MIB": "64,0"}, "CUDA_ERROR_OUT_OF_MEMORY"),
    ],
)
def test_one_gpu_of_two_gives_no_context(scan, sim, message):
    sim = sim | {"DEVICES": 2, "COUNTS": "counts.json"}
    assert message in run(*scan, "--device", "cuda:1", sim=sim, status=1).stderr
    assert counts()["initialized"] and counts()["retained"] == []
    run(*scan, "--device", "cuda:0", sim=sim)
    assert counts()["retained"] == [0]


def test_the_driver_can_be_slow_to_start_and_says_whether_it_was_started(scan):
    python("import ctypes; ctypes.CDLL('libcuda.so.1')", sim={"COUNTS": "counts.json"})
    assert not counts()["initialized"]
    began = time.monotonic()
    run(*scan, "--device", "cuda", sim={"INIT_MS": 700})
    assert time.monotonic() - began > 0.7

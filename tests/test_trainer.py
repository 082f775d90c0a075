"""Batches for PyTorch on a GPU, with the simulated driver and a stand-in for PyTorch's CUDA side."""

import textwrap
from pathlib import Path

import pytest
from conftest import ROOT, SLICE, jaspar, python

PRELUDE = f"""
import os, sys
from unittest.mock import patch
sys.path[:0] = [{str(ROOT / "tests")!r}, {str(ROOT / "scripts")!r}]
import pytest, torch, torch_cuda
import motiftok
from dlpack import call, counts
from gpu_torch import *
GENOME = {str(SLICE)!r}
KEYWORDS = dict(motifs="m.jaspar", alpha=0.01)
"""


def simulate(code, **settings):
    Path("m.jaspar").write_text(jaspar("M", "GATTACAG") + jaspar("P", "CCCAG"))
    settings = {"COUNTS": "counts.json", "MEMORY_MIB": 48} | settings
    return python(PRELUDE + textwrap.dedent(code), sim=settings)


def test_the_check_for_a_real_gpu_passes():
    lines = simulate("sys.exit(not run(Trial(GENOME, **KEYWORDS)))").stdout.splitlines()
    assert all(line.startswith("summary: ") and line.count(" | ") == 1 for line in lines)
    verdicts = [line.split(" | ")[1] for line in lines[1:]]
    assert verdicts == ["simulated, so not timed"] * 8 + ["passed"] * 12


def test_each_check_fails_without_what_it_is_about():
    code = """
        trial = Trial(GENOME, **KEYWORDS)
        nothing = lambda *arguments: None
        lose_stream_waits = patch.dict(os.environ, MOTIFTOK_SIM_LOSE_STREAM_WAITS="1")
        lose_device_waits = patch.dict(os.environ, MOTIFTOK_SIM_LOSE_DEVICE_WAITS="1")
        lose_the_loaders_wait = patch.object(torch_cuda.Stream, "wait_event", nothing)
        forget_readers = patch.object(torch_cuda.Tensor, "record_stream", nothing)
        stay_strict = patch.object(motiftok._native, "allow_calls_during_capture", nothing)
        keep_the_cache = patch.object(torch.cuda, "is_initialized", lambda: False)
        for name, fault, message in [
            ("letters written late", lose_stream_waits, "differs"),
            ("DeviceArray written late", lose_stream_waits, "differs"),
            ("DeviceArray read after its release", lose_device_waits, "differs"),
            ("Collator on a stream that is behind", lose_stream_waits, "differs"),
            ("Loader behind, with a device", lose_the_loaders_wait, "differs"),
            ("Loader behind, with no device", lose_the_loaders_wait, "differs"),
            ("trainer behind, with a device", forget_readers, "differs"),
            ("trainer behind, with no device", forget_readers, "differs"),
            ("full PyTorch cache", keep_the_cache, "OUT_OF_MEMORY"),
        ]:
            with fault, pytest.raises((AssertionError, motiftok.DeviceError), match=message):
                print(name, file=sys.stderr)
                CHECKS[name](trial)
            torch.cuda.synchronize()

        # PyTorch's own copy to the GPU, on the loader's thread, is one that a capture may forbid.
        trial.cpu.to = lambda device: trial.cpu
        CHECKS["graph capture, with a device"](trial)
        with stay_strict, pytest.raises(AssertionError, match="cuStreamEndCapture gave 901"):
            CHECKS["graph capture, with a device"](trial)
    """
    simulate(code)


@pytest.mark.parametrize("pools", [1, 0])
def test_batches_take_no_memory_of_ours_and_no_wait_for_the_device_and_no_busy_wait(pools):
    code = """
        trial = Trial(GENOME, **KEYWORDS)
        for mode, gpu in trial.gpus.items():
            expected = [Collator(trial.cpus[mode])(windows) for windows in trial.batches]
            loader = trial.loader(Collator(gpu), device=GPU)
            start = loader.state_dict()
            compare(loader, expected)
            before = counts()
            memory = torch_cuda.Memory
            with patch.object(memory, "allocate", autospec=True, side_effect=memory.allocate) as theirs:
                for _ in range(8):
                    loader.load_state_dict(start)
                    compare(loader, expected)
            after = counts()
            assert after["allocations"] - before["allocations"] == theirs.call_count
            assert after["device_waits"] == before["device_waits"]
            assert after["spinning_waits"] == before["spinning_waits"]
            launches = after["launches"][0] - before["launches"][0]
            assert after["urgent_launches"] - before["urgent_launches"] == launches > 48
    """
    simulate(code, POOLS=pools)


def test_a_capture_survives_batches_of_every_kind_and_holds_none():
    code = """
        import ctypes
        cpu = motiftok.Tokenizer(mode="non-overlap", device="cpu", threads=2, **KEYWORDS)
        gpu = cpu.to(GPU, threads=2)
        # The CPU makes the tokens of so long a row, while several threads scan it on the GPU.
        long = [Window(GenomeDataset(GENOME, 70_000)[0].data, 0, 0)]
        short = [Window(b"CCGATTACAGTT", 0, 0)]
        torch.cuda.set_device(0)
        outside = torch.cuda.Stream()
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            with torch.cuda.stream(outside):
                made = [Collator(gpu)(short), Collator(gpu)(long), borrow(gpu, short)]
            with pytest.raises(motiftok.DeviceError, match="inside a CUDA graph"):
                Collator(gpu)(short)
        with torch.cuda.stream(outside):
            compare(made, [Collator(cpu)(windows) for windows in [short, long, short]])
        # The caller's thread is as strict as it was.
        mode = ctypes.c_int(0)
        call("cuThreadExchangeStreamCaptureMode", ctypes.byref(mode))
        assert mode.value == 0
    """
    simulate(code)


def test_borrowed_tensors_go_through_a_loader_and_between_gpus():
    code = """
        trial = Trial(GENOME, **KEYWORDS)
        for device in [None, "cuda:0", "cuda:1"]:
            with on_a_new_stream():
                compare(trial.loader(partial(borrow, trial.gpu), device=device), trial.expected)
        compare(trial.loader(Collator(trial.gpu), device="cuda:1"), trial.expected)

        letters = letters_of(trial.batches[0]).to("cuda:1")
        batch = borrow(trial.cpu.to("cuda"), trial.batches[0], letters)
        assert batch["labels"].device.index == 1 and torch.cuda.current_device() == 0
        compare([batch], trial.expected[:1])
    """
    simulate(code, DEVICES=2)


def test_a_loader_opens_only_its_gpu():
    code = """
        def gpu_of(tokenizer, **options):
            collate = lambda windows: Collator(tokenizer)(windows)
            [batch] = Loader(["CCGATTACAG"], collate, 1, **options)
            return batch["input_ids"].device.index

        os.environ["LOCAL_RANK"] = "1"
        tokenizer = motiftok.Tokenizer(**KEYWORDS)
        assert counts()["retained"] == []
        assert gpu_of(tokenizer, device="cuda:3") == 3
        tokenizer.encode("CCGATTACAG")
        assert counts()["retained"] == [3]

        assert gpu_of(tokenizer.to("cuda")) == 1 and gpu_of(tokenizer) is None
        assert counts()["retained"] == [1, 3]

        torch.cuda.set_device(2)
        assert gpu_of(tokenizer.to("cuda")) == gpu_of(tokenizer.to("auto"), device="cuda") == 2
        assert counts()["retained"] == [1, 2, 3] and counts()["launches"][0] == 0
        assert gpu_of(tokenizer, device="cuda:0") == 0 and counts()["launches"][0] > 0
    """
    simulate(code, DEVICES=4)


def test_auto_warns_once_of_a_loaders_gpu_that_does_not_work():
    code = """
        tokenizer = motiftok.Tokenizer(**KEYWORDS)
        with pytest.warns(UserWarning, match="scanning on the CPU.*differ") as said:
            for copy in [tokenizer, tokenizer.to("auto")]:
                list(Loader(["CCGATTACAG"], Collator(copy), 1, device="cuda:0"))
        assert len(said) == 1
    """
    simulate(code, WRONG_RESULTS=1)


def test_a_data_loader_pins_what_is_on_the_host_and_leaves_the_rest():
    code = """
        from torch.utils.data import DataLoader
        pinned = []

        def pin(tensor):
            assert not tensor.is_cuda, "only dense CPU tensors can be pinned"
            pinned.append(tensor)
            return tensor

        torch.Tensor.pin_memory = pin
        torch.accelerator.is_available = lambda: True
        windows = GenomeDataset(GENOME, 64)
        for device, on_gpu in [("auto", 0), ("cuda", 3)]:
            collator = Collator(motiftok.Tokenizer(device=device, **KEYWORDS))
            with_more = lambda items: collator(items) | {"genome": torch.zeros(2)}
            for collate, tensors in [(collator, 3), (with_more, 4)]:
                pinned.clear()
                batch = next(iter(DataLoader(windows, 2, collate_fn=collate, pin_memory=True)))
                assert sum(tensor.is_cuda for tensor in batch.values()) == on_gpu
                assert len(batch) == tensors and len(pinned) == tensors - on_gpu
    """
    simulate(code)


def test_the_docs_training_loop_runs_where_only_motiftok_sees_a_gpu():
    code = f"""
        import torch, motiftok
        from motiftok.torch import Collator, GenomeDataset, Loader
        assert not torch.cuda.is_available()
        tokenizer = motiftok.Tokenizer(select="CTCF")
        windows = torch.utils.data.Subset(GenomeDataset({str(SLICE)!r}, 64), range(4))
        [expected] = Loader(windows, Collator(tokenizer.to("cpu")), 4)
        for device in ["cpu", None]:
            [batch] = Loader(windows, Collator(tokenizer), 4, device=device)
            torch.testing.assert_close(batch, expected, rtol=0, atol=0)
    """
    python(code, sim={})


def test_a_collators_every_tensor_is_pytorchs_own_and_equals_the_cpus():
    code = """
        cpu = motiftok.Tokenizer(**KEYWORDS, device="cpu")
        options = dict(details=True, repeat_weight=0.1, pad_to_multiple_of=8)
        masking = motiftok.Masking(predict="bases")
        windows = [Window("GATTACAGctgtaatcNCCCAG" * 9, 0, 0), Window("acgT" * 7, 1, 0)]
        expected = Collator(cpu, masking, **options)(windows)
        batch = Collator(cpu.to("cuda"), masking, **options)(windows)
        assert len(batch) == 7 and all(tensor.is_cuda for tensor in batch.values())
        copies = {name: tensor.cpu() for name, tensor in batch.items()}
        torch.cuda.synchronize()
        torch.testing.assert_close(copies, expected, rtol=0, atol=0)
    """
    simulate("from motiftok.torch import Window" + textwrap.dedent(code))

"""Tokens that stay on the GPU, and who owns them, on the simulated driver."""

import json
import textwrap
from pathlib import Path

import pytest
from conftest import ROOT, SLICE, jaspar, letters, python

PRELUDE = f"""
import gc, os, sys, warnings
import numpy as np
import motiftok
sys.path.insert(0, {str(ROOT / "tests")!r})
from dlpack import *
DNA = {letters(SLICE)[:6000]!r}
WINDOWS = [DNA[:200], DNA[300:377] + "NRY" + DNA[400:450], ""]
cpu = motiftok.Tokenizer(motifs="m.jaspar", alpha=0.01, device="cpu", **KEYWORDS)
gpu = cpu.to("cuda")
assert gpu.engine.startswith("cuda-")
ids = lambda tokenizer, windows: tokenizer.encode_padded(windows)["input_ids"]
"""


def simulate(code, keywords=None, **settings):
    Path("m.jaspar").write_text(jaspar("M", "GATTACAG") + jaspar("P", "CCCAG"))
    return python(f"KEYWORDS = {keywords or {}}{PRELUDE}{textwrap.dedent(code)}", sim=settings)


@pytest.mark.parametrize("variant", ["motif-k6-ov", "motif-k6-no", "motif-bpe-ov", "motif-bpe-no"])
def test_windows_on_the_host_or_the_device_give_the_cpus_tensors(variant, bpe):
    code = """
        import pytest
        WINDOWS[0] = DNA[:90].upper() + DNA[90:200].lower()
        stream = new_stream()
        array = np.array([window.encode() for window in WINDOWS]).view(np.uint8).reshape(3, -1)
        hidden = (np.random.default_rng(0).random(array.shape) < 0.03) & (array > 0)
        extras = dict(details=True, repeat_weight=0.1, pad_to_multiple_of=16)
        for options in [
            dict(masking=motiftok.Masking(keep=0.1, randomize=0.1), epoch=4, indices=[9, 1, 5]),
            dict(masking=motiftok.Masking(predict="tokens"), **extras),
            dict(masking=motiftok.Masking(), hidden=hidden, epoch=1, **extras),
        ]:
            expected = cpu.encode_padded(WINDOWS, **options)
            for windows in [WINDOWS, array, Lent(array)]:
                batch = gpu.encode_padded(windows, **options)
                assert list(batch) == list(expected) and expected["input_ids"].max() >= cpu.first_motif_id
                for name, tensor in batch.items():
                    assert tensor.shape == expected[name].shape
                    for copy in [Borrowed(tensor, stream).read(), tensor.numpy()]:
                        assert copy.dtype == expected[name].dtype, name
                        assert np.array_equal(copy, expected[name]), name
        for windows in [WINDOWS, Lent(array)]:
            with pytest.raises(motiftok.InputError, match="sequence 1 has 130 bases, but `hidden` is true"):
                gpu.encode_padded(windows, hidden=np.ones(array.shape, bool))
    """
    simulate(code, {"variant": variant, "bpe": str(bpe)})


def test_a_tensor_outlives_later_batches_its_release_and_its_tokenizer():
    code = """
        first, second = new_stream(), new_stream()
        kept, released = (Borrowed(ids(gpu, WINDOWS), first) for _ in range(2))
        pending = released.start_copy()
        released.release()
        for at in range(100):
            other = Borrowed(ids(gpu, [DNA[at : at + 200]] * 3), second)
            assert np.array_equal(other.read(), ids(cpu, [DNA[at : at + 200]] * 3))
            other.release()
            ids(gpu, WINDOWS).__dlpack__(stream=-1)
        del gpu
        gc.collect()
        assert np.array_equal(kept.read(), ids(cpu, WINDOWS))
        assert np.array_equal(pending, ids(cpu, WINDOWS))
        kept.release()
    """
    simulate(code, COUNTS="counts.json")
    counts = json.loads(Path("counts.json").read_text())
    # The test's own copies are all that is left, and 200 batches took few blocks.
    assert counts["live"] == 102 and counts["allocations"] - 102 < 100


def test_tensors_stay_on_their_gpu_and_the_thread_keeps_its_own():
    code = """
        ids(gpu, WINDOWS)
        assert current_context() is None
        windows = Lent(np.frombuffer(DNA[:64].encode(), np.uint8).reshape(2, 32), ordinal=1)
        before = current_context()
        assert ids(gpu, windows).__dlpack_device__() == (2, 1)
        assert ids(gpu, WINDOWS).__dlpack_device__() == (2, 0)
        assert current_context() == before
        for tokenizer in [cpu, cpu.to("cuda:0")]:
            try:
                ids(tokenizer, windows)
            except motiftok.DeviceError as error:
                print(error)
    """
    assert simulate(code, DEVICES=2).stdout.count("the windows are on cuda:1") == 2


def test_after_a_fork_the_cpu_takes_over_or_the_error_is_clear():
    code = """
        auto = cpu.to("auto")
        tensor = ids(gpu, WINDOWS)
        ids(auto, Lent(np.frombuffer(b"ACGT", np.uint8).reshape(1, 4)))
        assert auto.engine.startswith("cuda-")
        warnings.simplefilter("ignore")
        if os.fork() == 0:
            print(auto.engine, np.array_equal(ids(auto, WINDOWS), ids(cpu, WINDOWS)))
            for call in [lambda: gpu.encode("ACGT"), tensor.numpy]:
                try:
                    call()
                except motiftok.DeviceError as error:
                    print(error)
            sys.exit()
        assert os.wait()[1] == 0 and np.array_equal(tensor.numpy(), ids(cpu, WINDOWS))
    """
    engine, refused, borrowed = simulate(code).stdout.splitlines()
    assert engine.startswith("cpu-") and engine.endswith("True")
    assert "forked" in refused and "spawn" in refused and "forked" in borrowed


def test_a_tokenizer_opens_only_the_gpu_that_it_uses(monkeypatch):
    code = """
        import os, pickle, sys, pytest, motiftok
        sys.path.insert(0, sys.argv[1])
        from dlpack import counts, new_stream

        def gpu_of(tokenizer):
            before = counts()["launches"]
            tokenizer.encode("CCGATTACAG")
            [gpu] = (gpu for gpu, now in enumerate(counts()["launches"]) if now > before[gpu])
            return gpu

        tokenizer = motiftok.Tokenizer(motifs="m.jaspar")
        assert counts()["retained"] == []
        if os.fork() == 0:
            os._exit(not tokenizer.engine.startswith("cpu-"))
        assert os.wait()[1] == 0
        tokenizer.encode("CCGATTACAG")
        assert tokenizer.engine.startswith("cpu-") and not counts()["initialized"]
        tokenizer = tokenizer.to("cuda")
        assert gpu_of(tokenizer) == gpu_of(pickle.loads(pickle.dumps(tokenizer))) == 2
        assert tokenizer.engine == "cuda-seed on Simulated GPU"
        assert counts()["retained"] == [2]

        assert gpu_of(tokenizer.to("cuda:1")) == 1
        os.environ["LOCAL_RANK"] = "3"
        with pytest.raises(motiftok.DeviceError, match="busy"):
            tokenizer.to("cuda").encode("ACGT")
        assert counts()["retained"] == [1, 2]

        del os.environ["LOCAL_RANK"]
        assert gpu_of(tokenizer.to("cuda")) == 0
        new_stream(1)
        assert gpu_of(tokenizer.to("cuda")) == 1 and gpu_of(tokenizer) == 2
    """
    Path("m.jaspar").write_text(jaspar("M", "GATTACAG"))
    monkeypatch.setenv("LOCAL_RANK", "2")
    python(code, ROOT / "tests", sim={"DEVICES": 4, "BUSY": "0,0,0,1", "COUNTS": "counts.json"})


def test_making_a_tokenizer_leaves_cuda_to_a_forked_child():
    code = """
        import os, pickle, sys, motiftok
        sys.path.insert(0, sys.argv[1])
        from dlpack import counts

        for device in ["auto", "cuda", "cuda:0"]:
            made = motiftok.Tokenizer(motifs="m.jaspar", device=device)
            made.save("saved", force=True)
            loaded = motiftok.Tokenizer.load("saved", device=device)
            copies = [made, loaded, made.to(device), pickle.loads(pickle.dumps(made))]
            assert repr(made) and made.vocabulary and made.describe() and made.hash
            assert not counts()["initialized"]
            if os.fork() == 0:
                print(*{tokenizer.engine.split("-")[0] for tokenizer in copies}, flush=True)
                assert made.to("cuda").engine.startswith("cuda-")
                os._exit(0)
            assert os.wait()[1] == 0
    """
    Path("m.jaspar").write_text(jaspar("M", "GATTACAG"))
    printed = python(code, ROOT / "tests", sim={"COUNTS": "counts.json"}).stdout
    assert printed.splitlines() == ["cpu", "cuda", "cuda"]


def test_only_a_gpu_that_is_asked_for_gives_device_arrays_and_they_refuse_to_be_compared():
    code = """
        import pytest
        auto = cpu.to("auto")
        ids(auto, Lent(np.frombuffer(b"ACGT", np.uint8).reshape(1, 4)))
        assert auto.engine.startswith("cuda-")
        options = dict(masking=motiftok.Masking(), details=True, repeat_weight=0.5)
        batch = auto.encode_padded(WINDOWS, **options)
        assert {type(array) for array in batch.values()} == {np.ndarray}
        np.testing.assert_equal(batch, cpu.encode_padded(WINDOWS, **options))
        assert (ids(auto, WINDOWS) == 2).sum() == 3

        letters = Lent(np.frombuffer(b"ACGT", np.uint8).reshape(1, 4))
        for array in [ids(gpu, WINDOWS), ids(cpu.to("cuda:0"), WINDOWS), ids(auto, letters)]:
            for use in [lambda: array == 2, lambda: 2 != array, lambda: np.asarray(array)]:
                with pytest.raises(TypeError, match="from_dlpack"):
                    use()
    """
    simulate(code)


def test_a_rank_or_a_ray_actor_that_sees_one_gpu_takes_it(monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "5")
    simulate("assert counts()['retained'] == [0]", COUNTS="counts.json")
    code = "import motiftok; motiftok.Tokenizer(select='CTCF', device='cuda').engine"
    assert "DEVICE_UNAVAILABLE" in python(code, sim={"BUSY": 1}, status=1).stderr


def test_a_full_gpu_gets_back_the_memory_of_released_tensors():
    code = """
        stream = new_stream()
        for _ in range(20):
            array = gpu.encode_padded(WINDOWS, max_length=8000, pad_to_max_length=True)["input_ids"]
            tensor = Borrowed(array, stream)
            assert np.array_equal(tensor.read()[:, :202], ids(cpu, WINDOWS))
            tensor.release()
    """
    simulate(code, MEMORY_MIB=8)
